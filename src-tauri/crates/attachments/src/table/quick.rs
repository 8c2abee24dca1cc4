//! Tallies a regular block column by column. The result is that of the general path, several times sooner: a number
//! of a form that its column has shown before is only added up, and any other cell is looked at once, however often
//! it occurs.

use std::collections::HashMap;
use std::ops::Range;

use foldhash::fast::FixedState;

use super::cell::{CellReader, trim};
use super::grid::{Grid, GridCell, unescape};
use super::layout::Layout;
use super::tally::{Moments, Tally};

/// So many cells and their bytes stay in the fastest cache while their columns are read in turn.
const CELLS_AT_ONCE: usize = 3072;
const ROWS_AT_ONCE: usize = 256;
const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
const POWERS_OF_TEN: [i64; 9] = [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

/// Which numbers can tell nothing new about a column's decimal mark.
#[derive(Clone, Copy, PartialEq)]
enum Known {
    Point,
    Comma,
    /// Those like `1.234`.
    PointOrThousands,
    Whole,
    Nothing,
}

struct Column<'a> {
    known: Known,
    tally: Tally,
    numbers: Moments,
    others: Others<'a>,
}

/// The first of each different cell, and its count.
#[derive(Default)]
struct Others<'a> {
    /// By the bytes and the length of a cell in one integer, which is compared far sooner than a slice.
    short: HashMap<u128, (GridCell<'a>, u64), FixedState>,
    long: HashMap<&'a [u8], (GridCell<'a>, u64), FixedState>,
}

impl<'a> Others<'a> {
    #[inline(always)]
    fn add(&mut self, cell: GridCell<'a>) {
        match cell.onwards.first_chunk() {
            Some(&window) if cell.length < 16 => {
                let key = u128::from_le_bytes(window) & ((1 << (8 * cell.length)) - 1) | (cell.length as u128) << 120;
                self.short.entry(key).or_insert((cell, 0)).1 += 1;
            }
            _ => self.long.entry(cell.bytes()).or_insert((cell, 0)).1 += 1,
        }
    }
}

/// `None` if the block's quotes are irregular after all.
pub fn tally(grid: &Grid, earlier: &[Tally], layout: &Layout) -> Option<Vec<Tally>> {
    let earlier = earlier.get(..grid.width)?;
    let mut columns: Vec<_> =
        (0..grid.width).map(|index| Column::new(&earlier[index], layout.is_verbatim(index))).collect();
    let step = (CELLS_AT_ONCE / grid.width).clamp(16, ROWS_AT_ONCE);
    let mut tile = Tile { decimals: [Decimal::default(); _], values: [0.0; _], missed: [0; _] };
    for first in (0..grid.rows).step_by(step) {
        for (index, column) in columns.iter_mut().enumerate() {
            column.add(grid, index, first..grid.rows.min(first + step), &earlier[index], &mut tile);
        }
    }
    columns.into_iter().zip(earlier).map(|(column, earlier)| column.finish(grid.first_line, earlier)).collect()
}

impl<'a> Column<'a> {
    fn new(earlier: &Tally, is_verbatim: bool) -> Self {
        let known = match (earlier.only_point.any(), earlier.only_comma.any()) {
            _ if earlier.numbers == 0 => Known::Nothing,
            (true, _) => Known::Point,
            (false, true) => Known::Comma,
            _ if earlier.point_or_thousands.any() => Known::PointOrThousands,
            _ => Known::Whole,
        };
        Self { known, tally: Tally::new(is_verbatim), numbers: Moments::default(), others: Others::default() }
    }

    /// Each step is a loop of its own, short enough for the processor to work on several cells at once.
    fn add(&mut self, grid: &Grid<'a>, index: usize, rows: Range<usize>, earlier: &Tally, tile: &mut Tile) {
        let cells = grid.column(index, rows);
        let (parsed, missed) = match self.known {
            Known::Nothing => return cells.for_each(|cell| self.others.add(cell)),
            Known::Point => tile.parse(cells, b'.', |_| true),
            Known::Comma => tile.parse(cells, b',', |_| true),
            Known::PointOrThousands => tile.parse(cells, b'.', Decimal::may_be_thousands),
            Known::Whole => tile.parse(cells, b'.', |decimal| decimal.decimals == 0),
        };
        let values = &mut tile.values[..parsed];
        values.iter_mut().zip(&tile.decimals).for_each(|(value, decimal)| *value = decimal.value());
        self.numbers.merge(moments(values));
        if earlier.is_counting() {
            values.iter().for_each(|value| self.tally.count_distinct(value.to_bits(), earlier));
        }
        for cell in tile.missed[..missed].iter().flat_map(|&row| grid.column(index, row..row + 1)) {
            match parse_long(cell.bytes()).filter(|_| self.known == Known::Point) {
                None => self.others.add(cell),
                Some(value) => {
                    self.numbers.add(value, 1);
                    self.tally.count_distinct((value + 0.0).to_bits(), earlier);
                }
            }
        }
    }

