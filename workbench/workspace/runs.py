"""The history of runs, which every process that shares the workspace sees."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from workbench.core.errors import FlowError, WorkbenchError
from workbench.flows.run import FAILED, IN_PROGRESS, Run
from workbench.workspace.store import Store

KEPT_RUNS = 100
BEAT_SECONDS, SILENT_SECONDS = 3, 30
"""A run in progress says so this often. One that has not for this long has died."""


def history(store: Store, workflow: str, most: int = KEPT_RUNS) -> list[Run]:
    """The latest first."""
    query = "SELECT run, alive FROM runs WHERE workflow = ? ORDER BY rowid DESC LIMIT ?"
    return [_run(text, alive) for text, alive in store.rows(query, workflow, most)]


def _run(text: str, alive: float) -> Run:
    run = Run(**json.loads(text))
    died = run.status == IN_PROGRESS and alive < time.time() - SILENT_SECONDS
    return (
        replace(run, status=FAILED, highest_severity="error", message="Its process ended before it did.")
        if died
        else run
    )


@contextmanager
def recording(store: Store, workflow: str, run: Run) -> Iterator[list[Run]]:
    """The block puts what came of the run in the list. Two runs of one configuration never overlap."""
    with store.transaction() as transaction:
        for text, alive in transaction.execute("SELECT run, alive FROM runs WHERE workflow = ?", [workflow]).fetchall():
            if (other := _run(text, alive)).status == IN_PROGRESS and other.configuration == run.configuration:
                raise FlowError(f"{run.workflow} has been running since {other.started_at}. Wait for that run to end.")
        values = [workflow, json.dumps(run.to_dict()), time.time()]
        number = transaction.execute("INSERT INTO runs VALUES (?, ?, ?)", values).lastrowid
        recent = "SELECT rowid FROM runs WHERE workflow = ?1 ORDER BY rowid DESC LIMIT ?2"
        transaction.execute(f"DELETE FROM runs WHERE workflow = ?1 AND rowid NOT IN ({recent})", [workflow, KEPT_RUNS])
    ended, outcome = threading.Event(), [replace(run, status=FAILED, highest_severity="error", message="Interrupted.")]

    def beat() -> None:
        while not ended.wait(BEAT_SECONDS):
            with suppress(WorkbenchError):
                store.rows("UPDATE runs SET alive = ? WHERE rowid = ?", time.time(), number)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield outcome
    finally:
        ended.set()
        store.rows("UPDATE runs SET run = ? WHERE rowid = ?", json.dumps(outcome[-1].to_dict()), number)
