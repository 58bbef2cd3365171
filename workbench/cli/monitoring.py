"""`workbench monitor`, `workbench status`, `workbench history` and `workbench incidents`."""

from pathlib import Path
from typing import Any

import click

from workbench.cli import shared
from workbench.cli.shared import say
from workbench.core.words import listing

_STATES = click.Choice(["open", "acknowledged", "resolved", "muted"], case_sensitive=False)
_RUN_KEYS = [
    "id", "started_at", "status", "highest_severity", "rows", "failed_rows", "waived_rows", "started_by", "message",
]  # fmt: skip
_RESULT_KEYS = ["run", "at", "period", "target", "status", "passed", "failed", "waived", "value", "message"]


@click.command()
@click.argument("table", metavar="[SCHEMA.TABLE]", default="")
@click.option("--connection", default="", metavar="NAME")
@click.option("--column", default="", metavar="NAME")
@click.option("--label", "labels", metavar="WORD", multiple=True)
@click.option("--category", default="", metavar="NAME")
@click.option("--type", "check_type", default="", metavar="TYPE", help="profiling, monitoring or partitioned.")
@click.option("--rule", default="", metavar="ID")
@click.option("--recent-days", type=click.IntRange(0), metavar="N", help="For daily partitions.")
@click.option("--recent-months", type=click.IntRange(0), metavar="N", help="For monthly partitions.")
@click.option("--from", "from_date", metavar="DATE", help="The first partition.")
@click.option("--to", "to_date", metavar="DATE", help="The last partition.")
@click.option("--only-new", is_flag=True, help="Let only new violations decide the verdict and the exit code.")
@shared.json_option
@shared.workspace_option
def monitor(as_json: bool, **selection: Any) -> int:
    """Run and record the rules that match, on every table that does. Names take *."""
    monitoring = shared.existing_workspace().monitoring
    checks = shared.with_progress(lambda: monitoring.run(**selection))
    if as_json:
        shared.print_json(checks.to_dict())
        return checks.exit_code
    for run in checks.runs:
        say(repr(run))
        for o in (o for o in run.result.outcomes if o.status != "valid") if run.result else ():
            say(f"  {o.name}: {o.status}, {o.failures()}. {o.rule.wording}. {o.message}".rstrip())
    say(checks.headline(), err=not checks.runs)
    return checks.exit_code


@click.command()
@click.argument("table", metavar="SCHEMA.TABLE")
@click.option("--months", type=click.IntRange(0), default=1, show_default=True, help="How far back the counts go.")
@click.option("--since", metavar="DATE", help="Or from this time on.")
@click.option("--profiling", is_flag=True, help="Count the profiling rules too.")
@click.option("--group", default="", metavar="VALUE", help="Only this data group.")
@shared.json_option
@shared.workspace_option
def status(table: str, as_json: bool, **asked: Any) -> int:
    """Say how a table stood at its last runs, without running anything. One that was never checked exits with 4."""
    from workbench.workspace.monitoring.status import exit_code, headline

    found = shared.existing_workspace().monitoring.status(table, **asked)
    if as_json:
        shared.print_json(found)
        return exit_code(found)
    for title, part in (
        ("Rule", "checks"),
        ("Column", "columns"),
        ("Category", "dimensions"),
        ("Group", "data_groups"),
    ):
        rows = [
            [name, own.get("current_severity", ""), own.get("highest_historical_severity", ""), own["executed_checks"],
             f"{own['data_quality_kpi']:.1f}" if "data_quality_kpi" in own else "", own.get("description", "")[:60]]
            for name, own in found[part].items()
        ]  # fmt: skip
        if rows:
            shared.say_table([[title, "Now", "At worst", "Checks", "KPI", ""], *rows])
            say("")
    say(f"{found['schema_name']}.{found['table_name']}: {headline(found)}")
    return exit_code(found)


@click.command()
@click.argument("table", metavar="SCHEMA.TABLE")
@click.argument("rule_id", default="")
@click.option("--run", type=int, metavar="N", help="With --out, the run whose rows are wanted. By default the last.")
@click.option("--out", type=Path, metavar="FILE", help="Write a recent run's failing rows: .parquet, .csv or .xlsx.")
@shared.json_option
@shared.workspace_option
def history(table: str, rule_id: str, run: int | None, out: Path | None, as_json: bool) -> None:
    """List a table's runs, or one rule's results."""
    monitoring = shared.existing_workspace().monitoring
    runs = monitoring.runs(table)
    if run is not None and not out:
        raise click.UsageError("--run goes with --out.")
    if out:
        if not runs or (run is not None and monitoring.one_run(run).table != runs[0].table):
            raise click.UsageError(f"{table} has no such run.")
        shared.say_notes(monitoring.result(run or runs[0].id).save(out, rows="failing", rule=rule_id or None))
    name, found = ("results", monitoring.results(table, rule_id)) if rule_id else ("runs", [r.to_dict() for r in runs])
    if as_json:
        shared.print_json({name: found})
    elif not out:
        _say_history(found, _RESULT_KEYS if rule_id else _RUN_KEYS)


def _say_history(found: list[dict[str, Any]], keys: list[str]) -> None:
    if not found:
        say("There is none yet.")
        return
    keys = [key for key in keys if any(row[key] not in (None, "") for row in found)]
    cells = [["" if row[key] is None else row[key] for key in keys] for row in found]
    shared.say_table([[key.replace("_", " ").capitalize() for key in keys], *cells])


@click.group()
@shared.workspace_option
def incidents() -> None:
    """List incidents, and change their status."""


@incidents.command("list")
@click.argument("table", metavar="[SCHEMA.TABLE]", default="")
@click.option("--status", "states", type=_STATES, multiple=True, help="By default the open and acknowledged ones.")
@shared.json_option
@shared.workspace_option
def list_(table: str, states: tuple[str, ...], as_json: bool) -> None:
    """List incidents, the open ones first."""
    found = shared.existing_workspace().monitoring.incidents(states or ("open", "acknowledged"), table)
    if as_json:
        shared.print_json({"incidents": [incident.to_dict() for incident in found]})
    elif found:
        rows = [
            [i.id, i.status, i.severity, i.table, i.category, listing(i.rule_ids), i.failed_checks, i.last_seen]
            for i in found
        ]
        shared.say_table(
            [["Incident", "Status", "Severity", "Table", "Category", "Rules", "Failures", "Last seen"], *rows]
        )
    else:
        say("There is no such incident.")


@incidents.command("set")
@click.argument("number", type=int)
@click.argument("state", metavar="[STATUS]", type=_STATES, required=False)
@click.option("--comment", default="", metavar="TEXT")
@click.option("--ticket", metavar="URL")
@shared.workspace_option
def set_(number: int, state: str | None, comment: str, ticket: str | None) -> None:
    """Make an incident open, acknowledged, resolved or muted, or comment on it."""
    incident = shared.existing_workspace().monitoring.incidents.update(
        number, state or "", comment=comment, ticket=ticket
    )
    say(f"Incident {incident.id} is {incident.status}: {incident.what}.")
