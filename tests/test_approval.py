"""Between a request and a run: questions, the contract's card, edits, packages, and the dialogue on a terminal."""

import contextlib
import os
import pty
import re
import select
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarking import WRONG, formula, law
from conversing import answer, at_rest, begin, cell, comparison, converse, drafted, prediction, script, study, turns
from harness import PENGUINS, eventually, failure_code
from scripted_provider import Reply
from scripted_requests import Call

MASS_BY_SEX = comparison("body_mass_g", "sex", unit="rows")


def asking(question):
    return Call("ask_user", {"question": question})


class Terminal:
    """A command on a terminal of its own."""

    def __init__(self, agent, *arguments):
        self.screen, own = pty.openpty()
        self.process = subprocess.Popen(agent.command(*arguments), cwd=agent.folder, stdin=own, stdout=own, stderr=own)
        self.text = self.unread = ""
        os.close(own)

    def expect(self, pattern):
        while not (found := re.search(pattern, self.unread)):
            assert select.select([self.screen], [], [], 300)[0], self.text
            try:
                piece = os.read(self.screen, 4096).decode(errors="replace")
            except OSError:
                pytest.fail(f"It ended without {pattern}:\n{self.text}")
            self.text, self.unread = self.text + piece, self.unread + piece
        self.unread = self.unread[found.end() :]
        return found.group()

    def answer(self, pattern, line):
        self.expect(pattern)
        os.write(self.screen, f"{line}\n".encode())


def test_with_no_terminal_ask_needs_yes(agent):
    assert agent.refused("ask", "Compare the sexes", "--attach", PENGUINS)["code"] == "CONFIRMATION_REQUIRED"


@pytest.mark.parametrize("is_connected", [False, True])
def test_nothing_stands_in_for_a_missing_or_failing_model(agent, provider, is_connected):
    if is_connected:
        agent.use(provider)
        provider.respond = lambda request: Reply(status=401)
    error = agent.refused("ask", "Predict body mass, R² at least 0.75", "--attach", PENGUINS, "--yes")
    assert error["code"] == "AUTONOMOUS_PLANNER_UNAVAILABLE"
    (plan,) = agent.get("/plans")["items"]
    assert plan["status"] == "FAILED" and agent("runs")["items"] == agent.items(plan, "artifacts") == []
    assert agent.get(f"/attachments/{plan['attachments'][0]['id']}")["name"] == "penguins.csv"


def test_a_question_waits_for_its_answer_even_over_a_restart(agent, provider):
    agent.use(provider)
    script(provider, asking("Mass or bill length?"), study(comparison("bill_length_mm", "sex")))
    plan = begin(agent, "Compare the sexes", PENGUINS)
    waiting = at_rest(agent, plan)
    assert (waiting["status"], failure_code(waiting)) == ("AWAITING_INPUT", "AUTONOMOUS_PLAN_NEEDS_CLARIFICATION")
    assert "AWAITING INPUT: Mass or bill length?" in [event["summary"] for event in agent.items(plan, "events")]
    agent.api("POST", f"/plans/{plan}/approve", {}, status=409)
    agent("stop")
    given = {"question": waiting["question"]["id"], "text": "The bill, please"}
    agent.api("POST", f"/plans/{plan}/answer", given)
    agent.api("POST", f"/plans/{plan}/answer", given, status=409)
    assert at_rest(agent, plan)["draft"]["contract"]["steps"][0]["inputs"]["y"] == "bill_length_mm"
    assert provider.requests[1].latest == "The bill, please" and agent("runs")["items"] == []
    assert [call["route"] for call in agent.items(plan, "model-calls")] == ["reasoning"] * 2


def test_a_question_that_was_passed_is_named_in_the_report(agent, provider):
    state = converse(agent, provider, "Compare the sexes", [PENGUINS], asking("By mass?"), study(MASS_BY_SEX))
    assert "reasonable default" in turns(provider)[1].latest and agent.items(state["run_id"], "model-calls") == []
    assert b"best guess stands for: By mass?" in agent.artifact(state["run_id"], "report.md")


