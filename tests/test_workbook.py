"""The workbook that goes to the owner of the data."""

import tempfile
from datetime import UTC, datetime
from pathlib import Path

import openpyxl
import pyarrow as pa
import pytest
from helpers import EXAMPLES, csv_rows, rule, typed

import workbench as wb
from workbench.core.errors import CancelledError
from workbench.core.jobs import Job
from workbench.reports import workbook
from workbench.reports.workbook_sheets import FILLS
from workbench.targets import excel

TEXTS = ["=cmd|'/c calc'!A1", "#N/A", "00501", "12345678901234567890", "bell\a", "_x0041_", " padded ", "+1", "a\r\nb"]


@pytest.fixture
def result():
    return wb.check(EXAMPLES / "orders.csv", EXAMPLES / "orders.rules.yaml", {"customers": EXAMPLES / "customers.csv"})


def opened(result, **options):
    result.save("out.xlsx", **options)
    return openpyxl.load_workbook("out.xlsx")


def lines(sheet):
    return [[cell for cell in row if cell is not None] for row in sheet.values]


def words(sheet):
    return " ".join(str(cell).strip() for row in lines(sheet) for cell in row)


def test_the_sheets(result):
    book = opened(result)
    assert [sheet.title for sheet in book if sheet.sheet_state == "visible"] == [
        "Summary",
        "Data",
        "Violations",
        "Rules",
        "Profile",
    ]
    summary, data = book["Summary"], book["Data"]
    assert ["Failing rows", result.failed_rows] in lines(summary)
    for o in result.outcomes:
        assert [
            o.name,
            o.rule.wording,
            o.rule.category,
            o.status,
            o.failed,
            o.waived,
            o.passed,
            o.blank,
            o.filtered,
        ] in lines(summary)
    assert len(summary._charts) == 1
    assert [cell.hyperlink.location for (cell,) in summary.iter_rows(max_col=1) if cell.hyperlink][:2] == [
        "'Data'!A1",
        "'Violations'!A1",
    ]

    assert lines(data)[0] == ["DQ_Violations", "DQ_Rule_IDs", "DQ_Reasons", *result.table.names, "DQ_Row"]
    assert (data.freeze_panes, data.auto_filter.ref) == ("C2", data.dimensions)
    marked = set(result.cells().itertuples(index=False, name=None))
    assert {(row, column, rule_id) for row, column, _, rule_id, *_ in list(book["Violations"].values)[1:]} == marked
    filled = [cell for row in data.iter_rows(min_row=2, min_col=4) for cell in row if cell.fill.fill_type]
    assert {(cell.row - 1, data.cell(1, cell.column).value) for cell in filled} == {mark[:2] for mark in marked}
    for row, column, rule_id in marked:
        cell, failed = data.cell(row + 1, result.table.names.index(column) + 4), result.outcome(rule_id).rule
        assert all(part in cell.comment.text for part in (rule_id, failed.wording, failed.category))
        assert failed.wording in data.cell(row + 1, 3).value
    assert [line[0] for line in lines(book["Rules"])[1:]] == [rule.id for rule in result.rules]
    assert [line[0] for line in lines(book["Profile"])[1:]] == result.table.names


def test_a_cell_has_the_fill_of_its_worst_rule_and_every_reason(table):
    rules = [rule("n > 0", severity="fatal", message="{n} is too few"), rule("n > 5", severity="warning")]
    data = opened(wb.check(table("n\n0\n3\n9\n"), rules))["Data"]
    assert [data.cell(row, 4).fill.fgColor.rgb[2:] for row in (2, 3)] == [FILLS["fatal"], FILLS["warning"]]
    assert [cell.value for cell in data[2]] == [2, "R1,R2", "R1: n > 0: 0 is too few | R2: n > 5", 0, 1]


def test_numbers_and_dates_are_real_cells_and_the_rest_is_text(table):
    data = opened(
        wb.check(
            table("n;day;id\n1.234,5;28.03.2026;1234567890123456789\nseveral;;123456789012\n2;01.04.2026;1\n"),
            [rule("true")],
        )
    )["Data"]
    assert [[cell.value for cell in row[3:6]] for row in data[2:3]] == [
        [1234.5, datetime(2026, 3, 28), "1234567890123456789"],
        ["several", None, 123456789012],
    ]
    assert data["F3"].number_format == "@"
    moments = pa.table({"at": [datetime(2026, 3, 28, 9, 30, 0, 123456, UTC)]})
    assert [note.kind for note in wb.check(moments, [rule("true")]).save("out.xlsx")] == ["times", "zones"]
    assert openpyxl.load_workbook("out.xlsx")["Data"]["D2"].value == datetime(2026, 3, 28, 9, 30, 0, 123000)


