"""What rule kinds and step kinds share: each is one class, from which its YAML, its form and its help follow."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cache
from typing import Any, ClassVar, Self

import param

from workbench.core import specs
from workbench.core.errors import ReadError, suggestion
from workbench.core.words import listing

_TRUTH = dict.fromkeys(("true", "yes", "on", "y", "t", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "n", "f", "0"), False
)


@dataclass(frozen=True)
class Problem:
    field: str
    message: str


class Field(param.Parameter[Any]):
    """A setting that converts what YAML, a form or Python gives it, and says in plain words what is wrong."""

    __slots__ = ["required"]

    def __init__(self, default: Any = None, *, required: bool = False, **options: Any) -> None:
        super().__init__(default=default, instantiate=isinstance(default, list | dict), per_instance=False, **options)
        self.required = required

    def convert(self, value: Any) -> Any:
        """Raises ValueError with the rest of a sentence that starts with the field's name."""
        return value

    def __set__(self, owner: Any, value: Any) -> None:
        super().__set__(owner, self.convert(self.default if value is None else value))


class Text(Field):
    def __init__(self, default: str = "", **options: Any) -> None:
        super().__init__(default, **options)

    def convert(self, value: Any) -> str:
        return as_text(value)


class ColumnName(Text):
    pass


class TableName(Text):
    pass


class SparkSql(Text):
    pass


class Number(Field):
    """Kept as an integer, or else as the digits that were given, so that 0.1 stays exact."""

    def convert(self, value: Any) -> int | str | None:
        if value is None or not (text := as_text(value).strip()):
            default: int | str | None = self.default
            return default
        if not is_number(text):
            raise ValueError(f"must be a number such as 12 or 0.5, not {text}.")
        number = Decimal(text)
        return int(number) if number == number.to_integral_value() else format(number, "f")


class Count(Number):
    def convert(self, value: Any) -> int | None:
        number = super().convert(value)
        if number is not None and not (isinstance(number, int) and number >= 0):
            raise ValueError(f"must be a whole number of 0 or more, not {value}.")
        return number


class Nested(Field):
    """A mapping, which a form takes as YAML."""

    def __init__(self, **options: Any) -> None:
        super().__init__({}, **options)

    def convert(self, value: Any) -> dict[str, Any]:
        try:
            value = (specs.loads(value, "it") or {}) if isinstance(value, str) else value
        except ReadError:
            value = None
        if not isinstance(value, Mapping | list):
            raise ValueError(f"is not understood. {self.doc}")
        names = value if isinstance(value, Mapping) else dict.fromkeys(map(as_text, value))
        return {as_text(key): self.entry(as_text(key), item) for key, item in names.items()}

    def entry(self, key: str, value: Any) -> Any:
        return "" if value is None else as_text(value)


class Texts(Field):
    def __init__(self, **options: Any) -> None:
        super().__init__([], **options)

    def convert(self, value: Any) -> list[str]:
        return [as_text(item) for item in (value if isinstance(value, list | tuple) else [value])]


class ColumnNames(Texts):
    pass


class TheirColumn(Text):
    """A column of the table that the setting `table` names."""


class TheirColumns(Texts):
    pass


class SparkSqls(Texts):
    pass


class Switch(Field):
    def convert(self, value: Any) -> bool:
        if (truth := _TRUTH.get(str(value).strip().lower())) is None:
            raise ValueError(f"must be true or false, not {value}.")
        return truth


class Choice(Field):
    __slots__ = ["options"]

    def __init__(self, options: Mapping[str, str] | tuple[str, ...], default: str = "", **rest: Any) -> None:
        super().__init__(default, **rest)
        self.options = dict(options) if isinstance(options, Mapping) else dict.fromkeys(options, "")

    def convert(self, value: Any) -> str:
        given = as_text(value).strip()
        if not given:
            return str(self.default)
        for option in self.options:
            if option.lower() == given.lower():
                return option
        options = list(self.options)
        raise ValueError(f"must be {listing(options, 'or', 30)}, not {given}.{suggestion(given, options)}")


def is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[+-]?([0-9]{1,38}\.?[0-9]{0,38}|\.[0-9]{1,38})([eE][+-]?[0-9]{1,2})?", text))


def as_text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str | int | float | Decimal | date):
        raise ValueError("must be one piece of text." + (" Put null in quotes to mean the word." * (value is None)))
    return str(value)


class Kind(param.Parameterized):
    kind: ClassVar[str] = ""
    title: ClassVar[str] = ""

    @classmethod
    @cache
    def fields(cls) -> dict[str, Field]:
        """As they are declared, but for those with a `precedence`, which come last."""
        found = ((name, field) for name, field in cls.param.objects(False).items() if isinstance(field, Field))
        return dict(sorted(found, key=lambda pair: pair[1].precedence or 0))

    @classmethod
    def help(cls) -> str:
        return inspect.cleandoc(vars(cls).get("__doc__") or "")

    def fill(self, spec: Mapping[str, Any]) -> list[Problem]:
        """Sets what can be set, one field at a time so that every problem is found."""
        problems, fields = [], self.fields()
        for key, value in spec.items():
            if key not in fields:
                hint = suggestion(str(key), fields, listed="The keys are")
                problems.append(Problem(key, f"{key} is not a key of the kind {self.kind}.{hint}"))
                continue
            try:
                setattr(self, key, value)
            except ValueError as error:
                problems.append(Problem(key, f"{key} {error}"))
        failed = {problem.field for problem in problems}
        return problems + [problem for problem in self.problems() if problem.field not in failed]

    def problems(self) -> Iterator[Problem]:
        """What is wrong whatever the data."""
        for name, field in self.fields().items():
            value = getattr(self, name)
            if field.required and (not value.strip() if isinstance(value, str) else value in (None, [], {})):
                hint = f" Choose {listing(list(field.options), 'or', 30)}." if isinstance(field, Choice) else ""
                yield Problem(name, f"{name} is missing.{hint or ' ' + (field.doc or '')}")

    def spec(self) -> dict[str, Any]:
        """Shaped like the YAML, without what is at its default."""
        return {"kind": self.kind} | self._changed()

    def _changed(self) -> dict[str, Any]:
        values = ((name, getattr(self, name), field.default) for name, field in self.fields().items())
        return {name: deepcopy(value) for name, value, default in values if value != default}

    def copy(self, **changes: Any) -> Self:
        return type(self)(**self._changed() | changes)

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_") and name not in type(self).param:
            raise AttributeError(f"{name} is not a setting of {self.kind}.{suggestion(name, self.fields())}")
        super().__setattr__(name, value)
