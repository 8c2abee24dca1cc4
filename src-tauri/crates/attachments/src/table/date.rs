//! The ways in which dates are written.

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use study::DateOrder;

/// Years of two digits run for a century from this one, which takes in most dates of birth.
const FIRST_SHORT_YEAR: i16 = 1940;

#[derive(Debug, Clone, Copy)]
pub struct Moment {
    /// By `DateOrder`. All are the same unless the cell is like `01/02/2024`. In UTC where the cell has an offset.
    pub readings: [Option<DateTime>; 3],
    pub has_short_year: bool,
    pub has_offset: bool,
}

impl Moment {
    pub fn parse(cell: &[u8]) -> Option<Self> {
        if !(6..=40).contains(&cell.len()) || !(cell[0].is_ascii_digit() || cell.contains(&b',')) {
            return None;
        }
        parse_iso(cell).or_else(|| parse_local(std::str::from_utf8(cell).ok()?))
    }

    pub fn in_order(self, order: DateOrder) -> Option<DateTime> {
        self.readings[order as usize]
    }

    fn certain(moment: DateTime, has_offset: bool) -> Self {
        Self { readings: [Some(moment); 3], has_short_year: false, has_offset }
    }
}

fn parse_iso(cell: &[u8]) -> Option<Moment> {
    (cell.get(4) == Some(&b'-')).then_some(())?;
    let utc = cell.strip_suffix(b" UTC");
    let pieces = Pieces::parse(utc.unwrap_or(cell)).ok()?;
    let written = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    match pieces.to_numeric_offset() {
        None => Some(Moment::certain(written, utc.is_some())),
        Some(offset) => Some(Moment::certain(Offset::UTC.to_datetime(offset.to_timestamp(written).ok()?), true)),
    }
}

fn parse_local(cell: &str) -> Option<Moment> {
    let (date, time) = match cell.find(':') {
        None => (cell, Time::midnight()),
        Some(colon) => {
            let (date, time) = cell.split_at(cell[..colon].rfind(' ')?);
            let format = match (cell[colon + 1..].contains(':'), time.ends_with(['M', 'm'])) {
                (true, false) => "%H:%M:%S%.f",
                (false, false) => "%H:%M",
                (true, true) => "%I:%M:%S%.f %p",
                (false, true) => "%I:%M %p",
            };
            (date.trim_end_matches([' ', ',']), Time::strptime(format, time.trim()).ok()?)
        }
    };
    let in_century = |year: i16| FIRST_SHORT_YEAR + (year - FIRST_SHORT_YEAR).rem_euclid(100);
    let mark = date.chars().find(|character| !character.is_ascii_alphanumeric())?;
    if date.contains(|character: char| character.is_ascii_alphabetic()) {
        let has_short_year = date.rsplit([mark, ' ']).next()?.len() != 4;
        let named = if has_short_year {
            let named = Date::strptime("%d-%b-%y", date).ok()?;
            named.with().year(in_century(named.year())).build().ok()?
        } else {
            let formats = ["%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"];
            formats.iter().find_map(|format| Date::strptime(format, date).ok())?
        };
        return Some(Moment { has_short_year, ..Moment::certain(named.to_datetime(time), false) });
    }
    let mut parts = date.split(mark).map(str::trim_start);
    let (Some(first), Some(second), Some(last), None) = (parts.next(), parts.next(), parts.next(), parts.next()) else {
        return None;
    };
    let read = |year: &str, month: &str, day: &str| {
        let small = |part: &str| part.parse().ok().filter(|_| part.len() <= 2);
        let year = if year.len() == 2 { in_century(year.parse().ok()?) } else { year.parse().ok()? };
        Some(Date::new(year, small(month)?, small(day)?).ok()?.to_datetime(time))
    };
    let has_short_year = match (first.len(), last.len(), mark) {
        _ if ![first, second, last].iter().all(|part| part.bytes().all(|byte| byte.is_ascii_digit())) => return None,
        (4, _, '/' | '-' | '.') => return read(first, second, last).map(|moment| Moment::certain(moment, false)),
        (_, 4, '/' | '-' | '.') => false,
        // With points or hyphens, three short numbers are as often a version or a code.
        (_, 2, '/') => true,
        _ => return None,
    };
    let day_first = read(last, second, first);
    // Those who write dates with points put the day first.
    let month_first = if mark == '.' { day_first } else { read(last, first, second) };
    let year_first = (has_short_year && date.len() == "24/01/31".len()).then(|| read(first, second, last)).flatten();
    let readings = [day_first, month_first, year_first];
    readings.iter().any(Option::is_some).then_some(Moment { readings, has_short_year, has_offset: false })
}

/// How finely a column's moments are written. All its cells take one form, which pandas needs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precision {
    #[default]
    Day,
    Second,
    Microsecond,
    Nanosecond,
}

impl Precision {
    pub fn of(moment: DateTime, has_offset: bool) -> Self {
        match moment.subsec_nanosecond() {
            0 if moment.time() == Time::midnight() && !has_offset => Self::Day,
            0 => Self::Second,
            fraction if fraction % 1000 == 0 => Self::Microsecond,
            _ => Self::Nanosecond,
        }
    }

    pub fn write(self, moment: DateTime, has_offset: bool) -> String {
        let zone = if has_offset { "Z" } else { "" };
        match self {
            Self::Day => moment.date().to_string(),
            Self::Second => format!("{moment:.0}{zone}"),
            Self::Microsecond => format!("{moment:.6}{zone}"),
            Self::Nanosecond => format!("{moment:.9}{zone}"),
        }
    }
}
