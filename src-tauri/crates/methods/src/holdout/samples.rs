//! Files as samples. A file follows its row, under a name that is the hash of its content and so says nothing.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use jobs::Input;
use rayon::prelude::*;
use sha2::{Digest, Sha256};
use study::{ColumnType, Holdout, JobInput, Result, StorageContext, invalid_field};
use verdict::{Array, Column, Levels, Table};

use super::sketches::sketch;
use crate::tables::{Desk, Sources, looks};

/// The folder under `inputs/` in which a job finds its rows' files.
pub(crate) const FOLDER: &str = "sample.files";
/// The column of a table that is made from class folders.
const FILE_COLUMN: &str = "file";
/// Predictions travel as text, which bounds how many numbers one part of the table may hold.
const MOST_TARGET_NUMBERS: usize = 100_000_000;
const ACTION: &str = "read the files that the table names";

#[derive(Default)]
pub(crate) struct Samples {
    /// The columns that name files, as the user wrote them.
    pub columns: Vec<Column>,
    /// The inputs that hold those files.
    pub folders: Vec<String>,
    /// Each cell that jobs see, and the file that it stands for.
    files: HashMap<String, PathBuf>,
}

/// A folder's files by their paths within it, without hidden ones.
fn listing(root: &Path) -> Result<Vec<String>> {
    let is_shown = |entry: &walkdir::DirEntry| {
        !entry.file_name().to_string_lossy().starts_with('.') && entry.file_name() != "Thumbs.db"
    };
    let mut paths = Vec::new();
    for entry in walkdir::WalkDir::new(root).min_depth(1).sort_by_file_name().into_iter().filter_entry(is_shown) {
        let entry = entry.storage(ACTION)?;
        let path = entry.path().strip_prefix(root).ok().and_then(Path::to_str);
        paths.extend(path.filter(|_| entry.file_type().is_file()).map(|path| path.replace('\\', "/")));
    }
    Ok(paths)
}

/// The holdout's table, what was done to it, and its name among looks. A folder gives a row for each file, whose class is the name of the folder that holds it.
pub(crate) fn table_of(sources: &Sources, holdout: &Holdout) -> Result<(Table, Vec<String>, String)> {
    if sources.attachments[holdout.input.as_str()].profile.bundle.is_none() {
        let clean = sources.clean(&holdout.input)?;
        let fingerprint = looks::of_table(&clean);
        return sources.cases(&holdout.input, clean).map(|(table, notes)| (table, notes, fingerprint));
    }
    let target = &holdout.target.names()[0];
    let mut table = Table::new([(FILE_COLUMN, ColumnType::Text), (target, ColumnType::Text)]);
    for path in listing(&sources.folder(&holdout.input)?)? {
        path.rsplit('/').nth(1).map_or(Ok(()), |class| table.push_row([&path, class]))?;
    }
    if table.rows() == 0 || target == FILE_COLUMN {
        let hint = "Give it a folder of files for each class, and a target such as \"class\". Or attach a table that names the files.";
        return Err(invalid_field("holdout.input", "it is neither a table nor a set of class folders", hint));
    }
    let note = format!("Each of the {} files is a row, and its \"{target}\" is the name of its folder.", table.rows());
    let fingerprint = looks::of_table(&table);
    Ok((table, vec![note], fingerprint))
}

/// Finds a file by its path, by the end of a longer path, by its name, by its name without the ending, or by its number.
struct Index(HashMap<String, Option<(usize, PathBuf)>>);

impl Index {
    fn of(roots: &[PathBuf]) -> Result<Self> {
        let mut paths = HashMap::new();
        let mut short = HashMap::new();
        let mut unpadded = HashMap::new();
        for (folder, root) in roots.iter().enumerate() {
            for path in listing(root)? {
                let (name, file) = (path.rsplit('/').next().unwrap_or(&path), Some((folder, root.join(&path))));
                // A key that two files share finds neither.
                for key in [Some(name), name.rsplit_once('.').map(|(stem, _)| stem)].into_iter().flatten() {
                    short.entry(key.to_owned()).and_modify(|found| *found = None).or_insert(file.clone());
                }
                if let Some(number) = name.split('.').next().and_then(|stem| stem.parse::<u64>().ok()) {
                    unpadded.entry(number.to_string()).and_modify(|found| *found = None).or_insert(file.clone());
                }
                paths.entry(path).and_modify(|found| *found = None).or_insert(file);
            }
        }
        Ok(Self(unpadded.into_iter().chain(short).chain(paths).collect()))
    }

    fn find(&self, cell: &str) -> Option<&(usize, PathBuf)> {
        let cell = cell.replace('\\', "/");
        let ends = std::iter::once(cell.as_str()).chain(cell.match_indices('/').map(|(at, _)| &cell[at + 1..]));
        ends.filter_map(|end| self.0.get(end)).next()?.as_ref()
    }

