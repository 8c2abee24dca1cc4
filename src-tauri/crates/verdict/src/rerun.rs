//! Compares a file with the one that a second run of its script left: numbers within a tolerance, and pictures
//! without their metadata.

use study::Tolerance;

use crate::Array;

/// How the two differ, in words, or None if they agree. `name` gives the format.
pub fn difference(name: &str, first: &[u8], second: &[u8], tolerance: Tolerance) -> Option<String> {
    if first == second {
        return None;
    }
    let unless = |same: bool, what: &str| (!same).then(|| what.to_owned());
    let (first_text, second_text) = (std::str::from_utf8(first), std::str::from_utf8(second));
    match (name.rsplit('.').next().unwrap_or_default().to_ascii_lowercase().as_str(), first_text, second_text) {
        ("png", ..) => unless(
            png_picture(first).is_some_and(|picture| Some(picture) == png_picture(second)),
            "the pictures differ",
        ),
        ("jpg" | "jpeg", ..) => unless(
            jpeg_picture(first).is_some_and(|picture| Some(picture) == jpeg_picture(second)),
            "the pictures differ",
        ),
        ("pdf", ..) => unless(undated(first) == undated(second), "the documents differ"),
        ("svg", Ok(first), Ok(second)) => {
            text_difference(&svg_picture(first), &svg_picture(second), tolerance).map(|_| "the pictures differ".into())
        }
        ("npy", ..) => {
            let arrays =
                Array::read(first).zip(Array::read(second)).filter(|(first, second)| first.shape == second.shape);
            let agree = |(first, second): (Array, Array)| {
                first.values.iter().zip(second.values).all(|(&a, b)| is_close(a, b, tolerance))
            };
            unless(arrays.is_some_and(agree), "the arrays differ")
        }
        (_, Ok(first), Ok(second)) => text_difference(first, second, tolerance),
        _ => Some("the bytes differ".into()),
    }
}

fn is_close(first: f64, second: f64, tolerance: Tolerance) -> bool {
    let allowed = tolerance.absolute + tolerance.relative * first.abs().max(second.abs());
    first == second || (first.is_nan() && second.is_nan()) || (allowed.is_finite() && (first - second).abs() <= allowed)
}

fn text_difference(first: &str, second: &str, tolerance: Tolerance) -> Option<String> {
    for (index, (first, second)) in
        first.lines().zip(second.lines()).enumerate().filter(|(_, (first, second))| first != second)
    {
        let (first, second) = (pieces(first), pieces(second));
        let agree =
            |a: &str, b: &str| a == b || matches!((a.parse(), b.parse()), (Ok(a), Ok(b)) if is_close(a, b, tolerance));
        if let Some((a, b)) = first.iter().zip(&second).find(|(a, b)| !agree(a, b)) {
            return Some(format!("line {} has {a:.40} in one run and {b:.40} in the other", index + 1));
        }
        if first.len() != second.len() {
            return Some(format!("line {} is longer in one run", index + 1));
        }
    }
    (first.lines().count() != second.lines().count()).then(|| "one run wrote more lines".into())
}

/// Words, numbers and single marks. Spaces are dropped, since a number's width may change the padding.
fn pieces(line: &str) -> Vec<&str> {
    let is_joined = |letter: char| letter.is_alphanumeric() || "._+-".contains(letter);
    let divided = line.split_inclusive(|letter| !is_joined(letter)).flat_map(|piece| {
        let (word, mark) = piece.split_at(piece.trim_end_matches(|letter| !is_joined(letter)).len());
        [word.trim_end_matches('.'), mark.trim()]
    });
    divided.filter(|piece| !piece.is_empty()).collect()
}

/// The chunks that hold pixels.
fn png_picture(bytes: &[u8]) -> Option<Vec<u8>> {
    let (mut rest, mut picture) = (bytes.strip_prefix(b"\x89PNG\r\n\x1a\n")?, Vec::new());
    while let Some((length, after)) = rest.split_first_chunk() {
        let (kind, after) = after.split_first_chunk::<4>()?;
        let (content, after) = after.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        if [b"IHDR", b"PLTE", b"tRNS", b"IDAT"].contains(&kind) {
            picture.extend(content);
        }
        rest = after.get(4..)?;
    }
    Some(picture)
}

/// All but the leading application and comment segments.
fn jpeg_picture(bytes: &[u8]) -> Option<&[u8]> {
    let mut rest = bytes.strip_prefix(b"\xff\xd8")?;
    while let [0xff, 0xe0..=0xef | 0xfe, high, low, ..] = *rest {
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..)?;
    }
    Some(rest)
}

/// Without the digits of dates, which a PDF writes as `(D:20240131120000Z)`.
fn undated(bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for start in 0..bytes.len() {
        if bytes[start..].starts_with(b"(D:") {
            bytes[start + 3..].iter_mut().take_while(|byte| byte.is_ascii_digit()).for_each(|digit| *digit = b'0');
        }
    }
    bytes
}

/// Without its metadata, and with its identifiers, which plotting libraries draw at random, numbered in order.
fn svg_picture(text: &str) -> String {
    let parts = text
        .split_once("<metadata")
        .and_then(|(before, rest)| Some([before, rest.split_once("</metadata>")?.1].concat()));
    let text = parts.unwrap_or_else(|| text.to_owned());
    let identifiers = text.split(" id=\"").skip(1).filter_map(|rest| rest.split('"').next());
    let numbers: std::collections::HashMap<&str, usize> = identifiers.zip(0..).collect();
    let numbered = |piece: &str| match numbers.get(piece.trim_end_matches(['"', ')'])) {
        Some(number) => format!("id{number} "),
        None => piece.to_owned(),
    };
    text.split_inclusive(['"', '#', ')']).map(numbered).collect()
}
