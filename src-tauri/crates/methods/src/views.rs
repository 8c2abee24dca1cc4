//! The views of a table that a model can open, and the sightings that record them.
//!
//! A sighting is `KEY/HOW`, where the key comes from the content of a table or a column. Sightings count for every
//! conversation of the data directory.

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use study::{Attachment, Blob, ColumnType, Contract, Exploration, Failure, Result, StorageContext, ViewKind, excerpt};
use verdict::{Column, Table};

use crate::review::Materials;
use crate::tables::{Desk, Explored, Sources, all_rows, names_of, write_csv};

/// All of it was seen.
pub(crate) const WHOLE: &str = "whole";
/// The column was seen beside others.
pub(crate) const BESIDE: &str = "beside";
/// Each of the table's columns was seen alone.
pub(crate) const ALONE: &str = "alone";
/// The rows with the key that follows were seen.
pub(crate) const EXPLORED: &str = "explored";
/// A wide table is known by this many of its columns.
const MOST_KEYED: usize = 300;
const MOST_DESCRIBED: usize = 80;
const LISTED_LABELS: usize = 12;
const HEAD_ROWS: usize = 5;
const VIEW_FILE: &str = "view.csv";
const LARGEST_SEARCHED: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
pub struct ViewRequest {
    pub view: ViewKind,
    pub design: Vec<String>,
    pub target: Option<String>,
    pub unit: Option<String>,
    /// The table's earlier exploration, which settles any later one.
    pub earlier: Option<Exploration>,
}

#[derive(Serialize, Deserialize)]
pub struct Opened {
    /// A blind view with nothing left to shuffle is the whole table.
    pub view: ViewKind,
    pub rows: usize,
    pub design: Vec<String>,
    pub exploration: Option<Exploration>,
    /// How it was made, and what that leaves to test on. It holds names and counts.
    pub account: Vec<String>,
    /// Each column's values, and the first rows.
    pub description: String,
    /// The values of the columns that have few.
    pub labels: Vec<String>,
    pub sightings: Vec<String>,
}

/// The attached tables that have columns in some other file, and the sightings that reading that file comes to.
#[derive(Default, Serialize, Deserialize)]
pub struct Held {
    pub tables: Vec<String>,
    pub sightings: Vec<String>,
}

/// A table as it was attached, with its keys.
pub(crate) struct Known {
    pub table: Table,
    key: u64,
}

pub(crate) fn named(key: u64) -> String {
    format!("seen:{key:016x}")
}

/// The key of a file as it stands, for what is seen of it before any table is made from it.
pub(crate) fn key_of_file(sha256: &str) -> String {
    format!("seen:{}", &sha256[..sha256.len().min(16)])
}

/// The sighting of every table that is ever made from this attachment's file.
pub fn seen_file(attachment: &Attachment) -> String {
    format!("{}/{WHOLE}", key_of_file(attachment.origin()))
}

impl Known {
    pub fn read(sources: &Sources, input: &str) -> Result<Self> {
        let table = sources.clean(input)?;
        Ok(Self { key: verdict::key_of_rows(&table, 0..table.rows()), table })
    }

    pub fn key(&self) -> String {
        named(self.key)
    }

    pub fn keys_of(&self, column: &Column) -> Vec<String> {
        let rows = self.table.rows();
        let within = verdict::key_within(self.key, column, rows);
        verdict::keys_of_column(column, rows).into_iter().chain([within]).map(named).collect()
    }

    /// Its own key, and those by which it is known when columns or rows come and go. Numbers of subjects are no mark.
    pub fn marks(&self) -> Vec<String> {
        let rows = all_rows(&self.table);
        let measured = self.table.columns().iter().take(MOST_KEYED).filter(|it| !it.is_serial(&it.filled(&rows)));
        measured.flat_map(|column| verdict::keys_of_column(column, rows.len())).chain([self.key]).map(named).collect()
    }

    /// With no target named: the last measured quantity that has few gaps, if there is one.
    fn likely_target(&self) -> Result<&Column> {
        let rows = all_rows(&self.table);
        let merit = |column: &&Column| {
            let filled = column.filled(&rows);
            let is_number = column.kind == ColumnType::Number;
            (10 * filled.len() >= 9 * rows.len(), is_number && !column.is_serial(&filled), is_number)
        };
        self.table.columns().iter().max_by_key(merit).ok_or_else(|| Failure::internal("A table has no column."))
    }

