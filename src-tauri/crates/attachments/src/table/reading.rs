//! Decides from the whole table how each column is read, and converts cells accordingly.

use std::borrow::Cow;

use csv::ByteRecord;
use serde_json::json;
use study::{ColumnType, DateOrder, DecimalMark, Separator, TableOptions};

use super::cell::{Cell, CellReader, at, number, tidy, with_visible_controls};
use super::date::{Moment, Precision};
use super::layout::Layout;
use super::number::normalise;
use super::problem::{Parsed, Problem};
use super::source::Shape;
use super::spellings::{Twins, is_like_a_clone};
use super::survey::Survey;
use super::tally::{Seen, Tally};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reading {
    Number(DecimalMark),
    Boolean,
    Datetime(DateOrder, Precision),
    Text,
    /// Text that would pass for numbers, if different cells did not then become the same.
    Labels,
    /// Text in which even `NA` is a value.
    Verbatim,
}

pub struct Column {
    /// Its position in the file.
    pub index: usize,
    pub name: String,
    pub reading: Reading,
    /// Whether its text shows control characters as signs, which earlier rules did not.
    shows_controls: bool,
}

impl Column {
    pub fn kind(&self) -> ColumnType {
        match self.reading {
            Reading::Number(_) => ColumnType::Number,
            Reading::Boolean => ColumnType::Boolean,
            Reading::Datetime(..) => ColumnType::Datetime,
            Reading::Text | Reading::Labels | Reading::Verbatim => ColumnType::Text,
        }
    }

    fn text<'a>(&self, cell: &'a [u8]) -> Cow<'a, [u8]> {
        let text = tidy(cell);
        if self.shows_controls && text.iter().any(|byte| !matches!(byte, b' '..=b'~')) {
            return with_visible_controls(&String::from_utf8_lossy(&text)).into_bytes().into();
        }
        text
    }

    /// Adds this column's cell of a row to the clean row.
    pub fn clean(&self, cells: &ByteRecord, reader: &mut CellReader, clean: &mut ByteRecord) {
        let cell = at(cells, self.index);
        if cell.is_empty() {
            return clean.push_field(b"");
        }
        match self.reading {
            Reading::Number(_) if is_like_a_clone(cell) => clean.push_field(cell),
            Reading::Number(mark) if normalise(cell, mark, &mut reader.scratch) => clean.push_field(&reader.scratch),
            Reading::Datetime(order, precision) => {
                let write = |moment: Moment| Some(precision.write(moment.in_order(order)?, moment.has_offset));
                clean.push_field(Moment::parse(cell).and_then(write).unwrap_or_default().as_bytes());
            }
            Reading::Verbatim => clean.push_field(&self.text(cell)),
            reading => match (reading, reader.classify(cell, false)) {
                (_, Cell::Missing | Cell::NotAvailable) => clean.push_field(b""),
                (Reading::Text | Reading::Labels, _) => clean.push_field(&self.text(cell)),
                (_, Cell::Boolean(value)) => clean.push_field(if value { b"True" } else { b"False" }),
                // The only numbers that have no digits.
                (_, Cell::Number(_)) => clean.push_field(if cell[0] == b'-' { b"-inf" } else { b"inf" }),
                // The survey found nothing else in this column but placeholders.
                _ => clean.push_field(b""),
            },
        }
    }
}

pub fn clean_row(columns: &[Column], cells: &ByteRecord, reader: &mut CellReader, clean: &mut ByteRecord) {
    clean.clear();
    columns.iter().for_each(|column| column.clean(cells, reader, clean));
}

/// What the columns that are beyond doubt show of the file's habits.
struct Habits<'a> {
    decimal_points: bool,
    decimal_commas: bool,
    day_first: bool,
    month_first: bool,
    shape: &'a Shape,
    options: &'a TableOptions,
}

