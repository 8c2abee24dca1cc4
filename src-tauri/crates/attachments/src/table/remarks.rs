//! The titles above a table and the footnotes below it. They are left out, and quoted, since they may say what the
//! numbers mean.

use csv::ByteRecord;
use study::Separator;

use super::cell::{at, filled, is_blank, is_typed, trim};
use super::header::is_word;
use super::problem::{Parsed, shortened};
use super::rows::RowFilter;
use super::source::{HEAD_ROWS, Row, Shape, Source, is_set_off};

/// How much of the words above a table is quoted, and again of those below it.
const QUOTED_CHARACTERS: usize = 500;
/// Fewer words, such as `Old Mill`, may be the label of a row whose values are lacking.
const FEWEST_WORDS: usize = 3;

/// A line that is text for people.
pub struct Words {
    text: String,
    words: usize,
    numbers: usize,
    /// It has a colon or an equals sign, as settings and legends do.
    explains: bool,
}

impl Words {
    /// `None` if it may be a row of some table.
    pub fn of(cells: &ByteRecord, rows: &RowFilter) -> Option<Self> {
        let parts: Vec<_> = cells.iter().filter(|cell| !trim(cell).is_empty()).collect();
        let text = match rows.shape {
            Shape::Lines(Some(Separator::Whitespace)) => parts.join(&b' '),
            // A sentence's own commas have a space after them.
            Shape::Lines(Some(separator)) if parts.iter().skip(1).all(|part| part.starts_with(b" ")) => {
                parts.join(&super::text::delimiter(Some(separator)))
            }
            _ if parts.len() == 1 => parts[0].to_vec(),
            _ => return None,
        };
        let text = shortened(trim(&text), QUOTED_CHARACTERS);
        let tokens = text.split([' ', '\t', '\n', ',', ';', '|']).filter(|it| it.contains(char::is_alphanumeric));
        let (numbers, words): (Vec<_>, Vec<_>) = tokens.partition(|token| is_typed(token.as_bytes()));
        let (words, numbers) = (words.len(), numbers.len());
        let explains = text.contains(": ") || text.contains('=') || text.ends_with(':');
        let is_like_a_row = numbers > 0 && words + numbers == rows.width && !explains;
        (words > 0 && words >= numbers && !is_like_a_row).then_some(Self { text, words, numbers, explains })
    }

    pub fn is_sentence(&self) -> bool {
        self.words > self.numbers && (self.words >= FEWEST_WORDS || self.explains)
    }
}

/// The words of some lines, for a note.
#[derive(Default)]
pub struct Quotation(String);

impl Quotation {
    pub fn add(&mut self, cells: &ByteRecord, rows: &RowFilter) {
        if let Some(words) = (!self.is_full()).then(|| Words::of(cells, rows)).flatten() {
            self.0.extend((!self.0.is_empty()).then_some(" / "));
            self.0.push_str(&words.text);
        }
    }

    fn is_full(&self) -> bool {
        self.0.chars().count() > QUOTED_CHARACTERS
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `start` is the note without its full stop.
    pub fn after(&self, start: &str) -> String {
        match self.is_empty() {
            true => format!("{start}."),
            false => format!("{start}. It says: {:?}.", shortened(self.0.as_bytes(), QUOTED_CHARACTERS)),
        }
    }
}

/// What the first rows show of a column.
#[derive(Default, Clone)]
struct Usual {
    values: usize,
    labels: usize,
    most_words: usize,
    has_colons: bool,
}

fn words_in(cell: &[u8]) -> usize {
    cell.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).count()
}

fn has_colon(cell: &[u8]) -> bool {
    cell.contains(&b':') || cell.contains(&b'=')
}

