//! The variables of an HDF5 or NetCDF file. Packed numbers are unpacked, and fill values are missing, by the CF conventions.

use std::path::Path;

use netcdf_reader::{NcFile, NcGroup, NcType, NcValue, NcVariable};
use study::Meaning;

use super::super::labels::{declared, number_text};
use super::super::problem::{Parsed, Problem};
use super::{Column, Variable, columns_of, grid_of};
use crate::files::read_start;

const MATLAB: &str = "MATLAB";

pub struct File {
    pub format: &'static str,
    content: NcFile,
}

fn attribute(variable: &NcVariable, name: &str) -> String {
    variable.attribute(name).and_then(|it| it.value.as_string()).unwrap_or_default()
}

impl File {
    pub fn open(path: &Path) -> Parsed<Self> {
        let format = match &read_start(path, 3)?[..] {
            b"MAT" => MATLAB,
            b"CDF" => "NetCDF",
            _ => "HDF5",
        };
        Ok(Self { format, content: NcFile::open(path).map_err(Problem::of_library)? })
    }

    pub fn variables(&self) -> Parsed<Vec<Variable<'_>>> {
        let mut found = Vec::new();
        self.add("", self.content.root_group().map_err(Problem::of_library)?, &mut found);
        Ok(found)
    }

    fn add<'a>(&'a self, folder: &str, group: &'a NcGroup, found: &mut Vec<Variable<'a>>) {
        found.extend(group.variables.iter().map(|variable| self.variable(folder, variable)));
        // MATLAB keeps the parts of its cells and objects in `#refs#`.
        for inner in group.groups.iter().filter(|inner| self.format != MATLAB || !inner.name.starts_with('#')) {
            self.add(&format!("{folder}{}/", inner.name), inner, found);
        }
    }

    fn variable<'a>(&'a self, folder: &str, variable: &'a NcVariable) -> Variable<'a> {
        let (name, mut shape) = (format!("{folder}{}", variable.name), variable.shape());
        if self.format == MATLAB {
            shape.reverse();
        }
        // Text in NetCDF 3 has a last dimension for its characters.
        if variable.dtype == NcType::Char {
            shape.pop();
        }
        let is_readable = match &variable.dtype {
            NcType::Compound { fields, .. } => shape.len() == 1 && fields.iter().all(|it| is_single(&it.dtype)),
            other => is_single(other) && attribute(variable, "MATLAB_class") != "char",
        };
        let grid = grid_of(&shape).filter(|_| is_readable);
        // The library names the dimensions of plain HDF5 by their length, and tells equal ones of a variable apart.
        let along = grid.and_then(|(rows, _)| variable.dimensions.iter().find(|dimension| dimension.size == rows));
        let path = name.clone();
        Variable {
            along: along.map(|dimension| format!("{folder}{}", dimension.name)),
            read: grid.map(|grid| Box::new(move || self.read(&path, variable, grid).map_err(Problem::of_library)) as _),
            name,
            shape,
        }
    }

    fn read(&self, path: &str, variable: &NcVariable, grid: (u64, u64)) -> netcdf_reader::Result<Vec<Column>> {
        let meaning = declared(&attribute(variable, "long_name"), &attribute(variable, "units"), []);
        let cells: Vec<String> = match &variable.dtype {
            NcType::Compound { fields, .. } => {
                let records = self.content.read_variable_user_defined(path)?;
                let field = |record: &NcValue, index: usize| match record {
                    NcValue::Compound(values) => text_of(&values[index].value),
                    _ => String::new(),
                };
                let column = |(index, it): (usize, &netcdf_reader::NcCompoundField)| Column {
                    name: it.name.clone(),
                    is_text: is_text(&it.dtype),
                    meaning: Meaning::default(),
                    cells: records.iter().map(|record| field(record, index)).collect(),
                };
                return Ok(fields.iter().enumerate().map(column).collect());
            }
            NcType::Char | NcType::String => self.content.read_variable_as_strings(path)?,
            NcType::Enum { .. } => self.content.read_variable_user_defined(path)?.iter().map(text_of).collect(),
            _ => self.numbers(path, variable)?,
        };
        let (rows, width) = (grid.0 as usize, grid.1 as usize);
        let place = |row, column| if self.format == MATLAB { column * rows + row } else { row * width + column };
        let mut columns = columns_of(&variable.name, &meaning, grid, |row, column| cells[place(row, column)].clone());
        columns.iter_mut().for_each(|column| column.is_text = is_text(&variable.dtype));
        Ok(columns)
    }

    /// With the digits of the type that they are stored in.
    fn numbers(&self, path: &str, variable: &NcVariable) -> netcdf_reader::Result<Vec<String>> {
        let values = self.content.read_variable_unpacked_masked(path)?;
        let is_packed = ["scale_factor", "add_offset"].iter().any(|name| variable.attribute(name).is_some());
        let digits: Vec<String> = match variable.dtype {
            NcType::Float if !is_packed => values.iter().map(|&value| format!("{:?}", value as f32)).collect(),
            NcType::Int64 if !is_packed => {
                self.content.read_variable::<i64>(path)?.iter().map(i64::to_string).collect()
            }
            NcType::UInt64 if !is_packed => {
                self.content.read_variable::<u64>(path)?.iter().map(u64::to_string).collect()
            }
            _ => values.iter().copied().map(number_text).collect(),
        };
        Ok(values
            .iter()
            .zip(digits)
            .map(|(value, digits)| if value.is_nan() { String::new() } else { digits })
            .collect())
    }
}

fn is_single(kind: &NcType) -> bool {
    kind.is_primitive() || matches!(kind, NcType::String | NcType::Enum { .. })
}

fn is_text(kind: &NcType) -> bool {
    matches!(kind, NcType::Char | NcType::String)
}

fn text_of(value: &NcValue) -> String {
    match value {
        NcValue::Byte(number) => number.to_string(),
        NcValue::Short(number) => number.to_string(),
        NcValue::Int(number) => number.to_string(),
        NcValue::Int64(number) => number.to_string(),
        NcValue::UByte(number) => number.to_string(),
        NcValue::UShort(number) => number.to_string(),
        NcValue::UInt(number) => number.to_string(),
        NcValue::UInt64(number) => number.to_string(),
        NcValue::Float(number) if !number.is_nan() => format!("{number:?}"),
        NcValue::Double(number) => number_text(*number),
        NcValue::Char(letter) => char::from(*letter).to_string(),
        NcValue::String(text) => text.clone(),
        NcValue::Enum(it) => it.member.clone().or_else(|| Some(it.value.as_i128()?.to_string())).unwrap_or_default(),
        _ => String::new(),
    }
}
