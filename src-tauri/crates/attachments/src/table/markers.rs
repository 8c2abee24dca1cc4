//! Empties the cells that a marker, the user's or a code that was found, declares to be missing.

use std::collections::BTreeMap;

use csv::ByteRecord;
use study::{DecimalMark, TableOptions};

use super::cell::{Cell, CellReader, classify, trim};
use super::layout::Layout;
use super::number::{Number, with_plain_point};
use super::problem::Parsed;
use super::respelling::Respelling;

/// How many cells each marker has emptied, by its number.
pub type Hits = BTreeMap<usize, u64>;

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Everywhere,
    ChosenFor(usize),
    FoundIn(usize),
}

struct Marker {
    text: String,
    /// With a value, it matches that number however it is spelled.
    value: Option<f64>,
}

#[derive(Default)]
struct ColumnMarkers {
    /// The numbers of its own markers.
    own: Vec<usize>,
    /// What the user says is a value here.
    kept: Vec<Marker>,
    /// Until it is known, a cell like `9.999` has no one value.
    mark: Option<DecimalMark>,
    is_verbatim: bool,
    respelling: Option<Respelling>,
}

pub struct Markers {
    /// Those for all columns come first.
    all: Vec<(Marker, Origin)>,
    for_all_columns: usize,
    columns: Vec<ColumnMarkers>,
    for_other_columns: ColumnMarkers,
    respells: bool,
}

impl Marker {
    fn new(text: &str, options: &TableOptions) -> Self {
        let value = match classify(text.as_bytes()) {
            _ if options.has_first_rules() => None,
            // `9,999` is as likely a decimal as thousands, so only its spelling counts.
            Cell::Number(Number { with_point: Some(point), with_comma: Some(comma) }) if point.abs() > comma.abs() => {
                None
            }
            Cell::Number(number) => number.with_point.or(number.with_comma),
            _ => None,
        };
        Self { text: text.to_owned(), value }
    }

    fn matches(&self, cell: &[u8], value: Option<f64>) -> bool {
        (value.is_some() && value == self.value) || self.text.as_bytes() == cell
    }
}

impl Markers {
    pub fn chosen(options: &TableOptions, layout: &Layout) -> Parsed<Self> {
        let marker = |text: &String| Marker::new(text, options);
        let column = |index| ColumnMarkers { is_verbatim: layout.is_verbatim(index), ..ColumnMarkers::default() };
        let mut markers = Self {
            all: options.missing.iter().map(|text| (marker(text), Origin::Everywhere)).collect(),
            for_all_columns: options.missing.len(),
            columns: (0..layout.width()).map(column).collect(),
            for_other_columns: ColumnMarkers::default(),
            respells: false,
        };
        for (index, texts) in
            layout.positions("missing_in", options.missing_in.keys())?.into_iter().zip(options.missing_in.values())
        {
            texts.iter().for_each(|text| markers.add(index, marker(text), Origin::ChosenFor(index)));
        }
        let kept = layout.positions("not_missing_in", options.not_missing_in.keys())?;
        for (index, texts) in kept.into_iter().zip(options.not_missing_in.values()) {
            markers.column_mut(index).kept.extend(texts.iter().map(marker));
        }
        Ok(markers)
    }

    fn column(&self, index: usize) -> &ColumnMarkers {
        self.columns.get(index).unwrap_or(&self.for_other_columns)
    }

    fn column_mut(&mut self, index: usize) -> &mut ColumnMarkers {
        self.columns.resize_with(self.columns.len().max(index + 1), ColumnMarkers::default);
        &mut self.columns[index]
    }

    fn add(&mut self, index: usize, marker: Marker, origin: Origin) {
        let number = self.all.len();
        self.all.push((marker, origin));
        self.column_mut(index).own.push(number);
    }

    pub fn add_code(&mut self, index: usize, text: String, value: f64) {
        self.add(index, Marker { text, value: Some(value) }, Origin::FoundIn(index));
    }

