//! How a column holds its cells. A number is held as one, with a byte that says how it was written.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::OnceLock;

/// Longer integers are identifiers, whose last digits a float would lose.
pub const LARGEST_EXACT_INTEGER: f64 = 9e15;
/// A float tells apart all numbers whose digits, without the point, stay below this.
const EXACT_DIGITS: u64 = 10u64.pow(15);
const MOST_DECIMALS: u8 = 18;

const SHORTEST: u8 = 253;
const EMPTY: u8 = 254;
const IRREGULAR: u8 = 255;

/// How a cell of a numeric column is written.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Spelling<'a> {
    /// In plain digits, so many of them after the point.
    Decimals(u8),
    /// With the fewest digits that give its value.
    Shortest,
    Text(&'a str),
}

/// A column holds more than 4 GiB of text.
pub struct TooLong;

/// One string and its cells' end offsets.
#[derive(Debug, Clone, Default)]
pub struct Texts {
    text: String,
    ends: Vec<u32>,
}

#[derive(Debug, Clone, Default)]
pub struct Numbers {
    /// NaN unless the cell is a finite number.
    pub values: Vec<f64>,
    /// A number of decimals, or one of the three marks above.
    forms: Vec<u8>,
    irregular_rows: Vec<usize>,
    irregular: Texts,
    /// Every cell's text and end, once somebody has borrowed one.
    spelled_out: OnceLock<(String, Vec<usize>)>,
}

impl Texts {
    pub fn count(&self) -> usize {
        self.ends.len()
    }

    pub fn push(&mut self, cell: &str) -> Result<(), TooLong> {
        self.text.push_str(cell);
        self.ends.push(u32::try_from(self.text.len()).map_err(|_| TooLong)?);
        Ok(())
    }

    #[inline]
    pub fn get(&self, row: usize) -> &str {
        let start = if row == 0 { 0 } else { self.ends[row - 1] };
        &self.text[start as usize..self.ends[row] as usize]
    }
}

pub fn number_in(cell: &str) -> f64 {
    cell.parse().ok().filter(|value: &f64| value.is_finite()).unwrap_or(f64::NAN)
}

fn power_of_ten(decimals: u8) -> f64 {
    10u64.pow(decimals.into()) as f64
}

/// The value and the decimals of a cell that `write_decimals` would write again.
fn plain_number(cell: &str) -> Option<(f64, u8)> {
    let digits = cell.strip_prefix('-').unwrap_or(cell).as_bytes();
    let (mut number, mut point) = (0, None);
    for (at, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' if number < EXACT_DIGITS / 10 => number = 10 * number + u64::from(byte - b'0'),
            b'.' if point.is_none() && at + 1 < digits.len() => point = Some(at),
            _ => return None,
        }
    }
    let whole = point.unwrap_or(digits.len());
    let decimals = u8::try_from(digits.len().saturating_sub(whole + 1)).ok().filter(|&it| it <= MOST_DECIMALS)?;
    // Both are exact, so their quotient is rounded as a parser would round it.
    let value = number as f64 / power_of_ten(decimals);
    (whole == 1 || (whole > 1 && digits[0] != b'0'))
        .then_some((if digits.len() < cell.len() { -value } else { value }, decimals))
}

/// As `{:.decimals$}`, which takes ten times as long.
fn write_decimals(value: f64, decimals: u8, to: &mut String) {
    let mut digits = [b'0'; MOST_DECIMALS as usize + 2];
    let (mut rest, mut start) = ((value.abs() * power_of_ten(decimals) + 0.5) as u64, digits.len());
    while rest > 0 {
        start -= 1;
        (digits[start], rest) = (b'0' + (rest % 10) as u8, rest / 10);
    }
    let point = digits.len() - usize::from(decimals);
    to.extend(value.is_sign_negative().then_some('-'));
    to.extend(digits[start.min(point - 1)..point].iter().copied().map(char::from));
    to.extend((decimals > 0).then_some('.'));
    to.extend(digits[point..].iter().copied().map(char::from));
}

impl Numbers {
    pub fn push(&mut self, cell: &str) -> Result<(), TooLong> {
        if let Some((value, decimals)) = plain_number(cell) {
            return self.push_spelled(value, Spelling::Decimals(decimals));
        }
        let value = number_in(cell);
        let is_shortest = value.abs() <= LARGEST_EXACT_INTEGER && value.to_string() == cell;
        self.push_spelled(value, if is_shortest { Spelling::Shortest } else { Spelling::Text(cell) })
    }

    pub fn push_spelled(&mut self, value: f64, spelling: Spelling) -> Result<(), TooLong> {
        self.spelled_out.take();
        self.forms.push(match spelling {
            Spelling::Decimals(decimals) => decimals,
            Spelling::Shortest => SHORTEST,
            Spelling::Text("") => EMPTY,
            Spelling::Text(cell) => {
                self.irregular_rows.push(self.values.len());
                self.irregular.push(cell).map(|()| IRREGULAR)?
            }
        });
        self.values.push(value);
        Ok(())
    }

    #[inline]
    pub fn spelling(&self, row: usize) -> Spelling<'_> {
        match self.forms[row] {
            SHORTEST => Spelling::Shortest,
            EMPTY => Spelling::Text(""),
            IRREGULAR => Spelling::Text(self.irregular.get(self.irregular_rows.partition_point(|&it| it < row))),
            decimals => Spelling::Decimals(decimals),
        }
    }

    pub fn write(&self, row: usize, to: &mut String) {
        match self.spelling(row) {
            Spelling::Decimals(decimals) => write_decimals(self.values[row], decimals, to),
            // A string takes any write.
            Spelling::Shortest => _ = write!(to, "{}", self.values[row]),
            Spelling::Text(cell) => to.push_str(cell),
        }
    }

    pub fn written(&self, row: usize) -> Cow<'_, str> {
        if let Spelling::Text(cell) = self.spelling(row) {
            return cell.into();
        }
        let mut cell = String::new();
        self.write(row, &mut cell);
        cell.into()
    }

    pub fn borrowed(&self, row: usize) -> &str {
        if let Spelling::Text(cell) = self.spelling(row) {
            return cell;
        }
        let (text, ends) = self.spelled_out.get_or_init(|| {
            let mut text = String::new();
            let end = |row| {
                self.write(row, &mut text);
                text.len()
            };
            let ends = [0].into_iter().chain((0..self.values.len()).map(end)).collect();
            (text, ends)
        });
        &text[ends[row]..ends[row + 1]]
    }
}
