//! Installs what the tasks need. Each step does nothing when its part is there already.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::project::{Project, Run};

/// Debian's names, by what they are needed for.
pub const FOR_RUNTIME: &str = "build-essential pkg-config ca-certificates bubblewrap python3 python3-pip";
pub const FOR_SHELL: &str = "libwebkit2gtk-4.1-dev";
pub const FOR_SOLVER_TESTS: &str = "nec2c";
pub const FOR_R_TESTS: &str = "r-base-core";
pub const FOR_CLUSTER_TESTS: &str =
    "slurmctld slurmd slurmdbd slurm-client munge mariadb-server-core mariadb-client-core";
pub const FOR_BROWSER_TESTS: &str = "chromium";
pub const FOR_WINDOW_TESTS: &str = "webkit2gtk-driver xvfb xauth xdotool";
pub const FOR_TUNNEL_TESTS: &str = "openssh-client openssh-server";
pub const FOR_DISK_TESTS: &str = "bindfs fuse3";
pub const FOR_PACKAGE_CHECKS: &str = "debootstrap desktop-file-utils git rpm";
pub const FOR_PROVIDER_TESTS: &str = "gnome-keyring dbus libglib2.0-bin gsettings-desktop-schemas glib-networking \
    xdg-desktop-portal libproxy1-plugin-webkit tinyproxy-bin microsocks openssl";

pub fn system_packages(groups: &[&str]) -> Result<()> {
    let is_installed = |package: &&str| {
        let status = Command::new("dpkg-query").args(["--show", "--showformat=${db:Status-Status}", package]).probe();
        status.is_some_and(|status| status.starts_with("installed"))
    };
    let wanted = groups.iter().flat_map(|group| group.split_whitespace());
    let missing: Vec<&str> = wanted.filter(|package| !is_installed(package)).collect();
    if missing.is_empty() || !cfg!(target_os = "linux") {
        return Ok(());
    }
    if Command::new("apt-get").arg("--version").probe().is_none() {
        eprintln!("This system has no apt. If a step fails, install its counterparts of: {}", missing.join(" "));
        return Ok(());
    }
    let is_root = Command::new("id").arg("-u").probe().is_some_and(|id| id.trim() == "0");
    let apt = || {
        let mut command = Command::new(if is_root { "env" } else { "sudo" });
        command.args([
            "DEBIAN_FRONTEND=noninteractive",
            "apt-get",
            "--yes",
            "--quiet",
            "-o",
            "DPkg::Lock::Timeout=300",
        ]);
        command
    };
    // One unreachable source fails the update, although the packages may come from another.
    if let Err(error) = apt().arg("update").run() {
        eprintln!("warning: {error}");
    }
    let is_offered =
        |package: &&str| Command::new("apt-cache").args(["show", package]).probe().is_some_and(|text| !text.is_empty());
    let (offered, unknown): (Vec<&str>, Vec<&str>) = missing.into_iter().partition(is_offered);
    if !unknown.is_empty() {
        eprintln!("warning: this release has no package named {}", unknown.join(", "));
    }
    apt().args(["install", "--no-install-recommends"]).args(offered).run()
}

/// A command that installs from conda-forge, if this machine has one.
pub fn conda() -> Option<Command> {
    let runs = |name: &&str| Command::new(name).arg("--version").probe().is_some();
    ["micromamba", "mamba", "conda"].into_iter().find(runs).map(Command::new)
}

pub fn uv_folder(project: &Project) -> PathBuf {
    project.target.join("tools/uv")
}

/// A command that runs uv, at the version and hashes that the product uses.
pub fn uv(project: &Project) -> Result<Command> {
    let folder = uv_folder(project);
    let lock = fs::read(project.root.join("python/environment/uv.lock"))?;
    if fs::read(folder.join("installed-lock")).ok().as_ref() != Some(&lock) {
        // The first Python on the PATH may belong to a virtual environment that has no pip.
        let path = std::env::var_os("PATH").unwrap_or_default();
        let name = if cfg!(windows) { "python.exe" } else { "python3" };
        let mut pythons = std::env::split_paths(&path).map(|folder| folder.join(name));
        let python = pythons.find(|python| Command::new(python).args(["-c", "import pip"]).probe().is_some());
        let mut pip = project.command(python.context("install Python 3 with pip")?);
        pip.args(["-m", "pip", "install", "--quiet", "--upgrade", "--require-hashes", "--only-binary", ":all:"]);
        pip.args(["--requirement", "python/environment/uv.lock", "--target"]).arg(&folder).run()?;
        fs::write(folder.join("installed-lock"), lock)?;
    }
    let mut command = project.command(folder.join(format!("bin/uv{EXE_SUFFIX}")));
    command.args(["--system-certs", "--quiet"]);
    Ok(command)
}

/// The folder of programs of a virtual environment, which is created if it is missing.
pub fn python_environment(project: &Project, name: &str) -> Result<PathBuf> {
    let environment = project.target.join("tools").join(name);
    let programs = environment.join(if cfg!(windows) { "Scripts" } else { "bin" });
    if !programs.join(format!("python{EXE_SUFFIX}")).exists() {
        uv(project)?.args(["venv", "--no-project", "--clear", "--python", ">=3.11,<3.15"]).arg(&environment).run()?;
    }
    Ok(programs)
}

/// The folder that holds ruff, mypy, pytest, and a Python with the jobs' base packages.
pub fn python_tools(project: &Project) -> Result<PathBuf> {
    let tools = python_environment(project, "python")?;
    let python = tools.join(format!("python{EXE_SUFFIX}"));
    let locks = ["python/environment/tools.lock", "python/environment/base.lock"];
    // Some tests give these packages to jobs, which cannot write bytecode.
    let sync = ["pip", "sync", "--require-hashes", "--compile-bytecode", "--python"];
    uv(project)?.args(sync).arg(python).args(locks).run()?;
    Ok(tools)
}

/// Has the program that `command` starts build the jobs' environment in its cache, by running the example.
pub fn jobs_environment(project: &Project, command: impl Fn() -> Result<Command>) -> Result<()> {
    let data = project.target.join("first-example");
    let example = command()?.arg("--data-dir").arg(&data).arg("example").run();
    command()?.arg("--data-dir").arg(&data).arg("stop").run()?;
    fs::remove_dir_all(data)?;
    example
}
