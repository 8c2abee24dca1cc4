//! Tallies a regular block column by column. The result is that of the general path, several times sooner: a number
//! of a form that its column has shown before is only added up, and any other cell is looked at once, however often
//! it occurs.

use std::array::from_fn;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use foldhash::fast::FixedState;
use multiversion::multiversion;

use super::cell::{CellReader, is_surely_text, trim};
use super::date::{Precision, before_clock, is_plain_time};
use super::digits::{Decimals, EXACT_WORDS, Form, MOST_WORDS, ROWS_AT_ONCE, Tile, has_exponent, parse_long};
use super::grid::{Grid, GridCell};
use super::layout::Layout;
use super::tally::{Moments, Tally};

/// So many cells and their bytes stay in the fastest cache while their columns are read in turn.
const CELLS_AT_ONCE: usize = 3072;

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
    /// Of the times that have been tallied. Another time of such a day tells nothing new.
    days: HashSet<&'a [u8], FixedState>,
}

#[derive(Default)]
struct Others<'a> {
    /// The first of each different cell, and its count.
    cells: Vec<(GridCell<'a>, u64)>,
    /// Their places, by the bytes and the length of a cell in one integer, which is compared far sooner than a slice.
    short: HashMap<u128, usize, FixedState>,
    long: HashMap<&'a [u8], usize, FixedState>,
}

impl<'a> Others<'a> {
    #[inline(always)]
    fn add(&mut self, cell: GridCell<'a>) {
        let next = self.cells.len();
        let place = match cell.onwards.first_chunk() {
            Some(&window) if cell.length < 16 => {
                let key = u128::from_le_bytes(window) & ((1 << (8 * cell.length)) - 1) | (cell.length as u128) << 120;
                self.short.get(&key).copied().or_else(|| self.short.insert(key, next)).unwrap_or(next)
            }
            _ => *self.long.entry(cell.bytes()).or_insert(next),
        };
        match self.cells.get_mut(place) {
            Some((_, count)) => *count += 1,
            None => self.cells.push((cell, 1)),
        }
    }
}

/// `None` if the block has columns that no earlier one had.
pub fn tally(grid: &Grid, earlier: &[Tally], layout: &Layout) -> Option<Vec<Tally>> {
    let earlier = earlier.get(..grid.width)?;
    let mut columns: Vec<_> =
        (0..grid.width).map(|index| Column::new(&earlier[index], layout.is_verbatim(index), grid.rows)).collect();
    let step = (CELLS_AT_ONCE / grid.width).next_multiple_of(16).clamp(16, ROWS_AT_ONCE);
    let mut tile = Tile::new();
    for first in (0..grid.rows).step_by(step) {
        for (index, column) in columns.iter_mut().enumerate() {
            column.add(grid, index, first..grid.rows.min(first + step), &earlier[index], &mut tile);
        }
    }
    Some(columns.into_iter().zip(earlier).map(|(column, earlier)| column.finish(grid.first_line, earlier)).collect())
}

impl<'a> Column<'a> {
    fn new(earlier: &Tally, is_verbatim: bool, rows: usize) -> Self {
        let known = match (earlier.only_point.any(), earlier.only_comma.any()) {
            _ if 2 * earlier.numbers <= earlier.values() => Known::Nothing,
            (true, _) => Known::Point,
            (false, true) => Known::Comma,
            _ if earlier.point_or_thousands.any() => Known::PointOrThousands,
            _ => Known::Whole,
        };
        let mut others = Others::default();
        if known == Known::Nothing {
            others.short.reserve(rows.min(earlier.distinct().unwrap_or(0) as usize));
        }
        Self { known, tally: Tally::new(is_verbatim), numbers: Moments::default(), others, days: HashSet::default() }
    }

