"""The history of runs, which every process that shares the workspace sees."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from workbench.core.errors import FlowError, WorkbenchError
from workbench.flows.run import FAILED, IN_PROGRESS, Run
from workbench.workspace.catalog import Catalog
from workbench.workspace.monitoring.facts import DIED
from workbench.workspace.store import Store, Transaction

KEPT_RUNS = 100
Record = Callable[[Run, Transaction | None], None]


def history(catalog: Catalog, workflow: str, most: int = KEPT_RUNS) -> list[Run]:
    """The latest first. Of a run that could see more than this user may, there is only how it ended."""
    query = "SELECT run, claim, made_as FROM runs WHERE workflow = ? ORDER BY rowid DESC LIMIT ?"
    mark = catalog.limits().mark
    found = (
        (_run(catalog.store, text, claim), made_as)
        for text, claim, made_as in catalog.store.rows(query, workflow, most)
    )
    return [run if mark in ("", made_as) else _in_brief(run) for run, made_as in found]


def _in_brief(run: Run) -> Run:
    hidden = "Its details are not shown, since some tables are limited for your role."
    return Run(run.workflow, run.configuration, run.started_at, run.status, run.seconds, "", notes=[hidden])


def _run(store: Store, text: str, claim: str) -> Run:
    run = Run(**json.loads(text))
    if run.status == IN_PROGRESS and not store.is_held(claim):
        for (text,) in store.rows("SELECT run FROM runs WHERE claim = ?", claim):  # it may have just ended
            run = Run(**json.loads(text))
        if run.status == IN_PROGRESS:
            return replace(run, status=FAILED, highest_severity="error", message=DIED)
    return run


@contextmanager
def recording(catalog: Catalog, workflow: str, run: Run) -> Iterator[Record]:
    """Gives what records how the run ended. Two runs of one configuration never overlap."""
    store = catalog.store

    def record(ended: Run, within: Transaction | None) -> None:
        query, values = "UPDATE runs SET run = ? WHERE claim = ?", (json.dumps(ended.to_dict()), claim.id)
        if within:
            within.execute(query, values)
        else:
            with suppress(WorkbenchError):  # on a full disk, a run without its record shows as failed
                store.rows(query, *values)

    with store.claim() as claim:
        with store.transaction() as transaction:
            for other in history(catalog, workflow):
                if other.status == IN_PROGRESS and other.configuration == run.configuration:
                    raise FlowError(f"{run.workflow} has been running since {other.started_at}. Wait for it to end.")
            transaction.execute(
                "INSERT INTO runs VALUES (?, ?, ?, ?)",
                [workflow, json.dumps(run.to_dict()), claim.id, catalog.limits().mark],
            )
            recent = "SELECT rowid FROM runs WHERE workflow = ?1 ORDER BY rowid DESC LIMIT ?2"
            transaction.execute(
                f"DELETE FROM runs WHERE workflow = ?1 AND rowid NOT IN ({recent})", [workflow, KEPT_RUNS]
            )
        yield record
