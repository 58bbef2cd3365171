"""A workflow as it was written. It may be broken: that is for the validation to say."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

from workbench.core import specs
from workbench.core.clock import zone
from workbench.core.errors import FlowError, WorkbenchError, suggestion
from workbench.core.kinds import Kind, Nested, Problem, Switch, Text
from workbench.core.table import VIOLATIONS
from workbench.flows.data import FLAGS
from workbench.flows.parameters import Parameters

MOST_STEPS = 500
PLACING = ("name", "input", "disabled")
"""The keys of a step that say where it stands, and not what it does."""
Spec = dict[str, Any]


class Configuration(Kind):
    """One way of running a workflow."""

    kind = "configuration"
    target = Text(
        label="Folder for files", doc="Where files with relative paths are written: a folder, or one in a connection."
    )
    schema = Text(label="Schema for views", doc="Views are saved there, under their own names.")
    engine = Text("duckdb", doc="duckdb for this machine; for Spark, a connection's name or sc://host:port.")
    parameters = Parameters(doc="Values in place of the workflow's own, as in {region: north}.")

    def problems(self) -> Iterator[Problem]:
        if "token=" in self.engine.lower():
            yield Problem("engine", "engine must hold no token. Save it as a connection, with token_env.")


class _Configurations(Nested):
    def entry(self, key: str, value: Any) -> Configuration:
        if not isinstance(value or {}, Mapping):
            raise ValueError(f"must give {key} its settings, as in {{{key}: {{target: out}}}}.")
        if problems := (made := Configuration()).fill(value or {}):
            raise ValueError(f"is wrong for {key}: {problems[0].message}")
        return made


class Settings(Kind):
    """What a workflow says beside its name and its steps."""

    kind = "workflow"
    description = Text(doc="What it is for.")
    folder = Text(label="Paths are relative to", doc="If left out, the folder of the workflow's file.")
    timezone = Text("UTC", doc="It decides what today is.")
    violations_column = Text(VIOLATIONS, doc="What the first column of checked rows is called in the outputs.")
    parameters = Parameters(doc="Names with their usual values, as in {region: north}. A step says ${region}.")
    configurations = _Configurations(doc="Map each name to its target, schema, engine and parameters.")

    def problems(self) -> Iterator[Problem]:
        try:
            zone(self.timezone)
        except WorkbenchError as error:
            yield Problem("timezone", str(error))
        if self.violations_column.strip().lower() in ("", *map(str.lower, FLAGS[1:])):
            yield Problem("violations_column", "violations_column needs a name of its own.")

    def configuration(self, name: str) -> Configuration:
        for known, found in self.configurations.items():
            if known.lower() == name.strip().lower():
                assert isinstance(found, Configuration)
                return found
        if name:
            hint = suggestion(name, self.configurations, listed="Its configurations are") or " It has none."
            raise FlowError(f"The workflow has no run configuration {name}.{hint}")
        return Configuration()


@dataclass(frozen=True)
class Workflow:
    name: str
    steps: tuple[Spec, ...] = ()
    """Shaped like the YAML. Each has a name."""
    rest: Spec = field(default_factory=dict)
    path: Path | None = None

    def settings(self) -> tuple[Settings, list[Problem]]:
        settings = Settings()
        return settings, settings.fill({key: value for key, value in self.rest.items() if value is not None})

    @property
    def folder(self) -> Path:
        own = self.path.parent if self.path else Path.cwd()
        return own / Path(self.settings()[0].folder).expanduser()

    @property
    def names(self) -> list[str]:
        return [step["name"] for step in self.steps]

    def step(self, name: str) -> Spec:
        return self.steps[self.names.index(name)]

    def spec(self) -> Spec:
        return {"name": self.name, **self.rest, "steps": list(self.steps)}

    def text(self) -> str:
        return specs.dumps(specs.plain(self.spec()))

    def with_steps(self, steps: Iterable[Spec]) -> Workflow:
        return replace(self, steps=tuple(steps))


def load_workflow(given: Any) -> Workflow:
    """From the path of a YAML file, or from a mapping shaped like one."""
    if isinstance(given, Workflow):
        return given
    path = Path(given).expanduser().absolute() if isinstance(given, str | os.PathLike) else None
    spec = specs.plain(specs.load(path) if path else given)
    steps = spec.get("steps") or [] if isinstance(spec, Mapping) and "steps" in spec else None
    if not isinstance(steps, list) or not all(isinstance(step, Mapping) for step in steps):
        what = path.name if path else "A workflow"
        raise FlowError(f"{what} must have a list under the key steps, each with a kind. See docs/workflows.md.")
    if len(steps) > MOST_STEPS:
        raise FlowError(f"A workflow has at most {MOST_STEPS} steps, and this one has {len(steps):,}. Split it.")
    names = [str(step.get("name") or "").strip() for step in steps]
    for number, step in enumerate(steps):
        names[number] = names[number] or free_name(str(step.get("kind") or "step"), names)
    named = ({"name": "", **step} | {"name": name} for name, step in zip(names, steps, strict=True))
    rest = {key: value for key, value in spec.items() if key not in ("name", "steps")}
    name = str(spec.get("name") or (path.name.partition(".")[0] if path else "workflow"))
    return Workflow(name, tuple(named), rest, path)


def free_name(wanted: str, taken: Iterable[str]) -> str:
    lower = set(map(str.lower, taken))
    return next(name for n in count(1) if (name := wanted + f"_{n}" * (n > 1)).lower() not in lower)


def own_settings(step: Spec) -> Spec:
    return {key: value for key, value in step.items() if key not in PLACING}


def is_disabled(step: Spec) -> bool:
    """Raises ValueError for what is neither true nor false."""
    return Switch().convert(step.get("disabled") or False)
