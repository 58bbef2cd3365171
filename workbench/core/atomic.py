"""Files that appear whole or not at all."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self
from uuid import uuid4

from workbench.core.claims import Claim, abandoned
from workbench.core.errors import WriteError

PARTIAL = ".partial"
ELSEWHERE = "elsewhere"
"""The note of something that is staged in a connection, and can be removed only when that is next written to."""
_ELSEWHERE_SECONDS = 30 * 24 * 3600


def staging_path(target: Path) -> Path:
    """Beside the target, since only a rename within one file system is atomic."""
    return target.with_name(f".{uuid4().hex}{PARTIAL}")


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


def new_claim(parent: Path | None) -> Claim:
    """In a workspace's folder for them or, without one, among the user's temporary files."""
    with writing(parent or Path(tempfile.gettempdir())):
        if parent is None:
            recover(None)
        return Claim.new(parent or Path(tempfile.gettempdir()), private=parent is None)


def left_claims(parent: Path | None) -> Iterator[Claim]:
    return abandoned(parent or Path(tempfile.gettempdir()), own_only=parent is None)


def recover(parent: Path | None, committed: Callable[[str], bool] = lambda claim_id: False) -> None:
    """Tidies up after the processes that have died. `committed` knows of batches that died too late to be undone."""
    for claim in left_claims(parent):
        with suppress(OSError):
            if not claim.noted(ELSEWHERE) or claim.folder.stat().st_mtime < time.time() - _ELSEWHERE_SECONDS:
                _settle(claim, stays=bool(claim.noted("done")) or committed(claim.id))


class Batch:
    """Files that take their places together. If its block fails or its process dies, all is put back as it was."""

    def __init__(self, claims: Path | None = None) -> None:
        self.claim = new_claim(claims)
        self._staged: dict[Path, Path] = {}

    @contextmanager
    def staging(self, target: Path, *, is_folder: bool = False) -> Iterator[Path]:
        """If the block fails, the batch goes on without this file."""
        staged = staging_path(target := target.resolve())
        with writing(target):
            self.make_folder(target.parent)
            self.claim.note("staged", str(staged))
            staged.mkdir() if is_folder else staged.touch()
            if target.is_file() and not is_folder:
                shutil.copymode(target, staged)
            yield staged
            for file in staged.iterdir() if is_folder else [staged]:
                flush_to_disk(file)
        self._staged[target] = staged

    def make_folder(self, folder: Path) -> None:
        for new in reversed([place for place in (folder, *folder.parents) if not place.exists()]):
            self.claim.note("folder", str(new))
        folder.mkdir(parents=True, exist_ok=True)

    def withdraw(self, target: Path) -> None:
        self._staged.pop(target.resolve(), None)

    def publish(self, *, final: bool = False) -> None:
        """`final` promises that nothing can fail afterwards, so that a single file needs no way back."""
        for target, staged in self._staged.items():
            with writing(target):
                has_folder = staged.is_dir() or target.is_dir()  # which cannot take a place in one move
                if has_folder or not (final and len(self._staged) == 1):
                    old = staging_path(target) if target.exists() else None
                    self.claim.note("replaced", str(target), old and str(old), _identity(staged))
                    if old:
                        target.rename(old) if has_folder else _keep_as(target, old)
                staged.replace(target)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if not failure:
            with suppress(OSError):
                self.claim.note("done")
        try:
            _settle(self.claim, stays=not failure)
        except OSError:  # a copy that cannot go back yet is never deleted
            self.claim.leave()


def _settle(claim: Claim, *, stays: bool) -> None:
    for name, old, identity in claim.noted("replaced"):
        target = Path(name)
        is_between = old and Path(old).exists() and not target.exists()
        if not stays and (_identity(target) == identity or is_between):  # or somebody has written a newer one since
            if not old or target.is_dir() or Path(old).is_dir():
                _remove(target)
            if old:
                Path(old).replace(target)
        elif old and old.endswith(PARTIAL):
            _remove(Path(old))
    for (staged,) in claim.noted("staged"):
        with suppress(OSError):
            if staged.endswith(PARTIAL):
                _remove(Path(staged))
    for (folder,) in () if stays else reversed(claim.noted("folder")):
        with suppress(OSError):
            Path(folder).rmdir()
    claim.end()


def _remove(path: Path) -> None:
    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)


def _identity(file: Path) -> str:
    with suppress(OSError):
        found = file.stat()
        return f"{found.st_ino}:{found.st_size}:{found.st_mtime_ns}"
    return ""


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
