//! Shows a job its folders where nothing can be mounted: it sees real paths, and links lead it to its inputs.

use std::{fs, io};

use crate::folder::JobFolder;
use crate::policy::{Policy, View};

pub(crate) fn view_in_place(policy: &Policy, folder: JobFolder) -> io::Result<View> {
    // This goes into PYTHONPATH, where such a character would split it. The job starts two folders below.
    let splits = folder.0.to_string_lossy().contains(if cfg!(windows) { ';' } else { ':' });
    let view = View {
        environment: policy.environment.clone(),
        code: if splits { "../../code".into() } else { folder.code() },
        workspace: folder.workspace(),
        temporary: folder.temporary(),
    };
    let links = policy.links.iter().map(|(name, path)| (folder.inputs().join(name), path.clone()));
    for (place, target) in links.chain([(view.workspace.join("inputs"), folder.inputs())]) {
        // An attempt with another sandbox leaves an empty file or folder there, or a link.
        fs::remove_dir(&place).or_else(|_| fs::remove_file(&place)).ok();
        fs::create_dir_all(place.parent().unwrap_or(&place))?;
        super::link(&target, &place)?;
    }
    Ok(view)
}
