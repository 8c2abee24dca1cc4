"""A conversation that follows up a finished run."""

from benchmarking import as_csv, law_rows
from conversing import at_rest, begin, converse, drafted, prediction, study, turns
from harness import PENGUINS, eventually

LAW = prediction("y", -100, capabilities=["evaluate.formula"])


def test_it_keeps_the_earlier_test_rows_and_limits_unless_the_model_sets_others(agent, provider):
    holdout = {"target": "body_mass_g", "split": "random", "seed": 3, "leave_out": ["sex"], "folds": 1}
    changes = {"exclude": [{"column": "species", "equals": "Gentoo"}]}
    codebook = {"island": {"role": "category"}}
    fields = {
        "inputs": {"birds": str(PENGUINS)},
        "holdout": holdout | {"input": "birds"},
        "prepare": {"birds": changes},
        "codebook": {"birds": codebook},
        "budget": {"jobs": 0, "wall_seconds": 300, "cost_usd": 2},
    }
    run = agent("run", agent.contract(**fields), status=None)["run_id"]
    agent("cancel", run)
    eventually(lambda: agent.state(run)["status"] == "CANCELLED")

    contract = drafted(agent, provider, "Try again", prediction(), follows=run)["contract"]
    assert contract["holdout"] == holdout | {"input": "penguins", "refit": False}
    assert (contract["prepare"], contract["codebook"]) == ({"penguins": changes}, {"penguins": codebook})
    assert [contract["budget"][it] for it in ("jobs", "wall_seconds", "cost_usd")] == [40, 300, 2]

    others = prediction(
        holdout={"leave_out": [], "split": "group", "by": "flipper_length_mm"}, prepare={}, budget={"cost_usd": 4}
    )
    contract = drafted(agent, provider, "With all of it", others, follows=run)["contract"]
    assert contract["holdout"] == {
        "input": "penguins",
        "target": "body_mass_g",
        "split": "group",
        "by": "flipper_length_mm",
        "seed": 3,
        "refit": False,
    }
    assert "prepare" not in contract and contract["budget"]["cost_usd"] == 4

    contract = drafted(agent, provider, "Now the bill", prediction("bill_length_mm"), follows=run)["contract"]
    assert contract["holdout"] == {"input": "penguins", "target": "bill_length_mm", "seed": 3, "refit": False}
    assert "prepare" not in contract


def test_it_has_the_earlier_inputs_but_not_the_score_and_owns_up_to_a_new_split(agent, provider):
    table = agent.write("law.csv", as_csv(law_rows()))
    first = converse(agent, provider, "Find the law", [table], study(LAW))
    # A staged copy expires, and the run's own takes its place.
    (staged,) = agent.get(f"/plans/{first['plan_id']}/state")["attachments"]
    agent.api("DELETE", f"/attachments/{staged['id']}")

    asked, follow_up = len(turns(provider)), ["--follow-up", first["run_id"]]
    again = converse(agent, provider, "Once more", [], study(LAW), options=follow_up)
    assert not agent.get(f"/attachments?ids={staged['id']}")["items"][0]["changed"]
    assert (again["follows"], again["looks"]) == (first["run_id"], 2) and "another split" not in str(again["doubts"])
    opening = turns(provider)[asked].latest
    assert "evaluate.formula" in opening and f"{first['metrics'][0]['value']:.4f}"[:-1] not in opening

    moved = converse(
        agent, provider, "Anew", [], study(LAW | {"holdout": {"target": "y", "seed": 1}}), options=follow_up
    )
    assert not moved["conclusive"] and "on another split of its table" in moved["doubts"][0]

    corrected = agent.write("law.csv", as_csv(law_rows()[:50]))
    state = at_rest(agent, begin(agent, "Again", corrected, follows=first["run_id"]))
    assert [it["profile"]["table"]["rows"] for it in state["attachments"]] == [50]
