"""From a request to an approved contract."""

import contextlib
import functools
import os
import pty
import re
import select
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import PENGUINS, eventually, failure_code
from planning import plan as plan_reply
from scripted_provider import Reply
from searching import EXACT, GOOD, POOR, hard_table, predictor_script, proposal

REQUEST = "Predict body mass, R² at least 0.75"


def start_plan(agent, **fields):
    attachment = agent.api("POST", "/attachments/from-path", {"path": str(PENGUINS)})
    return agent.api("POST", "/plans", {"request": REQUEST, "attachments": [attachment["id"]]} | fields)["plan_id"]


def settled(agent, plan):
    return eventually(lambda: (state := agent.get(f"/plans/{plan}/state"))["status"] != "RUNNING" and state)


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
            piece = os.read(self.screen, 4096).decode(errors="replace")
            self.text, self.unread = self.text + piece, self.unread + piece
        self.unread = self.unread[found.end() :]
        return found.group()

    def answer(self, pattern, line):
        self.expect(pattern)
        os.write(self.screen, f"{line}\n".encode())


def test_ask_plans_from_names_and_counts_alone_and_can_be_followed_up(agent, provider):
    agent.use(provider)
    provider.respond = lambda request: plan_reply()
    run = agent("ask", REQUEST, "--attach", PENGUINS, "--yes")
    assert run["metrics"][0]["met"] and run["contract"]["holdout"]["target"] == "body_mass_g"
    (request,) = provider.requests
    assert "flipper_length_mm" in request.text and "body_mass_g" in request.schema["properties"]["target"]["enum"]
    assert not any(value in str(request.body) for value in ["Adelie", "Torgersen", "3750", "4201"])
    assert [call["route"] for call in agent.items(run["plan_id"], "model-calls")] == ["reasoning"]
    assert agent.items(run, "model-calls") == []

    # A staged copy expires, and the run's own takes its place.
    (staged,) = agent.get(f"/plans/{run['plan_id']}/state")["attachments"]
    agent.api("DELETE", f"/attachments/{staged['id']}")
    again = agent("ask", "The same once more", "--follow-up", run["run_id"], "--yes")
    assert not agent.get(f"/attachments?ids={staged['id']}")["items"][0]["changed"]
    assert (again["follows"], again["looks"]) == (run["run_id"], 2)
    assert f"{run['metrics'][0]['value']:.3f}"[:4] not in provider.requests[-1].text


def test_with_no_terminal_ask_needs_yes(agent):
    assert agent.refused("ask", REQUEST, "--attach", PENGUINS)["code"] == "CONFIRMATION_REQUIRED"


@pytest.mark.parametrize("reply", [None, Reply(status=401), plan_reply(target="no such column")])
def test_no_keyword_rule_stands_in_for_a_missing_or_failing_planner(agent, provider, reply):
    if reply:
        agent.use(provider)
        provider.respond = lambda request: reply
    assert agent.refused("ask", REQUEST, "--attach", PENGUINS, "--yes")["code"] == "AUTONOMOUS_PLANNER_UNAVAILABLE"
    (plan,) = agent.get("/plans")["items"]
    assert plan["status"] == "FAILED" and agent("runs")["items"] == agent.items(plan, "artifacts") == []
    assert agent.get(f"/attachments/{plan['attachments'][0]['id']}")["name"] == "penguins.csv"


def test_a_question_waits_for_its_answer_even_over_a_restart(agent, provider):
    agent.use(provider)
    provider.queue(plan_reply(question="Mass or bill length?"), plan_reply(target="bill_length_mm"))
    plan = start_plan(agent)
    asking = settled(agent, plan)
    assert (asking["status"], failure_code(asking)) == ("AWAITING_INPUT", "AUTONOMOUS_PLAN_NEEDS_CLARIFICATION")
    assert "AWAITING INPUT: Mass or bill length?" in [event["summary"] for event in agent.items(plan, "events")]
    agent.api("POST", f"/plans/{plan}/approve", {}, status=409)
    agent("stop")
    answer = {"question": asking["question"]["id"], "text": "The bill, please"}
    agent.api("POST", f"/plans/{plan}/answer", answer)
    agent.api("POST", f"/plans/{plan}/answer", answer, status=409)
    assert settled(agent, plan)["draft"]["contract"]["holdout"]["target"] == "bill_length_mm"
    assert "The bill, please" in provider.requests[1].text and agent("runs")["items"] == []


