"""Replies of a planning model, for the scripted provider."""


def plan(target="body_mass_g", threshold=0.75, metric="r2", **fields):
    """The first form, which is all that a prediction needs. Any other `kind` is followed by a form of its own."""
    stated = {"threshold": threshold, "threshold_is_stated": True}
    return {"target": target, "metric": metric, **stated, "split": "automatic", "confidence": "high"} | fields
