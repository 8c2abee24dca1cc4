"""The agent's loop: its tools, its approvals, its budget and its recovery."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest

from conversing import (
    answer,
    at_rest,
    begin,
    cell,
    comparison,
    converse,
    entries,
    findings,
    grades,
    opening,
    prediction,
    reply,
    script,
    study,
    turns,
)
from crashing import kill_runtime
from harness import PENGUINS, eventually, failure_code, files_holding, matches
from kinds import write_table
from scripted_provider import Reply, Turn
from scripted_requests import Call

MASS_BY_SEX = comparison("body_mass_g", "sex", unit="rows")
DRAW = "import matplotlib.pyplot as plt\nplt.plot([1, 2], [3, 5]); plt.savefig('outputs/line.pdf')"
# It runs until the test leaves a file beside its inputs.
WAITS = "import os, time\nprint('waiting', flush=True)\nwhile not os.path.exists('inputs/go'): time.sleep(0.02)\n"


def let_the_cell_end(agent):
    [inputs] = matches(agent.data, "work/kernels/*/main/inputs")
    (agent.data / inputs / "go").touch()


def running_cell(agent, plan):
    return eventually(lambda: [job for job in agent.items(plan, "jobs") if job["status"] == "running"])[0]


@pytest.mark.parametrize("format", ["chat_completions", "responses", "anthropic_messages"])
def test_the_model_looks_computes_and_answers_and_each_turn_extends_the_last(agent, provider, format):
    agent("provider", "add", "lab", "--format", format, "--base-url", provider.url, "--model", "scripted")
    code = "import pandas as pd\nkeep('mean', pd.read_csv('inputs/penguins.csv').body_mass_g.mean(), units='g')"
    text = "They weigh {{mean}}. ![A line](figure-1.png) [As PDF](line.pdf)"
    state = converse(
        agent, provider, "How heavy?", [PENGUINS], [opening("penguins", "all"), cell(code)], cell(DRAW), answer(text)
    )
    assert state["answer"]["text"].startswith("They weigh 4202 g.") and state["run_id"] is None
    assert (findings(state)["mean"]["value"], grades(state)) == (pytest.approx(4201.754386), ["reproduced"])
    assert state["answer"]["parts"] == [{"asked": "How heavy?", "answered": True}]
    assert agent.artifact(state, state["answer"]["files"][1]["artifact"]).startswith(b"%PDF")

    first, second, third = turns(provider)
    assert "body_mass_g" in first.text and "Adelie" not in first.text and "Adelie (152)" in second.latest
    assert third.pictures == [agent.artifact(state, "figure-1.png")]
    for earlier, later in itertools.pairwise([first, second, third]):
        assert later.messages[: len(earlier.messages)] == earlier.messages
    assert [job["title"] for job in agent.items(state, "jobs")] == ["Cell 1", "Cell 2"]
    assert "You are the analyst" in agent.get(f"/runs/{state['plan_id']}/model-calls/call-1")["system"]


def test_a_call_that_comes_as_text_is_made_and_is_not_taken_for_the_answer(agent, provider):
    written = json.dumps({"name": "run_code", "arguments": {"code": "keep('n', len(str(2**70)))"}})
    assert converse(agent, provider, "Count", [], Turn(written), answer("{{n}}"))["answer"]["text"] == "22"


def test_a_question_needs_no_attachment_and_a_reply_finds_the_kernel_as_it_was(agent, provider):
    provider.takes_tools = False
    agent.use(provider)
    script(provider, cell("total = sum(1 / n**2 for n in range(1, 10**5))\nkeep('sum', total)"), answer("{{sum}}"))
    state = agent("ask", "Sum the series", "--yes")
    again = cell("keep('root', (6 * total) ** 0.5)")
    later = reply(agent, provider, state, "And its root?", [], again, answer("{{root}}"))
    assert later["answer"]["text"] == "3.142" and "rebuilt" not in turns(provider)[-1].latest

    agent("stop")
    last = reply(agent, provider, state, "Twice that?", [], cell("keep('twice', 2 * total)"), answer("{{twice}}"))
    assert last["answer"]["text"] == "3.290" and "was rebuilt" in turns(provider)[-1].latest
    assert [plan["plan_id"] for plan in agent("conversations")["items"]] == [state["plan_id"]]


def test_ask_prints_its_run_with_the_answer_and_the_kernel_has_the_predictor(agent, provider):
    use = """