def test_a_plan_that_has_used_up_its_time_ends(agent, provider):
    agent.use(provider)
    provider.queue(plan_reply(question="Which mass?"))
    plan = start_plan(agent)
    question = settled(agent, plan)["question"]["id"]
    agent("stop")
    with contextlib.closing(sqlite3.connect(agent.data / "studies.sqlite", isolation_level=None)) as database:
        database.execute("UPDATE events SET time_ms = time_ms - 3601000 WHERE key = (SELECT min(key) FROM events)")
    agent.api("POST", f"/plans/{plan}/answer", {"question": question})
    assert "used up its hour" in settled(agent, plan)["current_terminal_failure"]["message"]


def test_low_confidence_is_passed_with_defaults_that_are_stated(agent, provider):
    agent.use(provider)
    provider.queue(plan_reply(confidence="low", threshold_is_stated=False))
    plan = start_plan(agent)
    agent.api("POST", f"/plans/{plan}/answer", {"question": settled(agent, plan)["question"]["id"]})
    assumptions = " ".join(settled(agent, plan)["draft"]["assumptions"])
    assert "read the request as asking for" in assumptions and "gives no threshold" not in assumptions
    assert "best guess" in assumptions and len(provider.requests) == 1


def draft(agent, provider, request, *replies, path=PENGUINS, **fields):
    agent.use(provider)
    provider.queue(*replies)
    attached = [agent.api("POST", "/attachments/from-path", {"path": str(path)})["id"]] if path else []
    plan = agent.api("POST", "/plans", {"request": request, "attachments": attached, "assume_defaults": True} | fields)
    state = settled(agent, plan["plan_id"])
    assert state["draft"], state
    return state["draft"]


def test_a_guessed_threshold_is_called_one(agent, provider):
    found = draft(agent, provider, "Predict body mass", plan_reply(threshold_is_stated=False))
    assert "gives no threshold" in " ".join(found["assumptions"])
    assert not {"leave_out", "exclude", "use_only", "only_rows"} & set(provider.requests[0].schema["properties"])


def test_a_request_restricts_the_columns_and_rows_that_it_names(agent, provider):
    gentoo = {"column": "species", "equals": "Gentoo"}
    invented = [{"column": "island", "equals": "Dream"}, {"column": "year", "above": 0.75}]
    reply = plan_reply(leave_out=["bill_length_mm", "bill_depth_mm", "sex", "island"], exclude=[gentoo, *invented])
    request = "Predict body mass from sex and the rest, without bill length and excluding Gentoo, R² at least 0.75"
    contract = draft(agent, provider, request, reply)["contract"]
    assert contract["holdout"]["leave_out"] == ["bill_length_mm"]
    assert contract["prepare"] == {"data": {"exclude": [gentoo]}}


@pytest.mark.parametrize("words", ["using only bill length and sex", "from bill length and sex"])
def test_a_request_can_name_the_only_columns_to_use(agent, provider, words):
    reply = plan_reply(use_only=["bill_length_mm", "bill_depth_mm", "sex", "year"])
    found = draft(agent, provider, f"Predict body mass {words}, R² at least 0.75", reply)
    left_out = ["species", "island", "bill_depth_mm", "flipper_length_mm", "year"]
    assert found["contract"]["holdout"]["leave_out"] == left_out
    assert [re.findall('using "(.*)"', it) for it in found["assumptions"]] == [["bill_depth_mm"], ["year"]]


