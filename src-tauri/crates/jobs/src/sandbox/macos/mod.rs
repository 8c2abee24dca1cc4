//! macOS confines a job with Seatbelt, through the system's `sandbox-exec`.

mod tree;

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::Command;

use study::Result;

use super::unsandboxed;
use crate::folder::JobFolder;
use crate::orders::Orders;
use crate::outcome::Ended;
use crate::{sandbox, system};
pub(crate) use tree::Tree;

const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";
const PROFILE: &str = include_str!("profile.sb");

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
    let view = sandbox::view_in_place(&orders.policy, folder)?;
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
    let mut command = sandbox::command(Path::new(SANDBOX_EXEC), &orders.policy, &view, &orders.limits);
    command.args(arguments).arg(view.environment.join(system::PYTHON)).current_dir(&view.workspace);
    Ok(command)
}
