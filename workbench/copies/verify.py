"""Compares two files, folders or tables, at any time after a copy."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import Any

from workbench.connections.registry import Connections, Place, local_path
from workbench.connections.stores import File
from workbench.copies.differences import Differences
from workbench.copies.ends import end, fetched, format_of, label, store_of, table_at
from workbench.core.errors import ReadError
from workbench.core.formats import DELTA_LOG
from workbench.core.jobs import checkpoint
from workbench.core.verification import VERIFIED
from workbench.core.words import counted, listing
from workbench.rules.result import Result
from workbench.sources.connected import chunks, missing
from workbench.sources.faithful import faithful
from workbench.sources.options import ReadOptions
from workbench.targets.delivery import data_read, md5

LISTED = 100
"""The most rows of each sort that the JSON lists. Its counts, and `result`, have all."""


@dataclass(repr=False)
class Comparison:
    source: str
    target: str
    files: list[dict[str, Any]] = field(default_factory=list)
    """Each with its `name`, its `status`, and the size, time and MD5 of each side."""
    rows: Differences | None = None
    notes: list[str] = field(default_factory=list)

    def _faults(self) -> list[str]:
        if self.rows:
            counts = (counted(count, f"{word} row") for word, count in self.rows.counts.items() if count)
            return [*([f"has {listing(found)}"] if (found := list(counts)) else []), *self.rows.column_faults()]
        statuses = [file["status"] for file in self.files]
        found = [counted(n, f"{word} file") for word in ("changed", "missing", "extra") if (n := statuses.count(word))]
        return [f"has {listing(found)}"] if found else []

    @property
    def same(self) -> bool:
        return not self._faults()

    @property
    def exit_code(self) -> int:
        return 0 if self.same else 4

    @property
    def result(self) -> Result:
        """Every row that differs, with its changed cells marked, under the rule IDs changed, missing and extra."""
        if self.rows is None:
            raise ReadError("These were compared as files, so there are no rows to list. Give a key.")
        return self.rows.result

    def headline(self) -> str:
        if self.same:
            size = counted(self.rows.source.rows, "row") if self.rows else counted(len(self.files), "file")
            return f"The same: {size}, {'value for value' if self.rows else 'byte for byte'}."
        return f"They differ: the target {', and '.join(self._faults())}."

    def to_dict(self) -> dict[str, Any]:
        verdict = {"VerificationResult": VERIFIED, "InconsistentData": "None" if self.same else "Found"}
        sizes = [sum(file[side]["size"] for file in self.files if side in file) for side in ("source", "target")]
        figures: dict[str, Any] = {"files": self.files} if self.files else {}
        if rows := self.rows:
            sizes = sizes if self.files else [data_read(rows.source), data_read(rows.target)]
            figures |= {"rowsRead": rows.source.rows, "rowsCopied": rows.target.rows, "rowsSkipped": 0}
            figures |= {f"rows{word.title()}": count for word, count in rows.counts.items()}
            figures |= {"checksums": list(rows.checksums), "differences": list(_listed(rows.first(LISTED)))}
        else:
            counts = [sum(side in file for file in self.files) for side in ("source", "target")]
            figures |= {"filesRead": counts[0], "filesWritten": counts[1], "filesSkipped": 0}
        return {
            "source": self.source,
            "target": self.target,
            **figures,
            "dataRead": sizes[0],
            "dataWritten": sizes[1],
            "logFilePath": None,
            "dataConsistencyVerification": verdict | ({} if self.same else {"message": self.headline()}),
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        return self.headline()


def _listed(rows: Differences) -> Iterator[dict[str, Any]]:
    """A row by its key or, without one, by all its cells."""
    if not any(rows.counts.values()):
        return
    changed = {name: set(places.tolist()) for name, places in rows.changed_cells.items()}
    for place, cells in enumerate(rows.result.table.as_typed().to_pylist()):
        word = cells.pop(next(iter(cells)))
        found = {"key": {own.name: cells[own.name] for own, _ in rows.key}} if rows.key else {"row": cells}
        both = {n: {"source": rows.before(n, place), "target": cells[n]} for n, at in changed.items() if place in at}
        yield {"difference": word, **found, **({"cells": both} if both else {})}


def verify(
    source: Any, target: Any, connections: Connections, key: Sequence[str], options: ReadOptions, *, by_bytes: bool
) -> Comparison:
    """Files whose bytes differ are still the same if they hold the same rows, unless `by_bytes`."""
    source, target = end(source, connections), end(target, connections)
    found = Comparison(label(source), label(target))
    given = source, target
    with fetched(source, connections) as source, fetched(target, connections) as target:
        ours, theirs = _members(source), _members(target)
        if "" in ours and theirs and "" not in theirs and (name := PurePosixPath(source.path).name) in theirs:
            target, theirs = target.at(theirs[name].path), {"": theirs[name]}
        is_folder = [_is_folder(place, members) for place, members in ((source, ours), (target, theirs))]
        are_files = "" in ours and "" in theirs
        are_tables = are_files and bool(format_of(source) and format_of(target))
        if by_bytes and (key or not (are_files or all(is_folder))):
            raise ReadError("Only two files or two folders can be compared byte for byte, and without a key.")
        is_converted = are_tables and not by_bytes and format_of(source) != format_of(target)
        if (all(is_folder) or are_files) and not (key or is_converted):
            found.files = list(_compared(source, ours, target, theirs))
            if found.same or by_bytes or not are_tables:
                return found
        # A URL is read by itself, since its table has to outlive this download.
        ends = [url if isinstance(url, str) else place for url, place in zip(given, (source, target), strict=True)]
        try:
            found.rows = _first_difference(ends, key, options)
        except ReadError as error:
            if not found.files:
                raise
            found.notes.append(str(error))
            return found
        tables = found.rows.source, found.rows.target
        for side, table in zip(("source", "target"), tables, strict=True):
            found.notes += [f"In the {side}: {note.message}" for note in table.notes]
        found.notes += ["Their bytes differ, though."] * bool(found.files and found.same)
    return found


def _first_difference(ends: list[Any], key: Sequence[str], options: ReadOptions) -> Differences:
    """Of two workbooks every sheet is compared, unless one is named."""

    def between(options: ReadOptions, *, is_first: bool = False) -> Differences:
        ours, theirs = (faithful(table_at(place, options))[0] for place in ends)
        return Differences.between(ours, theirs, key if is_first or all(map(ours.find, key)) else ())

    found = first = between(options, is_first=True)
    sheets = [side.origin.found.get("sheets", []) for side in (first.source, first.target)]
    if options.sheet or not all(sheets) or max(map(len, sheets)) == 1:
        return first
    if sheets[0] != sheets[1]:
        raise ReadError("The workbooks do not have the same sheets. Name one to compare, with --sheet.")
    for sheet in sheets[0]:
        if not found.are_none:
            return found
        found = between(replace(options, sheet=sheet))
    return first if found.are_none else found


def _members(place: Any) -> dict[str, File]:
    if not (store := store_of(place)):
        return {}
    members = store.members(store.resolved(place.path))
    if not members and not ((path := local_path(place)) and path.is_dir()):
        raise missing(place, store)
    return members


def _is_folder(place: Any, members: Mapping[str, File]) -> bool:
    return bool(store_of(place)) and "" not in members and not any(n.startswith(f"{DELTA_LOG}/") for n in members)


def _compared(
    source: Place, ours: Mapping[str, File], target: Place, theirs: Mapping[str, File]
) -> Iterator[dict[str, Any]]:
    def facts(place: Place, file: File) -> dict[str, Any]:
        if file.problem:
            raise ReadError(f"Cannot read {place.at(file.path)}: {file.problem}.")
        size, digest = md5(chunks(place.at(file.path)))
        modified = datetime.fromtimestamp(file.modified, UTC).isoformat(timespec="seconds")
        return {"size": size, "modified": modified, "md5": digest}

    names = sorted(ours.keys() | theirs.keys())
    for number, name in enumerate(names):
        checkpoint(f"Comparing {name}", number / len(names))
        sides = (("source", source, ours), ("target", target, theirs))
        both = {side: facts(place, files[name]) for side, place, files in sides if name in files}
        alike = len({(side["size"], side["md5"]) for side in both.values()}) == 1
        status = "missing" if name not in theirs else "extra" if name not in ours else "same" if alike else "changed"
        yield {"name": name or PurePosixPath(source.path).name, "status": status, **both}
