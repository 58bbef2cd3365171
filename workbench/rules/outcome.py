"""One rule's result."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from pyroaring import FrozenBitMap

from workbench.rules.rule import Rule
from workbench.rules.severity import EXECUTION_ERROR
from workbench.sources.table import Table


def group_label(values: tuple[str | None, ...]) -> str:
    return ", ".join("(blank)" if value is None else value for value in values)


@dataclass(frozen=True)
class GroupResult:
    values: tuple[str | None, ...]
    """The group's cells in the columns of `group_by`, as typed."""
    status: str
    passed: int
    failed: int
    blank: int = 0
    filtered: int = 0
    value: str | None = None
    expected: tuple[float, float] | None = None

    @property
    def score(self) -> float | None:
        """The share that passed, of what was judged."""
        return self.passed / (self.passed + self.failed) if self.passed or self.failed else None

    @property
    def label(self) -> str:
        return group_label(self.values)


@dataclass(frozen=True)
class Outcome:
    """A rule about rows counts rows. One about the table counts itself, or its groups; a query, its own rows."""

    rule: Rule
    status: str
    passed: int = 0
    failed: int = 0
    blank: int = 0
    filtered: int = 0
    failing: FrozenBitMap = field(default_factory=FrozenBitMap, repr=False)
    """The rows that it flags, from 0."""
    marked: tuple[str, ...] = ()
    message: str = ""
    target: str = ""
    """The column, where the rule applies to several."""
    value: str | None = None
    """What a rule about the table found."""
    groups: tuple[GroupResult, ...] = field(default=(), repr=False)
    found: Table | None = field(default=None, repr=False)
    """A query's rows."""
    expected: tuple[float, float] | None = None
    """The band that its history gave."""
    lacks_history: bool = False
    measures: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    """What later runs are to be set against, by series."""
    partitions: tuple[tuple[str, Outcome], ...] = field(default=(), repr=False)
    """Each day or month that was judged."""
    said: Callable[[int], str] | None = field(default=None, repr=False)
    """A failing row's message, where a workflow has worked it out."""

    @property
    def ran(self) -> bool:
        return self.status != EXECUTION_ERROR

    @property
    def counts_rows(self) -> bool:
        """Whether the number of rows that it flags says anything."""
        return self.ran and (self.rule.level == "row" or bool(self.failing))

    @property
    def name(self) -> str:
        return f"{self.rule.id} ({self.target})" if self.target else str(self.rule.id)

    def spec(self) -> dict[str, Any]:
        rule = self.rule
        counts = {"passed": self.passed, "failed": self.failed, "blank": self.blank, "filtered": self.filtered}
        about = {"description": rule.wording, "category": rule.category, "severity": rule.severity, "level": rule.level}
        groups = [asdict(group) | {"values": list(group.values), "score": group.score} for group in self.groups]
        own = ("status", "passed", "failed", "blank", "value", "expected", "groups")
        periods = [
            {"period": label} | {k: v for k, v in part.spec().items() if k in own} for label, part in self.partitions
        ]
        more = {
            "target": self.target,
            "value": self.value,
            "message": self.message,
            "labels": rule.labels,
            "groups": groups,
            "expected": self.expected and list(self.expected),
            "partitions": periods,
        }
        given = {key: value for key, value in more.items() if value}
        return {"id": rule.id, "status": self.status, **counts, **about, "columns": list(self.marked), **given}

    @classmethod
    def restored(cls, spec: dict[str, Any], rule: Rule, failing: FrozenBitMap, marked: tuple[str, ...]) -> Outcome:
        kept = {
            key: spec[key]
            for key in ("status", "passed", "failed", "blank", "filtered", "message", "target", "value", "expected")
            if key in spec
        }
        groups = tuple(
            GroupResult(tuple(g["values"]), *(g.get(f.name) for f in fields(GroupResult)[1:]))
            for g in spec.get("groups", ())
        )
        aimed = rule.copy(columns=[spec["target"]], columns_where={}) if "target" in spec else rule
        periods = tuple(
            (part["period"], cls.restored(part, aimed, FrozenBitMap(), ())) for part in spec.get("partitions", ())
        )
        return cls(aimed, failing=failing, marked=marked, groups=groups, partitions=periods, **kept)
