"""Files that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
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


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Gives a path to write to, which takes the target's place if the block ends well."""
    staged = staging_path(target := target.resolve())
    try:
        with writing(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            staged.touch()
            if target.is_file():
                shutil.copymode(target, staged)
            yield staged
            flush_to_disk(staged)
            staged.replace(target)
    finally:
        with suppress(OSError):
            staged.unlink()
