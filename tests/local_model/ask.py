"""Serves a real model with llama.cpp, and has it take `ask` to a verified result. `cargo xtask local-model` runs this.

Usage: ask.py LLAMA_SERVER MODEL.gguf [REQUEST]
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from serving import serving

from harness import BINARY, PENGUINS


def main(server, model, request="Predict body mass, R² at least 0.75"):
    folder = Path(tempfile.mkdtemp(prefix="local-model-"))
    print(f"The study and the model server's log are kept in {folder}", flush=True)

    def agent(*arguments, **options):
        return subprocess.run([BINARY, "--data-dir", folder / "data", *arguments], **options)

    with serving(server, model, folder) as provider:
        try:
            agent("provider", "add", *provider, check=True)
            agent("provider", "test", "local", check=True)
            asked = agent("--json", "ask", request, "--attach", PENGUINS, "--yes", stdout=subprocess.PIPE)
            state = json.loads(asked.stdout)
            print(
                json.dumps({key: state[key] for key in ("contract", "answer", "error") if key in state}, indent=2),
                flush=True,
            )
            if state.get("run_id"):
                agent("status", state["run_id"])
            agent("usage")
        finally:
            agent("stop")
    verified = state.get("status") == "SUCCESS" and any(it["verified"] for it in state.get("metrics", []))
    sys.exit(0 if verified else "The study did not reach a verified result.")


if __name__ == "__main__":
    main(*sys.argv[1:])
