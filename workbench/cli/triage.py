"""`workbench causes`, `workbench trace` and `workbench waivers`."""

from typing import Any

import click

from workbench.cli import shared
from workbench.cli.checking import checked
from workbench.cli.shared import say
from workbench.core.words import counted, listing


@click.command()
@click.argument("data")
@click.argument("rule_id")
@shared.rules_option
@shared.tables_option
@shared.engine_option
@shared.json_option
@shared.workspace_option
@shared.read_options
def causes(data: str, rule_id: str, as_json: bool, **given: Any) -> None:
    """Say where a rule's failures concentrate, and which rules fail with it. No run is recorded."""
    result = checked(data, record=False, **given)
    found, pairs = result.causes(rule_id), result.together(rule_id)
    if as_json:
        return shared.print_json({"causes": [c.spec() for c in found], "together": [pair.spec() for pair in pairs]})
    for line in (*(list(map(str, found)) or ["No value or date stands out among its failures"]), *pairs):
        say(f"{line}.")
    return None


@click.command()
@click.argument("workflow")
@click.argument("rule_id")
@click.option("--config", default="", metavar="NAME", help="A run configuration.")
@click.option("--trust", is_flag=True, help="Let its Python steps run.")
@shared.engine_option
@shared.json_option
@shared.workspace_option
def trace(workflow: str, rule_id: str, config: str, trust: bool, engine: str, as_json: bool) -> None:
    """Count a rule's failures after each step of WORKFLOW, and name the step that brings them in."""
    from workbench.workspace import running

    how: dict[str, Any] = {"workspace": shared.workspace_folder(), "trust": trust, "engine": engine or None}
    found = shared.with_progress(lambda: running.trace(workflow, rule_id, config, **how))
    if as_json:
        return shared.print_json(found.to_dict())
    rows = (
        [s.step, s.rows, *([""] * 3 if s.failed is None else [s.failed, s.waived, s.brought_in]), s.why_not]
        for s in found.stops
    )
    shared.say_table([["After", "Rows", "Failed", "Waived", "Brought in", ""], *rows])
    return say(f"\n{found.headline()}")


@click.group()
@shared.workspace_option
def waivers() -> None:
    """Accept a rule's failure in a row, and list or withdraw what is accepted."""


@waivers.command("add")
@click.argument("table", metavar="SCHEMA.TABLE")
@click.argument("rule_id")
@click.option("--key", metavar="VALUE", multiple=True, help="The row's key: one for each of its columns.")
@click.option("--row", "rows", type=int, metavar="N", multiple=True, help="Or a row's number in the stored table.")
@click.option("--reason", required=True, metavar="TEXT")
@click.option("--until", default="", metavar="DATE", help="The last day on which it holds.")
@click.option("--owner", default="", metavar="NAME", help="By default, you.")
@shared.workspace_option
def add(table: str, rule_id: str, key: tuple[str, ...], rows: tuple[int, ...], **about: str) -> None:
    """Waive a rule for a row, for as long as the cells that it reads stay the same."""
    made = shared.existing_workspace().triage.waive(table, rule_id, key=key or None, rows=rows or None, **about)
    say(f"Added {counted(len(made), 'waiver')}: {listing([waiver.id for waiver in made])}.")


@waivers.command("list")
@click.argument("table", metavar="SCHEMA.TABLE")
@shared.json_option
@shared.workspace_option
def list_(table: str, as_json: bool) -> None:
    """List a table's waivers, and whether each applies."""
    states = shared.existing_workspace().triage.waiver_states(table)
    if as_json:
        return shared.print_json({"waivers": [state.spec() for state in states]})
    rows = [[w.id, w.rule, state, w.cells(), w.owner, w.until, w.reason] for w, state, _ in states]
    head: list[object] = ["Waiver", "Rule", "State", "Row", "Owner", "Until", "Reason"]
    return shared.say_table([head, *rows]) if rows else say(f"{table} has no waiver.")


@waivers.command("remove")
@click.argument("table", metavar="SCHEMA.TABLE")
@click.argument("ids", metavar="WAIVER...", nargs=-1, required=True)
@shared.workspace_option
def remove(table: str, ids: tuple[str, ...]) -> None:
    """Withdraw waivers, by their IDs."""
    shared.existing_workspace().triage.withdraw(table, *ids)
    say(f"Withdrew {counted(len(ids), 'waiver')}.")
