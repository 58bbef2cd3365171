"""All that is wrong with a workflow, found by doing its steps on tables with no rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from workbench.connections.registry import Place
from workbench.core.errors import WorkbenchError
from workbench.core.words import counted, listing
from workbench.flows.data import Data
from workbench.flows.graph import Fault, Fix, Graph
from workbench.flows.step import Step
from workbench.flows.walk import Done, Walk
from workbench.flows.work import Setting
from workbench.flows.workflow import Workflow, own_settings
from workbench.sources.read import source_files
from workbench.sources.table import Table
from workbench.targets.delivery import check_new, check_not_input
from workbench.targets.files import check_target


@dataclass(frozen=True, repr=False)
class Validation:
    problems: tuple[Fault, ...]
    graph: Graph | None = None
    steps: Mapping[str, Done] = field(default_factory=dict)

    @property
    def errors(self) -> list[Fault]:
        return [problem for problem in self.problems if problem.level == "error"]

    @property
    def exit_code(self) -> int:
        return 4 if self.errors else int(bool(self.problems))

    def columns(self, outlet: str) -> list[str] | None:
        """Those of a step, or of a branch as in routed.clean. None if only a run can tell."""
        name, _, branch = outlet.partition(".")
        data = self.steps[name].made.get(branch) if name in self.steps else None
        return data.table.names if data else None

    def to_dict(self) -> dict[str, Any]:
        return {"problems": [problem.spec() for problem in self.problems]}

    def headline(self) -> str:
        counts = ((len(self.errors), "error"), (len(self.problems) - len(self.errors), "warning"))
        return listing([counted(number, word) for number, word in counts if number]) or "No problems"

    def __repr__(self) -> str:
        return "\n".join([*map(described, self.problems), f"{self.headline()}."])


def described(problem: Fault) -> str:
    return f"{problem.level}{f' in {problem.step}' * bool(problem.step)}: {problem.message}"


def validate(workflow: Workflow, setting: Setting, earlier: Iterable[Workflow] = ()) -> Validation:
    """`earlier` versions of the workflow tell what a column was called before a rename that has gone."""
    walk = Walk(workflow, replace(setting, dry=True))
    done = {step.node.name: step for step in walk.steps()}
    settings, wrong = workflow.settings()
    problems = [Fault("", "error", problem.message) for problem in wrong]
    for name, configuration in settings.configurations.items():
        engine = configuration.engine.strip().lower()
        if "://" not in engine and engine not in ("", "duckdb", *map(str.lower, setting.home.connections.names())):
            problems.append(Fault("", "warning", f"There is no connection {engine}, which is the engine of {name}."))
    if not workflow.steps:
        problems.append(Fault("", "error", "It has no steps yet. Start with a source."))
    check_targets(list(done.values()))
    renames = _old_names([*earlier, workflow])
    for node in walk.graph.nodes:
        if node.name not in done or (step := done[node.name]).node is not node:  # its name is taken
            problems += node.faults
            continue
        unread = [outlet.branch for outlet in node.outlets if outlet.branch and not walk.graph.readers(outlet)]
        if unread and not (step.off or step.errors):
            step.fault("warning", f"No step reads its branch {listing(unread, 'or')}, so those rows go nowhere.")
        if step.faults and step.work.main and node.step:
            fixes = _fixes(Step.drafted(own_settings(node.spec))[0], step.work.main, renames)
            step.faults[0] = replace(step.faults[0], fixes=(*step.faults[0].fixes, *fixes))
        problems += step.faults
    return Validation(tuple(problems), walk.graph, done)


def tables_read(steps: Iterable[Done]) -> list[Table]:
    return list({table.origin.source or table.name: table for step in steps for table in step.work.read}.values())


def check_targets(steps: list[Done]) -> None:
    """No output takes the place of an input, or of another output."""
    tables = tables_read(steps)
    places = [place for table in tables for place in table.origin.sources]
    sources = [file for place in places for file in source_files(place)]
    read, writers = {table.name.lower() for table in tables}, dict[object, str]()
    limited = any("limited" in table.origin.found for table in tables)
    for step in steps:
        for output in step.work.outputs:
            target = output.target
            key = str(target.resolve() if isinstance(target, Path) else target).casefold()
            try:
                if limited and not isinstance(target, str):
                    check_new(output.place(step.work.home.connections), output.mode)
                if isinstance(target, Path):
                    check_target(target, sources)
                    if any(Path(place) == target.resolve().parent or target.resolve().match(place) for place in places):
                        step.fault("error", f"The next run would read {target.name} as an input. Write it elsewhere.")
                elif isinstance(target, Place):
                    key = check_not_input(target, places, mode=output.mode)
                    if any(key.startswith(f"{place}/") or fnmatchcase(key, place) for place in places):
                        step.fault("error", f"The next run would read {target} as an input. Write it elsewhere.")
                elif key in read:
                    step.fault("error", f"{target} is one of the inputs. Save under another name.")
            except WorkbenchError as error:
                step.fault("error", str(error))
            if key in writers:
                step.fault("error", f"{writers[key]} writes {Path(str(target)).name} too. Give each its own name.")
            writers[key] = step.node.name


def _old_names(versions: list[Workflow]) -> dict[str, str]:
    specs = (spec for version in versions for spec in version.steps if spec.get("kind") == "rename")
    renames = (getattr(Step.drafted(own_settings(spec))[0], "columns", {}) for spec in specs)
    return {new.lower(): old for columns in renames for old, new in columns.items()}


def _fixes(step: Step, data: Data, old_names: Mapping[str, str]) -> Iterator[Fix]:
    named = dict.fromkeys([*step.columns_needed(), *step.columns_listed(), *step.columns_mentioned()])
    lost = [name for name in named if not data.table.find(name)]
    for name in lost[:10]:
        old = old_names.get(name.lower(), "")
        close = get_close_matches(name.lower(), [known.lower() for known in data.names], n=1)
        candidates = (
            (data.former.get(name.lower(), ""), "the new name of"),
            (old, "the earlier name of"),
            (data.former.get(old.lower(), ""), "the new name of"),
            (close[0] if close else "", "in place of"),
        )
        for wanted, why in candidates:
            if (column := data.table.find(wanted)) and (changes := step.renamed({name.lower(): column.name})):
                yield Fix(f"Use {column.name}, {why} {name}", changes)
                break
    if (dropped := [name for name in step.columns_listed() if name in lost]) and dropped != step.columns_listed():
        before, after = step.spec(), step.without(dropped).spec()
        changes = {key: after.get(key) for key in before | after if before.get(key) != after.get(key)}
        yield Fix(f"Take {listing(dropped)} off this step", changes)
