//! The kernel and the reader of documents, through the real supervisor and sandbox.

mod cells;
mod documents;
mod files;
mod keeping;
mod lab;
mod life;
mod replay;

use std::process::{Command, ExitCode};

use libtest_mimic::{Arguments, Trial};

type Test = (&'static str, fn());

/// Names each async function of a module as a test.
#[macro_export]
macro_rules! tests {
    ($($name:ident),* $(,)?) => {
        &[$((stringify!($name), || tokio::runtime::Runtime::new().unwrap().block_on($name()))),*]
    };
}

fn main() -> ExitCode {
    if let Some(code) = jobs::run_if_supervisor() {
        return code;
    }
    if let Some(folder) = std::env::var_os(life::DOOMED_RUNTIME) {
        life::be_a_doomed_runtime(folder.into());
    }
    let in_both = [life::IN_BOTH_SANDBOXES, files::IN_BOTH_SANDBOXES, cells::IN_BOTH_SANDBOXES].concat();
    let all = [&in_both, life::TESTS, files::TESTS, cells::TESTS, keeping::TESTS, replay::TESTS, documents::TESTS];
    let trials = all.concat().into_iter().map(|(name, test)| {
        Trial::test(name, move || {
            test();
            Ok(())
        })
    });
    let again = in_both.iter().map(|&(name, _)| Trial::test(format!("{name}_under_landlock"), || under_landlock(name)));
    // Windows has no sandbox, and these tests have never run on a Mac.
    let trials = trials.chain(again).map(|trial| trial.with_ignored_flag(!cfg!(target_os = "linux")));
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}

/// Runs a test in a process whose bubblewrap fails, as it does where it is denied user namespaces.
fn under_landlock(name: &str) -> Result<(), libtest_mimic::Failed> {
    let programs = tempfile::tempdir()?;
    #[cfg(unix)]
    std::os::unix::fs::symlink("/bin/false", programs.path().join("bwrap"))?;
    let usual = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths([programs.path().to_owned()].into_iter().chain(std::env::split_paths(&usual)))?;
    let mut test = Command::new(std::env::current_exe()?);
    let output = test.args(["--exact", name]).env("PATH", path).env(lab::UNDER_LANDLOCK, "1").output()?;
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() && said.contains("1 passed") { Ok(()) } else { Err(said.into()) }
}
