//! A document, or a single figure, as a PDF.

mod layout;
mod text;

use krilla::color::luma;
use krilla::destination::XyzDestination;
use krilla::geom::{PathBuilder, Point, Rect, Size, Transform};
use krilla::image::Image;
use krilla::metadata::Metadata;
use krilla::outline::{Outline, OutlineNode};
use krilla::page::PageSettings;
use krilla::paint::Fill;
use krilla::surface::Surface;
use krilla::text::{GlyphId, KrillaGlyph};
use krilla_svg::{SurfaceExt, SvgSettings};
use study::{Failure, Result};

use self::layout::{GREY, Galley, Mark};
use self::text::{FontFiles, Glyph, Typesetter};
use super::{MARGIN, PAGE, TEXT_WIDTH};
use crate::document::Document;
use crate::picture::{Decoded, Picture};

const FOOTER_SIZE: f32 = 8.0;

fn page_of((width, height): (f32, f32)) -> Result<PageSettings> {
    PageSettings::from_wh(width, height).ok_or_else(|| Failure::internal("A page has no size."))
}

fn finish(file: krilla::Document) -> Result<Vec<u8>> {
    file.finish().map_err(|cause| Failure::internal(format!("The PDF cannot be written: {cause:?}")))
}

impl Document {
    pub fn pdf(&self) -> Result<Vec<u8>> {
        let files = FontFiles::new();
        let mut typesetter = Typesetter::new(&files);
        let mut galley = Galley::new(&mut typesetter);
        galley.heading(1, &self.title);
        self.blocks.iter().for_each(|block| galley.block(block, 0.0));
        let (pages, mut file, mut outline) = (galley.pages(), krilla::Document::new(), Outline::new());
        for (index, strips) in pages.iter().enumerate() {
            let mut page = file.start_page_with(page_of(PAGE)?);
            let mut surface = page.surface();
            for (top, strip) in strips {
                strip.marks.iter().for_each(|mark| _ = draw(&mut surface, mark, MARGIN, MARGIN + top));
                if let Some(heading) = strip.bookmark.clone() {
                    let place = XyzDestination::new(index, Point::from_xy(MARGIN, MARGIN + top));
                    outline.push_child(OutlineNode::new(heading, place));
                }
            }
            let line = typesetter.shape(&format!("Page {} of {}", index + 1, pages.len()).into());
            let x = (TEXT_WIDTH - line.width() * FOOTER_SIZE) / 2.0;
            let number = Mark::Text { x, baseline: 0.0, size: FOOTER_SIZE, shade: GREY, line };
            draw(&mut surface, &number, MARGIN, PAGE.1 - MARGIN / 2.0);
        }
        file.set_outline(outline);
        file.set_metadata(Metadata::new().title(self.title.clone()).creator("Scientific Agent".to_owned()));
        finish(file)
    }
}

impl Picture {
    /// On a page of its own size.
    pub fn pdf(&self) -> Result<Vec<u8>> {
        let picture = self.decode().ok_or_else(|| Failure::internal("A figure cannot be read."))?;
        let ((width, height), mut file) = (picture.size_within(PAGE.0, PAGE.1), krilla::Document::new());
        let mark = Mark::Picture { x: 0.0, width, height, picture: picture.into() };
        draw(&mut file.start_page_with(page_of((width, height))?).surface(), &mark, 0.0, 0.0);
        finish(file)
    }
}

/// None if it has no extent.
fn draw(surface: &mut Surface, mark: &Mark, left: f32, top: f32) -> Option<()> {
    let fill = |shade: u8| Some(Fill { paint: luma::Color::new(shade).into(), ..Fill::default() });
    match mark {
        Mark::Text { x, baseline, size, shade, line } => {
            let glyph = |it: &Glyph| {
                KrillaGlyph::new(GlyphId::new(it.id), it.advance, it.offset.0, it.offset.1, 0.0, it.range.clone(), None)
            };
            let mut x = left + x;
            surface.set_fill(fill(*shade));
            for run in line.glyphs.chunk_by(|one, next| one.font == next.font) {
                let (start, glyphs) = (Point::from_xy(x, top + baseline), run.iter().map(glyph).collect::<Vec<_>>());
                surface.draw_glyphs(start, &glyphs, run[0].font.clone(), &line.text, *size, false);
                x += size * run.iter().map(|glyph| glyph.advance).sum::<f32>();
            }
        }
        Mark::Box { x, y, width, height, shade } => {
            let mut path = PathBuilder::new();
            path.push_rect(Rect::from_xywh(left + x, top + y, *width, *height)?);
            surface.set_fill(fill(*shade));
            surface.draw_path(&path.finish()?);
        }
        Mark::Picture { x, width, height, picture } => {
            let size = Size::from_wh(*width, *height)?;
            surface.push_transform(&Transform::from_translate(left + x, top));
            match &**picture {
                Decoded::Drawing(tree) => _ = surface.draw_svg(tree, size, SvgSettings::default()),
                Decoded::Pixels(it) => {
                    surface.draw_image(Image::from_rgba8(it.to_rgba8().into_raw(), it.width(), it.height()), size)
                }
            }
            surface.pop();
        }
    }
    Some(())
}
