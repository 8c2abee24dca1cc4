//! A picture that a job made for a model.

use std::io::Cursor;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use image::{ImageFormat, ImageReader};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const LONGEST_SIDE: u32 = 1568;
const MOST_BYTES: usize = 3_500_000;

/// A sound PNG of at most 1,568 pixels a side and 3.5 MB.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Picture {
    #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
    pub png: Vec<u8>,
    pub width: u32,
    pub height: u32,
}

impl Picture {
    /// Decodes all of it, since a service that refuses a picture refuses each later request of that conversation too.
    pub(crate) fn checked(base64: &str) -> Option<Self> {
        let png = STANDARD.decode(base64).ok().filter(|png| png.len() <= MOST_BYTES)?;
        let mut limits = image::Limits::default();
        (limits.max_image_width, limits.max_image_height) = (Some(LONGEST_SIDE), Some(LONGEST_SIDE));
        let mut reader = ImageReader::with_format(Cursor::new(&png), ImageFormat::Png);
        reader.limits(limits);
        let decoded = reader.decode().ok()?;
        Some(Self { width: decoded.width(), height: decoded.height(), png })
    }
}

impl std::fmt::Debug for Picture {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "a PNG of {} by {} pixels", self.width, self.height)
    }
}

fn to_base64<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&STANDARD.encode(bytes))
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    STANDARD.decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}
