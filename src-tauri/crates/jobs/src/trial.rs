//! Tries the sandbox with a real job that needs no Python environment.

use std::fs;

use host::Folders;
use study::{Code, Failure, Result, StorageContext};

use crate::environment::Environment;
use crate::executor::Executor;
use crate::inputs::Input;
use crate::sandbox;
use crate::spec::{JobSpec, Program};

const ACTION: &str = "prepare a trial of the sandbox";

/// `inputs/path` names itself by its real path, in the data directory.
const SCRIPT: &str = r#"path=$(cat inputs/path) && if cat "$path"; then touch outputs/leak; fi"#;

/// The name of the sandbox that jobs get, once a job in it has failed to read a file of the data directory.
pub async fn try_sandbox(folders: &Folders) -> Result<String> {
    let scratch = tempfile::tempdir_in(&folders.data).storage(ACTION)?;
    let (root, bait) = (scratch.path().join("environment"), scratch.path().join("path"));
    let environment = Environment {
        python_version: String::new(),
        lock: String::new(),
        root,
        interpreter_paths: Vec::new(),
        built_at: None,
    };
    sandbox::shell_as_python(&environment.root)?;
    fs::create_dir_all(environment.font_cache())
        .and_then(|()| fs::write(&bait, bait.as_os_str().as_encoded_bytes()))
        .storage(ACTION)?;

    // With no settings, so that the trial is never let run without a sandbox.
    let folders = &Folders { data: scratch.path().to_owned(), cache: folders.cache.clone() };
    let (executor, folder) = (Executor::new(folders), scratch.path().join("job"));
    let mut spec = JobSpec::new(folder.clone(), environment, Program::Script(SCRIPT.to_owned()));
    spec.inputs.push(Input { name: "path".to_owned(), path: bait });
    spec.limits.timeout_seconds = 20;
    executor.submit(spec).await?;
    executor.wait(&folder).await;
    let outcome = executor.collect(&folder);
    match outcome.failure {
        Some(failure) => Err(failure),
        None if outcome.outputs.is_empty() => Ok(outcome.sandbox),
        None => Err(Failure::new(
            Code::SandboxUnavailable,
            format!("A job under {} could read the data directory.", outcome.sandbox),
            "Run no study until that is fixed. Check that `bwrap` on the PATH is the real bubblewrap.",
        )),
    }
}
