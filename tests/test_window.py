"""The desktop app itself, in a real window under Xvfb."""

import math
import os
import random
import signal
import subprocess

from conversing import answer, prediction, script, study
from harness import eventually
from scripted_provider import Reply, ScriptedProvider
from scripted_requests import Call
from searching import CRASH, EXACT, hard_table, predictor_script, proposal
from webdriver import SHELL, field, open_window, running

KEY = "sk-window-test-key"
FORMULA = "import numpy\ndef predict(frame): return 4000 + 500 * numpy.sin(900 * frame.phase) + frame.flipper"


def open_pane(window, name):
    window.act(f"//nav[@aria-label='Panes']/a[normalize-space()='{name}']", "click", {})


def test_from_a_request_to_a_verified_result(agent, desktop):
    # A wave far too fine for the standard models to find in 200 rows.
    draw = random.Random(0)
    rows = [(draw.random(), draw.uniform(170, 230)) for _ in range(200)]
    lines = [f"{phase},{size},{4000 + 500 * math.sin(900 * phase) + size + draw.gauss(0, 40)}" for phase, size in rows]
    table = agent.write("birds.csv", "\n".join(["phase,flipper,body_mass", *lines]))
    desktop.keyring()

    with ScriptedProvider(key=KEY) as provider, open_window(desktop.environment, "--data-dir", agent.data) as window:
        window.click("Settings")
        window.click("Add provider")
        for label, text in {"Name": "lab", "Base URL": provider.url, "API key": KEY, "Model": "scripted"}.items():
            window.fill(field(label), text)
        window.click("Test connection")
        window.wait_for_text("The connection works.")
        window.click("Save")
        eventually(desktop.stored_keys)

        script(provider, study(prediction("body_mass")), answer("The R² is {{study.metrics.r2.value}}."))
        provider.queue(
            {"approach": "A first try", "script": "raise ValueError('the first script crashes')"},
            Reply({"approach": "A sine", "script": f"open('outputs/predictor.py', 'w').write({FORMULA!r})"}, held=True),
        )
        window.click("New conversation")
        window.fill("//textarea[@aria-label='Message']", "Predict body mass, R² at least 0.75")
        window.act("//input[@aria-label='Attach files']", "value", {"text": str(table)})
        window.wait_for_text("200 rows")
        window.click("Send")
        window.wait_for_text("at least 0.75")
        assert agent("runs")["items"] == []
        window.click("Approve and run")
        window.click("Control Room")

        # The study cannot end while the repair is held back, so all of this is seen live.
        open_pane(window, "Timeline")
        window.click("Failures")
        window.wait_for_text("the first script crashes")
        open_pane(window, "Model calls")
        window.wait_for_text('{"approach": "A sine"')
        open_pane(window, "State")
        provider.release()
        window.wait_for_text("The criteria are met")
        (run,) = agent("runs")["items"]
        score = f"{run['metrics'][0]['value']:.4f}"
        assert score in window.text() and "Verified" in window.text()
        open_pane(window, "Jobs")
        window.wait_for_text("NONZERO_EXIT")
        open_pane(window, "Report")
        window.wait_for_text(score)
        eventually(lambda: window.evaluate("return document.querySelector('main img')?.naturalWidth"))

        window.click("Conversation")
        window.act("//section[@aria-label='Answer']//button[contains(@aria-label, ', verified')]", "click", {})
        window.wait_for_text(str(run["metrics"][0]["value"]))

    standard, crashed, repaired = agent.items(run, "candidates")[:3]
    assert standard["scores"][0]["value"] < 0.5
    assert (crashed["failure"]["code"], run["chosen"]) == ("NONZERO_EXIT", repaired["id"])
    assert (run["status"], run["conclusive"]) == ("SUCCESS", True)


