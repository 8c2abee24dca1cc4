//! Tallies a regular block column by column. The result is that of the general path, several times sooner: a number
//! of a form that its column has shown before is only added up, and any other cell is looked at once, however often
//! it occurs.

use foldhash::fast::FixedState;
use indexmap::IndexMap;

use super::cell::{CellReader, trim};
use super::grid::{Grid, unescape};
use super::layout::Layout;
use super::tally::{Moments, Tally};

/// So many cells and their bytes stay in the fastest cache while their columns are read in turn.
const CELLS_AT_ONCE: usize = 2048;
const POWERS_OF_TEN: [u64; 9] = [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

/// Which numbers can tell nothing new about a column's decimal mark.
#[derive(Clone, Copy, PartialEq)]
enum Known {
    Point,
    Comma,
    /// Those like `1.234`, and whole ones.
    PointOrThousands,
    Whole,
    Nothing,
}

struct Column<'a> {
    known: Known,
    tally: Tally,
    plain: Moments,
    maybe_thousands: Moments,
    /// The first row and the count of each other cell.
    others: IndexMap<&'a [u8], (usize, u64), FixedState>,
}

/// `None` if the block's quotes are irregular after all.
pub fn tally(grid: &Grid, earlier: &[Tally], layout: &Layout) -> Option<Vec<Tally>> {
    let earlier = earlier.get(..grid.width)?;
    let mut columns: Vec<_> =
        (0..grid.width).map(|index| Column::new(&earlier[index], layout.is_verbatim(index))).collect();
    let step = (CELLS_AT_ONCE / grid.width).max(16);
    for first in (0..grid.rows).step_by(step) {
        for (index, column) in columns.iter_mut().enumerate() {
            column.add(grid, index, first..grid.rows.min(first + step), &earlier[index]);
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
        let (plain, maybe_thousands, others) = Default::default();
        Self { known, tally: Tally::new(is_verbatim), plain, maybe_thousands, others }
    }

    fn add(&mut self, grid: &Grid<'a>, index: usize, rows: std::ops::Range<usize>, earlier: &Tally) {
        let (known, is_counting, mut plain) = (self.known, earlier.is_counting(), self.plain);
        let mark = if known == Known::Comma { b',' } else { b'.' };
        for row in rows {
            let cell = grid.cell(row, index);
            let content = grid.unquoted(cell.clone());
            let number = if known == Known::Nothing { None } else { parse(grid.bytes, content, mark) };
            let value = match (known, number) {
                (Known::Point | Known::Comma, Some((value, _))) | (_, Some((value, Form::Whole))) => {
                    plain.add(value, 1);
                    value
                }
                (Known::PointOrThousands, Some((value, Form::MaybeThousands))) => {
                    self.maybe_thousands.add(value, 1);
                    value
                }
                _ => {
                    self.others.entry(&grid.bytes[cell]).or_insert((row, 0)).1 += 1;
                    continue;
                }
            };
            if is_counting {
                self.tally.count_distinct((value + 0.0).to_bits(), earlier);
            }
        }
        self.plain = plain;
    }

    fn finish(self, first_line: u64, earlier: &Tally) -> Option<Tally> {
        let Self { known, mut tally, plain, maybe_thousands: small, others } = self;
        tally.numbers += plain.count + small.count;
        // Once one mark is ruled out, its sums are of no use.
        if known != Known::Comma {
            tally.with_point.merge(plain);
        }
        if known != Known::Point {
            tally.with_comma.merge(plain);
        }
        let [sum, min, max] = [small.sum, small.min, small.max].map(|value| (value * 1000.0).round());
        tally.with_point.merge(small);
        tally.with_comma.merge(Moments { sum, min, max, ..small });
        let mut reader = CellReader::plain();
        for (cell, (row, times)) in others {
            tally.add(first_line + row as u64, trim(&unescape(cell)?), times, &mut reader, earlier);
        }
        Some(tally)
    }
}

enum Form {
    Whole,
    MaybeThousands,
    Decimal,
}

/// Reads a plain number. The commonest, with up to seven digits before the mark and eight after, takes no loop.
#[inline(always)]
fn parse(bytes: &[u8], cell: std::ops::Range<usize>, mark: u8) -> Option<(f64, Form)> {
    let is_negative = bytes[cell.start] == b'-';
    let start = cell.start + usize::from(is_negative);
    let window: &[u8; 16] = bytes.get(start..)?.first_chunk()?;
    let length = cell.end.wrapping_sub(start);
    let (whole, whole_digits) = leading_digits(*window.first_chunk()?);
    // A leading zero makes an identifier.
    let is_padded = (window[0] == b'0') & (whole_digits > 1);
    let with_sign = |value: f64| f64::from_bits(value.to_bits() | u64::from(is_negative) << 63);
    if is_padded | (whole_digits == 0) {
        return None;
    }
    if whole_digits == length {
        return Some((with_sign(whole as i64 as f64), Form::Whole));
    }
    if whole_digits < 8 && window[whole_digits] == mark {
        let (fraction, decimals) = leading_digits(*window[whole_digits + 1..].first_chunk()?);
        if (whole_digits + 1 + decimals == length) & (decimals > 0) {
            // Both are exact as floats, so their quotient is rounded correctly.
            let value =
                (whole * POWERS_OF_TEN[decimals] + fraction) as i64 as f64 / POWERS_OF_TEN[decimals] as i64 as f64;
            let may_be_thousands = (decimals == 3) & (whole_digits <= 3) & (whole > 0);
            return Some((with_sign(value), if may_be_thousands { Form::MaybeThousands } else { Form::Decimal }));
        }
    }
    let is_whole = || bytes[start..cell.end].iter().all(u8::is_ascii_digit);
    let value = fast_float2::parse::<f64, _>(&bytes[cell.clone()]).ok().filter(|value| value.abs() < 9e15)?;
    if is_whole() { Some((value, Form::Whole)) } else { (mark == b'.').then_some((value, Form::Decimal)) }
}

/// The value and the number of the digits that eight bytes start with.
#[inline(always)]
fn leading_digits(bytes: [u8; 8]) -> (u64, usize) {
    const EACH_BYTE: u64 = 0x0101_0101_0101_0101;
    let values = u64::from_le_bytes(bytes) ^ (EACH_BYTE * u64::from(b'0'));
    // Adding 118 to a byte sets its highest bit if it is above 9.
    let not_digits = (values.wrapping_add(EACH_BYTE * 118) | values) & (EACH_BYTE * 128);
    let count = not_digits.trailing_zeros() / 8;
    // Neighbours are joined into pairs, then fours, then all eight.
    let digits = values.unbounded_shl(64 - 8 * count);
    let pairs = (digits.wrapping_mul(10 * 256 + 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 * 65_536 + 1) >> 16) & 0x0000_ffff_0000_ffff;
    (fours.wrapping_mul((10_000 << 32) + 1) >> 32, count as usize)
}