def test_a_request_can_name_the_only_rows_to_use_in_any_kind_of_study(agent, provider):
    only = [{"column": "species", "equals": it} for it in ["Adelie", "Gentoo"]] + [
        {"column": "sex", "equals": "female"}
    ]
    rows = {"only_rows": [*only, {"column": "island", "equals": "Dream"}], "use_only": ["species"]}
    request = "Study body mass for females of the Adelie and Gentoo species only"
    for replies in [[plan_reply(**rows)], [plan_reply(kind="compare", **rows), {"group": "species", "paired": False}]]:
        found = draft(agent, provider, request, *replies)
        assert found["contract"]["prepare"] == {"data": {"only": only}}
        assert "leave_out" not in (found["contract"].get("holdout") or {})
        assert "Only the 131 of 165 rows were kept" in " ".join(found["plain_words"])


def test_a_column_is_meant_although_its_name_is_part_of_anothers(agent, provider):
    lines = "".join(f"{row % 7},{row % 11},{row * 0.37 % 1}\n" for row in range(60))
    path = agent.write("pump.csv", "pressure,speed,outlet_pressure\n" + lines)
    reply = plan_reply(target="outlet_pressure", leave_out=["pressure"])
    found = draft(agent, provider, "Without pressure, predict outlet_pressure to R² 0.75", reply, path=path)
    assert (found["contract"]["holdout"]["leave_out"], found["assumptions"]) == (["pressure"], [])


@pytest.mark.parametrize("column", ["bill length", "billLength"])
def test_a_name_in_camel_case_is_meant_by_its_words_or_as_it_is_written(agent, provider, column):
    lines = "".join(f"{row % 7},{row % 11},{'BigBird' if row % 5 else 'Wren'},{row * 0.37 % 1}\n" for row in range(300))
    path = agent.write("birds.csv", "billLength,billDepth,kind,y\n" + lines)
    rows = [{"column": "kind", "equals": "BigBird"}]
    reply = plan_reply(target="y", leave_out=["billLength", "billDepth"], exclude=rows)
    contract = draft(agent, provider, f"Predict y without {column} and excluding BigBird", reply, path=path)["contract"]
    assert (contract["holdout"]["leave_out"], contract["prepare"]["data"]["exclude"]) == (["billLength"], rows)


def test_a_restriction_that_the_model_missed_is_named(agent, provider):
    (assumption,) = draft(agent, provider, f"{REQUEST}, using only the bill", plan_reply())["assumptions"]
    assert '"only the bill", but no row or column is left out' in assumption


def test_a_second_threshold_that_the_model_missed_is_named_and_a_predictor_is_delivered(agent, provider):
    found = draft(agent, provider, f"{REQUEST} and MAE under 1.5 g", plan_reply())
    assert found["assumptions"] == ["The request seems to set a number for mae, but the study is not judged by that."]
    assert found["contract"]["deliverables"] == ["REPORT", "PREDICTOR"]


def test_each_of_several_targets_must_meet_the_threshold(agent, provider):
    reply = plan_reply(other_targets=["flipper_length_mm"])
    contract = draft(agent, provider, "Predict body mass and flipper length, R² at least 0.75", reply)["contract"]
    required = {criterion["metric"]: criterion["value"] for criterion in contract["acceptance_criteria"]}
    assert required == {"r2": 0.75, "r2[body_mass_g]": 0.75, "r2[flipper_length_mm]": 0.75}


def test_a_follow_up_keeps_the_earlier_test_rows(agent, provider):
    holdout = {"target": "body_mass_g", "split": "random", "seed": 3, "leave_out": ["sex"], "folds": 1}
    changes = {"exclude": [{"column": "species", "equals": "Gentoo"}]}
    fields = {
        "inputs": {"birds": str(PENGUINS)},
        "holdout": holdout | {"input": "birds"},
        "prepare": {"birds": changes},
    }
    run = agent("run", agent.contract(**fields, budget={"jobs": 0}), status=None)
    agent.plain("cancel", run["run_id"])
    eventually(lambda: agent.state(run)["status"] == "CANCELLED")
    reply = plan_reply(split="group", split_column="island")
    contract = draft(agent, provider, "Try again", reply, path=None, follows=run["run_id"])["contract"]
    assert (contract["holdout"], contract["prepare"]) == (holdout | {"input": "data"}, {"data": changes})