import sys, pandas as pd
sys.path.insert(0, 'inputs/study')
from predictor import predict
test = pd.read_csv('inputs/study/penguins.test.csv')
keep('bias', float((test.body_mass_g - predict(test.drop(columns='body_mass_g'))).mean()))
"""
    asked = study(prediction(holdout={"split": "random"}), grounds=[{"field": "acceptance", "quote": "r2 of 0.75"}])
    text = "R² is {{study.metrics.r2|interval}}, and the bias {{bias}} g."
    state = converse(agent, provider, "Predict mass with an R2 of 0.75", [PENGUINS], asked, cell(use), answer(text))
    assert state["status"] == "SUCCESS" and state["run_id"] == state["plan_id"].replace("plan", "run")
    assert findings(state)["study.metrics.r2|interval"]["value"] == state["metrics"][0]["value"]
    assert grades(state) == ["verified", "reproduced"] and abs(findings(state)["bias"]["value"]) < 200
    assert "PREDICTOR" in state["contract"]["deliverables"]


def test_a_refusal_goes_back_with_its_field_and_no_run_exists_before_approval(agent, provider):
    agent.use(provider)
    request = "Vergleiche die Masse, ohne Gentoo, für 1美元"
    contract = MASS_BY_SEX | {"budget": {"cost_usd": 1}}
    contract["prepare"] = {
        "penguins": {"exclude": [{"column": "species", "equals": "Gentoo"}, {"column": "year", "below": 2008}]}
    }
    quotes = {"prepare.penguins.exclude[0]": "ohne Gentoo", "prepare.penguins.exclude[1]": "ab 2008", "budget": "1美元"}
    grounds = [{"field": field, "quote": quote} for field, quote in quotes.items()]
    script(provider, Call("dance"), study(comparison("mass", "sex")), study(contract, grounds=grounds))
    plan = begin(agent, request, PENGUINS)
    draft = at_rest(agent, plan)["draft"]
    assert "no tool dance" in turns(provider)[1].latest
    assert "steps[0].inputs.y" in turns(provider)[2].latest and "body_mass_g" in turns(provider)[2].latest
    assert [ground["quote"] for ground in draft["grounds"]] == ["ohne Gentoo", None, "1美元"]
    assert any("below 2008" in text for text in draft["assumptions"]) and agent("runs")["items"] == []

    edit = {"contract": draft["contract"] | {"prepare": {}}, "sha256": draft["sha256"]}
    edited = agent.api("PUT", f"/plans/{plan}/contract", edit)["draft"]
    for method, route, stale in [("PUT", "contract", edit), ("POST", "approve", {"sha256": draft["sha256"]})]:
        assert agent.api(method, f"/plans/{plan}/{route}", stale, status=409)["error"]["code"] == "DRAFT_CHANGED"
    script(provider, study(comparison("bill_length_mm", "sex", unit="rows"), "second"))
    run = agent.api("POST", f"/plans/{plan}/approve", {"sha256": edited["sha256"]})
    assert run["contract_sha256"] == edited["sha256"]

    waiting = eventually(lambda: (state := at_rest(agent, plan))["draft"]["sha256"] != edited["sha256"] and state)
    assert "The scientist changed the contract" in turns(provider)[-1].latest
    for repeated in [{}, {"sha256": edited["sha256"]}]:
        assert agent.api("POST", f"/plans/{plan}/approve", repeated)["run_id"] == run["run_id"]
    agent.api("POST", f"/plans/{plan}/messages", {"text": "No, that is enough."})
    assert waiting["status"] == "AWAITING_INPUT" and at_rest(agent, plan)["runs"] == [run["run_id"]]
    assert "not approved" in turns(provider)[-1].latest and "that is enough" in turns(provider)[-1].latest


def test_answers_survive_a_failure_and_a_message_reaches_the_next_turn(agent, provider):
    agent.use(provider)
    script(provider, Call("ask_user", {"question": "Which sex?"}), Reply(status=401))
    plan = begin(agent, "Weigh them")
    asked = at_rest(agent, plan)
    assert failure_code(asked) == "AUTONOMOUS_PLAN_NEEDS_CLARIFICATION"
    agent.api("POST", f"/plans/{plan}/answer", {"question": asked["question"]["id"], "text": "Females"})
    assert failure_code(at_rest(agent, plan)) == "AUTONOMOUS_PLANNER_UNAVAILABLE"

    held = provider.queue(Reply(Turn("One moment.", answer("First.")), held=True))
    agent("resume", plan)
    assert provider.wait_for_requests(3).latest == "Females"
    agent.api("POST", f"/plans/{plan}/messages", {"text": "In kilograms, please"})
    stuck = provider.queue(Reply(Turn(answer("Second.")), silent=True))
    held.release()
    assert provider.wait_for_requests(4).latest.rstrip().endswith("In kilograms, please")
    agent.api("POST", f"/plans/{plan}/messages", {"text": "Too late"})
    assert agent("cancel", plan)["status"] == "CANCELLED" and provider.refusals == []
    assert [entry["heard"] for entry in entries(agent, plan, "user")] == [True, False, False]
    stuck.release()


def test_two_files_of_one_name_stay_apart_and_outlive_their_cards(agent, provider):
    first, second = (agent.write(f"{folder}/data.csv", f"x,y\n1,{y}\n2,{y}\n") for folder, y in [("a", 10), ("b", 20)])
    state = converse(agent, provider, "Keep these", [first, second])
    for attachment in state["attachments"]:
        agent.api("DELETE", f"/attachments/{attachment['id']}")
    code = "import pandas as pd\nkeep('y', [int(pd.read_csv(f'inputs/{it}.csv').y[0]) for it in ['data', 'data_2']])"
    calls = [opening("data", "all"), opening("data_2", "all"), cell(code), answer("{{y.0}}, {{y[1]}}")]
    assert reply(agent, provider, state, "And now?", [], calls)["answer"]["text"] == "10, 20"


def test_a_budget_stops_a_conversation_until_the_user_adds_to_it(agent, provider):
    looking = [opening("penguins", "all")] * 3
    state = converse(agent, provider, "Look", [PENGUINS], *looking, options=["--budget", "model_calls=2"], status=1)
    assert (state["status"], state["answer"], len(turns(provider))) == ("BUDGET_EXHAUSTED", None, 2)
    agent("budget", state["plan_id"], "--add", "model_calls=2")
    agent("resume", state["plan_id"])
    assert agent("wait", state["plan_id"])["answer"]["text"]

    provider.respond = lambda _: Turn(Call("dance"))
    assert agent.refused("ask", "Dance", "--yes")["code"] == "AUTONOMOUS_PLAN_STUCK"


def test_a_cell_can_be_interrupted_and_is_adopted_after_a_crash(agent, provider):
    agent.use(provider)
    script(provider, cell("import os\npid = os.getpid()\nmarks = [os.urandom(8).hex()]\nprint(marks)"), cell(WAITS))
    script(provider, cell(WAITS + "print(marks)"))
    plan = begin(agent, "Wait")
    assert running_cell(agent, plan)["title"] in ("Cell 1", "Cell 2")
    eventually(lambda: running_cell(agent, plan)["title"] == "Cell 2")
    agent("stop-jobs", plan)
    assert "interrupted" in provider.wait_for_requests(3).latest

    eventually(lambda: running_cell(agent, plan)["title"] == "Cell 3")
    kill_runtime(agent)
    assert agent("status", plan)["status"] == "INTERRUPTED"
    let_the_cell_end(agent)
    agent("recover", plan)
    assert agent("wait", plan)["answer"] and len(agent.items(plan, "jobs")) == 3
    assert "adopted" in turns(provider)[-1].latest and turns(provider)[1].latest in turns(provider)[-1].latest


def test_a_conversation_rests_with_its_run_and_goes_on_with_it(agent, provider):
    contract = prediction(threshold=0.99, holdout={"split": "random"}, budget={"jobs": 1})
    asked = study(contract, grounds=[{"field": "budget.jobs", "quote": "in one job"}])
    state = converse(agent, provider, "Predict, in one job", [PENGUINS], asked, status=1)
    assert (state["status"], state["answer"]) == ("BUDGET_EXHAUSTED", None)
    assert at_rest(agent, state["plan_id"])["status"] == "PAUSED"
    script(provider, answer("It reached only {{study.r2}}."))
    agent("finish", state["run_id"])
    ended = agent("wait", state["plan_id"], status=1)
    assert failure_code(ended) == "ACCEPTANCE_NOT_MET" and grades(ended) == ["verified"]
    assert any("asks for r2" in caveat for caveat in ended["answer"]["caveats"])


def test_a_full_window_begins_a_new_one_from_a_summary(agent, provider):
    agent.use(provider, "--context-tokens", "17000")

    def respond(request):
        if "window is nearly full" in request.latest:
            return Reply(Turn("I printed a lot."), usage=None)
        done = sum("window is nearly full" not in it.latest for it in provider.requests) > 6
        return Reply(Turn(answer("{{first}}") if done else cell("print('word ' * 2300)")), usage=None)

    provider.respond = respond
    state = converse(agent, provider, "Print much", [PENGUINS], cell("keep('first', len(str(2**70)) + id(0) * 0)"))
    assert entries(agent, state, "summary")[0]["text"] == "I printed a lot." and state["answer"]["text"].startswith(
        "22"
    )
    anew = next(request for request in turns(provider) if "I printed a lot." in request.text)
    assert all(word in anew.text for word in ["Print much", "body_mass_g", "first"]) and "word word" not in anew.text


def test_a_purge_takes_the_runs_the_kernel_and_every_trace(agent, provider):
    table = agent.write("birds.csv", PENGUINS.read_text().replace("Biscoe", "Xanadu"))
    calls = [opening("birds", "all"), cell("print(open('inputs/birds.csv').read())"), study(MASS_BY_SEX)]
    state = converse(agent, provider, "Compare", [table], calls)
    assert agent("purge", state["plan_id"], "--yes")["runs"] == [state["run_id"]]
    assert files_holding(agent.data, "Xanadu") == [] and agent("runs")["items"] == []
    assert json.dumps(agent("conversations")["items"]) == "[]"


def test_a_search_that_approved_itself_is_tested_with_its_best_once_its_budget_is_spent(agent, provider):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["x", "noise"])
    asked = prediction("y", 0.999, capabilities=["evaluate.formula"], budget={"model_calls": 0})
    path = write_table(agent, frame.assign(y=2 * frame.x + frame.pop("noise")))
    state = converse(agent, provider, "Find the law", [path], study(asked), answer("{{study.r2}}"), status=1)
    assert state["status"] == "FAILED" and 0.6 < state["answer"]["findings"][0]["value"] < 0.95
