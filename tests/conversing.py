"""Scripts a model's side of a conversation, and reads what came of it."""

from harness import eventually
from scripted_provider import Turn
from scripted_requests import Call


def opening(table, view, *design, **more):
    return Call("open_table", {"table": table, "view": view, "design": list(design), **more})


def cell(code, **more):
    return Call("run_code", {"code": code, **more})


def study(contract, name="study", **more):
    return Call("start_study", {"name": name, "contract": contract, **more})


def answer(text="Done.", **more):
    return Call("answer", {"text": text, **more})


def prediction(target="body_mass_g", threshold=0.75, metric="r2", op=">=", holdout=None, **fields):
    acceptance = {"metric": metric, "op": op, "value": threshold}
    return {"holdout": {"target": target, "refit": False} | (holdout or {}), "acceptance": acceptance} | fields


def comparison(y, group="group", table=None, **inputs):
    step = {"capability": "groups.compare", "inputs": {"y": y, "group": group} | inputs}
    return {"steps": [step | ({"artifact_inputs": {"table": table}} if table else {})]}


def smoothing(window=7):
    """For the plugin that `plugin new demo` writes."""
    step = {"capability": "demo.smooth", "inputs": {"window": window}, "artifact_inputs": {"table": "noisy"}}
    return {
        "steps": [step],
        "capabilities": ["demo.score"],
        "evaluation": {"artifact_inputs": {"estimate": "smoothed.csv", "truth": "truth"}},
        "acceptance": {"metric": "signal_rmse", "op": "<=", "value": 0.15},
    }


def script(provider, *turns):
    """Queues a turn for each call or list of calls. With no more queued, the model answers with no number."""
    provider.queue(
        *(Turn(*turn) if isinstance(turn, list) else Turn(turn) if isinstance(turn, Call) else turn for turn in turns)
    )


def attaching(paths):
    return [word for path in paths for word in ("--attach", path)]


def connect(agent, provider):
    if not agent("provider", "list")["items"]:
        agent.use(provider)


def converse(agent, provider, request, paths, *turns, status=0, options=()):
    """What `ask --yes` prints."""
    connect(agent, provider)
    script(provider, *turns)
    state = agent("ask", request, *attaching(paths), "--yes", *options, status=status)
    assert provider.refusals == []
    return state


def reply(agent, provider, state, text, paths, *turns, status=0):
    script(provider, *turns)
    return agent("reply", state["plan_id"], text, *attaching(paths), "--yes", status=status)


def begin(agent, request, *paths, **fields):
    """The id of a conversation that is begun through the API."""
    ids = [agent.api("POST", "/attachments/from-path", {"path": str(path)})["id"] for path in paths]
    return agent.api("POST", "/plans", {"request": request, "attachments": ids} | fields)["plan_id"]


def at_rest(agent, plan):
    return eventually(lambda: (state := agent.get(f"/plans/{plan}/state"))["status"] != "RUNNING" and state)


def drafted(agent, provider, request, contract, *paths, **fields):
    """The draft that the model's contract comes to. It is left awaiting approval."""
    connect(agent, provider)
    script(provider, study(contract))
    state = at_rest(agent, begin(agent, request, *paths, **fields))
    assert state["draft"], turns(provider)[-1].latest
    return state["draft"]


def entries(agent, plan, role=None):
    found = agent.pages(f"/plans/{plan if isinstance(plan, str) else plan['plan_id']}/entries")
    return [entry for entry in found if role in (None, entry["role"])]


def findings(state):
    return {finding["name"]: finding for finding in state["answer"]["findings"]}


def grades(state):
    return [finding["grade"] for finding in state["answer"]["findings"]]


def turns(provider):
    return [request for request in provider.requests if request.tool_mode]
