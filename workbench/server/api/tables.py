"""A table's status, rules, runs and failing rows."""

from typing import Annotated, Any

from fastapi import APIRouter, Path, Query

from workbench.core.errors import NotFoundError, RuleError
from workbench.rules.browse import Browser, Selection
from workbench.rules.files import from_spec
from workbench.rules.result import Result
from workbench.server.api import models
from workbench.server.api.common import TABLE, EditorsHome, Home, Table
from workbench.workspace.catalog import Entry
from workbench.workspace.checking import cannot_run_notes
from workbench.workspace.home import Workspace

router = APIRouter(tags=["Tables"])
RuleId = Annotated[str, Path(alias="ruleId")]
TimeScale = Annotated[models.TimeScale, Path(alias="timeScale")]


@router.get("/tables")
def list_tables(home: Home) -> dict[str, list[models.TableEntry]]:
    def told(entry: Entry) -> models.TableEntry:
        schema, _, name = entry.name.partition(".")
        place = {"connection_name": entry.connection_name, "schema_name": schema, "table_name": name}
        return models.TableEntry(**place, rows=entry.rows, stored_at=entry.stored_at)

    return {"tables": list(map(told, home.catalog.entries()))}


@router.get(f"{TABLE}/status", response_model=models.TableStatus)
def table_status(
    home: Home,
    entry: Table,
    months: Annotated[int, Query(ge=0, le=1_200)] = 1,
    since: Annotated[str, Query(description="A date or a time, as in ISO 8601.")] = "",
    profiling: bool = False,
    monitoring: bool = True,
    partitioned: bool = True,
    group: Annotated[str, Query(alias="dataGroup", max_length=500)] = "",
    rule: Annotated[str, Query(alias="checkName", max_length=500)] = "",
    family: Annotated[str, Query(alias="category", max_length=500)] = "",
    category: Annotated[str, Query(alias="qualityDimension", max_length=500)] = "",
) -> Any:
    """From the recorded runs. Here `valid_results` does not include the warnings."""
    types = {"profiling": profiling, "monitoring": monitoring, "partitioned": partitioned}
    only = {"group": group, "rule": rule, "family": family, "category": category}
    return home.status(entry.name, months=months, since=since, **types, **only)


@router.get(f"{TABLE}/profiling/errorsamples", response_model=list[models.ErrorSamples])
def profiling_error_samples(home: Home, entry: Table) -> Any:
    return home.monitoring.samples(entry.name, "profiling")


@router.get(TABLE + "/monitoring/{timeScale}/errorsamples", response_model=list[models.ErrorSamples])
def monitoring_error_samples(home: Home, entry: Table, scale: TimeScale) -> Any:
    """For each check, those of the last run that was asked to collect them."""
    return home.monitoring.samples(entry.name, "monitoring", scale)


@router.get(TABLE + "/partitioned/{timeScale}/errorsamples", response_model=list[models.ErrorSamples])
def partitioned_error_samples(home: Home, entry: Table, scale: TimeScale) -> Any:
    return home.monitoring.samples(entry.name, "partitioned", scale)


@router.get(f"{TABLE}/statistics")
def statistics(home: Home, entry: Table) -> dict[str, Any]:
    """The profile of the stored table."""
    return home.profile(entry.name, stored=True).to_dict()


@router.get(f"{TABLE}/runs")
def list_runs(home: Home, entry: Table) -> dict[str, list[dict[str, Any]]]:
    return {"runs": [run.to_dict() for run in home.monitoring.runs(entry.name)]}


@router.get(f"{TABLE}/failingrows", response_model=models.FailingRows)
def failing_rows(
    home: Home,
    entry: Table,
    rule: Annotated[str, Query(description="Only the rows that fail this rule.")] = "",
    run: Annotated[int | None, Query(description="By default the last that kept its rows.")] = None,
    offset: Annotated[int, Query(ge=0, le=2**32)] = 0,
    limit: Annotated[int, Query(ge=1, le=1_000)] = 100,
) -> Any:
    """A page of a recent run's failing rows, each with every reason."""
    if rule and run is None:
        _rule(home, entry.name, rule)
    runs = (
        r
        for r in home.monitoring.runs(entry.name)
        if r.id == run or (run is None and r.has_rows and (not rule or rule.lower() in map(str.lower, r.rule_ids)))
    )
    if (found := next(runs, None)) is None:
        raise NotFoundError(f"{entry.name} has no such run with its rows. Run its checks first.")
    result, selection = home.monitoring.result(found.id), Selection(rule_ids=(rule,) * bool(rule), violations="any")
    if rule and (
        own := result.failures(rule)
        if result.outcomes_of(rule)[0].found and not result.outcomes_of(rule)[0].failing
        else None
    ):
        result, selection = Result(own, (), (), result.clock), Selection()  # a query's own rows
    browser = Browser(result, selection)
    page = browser.page(offset, limit) if offset < len(browser.selected) else None

    def violation(row: int, number: int, message: str) -> dict[str, Any]:
        outcome = result.outcomes[number]
        said = {"message": message or outcome.rule.wording, "waived": row in outcome.waivers}
        return {"rule_id": outcome.rule.id, "columns": outcome.marked, **said}

    rows = [
        {"row": row + 1, "cells": cells, "violations": [violation(row, *one) for one in violations]}
        for row, cells, violations in (
            zip(page.rows, zip(*page.cells, strict=True), page.violations, strict=True) if page else ()
        )
    ]
    return {
        "run": found.id,
        "total": len(browser.selected),
        "offset": offset,
        "columns": result.table.names,
        "rows": rows,
    }


def _specs(rules: list[Any]) -> dict[str, Any]:
    return {"rules": [rule.spec() for rule in rules]}


@router.get(f"{TABLE}/rules", response_model=models.Rules, tags=["Rules"])
def list_rules(home: Home, entry: Table) -> Any:
    return _specs(home.rules(entry.name))


@router.post(f"{TABLE}/rules", response_model=models.AddedRules, tags=["Rules"])
def add_rules(home: EditorsHome, entry: Table, given: models.Rules, replace: bool = False) -> Any:
    """All of them or none. They come back with their IDs."""
    added = home.add_rules(entry.name, from_spec(given.model_dump(exclude_none=True)), replace=replace)
    return _specs(added) | {"notes": cannot_run_notes(home, entry.name)}


def _rule(home: Workspace, table: str, rule_id: str) -> Any:
    for rule in home.rules(table):
        if rule.id.lower() == rule_id.lower():
            return rule
    raise NotFoundError(f"{table} has no rule {rule_id}.")


@router.put(TABLE + "/rules/{ruleId}", response_model=models.Rule, tags=["Rules"])
def replace_rule(home: EditorsHome, entry: Table, rule_id: RuleId, given: models.Rule) -> Any:
    known = _rule(home, entry.name, rule_id)
    if (given.id or rule_id).lower() != rule_id.lower():
        raise RuleError(f"A rule keeps its ID, so {rule_id} cannot become {given.id}.")
    spec = given.model_dump(exclude_none=True) | {"id": known.id}
    return home.add_rules(entry.name, from_spec([spec]), replace=True)[0].spec()


@router.delete(TABLE + "/rules/{ruleId}", status_code=204, tags=["Rules"])
def delete_rule(home: EditorsHome, entry: Table, rule_id: RuleId) -> None:
    home.delete_rule(entry.name, _rule(home, entry.name, rule_id).id)
