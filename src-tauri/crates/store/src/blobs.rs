//! Large bodies, stored by SHA-256. Each is on the disk before an event can name it.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use host::copy_and_hash;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use study::{Blob, Code, Failure, Result, StorageContext};
use tempfile::{NamedTempFile, TempPath};

const STORING: &str = "store a file";
/// With less room than this, hardly a commit would fit.
const PROBE_BYTES: usize = 1 << 20;
/// Kept in a file, so that on a full disk the runtime can still start, purge a run or move away.
const RESERVE_BYTES: usize = 4 << 20;
const FILES_AT_ONCE: usize = 16;
/// Most jobs leave no more, and for so few a thread costs as much as it saves.
const FILES_IN_TURN: usize = 4;

#[derive(Clone)]
pub struct Blobs {
    root: PathBuf,
    incoming: PathBuf,
    unrecorded: Arc<Mutex<Unrecorded>>,
    last_refusal: Arc<Mutex<Option<(Instant, Failure)>>>,
}

/// Files that an event may be about to name, which a purge must leave alone.
#[derive(Default)]
pub(crate) struct Unrecorded {
    /// Tickets are numbered in the order in which they were given out.
    last_ticket: u64,
    open_tickets: BTreeSet<u64>,
    /// By hash: the newest ticket at the time, and whether the file had been stored before.
    pub files: HashMap<String, (u64, bool)>,
}

/// A ticket that is held from before files are stored until the events that name them are committed.
pub struct Storing(Arc<Mutex<Unrecorded>>, u64);

impl Drop for Storing {
    fn drop(&mut self) {
        let mut unrecorded = self.0.lock();
        unrecorded.open_tickets.remove(&self.1);
        let oldest = unrecorded.open_tickets.first().copied().unwrap_or(u64::MAX);
        if oldest > self.1 {
            unrecorded.files.retain(|_, (ticket, _)| *ticket >= oldest);
        }
    }
}

impl Blobs {
    pub(crate) fn open(data: &Path) -> Result<Self> {
        let (root, incoming) = (data.join("artifacts"), data.join("incoming"));
        // Anything there was cut off by a crash. It is fine if there is no such folder.
        let _ = std::fs::remove_dir_all(&incoming);
        [&root, &incoming].into_iter().try_for_each(std::fs::create_dir_all).storage("create the artifact store")?;
        let blobs = Self { root, incoming, unrecorded: Arc::default(), last_refusal: Arc::default() };
        blobs.keep_reserve();
        blobs.make_room();
        Ok(blobs)
    }

    fn reserve(&self) -> PathBuf {
        self.root.with_file_name("reserve")
    }

    pub fn keep_reserve(&self) {
        let write = || {
            NamedTempFile::new_in(&self.incoming).and_then(|mut file| {
                file.write_all(&vec![1; RESERVE_BYTES])?;
                Ok(file.persist(self.reserve())?)
            })
        };
        // With no room for it now, it is made another time.
        drop((!self.reserve().exists()).then(write));
    }

    /// Gives up the reserve, if the disk is full.
    pub fn make_room(&self) {
        drop(self.check_room().is_err().then(|| std::fs::remove_file(self.reserve())));
    }

    /// Why the disk last took no write, if that was since then.
    pub fn refusal_since(&self, time: Instant) -> Option<Failure> {
        self.last_refusal.lock().clone().filter(|(at, _)| *at >= time).map(|(_, failure)| failure)
    }

    pub fn storing(&self) -> Storing {
        let mut unrecorded = self.unrecorded.lock();
        let ticket = unrecorded.last_ticket + 1;
        unrecorded.last_ticket = ticket;
        unrecorded.open_tickets.insert(ticket);
        Storing(self.unrecorded.clone(), ticket)
    }

    /// Nothing is stored for as long as `work` takes.
    pub(crate) fn while_still<T>(&self, work: impl FnOnce(&Path, &Unrecorded) -> T) -> T {
        work(&self.root, &self.unrecorded.lock())
    }

    /// Tries a write, since neither a quota nor a lost permission shows in the free space.
    pub fn check_room(&self) -> Result<()> {
        let written = NamedTempFile::new_in(&self.incoming).and_then(|mut file| file.write_all(&vec![1; PROBE_BYTES]));
        written.map_err(|cause| {
            use std::io::ErrorKind::*;
            let data = self.root.parent().unwrap_or(&self.root).display();
            let (message, hint) = match cause.kind() {
                StorageFull | QuotaExceeded => {
                    (format!("The disk that holds {data} is full."), "Free some space on it")
                }
                ReadOnlyFilesystem | PermissionDenied => (format!("{data} is read-only."), "Make it writable"),
                _ => (format!("{data} cannot be written: {cause}"), "Check the disk"),
            };
            let failure = Failure::new(Code::StorageError, message, format!("{hint}, then resume. Nothing is lost."));
            self.last_refusal.lock().insert((Instant::now(), failure)).1.clone()
        })
    }

    /// A folder for work in progress, private and on the store's file system. It is removed when dropped.
    pub fn scratch(&self) -> Result<tempfile::TempDir> {
        tempfile::tempdir_in(&self.incoming).storage("create a scratch folder")
    }

    pub fn put(&self, content: impl Read) -> Result<Blob> {
        let (file, blob) = self.receive(content)?;
        self.keep(file, &blob).map(|()| blob)
    }

