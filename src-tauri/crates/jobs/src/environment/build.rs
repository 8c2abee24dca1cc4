//! The steps that build an environment. Code of a package beyond the base never runs here, outside the sandbox.

use std::fs;
use std::path::{Path, PathBuf};

use study::{Failure, Result};

use super::tools::{CHECK_NETWORK, Tools};
use super::{BASE_LOCK, BASE_PACKAGES, Environment, RECORD_FILE, built_at, cache_failure};
use crate::files::{copy_tree, remove_tree};
use crate::{sample_data, system};

/// The versions for which every locked package has a wheel.
const SUITABLE_PYTHON: &str = "cpython>=3.11,<3.15";
const DOWNLOADED_PYTHON: &str = "3.13";
const DESCRIBE_PYTHON: &str = include_str!("../../../../../python/environment/describe.py");
const OWN_TESTS: &str = r"site-packages[/\\].*[/\\]tests[/\\]";
const START_AFRESH: &str = "Delete the cache folder, which is safe, and try again.";

/// Installs a lock for a suitable Python. The environment is ready once it is recorded.
pub(super) async fn locked(
    tools: &Tools,
    root: PathBuf,
    lock: &str,
    what: &str,
    progress: &impl Fn(&str),
) -> Result<Environment> {
    tools.fetch_uv(progress).await?;
    let python = find_python(tools, progress).await?;
    let mut describe = tools.command(&python);
    let description = tools.run(describe.args(["-I", "-S", "-c", DESCRIBE_PYTHON]), "run Python", START_AFRESH).await?;
    let (python_version, interpreter_paths) = serde_json::from_str(&description).map_err(Failure::internal)?;
    let environment = Environment { python_version, lock: lock.to_owned(), root, interpreter_paths, built_at: None };

    progress(&format!("Installing {what}"));
    install(tools, &environment, &python, progress).await.map(|()| environment)
}

pub(super) async fn base(tools: &Tools, root: PathBuf, progress: &impl Fn(&str)) -> Result<Environment> {
    let what = format!("{} (once, about 100 MB)", BASE_PACKAGES.join(", "));
    let environment = locked(tools, root, BASE_LOCK, &what, progress).await?;
    // With no home folder of the user's, it lists just the fonts that a job can see.
    let mut list_fonts = tools.command(environment.python());
    list_fonts.env_clear().envs(system::variables(&environment.root, &environment.root));
    list_fonts.env("MPLCONFIGDIR", environment.font_cache());
    tools.run(list_fonts.args(["-I", "-c", "import matplotlib.font_manager"]), "list fonts", START_AFRESH).await?;
    record(environment)
}

/// The base packages keep their versions, so an added package changes nothing that worked without it.
pub(super) async fn extended(
    tools: &Tools,
    root: PathBuf,
    base: &Environment,
    packages: &[String],
    progress: &impl Fn(&str),
) -> Result<Environment> {
    tools.fetch_uv(progress).await?;
    let listed = packages.join(", ");
    progress(&format!("Installing {listed}"));
    let python = host::real_path(base.python()).map_err(cache_failure)?;
    let wanted = tempfile::NamedTempFile::with_suffix(".in").map_err(cache_failure)?.into_temp_path();
    let pins = BASE_LOCK.lines().filter(|line| !line.starts_with(' ')).map(|line| line.trim_end_matches([' ', '\\']));
    let lines: Vec<_> = pins.chain(packages.iter().map(String::as_str)).collect();
    fs::write(&wanted, lines.join("\n")).map_err(cache_failure)?;

    let mut resolve = tools.uv_pip("compile")?;
    resolve.args(["--quiet", "--generate-hashes", "--no-header", "--no-annotate"]);
    resolve.args(["--only-binary", ":all:", "--python"]).arg(&python).arg(&wanted);
    let hint = "Check the name and the connection. A package needs a wheel for this computer, and must work with the \
                base packages' versions.";
    let lock = tools.run(&mut resolve, &format!("find {listed}"), hint).await?;

    let environment = Environment { lock, root, ..base.clone() };
    install(tools, &environment, &python, progress).await?;
    copy_tree(&base.font_cache(), &environment.font_cache())?;
    record(environment)
}

/// A suitable Python of this computer, or else one that uv downloads into the cache.
async fn find_python(tools: &Tools, progress: &impl Fn(&str)) -> Result<PathBuf> {
    let hint = "Install a Python from 3.11 to 3.14, or check the connection so that one can be downloaded.";
    let mut find = tools.uv();
    find.args(["python", "find", "--system", "--no-project", "--resolve-links", SUITABLE_PYTHON]);
    if let Ok(found) = tools.run(&mut find, "find Python", hint).await {
        return Ok(found.into());
    }
    progress(&format!("Downloading Python {DOWNLOADED_PYTHON}"));
    let mut download = tools.uv();
    download.args(["python", "install", "--no-bin", "--no-registry", "--compile-bytecode", DOWNLOADED_PYTHON]);
    tools.run(&mut download, "download Python", hint).await?;
    tools.run(&mut find, "find Python", hint).await.map(PathBuf::from)
}

async fn install(tools: &Tools, environment: &Environment, python: &Path, progress: &impl Fn(&str)) -> Result<()> {
    let root = &environment.root;
    remove_tree(root).map_err(cache_failure)?;
    // A job finds the environment at another path.
    let mut create = tools.uv();
    create.args(["venv", "--quiet", "--no-project", "--relocatable", "--python"]).arg(python).arg(root);
    tools.run(&mut create, "create a Python environment", START_AFRESH).await?;

    let lock = root.join("requirements.lock");
    fs::write(&lock, &environment.lock).map_err(cache_failure)?;
    let mut sync = tools.uv_pip("sync")?;
    sync.args(["--quiet", "--require-hashes", "--only-binary", ":all:", "--no-compile-bytecode"]);
    sync.arg("--python").arg(environment.python()).arg(lock);
    tools.run(&mut sync, "install Python packages", CHECK_NETWORK).await?;
    sample_data::remove(root).map_err(cache_failure)?;

    // A job cannot write bytecode, and without it imports take four times as long. uv would compile with the new
    // environment's Python, which runs the packages' start-up hooks.
    progress("Compiling the packages, so that jobs start quickly");
    let mut compile = tools.command(python);
    compile.args(["-I", "-S", "-W", "ignore", "-m", "compileall", "-qq", "-j", "0", "-x", OWN_TESTS]);
    compile.arg(root.join("lib"));
    // Some packages ship files that are not valid Python and are never imported.
    drop(tools.run(&mut compile, "compile", START_AFRESH).await);
    Ok(())
}

pub(super) fn record(environment: Environment) -> Result<Environment> {
    // After a power cut, the record must not vouch for files that never reached the disk.
    system::sync_folder(&environment.root).map_err(cache_failure)?;
    let json = serde_json::to_vec(&environment).map_err(Failure::internal)?;
    host::write_private_file(&environment.root.join(RECORD_FILE), &json)?;
    Ok(Environment { built_at: built_at(&environment.root), ..environment })
}
