//! Streams the rows of a Stata file, with its labels in place of their codes, and its dates as dates.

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

use super::problem::{Parsed, Problem, guarded, shortened};
use super::source::{Batcher, Shape, Sink, Source, check_width};

const EPOCH: DateTime = DateTime::constant(1960, 1, 1, 0, 0, 0, 0);
const LISTED_CHARACTERS: usize = 2000;

/// How the numbers of one variable are written.
struct Meaning {
    labels: HashMap<i32, String>,
    /// The letter after `%t` in its format.
    calendar: Option<char>,
}

impl From<DtaError> for Problem {
    fn from(cause: DtaError) -> Self {
        Self::damaged(cause).or_as_file()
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
    let meanings: Vec<_> = variables.iter().map(|variable| Meaning::of(variable, &labels, options)).collect();
    let notes = notes(&variables, &meanings);
    let is_text = |it: &Variable| matches!(it.variable_type(), VariableType::FixedString(_) | VariableType::LongString);
    let shape = Shape::Records(variables.iter().map(|it| (it.name().to_owned(), is_text(it))).collect());
    let text_of = move |value: &Value, meaning: &Meaning| match value {
        Value::Byte(it) => it.present().map(|number| meaning.write(number.into(), number.to_string())),
        Value::Int(it) => it.present().map(|number| meaning.write(number.into(), number.to_string())),
        Value::Long(it) => it.present().map(|number| meaning.write(number.into(), number.to_string())),
        Value::Float(it) => it.present().map(|number| meaning.write(number.into(), format!("{number:?}"))),
        Value::Double(it) => it.present().map(|number| meaning.write(number, format!("{number:?}"))),
        Value::String(text) => Some(text.to_string()),
        Value::LongStringRef(place) => long_texts.get(&(place.variable(), place.observation())).cloned(),
    };
    let path = path.to_owned();
    let scan = Box::new(move |sink: Sink| {
        guarded(|| {
            let (mut records, mut batcher, mut line) = (records(&path)?, Batcher::new(sink), 0);
            while let Some(record) = records.read_record()? {
                let cells = record.values().iter().zip(&meanings).map(|(value, meaning)| text_of(value, meaning));
                line += 1;
                if !batcher.push(line, cells.map(Option::unwrap_or_default).collect::<ByteRecord>())? {
                    return Ok(());
                }
            }
            batcher.flush().map(drop)
        })
    });
    Ok(Source::new("Stata", shape, notes, scan))
}

impl Meaning {
    fn of(variable: &Variable, all: &ValueLabelTable, options: &TableOptions) -> Self {
        let keeps_codes = options.number_columns.iter().any(|name| column_key(name) == column_key(variable.name()));
        let entries = all.get(variable.value_label_name()).filter(|_| !keeps_codes).map_or(&[][..], |it| it.entries());
        let mut uses = HashMap::new();
        entries.iter().for_each(|entry| *uses.entry(entry.label()).or_insert(0) += 1);
        // Two codes with one label must not become one.
        let labels = entries.iter().filter(|entry| !entry.label().trim().is_empty()).map(|entry| {
            let (code, label) = (entry.value(), entry.label());
            (code, if uses[label] > 1 { format!("{label} ({code})") } else { label.to_owned() })
        });
        let mut format = variable.format().trim_start_matches(['%', '-']).chars();
        let calendar = match format.next() {
            Some('t') => format.next(),
            first => first.filter(|&letter| letter == 'd'),
        };
        Self { labels: labels.collect(), calendar: calendar.filter(|_| !keeps_codes) }
    }

    fn write(&self, number: f64, digits: String) -> String {
        let label = self.labels.get(&(number as i32)).filter(|_| f64::from(number as i32) == number);
        label.cloned().or_else(|| self.moment(number as i64).map(|moment| moment.to_string())).unwrap_or(digits)
    }

    /// A month, a quarter or a half of a year is its first day.
    fn moment(&self, count: i64) -> Option<DateTime> {
        let span = match self.calendar? {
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

fn notes(variables: &[Variable], meanings: &[Meaning]) -> Vec<String> {
    let list = |start: &str, item: &dyn Fn(&Variable, &Meaning) -> Option<String>| {
        let items: Vec<_> = variables.iter().zip(meanings).filter_map(|(it, meaning)| item(it, meaning)).collect();
        (!items.is_empty()).then(|| format!("{start}: {}.", shortened(items.join(", ").as_bytes(), LISTED_CHARACTERS)))
    };
    let notes = [
        list("Value labels stand in place of their codes, unless number_columns names the column", &|it, meaning| {
            (!meaning.labels.is_empty()).then(|| format!("{:?}", it.name()))
        }),
        list("These hold the numbers behind Stata's formats of time", &|it, meaning| {
            (meaning.calendar.is_some() && meaning.moment(0).is_none())
                .then(|| format!("{:?} has {:?}", it.name(), it.format()))
        }),
        list("The file describes its columns", &|it, _| {
            (!it.label().is_empty()).then(|| format!("{:?} is {:?}", it.name(), it.label()))
        }),
    ];
    notes.into_iter().flatten().collect()
}
