//! One pass over all rows, in bounded memory, that counts what each column's cells could be.

use std::collections::HashSet;
use std::hash::BuildHasher;

use csv::ByteRecord;
use foldhash::fast::FixedState;
use study::TableOptions;

use super::cell::{Cell, CellReader, tidy, trim};
use super::date::Precision;
use super::layout::{Layout, Skipped};
use super::number::Number;
use super::problem::{Outcome, shortened};
use super::source::{Batch, Row, Source};

const PREVIEW_ROWS: usize = 5;
/// Totals and footnotes are looked for in the rows that start in the last lines.
const TAIL_LINES: u64 = 12;
const EXAMPLES: usize = 3;
const SAMPLE_ROWS: usize = 20_000;
const SAMPLE_BYTES: usize = 8 << 20;
/// Different values are counted up to this many in all columns together, and a twentieth of it in one.
const DISTINCT_VALUES: usize = 2_000_000;

type Hashes = HashSet<u64, FixedState>;

#[derive(Default)]
pub struct Survey {
    pub rows: u64,
    pub columns: Vec<Tally>,
    pub skipped: Skipped,
    pub first: Vec<Row>,
    pub last: Vec<Row>,
    /// Every row of a short table, and of a long one those whose line number hashes low.
    pub sample: Vec<Row>,
    /// The sample holds one row in two to this power.
    thinning: u32,
    sample_bytes: usize,
}

/// A cell that a message can point to.
#[derive(Clone)]
pub struct Example {
    pub line: u64,
    pub text: String,
}

/// How many cells are of some kind, and the first of them.
#[derive(Default, Clone)]
pub struct Seen {
    pub count: u64,
    pub first: Option<Example>,
}

impl Seen {
    #[inline]
    fn add(&mut self, line: u64, cell: &[u8]) {
        if self.count == 0 {
            self.first = Some(Example { line, text: shortened(cell, 60) });
        }
        self.count += 1;
    }

    fn merge(&mut self, later: Self) {
        self.count += later.count;
        self.first = self.first.take().or(later.first);
    }
}

#[derive(Clone, Copy)]
pub struct Moments {
    pub count: u64,
    pub sum: f64,
    pub min: f64,
    pub max: f64,
}

impl Default for Moments {
    fn default() -> Self {
        Self { count: 0, sum: 0.0, min: f64::INFINITY, max: f64::NEG_INFINITY }
    }
}

impl Moments {
    #[inline]
    fn add(&mut self, value: Option<f64>) {
        if let Some(value) = value {
            self.merge(Self { count: 1, sum: value, min: value, max: value });
        }
    }

    #[inline]
    fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.sum += other.sum;
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
    }
}

#[derive(Default, Clone)]
pub struct Dates {
    pub count: u64,
    pub with_offset: u64,
    pub precision: Precision,
    pub only_day_first: Seen,
    pub only_month_first: Seen,
    /// Those that are different days in the two orders.
    pub either_order: Seen,
}

/// The counts of one column. Empty and missing cells are in none of them.
#[derive(Default, Clone)]
pub struct Tally {
    pub numbers: u64,
    pub with_point: Moments,
    pub with_comma: Moments,
    pub only_point: Seen,
    pub only_comma: Seen,
    /// Like `1.234`, which is a thousand times more with a decimal comma.
    pub point_or_thousands: Seen,
    /// Like `1,234`.
    pub comma_or_thousands: Seen,
    pub zero_padded: u64,
    pub booleans: u64,
    pub dates: Dates,
    pub texts: u64,
    pub first_texts: Vec<Example>,
    /// How many of the texts are two capitals, as the codes of countries and continents are.
    pub two_letter_codes: u64,
    pub not_available: u64,
    pub placeholders: u64,
    /// A bit for each different placeholder.
    pub placeholder_kinds: u32,
    /// Of the values other than placeholders. A batch holds only those that the table has not shown before.
    hashes: Hashes,
    has_too_many_values: bool,
}

impl Tally {
    pub fn values(&self) -> u64 {
        self.numbers + self.zero_padded + self.booleans + self.dates.count + self.texts
    }

    pub fn distinct(&self) -> Option<u64> {
        (!self.has_too_many_values).then_some(self.hashes.len() as u64)
    }

