"""Options and output that several commands have."""

from __future__ import annotations

import json
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from workbench.connections.registry import Connections, default_folder
from workbench.core.errors import WorkspaceError
from workbench.core.jobs import Job
from workbench.workspace.names import looks_like_table_name

if TYPE_CHECKING:
    from workbench.core.table import Note
    from workbench.workspace.home import Workspace

T = TypeVar("T")
COULD_NOT = 4
Command = Callable[..., Any]


def _remember_folder(context: click.Context, _: click.Parameter, folder: str | None) -> None:
    if folder:
        context.meta["workspace"] = folder


workspace_option = click.option(
    "--workspace", metavar="DIR", expose_value=False, callback=_remember_folder,
    help="The workspace. By default $WORKBENCH_HOME, or else ./workbench-home.",
)  # fmt: skip
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
rules_option = click.option(
    "--rules", "rules_file", metavar="FILE", help="YAML or a rule CSV. By default a workspace table's own."
)
tables_option = click.option(
    "--table", "tables", metavar="NAME=DATA", multiple=True, help="Another table that the rules may read."
)
damage_option = click.option(
    "--damage-staged-copy",
    is_flag=True,
    help="Rehearse a failure: spoil the staged copy, for the verification to find.",
)


def workspace_folder() -> Path:
    return Path(click.get_current_context().meta.get("workspace") or default_folder())


def connections() -> Connections:
    return Connections(workspace_folder())


def workspace() -> Workspace:
    """It is made if it is not there."""
    from workbench.workspace.home import Workspace

    return Workspace(workspace_folder())


def existing_workspace() -> Workspace:
    """For commands that must not leave a new workspace behind."""
    from workbench.workspace.store import is_workspace

    if not is_workspace(folder := workspace_folder()):
        raise WorkspaceError(f"There is no workspace at {folder}. Give its folder with --workspace, or import a table.")
    return workspace()


def workspace_table(data: str, engine: Any = None) -> Workspace | None:
    """The workspace, if DATA names one of its tables. A file of that name comes first, and a cluster's table last."""
    if os.path.exists(data) or not looks_like_table_name(data):  # noqa: PTH110
        return None
    from workbench.core.formats import SUFFIXES
    from workbench.workspace.store import is_workspace

    if (engine or data.lower().endswith(SUFFIXES)) and not (
        is_workspace(workspace_folder()) and existing_workspace().has(data)
    ):
        return None
    home = existing_workspace()
    home.catalog.entry(data)
    return home


def other_table(given: str, stored: bool, engine: Any = None) -> tuple[str, object]:
    name, _, data = given.partition("=")
    if not (name and data):
        raise click.UsageError(f"--table takes NAME=DATA, as in customers=customers.csv, not {given}.")
    return name, opened(data, stored, engine)


def opened(data: str, stored: bool, engine: Any = None) -> object:
    """A workspace's table, a place in one of its connections, or else DATA as it was given."""
    if not (home := workspace_table(data, engine)) and engine:
        from workbench.sources.cluster import CATALOG, CLUSTER_PATH

        if data.startswith(CATALOG) or CLUSTER_PATH.match(data):
            return data
    return connections().place(data) if home is None else home.table(data) if stored else home.current(data)


def engine_named(given: str) -> Any:
    return connections().engine(given) if given else None


engine_option = click.option(
    "--engine", default="", metavar="URL", help="Run on Spark: sc://host:port, or a connection's name."
)
_READ_OPTIONS = [
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook, by name or number."),
    click.option("--header-row", metavar="N", help="The line or sheet row that names the columns; 0 for none."),
    click.option("--skip-footer", metavar="N", help="Rows to leave out at the end."),
    click.option("--encoding", metavar="NAME", help="Such as utf-8 or cp1251."),
    click.option("--separator", metavar="SIGN", help="One character, or comma, semicolon, tab or pipe."),
    click.option("--date-format", metavar="PATTERN", help="For all columns, such as dd/MM/yyyy."),
    click.option("--decimal-mark", metavar="SIGN", help="For all columns: . or ,"),
    click.option("--blank", "blanks", metavar="WORD", multiple=True, help="A word that means blank, in all columns."),
    click.option("--column", "columns", metavar="NAME.KEY=VALUE", multiple=True,
                 help="One column's type, date_format, decimal_mark or blanks, as in due.date_format=dd/MM/yyyy."),
]  # fmt: skip