    /// Takes a file that was written and hashed in a scratch folder, with no copy.
    pub fn adopt(&self, path: PathBuf, blob: &Blob) -> Result<()> {
        let file = File::options().write(true).open(&path).storage(STORING)?;
        self.keep(NamedTempFile::from_parts(file, TempPath::try_from_path(path).storage(STORING)?), blob)
    }

    fn receive(&self, content: impl Read) -> Result<(NamedTempFile, Blob)> {
        let mut file = NamedTempFile::new_in(&self.incoming).storage(STORING)?;
        let blob = copy_and_hash(content, &mut file).storage(STORING)?;
        Ok((file, blob))
    }

    fn keep(&self, file: NamedTempFile, blob: &Blob) -> Result<()> {
        let path = self.path(blob);
        let exists = {
            let mut unrecorded = self.unrecorded.lock();
            let (ticket, exists) = (unrecorded.last_ticket, path.exists());
            let again = exists || unrecorded.files.contains_key(&blob.sha256);
            if !unrecorded.open_tickets.is_empty() {
                unrecorded.files.insert(blob.sha256.clone(), (ticket, again));
            }
            exists
        };
        if exists {
            // Storing a file again must not hide damage that earlier runs should report.
            return self.verified_path(blob).map(drop);
        }
        file.as_file().sync_all().storage(STORING)?;
        file.persist(&path).storage(STORING)?;
        #[cfg(unix)]
        File::open(&self.root).and_then(|folder| folder.sync_all()).storage(STORING)?;
        Ok(())
    }

    /// Takes a file from a backup, and says whether ours was missing or damaged. A damaged one goes to `damaged/`.
    pub fn mend(&self, sha256: &str, content: impl Read) -> Result<bool> {
        let (file, blob) = self.receive(content)?;
        if blob.sha256 != sha256 {
            let message = format!("The backup's copy of {sha256} does not match its hash.");
            return Err(Failure::new(Code::ArtifactCorrupt, message, "Use another backup."));
        }
        let is_needed = self.verified_path(&blob).is_err();
        if is_needed && self.path(&blob).exists() {
            let kept = self.root.with_file_name("damaged");
            std::fs::create_dir_all(&kept)
                .and_then(|()| std::fs::rename(self.path(&blob), kept.join(sha256)))
                .storage("set a damaged file aside")?;
        }
        self.keep(file, &blob).map(|()| is_needed)
    }

    pub fn put_file(&self, path: &Path) -> Result<Blob> {
        self.put(File::open(path).storage(&format!("read {}", path.display()))?)
    }

    /// Several at once, since the disk then syncs them together. The blobs are in the order of the paths.
    pub fn put_files(&self, paths: &[&Path]) -> Result<Vec<Blob>> {
        if paths.len() <= FILES_IN_TURN {
            return paths.iter().map(|path| self.put_file(path)).collect();
        }
        std::thread::scope(|scope| {
            let put_all = |paths: &[&Path]| paths.iter().map(|path| self.put_file(path)).collect::<Vec<_>>();
            let shares = paths.chunks(paths.len().div_ceil(FILES_AT_ONCE));
            let threads: Vec<_> = shares.map(|paths| scope.spawn(move || put_all(paths))).collect();
            let stored = threads.into_iter().map(|thread| thread.join());
            stored.flat_map(|blobs| blobs.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
        })
    }

    pub fn put_json(&self, value: &impl Serialize) -> Result<Blob> {
        self.put(serde_json::to_vec_pretty(value).map_err(Failure::internal)?.as_slice())
    }

    /// The stored file of that hash, if there is one. A log names other hashes too.
    pub fn find(&self, sha256: &str) -> Option<Blob> {
        Some(Blob { sha256: sha256.to_owned(), size: self.root.join(sha256).metadata().ok()?.len() })
    }

    /// Each file in it is named by its hash.
    pub fn folder(&self) -> &Path {
        &self.root
    }

    /// Not checked against its hash: for showing a part of it, never for computing with.
    pub fn path(&self, blob: &Blob) -> PathBuf {
        self.root.join(&blob.sha256)
    }

    pub fn verified_path(&self, blob: &Blob) -> Result<PathBuf> {
        copy_verified(&self.path(blob), blob, std::io::sink())?;
        Ok(self.path(blob))
    }

    pub fn read(&self, blob: &Blob) -> Result<Vec<u8>> {
        let mut content = Vec::new();
        copy_verified(&self.path(blob), blob, &mut content)?;
        Ok(content)
    }

    pub fn read_text(&self, blob: &Blob) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.read(blob)?).into_owned())
    }

    pub fn read_json<T: DeserializeOwned>(&self, blob: &Blob) -> Result<T> {
        serde_json::from_slice(&self.read(blob)?).map_err(Failure::internal)
    }
}

/// Copies a stored file, and fails unless it matches its hash.
pub fn copy_verified(path: &Path, blob: &Blob, to: impl Write) -> Result<()> {
    let cause = match File::open(path).and_then(|file| copy_and_hash(file, to)) {
        Ok(found) if found == *blob => return Ok(()),
        Ok(_) => "no longer matches its hash".to_owned(),
        Err(cause) => format!("cannot be read: {cause}"),
    };
    Err(Failure::new(
        Code::ArtifactCorrupt,
        format!("The stored file artifacts/{} {cause}.", blob.sha256),
        "It is kept as it is. Check the disk. Restoring a backup brings back a good copy. In a terminal: `scientific-agent restore BACKUP --run RUN_ID`.",
    ))
}
