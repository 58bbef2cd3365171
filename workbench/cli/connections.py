"""`workbench connections`."""

import click

from workbench.cli import shared
from workbench.cli.shared import say


@click.group()
@shared.workspace_option
def connections() -> None:
    """Set up folders, object stores and databases, and import their tables."""


@connections.command()
@click.argument("name")
@click.argument("kind")
@shared.settings_argument
@shared.workspace_option
def add(name: str, kind: str, settings: dict[str, object], replace: bool) -> None:
    """KIND is folder, s3, azure, postgresql, mysql, sqlserver, sqlite, duckdb, delta or spark."""
    shared.workspace().connections.add(name, kind, replace=replace, **settings)
    say(f"Saved {name}. Try it with: workbench connections test {name}")


@connections.command()
@click.argument("name")
@shared.workspace_option
def remove(name: str) -> None:
    """Forget a connection. Its tables stay, as they were last read."""
    shared.existing_workspace().connections.remove(name)
    say(f"Removed {name}.")


@connections.command()
@click.argument("name")
@shared.workspace_option
def test(name: str) -> None:
    """See whether a connection answers."""
    say(shared.connections().get(name).test())


@connections.command("list")
@click.argument("name", required=False)
@click.argument("schema", required=False)
@shared.json_option
@shared.workspace_option
def list_(name: str | None, schema: str | None, as_json: bool) -> None:
    """List the connections, the schemas of one, or the tables of one of those."""
    known = shared.connections()
    what = "tables" if schema else "schemas" if name else "connections"
    found = known.names() if not name else list(known.get(name).tables(schema) if schema else known.get(name).schemas())
    shared.print_json({what: found}) if as_json else say("\n".join(found) or f"There are no {what}.")


@connections.command("import")
@click.argument("name")
@click.argument("schema")
@click.argument("tables", metavar="[TABLE]...", nargs=-1)
@click.option("--into", default="", metavar="SCHEMA", help="Another schema for them in the workspace.")
@shared.json_option
@shared.workspace_option
def import_(name: str, schema: str, tables: tuple[str, ...], into: str, as_json: bool) -> None:
    """Import some of a schema's tables, by name or with *, or else all of them."""
    from workbench.cli.tables import imported, say_imported

    shared.connections().get(name)
    known = shared.workspace().connections
    found = shared.with_progress(lambda: known.import_tables(name, schema, tables, into))
    if as_json:
        shared.print_json({"tables": list(map(imported, found))})
    elif not found:
        say(f"{schema} has no tables.")
    for table in () if as_json else found:
        say_imported(table)
