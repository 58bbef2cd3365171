"""A workbook goes out and comes back, and cells are typed over in the grid."""

import re
from pathlib import Path

import openpyxl
import pytest
from clicking import cell, drop, press
from helpers import typed
from playwright.sync_api import expect

ORDERS = "sales.orders"


@pytest.fixture
def page(home, serve, visit):
    page = visit(serve())
    press(page, ORDERS)
    expect(page.locator('[data-rule="R1"]')).to_contain_text("2 failed")
    return page


def test_a_workbook_goes_out_and_its_corrections_come_back(home, page):
    page.get_by_role("textbox", name="Rule ID").fill("R1")
    expect(page.locator(".range")).to_contain_text("of 2 rows")
    press(page, "Export")
    expect(page.get_by_label("The 2 rows of the grid's filter")).to_be_checked()
    with page.expect_download() as download:
        press(page.get_by_role("dialog"), "Download")
    download.value.save_as("out.xlsx")
    book = openpyxl.load_workbook("out.xlsx")
    header = [cell.value for cell in book["Data"][1]]
    assert book["Data"].max_row == 3
    for row in (2, 3):
        book["Data"].cell(row, header.index("quantity") + 1, 2)
    book.save("back.xlsx")
    home.correct(home.review({(3, "status"): "<img src=x>"}, ORDERS))

    expect(page.get_by_role("dialog")).to_be_hidden()
    drop(page, "back.xlsx", Path("back.xlsx").read_bytes())
    dialog = page.get_by_role("dialog")
    expect(dialog.locator(".effect")).to_have_text("1 violation cleared, 0 created")
    expect(dialog.locator("table.changes tr").nth(1)).to_contain_text(
        "quantityseveral2the row has changed since the export"
    )
    dialog.get_by_role("checkbox", name="Take quantity of row 3").click()
    expect(dialog.locator(".effect")).to_have_text("2 violations cleared, 0 created")
    press(dialog, "Accept corrections")
    expect(page.locator('[data-rule="R1"]')).not_to_contain_text("failed")
    press(page, "Undo")
    expect(page.locator('[data-rule="R1"]')).to_contain_text("2 failed")


def test_cells_are_typed_over_in_the_grid(home, page, file):
    quantity = home.table(ORDERS).names.index("quantity")
    cell(page, 1, quantity).dblclick()
    page.keyboard.type("12\n")
    page.keyboard.type("3\n")  # the cell below, typed over without a click
    page.keyboard.type("99")
    page.keyboard.press("Escape")
    expect(page.get_by_text("2 typed cells are not saved yet.")).to_be_visible()
    expect(cell(page, 1, quantity)).to_have_class(re.compile("typed"))

    # They follow their rows when the source is read again meanwhile.
    header, *rows = Path("orders.csv").read_text().splitlines(keepends=True)
    file("".join([header, *rows[1:]]), "orders.csv")
    press(page, "Read it again")
    expect(page.locator(".range")).to_contain_text("of 5 rows")
    expect(cell(page, 0, quantity)).to_have_text("12")
    press(page, "Review and save")
    press(page.get_by_role("dialog"), "Accept corrections")
    expect(page.get_by_text("not saved yet.", exact=False)).to_be_hidden()
    assert typed(home.table(ORDERS))["quantity"][:3] == ["12", "3", "6"]

    file("".join([header, *rows[2:]]), "orders.csv")
    press(page, "Read it again")
    expect(page.get_by_text("1 correction no longer applies")).to_be_visible()
    press(page, "List them")
    expect(page.locator("table.changes")).to_contain_text("the row has changed, or is gone")
    press(page, "Undo batch 1")
    expect(page.locator("table.changes")).to_contain_text("Undone on")
    expect(cell(page, 0, quantity)).to_have_text("several")
