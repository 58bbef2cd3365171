"""`workbench check`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from workbench.cli import shared
from workbench.cli.shared import say
from workbench.core.words import counted, listing, percent

if TYPE_CHECKING:
    from workbench.rules.result import Result


@click.command()
@click.argument("data")
@shared.rules_option
@shared.tables_option
@click.option("--out", type=Path, metavar="FILE", help="Write the rows with their flags: .parquet, .csv or .xlsx.")
@click.option(
    "--rows",
    type=click.Choice(["all", "failing", "open", "waived", "new", "still", "fixed"]),
    default="all",
    help="Which rows go to --out.",
)
@click.option("--only", metavar="RULE_ID", help="Write to --out only this rule's failures, such as a query's rows.")
@click.option("--exact", is_flag=True, help="In CSV, leave untouched even text that a spreadsheet would run.")
@click.option("--stored", is_flag=True, help="Check a workspace table as it was imported, not as its source is now.")
@click.option("--timezone", default="", metavar="NAME", help="Decides what today is. By default UTC.")
@click.option("--since", default="", metavar="RUN|DATA", help="Compare with this recorded run, or with earlier data.")
@click.option("--only-new", is_flag=True, help="Let only new violations decide the statuses and the exit code.")
@shared.engine_option
@shared.json_option
@shared.workspace_option
@shared.read_options
def check(data: str, out: Path | None, rows: str, only: str | None, exact: bool, as_json: bool, **given: Any) -> int:
    """Check DATA: a file, a folder, a URL or a workspace table."""
    from workbench.targets.files import check_target

    if (only or rows != "all") and not out:
        raise click.UsageError("--only and --rows go with --out.")
    if out:
        check_target(out, [Path(given["rules_file"])] if given["rules_file"] else [])
    result = checked(data, **given)
    written = shared.with_progress(lambda: result.save(out, rows=rows, rule=only, exact=exact)) if out else []
    if as_json:
        shared.print_json(result.to_dict(written))
    else:
        report(result)
        shared.say_notes(written)
    return result.exit_code


def checked(
    data: str,
    rules_file: str | None,
    tables: tuple[str, ...],
    engine: Any,
    reading: dict[str, Any],
    stored: bool = False,
    timezone: str = "",
    since: str = "",
    only_new: bool = False,
    record: bool = True,
) -> Result:
    from workbench.rules.check import check as check_table
    from workbench.rules.files import RuleSet, load_rules
    from workbench.sources.options import ReadOptions
    from workbench.sources.read import locate, table_name

    home = shared.workspace_table(data, engine := shared.engine_named(engine))
    if rules_file:
        rules = load_rules(rules_file, table=data if home else table_name(locate(data)))
    else:
        rules = home.rulebook.applying(data) if home and (reading or since) else RuleSet()
    rules = replace(rules, read=rules.read.updated(ReadOptions.of(reading)))
    others = dict(shared.other_table(given, stored, engine) for given in tables)
    how: dict[str, Any] = {"timezone": timezone, "engine": engine}
    is_recorded = home and record and not (rules_file or reading or engine)
    if home and is_recorded and (not since or since.isdecimal()):
        return home.check(
            data, None, others, stored=stored, only_new=only_new, since=int(since) if since else None, **how
        )
    if since.isdecimal() or (only_new and not since):
        raise click.UsageError("This check is no recorded run, so give the data to compare it with: --since DATA.")

    def of(given: str) -> Result:
        if not home:
            return check_table(shared.opened(given, stored, engine), rules, others, **how)
        own = rules if rules_file or reading or since else None
        return home.check(given, own, others, stored=stored, record=False, **how)

    return of(data).compared_with(of(since), only_new=only_new) if since else of(data)


def report(result: Result) -> None:
    if not result.outcomes:
        say(f"workbench: {result.headline()} Give some with --rules FILE.", err=True)
        return
    specs = [outcome.spec() for outcome in result.outcomes]
    keys = shared.counts_among(specs)
    rows: list[list[object]] = [["Rule", "Status", *map(str.capitalize, keys), "Description"]]
    for o, spec in zip(result.outcomes, specs, strict=True):
        counts = [spec.get(key, "") if o.ran else "" for key in keys]
        rows.append([o.name, o.status, *counts, o.rule.wording[:70] + "…" * (len(o.rule.wording) > 70)])
    shared.say_table(rows)
    say("")
    for outcome in result.outcomes:
        if outcome.value is not None and outcome.failed:
            say(f"{outcome.name}: found {outcome.value}.")
        if bad := [group for group in outcome.groups if group.status != "valid"]:
            found = [f"{group.label} ({group.value or counted(group.failed, 'row')})" for group in bad]
            say(f"{outcome.name}: fails for {listing(found)}.")
        if outcome.message:
            say(f"{outcome.name}: {outcome.message}")
    shared.say_notes(result.notes)
    scores = [
        f"{name} {percent(score)}"
        for name, score in (("Row score", result.row_score), ("KPI", result.kpi))
        if score is not None
    ]
    say(f"{result.headline()}. {', '.join(scores)}{' (incomplete)' * (bool(scores) and not result.complete)}".rstrip())
