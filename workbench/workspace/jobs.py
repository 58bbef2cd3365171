"""Work that was asked for over HTTP: a bounded queue, and a record that outlasts the server."""

from __future__ import annotations

import json
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from workbench.core.errors import BusyError, CancelledError, NotFoundError, WorkbenchError
from workbench.core.jobs import Job
from workbench.workspace.home import Workspace
from workbench.workspace.store import ADMIN, EDITOR

WORKERS, MOST_WAITING, KEPT_JOBS = 2, 100, 10_000
UNFINISHED = ("queued", "running", "cancel_requested")
_COLUMNS = "id, type, user, business_key, about, status, created, changed, error, result, claim, made_as"
_log = logging.getLogger(__name__)


class FailedJobError(WorkbenchError):
    """A job has failed, but has a result all the same."""

    def __init__(self, message: str, result: dict[str, Any]) -> None:
        super().__init__(message)
        self.result = result


@dataclass(frozen=True)
class JobRecord:
    id: int
    type: str
    user: str
    business_key: str
    about: str
    status: str
    created_at: str
    changed_at: str
    error: str
    result: dict[str, Any] | None


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def jobs(home: Workspace, wanted: str = "", most: int = 200) -> list[JobRecord]:
    """One's own or, for an admin, everybody's; the latest first. `wanted` is an ID or a business key."""
    store, mark, found = home.catalog.store, home.catalog.limits().mark, []
    query = (
        f"SELECT {_COLUMNS} FROM jobs WHERE (?1 OR (signed_in AND user = ?2)) "
        "AND (?3 = '' OR id = ?4 OR business_key = ?3) "
        "ORDER BY ?3 <> '' AND id = ?4 DESC, ?3 <> '' AND user = ?2 DESC, id DESC LIMIT ?5"
    )
    number = int(wanted) if wanted.isascii() and wanted.isdecimal() and len(wanted) < 18 else -1
    for *facts, result, claim, made_as in store.rows(
        query, store.may(ADMIN), home.user, wanted.encode(errors="replace").decode(), number, most
    ):
        job = JobRecord(*facts, json.loads(result or "null"))  # type: ignore[call-arg]
        if job.status in UNFINISHED and not store.is_held(claim):
            job = replace(job, status="failed", error="The server stopped before it was done.")
        found.append(job if mark in ("", made_as) else replace(job, error="", result=None))
    return found


def job(home: Workspace, wanted: str) -> JobRecord:
    for found in jobs(home, wanted, 1) if wanted else ():
        return found
    raise NotFoundError(f"There is no job {wanted}.")


def cancel(home: Workspace, wanted: str) -> None:
    """The server that has it sees this within a second. One that has ended stays as it is."""
    home.catalog.store.needs(EDITOR, "cancel jobs")
    home.catalog.store.rows(
        "UPDATE jobs SET status = iif(status = 'queued', 'cancelled', 'cancel_requested'), changed = ? "
        "WHERE id = ? AND status IN ('queued', 'running')",
        *(_now(), job(home, wanted).id),
    )


class Queue:
    def __init__(self, home: Workspace) -> None:
        self._store, self._claim = home.catalog.store, home.catalog.store.claim()
        self._pool, self._lock, self._ended = ThreadPoolExecutor(WORKERS), threading.Lock(), threading.Event()
        self._running: dict[int, Job] = {}
        self.futures: dict[int, Future[None]] = {}
        threading.Thread(target=self._pass_on_cancels, daemon=True).start()

    def submit(
        self, home: Workspace, kind: str, about: str, business_key: str, work: Callable[[], dict[str, Any]]
    ) -> int:
        home.catalog.store.needs(EDITOR, "start jobs")
        values = (
            kind,
            home.user,
            bool(home.catalog.store.account),
            business_key,
            about[:300],
            _now(),
            self._claim.id,
            home.catalog.limits().mark,
        )
        with self._lock:
            if len(self.futures) >= WORKERS + MOST_WAITING and self._waiting() >= MOST_WAITING:
                raise BusyError(f"{MOST_WAITING} jobs are waiting already. Try again later.")
            ((number,),) = self._store.rows(
                "INSERT INTO jobs (type, user, signed_in, business_key, about, created, changed, claim, made_as) "
                "VALUES (?, ?, ?, ?, ?, ?6, ?6, ?7, ?8) RETURNING id",
                *(value.encode(errors="replace").decode() if isinstance(value, str) else value for value in values),
            )
            self.futures[number] = future = self._pool.submit(self._run, number, work)
        future.add_done_callback(lambda _: self.futures.pop(number, None))
        return int(number)

    def _waiting(self) -> int:
        return int(
            self._store.rows("SELECT count(*) FROM jobs WHERE status = 'queued' AND claim = ?", self._claim.id)[0][0]
        )

    def _run(self, number: int, work: Callable[[], dict[str, Any]]) -> None:
        if not self._store.rows(
            "UPDATE jobs SET status = 'running', changed = ? WHERE id = ? AND status = 'queued' RETURNING 1",
            _now(),
            number,
        ):
            return
        status, message, result = "finished", "", None
        try:
            result = self._running.setdefault(number, Job()).run(work)
        except WorkbenchError as error:
            is_cancelled = isinstance(error, CancelledError) or self._running[number].cancelled
            status = "cancelled" if is_cancelled else "failed"
            message, result = str(error), getattr(error, "result", None)
        except Exception:
            _log.exception("Job %s crashed", number)
            status, message = "failed", "Something unexpected went wrong. The server's log has more."
        del self._running[number]
        values = status, _now(), message.encode(errors="replace").decode(), json.dumps(result), number
        self._store.rows("UPDATE jobs SET status = ?, changed = ?, error = ?, result = ? WHERE id = ?", *values)
        self._store.rows("DELETE FROM jobs WHERE id <= ?", number - KEPT_JOBS)

    def _pass_on_cancels(self) -> None:
        query = "SELECT id FROM jobs WHERE status = 'cancel_requested' AND claim = ?"
        while not self._ended.wait(0.25):
            with suppress(WorkbenchError, KeyError):
                for (number,) in self._store.rows(query, self._claim.id) if self._running else ():
                    self._running[number].cancel()

    def close(self) -> None:
        self._ended.set()
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._claim.end()
