"""One copy: of files byte for byte, or of a table's rows from any format to any other."""

from pathlib import Path
from typing import Any

from workbench.connections.databases import MODES
from workbench.connections.registry import Connections, Place, local_path
from workbench.copies.ends import end, fetched, format_of, label, store_of, table_at
from workbench.copies.files import copy_files
from workbench.core.errors import WriteError
from workbench.core.verification import Checking, Verification
from workbench.core.words import listing
from workbench.sources.connected import missing
from workbench.sources.options import ReadOptions
from workbench.targets.delivery import Delivery, check_not_input, data_read
from workbench.targets.files import check_target


def copy(
    given: Any,
    to: Any,
    connections: Connections,
    delivery: Delivery,
    checking: Checking,
    options: ReadOptions,
    mode: str,
    log: Path | None,
) -> Verification:
    given, target = end(given, connections), end(to, connections)
    if not isinstance(target, Place):
        raise WriteError(f"Cannot write to {label(target)}. Give a path, or a place in a connection.")
    if mode and mode not in MODES:
        raise WriteError(f"The mode must be {listing(list(MODES), 'or')}, not {mode}.")
    if mode not in ("", "replace") and store_of(target):
        raise WriteError(f"The mode {mode} is for a database's table. A file is always written whole.")
    facts = Verification(label(given), str(target).rstrip("/"))
    with fetched(given, connections) as source, delivery:
        members = {}
        if store := store_of(source):
            source = source.at(store.resolved(source.path))
            if not (members := store.members(source.path)):
                raise missing(source, store)
        if log and _is_taken(log, source, target):
            raise WriteError(f"The log {log} would overwrite the source or the target. Give it another place.")
        if members and store_of(target) and _is_same_format(source, target, is_file="" in members):
            if options != ReadOptions():
                raise WriteError(
                    "This copy is byte for byte, so the settings for reading do not apply. Leave them out."
                )
            copy_files(delivery, facts, source, target, members, checking)
        else:
            if store_of(target):
                check_target(local_path(target) or Path("/", target.name, target.path))
            table = table_at(source, options)
            check_not_input(target, table.origin.sources)
            facts.data_read = sum(file.size for file in members.values()) or data_read(table)
            facts.notes += [note.message for note in table.notes]
            facts.source_damaged = any(note.damage for note in table.notes)
            delivery.rows(facts, table, target, checking, mode=mode or "create", exact=True)
        delivery.log(facts, log)
        delivery.publish(final=True)
    return facts


def _is_same_format(source: Place, target: Place, *, is_file: bool) -> bool:
    local = local_path(target)
    return format_of(target) in ("", format_of(source) * is_file) or bool(local and local.is_dir())


def _is_taken(log: Path, *places: Any) -> bool:
    paths = (local_path(place) for place in places if isinstance(place, Place))
    return any(path and log.resolve().is_relative_to(path.resolve()) for path in paths)