/// Whether a line is words that no row of this table would be, however many of its cells were lacking.
fn is_footnote(cells: &ByteRecord, rows: &RowFilter, usual: &[Usual]) -> bool {
    let Some(line) = Words::of(cells, rows).filter(Words::is_sentence) else { return false };
    if matches!(rows.shape, Shape::Lines(Some(Separator::Whitespace))) {
        let mut of_values = usual.iter().enumerate().filter(|(_, usual)| usual.values > usual.labels);
        let misfits = of_values.clone().any(|(column, _)| is_word(at(cells, column)));
        let fits = of_values.any(|(column, _)| is_typed(at(cells, column))) && cells.len() == rows.width;
        return misfits && !fits;
    }
    let Some(column) = (0..cells.len()).find(|&column| !at(cells, column).is_empty()) else { return false };
    let (cell, usual) = (at(cells, column), usual.get(column).cloned().unwrap_or_default());
    let is_longer = line.words >= FEWEST_WORDS && words_in(cell) > usual.most_words + 1;
    let has_own_colon = line.explains && has_colon(cell) && !usual.has_colons;
    (is_longer || has_own_colon) && !cells.iter().any(is_typed)
}

/// Ends the table above the footnotes that follow its last row after an empty line. Returns the note on them.
pub fn cut_off(source: &Source, rows: &mut RowFilter) -> Parsed<Option<String>> {
    let (mut usual, mut seen, mut line_above) = (Vec::<Usual>::new(), 0, 0);
    let mut footnotes: Option<(u64, Quotation)> = None;
    (source.scan)(&mut |batch| {
        batch
            .each_row(|line, cells| {
                if line < rows.first_row || is_blank(cells) {
                    return Ok(true);
                }
                let stands_apart = seen > 0 && is_set_off(line, line_above);
                let is_of_lines = matches!(rows.shape, Shape::Lines(_));
                line_above = line + memchr::memchr_iter(b'\n', cells.as_slice()).filter(|_| is_of_lines).count() as u64;
                let is_comment = rows.is_comment(cells);
                if (stands_apart || footnotes.is_some()) && (is_comment || is_footnote(cells, rows, &usual)) {
                    footnotes.get_or_insert_with(|| (line, Quotation::default())).1.add(cells, rows);
                    return Ok(true);
                }
                footnotes = None;
                if seen < HEAD_ROWS && !is_comment && filled(cells) > 1 {
                    seen += 1;
                    usual.resize(usual.len().max(cells.len()), Usual::default());
                    for (cell, usual) in cells.iter().zip(&mut usual) {
                        usual.values += usize::from(is_typed(cell));
                        usual.labels += usize::from(is_word(cell));
                        usual.most_words = usual.most_words.max(words_in(cell));
                        usual.has_colons |=
                            is_word(cell) && has_colon(cell) && cell.iter().any(u8::is_ascii_alphabetic);
                    }
                }
                Ok(true)
            })
            .map(|()| true)
    })?;
    Ok(footnotes.map(|(line, said)| {
        rows.last_row = line - 1;
        said.after(&format!("Left out: the text below the table, from line {line}"))
    }))
}

/// The words below the last row that was chosen.
pub fn below(source: &Source, rows: &RowFilter) -> Quotation {
    let mut said = Quotation::default();
    // The last row may have been chosen because what follows it cannot be read.
    let _ = (source.scan)(&mut |batch| {
        if batch.last_filled_line() > rows.last_row {
            batch.each_row(|line, cells| {
                if line > rows.last_row {
                    said.add(cells, rows);
                }
                Ok(!said.is_full())
            })?;
        }
        Ok(!said.is_full())
    });
    said
}

/// The note on the lines before `start`, where the header or else the data is.
pub fn above(source: &Source, rows: &RowFilter, start: u64) -> Parsed<Option<String>> {
    let (mut said, mut last, mut has_ended) = (Quotation::default(), None, false);
    (source.scan)(&mut |batch| {
        batch.each_row(|line, cells| {
            has_ended = line >= start;
            if !has_ended && !is_blank(cells) && !is_separator_hint(line, cells) {
                said.add(cells, rows);
                last = Some(line);
            }
            Ok(!has_ended)
        })?;
        Ok(!has_ended)
    })?;
    Ok(last.map(|line| said.after(&format!("Left out: the text above the table, up to line {line}"))))
}

/// Excel takes the separator from a first line like `sep=;`.
pub fn is_separator_hint(line: u64, cells: &ByteRecord) -> bool {
    line == 1 && cells.get(0).is_some_and(|cell| cell.starts_with(b"sep=") && cell.len() <= 5)
}

/// Whether a table that ends in this row is worth searching for footnotes.
pub fn may_be_a_footnote(row: &Row, rows: &RowFilter) -> bool {
    Words::of(&row.cells, rows).is_some()
}
