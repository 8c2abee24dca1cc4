//! The times of a series' rows, continued past its end.

use jiff::civil::DateTime;
use jiff::{SignedDuration, Span};
use study::{ColumnType, with_digits};
use verdict::Column;

/// The step beyond the end is found from this many of the last.
const RECENT_STEPS: usize = 100;
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

pub(super) struct Timeline<'a> {
    column: &'a Column,
    /// The table's row at each position.
    rows: &'a [usize],
    step: Step,
}

enum Step {
    /// `to_the_end` is for dates that are each the last of their month.
    Months { count: i64, to_the_end: bool },
    /// In the column's unit, or in seconds. Of uneven steps it is the mean.
    Length { length: f64, is_even: bool },
}

fn moment_of(cell: &str) -> Option<DateTime> {
    cell.trim_end_matches('Z').parse().ok()
}

fn place_of(moment: DateTime) -> f64 {
    moment.duration_since(EPOCH).as_secs_f64()
}

fn place_in(column: &Column, row: usize) -> f64 {
    match column.kind {
        ColumnType::Datetime => moment_of(column.cell(row)).map_or(f64::NAN, place_of),
        _ => column.number(row),
    }
}

fn monthly_step(moments: &[DateTime]) -> Option<Step> {
    let month = |it: &DateTime| 12 * i64::from(it.year()) + i64::from(it.month());
    let count = month(moments.get(1)?) - month(&moments[0]);
    let to_the_end = moments.iter().all(|it| it.day() == it.days_in_month());
    let follows = |pair: &[DateTime]| {
        month(&pair[1]) - month(&pair[0]) == count && (to_the_end || pair[0].day() == pair[1].day())
    };
    (count > 0 && moments.windows(2).all(follows)).then_some(Step::Months { count, to_the_end })
}

impl<'a> Timeline<'a> {
    /// There are two rows or more.
    pub fn new(column: &'a Column, rows: &'a [usize]) -> Self {
        let recent = &rows[rows.len().saturating_sub(RECENT_STEPS + 1)..];
        let moments = recent.iter().filter(|_| column.kind == ColumnType::Datetime);
        let moments: Vec<_> = moments.filter_map(|&row| moment_of(column.cell(row))).collect();
        let step = monthly_step(&moments).unwrap_or_else(|| {
            let places: Vec<_> = recent.iter().map(|&row| place_in(column, row)).collect();
            let length = (places[places.len() - 1] - places[0]) / (places.len() - 1) as f64;
            let is_even = places.windows(2).all(|pair| (pair[1] - pair[0] - length).abs() <= length / 100.0);
            Step::Length { length, is_even }
        });
        Self { column, rows, step }
    }

    /// Whether the times beyond the end follow from the others, and are not estimates.
    pub fn is_even(&self) -> bool {
        !matches!(self.step, Step::Length { is_even: false, .. })
    }

    /// Where a position lies on an axis, and its time as the table would write it.
    pub fn at(&self, position: usize) -> (f64, String) {
        let row = self.rows[position.min(self.rows.len() - 1)];
        let (place, cell) = (place_in(self.column, row), self.column.cell(row));
        let steps = (position + 1).saturating_sub(self.rows.len());
        let later = |last: DateTime| match self.step {
            Step::Months { count, to_the_end } => {
                let moment = last.checked_add(Span::new().try_months(count * steps as i64).ok()?).ok()?;
                Some(if to_the_end { moment.last_of_month() } else { moment })
            }
            Step::Length { length, .. } => {
                last.checked_add(SignedDuration::try_from_secs_f64(length * steps as f64).ok()?).ok()
            }
        };
        match self.step {
            _ if steps == 0 => (place, cell.to_owned()),
            Step::Length { length, .. } if self.column.kind == ColumnType::Number => {
                // The last digits of a sum are rounding.
                let place: f64 = with_digits(place + length * steps as f64, 14).parse().unwrap_or(place);
                (place, place.to_string())
            }
            _ => moment_of(cell).and_then(later).map_or((place, String::new()), |moment| {
                let (digits, zone) = cell.strip_suffix('Z').map_or((cell, ""), |digits| (digits, "Z"));
                (place_of(moment), format!("{:.*}{zone}", digits.len(), format!("{moment:.9}")))
            }),
        }
    }

    /// A few dates along an axis that spans these positions. Numbers need none of their own.
    pub fn ticks(&self, first: usize, last: usize) -> Vec<(f64, String)> {
        if self.column.kind != ColumnType::Datetime {
            return Vec::new();
        }
        let (positions, start, end) = (Vec::from_iter(first..last), self.at(first).0, self.at(last).0);
        let tick = |share: f64| {
            self.at(first + positions.partition_point(|&it| self.at(it).0 < start + share * (end - start)))
        };
        // A time of day takes twice the room of a date.
        let count = if self.at(first).1.contains('T') { 3 } else { 5 };
        let mut ticks: Vec<_> = (0..count).map(|index| tick((f64::from(index) + 0.5) / f64::from(count))).collect();
        ticks.dedup();
        ticks
    }
}
