//! macOS confines a job with Seatbelt, through the system's `sandbox-exec`.

mod tree;

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use study::Result;

use crate::folder::JobFolder;
use crate::orders::Orders;
use crate::supervisor::Ended;
use crate::{system, unsandboxed};
pub(crate) use tree::Tree;

const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";
const PROFILE: &str = include_str!("profile.sb");

/// Programs and libraries. The rest of `/System` is left out because it leads to the user's disk, and the rest of
/// Homebrew's folders because they hold its services' settings and data.
pub(crate) const SHARED_PATHS: [&str; 23] = [
    "/bin",
    "/usr/bin",
    "/usr/lib",
    "/usr/libexec",
    "/usr/share",
    "/usr/local/bin",
    "/usr/local/lib",
    "/usr/local/opt",
    "/usr/local/Cellar",
    "/opt/homebrew/bin",
    "/opt/homebrew/lib",
    "/opt/homebrew/opt",
    "/opt/homebrew/Cellar",
    "/System/Library",
    "/System/Cryptexes/OS",
    "/System/Volumes/Preboot/Cryptexes/OS",
    "/Library/Apple",
    "/Library/Fonts",
    "/private/etc/apache2/mime.types",
    "/private/etc/localtime",
    "/private/var/db/dyld",
    "/private/var/db/timezone",
    "/private/var/select",
];

pub(super) const PROGRAM_FOLDERS: [&str; 4] = ["/opt/homebrew/bin", "/usr/local/bin", "/usr/bin", "/bin"];

pub(super) fn own_program() -> io::Result<PathBuf> {
    std::env::current_exe()
}

/// Has `attend` run the job in the sandbox, and returns the sandbox's name too.
pub(crate) fn in_sandbox(
    orders: &Orders,
    folder: JobFolder,
    attend: impl Fn(Command) -> io::Result<Ended>,
) -> Result<(&'static str, Ended)> {
    let ended = command(orders, folder).and_then(attend);
    ended.map(|ended| ("Seatbelt", ended)).map_err(|cause| {
        let remedy = "Start Scientific Agent outside any other sandbox, since macOS does not nest them";
        unsandboxed::refusal(&cause.to_string(), remedy)
    })
}

/// The command runs the environment's Python, and lacks only its arguments.
fn command(orders: &Orders, folder: JobFolder) -> io::Result<Command> {
    let view = system::view_in_place(&orders.policy, folder)?;
    let (mut profile, mut arguments) = (PROFILE.to_owned(), Vec::<OsString>::new());
    // Paths are parameters and never part of the profile's text, so no name can be read as a rule.
    let mut parameter = |path: &Path| -> io::Result<String> {
        let name = format!("PATH_{}", arguments.len() / 2);
        // Seatbelt compares real paths, and /tmp and /var are links.
        let mut definition = OsString::from(format!("{name}="));
        definition.push(host::real_path(path)?);
        arguments.extend(["-D".into(), definition]);
        Ok(format!("(param \"{name}\")"))
    };
    let grants = orders.policy.grants(folder, &view);
    for grant in &grants {
        let access = if grant.writable { "file-read* file-write*" } else { "file-read*" };
        let path = parameter(&grant.path)?;
        profile += &format!("(allow {access} file-map-executable (subpath {path}))\n");
        if grant.writable {
            // The runtime reads from this folder, so a job must not put a link in its place.
            profile += &format!("(deny file-write-unlink (literal {path}))\n");
        }
    }
    // Of two rules for a path, the later counts.
    for path in grants.iter().flat_map(|grant| grant.concealed.iter().map(|part| grant.path.join(part))) {
        profile += &format!("(deny file-read-data (subpath {}))\n", parameter(&path)?);
    }
    arguments.extend(["-p".into(), profile.into(), "--".into()]);

    // Its own failure cannot be told from the job's afterwards, so it first runs a program that cannot fail.
    let trial =
        Command::new(SANDBOX_EXEC).args(&arguments).arg("/usr/bin/true").current_dir(&view.workspace).output()?;
    if !trial.status.success() {
        let said = String::from_utf8_lossy(&trial.stderr);
        return Err(io::Error::other(format!("sandbox-exec ended with {}: {}", trial.status, said.trim())));
    }
    let mut command = system::command(Path::new(SANDBOX_EXEC), &orders.policy, &view, &orders.limits);
    command.args(arguments).arg(view.environment.join(system::PYTHON)).current_dir(&view.workspace);
    Ok(command)
}

/// Returns once all that was written under a folder is on the disk.
pub(crate) fn sync_folder(root: &Path) -> io::Result<()> {
    // The first hands everything to the drive, and the second empties the drive's own cache.
    rustix::fs::sync();
    File::open(root)?.sync_all()
}
