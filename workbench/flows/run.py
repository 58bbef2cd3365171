"""Runs a workflow, and says what came of it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache
from time import perf_counter
from typing import Any

from workbench.core.errors import CancelledError, FlowError, PartlyWrittenError, UntrustedError, WorkbenchError
from workbench.core.jobs import come_what_may, part_of_job
from workbench.core.words import counted
from workbench.flows.graph import Fault, Outlet
from workbench.flows.publishing import publish
from workbench.flows.steps.code import Python
from workbench.flows.validation import check_targets, described, tables_read, validate
from workbench.flows.walk import Done, Walk
from workbench.flows.work import Setting
from workbench.flows.workflow import Workflow
from workbench.rules.result import Result
from workbench.rules.severity import STATUSES, worst

IN_PROGRESS, COMPLETED, FAILED = "In Progress", "Completed", "Failed"
Facts = list[dict[str, Any]]


@dataclass(frozen=True, repr=False)
class Run:
    """`steps`, `rules`, `outputs`, `verifications` and `problems` are as in the JSON of `workbench run`."""

    workflow: str
    configuration: str
    started_at: str
    status: str = IN_PROGRESS
    seconds: float = 0
    highest_severity: str = "valid"
    exit_code: int = 4
    message: str = ""
    """Why it failed or, while it is in progress, what it is doing."""
    rows: int = 0
    failed_rows: int = 0
    waived_rows: int = 0
    """Of the last step that checks rows, with the tags from those above it."""
    notes: list[str] = field(default_factory=list)
    rules: Facts = field(default_factory=list)
    steps: Facts = field(default_factory=list)
    outputs: Facts = field(default_factory=list)
    verifications: Facts = field(default_factory=list)
    """Of the outputs or, if one was found to differ, of that one."""
    problems: Facts = field(default_factory=list)
    results: Mapping[str, Result] = field(default_factory=dict)
    """By the name of each step that checked rows. The history does not keep them."""

    def to_dict(self) -> dict[str, Any]:
        withheld = (
            () if self.highest_severity else ("highest_severity", "exit_code", "rows", "failed_rows", "waived_rows")
        )
        return {part.name: getattr(self, part.name) for part in fields(self) if part.name not in ("results", *withheld)}

    def headline(self) -> str:
        if self.status != COMPLETED:
            return f"{self.status}. {self.message}"
        found = f"{self.highest_severity}, {self.failed_rows:,} of {counted(self.rows, 'row')} failing"
        found += f" ({self.waived_rows:,} waived)" * bool(self.waived_rows)
        wrote = "" if self.outputs else " It wrote nothing."
        return f"{self.status} in {self.seconds:.1f} s: {found if self.rules else 'no rows were checked'}.{wrote}"

    def __repr__(self) -> str:
        return f"Run of {self.workflow}: {self.headline()}"


class RunError(FlowError):
    """The run has failed, and has written nothing. `run` says how far it came."""

    def __init__(self, run: Run) -> None:
        super().__init__(run.message)
        self.run = run


class _StoppedError(FlowError):
    """By its rules, which did run."""


def execute(workflow: Workflow, setting: Setting, run: Run) -> Run:
    """Never raises for a fault of the workflow's: the run is then Failed."""
    started, done, problems = perf_counter(), list[Done](), list[Fault]()

    def reported(failure: WorkbenchError | None = None) -> Run:
        timed = replace(run, seconds=round(perf_counter() - started, 3))
        return come_what_may(lambda: _reported(timed, done, problems, failure))

    try:
        validation = validate(workflow, setting)
        problems += validation.problems
        if validation.errors:
            raise FlowError("\n".join([f"It has {validation.headline()}.", *map(described, validation.errors)]))
        for step in validation.steps.values():  # before any work is done
            python = step.node.step
            if isinstance(python, Python) and not (step.off or step.node.disabled or setting.trusts(python.code)):
                raise UntrustedError(step.node.name)
        for step in Walk(workflow, setting).steps():
            done.append(step)
            problems += [fault for fault in step.faults if fault not in problems]
            _stop_at(step)
        check_targets(done)
        for step in done:
            _stop_at(step)
        with part_of_job("Saving", len(done), len(done) + 1):
            publish(done, setting, completed := cache(reported))
    except WorkbenchError as error:
        return reported(error)
    return completed()


