//! The checkout, and the commands that several tasks run in it.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

pub const CLI: &str = "scientific-agent";
pub const SHELL: &str = "scientific-agent-desktop";
pub const NPM: &str = if cfg!(windows) { "npm.cmd" } else { "npm" };

pub struct Project {
    pub root: PathBuf,
    /// Cargo's build folder. The tools that the tasks install are kept there too.
    pub target: PathBuf,
}

impl Project {
    pub fn locate() -> Result<Self> {
        // Read when the task runs, because checkouts can share one build folder.
        let manifest = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").context("run this as `cargo xtask`")?);
        let program = std::env::current_exe()?;
        Ok(Self {
            root: manifest.parent().context("find the checkout")?.to_owned(),
            target: program.ancestors().nth(2).context("find the build folder")?.to_owned(),
        })
    }

    pub fn binary(&self, name: &str) -> PathBuf {
        self.target.join("debug").join(format!("{name}{}", std::env::consts::EXE_SUFFIX))
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root);
        // `cargo run` sets these for this program. A build script that watches one would run again under us.
        let from_cargo = |name: &str| ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.starts_with(prefix));
        for (name, _) in std::env::vars_os().filter(|(name, _)| from_cargo(&name.to_string_lossy())) {
            command.env_remove(name);
        }
        command
    }

    /// Always on the whole workspace, so that every command agrees on features and dependencies compile once.
    pub fn cargo(&self, subcommand: &str) -> Command {
        let mut command = self.command("cargo");
        command.args([subcommand, "--workspace", "--locked"]);
        command
    }

    /// The statistics need optimisation and few crates, so they get a build folder of their own.
    pub fn optimised_target(&self) -> PathBuf {
        self.target.join("calibrate")
    }

    pub fn optimised_example(&self, subcommand: &str, package: &str, example: &str) -> Command {
        let mut command = self.command("cargo");
        command.args([subcommand, "--locked", "--release", "--package", package, "--example", example, "--target-dir"]);
        command.arg(self.optimised_target());
        command
    }

    pub fn npm(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(NPM);
        command.current_dir(self.root.join("ui")).args(arguments);
        command
    }

    /// Does nothing when the installed packages are those of the lock.
    pub fn install_node_packages(&self) -> Result<()> {
        let lock = fs::read(self.root.join("ui/package-lock.json"))?;
        let installed = self.root.join("ui/node_modules/.installed-lock");
        if fs::read(&installed).ok().as_ref() != Some(&lock) {
            self.npm(&["ci", "--no-audit", "--no-fund"]).run()?;
            fs::write(installed, lock)?;
        }
        Ok(())
    }

    pub fn build_interface(&self) -> Result<()> {
        self.install_node_packages()?;
        self.npm(&["run", "build"]).run()
    }

    /// Both binaries embed the interface, so it is built first.
    pub fn build(&self, binaries: &[&str]) -> Result<()> {
        self.build_interface()?;
        self.cargo("build").args(binaries.iter().flat_map(|name| ["--bin", name])).run()
    }

    /// Puts a folder of tools first on a command's `PATH`.
    pub fn with_tools(&self, mut command: Command, tools: &Path) -> Result<Command> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        command.env("PATH", std::env::join_paths([tools.to_owned()].into_iter().chain(std::env::split_paths(&path)))?);
        Ok(command)
    }

    /// Tells a suite where the binaries, the shared Python environments and the Python tools are.
    pub fn for_tests(&self, command: Command, tools: &Path) -> Result<Command> {
        let mut command = self.with_tools(command, tools)?;
        command.env("SCIENTIFIC_AGENT_BINARY", self.binary(CLI));
        if std::env::var_os("SCIENTIFIC_AGENT_CACHE_DIR").is_none() {
            command.env("SCIENTIFIC_AGENT_CACHE_DIR", self.target.join("test-cache"));
        }
        Ok(command)
    }
}

pub trait Run {
    /// Prints the command, as a shell's trace would.
    fn announce(&mut self) -> String;
    fn run(&mut self) -> Result<()>;
    /// Its standard output, if it ran and succeeded. Nothing is printed.
    fn probe(&mut self) -> Option<String>;
}

impl Run for Command {
    fn announce(&mut self) -> String {
        let program = Path::new(self.get_program()).file_name().unwrap_or_default();
        let words: Vec<_> = [program].into_iter().chain(self.get_args()).map(OsStr::to_string_lossy).collect();
        let line = words.join(" ");
        eprintln!("\n$ {line}");
        line
    }

    fn run(&mut self) -> Result<()> {
        let line = self.announce();
        let status = self.status().with_context(|| format!("could not start `{line}`"))?;
        ensure!(status.success(), "`{line}` failed ({status})");
        Ok(())
    }

    fn probe(&mut self) -> Option<String> {
        let output = self.stderr(Stdio::null()).output().ok().filter(|output| output.status.success())?;
        Some(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