    /// Each step is a loop of its own, short enough for the processor to work on several cells at once.
    fn add(&mut self, grid: &Grid<'a>, index: usize, rows: Range<usize>, earlier: &Tally, tile: &mut Tile) {
        let cells = grid.column(index, rows.clone());
        let (mark, decimals) = match self.known {
            Known::Nothing if earlier.is_counting() => return cells.for_each(|cell| self.others.add(cell)),
            Known::Nothing => return self.add_each(cells, grid.first_line, earlier),
            Known::Point => (b'.', Decimals::Any),
            Known::Comma => (b',', Decimals::Any),
            Known::PointOrThousands => (b'.', Decimals::LikeThousands),
            Known::Whole => (b'.', Decimals::None),
        };
        let may_estimate = self.known == Known::Point && !earlier.is_counting();
        let first_cells = || grid.column(index, rows.clone()).take(8).map(GridCell::unquoted);
        let has_exponent = may_estimate && first_cells().any(has_exponent);
        let longest = first_cells().map(|cell| cell.length).max().unwrap_or(0) - 4 * usize::from(has_exponent);
        let words = longest.div_ceil(8).min(if may_estimate { MOST_WORDS } else { EXACT_WORDS });
        // A value that may be the least or the greatest is read exactly.
        let Moments { min, max, .. } = earlier.with_point;
        let between = if words > EXACT_WORDS || has_exponent {
            (min + min.abs() * 1e-12, max - max.abs() * 1e-12)
        } else {
            (-9e15, 9e15)
        };
        let form = Form { mark, decimals, has_exponent, between };
        let values = match grid.cell(index, rows.start).bytes() {
            [b'"', ..] => tile.read(cells.map(GridCell::unquoted), words, form),
            _ => tile.read(cells, words, form),
        };
        let (read, missed) = moments(values);
        self.numbers.merge(read);
        if earlier.is_counting() {
            let read = values.iter().filter(|value| !value.is_nan());
            read.for_each(|value| self.tally.count_distinct(value.to_bits(), earlier));
        }
        for (mut missed, first) in missed.into_iter().zip(rows.step_by(64)) {
            while missed != 0 {
                let cell = grid.cell(index, first + missed.trailing_zeros() as usize);
                missed &= missed - 1;
                match parse_long(cell.unquoted().bytes()).filter(|_| self.known == Known::Point) {
                    None => self.others.add(cell),
                    Some(value) => {
                        self.numbers.add(value, 1);
                        self.tally.count_distinct((value + 0.0).to_bits(), earlier);
                    }
                }
            }
        }
    }

    /// Cells that seldom repeat are not worth gathering.
    fn add_each(&mut self, cells: impl Iterator<Item = GridCell<'a>>, first_line: u64, earlier: &Tally) {
        let mut reader = CellReader::plain();
        let has_times = earlier.texts == 0 && earlier.dates.precision >= Precision::Second;
        for cell in cells {
            let inside = cell.unquoted();
            if has_times && is_plain_time(inside.bytes(), earlier.dates.precision) {
                self.tally.dates.count += 1;
                continue;
            } else if self.tally.holds_words() && is_surely_text(inside.onwards, inside.length) {
                self.tally.texts += 1;
                continue;
            }
            let (day, dates) = (has_times.then(|| before_clock(inside.bytes())).flatten(), self.tally.dates.count);
            if day.is_some_and(|day| self.days.contains(day)) {
                self.tally.dates.count += 1;
            } else {
                self.tally.add(first_line + cell.row as u64, trim(&cell.content()), 1, &mut reader, earlier);
                self.days.extend(day.filter(|_| self.tally.dates.count > dates));
            }
        }
    }

    fn finish(self, first_line: u64, earlier: &Tally) -> Tally {
        let Self { known, mut tally, numbers, others, .. } = self;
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
        for (cell, times) in others.cells {
            tally.add(first_line + cell.row as u64, trim(&cell.content()), times, &mut reader, earlier);
        }
        tally
    }
}

/// Of the values other than NaN, and a bit for each NaN. In lanes, so that no addition waits for the one before.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2+popcnt"))]
fn moments(values: &[f64]) -> (Moments, [u64; ROWS_AT_ONCE / 64]) {
    const LANES: usize = 8;
    let mut missed = [0u64; _];
    for (bits, values) in missed.iter_mut().zip(values.chunks(64)) {
        for (index, value) in values.iter().enumerate() {
            *bits |= u64::from(value.is_nan()) << index;
        }
    }
    let (groups, rest) = values.as_chunks::<LANES>();
    let mut last = [f64::NAN; LANES];
    last[..rest.len()].copy_from_slice(rest);
    let (mut sum, mut min, mut max) = ([0.0; LANES], [f64::INFINITY; LANES], [f64::NEG_INFINITY; LANES]);
    for group in groups.iter().chain([&last]) {
        sum = from_fn(|lane| sum[lane] + if group[lane].is_nan() { 0.0 } else { group[lane] });
        min = from_fn(|lane| if group[lane] < min[lane] { group[lane] } else { min[lane] });
        max = from_fn(|lane| if group[lane] > max[lane] { group[lane] } else { max[lane] });
    }
    let count = values.len() as u64 - missed.iter().map(|bits| u64::from(bits.count_ones())).sum::<u64>();
    let mut all = Moments { count, ..Moments::default() };
    (0..LANES).for_each(|lane| all.merge(Moments { count: 0, sum: sum[lane], min: min[lane], max: max[lane] }));
    (all, missed)
}