    pub fn set_decimal_mark(&mut self, index: usize, mark: DecimalMark) {
        self.column_mut(index).mark = Some(mark);
    }

    pub fn respell(&mut self, index: usize, respelling: Respelling) {
        self.column_mut(index).respelling = Some(respelling);
        self.respells = true;
    }

    pub fn has_numbers(&self) -> bool {
        self.all.iter().any(|(marker, _)| marker.value.is_some())
    }

    fn find(&self, column: &ColumnMarkers, cell: &[u8], value: Option<f64>) -> Option<usize> {
        let matches = |&number: &usize| self.all[number].0.matches(cell, value);
        let is_kept = || column.kept.iter().any(|kept| kept.matches(cell, value));
        column
            .own
            .iter()
            .copied()
            .find(matches)
            .or_else(|| (0..self.for_all_columns).find(matches).filter(|_| !is_kept()))
    }

    pub fn is_missing(&self, index: usize, value: f64) -> bool {
        self.find(self.column(index), value.to_string().as_bytes(), Some(value)).is_some()
    }

    pub fn is_kept(&self, index: usize, value: f64) -> bool {
        self.column(index).kept.iter().any(|kept| kept.value == Some(value))
    }

    /// The row with its marked cells empty, and others respelled. `spare` holds it if it differs.
    pub fn apply<'a>(&self, cells: &'a ByteRecord, spare: &'a mut ByteRecord, hits: &mut Hits) -> &'a ByteRecord {
        if self.all.is_empty() && !self.respells {
            return cells;
        }
        spare.clear();
        let mut reader = CellReader::default();
        for (index, cell) in cells.iter().map(trim).enumerate() {
            let column = self.column(index);
            let respelled = column.respelling.as_ref().map_or(cell.into(), |respelling| respelling.apply(cell));
            if cell.is_empty() || column.own.len() + self.for_all_columns == 0 {
                spare.push_field(&respelled);
                continue;
            }
            // `0999` is the code 999, but a time that comes to 999 hours is not.
            let is_plain = matches!(column.respelling, Some(Respelling::Plain | Respelling::WithoutUnit(_)));
            let value = match reader.classify(if is_plain { &respelled } else { cell }, false) {
                Cell::Number(number) if !column.is_verbatim => {
                    column.mark.map_or(number.sole_value(), |it| number.with(it))
                }
                _ => None,
            };
            let found = self.find(column, &with_plain_point(cell), value);
            found.inspect(|&number| *hits.entry(number).or_default() += 1);
            spare.push_field(if found.is_some() { b"" } else { &respelled });
        }
        spare
    }

    /// The codes that were found in a column, and how many cells hold each.
    pub fn codes_in(&self, index: usize, hits: &Hits) -> Vec<(String, u64)> {
        let found = self.column(index).own.iter().filter(|&&number| self.all[number].1 == Origin::FoundIn(index));
        found.map(|number| (self.all[*number].0.text.clone(), hits.get(number).copied().unwrap_or(0))).collect()
    }

    /// On the user's markers that emptied no cell.
    pub fn notes(&self, hits: &Hits, layout: &Layout) -> Vec<String> {
        let is_used =
            |own: &Marker| hits.keys().any(|&number| self.all[number].0.matches(own.text.as_bytes(), own.value));
        let note = |(number, (marker, origin)): (usize, &(Marker, Origin))| {
            let place = match *origin {
                // A column's own marker, or another spelling of this one, may have come first.
                Origin::Everywhere if !is_used(marker) => String::new(),
                Origin::ChosenFor(index) if !hits.contains_key(&number) => {
                    format!(" of column {:?}", layout.name(index))
                }
                _ => return None,
            };
            Some(format!("The marker {:?} of a missing value matches no cell{place}.", marker.text))
        };
        self.all.iter().enumerate().filter_map(note).collect()
    }
}
