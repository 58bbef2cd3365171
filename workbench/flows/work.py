"""What a step has to work with, and what it reports."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from typing import Any, Protocol

from pyroaring import FrozenBitMap

from workbench.connections.clusters import SparkCluster
from workbench.connections.registry import Connections, Place, local_path
from workbench.core.clock import Clock
from workbench.core.errors import FlowError
from workbench.core.table import REASONS, RULE_IDS, VIOLATIONS, GivenTables, TableData, Tables
from workbench.core.verification import VERIFYING, Checking, Verification
from workbench.flows.changes import Changes, compared
from workbench.flows.data import FLAGS, Data
from workbench.rules.files import RuleSet
from workbench.rules.limits import name_of, names
from workbench.rules.passes import Verdict
from workbench.rules.result import Result
from workbench.rules.verdicts import Asked, judge
from workbench.sources.cluster import CATALOG, uploaded
from workbench.sources.options import ReadOptions
from workbench.sources.propose import settle
from workbench.sources.query import run_query
from workbench.sources.read import is_url
from workbench.sources.table import Table
from workbench.targets.delivery import Delivery


class Home(Protocol):
    """As much of a workspace as steps need."""

    connections: Connections

    def has(self, name: object) -> bool: ...

    def table(self, name: str) -> Table: ...

    def current(self, name: str) -> Table: ...

    def rules_for(self, name: str) -> RuleSet: ...

    def at_gate(self, table: str, result: Result) -> Result: ...

    def saved_view(self, name: str) -> Result | None: ...

    def readable(self, beside: Table, *, stored: bool) -> Tables | None: ...

    def check_view(self, name: str, workflow: str) -> None: ...

    def delivery(self, setting: Setting, *, for_views: bool) -> Delivery: ...

    def saving(
        self, saved: list[View], read: list[Table], setting: Setting, claim_id: str, completed: Callable[[], Any]
    ) -> AbstractContextManager[None]:
        """The views are staged before the block, and published if it ends well."""


@dataclass(frozen=True)
class Setting:
    """What is the same for every step of one run, preview or validation."""

    folder: Path
    """What paths are relative to."""
    clock: Clock
    home: Home
    parameters: Mapping[str, str] = field(default_factory=dict)
    target: Path | Place | None = None
    schema: str = ""
    """Where written files and saved views go instead, by the run's configuration."""
    flag_name: str = VIOLATIONS
    workflow: str = ""
    trusts: Callable[[str], bool] = lambda code: False
    dry: bool = False
    """Whether it only validates, on tables with no rows."""
    stored: bool = False
    """Whether the workspace's tables are taken as they are stored, without looking at their sources."""
    damage: bool = False
    """Whether it rehearses a failed verification."""
    engine: Any = None
    """The Spark cluster that does the work, if it is not this machine."""
    wants: Callable[[str], bool] = lambda column: True
    """Which of the sources' columns are read."""
    skims: bool = False
    """Whether only some rule's failures are wanted, so that no step need count what it has done."""


@dataclass(frozen=True)
class Output:
    """A file, a place in a connection or a view that is to be written, if the run succeeds."""

    target: Path | Place | str
    data: Data
    with_reasons: bool = False
    exact: bool = False
    flags: bool = True
    mode: str = "create"
    checking: Checking = VERIFYING

    def place(self, connections: Connections) -> Place:
        """Of one that is no view."""
        assert not isinstance(self.target, str)
        return Place(connections, "", self.target.as_posix()) if isinstance(self.target, Path) else self.target


@dataclass(frozen=True)
class View:
    name: str
    table: Table
    """As it is stored, with any flags first."""
    result: Result
    sql: Mapping[str, str]
    """Of each rule, on the columns that it was checked on."""
    checking: Checking
    facts: Verification


