"""Workbooks, JSON, folders, URLs and data frames, and the limits on them."""

import gzip
import threading
import zipfile
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt
from helpers import failing, rule, typed, values

import workbench as wb
from workbench.engines import spool
from workbench.sources import limits, text_files

ROWS = [["id", "name", "amount"], [1, "NA", 12.5], [2, "00501", "several"], [3, None, 7]]
CELLS = {"id": ["1", "2", "3"], "name": ["NA", "00501", None], "amount": ["12.5", "several", "7"]}


def workbook(path, rows, prepare=lambda book: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    prepare(book)
    book.save(path)
    return path


@pytest.mark.parametrize("name", ["a.xlsx", "a.xlsm", "a.xls", "a.ods", "named wrongly.csv"])
def test_each_kind_of_workbook(name):
    if name.endswith(".xls"):
        book = xlwt.Workbook()
        sheet = book.add_sheet("One")
        for r, row in enumerate(ROWS):
            for c, value in enumerate(row):
                sheet.write(r, c, value)
        book.save(name)
    elif name.endswith(".ods"):
        pd.DataFrame(ROWS[1:], columns=ROWS[0]).to_excel(name, index=False)
    else:
        workbook(name, ROWS)
    data = wb.read(name)
    assert (typed(data), failing(data, "amount > 0"), data.lines()) == (CELLS, [2], [2, 3, 4])


def test_workbook_cells_read_as_excel_shows_them():
    def formats(book):
        book.active["A2"].number_format = "00000"

    row = [
        501,
        0.1 + 0.7,
        1e-7,
        True,
        date(2026, 3, 2),
        datetime(2026, 3, 2, 9, 30),
        time(9, 30),
        timedelta(hours=26),
        "#N/A",
    ]
    (cells,) = wb.read(workbook("a.xlsx", [list("abcdefghi"), row], formats)).as_typed().to_pylist()
    assert list(cells.values()) == [
        "00501",
        "0.8",
        "0.0000001",
        "TRUE",
        "2026-03-02",
        "2026-03-02 09:30:00",
        "09:30:00",
        "26:00:00",
        "#N/A",
    ]


def test_a_formula_with_no_stored_value_is_no_blank():
    data = wb.read(workbook("a.xlsx", [["a", "b"], [1, 2], [2, '=IF(A3<3,"x",4)'], ["=A3+1"]]))
    assert typed(data) == {"a": ["1", "2", "=A3+1"], "b": ["2", '=IF(A3<3,"x",4)', None]}
    assert [(note.kind, note.rows, note.damage) for note in data.notes] == [("uncalculated", (2, 3), True)]


def test_nor_is_one_in_an_ods_file():
    def text(words, more=""):
        return f'<table:table-cell {more} office:value-type="string"><text:p>{words}</text:p></table:table-cell>'

    def sheet(name, *rows):
        lines = (f'<table:table-row table:number-rows-repeated="{n}">{cells}</table:table-row>' for n, cells in rows)
        return f'<table:table table:name="{name}">{"".join(lines)}</table:table>'

    bare, twice = '<table:table-cell table:formula="of:=1+1"/>', 'table:number-columns-repeated="2"'
    header, worked_out = text("a") + text("b") + text("c"), text("y", 'table:formula="of:=[.A2]"')
    sheets = sheet("One", (1, bare)) + sheet("Two", (1, header), (1, worked_out), (2, text("x", twice) + bare))
    spaces = (f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    with zipfile.ZipFile("a.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        body = f"<office:body><office:spreadsheet>{sheets}</office:spreadsheet></office:body>"
        book.writestr("content.xml", f"<office:document-content {' '.join(spaces)}>{body}</office:document-content>")
    data = wb.read("a.ods", sheet="Two")
    assert typed(data) == {"a": ["y", "x", "x"], "b": [None, "x", "x"], "c": [None, "=1+1", "=1+1"]}
    assert [(note.kind, note.rows, note.damage) for note in data.notes] == [("uncalculated", (2, 3), True)]


def test_choosing_a_sheet():
    def more(book):
        book.create_sheet("Empty", 0)
        book.create_sheet("Other").append(["x"])

    path = workbook("a.xlsx", [["Report"], [], *([None, *row] for row in ROWS)], more)
    assert (typed(wb.read(path)), [note.kind for note in wb.read(path).notes]) == (CELLS, ["sheet", "title"])
    assert wb.read(path, sheet="other").names == wb.read(path, sheet=3).names == ["x"]
    with pytest.raises(wb.ReadError, match="Did you mean Other"):
        wb.read(path, sheet="Others")


RECORDS = [
    '{"id": 1, "at": {"zip": "00501"}, "sum": 0.10}',
    '{"id": 12345678901234567890, "at": null, "tags": [1.50, "a"]}',
]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", f"[{', '.join(RECORDS)}]"),
        ("a.json", f'{{"page": 1, "data": [{", ".join(RECORDS)}]}}'.encode("utf-16")),
        ("a.json", "\n".join(RECORDS)),
        ("a.jsonl.gz", gzip.compress("\r\n\r\n".join(RECORDS).encode())),
    ],
    ids=["array", "envelope", "lines", "gzip"],
)
def test_json(file, name, content):
    data = wb.read(file(content, name))
    assert typed(data) == {
        "id": ["1", "12345678901234567890"],
        "at.zip": ["00501", None],
        "sum": ["0.10", None],
        "tags": [None, '[1.50,"a"]'],
    }
    assert values(data)["sum"][0] == Decimal("0.1")


def test_json_loses_no_line_and_no_repeated_key(file):
    data = wb.read(file('{"a": 1, "a": 2}\n{"a": \n{}\n', "a.jsonl"))
    assert typed(data) == {"a": ["1", None, None], "a_2": ["2", None, None], "DQ_Extra": [None, '{"a": ', None]}
    assert [note.rows for note in data.notes if note.damage] == [(2,)]
    with pytest.raises(wb.ReadError, match="line 2"):
        wb.read(file('[{"a": 1},\n{"a": }]', "b.json"))


def test_a_folder_or_a_pattern_of_like_files(file):
    file("due,n\n03/04/2026,1\n", "in/part 2.csv")
    file("N;Due\n2;28/04/2026\n3\n", "in/part 10.csv")
    file("lock", "in/~$part.xlsx")
    for source in ("in", "in/part*.csv"):
        data = wb.read(source)
        assert values(data) == {
            "due": [date(2026, 4, 3), date(2026, 4, 28), None],
            "n": [1, 2, 3],
            "source_file": ["part 2.csv", "part 10.csv", "part 10.csv"],
        }
        assert (data.notes[0].rows, data.notes[0].message[:12]) == ((3,), "part 10.csv:")
    file("due,m\n1,2\n", "in/part 11.csv")
    with pytest.raises(wb.ReadError, match=r"part 11\.csv lacks n and adds m"):
        wb.read("in")


def test_a_folder_of_parquet_files(tmp_path):
    for n in (1, 2):
        pq.write_table(pa.table({"a": [n], "b": [[n]]}), tmp_path / f"{n}.parquet")
    assert values(wb.read(tmp_path)) == {"a": [1, 2], "b": [[1], [2]], "source_file": ["1.parquet", "2.parquet"]}


def test_a_url(file, tmp_path):
    file("a\n1\n")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        assert values(wb.read(f"{address}/data.csv?v=1")) == {"a": [1]}
        with pytest.raises(wb.ReadError, match="Cannot fetch") as refusal:
            wb.read(f"{address}/none.csv?signature=secret")
        server.shutdown()
    assert "secret" not in str(refusal.value)


EXACT = {
    "big": [2**63 - 1, None],
    "money": [Decimal("12345678901234567890.12"), None],
    "text": ["", "007"],
    "at": [datetime(2026, 3, 2, 9, 30, tzinfo=UTC), None],
    "list": [["a", None], None],
}


@pytest.mark.parametrize("form", ["arrow", "polars", "lazy", "pandas", "parquet"])
def test_typed_data_stays_exact(form):
    data = pa.table(EXACT)
    pq.write_table(data, "a.parquet")
    source = {
        "arrow": data,
        "polars": pl.from_arrow(data),
        "lazy": pl.from_arrow(data).lazy(),
        "pandas": wb.read(data).to_pandas(),
        "parquet": "a.parquet",
    }[form]
    assert values(wb.read(source)) == values(wb.Workspace("home").import_table(source, "a.b")) == EXACT


def test_awkward_data_frames():
    frame = pd.DataFrame(
        {
            "mixed": [1, "several", 2.5],
            "kind": pd.Categorical(["a", None, "a"]),
            7: [1.5, float("nan"), 2],
            "none": None,
        },
        index=pd.Index([10, 11, 12], name="key"),
    )
    data = wb.read(frame)
    assert data.names == ["key", "mixed", "kind", "7", "none"]
    assert failing(data, "mixed > 0 OR kind IS NOT NULL OR `7` IS NOT NULL OR none IS NOT NULL") == [2]
    assert values(wb.read(pd.DataFrame({"day": ["28.03.2026"]}), columns={"day": "date"})) == {
        "day": [date(2026, 3, 28)]
    }
    with pytest.raises(wb.ReadError, match="Cannot read a dict"):
        wb.read({"a": [1]})


def test_a_file_too_large_for_memory_goes_to_disk(table, monkeypatch):
    monkeypatch.setattr(spool, "MEMORY_BYTES", 1000)
    monkeypatch.setattr(text_files, "PIECE_BYTES", 1000)
    data = table("n\n" + "".join(f"{n}\n" for n in range(3000)) + "several\n")
    stored = wb.Workspace("home").import_table("data.csv", "a.b")
    assert data.storage.path.exists()
    assert list(wb.check(data, [rule("n < 2999")]).rows()["n"]) == [2999, "several"]
    assert typed(stored) == typed(data)


def packed_workbook(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive, archive.open("xl/workbook.xml", "w") as part:
        for _ in range(21):
            part.write(b" " * 10_000_000)


@pytest.mark.parametrize(
    ("name", "make", "words"),
    [
        ("a.csv", lambda p: p.write_text(",".join(f"c{n}" for n in range(5001)) + "\n"), "limit is 5,000"),
        (
            "a.csv",
            lambda p: p.write_text("a,b\n1," + "x" * (limits.CELL_BYTES + 1)),
            "line 2: a cell is larger than 10 MB",
        ),
        ("a.csv", lambda p: p.write_text("x" * 3_000_000), "longer than 1 MB"),
        ("a.csv.gz", lambda p: p.write_bytes(gzip.compress(b"a\n" + b"1\n" * 5_000_000) * 21), "500 times"),
        ("a.json", lambda p: p.write_text("[" * 100_000), "50 levels"),
        ("a.json", lambda p: p.write_text('{"a":' * 51 + "1" + "}" * 51), "50 levels"),
        ("a.xlsx", packed_workbook, "unpacks to 210 MB"),
        ("a.xlsx", lambda p: workbook(p, ROWS, lambda book: book.active.cell(1_000_000, 4000, 1)), "200,000,000 cells"),
        ("a.xlsx", lambda p: p.write_bytes(workbook(p, ROWS).read_bytes()[:900]), "damaged"),
        ("a.parquet", lambda p: p.write_text("a,b\n"), "not a Parquet file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_past_a_limit_the_refusal_is_clear(tmp_path, name, make, words):
    make(tmp_path / name)
    with pytest.raises(wb.ReadError, match=words):
        wb.read(name)


def test_a_table_does_not_change_with_its_data_frame():
    frame = pd.DataFrame({"k": [1, 2]})
    data = wb.read(frame)
    frame.loc[0, "k"] = 99
    assert values(data) == {"k": [1, 2]}


def test_types_that_only_pandas_or_polars_have():
    days = pd.to_datetime(["2026-01-05", "2026-02-05"]).as_unit("ns")
    frame = pd.DataFrame(
        {"band": pd.cut([1, 9], [0, 5, 10]), "month": days.to_period("M"), "span": days - days[0]}, index=days
    )
    data = wb.read(frame)
    assert (typed(data)["band"], typed(data)["month"]) == (["(0, 5]", "(5, 10]"], ["2026-01", "2026-02"])
    assert list(data.to_pandas()["span"]) == list(frame["span"])
    result = wb.check(data, [rule("`index` < '9999-12-31'")])
    assert (result.highest_severity, result.save("out.xlsx"), result.save("out.parquet")) == ("valid", [], [])
    frame[["month"]].to_parquet("a.parquet")
    assert typed(wb.read("a.parquet"))["month"] == ["2026-01", "2026-02"]
    assert values(wb.read(pl.DataFrame({"n": pl.Series([2**100], dtype=pl.Int128)}))) == {"n": [2**100]}


def test_a_real_number_in_a_workbook_is_never_in_doubt():
    path = workbook("a.xlsx", [["kg", "typed"], [1.234, "2,5"], ["3,75", "1.000,5"], [2.125, "7"]])
    for options in ({}, {"decimal_mark": ","}):
        found = values(wb.read(path, **options))
        assert (found["kg"], found["typed"][1]) == ([Decimal("1.234"), None, Decimal("2.125")], Decimal("1000.5"))
