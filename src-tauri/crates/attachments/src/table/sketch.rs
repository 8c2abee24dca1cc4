//! A grid as a model may see it before it chooses a method: titles, headers and the labels of rows, and of each value
//! only how it is written.

use csv::ByteRecord;
use serde::{Deserialize, Serialize};
use study::{Result, Separator};

use super::cell::{Cell, classify, filled, is_typed};
use super::grid::{GridBlock, Original, cut_as, search, shown, with_grid};
use super::header::is_word;
use super::range::column_letters;
use super::source::is_set_off;

const MOST_LINES: usize = 150;
const MOST_CELLS: usize = 26;
/// Of rows that follow one another and are equally long, so many are shown, and then the last.
const FIRST_OF_A_RUN: usize = 4;

#[derive(Serialize, Deserialize)]
pub struct Sketch {
    pub separator: Option<Separator>,
    pub sheet: Option<String>,
    pub sheets: Vec<String>,
    pub blocks: Vec<GridBlock>,
    pub text: String,
    /// The lines whose cells it shows as they are.
    pub open_lines: Vec<u64>,
}

/// Each number becomes `#`, without its sign. Digits that follow a letter, as in `A450`, are part of a name.
pub fn without_numbers(text: &str) -> String {
    let (mut masked, mut is_in_a_name) = (String::new(), false);
    for character in text.chars() {
        let is_exponent = matches!(character, 'e' | 'E') && masked.ends_with('#');
        is_in_a_name = (character.is_alphabetic() && !is_exponent) || (is_in_a_name && character.is_numeric());
        if !character.is_numeric() || is_in_a_name {
            masked.push(character);
        } else if !masked.ends_with('#') {
            if masked.strip_suffix(['-', '−']).is_some_and(|before| !before.ends_with('#')) {
                masked.pop();
            }
            masked.push('#');
        }
    }
    masked
}

fn masked(cells: &ByteRecord) -> Vec<String> {
    let label = cells.iter().position(|cell| !shown(cell).is_empty());
    let mask = |(index, cell): (usize, &[u8])| match classify(cell) {
        Cell::Boolean(_) => "boolean".to_owned(),
        _ if is_word(cell) && Some(index) != label => "text".to_owned(),
        _ => without_numbers(&shown(cell)),
    };
    cells.iter().take(MOST_CELLS).enumerate().map(mask).collect()
}

pub fn sketch((path, name, options): Original) -> Result<Sketch> {
    with_grid(&path, &name, &options, |source| {
        let searched = search(source, |_, _| ())?;
        let (mut lines, mut open_lines) = (Vec::<String>::new(), Vec::new());
        let (mut above, mut in_run, mut widest) = ((0, 0), 0, 0);
        search(source, |line, cells| {
            let width = if filled(cells) == 1 { 1 } else { cells.len() };
            let is_header = searched.is_header(line);
            let goes_on = !is_set_off(line, above.0) && !is_header && (width == above.1 || searched.is_data(line));
            (in_run, above) = (if goes_on { in_run + 1 } else { 0 }, (line, width));
            // A title is all that tells one block from another.
            let is_brief = in_run > FIRST_OF_A_RUN && !(width == 1 && searched.is_header(line + 1));
            if is_brief && in_run > FIRST_OF_A_RUN + 1 && lines.len() < MOST_LINES {
                lines.pop();
            }
            if lines.len() >= MOST_LINES {
                return;
            }
            let is_of_words = in_run < 3 && !cells.iter().any(is_typed);
            let texts = match (is_header, is_of_words) {
                (true, _) => cells.iter().take(MOST_CELLS).map(shown).collect(),
                (_, true) => cells.iter().take(MOST_CELLS).map(|cell| without_numbers(&shown(cell))).collect(),
                _ => masked(cells),
            };
            open_lines.extend((is_header || is_of_words).then_some(line));
            widest = widest.max(cells.len());
            let gap = if is_brief && in_run > FIRST_OF_A_RUN + 1 { "…\n" } else { "" };
            lines.push(format!("{gap}{line}: {}", texts.join(" | ")));
        })?;
        let is_cut = lines.len() >= MOST_LINES || !searched.is_all;
        let text = format!(
            "The columns are A to {}, and up to {MOST_CELLS} are shown.\n{}{}",
            column_letters(widest.max(1) - 1),
            lines.join("\n"),
            if is_cut { "\nMore lines follow." } else { "" }
        );
        let (separator, sheet) = cut_as(source);
        Ok(Sketch { separator, sheet, sheets: source.sheets.clone(), blocks: searched.offered(), text, open_lines })
    })
}
