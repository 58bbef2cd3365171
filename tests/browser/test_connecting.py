import re

import pytest
from clicking import cell, choose, press
from flowing import flow, saved
from helpers import slow
from playwright.sync_api import expect
from servers import PASSWORD

import workbench as wb


@slow
def test_from_a_new_connection_to_a_verified_copy(serve, visit, connect, home, file):
    there = connect("postgresql", "setup")
    there.sql(
        "CREATE TABLE stock (id INTEGER PRIMARY KEY, price NUMERIC(6,2) NOT NULL)",
        "INSERT INTO stock VALUES (1, 1.25), (2, 2), (3, 3)",
        'CREATE TABLE "<b>x</b>" (a INTEGER)',
    )
    settings, page = home.connections.settings()["setup"], visit(serve())
    press(page, "Connections")
    press(page, "New connection")
    given = {"Name": "shop", "Host": "127.0.0.1", "Port": settings["port"], "Database": "nope", "User": "analyst"}
    for label, text in (given | {"Variable with the password": "SETUP_SECRET"}).items():
        page.get_by_role("textbox", name=re.compile(f"^{label}")).fill(str(text))
    press(page, "Test")
    expect(page.get_by_role("alert")).to_contain_text('database "nope" does not exist')
    page.get_by_role("textbox", name="Database").fill(settings["database"])
    press(page, "Test")
    expect(page.get_by_text("shop answers, and has 1 schema: public.")).to_be_visible()
    press(page, "Save")
    press(page, "Import from shop")
    page.get_by_role("checkbox", name="All 2").click()
    expect(page.get_by_role("checkbox", name="<b>x</b>")).to_be_checked()
    page.get_by_role("checkbox", name="<b>x</b>").click()
    press(page.get_by_role("dialog"), "Import")
    expect(cell(page, 0, 1)).to_have_text("1.25")
    there.sql("INSERT INTO stock VALUES (4, 4)")
    press(page, "Read again")
    expect(cell(page, 3, 0)).to_have_text("4")

    press(page, "More")
    page.get_by_role("menuitem", name="Compare with a copy…").click()
    page.get_by_role("textbox", name="Target").fill(str(file("id,price\n1,1.3\n2,2\n4,4\n5,5\n")))
    press(page, "Compare")
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("alert")).to_contain_text("1 changed row, 1 missing row and 1 extra row")
    cell(dialog, 0, 2).hover()
    expect(page.get_by_text("The source has “1.25”")).to_be_visible()
    press(dialog, "Close")

    press(page, "Connections")
    press(page, "Copy…")
    page.get_by_role("textbox", name="Source").fill("data.csv")
    page.get_by_role("textbox", name="Target").fill("shop://public.stock")
    choose(page, "For a database", "append")
    press(page, "Copy")
    expect(dialog.get_by_role("alert")).to_contain_text("duplicate key")
    assert len(there.rows("stock")) == 4
    assert PASSWORD not in page.content()


@slow
def test_a_runs_verification(serve, visit, home):
    home.workflows.add(saved(flow("t: n\n1\n", "{kind: write, path: o.csv}")))
    wb.run("trial", workspace=home)
    with pytest.raises(wb.RunError):
        wb.run("trial", workspace=home, damage_staged_copy=True)
    page = visit(serve() + "&workflow=trial")
    page.get_by_role("tab", name="Runs").click()
    expect(page.get_by_text("Differs", exact=True)).to_be_visible()
    page.get_by_text("As JSON").first.click()
    expect(page.get_by_text('"InconsistentData": "Found"')).to_be_visible()
