//! Finds the column that names the independent unit of a fit or a comparison, when the contract names none.

use std::collections::HashSet;

use study::{ColumnType, CompareInputs, INDEPENDENT_ROWS, Result};

use crate::numbers::{mean, ratio_chance, scatter};
use crate::split::FEWEST_UNITS;
use crate::{Column, Levels, Table, invalid_contract, names, replicates};

/// The unit of a comparison, and other columns that might be it.
pub struct UnitChoice<'a> {
    pub unit: Option<&'a Column>,
    pub open: Vec<&'a Column>,
}

fn stated<'a>(table: &'a Table, name: &str) -> Result<Option<&'a Column>> {
    match table.column(name) {
        Err(_) if name == INDEPENDENT_ROWS => Ok(None),
        found => found.map(Some),
    }
}

/// In a spreadsheet, a subject's name often stands only in its first row. Its other rows would pass for independent.
pub fn check_written_out(table: &Table) -> Result<()> {
    let is_headed = |column: &&Column| {
        let filled: Vec<usize> = (0..table.rows()).filter(|&row| !column.is_missing(row)).collect();
        filled.len() > 1 && filled[0] == 0 && filled.windows(2).all(|pair| pair[1] > pair[0] + 1)
    };
    let Some(column) = table.columns().iter().filter(|column| names::is_unit(&column.name)).find(is_headed) else {
        return Ok(());
    };
    Err(invalid_contract(
        format!(
            "\"{}\" seems to be written only in the first row of each, so the other rows' unit is unknown.",
            column.name
        ),
        "Fill it in for every row. If the rows are independent, say so with the contract's unit or split.",
    ))
}

/// The columns with a `wanted` name that may hold labels, other than those in `used`.
fn labels<'a>(table: &'a Table, used: &[&Column], rows: &[usize], wanted: impl Fn(&str) -> bool) -> Vec<&'a Column> {
    let is_label = |column: &&Column| {
        let filled = rows.iter().filter(|&&row| !column.is_missing(row)).count();
        column.kind != ColumnType::Boolean && !column.has_fractions(rows) && filled * 2 > rows.len()
    };
    let is_free = |column: &&Column| wanted(&column.name) && used.iter().all(|other| other.name != column.name);
    table.columns().iter().filter(is_free).filter(is_label).collect()
}

/// The unit of a fit, and where there is none, the columns that become it if their curves turn out to differ.
pub fn for_fit<'a>(table: &'a Table, given: Option<&str>, used: &[&Column], rows: &[usize]) -> Result<UnitChoice<'a>> {
    if let Some(name) = given {
        return Ok(UnitChoice { unit: stated(table, name)?, open: Vec::new() });
    }
    check_written_out(table)?;
    let named = labels(table, used, rows, |name| names::is_unit(name) || names::is_counter(name));
    let mut counted: Vec<_> = named.into_iter().map(|column| (column, column.levels(rows).count)).collect();
    counted.retain(|(_, count)| (2..rows.len()).contains(count));
    counted.sort_by_key(|&(column, count)| (!names::is_subject(&column.name), count));
    let is_certain = |&&(column, count): &&(&Column, usize)| {
        let fewest = if names::is_plain_group(&column.name) { FEWEST_UNITS } else { 3 };
        names::is_subject(&column.name) || (names::is_cluster(&column.name) && count >= fewest)
    };
    let unit = counted.iter().find(is_certain).map(|&(column, _)| column);
    Ok(UnitChoice { unit, open: counted.into_iter().map(|(column, _)| column).filter(|_| unit.is_none()).collect() })
}

/// A column that may be the unit of a comparison.
struct Candidate<'a> {
    column: &'a Column,
    levels: Levels,
    /// A level for each label within each group.
    cells: Levels,
}

impl Candidate<'_> {
    /// Whether no label occurs in two groups.
    fn is_nested(&self) -> bool {
        self.levels.count == self.cells.count
    }

    fn has_two_in_each(&self, groups: &Levels) -> bool {
        !groups.at(&self.cells.firsts()).sizes().contains(&1)
    }
}

