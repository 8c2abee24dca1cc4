//! Looks for ways in which a table's rows are not independent. It goes by values and the codebook, and never by names.

mod field;
mod labels;
mod law;
mod sample;
mod series;
mod twins;

use study::{ColumnType, Result, Role};

pub(crate) use self::field::cells;
pub use self::labels::check_written_out;
pub use self::sample::INSPECTED_ROWS;
pub(crate) use self::sample::{Sample, numbers_in, places_in, screened};
pub(crate) use self::series::{Order, stops_at};
pub(crate) use self::twins::find as replicates;
pub use self::twins::nearly_equal_files;
use crate::numbers::{Components, order};
use crate::units::{FEWEST_ROWS, FEWEST_UNITS};
use crate::{Column, Levels, Table, quoted};

/// Into how many stretches a file is cut whose neighbours are alike, where it is no series in time.
const LISTED_STRETCHES: usize = 60;

/// A study that predicts some columns of a table from the others.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub table: &'a Table,
    pub targets: &'a [String],
    pub classes: bool,
    /// Columns that candidates do not get.
    pub ignored: &'a [String],
    /// For each column that names files: the names as they were written, and which of the files are nearly equal.
    pub files: &'a [(Column, Option<Levels>)],
}

/// What ties rows to one another.
#[derive(Debug, Clone, PartialEq)]
pub enum Tie {
    Label(String),
    /// The start of a label.
    Stem(String),
    /// The values of several columns at once.
    Mix(Vec<String>),
    Replicates,
    Files(String),
    /// Neighbours in the file.
    Stretches,
    /// Along these columns or, with none, along the file.
    Series(Vec<String>),
    Field([String; 2]),
}

#[derive(Debug, Clone)]
pub struct Dependence {
    pub tie: Tie,
    /// The data cannot say whether new rows will come with known labels or places, or with new ones.
    pub is_open: bool,
    /// The codebook states it.
    pub is_declared: bool,
    /// The share of what can be explained that rests on it. With 0, allowing for it is only a precaution.
    pub weight: f64,
    /// For each row that has a target, the set of rows that it resembles.
    pub sets: Levels,
    /// How many sets there are, without the rows that have no label.
    pub count: usize,
    /// A split can allow for it.
    pub can_divide: bool,
    /// The variables that define it.
    own: Vec<usize>,
}

pub struct Found {
    /// The rows that have a target.
    pub rows: Vec<usize>,
    /// The one that a split should allow for comes first.
    pub dependences: Vec<Dependence>,
}

impl<'a> Task<'a> {
    pub fn new(table: &'a Table, targets: &'a [String]) -> Self {
        Self { table, targets, classes: false, ignored: &[], files: &[] }
    }

    pub(crate) fn not_features(&self) -> Vec<String> {
        [self.targets, self.ignored].concat()
    }
}

impl Tie {
    pub fn is_grouping(&self) -> bool {
        !matches!(self, Self::Series(_) | Self::Field(_))
    }

    pub fn columns(&self) -> &[String] {
        match self {
            Self::Label(name) | Self::Stem(name) | Self::Files(name) => std::slice::from_ref(name),
            Self::Mix(names) | Self::Series(names) => names,
            Self::Field(names) => names,
            Self::Replicates | Self::Stretches => &[],
        }
    }

    /// What the rows of a set share, in the plural.
    pub fn things(&self) -> String {
        let columns = quoted(self.columns());
        match self {
            Self::Label(_) => format!("values of {columns}"),
            Self::Stem(_) => format!("prefixes of {columns}"),
            Self::Mix(_) => format!("combinations of {columns}"),
            Self::Replicates => "samples".to_owned(),
            Self::Files(_) => format!("sets of nearly equal files in {columns}"),
            Self::Series(_) | Self::Stretches if columns.is_empty() => "blocks of the file".to_owned(),
            Self::Series(_) | Self::Stretches => format!("blocks of {columns}"),
            Self::Field(_) => format!("areas in {columns}"),
        }
    }
}

impl Dependence {
    fn new(tie: Tie, sets: Levels, weight: f64, is_open: bool) -> Self {
        let can_divide = sets.count >= FEWEST_UNITS;
        Self { tie, is_open, is_declared: false, weight, count: sets.count, sets, can_divide, own: Vec::new() }
    }
}

struct Search<'a> {
    task: Task<'a>,
    rows: Vec<usize>,
    targets: Vec<&'a Column>,
    columns: Vec<&'a Column>,
    /// Which of `rows` are in the sample.
    inspected: Vec<usize>,
}

