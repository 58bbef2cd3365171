"""The import preview, and the forms of the catalogue."""

from pathlib import Path

import openpyxl
import yaml
from clicking import cell, choose, drop, expect_rows, press, write_sql
from helpers import csv_rows, slow, values
from playwright.sync_api import expect

import workbench as wb
from workbench.rules.rule import KINDS
from workbench.workspace.samples import load_samples


@slow
def test_the_preview_asks_and_its_settings_are_saved(serve, visit, file):
    book = openpyxl.Workbook()
    book.active.append(["cover"])
    sheet = book.create_sheet("March")
    for row in (["Report"], [], ["id", "due", "n"], [1, "03/04/2026", 5], [2, "05/06/2026", "n/a"], ["Total", None, 5]):
        sheet.append(row)
    book.save("book.xlsx")
    page = visit(serve())
    expect(page.get_by_text("Load the sample data")).to_be_visible()
    drop(page, "book.xlsx", Path("book.xlsx").read_bytes())
    choose(page, "Sheet", "March")
    expect(page.get_by_text("Row 3 (sheet row 6) looks like a row of totals")).to_be_visible()
    expect(page.get_by_label("Header row")).to_have_value("3")
    expect(page.locator("tbody th.gutter").first).to_have_attribute("title", "Sheet row 4 in the source")
    page.get_by_label("Rows to leave out").fill("1")
    page.keyboard.press("Enter")
    expect_rows(page, 1, 2)
    press(page, "Month first (MM/dd/yyyy)")
    expect(page.get_by_text("undecided")).to_have_count(0)
    press(page, "Filter and settings for n")
    page.get_by_label("Words for blank").fill("n/a")
    press(page, "Apply")
    expect(page.locator("thead th", has_text="1 blank")).to_be_visible()
    press(page.get_by_role("dialog"), "Import")
    expect(page.get_by_role("heading", name="files.book")).to_be_visible()
    table = wb.Workspace("home").table("files.book")
    assert (values(table)["n"], values(table)["due"][0].month, table.origin.options.sheet) == ([5, None], 3, "March")

    # Another file of the same name is not taken for it unasked.
    press(page, "Add a table")
    page.get_by_label("Or a path").fill(str(file("a\n1\n", "book.csv")))
    press(page.get_by_role("dialog"), "Import")
    expect(page.get_by_role("alert")).to_be_visible()
    assert wb.Workspace("home").table("files.book").rows == 2


@slow
def test_a_form_gives_back_its_rule(serve, visit):
    home = wb.Workspace("home")
    name = load_samples(home)
    for stored in home.rules(name):
        home.delete_rule(name, stored.id)
    extras = {"thresholds": {"warning": "1%"}, "labels": ["a"], "also_on": {"other.table": {"a": "b"}}}
    rules = home.add_rules(
        name, [{"kind": kind, **yaml.safe_load(KINDS[kind].example), **extras} for kind in list(KINDS)[::6]]
    )
    page = visit(f"{serve()}&table={name}")
    for n, rule in enumerate(rules):
        press(page, f"Edit {rule.id}")
        if not n % 2:
            page.get_by_text("More columns, thresholds").click()
            expect(page.get_by_label("warning above")).to_have_value("1%")
        press(page, "Save rule")
        expect(page.get_by_text(f"Saved {rule.id}.")).to_be_visible()
    assert [rule.spec() for rule in home.rules(name)] == [rule.spec() for rule in rules]


@slow
def test_writing_rules_without_sql(home, serve, visit):
    page = visit(serve() + "&table=sales.orders")
    press(page, "New rule")
    choose(page, "Kind", "Range")
    page.get_by_label("Lowest").fill("2")
    page.get_by_text("More columns, thresholds").click()
    choose(page, "Every column with type", "integer")
    expect(page.locator(".line .cut")).to_have_text(["order_id", "quantity"])
    page.get_by_role("textbox", name="Message").fill("Order {order_id} has {value}")
    choose(page, "Results for each", "status")
    expect(page.locator(".mono.sql")).to_have_text("(order_id >= 2) AND (quantity >= 2)")
    press(page, "Turn into a SQL rule")
    expect(page.locator(".ace_content").first).to_have_text("{column} >= 2")
    press(page, "Save rule")
    expect(cell(page, 5, -1)).to_have_text("1R5")
    cell(page, 5, 2).hover()
    expect(page.locator(".card .message")).to_have_text("Order 1006 has 1")
    card = page.locator('[data-rule="R5"]')
    card.get_by_text("quantity 2 of 2 groups fail").click()
    card.get_by_role("button", name="shipped").last.click()
    expect_rows(page, 3, 6)
    page.get_by_role("tab", name="Overview").click()
    expect(page.locator("table.scores tr")).to_have_count(3)

    press(page, "New rule")
    choose(page, "Kind", "Exists in another table")
    choose(page, "Key", "customer_id")
    choose(page, "Other table", "sales.customers")
    expect(page.get_by_role("alert")).to_contain_text("has no column customer_id")
    choose(page, "Its columns", "id")
    expect(page.locator("[data-count]")).to_have_text(["4passed", "1failed", "1blank", "0filtered"])
    press(page, "Cancel")

    press(page, "Edit R1")
    page.get_by_text("History").click()
    expect(page.get_by_text("analyst: created")).to_be_visible()
    write_sql(page, "Expression", "")
    page.keyboard.type("quantity IS NOT NULL\nOR\ntrue")
    expect(page.locator(".ace_line")).to_contain_text(["quantity IS NOT NULL", "OR", "true"])
    expect(page.locator("[data-count]").first).to_have_text("6passed")


@slow
def test_a_query_rules_rows_are_browsed_exported_and_marked(home, serve, visit):
    query = (
        "SELECT order_id, name FROM this JOIN customers ON customer_id = id WHERE name LIKE 'L%' AND status = 'shipped'"
    )
    home.add_rules("sales.orders", [{"kind": "query", "category": "Consistency", "query": query}])
    page = visit(serve() + "&table=sales.orders")
    press(page, "Browse the query's rows")
    expect(
        page.get_by_role("cell", name="Lindqvist AB").or_(page.get_by_role("gridcell", name="Lindqvist AB"))
    ).to_be_visible()
    choose(page, "Format", "CSV")
    with page.expect_download() as download:
        press(page, "Download")
    assert csv_rows(download.value.path()) == [{"order_id": "1006", "name": "Lindqvist AB"}]
    press(page, "More")
    page.get_by_text("Key and tags…").click()
    choose(page, "Key", "order_id")
    press(page, "Save")
    expect(cell(page, 5, -1)).to_have_text("1R5")


@slow
def test_many_rules_are_listed_in_parts(serve, visit, file):
    home = wb.Workspace("home")
    home.import_table(file("n\n1\n"), "a.t")
    home.add_rules("a.t", [{"category": "Validity", "expression": f"n > {n}"} for n in range(100)])
    page = visit(serve())
    cards = page.locator("[data-rule]")
    expect(cards).to_have_count(50)
    expect(cards.last).to_contain_text("R100")
    page.get_by_role("textbox", name="Rule ID").fill("r85")
    expect(page.locator('.chosen[data-rule="R85"]')).to_be_attached()
    press(page, "Show 40 more")
    expect(cards).to_have_count(91)