def test_a_request_that_has_used_up_its_hour_waits_for_more(agent, provider):
    agent.use(provider)
    script(provider, asking("Which mass?"))
    plan = begin(agent, "Weigh them")
    question = at_rest(agent, plan)["question"]["id"]
    agent("stop")
    with contextlib.closing(sqlite3.connect(agent.data / "studies.sqlite", isolation_level=None)) as database:
        database.execute("UPDATE events SET time_ms = time_ms - 3601000 WHERE key = (SELECT min(key) FROM events)")
    agent.api("POST", f"/plans/{plan}/answer", {"question": question})
    assert (at_rest(agent, plan)["status"], len(provider.requests)) == ("BUDGET_EXHAUSTED", 1)
    agent("budget", plan, "--add", "wall_seconds=600")
    agent("resume", plan)
    assert agent("wait", plan)["answer"]


def test_the_card_counts_the_rows_that_a_restriction_keeps(agent, provider):
    only = [{"column": "species", "equals": it} for it in ["Adelie", "Gentoo"]] + [
        {"column": "sex", "equals": "female"}
    ]
    for contract in [prediction(), comparison("body_mass_g", "species")]:
        draft = drafted(agent, provider, "Females only", contract | {"prepare": {"penguins": {"only": only}}}, PENGUINS)
        assert "Only the 131 of 165 rows were kept" in " ".join(draft["plain_words"])


def test_each_of_several_targets_must_meet_the_threshold_and_the_predictor_is_delivered(agent, provider):
    contract = drafted(agent, provider, "Both", prediction(["body_mass_g", "flipper_length_mm"]), PENGUINS)["contract"]
    required = {criterion["metric"]: criterion["value"] for criterion in contract["acceptance_criteria"]}
    assert required == {"r2": 0.75, "r2[body_mass_g]": 0.75, "r2[flipper_length_mm]": 0.75}
    assert contract["deliverables"] == ["REPORT", "PREDICTOR"]


def test_a_metric_that_cannot_score_the_target_goes_back(agent, provider):
    script(provider, study(prediction("species", metric="r2")))
    contract = drafted(agent, provider, "Predict it", prediction("species", metric="accuracy"), PENGUINS)["contract"]
    assert contract["acceptance"] == {"metric": "accuracy", "op": ">=", "value": 0.75}
    assert "INVALID_CONTRACT" in provider.requests[1].latest and "species" in provider.requests[1].latest


def test_assumptions_outlive_edits_once_each_and_reach_the_report(agent, provider):
    threshold = {"acceptance": {"metric": "compare.units", "op": ">=", "value": 3}}
    draft = drafted(agent, provider, "Compare the sexes", MASS_BY_SEX | threshold, PENGUINS)
    (assumed,), (plan,) = draft["assumptions"], agent.get("/plans")["items"]
    assert "No words of the request are quoted" in assumed
    route = f"/plans/{plan['plan_id']}"
    for jobs in [5, 6]:
        edited = agent.api("PUT", f"{route}/contract", {"contract": draft["contract"] | {"budget": {"jobs": jobs}}})
        assert edited["draft"]["assumptions"] == [f"Before the contract was edited: {assumed}"]
    run = agent.api("POST", f"{route}/approve", {})
    eventually(lambda: agent.state(run)["status"] == "SUCCESS")
    assert b"Before the contract was edited: The threshold is" in agent.artifact(run, "report.md")


def test_an_edit_is_checked_and_two_approvals_make_one_run(agent, provider):
    contract = drafted(agent, provider, "Predict body mass", prediction(), PENGUINS)["contract"] | {
        "budget": {"jobs": 0}
    }
    route = f"/plans/{agent('conversations')['items'][0]['plan_id']}"
    faulty = contract | {"holdout": {"input": "penguins", "target": "mass"}}
    error = agent.api("PUT", f"{route}/contract", {"contract": faulty}, status=400)["error"]
    assert error["message"].startswith("holdout.target")
    edited = agent.api("PUT", f"{route}/contract", {"contract": contract})
    assert "0 jobs" in " ".join(edited["draft"]["plain_words"])
    with ThreadPoolExecutor() as pool:
        runs = set(pool.map(lambda _: agent.api("POST", f"{route}/approve", {})["run_id"], range(4)))
    (run,) = agent("runs")["items"]
    assert runs == {run["run_id"]} and run["budget"]["jobs"]["limit"] == 0

    with agent.open("GET", f"{route}/contract") as response:
        saved = agent.write("saved.yaml", response.read())
    agent.write("penguins.csv", PENGUINS.read_bytes())
    assert agent("run", saved, status=1)["contract_sha256"] == run["contract_sha256"]


