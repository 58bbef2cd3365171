"""CSV as people save it: the layout of the file, and damaged rows."""

import csv
import gzip
import io

import pytest
from helpers import rule, typed
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench.sources import delimited, text_files

CLEAN = "id,name,amount\n1,Müller,12\n2,Groß & Co,7\n3,,30\n"
CELLS = {"id": ["1", "2", "3"], "name": ["Müller", "Groß & Co", None], "amount": ["12", "7", "30"]}
SAVED_AS = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "a space after each separator": CLEAN.replace(",", ", ").replace("Groß & Co", '"Groß & Co"'),
    "pipes": CLEAN.replace(",", "|"),
    "sep line": "sep=:\n" + CLEAN.replace(",", ":"),
    "mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Orders, March\nExported 31/03/2026\n\n" + CLEAN,
    "padded title": "Orders;;\n;;\n" + CLEAN.replace(",", ";"),
    "labelled title": "Report:,Orders,\nBy:,Finance,\n,,\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "not at A1": ",,,\n" + "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "spaces round names": CLEAN.replace("id,name,amount", " id , name,amount "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": CLEAN.replace("\n", ",\n").replace("amount,", "amount"),
    "trailing separator on the header": CLEAN.replace("amount", "amount,"),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_reads_the_same_as_a_clean_file(table, form):
    data = table(SAVED_AS[form])
    assert typed(data) == CELLS
    assert wb.check(data, [rule("AMOUNT > 5")]).highest_severity == "valid"


@pytest.mark.parametrize(
    ("content", "cells"),
    [
        ("price\n1,5\n2,25\n", {"price": ["1,5", "2,25"]}),
        (",a,b\n0,x,y\n1,z,w\n", {"column_1": ["0", "1"], "a": ["x", "z"], "b": ["y", "w"]}),
        ("a,,c\nx,y,z\nu,v,w\n", {"a": ["x", "u"], "column_2": ["y", "v"], "c": ["z", "w"]}),
        ("a,b\n\nx,y\nu,v\n", {"a": ["x", "u"], "b": ["y", "v"]}),
        ("Sales\nregion,2025,2026\nnorth,1,2\n", {"region": ["north"], "2025": ["1"], "2026": ["2"]}),
        ("a,b\n#1,2\n3,4\n", {"a": ["#1", "3"], "b": ["2", "4"]}),
        ('a,b\n"Big" Joe,5" pipe\n', {"a": ['"Big" Joe'], "b": ['5" pipe']}),
        ('a\nx\n""\ny\n', {"a": ["x", None, "y"]}),
        ("tags\na|b\nc\nd;e\nf\n", {"tags": ["a|b", "c", "d;e", "f"]}),
        ("Sales report, March 2026\nsku,qty\nA,1\n", {"sku": ["A"], "qty": ["1"]}),
        ("a,b,\nu,v,\n\nx,y,z\nx,y,z\n", {"a": ["u", "x", "x"], "b": ["v", "y", "y"], "column_3": [None, "z", "z"]}),
        ("a,b\n", {"a": [], "b": []}),
    ],
)
def test_awkward_layouts(table, content, cells):
    data = table(content)
    assert (typed(data), [note for note in data.notes if note.damage]) == (cells, [])


@pytest.mark.parametrize(
    ("third", "kind", "cells"),
    [
        ("K2,plum", "short_row", {"kg": ["12", None, "4"]}),
        ("K2,plum,9,bruised,soft", "long_row", {"DQ_Extra": [None, "bruised,soft", None]}),
        ('K2,"plum,9', "unclosed_quote", {"fruit": ["pear\nripe", '"plum', "lime"], "kg": ["12", "9", "4"]}),
    ],
)
def test_a_damaged_row_is_kept_and_makes_a_warning(table, third, kind, cells):
    data = table(f'crate,fruit,kg\nK1,"pear\nripe",12\n{third}\nK3,"lime",4\n')
    (note,) = data.notes
    assert (note.kind, note.rows, data.lines()) == (kind, (2,), [2, 4, 5])
    assert note.message.startswith("Row 2 (line 4)")
    assert typed(data).items() >= cells.items()
    assert wb.check(data, [rule("crate IS NOT NULL")]).exit_code == 1


def test_two_stray_quotes_do_not_swallow_the_rows_between_unnoticed(table):
    assert table('a,b,c\n1,"x,2\n3,y,4\n5,z,6"\n').rows == 3
    assert [note.kind for note in table('a,b,c\n1,"x,2\n3,y,4\n5,z",6\n').notes] == ["swallowed_lines"]


def test_repeated_and_empty_names(table):
    data = table("id,ID,,id_2\n1,2,3,4\n")
    assert data.names == ["id", "ID_3", "column_3", "id_2"]
    assert "line 1" in data.notes[0].message


def test_a_row_of_totals_is_noted_and_can_be_left_out(table):
    content = "item,amount\na,1\nb,2\nTotal,3\n\n"
    assert [(note.kind, note.rows) for note in table(content).notes] == [("totals", (3,))]
    assert "2 rows at the end" in table(content.strip() + "\nSource: ledger,\n").notes[0].message
    without = table(content, skip_footer=1)
    assert (typed(without)["item"], "line 4" in without.notes[0].message) == (["a", "b"], True)


def test_settings_override_what_is_found(table):
    assert typed(table("x y\nимя 2\n".encode("cp1251"), encoding="cp1251", separator="space")) == {
        "x": ["имя"],
        "y": ["2"],
    }
    assert typed(table("a,b\nc,d\n1,2\n", header_row=2)) == {"c": ["1"], "d": ["2"]}
    assert typed(table("1,2\n3,4\n", header_row=0)) == {"column_1": ["1", "3"], "column_2": ["2", "4"]}
    assert table("1,2\n3,4\n").notes[0].kind == "header"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_only_accent_comes_late(table, monkeypatch, encoding):
    monkeypatch.setattr(text_files, "PIECE_BYTES", 1000)
    assert typed(table(("a,b\n" + "1,x\n" * 5000 + "2,café\n").encode(encoding)))["b"][-1] == "café"


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (b"", {}, "is empty"),
        (b"\n\n,,\n", {}, "is empty"),
        (b"%PDF-1.7 ...", {}, "a PDF"),
        (bytes(range(256)) * 20, {}, "not"),
        (gzip.compress(CLEAN.encode())[:-12], {}, "damaged"),
        (b"a\nx\ncaf\xe9\n", {"encoding": "utf-8"}, "line 3"),
        (b"a\n1\n", {"header_row": 7}, "holds no names"),
        (b"a\n1\n", {"shet": 1}, "Did you mean sheet"),
        (b"abc\n1\n", {"columns": {"abd": "text"}}, "Did you mean abc"),
        (b"a\n1\n", {"date_format": "dd/mm/yyyy"}, "MM, in capitals"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named(table, content, options, words):
    with pytest.raises(wb.ReadError, match=words):
        table(content, **options)


CELL = st.text(st.sampled_from('ab ,;"\n\r\té1'), min_size=1, max_size=6) | st.none()


@given(
    rows=st.lists(st.lists(CELL, min_size=3, max_size=3).filter(any), max_size=30),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    piece=st.integers(1, 60),
    ragged=st.booleans(),
)
def test_cells_and_lines_do_not_depend_on_where_the_file_is_cut(tmp_path_factory, rows, end, piece, ragged):
    def line(row):
        out = io.StringIO()
        csv.writer(out).writerow(row)
        return out.getvalue().removesuffix("\r\n") + end

    records = [
        line(["a", "b", "c"]),
        *(line([*row, None] if ragged and n % 3 == 2 else row) for n, row in enumerate(rows)),
    ]
    path = tmp_path_factory.mktemp("cut") / "data.csv"
    path.write_bytes("".join(records).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            delimited.spool, "ahead", lambda whole: (d[n : n + piece] for d in whole for n in range(0, len(d), piece))
        )
        data = wb.read(path, separator=",", header_row=1)
    assert [list(row.values()) for row in data.as_typed().to_pylist()] == rows
    assert data.lines() == [len("".join(records[:n]).splitlines()) + 1 for n in range(1, len(records))]
