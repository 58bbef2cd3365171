"""The routes as one application, whose every error is JSON with a message."""

from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from workbench.core.errors import AccessError, BusyError, ConflictError, NotFoundError, WorkbenchError
from workbench.server.api import jobs, models, others, tables
from workbench.server.api.common import known_query
from workbench.workspace.jobs import Queue

_CODES = {AccessError: 403, NotFoundError: 404, ConflictError: 409, BusyError: 429, WorkbenchError: 400}
_REFUSALS = {
    400: "The request cannot be met as it is",
    401: "No key, or one that is not known",
    403: "Not for the key's role",
    404: "There is no such thing",
    409: "Somebody else changed it first",
    413: "The body is too large",
    422: "The request has the wrong shape",
    429: "The queue is full",
}
_health = APIRouter(tags=["Health"])


@_health.get("/ishealthy")
async def is_healthy() -> dict[str, str]:
    """The one route that needs no key."""
    return {"status": "OK"}


def _refusal(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        code, message = 422, " ".join(map(_fault, error.errors()[:10]))
    elif isinstance(error, HTTPException):
        return JSONResponse({"message": f"{error.detail}."}, error.status_code, error.headers)
    else:
        code, message = next(code for kind, code in _CODES.items() if isinstance(error, kind)), str(error)
    headers = {"Retry-After": "10"} if code == 429 else None
    return JSONResponse({"message": message[:4_000].encode(errors="replace").decode()}, code, headers)


def _fault(error: dict[str, Any]) -> str:
    name = ".".join(map(str, error["loc"][1:])) or "The body"
    if error["type"] == "json_invalid":
        return "The body is not JSON."
    if name.endswith("enabled") and error["type"] == "literal_error":
        return f"{name} is not supported as false, since only active rules run."
    return f"{name} is not supported." if error["type"] == "extra_forbidden" else f"{name}: {error['msg']}."


def application(queue: Queue) -> FastAPI:
    app = FastAPIOffline(
        title="workbench",
        version=version("workbench"),
        description="Send `Authorization: Bearer KEY`, with a key from the app's user menu or `workbench keys create`.",
        docs_url="/api/docs",
        redoc_url=None,
        openapi_url="/api/openapi.json",
        static_url="/api/docs/static",
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
        redirect_slashes=False,
    )
    refusals: dict[int | str, dict[str, Any]] = {
        code: {"model": models.Problem, "description": words} for code, words in _REFUSALS.items()
    }
    app.include_router(_health, prefix="/api")
    routes = [
        route for module in (jobs, tables, others) for route in module.router.routes if isinstance(route, APIRoute)
    ]
    for route in routes:
        route.response_model_exclude_none = True  # generated clients take a key that is left out, but no null
    for module in (jobs, tables, others):
        app.include_router(module.router, prefix="/api", responses=refusals, dependencies=[Depends(known_query)])
    for kind in (WorkbenchError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _refusal)
    operations = {one["operationId"]: one for path in app.openapi()["paths"].values() for one in path.values()}
    app.state.queue = queue
    app.state.queries = {
        route.endpoint: [p["name"] for p in operations[route.name].get("parameters", ()) if p["in"] == "query"]
        for route in routes
    }
    return app
