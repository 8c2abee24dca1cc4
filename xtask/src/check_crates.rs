//! `cargo xtask check-crates`: other people's tools on exported studies. Jupyter is too heavy for every test run.

use anyhow::Result;

use crate::project::{CLI, Project, Run};
use crate::setup;

const PACKAGES: [&str; 3] = ["rocrate==0.16.0", "nbclient==0.11.0", "ipykernel"];

pub fn run(project: &Project, arguments: &[String]) -> Result<()> {
    setup::system_packages(&[setup::FOR_RUNTIME, setup::FOR_SOLVER_TESTS])?;
    project.build(&[CLI])?;
    let tools = setup::python_tools(project)?;
    let mut uv = project.for_tests(setup::uv(project)?, &tools)?;
    uv.args(["run", "--no-project", "--python"]).arg(tools.join("python"));
    uv.args(PACKAGES.iter().flat_map(|package| ["--with", package]));
    uv.args(["python", "-m", "pytest", "tests/check_crates.py"]).args(arguments).run()
}
