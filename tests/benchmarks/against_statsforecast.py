"""forecast.csv against statsforecast's AutoETS and AutoARIMA, on the end of real series that none of them was given."""

import io
import statistics

import numpy
import pandas

from measuring import Row, clocked, duration
from workloads import new_agent, run_peer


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


def forecasts(_options):
    with new_agent() as agent:
        peers = run_peer("statsforecast", "statsforecast_series.py", folder=agent.folder)
        series = peers["series"]
        seconds, answers = clocked(lambda: [ours(agent, one) for one in series])

    def error(forecasts):
        pairs = zip(forecasts, series, strict=True)
        return statistics.geometric_mean(numpy.abs(numpy.subtract(own, one["future"])).mean() for own, one in pairs)

    errors = {name: error(one[name] for one in series) for name in peers["seconds"]}
    best, we = min(errors, key=errors.get), error(answers)
    work, theirs = f"Forecast error on {len(series)} series", f"{errors[best]:.4g}, {best} {peers['version']}"
    yield Row(work, f"{we:.4g}", theirs, we / errors[best], 1, at_most=True)
    they = peers["seconds"][best]
    yield Row("Time for all series", duration(seconds), f"{duration(they)}, {best}", seconds / they, 0.5, at_most=True)
