//! A clean table in memory. A column is one string and its cells' end offsets, so a cell costs four extra bytes.

use std::hash::Hash;

use foldhash::HashMap;
use study::{Code, Codebook, ColumnType, Failure, Meaning, Result, Role};

use crate::invalid_contract;

/// An empty cell is a missing value. A time is ISO 8601 in one offset, so the order of the text is the order of time.
#[derive(Debug, Clone)]
pub struct Column {
    pub name: String,
    pub kind: ColumnType,
    pub meaning: Meaning,
    /// The share of its cells that stand in for values below a detection limit.
    pub substituted: f64,
    text: String,
    ends: Vec<u32>,
}

#[derive(Debug, Clone, Default)]
pub struct Table {
    columns: Vec<Column>,
    /// Where each row lay in the table as it was attached. Empty if no row has moved.
    origins: Vec<usize>,
}

/// Values numbered from 0 in order of first appearance.
#[derive(Debug, Clone, PartialEq)]
pub struct Levels {
    pub codes: Vec<u32>,
    pub count: usize,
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
        Self { columns, origins: Vec::new() }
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
        if let Some(place) = self.columns.iter_mut().find(|other| other.name == column.name) {
            *place = column;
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
        (0..other.rows()).try_for_each(|row| self.push_row(other.columns.iter().map(|column| column.cell(row))))
    }

    /// The table without the named columns, and those columns.
    pub fn take_out(self, names: &[String]) -> (Self, Self) {
        let (taken, kept) = self.columns.into_iter().partition(|column| names.contains(&column.name));
        (Self { columns: kept, origins: self.origins }, Self::of(taken))
    }

    pub fn beside(mut self, other: Self) -> Self {
        self.columns.extend(other.columns);
        self
    }