def rows(column, **conditions):
    return {"column": column} | conditions


def criterion(metric, op, value):
    return {"metric": metric, "op": op, "value": value}


FLIPPER = {"target": "flipper_length_mm"}
# What follows the request's first words, the model's reply, and a part of the contract.
WORDINGS = [
    ("mass from sex and the other columns", {"use_only": ["sex", "year"]}, "holdout.leave_out", None),
    ("mass for each species", {"use_only": ["species"]}, "holdout.leave_out", None),
    (
        "bill length without the bill's depth",
        {"target": "bill_length_mm", "leave_out": ["bill_depth_mm"]},
        "holdout.leave_out",
        ["bill_depth_mm"],
    ),
    ("mass to 90 per cent", {"max_cost_usd": 1}, "budget.cost_usd", 5),
    (
        "species, accuracy 0.4, with error bars",
        {"target": "species", "metric": "accuracy", "threshold": 0.4},
        "acceptance.value",
        0.4,
    ),
    (
        "mass. Sex and species must not be used",
        {"leave_out": ["sex", "species"]},
        "holdout.leave_out",
        ["sex", "species"],
    ),
    ("flippers without mass", FLIPPER | {"leave_out": ["body_mass_g"]}, "holdout.leave_out", ["body_mass_g"]),
    (
        "flipper length and mass",
        FLIPPER | {"other_targets": ["body_mass_g", "bill_length_mm"]},
        "holdout.target",
        ["flipper_length_mm", "body_mass_g"],
    ),
    (
        "mass, leave out the gentoo birds",
        {"exclude": [rows("species", equals="gentoo")]},
        "prepare.data.exclude",
        [rows("species", equals="gentoo")],
    ),
    (
        "mass for the year 2008 onwards",
        {"only_rows": [rows("year", at_least=2008)]},
        "prepare.data.only",
        [rows("year", at_least=2008)],
    ),
    (
        "mass, drop mass below 3,000 or above 6,000",
        {"exclude": [rows("body_mass_g", below=3000, above=6000)]},
        "prepare.data.exclude",
        [rows("body_mass_g", below=3000), rows("body_mass_g", above=6000)],
    ),
    (
        "mass, only mass of 3000 to 4000",
        {"only_rows": [rows("body_mass_g", above=3000), rows("body_mass_g", below=4000)]},
        "prepare.data.only",
        [rows("body_mass_g", above=3000, below=4000)],
    ),
    ("mass in ten minutes", {"max_minutes": 10}, "budget.wall_seconds", 600),
    ("mass in 90 seconds for one dollar", {"max_minutes": 1.5, "max_cost_usd": 1}, "budget.cost_usd", 1),
    (
        "mass to 0.5 kg, R² 0.75",
        {"other_criteria": [{"metric": "mae", "threshold": 500}]},
        "acceptance_criteria",
        [criterion("r2", ">=", 0.75), criterion("mae", "<=", 500)],
    ),
    (
        "species, error rate below 5%",
        {"target": "species", "metric": "accuracy", "threshold": 0.05},
        "acceptance",
        criterion("accuracy", ">=", 0.95),
    ),
]


def test_a_request_is_taken_in_its_own_wording(agent, provider):
    agent.use(provider)
    for words, reply, path, wanted in WORDINGS:
        provider.queue(plan_reply(**reply))
        state = settled(agent, start_plan(agent, request=f"Predict {words}", assume_defaults=True))
        assert state["draft"], (words, state["current_terminal_failure"])
        assert functools.reduce(dict.get, path.split("."), state["draft"]["contract"]) == wanted, words


