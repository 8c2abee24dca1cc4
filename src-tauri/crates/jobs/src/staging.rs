//! Lays out a job's folder from its spec, and writes the supervisor's orders.

use std::fs;
use std::path::Path;

use host::Folders;
use study::{Result, StorageContext};

use crate::builtins;
use crate::files::{copy_tree, remove_tree};
use crate::folder::JobFolder;
use crate::inputs::{checked_name, copy_inputs, linked_path};
use crate::orders::Orders;
use crate::policy::Policy;
use crate::spec::{JobSpec, Program};

const ACTION: &str = "prepare a job's workspace";
const AT_START: &str = include_str!("../../../../python/environment/sitecustomize.py");

pub(crate) fn stage(spec: &JobSpec, folders: &Folders) -> Result<()> {
    let folder = JobFolder(&spec.folder);
    // An earlier attempt may have been cut off before it started.
    remove_tree(&spec.folder).storage(ACTION)?;
    host::create_private_folder(&spec.folder)?;
    for path in [folder.inputs(), folder.code(), folder.outputs(), folder.temporary()] {
        fs::create_dir_all(path).storage(ACTION)?;
    }
    copy_inputs(&spec.inputs, &folder.inputs())?;
    fs::write(folder.code().join("sitecustomize.py"), AT_START).storage(ACTION)?;
    // Without its list of fonts, matplotlib spends seconds on making one in every job.
    if spec.environment.font_cache().exists() {
        copy_tree(&spec.environment.font_cache(), &folder.temporary().join("matplotlib"))?;
    }

    let arguments = match &spec.program {
        Program::Script(text) => {
            fs::write(folder.workspace().join("script.py"), text).storage(ACTION)?;
            vec!["script.py".to_owned()]
        }
        Program::Builtin { name, arguments } => builtins::stage_capability(folder, name, arguments)?,
        Program::Predict(predict) => predict.stage(folder)?,
    };
    let links = spec.linked.iter().map(|input| Ok((checked_name(&input.name)?, linked_path(input)?)));
    let policy = Policy {
        environment: spec.environment.root.clone(),
        interpreter: spec.environment.interpreter_paths.clone(),
        links: links.collect::<Result<_>>()?,
        threads: spec.threads.max(1),
        ..spec.access.policy()
    };
    Orders::write(spec, policy, arguments, folders)
}

/// Removes a study's folder of jobs, and the one in a cluster's work folder that they may be links into.
pub fn remove_jobs(study: &Path) -> std::io::Result<()> {
    let jobs = fs::read_dir(study).into_iter().flatten().flatten();
    let shared = jobs.filter_map(|job| Some(fs::read_link(job.path()).ok()?.parent()?.to_owned()));
    shared.filter(|folder| folder.file_name() == study.file_name()).try_for_each(|folder| remove_tree(&folder))?;
    remove_tree(study)
}
