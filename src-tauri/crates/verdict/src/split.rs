//! The seeded division of a table into training, validation and test rows.

use study::{ColumnType, Result};

use crate::dependence::{self, Task, Tie, places_in};
use crate::numbers::{extent, order, picked, standardised};
use crate::units::{FEWEST_ROWS, FEWEST_TO_JUDGE, FEWEST_UNITS};
use crate::{Levels, Random, Table, Units, invalid_contract};

/// The share of the units that goes to the test, and as much again to validation.
const HELD_OUT: f64 = 0.2;

#[derive(Debug, Clone, PartialEq)]
pub enum Method {
    /// At random. Identical rows stay together.
    Random,
    /// Rows that share a value of this column stay together, and those with none are set aside.
    Group(String),
    /// Rows with the same or nearly the same features stay together.
    Replicates,
    /// These sets of the rows that have a target stay together.
    Sets(Tie, Levels),
    /// Training rows are the earliest by these columns, and test rows the latest. With no column, the file gives the order.
    Time(Vec<String>),
    /// Test rows lie in one corner of the area, and validation rows between them and the training rows.
    Place([String; 2]),
}

#[derive(Clone)]
pub struct SplitPlan<'a> {
    pub task: Task<'a>,
    pub method: Method,
    pub seed: u64,
}

/// Row numbers from 0, in the table's order, or in order of time for a split by time.
#[derive(Debug, Clone, PartialEq)]
pub struct Split {
    pub train: Vec<usize>,
    pub validation: Vec<usize>,
    pub test: Vec<usize>,
    /// Sealed rows of the training rows' own groups or stretches, for a second score.
    pub known: Vec<usize>,
    /// Rows set aside because they have no target.
    pub without_target: usize,
    /// Rows set aside because they have no group or no time.
    pub without_unit: usize,
    unit_of_row: Vec<u32>,
    in_time: bool,
}

impl Method {
    /// The columns in which a row needs a value to have a place in the split.
    pub fn columns(&self) -> &[String] {
        match self {
            Self::Group(column) => std::slice::from_ref(column),
            Self::Time(columns) => columns,
            Self::Place(columns) => columns,
            Self::Random | Self::Replicates | Self::Sets(..) => &[],
        }
    }

    /// Whether each part's rows come in order, with the test rows beyond the last.
    pub fn is_ordered(&self) -> bool {
        matches!(self, Self::Time(_) | Self::Place(_))
    }

    fn units_in_words(&self) -> String {
        match self {
            Self::Random => "distinct rows".into(),
            Self::Group(column) => format!("groups by \"{column}\""),
            Self::Replicates => "sets of replicates".into(),
            Self::Sets(tie, _) => tie.things(),
            Self::Time(columns) if columns.is_empty() => "rows".into(),
            Self::Time(columns) => format!("times in {}", crate::quoted(columns)),
            Self::Place(columns) => format!("places in {}", crate::quoted(columns)),
        }
    }
}

