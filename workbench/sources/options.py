"""The settings for reading a file: the arguments of `wb.read`, and the keys of a `read:` block."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from workbench.core.errors import ReadError, SqlError, suggestion
from workbench.core.kinds import as_text
from workbench.core.readings import READING_TYPES, Reading
from workbench.core.specs import line_of
from workbench.core.words import listing
from workbench.sparksql.readings import day_format

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " ", "\\t": "\t"}
_TYPE_WORDS = {"string": "text", "int": "integer", "decimal": "number", "double": "number", "datetime": "timestamp"}


@dataclass(frozen=True)
class ReadOptions:
    """Whatever is left out is worked out from the file."""

    sheet: str = ""
    header_row: int | None = None
    """The line or sheet row that names the columns, from 1. 0 if there is none."""
    skip_footer: int = 0
    encoding: str = ""
    separator: str = ""
    date_format: str = ""
    decimal_mark: str = ""
    blanks: tuple[str, ...] = ()
    columns: Mapping[str, Reading] = field(default_factory=dict)

    @classmethod
    def of(cls, spec: Mapping[str, Any] | None) -> ReadOptions:
        problems: list[tuple[int, str]] = []
        options = cls.checked(spec, problems)
        if problems:
            raise ReadError("\n".join(message for _, message in problems))
        return options

    @classmethod
    def checked(cls, spec: object, problems: list[tuple[int, str]]) -> ReadOptions:
        """The settings that are right. The others are added to `problems`, with their lines."""
        settings = _settings(spec, [option.name for option in fields(cls)], "read", problems)
        columns = {}
        for name, given in settings.pop("columns", {}).items():
            given = {"type": given} if isinstance(given, str) else given
            keys = ["type", "date_format", "decimal_mark", "blanks"]
            columns[str(name)] = Reading(**_settings(given, keys, f"read: column {name}", problems))
        return cls(**settings, columns=columns)

    def spec(self) -> dict[str, Any]:
        values = {option.name: getattr(self, option.name) for option in fields(self)}
        values |= {"blanks": list(self.blanks), "columns": {name: r.spec() for name, r in self.columns.items()}}
        return {key: value for key, value in values.items() if value or (key == "header_row" and value == 0)}

    def updated(self, newer: ReadOptions) -> ReadOptions:
        renewed = {name.lower() for name in newer.columns}
        columns = {name: reading for name, reading in self.columns.items() if name.lower() not in renewed}
        changes = {key: getattr(newer, key) for key in newer.spec() if key != "columns"}
        return replace(self, **changes, columns=columns | dict(newer.columns))

    @property
    def layout(self) -> tuple[object, ...]:
        """The settings that decide which cells there are, as against what they mean."""
        return self.sheet, self.header_row, self.skip_footer, self.encoding, self.separator

    def own_reading(self, column: str) -> Reading | None:
        return next((reading for name, reading in self.columns.items() if name.strip().lower() == column.lower()), None)

    def reading(self, column: str) -> Reading:
        """The column's own settings, and those for all columns where it has none."""
        own = self.own_reading(column) or Reading()
        kind = own.type or ("date" if own.date_format else "number" if own.decimal_mark else "")
        return Reading(
            kind, own.date_format or self.date_format, own.decimal_mark or self.decimal_mark, own.blanks or self.blanks
        )


def _settings(spec: object, keys: list[str], place: str, problems: list[tuple[int, str]]) -> dict[str, Any]:
    if not isinstance(spec, Mapping):
        if spec is not None:
            problems.append((0, f"{place} must be a mapping with keys such as {listing(keys[:3])}."))
        return {}
    settings = {}
    for key, value in spec.items():
        try:
            if key not in keys:
                raise ValueError(f"is not a setting.{suggestion(str(key), keys, listed='The settings are')}")
            if value is not None and value != "":
                settings[key] = _CONVERTERS[key](value)
        except (ValueError, SqlError) as error:
            problems.append((line_of(spec, key), f"{place}: {key} {error}"))
    return settings


def _count(value: object) -> int:
    if not (text := str(value)).isdecimal():
        raise ValueError(f"must be a whole number, not {value}.")
    return int(text)


def _encoding(value: object) -> str:
    try:
        "".encode(name := as_text(value))
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError(f"{value} is not known. Try utf-8, utf-16, cp1252 or cp1251.") from None


def _separator(value: object) -> str:
    sign = SEPARATORS.get(as_text(value).lower(), as_text(value))
    if len(sign) != 1 or not sign.isascii() or sign in '"\r\n':
        raise ValueError(f"must be one ASCII character, or comma, semicolon, tab or pipe, not {value}.")
    return sign


def _date_format(value: object) -> str:
    try:
        letters = {letter[0] for letter in day_format(as_text(value)).letters}
    except SqlError as error:
        raise ValueError(f"is wrong: {error}") from None
    if not letters >= {"y", "M"} and not letters >= {"y", "D"}:
        raise ValueError(f"{value} needs a year (yyyy) and a month (MM, in capitals), as in dd/MM/yyyy.")
    return as_text(value)


def _decimal_mark(value: object) -> str:
    if (mark := {"point": ".", "dot": ".", "comma": ","}.get(as_text(value), value)) not in (".", ","):
        raise ValueError(f"must be '.' or ',', not {value}.")
    return str(mark)


def _type(value: object) -> str:
    word = as_text(value).lower()
    if (word := _TYPE_WORDS.get(word, word)) not in READING_TYPES:
        raise ValueError(f"must be {listing(READING_TYPES, 'or')}, not {value}.")
    return word


def _words(value: object) -> tuple[str, ...]:
    words = value if isinstance(value, list | tuple | set) else [value]
    return tuple("null" if word is None else as_text(word) for word in words)


def _mapping(value: object) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise ValueError("must map each column's name to its settings, as in {due: {date_format: dd/MM/yyyy}}.")
    return value


_CONVERTERS: dict[str, Callable[[object], object]] = {
    "sheet": as_text, "header_row": _count, "skip_footer": _count, "encoding": _encoding, "separator": _separator,
    "date_format": _date_format, "decimal_mark": _decimal_mark, "blanks": _words, "type": _type, "columns": _mapping,
}  # fmt: skip
