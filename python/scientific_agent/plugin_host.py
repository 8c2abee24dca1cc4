"""Loads plugins and calls their capabilities, within a job. It keeps the trace that the runtime reads afterwards."""

import dataclasses
import importlib
import json
import math
import sys
import time
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from scientific_agent import read_arguments, report_progress
from scientific_agent.sdk import WORKSPACE, Context, Metric, PluginError, Result, ScientificPlugin

RECORD = WORKSPACE / "outputs" / ".plugin-record.json"
MOST_TRACED = 500


class PluginHost:
    def __init__(self, arguments: dict[str, Any]) -> None:
        self.plugins: list[dict[str, Any]] = arguments.get("plugins", [])
        self.stubs: dict[str, Any] = arguments.get("stubs") or {}
        self.constraints: dict[str, Any] = arguments.get("constraints") or {}
        self.loaded: dict[str, ScientificPlugin] = {}
        self.callers: list[dict[str, Any]] = []
        self.started = time.monotonic()
        self.record: dict[str, Any] = {"layer": "import", "trace": [], "outputs": [], "used_stubs": []}

    def trace(self, kind: str, text: str) -> None:
        if len(self.record["trace"]) < MOST_TRACED:
            milliseconds = round((time.monotonic() - self.started) * 1000)
            self.record["trace"].append({"ms": milliseconds, "kind": kind, "text": text[:1000]})

    def note_output(self, name: str, parent_ids: Sequence[str], parent_names: Sequence[str]) -> None:
        self.record["outputs"].append({"name": name, "parent_ids": [*parent_ids], "parent_names": [*parent_names]})
        self.trace("output", name)

    def note_progress(self, message: str, metrics: Mapping[str, float]) -> None:
        report_progress(message, **{name: float(value) for name, value in metrics.items()})
        self.trace("progress", message)

    def load(self, plugin: dict[str, Any]) -> ScientificPlugin:
        manifest, folder = plugin["manifest"], WORKSPACE / plugin["folder"]
        if manifest["name"] in self.loaded:
            return self.loaded[manifest["name"]]
        module_name, class_name = manifest["entry_point"].split(":")
        sys.path[:0] = [str(folder), str(folder / "src")]
        self.record["layer"] = "import"
        module = importlib.import_module(module_name)
        if not Path(module.__file__ or "").is_relative_to(folder):
            raise PluginError(f"{module_name} is the name of another module. Rename the plugin's package.")
        self.record["layer"] = "class"
        kind = getattr(module, class_name, None)
        if not (isinstance(kind, type) and issubclass(kind, ScientificPlugin)):
            raise PluginError(f"{module_name} has no subclass of ScientificPlugin named {class_name}.")
        instance = self.loaded[manifest["name"]] = kind()
        declared, implemented = {it["id"] for it in manifest["capabilities"]}, set(instance.capabilities())
        if lacking := sorted(declared - implemented):
            raise PluginError(f'No method of {class_name} is marked @capability("{lacking[0]}").')
        if extra := sorted(implemented - declared):
            raise PluginError(f"{class_name} implements {extra[0]}, which plugin.yaml does not declare.")
        self.record["layer"] = "examples"
        return instance

    def call(self, capability: str, inputs: Mapping[str, Any], artifacts: Mapping[str, Path]) -> Result:
        caller = self.callers[-1]
        if capability not in [it["id"] for it in caller["capabilities"]] + caller["uses"]:
            raise PluginError(f"{caller['name']} calls {capability}, which its plugin.yaml does not list under uses.")
        if capability not in self.stubs:
            return self.run(capability, inputs, artifacts, {})
        self.record["used_stubs"].append(capability)
        self.trace("stub", f"{capability} {json.dumps(inputs, default=str)}")
        return Result(values=self.stubs[capability]["values"], metrics=self.stubs[capability]["metrics"])

    def run(
        self, capability: str, inputs: Mapping[str, Any], artifacts: Mapping[str, Path], ids: Mapping[str, str]
    ) -> Result:
        offers = ((plugin, it) for plugin in self.plugins for it in plugin["manifest"]["capabilities"])
        plugin, declared = next((offer for offer in offers if offer[1]["id"] == capability), (None, None))
        if plugin is None or declared is None:
            raise PluginError(f"No enabled plugin has {capability}. Enable one, or give a stub for it.")
        inputs = self.admit(declared, inputs, artifacts)
        method = self.load(plugin).capabilities()[capability]
        self.trace("call", f"{capability} {json.dumps(inputs, default=str)}")
        self.callers.append(plugin["manifest"])
        try:
            result = method(Context(inputs, artifacts, ids, self)) or Result()
        finally:
            self.callers.pop()
        if not isinstance(result, Result):
            raise PluginError(f"{capability} returned a {type(result).__name__}, not a Result.")
        if set(result.metrics) != set(declared["metric_outputs"]):
            given, wanted = sorted(result.metrics), sorted(declared["metric_outputs"])
            raise PluginError(f"{capability} gave the metrics {given}, and declares {wanted}.")
        self.trace("return", capability)
        return result

    def admit(
        self, declared: dict[str, Any], inputs: Mapping[str, Any], artifacts: Mapping[str, Path]
    ) -> dict[str, Any]:
        """The inputs with their defaults. The runtime cannot see calls between capabilities, so they are held here."""
        name, fields = declared["id"], declared["inputs"].get("properties", {})
        roles = declared["artifact_inputs"]
        if unknown := [*(set(inputs) - set(fields)), *(set(artifacts) - set(roles))]:
            raise PluginError(f"{name} declares no input {unknown[0]}.")
        defaults = {key: it["default"] for key, it in fields.items() if isinstance(it, dict) and "default" in it}
        complete = defaults | dict(inputs)
        lacking = [key for key in declared["inputs"].get("required", []) if key not in complete]
        if lacking := lacking + [role for role, it in roles.items() if not it["optional"] and role not in artifacts]:
            raise PluginError(f"{name} needs the input {lacking[0]}.")
        for constraint in self.constraints.get(name, []):
            when, require = (all(complete.get(k) == v for k, v in constraint[it].items()) for it in ("when", "require"))
            if when and not require:
                raise PluginError(f"The contract requires {json.dumps(constraint['require'])} of this call of {name}.")
        return complete


