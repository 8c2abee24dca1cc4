//! `cargo xtask test`: every linter and every suite. One that fails does not keep the others from running.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, bail};

use crate::project::{Project, Run};
use crate::setup;

const PARTS: [&str; 4] = ["lint", "rust", "python", "ui"];

#[derive(Default)]
struct Report {
    lines: Vec<String>,
    passed: u64,
    failed: u64,
}

pub fn run(project: &Project, parts: &[String]) -> Result<()> {
    if let Some(unknown) = parts.iter().find(|part| !PARTS.contains(&part.as_str())) {
        bail!("there is no part {unknown:?}; choose from {}", PARTS.join(", "));
    }
    let wanted = |part: &str| parts.is_empty() || parts.iter().any(|given| given == part);
    crate::sshd::keep_its_service_off()?;
    setup::system_packages(&[
        setup::FOR_RUNTIME,
        setup::FOR_SHELL,
        setup::FOR_BROWSER_TESTS,
        setup::FOR_WINDOW_TESTS,
        setup::FOR_PROVIDER_TESTS,
        setup::FOR_TUNNEL_TESTS,
        setup::FOR_DISK_TESTS,
        setup::FOR_SOLVER_TESTS,
        setup::FOR_CLUSTER_TESTS,
    ])?;
    let tools = setup::python_tools(project)?;
    let tool = |name: &str| project.command(tools.join(name));
    project.build_interface()?;

    let mut report = Report::default();
    if wanted("lint") {
        report.check("rustfmt", project.command("cargo").args(["fmt", "--all", "--check"]));
        report.outcome("cycles", || crate::cycles::run(project, &[]));
        report.check("ruff format", tool("ruff").args(["format", "--check"]));
        report.check("ruff", tool("ruff").arg("check"));
        report.check("mypy", &mut tool("mypy"));
        report.check("UI linter", &mut project.npm(&["run", "lint"]));
        report.check("tsc", &mut project.npm(&["run", "typecheck"]));
        report.check("clippy", project.cargo("clippy").args(["--all-targets", "--", "-D", "warnings"]));
    }
    if parts != ["lint"] && report.check("build", project.cargo("build").args(["--bins", "--tests"])) {
        if wanted("rust") {
            let mut cargo = project.for_tests(project.cargo("test"), &tools)?;
            report.suite("Rust", cargo.arg("--no-fail-fast"), |line| line.starts_with("test result:"))?;
        }
        if wanted("python") {
            let mut pytest = project.for_tests(tool("pytest"), &tools)?;
            pytest.args(["--numprocesses", "2", "--dist", "worksteal", "--durations", "10", "--color", "no"]);
            report.suite("pytest", &mut pytest, |line| line.starts_with("=") && line.contains(" in "))?;
        }
        if wanted("ui") {
            let mut playwright = project.for_tests(project.npm(&["test"]), &tools)?;
            let is_summary =
                |line: &str| line.strip_prefix("  ").is_some_and(|rest| rest.starts_with(char::is_numeric));
            report.suite("Playwright", playwright.env("FORCE_COLOR", "0"), is_summary)?;
        }
    }

    println!("\n{}\n{} passed, {} failed", report.lines.join("\n"), report.passed, report.failed);
    if report.failed > 0 {
        std::process::exit(1);
    }
    Ok(())
}

impl Report {
    /// A check that fails counts as a failure. One that passes is not counted as a test.
    fn check(&mut self, name: &str, command: &mut Command) -> bool {
        self.outcome(name, || command.run())
    }

    fn outcome(&mut self, name: &str, check: impl FnOnce() -> Result<()>) -> bool {
        let start = Instant::now();
        let passed = check().inspect_err(|error| eprintln!("{error:#}")).is_ok();
        self.failed += u64::from(!passed);
        self.note(name, if passed { "ok" } else { "FAILED" }, start);
        passed
    }

    /// Shows a suite's output, and adds up the counts in the lines where it sums itself up.
    fn suite(&mut self, name: &str, command: &mut Command, is_summary: impl Fn(&str) -> bool) -> Result<()> {
        let (start, announced) = (Instant::now(), command.announce());
        let mut child =
            command.stdout(Stdio::piped()).spawn().with_context(|| format!("could not start `{announced}`"))?;
        let (mut passed, mut failed, mut skipped) = (0, 0, 0);
        for line in BufReader::new(child.stdout.take().context("read a suite's output")?).split(b'\n') {
            let line = String::from_utf8_lossy(&line?).into_owned();
            println!("{line}");
            if is_summary(&line) {
                passed += count(&line, &["passed"]);
                failed += count(&line, &["failed", "error", "errors"]);
                skipped += count(&line, &["skipped", "ignored"]);
            }
        }
        // A suite that broke down, or found no test, has failed whatever it counted.
        if !child.wait()?.success() || passed == 0 {
            failed = failed.max(1);
        }
        (self.passed, self.failed) = (self.passed + passed, self.failed + failed);
        self.note(name, &format!("{passed} passed, {failed} failed, {skipped} skipped"), start);
        Ok(())
    }

    fn note(&mut self, name: &str, result: &str, start: Instant) {
        self.lines.push(format!("{name:<12}{:>5} s  {result}", start.elapsed().as_secs()));
    }
}

/// The sum of the numbers that stand before one of these words.
fn count(line: &str, labels: &[&str]) -> u64 {
    let words: Vec<&str> = line.split([' ', ',', ';']).collect();
    words.windows(2).filter(|pair| labels.contains(&pair[1])).filter_map(|pair| pair[0].parse::<u64>().ok()).sum()
}