pub fn decide(
    survey: &Survey,
    layout: &Layout,
    options: &TableOptions,
    notes: &mut Vec<String>,
) -> Parsed<Vec<Column>> {
    let numeric = || survey.columns.iter().filter(|tally| tally.numbers == tally.values());
    let dated = || survey.columns.iter().filter(|tally| tally.dates.count == tally.values());
    let habits = Habits {
        decimal_points: numeric().any(|tally| tally.only_point.any() && !tally.only_comma.any()),
        decimal_commas: numeric().any(|tally| tally.only_comma.any() && !tally.only_point.any()),
        day_first: dated().any(|tally| tally.dates.prove(DateOrder::DayFirst, DateOrder::MonthFirst)),
        month_first: dated().any(|tally| tally.dates.prove(DateOrder::MonthFirst, DateOrder::DayFirst)),
        shape: &layout.rows.shape,
        options,
    };
    let chosen_numbers = layout.positions("number_columns", &options.number_columns)?;
    let mut columns = Vec::new();
    for (index, tally) in survey.columns.iter().enumerate() {
        if !layout.is_named(index) && tally.values() + tally.placeholders + tally.not_available == 0 {
            continue;
        }
        let name = layout.name(index);
        let sample = survey.sample.iter().map(|row| at(&row.cells, index));
        let twins = tally.spellings.twins().filter(|_| !options.has_first_rules() && !chosen_numbers.contains(&index));
        let reading = match tally.values() {
            _ if layout.is_verbatim(index) => Reading::Verbatim,
            0 => Reading::Text,
            all if let Some(twins) = twins.filter(|_| all == tally.numbers) => habits.labels(&name, twins, notes)?,
            all if all == tally.numbers => {
                habits.numbers(&name, tally, sample, notes)?.map_or(Reading::Text, Reading::Number)
            }
            all if all == tally.booleans => Reading::Boolean,
            all if all == tally.dates.count => habits.dates(&name, tally, sample, notes)?,
            all if all == tally.two_letter_codes && tally.not_available > 0 => return Err(habits.ask_about_na(&name)),
            _ => Reading::Text,
        };
        columns.push(Column { index, name, reading, shows_controls: options.has_third_rules() });
    }
    if columns.is_empty() { Err(Problem::no_rows()) } else { Ok(columns) }
}

pub fn with(list: &[String], more: &str) -> Vec<String> {
    [list, &[more.to_owned()]].concat()
}

fn cite(name: &str, seen: &Seen) -> String {
    let (line, text) = seen.0.as_ref().map_or((0, ""), |example| (example.line, &example.text));
    format!("In column {name:?}, {text:?} on line {line}")
}

