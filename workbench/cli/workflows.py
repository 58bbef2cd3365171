"""`workbench validate`, `workbench run` and `workbench workflows`."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Any

import click

from workbench.cli import shared
from workbench.cli.shared import say
from workbench.core.verification import headline

if TYPE_CHECKING:
    from workbench.flows.run import Run

_config = click.option("--config", default="", metavar="NAME", help="One of the workflow's run configurations.")
_parameters = click.option("--set", "values", metavar="NAME=VALUE", multiple=True, help="A parameter's value.")


def _pairs(values: tuple[str, ...]) -> dict[str, str]:
    if odd := [value for value in values if "=" not in value]:
        raise click.UsageError(f"--set takes NAME=VALUE, as in region=north, not {odd[0]}.")
    return {name: value for name, _, value in (given.partition("=") for given in values)}


@click.command()
@click.argument("workflow")
@_config
@_parameters
@shared.engine_option
@shared.json_option
@shared.workspace_option
def validate(workflow: str, config: str, values: tuple[str, ...], engine: str, as_json: bool) -> int:
    """Find what is wrong with WORKFLOW, a file or one of the workspace's, without running it."""
    from workbench.workspace import running

    found = running.validate(workflow, config, _pairs(values), workspace=shared.workspace_folder(), engine=engine)
    shared.print_json(found.to_dict()) if as_json else say(repr(found))
    return found.exit_code


@click.command("run")
@click.argument("workflow")
@_config
@_parameters
@click.option("--trust", is_flag=True, help="Let its Python steps run. They can do all that you can on this machine.")
@shared.engine_option
@shared.damage_option
@shared.json_option
@shared.workspace_option
def run_(
    workflow: str,
    config: str,
    values: tuple[str, ...],
    trust: bool,
    engine: str,
    damage_staged_copy: bool,
    as_json: bool,
) -> int:
    """Run WORKFLOW, a file or one of the workspace's. It writes all of its outputs or none."""
    from workbench.flows.run import RunError
    from workbench.workspace import running

    parameters = _pairs(values)
    how: dict[str, Any] = {
        "workspace": shared.workspace_folder(),
        "trust": trust,
        "engine": engine,
        "damage_staged_copy": damage_staged_copy,
    }
    try:
        with redirect_stdout(sys.stderr):  # a Python step may print
            run = shared.with_progress(lambda: running.run(workflow, config, parameters, **how))
    except RunError as error:
        run = error.run
    shared.print_json(run.to_dict()) if as_json else _report(run)
    if run.message:
        say(f"workbench: {run.headline()}", err=True)
    return run.exit_code


def _report(run: Run) -> None:
    steps: list[list[object]] = [["Step", "Status", "Rows in", "Rows out", "Seconds", ""]]
    for step in run.steps:
        rows = ("" if step[key] is None else step[key] for key in ("rows_in", "rows_out"))
        branches = ", ".join(f"{name} {count:,}" for name, count in step["branches"].items())
        steps.append([step["name"], step["status"], *rows, f"{step['seconds']:7.2f}", branches])
    keys = shared.counts_among(run.rules)
    rules: list[list[object]] = [["Rule", "Status", *map(str.capitalize, keys), "Step"]]
    for rule in run.rules:
        counts = (rule.get(key) or 0 for key in keys)
        rules.append([f"{rule['id']} {rule.get('target') or ''}", rule["status"], *counts, rule["step"]])
    for table in (steps, rules):
        if len(table) > 1:
            shared.say_table(table)
            say("")
    for problem in run.problems:
        if problem["level"] == "warning":
            say(f"Warning: {problem['step']}: {problem['message']}")
    for note in run.notes:
        say(f"Note: {note}")
    for facts in run.verifications if run.outputs else ():
        say(headline(facts))
    if not run.message:
        say(run.headline())


@click.command()
@click.option("--add", "file", metavar="FILE", help="First copy this workflow into the workspace.")
@shared.json_option
@shared.workspace_option
def workflows(file: str | None, as_json: bool) -> None:
    """List the workspace's workflows, each with its last run."""
    home = shared.workspace() if file else shared.existing_workspace()
    if file:
        home.workflows.add(file)
    last = home.workflows.last_runs()
    if as_json:
        shared.print_json({"workflows": [{"name": n, "last_run": run and run.to_dict()} for n, run in last.items()]})
    else:
        rows = (
            [name, run.started_at, run.headline().partition("\n")[0]] if run else [name, "never", ""]
            for name, run in last.items()
        )
        shared.say_table([["Workflow", "Last run", ""], *rows])
