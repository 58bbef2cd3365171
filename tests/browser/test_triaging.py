"""Triage's four questions, on the samples."""

import re

from clicking import cell, press
from playwright.sync_api import expect

import workbench as wb


def test_the_samples_answer_all_four(serve, visit):
    page = visit(serve())
    press(page, "Load the sample data")
    expect(page.get_by_role("heading", name="samples.orders")).to_be_visible()
    page.get_by_text("deliveries", exact=True).first.click()
    page.get_by_role("tab", name="Triage").click()
    press(page, "Where weight fails")
    expect(page.get_by_text(re.compile("of the failures are where supplier"))).to_be_visible()
    expect(page.get_by_text(re.compile("rows fail both weight and liftable"))).to_be_visible()
    page.get_by_role("button", name=re.compile(r"^\d+ new in weight")).click()
    expect(cell(page, 0, -1)).to_contain_text("weight")
    cell(page, 0, -1).hover()
    reason = page.locator(".card .reason").first
    expect(reason).to_contain_text("New")
    press(reason, "Waive")
    page.get_by_role("textbox", name="Reason").fill("<b>Weighed again</b>")
    press(page.get_by_role("dialog"), "Waive")
    expect(page.get_by_text("Waived weight for 1 row.")).to_be_visible()
    page.get_by_role("tab", name="Triage").click()
    expect(page.get_by_role("row", name="<b>Weighed again</b>")).to_contain_text("applies")
    assert wb.Workspace("home").check("samples.deliveries").outcome("weight").waived == 2

    press(page, "All workflows")
    page.get_by_text("tidy deliveries").last.click()
    page.locator('.react-flow__node[data-id="checked"]').click()
    press(page, "Trace tracked")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("come in at shortened")
    dialog.get_by_role("button", name=re.compile("brought in by shortened")).click()
    expect(dialog.locator("td[data-row='0']").first).to_contain_text("tracked")
