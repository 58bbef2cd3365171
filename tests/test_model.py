"""Random rules on random tables, against a plain Python model of what a rule means."""

import operator
from collections import Counter
from decimal import Decimal

import pyarrow as pa
from helpers import counts, failing
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as wb

JUNK = object()
"""NULL because of an unreadable cell."""
COMPARISONS = {"=": operator.eq, "<>": operator.ne, "<": operator.lt, ">=": operator.ge}
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
CELLS = st.sampled_from(["-1", "0", "1", "1.0", "2.5", "3", None, "lots", "?"])
ROWS = st.lists(st.fixed_dictionaries({"a": CELLS, "b": CELLS}), max_size=12)
COLUMNS = st.sampled_from("ab")


def cell(text):
    return None if text is None else JUNK if text in ("lots", "?") else Decimal(text)


def strict(function, *values):
    return JUNK if JUNK in values else None if None in values else function(*values)


def connected(decisive, x, y):
    return decisive if x is decisive or y is decisive else strict(lambda *_: not decisive, x, y)


# Each strategy gives the SQL, the model of it, and the columns that it reads.
def column(name):
    return name, lambda row: cell(row[name]), {name}


def constant(number):
    return str(number), lambda row: Decimal(number), set()


def combined(template, model, *parts):
    return (
        template.format(*(p[0] for p in parts)),
        lambda row: model(*(p[1](row) for p in parts)),
        set().union(*(p[2] for p in parts)),
    )


def binary(operations, sides):
    return st.builds(
        lambda op, x, y: combined(f"({{}} {op} {{}})", lambda *v: strict(operations[op], *v), x, y),
        st.sampled_from(list(operations)),
        sides,
        sides,
    )


NUMBERS = st.recursive(
    COLUMNS.map(column) | st.integers(0, 3).map(constant),
    lambda inner: (
        binary(ARITHMETIC, inner)
        | st.builds(lambda x, y: combined("coalesce({}, {})", lambda p, q: q if p is None else p, x, y), inner, inner)
    ),
    max_leaves=3,
)
TEXT_TESTS = COLUMNS.flatmap(
    lambda name: st.sampled_from(
        [
            (f"({name} IS NULL)", lambda row: row[name] is None, {name}),
            (f"(length({name}) > 1)", lambda row: row[name] and len(row[name]) > 1, {name}),
            (f"({name} IN ('1', 'lots'))", lambda row: row[name] and row[name] in ("1", "lots"), {name}),
        ]
    )
)
CONDITIONS = st.recursive(
    binary(COMPARISONS, NUMBERS) | TEXT_TESTS,
    lambda inner: st.one_of(
        st.builds(lambda x: combined("(NOT {})", lambda p: strict(operator.not_, p), x), inner),
        st.builds(lambda x, y: combined("({} AND {})", lambda p, q: connected(False, p, q), x, y), inner, inner),
        st.builds(lambda x, y: combined("({} OR {})", lambda p, q: connected(True, p, q), x, y), inner, inner),
        st.builds(
            lambda *parts: combined(
                "CASE WHEN {} THEN {} ELSE {} END", lambda c, p, q: JUNK if c is JUNK else p if c else q, *parts
            ),
            inner,
            inner,
            inner,
        ),
    ),
    max_leaves=4,
)
WHERES = st.just(("", lambda row: True, set())) | CONDITIONS


def outcomes(rows, where, judge, blanks):
    """`judge` gives a kept row's truth and whether a blank accounts for a NULL."""
    for row in rows:
        keeps = where(row)
        truth, blank = judge(row) if keeps is True else (None, False)
        if keeps is JUNK or truth is JUNK:
            yield "failed"
        elif keeps is not True:
            yield "filtered"
        else:
            yield "passed" if truth else "blank" if truth is None and blank and blanks == "skip" else "failed"


def agrees(rows, spec, expected):
    data = pa.table({name: pa.array([row[name] for row in rows], pa.string()) for name in "ab"})
    table, expected = wb.read(data, columns={"a": "number", "b": "number"}), list(expected)
    assert failing(table, spec) == [n for n, word in enumerate(expected, start=1) if word == "failed"]
    assert counts(table, spec) == tuple(map(expected.count, ("passed", "failed", "blank", "filtered")))


@settings(max_examples=150)
@given(rows=ROWS, condition=CONDITIONS, where=WHERES, blanks=st.sampled_from(["skip", "fail"]))
def test_expressions(rows, condition, where, blanks):
    sql, model, reads = condition
    spec = {"category": "Validity", "expression": sql, "where": where[0], "blanks": blanks}
    agrees(
        rows, spec, outcomes(rows, where[1], lambda row: (model(row), any(row[name] is None for name in reads)), blanks)
    )


@given(rows=ROWS, key=st.sampled_from(["", "a", "ab"]), where=WHERES, blanks=st.sampled_from(["skip", "fail"]))
def test_unique(rows, key, where, blanks):
    def of(row):
        return tuple(row[name] if cell(row[name]) is JUNK else cell(row[name]) for name in key or "ab")

    seen = Counter(of(row) for row in rows if where[1](row) is True)
    spec = {"kind": "unique", "columns": list(key), "where": where[0], "blanks": blanks}
    agrees(
        rows,
        spec,
        outcomes(rows, where[1], lambda row: (None if key and None in of(row) else seen[of(row)] == 1, True), blanks),
    )
