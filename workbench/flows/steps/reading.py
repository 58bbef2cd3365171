"""The step that a workflow starts from."""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from workbench.connections.databases import Database
from workbench.connections.registry import Place
from workbench.core import specs
from workbench.core.errors import FlowError, ReadError, suggestion
from workbench.core.kinds import Nested, Problem, TableName, Text
from workbench.engines.duck import scratch_folder
from workbench.flows.data import Data
from workbench.flows.step import Step
from workbench.flows.work import Work
from workbench.rules.check import run_rules
from workbench.sources.cluster import CATALOG, CLUSTER_PATH, from_files, read_in
from workbench.sources.connected import read_table
from workbench.sources.options import ReadOptions
from workbench.sources.propose import settle
from workbench.sources.read import is_url, read, read_with, source_files, source_stamp
from workbench.sources.table import Table

HEAD_BYTES = 2_000_000
"""A validation takes the columns of a longer text file from this much of its start."""
PREVIEW_SECONDS = 300


class ReadSettings(Nested):
    def entry(self, key: str, value: Any) -> Any:
        try:
            ReadOptions.of({key: value})
        except ReadError as error:
            raise ValueError(f"is wrong: {error}") from None
        return specs.plain(value)


class UnknownColumnsError(FlowError):
    """Only a run can tell what this step gives."""


class Source(Step):
    """Rows from a file, a connection or a table of the workspace, or those that one of a table's rules finds."""

    kind, title, family = "source", "Source", "Read and write"
    example = "path: sample_data/orders.csv"
    path = Text(
        doc="A file, a folder, a pattern or a URL, relative to the workflow's file; or as in warehouse://sales.orders."
    )
    table = TableName(label="Or a table", doc="A table of the workspace, as its source is now.")
    rule = Text(label="Only the failures of the rule", doc="The ID of one of that table's rules, such as a query.")
    read = ReadSettings(label="How it is read", doc="As in a rules file: {date_format: dd/MM/yyyy}.")

    @property
    def takes_input(self) -> bool:
        return False

    def problems(self) -> Iterator[Problem]:
        if bool(self.path.strip()) == bool(self.table):
            yield Problem("path", "Give either a path or a table.")
        if self.rule and not self.table:
            yield Problem("rule", "rule goes with a table.")

    def run(self, work: Work) -> Data:
        if work.setting.engine and (table := self._in_cluster(work)):
            work.read.append(table)
        elif self.table:
            table = read_with(work.table(self.table), ReadOptions.of(self.read))
            table = self._failures(table, work) if self.rule else table
        else:
            place, settings = work.place(self.path), specs.dumps(self.read)
            table = _connected(place, settings, work) if isinstance(place, Place) else _file(str(place), settings, work)
            work.read.append(table)
        work.notes += [note.message for note in table.notes]
        return Data(work.placed(table))

    def _in_cluster(self, work: Work) -> Table | None:
        """A table that the workspace lacks is one of the cluster's catalog."""
        cluster, options, text = work.setting.engine, ReadOptions.of(self.read), self.path.strip()
        if self.table:
            return None if work.home.has(self.table) or self.rule else read_in(cluster, CATALOG + self.table, options)
        if CLUSTER_PATH.match(text) and not work.home.connections.reach:
            return read_in(cluster, text, options)
        found = isinstance(path := work.file(text), Path) and from_files(cluster, str(path))
        return read_with(found, options) if found else None

    def _failures(self, table: Table, work: Work) -> Table:
        given = work.home.rules_for(self.table)
        if not (wanted := [rule.copy(active=True) for rule in given.rules if rule.id.lower() == self.rule.lower()]):
            hint = suggestion(self.rule, [rule.id for rule in given.rules], listed="Its IDs are")
            raise FlowError(f"{self.table} has no rule {self.rule}.{hint}")
        result = run_rules(table, replace(given, rules=wanted), work.tables(table), work.setting.clock)
        work.sql = wanted[0].condition(table) if wanted[0].level == "query" else ""
        return result.failures(self.rule)


def _file(location: str, settings: str, work: Work) -> Table:
    if work.setting.dry and is_url(location):
        raise UnknownColumnsError
    stamp = source_stamp(location)
    reader = _head if work.setting.dry else _whole if work.setting.stored and stamp else _whole.__wrapped__
    return reader(location, stamp, settings)


def _connected(place: Place, settings: str, work: Work) -> Table:
    """A database cannot say whether it has changed, so previews take what was read in the last few minutes."""
    connection, setting = place.connection, work.setting
    if isinstance(connection, Database) and setting.dry:
        table = read_table(connection, place.path, rows=False)[0]
        return settle(
            replace(table, origin=replace(table.origin, source=str(place))),
            ReadOptions.of(specs.loads(settings, "read")),
        )
    stamp = connection.stamp(place.path) or f"{connection.identity} {time.time() // PREVIEW_SECONDS}" * setting.stored
    table = (_whole if stamp else _whole.__wrapped__)(place, stamp, settings)
    return table.emptied() if setting.dry else table


@lru_cache(maxsize=4)
def _whole(location: str | Place, stamp: str, settings: str) -> Table:
    return read(location, **specs.loads(settings, "read"))


@lru_cache(maxsize=32)
def _head(location: str, stamp: str, settings: str) -> Table:
    """With no rows."""
    options, files = specs.loads(settings, "read"), source_files(location)
    if (
        len(files) != 1
        or files[0].suffix.lower() not in (".csv", ".tsv", ".txt")
        or files[0].stat().st_size <= HEAD_BYTES
    ):
        return _whole(location, stamp, settings).pick([])
    with tempfile.TemporaryDirectory(dir=scratch_folder()) as folder, files[0].open("rb") as file:
        start = file.read(HEAD_BYTES)
        cut = start.rfind(b"\n") + 1
        (head := Path(folder, files[0].name)).write_bytes(start[: cut + cut % 2 * (b"\0" in start[:99])])  # UTF-16
        table = read(head, **options | {"skip_footer": 0})
    # The rest of the file may settle what its start leaves open.
    settled = {
        c.name: {c.reading.open_setting: c.reading.choices[0]} for c in table.columns if c.reading and c.undecided
    }
    table = read(table, columns=settled) if settled else table
    return table.pick([]).changed(notes=(), origin=replace(table.origin, source=location))
