//! `cargo xtask real-clients`: the official SDKs and Codex CLI against the scripted provider, and Test connection
//! against llama.cpp. It downloads all of them and a model, so it is not part of `test`.

use anyhow::Result;

use crate::project::{CLI, Project, Run};
use crate::{local_model, setup};

const SDKS: [&str; 2] = ["openai==3.77.0", "anthropic==2.25.0"];
const CODEX: &str = "@openai/codex@0.177.4";

pub fn run(project: &Project, arguments: &[String]) -> Result<()> {
    setup::system_packages(&[setup::FOR_RUNTIME])?;
    let tools = setup::python_tools(project)?;
    project.build(&[CLI])?;
    let (server, model) = local_model::server_and_model(project)?;
    let (sdks, codex) = (project.target.join("tools/sdks"), project.target.join("tools/codex"));
    let mut install = setup::uv(project)?;
    install
        .args(["pip", "install", "--python"])
        .arg(tools.join("python"))
        .arg("--target")
        .arg(&sdks)
        .args(SDKS)
        .run()?;
    project.command("npm").args(["install", "--no-audit", "--no-fund", CODEX, "--prefix"]).arg(&codex).run()?;

    // With loopback as their only network, the clients can reach nothing but the tests' own servers.
    let mut pytest = project.for_tests(project.command("bwrap"), &tools)?;
    pytest.args(["--unshare-net", "--dev-bind", "/", "/"]).arg(tools.join("python")).args(["-m", "pytest"]);
    pytest.args(["sdks", "codex", "llama"].map(|name| format!("tests/providers/outside_ci/{name}.py")));
    pytest.env("PYTHONPATH", sdks).env("CODEX", codex.join("node_modules/.bin/codex"));
    pytest.env("LLAMA_SERVER", server).env("LLAMA_MODEL", model).args(arguments).run()
}