def score_of(name: str, given: float | Metric) -> dict[str, Any]:
    metric = dataclasses.asdict(given if isinstance(given, Metric) else Metric(given))
    numbers = {key: None if value is None else float(value) for key, value in metric.items()}
    if numbers["value"] is None or not all(math.isfinite(it) for it in numbers.values() if it is not None):
        raise PluginError(f"The metric {name} is not a finite number.")
    return {"name": name, **numbers}


def as_json(value: Any) -> Any:
    """NumPy's numbers and arrays pass as their plain forms."""
    if not hasattr(value, "tolist"):
        raise PluginError(f"A Result's values must be JSON, and one is a {type(value).__name__}.")
    return value.tolist()


def run_plugin() -> None:
    """Loads the first plugin and, if the runtime names a call, makes it. The record is written whatever happens."""
    arguments = read_arguments()
    host = PluginHost(arguments)
    try:
        host.load(host.plugins[0])
        if call := arguments.get("call"):
            artifacts = {role: WORKSPACE / path for role, path in call["artifacts"].items()}
            result = host.run(call["capability"], call["inputs"], artifacts, call["artifact_ids"])
            scores = [score_of(name, metric) for name, metric in result.metrics.items()]
            values = json.loads(json.dumps(dict(result.values), allow_nan=False, default=as_json))
            host.record |= {"values": values, "scores": scores, "notes": [str(note) for note in result.notes]}
            if scores:
                report_progress(f"{call['capability']} is done", **{it["name"]: it["value"] for it in scores})
    except BaseException as error:
        places = [it for it in traceback.extract_tb(error.__traceback__) if "inputs/plugins/" in it.filename]
        place = f" ({Path(places[-1].filename).name}, line {places[-1].lineno})" if places else ""
        kind = "" if isinstance(error, PluginError) else f"{type(error).__name__}: "
        host.record["error"] = f"{kind}{error}{place}"
        raise
    finally:
        RECORD.write_text(json.dumps(host.record), "utf-8")


def run_builtin(plugin: ScientificPlugin) -> None:
    """Calls a built-in plugin's one capability. The runtime itself wrote its inputs."""
    [method] = plugin.capabilities().values()
    method(Context(read_arguments(), {}, {}, PluginHost({})))