def _stop_at(step: Done) -> None:
    if step.errors or step.work.stop:
        by_rules = not step.errors and step.work.check is not None and step.work.check.complete
        raise (_StoppedError if by_rules else FlowError)(f"{step.node.name}: {(*step.errors, step.work.stop)[0]}")


def _reported(run: Run, done: list[Done], problems: list[Fault], failure: WorkbenchError | None) -> Run:
    results = {step.node.name: step.work.check for step in done if step.work.check}
    damage = ["warning" for table in tables_read(done) for note in table.notes if note.damage]
    verified = [facts for step in done for facts in step.work.verifications if not failure or facts.difference]
    damage += ["warning" for facts in verified if facts.skipped]
    severity = worst([*(result.highest_severity for result in results.values()), *damage, *["error"] * bool(failure)])
    checked = [step for step in done if step.work.check and step.made] or [step for step in done if step.made]
    last = next(iter(checked[-1].made.values())) if checked else None
    said = (
        ""
        if failure is None
        else str(failure) + "\nNothing was written." * (not isinstance(failure, CancelledError | PartlyWrittenError))
    )
    return replace(
        run,
        status=FAILED if failure else COMPLETED,
        highest_severity=severity,
        exit_code=4 if failure and not isinstance(failure, _StoppedError) else STATUSES.index(severity),
        message=said,
        rows=last.table.rows if last else 0,
        failed_rows=last.failed_rows() if last else 0,
        waived_rows=last.waived_rows() if last else 0,
        notes=[f"{step.node.name}: {note}" for step in done for note in step.work.notes],
        rules=[o.spec() | {"step": name} for name, result in results.items() for o in result.outcomes],
        steps=list(map(_facts, done)),
        outputs=[
            {"step": facts.source, "target": facts.target, "rows": facts.written} for facts in verified if not failure
        ],
        verifications=[facts.to_dict() for facts in verified],
        problems=[problem.spec() for problem in problems],
        results=results,
    )


def _facts(step: Done) -> dict[str, Any]:
    made = {} if step.errors else {branch: data.table.rows for branch, data in step.made.items()}
    return {
        "name": step.node.name,
        "kind": step.node.step.kind if step.node.step else "",
        "status": "off" if step.off or step.node.disabled else "failed" if step.errors or step.work.stop else "done",
        "rows_in": step.work.main.table.rows if step.work.main else None,
        "rows_out": sum(made.values()) if made else None,
        "branches": {branch: rows for branch, rows in made.items() if branch},
        "changed_cells": step.work.changes.count if step.work.changes else None,
        "seconds": round(step.seconds, 3),
    }


@dataclass(frozen=True)
class Preview:
    result: Result
    """The rows that come out, with what they were tagged with on the way."""
    step: Done


def preview(workflow: Workflow, setting: Setting, outlet: str, kept: dict[str, Any] | None = None) -> Preview:
    """All the rows of one step or branch. Nothing is written, and failing rules stop nothing."""
    walk = Walk(workflow, replace(setting, stored=True), {} if kept is None else kept)
    name, _, branch = outlet.partition(".")
    node = walk.graph[name]
    for step in walk.steps(walk.graph.above([name])):
        if step.untrusted:
            raise UntrustedError(step.node.name)
        if step.errors:
            raise FlowError(f"{step.node.name}: " * (step.node is not node) + step.errors[0])
    if (data := walk.data(Outlet(node.name, branch or node.outlets[0].branch))) is None:
        why = "it is disabled, or a step above it is" if walk.done[node.name].off else "there is no such branch"
        raise FlowError(f"{outlet} gives no rows: {why}.")
    return Preview(replace(data, table=replace(data.table, name=outlet)).result(setting.clock), walk.done[node.name])
