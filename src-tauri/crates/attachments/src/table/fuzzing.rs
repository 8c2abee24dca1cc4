//! What must hold of the parsers of single cells, whatever they are given. Only `cargo fuzz` builds it.

use study::DecimalMark;

use super::date::{Moment, Precision};
use super::number::{Number, is_qualified, normalise};
use super::number_formats::NumberFormat;
use super::respelling::clock_seconds;

/// A number's clean spelling has its value.
pub fn number(cell: &str) {
    is_qualified(cell.as_bytes());
    let Some(number) = Number::parse(cell.as_bytes(), &mut Vec::new()) else { return };
    for mark in [DecimalMark::Point, DecimalMark::Comma] {
        let mut plain = Vec::new();
        if let Some(value) = number.with(mark).filter(|_| normalise(cell.as_bytes(), mark, &mut plain)) {
            assert_eq!(String::from_utf8(plain).unwrap().parse(), Ok(value));
        }
    }
}

/// A format changes how a number is written, and never its value.
pub fn number_format(code: &str) {
    for value in [0.0, 7.0, 0.05, 1e300] {
        if let Some(shown) = NumberFormat::parse(code).and_then(|format| format.apply(value)) {
            assert_eq!(shown.trim_start_matches(['<', '>', '≤', '≥']).parse(), Ok(value));
        }
    }
}

/// A date's clean spelling is read as the same date.
pub fn date(cell: &str) {
    clock_seconds(cell.as_bytes());
    let Some(moment) = Moment::parse(cell.as_bytes()) else { return };
    // A year before the first has a sign, with which no date begins.
    for reading in moment.readings.into_iter().flatten().filter(|reading| reading.year() >= 0) {
        let clean = Precision::of(reading, moment.has_offset).write(reading, moment.has_offset);
        let again = Moment::parse(clean.as_bytes()).map(|again| again.readings[0]);
        assert!(again.is_none_or(|again| again == Some(reading)), "{clean}");
    }
}
