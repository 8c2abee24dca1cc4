"""Has schemathesis, which must be on the PATH, look for a 5xx in a scratch runtime that has no provider."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import ROOT, Agent

# An allow-list, so that no made-up path or address is ever read, written or contacted. It also leaves out what never
# ends (streams), and what would end the trial (drain, stop).
ROUTES = re.compile(
    r"""
    GET\ /(config|diagnostics|examples|health|incidents|providers|providers/\{name\}|routes|runs|usage)
    | \w+\ /(plans|settings|routes/|repair).*
    | \w+\ /runs/\{id\}/(?!stream)(state|events|event-counts|contract|candidates|artifacts.*|jobs.*|model-calls.*|purge
        |pause|resume|recover|cancel|finish|steer|budget|answer|stop-jobs|archive|unarchive)
    | \w+\ /attachments(/upload|/\{id\})?
    | DELETE\ /(providers/\{name\}|network/certificates/.*)
    """,
    re.VERBOSE,
)


def fuzz(agent, parameters, but=(), arguments=()):
    """With `parameters`, these values take the place of made-up ones."""
    schema = agent("openapi")
    for path, methods in schema["paths"].items():
        for method in list(methods):
            route = f"{method.upper()} {path.removeprefix('/api/v1')}"
            if not ROUTES.fullmatch(route) or route in but or (parameters and "/runs/{id}" not in route):
                del methods[method]
    agent.write("openapi.json", json.dumps(schema | {"paths": {k: it for k, it in schema["paths"].items() if it}}))
    fixed = "".join(f'"{name}" = "{value}"\n' for name, value in (parameters | {"query.wait": 0}).items())
    # By default it also tries the methods that the schema leaves out.
    agent.write("schemathesis.toml", f"[phases.coverage]\nunexpected-methods = []\n[parameters]\n{fixed}")
    command = ["schemathesis", "run", "openapi.json", "--url", agent.address["url"], "--checks", "not_a_server_error"]
    command += ["--header", f"Authorization: Bearer {agent.address['token']}", "--phases", "coverage,fuzzing"]
    environment = agent.env | {"no_proxy": "127.0.0.1"}
    return subprocess.run([*command, "--max-examples", "50", *arguments], cwd=agent.folder, env=environment).returncode


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        agent = Agent(Path(folder))
        try:
            (run,) = agent("restore", ROOT / "tests/data/format-1.zip")["runs"]
            real = {"path.id": run, "path.job": "job-3", "path.call": "call-1", "path.artifact": "report.md"}
            failed = fuzz(agent, {}, arguments=sys.argv[1:])
            failed |= fuzz(agent, real, but=["POST /runs/{id}/purge"], arguments=sys.argv[1:])
        finally:
            agent.close()
    sys.exit(failed)
