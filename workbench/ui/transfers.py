"""Files that the analyst drops on the page, and files that the page hands back."""

import asyncio
import base64
import re
import shutil
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path

import param

from workbench.core.atomic import writing
from workbench.core.errors import CancelledError, ReadError
from workbench.core.jobs import Job
from workbench.engines.duck import scratch_folder
from workbench.reports.nodes import styles
from workbench.ui.components import Component, web
from workbench.ui.state import State
from workbench.workspace.store import EDITOR

PIECE_BYTES = 2_000_000


class Transfers(Component):
    anywhere = param.Boolean(True, doc="Whether it takes whatever is dropped on the page, or chosen there.")

    _esm = web("dom.js", "transfers.js")
    _stylesheets = [styles("base.css"), web("transfers.css")]

    def __init__(self, state: State, received: Callable[[Path], Awaitable[None]], *, anywhere: bool = True) -> None:
        super().__init__({"offer": self._upload, "piece": self._answered}, width=0, height=0, anywhere=anywhere)
        self._tasks, self._home, self._received = state.tasks, state.home, received
        self._answer: asyncio.Future[str] | None = None
        self._one_at_a_time = asyncio.Lock()
        self._folders: list[Path] = []

    def new_path(self, name: str) -> Path:
        """A private place for a file of this name, until the page is closed."""
        self._folders.append(Path(tempfile.mkdtemp(dir=scratch_folder())))
        return self._folders[-1] / (re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", name).strip(". ")[-100:] or "file")

    def close(self) -> None:
        for folder in self._folders:
            shutil.rmtree(folder, ignore_errors=True)

    async def _answered(self, data: str) -> None:
        if self._answer and not self._answer.done():
            self._answer.set_result(data)

    async def _ask(self, message: dict[str, object], job: Job) -> str:
        self._answer = asyncio.get_running_loop().create_future()
        self._send_msg(message)
        while not (await asyncio.wait([self._answer], timeout=1))[0]:
            if job.cancelled:
                break
        if job.cancelled:
            raise CancelledError
        return self._answer.result()

    async def _upload(self, name: str, size: int) -> None:
        with self._tasks.reporting():
            self._home.catalog.store.needs(EDITOR, "upload files")
            self._home.allow(path := self.new_path(name))
            async with self._tasks.job(f"Receiving {path.name}", "transfer") as job, self._one_at_a_time:
                with writing(path), path.open("wb") as file:
                    while file.tell() < size:
                        job.fraction = file.tell() / size
                        if not file.write(base64.b64decode(await self._ask({"from": file.tell()}, job))):
                            raise ReadError(f"The browser could not read {name}. If it is a folder, give its path.")
            await self._received(path)

    async def download(self, path: Path) -> None:
        async with self._tasks.job(f"Sending {path.name}", "transfer") as job, self._one_at_a_time:
            with path.open("rb") as file:
                size = path.stat().st_size
                while True:
                    first = not file.tell()
                    message = {"first": first, "data": base64.b64encode(file.read(PIECE_BYTES)).decode()}
                    if file.tell() >= size:
                        return self._send_msg(message | {"name": path.name})
                    job.fraction = file.tell() / size
                    await self._ask(message, job)
