//! Reads a column's plain numbers many at a time. Each is taken as words of eight bytes and read with no branch, so
//! that the compiler can put several in one vector register.

use std::sync::LazyLock;

use multiversion::multiversion;

use super::grid::GridCell;

pub const ROWS_AT_ONCE: usize = 256;
/// Two words hold 15 digits and a mark, which are exact as a float. Three give a value to within a few units of its
/// last place: that serves a mean, and takes a fraction of the time of rounding correctly.
pub const EXACT_WORDS: usize = 2;
pub const MOST_WORDS: usize = 3;
const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
/// The powers from 0 to 99, then those from -0 to -99, then 1 again for a number with no exponent.
static POWERS_OF_TEN: LazyLock<[f64; NO_EXPONENT + 1]> =
    LazyLock::new(|| std::array::from_fn(|at| 10f64.powi(at as i32 % 100 * if at < 100 { 1 } else { -1 })));
const NO_EXPONENT: usize = 200;

/// The numbers that are wanted: an optional minus, digits with no leading zero, and what this allows.
#[derive(Clone, Copy)]
pub struct Form {
    pub mark: u8,
    pub decimals: Decimals,
    /// Whether an end like `e-05` is allowed. It makes every value an estimate.
    pub has_exponent: bool,
    /// A value lies strictly between these.
    pub between: (f64, f64),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Decimals {
    Any,
    None,
    /// As in `1.234`, which could be thousands.
    LikeThousands,
}

/// Room for one column's cells in the rows that are read at once.
#[repr(align(64))]
pub struct Tile {
    words: [[u64; ROWS_AT_ONCE]; MOST_WORDS],
    lengths: [u64; ROWS_AT_ONCE],
    scales: [f64; ROWS_AT_ONCE],
    factors: [f64; ROWS_AT_ONCE],
    values: [f64; ROWS_AT_ONCE],
}

impl Tile {
    pub fn new() -> Self {
        Self { words: [[0; _]; _], lengths: [0; _], scales: [1.0; _], factors: [1.0; _], values: [0.0; _] }
    }

