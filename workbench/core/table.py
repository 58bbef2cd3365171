"""The facts about a table: its columns, where its cells lie, and what its reader had to say."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, TypeVar
from uuid import uuid4

from workbench.core.errors import SqlError, suggestion
from workbench.core.readings import Reading
from workbench.core.storage import Storage
from workbench.core.types import Type

T = TypeVar("T")
VIOLATIONS = "DQ_Violations"
RULE_IDS = "DQ_Rule_IDs"
UNREADABLE = "DQ_Unreadable"
WAIVED = "waived "
"""Before a reason in a workflow. No ID has a space, so no other reason starts like that."""
REASONS, ROW, EXPORT_SHEET = "DQ_Reasons", "DQ_Row", "DQ_Export"
"""What an exported workbook adds: two columns and a hidden sheet."""


@dataclass(frozen=True)
class Column:
    """One of three kinds: stored values; stored text with a reading; or values, with text where they are missing."""

    name: str
    type: Type
    value_at: int | None = None
    text_at: int | None = None
    reading: Reading | None = None
    unreadable: int = 0
    """How many cells do not fit the type."""
    plain: bool = False
    """Whether every readable cell is written the way that a database would write it, which is quicker to read."""

    @classmethod
    def restored(cls, spec: dict[str, Any]) -> Column:
        reading = spec["reading"] and rebuilt(Reading, spec["reading"])
        return replace(rebuilt(cls, spec), type=_type(spec["type"]), reading=reading)

    def moved(self, place: Callable[[int], int]) -> Column:
        """The same column, stored elsewhere."""
        value_at, text_at = (None if at is None else place(at) for at in (self.value_at, self.text_at))
        return replace(self, value_at=value_at, text_at=text_at)

    @property
    def undecided(self) -> bool:
        return bool(self.reading and self.reading.choices)

    @property
    def label(self) -> str:
        """The analyst's word for its type. One that is read as numbers is no integer for having only whole ones."""
        return "number" if self.reading and self.reading.type == "number" else self.type.label

    @property
    def is_flag(self) -> bool:
        name = self.name.lower()
        exported = name.replace("_previous", "") in (REASONS.lower(), ROW.lower())
        return exported or name.startswith((VIOLATIONS.lower(), RULE_IDS.lower()))


@dataclass(frozen=True)
class Note:
    """Something that the reader skipped, padded, renamed or left undecided."""

    kind: str
    message: str
    rows: tuple[int, ...] = ()
    """Data rows that it concerns, counted from 1."""
    damage: bool = False
    """Whether the file is at fault, which makes any check of it at least a warning."""

    def spec(self) -> dict[str, Any]:
        return {"kind": self.kind, "message": self.message, "rows": list(self.rows), "damage": self.damage}


@dataclass(frozen=True, eq=False, repr=False)
class TableData:
    """Never changes. Another reading or a newer file gives another table, with another version."""

    name: str
    columns: tuple[Column, ...]
    storage: Storage
    rows: int
    notes: tuple[Note, ...] = ()
    version: str = field(default_factory=lambda: uuid4().hex)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name.lower(): column for column in self.columns}

    def find(self, name: str) -> Column | None:
        return self._by_name.get(name.lower()) or self._by_name.get(name.strip().lower())

    def column(self, name: str) -> Column:
        if found := self.find(name):
            return found
        raise SqlError(f"There is no column {name}.{suggestion(name, self.names, listed='The columns are')}")


class Tables(Protocol):
    """The tables that a rule or a query may read, and no others."""

    def names(self) -> Iterable[str]: ...

    def find(self, name: str) -> TableData | None: ...


class GivenTables:
    """Tables by name, regardless of letter case, in front of any others."""

    def __init__(self, tables: Mapping[str, TableData], behind: Tables | None = None) -> None:
        self._tables = {name.lower(): table for name, table in tables.items()}
        self._behind = behind

    def names(self) -> Iterable[str]:
        return [*self._tables, *(self._behind.names() if self._behind else ())]

    def find(self, name: str) -> TableData | None:
        return self._tables.get(name.lower()) or (self._behind.find(name) if self._behind else None)


def _type(spec: dict[str, Any]) -> Type:
    return replace(rebuilt(Type, spec), items=tuple(map(_type, spec["items"])))


def rebuilt(kind: Callable[..., T], spec: dict[str, Any]) -> T:
    """A frozen dataclass from its JSON, which has lists where it had tuples."""
    return kind(**{key: tuple(value) if isinstance(value, list) else value for key, value in spec.items()})


def distinct_names(names: Iterable[str]) -> list[str]:
    """Column names without edge spaces, none empty and no two alike, whatever their letter case."""
    wanted = [name.strip() for name in names]
    reserved = {name.lower() for name in wanted}
    given: dict[str, str] = {}
    copies: dict[str, int] = {}
    for position, original in enumerate(wanted, start=1):
        name = base = original or f"column_{position}"
        while name.lower() in given or (name != original and name.lower() in reserved):
            copies[base] = copies.get(base, 1) + 1
            name = f"{base}_{copies[base]}"
        given[name.lower()] = name
    return list(given.values())
