//! What the runtime and its clients both know of a data directory: its log, its file system, and whether it moved.

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};

use study::{Code, Failure, Result, StorageContext};

use crate::{Folders, create_private_folder};

/// What a move leaves behind: a file that holds the new path.
pub const MOVED_TO: &str = "moved-to";
pub const DATABASE_FILE: &str = "studies.sqlite";
const MOST_MOVES: usize = 32;

impl Folders {
    pub fn log_file(&self) -> PathBuf {
        self.data.join("logs").join("runtime.log")
    }

    pub fn lock_file(&self) -> PathBuf {
        self.data.join("runtime.lock")
    }

    /// Creates the data directory, or takes a folder for it. The runtime clears its own folders there, such as `work`,
    /// so a folder that has any is refused unless it has been a data directory before.
    pub fn create_data_directory(&self) -> Result<()> {
        // Listed first: whoever starts at the same time makes the lock before any folder.
        let mut entries = self.data.read_dir().into_iter().flatten().flatten();
        let folder = entries.find(|entry| entry.path().is_dir() && !is_of_the_volume(&entry.file_name()));
        if let Some(folder) = folder.filter(|_| !self.lock_file().exists() && !self.data.join(DATABASE_FILE).exists()) {
            return Err(Failure::new(
                Code::StorageError,
                format!("{} is no data directory, and already holds {:?}.", self.data.display(), folder.file_name()),
                "Name a new or empty folder. Nothing was changed.",
            ));
        }
        create_private_folder(&self.data)?;
        File::options().append(true).create(true).open(self.lock_file()).storage("create the data directory").map(drop)
    }

    /// Follows the data directory to where it was moved. If that is not there, no empty one takes its place.
    pub fn followed(&self) -> Result<Self> {
        let mut data = self.data.clone();
        for _ in 0..MOST_MOVES {
            let pointer = data.join(MOVED_TO);
            let Ok(written) = std::fs::read_to_string(&pointer) else {
                return Ok(Self { data, cache: self.cache.clone() });
            };
            data = written.trim_end_matches(['\r', '\n']).into();
            if !data.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
                return Err(Failure::new(
                    Code::StorageError,
                    format!("The data directory was moved to {}, which is missing or empty.", data.display()),
                    format!("Connect that disk. To start afresh instead, delete {}.", pointer.display()),
                ));
            }
        }
        let hint = format!("Delete the file {MOVED_TO} in the one that holds your studies.");
        Err(Failure::new(Code::StorageError, "Data directories point at one another in a circle.", hint))
    }
}

/// Whether a name is one that a volume or a file manager puts in a folder that the user takes for empty.
pub fn is_of_the_volume(name: &OsStr) -> bool {
    let name = &*name.to_string_lossy();
    name.starts_with(['.', '$']) || ["lost+found", "System Volume Information", "desktop.ini"].contains(&name)
}

/// Shared memory is unsafe on the file systems that hold clusters' homes, and a lock may not reach other hosts.
#[cfg(target_os = "linux")]
pub fn is_on_network(folder: &Path) -> bool {
    // NFS, SMB, CIFS, SMB2, Lustre, GPFS, BeeGFS, CephFS, AFS, PanFS, 9P, WekaFS and FUSE (such as sshfs).
    const MAGIC_NUMBERS: [u32; 13] = [
        0x6969,
        0x517b,
        0xff53_4d42,
        0xfe53_4d42,
        0x0bd0_0bd0,
        0x4750_4653,
        0x1983_0326,
        0x00c3_6400,
        0x5346_414f,
        0xaad7_aaea,
        0x0102_1997,
        0x1803_1977,
        0x6573_5546,
    ];
    rustix::fs::statfs(folder).map_or(true, |status| MAGIC_NUMBERS.contains(&(status.f_type as u32)))
}

#[cfg(target_os = "macos")]
pub fn is_on_network(folder: &Path) -> bool {
    const MNT_LOCAL: u32 = 0x1000;
    rustix::fs::statfs(folder).map_or(true, |status| status.f_flags & MNT_LOCAL == 0)
}

#[cfg(windows)]
pub fn is_on_network(folder: &Path) -> bool {
    crate::windows::is_remote(folder).unwrap_or(true)
}
