//! `cargo xtask crashes`, `soak`, `hunt`, `measure-meaning` and `fuzz-api`: trials of the runtime that are too long for every test run.

use std::path::PathBuf;

use anyhow::Result;

use crate::project::{CLI, Project, Run};
use crate::setup;

const SCHEMATHESIS: &str = "schemathesis==4.32.5";

/// Gives the folder of the Python tools.
fn prepare(project: &Project) -> Result<PathBuf> {
    setup::system_packages(&[setup::FOR_RUNTIME])?;
    project.build(&[CLI])?;
    setup::python_tools(project)
}

pub fn crashes(project: &Project, arguments: &[String]) -> Result<()> {
    let tools = prepare(project)?;
    let mut pytest = project.for_tests(project.command(tools.join("pytest")), &tools)?;
    pytest.envs([("CRASH_KILLS", "200"), ("CONVERSATION_KILLS", "50")]);
    pytest.envs(["CRASH_KILLS", "CRASH_SEED", "CONVERSATION_KILLS"].into_iter().zip(arguments));
    pytest.args(["tests/test_recovery.py", "tests/test_conversation_recovery.py"]);
    pytest.args(["-k", "random_moments", "--capture", "no", "--timeout", "0"]).run()
}

pub fn soak(project: &Project, arguments: &[String]) -> Result<()> {
    let tools = prepare(project)?;
    project.for_tests(project.command(tools.join("python")), &tools)?.arg("tests/soak.py").args(arguments).run()
}

pub fn hunt(project: &Project, arguments: &[String]) -> Result<()> {
    let tools = prepare(project)?;
    project.for_tests(project.command(tools.join("python")), &tools)?.arg("tests/hunt.py").args(arguments).run()
}

pub fn measure_meaning(project: &Project, _: &[String]) -> Result<()> {
    let tools = prepare(project)?;
    project.for_tests(project.command(tools.join("python")), &tools)?.arg("tests/measure_meaning.py").run()
}

pub fn fuzz_api(project: &Project, arguments: &[String]) -> Result<()> {
    let tools = prepare(project)?;
    let mut uv = project.for_tests(setup::uv(project)?, &tools)?;
    uv.args(["run", "--no-project", "--with", SCHEMATHESIS, "tests/fuzz_api.py"]).args(arguments).run()
}