    /// A value for each cell, which is NaN unless the cell has the form and fits in so many words.
    pub fn read<'a>(&mut self, cells: impl ExactSizeIterator<Item = GridCell<'a>>, words: usize, form: Form) -> &[f64] {
        let count = cells.len();
        match words {
            0 | 1 => read_cells::<1>(self, cells, form),
            2 => read_cells::<2>(self, cells, form),
            _ => read_cells::<3>(self, cells, form),
        }
        &self.values[..count]
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
fn read_cells<'a, const WORDS: usize>(tile: &mut Tile, cells: impl ExactSizeIterator<Item = GridCell<'a>>, form: Form) {
    let (count, powers) = (cells.len().min(ROWS_AT_ONCE), &*POWERS_OF_TEN);
    for (row, cell) in (0..count).zip(cells) {
        // The block's last cells have too few bytes after them.
        let Some(words) = cell.onwards.as_chunks().0.first_chunk::<WORDS>() else {
            tile.lengths[row] = 0;
            continue;
        };
        let mut length = cell.length;
        if form.has_exponent {
            let power = exponent(cell.bytes());
            length -= 4 * usize::from(power != NO_EXPONENT);
            tile.factors[row] = powers[power];
        }
        tile.lengths[row] = length as u64;
        for (index, &word) in words.iter().enumerate() {
            tile.words[index][row] = u64::from_le_bytes(word);
        }
    }
    let count = count.next_multiple_of(16).min(ROWS_AT_ONCE);
    for row in 0..count {
        let words = std::array::from_fn(|index| tile.words[index][row]);
        (tile.values[row], tile.scales[row]) = read_fraction::<WORDS>(words, tile.lengths[row], form);
    }
    for row in 0..count {
        let value = tile.values[row] / tile.scales[row] * if form.has_exponent { tile.factors[row] } else { 1.0 };
        tile.values[row] = if (value > form.between.0) & (value < form.between.1) { value } else { f64::NAN };
    }
}

/// The digits are joined across the mark and filled up with zeros, and come with the power of ten to divide
/// them by. While both are exact as floats, their quotient is rounded correctly.
#[inline(always)]
fn read_fraction<const WORDS: usize>(words: [u64; WORDS], length: u64, form: Form) -> (f64, f64) {
    let is_negative = words[0] & 0xff == u64::from(b'-');
    let sign = u64::from(is_negative);
    let (mut digits, mut scale, mut is_past_mark) = (0.0, 1.0, false);
    let mut is_wanted = (length > sign) & (length <= 8 * WORDS as u64);
    let mut has_mark = false;
    for (index, word) in words.into_iter().enumerate() {
        // A place is a 1 in one byte, or 0 if it is in another word.
        let place = |byte: u64| {
            let byte = byte.wrapping_sub(8 * index as u64);
            if byte < 8 { 1u64 << (8 * byte) } else { 0 }
        };
        let end = place(length);
        let inside = if length > 8 * index as u64 { end.wrapping_sub(1) } else { 0 };
        let mut values = (word ^ (EACH_BYTE * u64::from(b'0'))) & inside;
        if index == 0 && is_negative {
            values &= !0xff;
        }
        // Adding 118 to a byte sets its highest bit if it is above 9.
        let marks = ((values.wrapping_add(EACH_BYTE * 118) | values) >> 7) & EACH_BYTE;
        let marked = (marks << 8).wrapping_sub(marks);
        let is_mark = (values ^ (EACH_BYTE * u64::from(form.mark ^ b'0'))) & marked == 0;
        let is_alone = (marks & marks.wrapping_sub(1) == 0) & !(has_mark & (marks != 0));
        is_wanted &= is_mark & is_alone & (marks & place(length.wrapping_sub(1)) == 0);
        if index == 0 {
            // A number starts with a digit, and one with a leading zero is an identifier.
            let (start, start_marks) = if is_negative { (values >> 8, marks >> 8) } else { (values, marks) };
            let has_leading_zero = (start & 0xff == 0) & (start_marks & 0x100 == 0) & (length > sign + 1);
            is_wanted &= (start_marks & 1 == 0) & !has_leading_zero;
            let is_like_thousands =
                (marks & place(length.wrapping_sub(4)) != 0) & (start & 0xff != 0) & (start_marks <= 1 << 24);
            is_wanted &= (form.decimals != Decimals::LikeThousands) | is_like_thousands;
        }
        has_mark |= marks != 0;
        // A whole number has its mark, unwritten, at its end. The digits before the mark move up onto it.
        let mark = if marks == 0 && !is_past_mark { end } else { marks };
        let before = mark.saturating_sub(1);
        let joined = (values & before) << 8 | (values & !before & !marked);
        digits = digits * if mark == 0 { 1e8 } else { 1e7 } + value_of(joined);
        scale = if is_past_mark { scale * 1e8 } else { value_of(if mark == 0 { 1 << 56 } else { mark }) };
        is_past_mark |= mark != 0;
    }
    is_wanted &= !(has_mark & (form.decimals == Decimals::None));
    let digits = if is_negative { 0.0 - digits } else { digits };
    (if is_wanted { digits } else { f64::NAN }, scale)
}

/// The place in `POWERS_OF_TEN` of an exponent as C, Fortran and Python write it.
#[inline(always)]
fn exponent(cell: &[u8]) -> usize {
    let &[letter, sign, tens, ones] = cell.last_chunk().unwrap_or(&[0; 4]);
    let [tens, ones] = [tens, ones].map(|digit| usize::from(digit ^ b'0'));
    let is_exponent = (letter | 0x21 == b'e') & ((sign == b'+') | (sign == b'-')) & (tens < 10) & (ones < 10);
    std::hint::select_unpredictable(is_exponent, 100 * usize::from(sign == b'-') + 10 * tens + ones, NO_EXPONENT)
}

pub fn has_exponent(cell: GridCell) -> bool {
    exponent(cell.bytes()) != NO_EXPONENT
}

/// Reads a number that has many digits or an exponent.
#[inline]
pub fn parse_long(cell: &[u8]) -> Option<f64> {
    let is_padded = matches!(cell, [b'0', b'0'..=b'9', ..]);
    fast_float2::parse::<f64, _>(cell).ok().filter(|value| value.abs() < 9e15 && !is_padded)
}

/// The number that eight digits spell. Neighbours are joined into pairs, fours, and all eight.
#[inline(always)]
fn value_of(digits: u64) -> f64 {
    let pairs = (digits.wrapping_mul(10).wrapping_add(digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100).wrapping_add(pairs >> 16)) & 0x0000_ffff_0000_ffff;
    f64::from(((fours & 0xffff) * 10_000 + (fours >> 32)) as i32)
}
