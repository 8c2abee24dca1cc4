"""The delivered predictor against AutoGluon and FLAML, on a quarter of each real table that none of them was given."""

import statistics

import numpy
import pandas

from measuring import Row, clocked, duration
from workloads import new_agent, run_peer

SECONDS = 60
# R packages' tables, and their targets. The portfolio's settings were chosen on none of them.
TABLES = [
    "modeldata concrete compressive_strength",
    "modeldata ames Sale_Price",
    "ggplot2 diamonds price",
    "modeldata cells class",
    "modeldata mlc_churn churn",
    "modeldata hpc_data class",
    "modeldata attrition Attrition",
    "modeldata Sacramento price",
    "modeldata ad_data Class",
    "modeldata stackoverflow Remote",
    "ISLR OJ Purchase",
    "ISLR Carseats Sales",
    "AER CPS1988 wage",
    "AER HMDA deny",
    "datasets quakes mag",
]


def loss(truth, answers):
    """The log loss for classes, and otherwise the root mean square error."""
    if pandas.api.types.is_numeric_dtype(truth):
        return float(numpy.sqrt(numpy.mean((answers.iloc[:, 0] - truth) ** 2)))
    given = answers.to_numpy()[numpy.arange(len(truth)), answers.columns.get_indexer(truth)]
    return float(-numpy.log(given.clip(1e-15)).mean())


def ours(agent, target, truth):
    """The loss, and the seconds of the whole study and of `predict`. No model is connected."""
    has_classes = not pandas.api.types.is_numeric_dtype(truth)
    contract = agent.contract(
        inputs={"data": "known.csv"},
        holdout={"input": "data", "target": target, "split": "random"},
        capabilities=["evaluate.classification" if has_classes else "evaluate.regression"],
        acceptance=None,
        optimise="log_loss" if has_classes else "rmse",
        budget={"wall_seconds": SECONDS},
    )
    seconds, _ = clocked(lambda: agent("predict", agent("run", contract)["run_id"], "fresh.csv", "--out", "ours.csv"))
    found = pandas.read_csv(agent.folder / "ours.csv")
    chances = found.filter(like="probability[").rename(columns=lambda name: name[len("probability[") : -1])
    return loss(truth, chances if has_classes else found[["prediction"]]), seconds


def predictors(_options):
    ratios, our_times, their_times = [], [], []
    for package, name, target in map(str.split, TABLES):
        with new_agent() as agent:
            run_peer("automl", "automl_tables.py", "table", package, name, folder=agent.folder)
            truth, peers = pandas.read_csv(agent.folder / "fresh.csv")[target], []
            our_loss, seconds = ours(agent, target, truth)
            for peer in ("autogluon", "flaml"):
                told = run_peer("automl", "automl_tables.py", peer, target, SECONDS, folder=agent.folder)
                peers.append(told | {"loss": loss(truth, pandas.read_csv(agent.folder / "answers.csv"))})
        best = min(peers, key=lambda peer: peer["loss"])
        ratios.append(our_loss / best["loss"])
        our_times.append(seconds)
        their_times.append(best["seconds"])
        yield Row(f"Loss on {name}", f"{our_loss:.4g}", f"{best['loss']:.4g}, {best['name']}", ratios[-1], at_most=True)
    yield Row("Loss, geometric mean", "", "the better peer", statistics.geometric_mean(ratios), 1, at_most=True)
    we, they = sum(our_times), sum(their_times)
    yield Row("Time for all tables", duration(we), f"{duration(they)}, the better peer", we / they, 0.5, at_most=True)
