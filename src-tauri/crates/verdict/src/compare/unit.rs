//! Finds the independent unit of a comparison and whether it pairs the groups, where the contract leaves that open.

use std::collections::HashSet;

use study::{ColumnType, CompareInputs, INDEPENDENT_ROWS, Result, Role};

use crate::dependence::{check_written_out, numbers_in};
use crate::numbers::{mean, ratio_chance, scatter};
use crate::{Column, Levels, Table};

/// With fewer labels in common, that they go together in both groups is too easily chance.
const FEWEST_PAIRS: usize = 5;

/// How a comparison's rows hang together.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Design {
    /// None if every row is independent.
    pub unit: Option<String>,
    pub paired: bool,
    /// The unit's labels recur in the groups, so they may as well be a category.
    pub is_guessed: bool,
    /// Labels that may be units or categories: worth asking the user.
    pub open: Vec<String>,
    /// Dependence that the design does not allow for.
    pub doubts: Vec<String>,
}

/// A column that may be the unit of a comparison.
struct Candidate<'a> {
    column: &'a Column,
    levels: Levels,
    /// A level for each label within each group.
    cells: Levels,
}

/// The columns that may name a unit or a block, other than those in `used`.
pub fn labels<'a>(table: &'a Table, used: &[&Column], rows: &[usize]) -> Vec<&'a Column> {
    let is_label = |column: &&Column| match column.role() {
        Some(Role::Unit | Role::Block) => true,
        None | Some(Role::Identifier | Role::Place | Role::Time) => {
            let is_quantity =
                column.has_fractions(rows) || (column.role().is_some() && column.kind == ColumnType::Number);
            column.kind != ColumnType::Boolean && !is_quantity
        }
        Some(_) => false,
    };
    let is_free = |column: &&Column| used.iter().all(|other| other.name != column.name);
    table
        .columns()
        .iter()
        .filter(is_free)
        .filter(is_label)
        .filter(|it| it.filled(rows).len() * 2 > rows.len())
        .collect()
}

pub fn stated<'a>(table: &'a Table, name: &str) -> Result<Option<&'a Column>> {
    match table.column(name) {
        Err(_) if name == INDEPENDENT_ROWS => Ok(None),
        found => found.map(Some),
    }
}

/// Whether most sets have one size, as they do by design. A measured whole number makes sets of all sizes.
pub fn is_planned(column: &Column, sets: &Levels) -> bool {
    let mut sizes = sets.sizes();
    sizes.sort_unstable();
    let usual = sizes[sizes.len() / 2];
    column.kind != ColumnType::Number || sizes.iter().filter(|&&size| size == usual).count() * 2 > sizes.len()
}

impl Candidate<'_> {
    /// Whether no label occurs in two groups.
    fn is_nested(&self) -> bool {
        self.levels.count == self.cells.count
    }

    fn has_two_in_each(&self, groups: &Levels) -> bool {
        !groups.at(&self.cells.firsts()).sizes().contains(&1)
    }

    fn is(&self, role: Role) -> bool {
        self.column.role() == Some(role)
    }

    /// Whether most of the labels occur in several groups.
    fn could_pair(&self) -> bool {
        self.levels.count >= 2 && self.levels.at(&self.cells.firsts()).repeated_share() >= 2.0 / 3.0
    }
}

struct Rows<'a> {
    rows: &'a [usize],
    groups: Levels,
    values: Vec<f64>,
}