pub fn find(task: Task) -> Result<Found> {
    let rows = task.table.complete_rows(task.targets)?;
    let targets = task.targets.iter().map(|name| task.table.column(name)).collect::<Result<Vec<_>>>()?;
    let columns = task.table.columns().iter().filter(|column| !task.targets.contains(&column.name)).collect();
    let columns = sample::screened(columns, &targets, task.classes, &rows);
    let mut inspected = sample::inspected(&Vec::from_iter(0..rows.len()));
    // Copies of a row stay together in any split, and would pass for evidence. Among few values they are no copies.
    let copies = Levels::across(task.table.columns(), &inspected.iter().map(|&at| rows[at]).collect::<Vec<_>>());
    if 3 * copies.count > 2 * inspected.len() {
        inspected = copies.firsts().into_iter().map(|first| inspected[first]).collect();
    }
    let search = Search { task, rows, targets, columns, inspected };
    let dependences = if search.rows.len() < FEWEST_ROWS { Vec::new() } else { search.all() };
    Ok(Found { rows: search.rows, dependences })
}

impl<'a> Search<'a> {
    /// Of some positions in `rows`.
    fn sample(&self, positions: &[usize]) -> Sample<'a> {
        let rows: Vec<usize> = positions.iter().map(|&position| self.rows[position]).collect();
        Sample::new(&self.columns, self.task.ignored, &self.targets, self.task.classes, &rows)
    }

    /// One row of each set, since its other rows would pass for evidence.
    fn one_of_each(&self, sets: &Levels) -> Vec<usize> {
        sets.at(&self.inspected).firsts().into_iter().map(|first| self.inspected[first]).collect()
    }

    fn all(&self) -> Vec<Dependence> {
        let mut sample = self.sample(&self.inspected);
        let mix = labels::mix(&sample);
        let has_mix = mix.is_some();
        let mut found = self.distinct(self.groupings(&sample, mix));
        let field = self.field(&sample, &found);
        // Subjects that come round in turn repeat whatever pattern their own levels happen to make.
        let labels = found.iter().filter(|it| matches!(it.tie, Tie::Label(_))).map(|it| it.sets.at(&self.inspected));
        labels
            .filter(|levels| 2 * levels.runs().count > levels.codes.len())
            .for_each(|levels| sample.explain_by(&levels));
        let borders = self.borders(&sample, &found);
        let holds =
            |series: &series::Series| !borders.iter().any(|it| stops_at(it, &series.positions, &sample.outcomes));
        let series = series::find(&sample, has_mix, holds).map(|series| {
            let tie = Tie::Series(sample.names(&series.variables));
            if series.is_listing {
                let stretches =
                    (0..self.rows.len()).map(|at| at * LISTED_STRETCHES.min(self.rows.len() / 4) / self.rows.len());
                return Dependence::new(Tie::Stretches, Levels::of(stretches), series.weight, false);
            }
            let mut neighbours = vec![0; series.positions.len()];
            series.positions.iter().enumerate().for_each(|(at, &position)| neighbours[position] = at / 4);
            let sets = self.spread(&self.inspected, &Levels::of(neighbours));
            Dependence { can_divide: !series.is_by_class, ..Dependence::new(tie, sets, series.weight, series.is_open) }
        });
        // The points of a series lie along a path over any two of its columns, which then pass for coordinates.
        let is_sure = series.as_ref().is_some_and(|it| !it.is_open && it.can_divide);
        let field = field.filter(|it| it.is_declared || !is_sure);
        found.extend(series.filter(|_| is_sure || field.is_none()).into_iter().chain(field));
        found.extend(self.dates(&sample).filter(|_| found.iter().all(|it| it.tie.is_grouping())));

        // Among groupings, the coarsest is the safest, since it keeps those within it whole.
        found
            .sort_by_key(|it| (!it.can_divide, it.weight == 0.0, !it.is_declared, it.tie.is_grouping(), it.sets.count));
        found
    }

    /// The sample's labels that would explain it, were neighbours alike only within them.
    fn borders(&self, sample: &Sample, groupings: &[Dependence]) -> Vec<Levels> {
        let categories = sample.variables.iter().filter(|it| it.column.role() == Some(Role::Category));
        let categories = categories.map(|it| it.levels.clone()).filter(|it| it.count >= FEWEST_UNITS);
        groupings.iter().map(|it| it.sets.at(&self.inspected)).chain(categories).collect()
    }

    /// Levels of some positions, as levels of all the rows. Each other row is a set of its own.
    fn spread(&self, positions: &[usize], levels: &Levels) -> Levels {
        let mut keys = vec![None; self.rows.len()];
        positions.iter().zip(&levels.codes).for_each(|(&position, &code)| keys[position] = Some(code));
        Levels::by(keys.len(), |position| keys[position].ok_or(position))
    }

    fn field(&self, sample: &Sample, groupings: &[Dependence]) -> Option<Dependence> {
        let sites = groupings.iter().rfind(|it| it.sets.count >= field::FEWEST_ROWS);
        let positions = sites.map(|sites| self.one_of_each(&sites.sets));
        let of_sites = positions.as_ref().map(|positions| self.sample(positions));
        let sample = of_sites.as_ref().unwrap_or(sample);
        let found = field::find(sample)?;
        let by_cell = order(&found.cells.codes.iter().map(|&cell| f64::from(cell)).collect::<Vec<_>>());
        let stops = |levels: &Levels| levels.count >= FEWEST_UNITS && stops_at(levels, &by_cell, &sample.outcomes);
        if sites.is_none() && self.borders(sample, groupings).iter().any(stops) {
            return None;
        }
        let tie = Tie::Field(found.variables.map(|index| sample.variables[index].column.name.clone()));
        let sets = self.spread(positions.as_ref().unwrap_or(&self.inspected), &found.cells);
        let is_declared = found.variables.iter().all(|&it| sample.variables[it].column.role() == Some(Role::Place));
        Some(Dependence { is_declared, ..Dependence::new(tie, sets, 1.0, found.is_open) })
    }

    /// Rows in order of their dates, or with a time in the codebook, are tested on the latest as a precaution.
    fn dates(&self, sample: &Sample) -> Option<Dependence> {
        let is_timeline = |it: &&sample::Variable| {
            let is_in_order = it.column.kind == ColumnType::Datetime
                && it.column.role().is_none()
                && it.values.as_ref().is_some_and(|values| values.is_sorted() || series::is_monotone(values));
            (is_in_order || it.column.role() == Some(Role::Time))
                && it.values.is_some()
                && it.levels.count >= 20
                && it.column.filled(&sample.rows).len() * 10 >= sample.rows.len() * 9
        };
        // The time until an event is no place in a series.
        let has_events = self.task.table.with_role(Role::Event).next().is_some();
        let column = sample.variables.iter().find(is_timeline).filter(|_| !has_events)?.column;
        Some(Dependence::new(Tie::Series(vec![column.name.clone()]), column.levels(&self.rows), 0.0, false))
    }

    fn groupings(&self, sample: &Sample, mix: Option<Vec<usize>>) -> Vec<Dependence> {
        let (rows, mut found) = (&self.rows, Vec::new());
        for (index, variable) in sample.variables.iter().enumerate() {
            let (column, labels) = (variable.column, variable.column.labels(&sample.rows));
            let label = |weight: f64, is_open: bool| {
                let count = column.levels(&column.filled(rows)).count;
                let label = Dependence::new(Tie::Label(column.name.clone()), column.labels(rows), weight, is_open);
                Dependence {
                    own: vec![index],
                    is_declared: !is_open,
                    count,
                    can_divide: count >= FEWEST_UNITS,
                    ..label
                }
            };
            let is_site = column.role() == Some(Role::Place) && !variable.is_number();
            match column.role() {
                Some(Role::Unit) => found.extend(Some(label(1.0, false)).filter(|it| it.sets.count < rows.len())),
                role if role == Some(Role::Block) || is_site => {
                    let weight = labels::weight_of(sample, &labels, &[]);
                    found.extend(
                        Some(label(weight.unwrap_or(0.0), false)).filter(|it| it.can_divide || it.weight > 0.0),
                    );
                }
                None | Some(Role::Identifier) if column.kind != ColumnType::Boolean => {
                    let could =
                        !column.has_fractions(&sample.rows) || (mix.is_none() && labels::are_many_and_small(&labels));
                    let weight = could.then(|| labels::weight_of(sample, &labels, &[index])).flatten();
                    let is_likely = column.kind == ColumnType::Text && labels::are_many_and_small(&labels);
                    found.extend((weight.is_some() || is_likely).then(|| label(weight.unwrap_or(0.0), true)));
                }
                _ => {}
            }
        }
        let is_name = |column: &&Column| column.kind == ColumnType::Text && column.role() != Some(Role::Category);
        let names = sample.variables.iter().map(|variable| variable.column).filter(is_name);
        for column in names.chain(self.task.files.iter().map(|(written, _)| written)) {
            let (stems, classes) =
                (labels::stems(column, &sample.rows), sample.classes.as_ref().map_or(0, |it| it.count));
            // Files are often named after their class.
            let are_parts = stems.count >= 10.max(2 * classes) && stems.count < column.levels(&sample.rows).count;
            let weight = are_parts.then(|| labels::weight_of(sample, &stems, &[])).flatten();
            let tie = Tie::Stem(column.name.clone());
            found.extend(weight.map(|weight| Dependence::new(tie, labels::stems(column, rows), weight, true)));
        }
        let certain = |tie: Tie, sets: Levels| {
            let errors = sets.at(&self.inspected);
            let errors = sample.residuals.iter().map(|it| Components::of(&errors, &sample::tamed(it)));
            let weight = errors.filter(|it| it.chance < 1e-3).map(|it| it.likeness()).fold(0.0, f64::max);
            Dependence::new(tie, sets, weight, false)
        };
        for (column, sets) in self.task.files.iter().filter_map(|(column, sets)| Some((column, sets.as_ref()?))) {
            found.push(Dependence { weight: 1.0, ..certain(Tie::Files(column.name.clone()), sets.at(rows)) });
        }
        let replicates = twins::replicated(self.task.table, &self.task.not_features(), rows).or_else(|| {
            let marks: Vec<&Column> = twins::marks(sample)?.into_iter().map(|it| sample.variables[it].column).collect();
            let (near, equal) = (twins::by(&marks, rows), Levels::across(marks.iter().copied(), rows));
            (near.count < equal.count).then_some(near)
        });
        found.extend(replicates.map(|sets| certain(Tie::Replicates, sets)));
        found.extend(mix.and_then(|own| {
            let sets = Levels::across(own.iter().map(|&index| sample.variables[index].column), rows);
            let describes_category = |it: &sample::Variable| {
                it.column.role() == Some(Role::Category) && !it.is_number() && it.column.levels(rows) == sets
            };
            let weight = labels::weight_of(sample, &sets.at(&self.inspected), &own);
            let mut in_order = own.clone();
            in_order.sort_unstable();
            let weight = weight.filter(|_| !sample.variables.iter().any(describes_category))?;
            Some(Dependence { own, ..Dependence::new(Tie::Mix(sample.names(&in_order)), sets, weight, true) })
        }));
        found
    }

    /// Drops the groupings that only repeat another, or seem to matter because finer ones lie within them. The finest
    /// come first.
    fn distinct(&self, mut groupings: Vec<Dependence>) -> Vec<Dependence> {
        groupings.sort_by_key(|it| (std::cmp::Reverse(it.sets.count), !it.is_declared));
        let mut kept: Vec<Dependence> = Vec::new();
        for mut grouping in groupings {
            let is_within = |finer: &Dependence| 20 * finer.sets.crossed(&grouping.sets).count <= 21 * finer.sets.count;
            let Some(at) = kept.iter().rposition(is_within) else {
                kept.push(grouping);
                continue;
            };
            let finer = &mut kept[at];
            if 20 * grouping.sets.count >= 19 * finer.sets.count {
                (grouping.is_open, grouping.weight) =
                    (grouping.is_open && finer.is_open, grouping.weight.max(finer.weight));
                (finer.is_open, finer.weight) = (grouping.is_open, grouping.weight);
                if !finer.is_declared && matches!(grouping.tie, Tie::Label(_)) && !matches!(finer.tie, Tie::Label(_)) {
                    *finer = grouping;
                }
                continue;
            }
            // Where the finer sets are most of the rows, the coarser ones were judged on nearly independent rows already.
            let holds = || {
                let positions = self.one_of_each(&finer.sets);
                let (sample, sets) = (self.sample(&positions), grouping.sets.at(&positions));
                let is_own = |&index: &usize| grouping.tie.columns().contains(&sample.variables[index].column.name);
                let own: Vec<usize> =
                    (0..sample.variables.len()).filter(|_| !grouping.own.is_empty()).filter(is_own).collect();
                labels::weight_of(&sample, &sets, &own).is_some()
            };
            if !grouping.is_open || finer.sets.repeated_share() < 0.5 || holds() {
                kept.push(grouping);
            }
        }
        kept
    }
}
