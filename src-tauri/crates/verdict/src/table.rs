//! A clean table in memory.

use foldhash::{HashMap, HashSet};
use study::{Codebook, ColumnType, Result, Role, column_key};

use crate::{Column, invalid_contract};

#[derive(Debug, Clone, Default)]
pub struct Table {
    columns: Vec<Column>,
    /// The first column of each name.
    places: HashMap<String, usize>,
    /// Where each row lay in the table as it was attached. Empty if no row has moved.
    origins: Vec<usize>,
}

impl Table {
    pub fn new<Name: Into<String>>(columns: impl IntoIterator<Item = (Name, ColumnType)>) -> Self {
        Self::of(columns.into_iter().map(|(name, kind)| Column::empty(name.into(), kind)).collect())
    }

    /// Cells that the row lacks are missing.
    pub fn push_row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        let mut cells = cells.into_iter();
        for column in &mut self.columns {
            column.push(cells.next().as_ref().map_or("", AsRef::as_ref))?;
        }
        Ok(())
    }

    /// The columns must be equally long.
    pub fn of(columns: Vec<Column>) -> Self {
        let places = columns.iter().enumerate().rev().map(|(place, column)| (column.name.clone(), place)).collect();
        Self { columns, places, origins: Vec::new() }
    }

    /// Says from which of `source`'s rows each of this table's was made.
    pub fn made_from(self, source: &Self, rows: impl IntoIterator<Item = usize>) -> Self {
        Self { origins: rows.into_iter().map(|row| source.row_number(row) - 1).collect(), ..self }
    }

    /// For messages: a row's number, from 1, in the table as it was attached.
    pub fn row_number(&self, row: usize) -> usize {
        self.origins.get(row).unwrap_or(&row) + 1
    }

    /// Puts a column in the place of the one with its name.
    pub fn replace(&mut self, column: Column) {
        if let Some(&place) = self.places.get(&column.name) {
            self.columns[place] = column;
        }
    }

    /// Gives each column its entry in the codebook.
    pub fn described(mut self, codebook: &Codebook) -> Self {
        for column in &mut self.columns {
            column.meaning = codebook.get(&column.name).cloned().unwrap_or_default();
        }
        self
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(move |column| column.role() == Some(role))
    }

    /// Adds the rows of a table with the same columns.
    pub fn append(&mut self, other: &Self) -> Result<()> {
        self.columns.iter_mut().zip(&other.columns).try_for_each(|(own, other)| own.append(other, 0..other.rows()))
    }

    /// The table without the named columns, and those columns.
    pub fn take_out(self, names: &[String]) -> (Self, Self) {
        let names = HashSet::from_iter(names);
        let (taken, kept) = self.columns.into_iter().partition(|column| names.contains(&column.name));
        (Self { origins: self.origins, ..Self::of(kept) }, Self::of(taken))
    }

    pub fn beside(mut self, other: Self) -> Self {
        self.columns.extend(other.columns);
        Self { origins: self.origins, ..Self::of(self.columns) }
    }

    pub fn select(&self, rows: &[usize]) -> Result<Self> {
        let columns = self.columns.iter().map(|column| column.select(rows)).collect::<Result<_>>()?;
        Ok(Self::of(columns).made_from(self, rows.iter().copied()))
    }

    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, Column::rows)
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub fn column(&self, name: &str) -> Result<&Column> {
        self.places.get(name).map(|&place| &self.columns[place]).ok_or_else(|| {
            let names: Vec<_> = self.columns.iter().take(40).map(|column| column.name.as_str()).collect();
            invalid_contract(
                format!("The table has no column \"{name}\"."),
                format!("Its columns include: {}.", names.join(", ")),
            )
        })
    }

    /// As `column`, but regardless of letter case and padding where none has that very name.
    pub fn column_alike(&self, name: &str) -> Result<&Column> {
        let alike = || self.columns.iter().find(|column| column_key(&column.name) == column_key(name));
        self.column(name).or_else(|failure| alike().ok_or(failure))
    }

    pub fn number_column(&self, name: &str) -> Result<&Column> {
        let column = self.column(name)?;
        if column.kind == ColumnType::Number {
            return Ok(column);
        }
        let example = (0..self.rows()).find(|&row| !column.is_missing(row) && column.number(row).is_nan());
        let example = example.map(|row| format!(": row {} holds \"{:.40}\"", self.row_number(row), column.cell(row)));
        Err(invalid_contract(
            format!("The column \"{name}\" does not hold numbers{}.", example.unwrap_or_default()),
            "Choose a numeric column, or correct the cells that are not numbers.",
        ))
    }

    /// The rows that have a value in each of the named columns.
    pub fn complete_rows(&self, names: &[impl AsRef<str>]) -> Result<Vec<usize>> {
        let columns = names.iter().map(|name| self.column(name.as_ref())).collect::<Result<Vec<_>>>()?;
        Ok((0..self.rows()).filter(|&row| columns.iter().all(|column| !column.is_missing(row))).collect())
    }
}
