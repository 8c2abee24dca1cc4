"""Doctor, diagnostics, incidents, config, the log, and the troubleshooting page."""

import json
import re
import socket
from datetime import UTC, datetime

from harness import PENGUINS, ROOT
from scripted_provider import Reply

KEY = "sk-planted-0123456789abcdef"
# No proxy of this machine's is to be tried.
DIRECT = {name: "" for it in ("http_proxy", "https_proxy", "all_proxy", "no_proxy") for name in (it, it.upper())}


def checks(agent, *options, status, **env):
    found = agent("doctor", *options, status=status, env=DIRECT | env)["checks"]
    assert all(check["hint"] and check["code"] for check in found if check["status"] != "passed")
    return {check["name"]: check["code"] or check["status"] for check in found}


def test_the_doctor_tries_each_thing_and_names_its_fix(agent, provider, tmp_path):
    agent.env["SCIENTIFIC_AGENT_CACHE_DIR"] = str(tmp_path / "empty cache")
    assert checks(agent, status=0) == {
        "configuration": "passed",
        "credentials": "passed",
        "providers": "PROVIDER_NOT_CONFIGURED",
        "network": "passed",
        "python": "ENVIRONMENT_UNAVAILABLE",
        "sandbox": "passed",
        "storage": "passed",
    }
    agent.use(provider, "--auth-env", "DOCTOR_KEY")
    assert checks(agent, "--offline", status=1)["credentials"] == "CREDENTIAL_NOT_FOUND"
    assert checks(agent, "--offline", status=0, DOCTOR_KEY=KEY) and provider.requests == []
    assert checks(agent, status=0, DOCTOR_KEY=KEY)["providers"] == "passed" and provider.requests
    provider.respond = lambda request: Reply(status=401)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        found = checks(agent, status=1, DOCTOR_KEY=KEY, https_proxy=f"http://127.0.0.1:{deaf.getsockname()[1]}")
    assert (found["providers"], found["network"]) == ("PROVIDER_AUTH", "PROVIDER_UNREACHABLE")
    (agent.data / "settings.json").write_text("{")
    assert checks(agent, status=1)["configuration"] == "INVALID_SETTINGS"


def test_the_doctor_tries_each_route(agent, provider):
    def failures(*options):
        found = agent("doctor", *options, status=None, env=DIRECT)["checks"]
        return [(it["code"], it["message"]) for it in found if it["name"] == "providers" and it["code"]]

    agent.use(provider)
    absent = Reply(status=404, body={"error": {"message": "The model does not exist", "code": "model_not_found"}})
    provider.respond = lambda request: absent if request.body["model"] == "typo" else None
    agent("provider", "route", "coding", "scripted", "--model", "typo")
    [(code, message)] = failures()
    assert code == "MODEL_NOT_FOUND" and "typo" in message

    for name in ["second", "third"]:
        agent("provider", "add", name, "--format", "responses", "--base-url", provider.url, "--model", "scripted")
    agent("provider", "remove", "scripted")
    assert [code for code, _ in failures("--offline")] == ["PROVIDER_NOT_CONFIGURED"] * 3


def test_the_doctor_fails_where_no_environment_can_be_built(agent, tmp_path):
    agent.env |= DIRECT | {"SCIENTIFIC_AGENT_CACHE_DIR": str(tmp_path / "empty cache"), "PATH": str(agent.folder)}
    [python] = [it for it in agent("doctor", "--offline", status=1)["checks"] if it["name"] == "python"]
    failure = agent.run_script("", status=1)["current_terminal_failure"]
    assert (python["status"], python["hint"]) == ("failed", failure["hint"]) and python["message"] in failure["message"]


def test_diagnostics_quote_no_secret_from_any_settings(agent):
    agent("runs")
    provider = {"name": "lab", "format": "responses", "base_url": "http://127.0.0.1:9/v1", "model": "m"}
    for settings, problems in [
        ({"execution": {"slurm": {"options": [f"--comment={KEY}"]}}}, 0),
        ({"execution": {"slurm": {"options": [f"--export TOKEN:{KEY}"]}}}, 1),
        ({"execution": {"variables": f'TOKEN="{KEY}"'}}, 1),
        ({"execution": {"variables": [f"TOKEN {KEY}"]}}, 1),
        ({"execution": {"executor": KEY}}, 1),
        ({"execution": {KEY: True}}, 1),
        ({"models": {"providers": [provider | {"auth_env": KEY}]}}, 1),
    ]:
        (agent.data / "settings.json").write_text(json.dumps(settings))
        # A run that stumbles over the settings may log why.
        agent.run_script("", "--detach")
        agent("diagnostics", "export")
        text = (agent.folder / "diagnostics.json").read_text()
        assert KEY not in text and len(json.loads(text)["settings_problems"]) == problems, settings


