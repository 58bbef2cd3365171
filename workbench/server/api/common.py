"""What every route is given: the caller's view of the workspace, and the table or the job that it names."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any

from fastapi import Depends, Path, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPBearer

from workbench.core.errors import NotFoundError, WorkbenchError
from workbench.workspace import jobs
from workbench.workspace.catalog import Entry
from workbench.workspace.home import Workspace
from workbench.workspace.store import EDITOR

TABLE = "/connections/{connection}/schemas/{schema}/tables/{table}"
LONGEST_WAIT = 3_600
_BEARER = HTTPBearer(auto_error=False, description="A personal API key.")  # it has been checked before any route


async def _home(request: Request, _: Annotated[object, Depends(_BEARER)]) -> Workspace:
    home: Workspace = request.scope["home"]
    return home


Home = Annotated[Workspace, Depends(_home)]


def _editors_home(home: Home) -> Workspace:
    """Before the request is looked at, so that a viewer learns nothing from how it is refused."""
    home.catalog.store.needs(EDITOR)
    return home


EditorsHome = Annotated[Workspace, Depends(_editors_home)]


def _table(home: Home, connection: str, schema_name: Annotated[str, Path(alias="schema")], table: str) -> Entry:
    entry = home.catalog.entry(f"{schema_name}.{table}")
    if (own := entry.connection_name) != connection.lower():
        raise NotFoundError(f"{entry.name} is a table of the connection {own}, and not of {connection}.")
    return entry


Table = Annotated[Entry, Depends(_table)]
JobName = Annotated[str, Path(alias="jobId", description="Its number, or its business key.")]
WaitSeconds = Annotated[
    float,
    Query(alias="waitTimeout", ge=0, allow_inf_nan=False, description="In seconds. It ends the wait, not the job."),
]


async def known_query(request: Request) -> None:
    known = request.app.state.queries.get(request.scope["endpoint"], ())
    if unknown := [name for name in request.query_params if name not in known]:
        raise WorkbenchError(f"{unknown[0]} is not supported here." + f" It takes {', '.join(known)}." * bool(known))


def told(job: jobs.JobRecord) -> dict[str, Any]:
    return {
        "jobId": {"jobId": job.id, "createdAt": job.created_at, "jobBusinessKey": job.business_key or None},
        "jobType": job.type,
        "status": job.status,
        "statusChangedAt": job.changed_at,
        "errorMessage": job.error or None,
        "result": job.result,
    }


async def waited(request: Request, home: Workspace, name: str, seconds: float) -> dict[str, Any]:
    """No thread is held meanwhile, so that many can wait."""
    loop, queue = asyncio.get_running_loop(), request.app.state.queue
    until = loop.time() + min(seconds, LONGEST_WAIT)
    while (job := await run_in_threadpool(jobs.job, home, name)).status in jobs.UNFINISHED and (
        left := until - loop.time()
    ) > 0:
        ended = asyncio.Event()
        if future := queue.futures.get(job.id):
            future.add_done_callback(lambda _, ended=ended: loop.is_closed() or loop.call_soon_threadsafe(ended.set))
        with suppress(TimeoutError):
            await asyncio.wait_for(ended.wait(), min(left, 2 if future else 0.2))
        name = str(job.id)
    return told(job)


class Starting:
    """How a job is asked for."""

    def __init__(
        self,
        request: Request,
        home: EditorsHome,
        wait: bool = True,
        seconds: WaitSeconds = 120,
        business_key: Annotated[str, Query(alias="jobBusinessKey", max_length=200)] = "",
    ) -> None:
        if business_key.isdecimal() or "/" in business_key:  # it would be taken for another job's number
            raise WorkbenchError(
                f"A jobBusinessKey has no / and is not just digits. Use build-{business_key.replace('/', '-')}."
            )
        self._request, self.home, self._seconds, self._key = request, home, seconds * wait, business_key

    async def __call__(self, kind: str, about: str, work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        number = await run_in_threadpool(self._request.app.state.queue.submit, self.home, kind, about, self._key, work)
        return await waited(self._request, self.home, str(number), self._seconds)


Start = Annotated[Starting, Depends()]
