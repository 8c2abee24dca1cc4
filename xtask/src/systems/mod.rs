//! `cargo xtask systems [windows] [macos] [wine]`: from Linux, type-checks the other two systems and runs the Windows
//! program under Wine. On Windows or macOS, `cargo xtask systems native` runs the same tests for real.

mod wine;

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, bail};

use crate::project::{CLI, Project, Run};
use crate::setup;

const WINDOWS: &str = "x86_64-pc-windows-gnu";
const MACOS: &str = "aarch64-apple-darwin";
const FOR_WINDOWS: &str = "gcc-mingw-w64-x86-64-win32";
const TESTS: &str = "tests/systems/checks.py";

pub fn run(project: &Project, arguments: &[String]) -> Result<()> {
    // Options, such as `-k keyring`, are for pytest.
    let (parts, options) =
        arguments.split_at(arguments.iter().position(|word| word.starts_with('-')).unwrap_or(arguments.len()));
    let parts: Vec<&str> = parts.iter().map(String::as_str).collect();
    if parts == ["native"] {
        return native(project, options);
    }
    setup::system_packages(&[setup::FOR_RUNTIME, FOR_WINDOWS])?;
    project.build_interface()?;
    for &part in if parts.is_empty() { &["windows", "macos", "wine"][..] } else { &parts } {
        match part {
            "windows" => lint(cargo(project, "clippy", WINDOWS)?)?,
            "macos" => lint(cargo(project, "clippy", MACOS)?)?,
            "wine" => {
                cargo(project, "build", WINDOWS)?.args(["--bin", CLI]).run()?;
                wine::test(project, &folder(project).join(WINDOWS).join(format!("debug/{CLI}.exe")), options)?;
            }
            _ => bail!("there is no part {part:?}; choose from windows, macos and wine, or native alone"),
        }
    }
    Ok(())
}

/// A build folder of its own, so that these builds leave the ordinary one as it is.
fn folder(project: &Project) -> PathBuf {
    project.target.join("systems")
}

fn cargo(project: &Project, subcommand: &str, target: &str) -> Result<Command> {
    let installed = project.command("rustup").args(["target", "list", "--installed"]).probe().unwrap_or_default();
    if !installed.lines().any(|line| line == target) {
        project.command("rustup").args(["target", "add", target]).run()?;
    }
    let mut cargo = project.cargo(subcommand);
    cargo.args(["--target", target]).env("CARGO_TARGET_DIR", folder(project));
    cargo.env("CC_aarch64_apple_darwin", project.root.join("xtask/src/systems/apple-cc"));
    cargo.env("AR_aarch64_apple_darwin", "ar");
    Ok(cargo)
}

fn lint(mut clippy: Command) -> Result<()> {
    clippy.args(["--all-targets", "--", "-D", "warnings"]).run()
}

fn native(project: &Project, options: &[String]) -> Result<()> {
    if cfg!(target_os = "linux") {
        bail!("on Linux, run `cargo xtask test`");
    }
    let tools = setup::python_tools(project)?;
    project.build(&[CLI])?;
    lint(project.cargo("clippy"))?;
    project.for_tests(project.cargo("test"), &tools)?.run()?;
    let mut pytest = project.for_tests(project.command(tools.join("pytest")), &tools)?;
    pytest.env("PYTHONUTF8", "1").args([TESTS, "--verbose"]).args(options).run()
}
