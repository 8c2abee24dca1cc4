//! The seeded division of a table into training, validation and test rows.

use study::{ColumnType, Result};

use crate::{Levels, Random, Table, Units, invalid_contract, replicates};

/// The share of the units that goes to the test, and as much again to validation.
const HELD_OUT: f64 = 0.2;
const FEWEST_ROWS: usize = 10;
/// Two for each part: one unit has no interval.
pub const FEWEST_UNITS: usize = 6;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Method {
    /// At random. Identical rows stay together.
    Random,
    /// Rows that share a value of this column stay together.
    Group(String),
    /// As `Group`, where most rows have no value: those are split as at random, and not set aside.
    SomeGrouped(String),
    /// Rows with the same or nearly the same features stay together.
    Replicates,
    /// Training rows are the earliest by this column, and test rows the latest.
    Time(String),
}

#[derive(Debug, Clone)]
pub struct SplitPlan<'a> {
    pub targets: &'a [String],
    /// Columns that candidates do not get, and that so cannot tell two rows apart.
    pub ignored: &'a [String],
    pub method: Method,
    /// The first target holds classes, and each part gets its share of each.
    pub stratify: bool,
    pub seed: u64,
}

/// Row numbers from 0, in the table's order, or in order of time for a split by time.
#[derive(Debug, Clone, PartialEq)]
pub struct Split {
    pub train: Vec<usize>,
    pub validation: Vec<usize>,
    pub test: Vec<usize>,
    /// Rows set aside because they have no target.
    pub without_target: usize,
    /// Rows set aside because they have no group or no time.
    pub without_unit: usize,
    unit_of_row: Vec<u32>,
    in_time: bool,
}

impl Method {
    pub fn column(&self) -> Option<&str> {
        match self {
            Self::Group(column) | Self::SomeGrouped(column) | Self::Time(column) => Some(column),
            Self::Random | Self::Replicates => None,
        }
    }

    fn units_in_words(&self) -> String {
        match self {
            Self::Random => "distinct rows".into(),
            Self::Group(column) | Self::SomeGrouped(column) => format!("groups by \"{column}\""),
            Self::Replicates => "sets of replicates".into(),
            Self::Time(column) => format!("times in \"{column}\""),
        }
    }
}

impl<'a> SplitPlan<'a> {
    /// Not stratified, and with all columns.
    pub fn new(targets: &'a [String], method: Method, seed: u64) -> Self {
        Self { targets, ignored: &[], method, stratify: false, seed }
    }

    pub fn split(&self, table: &Table) -> Result<Split> {
        let mut rows = table.complete_rows(self.targets)?;
        let with_target = rows.len();
        if let Method::Group(name) | Method::Time(name) = &self.method {
            let column = table.column(name)?;
            rows.retain(|&row| !column.is_missing(row));
        }
        let distinct = |rows: &[usize]| {
            Levels::across(table.columns().iter().filter(|column| !self.ignored.contains(&column.name)), rows)
        };
        let units = match &self.method {
            Method::Random => distinct(&rows),
            Method::SomeGrouped(name) => {
                let column = table.column(name)?;
                let alone =
                    rows.iter().zip(distinct(&rows).codes).map(|(&row, code)| column.is_missing(row).then_some(code));
                column.levels(&rows).crossed(&Levels::of(alone))
            }
            Method::Group(name) => table.column(name)?.levels(&rows),
            Method::Replicates => replicates::find(table, &[self.targets, self.ignored].concat(), &rows),
            Method::Time(name) => {
                let column = time_column(table, name)?;
                rows = column.sorted(&rows);
                column.levels(&rows)
            }
        };
        self.check(table, &rows, &units)?;

        let in_time = matches!(self.method, Method::Time(_));
        let mut strata = vec![(0..units.count).collect::<Vec<_>>()];
        if let Some(target) = self.targets.first().filter(|_| self.stratify && !in_time) {
            strata = by_rarest_class(&units, &table.column(target)?.levels(&rows));
        }
        let mut random = Random::new(self.seed);
        let mut part_of_unit = vec![0; units.count];
        let fewest = if strata.len() == 1 { 2 } else { 1 };
        for mut stratum in strata {
            if !in_time {
                random.shuffle(&mut stratum);
            }
            let count = stratum.len();
            // A class with fewer than three units cannot be in every part, so it is only learned from.
            let size = if count < 3 { 0 } else { ((count as f64 * HELD_OUT).round() as usize).max(fewest) };
            stratum[count - 2 * size..].iter().for_each(|&unit| part_of_unit[unit] = 1);
            stratum[count - size..].iter().for_each(|&unit| part_of_unit[unit] = 2);
        }
        if part_of_unit.iter().filter(|&&part| part == 2).count() < 2 {
            return Err(invalid_contract(
                format!("The classes have too few {} to hold any out.", self.method.units_in_words()),
                "At least two classes need three each. If the target is a quantity, use evaluate.regression.",
            ));
        }

        let mut parts = [Vec::new(), Vec::new(), Vec::new()];
        let mut unit_of_row = vec![0; table.rows()];
        for (&row, &unit) in rows.iter().zip(&units.codes) {
            parts[part_of_unit[unit as usize]].push(row);
            unit_of_row[row] = unit;
        }
        let [train, validation, test] = parts;
        let (without_target, without_unit) = (table.rows() - with_target, with_target - rows.len());
        Ok(Split { train, validation, test, without_target, without_unit, unit_of_row, in_time })
    }

