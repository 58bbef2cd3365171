"""The main job, from a dropped file to a saved view and its rule CSV."""

import re
from pathlib import Path

import pyarrow as pa
from clicking import add_by_path, add_rule, cell, choose, drop, expect_rows, press, write_sql
from helpers import EXAMPLES, csv_rows, rule, slow
from playwright.sync_api import expect

import workbench as wb

MARKUP = "<img src=x>"


def test_a_newcomer_sees_violations_in_one_click(serve, visit):
    page = visit(serve())
    press(page, "Load the sample data")
    expect(page.locator("thead th.flags")).to_contain_text("DQ_Violations")
    expect(cell(page, 1, 3)).to_have_class(re.compile("bad"))
    expect(page.locator("thead th", has_text="customer_id")).to_contain_text("text3 blank · 64 distinct")
    assert "token" not in page.url

    press(page, "Next page")
    expect(page.locator(".range")).to_have_text("101–200 of 400 rows")
    page.get_by_title("Sort by quantity").click()
    expect(cell(page, 0, 3)).to_have_text("-2")

    page.get_by_role("tab", name="Overview").click()
    expect(page.locator('[data-tile="Row score"]')).to_contain_text("87.2%")
    chart = page.locator(".rule_ids")
    expect(chart.locator("canvas").first).to_be_visible()
    page.wait_for_timeout(500)  # Bokeh lays the chart out again once it knows its width
    chart.click(position={"x": 330, "y": 15})
    expect(page.get_by_role("textbox", name="Rule ID")).to_have_value("R6")
    expect(page.locator(".range")).to_contain_text("11 rows")


def test_the_whole_journey(serve, visit):
    page = visit(serve())
    expect(page.get_by_text("Load the sample data")).to_be_visible()
    drop(page, "orders.csv", (EXAMPLES / "orders.csv").read_bytes())
    page.get_by_role("combobox", name="Schema").fill("sales")
    press(page.get_by_role("dialog"), "Import")
    expect(page.get_by_role("heading", name="sales.orders")).to_be_visible()

    # Writing a rule: completion, what is wrong, and the counts.
    press(page, "New rule")
    page.get_by_label("Expression", exact=True).focus()
    page.keyboard.type("quan")
    expect(page.get_by_role("alert")).to_contain_text("Did you mean quantity?")
    page.keyboard.press("Enter")
    page.keyboard.type(" > 0")
    expect(page.locator("[data-count]")).to_have_text(["3passed", "2failed", "1blank", "0filtered"])
    press(page, "Save rule")
    expect(page.get_by_role("alert")).to_contain_text("category is missing")
    page.get_by_role("textbox", name="Description").fill("Quantity is positive")
    choose(page, "Category", "Validity")
    choose(page, "Column to mark", "quantity")
    press(page, "Save rule")
    expect(page.locator('[data-rule="R1"]')).to_contain_text("2 failed")

    press(page, "Copy R1")
    page.get_by_role("textbox", name="Description").fill("Shipped orders have a date")
    choose(page, "Category", "Completeness")
    page.locator(".MuiChip-root", has_text="quantity").locator("svg").click()
    choose(page, "Column to mark", "ship_date")
    choose(page, "Severity", "warning")
    write_sql(page, "Expression", "ship_date IS NOT NULL")
    write_sql(page, "Only rows where", "status = 'shipped'")
    press(page, "Save rule")
    expect(page.locator('[data-rule="R2"]')).to_contain_text("3 filtered")

    # Somebody adds a rule from a notebook meanwhile.
    wb.Workspace("home").add_rules("sales.orders", [{"id": "R10", "kind": "unique", "columns": ["order_id"]}])
    expect(page.locator('[data-rule="R10"]')).to_contain_text("2 failed")

    # The card, by pointer and by keyboard.
    card = page.get_by_role("dialog", name="About this cell")
    cell(page, 2, -1).hover()
    expect(card.locator(".id")).to_have_text(["R1", "R2", "R10"])
    expect(card.locator(".category")).to_have_text(["Validity", "Completeness", "Uniqueness"])
    press(page, "Copy the ID R1")
    assert page.evaluate("navigator.clipboard.readText()") == "R1"
    card.get_by_role("button", name="R10", exact=True).click()
    expect_rows(page, 3, 4)
    page.get_by_role("textbox", name="Rule ID").press("ControlOrMeta+a")
    page.keyboard.press("ControlOrMeta+v")
    expect_rows(page, 2, 3)
    cell(page, 0, 1).focus()
    page.keyboard.press("ArrowRight")
    expect(card.locator(".description")).to_have_text(["Quantity is positive"])
    page.keyboard.press("Escape")
    expect(card).to_be_hidden()

    # The other filters.
    page.wait_for_timeout(300)  # or leaving the field and emptying it reach the server as one change
    page.get_by_role("textbox", name="Rule ID").fill("")
    expect_rows(page, 1, 2, 3, 4, 5, 6)
    for label, option, rows, back in (("Category", "Uniqueness", (3, 4), "Any"), ("Severity", "warning", (3,), "Any"),
                                      ("Show", "No violation", (1, 5, 6), "All rows")):  # fmt: skip
        choose(page, label, option)
        expect_rows(page, *rows)
        choose(page, label, back)
        expect_rows(page, 1, 2, 3, 4, 5, 6)
    press(page, "Filter and settings for customer_id")
    page.get_by_role("textbox", name="Value").fill("c2")
    press(page, "Filter")
    expect_rows(page, 2, 6)
    press(page, "Clear all filters")

    # Editing, deactivating and deleting.
    press(page, "Edit R1")
    write_sql(page, "Expression", "quantity > 1")
    press(page, "Save rule")
    expect(page.locator('[data-rule="R1"]')).to_contain_text("3 failed")
    page.get_by_role("switch", name="R2 is active").click()
    expect(page.locator('[data-rule="R2"]')).to_contain_text("inactive")
    press(page, "Delete R10")
    expect(page.locator(".rule")).to_have_count(2)
    press(page, "Undo")
    expect(page.locator(".rule")).to_have_count(3)

    # The view and its rule CSV.
    press(page, "Save as view")
    page.get_by_label("View name").fill("checked")
    press(page, "Save view")
    expect(page.get_by_role("heading", name="sales.checked")).to_be_visible()
    expect(cell(page, 2, -1)).to_have_text("2R1 R10")
    with page.expect_download() as download:
        press(page, "Rule CSV")
    saved = Path("home/Data/Rules/checked/sales.checked.csv")
    assert Path(download.value.path()).read_bytes() == saved.read_bytes()
    assert [(row["Rule_ID"], row["Is_Active_Flag"]) for row in csv_rows(saved)] == [
        ("R1", "true"),
        ("R2", "false"),
        ("R10", "true"),
    ]

    # After a restart it is all there, and the view knows that it is stale.
    wb.Workspace("home").delete_rule("sales.orders", "R10")
    page = visit(serve() + "&table=sales.checked")
    expect(page.get_by_text("This view is stale: the rules of sales.orders have changed.")).to_be_visible()
    press(page, "Refresh the view")
    expect(cell(page, 2, -1)).to_have_text("1R1")
    expect(page.get_by_text("This view is stale")).to_be_hidden()

    # The rule CSV goes onto another table, and that table comes back out.
    add_by_path(page, EXAMPLES / "orders.csv")
    expect(page.get_by_text("No rules yet")).to_be_visible()
    press(page, "Import")
    with page.expect_file_chooser() as chooser:
        page.get_by_text("Drop a rule CSV").click()
    chooser.value.set_files(saved)
    expect(page.get_by_role("button", name=saved.name)).to_be_visible()
    press(page, "Import rules")
    expect(page.locator('[data-rule="R1"]')).to_contain_text("3 failed")
    press(page, "Export")
    choose(page, "Format", "CSV")
    with page.expect_download() as download:
        press(page.get_by_role("dialog"), "Download")
    assert [row["DQ_Violations"] for row in csv_rows(download.value.path())] == ["0", "1", "1", "0", "0", "1"]