    #[inline]
    fn add(&mut self, line: u64, cell: &[u8], kind: Cell, earlier: &Tally) {
        let hash_of = |cell: &[u8]| foldhash::quality::FixedState::default().hash_one(cell);
        let is_counting = !earlier.has_too_many_values;
        let hash = match kind {
            Cell::Missing => return,
            Cell::NotAvailable => return self.not_available += 1,
            Cell::Placeholder(index) => {
                self.placeholder_kinds |= 1 << index;
                return self.placeholders += 1;
            }
            Cell::Number(number) => {
                let value = self.add_number(line, cell, number);
                // A float cannot tell long identifiers apart. Adding zero makes -0 equal to 0.
                if value.abs() < 9e15 { (value + 0.0).to_bits() } else { hash_of(cell) }
            }
            Cell::ZeroPadded => {
                self.zero_padded += 1;
                hash_of(cell)
            }
            Cell::Boolean(value) => {
                self.booleans += 1;
                hash_of(&[u8::from(value)])
            }
            Cell::Moment(moment) => {
                let dates = &mut self.dates;
                match (moment.day_first, moment.month_first) {
                    (Some(_), None) => dates.only_day_first.add(line, cell),
                    (None, Some(_)) => dates.only_month_first.add(line, cell),
                    (day_first, month_first) if day_first != month_first => dates.either_order.add(line, cell),
                    _ => {}
                }
                let any = moment.day_first.or(moment.month_first).unwrap_or_default();
                dates.precision = dates.precision.max(Precision::of(any, moment.has_offset));
                dates.with_offset += u64::from(moment.has_offset);
                dates.count += 1;
                hash_of(cell)
            }
            Cell::Text => {
                self.texts += 1;
                self.two_letter_codes += u64::from(matches!(cell, [b'A'..=b'Z', b'A'..=b'Z']));
                if self.first_texts.len() < EXAMPLES {
                    self.first_texts.push(Example { line, text: shortened(cell, 60) });
                }
                if is_counting { hash_of(&tidy(cell)) } else { 0 }
            }
        };
        if is_counting && !earlier.hashes.contains(&hash) {
            self.hashes.insert(hash);
        }
    }

    #[inline]
    fn add_number(&mut self, line: u64, cell: &[u8], number: Number) -> f64 {
        self.numbers += 1;
        self.with_point.add(number.with_point);
        self.with_comma.add(number.with_comma);
        match (number.with_point, number.with_comma) {
            (Some(_), None) => self.only_point.add(line, cell),
            (None, _) => self.only_comma.add(line, cell),
            (Some(point), Some(comma)) if point.abs() < comma.abs() => self.point_or_thousands.add(line, cell),
            (Some(point), Some(comma)) if point != comma => {
                self.comma_or_thousands.add(line, cell);
                return comma;
            }
            _ => {}
        }
        number.with_point.or(number.with_comma).unwrap_or_default()
    }

    fn merge(&mut self, later: Self, most_distinct: usize) {
        self.numbers += later.numbers;
        self.with_point.merge(later.with_point);
        self.with_comma.merge(later.with_comma);
        self.only_point.merge(later.only_point);
        self.only_comma.merge(later.only_comma);
        self.point_or_thousands.merge(later.point_or_thousands);
        self.comma_or_thousands.merge(later.comma_or_thousands);
        self.zero_padded += later.zero_padded;
        self.booleans += later.booleans;
        self.dates.count += later.dates.count;
        self.dates.with_offset += later.dates.with_offset;
        self.dates.precision = self.dates.precision.max(later.dates.precision);
        self.dates.only_day_first.merge(later.dates.only_day_first);
        self.dates.only_month_first.merge(later.dates.only_month_first);
        self.dates.either_order.merge(later.dates.either_order);
        self.texts += later.texts;
        self.first_texts.extend(later.first_texts);
        self.first_texts.truncate(EXAMPLES);
        self.two_letter_codes += later.two_letter_codes;
        self.not_available += later.not_available;
        self.placeholders += later.placeholders;
        self.placeholder_kinds |= later.placeholder_kinds;
        if !self.has_too_many_values {
            self.hashes.extend(later.hashes);
        }
        if self.hashes.len() > most_distinct {
            (self.hashes, self.has_too_many_values) = (Hashes::default(), true);
        }
    }
}