    fn check(&self, table: &Table, rows: &[usize], units: &Levels) -> Result<()> {
        if rows.len() < FEWEST_ROWS {
            return Err(invalid_contract(
                format!(
                    "Only {} of the table's {} rows can be used, too few to hold some out.",
                    rows.len(),
                    table.rows()
                ),
                format!("A holdout needs {FEWEST_ROWS} rows with a target. With fewer, fit a formula instead."),
            ));
        }
        for target in self.targets {
            let column = table.column(target)?;
            if rows.chunks(1024).all(|chunk| column.levels(&[&rows[..1], chunk].concat()).count == 1) {
                return Err(invalid_contract(
                    format!("The target \"{target}\" has the same value in every row."),
                    "Choose a target that varies.",
                ));
            }
            if self.method.column() == Some(target) {
                return Err(invalid_contract(
                    format!("The table cannot be split by its target \"{target}\"."),
                    "Set holdout.by to the column that names the subject or the time.",
                ));
            }
        }
        if units.count < FEWEST_UNITS {
            return Err(invalid_contract(
                format!(
                    "The table has {} {}, and a holdout needs {FEWEST_UNITS} independent units.",
                    units.count,
                    self.method.units_in_words()
                ),
                "Add data from more units. If the rows are independent of one another, set holdout.split to random.",
            ));
        }
        Ok(())
    }
}

pub fn time_column<'a>(table: &'a Table, name: &str) -> Result<&'a crate::Column> {
    let column = table.column(name)?;
    if matches!(column.kind, ColumnType::Number | ColumnType::Datetime) {
        return Ok(column);
    }
    Err(invalid_contract(
        format!("The column \"{name}\" holds neither dates nor numbers, so it gives no order in time."),
        "Write its dates as 2024-01-31, or choose another column.",
    ))
}

/// Files each unit under the rarest class among its rows, so that rare classes reach every part.
fn by_rarest_class(units: &Levels, classes: &Levels) -> Vec<Vec<usize>> {
    let sizes = classes.sizes();
    let mut rarest = vec![(usize::MAX, 0); units.count];
    for (&unit, &class) in units.codes.iter().zip(&classes.codes) {
        rarest[unit as usize] = rarest[unit as usize].min((sizes[class as usize], class as usize));
    }
    let mut strata = vec![Vec::new(); classes.count];
    rarest.iter().enumerate().for_each(|(unit, &(_, class))| strata[class].push(unit));
    strata.retain(|stratum| !stratum.is_empty());
    strata
}

impl Split {
    /// The independent units of some of the split's rows, such as `&split.test`.
    pub fn units(&self, rows: &[usize]) -> Units {
        let labels = rows.iter().map(|&row| self.unit_of_row[row]);
        if self.in_time { Units::times(labels) } else { Units::groups(labels) }
    }

    /// Joins the validation rows to the training rows, and deals their positions into folds that keep units whole.
    /// Rows of one class, or of similar value, go to different folds.
    pub fn fold(&mut self, target: &crate::Column, count: usize) -> Vec<Vec<usize>> {
        self.train.append(&mut self.validation);
        self.train.sort_unstable();
        let mut rows = self.train.clone();
        Random::new(0).shuffle(&mut rows);
        let rows = target.sorted(&rows);
        let units = Levels::of(rows.iter().map(|&row| self.unit_of(row)));
        let mut folds = vec![Vec::new(); count.min(units.count)];
        rows.iter()
            .zip(units.codes)
            .for_each(|(row, unit)| folds[unit as usize % count].extend(self.train.binary_search(row)));
        folds.iter_mut().for_each(|fold| fold.sort_unstable());
        folds
    }

    /// A row's unit. Cross-validation within the training rows should keep units whole.
    pub fn unit_of(&self, row: usize) -> u32 {
        self.unit_of_row[row]
    }
}
