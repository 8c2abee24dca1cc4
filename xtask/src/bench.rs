//! `cargo xtask bench [PART]... [--table FILE]`: times a release build beside its peers, in one run.

use std::path::PathBuf;

use anyhow::Result;

use crate::project::{CLI, Project, Run, SHELL};
use crate::setup;

const PEERS: [&str; 6] = ["aide", "automl", "jupyter", "mlflow", "phoenix", "statsforecast"];

pub fn run(project: &Project, arguments: &[String]) -> Result<()> {
    setup::system_packages(&[
        setup::FOR_RUNTIME,
        setup::FOR_SHELL,
        setup::FOR_WINDOW_TESTS,
        setup::FOR_SOLVER_TESTS,
        "iproute2",
    ])?;
    let (tools, peers) = (setup::python_tools(project)?, install_peers(project)?);
    project.install_node_packages()?;
    project.npm(&["run", "build"]).run()?;
    let examples = ["--example", "empty_app", "--example", "time_cells"];
    project.cargo("build").args(["--release", "--bin", CLI, "--bin", SHELL]).args(examples).run()?;

    let binary = project.target.join("release").join(CLI);
    // The jobs' environment is downloaded here, since the benchmark has no network.
    setup::jobs_environment(project, || project.for_tests(project.command(&binary), &tools))?;

    let mut bench = project.for_tests(project.command("unshare"), &tools)?;
    bench.env("SCIENTIFIC_AGENT_BINARY", binary).env("BENCH_PEERS", peers);
    bench.args(["--map-root-user", "--net", "sh", "-c", "ip link set lo up && exec \"$@\"", "sh"]);
    bench.arg(tools.join("python")).arg("tests/benchmarks/bench.py").args(arguments).run()
}

/// Each peer has an environment of its own. AIDE's pins need Python 3.11.
fn install_peers(project: &Project) -> Result<PathBuf> {
    let folder = project.target.join("tools/peers");
    for peer in PEERS {
        let environment = folder.join(peer);
        setup::uv(project)?
            .args(["venv", "--no-project", "--allow-existing", "--python", "3.11"])
            .arg(&environment)
            .run()?;
        let mut sync = setup::uv(project)?;
        sync.args(["pip", "sync", "--compile-bytecode", "--python"]).arg(environment.join("bin/python"));
        sync.arg(format!("tests/benchmarks/peers/{peer}.txt")).run()?;
    }
    Ok(folder)
}
