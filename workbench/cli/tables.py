"""The commands that work on a workspace's tables, rules and views."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from workbench.cli import shared
from workbench.cli.shared import say
from workbench.core.words import counted, listing

if TYPE_CHECKING:
    from workbench.sources.table import Table


@click.command("import")
@click.argument("source")
@click.option("--as", "name", metavar="SCHEMA.TABLE", required=True, help="Its name in the workspace.")
@shared.json_option
@shared.workspace_option
@shared.read_options
def import_(source: str, name: str, as_json: bool, reading: dict[str, Any]) -> None:
    """Store a file, a folder, a URL or a connection's table. One of that name keeps its rules and readings."""
    from workbench.sources.read import is_url, locate, read, source_files
    from workbench.workspace.names import checked_table_name

    checked_table_name(name)
    location = locate(source)
    if not (is_url(location) or source_files(location)):
        read(source)  # says what is wrong, before an empty workspace is left behind
    if name_of_connection := getattr(shared.connections().place(source), "name", ""):
        shared.connections().get(name_of_connection)
    table = shared.workspace().import_table(source, name, **reading)
    shared.print_json(imported(table)) if as_json else say_imported(table)


def imported(table: Table) -> dict[str, Any]:
    columns = [
        {"name": c.name, "type": c.label, "unreadable": c.unreadable, **table.declared(c)} for c in table.columns
    ]
    return {
        "table": table.name,
        "rows": table.rows,
        "columns": columns,
        "notes": [note.message for note in table.notes],
    }


def say_imported(table: Table) -> None:
    shared.say_notes(table.notes)
    say(f"Imported {table.name}: {counted(table.rows, 'row')}, {counted(len(table.columns), 'column')}.")


@click.command()
@shared.workspace_option
def tables() -> None:
    """List the workspace's tables and views."""
    home = shared.existing_workspace()
    rows: list[list[object]] = [["Table", "Rows", "Stored", "From"]]
    for entry in home.catalog.entries():
        stale = f" (stale: {listing(reasons)})" if entry.view and (reasons := home.stale(entry.name)) else ""
        origin = f"view of {entry.view['base']['name']}{stale}" if entry.view else entry.source
        rows.append([entry.name, entry.rows, entry.stored_at, origin])
    shared.say_table(rows)


@click.command()
@click.argument("view", metavar="SCHEMA.VIEW")
@shared.workspace_option
def refresh(view: str) -> None:
    """Make a materialized view again, from its sources as they are now."""
    table = shared.existing_workspace().refresh_view(view)
    say(f"Refreshed {table.name}: {counted(table.rows, 'row')}.")


@click.group()
@shared.workspace_option
def rules() -> None:
    """Add and list a workspace table's rules."""


@rules.command()
@click.argument("table", metavar="SCHEMA.TABLE")
@click.argument("file")
@click.option("--replace", is_flag=True, help="Overwrite rules that have the same IDs.")
@click.option("--bad-rows", is_flag=True, help="The rule CSV's expressions describe bad rows, not good ones.")
@shared.workspace_option
def add(table: str, file: str, replace: bool, bad_rows: bool) -> None:
    """Add the rules in FILE, YAML or a rule CSV: all of them, or none."""
    from workbench.workspace.checking import cannot_run_notes

    home = shared.existing_workspace()
    added = home.add_rules(table, file, replace=replace, bad_rows=bad_rows)
    say(f"Added {counted(len(added), 'rule')} to {table}: {listing([rule.id for rule in added])}.")
    for note in cannot_run_notes(home, table):
        say(f"Note: {note}")


@rules.command()
@click.argument("table", metavar="SCHEMA.TABLE")
@click.argument("rule_id", required=False, default="")
@shared.workspace_option
def history(table: str, rule_id: str) -> None:
    """Show who changed a table's rules, how and when."""
    rows: list[list[object]] = [["When", "Who", "Rule", "What"]]
    rows += [[c.at, c.user, c.rule_id, c.summary] for c in shared.existing_workspace().rule_history(table, rule_id)]
    shared.say_table(rows)


@rules.command("list")
@click.argument("table", metavar="SCHEMA.TABLE")
@shared.workspace_option
def list_(table: str) -> None:
    """Print a table's rules, as a rules file."""
    from workbench.core.specs import dumps

    say(dumps(shared.existing_workspace().rulebook.read(table).spec()).rstrip())