def read_options(command: Command) -> Command:
    """Adds the settings for reading a file, and hands them over as `reading`, shaped like a `read:` block."""

    @wraps(command)
    def with_reading(**options: Any) -> Any:
        keys = ("sheet", "header_row", "skip_footer", "encoding", "separator", "date_format", "decimal_mark", "blanks")
        reading = {key: value for key in keys if (value := options.pop(key))}
        for given in options.pop("columns"):
            if not (found := re.fullmatch(r"(?s)(.+?)\.(\w+)=(.*)", given)):
                raise click.UsageError(f"--column takes NAME.KEY=VALUE, as in zip.type=text, not {given}.")
            settings = reading.setdefault("columns", {}).setdefault(found[1], {})
            settings[found[2]] = [*settings.get("blanks", []), found[3]] if found[2] == "blanks" else found[3]
        return command(reading=reading, **options)

    for option in reversed(_READ_OPTIONS):
        with_reading = option(with_reading)
    return with_reading


def settings_argument(command: Command) -> Command:
    """KEY=VALUE pairs, handed over as `settings`, and --replace. A key that is given twice has a list."""

    def pairs(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, object]:
        found: dict[str, list[str]] = {}
        for key, sign, value in (text.partition("=") for text in given):
            if not sign or key == "replace":
                raise click.UsageError("Each setting is KEY=VALUE.")
            found.setdefault(key, []).append(value)
        return {key: values if values[1:] else values[0] for key, values in found.items()}

    command = click.option("--replace", is_flag=True, help="Overwrite one of that name.")(command)
    return click.argument("settings", metavar="[KEY=VALUE]...", nargs=-1, callback=pairs)(command)


def with_progress(work: Callable[[], T]) -> T:
    """On a terminal, slow work shows how far it is, on a line that goes when it ends."""
    if not sys.stderr.isatty():
        return work()
    job, ended = Job(), threading.Event()

    def show() -> None:
        while not ended.wait(0.5):
            share = "" if job.fraction is None else f" {job.fraction:.0%}"
            click.echo(f"\r\x1b[K{ascii(job.label)[1:-1][:60]}…{share}", nl=False, err=True)
        click.echo("\r\x1b[K", nl=False, err=True)

    (watcher := threading.Thread(target=show)).start()
    try:
        return job.run(work)
    finally:
        ended.set()
        watcher.join()


def say(text: str, *, err: bool = False) -> None:
    """Names and cells can hold control characters, which must not reach a terminal."""
    click.echo(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text), err=err)


def say_notes(notes: Iterable[Note]) -> None:
    for note in notes:
        say(f"Note: {note.message}")


def say_table(rows: Sequence[Sequence[object]]) -> None:
    """Aligned columns, the first row a heading. Numbers go to the right."""
    cells = [[f"{cell:,}" if isinstance(cell, int) else " ".join(str(cell).split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    numeric = [any(isinstance(cell, int) for cell in column) for column in zip(*rows, strict=True)]
    for row in cells:
        padded = (c.rjust(w) if right else c.ljust(w) for c, w, right in zip(row, widths, numeric, strict=True))
        say("  ".join(padded).rstrip())


def counts_among(rules: Sequence[dict[str, Any]]) -> list[str]:
    """The counts that are worth a column."""
    waived, news = any(rule.get("waived") for rule in rules), any("new" in rule for rule in rules)
    return ["passed", "failed", *["waived"] * waived, *["new", "fixed"] * news, "blank", "filtered"]


def print_json(value: object) -> None:
    click.echo(json.dumps(value))
