"""Each feature over HTTP, on a server that has just started."""

import os
from functools import partial

from features.bench import TABLE, slowest

ROUTE = "/connections/files/schemas/files/tables/tickets"
LISTS = (
    f"{ROUTE}/status", f"{ROUTE}/runs", f"{ROUTE}/rules", f"{ROUTE}/monitoring/daily/errorsamples", "/tables", "/jobs/jobs",
    "/incidents", "/workflows", "/workflows/flow/runs",
)  # fmt: skip


def features(bench):
    with bench.served() as (_, api):

        def job(path, body=None):
            assert (found := api.post(path, body, waitTimeout=600))["status"] == "finished", found

        def change_a_rule():
            rule = {"id": "rows", "kind": "row_count", "min": 1}
            changes = (
                ("POST", f"{ROUTE}/rules", {"rules": [rule]}), ("PUT", f"{ROUTE}/rules/rows", rule | {"min": 2}),
                ("DELETE", f"{ROUTE}/rules/rows"),
            )  # fmt: skip
            return slowest(lambda change=change: api.send(*change).raise_for_status() for change in changes)

        yield "recorded run, with samples", lambda: api.check(TABLE, samples=True, waitTimeout=600)
        yield "100 failing rows", lambda: api.get(f"{ROUTE}/failingrows")
        yield "add, edit or delete a rule", change_a_rule
        other = {"connection": "files", "fullTableName": "other.tickets"}  # or the app would find its profile ready
        yield "profile", lambda: job("/jobs/collectstatistics/table", other)
        yield "validate", lambda: api.post("/workflows/flow/validate")
        yield "workflow", lambda: job("/workflows/flow/run")
        os.utime(bench.data)  # or there would be nothing to read again
        yield "import", lambda: job("/jobs/importtables", {"connectionName": "files", "schemaName": "other"})
        yield "lists and status, the slowest", lambda: slowest(partial(api.get, path) for path in LISTS)
    bench.home.current(TABLE)  # reads the touched file again, which is no part of a run in the app
