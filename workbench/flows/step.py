"""What every step has, and the registry of kinds."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, ClassVar, Self

from workbench.core.errors import FlowError, SqlError, suggestion
from workbench.core.kinds import ColumnName, ColumnNames, Kind, Nested, Problem, SparkSql, Text, Texts
from workbench.core.readings import READING_TYPES
from workbench.core.table import Column
from workbench.core.types import STRING
from workbench.core.words import listing
from workbench.flows.data import FLAGS, Data
from workbench.flows.work import Work
from workbench.sparksql.parse import columns_in
from workbench.sparksql.rewrite import renamed_columns

STEPS: dict[str, type[Step]] = {}


class StepName(Text):
    """Another step, or one of its branches, as in routed.clean."""


class StepNames(Texts):
    pass


class NamedSteps(Nested):
    """Names for SQL, each with the step that it stands for."""


class Expressions(Nested):
    """Names, each with its Spark SQL."""


class ByColumn(Nested):
    """Columns, each with a text."""


class Code(Text):
    pass


class Step(Kind):
    family: ClassVar[str] = ""
    example: ClassVar[str] = ""
    """Its own keys as YAML, for the sample orders as its input. The manual shows it, and the tests run it."""
    works_on: ClassVar[tuple[str, ...]] = ("columns",)
    """The settings that list its columns. It can do without some of them, but not without all."""
    counterparts: ClassVar[tuple[tuple[str, str], ...]] = ()
    """Settings that name its columns, each with the one for another table's, which has the same names if left out."""
    reshapes: ClassVar[bool] = False
    """Whether it makes columns, so that nothing can be said of the steps below it while it is broken."""
    reads_whole_rows: ClassVar[bool] = False
    """Whether a column that it does not name may change what it gives."""
    runs_on_spark: ClassVar[bool] = True
    """False for those that hold all of a column's values in Python at once."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if vars(cls).get("kind"):
            STEPS[cls.kind] = cls

    @staticmethod
    def drafted(spec: Mapping[str, Any]) -> tuple[Step, list[Problem]]:
        """As much of a step as can be made, and all that is wrong with the rest."""
        if (word := str(spec.get("kind") or "").strip().lower()) not in STEPS:
            raise FlowError(
                f"There is no kind of step {word or 'given'}.{suggestion(word, STEPS, listed='The kinds are')}"
            )
        step = STEPS[word]()
        given = {key: value for key, value in spec.items() if key != "kind" and value is not None}
        if "column" in given and "column" not in step.fields() and "columns" in step.fields():
            given["columns"] = given.pop("column")
        problems = step.fill(given)
        for key in (key for key, setting in step.fields().items() if isinstance(setting, Expressions)):
            if odd := [name or "one" for name, sql in getattr(step, key).items() if not (name.strip() and sql.strip())]:
                problems.append(Problem(key, f"In {key}, {listing(odd)} needs a name and an expression."))
        return step, problems

    def copy(self, **changes: Any) -> Self:
        step = type(self)()
        step.fill(self._changed() | changes)
        return step

    @property
    def takes_input(self) -> bool:
        return True

    def other_inputs(self, steps: Container[str]) -> dict[str, str]:
        """Those besides the main one, by the names that it reads them under. `steps` are all, in lower case."""
        found: dict[str, str] = {}
        for key, setting in self.fields().items():
            value = getattr(self, key)
            if isinstance(setting, NamedSteps):
                found |= value
            elif isinstance(setting, StepName | StepNames):
                found |= {name: name for name in ([value] if isinstance(value, str) else value) if name}
        return found

    def outputs(self) -> list[str]:
        """The names of its branches, if it has any."""
        return []

    def columns_needed(self) -> list[str]:
        """Those that it cannot do without."""
        return [
            value
            for key, setting in self.fields().items()
            if isinstance(setting, ColumnName) and (value := getattr(self, key))
        ]

    def columns_listed(self) -> list[str]:
        return [name for key in self.works_on if key in self.fields() for name in getattr(self, key)]

    def columns_mentioned(self) -> list[str]:
        """In its Spark SQL."""
        found: list[str] = []
        for text in self.expressions():
            with suppress(SqlError):
                found += columns_in(text)
        return found

    def without(self, lost: list[str]) -> Self:
        """The same step on the rest of its columns."""
        lists = {key: getattr(self, key) for key in self.works_on if key in self.fields()}
        kept = {key: [name for name in value if name not in lost] for key, value in lists.items()}
        return self.copy(
            **{
                key: {n: lists[key][n] for n in own} if isinstance(lists[key], dict) else own
                for key, own in kept.items()
            }
        )

    def expressions(self) -> Iterator[str]:
        """All of its Spark SQL."""
        for key, setting in self.fields().items():
            if isinstance(setting, SparkSql | Expressions) and (value := getattr(self, key)):
                yield from value.values() if isinstance(value, dict) else [value]

    def renamed(self, names: Mapping[str, str]) -> dict[str, Any]:
        """The settings that change when columns of its input have other names. `names` has the old in lower case."""

        def column(name: str) -> str:
            return names.get(name.lower(), name)

        changes: dict[str, Any] = {}
        for key, setting in self.fields().items():
            value = getattr(self, key)
            if isinstance(setting, ColumnName | SparkSql):
                changes[key] = (
                    column(value) if isinstance(setting, ColumnName) else renamed_columns(value, names, "input")
                )
            elif isinstance(setting, ColumnNames):
                changes[key] = list(dict.fromkeys(map(column, value)))
            elif isinstance(setting, ByColumn):
                changes[key] = {column(name): text for name, text in value.items()}
            elif isinstance(setting, Expressions):
                changes[key] = {name: renamed_columns(text, names) for name, text in value.items()}
        changes = {key: value for key, value in changes.items() if value != getattr(self, key)}
        for ours, theirs in self.counterparts:
            if ours in changes:  # the other table's columns keep their names
                changes[theirs] = getattr(self, theirs) or getattr(self, ours)
        return changes

    def run(self, work: Work) -> Data | Mapping[str, Data]:
        """Its output, or one for each branch. A validation runs it too, on inputs that have no rows."""
        raise NotImplementedError


def reading_of(column: Column) -> dict[str, Any]:
    """How to read its text again. Empty for text, and for what has no spelling."""
    if column.reading:
        return {} if column.type == STRING and not column.undecided else column.reading.spec()
    found = {"type": column.label} if column.label in READING_TYPES and column.type != STRING else {}
    return found | ({"decimal_mark": "."} if column.type.is_number else {})


def read_like(work: Work, data: Data, columns: Iterable[Column]) -> Data:
    """With the text under these columns' names read as they are."""
    return work.read_as(data, {column.name: found for column in columns if (found := reading_of(column))})


def all_different(columns: list[str]) -> None:
    lower = [name.strip().lower() for name in columns]
    if twice := [name for n, name in enumerate(columns) if lower[n] in lower[:n]]:
        raise FlowError(f"There would be two columns named {listing(twice)}. Give each a name of its own.")


def threshold_problems(threshold: int | str) -> Iterator[Problem]:
    if not 1 <= float(threshold) <= 100:
        yield Problem("threshold", f"threshold is a score from 1 to 100, as in 85, not {threshold}.")


def key_problems(keys: list[str], other_keys: list[str]) -> Iterator[Problem]:
    if other_keys and len(other_keys) != len(keys):
        yield Problem("other_keys", "other_keys must name as many columns as keys does.")


def own_name(name: str, data: Data) -> str:
    """For a column that a step makes or changes."""
    if name.strip().lower() in map(str.lower, FLAGS) and data.tags:
        raise FlowError(f"{name} is kept by the checks, so no step can change it. Choose another name.")
    return found.name if (found := data.table.find(name)) else name.strip()
