//! What one cell could be, before its column is known.

use std::borrow::Cow;

use csv::ByteRecord;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

use super::date::Moment;
use super::number::{Number, with_plain_point};

/// These mean "no value" in any column.
const MISSING: [&str; 10] = ["NA", "N/A", "n/a", "NaN", "nan", "-nan", "NULL", "null", "#N/A", "<NA>"];
/// These mean it among numbers, dates and booleans. Among words they are words, as `None` is a treatment.
pub const PLACEHOLDERS: [&str; 20] = [
    "-", "--", "–", "—", ".", "?", "None", "na", "Na", "NAN", "NaT", "n.a.", "N.A.", "Null", "#DIV/0!", "#VALUE!",
    "#NUM!", "#REF!", "#NAME?", "#NULL!",
];

#[derive(Debug, Clone, Copy)]
pub enum Cell {
    Missing,
    /// `NA`, which is missing unless it is among other codes of two letters.
    NotAvailable,
    /// By its place in `PLACEHOLDERS`.
    Placeholder(usize),
    Number(Number),
    /// Digits with a leading zero, such as `007`: an identifier.
    ZeroPadded,
    Boolean(bool),
    Moment(Moment),
    Text,
}

#[derive(Default)]
pub struct CellReader {
    pub scratch: Vec<u8>,
}

impl CellReader {
    /// `cell` is trimmed. Looking for dates is slow, and pointless in a column that already holds words.
    #[inline]
    pub fn classify(&mut self, cell: &[u8], may_be_date: bool) -> Cell {
        if cell.is_empty() {
            return Cell::Missing;
        }
        if let [b'0', b'0'..=b'9', rest @ ..] = cell
            && rest.iter().all(u8::is_ascii_digit)
        {
            return Cell::ZeroPadded;
        }
        match Number::parse(cell, &mut self.scratch) {
            Some(number) => Cell::Number(number),
            None => classify_word(cell, may_be_date),
        }
    }
}

fn classify_word(cell: &[u8], may_be_date: bool) -> Cell {
    if cell.len() <= "#DIV/0!".len() {
        if cell == b"NA" {
            return Cell::NotAvailable;
        }
        if MISSING.iter().any(|marker| marker.as_bytes() == cell) {
            return Cell::Missing;
        }
        if let Some(index) = PLACEHOLDERS.iter().position(|marker| marker.as_bytes() == cell) {
            return Cell::Placeholder(index);
        }
        if cell.eq_ignore_ascii_case(b"true") || cell.eq_ignore_ascii_case(b"false") {
            return Cell::Boolean(cell.len() == "true".len());
        }
    }
    may_be_date.then(|| Moment::parse(cell)).flatten().map_or(Cell::Text, Cell::Moment)
}

pub fn classify(cell: &[u8]) -> Cell {
    CellReader::default().classify(trim(cell), true)
}

/// Whether a cell holds a value that a column's name seldom is.
pub fn is_typed(cell: &[u8]) -> bool {
    matches!(classify(cell), Cell::Number(_) | Cell::ZeroPadded | Cell::Boolean(_) | Cell::Moment(_))
}

pub fn number(cell: &[u8]) -> Option<f64> {
    match classify(cell) {
        Cell::Number(number) => number.with_point.or(number.with_comma),
        _ => None,
    }
}

/// Removes padding: any kind of space, and the invisible marks that exports leave.
#[inline]
pub fn trim(cell: &[u8]) -> &[u8] {
    match (cell.first(), cell.last()) {
        (Some(first), Some(last)) if !first.is_ascii_graphic() || !last.is_ascii_graphic() => trim_slowly(cell),
        _ => cell,
    }
}

fn trim_slowly(cell: &[u8]) -> &[u8] {
    let Ok(text) = std::str::from_utf8(cell) else { return cell };
    let is_padding = |character: char| character.is_whitespace() || "\0\x1a\u{feff}\u{200b}".contains(character);
    text.trim_matches(is_padding).as_bytes()
}

/// One spelling for an accent that macOS writes as two characters, and for the space of text copied from a page.
/// A NUL goes, since pandas would end the cell there.
#[inline]
pub fn tidy(cell: &[u8]) -> Cow<'_, [u8]> {
    if cell.iter().all(|&byte| byte.is_ascii() && byte != 0) {
        return Cow::Borrowed(cell);
    }
    let cell = with_plain_point(cell);
    let text = String::from_utf8_lossy(&cell);
    if is_nfc_quick(text.chars()) == IsNormalized::Yes && !text.contains(['\0', '\u{a0}']) {
        return Cow::Owned(text.into_owned().into_bytes());
    }
    let characters = text.nfc().filter(|&character| character != '\0');
    let tidied: String = characters.map(|character| if character == '\u{a0}' { ' ' } else { character }).collect();
    Cow::Owned(tidied.into_bytes())
}

/// A control character would spoil a figure's XML, or give orders to a terminal. Unicode's picture of it keeps
/// different labels different. Tabs and line ends stay.
pub fn with_visible_controls(text: &str) -> String {
    let visible = |character: char| match character {
        '\t' | '\n' | '\r' => character,
        '\0'..='\x1f' => char::from_u32(0x2400 + u32::from(character)).unwrap_or(char::REPLACEMENT_CHARACTER),
        '\x7f' => '␡',
        '\u{80}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER,
        _ => character,
    };
    text.chars().map(visible).collect()
}

pub fn is_blank(cells: &ByteRecord) -> bool {
    cells.iter().all(|cell| trim(cell).is_empty())
}

pub fn filled(cells: &ByteRecord) -> usize {
    cells.iter().filter(|cell| !trim(cell).is_empty()).count()
}

/// The trimmed cell, which is empty past the row's end.
#[inline]
pub fn at(cells: &ByteRecord, index: usize) -> &[u8] {
    trim(cells.get(index).unwrap_or_default())
}
