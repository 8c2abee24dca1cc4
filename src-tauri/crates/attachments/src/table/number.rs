//! The ways in which numbers are written.

use std::borrow::Cow;

use study::DecimalMark;

/// Stands for the point in a number that a workbook holds as one, so that no decimal mark is guessed for it. No valid
/// UTF-8 holds this byte.
const CERTAIN_POINT: u8 = 0xfe;

pub fn with_certain_point(number: String) -> Vec<u8> {
    number.bytes().map(|byte| if byte == b'.' { CERTAIN_POINT } else { byte }).collect()
}

pub fn with_plain_point(cell: &[u8]) -> Cow<'_, [u8]> {
    if !cell.contains(&CERTAIN_POINT) {
        return cell.into();
    }
    cell.iter().map(|&byte| if byte == CERTAIN_POINT { b'.' } else { byte }).collect()
}

/// What a cell is worth under each decimal mark. `1.234` has two values, `12` has one, and `0,5` has no first.
#[derive(Debug, Clone, Copy)]
pub struct Number {
    pub with_point: Option<f64>,
    pub with_comma: Option<f64>,
}

impl Number {
    #[inline]
    pub fn parse(cell: &[u8], scratch: &mut Vec<u8>) -> Option<Self> {
        // Nearly every number takes this path.
        if let Ok(value) = fast_float2::parse::<f64, _>(cell) {
            let with_comma = match cell.iter().rposition(|&byte| byte == b'.') {
                None => Some(value),
                Some(at) if at + 4 == cell.len() && at <= 4 => value_of(cell, DecimalMark::Comma, scratch),
                Some(_) => None,
            };
            // `1e999` is a code, not infinity.
            let is_number = value.is_finite() || (value.is_infinite() && !cell.iter().any(u8::is_ascii_digit));
            return is_number.then_some(Self { with_point: Some(value), with_comma });
        }
        if cell.first().is_none_or(u8::is_ascii_alphabetic) {
            return None;
        }
        let with_point = value_of(cell, DecimalMark::Point, scratch);
        let with_comma = value_of(cell, DecimalMark::Comma, scratch);
        with_point.or(with_comma).map(|_| Self { with_point, with_comma })
    }

    /// Its value, if that does not depend on the decimal mark.
    pub fn sole_value(self) -> Option<f64> {
        self.with_point.xor(self.with_comma).or(self.with_point.filter(|_| self.with_point == self.with_comma))
    }

    pub fn with(self, mark: DecimalMark) -> Option<f64> {
        match mark {
            DecimalMark::Point => self.with_point,
            DecimalMark::Comma => self.with_comma,
        }
    }
}

fn value_of(cell: &[u8], mark: DecimalMark, scratch: &mut Vec<u8>) -> Option<f64> {
    normalise(cell, mark, scratch)
        .then(|| fast_float2::parse(&scratch).ok())
        .flatten()
        .filter(|value: &f64| value.is_finite())
}

/// Respells a number in ASCII with a decimal point and no grouping, digit for digit. Returns whether it is one.
pub fn normalise(cell: &[u8], mark: DecimalMark, plain: &mut Vec<u8>) -> bool {
    plain.clear();
    if cell.is_ascii() {
        return respell(cell, mark, plain).is_some();
    }
    if let Cow::Owned(number) = with_plain_point(cell) {
        *plain = number;
        return true;
    }
    let in_ascii = |character| match character {
        '\u{2212}' | '\u{2013}' => '-',
        '\u{a0}' | '\u{202f}' | '\u{2009}' | '\u{2019}' => ' ',
        // Full-width forms.
        '\u{ff01}'..='\u{ff5e}' => char::from((character as u32 - 0xfee0) as u8),
        other => other,
    };
    let cell: String = String::from_utf8_lossy(cell).chars().map(in_ascii).collect();
    respell(cell.as_bytes(), mark, plain).is_some()
}

fn respell(mut rest: &[u8], mark: DecimalMark, plain: &mut Vec<u8>) -> Option<()> {
    let (decimal, grouping) = match mark {
        DecimalMark::Point => (b'.', b", '"),
        DecimalMark::Comma => (b',', b". '"),
    };
    let copy_digits = |rest: &mut &[u8], plain: &mut Vec<u8>| {
        let (digits, after) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
        plain.extend_from_slice(digits);
        *rest = after;
        digits.len()
    };
    let take = |rest: &mut &[u8], any_of: &[u8]| {
        let (&first, after) = rest.split_first().filter(|(first, _)| any_of.contains(first))?;
        *rest = after;
        Some(first)
    };
    plain.extend(take(&mut rest, b"+-").filter(|&sign| sign == b'-'));
    let starts_with_zero = rest.first() == Some(&b'0');
    let mut digits = copy_digits(&mut rest, plain);
    if let Some(first) = take(&mut rest, grouping) {
        ((1..=3).contains(&digits) && !starts_with_zero).then_some(())?;
        loop {
            (copy_digits(&mut rest, plain) == 3).then_some(())?;
            if take(&mut rest, &[first]).is_none() {
                break;
            }
        }
        // Nobody groups the digits of a mantissa, so `1.234e5` has only one reading.
        (!rest.iter().any(u8::is_ascii_alphabetic)).then_some(())?;
    }
    let whole = digits;
    let has_mark = take(&mut rest, &[decimal]).is_some();
    if has_mark {
        plain.push(b'.');
        let decimals = copy_digits(&mut rest, plain);
        // Fortran writes `1.`, but `1,` is a number and a separator.
        (decimals > 0 || mark == DecimalMark::Point).then_some(())?;
        digits += decimals;
    }
    (digits > 0).then_some(())?;
    // Fortran has no room for the letter beside an exponent of three digits. `0.5-100` is a range.
    if matches!(rest, [b'+' | b'-', b'1'..=b'3', b'0'..=b'9', b'0'..=b'9']) && has_mark && whole <= 1 && digits > 4 {
        plain.push(b'e');
        plain.extend_from_slice(rest);
        return Some(());
    }
    if let Some(letter) = take(&mut rest, b"eEdD") {
        plain.push(b'e');
        let sign = take(&mut rest, b"+-");
        plain.extend(sign);
        // Fortran writes `1.0D+03`. `1D3` is more likely a well or a clone.
        (letter.eq_ignore_ascii_case(&b'e') || has_mark || sign.is_some()).then_some(())?;
        (copy_digits(&mut rest, plain) > 0).then_some(())?;
    }
    rest.is_empty().then_some(())
}

/// Whether a cell is a number with something beside it, such as `<0.05`, `12 mm`, `5%` or `(3)`.
pub fn is_qualified(cell: &[u8]) -> bool {
    let text = String::from_utf8_lossy(cell);
    let unprefixed = text.trim_start_matches(|character| "<>=≤≥~≈($€£¥ ".contains(character));
    let end = unprefixed.find(|character| " \u{a0}%°*±)".contains(character)).unwrap_or(unprefixed.len());
    let bare = unprefixed[..end].trim_end_matches('-');
    bare.len() < text.len()
        && text.len() - bare.len() <= 12
        && Number::parse(bare.as_bytes(), &mut Vec::new()).is_some()
}