@pytest.mark.parametrize(
    ("words", "reply", "said"),
    [
        ("R² at least 0.9", {"threshold": 0.5}, "a number that it does not hold"),
        ("R² 0.75, from sex", {}, '"from sex", but no row or column is left out'),
        ("MAE within 5%", {"metric": "mae", "threshold": 5}, "in the target's own unit"),
        ("R² 0.75, without the bill", {"leave_out": ["bill_depth_mm", "year"]}, 'proposed leaving out "year"'),
        ("R² 0.75, in a few minutes", {"max_minutes": 7}, "proposed a limit of 7 minutes"),
    ],
)
def test_what_the_request_does_not_bear_out_is_named(agent, provider, words, reply, said):
    (assumption,) = draft(agent, provider, f"Predict body mass, {words}", plan_reply(**reply))["assumptions"]
    assert said in assumption


def test_a_follow_up_keeps_what_it_does_not_change_and_owns_up_to_a_new_split(agent, provider):
    agent.use(provider)
    both = {"other_criteria": [{"metric": "mae", "threshold": 400}]}
    gentoo = [rows("species", equals="Gentoo")]
    provider.queue(
        plan_reply(threshold=0.1, **both, leave_out=["sex"], exclude=gentoo, max_minutes=5, question="In g?")
    )
    request = "Predict body mass in 5 minutes, R² 0.1, MAE 400, without sex and Gentoo"
    first = agent("ask", request, "--attach", PENGUINS, "--yes")
    assert b"best guess stands for: In g?" in agent.artifact(first["run_id"], "report.md")

    provider.queue(plan_reply(threshold=0.1, **both, restore=["sex", "species"]))
    again = agent("ask", "Use sex too, and put Gentoo back in", "--follow-up", first["run_id"], "--yes")
    for kept in ("acceptance_criteria", "budget"):
        assert again["contract"][kept] == first["contract"][kept]
    assert "leave_out" not in again["contract"]["holdout"] and "Gentoo" not in str(again["contract"].get("prepare"))
    assert not again["conclusive"] and "on another split of its table" in again["doubts"][0]

    corrected = agent.write("penguins.csv", b"".join(PENGUINS.read_bytes().splitlines(keepends=True)[:200]))
    provider.queue(plan_reply(threshold=0.1))
    attached = [agent.api("POST", "/attachments/from-path", {"path": str(corrected)})["id"]]
    plan = agent.api("POST", "/plans", {"request": "Again", "attachments": attached, "follows": first["run_id"]})
    assert [it["id"] for it in settled(agent, plan["plan_id"])["attachments"]] == attached


def test_a_threshold_for_a_fit_is_required_or_named_as_dropped(agent, provider):
    path = agent.write("line.csv", ("x,y\n" + "".join(f"{x},{2 * x + x % 3}\n" for x in range(20))).encode())
    line = {"formula": "a*x", "parameters": [{"name": "a", "start": 1}]}
    first = plan_reply(kind="fit", target="y", metric="rmse", threshold=0.5)
    found = draft(agent, provider, "Fit a line, RMSE at most 0.5", first, line, path=path)
    assert found["contract"]["acceptance"] == {"metric": "fit.rss", "op": "<=", "value": 5}
    assert "not judged" not in " ".join(found["assumptions"])
    found = draft(agent, provider, "Fit a line, MAE at most 0.5", first | {"metric": "mae"}, line, path=path)
    assumptions = " ".join(found["assumptions"])
    assert re.search("mae.*0.5, but the study is not judged", assumptions) and "no threshold" not in assumptions


@pytest.mark.parametrize(
    ("target", "wrong", "right"), [("body_mass_g", "balanced_accuracy", "r2"), ("species", "r2", "accuracy")]
)
def test_a_metric_that_cannot_score_the_target_is_asked_for_again(agent, provider, target, wrong, right):
    agent.use(provider)
    provider.queue(plan_reply(target=target, metric=wrong), plan_reply(target=target, metric=right))
    contract = settled(agent, start_plan(agent))["draft"]["contract"]
    assert contract["acceptance"] == {"metric": right, "op": ">=", "value": 0.75}
    assert wrong not in provider.requests[1].schema["properties"]["metric"]["enum"]


