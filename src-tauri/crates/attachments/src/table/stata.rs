//! Streams the rows of a Stata file, with its dates as dates.

use std::collections::HashMap;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use csv::ByteRecord;
use dta::stata::dta::dta_error::DtaError;
use dta::stata::dta::dta_reader::DtaReader;
use dta::stata::dta::record_reader::RecordReader;
use dta::stata::dta::value::Value;
use dta::stata::dta::value_label_table::ValueLabelTable;
use dta::stata::dta::variable::Variable;
use dta::stata::dta::variable_type::VariableType;
use jiff::Span;
use jiff::civil::DateTime;
use study::{TableOptions, column_key};

use super::labels::declared;
use super::problem::{Parsed, Problem, guarded, shortened};
use super::source::{Batcher, Shape, Sink, Source, check_width};

const EPOCH: DateTime = DateTime::constant(1960, 1, 1, 0, 0, 0, 0);
const LISTED_CHARACTERS: usize = 2000;

/// The letter after `%t` in a variable's format.
#[derive(Clone, Copy)]
struct Calendar(Option<char>);

impl From<DtaError> for Problem {
    fn from(cause: DtaError) -> Self {
        Self::of_library(cause)
    }
}

fn records(path: &Path) -> Parsed<RecordReader<BufReader<File>>> {
    let mut characteristics = DtaReader::new().from_path(path)?.read_header()?.read_schema()?;
    characteristics.skip_to_end()?;
    Ok(characteristics.into_record_reader()?)
}

pub fn open(path: &Path, options: &TableOptions) -> Parsed<Source> {
    // Long texts and labels follow the rows.
    let (mut long_texts, mut labels) = (HashMap::<_, String>::new(), ValueLabelTable::new());
    let variables = guarded(|| {
        let mut records = records(path)?;
        let variables = records.schema().variables().to_vec();
        check_width(variables.len())?;
        records.skip_to_end()?;
        let mut texts = records.into_long_string_reader()?;
        let encoding = texts.encoding();
        while let Some(text) = texts.read_long_string()? {
            let decoded = text.data_str(encoding).filter(|_| text.is_text());
            let cell = decoded.map_or_else(|| hex::encode(text.data()), String::from);
            long_texts.insert((text.variable(), text.observation()), cell);
        }
        texts.into_value_label_reader()?.read_remaining_into(&mut labels)?;
        Ok(variables)
    })?;
    let calendars: Vec<_> = variables.iter().map(|variable| Calendar::of(variable, options)).collect();
    let notes = Vec::from_iter(note(&variables, &calendars));
    let meaning = |variable: &Variable| {
        let entries = labels.get(variable.value_label_name()).map_or(&[][..], |it| it.entries());
        declared(variable.label(), "", entries.iter().map(|entry| (entry.value().to_string(), entry.label())))
    };
    let meanings = variables.iter().map(meaning).collect();
    let is_text = |it: &Variable| matches!(it.variable_type(), VariableType::FixedString(_) | VariableType::LongString);
    let shape = Shape::Records(variables.iter().map(|it| (it.name().to_owned(), is_text(it))).collect());
    let text_of = move |value: &Value, calendar: &Calendar| match value {
        Value::Byte(it) => it.present().map(|number| calendar.write(number.into(), number.to_string())),
        Value::Int(it) => it.present().map(|number| calendar.write(number.into(), number.to_string())),
        Value::Long(it) => it.present().map(|number| calendar.write(number.into(), number.to_string())),
        Value::Float(it) => it.present().map(|number| calendar.write(number.into(), format!("{number:?}"))),
        Value::Double(it) => it.present().map(|number| calendar.write(number, format!("{number:?}"))),
        Value::String(text) => Some(text.to_string()),
        Value::LongStringRef(place) => long_texts.get(&(place.variable(), place.observation())).cloned(),
    };
    let path = path.to_owned();
    let scan = Box::new(move |sink: Sink| {
        guarded(|| {
            let (mut records, mut batcher, mut line) = (records(&path)?, Batcher::new(sink), 0);
            while let Some(record) = records.read_record()? {
                let cells = record.values().iter().zip(&calendars).map(|(value, calendar)| text_of(value, calendar));
                line += 1;
                if !batcher.push(line, cells.map(Option::unwrap_or_default).collect::<ByteRecord>())? {
                    return Ok(());
                }
            }
            batcher.flush().map(drop)
        })
    });
    Ok(Source { meanings, ..Source::new("Stata", shape, notes, scan) })
}

impl Calendar {
    fn of(variable: &Variable, options: &TableOptions) -> Self {
        let keeps_numbers = options.number_columns.iter().any(|name| column_key(name) == column_key(variable.name()));
        let mut format = variable.format().trim_start_matches(['%', '-']).chars();
        let calendar = match format.next() {
            Some('t') => format.next(),
            first => first.filter(|&letter| letter == 'd'),
        };
        Self(calendar.filter(|_| !keeps_numbers))
    }

    fn write(self, number: f64, digits: String) -> String {
        self.moment(number as i64).map_or(digits, |moment| moment.to_string())
    }

    /// A month, a quarter or a half of a year is its first day.
    fn moment(self, count: i64) -> Option<DateTime> {
        let span = match self.0? {
            'c' => Span::new().try_milliseconds(count),
            'd' => Span::new().try_days(count),
            'm' => Span::new().try_months(count),
            'q' => Span::new().try_months(count.checked_mul(3)?),
            'h' => Span::new().try_months(count.checked_mul(6)?),
            _ => return None,
        };
        EPOCH.checked_add(span.ok()?).ok()
    }
}

fn note(variables: &[Variable], calendars: &[Calendar]) -> Option<String> {
    let unknown = variables.iter().zip(calendars).filter(|(_, it)| it.0.is_some() && it.moment(0).is_none());
    let formats: Vec<_> = unknown.map(|(it, _)| format!("{:?} has {:?}", it.name(), it.format())).collect();
    let listed = shortened(formats.join(", ").as_bytes(), LISTED_CHARACTERS);
    (!formats.is_empty()).then(|| format!("These hold the numbers behind Stata's formats of time: {listed}."))
}
