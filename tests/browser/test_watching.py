from datetime import UTC, datetime

import watching
from clicking import cell, choose, expect_rows, press
from playwright.sync_api import expect
from watching import Shop, listeners


def test_from_the_dashboard_to_the_rows_an_incident_and_its_alert(serve, visit, monkeypatch, file):
    monkeypatch.setattr(watching, "START", datetime.now(UTC) - watching.timedelta(28))
    shop = Shop()
    shop.home.import_table(file("a\n1\n"), "other.unchecked")
    for day in range(28):
        shop.go_to(day)
        shop.deliver(negative=2 * (day in (9, 27)), share=0.3 if day == 24 else 1, blank=day % 6 == 0)
        shop.home.monitoring.run()
    page = visit(serve() + "&page=dashboard")
    dialog = page.get_by_role("dialog")
    expect(page.locator("table.map tr")).to_contain_text(["Table", "sales.orders", "not checked"])
    expect(page.locator(".failures canvas").first).to_be_visible()
    page.get_by_role("button", name="Validity of sales.orders: error").click()
    expect(cell(dialog, 1, 3)).to_have_text("-77")
    expect_rows(dialog, 2, 4)
    press(dialog, "Cancel")
    expect(dialog).to_be_hidden()
    page.locator(".failures").click(position={"x": 250, "y": 80})
    expect(dialog).to_contain_text("Completed")
    dialog.locator("button.link").first.click()
    expect(dialog).to_contain_text("Only the latest runs keep their rows")
    press(dialog, "Open the table as it is now")
    expect(page.locator("[data-rule=positive]")).to_contain_text("Last run: Completed, error")

    page.get_by_role("tab", name="Status").click()
    press(page, "volume")
    expect(page.get_by_text("volume: Its figure, and the band that was expected")).to_be_visible()
    press(page, "By data group")
    page.get_by_role("row").filter(has=page.get_by_role("cell", name="B", exact=True)).get_by_role("button").click()
    expect(dialog.get_by_text("vendor is B")).to_be_visible()
    press(dialog, "Cancel")
    press(page, "Schedule…")
    press(dialog, "Save")
    expect(page.get_by_text("It runs the rules of sales.orders: At 06:00 every day, UTC.")).to_be_visible()
    shop.deliver()
    press(page, "Run checks")
    expect(page.locator("[data-rule=positive]")).to_contain_text("Last run: Completed, valid")

    press(page, "Dashboard")
    press(page.locator("table.map"), "sales.orders")
    expect(page.get_by_text("At the last full run")).to_be_visible()

    with listeners() as heard:
        press(page, "Schedules and alerts")
        press(page, "New alert")
        dialog.get_by_role("textbox", name="Name").fill("hook")
        dialog.get_by_role("textbox", name="URL").first.fill(heard.url)
        press(dialog, "Test")
        expect(dialog.get_by_text("The test was sent.")).to_be_visible()
        press(dialog, "Save")
        heard.answer = 503
        press(page, "Incidents")
        press(page, "Handle incident 2")
        choose(dialog, "Status", "acknowledged")
        dialog.get_by_role("textbox", name="Comment").fill("<b>Seen</b>")
        dialog.get_by_role("textbox", name="Link").fill("https://tickets.example.com/1")
        expect(dialog).to_contain_text("Validity of sales.orders")
        press(dialog, "Save")
        expect(page.get_by_text("an alert has not arrived")).to_be_visible()
        press(page, "Schedules and alerts")
        expect(page.get_by_text("HTTP Error 503")).to_be_visible()
        heard.answer = 200
        press(page, "Try again now")
        expect(page.get_by_text("sent", exact=True)).to_be_visible()
        assert "<b>Seen</b>".replace("<", "&lt;").replace(">", "&gt;") in heard.posts[-1][1]["text"]
