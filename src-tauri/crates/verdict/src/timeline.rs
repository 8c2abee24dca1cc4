//! The times of a series' rows: the steps that have no row, and those past its end.

use std::collections::HashSet;

use jiff::civil::DateTime;
use jiff::{SignedDuration, Span};
use study::{ColumnType, Result, with_digits};

use crate::numbers::median;
use crate::split::time_column;
use crate::{Column, Table, invalid_contract};

/// The step beyond the end is found from this many of the last.
const RECENT_STEPS: usize = 100;
/// With more absent steps than this for each row, the rows are no series at that step.
const MOST_ABSENT: usize = 3;
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

pub struct Timeline<'a> {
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

fn month_of(moment: &DateTime) -> i64 {
    12 * i64::from(moment.year()) + i64::from(moment.month())
}

fn monthly_step(moments: &[DateTime]) -> Option<Step> {
    let count = month_of(moments.get(1)?) - month_of(&moments[0]);
    let to_the_end = moments.iter().all(|it| it.day() == it.days_in_month());
    let follows = |pair: &[DateTime]| {
        month_of(&pair[1]) - month_of(&pair[0]) == count && (to_the_end || pair[0].day() == pair[1].day())
    };
    (count > 0 && moments.windows(2).all(follows)).then_some(Step::Months { count, to_the_end })
}

