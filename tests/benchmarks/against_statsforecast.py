"""forecast.csv against statsforecast's AutoETS and AutoARIMA, on the end of real series that none of them was given."""

import io
import statistics
import tempfile

import numpy
import pandas

from measuring import Row, duration
from workloads import run_peer, timed_with_new_agent


def ours(agent, series):
    rows = pandas.DataFrame({"step": range(len(series["known"])), "value": series["known"]})
    holdout = {"input": "data", "target": "value", "by": "step", "horizon": len(series["future"])}
    contract = agent.contract(
        inputs={"data": agent.write("series.csv", rows.to_csv(index=False)).name},
        holdout=holdout | ({"season": series["season"]} if series["season"] > 1 else {}),
        capabilities=["evaluate.forecast"],
        acceptance=None,
        optimise="mae",
    )
    return pandas.read_csv(io.BytesIO(agent.artifact(agent("run", contract), "forecast.csv"))).value.tolist()


def forecasts(options):
    with tempfile.TemporaryDirectory() as folder:
        peers = run_peer("statsforecast", "statsforecast_series.py", *filter(None, [options.most]), folder=folder)
    series = peers["series"]
    seconds, answers = timed_with_new_agent(lambda agent: [ours(agent, one) for one in series])

    def error(forecasts):
        pairs = zip(forecasts, series, strict=True)
        return statistics.geometric_mean(numpy.abs(numpy.subtract(own, one["future"])).mean() for own, one in pairs)

    errors = {name: error(one[name] for one in series) for name in peers["seconds"]}
    best, we = min(errors, key=errors.get), error(answers)
    work, theirs = f"Forecast error on {len(series)} series", f"{errors[best]:.4g}, {best} {peers['version']}"
    yield Row(work, f"{we:.4g}", theirs, we / errors[best], 1, at_most=True)
    they = peers["seconds"][best]
    yield Row("Time for all series", duration(seconds), f"{duration(they)}, {best}", seconds / they, 0.5, at_most=True)
