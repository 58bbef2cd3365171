"""Counts what the cells of text columns look like, over the whole of each column."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

import pyarrow as pa

from workbench.core.jobs import checkpoint
from workbench.core.storage import InMemory
from workbench.core.types import BIGINT, STRING
from workbench.engines import duck, run
from workbench.sources.table import Table
from workbench.sparksql import readings
from workbench.sparksql.date_formats import LONG_MONTHS, SHORT_MONTHS
from workbench.sparksql.readings import SPACE, bare_number, has_exponent, number_shape, trimmed
from workbench.sparksql.tree import Sql, clause, expr, holds, listed, literal, matches, source, when
from workbench.sparksql.values import without_blanks

PLACEHOLDERS = (
    "",
    "-",
    "--",
    "?",
    ".",
    "n/a",
    "#n/a",
    "na",
    "n.a.",
    "nan",
    "nat",
    "nil",
    "null",
    "none",
    "empty",
    "missing",
    "unknown",
    "tbd",
    "\\n",
)
DATE_FORMATS = (
    "yyyy-MM-dd", "yyyy/MM/dd", "yyyy.MM.dd", "dd/MM/yyyy", "MM/dd/yyyy", "dd-MM-yyyy", "MM-dd-yyyy", "dd.MM.yyyy",
    "MM.dd.yyyy", "dd/MM/yy", "MM/dd/yy", "dd-MM-yy", "MM-dd-yy", "yy-MM-dd", "dd.MM.yy", "yy/MM/dd", "d MMM yyyy",
    "d MMMM yyyy", "d-MMM-yyyy", "d-MMM-yy", "d MMM yy", "d/MMM/yyyy", "ddMMMyyyy", "MMM d, yyyy", "MMMM d, yyyy",
    "MMM d yyyy", "MMMM d yyyy", "yyyy-MMM-dd",
)  # fmt: skip
# Formats that the same text can fit. With points the day comes first wherever it can, so those have no rivals.
RIVALS = (
    ("dd/MM/yyyy", "MM/dd/yyyy"), ("dd-MM-yyyy", "MM-dd-yyyy"), ("dd/MM/yy", "MM/dd/yy"),
    ("dd-MM-yy", "MM-dd-yy", "yy-MM-dd"),
)  # fmt: skip
SAMPLE_CELLS = 40_000
_MONTH = f"(?:{LONG_MONTHS}|(?i:sept)|{SHORT_MONTHS})"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d|"
    rf"\d\d?[-/ ]?{_MONTH}[-/ ]?\d\d(?:\d\d)?|{_MONTH} \d\d?,? \d{{4}}|\d{{4}}-{_MONTH}-\d\d"
)
_MOMENT = f"^{SPACE}({_DAY})(?:{readings.TIME_OF_DAY})?{SPACE}$"
_TEXT = Sql("text", type=STRING)
_CODE = matches(_TEXT, rf"{SPACE}(0\d[\d.,eE]*|\+\d{{7,}}){SPACE}")
_PLAIN_MOMENT = holds("{} AND TRY_CAST(text AS TIMESTAMP) IS NOT NULL", matches(_TEXT, readings.PLAIN_INSTANT))
# Midnight, another time of day, or one with a zone.
_CLOCK_FORM = expr(
    BIGINT,
    "CASE WHEN {} THEN 1 WHEN {} THEN 2 ELSE 3 END",
    *(matches(_TEXT, f".{{10}}{clock}") for clock in ("[ T0:.]*", "[^Z+-]*")),
)
# A number that is the same for cells which no count below can tell apart.
_FORMS = {
    "date": when(_PLAIN_MOMENT, expr(BIGINT, "strlen(text) * 4 + {}", _CLOCK_FORM)),
    "number": when(
        matches(_TEXT, r"-?(0|[1-9]\d{0,39})(\.\d{1,40})?"),
        Sql("(strlen(text) * 100 + instr(text, '.')) * 100 + ascii(text) + 20 * CAST(prefix(text, '-0') AS INT)"),
    ),
}
Counts = dict[str, Any]


@dataclass(frozen=True)
class Cells:
    """Cells of several columns, one below the other: `col`, `text`, and `n`, how many cells each stands for."""

    data: pa.Table

    def count(self, shared: Sequence[Sql] = (), /, **figures: Sql) -> dict[int, Counts]:
        """For each column, how many cells meet each condition, or the highest value of each number.

        What is `shared` between them is worked out once, since DuckDB compiles a pattern wherever it stands.
        """
        once = [clause(f"{{}} AS shared{n}", part) for n, part in enumerate(shared)]
        relation = clause("(SELECT {} FROM {})", listed([Sql("*"), *once]), self.relation)
        for n, part in enumerate(shared):
            figures = {name: sql.substitute(part, Sql(f"shared{n}", type=part.type)) for name, sql in figures.items()}
        aggregates = [
            clause("max({})" if figure.type == BIGINT else "coalesce(sum(n) FILTER (WHERE {}), 0)", figure)
            for figure in figures.values()
        ]
        rows = duck.fetch_rows(clause("SELECT col, {} FROM {} GROUP BY col", listed(aggregates), relation))
        return {row[0]: dict(zip(figures, row[1:], strict=True)) for row in rows}

    @property
    def relation(self) -> Sql:
        return clause("(SELECT c0 AS col, c1 AS text, c2 AS n FROM {})", source(InMemory.of(self.data)))

    def only(self, positions: Sequence[int]) -> "Cells":
        wanted = listed(map(literal, positions))
        return Cells(duck.fetch(clause("SELECT * FROM {} WHERE col IN ({})", self.relation, wanted)))


def _text(position: int, blanks: Sequence[str]) -> Sql:
    return without_blanks(Sql(f"c{position}", type=STRING), blanks)


def sample(table: Table, columns: dict[int, Sequence[str]]) -> tuple[Cells, bool]:
    """Cells from all over the table, less the words for blank, and whether that is all of them."""
    size = max(SAMPLE_CELLS // len(columns), 400)
    whole = table.rows <= 2 * size
    rows = table.here() if whole else table.pick(sorted(Random(0).sample(range(table.rows), size)))
    query = clause(
        "SELECT col, text, count(*) FROM (SELECT unnest([{}]) AS col, unnest([{}]) AS text FROM {}) "
        "WHERE text IS NOT NULL GROUP BY ALL",
        listed(map(literal, columns)),
        listed(_text(*column) for column in columns.items()),
        source(rows.storage),
    )
    return Cells(duck.fetch(query)), whole


def condensed(table: Table, columns: dict[int, Sequence[str]], families: dict[int, str]) -> Cells:
    """Whole columns, in few rows. With a family, its plainly written cells of one form all count under one of them."""
    pieces = []
    for done, (position, family) in enumerate(families.items()):
        checkpoint("Reading the columns' types", done / len(families))
        cells = clause(
            "(SELECT {} AS text FROM {}) WHERE text IS NOT NULL",
            _text(position, columns[position]),
            source(table.storage),
        )
        if family in _FORMS:
            formed = clause("SELECT text, {} AS form FROM {}", _FORMS[family], cells)
            query = "SELECT {}, any_value(text), count(*) FROM ({}) GROUP BY form, CASE WHEN form IS NULL THEN text END"
            found = run.fetch(clause(query, position, formed))
        else:
            found = run.fetch(clause("SELECT {}, text, count(*) FROM {} GROUP BY text", position, cells))
        pieces.append(found.rename_columns(["col", "text", "n"]))
    return Cells(pa.concat_tables(pieces))


def _counted() -> Sql:
    """Placeholders say nothing about what a column holds."""
    return holds("lower({}) NOT IN ({})", trimmed(_TEXT), listed(map(literal, PLACEHOLDERS)))


def families(cells: Cells) -> dict[int, Counts]:
    def word(words: str) -> Sql:
        return matches(_TEXT, f"{SPACE}(?i:{words}){SPACE}")

    return cells.count(
        filled=_counted(),
        number=matches(
            _TEXT, rf"[^\pL]*(?:{readings.CURRENCY})?[^\pL]*\d[^\pL]*(?:[eE][+-]?\d+|[A-Za-zł]{{1,3}}\S?)?\W*"
        ),
        date=matches(_TEXT, _MOMENT),
        yes=word(readings.TRUE_WORDS),
        no=word(readings.FALSE_WORDS),
        spelt=word("true|false"),
        codes=_CODE,
        repeated=holds("n > 1"),
    )


def numbers(cells: Cells) -> dict[int, Counts]:
    fits = {mark: matches(_TEXT, number_shape(mark)) for mark in ".,"}
    figures: dict[str, Sql] = {}
    for mark, name in ((".", "point"), (",", "comma")):
        digits, ordinary = bare_number(_TEXT, mark), holds("{} AND NOT {}", fits[mark], has_exponent(_TEXT))
        places = expr(BIGINT, "length(split_part({}, '.', 2)) + if(contains(text, '%'), 2, 0)", digits)
        figures |= {
            name: fits[mark],
            f"{name}_whole": when(ordinary, expr(BIGINT, "length(split_part({}, '.', 1))", digits)),
            f"{name}_places": when(ordinary, places),
            f"{name}_exponents": holds("{} AND {}", fits[mark], has_exponent(_TEXT)),
        }
    both = holds("{} AND {}", *fits.values())
    return cells.count(
        [*fits.values(), has_exponent(_TEXT)],
        **figures,
        filled=_counted(),
        all=holds("TRUE"),
        both=both,
        either_point=holds("{} AND contains(text, '.')", both),
        either_comma=holds("{} AND contains(text, ',')", both),
        codes=_CODE,
        plain=matches(_TEXT, readings.PLAIN_NUMBER),
    )


def dates(cells: Cells) -> dict[int, Counts]:
    """How many cells fit each format, and what else they hold."""
    day, clock, zone = (expr(STRING, "regexp_extract(text, {}, {})", _MOMENT, group) for group in (1, 2, 4))
    found = cells.count(
        filled=_counted(),
        all=holds("TRUE"),
        timed=holds("regexp_matches({}, '[1-9]')", clock),
        zoned=holds("{} <> ''", zone),
        plain=_PLAIN_MOMENT,
        plain_day=matches(_TEXT, readings.PLAIN_DATE),
    )
    if all(counts["plain"] == counts["all"] for counts in found.values()):
        return {position: counts | {readings.ISO_FORMAT: counts["all"]} for position, counts in found.items()}
    day = readings.three_letter_months(day)
    days = Cells(duck.fetch(clause("SELECT col, {}, CAST(sum(n) AS BIGINT) FROM {} GROUP BY ALL", day, cells.relation)))
    forms = {name: readings.day_format(name) for name in DATE_FORMATS}
    tests = {
        name: holds("{} AND try_strptime(text, {}) IS NOT NULL", matches(_TEXT, form.shape), form.codes)
        for name, form in forms.items()
    }
    for first, second, *_ in RIVALS:
        tests |= {
            f"only {a}": holds("{} AND NOT {}", tests[a], tests[b]) for a, b in ((first, second), (second, first))
        }
    # 04/04/2026 is the same day either way round.
    differ = r"ltrim(regexp_extract(text, '^\d+'), '0') <> regexp_extract(text, '^\d+\D0?(\d+)', 1)"
    fits = days.count(**tests, lopsided=holds("{} AND " + differ, matches(_TEXT, r"\d\d?\D\d\d?\D\d+")))
    return {position: counts | fits[position] for position, counts in found.items()}
