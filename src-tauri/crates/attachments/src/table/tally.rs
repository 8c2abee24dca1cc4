//! Counts what the cells of one column could be.

use std::collections::HashSet;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use jiff::civil::DateTime;
use study::DateOrder;

use super::cell::{Cell, CellReader, tidy};
use super::date::{Moment, Precision};
use super::number::Number;
use super::problem::shortened;
use super::respelling::{DAY_SECONDS, clock_seconds, is_stars};
use super::spellings::Spellings;
use super::suspects::Suspects;

const EXAMPLES: usize = 3;

type Hashes = HashSet<u64, foldhash::fast::FixedState>;

/// A cell that a message can point to.
#[derive(Clone)]
pub struct Example {
    pub line: u64,
    pub text: String,
}

/// The first cell of some kind, if there is one.
#[derive(Default, Clone)]
pub struct Seen(pub Option<Example>);

impl Seen {
    pub fn any(&self) -> bool {
        self.0.is_some()
    }

    #[inline]
    fn add(&mut self, line: u64, cell: &[u8]) {
        self.0.get_or_insert_with(|| Example { line, text: shortened(cell, 60) });
    }

    fn merge(&mut self, later: Self) {
        self.0 = self.0.take().or(later.0);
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
    pub fn add(&mut self, value: f64) {
        self.merge(Self { count: 1, sum: value, min: value, max: value });
    }

    /// No value is NaN, so plain comparisons do, and they are faster than `f64::min`.
    #[inline]
    pub fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.sum += other.sum;
        self.min = if other.min < self.min { other.min } else { self.min };
        self.max = if other.max > self.max { other.max } else { self.max };
    }
}

#[derive(Default, Clone)]
pub struct Dates {
    pub count: u64,
    pub with_offset: u64,
    pub precision: Precision,
    /// By `DateOrder`, whether some date cannot be read in it.
    is_ruled_out: [bool; 3],
    /// Those that are different days with the day and with the month first.
    pub either_order: Seen,
    pub short_year: Seen,
    /// By `DateOrder`.
    pub earliest: [Option<DateTime>; 3],
}

impl Dates {
    pub fn allow(&self, order: DateOrder) -> bool {
        !self.is_ruled_out[order as usize]
    }

    pub fn prove(&self, order: DateOrder, against: DateOrder) -> bool {
        self.allow(order) && !self.allow(against)
    }

    #[inline]
    fn add(&mut self, line: u64, cell: &[u8], moment: Moment) {
        for (is_ruled_out, reading) in self.is_ruled_out.iter_mut().zip(moment.readings) {
            *is_ruled_out |= reading.is_none();
        }
        if let [Some(day_first), Some(month_first), _] = moment.readings
            && day_first != month_first
        {
            self.either_order.add(line, cell);
        }
        if moment.has_short_year {
            self.short_year.add(line, cell);
        }
        let any = moment.readings.into_iter().flatten().next().unwrap_or_default();
        self.precision = self.precision.max(Precision::of(any, moment.has_offset));
        self.with_offset += u64::from(moment.has_offset);
        self.count += 1;
        self.keep_earliest(moment.readings);
    }

    #[inline]
    fn keep_earliest(&mut self, readings: [Option<DateTime>; 3]) {
        for (earliest, reading) in self.earliest.iter_mut().zip(readings) {
            *earliest = earliest.iter().copied().chain(reading).min();
        }
    }

    fn merge(&mut self, later: Self) {
        self.keep_earliest(later.earliest);
        self.count += later.count;
        self.with_offset += later.with_offset;
        self.precision = self.precision.max(later.precision);
        self.is_ruled_out = std::array::from_fn(|order| self.is_ruled_out[order] | later.is_ruled_out[order]);
        self.either_order.merge(later.either_order);
        self.short_year.merge(later.short_year);
    }
}

/// The counts of one column. Empty and missing cells are in none of them.
#[derive(Default, Clone)]
pub struct Tally {
    /// The column is text whatever it looks like.
    pub is_verbatim: bool,
    pub numbers: u64,
    pub with_point: Moments,
    pub with_comma: Moments,
    /// By `DecimalMark`.
    pub suspects: [Suspects; 2],
    pub spellings: Spellings,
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
    /// How many of them are rows of asterisks, and how many are like `36:00:00`.
    pub stars: u64,
    pub clocks: u64,
    /// Whether one of the latter is longer than a day.
    pub has_long_clock: bool,
    pub not_available: u64,
    pub placeholders: u64,
    /// A bit for each different placeholder.
    pub placeholder_kinds: u32,
    /// Of the values other than placeholders. A batch holds only those that the table has not shown before.
    hashes: Hashes,
    has_too_many_values: bool,
}