def test_assumptions_outlive_edits_once_each_and_reach_the_report(agent, provider):
    found = draft(agent, provider, "Predict body mass", plan_reply(threshold_is_stated=False))
    (assumed,), (plan,) = found["assumptions"], agent.get("/plans")["items"]
    route = f"/plans/{plan['plan_id']}"
    for jobs in [5, 6]:
        edited = agent.api("PUT", f"{route}/contract", {"contract": found["contract"] | {"budget": {"jobs": jobs}}})
        assert edited["draft"]["assumptions"] == [f"Before the contract was edited: {assumed}"]
    run = agent.api("POST", f"{route}/approve", {})
    eventually(lambda: agent.state(run)["status"] == "SUCCESS")
    assert b"Before the contract was edited: The request gives no threshold" in agent.artifact(run, "report.md")


def test_an_edit_is_checked_and_two_approvals_make_one_run(agent, provider):
    agent.use(provider)
    provider.queue(plan_reply())
    plan = start_plan(agent)
    contract = settled(agent, plan)["draft"]["contract"] | {"budget": {"jobs": 0}}
    faulty = contract | {"holdout": {"input": "data", "target": "mass"}}
    error = agent.api("PUT", f"/plans/{plan}/contract", {"contract": faulty}, status=400)["error"]
    assert error["message"].startswith("holdout.target")
    edited = agent.api("PUT", f"/plans/{plan}/contract", {"contract": contract})
    assert "0 jobs" in " ".join(edited["draft"]["plain_words"])
    with ThreadPoolExecutor() as pool:
        runs = set(pool.map(lambda _: agent.api("POST", f"/plans/{plan}/approve", {})["run_id"], range(4)))
    (run,) = agent("runs")["items"]
    assert runs == {run["run_id"]} and run["budget"]["jobs"]["limit"] == 0

    with agent.open("GET", f"/plans/{plan}/contract") as response:
        saved = agent.write("saved.yaml", response.read())
    agent.write("penguins.csv", PENGUINS.read_bytes())
    assert agent("run", saved, status=1)["contract_sha256"] == run["contract_sha256"]


def test_a_whole_study_on_a_terminal_with_a_question_a_steer_a_package_and_more_budget(agent, provider):
    agent.use(provider)
    plan = plan_reply(target="y", threshold=0.95)
    provider.queue(plan | {"question": "Is y the target?"}, plan)
    held = provider.queue(Reply(POOR, held=True))
    provider.queue(proposal(predictor_script(EXACT, before="# packages: cowsay\nimport cowsay")), GOOD)

    terminal = Terminal(agent, "ask", "Predict y well", "--attach", hard_table(agent))
    terminal.answer(r"(?s)Is y the target\?.*reasonable defaults", "Yes, y")
    terminal.answer(r"Run it\?", "save draft.yaml")
    terminal.expect(r"Run it\?")
    draft = (agent.folder / "draft.yaml").read_text()
    agent.write("draft.yaml", draft.replace("model_calls: 60", "model_calls: 1"))
    terminal.answer("", "load draft.yaml")
    terminal.answer(r"(?s)1 model call.*Run it\?", "yes")
    run = terminal.expect(r"run-[0-9a-f]{12}")
    provider.wait_for_requests(3)
    agent("steer", run, "Think of remainders")
    held.release()
    terminal.answer("Add KEY=AMOUNT", "model_calls=1")
    terminal.answer(r"install cowsay.*\[y/N\]", "y")
    terminal.expect(r"at least 0.95: met")
    assert terminal.process.wait() == 0
    state = agent.state(run)
    assert state["chosen"] == "candidate-2" and "Think of remainders" in provider.requests[3].text
    assert b"cowsay==" in agent.artifact(run, "environment.lock")