pub fn for_comparison<'a>(table: &'a Table, inputs: &CompareInputs, rows: &[usize]) -> Result<UnitChoice<'a>> {
    let (y, group) = (table.number_column(&inputs.y)?, table.column(&inputs.group)?);
    if let Some(name) = &inputs.unit {
        return Ok(UnitChoice { unit: stated(table, name)?, open: Vec::new() });
    }
    check_written_out(table)?;
    let (groups, values) = (group.levels(rows), y.numbers(rows));
    let columns = labels(table, &[y, group], rows, |name| names::is_unit(name) || !names::is_setting(name));
    let subjects = columns.iter().filter(|column| names::is_subject(&column.name)).map(|column| column.levels(rows));
    let subjects = subjects.min_by_key(|levels| levels.count).unwrap_or_else(|| Levels::of(rows));
    let (mut likely, mut open) = (Vec::new(), Vec::new());
    for column in columns {
        let levels = column.levels(rows);
        let it = Candidate { column, cells: groups.crossed(&levels), levels };
        let (is_subject, is_named) = (names::is_subject(&column.name), names::is_unit(&column.name));
        // A subject with one row in each group has no replicates, but is what pairs the groups.
        let may_pair = is_subject || (is_named && inputs.paired);
        let repeats = it.cells.count < rows.len() || (may_pair && it.levels.count < rows.len());
        if !repeats || it.levels.count < 2 || (it.cells.count == groups.count && !is_subject) {
            continue;
        }
        let (sizes, is_number) = (it.cells.sizes(), column.kind == ColumnType::Number);
        let is_even = sizes.iter().filter(|&&size| size == sizes[0] && size > 1).count() * 2 > sizes.len();
        // A measured whole number makes cells of all sizes, down to single rows.
        let is_planned = is_named || !is_number || is_even;
        if !is_planned && sizes.iter().filter(|&&size| size == 1).count() * 10 > sizes.len() {
            continue;
        }
        let is_likely = if may_pair || it.is_nested() {
            is_named || it.cells.count >= 2 * groups.count
        } else {
            // Labels that recur in several groups are a block or a covariate, or else units that each group numbers anew.
            let spread = Spread::of(&it, &groups, &subjects, &values);
            let is_block =
                !inputs.paired && spread.own >= 0.1 && (spread.shared < 0.01 || names::is_block(&column.name));
            let has_digit = |&first: &usize| column.cell(rows[first]).contains(|letter: char| letter.is_ascii_digit());
            let is_numbered = match column.kind {
                ColumnType::Number => inputs.paired || replicates::is_serial(column, rows),
                _ => it.levels.firsts().iter().all(has_digit),
            };
            let is_code = is_numbered && it.levels.count >= 3 && !names::may_be_time(&column.name);
            // A rating or a count makes uneven cells too, but has much the same effect in every group.
            let differ = if is_planned { spread.any < 0.1 } else { spread.own < 0.01 && spread.shared >= 0.01 };
            !is_block && (is_named || (is_code && differ))
        };
        if is_likely {
            likely.push(it);
        } else if is_planned && it.levels.count >= 3 {
            open.push(column);
        }
    }
    likely.sort_by_key(|it| (!names::is_subject(&it.column.name), !names::is_unit(&it.column.name), it.cells.count));
    let Some(first) = likely.first() else { return Ok(UnitChoice { unit: None, open }) };
    // A cage is treated as one, so the mice within it are its readings.
    let holds_first = |it: &&Candidate| {
        names::is_unit(&it.column.name)
            && it.has_two_in_each(&groups)
            && (it.is_nested() || first.cells.crossed(&it.cells).count == first.cells.count)
    };
    let coarser = likely.iter().filter(|it| !inputs.paired && it.cells.count < first.cells.count).filter(holds_first);
    let unit = coarser.min_by_key(|it| it.cells.count).unwrap_or(first);
    // A whole number that is constant within each unit, such as its weight, is no rival to it.
    let is_rival = |it: &&Candidate| {
        let describes_first = it.column.kind == ColumnType::Number
            && !names::is_unit(&it.column.name)
            && first.cells.crossed(&it.cells).count == first.cells.count;
        it.column.name == first.column.name || !describes_first
    };
    let rivals: Vec<_> = likely.iter().filter(is_rival).map(|it| it.column).collect();
    Ok(UnitChoice { unit: Some(unit.column), open: if rivals.len() > 1 { rivals } else { Vec::new() } })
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
    /// A subject's rows in a cell count as one.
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

/// A column such as a cage or a batch, of which one side of a contrast has a single value that the other side lacks, so
/// that its effect looks like the group's. With it come those two groups, numbered in order of first appearance.
pub fn confounder<'a>(
    table: &'a Table,
    y: &Column,
    group: &Column,
    rows: &[usize],
    contrasts: &[(usize, usize)],
) -> Option<(&'a Column, usize, usize)> {
    let (groups, own_words) = (group.levels(rows), names::words(&group.name));
    // `treatment_id` or `compound` beside `treatment` only names the groups again.
    let names_groups =
        |word: &String| own_words.contains(word) || ["group", "compound", "molecule"].contains(&word.as_str());
    let is_cluster = |name: &str| names::is_cluster(name) && !names::words(name).iter().any(names_groups);
    labels(table, &[y, group], rows, is_cluster).into_iter().find_map(|column| {
        let mut held = vec![HashSet::new(); groups.count];
        for (&group, label) in groups.codes.iter().zip(column.levels(rows).codes) {
            held[group as usize].insert(label);
        }
        let mut sides = contrasts.iter().flat_map(|&(first, second)| [(first, second), (second, first)]);
        let found = sides.find(|&(own, other)| held[own].len() == 1 && held[own].is_disjoint(&held[other]));
        found.map(|(own, other)| (column, own, other))
    })
}
