//! `cargo xtask fuzz [SECONDS [TARGET]...]`: has libFuzzer try the parsers that are written here.

use std::fs;

use anyhow::{Context, Result};

use crate::project::{Project, Run};
use crate::setup;

const CARGO_FUZZ: &str = "cargo-fuzz@0.13.2";
const USUAL_SECONDS: &str = "600";

pub fn run(project: &Project, arguments: &[String]) -> Result<()> {
    setup::system_packages(&[setup::FOR_RUNTIME])?;
    let (tools, folder) = (project.target.join("tools/cargo-fuzz"), project.target.join("fuzz"));
    let cargo = || project.with_tools(project.command("cargo"), &tools.join("bin"));
    if cargo()?.args(["fuzz", "--version"]).probe().is_none() {
        cargo()?.args(["install", "--locked", "--debug", CARGO_FUZZ, "--root"]).arg(&tools).run()?;
    }
    // So that the parsers are tried with the product's own versions of their libraries.
    fs::copy(project.root.join("Cargo.lock"), project.root.join("fuzz/Cargo.lock"))?;
    let all = cargo()?.args(["fuzz", "list"]).probe().context("list the targets")?;
    let (seconds, named) = arguments.split_first().map_or((USUAL_SECONDS, &[][..]), |(first, rest)| (first, rest));
    for target in if named.is_empty() { all.lines().collect() } else { Vec::from_iter(named.iter().map(|it| &**it)) } {
        let corpus = folder.join("corpus").join(target);
        fs::create_dir_all(&corpus)?;
        let mut fuzz = cargo()?;
        // A sanitizer needs a nightly compiler, and these parsers have no unsafe code.
        fuzz.args(["fuzz", "run", "--sanitizer", "none", "--codegen-units", "16", "--target-dir"]).arg(&folder);
        fuzz.arg(target).arg(corpus).arg(format!("fuzz/seeds/{target}"));
        fuzz.args(["--", "-timeout=20", "-max_len=2048", &format!("-max_total_time={seconds}")]).run()?;
    }
    Ok(())
}
