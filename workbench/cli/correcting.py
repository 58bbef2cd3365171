"""`workbench corrections`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from workbench.cli import shared
from workbench.cli.shared import say
from workbench.core.words import counted

if TYPE_CHECKING:
    from workbench.workspace.review import Review

_file = click.argument("file", type=Path)
_table = click.option(
    "--table", default="", metavar="SCHEMA.TABLE", help="By default the one that it was exported from."
)
_stored = click.option("--stored", is_flag=True, help="Take the table as it was imported, not as its source is now.")


@click.group()
def corrections() -> None:
    """Take corrections from a workbook that has come back, list them and undo them."""


def _shown(text: str | None) -> str:
    return "(blank)" if text is None else repr(text[:40] + "…" * (len(text) > 40))


def _report(found: Review) -> None:
    rows: list[list[object]] = [["Row", "Column", "Old", "New", "Row clears", "Row creates", "Conflict"]]
    for c in found.to_dict()["changes"]:
        effects = (", ".join(c[key]) for key in ("row_clears", "row_creates"))
        rows.append(
            [
                c["row"] or "",
                c["column"],
                _shown(c["old"]) if c["row"] else "",
                _shown(c["new"]),
                *effects,
                c["conflict"],
            ]
        )
    if found.changes:
        shared.say_table(rows)
    say(repr(found))


@corrections.command()
@_file
@_table
@_stored
@shared.json_option
@shared.workspace_option
def review(file: Path, table: str, stored: bool, as_json: bool) -> None:
    """Show each cell that was changed in FILE, and what that would do. Nothing is saved."""
    found = shared.existing_workspace().review(file, table, stored=stored)
    shared.print_json(found.to_dict()) if as_json else _report(found)


@corrections.command()
@_file
@_table
@click.option(
    "--conflicts", type=click.Choice(["keep", "take"]), help="Keep the table's cells, or take the workbook's."
)
@_stored
@shared.json_option
@shared.workspace_option
def accept(file: Path, table: str, conflicts: str | None, stored: bool, as_json: bool) -> None:
    """Make the changes in FILE a new version of its table. The source is never touched."""
    home = shared.existing_workspace()
    found = home.review(file, table, stored=stored)
    chosen = found.chosen(conflicts or "")
    effect = found.effect(chosen)
    home.correct(found, only=chosen)
    if as_json:
        counts = dict(zip(("cleared", "created"), effect.counts, strict=True))
        shared.print_json({"table": found.table.name, "corrected": len(chosen), **counts, "notes": found.notes})
        return
    left = len(found.changes) - len(chosen)
    say(
        f"Corrected {counted(len(chosen), 'cell')} in {found.table.name}: {effect}."
        + f" Left {left:,} in conflict." * bool(left)
    )
    for note in found.notes:
        say(f"Note: {note}")


@corrections.command("list")
@click.argument("table", metavar="SCHEMA.TABLE")
@shared.json_option
@shared.workspace_option
def list_(table: str, as_json: bool) -> None:
    """Show who corrected what and when, and whether it still applies."""
    found = shared.existing_workspace().corrections(table)
    if as_json:
        shared.print_json({"corrections": [correction.spec() for correction in found]})
    elif not found:
        say(f"{table} has no corrections.")
    else:
        rows = [
            [c.batch.number, c.batch.at, c.batch.user, c.key, c.column, _shown(c.old), _shown(c.new), c.status]
            for c in found
        ]
        shared.say_table([["Batch", "When", "Who", "Row", "Column", "Old", "New", "Status"], *rows])


@corrections.command()
@click.argument("table", metavar="SCHEMA.TABLE")
@click.argument("batch", type=int, required=False)
@shared.workspace_option
def undo(table: str, batch: int | None) -> None:
    """Take back a batch of corrections, by default the latest."""
    undone = shared.existing_workspace().undo_corrections(table, batch)
    say(f"Undone. {undone.name} has a new version.")
    shared.say_notes(note for note in undone.notes if note.kind in ("corrected", "lapsed"))
