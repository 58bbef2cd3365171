"""`workbench profile` and `workbench suggest`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from workbench.cli import shared
from workbench.cli.shared import say
from workbench.core.words import counted, listing

if TYPE_CHECKING:
    from workbench.profiling.profile import Profile

_stored = click.option(
    "--stored", is_flag=True, help="Take a workspace table as it was imported, not as its source is now."
)


@click.command()
@click.argument("data")
@click.option("--out", type=Path, metavar="FILE", help="Write the report as one .html file.")
@click.option("--compare", metavar="DATA", help="Say what differs from another table.")
@click.option(
    "--since", metavar="VERSION", help="Say what differs from a workspace table's version, or from: previous."
)
@click.option("--brief", is_flag=True, help="Only each column's counts, statistics, histogram and common values.")
@shared.engine_option
@_stored
@shared.json_option
@shared.workspace_option
@shared.read_options
def profile(
    data: str,
    out: Path | None,
    compare: str | None,
    since: str | None,
    brief: bool,
    engine: str,
    stored: bool,
    as_json: bool,
    reading: dict[str, Any],
) -> None:
    """Say what is in DATA, and what looks wrong."""
    from workbench.targets.files import check_target

    if since and (compare or not shared.workspace_table(data)):
        raise click.UsageError("--since goes with a table of the workspace, and not with --compare.")
    if out:
        check_target(out, formats=(".html", ".htm"))
    found = _profile(data, reading, stored, brief, engine)
    before = _profile(compare, reading, stored, brief, engine) if compare else None
    before = shared.existing_workspace().profile(data, version=since) if since else before
    comparison = found.compare(before) if before else None
    if out:
        found.save(out, comparison=comparison)
    if as_json:
        shared.print_json(found.to_dict() | ({"comparison": comparison.to_dict()} if comparison else {}))
        return
    _report(found)
    if comparison:
        say(f"\n{comparison!r}")


def _profile(data: str, reading: dict[str, Any], stored: bool, brief: bool, engine: Any) -> Profile:
    from workbench.profiling.profile import profile
    from workbench.sources.read import read

    home = shared.workspace_table(data, engine := shared.engine_named(engine))
    if home and not (reading or engine):
        return home.profile(data, stored=stored, brief=brief)
    return profile(read(shared.opened(data, stored, engine), engine=engine, **reading), brief=brief)


def _report(found: Profile) -> None:
    from workbench.profiling.figures import shown

    size = [counted(found.table.rows, "row"), counted(len(found.columns), "column")]
    size += [counted(found.whole.duplicate_rows, "duplicate row")] if found.whole else []
    say(f"{found.table.name}: {', '.join(size)}")
    if found.whole and found.whole.keys:
        say(f"Candidate keys: {listing([' + '.join(key) for key in found.whole.keys])}")
    rows: list[list[object]] = [["Column", "Type", "Blank", "Unreadable", "Distinct", "Minimum", "Median", "Maximum"]]
    for c in found:
        ends = [shown(value, plain=bool(c.semantic)) for value in (c.min, c.quantiles.get("50%"), c.max)]
        kind = c.type + f" ({c.semantic})" * bool(c.semantic)
        rows.append(
            [c.name, kind, c.blank, c.unreadable, c.distinct, *(end[:19] + "…" * (len(end) > 19) for end in ends)]
        )
    say("")
    shared.say_table(rows)
    say("\nFindings, the most important first:" if found.findings else "\nNothing stands out.")
    for finding in found.findings:
        say(f"- {finding.message}")
    shared.say_notes(
        note for note in found.table.notes if not note.damage and note.kind not in ("unreadable", "undecided")
    )


@click.command()
@click.argument("data")
@click.option("--table", "tables", metavar="NAME=DATA", multiple=True, help="Another table that DATA may refer to.")
@_stored
@shared.json_option
@shared.workspace_option
@shared.read_options
def suggest(data: str, tables: tuple[str, ...], stored: bool, as_json: bool, reading: dict[str, Any]) -> None:
    """Print a rules file for DATA, with the evidence for each rule."""
    from workbench.profiling.suggestions import suggest
    from workbench.sources.read import read

    home, others = shared.workspace_table(data), dict(shared.other_table(given, stored) for given in tables)
    if home and not reading:
        found = home.suggest(data, others, stored=stored)
    else:
        found = suggest(read(shared.opened(data, stored), **reading), others)
    if as_json:
        shared.print_json({"suggestions": [suggestion.spec() for suggestion in found.details]})
        return
    click.echo(found.to_yaml().encode(), nl=False)  # a rules file is UTF-8, whatever the terminal's encoding
    for note in found.table.notes:
        say(f"Note: {note.message}", err=True)
