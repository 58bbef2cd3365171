"""The history of runs, which every process that shares the workspace sees."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from workbench.core.errors import FlowError, WorkbenchError
from workbench.flows.run import FAILED, IN_PROGRESS, Run
from workbench.workspace.store import Store, Transaction

KEPT_RUNS = 100
Record = Callable[[Run, Transaction | None], None]


def history(store: Store, workflow: str, most: int = KEPT_RUNS) -> list[Run]:
    """The latest first."""
    query = "SELECT run, claim FROM runs WHERE workflow = ? ORDER BY rowid DESC LIMIT ?"
    return [_run(store, text, claim) for text, claim in store.rows(query, workflow, most)]


def _run(store: Store, text: str, claim: str) -> Run:
    run = Run(**json.loads(text))
    if run.status == IN_PROGRESS and not store.is_held(claim):
        for (text,) in store.rows("SELECT run FROM runs WHERE claim = ?", claim):  # it may have just ended
            run = Run(**json.loads(text))
        if run.status == IN_PROGRESS:
            return replace(run, status=FAILED, highest_severity="error", message="It ended before it was done.")
    return run


@contextmanager
def recording(store: Store, workflow: str, run: Run) -> Iterator[Record]:
    """Gives what records how the run ended. Two runs of one configuration never overlap."""

    def record(ended: Run, within: Transaction | None) -> None:
        query, values = "UPDATE runs SET run = ? WHERE claim = ?", (json.dumps(ended.to_dict()), claim.id)
        if within:
            within.execute(query, values)
        else:
            with suppress(WorkbenchError):  # on a full disk, a run without its record shows as failed
                store.rows(query, *values)

    with store.claim() as claim:
        with store.transaction() as transaction:
            for other in history(store, workflow):
                if other.status == IN_PROGRESS and other.configuration == run.configuration:
                    raise FlowError(f"{run.workflow} has been running since {other.started_at}. Wait for it to end.")
            transaction.execute("INSERT INTO runs VALUES (?, ?, ?)", [workflow, json.dumps(run.to_dict()), claim.id])
            recent = "SELECT rowid FROM runs WHERE workflow = ?1 ORDER BY rowid DESC LIMIT ?2"
            transaction.execute(
                f"DELETE FROM runs WHERE workflow = ?1 AND rowid NOT IN ({recent})", [workflow, KEPT_RUNS]
            )
        yield record
