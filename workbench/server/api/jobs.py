"""The routes that start jobs, and those that follow them."""

from functools import partial
from typing import Any

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool

from workbench.connections.registry import FILES
from workbench.core.errors import NotFoundError, WorkbenchError
from workbench.core.jobs import part_of_job
from workbench.core.words import listing
from workbench.server.api import models
from workbench.server.api.common import EditorsHome, Home, JobName, Start, WaitSeconds, told, waited
from workbench.sources.table import Table
from workbench.workspace import jobs
from workbench.workspace.home import Workspace
from workbench.workspace.monitoring.facts import Checks
from workbench.workspace.monitoring.monitor import window_of
from workbench.workspace.monitoring.selection import Selection, fits

router = APIRouter(prefix="/jobs", tags=["Jobs"])
_FILTERS = {
    "fullTableName": "table", "checkName": "rule", "checkType": "check_type", "timeScale": "time_scale",
    "qualityDimension": "category", "checkCategory": "family", "checkTarget": "level",
}  # fmt: skip


def _selection(filters: models.TableFilters) -> Selection:
    given = filters.model_dump(exclude_none=True, exclude={"enabled", "columnNames"})
    (selection := Selection()).fill({_FILTERS.get(key, key): value for key, value in given.items()})
    return selection


def _about(selection: Selection) -> str:
    return ", ".join(f"{key} {value}" for key, value in selection.spec().items() if key != "kind") or "every table"


@router.post("/runchecks", response_model=models.ChecksJob)
async def run_checks(start: Start, asked: models.RunChecks) -> Any:
    """Checks each source as it is now. If no rule matches, or one cannot run, `execution_errors` is above zero."""
    selection = _selection(asked.check_search_filters)
    given = asked.time_window_filter or models.TimeWindow.model_validate({})
    window = window_of(
        given.daily_partitioning_recent_days, given.monthly_partitioning_recent_months, given.from_date, given.to_date
    )

    def work() -> dict[str, Any]:
        try:
            checks = start.home.monitoring.run_selection(
                selection, window=window, with_samples=bool(asked.collect_error_samples), only_new=bool(asked.only_new)
            )
        except WorkbenchError as error:  # a pipeline's test of the result must still find one
            raise jobs.FailedJobError(str(error), _checks_result(Checks([])) | {"message": str(error)}) from None
        return _checks_result(checks)

    return await start("run_checks", _about(selection), work)


def _checks_result(checks: Checks) -> dict[str, Any]:
    counts = checks.counts
    problems = [run.message for run in checks.runs if run.message]
    problems += [
        f"{o.name}: {o.message}" for run in checks.runs if run.result for o in run.result.outcomes if not o.ran
    ]
    problems += [note.message for run in checks.runs if run.result for note in run.result.notes if note.damage]
    return counts | {
        "highest_severity": checks.highest_severity,
        "executed_checks": checks.executed,
        "valid_results": counts["valid_results"] + counts["warnings"],
        "message": " ".join([checks.headline(), *problems[:3]]),
        "failed_rows": sum(run.failed_rows for run in checks.runs),
        "waived_rows": sum(run.waived_rows for run in checks.runs),
        "runs": {run.table: run.id for run in checks.runs},
    }


@router.post("/collectstatistics/table", response_model=models.StatisticsJob)
async def collect_statistics(start: Start, asked: models.CollectStatistics) -> Any:
    """Profiles each table as its source is now. The table's statistics route then has the figures."""
    home, selection = start.home, _selection(asked)
    entries = await run_in_threadpool(home.catalog.entries)
    entries = [entry for entry in entries if selection.takes_table(entry.name, entry.connection_name)]
    if not entries:
        raise NotFoundError(f"No table matches: {_about(selection)}.")

    def work() -> dict[str, Any]:
        columns = [column for entry in entries for column in home.profile(entry.name).to_dict()["columns"]]
        if lacking := [name for name in asked.columnNames or () if not fits(name, *(c["name"] for c in columns))]:
            raise WorkbenchError(f"There is no column {listing(lacking, 'or')}.")
        columns = [
            c for c in columns if not asked.columnNames or any(fits(name, c["name"]) for name in asked.columnNames)
        ]
        figures = [value for column in columns for key, value in column.items() if key != "name"]
        return {
            "executed_statistics_collectors": len(figures),
            "columns_analyzed": len(columns),
            "columns_successfully_analyzed": len(columns),
            "total_collectors_failed": 0,
            "total_collected_results": sum(value is not None for value in figures),
        }

    return await start("collect_statistics", _about(selection), work)


