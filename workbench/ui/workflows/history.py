"""Runs, as the list of workflows and the editor show them."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from workbench.core.words import counted
from workbench.flows.run import COMPLETED, FAILED, Run
from workbench.flows.workflow import Configuration
from workbench.reports.nodes import Child, Node, button, el
from workbench.ui.copies import verifications
from workbench.ui.markup import banner, icon, icon_button
from workbench.ui.monitoring.runs import when
from workbench.ui.verdicts import status_chip


def status(run: Run | None) -> list[Node]:
    if run is None:
        return [el("span.chip", "never run")]
    tone = {COMPLETED: "valid", FAILED: "execution_error"}.get(run.status, "info")
    return [
        status_chip(tone, run.status),
        *([status_chip(run.highest_severity, f"data: {run.highest_severity}")] if run.rules else []),
    ]


def _when(run: Run) -> str:
    return when(run.started_at) + f" · {run.configuration}" * bool(run.configuration)


def listing(last_runs: Mapping[str, Run | None]) -> Iterator[Child]:
    yield el(
        ".row", el("h1.grow", "Workflows"), button(".primary", icon("add"), "New workflow", send={"action": "new"})
    )
    yield el("p.soft", "A workflow reads rows, mends and checks them, and saves them: all of its outputs, or none.")
    rows = (
        el(
            "tr",
            el("td", button(".link", name, send={"action": "open", "name": name})),
            el("td", el(".row", status(run))),
            el("td.soft", _when(run) if run else ""),
            el(
                "td",
                el(
                    ".row",
                    el(".grow"),
                    button(".plain", "Edit", send={"action": "open", "name": name}, aria_label=f"Edit {name}"),
                    button(
                        ".plain", icon("run"), "Run", send={"action": "run", "name": name}, aria_label=f"Run {name}"
                    ),
                    icon_button("delete", f"Remove {name}", action="remove", name=name),
                ),
            ),
        )
        for name, run in last_runs.items()
    )
    head = el("tr", (el("th", text) for text in ("Workflow", "Last run", "", "")))
    yield el("table.changes", head, rows, style="margin-top:12px") if last_runs else el(".empty", "No workflows yet.")


def configurations(known: Mapping[str, Configuration]) -> Iterator[Child]:
    yield el(
        ".row.heading",
        el("h2.grow", "Run configurations"),
        button(".plain", icon("add"), "New configuration", send={"action": "configure"}),
    )
    for name, given in known.items():
        about = (
            given.target,
            given.schema,
            given.engine,
            *(f"{key} = {value}" for key, value in given.parameters.items()),
        )
        yield el(
            ".row",
            el("b", name),
            el("span.soft.grow.cut", " · ".join(filter(None, about))),
            icon_button("run", f"Run {name}", action="run", config=name),
            icon_button("edit", f"Edit {name}", action="configure", name=name),
            icon_button("delete", f"Delete {name}", action="unconfigure", name=name),
        )


def history(runs: list[Run]) -> Iterator[Child]:
    yield el(".row.heading", el("h2", "History"), None if runs else el("span.soft", "It has not been run yet."))
    for number, run in enumerate(runs):
        summary = el("summary", status(run), f" {_when(run)} · {run.seconds:.1f} s")
        yield el("details.run", summary, _details(run), open=None if number else "")


def _table(head: Iterable[str], rows: list[list[Child]]) -> Child:
    lines = [el("tr", (el("td", cell) for cell in row)) for row in rows]
    return el("table.scores", el("tr", (el("th", text) for text in head)), lines) if rows else None


def _details(run: Run) -> Iterator[Child]:
    def number(count: int | None) -> str:
        return "" if count is None else f"{count:,}"

    if run.message:
        yield banner("error", run.message)
    for output in run.outputs:
        target = output["target"]
        place = (
            target
            if Path(target).is_absolute() or "://" in target
            else button(".link", target, send={"action": "table", "name": target})
        )
        yield el("p", f"Wrote {counted(output['rows'], 'row')} to ", place)
    yield verifications(run.verifications)
    yield (el("p.soft", note) for note in run.notes)
    steps: list[list[Child]] = [
        [
            s["name"],
            s["status"],
            number(s["rows_in"]),
            ", ".join(f"{name} {rows:,}" for name, rows in s["branches"].items()) or number(s["rows_out"]),
            f"{s['seconds']:.2f}",
        ]
        for s in run.steps
    ]
    yield _table(("Step", "Status", "Rows in", "Rows out", "Seconds"), steps)
    rules: list[list[Child]] = [
        [
            f"{r['id']} {r.get('target') or ''}",
            r["step"],
            status_chip(r["status"]),
            number(r["passed"]),
            number(r["failed"]),
            number(r.get("waived", 0)),
            button(".link", "Which step?", send={"action": "trace", "id": r["id"]}) if r["failed"] else None,
        ]
        for r in run.rules
    ]
    yield _table(("Rule", "Step", "Status", "Passed", "Failed", "Waived", ""), rules)
