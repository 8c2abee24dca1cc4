//! The file of a figure, which a job may have written, in the forms that the formats need.

use std::io::Cursor;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use image::{DynamicImage, ImageFormat, ImageReader, Limits};
use resvg::{tiny_skia, usvg};

use crate::fonts::FONTS;

pub(crate) const LARGEST_PICTURE: u64 = 16 << 20;
/// What a cell's figures are drawn at.
const DOTS_PER_INCH: f32 = 150.0;
const LONGEST_SIDE: u32 = 2400;

pub struct Picture {
    /// Of its file, as a report in Markdown names it.
    pub name: String,
    pub content: Vec<u8>,
}

pub(crate) enum Decoded {
    Drawing(Box<usvg::Tree>),
    Pixels(DynamicImage),
}

impl Picture {
    pub(crate) fn is_the_name_of_one(name: &str) -> bool {
        let ending = name.rsplit('.').next().unwrap_or_default().to_lowercase();
        ["svg", "png", "jpg", "jpeg", "gif", "webp"].contains(&ending.as_str())
    }

    /// A browser runs nothing and loads nothing for an image that it gets in this way.
    pub(crate) fn data_address(&self) -> String {
        let kind = image::guess_format(&self.content).map_or("image/svg+xml", |format| format.to_mime_type());
        format!("data:{kind};base64,{}", STANDARD.encode(&self.content))
    }

    pub fn png(&self) -> Option<Vec<u8>> {
        self.decode()?.png()
    }

    /// None for a file that is no picture, or too large a one.
    pub(crate) fn decode(&self) -> Option<Decoded> {
        if let Ok(format) = image::guess_format(&self.content) {
            let (mut reader, mut limits) =
                (ImageReader::with_format(Cursor::new(&self.content), format), Limits::default());
            limits.max_alloc = Some(256 << 20);
            reader.limits(limits);
            let image = reader.decode().ok()?;
            let is_large = image.width().max(image.height()) > LONGEST_SIDE;
            return Some(Decoded::Pixels(if is_large { image.thumbnail(LONGEST_SIDE, LONGEST_SIDE) } else { image }));
        }
        let mut options = usvg::Options { fontdb: FONTS.clone(), ..usvg::Options::default() };
        // By default a drawing can take in any file of this machine.
        options.image_href_resolver.resolve_string = Box::new(|_, _| None);
        let tree = usvg::Tree::from_str(std::str::from_utf8(&self.content).ok()?, &options).ok()?;
        Some(Decoded::Drawing(Box::new(tree)))
    }
}

impl Decoded {
    /// Its width and height in points, made smaller where it exceeds these.
    pub fn size_within(&self, most_width: f32, most_height: f32) -> (f32, f32) {
        let (width, height) = match self {
            Self::Drawing(tree) => (tree.size().width() * 0.75, tree.size().height() * 0.75),
            Self::Pixels(image) => {
                [image.width(), image.height()].map(|dots| dots as f32 * 72.0 / DOTS_PER_INCH).into()
            }
        };
        let scale = (most_width / width).min(most_height / height).min(1.0);
        (width * scale, height * scale)
    }

    /// A drawing gets 300 dots to the inch.
    pub fn png(&self) -> Option<Vec<u8>> {
        match self {
            Self::Drawing(tree) => {
                let (width, height) = (tree.size().width(), tree.size().height());
                let scale = (LONGEST_SIDE as f32 / width.max(height)).min(300.0 / 96.0);
                let mut canvas = tiny_skia::Pixmap::new((width * scale).ceil() as u32, (height * scale).ceil() as u32)?;
                canvas.fill(tiny_skia::Color::WHITE);
                resvg::render(tree, tiny_skia::Transform::from_scale(scale, scale), &mut canvas.as_mut());
                Self::Pixels(image::RgbaImage::from_raw(canvas.width(), canvas.height(), canvas.take())?.into()).png()
            }
            Self::Pixels(image) => {
                let mut png = Cursor::new(Vec::new());
                image.write_to(&mut png, ImageFormat::Png).ok().map(|()| png.into_inner())
            }
        }
    }
}