/// The time that lies so many steps after a row's: where it is on an axis, and as the table would write it.
fn after(column: &Column, row: usize, step: &Step, steps: usize) -> (f64, String) {
    let (place, cell) = (place_in(column, row), column.cell(row));
    let later = |last: DateTime| match *step {
        Step::Months { count, to_the_end } => {
            let moment = last.checked_add(Span::new().try_months(count * steps as i64).ok()?).ok()?;
            Some(if to_the_end { moment.last_of_month() } else { moment })
        }
        Step::Length { length, .. } => {
            last.checked_add(SignedDuration::try_from_secs_f64(length * steps as f64).ok()?).ok()
        }
    };
    match *step {
        _ if steps == 0 => (place, cell.to_owned()),
        Step::Length { length, .. } if column.kind == ColumnType::Number => {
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

/// The usual step between the rows, and how many of them each row lies after the first. None if the times keep to no step.
fn grid(column: &Column, rows: &[usize]) -> Option<(Step, Vec<usize>)> {
    let moments: Vec<_> = rows.iter().filter_map(|&row| moment_of(column.cell(row))).collect();
    let to_the_end = moments.iter().all(|it| it.day() == it.days_in_month());
    let is_monthly = column.kind == ColumnType::Datetime
        && (to_the_end || moments.iter().all(|it| it.day() == moments[0].day()))
        && moments.windows(2).all(|pair| month_of(&pair[0]) < month_of(&pair[1]));
    let places: Vec<f64> = match is_monthly {
        true => moments.iter().map(|it| month_of(it) as f64).collect(),
        false => rows.iter().map(|&row| place_in(column, row)).collect(),
    };
    let mut gaps: Vec<f64> = places.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let in_order = gaps.clone();
    gaps.sort_by(f64::total_cmp);
    let short = *gaps.get(gaps.len() / 4).filter(|&&short| short > 0.0)?;
    let length = median(&gaps[..gaps.partition_point(|&gap| gap < 1.5 * short)]);
    let off_step =
        in_order.iter().filter(|&&gap| gap < 0.5 * length || (gap / length - (gap / length).round()).abs() > 0.2);
    let counted = in_order.iter().scan(0usize, |count, gap| {
        *count = count.saturating_add(((gap / length).round() as usize).max(1));
        Some(*count)
    });
    let step = if is_monthly {
        Step::Months { count: length as i64, to_the_end }
    } else {
        Step::Length { length, is_even: true }
    };
    (off_step.count() * 10 <= gaps.len()).then(|| (step, [0].into_iter().chain(counted).collect()))
}

/// For each step of a cycle, whether any row falls on it. Weekends, nights or winters with none are no part of the calendar.
fn calendar(column: &Column, step: &Step, counts: &[usize]) -> Vec<bool> {
    const WEEK: f64 = 7.0 * 24.0 * 3600.0;
    let cycles = match *step {
        Step::Months { count, .. } => vec![12.0 / count as f64],
        Step::Length { length, .. } if column.kind == ColumnType::Datetime => vec![WEEK / length],
        // Days that are numbered, and months or weeks written as 202401.
        Step::Length { .. } => vec![7.0, 100.0],
    };
    let kept = |cycle: f64| {
        let mut is_kept = vec![false; cycle as usize];
        counts.iter().for_each(|count| is_kept[count % cycle as usize] = true);
        is_kept
    };
    let fits = |&cycle: &f64| cycle >= 2.0 && cycle.fract() == 0.0 && 2.5 * cycle <= counts[counts.len() - 1] as f64;
    cycles.into_iter().filter(fits).map(kept).find(|is_kept| is_kept.contains(&false)).unwrap_or(vec![true])
}

/// The table with an empty row for each step of time that has none, so that a horizon counts time. With it comes how
/// many were added, or None if the times keep to no step.
pub fn with_absent_times(mut table: Table, time: &str) -> Result<(Table, Option<usize>)> {
    let column = time_column(&table, time)?;
    let rows = column.sorted(&table.complete_rows(&[time])?);
    let Some((step, counts)) = grid(column, &rows) else { return Ok((table, None)) };
    let is_kept = calendar(column, &step, &counts);
    let kept_share = is_kept.iter().filter(|&&is_kept| is_kept).count() as f64 / is_kept.len() as f64;
    if counts[counts.len() - 1] as f64 * kept_share > ((1 + MOST_ABSENT) * rows.len()) as f64 {
        return Ok((table, None));
    }
    let mut absent = Vec::new();
    for (pair, &row) in counts.windows(2).zip(&rows) {
        let skipped = (pair[0] + 1..pair[1]).filter(|count| is_kept[count % is_kept.len()]);
        absent.extend(skipped.map(|count| after(column, row, &step, count - pair[0]).1));
    }
    let names: Vec<bool> = table.columns().iter().map(|column| column.name == time).collect();
    for cell in &absent {
        table.push_row(names.iter().map(|&is_time| if is_time { cell.as_str() } else { "" }))?;
    }
    Ok((table, Some(absent.len())))
}

/// As `with_absent_times`, for several series. Each gets a row for every time, so that all are split at the same ones.
pub fn with_common_times(mut table: Table, time: &str, label: &str) -> Result<(Table, Option<usize>)> {
    let (rows, column, labels) =
        (table.complete_rows(&[time, label])?, time_column(&table, time)?, table.column(label)?);
    let (moments, series) = (column.levels(&rows), labels.levels(&rows));
    let firsts = |levels: &crate::Levels| levels.firsts().into_iter().map(|at| rows[at]).collect::<Vec<_>>();
    let (times, absent) = with_absent_times(Table::of(vec![column.select(&firsts(&moments))?]), time)?;
    if rows.is_empty() || series.count * times.rows() > (1 + MOST_ABSENT) * rows.len() {
        let message = format!("The series of \"{label}\" have too few of their times in common.");
        return Err(invalid_contract(message, "Give them the same steps of time, or forecast each on its own."));
    }
    let present: HashSet<(u32, u32)> = series.codes.iter().copied().zip(moments.codes.iter().copied()).collect();
    let labels: Vec<String> = firsts(&series).into_iter().map(|row| labels.written(row).into_owned()).collect();
    let names: Vec<String> = table.columns().iter().map(|column| column.name.clone()).collect();
    let before = table.rows();
    for (code, own) in (0..).zip(&labels) {
        for moment in (0..times.rows()).filter(|&moment| !present.contains(&(code, moment as u32))) {
            let moment = times.columns()[0].written(moment);
            let cell = |name: &String| {
                if name == time {
                    &*moment
                } else if name == label {
                    own.as_str()
                } else {
                    ""
                }
            };
            table.push_row(names.iter().map(cell))?;
        }
    }
    let added = table.rows() - before;
    Ok((table, absent.map(|_| added)))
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
        after(self.column, row, &self.step, (position + 1).saturating_sub(self.rows.len()))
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
