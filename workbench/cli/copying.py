"""`workbench copy` and `workbench verify`."""

from pathlib import Path
from typing import Any

import click

from workbench.cli import shared
from workbench.cli.shared import say
from workbench.core.errors import UnverifiedError


@click.command()
@click.argument("source")
@click.argument("target")
@click.option(
    "--mode", type=click.Choice(["create", "replace", "append", "refill"]),
    help="For a database's table. By default create, which refuses one that is there.",
)  # fmt: skip
@click.option("--no-verify", is_flag=True, help="Do not read the copy back.")
@click.option("--fault-tolerance", is_flag=True, help="Skip and log bad files and incompatible rows, and exit with 1.")
@click.option(
    "--log", metavar="FILE", help="The CSV for what is skipped. By default a new one in the workspace's Logs."
)
@shared.damage_option
@shared.json_option
@shared.workspace_option
@shared.read_options
def copy(
    source: str, target: str, mode: str | None, no_verify: bool, as_json: bool, reading: dict[str, Any], **more: Any
) -> int:
    """Copy a file, a folder or a table, and verify the copy before it takes the target's place."""
    from workbench.workspace import copying

    more |= {"mode": mode or "", "verify": not no_verify, "workspace": shared.workspace_folder(), **reading}
    try:
        facts = shared.with_progress(lambda: copying.copy(source, target, **more))
    except UnverifiedError as error:
        if not (facts := error.verification):
            raise
        say(f"workbench: {error}", err=True)
    if as_json:
        shared.print_json(facts.to_dict())
    elif not facts.difference:
        say("\n".join([*(f"Note: {note}" for note in facts.notes), repr(facts)]))
    return facts.exit_code


@click.command()
@click.argument("source")
@click.argument("target")
@click.option(
    "--key", "keys", metavar="COLUMN", multiple=True, help="What identifies a row. Give it once for each column."
)
@click.option("--bytes", "by_bytes", is_flag=True, help="Files must match byte for byte, and not only in their rows.")
@click.option("--out", type=Path, metavar="FILE", help="Write every row that differs: .parquet, .csv or .xlsx.")
@shared.json_option
@shared.workspace_option
@shared.read_options
def verify(
    source: str,
    target: str,
    keys: tuple[str, ...],
    by_bytes: bool,
    out: Path | None,
    as_json: bool,
    reading: dict[str, Any],
) -> int:
    """Compare two files, folders or tables. A difference exits with 4."""
    from workbench.targets.files import check_target
    from workbench.workspace import copying

    if out:
        check_target(out, [Path(source), Path(target)])
    folder, key = shared.workspace_folder(), [name for given in keys for name in given.split(",")]
    found = shared.with_progress(
        lambda: copying.verify(source, target, key, by_bytes=by_bytes, workspace=folder, **reading)
    )
    if out and (found.rows or not found.same):
        found.result.save(out)
    if as_json:
        shared.print_json(found.to_dict())
    else:
        _report(found.to_dict())
        say(found.headline())
    return found.exit_code


def _report(facts: dict[str, Any]) -> None:
    lines: list[list[object]] = [[f["status"], f["name"], ""] for f in facts.get("files", ()) if f["status"] != "same"]
    if "differences" in facts:
        lines = []
        for row in facts["differences"]:
            which = ", ".join(f"{name}={text or ''}" for name, text in (row.get("key") or row["row"]).items())
            cells = (f"{name}: {cell['source']!r} → {cell['target']!r}" for name, cell in row.get("cells", {}).items())
            lines.append([row["difference"], which[:100], "; ".join(cells)[:200]])
    if lines:
        shared.say_table(lines)
    if sum(facts.get(f"rows{word}", 0) for word in ("Changed", "Missing", "Extra")) > len(lines):
        say("These are the first of each sort. --out FILE writes them all.")
    for note in facts["notes"]:
        say(f"Note: {note}")
