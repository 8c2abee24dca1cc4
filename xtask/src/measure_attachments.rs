//! `cargo xtask measure-attachments`: times a release build's packing against `zip`, and its refusal of ZIP bombs.

use anyhow::Result;

use crate::project::{CLI, Project, Run};
use crate::setup;

pub fn run(project: &Project, _arguments: &[String]) -> Result<()> {
    setup::system_packages(&[setup::FOR_RUNTIME, "zip"])?;
    let tools = setup::python_tools(project)?;
    project.build_interface()?;
    project.cargo("build").args(["--release", "--bin", CLI]).run()?;
    let mut benchmark = project.command(tools.join("python"));
    benchmark.env("SCIENTIFIC_AGENT_BINARY", project.target.join("release").join(CLI));
    benchmark.arg("tests/benchmarks/attachments.py").run()
}