    /// The column of nearly unique whole numbers that numbers the most files, if that is most of its cells. Files in the
    /// `taken` folders do not count.
    fn numbering<'a>(&self, table: &'a Table, targets: &[String], taken: &HashSet<usize>) -> Option<&'a Column> {
        let numbered = |column: &'a Column| {
            let cells = || (0..table.rows()).map(|row| column.cell(row)).filter(|cell| !cell.is_empty());
            let distinct: HashSet<&str> =
                cells().map(|cell| cell.parse::<u64>().ok().map(|_| cell)).collect::<Option<_>>()?;
            // A number that several files share counts, so that it is refused and their folder is not handed out.
            let is_free =
                |file: &Option<(usize, PathBuf)>| file.as_ref().map_or(taken.is_empty(), |it| !taken.contains(&it.0));
            let found = distinct.iter().filter(|cell| self.0.get(**cell).is_some_and(is_free)).count();
            (distinct.len() * 10 >= cells().count() * 9 && found * 2 > distinct.len()).then_some((found, column))
        };
        let could = |column: &&Column| {
            !self.0.is_empty() && column.kind == ColumnType::Number && !targets.contains(&column.name)
        };
        table
            .columns()
            .iter()
            .filter(could)
            .filter_map(numbered)
            .max_by_key(|(found, _)| *found)
            .map(|(_, column)| column)
    }
}

impl Samples {
    /// Finds the columns that name files in the contract's folders, and rewrites their cells for jobs.
    pub fn find(sources: &Sources, table: &mut Table, notes: &mut Vec<String>) -> Result<Self> {
        let bundles: Vec<&str> =
            sources.attachments.iter().filter(|(_, it)| it.profile.bundle.is_some()).map(|(name, _)| *name).collect();
        let index = Index::of(&bundles.iter().map(|name| sources.folder(name)).collect::<Result<Vec<_>>>()?)?;
        let targets = super::holdout_of(sources.contract)?.target.names();
        let names_files = |column: &&Column| {
            if column.kind != ColumnType::Text {
                return false;
            }
            let cells: Vec<&str> =
                (0..table.rows()).map(|row| column.cell(row)).filter(|cell| !cell.is_empty()).take(100).collect();
            // A target's bare label may match a file's stem by chance.
            let could = cells.iter().any(|cell| cell.contains('.')) || !targets.contains(&column.name);
            could && cells.iter().filter(|cell| index.find(cell).is_some()).count() * 2 > cells.len()
        };
        let mut samples =
            Self { columns: table.columns().iter().filter(names_files).cloned().collect(), ..Self::default() };
        let named = samples.columns.iter().flat_map(|column| (0..table.rows()).map(|row| column.cell(row)));
        let taken = named.filter_map(|cell| index.find(cell)).map(|(folder, _)| *folder).collect();
        samples.columns.extend(index.numbering(table, targets, &taken).cloned());
        for column in &samples.columns {
            let mut cells = vec![String::new(); table.rows()];
            for (row, cell) in cells.iter_mut().enumerate().filter(|(row, _)| !column.is_missing(*row)) {
                let (folder, path) = index.find(column.cell(row)).ok_or_else(|| {
                    let cause = format!(
                        "row {} of \"{}\" names \"{}\", which is not exactly one of the files",
                        row + 1,
                        column.name,
                        column.cell(row)
                    );
                    invalid_field(
                        "holdout.input",
                        cause,
                        "Give each file's path within its folder, or exclude the row under prepare.",
                    )
                })?;
                let ending = path
                    .extension()
                    .and_then(|ending| ending.to_str())
                    .filter(|it| it.chars().all(|letter| letter.is_ascii_alphanumeric()));
                let hash = Sha256::digest(std::fs::read(path).storage(ACTION)?);
                *cell =
                    format!("inputs/{FOLDER}/{}.{}", hex::encode(&hash[..12]), ending.unwrap_or("bin").to_lowercase());
                samples.files.insert(cell.clone(), path.clone());
                if !samples.folders.iter().any(|known| known == bundles[*folder]) {
                    samples.folders.push(bundles[*folder].to_owned());
                }
            }
            table.replace(Column::new(&column.name, Some(ColumnType::Text), cells)?);
            notes.push(format!(
                "\"{}\" names files. They follow their rows, under names that say nothing.",
                column.name
            ));
        }
        Ok(samples)
    }

    /// For each column of files: its names as they were written, and the sets of nearly equal files, if there are any.
    pub fn likenesses(&self, table: &Table) -> Result<Vec<(Column, Option<Levels>)>> {
        let of_column = |written: &Column| {
            let column = table.column(&written.name)?;
            let of_row = |row: usize| sketch(&std::fs::read(self.files.get(column.cell(row))?).ok()?);
            let sketches: Vec<_> = (0..table.rows()).into_par_iter().map(of_row).collect();
            Ok((written.clone(), verdict::nearly_equal_files(&sketches)))
        };
        self.columns.iter().map(of_column).collect()
    }