    pub fn select(&self, rows: &[usize]) -> Result<Self> {
        let selected = |column: &Column| column.with_cells(rows.iter().map(|&row| column.cell(row)));
        Ok(Self::of(self.columns.iter().map(selected).collect::<Result<_>>()?).made_from(self, rows.iter().copied()))
    }

    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |column| column.ends.len())
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub fn column(&self, name: &str) -> Result<&Column> {
        self.columns.iter().find(|column| column.name == name).ok_or_else(|| {
            let names: Vec<_> = self.columns.iter().take(40).map(|column| column.name.as_str()).collect();
            invalid_contract(
                format!("The table has no column \"{name}\"."),
                format!("Its columns include: {}.", names.join(", ")),
            )
        })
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

impl Column {
    /// With no `kind`, it is numeric if all its cells are, and text otherwise.
    pub fn new(name: &str, kind: Option<ColumnType>, cells: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let mut column = Self::empty(name.to_owned(), kind.unwrap_or(ColumnType::Text));
        cells.into_iter().try_for_each(|cell| column.push(cell.as_ref()))?;
        if kind.is_none() && (0..column.ends.len()).all(|row| column.is_missing(row) || !column.number(row).is_nan()) {
            column.kind = ColumnType::Number;
        }
        Ok(column)
    }

    fn empty(name: String, kind: ColumnType) -> Self {
        Self { name, kind, meaning: Meaning::default(), substituted: 0.0, text: String::new(), ends: Vec::new() }
    }

    /// The same column with other cells.
    pub fn with_cells(&self, cells: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        Ok(Self {
            meaning: self.meaning.clone(),
            substituted: self.substituted,
            ..Self::new(&self.name, Some(self.kind), cells)?
        })
    }

    pub fn role(&self) -> Option<Role> {
        self.meaning.role
    }

    /// Its label and units, for an axis or a heading.
    pub fn title(&self) -> String {
        self.meaning.title(&self.name)
    }

    pub fn filled(&self, rows: &[usize]) -> Vec<usize> {
        rows.iter().copied().filter(|&row| !self.is_missing(row)).collect()
    }

    /// Whether the values are integers with few gaps between them.
    pub fn is_serial(&self, rows: &[usize]) -> bool {
        let values = self.numbers(rows);
        let (low, high) = crate::extent(values.iter().copied());
        values.iter().all(|value| value.fract() == 0.0) && high - low < 1.5 * self.levels(rows).count as f64
    }

    /// Whether each row has a value of its own that measures nothing: a name, a time stamp or a serial number.
    pub fn labels_rows(&self, rows: &[usize]) -> bool {
        (self.kind != ColumnType::Number || self.is_serial(rows)) && self.levels(rows).count == rows.len()
    }

    fn push(&mut self, cell: &str) -> Result<()> {
        self.text.push_str(cell);
        self.ends.push(u32::try_from(self.text.len()).map_err(|_| {
            Failure::new(
                Code::AttachmentLimit,
                format!("The column \"{}\" holds more than 4 GiB of text.", self.name),
                "Keep large values in files, and name the files in the column.",
            )
        })?);
        Ok(())
    }

    pub fn cell(&self, row: usize) -> &str {
        let start = if row == 0 { 0 } else { self.ends[row - 1] };
        &self.text[start as usize..self.ends[row] as usize]
    }

    /// In a numeric column, infinities count as missing too.
    pub fn is_missing(&self, row: usize) -> bool {
        match self.kind {
            ColumnType::Number => self.number(row).is_nan(),
            _ => self.cell(row).is_empty(),
        }
    }

    /// NaN unless the cell is a finite number.
    pub fn number(&self, row: usize) -> f64 {
        self.cell(row).parse().ok().filter(|value: &f64| value.is_finite()).unwrap_or(f64::NAN)
    }

    pub fn numbers(&self, rows: &[usize]) -> Vec<f64> {
        rows.iter().map(|&row| self.number(row)).collect()
    }

    /// Whether it holds numbers that are not whole, and so measurements rather than labels.
    pub fn has_fractions(&self, rows: &[usize]) -> bool {
        self.kind == ColumnType::Number && rows.iter().any(|&row| self.number(row).fract().abs() > 0.0)
    }

    /// Missing is a level of its own, and `1` and `1.0` are one level.
    pub fn levels(&self, rows: &[usize]) -> Levels {
        Levels::of(rows.iter().map(|&row| self.key(row)))
    }

    /// As `levels`, but each row with no value is a level of its own.
    pub fn labels(&self, rows: &[usize]) -> Levels {
        Levels::of(rows.iter().map(|&row| (self.key(row), self.is_missing(row).then_some(row))))
    }

    fn key(&self, row: usize) -> (u64, &str) {
        const LARGEST_EXACT_INTEGER: f64 = 9e15;
        match self.kind {
            // Longer integers are identifiers, whose last digits a float would lose. Adding 0 turns -0 into 0.
            ColumnType::Number => match self.number(row) {
                value if value.abs() > LARGEST_EXACT_INTEGER => (0, self.cell(row)),
                value => ((value + 0.0).to_bits(), ""),
            },
            _ => (0, self.cell(row)),
        }
    }

    /// Sorts rows by this column's values; ties keep their order.
    pub fn sorted(&self, rows: &[usize]) -> Vec<usize> {
        if self.kind == ColumnType::Number {
            return crate::numbers::order(&self.numbers(rows)).into_iter().map(|index| rows[index]).collect();
        }
        let mut rows = rows.to_vec();
        rows.sort_by_key(|&row| self.cell(row));
        rows
    }
}

impl Levels {
    pub fn of<Key: Hash + Eq>(keys: impl IntoIterator<Item = Key>) -> Self {
        let mut seen = HashMap::default();
        let code = |key| {
            let next = seen.len() as u32;
            *seen.entry(key).or_insert(next)
        };
        let codes = keys.into_iter().map(code).collect();
        Self { codes, count: seen.len() }
    }

    /// One level for each combination of values in the columns.
    pub fn across<'a>(columns: impl IntoIterator<Item = &'a Column>, rows: &[usize]) -> Self {
        let mut levels = Self { codes: vec![0; rows.len()], count: rows.len().min(1) };
        for column in columns {
            if levels.count == rows.len() {
                break;
            }
            levels = Self::of(levels.codes.iter().zip(rows).map(|(&code, &row)| (code, column.key(row))));
        }
        levels
    }

    pub fn crossed(&self, other: &Self) -> Self {
        Self::of(self.codes.iter().zip(&other.codes))
    }

    /// Positions that share a level of either share one of the result.
    pub fn joined(&self, other: &Self) -> Self {
        let firsts = other.firsts();
        let links = self.codes.iter().zip(&other.codes);
        let links = links.map(|(&own, &other)| (own as usize, self.codes[firsts[other as usize]] as usize));
        let joined = Self::linked(self.count, links);
        Self::of(self.codes.iter().map(|&code| joined.codes[code as usize]))
    }

    /// A level for each set of positions that the links connect.
    pub fn linked(positions: usize, links: impl IntoIterator<Item = (usize, usize)>) -> Self {
        let mut parents: Vec<usize> = (0..positions).collect();
        let root = |parents: &mut [usize], mut position: usize| {
            while parents[position] != position {
                parents[position] = parents[parents[position]];
                position = parents[position];
            }
            position
        };
        for (one, other) in links {
            let (one, other) = (root(&mut parents, one), root(&mut parents, other));
            parents[one] = other;
        }
        Self::of((0..positions).map(|position| root(&mut parents, position)))
    }

    /// Whether each of its levels lies within one of the other's.
    pub fn is_within(&self, other: &Self) -> bool {
        self.crossed(other).count == self.count
    }

    /// A level for each stretch of equal neighbours.
    pub fn runs(&self) -> Self {
        let stretches = self.codes.chunk_by(|a, b| a == b).enumerate();
        Self::of(stretches.flat_map(|(index, stretch)| std::iter::repeat_n(index, stretch.len())))
    }

    /// The levels at some of the positions, numbered anew.
    pub fn at(&self, positions: &[usize]) -> Self {
        Self::of(positions.iter().map(|&position| self.codes[position]))
    }

    pub fn sizes(&self) -> Vec<usize> {
        let mut sizes = vec![0; self.count];
        self.codes.iter().for_each(|&code| sizes[code as usize] += 1);
        sizes
    }

    /// The position at which each level first appears.
    pub fn firsts(&self) -> Vec<usize> {
        let mut firsts = Vec::with_capacity(self.count);
        for (position, &code) in self.codes.iter().enumerate() {
            if code as usize == firsts.len() {
                firsts.push(position);
            }
        }
        firsts
    }

    pub fn means(&self, values: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.count];
        self.codes.iter().zip(values).for_each(|(&code, value)| sums[code as usize] += value);
        sums.iter().zip(self.sizes()).map(|(sum, size)| sum / size as f64).collect()
    }

    /// Each value less the mean of its level.
    pub fn centred(&self, values: &[f64]) -> Vec<f64> {
        let means = self.means(values);
        self.codes.iter().zip(values).map(|(&code, value)| value - means[code as usize]).collect()
    }

    /// The share of positions whose level occurs more than once.
    pub fn repeated_share(&self) -> f64 {
        self.sizes().into_iter().filter(|&size| size > 1).sum::<usize>() as f64 / self.codes.len().max(1) as f64
    }
}
