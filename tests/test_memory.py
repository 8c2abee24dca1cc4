"""Searching across studies, and giving a new study earlier ones."""

from benchmarking import RIGHT, law
from conversing import answer, cell, comparison, converse, reply, study
from harness import PENGUINS
from searching import predictor_script

MARKED = predictor_script("frame.flipper_length_mm.fillna(200) * 50 - 5800", "# Ångström zeppelin_fit")


def places(agent, *words):
    return {
        it["run_id"] or it["plan_id"]: [hit["place"] for hit in it["hits"]] for it in agent("search", *words)["items"]
    }


def test_search_finds_requests_reports_code_and_failures(agent, provider):
    good = agent.run_script(MARKED, objective="Weigh the Antarctic birds", status=0)["run_id"]
    bad = agent.run_script("raise KeyError('quo' + 'kka')", objective="Weigh the marsupials", status=1)["run_id"]
    agent.use(provider)
    unapproved = agent.api("POST", "/plans", {"request": "Weigh the wombats"})["plan_id"]
    agent("archive", good)

    assert places(agent, "ANTARCTIC", "weigh") == {good: ["request", "report"]}
    assert places(agent, "sealed for the test")[good] == ["report"]
    assert places(agent, "wombat") == {unapproved: ["request"]}
    assert list(places(agent, "quokka")) == [bad] and "failure" in places(agent, "quokka")[bad]
    assert places(agent, "antarctic marsupials") == places(agent, '"* OR NEAR(%') == {}
    [hit] = [hit for hit in agent("search", "ångström", "LIN_FIT")["items"][0]["hits"] if hit["place"] == "code"]
    assert hit["excerpt"] == "# Ångström zeppelin_fit" and agent.artifact(good, hit["artifact"]).decode() == MARKED

    first = agent.get("/search?q=weigh+the&limit=2")
    rest = agent.get(f"/search?q=weigh+the&limit=2&after={first['next_after']}")
    assert [it["run_id"] for it in first["items"] + rest["items"]] == [None, bad, good]
    assert first["has_more"] and not rest["has_more"]
    assert agent.refused("search", " ")["code"] == "INVALID_REQUEST"
    agent.api("POST", f"/runs/{good}/purge")
    assert places(agent, "zeppelin") == {}


def test_search_finds_a_conversation_by_its_messages_answers_and_code_beside_its_run(agent, provider):
    calls = [study(comparison("body_mass_g", "sex")), cell("axolotl = 1"), answer("The males outweigh them.")]
    state = converse(agent, provider, "Weigh the rookery", [PENGUINS], calls)
    reply(agent, provider, state, "And the quokkas?", [], answer("No marsupial was weighed."))
    plan = state["plan_id"]
    assert places(agent, "rookery") == {state["run_id"]: ["request", "report"]}
    assert places(agent, "quokkas") == {plan: ["request"]} and places(agent, "axolotl") == {plan: ["code"]}
    assert places(agent, "outweigh") == places(agent, "marsupial") == {plan: ["report"]}
    [found] = agent("search", "quokkas")["items"]
    assert (found["run_id"], found["title"], found["hits"][0]["entry"]) == (None, "Weigh the rookery", "entry-6")


def test_an_earlier_study_reaches_the_model_only_when_it_is_picked(agent, provider):
    earlier = agent.run_script(MARKED, objective="Weigh the Antarctic birds", status=0)
    agent.use(provider)

    def prompts(*options):
        asked = len(provider.requests)
        provider.queue(RIGHT)
        converse(agent, provider, "Find the law", ["law.csv"], study(law(agent, inputs=None)), options=options)
        return [request.text for request in provider.requests[asked:]]

    opening, coding, *_ = prompts("--context", earlier["run_id"])
    assert "Antarctic birds" in opening and "Antarctic birds" in coding and "zeppelin_fit" in coding
    assert f"{earlier['metrics'][0]['value']:.6f}"[:5] not in opening + coding
    assert not [text for text in prompts() if "Antarctic" in text or "zeppelin" in text]
    assert agent.refused("ask", "Predict y", "--yes", "--context", "run-0")["code"] == "RUN_NOT_FOUND"