def test_text_stays_text_on_every_sheet_and_through_libreoffice(office):
    table = wb.read(pa.table({"=HYPERLINK(1)": TEXTS}))
    book = opened(wb.check(table, [rule("false", column=table.names[0], description="=1+1\a", id="=R")]))
    assert not [cell for sheet in book for row in sheet for cell in row if cell.data_type in "fe"]
    assert typed(wb.read("out.xlsx"))[table.names[0]] == TEXTS
    saved = typed(wb.read(office.save("out.xlsx", "saved.xlsx")))[table.names[0]]
    assert [text.replace("\r", "") for text in saved] == [text.replace("\r", "") for text in TEXTS]


def test_notes_are_capped_and_shared_among_the_rules_and_the_summary_says_so(monkeypatch):
    monkeypatch.setattr(workbook, "MOST_NOTES", 10)
    book = opened(wb.check(pa.table({"a": range(50), "b": range(50)}), [rule("a < 0"), rule("b < 48")]))
    noted = [cell.coordinate for row in book["Data"] for cell in row if cell.comment]
    assert (len(noted), noted[-2:]) == (10, ["E50", "E51"])
    assert all(row[2] for row in book["Data"].values)
    assert book["Violations"].max_row == 53
    assert "Only 10 of the 52 bad cells have a note" in words(book["Summary"])


def test_some_rows_go_out_and_nothing_of_the_others(table):
    result = wb.check(table("who,n\nAnn,-1\nSecret,1\nSecret,2\nBob,-2\n"), [rule("n > 0")])
    book = opened(result, rows="failing")
    assert [(row[3], row[-1]) for row in book["Data"].values][1:] == [("Ann", 1), ("Bob", 4)]
    assert "the failing rows, 2 of 4" in words(book["Summary"])
    assert not any("Secret" in words(sheet) for sheet in book)
    assert opened(result, rows=[4, 2])["Violations"].max_row == 2
    assert opened(result, rows=[])["Data"].max_row == 1
    result.save("out.csv", rows=result.rows().index)
    assert [row["who"] for row in csv_rows("out.csv")] == ["Ann", "Bob"]
    for wrong in ("bad", [0], [5], [1.5]):
        with pytest.raises(wb.RuleError, match="rows must be"):
            result.save("out.xlsx", rows=wrong)


def test_rows_continue_on_another_sheet_and_a_cut_is_said(monkeypatch):
    monkeypatch.setattr(excel, "SHEET_ROWS", 2)
    book = opened(wb.check(pa.table({"a": ["x" * 40_000, "y", "😀" * 20_000]}), [rule("false", column="a")]))
    assert book.sheetnames[1:5] == ["Data", "Data 2", "Violations", "Violations 2"]
    for cell in (book["Data"]["D2"], book["Data 2"]["D2"]):
        assert cell.value.endswith("…(cut)")
        assert 32_700 < len(cell.value.encode("utf-16-le")) // 2 <= 32_767
    assert "Data continues on Data 2" in words(book["Summary"])
    assert "Data has 2 cells longer than" in words(book["Summary"])


def test_what_is_in_no_row_is_there_too(table):
    query = {"kind": "query", "category": "Accuracy", "query": "SELECT sum(n) AS total FROM this"}
    book = opened(wb.check(table("n\n1\n2\n"), [query, {"kind": "row_count", "min": 5}, rule("nope > 0")]))
    assert list(book["Query 1"].values) == [("total",), (3,)]
    assert all(
        part in words(book["Summary"]) for part in ("did not run", "There is no column nope", "Found 2.", "Incomplete")
    )


def test_it_shows_progress_and_a_cancelled_one_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(excel, "ROWS_AT_ONCE", 10)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    job, add, seen = Job(), workbook._Data.add, []

    def watched(*arguments):
        seen.append(job.fraction)
        job.cancelled = len(seen) == 3
        add(*arguments)

    monkeypatch.setattr(workbook._Data, "add", watched)
    result = wb.check(pa.table({"a": range(100)}), [rule("a > 0")])
    with pytest.raises(CancelledError):
        job.run(lambda: result.save("out.xlsx"))
    assert (seen, [path for path in Path().iterdir() if path.is_file()]) == ([0, 0.1, 0.2], [])


def test_libreoffice_opens_it_and_prints_its_pages(result, office):
    result.save("out.xlsx")
    assert office.save("out.xlsx", "out.pdf").read_bytes().count(b"/Type/Page/") == 5
