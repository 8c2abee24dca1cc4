//! A solver's own files as its jobs get them, and which program the adapter's command names.

use std::env::consts::EXE_SUFFIX;
use std::path::PathBuf;

use jobs::Input;
use plugins::Package;
use sha2::{Digest, Sha256};
use study::{Adapter, Attachment, AttachmentType, Failure, Result, StorageContext};

use super::invalid_adapter;
use engine::{Context, Work};

/// These compute or repeat whatever `write` hands them, so their output would be the adapter's own invention.
const NOT_SOLVERS: &str = "ash awk bash bc busybox cat cmd cp cut dash dc dd echo env find gawk grep head install ksh \
    ln lua make mawk mv nice node nohup perl php powershell printf pwsh py python ruby sed sh sort tail tclsh tee time \
    timeout tr xargs zsh";

pub(super) enum Origin<'a> {
    Attached(&'a Attachment, PathBuf),
    Published(&'a Package),
    Installed,
}

pub(super) struct SolverFiles {
    given: Option<Input>,
    linked: bool,
    /// Of the attachment or the plugin.
    pub sha256: Option<String>,
    /// Of the program, where it is not among those files.
    pub program_sha256: Option<String>,
    /// Where that program is installed.
    pub installed: Option<PathBuf>,
    _scratch: tempfile::TempDir,
}

impl SolverFiles {
    pub fn lay_out(context: &Context, origin: Origin, adapter: &Adapter) -> Result<Self> {
        let scratch = context.blobs().scratch()?;
        let (mut name, mut path) = ("solver".to_owned(), scratch.path().join("solver"));
        let (mut linked, mut has_program) = (false, false);
        let sha256 = match origin {
            Origin::Installed => None,
            Origin::Published(package) => package.unpack(scratch.path()).map(|()| Some(package.sha256.clone()))?,
            Origin::Attached(attachment, original) => {
                let profile = &attachment.profile;
                (linked, has_program) = (attachment.linked, profile.kind == AttachmentType::SolverBundle);
                if linked {
                    path = original;
                } else {
                    attachments::lay_out(&original, profile, &path)?;
                }
                if !path.is_dir() {
                    name = format!("solver/{}", attachment.name);
                }
                Some(profile.sha256.clone())
            }
        };
        let program = adapter.command[0].trim_start_matches("./");
        let is_own = path.join(program).is_file() || name == format!("solver/{program}");
        if has_program && !is_own {
            return Err(invalid_adapter(&format!(
                "the command must run the attached solver, and {program} is not in it."
            )));
        }
        let found = (!is_own).then(|| installed(program, context.program_folders()?));
        let (installed, program_sha256) = found.transpose()?.unzip();
        let given = path.exists().then_some(Input { name, path });
        Ok(Self { given, linked, sha256, program_sha256, installed, _scratch: scratch })
    }

    pub fn give_to(&self, mut work: Work) -> Work {
        if self.linked { &mut work.linked } else { &mut work.inputs }.extend(self.given.clone());
        work
    }
}

/// The path and the hash of a program in the user's own folders, or else in the system's.
fn installed(program: &str, own_folders: Vec<PathBuf>) -> Result<(PathBuf, String)> {
    let bare = program.strip_suffix(EXE_SUFFIX).unwrap_or(program);
    let stem = bare.trim_end_matches(|last: char| last.is_ascii_digit() || last == '.');
    if NOT_SOLVERS.split(' ').any(|tool| tool == stem) {
        return Err(invalid_adapter(&format!("the command must run the solver itself, and {program} is not one.")));
    }
    let folders = jobs::program_folders();
    let mut places = own_folders.iter().chain(&folders).map(|folder| folder.join(format!("{bare}{EXE_SUFFIX}")));
    let path = places.find(|path| path.is_file()).ok_or_else(|| {
        let folders = folders.iter().map(|folder| folder.to_string_lossy()).collect::<Vec<_>>().join(", ");
        let hint =
            format!("Install {program}, attach a folder that holds it, or name that under Settings → Execution.");
        Failure {
            hint,
            ..invalid_adapter(&format!("{program} is neither among the attached files nor installed in {folders}."))
        }
    })?;
    let sha256 = hex::encode(Sha256::digest(std::fs::read(&path).storage("read the solver's program")?));
    Ok((path, sha256))
}