impl Rows<'_> {
    fn candidate<'a>(&self, column: &'a Column) -> Candidate<'a> {
        let levels = column.levels(self.rows);
        Candidate { column, cells: self.groups.crossed(&levels), levels }
    }

    fn spread(&self, candidate: &Candidate, within: &Levels) -> Spread {
        Spread::of(candidate, &self.groups, within, &self.values)
    }

    /// The chance that the labels go so well together in the groups, were they numbered anew in each.
    fn pairing(&self, it: &Candidate) -> f64 {
        let has_pairs = it.could_pair() && it.levels.count >= FEWEST_PAIRS;
        if has_pairs { self.spread(it, &Levels::of(self.rows)).shared } else { 1.0 }
    }

    /// Whether its rows are readings of a unit, by what they show. `within` are finer units that are known.
    fn is_unit(&self, it: &Candidate, within: &Levels) -> bool {
        let singles = it.cells.sizes().into_iter().filter(|&size| size == 1).count();
        let is_planned = is_planned(it.column, &it.cells);
        if it.cells.crossed(within).count == it.cells.count || (!is_planned && singles * 10 > it.cells.count) {
            return false;
        }
        if it.is_nested() {
            return it.has_two_in_each(&self.groups) || it.cells.count >= 2 * self.groups.count;
        }
        // Labels that recur in several groups are a block or a covariate, or else units that each group numbers anew.
        let spread = self.spread(it, within);
        let is_block = it.is(Role::Block) || it.is(Role::Time) || (spread.own >= 0.1 && spread.shared < 0.01);
        let filled = it.column.filled(self.rows);
        let labels: Vec<&str> =
            it.column.levels(&filled).firsts().into_iter().map(|at| it.column.cell(filled[at])).collect();
        let is_code = match it.column.kind {
            ColumnType::Number => it.column.is_serial(&filled),
            _ => labels.iter().all(|label| label.chars().count() == 1 || !numbers_in(label).is_empty()),
        };
        // A rating or a count makes uneven cells too, but has much the same effect in every group.
        let differ = if is_planned { spread.any < 0.2 } else { spread.own < 0.01 && spread.shared >= 0.01 };
        labels.len() >= 3 && is_code && !is_block && differ
    }
}

pub fn design_of(table: &Table, inputs: &CompareInputs) -> Result<Design> {
    let (y, group) = (table.number_column(&inputs.y)?, table.column(&inputs.group)?);
    let rows = &table.complete_rows(&[&inputs.y, &inputs.group])?;
    let given = inputs.unit.as_deref().map(|name| stated(table, name)).transpose()?;
    if given.is_none() {
        check_written_out(table)?;
    }
    let data = Rows { rows, groups: group.levels(rows), values: y.numbers(rows) };
    let mut all: Vec<Candidate> = labels(table, &[y, group], rows).into_iter().map(|it| data.candidate(it)).collect();
    all.retain(|it| it.is(Role::Unit) || (it.levels.count > 1 && it.cells.count > data.groups.count));
    // The finest come first, and each coarser one must show itself among them: a cage among its mice.
    all.sort_by_key(|it| std::cmp::Reverse(it.cells.count));
    let given = given.map(|column| column.map(|column| data.candidate(column)));
    let declared = all.iter().rfind(|it| it.is(Role::Unit));
    let first = given.as_ref().map_or(declared, Option::as_ref);

    let mut found = first;
    for it in &all {
        let within = found.map_or_else(|| Levels::of(rows), |unit| unit.cells.clone());
        let holds_it = found.is_none_or(|unit| unit.cells.is_within(&it.cells) && it.has_two_in_each(&data.groups));
        if holds_it
            && data.is_unit(it, &within)
            && !(inputs.paired == Some(true) && found.is_some_and(Candidate::could_pair))
        {
            found = Some(it);
        }
    }
    let mut unit = if given.is_some() { first } else { found };
    if unit.is_none() && given.is_none() && inputs.paired != Some(false) {
        let pairs = all.iter().filter(|it| it.could_pair() && is_planned(it.column, &it.cells));
        // Unasked, only labels that are laid out as pairs will do. A few with several rows each are a block.
        let is_laid_out = |it: &Candidate| {
            let sizes = it.cells.sizes();
            let even = sizes.iter().filter(|&&size| size == sizes[0]).count();
            10 * even >= 9 * sizes.len() && (sizes[0] == 1 || it.levels.count >= 10)
        };
        let pairs = pairs.filter(|it| inputs.paired.is_some() || is_laid_out(it));
        let best = pairs.map(|it| (data.pairing(it), it)).min_by(|a, b| a.0.total_cmp(&b.0));
        unit = best.filter(|(chance, _)| inputs.paired.is_some() || *chance < 0.01).map(|(_, it)| it);
    }
    let pairing = unit.map_or(1.0, |it| data.pairing(it));
    let paired = inputs.paired.unwrap_or(pairing < 0.01);

    let name = |it: &Candidate| it.column.name.clone();
    let mut design = Design { unit: unit.map(name), paired, ..Design::default() };
    let within = unit.map_or_else(|| Levels::of(rows), |unit| unit.cells.clone());
    for it in all.iter().filter(|it| unit.is_none_or(|unit| !it.cells.is_within(&unit.cells))) {
        let spread = data.spread(it, &within);
        let is_plain = it.is(Role::Unit) && it.cells.count < within.count;
        let is_shown = match it.is_nested() {
            true => spread.any < 0.05 && data.is_unit(it, &within),
            false => {
                it.column.role().is_none()
                    && is_planned(it.column, &it.cells)
                    && spread.own < 0.01
                    && spread.shared >= 0.05
            }
        };
        if is_plain || (is_shown && !(paired && it.is_nested())) {
            design.open.extend(it.column.role().is_none().then(|| name(it)));
            design.doubts.push(format!(
                "Rows of a group that share a value of \"{}\" are correlated, and the comparison takes them as independent. Name it \
                 as the unit, or give it the role category in the codebook if its values were chosen and not sampled.",
                it.column.name
            ));
        }
    }
    if let Some(unit) = unit.filter(|_| !paired && pairing < 0.001) {
        design.doubts.push(format!(
            "The same values of \"{}\" go together in the groups, but the comparison is not paired, so it may miss a difference.",
            unit.column.name
        ));
    }
    design.is_guessed =
        unit.is_some_and(|it| given.is_none() && it.column.role().is_none() && !it.is_nested() && !paired);
    design.open.extend(design.unit.clone().filter(|_| design.is_guessed));
    Ok(design)
}

