"""What every rule has, and the registry of kinds."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Self

from workbench.core.errors import RuleError, suggestion
from workbench.core.kinds import (
    Choice,
    ColumnName,
    ColumnNames,
    Count,
    Kind,
    Nested,
    Problem,
    SparkSql,
    SparkSqls,
    Switch,
    Text,
    Texts,
    as_text,
)
from workbench.core.table import TableData
from workbench.rules.severity import LEVELS, Thresholds, status
from workbench.sparksql.rewrite import renamed_columns

CATEGORIES = {
    "Completeness": "Is the needed data there?",
    "Uniqueness": "Is each thing recorded once?",
    "Timeliness": "Is it current, and there on time?",
    "Validity": "Is the value of the right form, type and range?",
    "Accuracy": "Does it match reality?",
    "Consistency": "Do different sources agree?",
    "Relevance": "Is the level of detail right for its use?",
    "Conformity": "Does it follow the agreed definitions of type, size and format?",
}
CHECK_TYPES = {
    "profiling": "explores, and raises no incident",
    "monitoring": "judges the whole table",
    "partitioned": "judges each recent day or month",
}
PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
KINDS: dict[str, type[Rule]] = {}


class OtherTables(Nested):
    def entry(self, key: str, value: Any) -> dict[str, str]:
        if not isinstance(value or {}, Mapping):
            raise ValueError(f"must map this rule's columns to those of {key}, as in {{quantity: qty}}.")
        return {as_text(ours): as_text(theirs) for ours, theirs in (value or {}).items()}


@dataclass(frozen=True)
class Declared:
    """What the user has said about a table."""

    key: tuple[str, ...] = ()
    tags: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


class Rule(Kind):
    """Describes good rows. `Rule(kind="unique", columns=["id"])` takes the keys of the YAML, and gives that kind."""

    default_category: ClassVar[str] = ""
    level: ClassVar[str] = "row"
    """What it judges: each `row`, the `table` as a whole, or the rows of a `query`."""
    example: ClassVar[str] = ""
    """The kind's own keys as YAML, for a sample table. The manual shows it, and the tests run it."""

    id = Text(label="ID", doc="Assigned if left out.")
    description = Text(doc="What a good row is like.")
    category = Choice(CATEGORIES, required=True, doc="What the rule is for. It never changes the verdict.")
    where = SparkSql(label="Only rows where", doc="Rows for which this is not true are left out.")
    severity = Choice(LEVELS, "error", doc="What one failing row means, unless thresholds allow it.")
    thresholds = Thresholds(doc="For each level, the most failing rows allowed: a count or a percentage.")
    blanks = Choice(("skip", "fail"), "skip", doc="Whether a row that a blank keeps from being judged fails.")
    allow_empty = Switch(False, doc="Whether it is fine for the rule to judge no row at all.")
    message = Text(doc="Shown with each violation. It may quote the row's cells, as in {quantity}.")
    group_by = ColumnNames(label="Results for each", doc="Columns whose values each get a result of their own.")
    also_on = OtherTables(
        label="Also on these tables",
        doc="Other tables, each with its names for the columns: {sales.returns: {quantity: qty}}.",
    )
    check_type = Choice(CHECK_TYPES, "monitoring", label="Type of check", doc="How it keeps watch.")
    partition_by = ColumnName(
        label="Partitions' date column", doc="For a partitioned rule: a column of dates or times."
    )
    time_scale = Choice(("daily", "monthly"), "daily", doc="Whether a partition is a day or a month.")
    recent = Count(label="Recent partitions", doc="How many are judged. If left out, 7 days or 1 month.")
    labels = Texts(doc="Your own words for finding rules.")
    owner = Text(doc="Who made the rule.")
    active = Switch(True, doc="An inactive rule is kept, but not run.")

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if vars(cls).get("kind"):
            KINDS[cls.kind] = cls

    def __new__(cls, **spec: Any) -> Self:
        chosen: Any = kind_named(spec.get("kind")) if cls is Rule else cls
        return object.__new__(chosen)  # type: ignore[no-any-return]

    def __init__(self, **spec: Any) -> None:
        super().__init__()
        if problems := self._fill(spec):
            raise RuleError(" ".join(problem.message for problem in problems))

    def _fill(self, spec: Mapping[str, Any]) -> list[Problem]:
        self.category = self.default_category
        given = {key: value for key, value in spec.items() if key != "kind" and value is not None}
        # column and columns are both understood, whichever of them a kind declares.
        for key, other in (("column", "columns"), ("columns", "column")):
            if key in given and key not in self.fields() and other in self.fields():
                value = given.pop(key)
                given[other] = value[0] if other == "column" and isinstance(value, list) and len(value) == 1 else value
        return self.fill({"check_type": "partitioned"} | given if given.get("partition_by") else given)

    @staticmethod
    def drafted(spec: Mapping[str, Any]) -> tuple[Rule, list[Problem]]:
        """As much of a rule as can be made, and all that is wrong with the rest."""
        rule = object.__new__(kind_named(spec.get("kind")))
        Kind.__init__(rule)
        return rule, rule._fill(spec)

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if not re.fullmatch(r"[^\s,;]{0,100}", self.id):
            yield Problem("id", f"id must be one word of up to 100 characters, without commas: not {self.id}.")
        if self.check_type == "partitioned" and not self.partition_by:
            yield Problem("partition_by", "partition_by is missing. Name the column of dates.")
        if self.check_type != "partitioned" and (self.partition_by or self.recent is not None):
            yield Problem("check_type", "partition_by and recent go with check_type: partitioned.")

    @classmethod
    def family(cls) -> str:
        """Like kinds share a module, and their failures share an incident."""
        return cls.__module__.rpartition(".")[2]

    def targets(self, table: TableData, declared: Declared) -> list[tuple[str, Rule]]:
        """One rule for each column that it applies to, with that column's name; or itself alone, with no name."""
        return [("", self)]

    def condition(self, table: TableData) -> str:
        """The Spark SQL that the rule stands for: true for a good row."""
        raise NotImplementedError

    def marked(self, table: TableData) -> list[str]:
        """The columns whose cells a violation highlights."""
        return []

    @property
    def reads_whole_rows(self) -> bool:
        """Whether it may look at columns that it does not name."""
        is_open = getattr(self, "columns_where", None) or self.level != "row"
        return bool(is_open or not any(getattr(self, key, None) for key in ("column", "columns", "expression")))

    def their_columns(self) -> list[str]:
        """The columns that it needs in its other `table`."""
        return []

    def measure(self, table: TableData) -> str:
        """For a rule about the whole table, the Spark SQL of what was found."""
        return ""

    def missing_groups(self) -> str:
        """For a rule that takes its groups from another table, a query of those that only that one has."""
        return ""

    def status_of(self, passed: int, failed: int) -> str:
        return status(self.severity, self.thresholds, passed, failed)

    def on_table(self, name: str) -> Rule:
        """The rule in the column names of a table that `also_on` lists. Itself for any other."""
        for other, names in self.also_on.items():
            if same_table(other, name):
                return self.renamed({ours.lower(): theirs for ours, theirs in names.items()}).copy(also_on={})
        return self

    def renamed(self, names: Mapping[str, str]) -> Rule:
        """For a table whose columns have other names. `names` has the old ones in lower case."""
        return self.copy(**self._renamed(names))

    def _renamed(self, names: Mapping[str, str]) -> dict[str, Any]:
        def column(name: str) -> str:
            return names.get(name.lower(), name)

        changes: dict[str, Any] = {"message": PLACEHOLDER.sub(lambda found: f"{{{column(found[1])}}}", self.message)}
        for key, setting in self.fields().items():
            rename = partial(renamed_columns, names=names) if isinstance(setting, SparkSql | SparkSqls) else column
            if isinstance(setting, ColumnName | SparkSql):
                changes[key] = rename(getattr(self, key))
            elif isinstance(setting, ColumnNames | SparkSqls):
                changes[key] = [rename(item) for item in getattr(self, key)]
        return changes

    def own_description(self) -> str:
        raise NotImplementedError

    @property
    def wording(self) -> str:
        """The description that was given, or else one that the kind writes."""
        return str(self.description or self.own_description())

    def spec(self) -> dict[str, Any]:
        spec = super().spec()
        first = [key for key in ("id", "kind", "description", "category") if key in spec]
        own = [key for key in spec if key not in Rule.fields()]
        return {key: spec[key] for key in (*first, *own, *spec)}

    def __repr__(self) -> str:
        return f"Rule({', '.join(f'{key}={value!r}' for key, value in self.spec().items())})"

    __str__ = __repr__  # param has one of its own


def same_table(a: str, b: str) -> bool:
    """A name without a schema, such as a file's, stands for that table in any schema."""
    a, b = a.lower(), b.lower()
    return a == b or a == b.rpartition(".")[2] or b == a.rpartition(".")[2]


def kind_named(name: object) -> type[Rule]:
    word = str(name or "expression").strip().lower()
    if word not in KINDS:
        raise RuleError(f"There is no kind of rule {name}.{suggestion(word, KINDS, listed='The kinds are')}")
    return KINDS[word]