def test_detach_returns_the_run_and_the_conversation_goes_on_to_its_answer(agent, provider):
    held = Reply(WRONG, held=True)
    provider.queue(held)
    contract = law(agent, inputs=None, search={"candidates": 1})
    calls = [study(contract), answer("It reached {{study.r2}}.")]
    state = converse(agent, provider, "Find the law", [agent.folder / "law.csv"], *calls, options=["--detach"])
    assert state["status"] in ("QUEUED", "RUNNING") and state["answer"] is None
    held.release()
    ended = agent("wait", state["plan_id"], status=1)
    assert (ended["run_id"], failure_code(ended)) == (state["run_id"], "ACCEPTANCE_NOT_MET") and ended["answer"]


def test_a_cell_gets_a_package_only_once_it_is_approved(agent, provider):
    agent.use(provider)
    wants = cell("import cowsay\nprint(before, cowsay.__name__)", packages=["cowsay"])
    script(provider, cell("before = 'kept'"), cell("import six", packages=["left-pad"]), wants)
    plan = begin(agent, "Draw a cow")
    for package, approve in [("left-pad", False), ("cowsay", True)]:
        question = at_rest(agent, plan)["question"]
        assert question["packages"] == [package] and len(agent.items(plan, "jobs")) == 1
        agent.api("POST", f"/plans/{plan}/answer", {"question": question["id"], "approve": approve})
    assert at_rest(agent, plan)["status"] == "SUCCESS"
    assert "left-pad was not approved" in turns(provider)[2].latest and "kept cowsay" in turns(provider)[3].latest
    assert b"cowsay==" in agent.artifact(plan, "environment.lock")


def test_on_a_terminal_a_contract_can_be_sent_back_or_turned_down(agent, provider):
    agent.use(provider)
    script(provider, study(MASS_BY_SEX), study(comparison("bill_length_mm", "sex")))
    terminal = Terminal(agent, "ask", "Compare the sexes", "--attach", PENGUINS)
    terminal.answer(r"(?s)body_mass_g.*Run it\?", "say By the bill")
    terminal.answer(r"(?s)bill_length_mm.*Run it\?", "no")
    terminal.expect("nothing was run")
    assert terminal.process.wait() == 2 and provider.requests[1].latest.rstrip().endswith("By the bill")
    assert agent("runs")["items"] == [] and agent("conversations")["items"][0]["status"] == "CANCELLED"


def test_a_whole_study_on_a_terminal_with_a_question_a_steer_a_package_and_more_budget(agent, provider):
    agent.use(provider)
    script(provider, asking("Is y the target?"), study(law(agent, inputs=None)), answer("It explains {{study.r2}}."))
    held = provider.queue(Reply(WRONG, held=True))
    provider.queue(formula("k*sin(a*b)", before="# packages: cowsay\nimport cowsay"))

    terminal = Terminal(agent, "ask", "Find the law", "--attach", "law.csv")
    terminal.answer(r"(?s)Is y the target\?.*reasonable defaults", "Yes, y")
    terminal.answer(r"Run it\?", "save draft.yaml")
    terminal.expect(r"Run it\?")
    draft = (agent.folder / "draft.yaml").read_text()
    agent.write("draft.yaml", draft.replace("model_calls: 60", "model_calls: 1"))
    terminal.answer("", "load draft.yaml")
    terminal.answer(r"(?s)1 model call.*Run it\?", "yes")
    run = terminal.expect(r"run-[0-9a-f]{12}")
    assert "Yes, y" in provider.wait_for_requests(3).text
    agent("steer", run, "Think of waves")
    held.release()
    terminal.answer("Add KEY=AMOUNT", "model_calls=1")
    terminal.answer(r"install cowsay.*\[y/N\]", "y")
    terminal.expect(r"(?s)It explains .*verified")
    assert terminal.process.wait() == 0
    assert agent.state(run)["chosen"] == "candidate-2" and "Think of waves" in provider.requests[3].text
    assert b"cowsay==" in agent.artifact(run, "environment.lock")
