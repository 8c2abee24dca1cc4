//! One column of a clean table.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};

use study::{Code, ColumnType, Failure, Meaning, Result, Role};

use crate::Levels;
use crate::cells::{LARGEST_EXACT_INTEGER, Numbers, Spelling, Texts, TooLong, number_in};
use crate::numbers::order_by;

/// An empty cell is a missing value. A time is ISO 8601 in one offset, so the order of the text is the order of time.
#[derive(Debug, Clone)]
pub struct Column {
    pub name: String,
    pub kind: ColumnType,
    pub meaning: Meaning,
    /// The share of its cells that stand in for values below a detection limit.
    pub substituted: f64,
    cells: Cells,
}

#[derive(Debug, Clone)]
enum Cells {
    Texts(Texts),
    Numbers(Numbers),
}

/// Equal for the cells of one level.
#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    Number(u64),
    Text(&'a str),
}

impl Column {
    /// With no `kind`, it is numeric if all its cells are, and text otherwise.
    pub fn new(name: &str, kind: Option<ColumnType>, cells: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let mut column = Self::empty(name.to_owned(), kind.unwrap_or(ColumnType::Text));
        cells.into_iter().try_for_each(|cell| column.push(cell.as_ref()))?;
        if kind.is_none() && (0..column.rows()).all(|row| column.is_missing(row) || !column.number(row).is_nan()) {
            let mut numbers = Self::empty(name.to_owned(), ColumnType::Number);
            return numbers.append(&column, 0..column.rows()).map(|()| numbers);
        }
        Ok(column)
    }

    pub fn empty(name: String, kind: ColumnType) -> Self {
        let cells = match kind {
            ColumnType::Number => Cells::Numbers(Numbers::default()),
            _ => Cells::Texts(Texts::default()),
        };
        Self { name, kind, meaning: Meaning::default(), substituted: 0.0, cells }
    }

    /// The same column with only some rows.
    pub fn select(&self, rows: &[usize]) -> Result<Self> {
        let (meaning, substituted) = (self.meaning.clone(), self.substituted);
        let mut column = Self { meaning, substituted, ..Self::empty(self.name.clone(), self.kind) };
        column.append(self, rows.iter().copied()).map(|()| column)
    }

    pub fn push(&mut self, cell: &str) -> Result<()> {
        let pushed = match &mut self.cells {
            Cells::Texts(texts) => texts.push(cell),
            Cells::Numbers(numbers) => numbers.push(cell),
        };
        pushed.map_err(|TooLong| self.too_long())
    }

    /// Adds a cell as `number` and `spelling` gave it.
    pub fn push_spelled(&mut self, value: f64, spelling: Spelling) -> Result<()> {
        match (&mut self.cells, spelling) {
            (Cells::Numbers(numbers), _) => numbers.push_spelled(value, spelling).map_err(|TooLong| self.too_long()),
            (Cells::Texts(_), Spelling::Text(cell)) => self.push(cell),
            (Cells::Texts(_), _) => Err(Failure::internal("A column of text was given a number.")),
        }
    }

    pub(crate) fn append(&mut self, other: &Self, mut rows: impl Iterator<Item = usize>) -> Result<()> {
        match (&self.cells, &other.cells) {
            (Cells::Numbers(_), Cells::Numbers(numbers)) => {
                rows.try_for_each(|row| self.push_spelled(numbers.values[row], numbers.spelling(row)))
            }
            _ => rows.try_for_each(|row| self.push(&other.written(row))),
        }
    }

    fn too_long(&self) -> Failure {
        Failure::new(
            Code::AttachmentLimit,
            format!("The column \"{}\" holds more than 4 GiB of text.", self.name),
            "Keep large values in files, and name the files in the column.",
        )
    }

    pub fn rows(&self) -> usize {
        match &self.cells {
            Cells::Texts(texts) => texts.count(),
            Cells::Numbers(numbers) => numbers.values.len(),
        }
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

    /// As it was written. To lend one number's text, a column keeps that of all, which triples its size. Where a
    /// column may be long and numeric, `written` and `write_cell` keep nothing.
    #[inline]
    pub fn cell(&self, row: usize) -> &str {
        match &self.cells {
            Cells::Texts(texts) => texts.get(row),
            Cells::Numbers(numbers) => numbers.borrowed(row),
        }
    }

    pub fn written(&self, row: usize) -> Cow<'_, str> {
        match &self.cells {
            Cells::Texts(texts) => texts.get(row).into(),
            Cells::Numbers(numbers) => numbers.written(row),
        }
    }