impl SplitPlan<'_> {
    /// Each of the method's columns as numbers, for some rows.
    fn axes(&self, rows: &[usize]) -> Result<Vec<Vec<f64>>> {
        let axis = |name: &String| Ok(places_in(self.task.table.column(name)?, rows).unwrap_or_default());
        self.method.columns().iter().map(axis).collect()
    }

    /// Puts the rows in the method's order, if it has one, and gives their units.
    fn arrange(&self, rows: &mut Vec<usize>) -> Result<Levels> {
        let table = self.task.table;
        let keys = match &self.method {
            Method::Time(_) => self.axes(rows)?,
            Method::Place(_) => vec![nearness_to_a_corner(&self.axes(rows)?, self.seed)],
            _ => Vec::new(),
        };
        if let Some((last, earlier)) = keys.split_last() {
            let mut positions = order(last);
            earlier.iter().rev().for_each(|key| positions.sort_by(|&a, &b| key[a].total_cmp(&key[b])));
            *rows = positions.into_iter().map(|position| rows[position]).collect();
        }
        drop(keys);
        let columns = self.method.columns().iter().map(|name| table.column(name)).collect::<Result<Vec<_>>>()?;
        Ok(match &self.method {
            Method::Random => {
                Levels::across(table.columns().iter().filter(|column| !self.task.ignored.contains(&column.name)), rows)
            }
            Method::Replicates => dependence::replicates(table, &self.task.not_features(), rows),
            Method::Sets(_, sets) => sets.clone(),
            Method::Time(names) if names.is_empty() => Levels::distinct(rows.len()),
            Method::Group(_) | Method::Time(_) | Method::Place(_) => Levels::across(columns, rows),
        })
    }

    pub fn split(&self) -> Result<Split> {
        let Task { table, targets, .. } = self.task;
        let with_target = table.complete_rows(targets)?.len();
        let mut rows = table.complete_rows(&[targets, self.method.columns()].concat())?;
        let units = self.arrange(&mut rows)?;
        self.check(table, &rows, &units)?;

        let is_ordered = self.method.is_ordered();
        let mut strata = vec![(0..units.count).collect::<Vec<_>>()];
        if let Some(target) = targets.first().filter(|_| self.task.classes && !is_ordered) {
            strata = by_rarest_class(&units, &table.column(target)?.levels(&rows));
        }
        let mut random = Random::new(self.seed);
        let mut part_of_unit = vec![0u8; units.count];
        let fewest = if strata.len() == 1 { 2 } else { 1 };
        for mut stratum in strata {
            if !is_ordered {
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
            parts[usize::from(part_of_unit[unit as usize])].push(row);
            unit_of_row[row] = unit;
        }
        if matches!(self.method, Method::Place(_)) {
            for part in &parts[1..] {
                let axes: Vec<Vec<f64>> = self.axes(part)?.iter().map(|axis| standardised(axis)).collect();
                let places = Levels::of(part.iter().map(|&row| unit_of_row[row]));
                let axes = [0, 1].map(|axis| picked(&axes[axis], &places.firsts()));
                let blocks = dependence::cells([&axes[0], &axes[1]], Units::times(0..places.count as u32).count());
                part.iter().zip(places.codes).for_each(|(&row, place)| unit_of_row[row] = blocks.codes[place as usize]);
            }
        }
        let ([train, validation, test], in_time) = (parts, matches!(self.method, Method::Time(_)));
        let (without_target, without_unit) = (table.rows() - with_target, with_target - rows.len());
        Ok(Split { train, validation, test, known: Vec::new(), without_target, without_unit, unit_of_row, in_time })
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
        for target in self.task.targets {
            let column = table.column(target)?;
            if rows.chunks(1024).all(|chunk| column.levels(&[&rows[..1], chunk].concat()).count == 1) {
                return Err(invalid_contract(
                    format!("The target \"{target}\" has the same value in every row."),
                    "Choose a target that varies.",
                ));
            }
            if self.method.columns().contains(target) {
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

/// The seed chooses the corner.
fn nearness_to_a_corner(axes: &[Vec<f64>], seed: u64) -> Vec<f64> {
    let mut nearness = vec![0.0; axes[0].len()];
    for (index, axis) in axes.iter().map(|axis| standardised(axis)).enumerate() {
        let (low, high) = extent(axis.iter().copied());
        let corner = if seed >> index & 1 == 0 { high } else { low };
        nearness.iter_mut().zip(axis).for_each(|(nearness, place)| *nearness -= (place - corner).powi(2));
    }
    nearness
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
    let mut rarest = vec![(u32::MAX, 0); units.count];
    for (&unit, &class) in units.codes.iter().zip(&classes.codes) {
        rarest[unit as usize] = rarest[unit as usize].min((sizes[class as usize] as u32, class));
    }
    let mut strata = vec![Vec::new(); classes.count];
    rarest.iter().enumerate().for_each(|(unit, &(_, class))| strata[class as usize].push(unit));
    strata.retain(|stratum| !stratum.is_empty());
    strata
}

impl Split {
    /// The independent units of some of the split's rows, such as `&split.test`.
    pub fn units(&self, rows: &[usize]) -> Units {
        let labels = rows.iter().map(|&row| self.unit_of_row[row]);
        if self.in_time { Units::times(labels) } else { Units::groups(labels) }
    }

    pub fn known_units(&self) -> Units {
        Units::groups(self.known.iter().map(|&row| self.unit_of_row[row]))
    }

    /// Seals some of the training rows for a score on what is known. `inner` has, for each of the table's rows, the set
    /// that goes or stays whole. Each group keeps a row to learn from.
    pub fn seal_known(&mut self, inner: &[u32], is_ordered: bool, seed: u64) {
        let sets = Levels::of(self.train.iter().map(|&row| inner[row]));
        let groups = Levels::of(self.train.iter().map(|&row| if is_ordered { 0 } else { self.unit_of_row[row] }));
        let (mut left, sizes, firsts) = (groups.sizes(), sets.sizes(), sets.firsts());
        let (mut drawn, mut is_sealed) = (Vec::from_iter(0..sets.count), vec![false; sets.count]);
        Random::new(seed).shuffle(&mut drawn);
        let mut room = self.test.len().min(self.train.len() / 6);
        for set in drawn {
            let left = &mut left[groups.codes[firsts[set]] as usize];
            if sizes[set] <= room && sizes[set] < *left {
                (*left, room, is_sealed[set]) = (*left - sizes[set], room - sizes[set], true);
            }
        }
        if is_sealed.iter().filter(|&&is_sealed| is_sealed).count() >= FEWEST_TO_JUDGE {
            let mut codes = sets.codes.iter();
            (self.known, self.train) =
                self.train.iter().partition(|_| codes.next().is_some_and(|&set| is_sealed[set as usize]));
        }
        if is_ordered {
            self.known.iter().for_each(|&row| self.unit_of_row[row] = inner[row]);
        }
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
