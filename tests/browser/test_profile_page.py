"""From an unknown table to its findings, their rows and their rules."""

import pyarrow as pa
import pytest
from clicking import cell, choose, expect_rows, press
from helpers import ROOT, slow
from playwright.sync_api import expect

import workbench as wb

SAMPLES = ROOT / "sample_data"


@pytest.fixture
def shop():
    home = wb.Workspace("home")
    for name in ("orders", "customers"):
        home.import_table(SAMPLES / f"{name}.csv", f"{'a' if name == 'orders' else 'b'}.{name}")
    return home


def tab(page, name):
    page.get_by_role("tab", name=name).click()


def click_chart(page, name, x, y):
    chart = page.locator(name)
    expect(chart.locator("canvas").first).to_be_visible()
    page.wait_for_timeout(500)  # Bokeh lays the chart out again once it knows its width
    chart.click(position={"x": x, "y": y})


@slow
def test_charts_leave_with_their_tab_and_come_back(shop, serve, visit):
    shop.add_rules("a.orders", [{"kind": "range", "column": "quantity", "min": 0}])
    page = visit(serve() + "&table=a.order")
    expect(page.get_by_text("The workspace has no table a.order.")).to_be_visible()
    page.get_by_role("navigation", name="Tables").get_by_text("orders").click()
    tab(page, "Profile")
    press(page, "quantity")
    for name, chart in (("Profile", ".spread"), ("Overview", ".rule_ids")) * 2:
        tab(page, name)
        expect(page.locator(f"{chart} canvas").first).to_be_visible()
        tab(page, "Rows")
        expect(page.locator(chart)).to_have_count(0)


def test_a_finding_leads_to_its_rows_and_its_rule(shop, serve, visit):
    page = visit(serve())
    tab(page, "Profile")
    page.locator("button.finding", has_text="quantity is negative").click()
    expect_rows(page, 2, 246)
    expect(page.get_by_text("A rule for this: quantity is at least 0.")).to_be_visible()
    press(page, "Add this rule")
    expect(page.locator('[data-rule="R1"]')).to_contain_text("3 failed")
    assert [rule.kind for rule in shop.rules("a.orders")] == ["range"]

    tab(page, "Profile")
    page.locator('[data-card="status"] [data-figure="common:1"]').click()
    expect(page.locator(".chip.info", has_text="status is “shipped”")).to_be_visible()
    press(page, "Edit it first")
    expect(page.get_by_role("heading", name="New rule")).to_be_visible()

    # Following the filter, a figure counts among those rows and narrows them further.
    tab(page, "Profile")
    page.get_by_text("filtered rows").click()
    shipped = wb.sql("SELECT * FROM t WHERE status = 'shipped'", t=SAMPLES / "orders.csv")
    expect(page.locator('[data-figure="rows"] b')).to_have_text(str(shipped.rows))
    page.locator('[data-card="ship_date"] [data-figure="blank"]').click()
    expect(page.locator(".range")).to_contain_text(f"of {wb.profile(shipped)['ship_date'].blank} rows")
    expect(cell(page, 0, 6)).to_have_text("shipped")


@slow
def test_a_column_in_detail_against_an_earlier_version(shop, serve, visit):
    shop.import_table(wb.sql("SELECT * FROM t LIMIT 100", t=SAMPLES / "orders.csv"), "a.orders")
    page = visit(serve())
    tab(page, "Profile")
    choose(page, "Compare with", f"its version of {shop.versions('a.orders')[1]}")
    expect(page.get_by_text("Rows: 100, against 400.")).to_be_visible()
    with page.expect_download() as download:
        press(page, "Report")
    assert "Rows: 100, against 400." in download.value.path().read_text(encoding="utf-8")

    press(page, "order_date")
    expect(page.locator("table.pairs")).to_contain_text("Rows400100")
    click_chart(page, ".spread", 130, 100)
    expect(page.locator(".chip.info", has_text="order_date is 2026-01")).to_be_visible()
    tab(page, "Profile")
    press(page, "Previous column")
    expect(page.get_by_role("heading", name="status")).to_be_visible()
    click_chart(page, ".common", 200, 15)
    expect(page.locator(".chip.info", has_text="status is “delivered”")).to_be_visible()


@slow
def test_suggestions_are_accepted_one_by_one_or_together(shop, serve, visit):
    page = visit(serve())
    tab(page, "Suggestions")
    exists = page.locator(".suggestion", has_text="customer_id exists in b.customers")
    expect(exists).to_contain_text("row 5: “C931”")
    press(exists, "Show 4 rows")
    expect(page.locator(".range")).to_contain_text("of 4 rows")
    tab(page, "Suggestions")
    press(exists, "Accept")
    expect(page.locator('[data-rule="R1"]')).to_contain_text("4 failed")
    expect(exists).to_have_count(0)
    press(page, "Undo")
    expect(exists).to_have_count(1)

    press(exists, "Dismiss")
    expect(exists).to_have_count(0)
    page.get_by_role("button", name="Accept all").first.click()
    expect(page.get_by_text("Would flag rows today")).to_be_hidden()
    expect(page.locator("[data-rule]").last).to_contain_text("failed")
    result = shop.check("a.orders")
    assert len(result.outcomes) > 5
    assert all(outcome.failed and outcome.rule.kind != "exists" for outcome in result.outcomes)


@slow
def test_a_wide_table_is_shown_a_page_of_cards_at_a_time(serve, visit):
    columns = {f"c{n} <img src=x>": [n, n + 1, None] for n in range(300)}
    wb.Workspace("home").import_table(pa.table(columns), "a.wide")
    page = visit(serve())
    tab(page, "Profile")
    expect(page.locator("[data-card]")).to_have_count(24)
    press(page, "Previous columns")
    expect(page.locator("[data-card]").last).to_contain_text("c299 <img src=x>")
    page.get_by_label("Find a column").fill("C123")
    expect(page.locator("[data-card]")).to_have_count(1)
