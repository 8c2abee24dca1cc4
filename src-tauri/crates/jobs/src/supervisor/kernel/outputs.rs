//! Copies what a cell made or changed in `outputs/`, while the kernel's processes live and can still change it.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, Read};
use std::time::SystemTime;

use study::excerpt;
use walkdir::WalkDir;

use crate::cells::CellResult;
use crate::files::is_plain_name;
use crate::folder::JobFolder;
use crate::limits::MIB;
use crate::outcome::OutputFile;
use crate::system;

const MOST_FILES: usize = 100;
const MOST_MIB: u64 = 256;
const MOST_LISTED: usize = 10_000;
const MOST_NAMED: usize = 10;

/// The size and time of each file, by its path from the working folder, as of the last cell.
#[derive(Default)]
pub(super) struct Outputs(HashMap<String, (u64, Option<SystemTime>)>);

impl Outputs {
    pub fn collect(&mut self, folder: JobFolder, id: &str, result: &mut CellResult) -> io::Result<()> {
        let (mut room, mut refusals) = (MOST_MIB * MIB, Vec::new());
        for path in self.changed(folder, result) {
            // The listing may have followed a link that came and went. Only what this finds is believed, or named.
            let Ok(file) = system::open_beneath(&folder.workspace(), &path) else { continue };
            result.uses.files_written.extend((refusals.len() < MOST_FILES).then(|| path.clone()));
            let (file, size) = match judge(&path, file, result.outputs.len(), room) {
                Ok(accepted) => accepted,
                Err(why) => {
                    refusals.push(format!("{:?} was not collected: {why}.", excerpt(&path, 200)));
                    continue;
                }
            };
            let mut copy = File::create(folder.copy_of_output(id, result.outputs.len()))?;
            let size = io::copy(&mut file.take(size), &mut copy)?;
            // The result names this file, so the file has to reach the disk first.
            copy.sync_all()?;
            room -= size;
            let name = path.strip_prefix("outputs/").unwrap_or(&path).to_owned();
            result.outputs.push(OutputFile { name, path: Default::default(), size });
        }
        let more = refusals.len().saturating_sub(MOST_NAMED);
        result.left_out.extend(refusals.into_iter().take(MOST_NAMED));
        result.left_out.extend((more > 0).then(|| format!("{more} more files in outputs/ were not collected.")));
        Ok(())
    }

    fn changed(&mut self, folder: JobFolder, result: &mut CellResult) -> BTreeSet<String> {
        let workspace = folder.workspace();
        let entries = WalkDir::new(folder.outputs()).follow_root_links(false).into_iter().flatten();
        let files = entries.filter(|entry| !entry.file_type().is_dir()).filter_map(|entry| {
            let (path, file) = (entry.path().strip_prefix(&workspace).ok()?, entry.metadata().ok()?);
            Some((path.to_str()?.replace(std::path::MAIN_SEPARATOR, "/"), (file.len(), file.modified().ok())))
        });
        let before = std::mem::replace(&mut self.0, files.take(MOST_LISTED).collect());
        if self.0.len() == MOST_LISTED {
            result.left_out.push(format!("Only {MOST_LISTED} files in outputs/ are looked at."));
        }
        // A file system's clock can be too coarse to tell two quick cells apart.
        let is_changed =
            |path: &&String| before.get(*path) != self.0.get(*path) || result.uses.files_written.contains(*path);
        self.0.keys().filter(is_changed).cloned().collect()
    }
}

fn judge(path: &str, file: Option<File>, count: usize, room: u64) -> Result<(File, u64), String> {
    let file = file.filter(|_| path != "outputs").ok_or("it is not a regular file that can be read")?;
    let size = file.metadata().map_err(|cause| cause.to_string())?.len();
    if !is_plain_name(path) {
        Err("its name is not plain".to_owned())
    } else if count == MOST_FILES || size > room {
        Err(format!("a cell can hand back {MOST_FILES} files, of {MOST_MIB} MiB in all"))
    } else {
        Ok((file, size))
    }
}
