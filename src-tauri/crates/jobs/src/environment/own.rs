//! A virtual or conda environment that the user made. It is read and recorded, and nothing is ever installed into it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use study::{Code, Failure, Result, excerpt};

use super::Environment;
use crate::access::Access;
use crate::system;

const DESCRIBE: &str = concat!(
    include_str!("../../../../../python/environment/describe_packages.py"),
    include_str!("../../../../../python/environment/describe.py")
);
const OLDEST_PYTHON: (u32, u32) = (3, 11);
/// What the built-in capabilities, the evaluator's calls and the figures import.
const NEEDED: [&str; 5] = ["numpy", "scipy", "pandas", "scikit-learn", "matplotlib"];
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OwnEnvironment {
    root: PathBuf,
    python_version: String,
    /// By their normalised names.
    packages: BTreeMap<String, String>,
    /// Each `name=version=build`. They include libraries and programs that are not Python's.
    conda_packages: Vec<String>,
    paths: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct Contents {
    packages: BTreeMap<String, String>,
    conda_packages: Vec<String>,
    paths: Vec<PathBuf>,
}

fn unusable(cause: impl std::fmt::Display, hint: &str) -> Failure {
    Failure::new(Code::EnvironmentUnavailable, format!("Your Python environment cannot be used: {cause}."), hint)
}

fn normalised(name: &str) -> String {
    name.trim().to_ascii_lowercase().replace(['_', '.'], "-")
}

impl OwnEnvironment {
    /// `named` is the environment's folder, or its Python. That Python runs here, outside the sandbox.
    pub async fn read(named: &Path, access: &Access) -> Result<Self> {
        let root =
            named.ancestors().take(if named.is_dir() { 1 } else { 3 }).find(|it| it.join(system::PYTHON).is_file());
        let hint = match cfg!(windows) {
            true => "Name the folder of a virtual environment under Settings → Execution.",
            false => "Name the folder of a virtual or conda environment under Settings → Execution.",
        };
        let root = root.ok_or_else(|| unusable(format!("{} has no {}", named.display(), system::PYTHON), hint))?;
        let root = host::real_path(root).map_err(|cause| unusable(cause, hint))?;
        if Path::new("/usr/local").starts_with(&root) {
            let hint = "Make one from it with `python3 -m venv --system-site-packages FOLDER`, and name that folder.";
            return Err(unusable("it is the system's own, and would show jobs too much", hint));
        }

        let mut python = tokio::process::Command::new(root.join(system::PYTHON));
        python.args(["-I", "-c", DESCRIBE]).current_dir(&root).stdin(std::process::Stdio::null()).kill_on_drop(true);
        for key in &access.withheld {
            python.env_remove(key);
        }
        python.envs(access.named_variables().filter_map(|(name, value)| Some((name, value?))));
        let hint = "Check that its Python starts on this machine. If it needs a variable, set that as NAME=VALUE.";
        let output = tokio::time::timeout(PATIENCE, python.output()).await.map_err(|cause| unusable(cause, hint))?;
        let output = output.map_err(|cause| unusable(cause, hint))?;
        let printed = String::from_utf8_lossy(&output.stdout);
        // A package's start-up hook may have printed before these two lines.
        let mut lines = printed.lines().rev();
        let mut read = || {
            let interpreter: (String, Vec<PathBuf>) = serde_json::from_str(lines.next()?).ok()?;
            Some((interpreter, serde_json::from_str::<Contents>(lines.next()?).ok()?))
        };
        let said = || excerpt(String::from_utf8_lossy(&output.stderr).lines().last().unwrap_or("it said nothing"), 300);
        let ((python_version, libraries), contents) = read().ok_or_else(|| unusable(said(), hint))?;

        let mut numbers = python_version.split('.').map(|number| number.parse().unwrap_or(0));
        if numbers.next().zip(numbers.next()) < Some(OLDEST_PYTHON) {
            return Err(unusable(format!("it has Python {python_version}"), "Make one with Python 3.11 or later."));
        }
        let Contents { packages, conda_packages, paths } = contents;
        let packages = packages.into_iter().map(|(name, version)| (normalised(&name), version)).collect();
        // Conda writes the environment's real path into its files, so a job sees it there too.
        let paths = [root.clone()].into_iter().chain(paths).chain(libraries).collect();
        Ok(Self { root, python_version, packages, conda_packages, paths })
    }

    /// The environment for a job, if it has these packages. Of their versions, only an exact one is checked.
    pub fn with(&self, packages: &[String]) -> Result<Environment> {
        let is_there = |package: &&str| {
            let name = package.split(['[', '=', '<', '>', '!', '~']).next().unwrap_or(package);
            let exact = package.split_once("==").map(|(_, it)| it.trim()).filter(|it| !it.contains(['*', ',']));
            // A local version, such as 2.11.0+cu130, is that version.
            let fits = |found: &String| exact.is_none_or(|it| found == it || found.split('+').next() == Some(it));
            self.packages.get(&normalised(name)).is_some_and(fits)
        };
        let wanted = NEEDED.into_iter().chain(packages.iter().map(String::as_str));
        let missing: Vec<_> = wanted.filter(|package| !is_there(package)).collect();
        if !missing.is_empty() {
            let hint = "Install that into it yourself, or clear the environment under Settings → Execution.";
            return Err(unusable(format!("it lacks {}", missing.join(", ")), hint));
        }
        let pins = self.packages.iter().map(|(name, version)| format!("{name}=={version}\n"));
        let conda = self.conda_packages.iter().map(|package| format!("# conda: {package}\n"));
        Ok(Environment {
            python_version: self.python_version.clone(),
            lock: ["# The user's own environment, as it was found\n".to_owned()]
                .into_iter()
                .chain(pins)
                .chain(conda)
                .collect(),
            root: self.root.clone(),
            interpreter_paths: self.paths.clone(),
            built_at: None,
        })
    }
}
