//! Tells units of measurement from other words.

use super::number::is_qualified;

const PREFIXES: [&str; 13] = ["", "f", "p", "n", "u", "µ", "μ", "m", "c", "d", "k", "M", "G"];
const UNITS: &str = "m g s A K mol M L l Hz N Pa J W V F C T S Ω Ohm eV bar rad deg sec min h hr d day days yr y years \
                     t ha ppm ppb dB rpm psi in ft lb cal Torr atm Gy Sv Bq Da";

/// Such as `mg/L`, `m s-1`, `°C` and `%`.
pub fn is_unit(cell: &[u8]) -> bool {
    let text = String::from_utf8_lossy(cell);
    let is_known = |word: &str| {
        let mut stems = PREFIXES.iter().filter_map(|prefix| word.strip_prefix(prefix));
        word.is_empty() || stems.any(|stem| UNITS.split(' ').any(|unit| unit == stem))
    };
    text.split(|character: char| !character.is_alphabetic()).all(is_known)
}

/// Tonnes, years and teslas are rarer than times, heights and temperatures.
pub fn is_unit_and_no_name(cell: &[u8]) -> bool {
    is_unit(cell) && !matches!(cell, b"t" | b"y" | b"T")
}

/// `(0.05)` is a value.
pub fn is_in_brackets(cell: &[u8]) -> bool {
    matches!(cell, [b'(', .., b')'] | [b'[', .., b']']) && (cell == b"(1)" || !is_qualified(cell))
}
