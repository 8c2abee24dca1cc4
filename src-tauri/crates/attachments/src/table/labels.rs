//! What a statistics package's file says of its columns, as entries for the codebook.

use indexmap::IndexMap;
use study::{Label, Meaning, Role};

use super::cell::{at, with_visible_controls};
use super::problem::shortened;
use super::reading::Column;
use super::survey::Survey;

const LONGEST_LABEL: usize = 200;
/// A longer list, such as one of all diagnoses, would swamp a contract.
const MOST_LEVELS: usize = 200;

fn shown(text: &str) -> Option<String> {
    Some(with_visible_controls(&shortened(text.trim().as_bytes(), LONGEST_LABEL))).filter(|text| !text.is_empty())
}

/// `levels` are codes with their labels.
pub fn declared<'a>(label: &str, units: &str, levels: impl IntoIterator<Item = (String, &'a str)>) -> Meaning {
    let levels: IndexMap<_, _> = levels.into_iter().filter_map(|(code, label)| Some((code, shown(label)?))).collect();
    let levels = if levels.len() > MOST_LEVELS { IndexMap::new() } else { levels };
    // Two codes with one label must not look like one.
    let told_apart = |(code, label): (&String, &String)| {
        let is_shared = levels.values().filter(|other| *other == label).count() > 1;
        (code.clone(), Label::Text(if is_shared { format!("{label} ({code})") } else { label.clone() }))
    };
    let levels = levels.iter().map(told_apart).collect();
    Meaning { label: shown(label), units: shown(units), levels, ..Meaning::default() }
}

/// A column is a category if each of its values has a label. A scale often has labels for its ends alone.
pub fn meaning(declared: &Meaning, column: &Column, survey: &Survey) -> Option<Meaning> {
    let cells = survey.sample.iter().map(|row| String::from_utf8_lossy(at(&row.cells, column.index)));
    let has_a_label = |cell: &str| declared.levels.keys().any(|code| Label::Text(code.clone()).has_value_of(cell));
    let is_category =
        !declared.levels.is_empty() && cells.filter(|cell| !cell.is_empty()).all(|cell| has_a_label(&cell));
    Some(Meaning { role: is_category.then_some(Role::Category), ..declared.clone() })
        .filter(|it| *it != Meaning::default())
}

/// A float as a cell. A whole number has no point, since these formats store codes and counts as floats too.
pub fn number_text(number: f64) -> String {
    match number {
        _ if number.is_nan() => String::new(),
        _ if number.fract() == 0.0 && number.abs() < 1e15 => (number + 0.0).to_string(),
        _ => format!("{number:?}"),
    }
}