/// An analysis of variance of the cells' means. Each field is the chance of so large a spread were there none.
struct Spread {
    /// Between the cells of a group.
    any: f64,
    /// In what a label adds in every group alike, beyond `own`.
    shared: f64,
    /// In what is left to each cell.
    own: f64,
}

impl Spread {
    /// The rows of one of the `subjects` in a cell count as one.
    fn of(candidate: &Candidate, groups: &Levels, subjects: &Levels, values: &[f64]) -> Self {
        let points = candidate.cells.crossed(subjects);
        let (cells, values) = (candidate.cells.at(&points.firsts()), points.means(values));
        let below = values.len() - cells.count;
        let shares: Vec<f64> = cells.sizes().into_iter().map(|size| 1.0 / size as f64).collect();
        let noise = scatter(&cells.centred(&values)) / below as f64 * mean(&shares);

        let firsts = candidate.cells.firsts();
        let (groups, levels) = (groups.at(&firsts), candidate.levels.at(&firsts));
        let within_groups = groups.centred(&cells.means(&values));
        // Where some cells are empty, the two sets of means are found by turns.
        let left = (0..20).fold(within_groups.clone(), |left, _| groups.centred(&levels.centred(&left)));
        let (any, own) = (scatter(&within_groups), scatter(&left));
        let (between, labels) = (cells.count - groups.count, levels.count - 1);
        let spare = between.saturating_sub(labels);
        Self {
            any: ratio_chance(any / between as f64 / noise, between, below),
            shared: ratio_chance((any - own) / labels as f64 / (own / spare as f64), labels, spare),
            own: ratio_chance(own / spare as f64 / noise, spare, below),
        }
    }
}

/// A label such as a cage or a batch, of which one side of a contrast has a single value that the other side lacks, so
/// that its effect looks like the group's. With it come those two groups, numbered in order of first appearance.
pub fn confounder<'a>(
    table: &'a Table,
    y: &Column,
    group: &Column,
    rows: &[usize],
    contrasts: &[(usize, usize)],
) -> Option<(&'a Column, usize, usize)> {
    let data = Rows { rows, groups: group.levels(rows), values: y.numbers(rows) };
    let groups = &data.groups;
    labels(table, &[y, group], rows).into_iter().filter(|it| it.role() != Some(Role::Time)).find_map(|column| {
        let mut held = vec![HashSet::new(); groups.count];
        for (&group, label) in groups.codes.iter().zip(column.labels(rows).codes) {
            held[group as usize].insert(label);
        }
        // Where some label lies in two groups, the others' effect can be judged, and matters only if it shows.
        let it = data.candidate(column);
        if !it.is_nested() && data.spread(&it, &Levels::of(rows)).any >= 0.05 {
            return None;
        }
        let mut sides = contrasts.iter().flat_map(|&(first, second)| [(first, second), (second, first)]);
        let found = sides.find(|&(own, other)| held[own].len() == 1 && held[own].is_disjoint(&held[other]));
        found.map(|(own, other)| (column, own, other))
    })
}
