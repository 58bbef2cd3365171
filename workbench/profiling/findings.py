"""What stands out in a profile, in plain words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from workbench.core.table import TableData
from workbench.core.words import counted, listing, percent
from workbench.profiling.facts import ColumnProfile, Counted, TableProfile
from workbench.profiling.figures import instead_of, quoted, shown
from workbench.rules.semantics import FORMATS

LIKELY_WRONG, WORTH_A_LOOK = 60, 25


@dataclass(frozen=True)
class Finding:
    weight: float
    """How surely it is a fault, up to 100. The share of the rows adds a little."""
    message: str
    column: str = ""
    figure: str = ""
    """The one that leads to its rows."""
    rows: int = 0

    @property
    def level(self) -> str:
        return "error" if self.weight >= LIKELY_WRONG else "warning" if self.weight >= WORTH_A_LOOK else "info"

    def spec(self) -> dict[str, object]:
        return {key: getattr(self, key) for key in ("level", "message", "column", "figure", "rows")}


def findings_of(table: TableData, columns: Sequence[ColumnProfile], whole: TableProfile | None) -> list[Finding]:
    """The most important first."""
    found = [*_about_table(table, columns, whole), *(f for column in columns for f in _about_column(column))]
    return sorted(found, key=lambda finding: -finding.weight - 9 * (finding.rows / max(table.rows, 1)) ** 0.3)


def _about_table(table: TableData, columns: Sequence[ColumnProfile], whole: TableProfile | None) -> Iterator[Finding]:
    if not table.rows:
        yield Finding(100, "The table has no rows.")
    yield from (Finding(95, note.message, rows=len(note.rows)) for note in table.notes if note.damage)
    for column in table.columns:
        if column.undecided and column.reading:
            yield Finding(90, column.reading.question(column.name), column.name)
    if whole is None:
        return
    if extra := whole.duplicate_rows:
        # Where no column tells rows apart, equal rows are only natural.
        weight = 85 if any(column.distinct > table.rows / 4 for column in columns) else 30
        message = f"{counted(extra, 'row is a duplicate', 'rows are duplicates')} of an earlier row."
        yield Finding(weight, message, figure="duplicate_rows", rows=extra)
    for n, (names, rows) in enumerate(whole.blank_together):
        message = f"{listing(names)} are blank together in {counted(rows, 'row')}."
        yield Finding(20, message, figure=f"together:{n}", rows=rows)


def _such_as(values: Sequence[Counted]) -> str:
    return ("such as " if len(values) > 3 else "") + listing([quoted(text) for text, _ in values[:3]])


def _about_column(found: ColumnProfile) -> Iterator[Finding]:
    name = found.name

    def finding(weight: float, figure: str, rows: int | None, what: str, more: str = "") -> Iterator[Finding]:
        if rows:
            message = f"{name} {what} in {counted(rows, 'row')} ({percent(rows / found.rows)})"
            yield Finding(weight, f"{message}{': ' * bool(more)}{more}.", name, figure, rows)

    if found.rows and not found.filled:
        yield Finding(40, f"{name} is blank in every row.", name, "blank", found.rows)
        return
    if found.distinct == 1 and found.filled > 1 and found.most_common:
        message = f"{name} has only one value: {quoted(found.most_common[0][0])}."
        yield Finding(35 if found.placeholders else 10, message, name, "common:0")
        return
    yield from finding(55 if found.blank < found.rows / 10 else 15, "blank", found.blank, "is blank")
    kind = {"integer": "an integer", "boolean": "true or false"}.get(found.type, f"a {found.type}")
    # What many cells have is a notation, such as <5, more likely than a slip.
    notation = found.unreadable_values and found.unreadable_values[0][1] > max(found.filled / 10, 3)
    yield from finding(
        55 if notation else 80, "unreadable", found.unreadable, f"is not {kind}", _such_as(found.unreadable_values)
    )
    yield from finding(70, "not_finite", found.not_finite, "is NaN or infinite")
    if (found.with_unit or 0) < found.filled - found.unreadable:
        yield from finding(62, "with_unit", found.with_unit, "has a % or a currency", "its other numbers have none")
    if found.type == "text":
        words = _such_as(found.placeholder_values)
        weight = 65 if (found.placeholders or 0) < found.rows / 30 else 45  # a common one may be an answer
        yield from finding(weight, "placeholders", found.placeholders, "has a placeholder for a value", words)
        yield from finding(60, "empty", found.empty, "is empty or only spaces")
    if found.misfits and found.misfits != found.unreadable:
        yield from finding(70, "misfits", found.misfits, f"is not {FORMATS[found.semantic].meaning}")
    if is_nearly_a_key(found):
        yield from finding(80, "repeated_rows", found.repeated_rows, "looks like a key, but is repeated")
    if groups := found.spellings:
        pairs = listing([instead_of(group[1][0], group[0][0]) for group in groups[:2]])
        rows = sum(n for group in groups for _, n in group[1:])
        weight = 65 if groups[0][0][1] > 3 * groups[0][1][1] else 40
        yield from finding(weight, "spellings", rows, "has a rarer spelling of a value", f"such as {pairs}")
    yield from finding(50, "edge_spaces", found.edge_spaces, "has spaces at its ends")
    yield from finding(45, "non_printing", found.non_printing, "has characters that cannot be seen")
    yield from finding(25, "double_spaces", found.double_spaces, "has double spaces")
    if odd := _odd_shape(found):
        usual, (shape, rows) = quoted(found.shapes[0][0]), found.shapes[odd]
        yield from finding(55, f"shape:{odd}", rows, f"has the shape {quoted(shape)}", f"most have {usual}")
    if not found.semantic:
        if 0 < (found.negatives or 0) <= (found.filled - (found.zeros or 0)) / 12:
            yield from finding(58, "negatives", found.negatives, "is negative", f"down to {shown(found.min)}")
        elif found.far_below:
            yield from finding(
                55, "far_below", found.far_below[1], "is far below the rest", f"down to {shown(found.min)}"
            )
        if found.far_above:
            yield from finding(
                55, "far_above", found.far_above[1], "is far above the rest", f"up to {shown(found.max)}"
            )


def is_nearly_a_key(found: ColumnProfile) -> bool:
    names_things = found.semantic in ("id", "uuid", "email", "iban")
    content = found.rows - found.missing
    return names_things and content >= 10 and found.distinct - len(found.placeholder_values) >= 0.93 * content


def _odd_shape(found: ColumnProfile) -> int:
    """The most common of the other shapes, in a column of codes that nearly all have one."""
    if found.type != "text" or found.misfits is not None or len(found.shapes) < 2:
        return 0
    (usual, rows), words = found.shapes[0], {len(text) for text, _ in found.placeholder_values}
    others = (n for n, (shape, _) in enumerate(found.shapes) if n and (len(shape) not in words or "9" in shape))
    return next(others, 0) if "9" in usual and rows >= 0.9 * (found.rows - found.missing) else 0
