"""Each figure of a profile as a link: the rows behind it, in Spark SQL, and the rule that would catch them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from workbench.core.table import TableData
from workbench.core.types import BINARY, MAX_DIGITS, STRING
from workbench.core.words import counted, listing
from workbench.profiling.columns import IN_MICROSECONDS, has_size, has_unit, is_in_nanoseconds, stray
from workbench.profiling.facts import Bar, ColumnProfile, Scalar, TableProfile
from workbench.profiling.rows import partition
from workbench.profiling.shapes import shape_pattern
from workbench.profiling.tally import has_text
from workbench.rules.kinds.blanks import is_empty, is_placeholder
from workbench.rules.kinds.text import STRAY
from workbench.rules.limits import constant, is_readable, matching, name_of, value_of
from workbench.rules.semantics import FORMATS
from workbench.sparksql.parse import quote_text

Spec = dict[str, Any]


@dataclass(frozen=True)
class Figure:
    label: str
    text: str
    """The figure itself, as it is shown."""
    about: str
    """Which rows it leads to, in words."""
    where: str
    rule: Spec
    rows: int | None = None
    """How many rows it leads to, if that is the figure."""


Named = Iterator[tuple[str, Figure]]


def shown(value: Scalar | None, *, plain: bool = False) -> str:
    """`plain` is for numbers that are names, such as IDs."""
    if isinstance(value, float):
        digits = Decimal(repr(value) if len(repr(value)) <= 15 else f"{value:.7g}")
        return f"{digits.normalize():,f}" if -9 < digits.adjusted() < 16 else f"{digits:g}"
    if isinstance(value, int):
        return str(value) if plain or abs(value) < 10_000 else f"{value:,}"
    return "–" if value is None else value.removesuffix(" 00:00:00")


def quoted(text: object, most: int = 40) -> str:
    text = str(text)
    return f"“{text[:most]}{'…' * (len(text) > most)}”"


def instead_of(text: str, usual: str) -> str:
    """Long ones are shown from just before where they differ."""
    same = next((n for n, (a, b) in enumerate(zip(text, usual, strict=False)) if a != b), min(len(text), len(usual)))
    start = same - 15 if same > 30 else 0
    return " for ".join(quoted("…" * bool(start) + whole[start:]) for whole in (text, usual))


def _count(label: str, rows: int, about: str, where: str, rule: Spec) -> Figure:
    return Figure(label, f"{rows:,}", about, where, rule, rows)


def table_figures(table: TableData, found: TableProfile | None) -> Named:
    yield "rows", _count("Rows", table.rows, "all rows", "TRUE", {"kind": "row_count", "min": table.rows // 2})
    types = {c.name: c.type.label if has_size(c) or c.type == STRING else "any" for c in table.columns if not c.is_flag}
    yield (
        "columns",
        Figure("Columns", f"{len(table.columns):,}", "all rows", "TRUE", {"kind": "schema", "expected": types}),
    )
    if found is None or not types:
        return
    same, unique = partition(table, list(types)), {"kind": "unique"}
    later = f"row_number() OVER ({same} ORDER BY NULL) > 1"
    yield "duplicate_rows", _count("Duplicate rows", found.duplicate_rows, "repeats an earlier row", later, unique)
    copies = f"count(*) OVER ({same}) > 1"
    yield "rows_with_copies", _count("Rows with a copy", found.rows_with_copies, "has a copy", copies, unique)
    for n, key in enumerate(found.keys):
        about = f"all rows, each with its own {listing(key)}"
        yield f"key:{n}", Figure("Candidate key", " + ".join(key), about, "TRUE", unique | {"columns": key})
    for n, (names, rows) in enumerate(found.blank_together):
        where = " AND ".join(f"{name_of(name)} IS NULL" for name in names)
        rule = {"kind": "filled", "columns": names}
        yield f"together:{n}", _count(listing(names), rows, f"{listing(names)} are blank", where, rule)


class ColumnFigures:
    def __init__(self, table: TableData, found: ColumnProfile) -> None:
        self._found, self._column = found, table.column(found.name)
        self._name, self._cell, self._sized = found.name, name_of(found.name), has_size(self._column)
        self._text = {STRING: "{}", BINARY: "hex({})"}.get(self._column.type, "cast({} AS string)").format(self._cell)
        self._value = value_of(found.name, table) if self._sized else self._text
        self._too_fine = is_in_nanoseconds(table, self._column)
        if self._too_fine:
            self._value = IN_MICROSECONDS.format(self._cell)
        if found.not_finite:
            self._value = f"CASE WHEN {self._cell} - {self._cell} = 0 THEN {self._value} END"

    def __iter__(self) -> Named:
        yield from self._counts()
        yield from self._values()
        yield from self._writing()
        if self._sized and self._found.min is not None:
            yield from self._sizes()

    def _rule(self, kind: str, **settings: Any) -> Spec:
        return {"kind": kind, "column": self._name, **settings}

    def _rows(self, label: str, rows: int, about: str, where: str, rule: Spec | None = None) -> Figure:
        """Where no kind of rule fits, the condition is turned round."""
        turned = self._rule("expression", category="Validity", expression=f"NOT ({where})")
        rule = rule or turned | {"description": f"No row where {self._name} {about}"}
        return _count(label, rows, f"{self._name} {about}", where, rule)

    def _shown(self, value: Scalar | None) -> str:
        if self._sized and self._column.type.is_number and isinstance(value, str):
            value = float(value)
        return shown(value, plain=bool(self._found.semantic))

    def _constant(self, value: Scalar) -> str:
        if not self._sized:
            return quote_text(str(value))
        if self._column.type.is_floating:  # a decimal literal has 38 digits at most, and converts inexactly
            return repr(float(value)) + "e0" * ("e" not in repr(float(value)))
        if isinstance(value, str) and self._column.type.is_decimal:  # a quantile can have more places than fit
            value = value[: MAX_DIGITS + 1 + value.startswith("-")] if "." in value else value
        return constant(format(Decimal(repr(value)), "f") if isinstance(value, float) else value)

    def _range(self, **limits: Any) -> Spec | None:
        """None for limits that the kind cannot hold."""
        exact = all(not isinstance(x, float) or len(repr(x).replace("e", "e" * 15)) <= 16 for x in limits.values())
        return self._rule("range", **limits) if exact and not self._too_fine else None

    def _counts(self) -> Named:
        found, cell, not_blank = self._found, self._cell, self._rule("not_blank")
        yield "blank", self._rows("Blank", found.blank, "is blank", f"{cell} IS NULL", not_blank)
        typed = self._rule("type", type=found.type)
        if self._column.reading or found.unreadable:
            readable = (
                is_readable(cell, self._column.type) if self._sized else f"try_cast({cell} AS boolean) IS NOT NULL"
            )
            if found.type not in ("text", "undecided"):
                where = f"{cell} IS NOT NULL AND NOT ({readable})"
                yield "unreadable", self._rows("Unreadable", found.unreadable, "is unreadable", where, typed)
        if found.not_finite:
            where = f"isnan({cell} - {cell})"
            yield "not_finite", self._rows("NaN or infinite", found.not_finite, "is NaN or infinite", where, typed)
        key = f"PARTITION BY {cell if self._sized or not has_text(self._column) else self._text}"
        first = f"{cell} IS NOT NULL AND row_number() OVER ({key} ORDER BY NULL) = 1"
        few = self._rule("statistic", statistic="distinct", max=found.distinct)
        yield "distinct", self._rows("Distinct", found.distinct, "has a value for the first time", first, few)
        again, unique = f"{cell} IS NOT NULL AND count(*) OVER ({key}) > 1", {"kind": "unique", "columns": [self._name]}
        figure = self._rows("Rows with a repeated value", found.repeated_rows, "is repeated", again, unique)
        yield "repeated_rows", figure
        yield "repeated", Figure("Repeated values", f"{found.repeated:,}", figure.about, again, unique)

    def _one_of(self, label: str, values: Sequence[Any], rows: int, *, as_text: bool = False) -> Figure:
        as_text = as_text or not self._sized
        words = [quoted(value) if as_text else self._shown(value) for value in values]
        listed = ", ".join(quote_text(value) if as_text else self._constant(value) for value in values)
        forbidden = self._rule("in_list", values=[str(value) for value in values], forbidden=True)
        fits = self._column.type == STRING or (self._column.type.is_integer and not as_text)
        plain = fits and all(value and value == value.strip() for value in forbidden["values"])
        where = f"{self._text if as_text else self._value} IN ({listed})"
        return self._rows(label, rows, f"is {listing(words, 'or', 4)}", where, forbidden if plain else None)

    def _values(self) -> Named:
        found = self._found
        for key, values in (("common", found.most_common), ("rare", found.least_common)):
            for n, (value, rows) in enumerate(values):
                yield f"{key}:{n}", self._one_of(self._shown(value) if self._sized else value, [value], rows)
        for key, values in (("junk", found.unreadable_values), ("placeholder", found.placeholder_values)):
            for n, (text, rows) in enumerate(values):
                yield f"{key}:{n}", self._one_of(text, [text], rows, as_text=True)
        for key, label, value in (("min", "Minimum", found.min), ("max", "Maximum", found.max)):
            if value is not None:
                same = self._one_of("", [value], 0)
                rule = self._range(**{key: value}, exclude=key) if self._sized else None
                yield key, Figure(label, self._shown(value), same.about, same.where, rule or same.rule)

    def _writing(self) -> Named:
        found, text = self._found, self._text
        if found.empty is None:
            return
        not_blank = self._rule("not_blank")
        yield "empty", self._rows("Empty or only spaces", found.empty, "is empty", is_empty(text), not_blank)
        about, where = "is a placeholder", is_placeholder(text)
        yield "placeholders", self._rows("Placeholders", found.placeholders or 0, about, where, not_blank)
        for fault, (_, words) in STRAY.items():
            rule = self._rule("clean_text", **{other: other == fault for other in STRAY})
            label = words.replace("its", "the").capitalize()
            yield fault, self._rows(label, getattr(found, fault), f"has {words}", stray(text, fault), rule)
        if found.with_unit:
            about, where = "has a % or a currency", has_unit(self._cell, self._column)
            yield "with_unit", self._rows("With % or currency", found.with_unit, about, where)
        if found.misfits is not None:
            form, rule = FORMATS[found.semantic], self._rule("format", format=found.semantic)
            wrong = f"NOT ({form.condition(self._cell)})"
            if found.unreadable and found.semantic in ("latitude", "longitude"):  # the others look only at text
                wrong = f"(NOT ({is_readable(self._cell, self._column.type)}) OR {wrong})"
            where = f"NOT ({is_empty(text)} OR {is_placeholder(text)}) AND {wrong}"
            yield "misfits", self._rows(f"Not {form.meaning}", found.misfits, f"is not {form.meaning}", where, rule)
        usual = max(found.lengths, key=lambda pair: pair[1], default=(0, 0))[0]
        for n, (length, rows) in enumerate(found.lengths):
            limit = {"min": length + 1} if length < usual else {"max": length - 1} if length > usual else None
            about, where = f"has {counted(length, 'character')}", f"length({text}) = {length}"
            yield f"length:{n}", self._rows(str(length), rows, about, where, limit and self._rule("length", **limit))
        for n, (shape, rows) in enumerate(found.shapes):
            about, where = f"has the shape {quoted(shape)}", matching(text, shape_pattern(shape))
            yield f"shape:{n}", self._rows(shape, rows, about, where)
        groups = found.spellings or []
        for n, group in enumerate(groups):
            for place, (spelling, rows) in enumerate(group):
                yield f"spelling:{n}:{place}", self._one_of(spelling, [spelling], rows)
        if rarer := [pair for group in groups for pair in group[1:]]:
            yield "spellings", self._one_of("Rarer spellings", [text for text, _ in rarer], sum(n for _, n in rarer))

    def _beyond(self, label: str, figure: str, low: Scalar | None, high: Scalar | None) -> Figure:
        both = (("min", "<", "below", low), ("max", ">", "above", high))
        sides = [(key, sign, word, x) for key, sign, word, x in both if x is not None]
        where = " OR ".join(f"{self._value} {sign} {self._constant(x)}" for _, sign, _, x in sides)
        about = "is " + " or ".join(f"{word} {self._shown(x)}" for _, _, word, x in sides)
        rows = self._rows(label, 0, about, where, self._range(**{key: x for key, _, _, x in sides}))
        return Figure(label, figure, rows.about, where, rows.rule)

    def _sizes(self) -> Named:
        found, value = self._found, self._value
        if found.mean is not None:
            mean = float(f"{found.mean:.12g}") if isinstance(found.mean, float) else found.mean
            yield "mean", self._beyond("Mean", self._shown(found.mean), None, mean)
            if found.deviation is not None and isinstance(mean, float):
                low, high = (float(f"{mean + side * found.deviation:.12g}") for side in (-1, 1))
                yield "deviation", self._beyond("Standard deviation", shown(found.deviation), low, high)
        for share, size in found.quantiles.items():
            ends = (size, None) if int(share[:-1]) <= 50 else (None, size)
            yield f"quantile:{share}", self._beyond("Median" if share == "50%" else share, self._shown(size), *ends)
        if found.zeros is not None:
            yield "zeros", self._rows("Zeros", found.zeros, "is 0", f"{value} = 0")
            rule = self._range(min=0)
            yield "negatives", self._rows("Negatives", found.negatives or 0, "is negative", f"{value} < 0", rule)
        beyond = self._beyond("", "", *(found.fences or (found.min, found.max)))
        yield "outliers", _count("Outliers", found.outliers or 0, beyond.about, beyond.where, beyond.rule)
        day = f"to_date({value})" if found.type == "timestamp" else value
        for key, far, sign, limit in (("below", found.far_below, "<", "min"), ("above", found.far_above, ">", "max")):
            if far:
                about, where = f"is {key} {self._shown(far[0])}", f"{day} {sign} {self._constant(far[0])}"
                yield f"far_{key}", self._rows(f"Far {key}", far[1], about, where, self._range(**{limit: far[0]}))
        for n, bar in enumerate(found.histogram):
            tests = [
                f"{value} {sign} {self._constant(x)}" for sign, x in ((">=", bar[0]), ("<", bar[1])) if x is not None
            ]
            rule = self._range(min=bar[1]) if bar[0] is None else None
            rule = self._range(max=bar[0], exclude="max") if bar[1] is None else rule
            label = bar_label(bar, found)
            yield f"bar:{n}", self._rows(label, bar[2], f"is {label}", " AND ".join(tests), rule)


def bar_label(bar: Bar, found: ColumnProfile) -> str:
    low, high, _ = bar
    first, last = (shown(end, plain=bool(found.semantic)) for end in (low, high))
    if low is None or high is None:
        return f"under {last}" if low is None else f"{first} or over"
    if found.type == "integer" and isinstance(high, int):
        return first if low == high - 1 else f"{first} to {shown(high - 1, plain=bool(found.semantic))}"
    return f"{first} to under {last}"