def test_a_study_with_a_question_a_steer_more_budget_and_a_package(agent, provider, desktop):
    agent.use(provider)
    script(provider, Call("ask_user", {"question": "Is y the target?"}), study(prediction("y", 0.95)))
    provider.queue(Reply(CRASH, held=True))
    provider.queue(proposal(predictor_script(EXACT, before="# packages: cowsay\nimport cowsay")))
    with open_window(desktop.environment, "--data-dir", agent.data) as window:
        window.fill("//textarea[@aria-label='Message']", "Predict y well")
        window.act("//input[@aria-label='Attach files']", "value", {"text": str(hard_table(agent))})
        window.wait_for_text("4 columns")
        window.click("Send")
        window.fill(field("Your answer"), "Yes, it is y")
        window.click("Send answer")
        window.click("Edit contract")
        window.fill(field("Model calls"), "1")
        # The hidden YAML view has such a button too, after the form's.
        window.act("//button[normalize-space()='Save changes']", "click", {})
        window.wait_for_text("1 model call")
        window.click("Approve and run")
        window.click("Control Room")
        provider.wait_for_requests(3)
        window.click("Steer")
        window.fill(field("Guidance"), "Think of remainders")
        window.act("//dialog//button[@type='submit'] | //*[@role='dialog']//button[@type='submit']", "click", {})
        (run,) = agent("runs")["items"]
        eventually(lambda: agent.items(run, "events?q=remainders"))
        provider.release()
        window.wait_for_text("Budget exhausted")
        window.click("Add budget")
        window.fill(field("Model calls"), "1")
        window.click("Add and resume")
        window.click("Approve packages")
        window.wait_for_text("The criteria are met")
    assert "Yes, it is y" in provider.requests[1].text and "Think of remainders" in provider.requests[3].text
    assert b"cowsay==" in agent.artifact(run, "environment.lock")


def test_it_opens_at_a_run_once_and_outlasts_a_crash_of_the_runtime(agent, desktop):
    first, second = (agent.run_script("1 / 0", objective=objective)["run_id"] for objective in ("First", "Second"))
    agent("stop")
    with open_window(desktop.environment, "--data-dir", agent.data, "--run", first) as window:
        eventually(lambda: window.evaluate("return location.pathname").startswith(f"/runs/{first}"))
        subprocess.run(
            [SHELL, "--data-dir", agent.data, "--run", second], env=window.environment, check=True, timeout=60
        )
        eventually(lambda: window.evaluate("return location.pathname").startswith(f"/runs/{second}"))

        crashed = agent.address["pid"]
        os.kill(crashed, signal.SIGKILL)
        eventually(lambda: (agent.data / "runtime.json").exists() and agent.address["pid"] != crashed)
        eventually(lambda: "ended unasked (signal: 9" in (agent.data / "logs/runtime.log").read_text())
        agent.run_script("1 / 0", objective="After the crash")
        window.wait_for_text("After the crash")

        # One that is told to stop stays so.
        agent("stop")
        window.wait_for_text("The runtime was stopped.")
        assert not (agent.data / "runtime.json").exists()
        window.click("Start it")
        eventually((agent.data / "runtime.json").exists)

        # The page follows the new runtime. The shell keeps the desktop awake, and tells it when the study ends.
        heard = agent.folder / "bus.log"
        with heard.open("w") as log, running(["dbus-monitor", "--session"], env=desktop.environment, stdout=log):
            eventually(heard.read_text)
            third = agent.run_script("import time\ntime.sleep(300)", "--detach", objective="Third study")
            window.wait_for_text("Third study")
            eventually(lambda: "A study is running" in heard.read_text() and agent.items(third, "jobs"))
            window.manage("windowunmap")
            agent.api("POST", f"/runs/{third['run_id']}/stop-jobs", {})
            eventually(lambda: "Third study" in heard.read_text().partition("member=Notify")[2])


def test_a_data_directory_on_a_disk_that_is_away_is_named_in_the_window(agent, tmp_path):
    agent("storage", "move", tmp_path / "disk")
    agent("stop")
    (tmp_path / "disk").rename(tmp_path / "away")
    with open_window(agent.env | {"DBUS_SESSION_BUS_ADDRESS": "disabled:"}, "--data-dir", agent.data) as window:
        window.wait_for_text("missing or empty")
        (tmp_path / "away").rename(tmp_path / "disk")
        window.wait_for_text("What do you want to find out?")


def test_a_runtime_that_cannot_start_is_shown_with_its_log(agent):
    database = agent.data / "studies.sqlite"
    database.mkdir(parents=True)
    with open_window(agent.env | {"DBUS_SESSION_BUS_ADDRESS": "disabled:"}, "--data-dir", agent.data) as window:
        window.wait_for_text("Try again")
        assert "STORAGE_ERROR" in window.evaluate("return document.querySelector('pre').innerText")
        database.rmdir()
        window.wait_for_text("What do you want to find out?")

        # The window holds the token, so nothing may lead it to another page or run a script in it.
        window.evaluate(
            "document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = 1'}))"
        )
        window.evaluate("location.href = arguments[0]", agent.address["url"])
        window.click("Studies")
        assert window.evaluate("return [location.origin, window.ran]") == ["tauri://localhost", None]