impl Tally {
    pub fn new(is_verbatim: bool) -> Self {
        Self { is_verbatim, ..Self::default() }
    }

    pub fn values(&self) -> u64 {
        self.numbers + self.zero_padded + self.booleans + self.dates.count + self.texts
    }

    pub fn distinct(&self) -> Option<u64> {
        self.is_counting().then_some(self.hashes.len() as u64)
    }

    #[inline]
    fn is_counting(&self) -> bool {
        !self.has_too_many_values
    }

    #[inline]
    fn holds_words(&self) -> bool {
        self.first_texts.len() >= EXAMPLES && self.texts > self.dates.count
    }

    pub fn reserve(&mut self, values: usize, earlier: &Tally) {
        self.hashes.reserve(if earlier.is_counting() { values } else { 0 });
    }

    /// `earlier` is the column's tally before this batch.
    #[inline]
    pub fn add(&mut self, line: u64, cell: &[u8], reader: &mut CellReader, earlier: &Tally) {
        let kind = match self.is_verbatim {
            true if cell.is_empty() => Cell::Missing,
            true => Cell::Text,
            false => reader.classify(cell, !self.holds_words()),
        };
        let hash_of = |cell: &[u8]| FixedState::default().hash_one(cell);
        let hash = match kind {
            Cell::Missing => return,
            Cell::NotAvailable => return self.not_available += 1,
            Cell::Placeholder(index) => {
                self.placeholder_kinds |= 1 << index;
                return self.placeholders += 1;
            }
            Cell::Number(number) => {
                let value = self.add_number(line, cell, number);
                self.spellings.add(line, cell, value, &earlier.spellings);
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
                self.dates.add(line, cell, moment);
                hash_of(cell)
            }
            Cell::Text => {
                self.texts += 1;
                self.two_letter_codes += u64::from(matches!(cell, [b'A'..=b'Z', b'A'..=b'Z']));
                self.stars += u64::from(is_stars(cell));
                if let Some(seconds) = clock_seconds(cell) {
                    self.clocks += 1;
                    self.has_long_clock |= seconds > DAY_SECONDS;
                }
                if self.first_texts.len() < EXAMPLES {
                    self.first_texts.push(Example { line, text: shortened(cell, 60) });
                }
                if earlier.is_counting() { hash_of(&tidy(cell)) } else { 0 }
            }
        };
        if earlier.is_counting() && !earlier.hashes.contains(&hash) {
            self.hashes.insert(hash);
        }
    }

    #[inline]
    fn add_number(&mut self, line: u64, cell: &[u8], number: Number) -> f64 {
        self.numbers += 1;
        number.with_point.inspect(|&value| self.with_point.add(value));
        number.with_comma.inspect(|&value| self.with_comma.add(value));
        for (suspects, value) in self.suspects.iter_mut().zip([number.with_point, number.with_comma]) {
            value.inspect(|&value| suspects.add(line, value));
        }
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

    pub fn merge(&mut self, later: Self, most_distinct: usize) {
        self.numbers += later.numbers;
        self.with_point.merge(later.with_point);
        self.with_comma.merge(later.with_comma);
        self.suspects.iter_mut().zip(later.suspects).for_each(|(suspects, later)| suspects.merge(later));
        self.spellings.merge(later.spellings, most_distinct);
        self.only_point.merge(later.only_point);
        self.only_comma.merge(later.only_comma);
        self.point_or_thousands.merge(later.point_or_thousands);
        self.comma_or_thousands.merge(later.comma_or_thousands);
        self.zero_padded += later.zero_padded;
        self.booleans += later.booleans;
        self.dates.merge(later.dates);
        self.texts += later.texts;
        self.first_texts.extend(later.first_texts);
        self.first_texts.truncate(EXAMPLES);
        self.two_letter_codes += later.two_letter_codes;
        self.stars += later.stars;
        self.clocks += later.clocks;
        self.has_long_clock |= later.has_long_clock;
        self.not_available += later.not_available;
        self.placeholders += later.placeholders;
        self.placeholder_kinds |= later.placeholder_kinds;
        match self.has_too_many_values {
            false if self.hashes.is_empty() => self.hashes = later.hashes,
            false => self.hashes.extend(later.hashes),
            true => {}
        }
        if self.hashes.len() > most_distinct {
            (self.hashes, self.has_too_many_values) = (Hashes::default(), true);
        }
    }
}