    fn numbers(&self, rows: &[usize]) -> HashSet<u64> {
        let cells = self.table.columns().iter().flat_map(|column| rows.iter().map(|&row| column.number(row)));
        cells.filter(|number| number.is_finite()).map(f64::to_bits).collect()
    }
}

pub(crate) fn seen(keys: Vec<String>, how: &str) -> impl Iterator<Item = String> {
    keys.into_iter().map(move |key| format!("{key}/{how}"))
}

/// The tables among some attachments, by their ids, with no study to change them.
fn with_tables<T>(materials: &Materials, all: &[&Attachment], work: impl FnOnce(&Sources) -> Result<T>) -> Result<T> {
    let tables = all.iter().filter(|it| it.profile.table.is_some()).map(|&it| (it.id.clone(), it.clone())).collect();
    let contract = Contract::deserialize(serde_json::json!({"objective": "Look", "capabilities": []}))
        .map_err(Failure::internal)?;
    work(&Sources::of_plan(materials.staging, materials.blobs, &contract, &tables)?)
}

/// The view, and its rows as CSV. `others` are the conversation's other attachments, whose data this one may hold too.
pub fn open(
    materials: &Materials,
    attachment: &Attachment,
    others: &[&Attachment],
    asked: ViewRequest,
) -> Result<(Opened, Blob)> {
    with_tables(materials, &[others, &[attachment]].concat(), |sources| {
        let opened = sources.apart(make, (attachment.id.clone(), asked))?;
        Ok((opened, materials.blobs.put_file(&sources.scratch().join(VIEW_FILE))?))
    })
}

pub(crate) fn make(desk: &Desk, (id, asked): (String, ViewRequest)) -> Result<Opened> {
    let known = Known::read(&desk.sources(), &id)?;
    let (table, name_of) =
        (&known.table, |name: &String| known.table.column_alike(name).map(|column| column.name.clone()));
    let (mut design, mut exploration, mut account) = (Vec::new(), None, Vec::new());
    let (mut sightings, mut whole_rows, changed): (Vec<String>, _, _);
    let kept: HashSet<_> = asked.design.iter().filter_map(|name| name_of(name).ok()).collect();
    let view =
        if asked.view == ViewKind::Blind && kept.len() == table.columns().len() { ViewKind::All } else { asked.view };
    match view {
        ViewKind::All => {
            (sightings, whole_rows, changed) = (seen(known.marks(), WHOLE).collect(), all_rows(table), None);
        }
        ViewKind::Blind => {
            design = asked.design.iter().map(name_of).collect::<Result<_>>()?;
            (sightings, whole_rows) = (seen(known.marks(), ALONE).collect(), Vec::new());
            for name in design.iter().filter(|_| design.len() > 1) {
                sightings.extend(seen(known.keys_of(table.column(name)?), BESIDE));
            }
            changed = Some(verdict::blinded(table, &design, rand::random())?);
            account.extend(layout(table, &design)?);
        }
        ViewKind::Explore => {
            let target =
                asked.target.as_ref().map_or_else(|| known.likely_target().map(|it| it.name.clone()), name_of)?;
            let chosen =
                asked.earlier.unwrap_or(Exploration { target, unit: asked.unit.as_ref().map(name_of).transpose()? });
            let explored = Explored::of(table, &chosen)?;
            sightings = seen(known.marks(), &format!("{EXPLORED}/{}", explored.key)).collect();
            account.extend([explored.reason.clone(), explored.power(table.columns().len() - 1)?]);
            (exploration, changed, whole_rows) = (Some(chosen), Some(table.select(&explored.rows)?), explored.rows);
        }
    }
    whole_rows.truncate(1_000_000);
    if !whole_rows.is_empty() && desk.attachments.len() > 1 {
        sightings.extend(held_among(desk, Some(&id), &known.numbers(&whole_rows))?.sightings);
    }
    let shown = changed.as_ref().unwrap_or(table);
    let file = std::fs::File::create(desk.scratch.join(VIEW_FILE)).storage("write a view")?;
    write_csv(shown, &names_of(shown), &all_rows(shown), file)?;
    Ok(Opened {
        view,
        rows: shown.rows(),
        design,
        exploration,
        account,
        description: describe(shown)?,
        labels: labels(shown),
        sightings,
    })
}

