"""Progress and cancellation of slow work, which finds its job through a context variable."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import Context, ContextVar, copy_context
from itertools import count
from typing import Protocol, TypeVar

from workbench.core.errors import CancelledError

T = TypeVar("T")
R = TypeVar("R")
_current: ContextVar[Job | None] = ContextVar("job", default=None)
_running: set[Job] = set()
_ending = threading.Event()


class Interruptible(Protocol):
    def interrupt(self) -> None: ...


class Job:
    """Runs on one thread, and is watched and cancelled from another."""

    def __init__(self, label: str = "") -> None:
        self.label = label
        self.fraction: float | None = None
        self.cancelled = False
        self.part: tuple[str, int, int] | None = None
        self._queries: set[Interruptible] = set()

    def run(self, work: Callable[[], T]) -> T:
        token = _current.set(self)
        _running.add(self)
        try:
            self.cancelled |= _ending.is_set()
            checkpoint()
            return work()
        finally:
            _running.discard(self)
            _current.reset(token)

    def cancel(self) -> None:
        self.cancelled = True
        threading.Thread(target=self._interrupt, daemon=True).start()

    def _interrupt(self) -> None:
        """Again and again, since an engine forgets an interrupt that comes just before its query starts."""
        while queries := list(self._queries):
            for query in queries:
                with suppress(Exception):  # it may have just been closed
                    query.interrupt()
            time.sleep(0.1)


def two_at_a_time(work: Callable[[T], R], items: Iterable[T], ahead: int = 2) -> Iterator[R]:
    """What `work` makes of each, in their order. An engine uses every core for only a part of each query."""
    pool, coming = ThreadPoolExecutor(2), deque[Future[R]]()
    try:
        for item in items:
            coming.append(pool.submit(copy_context().run, work, item))
            if len(coming) > ahead:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def side_by_side(label: str, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """The same with progress, where one slow item must not hold up those after it."""
    done = count()

    def one(item: T) -> R:
        checkpoint(label, next(done) / len(items))
        return work(item)

    return list(map(one, items) if len(items) < 2 else two_at_a_time(one, items, len(items)))


def come_what_may(work: Callable[[], T]) -> T:
    """Outside the current job, so that no cancel stops it."""
    return Context().run(work)


def cancel_all() -> None:
    """For a process that is ending: also those that a thread is just about to start."""
    _ending.set()
    for job in list(_running):
        job.cancel()


def checkpoint(label: str = "", fraction: float | None = None) -> None:
    """Stop here if the job was cancelled; otherwise say how far it is."""
    if job := _current.get():
        if job.cancelled:
            raise CancelledError
        if label and job.part:
            name, done, parts = job.part
            job.label, job.fraction = f"{name}: {label}", (done + (fraction or 0)) / parts
        elif label:
            job.label, job.fraction = label, fraction


def report_progress(fraction: float) -> None:
    """Of whatever the job is doing now. Unlike `checkpoint`, it never stops the work."""
    if job := _current.get():
        job.fraction = (job.part[1] + fraction) / job.part[2] if job.part else fraction


@contextmanager
def part_of_job(name: str, done: int, parts: int) -> Iterator[None]:
    """Progress within the block counts as that of one of several parts."""
    job = _current.get() or Job()
    checkpoint(name, done / parts)
    outer, job.part = job.part, (name, done, parts)
    try:
        yield
    finally:
        job.part = outer


@contextmanager
def interruptible(query: Interruptible) -> Iterator[None]:
    job = _current.get() or Job()
    job._queries.add(query)
    try:
        checkpoint()
        yield
    finally:
        job._queries.discard(query)
