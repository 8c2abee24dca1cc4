"""The delivered predictor against AutoGluon and FLAML, on a quarter of each real table that none of them was given."""

import statistics
import tempfile
from functools import partial
from pathlib import Path

import numpy
import pandas

from measuring import Row, duration
from workloads import run_peer, timed_with_new_agent

# R packages' tables, and their targets.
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


def ours(folder, target, has_classes, seconds, agent):
    """What `predict` makes of the fresh rows after a study. No model is connected."""
    contract = agent.contract(
        inputs={"data": str(folder / "known.csv")},
        holdout={"input": "data", "target": target, "split": "random"},
        capabilities=["evaluate.classification" if has_classes else "evaluate.regression"],
        acceptance=None,
        optimise="log_loss" if has_classes else "rmse",
        budget={"wall_seconds": seconds},
    )
    pandas.read_csv(folder / "fresh.csv", dtype=str, keep_default_na=False).drop(columns=target).to_csv(
        agent.folder / "new.csv", index=False
    )
    agent("predict", agent("run", contract)["run_id"], "new.csv", "--out", "ours.csv")
    return pandas.read_csv(agent.folder / "ours.csv")


def chances_in(found):
    return found.filter(like="probability[").rename(columns=lambda name: name[len("probability[") : -1])


def predictors(options):
    ratios, our_times, their_times, coverages = [], [], [], []
    for package, name, target in map(str.split, TABLES[: options.most]):
        with tempfile.TemporaryDirectory() as place:
            folder, peers = Path(place), []
            run_peer("automl", "automl_tables.py", "table", package, name, folder=folder)
            truth = pandas.read_csv(folder / "fresh.csv")[target]
            has_classes = not pandas.api.types.is_numeric_dtype(truth)
            seconds, found = timed_with_new_agent(partial(ours, folder, target, has_classes, options.seconds))
            for peer in ("autogluon", "flaml"):
                told = run_peer("automl", "automl_tables.py", peer, target, options.seconds, folder=folder)
                peers.append(told | {"loss": loss(truth, pandas.read_csv(folder / "answers.csv"))})
        our_loss = loss(truth, chances_in(found) if has_classes else found[["prediction"]])
        coverages += [] if has_classes else [truth.between(found.low, found.high).mean()]
        best = min(peers, key=lambda peer: peer["loss"])
        ratios.append(our_loss / best["loss"])
        our_times.append(seconds)
        their_times.append(best["seconds"])
        yield Row(f"Loss on {name}", f"{our_loss:.4g}", f"{best['loss']:.4g}, {best['name']}", ratios[-1], at_most=True)
    yield Row("Loss, geometric mean", "", "the better peer", statistics.geometric_mean(ratios), 1, at_most=True)
    we, they = sum(our_times), sum(their_times)
    yield Row("Time for all tables", duration(we), f"{duration(they)}, the better peer", we / they, 0.5, at_most=True)
    held, spread = statistics.mean(coverages), f"{min(coverages):.1%} to {max(coverages):.1%}"
    yield Row(f"Rows within their intervals, {spread}", f"{held:.1%}", "95%", held / 0.95)
