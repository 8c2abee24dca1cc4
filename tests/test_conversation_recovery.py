"""One conversation whose runtime is killed again and again."""

import os
import random
import time

from conversing import answer, begin, cell, comparison, opening, study
from crashing import answered_calls, checked_events, data_of, killed_after_a_while
from harness import PENGUINS
from scripted_provider import Turn

# A cell that ran twice leaves its number twice, and a kernel that was begun anew has another token.
COUNT = """
import time, uuid
token, marks = globals().get("token", uuid.uuid4().hex), globals().get("marks", []) + [{number}]
time.sleep({seconds})
print(token, *marks)
"""
LINES = "keep('lines', len(open('inputs/penguins.csv').readlines()))"


def take_turn(request):
    """It depends only on the turns so far. The pause leaves time to be killed in."""
    time.sleep(0.05)
    number = sum(message.role == "assistant" for message in request.messages)
    # A quick cell is logged only at its end, and a slow one at its start too.
    quick, slow = (cell(COUNT.format(number=2 * number + place, seconds=0.4 * place)) for place in (0, 1))
    declared = study(comparison("body_mass_g", "sex", unit="rows"), f"study{number}")
    turns = [[opening("penguins", "all"), quick, slow], [declared, quick], [cell(LINES)], [answer("{{lines}} lines.")]]
    return Turn(*turns[number % len(turns)])


def test_kills_at_random_moments_of_one_conversation_lose_nothing_and_repeat_nothing(agent, provider):
    """`cargo xtask crashes` runs this with 50."""
    most, seed = int(os.environ.get("CONVERSATION_KILLS", 8)), int(os.environ.get("CRASH_SEED", 0))
    agent.use(provider)
    provider.respond, chance = take_turn, random.Random(seed)
    plan = begin(agent, "Message 0", PENGUINS, approves_itself=True, budget={"model_calls": 1000, "tokens": 10**9})
    said, shown, kills = ["Message 0"], [], 0

    def say():
        said.append(f"Message {len(said)}")
        agent.api("POST", f"/plans/{plan}/messages", {"text": said[-1]})

    while kills < most:
        with killed_after_a_while(agent, plan, shown, chance):
            if chance.random() < 0.15:
                say()
        status = agent("status", plan)["status"]
        assert status in ("INTERRUPTED", "SUCCESS"), agent("status", plan)
        if status == "SUCCESS":
            say()
        else:
            kills += 1
            agent("recover", plan)
    assert agent("wait", plan)["answer"]["text"] == "345 lines."

    state = agent.get(f"/plans/{plan}/state")
    events = checked_events(agent, plan, state, shown, len(provider.requests))
    entries = agent.pages(f"/plans/{plan}/entries")
    assert [(it["text"], it["heard"]) for it in entries if it["role"] == "user"] == [(text, True) for text in said]
    turns = sum(entry["role"] == "assistant" for entry in entries)
    assert turns == len(answered_calls(agent, plan))
    results = [entry["result"] for entry in entries if entry["role"] == "tool"]
    assert not [result for result in results if result["is_error"]]
    assert {it["findings"][0]["grade"] for it in results if it["kind"] == "answer"} == {"reproduced"}

    printed = [it["output"].split() for it in results if it["kind"] == "cell" and it["output"]]
    numbers = [str(2 * turn + place) for turn in range(turns) for place in [(0, 1), (0,), (), ()][turn % 4]]
    assert printed == [[printed[0][0], *numbers[: count + 1]] for count in range(len(numbers))], "a cell ran twice"
    runs = [result["run_id"] for result in results if result["kind"] == "study"]
    assert runs == state["runs"] == [run["run_id"] for run in agent.pages("/runs")][::-1], "a study ran twice"
    assert all(len(data_of(agent.items(run, "events"), "candidate.scored")) == 1 for run in runs)
    assert agent("repair")["ok"]
    lost = len(agent.items(plan, "model-calls")) - turns
    print(
        f"{kills} kills in one conversation, with seed {seed}: {len(events)} events, {len(said)} messages, "
        f"{turns} turns, {lost} calls cut off, {len(state['runs'])} runs, {len(agent.items(plan, 'jobs'))} cells"
    )