pub fn seen_whole(materials: &Materials, attachment: &Attachment) -> Result<Vec<String>> {
    with_tables(materials, &[attachment], |sources| {
        Ok(seen(sources.apart(marks, attachment.id.clone())?, WHOLE).collect())
    })
}

pub(crate) fn marks(desk: &Desk, id: String) -> Result<Vec<String>> {
    Ok(Known::read(&desk.sources(), &id)?.marks())
}

fn held_among(desk: &Desk, except: Option<&String>, numbers: &HashSet<u64>) -> Result<Held> {
    let (mut names, mut sightings) = (Vec::new(), Vec::new());
    for (id, attachment) in desk.attachments.iter().filter(|(id, _)| Some(*id) != except && !numbers.is_empty()) {
        let known = Known::read(&desk.sources(), id)?;
        let rows = all_rows(&known.table);
        let mut held = verdict::columns_among(&known.table, numbers);
        held.retain(|column| !column.is_serial(&column.filled(&rows)));
        sightings.extend(held.iter().take(MOST_KEYED).flat_map(|column| seen(known.keys_of(column), BESIDE)));
        sightings.extend((held.len() > 1).then(|| format!("{}/{WHOLE}", known.key())));
        names.extend((!held.is_empty()).then(|| attachment.name.clone()));
    }
    Ok(Held { tables: names, sightings })
}

/// As bits.
pub fn numbers_in(text: &str) -> impl Iterator<Item = u64> {
    let pieces = text.split(|it: char| !(it.is_ascii_digit() || ".,-+eE".contains(it)));
    // A comma may part two numbers, or be the decimal mark of one.
    let readings = pieces.flat_map(|piece| piece.split(',').map(str::to_owned).chain([piece.replace(',', ".")]));
    readings.filter_map(|piece| piece.trim_end_matches('.').parse::<f64>().ok()).map(f64::to_bits)
}

pub fn held_in_text(materials: &Materials, tables: &[&Attachment], text: &str) -> Result<Held> {
    with_tables(materials, tables, |sources| sources.apart(among_text, text.to_owned()))
}

pub(crate) fn among_text(desk: &Desk, text: String) -> Result<Held> {
    held_among(desk, None, &numbers_in(&text).collect())
}

pub fn held_in_files(materials: &Materials, tables: &[&Attachment], root: &Path) -> Result<Held> {
    with_tables(materials, tables, |sources| sources.apart(among_files, root.to_owned()))
}

pub(crate) fn among_files(desk: &Desk, root: PathBuf) -> Result<Held> {
    let mut wanted = HashSet::new();
    for id in desk.attachments.keys() {
        let known = Known::read(&desk.sources(), id)?;
        wanted.extend(known.numbers(&all_rows(&known.table)));
    }
    held_among(desk, None, &numbers_in_files(&root, &wanted)?)
}

/// The numbers of a file or a folder in any format, archives included. Of a binary file, only those that are `wanted`.
pub fn numbers_in_files(root: &Path, wanted: &HashSet<u64>) -> Result<HashSet<u64>> {
    let (mut numbers, mut room) = (HashSet::new(), LARGEST_SEARCHED);
    for entry in
        walkdir::WalkDir::new(root).into_iter().flatten().filter(|it| it.file_type().is_file() && !wanted.is_empty())
    {
        let mut content = Vec::new();
        let read = std::fs::File::open(entry.path()).and_then(|file| file.take(room).read_to_end(&mut content));
        room -= read.storage("look through an attachment")? as u64;
        search(&content, 2, wanted, &mut numbers);
    }
    Ok(numbers)
}

