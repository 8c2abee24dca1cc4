//! Columns that become numbers once their cells are written in another way: elapsed times, dates, digits with leading
//! zeros, numbers with a unit, and numbers among rows of asterisks.

use std::borrow::Cow;

use jiff::civil::DateTime;
use serde_json::json;
use study::{ColumnType, DateOrder, ElapsedUnit, TableOptions};

use super::cell::{Cell, at, classify, number, trim};
use super::date::Moment;
use super::layout::Layout;
use super::markers::Markers;
use super::number::with_certain_point;
use super::problem::{Parsed, Problem};
use super::reading::{Column, Reading, with};
use super::survey::Survey;

/// The likeliest for a time that passes a day comes first.
const UNITS: [(ElapsedUnit, &str, f64); 4] = [
    (ElapsedUnit::Hours, "hours", 3600.0),
    (ElapsedUnit::Minutes, "minutes", 60.0),
    (ElapsedUnit::Seconds, "seconds", 1.0),
    (ElapsedUnit::Days, "days", 86_400.0),
];
pub const DAY_SECONDS: f64 = 86_400.0;

pub enum Respelling {
    /// Leading zeros go, and rows of asterisks are missing.
    Plain,
    WithoutUnit(String),
    /// With the seconds of its unit.
    Clock(f64),
    Since(DateTime, DateOrder, f64),
}

impl Respelling {
    pub fn apply<'a>(&self, cell: &'a [u8]) -> Cow<'a, [u8]> {
        let counted = match *self {
            Self::WithoutUnit(ref unit) => return cell.strip_suffix(unit.as_bytes()).map_or(cell, trim).into(),
            Self::Plain if is_stars(cell) => return Cow::Borrowed(b""),
            Self::Plain if cell.iter().all(u8::is_ascii_digit) => {
                let zeros = cell.iter().take_while(|&&digit| digit == b'0').count();
                return cell[zeros.min(cell.len().saturating_sub(1))..].into();
            }
            Self::Plain => None,
            Self::Clock(unit) => clock_seconds(cell).map(|seconds| seconds / unit),
            Self::Since(origin, order, unit) => {
                let moment = Moment::parse(cell).and_then(|moment| moment.in_order(order));
                moment.map(|moment| moment.duration_since(origin).as_secs_f64() / unit)
            }
        };
        counted.map_or(cell.into(), |count| with_certain_point(count.to_string()).into())
    }
}

/// Fortran and many agencies print this where they have no number. One or two may be a mark of significance.
#[inline]
pub fn is_stars(cell: &[u8]) -> bool {
    cell.len() > 2 && cell.iter().all(|&byte| byte == b'*')
}

/// What follows the number in each cell that was sampled, such as `%` or `mm`.
pub fn common_unit(survey: &Survey, column: usize) -> Option<String> {
    let tally = &survey.columns[column];
    let first = &tally.first_texts.first().filter(|_| tally.texts == tally.values())?.text;
    let after_digits = || first.rsplit(|character: char| character.is_ascii_digit()).next();
    let unit = first.rsplit_once(char::is_whitespace).map(|(_, unit)| unit).or_else(after_digits)?;
    let is_unit = unit.starts_with(|first: char| first.is_alphabetic() || "%‰°".contains(first));
    let cells = survey.sample.iter().map(|row| at(&row.cells, column));
    let mut texts = cells.filter(|cell| matches!(classify(cell), Cell::Text));
    (is_unit && texts.all(|cell| cell.strip_suffix(unit.as_bytes()).and_then(number).is_some()))
        .then(|| unit.to_owned())
}

