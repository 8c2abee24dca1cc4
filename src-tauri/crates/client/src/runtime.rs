//! Which runtime owns a data directory, and starting one when none does.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use host::Folders;
use study::{Code, Failure, Result, StorageContext};

use crate::ErrorBody;
use crate::address::{Address, address_path, this_host};
use crate::connection::answers;
use crate::lock::{LOOK_AGAIN, is_owned, owned_elsewhere};

const READY_WITHIN: Duration = Duration::from_secs(20);

pub fn log_path(folders: &Folders) -> PathBuf {
    folders.followed().as_ref().unwrap_or(folders).log_file()
}

/// A Mac takes a new name with each network that it joins, and a lock on its own disk is held by no other host.
fn is_elsewhere(address: &Address, folders: &Folders) -> bool {
    address.host != this_host() && (!cfg!(target_os = "macos") || host::is_on_network(&folders.data))
}

/// The live runtime's address. A file that a dead runtime left is ignored.
pub fn find(folders: &Folders) -> Result<Option<Address>> {
    let deadline = Instant::now() + READY_WITHIN;
    loop {
        let folders = &folders.followed()?;
        if !is_owned(folders) {
            return Ok(None);
        }
        let written = std::fs::read(address_path(folders)).ok();
        match written.and_then(|json| serde_json::from_slice::<Address>(&json).ok()) {
            Some(address) if is_elsewhere(&address, folders) => return Err(owned_elsewhere(&address.host, folders)),
            Some(address) if answers(&address, READY_WITHIN) => return Ok(Some(address)),
            // It is starting or stopping, or was killed a moment ago.
            _ if Instant::now() < deadline => std::thread::sleep(LOOK_AGAIN),
            _ => return Err(not_ready(folders, "did not become ready within 20 seconds")),
        }
    }
}

/// Starts `program`, the `scientific-agent` binary, as a runtime on a free port, which stops after a few idle minutes.
/// If another wins the race for the data directory, the address is that one's. It does not inherit the variables in
/// `withheld`.
pub fn start(folders: &Folders, program: &Path, withheld: &[String]) -> Result<(Address, Child)> {
    let folders = &folders.followed()?;
    folders.create_data_directory()?;
    host::create_private_folder(folders.log_file().parent().unwrap_or(&folders.data))?;
    let log = File::options().append(true).create(true).open(folders.log_file()).storage("open the runtime's log")?;
    let mut command = Command::new(program);
    command.arg("--data-dir").arg(&folders.data).args(["--json", "serve", "--port", "0", "--on-demand"]);
    command.env("SCIENTIFIC_AGENT_CACHE_DIR", &folders.cache).current_dir(&folders.data);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log);
    for name in withheld {
        command.env_remove(name);
    }
    let mut child = host::process::spawn_detached(&mut command)
        .map_err(|cause| not_ready(folders, &format!("could not be started: {cause}")))?;
    let deadline = Instant::now() + READY_WITHIN;
    loop {
        let ended = !matches!(child.try_wait(), Ok(None));
        match find(folders)? {
            Some(address) => return Ok((address, child)),
            None if ended => {
                let said = child.stdout.take().and_then(|it| serde_json::from_reader::<_, ErrorBody>(it).ok());
                return Err(said.map_or_else(|| not_ready(folders, "stopped as it started"), |body| body.error));
            }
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
