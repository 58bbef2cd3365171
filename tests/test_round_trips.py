"""What is written comes back cell for cell."""

from datetime import date, datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import csv_rows, rule, typed, values
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench.targets.delimited import unguarded
from workbench.targets.files import save

AWKWARD = [
    "NA",
    "00501",
    "1e5",
    " 1 ",
    "=1+1",
    "-",
    "'",
    "'=x",
    "#N/A",
    "_x0041_",
    "TRUE",
    "03/04/2026",
    "1,5",
    "Total",
]
TEXT = st.text(min_size=1, max_size=8) | st.text('a,;|\t"\r\n 1', min_size=1, max_size=5) | st.sampled_from(AWKWARD)
KINDS = [
    (TEXT, pa.string()),
    (st.integers(-(2**63), 2**63 - 1), pa.int64()),
    (st.decimals(-(10**20), 10**20, places=3), pa.decimal128(24, 3)),
    (st.floats(allow_nan=False, allow_infinity=False), pa.float64()),
    (st.dates(date(1000, 1, 1)), pa.date32()),
    (st.datetimes(datetime(1000, 1, 1)), pa.timestamp("us")),
    (st.booleans(), pa.bool_()),
]


@st.composite
def tables(draw):
    size = draw(st.integers(0, 8))
    names = draw(st.lists(TEXT.map(str.strip).filter(bool), min_size=1, max_size=5, unique_by=str.lower))
    kinds = [draw(st.sampled_from([KINDS[0], *KINDS])) for _ in names]
    cells = [pa.array(draw(st.lists(st.none() | cell, min_size=size, max_size=size)), kind) for cell, kind in kinds]
    return pa.Table.from_arrays(cells, names)


@pytest.mark.parametrize(
    ("name", "exact"), [("out.csv", True), ("out.csv", False), ("out.xlsx", False), ("out.parquet", False)]
)
@given(data=tables())
def test_any_table_comes_back(name, exact, data):
    wb.check(data, [rule("true")]).save(name, exact=exact)
    back = wb.read(name)
    names = back.names[3:-1] if name == "out.xlsx" else back.names[2:]
    restore = unguarded if name == "out.csv" and not exact else str
    assert [restore(column) for column in names] == data.column_names
    for column, written in zip(names, data.columns, strict=True):
        found = (
            [text and restore(text) for text in typed(back)[column]]
            if written.type == pa.string()
            else values(back)[column]
        )
        expected = written.to_pylist()
        if written.type == pa.float64():
            found = [value if value is None else float(value) for value in found]
            if name == "out.xlsx":  # Excel's 15 digits
                expected = [value and pytest.approx(value, rel=1e-14, abs=0) for value in expected]
        if written.type == pa.timestamp("us"):
            found = [datetime(*value.timetuple()[:3]) if type(value) is date else value for value in found]
            if name == "out.xlsx":  # and its milliseconds
                expected = [value and pytest.approx(value, abs=timedelta(milliseconds=1)) for value in expected]
        assert found == expected


def test_csv_for_people_guards_formulas_and_leaves_numbers(table, file, cli):
    file('=name;n\n=1+1;-12,00\n@cmd;+5\n" -x";-1.234,50\n+4420123456;-2+3\n')
    rules = file("- {category: Validity, expression: 'true'}", "rules.yaml")
    notes = cli("check", "data.csv", "--rules", rules, "--out", "out.csv", "--json").json["notes"]
    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert [(row["'=name"], row["n"]) for row in csv_rows("out.csv")] == [
        ("'=1+1", "-12,00"), ("'@cmd", "+5"), ("' -x", "-1.234,50"), ("+4420123456", "'-2+3"),
    ]  # fmt: skip
    assert "5 cells" in notes[0]
    assert cli("check", "data.csv", "--rules", rules, "--out", "out.csv", "--exact", "--json").json["notes"] == []
    assert Path("out.csv").read_bytes().startswith(b"DQ_Violations,DQ_Rule_IDs,=name,n\r\n0,,=1+1,")


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("cells", [{"a": ["x", "", None, ""]}, {"a": ["x", "", None, ""], "b": ["y", "", "", None]}])
def test_a_row_of_empty_texts_comes_back_from_csv(cells, exact):
    save(wb.read(pa.table(cells)), Path("out.csv"), exact=exact)
    assert typed(wb.read("out.csv"))["a"] == ["x", None, None, None]


def test_amounts_in_several_currencies_keep_them_in_parquet(table):
    notes = wb.check(table("price,fee\n$5,$1\n€5,$2\n"), [rule("true")]).save("out.parquet")
    assert pq.read_table("out.parquet", columns=["price", "fee"]).to_pydict() == {"price": ["$5", "€5"], "fee": [1, 2]}
    assert "several currencies" in str(notes)


def test_typed_outputs_carry_unreadable_text_only_when_there_is_some(table):
    wb.check(table('a/b,c\n1,x\n"se""veral",y\n,z\n2,w\n'), [rule("`a/b` > 0")]).save("out.parquet")
    assert pq.read_table("out.parquet").to_pydict()["DQ_Unreadable"] == [None, '{"a/b":"se\\"veral"}', None, None]
    back = wb.read("out.parquet")
    assert (typed(back)["a/b"], back.names[-1]) == (["1", 'se"veral', None, "2"], "c")
    assert list(wb.check(back, [rule("`a/b` > 0")]).failing) == [1]
    wb.check(table("a\n1\n"), [rule("a > 0")]).save("clean.parquet")
    assert pq.read_schema("clean.parquet").names == ["DQ_Violations", "DQ_Rule_IDs", "a"]
