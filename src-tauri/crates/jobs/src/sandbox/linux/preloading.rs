//! Which packages can be imported before a job's program starts, with no change to what it does.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use memchr::memmem;
use walkdir::WalkDir;

use crate::builtins::PREDICTOR_FILE;
use crate::folder::JobFolder;
use crate::spec::{JobSpec, Program};

const PANDAS: &[&str] = &["pandas"];
/// The ensembles import most of the rest, which is then a tenth more than `sklearn` alone.
const SCIKIT_LEARN: &[&str] = &["pandas", "sklearn.ensemble"];

/// A pickle names the module of its outermost class at its start.
const SEARCHED_BYTES: u64 = 1 << 16;

/// `None` for a job that would gain little, or whose start the user's own software could change. The job is staged.
pub(crate) fn packages_for(spec: &JobSpec) -> Option<&'static [&'static str]> {
    let access = &spec.access;
    if !spec.environment.is_base() || access.gpu || !access.read_only_paths.is_empty() || !access.variables.is_empty() {
        return None;
    }
    match &spec.program {
        Program::Script(text) => {
            let first = first_imports(text);
            [("sklearn", SCIKIT_LEARN), ("pandas", PANDAS)].into_iter().find(|it| first.contains(&it.0)).map(|it| it.1)
        }
        Program::Predict(_) if wants_scikit_learn(JobFolder(&spec.folder)) => Some(SCIKIT_LEARN),
        Program::Predict(_) => Some(PANDAS),
        // A study runs each of these about once.
        Program::Builtin { .. } => None,
    }
}

/// The packages that a script imports before it does anything else, such as to set a variable that they read.
fn first_imports(script: &str) -> Vec<&str> {
    let mut packages = Vec::new();
    // What ends the docstring or the list of names that a line has left open.
    let mut closing = None;
    for line in script.lines() {
        if let Some(end) = closing {
            closing = closing.filter(|_| !line.contains(end));
            continue;
        }
        if let Some(rest) = line.strip_prefix("\"\"\"") {
            closing = Some("\"\"\"").filter(|end| !rest.contains(end));
            continue;
        }
        let code = line.split('#').next().unwrap_or_default().trim_end();
        let statement = code.split(';').next().unwrap_or_default();
        let names: Vec<_> = match statement.split_once(' ') {
            Some(("import", names)) => names.split(',').collect(),
            Some(("from", name)) => vec![name],
            _ if code.is_empty() => continue,
            _ => break,
        };
        packages.extend(names.iter().filter_map(|name| name.trim_start().split(['.', ' ']).next()));
        closing = (statement.contains('(') && !statement.contains(')')).then_some(")");
        if statement != code {
            break;
        }
    }
    // A module among the inputs is the job's own code.
    packages.into_iter().take_while(|&package| package != "inputs").collect()
}

/// Whether a predictor's files name scikit-learn, and can neither shadow a module nor set a variable before it loads.
fn wants_scikit_learn(folder: JobFolder) -> bool {
    let root = folder.code().join("predictor");
    let holds = |path: &Path, word: &str| {
        let mut start = Vec::new();
        File::open(path).and_then(|file| file.take(SEARCHED_BYTES).read_to_end(&mut start)).is_ok()
            && memmem::find(&start, word.as_bytes()).is_some()
    };
    let files: Vec<_> = WalkDir::new(&root).into_iter().flatten().map(walkdir::DirEntry::into_path).collect();
    let is_module = |path: &Path| path.extension().is_some_and(|it| it == "py" || it == "pyc" || it == "so");
    let predictor = root.join(PREDICTOR_FILE);
    files.iter().all(|path| *path == predictor || !is_module(path))
        && !holds(&predictor, "environ")
        && files.iter().any(|path| holds(path, "sklearn"))
}
