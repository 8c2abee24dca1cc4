//! Ownership of a data directory: a lock among this host's processes, and on a network a claim among hosts.

use std::fs::{File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use host::Folders;
use study::{Code, Failure, Result, StorageContext};

use crate::address::{Address, address_path, this_host};

/// A claim that was not renewed for this long is that of a host that died. It allows for cached times and for clocks
/// that differ.
const CLAIM_LASTS: Duration = Duration::from_secs(300);
const CLAIMING: &str = "claim the data directory";
pub(crate) const LOOK_AGAIN: Duration = Duration::from_millis(2);

/// The system releases it when the process ends, however it ends.
pub struct Lock {
    file: same_file::Handle,
    path: PathBuf,
    address_path: PathBuf,
    /// Only on a network file system, whose locks may not reach other hosts.
    claim: Option<PathBuf>,
}

fn open_lock(folders: &Folders) -> std::io::Result<File> {
    File::options().read(true).append(true).open(folders.lock_file())
}

pub(crate) fn is_owned(folders: &Folders) -> bool {
    open_lock(folders).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

pub(crate) fn owned_elsewhere(host: &str, folders: &Folders) -> Failure {
    Failure::new(
        Code::RuntimeUnavailable,
        format!("A runtime on {host} owns {}.", folders.data.display()),
        "Work on that machine, or stop it there, or use another data directory. If it died, wait five minutes.",
    )
}

fn claim(folders: &Folders) -> Result<PathBuf> {
    let path = folders.data.join("runtime.host");
    if let Ok(owner) = std::fs::read_to_string(&path) {
        let age = path.metadata().and_then(|file| file.modified()).storage(CLAIMING)?.elapsed().unwrap_or_default();
        if owner != this_host() && age < CLAIM_LASTS {
            return Err(owned_elsewhere(&owner, folders));
        }
        std::fs::remove_file(&path).storage(CLAIMING)?;
    }
    // Of two hosts that get this far at once, one creates the file.
    match File::create_new(&path) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Err(owned_elsewhere("another host", folders)),
        file => file.and_then(|mut file| file.write_all(this_host().as_bytes())).storage(CLAIMING).map(|()| path),
    }
}

impl Lock {
    /// How often `renew` is to be called.
    pub const RENEW_EVERY: Duration = Duration::from_secs(10);

    pub fn acquire(folders: &Folders) -> Result<Self> {
        folders.create_data_directory()?;
        let file = open_lock(folders).storage("open the data directory's lock")?;
        // A client that looks for a runtime holds the lock for an instant.
        let deadline = Instant::now() + Duration::from_millis(500);
        loop {
            match file.try_lock() {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => std::thread::sleep(LOOK_AGAIN),
                Err(TryLockError::WouldBlock) => {
                    return Err(Failure::new(
                        Code::RuntimeUnavailable,
                        format!("Another runtime owns {}.", folders.data.display()),
                        "Use that one, or end it with `scientific-agent stop`.",
                    ));
                }
                Err(TryLockError::Error(cause)) => return Err(cause).storage("lock the data directory"),
            }
        }
        let claim = host::is_on_network(&folders.data).then(|| claim(folders)).transpose()?;
        // There may be none.
        let _ = std::fs::remove_file(address_path(folders));
        let file = same_file::Handle::from_file(file).storage("lock the data directory")?;
        Ok(Self { file, path: folders.lock_file(), address_path: address_path(folders), claim })
    }

    /// Whether the data directory was renamed or deleted, and another made at its path.
    fn is_displaced(&self) -> bool {
        same_file::Handle::from_path(&self.path).is_ok_and(|now| now != self.file)
    }

    /// False if another runtime has taken over, as one on another host may while this one sleeps. Nothing more may be
    /// written then.
    pub fn renew(&self) -> bool {
        if self.is_displaced() {
            return false;
        }
        let Some(claim) = &self.claim else { return true };
        if std::fs::read_to_string(claim).is_ok_and(|owner| owner != this_host()) {
            return false;
        }
        // A file server that does not answer now may do so next time.
        let _ = File::options().write(true).open(claim).and_then(|file| file.set_modified(SystemTime::now()));
        true
    }

    pub fn publish(&self, url: &str, token: &str) -> Result<Address> {
        let address = Address {
            host: this_host(),
            pid: std::process::id(),
            url: url.to_owned(),
            token: token.to_owned(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
        };
        host::write_private_file(&self.address_path, serde_json::json!(address).to_string().as_bytes())?;
        Ok(address)
    }

    /// Removes `runtime.json`, so that no client sends its token to whatever takes the port next, and the claim.
    pub fn withdraw(&self) {
        for path in std::iter::once(&self.address_path).chain(&self.claim).filter(|_| !self.is_displaced()) {
            // There may be none.
            let _ = std::fs::remove_file(path);
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.withdraw();
    }
}
