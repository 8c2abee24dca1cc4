//! Reads Weka's ARFF: a list of attributes, and then rows with commas, in which a bare `?` is missing.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use study::TableOptions;

use super::content;
use super::problem::{Parsed, Problem};
use super::source::{Batcher, Shape, Sink, Source, check_width};
use super::text::{MAX_RECORD_BYTES, Text, Unmarked};

pub fn open(path: &Path, options: &TableOptions) -> Parsed<Source> {
    let text =
        Text::open(path, options, Unmarked::Detect)?.ok_or_else(|| Problem::damaged("it is not text").or_as_file())?;
    let (mut columns, mut data_line) = (Vec::new(), u64::MAX);
    each_line(&text, |number, line| {
        let (keyword, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        match &*keyword.to_lowercase() {
            "@relation" => {}
            "@data" => data_line = number,
            "@attribute" => {
                let (name, kind) = value(rest, char::is_whitespace).ok_or_else(|| odd(number, "has an open quote"))?;
                let kind = kind.trim().to_lowercase();
                if kind.starts_with("relational") {
                    return Err(odd(number, "declares a table inside a cell"));
                }
                // The values of a nominal attribute are labels, even where they are digits.
                columns.push((name, kind.starts_with('{') || kind.starts_with("string")));
                check_width(columns.len())?;
            }
            _ => return Err(odd(number, "is not a declaration of ARFF")),
        }
        Ok(data_line == u64::MAX)
    })?;
    let (width, notes) = (columns.len(), Vec::from_iter(text.note()));
    let scan = Box::new(move |sink: Sink| {
        let (mut batcher, mut is_wanted) = (Batcher::new(sink), true);
        each_line(&text, |number, line| {
            if number > data_line {
                let cells = row(line).filter(|cells| cells.len() == width && !line.starts_with('{'));
                let cells = cells.ok_or_else(|| odd(number, "is sparse, weighted or of the wrong length"))?;
                is_wanted = batcher.push(number, cells.into())?;
            }
            Ok(is_wanted)
        })?;
        if is_wanted { batcher.flush().map(drop) } else { Ok(()) }
    });
    Ok(Source::new("ARFF", Shape::Records(columns), notes, scan))
}

fn odd(line: u64, fault: &str) -> Problem {
    Problem::unreadable(format!("Line {line} {fault}."), "Export the table as CSV.").or_as_file()
}

/// Passes over empty lines and comments.
fn each_line(text: &Text, mut visit: impl FnMut(u64, &str) -> Parsed<bool>) -> Parsed<()> {
    let (mut reader, mut line) = (BufReader::new(text.reader()?), String::new());
    for number in 1.. {
        line.clear();
        match reader.by_ref().take(MAX_RECORD_BYTES as u64 + 1).read_line(&mut line).map_err(content::failed)? {
            0 => break,
            length if length > MAX_RECORD_BYTES => {
                return Err(Problem::limit(format!("Line {number} is past the limit of 16 MiB.")));
            }
            _ if line.trim().is_empty() || line.trim_start().starts_with('%') || visit(number, line.trim())? => {}
            _ => break,
        }
    }
    Ok(())
}

fn row(mut rest: &str) -> Option<Vec<String>> {
    let mut cells = Vec::new();
    loop {
        let is_bare_mark = rest.trim_start().starts_with('?');
        let (cell, after) = value(rest, |character| matches!(character, ',' | '%'))?;
        cells.push(if is_bare_mark && cell == "?" { String::new() } else { cell });
        match after.trim_start().split_at_checked(1) {
            Some((",", more)) => rest = more,
            Some(("%", _)) => return Some(cells),
            _ => return after.trim().is_empty().then_some(cells),
        }
    }
}

/// The first value, in quotes or up to a character that `ends` it, and what follows it.
fn value(text: &str, ends: fn(char) -> bool) -> Option<(String, &str)> {
    let text = text.trim_start();
    let Some(quote) = text.chars().next().filter(|first| matches!(first, '\'' | '"')) else {
        let (bare, rest) = text.split_at(text.find(ends).unwrap_or(text.len()));
        return Some((bare.trim_end().to_owned(), rest));
    };
    let (mut characters, mut value) = (text[1..].chars(), String::new());
    loop {
        value.push(match characters.next()? {
            character if character == quote => return Some((value, characters.as_str())),
            '\\' => match characters.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                other => other,
            },
            character => character,
        });
    }
}
