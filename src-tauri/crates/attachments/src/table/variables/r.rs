//! The objects that R's `save` or `saveRDS` wrote. Data frames are tabular.

use std::io::Read;
use std::path::Path;

use csv::ByteRecord;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use rds2rust::{Attributes, DataFrameData, Logical, RObject};
use study::Meaning;

use super::super::content;
use super::super::labels::{declared, number_text};
use super::super::problem::{Parsed, Problem};
use super::super::respelling::DAY_SECONDS;
use super::{Column, MAX_BYTES, Variable, too_large};

const XZ: &[u8] = b"\xfd7zXZ\0";

/// Each with its name. That of an RDS file has none.
pub fn load(path: &Path) -> Parsed<Vec<(String, RObject)>> {
    let mut bytes = content::start(path, MAX_BYTES + 1)?;
    if bytes.starts_with(XZ) {
        let packed = std::mem::take(&mut bytes);
        liblzma::read::XzDecoder::new(&packed[..])
            .take(MAX_BYTES + 1)
            .read_to_end(&mut bytes)
            .map_err(Problem::of_library)?;
    }
    if bytes.len() as u64 > MAX_BYTES {
        return Err(too_large());
    }
    // RData is the same stream, of a list of named objects, behind a line of its own.
    let saved = bytes.strip_prefix(b"RDX2\n").or(bytes.strip_prefix(b"RDX3\n"));
    let stream = Some(saved.unwrap_or(&bytes)).filter(|stream| stream.starts_with(b"X\n"));
    let stream =
        stream.ok_or_else(|| Problem::of_library("it is not in R's binary format, or is compressed with bzip2"))?;
    Ok(match rds2rust::read_rds(stream).map_err(Problem::of_library)?.object.into_concrete_deep() {
        RObject::Pairlist(objects) if saved.is_some() => {
            objects.into_iter().map(|it| (it.tag.as_deref().unwrap_or_default().to_owned(), it.value)).collect()
        }
        object => vec![(String::new(), object)],
    })
}

pub fn variables(objects: &[(String, RObject)]) -> Vec<Variable<'_>> {
    objects.iter().map(|(name, object)| variable(name, object)).collect()
}

fn variable<'a>(name: &str, object: &'a RObject) -> Variable<'a> {
    let (shape, read) = match Parts::of(object).value {
        RObject::DataFrame(frame) => {
            // The library miscounts the rows' names where R has only their number.
            let rows = frame.columns.values().find_map(|column| Parts::of(column).cells()).map(|cells| cells.len());
            let shape = vec![rows.unwrap_or(frame.row_names.len()) as u64, frame.columns.len() as u64];
            (shape, Some(Box::new(|| columns(frame)) as _))
        }
        _ => (Vec::new(), None),
    };
    Variable { name: name.to_owned(), shape, along: None, read }
}

fn columns(frame: &DataFrameData) -> Parsed<Vec<Column>> {
    let row_names: Vec<&str> = frame.row_names.iter().map(|name| name.as_deref().unwrap_or_default()).collect();
    let has_names = row_names.iter().any(|name| name.parse::<i32>().is_err());
    let named = has_names.then(|| {
        Ok(Column { name: "row_name".to_owned(), is_text: true, meaning: Meaning::default(), cells: row_names.into() })
    });
    let column = |(name, object): (&std::sync::Arc<str>, &RObject)| {
        let parts = Parts::of(object);
        let cells = parts.cells().ok_or_else(|| {
            let cause = format!("Column {name:?} is nested, or of a class whose meaning is not known here.");
            Problem::unreadable(cause, "Convert it to numbers, text, a factor or a date.").or_as_file()
        })?;
        let is_text = matches!(parts.value, RObject::Character(_) | RObject::Factor(_));
        Ok(Column { name: name.to_string(), is_text, meaning: parts.meaning(), cells })
    };
    named.into_iter().chain(frame.columns.iter().map(column)).collect()
}

/// An object without the library's wrappers.
struct Parts<'a> {
    value: &'a RObject,
    classes: Vec<&'a str>,
    attributes: Option<&'a Attributes>,
}

impl<'a> Parts<'a> {
    fn of(object: &'a RObject) -> Self {
        match object {
            RObject::WithAttributes { object, attributes } => Self { attributes: Some(attributes), ..Self::of(object) },
            RObject::S3Object(it) => {
                let classes = it.class.iter().map(|class| &**class).filter(|class| *class != "AsIs").collect();
                Self { classes, attributes: Some(&it.attributes), ..Self::of(&it.base) }
            }
            value => Self { value, classes: Vec::new(), attributes: None },
        }
    }

    fn attribute(&self, name: &str) -> Option<Self> {
        self.attributes?.get(name).map(Self::of)
    }

    fn words(&self, attribute: &str) -> Vec<&'a str> {
        match self.attribute(attribute).map(|it| it.value) {
            Some(RObject::Character(texts)) => texts.iter_strs().map(Option::unwrap_or_default).collect(),
            _ => Vec::new(),
        }
    }

    /// The package haven keeps the labels of SPSS and Stata in these attributes.
    fn meaning(&self) -> Meaning {
        let first = |attribute: &str| self.words(attribute).first().copied().unwrap_or_default();
        let labels = self.attribute("labels");
        let (codes, names) = labels.map(|it| (it.cells().unwrap_or_default(), it.words("names"))).unwrap_or_default();
        declared(
            first("label"),
            first("units"),
            codes.iter().map(|code| String::from_utf8_lossy(code).into()).zip(names),
        )
    }

    /// A class may give stored numbers any meaning, as `integer64` does, so only known ones are read.
    fn cells(&self) -> Option<ByteRecord> {
        let moment = |seconds: f64| {
            // A float holds no finer a time than this.
            let microseconds = Some((seconds * 1e6).round()).filter(|count| count.is_finite())?;
            Timestamp::from_duration(SignedDuration::from_micros(microseconds as i64)).ok()
        };
        let write = |number: f64| match self.classes[..] {
            _ if number.is_nan() => Some(String::new()),
            [] | [.., "difftime"] | ["haven_labelled" | "labelled", ..] => Some(number_text(number)),
            [.., "Date"] => Some(Offset::UTC.to_datetime(moment(number.floor() * DAY_SECONDS)?).to_string()),
            ["POSIXct", ..] => Some(moment(number)?.to_string()),
            _ => None,
        };
        let whole = |&number: &i32| if RObject::is_na_integer(number) { f64::NAN } else { number.into() };
        match self.value {
            RObject::Character(texts) => Some(texts.iter_strs().map(Option::unwrap_or_default).collect()),
            RObject::Factor(factor) => {
                let level = |&code: &i32| factor.levels.get(usize::try_from(code).ok()?.checked_sub(1)?)?.as_deref();
                Some(factor.values.iter().map(|code| level(code).unwrap_or_default()).collect())
            }
            RObject::Logical(flags) => {
                let word = |flag: &Logical| match flag {
                    Logical::True => "true",
                    Logical::False => "false",
                    Logical::Na => "",
                };
                Some(flags.iter().map(word).collect())
            }
            RObject::Integer(numbers) => numbers.iter().map(whole).map(write).collect(),
            RObject::Real(numbers) => numbers.iter().copied().map(write).collect(),
            _ => None,
        }
    }
}
