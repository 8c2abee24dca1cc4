//! `cargo xtask compare-r`: holds the models crate against R on real data sets, and times both.

use std::env::consts::EXE_SUFFIX;

use anyhow::Result;

use crate::project::{CLI, Project, Run};
use crate::setup;

const PACKAGES: &str = "r-base-core r-recommended r-cran-lme4 r-cran-lmertest r-cran-survival r-cran-emmeans \
    r-cran-mass r-cran-car r-cran-mvtnorm r-cran-jsonlite";

pub fn run(project: &Project, _: &[String]) -> Result<()> {
    setup::system_packages(&[PACKAGES])?;
    project.optimised_example("build", "models", "evaluate").run()?;
    let folder = project.optimised_target();
    let (program, suite) = (folder.join(format!("release/examples/evaluate{EXE_SUFFIX}")), folder.join("real.json"));
    project.command("Rscript").arg("tests/r/real.R").arg(&suite).run()?;
    project.command(&program).arg(&suite).run()?;
    project.build_interface()?;
    project.command("cargo").args(["build", "--locked", "--release", "--bin", CLI]).run()?;
    project.command("Rscript").arg("tests/r/speed.R").args([project.target.join("release").join(CLI), folder]).run()
}