def test_incidents_group_failures_and_diagnostics_hold_nothing_of_the_users(agent, provider, tmp_path):
    agent.env |= {"PLANTED_KEY": KEY}
    agent.use(provider, "--auth-env", "PLANTED_KEY")
    agent.api("PUT", "/settings/logging", {"level": "debug"})
    row = PENGUINS.read_text().splitlines()[1]
    crashes = [agent.run_script(f"raise ValueError('{row} {it}')", objective="Wombats")["run_id"] for it in (1, 22)]
    since = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    agent.run_script("import time; time.sleep(60)", job={"timeout_seconds": 1})
    timeout, crash = agent("incidents")["items"]
    assert (crash["code"], crash["count"], crash["runs"]) == ("NONZERO_EXIT", 2, crashes[::-1])
    assert agent("incidents", "--since", since)["items"] == [timeout] and timeout["code"] == "JOB_TIMEOUT"

    with (agent.data / "logs/runtime.log").open("a") as log:
        log.write(f"{since} WARN Could not read {tmp_path}/My Thesis/rows.csv: denied\n{row}\n")
    proxy = {"ALL_PROXY": "http://ann:hunter2@127.0.0.1:9", "all_proxy": ""}
    agent("diagnostics", "export", "--out", "report.json", env=proxy)
    text = (agent.folder / "report.json").read_text()
    for private in (KEY, agent.address["token"], "Torgersen", "Wombats", tmp_path.name, "Thesis", "hunter2"):
        assert private not in text
    report = json.loads(text)
    assert report["runs"] == {"FAILED": 3} and len(report["log"]) <= 300
    assert [it["fingerprint"] for it in report["incidents"]] == [timeout["fingerprint"], crash["fingerprint"]]
    assert any(line.endswith("Could not read [path]: denied") for line in report["log"])


def test_config_says_where_things_are_and_where_values_came_from(agent):
    assert agent("config", "paths")["settings"] == str(agent.data / "settings.json")
    assert agent("config", "validate")["ok"] and not agent.data.exists()
    agent.data.mkdir()
    (agent.data / "settings.json").write_text('{"execution": {"parallel_runs": 3}}')
    explained = {it["key"]: (it["value"], it["source"]) for it in agent("config", "explain")["items"]}
    assert explained["data_dir"] == (str(agent.data), "--data-dir")
    assert explained["execution.parallel_runs"] == (3, "settings.json")
    assert explained["privacy.sample_rows"] == (True, "default")
    assert agent.refused("config", "explain", "nothing")["code"] == "NOT_FOUND"
    (agent.data / "settings.json").write_text('{"execution": {"parallel_runs": 0}, "logging": {"levle": "info"}}')
    zero, misspelt = agent("config", "validate", status=1)["problems"]
    assert "parallel_runs" in zero["message"] and "levle" in misspelt["message"]


def test_the_log_has_a_level_and_rotates(agent):
    agent("runs")
    log = agent.data / "logs/runtime.log"
    assert "started" in log.read_text() and "DEBUG" not in log.read_text()
    log.write_bytes(bytes(6 << 20))
    agent.api("PUT", "/settings/logging", {"level": "debug"})
    agent("runs")
    assert "GET /api/v1/runs: 200" in log.read_text() and log.stat().st_size < 1 << 20
    assert (agent.data / "logs/runtime.1.log").stat().st_size == 6 << 20


def test_the_troubleshooting_page_has_a_fix_for_every_code_and_no_other(agent):
    page = (ROOT / "docs/troubleshooting.md").read_text()
    explained = re.findall(r"^\| `([A-Z_]+)` \| [^|]+ \| [^|]+ \|$", page, re.MULTILINE)
    assert sorted(explained) == sorted(agent("openapi")["components"]["schemas"]["Code"]["enum"])
