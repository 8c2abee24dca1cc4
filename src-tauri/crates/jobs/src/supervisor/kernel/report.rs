//! Reads what the kernel's Python says of a cell, and holds it to its bounds. The cell may have written it itself.

use std::fs;
use std::io::Read;
use std::path::MAIN_SEPARATOR;

use serde::Deserialize;
use serde_json::Value;
use study::excerpt;

use super::Attendant;
use super::printed::ends_of;
use crate::cells::kept::Kept;
use crate::cells::uses::CellUses;
use crate::cells::{CellEnding, CellError, CellResult, CellTable, Figure, REPORT_FILE};
use crate::limits::MIB;
use crate::picture::Picture;
use crate::system;

const MOST_REPORT_BYTES: u64 = 64 * MIB;
const MOST_FIGURES: usize = 8;
const MOST_SVG_BYTES: usize = 2 << 20;
const MOST_KEPT: usize = 200;
const MOST_KEPT_BYTES: usize = 1 << 20;
const MOST_USES_BYTES: usize = 64 << 10;
const MOST_VERSIONS_BYTES: usize = 32 << 10;
const MOST_ROWS: usize = 50;
const MOST_COLUMNS: usize = 30;
const MOST_CELL_CHARACTERS: usize = 200;

#[derive(Deserialize)]
struct CellReport {
    error: Option<CellError>,
    #[serde(default)]
    interrupted: bool,
    value: Option<String>,
    table: Option<CellTable>,
    figures: Vec<Drawn>,
    kept: Vec<Kept>,
    uses: CellUses,
    r_versions: Option<String>,
    left_out: Vec<String>,
    #[serde(default)]
    finished_bytes: usize,
}

#[derive(Deserialize)]
struct Drawn {
    png: String,
    svg: Option<String>,
}

impl Attendant<'_> {
    /// The part of a result that comes from the report, which is then removed.
    pub(super) fn read_report(self) -> CellResult {
        let read = || {
            let (file, mut json) = (system::open_beneath(&self.folder.temporary(), REPORT_FILE).ok()??, Vec::new());
            file.take(MOST_REPORT_BYTES).read_to_end(&mut json).ok()?;
            serde_json::from_slice(&json).ok()
        };
        let report = read();
        fs::remove_file(self.folder.temporary().join(REPORT_FILE)).ok();
        match report {
            Some(report) => self.bounded(report),
            None => {
                let message = "The cell's result is too large, or the cell spoilt the kernel's account of it.";
                let (kind, message) = ("KernelError".to_owned(), message.to_owned());
                let error =
                    CellError { traceback: format!("{kind}: {message}\n"), kind, message, missing_module: None };
                let (ending, uses) = (CellEnding::Raised, CellUses::unknown());
                CellResult { ending, error: Some(error), uses, ..CellResult::default() }
            }
        }
    }

    fn bounded(self, report: CellReport) -> CellResult {
        let mut left_out: Vec<_> = report.left_out.iter().take(5).map(|note| excerpt(note, 200)).collect();
        let (drawn, offered) = (report.figures.len(), report.kept.len());
        let figures = report.figures.into_iter().take(MOST_FIGURES).filter_map(|Drawn { png, svg }| {
            Some(Figure { picture: Picture::checked(&png)?, svg: svg.filter(|svg| svg.len() <= MOST_SVG_BYTES) })
        });
        let figures: Vec<_> = figures.collect();
        left_out.extend((figures.len() < drawn).then(|| "A figure is not a picture that can be shown.".to_owned()));

        let mut bytes = 0;
        let kept = report.kept.into_iter().take(MOST_KEPT).filter(Kept::is_sound).take_while(|kept| {
            bytes += serde_json::to_vec(kept).map_or(0, |json| json.len());
            bytes <= MOST_KEPT_BYTES
        });
        let kept: Vec<_> = kept.collect();
        let dropped = offered - kept.len();
        left_out
            .extend((dropped > 0).then(|| format!("{dropped} kept values are beyond the bounds, and were dropped.")));

        CellResult {
            ending: match (report.interrupted, &report.error) {
                (true, _) => CellEnding::Interrupted,
                (_, Some(_)) => CellEnding::Raised,
                (_, None) => CellEnding::Completed,
            },
            error: report.error.map(|error| CellError {
                kind: excerpt(&error.kind, 100),
                message: ends_of(&self.without_real_paths(&error.message)),
                traceback: ends_of(&self.without_real_paths(&error.traceback)),
                missing_module: error.missing_module.filter(|name| is_module_name(name)),
            }),
            value: report.value.as_deref().map(ends_of),
            table: report.table.filter(is_small),
            figures,
            kept,
            uses: if report.uses.bytes() <= MOST_USES_BYTES { report.uses } else { CellUses::unknown() },
            r_versions: report.r_versions.filter(|lock| lock.len() <= MOST_VERSIONS_BYTES),
            left_out,
            finished_bytes: report.finished_bytes,
            ..CellResult::default()
        }
    }

    /// Only bubblewrap hides where the kernel's folders lie, and their real paths can hold the user's name.
    pub(super) fn without_real_paths(self, text: &str) -> String {
        if !text.contains(MAIN_SEPARATOR) {
            return text.to_owned();
        }
        let folder = self.folder;
        let places = [
            (folder.workspace(), "."),
            (folder.inputs(), "inputs"),
            (folder.temporary(), "/tmp"),
            (folder.code(), "/code"),
            (self.orders.policy.environment.clone(), "/environment"),
        ];
        let home = self.kernel.home.clone().filter(|home| home.parent().is_some()).map(|home| (home, "~"));
        places.into_iter().chain(home).fold(text.to_owned(), |text, (path, name)| {
            let real = host::real_path(&path).unwrap_or_else(|_| path.clone());
            [real, path].iter().fold(text, |text, path| {
                text.replace(&format!("{}{MAIN_SEPARATOR}", path.display()), &format!("{name}{MAIN_SEPARATOR}"))
            })
        })
    }
}

fn is_module_name(name: &str) -> bool {
    (1..=100).contains(&name.len()) && name.chars().all(|it| it.is_alphanumeric() || it == '_')
}

fn is_small(table: &CellTable) -> bool {
    let is_short = |text: &str| text.chars().count() <= MOST_CELL_CHARACTERS;
    let is_cell = |cell: &Value| !cell.is_array() && !cell.is_object() && cell.as_str().is_none_or(is_short);
    table.columns.len() <= MOST_COLUMNS
        && table.columns.iter().all(|column| is_short(&column.name))
        && table.rows.len() <= MOST_ROWS
        && table.rows.iter().all(|row| row.len() == table.columns.len() && row.iter().all(is_cell))
}
