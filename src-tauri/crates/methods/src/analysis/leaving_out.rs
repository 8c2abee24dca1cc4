//! Whether one unit decides a small study's tests. A model has a fuller set of alternatives of its own.

use indexmap::IndexMap;
use serde_json::{Value, json};
use study::{Result, with_digits};
use verdict::{Levels, Table};

use super::chances::chances_in;
use crate::tables::all_rows;

/// With fewer, any one unit decides. With more, one hardly can, and the reruns would be felt.
const UNITS: std::ops::RangeInclusive<usize> = 6..=60;
const LEVEL: f64 = 0.05;
const MOST_TOLD: usize = 3;

/// Adds `robustness` to the result, and returns it in words. `solve` gives the result for another table.
pub(super) fn vary(table: &Table, result: &mut Value, solve: impl Fn(&Table) -> Result<Value>) -> Result<Vec<String>> {
    let (rows, chances) = (all_rows(table), chances_in(result));
    let unit = result["unit"].as_str().and_then(|name| table.column(name).ok());
    let units = unit.map_or_else(|| Levels::distinct(rows.len()), |unit| unit.levels(&rows));
    if chances.is_empty() || !UNITS.contains(&units.count) {
        return Ok(Vec::new());
    }
    let mut overturning = vec![Vec::new(); chances.len()];
    for (code, first) in units.firsts().into_iter().enumerate() {
        let others: Vec<_> = rows.iter().copied().filter(|&row| units.codes[row] as usize != code).collect();
        // Without a unit that is a whole group, or half of one, there is no such test to hold against.
        let Ok(again) = solve(&table.select(&others)?) else { continue };
        let name = match unit {
            Some(unit) => format!("without {} {}", unit.name, unit.written(first)),
            None => format!("without row {}", table.row_number(first)),
        };
        let again: IndexMap<_, _> = chances_in(&again).into_iter().map(|it| (it.name, it.p)).collect();
        for (chance, found) in chances.iter().zip(&mut overturning) {
            let changed = again.get(&chance.name).filter(|&&p| (p < LEVEL) != (chance.p < LEVEL));
            found.extend(changed.map(|&p| (name.clone(), p)));
        }
    }
    let alternative = format!("without each of the {} units in turn", units.count);
    let changed = || chances.iter().zip(&overturning).filter(|(_, found)| !found.is_empty());
    let mut words = vec![match changed().next() {
        Some(_) => format!("The analysis was run again {alternative}."),
        None => format!("The analysis was run again {alternative}, and each conclusion at the 5% level held."),
    }];
    words.extend(changed().take(MOST_TOLD).map(|(chance, found)| {
        let ((name, p), before) = (&found[0], with_digits(chance.p, 2));
        let (count, after) = (found.len(), with_digits(*p, 2));
        format!("The conclusion on {} changes in {count} of them: {name}, p is {after} and not {before}.", chance.name)
    }));
    let listed =
        |found: &[(String, f64)]| Value::from_iter(found.iter().map(|(name, p)| json!({"name": name, "p": p})));
    let tests: IndexMap<_, _> =
        changed().map(|(chance, found)| (chance.path.join("."), json!({"overturned_by": listed(found)}))).collect();
    result["robustness"] = json!({"alternatives": [alternative], "tests": tests});
    Ok(words)
}
