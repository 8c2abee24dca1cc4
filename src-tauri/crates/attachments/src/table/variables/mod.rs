//! Files that hold named variables, of which one can be chosen as a table. That table is held in memory.

mod hdf5;
mod matlab;
mod r;

use std::path::Path;

use csv::ByteRecord;
use host::archives::MIB;
use serde_json::json;
use study::{FileVariable, Meaning, TableOptions};

use super::problem::{Parsed, Problem, guarded};
use super::source::{Batcher, Shape, Sink, Source, TableFormat, check_width};

const MOST_LISTED: usize = 200;
const MOST_CELLS: u64 = 50_000_000;
/// The libraries for R and for MATLAB's older versions read a whole file at once.
const MAX_BYTES: u64 = 256 * MIB;

struct Column {
    name: String,
    is_text: bool,
    meaning: Meaning,
    cells: ByteRecord,
}

struct Variable<'a> {
    name: String,
    shape: Vec<u64>,
    /// What its rows run along, such as a dimension of its group. Vectors along the same belong to its table.
    along: Option<String>,
    /// Absent unless it is tabular.
    read: Option<Box<dyn Fn() -> Parsed<Vec<Column>> + 'a>>,
}

impl Variable<'_> {
    fn cells(&self) -> u64 {
        self.shape.iter().fold(1, |cells, &length| length.saturating_mul(cells))
    }
}

/// The rows and columns of a vector or a matrix. A vector is a column, whichever way it lies.
fn grid_of(shape: &[u64]) -> Option<(u64, u64)> {
    match *shape {
        [rows] | [1, rows] if rows > 1 => Some((rows, 1)),
        [rows, columns] if rows > 1 && columns > 0 => Some((rows, columns)),
        _ => None,
    }
}

/// `cell` takes a row and a column. The columns of a matrix are numbered after its name.
fn columns_of(
    name: &str,
    meaning: &Meaning,
    (rows, width): (u64, u64),
    cell: impl Fn(usize, usize) -> String,
) -> Vec<Column> {
    let column = |index: usize| Column {
        name: if width == 1 { name.to_owned() } else { format!("{name}_{}", index + 1) },
        is_text: false,
        meaning: Meaning { label: meaning.label.clone().filter(|_| width == 1), ..meaning.clone() },
        cells: (0..rows as usize).map(|row| cell(row, index)).collect(),
    };
    (0..width as usize).map(column).collect()
}

/// Gives `visit` the format's name and the variables.
fn with_variables<T>(
    path: &Path,
    format: TableFormat,
    visit: impl FnOnce(&'static str, Vec<Variable>) -> Parsed<T>,
) -> Parsed<T> {
    guarded(|| match format {
        TableFormat::Hdf5 => hdf5::File::open(path).and_then(|file| visit(file.format, file.variables()?)),
        TableFormat::Matlab => visit("MATLAB", matlab::variables(&matlab::load(path)?)),
        TableFormat::RObjects => visit("R data frame", r::variables(&r::load(path)?)),
        _ => visit("", Vec::new()),
    })
}

/// Empty for a file that cannot be read here. Jobs get that unchanged.
pub fn list(path: &Path, format: TableFormat) -> Vec<FileVariable> {
    let describe = |it: Variable| FileVariable { is_tabular: it.read.is_some(), name: it.name, shape: it.shape };
    let named = |variables: Vec<Variable>| {
        variables.into_iter().filter(|it| !it.name.is_empty()).take(MOST_LISTED).map(describe).collect()
    };
    with_variables(path, format, |_, variables| Ok(named(variables))).unwrap_or_default()
}

/// `None` until a variable is chosen, unless the file holds one data frame and nothing else.
pub fn open(path: &Path, format: TableFormat, options: &TableOptions) -> Parsed<Option<Source>> {
    let Some(name) = &options.variable else {
        let only = |format, variables: Vec<Variable>| match &variables[..] {
            [only @ Variable { read: Some(_), .. }] => source(format, &[only]).map(Some),
            _ => Ok(None),
        };
        return Ok((format == TableFormat::RObjects)
            .then(|| with_variables(path, format, only).ok())
            .flatten()
            .flatten());
    };
    with_variables(path, format, |format, variables| {
        let tabular = || variables.iter().filter(|it| it.read.is_some());
        let Some(chosen) = tabular().find(|it| it.name == name.trim_start_matches('/')) else {
            let problem =
                Problem::ambiguous(format!("It has no variable {name:?} that is a table, a matrix or a vector."));
            let offer = |problem: Problem, it: &Variable| {
                problem.choice(format!("Read {:?}", it.name), json!({"variable": it.name}))
            };
            return Err(tabular().take(10).fold(problem, offer).choice("Read none", json!({"variable": null})));
        };
        let is_vector = |it: &Variable| grid_of(&it.shape).is_some_and(|(_, width)| width == 1);
        let belongs = |it: &&Variable| {
            it.name == chosen.name || (is_vector(it) && it.along.is_some() && it.along == chosen.along)
        };
        source(format, &Vec::from_iter(tabular().filter(belongs))).map(Some)
    })
}

fn source(format: &'static str, variables: &[&Variable]) -> Parsed<Source> {
    if variables.iter().map(|it| it.cells()).fold(0, u64::saturating_add) > MOST_CELLS {
        return Err(Problem::limit("The table is past this format's limit of 50 million cells.".to_owned()));
    }
    variables.iter().try_for_each(|it| check_width(grid_of(&it.shape).map_or(0, |(_, width)| width as usize)))?;
    let columns = variables.iter().flat_map(|it| &it.read).map(|read| read()).collect::<Parsed<Vec<_>>>()?;
    let columns: Vec<Column> = columns.into_iter().flatten().collect();
    let rows = columns.first().map_or(0, |column| column.cells.len());
    if columns.iter().any(|column| column.cells.len() != rows) {
        return Err(Problem::of_library("its columns differ in length"));
    }
    check_width(columns.len())?;
    let shape = Shape::Records(columns.iter().map(|column| (column.name.clone(), column.is_text)).collect());
    let meanings = columns.iter().map(|column| column.meaning.clone()).collect();
    let scan = Box::new(move |sink: Sink| {
        let mut batcher = Batcher::new(sink);
        for row in 0..rows {
            if !batcher.push(row as u64 + 1, columns.iter().map(|column| &column.cells[row]).collect())? {
                return Ok(());
            }
        }
        batcher.flush().map(drop)
    });
    Ok(Source { meanings, ..Source::new(format, shape, Vec::new(), scan) })
}

fn too_large() -> Problem {
    Problem::limit("The file is past this format's limit of 256 MiB.".to_owned())
}
