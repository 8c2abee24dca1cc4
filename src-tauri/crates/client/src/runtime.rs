//! Which runtime owns a data directory, and starting one when none does.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use host::Folders;
use serde::{Deserialize, Serialize};
use study::{Code, Failure, Result, StorageContext};

const READY_WITHIN: Duration = Duration::from_secs(20);
const LOOK_AGAIN: Duration = Duration::from_millis(2);

/// `runtime.json`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Address {
    pub host: String,
    pub pid: u32,
    pub url: String,
    pub token: String,
    pub version: String,
}

/// Ownership of a data directory. The system releases it when the process ends, however it ends.
pub struct Lock {
    _file: File,
    address_path: PathBuf,
}

fn address_path(folders: &Folders) -> PathBuf {
    folders.data.join("runtime.json")
}

fn open_lock(folders: &Folders) -> std::io::Result<File> {
    File::options().read(true).append(true).create(true).open(folders.data.join("runtime.lock"))
}

pub fn log_path(folders: &Folders) -> PathBuf {
    folders.data.join("runtime.log")
}

fn this_host() -> String {
    gethostname::gethostname().to_string_lossy().into_owned()
}

impl Lock {
    pub fn acquire(folders: &Folders) -> Result<Self> {
        host::create_private_folder(&folders.data)?;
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
        let lock = Self { _file: file, address_path: address_path(folders) };
        lock.withdraw();
        Ok(lock)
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

    /// Removes `runtime.json`, so that no client sends its token to whatever takes the port next.
    pub fn withdraw(&self) {
        // There may be none.
        let _ = std::fs::remove_file(&self.address_path);
    }
}

fn is_owned(folders: &Folders) -> bool {
    open_lock(folders).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// The live runtime's address. A file that a dead runtime left is ignored.
pub fn find(folders: &Folders) -> Result<Option<Address>> {
    let deadline = Instant::now() + READY_WITHIN;
    while is_owned(folders) {
        let written = std::fs::read(address_path(folders)).ok();
        match written.and_then(|json| serde_json::from_slice::<Address>(&json).ok()) {
            Some(address) if address.host == this_host() => return Ok(Some(address)),
            Some(address) => {
                return Err(Failure::new(
                    Code::RuntimeUnavailable,
                    format!("A runtime on {} owns {}.", address.host, folders.data.display()),
                    "Work on that machine, or use another data directory.",
                ));
            }
            // It is starting or stopping.
            None if Instant::now() < deadline => std::thread::sleep(LOOK_AGAIN),
            None => return Err(not_ready(folders, "did not become ready within 20 seconds")),
        }
    }
    Ok(None)
}

/// Starts `program`, the `scientific-agent` binary, as a runtime on a free port, which stops after a few idle minutes. If another wins the race for the data
/// directory, the address is that one's. It does not inherit the variables in `withheld`.
pub fn start(folders: &Folders, program: &Path, withheld: &[String]) -> Result<(Address, Child)> {
    host::create_private_folder(&folders.data)?;
    let log = File::options().append(true).create(true).open(log_path(folders)).storage("open the runtime's log")?;
    let mut command = Command::new(program);
    command.arg("--data-dir").arg(&folders.data).args(["serve", "--port", "0", "--on-demand"]);
    command.env("SCIENTIFIC_AGENT_CACHE_DIR", &folders.cache).current_dir(&folders.data);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log);
    for name in withheld {
        command.env_remove(name);
    }
    // Ctrl-C in the terminal of the first command must not end the runtime.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let mut child = command.spawn().map_err(|cause| not_ready(folders, &format!("could not be started: {cause}")))?;
    let deadline = Instant::now() + READY_WITHIN;
    loop {
        let ended = !matches!(child.try_wait(), Ok(None));
        match find(folders)? {
            Some(address) => return Ok((address, child)),
            None if ended => return Err(not_ready(folders, "stopped as it started")),
            None if Instant::now() > deadline => return Err(not_ready(folders, "did not start within 20 seconds")),
            None => std::thread::sleep(LOOK_AGAIN),
        }
    }
}

fn not_ready(folders: &Folders, what: &str) -> Failure {
    let log = std::fs::read_to_string(log_path(folders)).unwrap_or_default();
    let last_lines: Vec<_> = log.lines().rev().take(2).collect();
    let last_lines = last_lines.into_iter().rev().collect::<Vec<_>>().join(" ");
    Failure::new(
        Code::RuntimeUnavailable,
        format!("The runtime {what}. {last_lines}").trim_end(),
        format!("Its log is {}.", log_path(folders).display()),
    )
}
