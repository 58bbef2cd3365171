"""The way back: an edited workbook or typed cells become a new version, which outlasts reading the source again."""

from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from helpers import rule, slow, typed, values
from hypothesis import given
from test_round_trips import tables

import workbench as wb
from workbench.rules import verdicts
from workbench.sources import anchors
from workbench.sources.anchors import anchors_of, locate

HEADER = "id;zip;qty;price;day;paid\n"
ROWS = [
    "1;00501;2;1.234,50 €;28.03.2026;ja\n",
    "2;10115;-1;9,90 €;29.03.2026;nein\n",
    "3;9;viele;5,00 €;30.03.2026;ja\n",
    "4;20095;4;7,25 €;;nein\n",
]
T = "shop.orders"


@pytest.fixture
def source(file):
    return lambda *rows: file(HEADER + "".join(rows), "shop.csv")


@pytest.fixture
def shop(source):
    home = wb.Workspace("shop", user="analyst")
    home.import_table(source(*ROWS), T)
    home.add_rules(T, [rule("qty > 0"), rule("length(zip) = 5"), {"kind": "unique", "columns": ["id"]}])
    home.declare(T, key=["id"])
    home.check(T).save("out.xlsx")
    return home


def edited(change=lambda sheet: None, **cells):
    book = openpyxl.load_workbook("out.xlsx")
    for place, value in cells.items():
        book["Data"][place] = value
    change(book["Data"])
    book.save("back.xlsx")
    return "back.xlsx"


def said(review):
    return [(c.row, c.column, c.old, c.new, *[c.conflict] * bool(c.conflict)) for c in review.changes]


def statuses(home):
    return [(c.row, c.status) for c in home.corrections(T)]


@pytest.mark.parametrize("suffix", [".xlsx", ".ods"])
def test_a_workbook_that_was_sorted_edited_and_saved_in_libreoffice(shop, office, suffix, tmp_path):
    before = (tmp_path / "shop.csv").read_bytes()
    steps = [
        'Enter("E3", "00009")',
        'Enter("F3", "3")',
        'Enter("F4", "=2-1")',
        'Enter("G5", "12.5")',
        'Enter("H2", "2026-04-01")',
        'Enter("I2", "TRUE")',
        'Enter("F2", "0")',
    ]
    review = shop.review(office.save("out.xlsx", f"back{suffix}", 'SortBy("A1:J5", 3)', *steps))
    assert said(review) == [
        (1, "price", "1.234,50 €", "12,50 €"),
        (2, "qty", "-1", "1"),
        (3, "zip", "9", "00009"),
        (3, "qty", "viele", "3"),
        (4, "qty", "4", "0"),
        (4, "day", None, "01.04.2026"),
        (4, "paid", "nein", "ja"),
    ]
    assert (review.cleared, review.created, review.notes) == (3, 1, [])
    assert review.summary()["row_clears"].tolist()[2] == ["R1", "R2"]
    corrected = shop.correct(review)
    assert values(corrected)["price"][0] == Decimal("12.50")
    assert (corrected.column("qty").unreadable, list(shop.check(T).failing)) == (0, [3])
    assert (tmp_path / "shop.csv").read_bytes() == before
    assert shop.review(f"back{suffix}").changes == []


