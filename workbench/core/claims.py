"""Work in progress holds a claim, by which any other process can tell whether it still goes on, or has died.

A claim is a folder with a locked file. The system lets go of the lock when the process ends, however that happens.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

_PREFIX = "workbench-"
_STARTING_SECONDS = 60


def _lock(folder: Path, wait: float) -> sqlite3.Connection:
    """SQLite's locks work alike on every system, and between the threads of one process too."""
    database = sqlite3.connect(folder / "lock", timeout=wait, isolation_level=None, check_same_thread=False)
    try:
        database.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.Error:
        database.close()
        raise
    return database


class Claim:
    def __init__(self, folder: Path, lock: sqlite3.Connection, notes: list[list[Any]]) -> None:
        self.folder, self.notes, self._lock = folder, notes, lock
        self.id = folder.name.removeprefix(_PREFIX)

    @classmethod
    def new(cls, parent: Path, *, private: bool = False) -> Claim:
        folder = parent / f"{_PREFIX}{uuid4().hex}"
        folder.mkdir(0o700 if private else 0o777, parents=True)
        try:
            claim = cls(folder, _lock(folder, 5), [])
            (folder / "notes").touch()
        except (OSError, sqlite3.Error) as error:
            shutil.rmtree(folder, ignore_errors=True)
            raise error if isinstance(error, OSError) else OSError(str(error)) from None
        return claim

    def note(self, *parts: object) -> None:
        """Says what is about to be done, for whoever has to tidy up."""
        self.notes.append(list(parts))
        with (self.folder / "notes").open("a", encoding="ascii") as file:
            file.write(json.dumps(parts) + "\n")

    def noted(self, kind: str) -> list[list[Any]]:
        return [note[1:] for note in self.notes if note[0] == kind]

    def leave(self) -> None:
        """For somebody else to finish."""
        self._lock.close()

    def end(self) -> None:
        self.leave()
        shutil.rmtree(self.folder, ignore_errors=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end()


def is_held(parent: Path, claim_id: str) -> bool:
    if not (folder := parent / f"{_PREFIX}{claim_id}").joinpath("lock").exists():
        return False
    try:
        _lock(folder, 0).close()
    except sqlite3.Error:
        return folder.exists()
    return False


def abandoned(parent: Path, *, own_only: bool = False) -> Iterator[Claim]:
    """The claims whose processes have died. Each is ours while it is looked at."""
    for folder in parent.glob(f"{_PREFIX}*"):
        claim = None
        with suppress(OSError, sqlite3.Error):
            found, notes = folder.lstat(), folder / "notes"
            foreign = own_only and hasattr(os, "getuid") and found.st_uid != os.getuid()
            starting = not notes.exists() and found.st_mtime > time.time() - _STARTING_SECONDS
            if re.fullmatch(_PREFIX + "[0-9a-f]{32}", folder.name) and not (foreign or starting or folder.is_symlink()):
                claim = Claim(folder, _lock(folder, 0), [])
                with suppress(ValueError, FileNotFoundError):  # the last line may be cut short
                    claim.notes += map(json.loads, notes.read_bytes().splitlines())
        if claim:
            try:
                yield claim
            finally:
                claim.leave()
