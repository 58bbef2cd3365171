"""Incidents and workflows."""

from typing import Annotated, Any

from fastapi import APIRouter, Path, Query
from fastapi.concurrency import run_in_threadpool

from workbench.flows.run import RunError
from workbench.server.api import models
from workbench.server.api.common import EditorsHome, Home, Start
from workbench.workspace import running
from workbench.workspace.jobs import FailedJobError

router = APIRouter()
IncidentId = Annotated[int, Path(alias="incidentId")]
_NO_SETTINGS = models.RunWorkflow.model_validate({})


@router.get("/incidents", tags=["Incidents"])
def list_incidents(
    home: Home, status: models.IncidentStatus | None = None, table: Annotated[str, Query(max_length=500)] = ""
) -> dict[str, list[models.Incident]]:
    """The open ones first, and then the latest; at most 500."""
    return {"incidents": [models.Incident(**one.to_dict()) for one in home.monitoring.incidents(status or (), table)]}


@router.get("/incidents/{incidentId}", response_model=models.Incident, tags=["Incidents"])
def get_incident(home: Home, number: IncidentId) -> Any:
    return home.monitoring.incidents[number].to_dict()


@router.post("/incidents/{incidentId}", response_model=models.Incident, tags=["Incidents"])
def change_incident(home: EditorsHome, number: IncidentId, change: models.IncidentChange) -> Any:
    return home.monitoring.incidents.update(
        number, change.status or "", comment=change.comment, ticket=change.ticket
    ).to_dict()


@router.get("/workflows", tags=["Workflows"])
def list_workflows(home: Home) -> dict[str, list[str]]:
    return {"workflows": home.workflows.names()}


@router.get("/workflows/{name}/runs", tags=["Workflows"])
def list_workflow_runs(home: Home, name: str) -> dict[str, list[dict[str, Any]]]:
    return {"runs": [run.to_dict() for run in home.workflows.runs(home.workflows.read(name).name)]}


@router.post("/workflows/{name}/validate", response_model=models.Validation, tags=["Workflows"])
def validate_workflow(home: EditorsHome, name: str, asked: models.RunWorkflow = _NO_SETTINGS) -> Any:
    return running.validate(home.workflows.read(name), asked.configuration, asked.parameters, workspace=home).to_dict()


@router.post("/workflows/{name}/run", response_model=models.AnyJob, tags=["Workflows"])
async def run_workflow(start: Start, name: str, asked: models.RunWorkflow = _NO_SETTINGS) -> Any:
    """The result is as `workbench run --json` prints it. If the run fails, so does the job."""
    workflow = await run_in_threadpool(start.home.workflows.read, name)

    def work() -> dict[str, Any]:
        try:
            return running.run(workflow, asked.configuration, asked.parameters, workspace=start.home).to_dict()
        except RunError as error:
            raise FailedJobError(str(error), error.run.to_dict()) from None

    return await start("run_workflow", f"{workflow.name} {asked.configuration}".strip(), work)