class _Noted:
    """The workspace's tables, which a step may read in its SQL."""

    def __init__(self, tables: Tables, work: Work, beside: Table) -> None:
        self._tables, self._work, self._beside = tables, work, beside

    def names(self) -> Iterable[str]:
        return self._tables.names()

    def find(self, name: str) -> TableData | None:
        if not isinstance(found := self._tables.find(name), Table) or found is self._beside:
            return found
        self._work.read.append(found)
        return found.emptied() if self._work.setting.dry else found


@dataclass
class Work:
    name: str
    setting: Setting
    main: Data | None
    inputs: Mapping[str, Data]
    """The other inputs, by the names that the step's settings use."""
    rules: RuleSet = field(default_factory=RuleSet)
    sql: str = ""
    notes: list[str] = field(default_factory=list)
    check: Result | None = None
    changes: Changes | None = None
    row_for_row: bool = False
    stop: str = ""
    """Why the run must go no further."""
    read: list[Table] = field(default_factory=list)
    """The files and workspace tables that it has read."""
    outputs: list[Output] = field(default_factory=list)
    verifications: list[Verification] = field(default_factory=list)
    """One for each output that the run has come to."""

    @property
    def input(self) -> Data:
        assert self.main is not None
        return self.main

    @property
    def home(self) -> Home:
        return self.setting.home

    def place(self, text: str, under: Path | Place | None = None) -> Path | Place | str:
        """A path, a place in a connection, or a URL."""
        path = Path(text := text.strip()).expanduser()
        given = text if is_url(text) else path if path.is_absolute() else (under or self.setting.folder) / path
        if text.startswith(CATALOG):
            if not self.setting.engine:
                raise FlowError(f"{text} is a table of a Spark cluster, so the run needs an engine.")
            return Place(self.home.connections, "catalog", text.removeprefix(CATALOG)).of(
                SparkCluster.of(self.setting.engine)
            )
        place: Path | Place | str = self.home.connections.place(given)
        return place

    def file(self, text: str, under: Path | Place | None = None) -> Path | Place | str:
        """The same, but what is in a folder's connection is given as its path."""
        return (local_path(place) or place) if isinstance(place := self.place(text, under), Place) else place

    def table(self, name: str) -> Table:
        """One of the workspace's."""
        setting = self.setting
        self.read.append(table := self.home.table(name) if setting.dry or setting.stored else self.home.current(name))
        return self.placed(table)

    def placed(self, table: Table) -> Table:
        """Where the work is done and, for a validation, without its rows."""
        table = table.emptied() if self.setting.dry else table
        if 0 < len(wanted := list(filter(self.setting.wants, table.names))) < len(table.names):
            table = table.with_columns(wanted)
        return uploaded(self.setting.engine, table) if self.setting.engine else table

    def tables(self, beside: Table | None = None) -> Tables:
        """What SQL may read: the other inputs, and then the workspace's tables."""
        behind = None
        if (beside := beside or (self.main.table if self.main else None)) is not None:
            behind = self.home.readable(beside, stored=self.setting.dry or self.setting.stored)
            behind = behind and _Noted(behind, self, beside)
        return GivenTables({name: data.table for name, data in self.inputs.items()}, behind)

    def query(self, sql: str, *, row_by_row: bool = False, values: Iterable[str] = (), **more: Table) -> Table:
        """Runs Spark SQL in which `input` is the step's input. The first query is the one that the step shows."""
        self.sql = self.sql or sql
        given = GivenTables(({"input": self.input.table} if self.main else {}) | more, self.tables())
        return run_query(sql, given, self.setting.clock, row_by_row=row_by_row, values=values)

    def computed(self, columns: Mapping[str, str], data: Data | None = None, values: Iterable[str] = ()) -> Data:
        """The input with some columns replaced or added, each by Spark SQL. It is worked out when it is read."""
        data, self.row_for_row = data or self.input, True
        sql = f"{select_with(data, columns)}\nFROM input"
        return replace(data, table=self.query(sql, row_by_row=True, values=values, input=data.table))

    def read_as(self, data: Data, readings: Mapping[str, Mapping[str, Any]]) -> Data:
        """With some columns of text read as a file's are. What does not fit is kept, as an unreadable cell."""
        if not readings:
            return data
        data = replace(data, table=data.table.kept())  # its text is about to be read several times
        chosen = data.table.changed(columns=tuple(map(data.table.column, readings)))
        found = settle(chosen, ReadOptions.of({"columns": readings}))
        return replace(
            data, table=data.table.changed(columns=tuple(found.find(c.name) or c for c in data.table.columns))
        )

    def changed(self, made: Data, columns: Iterable[str], before: Data | None = None) -> Data:
        """Notes which cells of these columns differ from the input's, or from those of `before`."""
        self.row_for_row = True
        if self.setting.skims:
            return made
        made = replace(made, table=made.table.ready())  # comparing works it out anyway
        self.changes = compared((before or self.input).table, made.table, columns)
        self.notes.insert(0, str(self.changes))
        return made

    def matching(self, condition: str, data: Data | None = None, **more: Table) -> FrozenBitMap:
        """The rows for which it is true."""
        return self._verdict(Asked(condition, all_rows=True), data, more).passing or FrozenBitMap()

    def failing(self, condition: str, data: Data | None = None, **more: Table) -> FrozenBitMap:
        """The other rows, which are sooner found where they are few."""
        return self._verdict(Asked(condition, blanks_fail=True), data, more).failing

    def _verdict(self, asked: Asked, data: Data | None, more: Mapping[str, Table]) -> Verdict:
        table = (data or self.input).table
        tables = GivenTables({"input": table, "this": table, **more}, self.tables())
        return judge(table, asked, tables, self.setting.clock)

    def adopted(self, table: Table, *sides: Data) -> Data:
        """What SQL or Python has made of the `sides`. Their tags live on if it has kept the flags."""
        data = sides[0].holding(table, *sides[1:]) if sides else Data(table)
        if not data.tags:
            return data
        rest = [name for name in table.names if not re.fullmatch(rf"(?i)({'|'.join(FLAGS)})(_\d+)?", name)]
        if not (table.find(RULE_IDS) and table.find(REASONS)):
            self.notes.append(f"Its rows are no longer tagged, since it does not pass on {RULE_IDS} and {REASONS}.")
            return replace(data, tags=())

        def merged(flag: str) -> str:
            """A join of several tagged inputs has a numbered copy from each."""
            copies = (name for name in table.names if name not in rest and name.lower().startswith(flag.lower()))
            lists = (f"coalesce(cast({name} AS array<string>), array())" for name in copies)
            return reduce("array_union({}, {})".format, lists)

        ids, reasons = merged(RULE_IDS), merged(REASONS)
        sql = f"SELECT {', '.join([*flag_columns(ids, reasons), *names(rest)])} FROM made"
        return replace(data, table=run_query(sql, GivenTables({"made": table}), self.setting.clock, row_by_row=True))


def select_with(data: Data, columns: Mapping[str, str], alias: str = "") -> str:
    """A SELECT of every column, with some replaced or added."""
    known = {name.lower(): alias + name_of(name) for name in data.table.names}
    given = {name.lower(): f"{sql} AS {name_of(name)}" for name, sql in columns.items()}
    return f"SELECT {', '.join((known | given).values())}"


def numbered(table: str) -> str:
    """Its rows, with their numbers from 1 as dq_row."""
    return f"(SELECT *, row_number() OVER (ORDER BY NULL) AS dq_row FROM {table})"


def flag_columns(ids: str, reasons: str) -> list[str]:
    """The flags as results of a SELECT, from the Spark SQL of the two lists."""
    return [f"size({ids}) AS {VIOLATIONS}", f"{ids} AS {RULE_IDS}", f"{reasons} AS {REASONS}"]


def flags_of(data: Data, alias: str = "") -> tuple[str, str]:
    """Its two lists in Spark SQL, never NULL. They are empty if it has no tags."""
    empty = "cast(array() AS array<string>)"
    ids, reasons = (f"coalesce({alias}{name}, {empty})" if alias else name for name in (RULE_IDS, REASONS))
    return (ids, reasons) if data.tags else (empty, empty)
