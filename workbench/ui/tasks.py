"""Slow work, off the page's thread, and what the page is told about it."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import panel as pn
import param

from workbench.core.errors import CancelledError, WorkbenchError
from workbench.core.jobs import Job

T = TypeVar("T")
SHOWN_AFTER_SECONDS = 0.4
_log = logging.getLogger(__name__)


def soon(work: Callable[[], Any]) -> None:
    """Runs a function, or starts a coroutine function, for the current page."""
    pn.state.execute(work)


@dataclass(frozen=True, eq=False)
class Notice:
    level: str
    text: str
    undo: Callable[[], object] | None = None


class Tasks(param.Parameterized):
    progress = param.Parameter(None, doc="The label and the fraction done of the newest slow job, if there is one.")
    notice = param.Parameter(None)

    def __init__(self) -> None:
        super().__init__()
        self._running: dict[Job, tuple[str, float]] = {}

    @asynccontextmanager
    async def job(self, label: str, slot: str = "") -> AsyncIterator[Job]:
        """A job in a `slot` cancels the one before it there. One with no label is never shown."""
        if slot:
            self.cancel(slot)
        job = Job(label)
        self._running[job] = slot, time.monotonic() + SHOWN_AFTER_SECONDS if label else float("inf")
        watcher = asyncio.ensure_future(self._watch())
        try:
            yield job
        finally:
            watcher.cancel()
            del self._running[job]
            self._publish()

    async def run(self, label: str, work: Callable[[], T], slot: str = "") -> T:
        async with self.job(label, slot) as job:
            result = await asyncio.to_thread(job.run, work)
        if slot and job.cancelled:  # too late to stop it, but its answer is no longer wanted
            raise CancelledError
        return result

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(0.2)
            self._publish()

    def _publish(self) -> None:
        slow = [job for job, (_, shown) in self._running.items() if shown < time.monotonic() and not job.cancelled]
        self.progress = (slow[-1].label, slow[-1].fraction) if slow else None

    def cancel(self, slot: str | None = None) -> None:
        """The job in one slot, or all that are shown."""
        for job, (own, shown) in list(self._running.items()):
            if own == slot or (slot is None and shown != float("inf")):
                job.cancel()
        self._publish()

    def close(self) -> None:
        """When the page goes. What it has asked to save is still saved."""
        for job, (slot, _) in list(self._running.items()):
            if slot:
                job.cancel()

    def tell(self, text: str, level: str = "valid", undo: Callable[[], object] | None = None) -> None:
        self.notice = Notice(level, text, undo)

    @contextmanager
    def reporting(self, show: Callable[[str], object] | None = None) -> Iterator[None]:
        """Ends the block at an error, and shows its message: through `show`, or else as a notice."""
        try:
            yield
        except CancelledError:
            pass
        except Exception as error:
            if not isinstance(error, WorkbenchError):
                _log.exception("Unexpected error")
            text = str(error) if isinstance(error, WorkbenchError) else f"Something unexpected went wrong: {error!r}"
            show(text) if show else self.tell(text, "error")