@router.post("/importtables", response_model=models.ImportJob)
@router.post("/importtables/table", response_model=models.ImportJob, name="import_table")
async def import_tables(start: Start, asked: models.ImportTables) -> Any:
    """From a connection. For the connection `files`, it reads again the tables that were imported by their paths."""
    wanted = await run_in_threadpool(_to_import, start.home, asked)

    def work() -> dict[str, Any]:
        specs = []
        for number, (name, bring) in enumerate(wanted.items()):
            with part_of_job(name, number, len(wanted)):
                specs.append(_spec(bring()))
        return {"source_table_specs": specs}

    return await start("import_tables", f"{asked.connectionName}: {listing(list(wanted))}", work)


def _to_import(home: Workspace, asked: models.ImportTables) -> dict[str, Any]:
    schema, names = asked.schemaName, asked.tableNames or []
    if asked.connectionName.lower() == FILES:
        own = (
            e.name
            for e in home.catalog.entries()
            if e.connection == FILES and e.name.lower().startswith(f"{schema.lower()}.")
        )
        known = {name.partition(".")[2]: name for name in own}
        if lacking := [name for name in names if not fits(name, *known)]:
            raise NotFoundError(f"No file has been imported as {schema}.{lacking[0]}.")
        found = {
            full: partial(home.current, full)
            for name, full in known.items()
            if not names or any(fits(n, name) for n in names)
        }
    else:
        planned = home.connections.plan(asked.connectionName, schema, names)
        found = {full: partial(home.import_table, place, full) for full, place in planned.items()}
    found = {
        name: bring
        for name, bring in found.items()
        if (asked.tableNameContains or "").lower() in name.lower().partition(".")[2]
    }
    if not found:
        raise NotFoundError(f"The schema {schema} of {asked.connectionName} has no such table.")
    return found


def _spec(table: Table) -> dict[str, Any]:
    schema, _, name = table.name.partition(".")
    columns = {column.name: {"type_snapshot": table.declared(column)} for column in table.columns}
    return {"schema_name": schema, "table_name": name, "columns": columns}


@router.get("/runchecks/{jobId}/wait", response_model=models.ChecksJob)
async def wait_for_checks(request: Request, home: Home, name: JobName, seconds: WaitSeconds = 120) -> Any:
    if (await run_in_threadpool(jobs.job, home, name)).type != "run_checks":
        raise NotFoundError(f"The job {name} runs no checks.")
    return await waited(request, home, name, seconds)


@router.get("/jobs")
def list_jobs(home: Home) -> dict[str, list[models.AnyJob]]:
    """The caller's latest or, for an admin, everybody's."""
    return {"jobs": [models.AnyJob(**told(job)) for job in jobs.jobs(home)]}


@router.get("/jobs/{jobId}", response_model=models.AnyJob)
def get_job(home: Home, name: JobName) -> Any:
    return told(jobs.job(home, name))


@router.get("/jobs/{jobId}/wait", response_model=models.AnyJob)
async def wait_for_job(request: Request, home: Home, name: JobName, seconds: WaitSeconds = 120) -> Any:
    return await waited(request, home, name, seconds)


@router.delete("/jobs/{jobId}", status_code=204)
def cancel_job(home: EditorsHome, name: JobName) -> None:
    jobs.cancel(home, name)
