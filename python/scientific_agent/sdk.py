"""What a plugin is written against. The built-in capabilities use it too."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar

__all__ = ["Context", "Metric", "PluginError", "Result", "ScientificPlugin", "capability"]


class PluginError(Exception):
    """A capability was called, or answered, in a way that its manifest does not declare."""


@dataclass(frozen=True)
class Metric:
    """A score with its 95% interval, and what a trivial method scores. A bare number will do where there are none."""

    value: float
    low: float | None = None
    high: float | None = None
    baseline: float | None = None


@dataclass(frozen=True)
class Result:
    #: For a capability that called this one, and for the trace. It must be JSON.
    values: Mapping[str, Any] = field(default_factory=dict)
    #: Exactly those under `metric_outputs`.
    metrics: Mapping[str, float | Metric] = field(default_factory=dict)
    #: Sentences for the report. Only a trusted evaluator's are shown there.
    notes: Sequence[str] = ()


class Host(Protocol):
    """The part of the runtime that lives in the job."""

    def call(self, capability: str, inputs: Mapping[str, Any], artifacts: Mapping[str, Path]) -> Result: ...

    def note_output(self, name: str, parent_ids: Sequence[str], parent_names: Sequence[str]) -> None: ...

    def note_progress(self, message: str, metrics: Mapping[str, float]) -> None: ...


@dataclass(frozen=True)
class Context:
    """One call of a capability."""

    #: They fit the capability's schema, with its defaults filled in.
    inputs: Mapping[str, Any]
    #: The read-only file or folder of each artifact input that was given.
    artifacts: Mapping[str, Path]
    #: The id of each of those, in a study.
    artifact_ids: Mapping[str, str]
    host: Host

    def output(self, name: str, *, parent_ids: Sequence[str] = (), parent_names: Sequence[str] = ()) -> Path:
        """Where to write a file that becomes an artifact.

        Its parents are the artifact inputs, the run's artifacts with these ids, and the files with these names:
        outputs that this call named before, or else the run's newest artifacts.
        """
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise PluginError(f"{name!r} cannot be an output's name: it leaves outputs/.")
        self.host.note_output(Path(name).as_posix(), parent_ids, parent_names)
        path = WORKSPACE / "outputs" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def write_json(self, name: str, value: object) -> Path:
        path = self.output(name)
        path.write_text(json.dumps(value, indent=2, allow_nan=False), "utf-8")
        return path

    def progress(self, message: str, **metrics: float) -> None:
        """Adds a line to the timeline. Its metrics are shown as self-reported."""
        self.host.note_progress(message, metrics)

    def call(
        self, capability: str, inputs: Mapping[str, Any] | None = None, artifacts: Mapping[str, Path] | None = None
    ) -> Result:
        """Calls another capability of this plugin, or one that the manifest lists under `uses`."""
        return self.host.call(capability, inputs or {}, artifacts or {})


WORKSPACE = Path.cwd()

Method = TypeVar("Method", bound=Callable[[Any, Context], Result | None])


def capability(identifier: str) -> Callable[[Method], Method]:
    """Marks the method that implements the manifest's capability with this id."""

    def mark(method: Method) -> Method:
        vars(method)["capability_id"] = identifier
        return method

    return mark


class ScientificPlugin:
    """The base of a plugin's entry point. It is made with no arguments, once in each job."""

    def capabilities(self) -> dict[str, Callable[[Context], Result | None]]:
        """The marked methods, by their capabilities' ids."""
        marks = {name: getattr(getattr(type(self), name), "capability_id", None) for name in dir(type(self))}
        return {identifier: getattr(self, name) for name, identifier in marks.items() if identifier}
