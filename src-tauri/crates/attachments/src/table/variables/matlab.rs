//! The variables of a MATLAB file of version 5 to 7, and the fields of its structures.

use std::path::Path;

use matrw::{MatFile, MatVariable, MatlabType};
use study::Meaning;

use super::super::labels::number_text;
use super::super::problem::{Parsed, Problem};
use super::{MAX_BYTES, Variable, columns_of, grid_of, too_large};

pub fn load(path: &Path) -> Parsed<MatFile> {
    if path.metadata().map_err(Problem::damaged)?.len() > MAX_BYTES {
        return Err(too_large());
    }
    let mut bytes = std::fs::read(path).map_err(Problem::damaged)?;
    // The header's text is free, and SciPy words it otherwise, but the library insists on MATLAB's own.
    bytes.iter_mut().zip(b"MATLAB 5.0 MAT-file, ").for_each(|(byte, own)| *byte = *own);
    // Its errors are backtraces.
    matrw::load_matfile_from_u8(&bytes).map_err(|_| Problem::of_library("it has a part of an unsupported type"))
}

pub fn variables(file: &MatFile) -> Vec<Variable<'_>> {
    let mut found = Vec::new();
    file.iter().for_each(|(name, value)| add("", name, value, &mut found));
    found
}

fn add<'a>(folder: &str, name: &'a str, value: &'a MatVariable, found: &mut Vec<Variable<'a>>) {
    let shape = match value {
        MatVariable::Structure(fields) => {
            return fields
                .value
                .iter()
                .for_each(|(field, value)| add(&format!("{folder}{name}."), field, value, found));
        }
        MatVariable::Null | MatVariable::Compressed(_) | MatVariable::Unsupported => Vec::new(),
        _ => value.dim().into_iter().map(|length| length as u64).collect(),
    };
    let cell = match value {
        MatVariable::NumericArray(array) if !array.is_complex() => cells(&array.value),
        _ => None,
    };
    let grid = grid_of(&shape);
    let read = grid.zip(cell).map(|(grid, cell)| {
        let by_columns = move |row, column| cell(column * grid.0 as usize + row);
        Box::new(move || Ok(columns_of(name, &Meaning::default(), grid, &by_columns))) as _
    });
    found.push(Variable {
        name: format!("{folder}{name}"),
        shape,
        along: grid.map(|(rows, _)| format!("{folder}{rows}")),
        read,
    });
}

fn cells(values: &MatlabType) -> Option<Box<dyn Fn(usize) -> String + '_>> {
    fn plain<T: std::fmt::Debug>(values: &[T]) -> Box<dyn Fn(usize) -> String + '_> {
        Box::new(|place| format!("{:?}", values[place]))
    }
    Some(match values {
        MatlabType::U8(values) => plain(values),
        MatlabType::I8(values) => plain(values),
        MatlabType::U16(values) => plain(values),
        MatlabType::I16(values) => plain(values),
        MatlabType::U32(values) => plain(values),
        MatlabType::I32(values) => plain(values),
        MatlabType::U64(values) => plain(values),
        MatlabType::I64(values) => plain(values),
        MatlabType::F32(values) => plain(values),
        MatlabType::BOOL(values) => plain(values),
        MatlabType::F64(values) => Box::new(|place| number_text(values[place])),
        MatlabType::UTF8(_) | MatlabType::UTF16(_) => return None,
    })
}