pub fn survey(source: &Source, layout: &Layout, options: &TableOptions) -> Outcome<Survey> {
    let mut survey = Survey::default();
    survey.columns.resize_with(layout.named_width(), Tally::default);
    let merge = |survey: &mut Survey, later| {
        survey.merge(later);
        Ok(())
    };
    source.fold(&mut survey, |earlier, batch| Survey::of(batch, earlier, layout, options), merge)?;
    Ok(survey)
}

impl Survey {
    fn of(batch: &Batch, earlier: &Survey, layout: &Layout, options: &TableOptions) -> Outcome<Self> {
        let (mut survey, mut reader, nothing) = (Self::default(), CellReader::new(options), Tally::default());
        survey.thinning = earlier.thinning;
        let (mut verbatim, last_line) = (Vec::new(), batch.last_filled_line());
        survey.skipped = layout.each_data_row(batch, |line, cells| {
            if cells.len() > survey.columns.len() {
                super::source::check_width(cells.len())?;
                survey.columns.resize_with(cells.len(), Tally::default);
                verbatim = (0..cells.len()).map(|index| layout.is_verbatim(index)).collect();
            }
            for (index, (cell, tally)) in cells.iter().zip(&mut survey.columns).enumerate() {
                let cell = trim(cell);
                let kind = match verbatim[index] {
                    true if reader.is_absent(cell) => Cell::Missing,
                    true => Cell::Text,
                    false => reader.classify(cell, tally.texts <= tally.dates.count + EXAMPLES as u64),
                };
                tally.add(line, cell, kind, earlier.columns.get(index).unwrap_or(&nothing));
            }
            survey.keep(line, last_line.saturating_sub(line), cells, earlier);
            Ok(())
        })?;
        Ok(survey)
    }

    #[inline]
    fn keep(&mut self, line: u64, lines_left: u64, cells: &ByteRecord, earlier: &Survey) {
        self.rows += 1;
        if earlier.first.len() + self.first.len() < PREVIEW_ROWS {
            self.first.push(Row { line, cells: cells.clone() });
        }
        if is_sampled(line, self.thinning) {
            self.sample.push(Row { line, cells: cells.iter().collect() });
            if self.sample.len() > 2 * SAMPLE_ROWS {
                self.thin();
            }
        }
        if lines_left < TAIL_LINES {
            self.last.push(Row { line, cells: cells.clone() });
        }
    }

    fn merge(&mut self, later: Self) {
        self.rows += later.rows;
        self.skipped.comments += later.skipped.comments;
        self.skipped.headers += later.skipped.headers;
        self.columns.resize_with(self.columns.len().max(later.columns.len()), Tally::default);
        let most_distinct = DISTINCT_VALUES / self.columns.len().max(20);
        self.columns.iter_mut().zip(later.columns).for_each(|(tally, later)| tally.merge(later, most_distinct));
        self.first.extend(later.first);
        self.first.truncate(PREVIEW_ROWS);
        self.last.extend(later.last);
        self.last.drain(..self.last.len().saturating_sub(TAIL_LINES as usize));
        self.sample_bytes += later.sample.iter().map(size_of_row).sum::<usize>();
        self.sample.extend(later.sample);
        if later.thinning != self.thinning || self.sample_is_too_large() {
            self.thinning = self.thinning.max(later.thinning);
            self.thin();
        }
    }

    fn thin(&mut self) {
        loop {
            let thinning = self.thinning;
            self.sample.retain(|row| is_sampled(row.line, thinning));
            self.sample_bytes = self.sample.iter().map(size_of_row).sum();
            if !self.sample_is_too_large() {
                return;
            }
            self.thinning += 1;
        }
    }

    fn sample_is_too_large(&self) -> bool {
        self.sample.len() > SAMPLE_ROWS || self.sample_bytes > SAMPLE_BYTES
    }
}

fn size_of_row(row: &Row) -> usize {
    row.cells.as_slice().len() + size_of::<usize>() * row.cells.len()
}

/// A fixed stride could fall in step with the data's own period.
#[inline]
fn is_sampled(line: u64, thinning: u32) -> bool {
    line.wrapping_mul(0x9e37_79b9_7f4a_7c15).leading_zeros() >= thinning
}