def test_text_stays_text_and_looks_as_it_is(serve, visit):
    home = wb.Workspace("home", user=MARKUP)
    home.import_table(pa.table({MARKUP: [MARKUP, None, "", " a\xa0"], "big": [2**63 - 1] * 4}), "odd.cells")
    home.add_rules("odd.cells", [rule("false", id="<b>R</b>", description=MARKUP, column=MARKUP)])
    page = visit(serve())
    expect(page.locator('td[data-column="0"]')).to_have_text([MARKUP, "blank", '""', "·a°"])
    expect(cell(page, 0, 1)).to_have_text("9223372036854775807")
    cell(page, 0, 0).hover()
    expect(page.locator(".card .description")).to_have_text(MARKUP)
    press(page, f"Filter and settings for {MARKUP}")
    page.locator("button.value", has_text=MARKUP).click()
    expect_rows(page, 1)
    page.get_by_role("tab", name="Overview").click()
    page.locator(".rule_ids").hover(position={"x": 400, "y": 15})
    press(page, "Edit <b>R</b>")
    write_sql(page, "Expression", f"`{MARKUP}2` > 0")
    expect(page.get_by_role("alert")).to_contain_text(f"There is no column {MARKUP}2")
    assert page.locator('img[src="x"]').count() == 0


@slow
def test_two_people_editing_one_rule(home, serve, visit):
    page = visit(serve() + "&table=sales.orders")
    press(page, "Edit R1")
    write_sql(page, "Expression", "quantity > 1")
    home.update_rule("sales.orders", home.rules("sales.orders")[0], expression="quantity > 2", severity="fatal")
    press(page, "Save rule")
    expect(page.get_by_role("alert")).to_contain_text("Somebody else has changed R1")
    assert home.rules("sales.orders")[0].expression == "quantity > 2"
    press(page, "Save mine anyway")
    expect(page.get_by_text("Saved R1.")).to_be_visible()
    mine = home.rules("sales.orders")[0]
    assert (mine.expression, mine.severity) == ("quantity > 1", "fatal")


@slow
def test_slow_work_shows_progress_and_can_be_cancelled(serve, visit):
    home = wb.Workspace("home")
    home.import_table(pa.table({"n": range(20_000)}), "big.numbers")
    endless = "n < (SELECT count(*) FROM numbers a, numbers b, numbers c WHERE (a.n + b.n + c.n) % 7 = 1)"
    home.add_rules("big.numbers", [rule(endless)])
    page = visit(serve())
    expect(page.get_by_text("Checking the rules…")).to_be_visible()
    press(page, "Next page")
    expect(page.locator(".range")).to_contain_text("101–200")
    press(page, "Cancel")
    expect(page.get_by_text("The check was cancelled.")).to_be_visible()
    expect(cell(page, 0, -1)).to_have_text("–")
    page.get_by_role("switch", name="R1 is active").click()
    add_rule(page, "Small", "Validity", "n < 101")
    expect(cell(page, 1, -1)).to_have_text("1R2")