    /// A regression's targets are numeric columns, or one column of equally shaped arrays.
    pub fn check_targets(&self, table: &Table, targets: &[String]) -> Result<()> {
        let ([target], Some(written)) = (targets, self.columns.iter().find(|column| targets.contains(&column.name)))
        else {
            return targets.iter().try_for_each(|target| table.number_column(target).map(drop));
        };
        let (column, mut shape) = (table.column(target)?, None);
        let rows = table.complete_rows(targets)?;
        for &row in &rows {
            let array = Array::read(&std::fs::read(&self.files[column.cell(row)]).storage(ACTION)?);
            let array =
                array.filter(|array| !array.values.is_empty() && array.values.iter().all(|value| value.is_finite()));
            let array = array
                .filter(|array| *shape.get_or_insert_with(|| array.shape.clone()) == array.shape)
                .ok_or_else(|| {
                    let hint = "A target's files must be .npy arrays of finite real numbers, all of one shape.";
                    invalid_field("holdout.target", format!("{} cannot be a target", written.cell(row)), hint)
                })?;
            if array.values.len() * rows.len() > MOST_TARGET_NUMBERS {
                let cause = format!("its arrays hold more than {MOST_TARGET_NUMBERS} numbers in all");
                return Err(invalid_field("holdout.target", cause, "Use fewer samples, or a coarser grid."));
            }
        }
        Ok(())
    }

    /// The table as the user has it, by which a copy of it is recognised.
    pub fn original(&self, table: Table, left_out: Table) -> Table {
        let mut original = table.beside(left_out);
        self.columns.iter().for_each(|column| original.replace(column.clone()));
        original
    }

    /// The files of the training rows, and those of all the sealed rows. They are in order of their opaque names.
    pub fn of_rows(
        &self,
        table: &Table,
        columns: &[String],
        [training, sealed]: [&Vec<usize>; 2],
    ) -> Result<[BTreeMap<String, PathBuf>; 2]> {
        let files = |rows: &[usize]| -> Result<_> {
            let cells = cells_of(table, columns, rows)?;
            Ok(cells.into_iter().map(|cell| (cell.to_owned(), self.files[cell].clone())).collect())
        };
        Ok([files(training)?, files(sealed)?])
    }
}

fn cells_of<'a>(table: &'a Table, columns: &[String], rows: &[usize]) -> Result<Vec<&'a str>> {
    let columns = columns.iter().map(|name| table.column(name)).collect::<Result<Vec<_>>>()?;
    let mut cells: Vec<&str> = columns
        .iter()
        .flat_map(|column| rows.iter().map(|&row| column.cell(row)))
        .filter(|cell| !cell.is_empty())
        .collect();
    cells.sort_unstable();
    cells.dedup();
    Ok(cells)
}

fn name_of(cell: &str) -> &str {
    cell.rsplit('/').next().unwrap_or(cell)
}

/// For the training rows' files, and for the others.
fn folders(desk: &Desk) -> Result<[PathBuf; 2]> {
    desk.run().map(|run| [run.laid_out_folder.join(FOLDER), run.work_folder.join("sealed-files")])
}

/// Copies the training files to where jobs get them from, and the others to where they do not.
pub(crate) fn lay_out(desk: &Desk, files: [BTreeMap<String, PathBuf>; 2]) -> Result<Option<JobInput>> {
    if files[0].is_empty() {
        return Ok(None);
    }
    for (folder, files) in folders(desk)?.iter().zip(files) {
        std::fs::create_dir_all(folder).storage(ACTION)?;
        files
            .iter()
            .try_for_each(|(cell, path)| std::fs::copy(path, folder.join(name_of(cell))).map(drop))
            .storage(ACTION)?;
    }
    Ok(Some(JobInput { name: FOLDER.to_owned(), artifact: None, laid_out_from: None }))
}

fn path_of(desk: &Desk, cell: &str) -> Result<PathBuf> {
    let [given, sealed] = folders(desk)?.map(|folder| folder.join(name_of(cell)));
    Ok(if sealed.exists() { sealed } else { given })
}

/// The files that some rows name in some columns, as a job's inputs.
pub(crate) fn inputs_for(desk: &Desk, table: &Table, columns: &[String], rows: &[usize]) -> Result<Vec<Input>> {
    let input = |cell: &str| Ok(Input { name: format!("{FOLDER}/{}", name_of(cell)), path: path_of(desk, cell)? });
    cells_of(table, columns, rows)?.into_iter().map(input).collect()
}

pub(crate) fn array(desk: &Desk, cell: &str) -> Result<Vec<f64>> {
    let array = Array::read(&std::fs::read(path_of(desk, cell)?).storage(ACTION)?);
    array
        .map(|array| array.values)
        .ok_or_else(|| study::Failure::internal("A target's array changed after it was checked."))
}

pub(crate) fn mean_array(desk: &Desk, table: &Table, target: &str) -> Result<Vec<f64>> {
    let column = table.column(target)?;
    verdict::mean_array(table.rows(), |row| array(desk, column.cell(row)))
}
