//! `cargo xtask test`: every linter and every suite. One that fails does not keep the others from running.

mod report;

use std::num::NonZero;
use std::path::Path;
use std::process::Command;
use std::thread::{ScopedJoinHandle, scope};

use anyhow::{Result, bail};

use self::report::Report;
use crate::project::{CLI, Project};
use crate::setup;

const PARTS: [&str; 4] = ["lint", "rust", "python", "ui"];
const ONLY_FOR_TESTS: [&str; 8] = [
    setup::FOR_BROWSER_TESTS,
    setup::FOR_WINDOW_TESTS,
    setup::FOR_PROVIDER_TESTS,
    setup::FOR_TUNNEL_TESTS,
    setup::FOR_DISK_TESTS,
    setup::FOR_SOLVER_TESTS,
    setup::FOR_R_TESTS,
    setup::FOR_CLUSTER_TESTS,
];

pub fn run(project: &Project, parts: &[String]) -> Result<()> {
    if let Some(unknown) = parts.iter().find(|part| !PARTS.contains(&part.as_str())) {
        bail!("there is no part {unknown:?}; choose from {}", PARTS.join(", "));
    }
    let wanted = |part: &str| parts.is_empty() || parts.iter().any(|given| given == part);
    setup::system_packages(&[setup::FOR_RUNTIME, setup::FOR_SHELL])?;

    let report = Report::default();
    let (tools, is_built) = scope(|scope| {
        let packages =
            scope.spawn(|| crate::sshd::keep_its_service_off().and_then(|()| setup::system_packages(&ONLY_FOR_TESTS)));
        let tools = scope.spawn(|| {
            let tools = setup::python_tools(project)?;
            if wanted("lint") {
                lint_python(project, &tools, &report);
            }
            Ok(tools)
        });
        project.build_interface()?;
        if wanted("lint") {
            scope.spawn(|| lint_the_rest(project, &report));
        }
        let is_built = parts != ["lint"] && report.check("build", project.cargo("build").args(["--bins", "--tests"]));
        finish(packages)?;
        anyhow::Ok((finish(tools)?, is_built))
    })?;

    let suite = |command| with_the_systems_python(project.for_tests(command, &tools)?);
    if is_built && (wanted("python") || wanted("ui")) {
        // Otherwise the first tests would all wait for it, under full load, and some for too long.
        setup::jobs_environment(project, || suite(project.command(project.binary(CLI))))?;
    }
    // It fills every core by itself. Beside it, the other suites starve, and their waits run out.
    if is_built && wanted("python") {
        pytest(project, suite(project.command(tools.join("pytest")))?, &report)?;
    }
    scope(|scope| {
        let ui = (is_built && wanted("ui"))
            .then(|| scope.spawn(|| playwright(project, suite(project.npm(&["test", "--"]))?, &report)));
        // Cargo runs one command at a time in a build folder.
        if is_built && wanted("rust") {
            let mut cargo = suite(project.cargo("test"))?;
            let printed = report.suite("Rust", cargo.arg("--no-fail-fast"), |line| line.starts_with("test result:"));
            report.time_rust_tests(&printed)?;
        }
        if wanted("lint") {
            report.check("clippy", project.cargo("clippy").args(["--all-targets", "--", "-D", "warnings"]));
        }
        ui.into_iter().try_for_each(finish)
    })?;

    if !report.print() {
        std::process::exit(1);
    }
    Ok(())
}

fn finish<T>(thread: ScopedJoinHandle<Result<T>>) -> Result<T> {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn lint_python(project: &Project, tools: &Path, report: &Report) {
    let tool = |name: &str| project.command(tools.join(name));
    report.check("ruff format", tool("ruff").args(["format", "--check"]));
    report.check("ruff", tool("ruff").arg("check"));
    report.check("mypy", &mut tool("mypy"));
}

fn lint_the_rest(project: &Project, report: &Report) {
    report.check("rustfmt", project.command("cargo").args(["fmt", "--all", "--check"]));
    report.outcome("cycles", || crate::cycles::run(project, &[]));
    report.check("UI linter", &mut project.npm(&["run", "lint"]));
    report.check("tsc", &mut project.npm(&["run", "typecheck"]));
}

/// Jobs spend most of their time on imports. A distribution's Python is built to do those faster than pyenv's is.
fn with_the_systems_python(mut command: Command) -> Result<Command> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = ["/usr/bin".into()].into_iter().chain(std::env::split_paths(&path));
    command.env("UV_PYTHON_SEARCH_PATH", std::env::join_paths(folders)?);
    Ok(command)
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

fn pytest(project: &Project, mut command: Command, report: &Report) -> Result<()> {
    let times = project.target.join("pytest.xml");
    // Tests of clusters and of time limits mostly wait.
    command.args(["--numprocesses", &(cores() + 2).to_string(), "--dist", "worksteal"]);
    command.args(["--durations", "10", "--color", "no", "-o", "junit_family=xunit1", "--junitxml"]).arg(&times);
    report.suite("pytest", &mut command, |line| line.starts_with("=") && line.contains(" in "));
    report.time_test_cases(&times, "")
}

fn playwright(project: &Project, mut command: Command, report: &Report) -> Result<()> {
    let times = project.target.join("playwright.xml");
    command.args(["--reporter", "list,junit", "--workers", &cores().to_string()]);
    command.env("PLAYWRIGHT_JUNIT_OUTPUT_FILE", &times).env("FORCE_COLOR", "0");
    let is_summary = |line: &str| line.strip_prefix("  ").is_some_and(|rest| rest.starts_with(char::is_numeric));
    report.suite("Playwright", &mut command, is_summary);
    report.time_test_cases(&times, "ui/tests/")
}
