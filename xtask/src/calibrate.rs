//! `cargo xtask calibrate`: measures the coverage of intervals and the rate of false claims on synthetic data.

use anyhow::Result;

use crate::project::{Project, Run};

pub fn run(project: &Project, arguments: &[String]) -> Result<()> {
    // It needs optimisation, and only one crate, so it gets a build folder of its own.
    let mut cargo = project.command("cargo");
    cargo.args(["run", "--locked", "--release", "--package", "verdict", "--example", "calibrate", "--target-dir"]);
    cargo.arg(project.target.join("calibrate")).arg("--").args(arguments).run()
}
