//! Coarse copies of sample files, by which nearly equal ones are found.

use image::imageops::thumbnail;
use verdict::{Array, mean};

const SIDE: u32 = 16;
const LENGTH: usize = 3 * (SIDE * SIDE) as usize;
/// A text with fewer numbers is no measurement.
const FEWEST_NUMBERS: usize = 16;

/// Of an image, a NumPy array, or a text of numbers such as a spectrum. All have one length.
pub(crate) fn sketch(bytes: &[u8]) -> Option<Vec<f64>> {
    let values: Vec<f64> = match (Array::read(bytes), image::load_from_memory(bytes)) {
        (Some(array), _) => array.values,
        (None, Ok(image)) => thumbnail(&image.into_rgb16(), SIDE, SIDE).iter().map(|&value| f64::from(value)).collect(),
        (None, Err(_)) => {
            let words = std::str::from_utf8(bytes).ok()?.split(|it: char| it.is_whitespace() || ",;".contains(it));
            Some(words.flat_map(str::parse).collect::<Vec<f64>>()).filter(|it| it.len() >= FEWEST_NUMBERS)?
        }
    };
    let stretch = |at: usize| {
        let start = at * values.len() / LENGTH;
        Some(mean(values.get(start..((at + 1) * values.len() / LENGTH).max(start + 1))?))
    };
    (0..LENGTH).map(|at| stretch(at).map(|value| if value.is_finite() { value } else { 0.0 })).collect()
}
