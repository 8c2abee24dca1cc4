"""Two capabilities to start from: one does some work, and one scores it. plugin.yaml declares them."""

import pandas as pd

from scientific_agent.sdk import Context, Metric, Result, ScientificPlugin, capability


class Plugin(ScientificPlugin):
    @capability("NAME.smooth")
    def smooth(self, context: Context) -> Result:
        table = pd.read_csv(context.artifacts["table"])
        table["signal"] = table["signal"].rolling(context.inputs["window"], center=True, min_periods=1).mean()
        table.to_csv(context.output("smoothed.csv"), index=False)
        context.progress(f"Smoothed {len(table)} rows")
        return Result(values={"rows": len(table)})

    @capability("NAME.score")
    def score(self, context: Context) -> Result:
        # An evaluator reads the work as data. It never imports or unpickles it.
        estimate = pd.read_csv(context.artifacts["estimate"])["signal"]
        truth = pd.read_csv(context.artifacts["truth"])["signal"]
        if len(estimate) != len(truth) or estimate.isna().any():
            raise ValueError("The estimate needs one value for each row.")
        error = ((estimate - truth) ** 2).mean() ** 0.5
        return Result(
            metrics={"signal_rmse": Metric(error, baseline=truth.std(ddof=0))},
            notes=[f"The estimate was held against {len(truth)} true values. The baseline is their mean."],
        )