/// The days before a time, as .NET writes them in `1.12:00:00`, Python in `1 day, 12:00:00` and pandas, and the rest.
fn split_days(cell: &[u8]) -> Option<(f64, &[u8])> {
    let (days, rest) = cell.split_at(cell.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let time = [".", " days ", " days, ", " day, "].iter().find_map(|joint| rest.strip_prefix(joint.as_bytes()))?;
    Some((fast_float2::parse(days).ok()?, time))
}

/// Of `36:00:00` or `-0:01:30.5`. Two parts alone can be hours and minutes or minutes and seconds.
#[inline]
pub fn clock_seconds(cell: &[u8]) -> Option<f64> {
    let (sign, cell) = cell.strip_prefix(b"-").map_or((1.0, cell), |rest| (-1.0, rest));
    // Programs differ in whether a sign before the days holds for the hours too.
    let (days, cell) = split_days(cell).filter(|_| sign > 0.0).unwrap_or((0.0, cell));
    let (hours, rest) = cell.split_at(cell.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let [b':', b'0'..=b'5', b'0'..=b'9', b':', b'0'..=b'5', b'0'..=b'9', fraction @ ..] = rest else { return None };
    if !matches!(fraction, [] | [b'.', _, ..]) || !fraction.iter().skip(1).all(u8::is_ascii_digit) {
        return None;
    }
    let value = |digits: &[u8]| fast_float2::parse::<f64, _>(digits).ok();
    Some(sign * (DAY_SECONDS * days + 3600.0 * value(hours)? + 60.0 * value(&rest[1..3])? + value(&rest[4..])?))
}

/// Tells `markers` which columns to respell. Returns the notes on them, so none if no cell changes.
pub fn find(
    survey: &Survey,
    columns: &[Column],
    layout: &Layout,
    options: &TableOptions,
    markers: &mut Markers,
) -> Parsed<Vec<String>> {
    let as_numbers = layout.positions("number_columns", &options.number_columns)?;
    let elapsed = layout.positions("elapsed", options.elapsed.keys())?;
    // Dates share their origin, so that the difference of two columns is the time between them.
    let earliest = |column: &Column| match column.reading {
        Reading::Datetime(order, precision) if elapsed.contains(&column.index) => {
            let dates = &survey.columns[column.index].dates;
            dates.earliest[order as usize].map(|origin| (origin, precision.write(origin, dates.with_offset > 0)))
        }
        _ => None,
    };
    let (origin, mut notes) = (columns.iter().filter_map(earliest).min(), Vec::new());
    for Column { index, name, reading, .. } in columns {
        let tally = &survey.columns[*index];
        let unit = elapsed.iter().zip(options.elapsed.values()).find(|(own, _)| *own == index);
        let unit = UNITS.iter().find(|(own, ..)| unit.is_some_and(|(_, unit)| unit == own));
        let is_clock = *reading == Reading::Text && tally.clocks > 0 && tally.clocks == tally.values();
        let respelling = match (unit, *reading) {
            (Some((_, word, seconds)), _) if is_clock => {
                notes.push(format!("Column {name:?} was read as elapsed time, in {word}."));
                Respelling::Clock(*seconds)
            }
            (Some((_, word, seconds)), Reading::Datetime(order, _)) if let Some((origin, shown)) = &origin => {
                notes.push(format!("Column {name:?} was read as the {word} since the earliest date, {shown}."));
                Respelling::Since(*origin, order, *seconds)
            }
            (Some(_), _) => {
                let cause =
                    format!("The option elapsed names {name:?}, which is not all dates or times like 36:00:00.");
                return Err(Problem::unreadable(
                    cause,
                    "Name its other cells under missing_in, or leave the option out.",
                ));
            }
            (None, _) if is_clock && tally.has_long_clock => return Err(ask_for_unit(name, options)),
            (None, Reading::Text)
                if as_numbers.contains(index)
                    && let Some(unit) = common_unit(survey, *index) =>
            {
                notes.push(format!("As chosen, column {name:?} was read as numbers, in the unit {unit:?}."));
                Respelling::WithoutUnit(unit)
            }
            (None, Reading::Text) if tally.texts == tally.stars => {
                let unpads = tally.zero_padded > 0 && as_numbers.contains(index);
                let numbers = tally.numbers + if unpads { tally.zero_padded } else { 0 };
                if numbers + tally.stars < tally.values() || numbers == 0 || !(unpads || tally.stars > 0) {
                    continue;
                }
                notes.extend(unpads.then(|| format!("As chosen, column {name:?} lost its leading zeros.")));
                let stars = Some(tally.stars).filter(|&count| count > 0);
                notes
                    .extend(stars.map(|it| format!("Cells of column {name:?} with asterisks, read as missing: {it}.")));
                Respelling::Plain
            }
            _ => continue,
        };
        markers.respell(*index, respelling);
    }
    Ok(notes)
}

/// No time of day passes 24 hours, but a mixture such as `50:25:25` does.
fn ask_for_unit(name: &str, options: &TableOptions) -> Problem {
    let offer = |problem: Problem, (unit, word, _): &(ElapsedUnit, &str, f64)| {
        let mut elapsed = options.elapsed.clone();
        elapsed.insert(name.to_owned(), *unit);
        problem.choice(format!("They are elapsed times, to be counted in {word}"), json!({"elapsed": elapsed}))
    };
    let cause = format!("Column {name:?} has cells like 36:00:00, which can be elapsed times in some unit, or labels.");
    let problem = UNITS.iter().fold(Problem::ambiguous(cause), offer);
    problem.choice("They are labels", json!({"text_columns": with(&options.text_columns, name)}))
}

pub fn check_numbers(survey: &Survey, columns: &[Column], layout: &Layout, options: &TableOptions) -> Parsed<()> {
    let chosen = layout.positions("number_columns", &options.number_columns)?;
    let is_refused = |column: &&Column| {
        chosen.contains(&column.index)
            && column.kind() != ColumnType::Number
            && survey.columns[column.index].values() > 0
    };
    let Some(column) = columns.iter().find(is_refused) else { return Ok(()) };
    let first = survey.columns[column.index].first_texts.first();
    let place = first.map(|cell| format!(", such as {:?} on line {}", cell.text, cell.line)).unwrap_or_default();
    let cause =
        format!("The option number_columns names {:?}, which has cells that are no numbers{place}.", column.name);
    Err(Problem::unreadable(cause, "Name those cells under missing_in, or leave the option out."))
}
