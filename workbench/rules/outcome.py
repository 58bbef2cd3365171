"""One rule's result."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import TYPE_CHECKING, Any

from pyroaring import FrozenBitMap

from workbench.rules.rule import Rule
from workbench.rules.severity import EXECUTION_ERROR
from workbench.rules.waivers import Waiver
from workbench.sources.table import Table

if TYPE_CHECKING:
    from workbench.rules.triage.news import News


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
    waived: int = 0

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
    waived: int = 0
    """How many of the `failed` are."""
    waivers: Mapping[int, Waiver] = field(default_factory=dict, repr=False)
    """By row."""
    news: News | None = field(default=None, repr=False)
    """Once it has been compared with an earlier result."""

    @property
    def open(self) -> FrozenBitMap:
        """The failing rows that are not waived."""
        return self.failing - FrozenBitMap(self.waivers) if self.waivers else self.failing

    def failures(self) -> str:
        """As in: 12 failed, 3 new, 1 waived."""
        more = ((len(self.news.new) if self.news else 0, "new"), (self.waived, "waived"))
        return ", ".join([f"{self.failed:,} failed", *(f"{count:,} {word}" for count, word in more if count)])

    def notes(self, row: int) -> list[str]:
        """On one of its violations: whether it is waived, and whether it is new."""
        return [
            *([str(self.waivers[row])] if row in self.waivers else []),
            *([self.news.note(row)] if self.news else []),
        ]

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
        counts = {"passed": self.passed, "failed": self.failed, "waived": self.waived, "blank": self.blank}
        counts |= {"filtered": self.filtered, **(self.news.spec() if self.news else {})}
        about = {"description": rule.wording, "category": rule.category, "severity": rule.severity, "level": rule.level}
        groups = [asdict(group) | {"values": list(group.values), "score": group.score} for group in self.groups]
        own = ("status", "passed", "failed", "waived", "blank", "value", "expected", "groups")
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

    def record(self) -> dict[str, Any]:
        """All that `restored` needs, but for the failing rows."""
        waivers = [[row, waiver.reason, waiver.owner, waiver.until] for row, waiver in self.waivers.items()]
        return self.spec() | ({"waivers": waivers} if waivers else {})

    @classmethod
    def restored(cls, spec: dict[str, Any], rule: Rule, failing: FrozenBitMap, marked: tuple[str, ...]) -> Outcome:
        plain = "status passed failed waived blank filtered message target value expected".split()
        kept = {key: spec[key] for key in plain if key in spec}
        kept["waivers"] = {row: Waiver(rule.id, (), *about) for row, *about in spec.get("waivers", ())}
        groups = tuple(
            GroupResult(tuple(g["values"]), **{f.name: g[f.name] for f in fields(GroupResult)[1:] if f.name in g})
            for g in spec.get("groups", ())
        )
        aimed = rule.copy(columns=[spec["target"]], columns_where={}) if "target" in spec else rule
        periods = tuple(
            (part["period"], cls.restored(part, aimed, FrozenBitMap(), ())) for part in spec.get("partitions", ())
        )
        return cls(aimed, failing=failing, marked=marked, groups=groups, partitions=periods, **kept)