    fn finish(self, first_line: u64, earlier: &Tally) -> Option<Tally> {
        let Self { known, mut tally, numbers, others } = self;
        tally.numbers += numbers.count;
        let [sum, min, max] = [numbers.sum, numbers.min, numbers.max].map(|value| (value * 1000.0).round());
        // Once one mark is ruled out, its sums are of no use.
        match known {
            Known::Point => {}
            Known::PointOrThousands => tally.with_comma.merge(Moments { sum, min, max, ..numbers }),
            _ => tally.with_comma.merge(numbers),
        }
        if known != Known::Comma {
            tally.with_point.merge(numbers);
        }
        let mut reader = CellReader::plain();
        let mut others: Vec<_> = others.short.into_values().chain(others.long.into_values()).collect();
        others.sort_unstable_by_key(|(cell, _)| cell.row);
        for (cell, times) in others {
            tally.add(first_line + cell.row as u64, trim(&unescape(cell.bytes())?), times, &mut reader, earlier);
        }
        Some(tally)
    }
}

/// Room for one column's cells in the rows that are read at once.
struct Tile {
    decimals: [Decimal; ROWS_AT_ONCE],
    values: [f64; ROWS_AT_ONCE],
    /// The rows whose cells are not short numbers of the wanted form.
    missed: [usize; ROWS_AT_ONCE],
}

impl Tile {
    /// Returns how many cells were parsed, and how many missed.
    #[inline(never)]
    fn parse<'a>(
        &mut self,
        cells: impl Iterator<Item = GridCell<'a>>,
        mark: u8,
        is_wanted: impl Fn(Decimal) -> bool,
    ) -> (usize, usize) {
        let (mut parsed, mut missed) = (0, 0);
        for cell in cells {
            if let Some(decimal) = Decimal::parse(cell, mark).filter(|&decimal| is_wanted(decimal)) {
                self.decimals[parsed] = decimal;
                parsed += 1;
            } else {
                self.missed[missed] = cell.row;
                missed += 1;
            }
        }
        (parsed, missed)
    }
}

/// In four lanes, so that no addition waits for the one before.
#[inline(never)]
fn moments(values: &[f64]) -> Moments {
    let (fours, rest) = values.as_chunks::<4>();
    let mut lanes = [Moments::default(); 4];
    fours.iter().for_each(|four| lanes.iter_mut().zip(four).for_each(|(lane, &value)| lane.add(value, 1)));
    let mut all = Moments::default();
    lanes.into_iter().for_each(|lane| all.merge(lane));
    rest.iter().for_each(|&value| all.add(value, 1));
    all
}

/// A number as its digits, less the mark, and how many of them followed it.
#[derive(Clone, Copy, Default)]
struct Decimal {
    digits: i64,
    decimals: usize,
}

impl Decimal {
    /// Reads the commonest numbers, of up to 15 digits and with no exponent, eight bytes at a time.
    #[inline(always)]
    fn parse(cell: GridCell, mark: u8) -> Option<Self> {
        let window: &[u8; 17] = cell.onwards.first_chunk()?;
        let sign = usize::from(window[0] == b'-');
        let (window, length) = (&window[sign..], cell.length.wrapping_sub(sign));
        let first = digit_values(window)?;
        let whole = leading_digits(first);
        // A leading zero makes an identifier.
        if (whole == 0) | ((window[0] == b'0') & (whole > 1)) | (length > 16) {
            return None;
        }
        let (digits, decimals) = if whole == length {
            (value_of(first, whole), 0)
        } else if whole == 8 || window[whole] != mark || whole + 1 == length {
            return None;
        } else if length <= 8 {
            // The bytes after the mark move down onto it.
            let before = (1 << (8 * whole)) - 1;
            let joined = (first & before) | ((first >> 8) & !before);
            (leading_digits(joined) >= length - 1).then_some(())?;
            (value_of(joined, length - 1), length - 1 - whole)
        } else {
            let (second, decimals) = (digit_values(&window[whole + 1..])?, length - 1 - whole);
            (leading_digits(second) >= decimals).then_some(())?;
            (value_of(first, whole) * POWERS_OF_TEN.get(decimals)? + value_of(second, decimals), decimals)
        };
        Some(Self { digits: digits * (1 - 2 * sign as i64), decimals })
    }

    /// Both are exact as floats, so their quotient is rounded correctly.
    #[inline]
    fn value(self) -> f64 {
        self.digits as f64 / POWERS_OF_TEN[self.decimals] as f64
    }

    fn may_be_thousands(self) -> bool {
        self.decimals == 3 && (1000..1_000_000).contains(&self.digits.abs())
    }
}

/// Reads a number that has many digits or an exponent, or is in quotes.
#[inline]
fn parse_long(cell: &[u8]) -> Option<f64> {
    let ([b'"', content @ .., b'"'] | content) = cell;
    let is_padded = matches!(content, [b'0', b'0'..=b'9', ..]);
    fast_float2::parse::<f64, _>(content).ok().filter(|value| value.abs() < 9e15 && !is_padded)
}

/// Eight bytes in one integer, in which each digit has become its value.
#[inline(always)]
fn digit_values(bytes: &[u8]) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.first_chunk()?) ^ (EACH_BYTE * u64::from(b'0')))
}

#[inline(always)]
fn leading_digits(values: u64) -> usize {
    // Adding 118 to a byte sets its highest bit if it is above 9.
    ((values.wrapping_add(EACH_BYTE * 118) | values) & (EACH_BYTE * 128)).trailing_zeros() as usize / 8
}

/// The number that the first one to eight digits spell. Neighbours are joined into pairs, fours, and all eight.
#[inline(always)]
fn value_of(values: u64, count: usize) -> i64 {
    let digits = values << (64 - 8 * count);
    let pairs = (digits.wrapping_mul(10 * 256 + 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 * 65_536 + 1) >> 16) & 0x0000_ffff_0000_ffff;
    (fours.wrapping_mul((10_000 << 32) + 1) >> 32) as i64
}
