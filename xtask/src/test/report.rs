//! Running checks and suites side by side, and summing them up.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Command;
use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use regex_lite::Regex;

use crate::project::Run;

/// The order of the summary, which does not depend on what ended first.
const ORDER: &str = "rustfmt, cycles, ruff format, ruff, mypy, UI linter, tsc, clippy, build, Rust, pytest, Playwright";

#[derive(Default)]
pub struct Report(Mutex<Results>);

#[derive(Default)]
struct Results {
    lines: Vec<(&'static str, String)>,
    seconds_by_file: BTreeMap<String, f64>,
    passed: u64,
    failed: u64,
}

impl Report {
    /// A check that fails counts as a failure. One that passes is not counted as a test.
    pub fn check(&self, name: &'static str, command: &mut Command) -> bool {
        self.outcome(name, || show(name, command, &mut Vec::new()))
    }

    pub fn outcome(&self, name: &'static str, check: impl FnOnce() -> Result<()>) -> bool {
        let start = Instant::now();
        let passed = succeeded(name, check());
        self.note(name, if passed { "ok" } else { "FAILED" }, start, (0, u64::from(!passed)));
        passed
    }

    /// Adds up the counts in the lines where a suite sums itself up. Gives all that it printed.
    pub fn suite(&self, name: &'static str, command: &mut Command, is_summary: impl Fn(&str) -> bool) -> Vec<String> {
        let (start, mut lines) = (Instant::now(), Vec::new());
        let is_ok = succeeded(name, show(name, command, &mut lines));
        let sum =
            |labels: &[&str]| lines.iter().filter(|line| is_summary(line)).map(|it| count(it, labels)).sum::<u64>();
        let (passed, skipped) = (sum(&["passed"]), sum(&["skipped", "ignored"]));
        // A suite that broke down, or found no test, has failed whatever it counted.
        let failed = sum(&["failed", "error", "errors"]).max(u64::from(!is_ok || passed == 0));
        self.note(name, &format!("{passed} passed, {failed} failed, {skipped} skipped"), start, (passed, failed));
        lines
    }

    /// Takes a JUnit file, whose names of files follow `folder`. A suite that broke down has left none.
    pub fn time_test_cases(&self, junit: &Path, folder: &str) -> Result<()> {
        let Ok(text) = std::fs::read_to_string(junit) else { return Ok(()) };
        let case = Regex::new(r#"<testcase [^>]*\b(?:file|classname)="([^"]+\.(?:py|ts))"[^>]* time="([\d.]+)""#)?;
        for found in case.captures_iter(&text) {
            self.add_time(format!("{folder}{}", &found[1]), found[2].parse()?);
        }
        Ok(std::fs::remove_file(junit)?)
    }

    /// Takes what `cargo test` printed.
    pub fn time_rust_tests(&self, lines: &[String]) -> Result<()> {
        let program = Regex::new(r"(?ms)^ +Running (?:unittests )?(\S+).*?^test result:[^\n]* finished in ([\d.]+)s")?;
        for found in program.captures_iter(&lines.join("\n")) {
            self.add_time(found[1].to_owned(), found[2].parse()?);
        }
        Ok(())
    }

    /// Whether all is well.
    pub fn print(&self) -> bool {
        let mut results = self.results();
        let mut files = Vec::from_iter(&results.seconds_by_file);
        files.sort_by(|left, right| right.1.total_cmp(left.1));
        if !files.is_empty() {
            println!("\nThe time of each file's tests, while others ran beside them:");
        }
        files.iter().for_each(|(file, seconds)| println!("{seconds:>7.1} s  {file}"));
        results.lines.sort_by_key(|(name, _)| ORDER.split(", ").position(|listed| listed == *name));
        println!();
        results.lines.iter().for_each(|(name, line)| println!("{name:<12}{line}"));
        println!("{} passed, {} failed", results.passed, results.failed);
        results.failed == 0
    }

    fn note(&self, name: &'static str, result: &str, start: Instant, (passed, failed): (u64, u64)) {
        let mut results = self.results();
        (results.passed, results.failed) = (results.passed + passed, results.failed + failed);
        results.lines.push((name, format!("{:>5} s  {result}", start.elapsed().as_secs())));
    }

    fn add_time(&self, file: String, seconds: f64) {
        *self.results().seconds_by_file.entry(file).or_default() += seconds;
    }

    fn results(&self) -> MutexGuard<'_, Results> {
        self.0.lock().expect("nothing panics with the lock")
    }
}

/// Prints each line of a command's output after `name`, so that those of several can be told apart, and keeps it.
fn show(name: &str, command: &mut Command, lines: &mut Vec<String>) -> Result<()> {
    let (announced, (output, input)) = (command.announce(), std::io::pipe()?);
    let child = command.stdout(input.try_clone()?).stderr(input).spawn();
    // The command holds the pipe's other end, which would keep the output from ending.
    command.stdout(std::io::stdout()).stderr(std::io::stderr());
    let mut child = child.with_context(|| format!("could not start `{announced}`"))?;
    for line in BufReader::new(output).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        println!("{name:>11} | {line}");
        lines.push(line);
    }
    let status = child.wait()?;
    ensure!(status.success(), "`{announced}` failed ({status})");
    Ok(())
}

fn succeeded(name: &str, outcome: Result<()>) -> bool {
    outcome.inspect_err(|error| println!("{name:>11} | {error:#}")).is_ok()
}

/// The sum of the numbers that stand before one of these words.
fn count(line: &str, labels: &[&str]) -> u64 {
    let words: Vec<&str> = line.split([' ', ',', ';']).collect();
    words.windows(2).filter(|pair| labels.contains(&pair[1])).filter_map(|pair| pair[0].parse::<u64>().ok()).sum()
}
