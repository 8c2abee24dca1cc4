//! A document as Markdown, HTML, DOCX and PDF.

mod html;
mod markdown;
mod pdf;
mod word;

pub use markdown::as_plain_markdown;

/// In place of a figure whose file cannot be read.
const NO_PICTURE: &str = "The figure's file cannot be shown.";

/// An A4 page, in points.
const PAGE: (f32, f32) = (595.3, 841.9);
const MARGIN: f32 = 62.0;
const TEXT_WIDTH: f32 = PAGE.0 - 2.0 * MARGIN;
const TALLEST_FIGURE: f32 = 430.0;