impl Habits<'_> {
    /// `None` if no one decimal mark reads all the cells.
    fn numbers<'a>(
        &self,
        name: &str,
        tally: &Tally,
        sample: impl Iterator<Item = &'a [u8]>,
        notes: &mut Vec<String>,
    ) -> Parsed<Option<DecimalMark>> {
        use DecimalMark::{Comma, Point};
        let ask = |cause: String| {
            Err(Problem::ambiguous(cause)
                .choice("The decimal mark is a point", json!({"decimal": "point"}))
                .choice("The decimal mark is a comma", json!({"decimal": "comma"})))
        };
        if matches!(self.shape, Shape::Records(_)) {
            // These formats have one way to write a number.
            return Ok((!tally.only_comma.any() && !tally.comma_or_thousands.any()).then_some(Point));
        }
        let (points, commas) = (self.decimal_points, self.decimal_commas);
        let is_separated_by = |separator| matches!(self.shape, Shape::Lines(Some(own)) if *own == separator);
        let has_semicolons = is_separated_by(Separator::Semicolon);
        let (dotted, with_commas) = (tally.point_or_thousands.any(), tally.comma_or_thousands.any());
        let doubtful = if with_commas { &tally.comma_or_thousands } else { &tally.point_or_thousands };
        // Where a mark groups thousands, the smaller numbers have none. Where it is decimal, as a rule all have it.
        let is_small = |cell: &&[u8]| cell.len() < 4 && number(cell).is_some_and(|small| small.fract() == 0.0);
        let longest_small = (dotted || with_commas).then(|| sample.filter(is_small).map(<[u8]>::len).max()).flatten();
        let (has_small_numbers, has_hundreds) = (longest_small.is_some(), longest_small == Some(3));
        let mut as_thousands = |mark| {
            notes.push(format!("{} and its like were read as thousands.", cite(name, doubtful)));
            mark
        };
        Ok(Some(match (tally.only_point.any(), tally.only_comma.any(), self.options.decimal) {
            (true, true, _) | (false, true, Some(Point)) => return Ok(None),
            // Where commas do not separate, a typed `1,234` among decimal points is as likely a slip as thousands.
            (true, false, None) if with_commas && (has_semicolons || matches!(self.shape, Shape::Sheet(_))) => {
                return ask(format!("{} can be a decimal or thousands.", cite(name, doubtful)));
            }
            (true, false, Some(Comma)) if with_commas => return Ok(None),
            (true, false, _) => Point,
            (false, true, None) if points => {
                let cause = "can be a decimal or a list, since other columns have decimal points.";
                return ask(format!("{} {cause}", cite(name, &tally.only_comma)));
            }
            (false, true, _) => Comma,
            (false, false, _) if !dotted && !with_commas => Point,
            (false, false, Some(chosen)) => chosen,
            (false, false, None) if !with_commas && !commas && (points || is_separated_by(Separator::Comma)) => Point,
            (false, false, None) if !with_commas && !commas && !has_semicolons && !has_hundreds => Point,
            (false, false, None) if !dotted && commas && !points => Comma,
            (false, false, None) if !dotted && points && !commas && is_separated_by(Separator::Comma) => {
                as_thousands(Point)
            }
            (false, false, None) if !dotted && points && !commas && !has_semicolons && has_small_numbers => {
                as_thousands(Point)
            }
            (false, false, None) if !with_commas && commas && !points && has_small_numbers => as_thousands(Comma),
            (false, false, None) => return ask(format!("{} can be a decimal or thousands.", cite(name, doubtful))),
        }))
    }

    fn dates<'a>(
        &self,
        name: &str,
        tally: &Tally,
        sample: impl Iterator<Item = &'a [u8]>,
        notes: &mut Vec<String>,
    ) -> Parsed<Reading> {
        use DateOrder::{DayFirst, MonthFirst, YearFirst};
        let dates = &tally.dates;
        let mut as_text = |cause: &str| {
            notes.push(format!("Column {name:?} is text, because {cause}."));
            Ok(Reading::Text)
        };
        if ![0, dates.count].contains(&dates.with_offset) {
            return as_text("only some of its times have a time zone");
        }
        let sample: Vec<_> = sample.filter_map(Moment::parse).collect();
        let years = |order| {
            let years = || sample.iter().filter_map(move |moment| moment.in_order(order)).map(|moment| moment.year());
            (years().min().unwrap_or(0), years().max().unwrap_or(0))
        };
        let span = |order| years(order).1 - years(order).0;
        let mut orders: Vec<_> =
            [DayFirst, MonthFirst, YearFirst].into_iter().filter(|&order| dates.allow(order)).collect();
        let differs = |order| sample.iter().any(|moment| moment.in_order(order) != moment.in_order(YearFirst));
        match (self.options.date_order, &orders[..]) {
            (Some(chosen), _) if orders.contains(&chosen) => orders = vec![chosen],
            // One mistyped day leaves no other order, and so do ratios such as `80/10/10`.
            (_, [YearFirst]) => return as_text("its cells are all dates only with the option date_order: year_first"),
            // Read the wrong way round, the days of a month become decades.
            (chosen, &[first, .., YearFirst])
                if chosen.is_some() || !differs(first) || span(YearFirst) > span(first) =>
            {
                orders.pop();
            }
            _ => {}
        }
        if !dates.either_order.any() || (self.day_first != self.month_first) {
            let unwanted = if self.month_first && !self.day_first { DayFirst } else { MonthFirst };
            let has_both = orders.starts_with(&[DayFirst, MonthFirst]);
            orders.retain(|&order| !has_both || order != unwanted);
        }
        let order = match orders[..] {
            [] => return as_text("no one order of day, month and year reads all its dates"),
            [order] => order,
            _ => {
                let word = |order| match order {
                    DayFirst => "day",
                    MonthFirst => "month",
                    YearFirst => "year",
                };
                let seen = if orders.contains(&YearFirst) { &dates.short_year } else { &dates.either_order };
                let words: Vec<_> = orders.iter().copied().map(word).collect();
                let cause = format!("{} can have the {} first.", cite(name, seen), words.join(" or the "));
                let offer = |problem: Problem, order| {
                    problem.choice(format!("The {} comes first", word(order)), json!({"date_order": order}))
                };
                return Err(orders.into_iter().fold(Problem::ambiguous(cause), offer));
            }
        };
        if dates.short_year.any() {
            let (first, last) = years(order);
            notes.push(format!("Column {name:?} has years of two digits, which were read as {first} to {last}."));
        }
        Ok(Reading::Datetime(order, dates.precision))
    }

    fn labels(&self, name: &str, twins: &Twins, notes: &mut Vec<String>) -> Parsed<Reading> {
        let Twins { earlier, later } = twins;
        if !twins.may_be_one_number() {
            let (first, second) = (earlier.line, later.line);
            let cause = format!("its different cells on lines {first} and {second} would be the same number");
            notes.push(format!("Column {name:?} is text, because {cause}."));
            return Ok(Reading::Labels);
        }
        let [earlier, later] = [earlier, later].map(|cell| format!("{:?} on line {}", cell.text, cell.line));
        Err(Problem::ambiguous(format!("In column {name:?}, {earlier} and {later} can be two labels or one number."))
            .choice("They are different labels", json!({"text_columns": with(&self.options.text_columns, name)}))
            .choice("They are the same number", json!({"number_columns": with(&self.options.number_columns, name)})))
    }

    fn ask_about_na(&self, name: &str) -> Problem {
        Problem::ambiguous(format!(
            "In column {name:?}, which holds codes of two letters, \"NA\" can be a code, as for Namibia or North \
             America, or a missing value."
        ))
        .choice("NA is a code", json!({"text_columns": with(&self.options.text_columns, name)}))
        .choice("NA is a missing value", json!({"missing": with(&self.options.missing, "NA")}))
    }
}