fn search(content: &[u8], depth: u32, wanted: &HashSet<u64>, numbers: &mut HashSet<u64>) {
    let mut within = |reader: &mut dyn Read| {
        let mut inner = Vec::new();
        drop(reader.take(LARGEST_SEARCHED / 4).read_to_end(&mut inner));
        search(&inner, depth - 1, wanted, numbers);
    };
    if let Some(mut archive) = zip::ZipArchive::new(std::io::Cursor::new(content)).ok().filter(|_| depth > 0) {
        (0..archive.len().min(200)).for_each(|index| drop(archive.by_index(index).map(|mut it| within(&mut it))));
    } else if content.starts_with(&[0x1f, 0x8b]) && depth > 0 {
        within(&mut flate2::read::MultiGzDecoder::new(content));
    } else if let Ok(text) = std::str::from_utf8(content) {
        numbers.extend(numbers_in(text));
    } else {
        numbers.extend(numbers_in(&String::from_utf8_lossy(content)).filter(|bits| wanted.contains(bits)));
        let binary =
            content.array_windows::<8>().flat_map(|bytes| [u64::from_le_bytes(*bytes), u64::from_be_bytes(*bytes)]);
        numbers.extend(binary.filter(|bits| *bits != 0 && wanted.contains(bits)));
    }
}

fn layout(table: &Table, design: &[String]) -> Result<Option<String>> {
    let columns = design.iter().map(|name| table.column(name)).collect::<Result<Vec<_>>>()?;
    let sizes = verdict::Levels::across(columns, &all_rows(table)).sizes();
    let Some((fewest, most)) = sizes.iter().min().zip(sizes.iter().max()).filter(|_| !design.is_empty()) else {
        return Ok(None);
    };
    let each = if fewest == most { most.to_string() } else { format!("{fewest} to {most}") };
    Ok(Some(format!("The design columns have {} combinations, with {each} rows each.", sizes.len())))
}

fn labels(table: &Table) -> Vec<String> {
    let (rows, mut labels) = (all_rows(table), indexmap::IndexSet::new());
    for column in table.columns().iter().take(MOST_DESCRIBED) {
        let firsts = column.levels(&rows).firsts();
        let is_few = firsts.len() <= 2 * LISTED_LABELS && 2 * firsts.len() <= rows.len();
        labels.extend(firsts.into_iter().filter(|_| is_few).map(|row| excerpt(&column.written(row), 40)));
    }
    labels.into_iter().collect()
}

fn describe(table: &Table) -> Result<String> {
    let (rows, shown) = (all_rows(table), &table.columns()[..table.columns().len().min(MOST_DESCRIBED)]);
    let line = |column: &Column| {
        let filled = column.filled(&rows);
        let (sorted, mut gaps) = (column.sorted(&filled), String::new());
        let levels = column.levels(&sorted);
        let cell = |position: usize| excerpt(&column.written(sorted[position]), 40);
        if filled.len() < rows.len() {
            gaps = format!("; {} missing", rows.len() - filled.len());
        }
        let values = if levels.count > LISTED_LABELS && matches!(column.kind, ColumnType::Number | ColumnType::Datetime)
        {
            let [least, lower, median, upper, most] = [0, 1, 2, 3, 4].map(|quarter| {
                // As R and NumPy interpolate, so that the model's own figures agree with these.
                let place = (sorted.len() - 1) * quarter;
                let [below, above] = [place / 4, place.div_ceil(4)].map(|at| column.number(sorted[at]));
                let between = below + (above - below) * (place % 4) as f64 / 4.0;
                let is_between = column.kind == ColumnType::Number && between > below;
                if is_between { study::with_digits(between, 6) } else { cell(place / 4) }
            });
            format!("min {least}, quartiles {lower}, {median}, {upper}, max {most}")
        } else {
            let counted = levels.firsts().into_iter().zip(levels.sizes()).take(LISTED_LABELS);
            let listed: Vec<_> = counted.map(|(first, size)| format!("{} ({size})", cell(first))).collect();
            listed.join(", ") + if levels.count > LISTED_LABELS { ", …" } else { "" }
        };
        format!("- {}: {} distinct values{gaps}: {values}\n", excerpt(&column.name, 80), levels.count)
    };
    let (mut head, names) = (Vec::new(), Vec::from_iter(shown.iter().map(|column| &column.name)));
    write_csv(table, &names, &rows[..rows.len().min(HEAD_ROWS)], &mut head)?;
    let head: String = String::from_utf8_lossy(&head).lines().map(|line| excerpt(line, 500) + "\n").collect();
    Ok(format!("{}The first rows:\n{head}", shown.iter().map(line).collect::<String>()))
}
