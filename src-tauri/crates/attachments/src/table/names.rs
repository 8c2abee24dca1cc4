//! Makes the cells of a header into the columns' names.

use std::collections::{HashMap, HashSet};

use csv::ByteRecord;
use study::column_key;

use super::cell::{at, is_typed, tidy, trim};

pub fn numbered(index: usize) -> String {
    format!("column_{}", index + 1)
}

/// A name is one line of text.
pub fn name_from(cell: &[u8]) -> String {
    let tidied = tidy(trim(cell));
    let text = String::from_utf8_lossy(&tidied);
    let lines = text
        .split(|it: char| it.is_control() || matches!(it, '\u{fffe}' | '\u{ffff}'))
        .map(str::trim)
        .filter(|line| !line.is_empty());
    lines.collect::<Vec<_>>().join(" ")
}

/// Splitting at spaces tears `time (s)` in two.
pub fn join_units(cells: &mut ByteRecord) {
    let mut names: Vec<Vec<u8>> = Vec::new();
    for cell in cells.iter() {
        match (names.last_mut(), cell) {
            (Some(name), [b'(', .., b')'] | [b'[', .., b']']) => name.extend([b" ", cell].concat()),
            _ => names.push(cell.to_vec()),
        }
    }
    *cells = ByteRecord::from(names);
}

/// Where names repeat or the first is lacking, and the row above them tells them apart, each gets its group's name
/// before it. A group's name stands above its first column or above all. Returns whether it did so.
pub fn add_groups(names: &mut [String], above: &ByteRecord) -> bool {
    let has_repeats = |names: &[String]| {
        let mut seen = HashSet::new();
        !names.iter().all(|name| name.is_empty() || seen.insert(name))
    };
    let mut group = String::new();
    let in_group = |(index, name): (usize, &String)| {
        if !at(above, index).is_empty() {
            group = name_from(at(above, index));
        }
        // A cell that is merged downwards is in both rows.
        if group == *name { name.clone() } else { format!("{group} {name}").trim().to_owned() }
    };
    let grouped: Vec<_> = names.iter().enumerate().map(in_group).collect();
    // Groups start at the second column and leave gaps, and titles and settings do not do both.
    let is_setting = |cell: &[u8]| is_typed(cell) || trim(cell).ends_with(b":");
    let has_groups = !at(above, 1).is_empty()
        && (2..names.len()).any(|index| at(above, index).is_empty())
        && (2..above.len()).any(|index| !at(above, index).is_empty())
        && !above.iter().any(is_setting);
    let lacks_first = names.first().is_some_and(String::is_empty);
    let helps = (has_repeats(names) || (lacks_first && has_groups)) && !has_repeats(&grouped);
    if helps {
        names.clone_from_slice(&grouped);
    }
    helps
}

/// Returns how many names got a number after them.
pub fn make_unique(names: &mut [String]) -> usize {
    let unnamed = (0..names.len()).filter(|&index| names[index].is_empty()).map(numbered);
    let mut taken: HashSet<_> = names.iter().map(|name| column_key(name)).chain(unnamed.clone()).collect();
    let (mut seen, mut renamed): (HashSet<_>, _) = (unnamed.collect(), 0);
    let mut counts = HashMap::new();
    for name in names.iter_mut().filter(|name| !name.is_empty()) {
        if seen.insert(name.clone()) {
            continue;
        }
        let count = counts.entry(name.clone()).or_insert(1);
        *name = loop {
            *count += 1;
            let candidate = format!("{name}_{count}");
            if taken.insert(column_key(&candidate)) {
                break candidate;
            }
        };
        renamed += 1;
    }
    renamed
}
