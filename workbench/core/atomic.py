"""Files that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self
from uuid import uuid4

from workbench.core.errors import WriteError


def staging_path(target: Path) -> Path:
    """Beside the target, since only a rename within one file system is atomic."""
    return target.with_name(f".{uuid4().hex}.partial")


def flush_to_disk(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def writing(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise WriteError(f"Cannot write {target}: {reason}. Nothing was changed.") from None


class Batch:
    """Files that take their places together. If its block fails, even after that, all is put back as it was."""

    def __init__(self) -> None:
        self._staged: dict[Path, Path] = {}
        self._before: dict[Path, Path | None] = {}
        self._new_folders: list[Path] = []

    @contextmanager
    def staging(self, target: Path) -> Iterator[Path]:
        self._staged[target] = staged = staging_path(target := target.resolve())
        with writing(target):
            self._new_folders[:0] = [folder for folder in target.parents if not folder.exists()]
            target.parent.mkdir(parents=True, exist_ok=True)
            staged.touch()
            if target.is_file():
                shutil.copymode(target, staged)
            yield staged
            flush_to_disk(staged)

    def publish(self, *, final: bool = False) -> None:
        """`final` promises that nothing can fail afterwards, so that a single file needs no way back."""
        for target, staged in self._staged.items():
            with writing(target):
                if not (final and len(self._staged) == 1):
                    self._before[target] = old = staging_path(target) if target.exists() else None
                    if old:
                        _keep_as(target, old)
                staged.replace(target)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        for target, old in self._before.items():
            with suppress(OSError):  # a copy that cannot go back is never deleted
                if failure and not self._staged[target].exists():
                    old.replace(target) if old else target.unlink()
                elif old:
                    old.unlink()
        for staged in self._staged.values():
            with suppress(OSError):
                staged.unlink()
        for folder in self._new_folders if failure else ():
            with suppress(OSError):
                folder.rmdir()


def _keep_as(file: Path, name: Path) -> None:
    try:
        name.hardlink_to(file)
    except OSError:  # not every file system has links
        shutil.copy2(file, name)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Gives a path to write to, which takes the target's place if the block ends well."""
    with Batch() as batch:
        with batch.staging(target) as staged:
            yield staged
        batch.publish(final=True)
