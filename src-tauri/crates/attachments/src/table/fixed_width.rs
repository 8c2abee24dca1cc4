//! Columns that are aligned with spaces, and whose cells may hold spaces or be empty.

use std::collections::HashSet;

use csv::ByteRecord;

use super::cell::{at, is_typed};
use super::header::is_word;
use super::names::join_units;
use super::problem::Parsed;
use super::source::{Batch, Batcher, HEAD_ROWS, Sink};

/// The characters at which lines are cut, if the text's longest paragraph has such columns and splitting it at spaces
/// would give uneven rows, or put cells under other names.
pub fn find(start: &[u8]) -> Option<Vec<usize>> {
    let text = String::from_utf8_lossy(start);
    let lines: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).take(HEAD_ROWS).collect();
    let lines = lines.split(|line| line.trim().is_empty()).max_by_key(|paragraph| paragraph.len())?;
    let lengths: HashSet<_> = lines.iter().skip(1).map(|line| line.split_whitespace().count()).collect();
    if lines.len() < 4 || lines.iter().any(|line| line.contains(['\t', '"', '#'])) {
        return None;
    }
    let mut is_used = Vec::new();
    for (place, character) in lines.iter().flat_map(|line| line.trim_end().chars().enumerate()) {
        is_used.resize(is_used.len().max(place + 1), false);
        is_used[place] |= !character.is_whitespace();
    }
    // One space may be inside a cell of every line.
    let used: Vec<_> = (0..is_used.len()).filter(|&place| is_used[place]).collect();
    // A rule below the header shows where a single one parts two columns.
    let is_ruled = lines[1].chars().all(|character| "-= ".contains(character));
    let gaps = used.windows(2).filter(|it| it[1] - it[0] > if is_ruled { 1 } else { 2 });
    let cuts: Vec<_> = gaps.map(|it| it[0].midpoint(it[1])).collect();
    let rows: Vec<_> = lines[1..].iter().map(|line| cut(line, &cuts)).collect();
    if let [length] = Vec::from_iter(lengths)[..] {
        let mut words = ByteRecord::from_iter(lines[0].split_whitespace());
        join_units(&mut words);
        let names_each = cut(lines[0], &cuts).iter().all(is_word);
        if !names_each || words.len() <= length || cuts.len() + 1 < length {
            return None;
        }
    }
    let is_of_values = |column| rows.iter().filter(|row| is_typed(at(row, column))).count() * 2 > rows.len();
    let holds_two_values = |cell: &[u8]| {
        let mut parts = cell.split(|&byte| byte == b' ').filter(|part| !part.is_empty());
        parts.clone().count() > 1 && parts.all(is_typed) && !is_typed(cell)
    };
    // A header that is out of line bridges the gap between two columns.
    let is_bridged = |column| rows.iter().all(|row| at(row, column).windows(2).any(|pair| pair == b"  "));
    let is_table = !cuts.is_empty() && !(0..=cuts.len()).any(is_bridged) && (0..=cuts.len()).any(is_of_values);
    (is_table && !rows.iter().flatten().any(holds_two_values)).then_some(cuts)
}

/// A line that runs across a cut stays one cell, and so is never taken for a row.
fn cut(line: &str, cuts: &[usize]) -> ByteRecord {
    let characters: Vec<_> = line.chars().collect();
    if cuts.iter().any(|&place| characters.get(place).is_some_and(|character| !character.is_whitespace())) {
        return ByteRecord::from(vec![line]);
    }
    let edges: Vec<_> = [&[0], cuts, &[usize::MAX]].concat().iter().map(|&it| it.min(characters.len())).collect();
    edges.windows(2).map(|edge| String::from_iter(&characters[edge[0]..edge[1]]).trim().to_owned()).collect()
}

/// `lines` yields each line as one cell.
pub fn scan(lines: impl FnOnce(Sink) -> Parsed<()>, cuts: &[usize], sink: Sink) -> Parsed<()> {
    let (mut batcher, mut is_wanted) = (Batcher::new(sink), true);
    lines(&mut |batch: Batch| {
        batch.each_row(|line, cells| {
            is_wanted = batcher.push(line, cut(&String::from_utf8_lossy(cells.as_slice()), cuts))?;
            Ok(is_wanted)
        })?;
        Ok(is_wanted)
    })?;
    if is_wanted { batcher.flush().map(drop) } else { Ok(()) }
}
