"""Serves a real model with llama.cpp, and has it plan a study through `ask`. `cargo xtask local-model` runs this.

Usage: ask.py LLAMA_SERVER MODEL.gguf [REQUEST]
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

from harness import BINARY, LOOPBACK, PENGUINS  # noqa: E402
from webdriver import free_port, patiently, running  # noqa: E402


def main(server, model, request="Predict body mass, R² at least 0.75"):
    folder, port = Path(tempfile.mkdtemp(prefix="local-model-")), free_port()
    print(f"The study and the model server's log are kept in {folder}", flush=True)

    def agent(*arguments, **options):
        return subprocess.run([BINARY, "--data-dir", folder / "data", *arguments], **options)

    serve = [server, "--model", model, "--host", "127.0.0.1", "--port", str(port), "--ctx-size", "4096"]
    serve += ["--parallel", "1", "--jinja", "--chat-template-file", HERE / "tools.jinja"]
    with (folder / "llama.log").open("w") as log, running(serve, stdout=log, stderr=log):
        url = f"http://127.0.0.1:{port}/v1"
        patiently(lambda: LOOPBACK.open(f"{url}/models").read(), lambda: "the model to load")
        try:
            agent(
                "provider",
                "add",
                "local",
                "--format",
                "chat_completions",
                "--base-url",
                url,
                "--model",
                "smollm2",
                check=True,
            )
            agent("provider", "test", "local", check=True)
            asked = agent("--json", "ask", request, "--attach", PENGUINS, "--yes", stdout=subprocess.PIPE)
            state = json.loads(asked.stdout)
            print(json.dumps({key: state[key] for key in ("contract", "error") if key in state}, indent=2), flush=True)
            if "run_id" in state:
                agent("status", state["run_id"])
            agent("usage")
        finally:
            agent("stop")
    verified = state.get("status") == "SUCCESS" and state["metrics"][0]["verified"]
    sys.exit(0 if verified else "The study did not reach a verified result.")


if __name__ == "__main__":
    main(*sys.argv[1:])