    pub fn write_cell(&self, row: usize, to: &mut String) {
        match &self.cells {
            Cells::Texts(texts) => to.push_str(texts.get(row)),
            Cells::Numbers(numbers) => numbers.write(row, to),
        }
    }

    #[inline]
    pub fn spelling(&self, row: usize) -> Spelling<'_> {
        match &self.cells {
            Cells::Texts(texts) => Spelling::Text(texts.get(row)),
            Cells::Numbers(numbers) => numbers.spelling(row),
        }
    }

    /// In a numeric column, infinities count as missing too.
    #[inline]
    pub fn is_missing(&self, row: usize) -> bool {
        match &self.cells {
            Cells::Texts(texts) => texts.get(row).is_empty(),
            Cells::Numbers(numbers) => numbers.values[row].is_nan(),
        }
    }

    /// NaN unless the cell is a finite number.
    #[inline]
    pub fn number(&self, row: usize) -> f64 {
        match &self.cells {
            Cells::Texts(texts) => number_in(texts.get(row)),
            Cells::Numbers(numbers) => numbers.values[row],
        }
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
        Levels::by(rows.len(), |at| self.key(rows[at]))
    }

    /// As `levels`, but each row with no value is a level of its own.
    pub fn labels(&self, rows: &[usize]) -> Levels {
        Levels::by(rows.len(), |at| (self.key(rows[at]), self.is_missing(rows[at]).then_some(rows[at])))
    }

    #[inline]
    fn key(&self, row: usize) -> Key<'_> {
        match &self.cells {
            Cells::Numbers(numbers) if numbers.values[row].abs() > LARGEST_EXACT_INTEGER => Key::Text(self.cell(row)),
            // Adding 0 turns -0 into 0.
            Cells::Numbers(numbers) => Key::Number((numbers.values[row] + 0.0).to_bits()),
            Cells::Texts(texts) => Key::Text(texts.get(row)),
        }
    }

    /// How many levels some rows with a value have, and one of them each with the least, the middle and the greatest.
    pub fn spread(&self, rows: &[usize]) -> (usize, Option<[usize; 3]>) {
        let Some(last) = rows.len().checked_sub(1) else { return (0, None) };
        let ranks = [0, rows.len() / 2, last];
        if self.kind != ColumnType::Number || rows.iter().any(|&row| matches!(self.key(row), Key::Text(_))) {
            let sorted = self.sorted(rows);
            return (self.levels(rows).count, Some(ranks.map(|rank| sorted[rank])));
        }
        // Bare numbers are sorted several times as fast, and need no table to be counted.
        let mut values = self.numbers(rows);
        values.sort_unstable_by(f64::total_cmp);
        let row_of = |rank: usize| rows.iter().copied().find(|&row| self.number(row) == values[rank]);
        (values.chunk_by(|a, b| a == b).count(), Some(ranks.map(|rank| row_of(rank).unwrap_or(rows[0]))))
    }

    /// Sorts rows by this column's values; ties keep their order.
    pub fn sorted(&self, rows: &[usize]) -> Vec<usize> {
        if self.kind == ColumnType::Number {
            return order_by(rows.len(), |at| self.number(rows[at])).into_iter().map(|at| rows[at]).collect();
        }
        let mut rows = rows.to_vec();
        rows.sort_by_key(|&row| self.cell(row));
        rows
    }
}

/// A row's values in some columns.
struct Combination<'a>(&'a [&'a Column], usize);

impl Hash for Combination<'_> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.iter().for_each(|column| column.key(self.1).hash(hasher));
    }
}

impl PartialEq for Combination<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0.iter().all(|column| column.key(self.1) == column.key(other.1))
    }
}

impl Eq for Combination<'_> {}

impl Levels {
    /// One level for each combination of values in the columns.
    pub fn across<'a>(columns: impl IntoIterator<Item = &'a Column>, rows: &[usize]) -> Self {
        // A few columns usually tell all rows apart, and a wide table's others are then not read.
        const AT_ONCE: usize = 8;
        let mut levels = Self { codes: vec![0; rows.len()], count: rows.len().min(1) };
        for columns in Vec::from_iter(columns).chunks(AT_ONCE) {
            if levels.count < rows.len() {
                levels = Self::by(rows.len(), |at| (levels.codes[at], Combination(columns, rows[at])));
            }
        }
        levels
    }
}
