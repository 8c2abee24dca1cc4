//! `cargo xtask measure-ui`: times the Control Room on a very long run, which is too slow for every test run.

use anyhow::Result;

use crate::project::{CLI, Project, Run};
use crate::setup;

pub fn run(project: &Project, _arguments: &[String]) -> Result<()> {
    setup::system_packages(&[setup::FOR_RUNTIME, setup::FOR_BROWSER_TESTS])?;
    let tools = setup::python_tools(project)?;
    project.build(&[CLI])?;
    project.for_tests(project.npm(&["run", "measure"]), &tools)?.run()
}
