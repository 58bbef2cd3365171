"""Copies files byte for byte, and reads each one back."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from workbench.connections.registry import Place, local_path
from workbench.connections.stores import File, Store
from workbench.core.errors import ConnectError, ReadError, UnverifiedError, WriteError
from workbench.core.jobs import checkpoint
from workbench.core.verification import Checking, Skip, Verification, verifying
from workbench.sources.connected import chunks
from workbench.targets.delivery import Delivery, md5

CHANGED = "it changed while it was being copied"


def pairs(source: Place, target: Place, members: Mapping[str, File]) -> dict[str, Place]:
    """Where each of the source's files goes. A single file goes into a target that is a folder."""
    ours, theirs = source.connection, target.connection
    assert isinstance(ours, Store) and isinstance(theirs, Store)
    local = local_path(target)
    if "" not in members:
        if local and local.is_file():
            raise WriteError(f"{target} is a file, and {source} is a folder. Give a folder to copy it to.")
        if (theirs.address(target.path) + "/").startswith(ours.address(source.path) + "/"):
            raise WriteError(f"{target} is in the folder that is being copied. Copy it elsewhere.")
        places = {name: target / name for name in members}
    elif target.path.endswith("/") or not target.path or (local and local.is_dir()):
        places = {"": target / PurePosixPath(source.path).name}
    else:
        places = {"": target}
    inputs = {ours.address(file.path) for file in members.values() if not file.problem}
    for name, place in places.items():
        if ".." in name.split("/"):
            raise ReadError(f"The name {name} in {source} would leave the target. Rename it.")
        if theirs.address(place.path) in inputs:
            raise WriteError(f"{place} is one of the files being copied, and would be overwritten. Copy it elsewhere.")
        if (path := local_path(place)) and path.is_dir():
            raise WriteError(f"{place} is a folder, so a file cannot take its place.")
    return places


def copy_files(
    delivery: Delivery,
    facts: Verification,
    source: Place,
    target: Place,
    members: Mapping[str, File],
    checking: Checking,
) -> None:
    store, places, digests = source.connection, pairs(source, target, members), dict[str, str]()
    assert isinstance(store, Store)
    facts.unit, facts.read = "file", len(members)

    def bad(name: str, path: str, why: str) -> None:
        if not checking.tolerant:
            raise UnverifiedError(f"{name or PurePosixPath(path).name} cannot be copied: {why}.")
        facts.skipped.append(Skip(str(source.at(path)), f"The file was skipped: {why}."))

    with verifying(facts, checking):
        for number, (name, file) in enumerate(members.items()):
            checkpoint(f"Copying {name or source}", number / len(members))
            own = Checking(checking.verify, damage=checking.damage and not number)
            try:
                if file.problem:
                    raise ReadError(file.problem)
                with delivery.file(places[name], own) as staged:
                    digest = _copy(source.at(file.path), file, staged, own, facts)
                digests[name] = digest
            except (ReadError, UnverifiedError) as error:
                bad(name, file.path, getattr(error, "difference", str(error)).rstrip("."))
        now = store.members(source.path) if checking.verify else members
        for name in [
            *(name for name in digests if now.get(name) != members[name]),
            *sorted(now.keys() - members.keys()),
        ]:
            facts.read += name not in members
            bad(
                name,
                (members.get(name) or now[name]).path,
                CHANGED if name in members else "it arrived during the copy",
            )
            if digests.pop(name, None) is not None:
                delivery.withdraw(places[name])
    facts.written, facts.data_written = len(digests), sum(members[name].size for name in digests)
    listed = "".join(f"{digest}  {name}\n" for name, digest in digests.items()).encode(errors="replace")
    facts.checksum = (digests.get("") or md5([listed])[1]) * bool(checking.verify and digests)


def _copy(source: Place, file: File, staged: Path, checking: Checking, facts: Verification) -> str:
    def passing() -> Iterator[bytes]:
        try:
            for chunk in chunks(source):
                facts.data_read += copy.write(chunk)
                yield chunk
        except ConnectError as error:
            raise ReadError(str(error).rpartition(f"{source}: ")[2]) from None

    with staged.open("wb") as copy:
        size, digest = md5(passing()) if checking.verify else (sum(map(len, passing())), "")
    checking.rehearse(staged)
    if checking.verify and size != file.size:
        raise UnverifiedError(CHANGED)
    if checking.verify and (back := md5(chunks(Place(source.connections, "", str(staged))))) != (size, digest):
        raise UnverifiedError(f"its MD5 is {digest}, and that of the copy is {back[1]}")
    with suppress(OSError):  # not every file system lets a time be set
        os.utime(staged, (file.modified, file.modified))
    return digest
