//! `cargo xtask measure-sweep [POINTS]`: times a sweep of nec2c against `xargs -P` over the bare solver.

use anyhow::Result;

use crate::project::{CLI, Project, Run};
use crate::setup;

pub fn run(project: &Project, arguments: &[String]) -> Result<()> {
    setup::system_packages(&[setup::FOR_RUNTIME, setup::FOR_SOLVER_TESTS])?;
    let tools = setup::python_tools(project)?;
    project.build(&[CLI])?;
    let mut benchmark = project.for_tests(project.command(tools.join("python")), &tools)?;
    benchmark.arg("tests/benchmarks/sweep.py").args(arguments).run()
}
