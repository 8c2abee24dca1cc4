//! `cargo xtask calibrate`: measures the coverage of intervals and the rate of false claims on synthetic data.

use anyhow::Result;

use crate::project::{Project, Run};

pub fn run(project: &Project, arguments: &[String]) -> Result<()> {
    let run = |package, example| project.optimised_example("run", package, example).arg("--").args(arguments).run();
    // Both print their tables, even if the first has a rate out of range.
    run("verdict", "calibrate").and(run("models", "calibrate_models"))
}