@pytest.mark.parametrize("name", ["back.xlsx", "back.ods"])
@slow
def test_saving_it_untouched_in_libreoffice_changes_nothing(office, name):
    texts = ["=1+1", "#N/A", "007", "bell\a", "_x0041_", " a  b ", "a\r\nb", "a\tb", "", "😀"]
    data = {
        "text": texts,
        "double": [n / 7 * 10.0 ** (5 * n - 20) for n in range(10)],
        "long": [10**n * 123_456_789_012 // 7 for n in range(8)] + [None, 0],
        "at": [datetime(1890 + 30 * n, 2, 28, 23, 59, 59, 999_999 - n * 111_111) for n in range(10)],
        "zoned": [datetime(2026, 3, n + 1, 1, tzinfo=UTC) for n in range(10)],
        "coarse": pa.array([datetime(2026, 1, 1)] * 10, pa.timestamp("ms")),
        "truth": [True, False] * 5,
        "list": [[n] for n in range(10)],
    }
    home = wb.Workspace("home")
    home.check(home.import_table(pa.table(data), "a.b"), [rule("false")]).save("out.xlsx")
    assert said(home.review(office.save("out.xlsx", name))) == []


@given(data=tables())
def test_any_table_comes_back_with_no_change(data):
    home = wb.Workspace("home")
    home.check(home.import_table(data, "a.b"), [rule("true")]).save("out.xlsx")
    assert repr(home.review("out.xlsx")) == "0 changed cells in a.b: 0 violations cleared, 0 created."


def test_who_and_when_and_undo(shop):
    original = typed(shop.table(T))
    shop.correct(shop.review(edited(F3=1)))
    wb.Workspace("shop", user="lead").correct(shop.review({(2, "QTY"): 7, (1, "zip"): None}, T))
    assert [(c.batch.user, c.batch.source, c.key, c.old, c.new) for c in shop.corrections(T)] == [
        ("analyst", "back.xlsx", "id 2", "-1", "1"),
        ("lead", "typed in", "id 1", "00501", None),
        ("lead", "typed in", "id 2", "1", "7"),
    ]
    assert (len(shop.versions(T)), shop.table(T).notes[-1].message) == (
        3,
        "2 cells differ from the source, by corrections.",
    )
    assert typed(shop.undo_corrections(T))["qty"][1] == "1"
    assert (typed(shop.undo_corrections(T)), shop.table(T).notes) == (original, ())
    assert {(c.status, c.batch.undone_by) for c in shop.corrections(T)} == {("undone", "analyst")}
    with pytest.raises(wb.WorkspaceError, match="no corrections to undo"):
        shop.undo_corrections(T)


def test_a_row_that_has_changed_since_the_export_is_a_conflict(shop, source):
    back = edited(F2=5, F3=1, F4=3, F5=8)
    source("0;11111;1;1,00 €;28.03.2026;ja\n", ROWS[2].replace("viele", "6"), ROWS[1].replace("nein", "ja"), ROWS[0])
    review = shop.review(back)
    assert said(review) == [
        (None, "qty", None, "8", "row 4 of the export is no longer in the table"),
        (2, "qty", "6", "3", "this cell has changed since the export"),
        (3, "qty", "-1", "1", "the row has changed since the export"),
        (4, "qty", "2", "5"),
    ]
    with pytest.raises(wb.ConflictError, match="3 changes are in conflict"):
        shop.correct(review)
    assert typed(shop.correct(review, conflicts="keep"))["qty"] == ["1", "6", "-1", "5"]
    with pytest.raises(wb.ConflictError, match="has changed since this review"):
        shop.correct(review, conflicts="take")
    taken = typed(shop.correct(shop.review(back), conflicts="take"))
    assert (taken["qty"], taken["paid"][2]) == (["1", "3", "1", "5"], "ja")


def test_without_a_key_rows_are_known_by_their_cells_or_their_neighbours(shop, source):
    shop.declare(T, key=[])
    shop.check(T).save("out.xlsx", rows="failing")
    source("0;11111;1;1,00 €;28.03.2026;ja\n", ROWS[0], ROWS[1].replace("nein", "ja"), *ROWS[2:])
    assert said(shop.review(edited(F2=1, F3=3))) == [
        (3, "qty", "-1", "1", "the row has changed since the export"),
        (4, "qty", "viele", "3"),
    ]


def test_a_correction_applies_again_where_key_and_old_value_are_unchanged(shop, source):
    shop.correct(shop.review({(row, "qty"): 10 * row for row in (1, 2, 3, 4)}, T))
    source(ROWS[3].replace(";4;", ";40;"), ROWS[2].replace("viele", "3"), ROWS[1].replace("nein", "ja"))
    result = shop.check(T)
    assert typed(result.table)["qty"] == ["40", "3", "20"]
    assert statuses(shop) == [
        (None, "the row is gone, or its key is repeated"),
        (3, "applies"),
        (2, "the cell is “3” now"),
        (1, "the source has it now"),
    ]
    assert result.notes[-1].message.startswith("2 corrections no longer apply: qty of id 1")
    source(*ROWS)
    assert typed(shop.current(T))["qty"] == ["10", "20", "30", "40"]
    assert typed(shop.set_reading(T, columns={"qty": {"type": "text"}}))["qty"] == ["10", "20", "30", "40"]
    assert typed(shop.undo_corrections(T))["qty"] == ["2", "-1", "viele", "4"]


def test_a_correction_never_moves_to_another_row_with_the_same_key(shop, source):
    twin = ROWS[1].replace("10115", "99999")
    source(ROWS[0], ROWS[0], ROWS[1], twin)
    review = shop.review({(2, "id"): 8, (4, "id"): 9}, T)
    assert review.cleared == 4
    assert typed(shop.correct(review))["id"] == ["1", "8", "2", "9"]
    source(twin, ROWS[0], ROWS[1], ROWS[0])
    assert typed(shop.current(T))["id"] == ["9", "1", "2", "8"]
    source(ROWS[0], ROWS[1])
    assert typed(shop.current(T))["id"] == ["1", "2"]


def test_stored_values_take_only_what_is_exactly_such_a_value():
    home = wb.Workspace("home")
    data = {
        "n": [1, 2, 3],
        "price": pa.array([Decimal("1.50")] * 3),
        "day": [date(2026, 1, 1)] * 3,
        "ok": [True] * 3,
        "word": ["a"] * 3,
        "list": [[1]] * 3,
    }
    home.import_table(pa.table(data), T)
    cells = {
        (1, "n"): "2.6",
        (2, "n"): " 7",
        (3, "n"): "0x1F",
        (1, "price"): "13",
        (2, "price"): "0.125",
        (1, "day"): "2026-02-30",
        (2, "day"): date(2026, 2, 3),
        (1, "ok"): False,
        (1, "word"): "",
    }
    table = home.correct(home.review(cells, T))
    assert (values(table)["n"], typed(table)["n"]) == ([None, 7, None], ["2.6", "7", "0x1F"])
    assert typed(table)["price"] == ["13.000", "0.125", "1.500"]
    assert (values(table)["day"][:2], values(table)["ok"][0], values(table)["word"][0]) == (
        [None, date(2026, 2, 3)],
        False,
        None,
    )
    again = home.correct(home.review({(1, "price"): "14", (1, "n"): 1, (3, "n"): 3}, T))
    assert (typed(again)["price"][0], again.column("n").unreadable) == ("14.000", 0)
    for wrong, message in (
        ({(4, "n"): 1}, "from 1 to 3"),
        ({(1, "list"): 1}, "cannot be typed in"),
        ({(1, "m"): 1}, "no column m"),
    ):
        with pytest.raises(wb.WorkbenchError, match=message):
            home.review(wrong, T)


def test_what_else_was_done_to_the_workbook_is_said(shop):
    def rework(sheet):
        sheet.title = "Checked by me"
        sheet.delete_rows(2)
        sheet.append([None, None, None, 5, "12345"])
        sheet["K1"], sheet["E1"] = "Remark", "postcode"
        sheet.insert_rows(1, 2)
        sheet["A1"] = "Please see below"

    review = shop.review(edited(rework, F3=1, F4="=1+2"))
    assert said(review) == [
        (2, "qty", "-1", "1"),
        (3, "qty", "viele", "=1+2", "a formula in the row was never worked out"),
    ]
    assert all(
        part in " ".join(review.notes) for part in ("lacks zip", "postcode and Remark", "New rows", "1 row was deleted")
    )


def test_sorting_one_column_alone_is_caught(shop):
    review = shop.review(edited(G2=5, G3=7.25, G4=9.9, G5=1234.5))
    assert len(review.conflicts) == len(review.changes) == 4
    assert "sorted without the others" in review.notes[0]


def test_what_is_no_returned_export_is_refused_with_the_reason(shop, file):
    openpyxl.Workbook().save("other.xlsx")
    shop.import_table(pa.table({"a": [1]}), "shop.other")
    for path, table, message in (
        ("other.xlsx", "", "not a workbook that workbench exported"),
        (file("junk", "junk.xlsx"), "", "damaged"),
        ("gone.xlsx", "", "Cannot read"),
        ("shop.csv", "", "not a workbook"),
        ("out.xlsx", "shop.other", "has other columns"),
        (edited(lambda sheet: sheet.delete_cols(10)), "", "no sheet with the column DQ_Row"),
    ):
        with pytest.raises(wb.ReadError, match=message):
            shop.review(path, table)


def test_an_export_of_a_view_or_of_the_bare_file_corrects_the_table(shop):
    shop.save_view(shop.check(T), "shop.checked")
    shop.view_result("shop.checked").save("out.xlsx")
    shop.correct(shop.review(edited(F3=1)))
    assert (typed(shop.table(T))["qty"][1], shop.stale("shop.checked")) == ("1", [f"{T} has changed"])
    wb.check("shop.csv", [rule("qty > 0")]).save("out.xlsx")
    with pytest.raises(wb.WorkspaceError, match="Say which table"):
        shop.review(edited(F4=3))
    assert said(shop.review("back.xlsx", T)) == [(3, "qty", "viele", "3")]


def test_the_commands(shop, cli, source):
    def command(*arguments):
        return cli("corrections", *arguments, "--workspace", "shop")

    back = edited(F3=1, F4=3)
    source(*ROWS[:2], ROWS[2].replace("ja", "nein"))
    assert (
        "2 changed cells in shop.orders, 1 in conflict: 1 violation cleared, 0 created." in command("review", back).out
    )
    assert (command("accept", back).code, shop.corrections(T)) == (4, [])
    assert command("accept", back, "--conflicts", "take", "--json").json["cleared"] == 2
    assert [c["status"] for c in command("list", T, "--json").json["corrections"]] == ["applies"] * 2
    assert command("undo", T).code == 0
    assert command("list", T).out.count("undone") == 2


def test_a_real_number_or_date_keeps_its_meaning_however_the_column_is_read(shop, source):
    source("1;00501;2;1.5;03.04.2026;ja\n", *ROWS[1:])
    shop.check(T).save("out.xlsx")
    shop.correct(shop.review(edited(G2=1.5, F3=1.125, H3=datetime(2026, 5, 6))))
    shop.correct(shop.review({(3, "price"): 2.125, (4, "qty"): "05", (4, "zip"): float("nan")}, T))
    now = values(shop.table(T))
    assert (now["price"][::2], now["qty"][1::2], now["zip"][3]) == (
        [Decimal("1.5"), Decimal("2.125")],
        [Decimal("1.125"), 5],
        None,
    )
    assert values(shop.set_reading(T, columns={"day": {"date_format": "MM.dd.yyyy"}}))["day"][1] == date(2026, 5, 6)


def test_a_change_to_a_row_that_has_gone_never_lands_on_its_neighbour(shop, source):
    for key in (["id"], []):
        shop.declare(T, key=key)
        source(ROWS[0], ROWS[1], "3" + ROWS[1][1:])
        shop.check(T).save("out.xlsx", rows=[2])
        source(ROWS[0], "3" + ROWS[1][1:])
        assert [change.row for change in shop.review(edited(F2=9)).changes] == [None]


def test_a_workbook_that_is_sent_again_can_take_a_correction_back(shop):
    shop.declare(T, key=[])
    shop.correct(shop.review(edited(D3=7, E3="11111", F3=1, G3=1)))
    assert shop.review("back.xlsx").changes == []
    review = shop.review(edited(D3=7, E3="11111", G3=1))
    assert said(review) == [(2, "qty", "1", "-1", "it undoes a correction that came from this workbook")]
    assert shop.correct(review, conflicts="take").notes[-1].message.startswith("3 cells differ")


def test_a_key_that_is_declared_later_protects_earlier_corrections(shop, source):
    shop.declare(T, key=[])
    shop.correct(shop.review({(2, "qty"): 1}, T))
    shop.declare(T, key=["id"])
    source(ROWS[1].replace("nein", "ja"))
    assert typed(shop.current(T))["qty"] == ["1"]


def test_long_numbers_and_percentages_can_be_typed_anew(office, file):
    home = wb.Workspace("home")
    home.import_table(file("card,rate\n4111111111111111,15%\n4111111111111129,7.5%\n"), T)
    home.check(T, [rule("true")]).save("out.xlsx")
    assert openpyxl.load_workbook("out.xlsx")["Data"]["E2"].number_format == "0.0%"
    back = office.save("out.xlsx", "back.xlsx", 'Enter("D2", "4111111111111137")', 'Enter("E2", "12%")')
    assert [change.new for change in home.review(back).changes] == ["4111111111111137", "12%"]


@pytest.mark.parametrize("key", [(), ("id",), ("shop", "id")])
def test_a_few_rows_of_a_large_table_get_the_anchors_that_they_have_among_all(key):
    n = np.arange(140_000)
    table = wb.read(pa.table({"id": pa.array(n // 3, mask=n % 1_000 == 7), "shop": n // 2 % 5}))
    rows = np.array([0, 1, 2, 7, 1_007, 5_000, 139_999])
    assert anchors_of(table, rows, key).tolist() == anchors_of(table, n, key)[rows].tolist()


@pytest.mark.parametrize("changed", [False, True])
def test_a_few_rows_are_found_again_in_a_large_table(changed):
    n, rows, key = np.arange(140_000), np.array([9, 3, 3, 139_999]), ("id",)
    anchors = anchors_of(wb.read(pa.table({"id": n, "shop": n % 5})), rows, key)
    backwards = wb.read(pa.table({"id": n[::-1], "shop": (n % 5 + (n == 9) * changed)[::-1]}))
    found, same = locate(backwards, anchors, key, ("id", "shop"))
    assert (found.tolist(), same.tolist()) == ((139_999 - rows).tolist(), [not changed, True, True, True])


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_correction_has_only_the_rules_that_it_can_change_run_again(home, file, name, monkeypatch):
    wb.copy(file("a,b,c\n1,1,x\n2,5,y\n3,3,y\n"), name)
    home.import_table(name, "a.t")
    conditions = ["c = 'x'", "a = b", "b < 4", "a IN (SELECT b FROM this)", "count(*) OVER (PARTITION BY b) = 1"]
    home.add_rules("a.t", [{"category": "Validity", "expression": text} for text in conditions])
    home.check("a.t", record=False)
    ran, judged = [], verdicts.verdicts
    monkeypatch.setattr(verdicts, "verdicts", lambda tests, *a, **k: ran.extend(tests) or judged(tests, *a, **k))
    review = home.review({(2, "b"): "2", (3, "b"): "1"}, "a.t")
    assert (review.cleared, review.created, len(ran)) == (3, 4, 4)
    home.correct(review)
    assert [list(o.failing) for o in home.check("a.t", record=False).outcomes] == [[1, 2], [2], [], [2], [0, 2]]
    assert len(ran) == 8


def test_keyed_rows_are_found_alike_without_hashing_every_cell(table, monkeypatch):
    def read(numbers, changed):
        return table("id,x\n" + "".join(f"{n},{'new' if n in changed else 'old'}\n" for n in numbers))

    before, after = read(range(50), ()), read(range(49, -1, -1), (7,))
    asked = after, anchors.anchors_of(before, np.array([3, 7, 20]), ("id",)), ("id",), anchors.own_columns(before)
    monkeypatch.setattr(anchors, "MANY_CELLS", 0)
    hashed, hashes_of = [], anchors.hashes_of
    monkeypatch.setattr(anchors, "hashes_of", lambda t, n, **k: hashed.append((t.rows, n)) or hashes_of(t, n, **k))
    assert [found.tolist() for found in anchors.locate(*asked)] == [[46, 42, 29], [True, False, True]]
    assert hashed == [(50, ("id",)), (3, ("id", "x"))]
