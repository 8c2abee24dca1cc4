"""A real model behind llama.cpp's server."""

import sys
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

from harness import LOOPBACK, free_port  # noqa: E402
from webdriver import patiently, running  # noqa: E402


@contextmanager
def serving(server, model, folder):
    """Gives the arguments of `provider add` for it, under the name `local`."""
    port = free_port()
    serve = [server, "--model", model, "--host", "127.0.0.1", "--port", str(port), "--ctx-size", "4096"]
    serve += ["--parallel", "1", "--jinja", "--chat-template-file", HERE / "tools.jinja"]
    with (folder / "llama.log").open("w") as log, running(serve, stdout=log, stderr=log):
        url = f"http://127.0.0.1:{port}/v1"
        patiently(lambda: LOOPBACK.open(f"{url}/models").read(), lambda: "the model to load")
        yield ["local", "--format", "chat_completions", "--base-url", url, "--model", "SmolLM2-1.7B-Instruct"]
