//! Runs the installers, with the user's proxy and certificates, and fetches uv unless it was shipped.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use host::{Folders, Variables};
use study::{Code, Failure, Result};
use tokio::process::Command;

use super::cache_failure;
use super::mirror::Mirror;

const UV_LOCK: &str = include_str!("../../../../../python/environment/uv.lock");
const UV: &str = if cfg!(windows) { r"bin\uv.exe" } else { "bin/uv" };

pub(super) const CHECK_NETWORK: &str = "Check the connection and the proxy under Settings → Network, then try again.";
const GET_PIP: &str = "Install Python 3 and pip (the package python3-pip), then try again.";

/// The installers choose the package index themselves. This address is never fetched: it stands for any outside host
/// when the system is asked for its proxy.
const OUTSIDE: &str = "https://www.python.org/";

/// The uv that a package put beside this program, under a name that no other package has.
fn shipped_uv() -> Option<PathBuf> {
    let program = std::env::current_exe().ok()?;
    // The program may have been started by a link, or replaced by an upgrade since.
    let program = host::real_path(&program).unwrap_or(program);
    Some(program.with_file_name(format!("scientific-agent-uv{}", std::env::consts::EXE_SUFFIX)))
        .filter(|uv| uv.is_file())
}

/// Each Python on the `PATH`, in its order.
fn pythons() -> Vec<PathBuf> {
    // Python's own installer for Windows makes no `python3`, and may put only its launcher on the `PATH`.
    let names: &[&str] = if cfg!(windows) { &["py", "python"] } else { &["python3"] };
    names.iter().flat_map(which::which_all).flatten().collect()
}

/// Any Python 3 will do. With `false` it has no pip of its own, but puts one into a new virtual environment.
async fn python_with_pip() -> Result<(PathBuf, bool)> {
    // The first on the PATH may belong to a virtual environment of the user's.
    for (module, has_pip) in [("pip", true), ("ensurepip", false)] {
        for python in pythons() {
            let mut probe = Command::new(&python);
            // Away from the user's projects, whose modules would be imported first.
            probe.current_dir(python.parent().unwrap_or(&python)).args(["-c", &format!("import {module}")]);
            if probe.kill_on_drop(true).output().await.is_ok_and(|output| output.status.success()) {
                return Ok((python, has_pip));
            }
        }
    }
    Err(Failure::new(
        Code::EnvironmentUnavailable,
        "There is no Python with pip to build the environment with.",
        GET_PIP,
    ))
}

fn uv_folder(cache: &Path) -> PathBuf {
    let version = UV_LOCK.split_whitespace().next().unwrap_or_default().replace("==", "-");
    cache.join("tools").join(format!("{version}-{}", std::env::consts::ARCH))
}

fn has_uv(cache: &Path) -> bool {
    shipped_uv().is_some() || uv_folder(cache).join(UV).exists()
}

/// Fails as building an environment would, if this machine has neither uv nor a way to fetch it.
pub async fn check_installer(folders: &Folders) -> Result<()> {
    if has_uv(&folders.cache) { Ok(()) } else { python_with_pip().await.map(drop) }
}

pub(super) struct Tools {
    cache: PathBuf,
    lock: File,
    /// `None` removes a variable.
    network: BTreeMap<String, Option<OsString>>,
}

impl Tools {
    pub async fn new(folders: &Folders, lock: File, variables: &Variables) -> Result<Self> {
        let passed = Variables::NETWORK.map(|name| (name.to_owned(), variables.get(name).map(OsString::from)));
        let mut network = BTreeMap::from(passed);
        let chosen =
            host::network::child_variables(folders, variables, &OUTSIDE.parse().map_err(Failure::internal)?).await?;
        network.extend(chosen.into_iter().map(|(name, value)| (name, Some(value).filter(|value| !value.is_empty()))));
        // pip has a variable of its own for this.
        if let Some(Some(bundle)) = network.get("SSL_CERT_FILE").cloned() {
            network.insert("PIP_CERT".to_owned(), Some(bundle));
        }
        Ok(Self { cache: folders.cache.clone(), lock, network })
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        // Away from the user's projects, whose files would configure the tools.
        command.current_dir(self.cache.join("environments")).kill_on_drop(true);
        for (name, value) in &self.network {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    /// Returns what the command printed. `action` completes "Could not ...".
    pub async fn run(&self, command: &mut Command, action: &str, hint: &str) -> Result<String> {
        let failure =
            |cause: &str| Failure::new(Code::EnvironmentUnavailable, format!("Could not {action}: {cause}"), hint);
        // The tool shares the lock, so one that outlives a killed runtime still keeps the next build out.
        command.stdin(self.lock.try_clone().map_err(cache_failure)?);
        let output = command.output().await.map_err(|cause| failure(&cause.to_string()))?;
        if !output.status.success() {
            let stderr = String::from_utf8_lossy(&output.stderr);
            let lines: Vec<_> = stderr.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
            return Err(failure(&lines[lines.len().saturating_sub(6)..].join(" ")));
        }
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    /// A command that runs uv, once `fetch_uv` has.
    pub fn uv(&self) -> Command {
        let mut command = self.command(shipped_uv().unwrap_or_else(|| uv_folder(&self.cache).join(UV)));
        command.args(["--system-certs", "--no-progress", "--color", "never"]);
        command
            .env("UV_CACHE_DIR", self.cache.join("downloads"))
            .env("UV_PYTHON_INSTALL_DIR", self.cache.join("python"));
        command
    }

    /// A command of uv that reaches the package index.
    pub fn uv_pip(&self, subcommand: &str) -> Result<Command> {
        let (mut command, mirror) = (self.uv(), Mirror::of_pip()?);
        command.args(["pip", subcommand]);
        mirror.pass_to_uv(&mut command);
        if !matches!(self.network.get("SSL_CERT_FILE"), Some(Some(_))) {
            command.envs(mirror.certificates().map(|path| ("SSL_CERT_FILE", path)));
        }
        Ok(command)
    }

    /// Takes uv from its wheel, checked against our hashes. pip fetches it, so the user's package mirror is used.
    pub async fn fetch_uv(&self, progress: &impl Fn(&str)) -> Result<()> {
        if has_uv(&self.cache) {
            return Ok(());
        }
        progress("Fetching uv, which installs Python packages");
        let (folder, draft) = (uv_folder(&self.cache), self.cache.join("tools/draft"));
        for path in [&folder, &draft] {
            crate::files::remove_tree(path).map_err(cache_failure)?;
        }
        fs::create_dir_all(&draft).and_then(|()| fs::write(draft.join("uv.lock"), UV_LOCK)).map_err(cache_failure)?;

        let (mut python, has_pip) = python_with_pip().await?;
        if !has_pip {
            self.run(self.command(python).args(["-m", "venv"]).arg(draft.join("pip")), "set up pip", GET_PIP).await?;
            python = draft.join("pip").join(crate::system::PYTHON);
        }
        let mut pip = self.command(python);
        pip.args(["-m", "pip", "install", "--quiet", "--no-input", "--disable-pip-version-check", "--no-cache-dir"]);
        pip.args(["--no-deps", "--only-binary", ":all:", "--require-hashes", "--retries", "2", "--no-user"]);
        pip.arg("--requirement").arg(draft.join("uv.lock")).arg("--target").arg(draft.join("uv"));
        pip.env("PIP_REQUIRE_VIRTUALENV", "false");
        self.run(&mut pip, "download uv", CHECK_NETWORK).await?;
        fs::rename(draft.join("uv"), folder).and_then(|()| fs::remove_dir_all(draft)).map_err(cache_failure)
    }
}
