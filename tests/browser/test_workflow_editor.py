"""Mending, building and running workflows in the editor."""

import re
import shutil
from pathlib import Path

from clicking import cell, choose, expect_rows, press, write_sql
from helpers import EXAMPLES, csv_rows, slow
from playwright.sync_api import expect

import workbench as wb


def step(page, name):
    return page.locator(f'.react-flow__node[data-id="{name}"]')


def select(page, name):
    step(page, name).click()
    expect(page.get_by_role("heading", name=name, exact=True)).to_be_visible()


def expect_badges(page, **levels):
    for level in ("error", "warning"):
        names = [name for name, wanted in levels.items() if wanted == level]
        expect(page.locator(f".react-flow__node.has-{level}")).to_have_text([re.compile(f"^{name}") for name in names])


def test_the_example_is_broken_mended_and_run(serve, visit):
    for name in ("banks.csv", "banks.workflow.yaml"):
        shutil.copy(EXAMPLES / name, name)
    page = visit(serve())
    press(page, "All workflows")
    press(page, "New workflow")
    page.get_by_label("Or copy a workflow file").fill("banks.workflow.yaml")
    press(page, "Create")
    select(page, "renamed")
    press(page, "Delete the step")
    expect_badges(page, expanded="error", cased="warning")
    press(page, "Undo")
    expect_badges(page)
    press(page, "Redo")
    expect_badges(page, expanded="error", cased="warning")
    press(page, "Run")
    expect(page.locator("details.run")).to_contain_text("Nothing was written")
    assert not Path("clean.csv").exists()

    for name, left in (("expanded", {"cased": "warning"}), ("cased", {})):
        select(page, name)
        press(page, "Use Bank, the earlier name of FinancialInstitution")
        expect_badges(page, **left)
    select(page, "routed")
    press(page, "clean")
    expect(page.locator("td:visible", has_text="National Trust")).to_be_visible()
    select(page, "checked")
    expect(cell(page, 1, -1)).to_contain_text("one_row_per_bank")
    cell(page, 1, 0).hover()
    expect(page.get_by_text("Id is unique")).to_have_count(2)
    select(page, "cased")
    page.get_by_role("tab", name="SQL").click()
    expect(page.locator("pre.sql")).to_contain_text("split(Bank")
    press(page, "Run")
    expect(page.locator("details.run").first).to_contain_text("rejected 2, clean 2")
    assert [row["Bank"] for row in csv_rows("clean.csv")] == ["First National Bank", "National Trust"]
    assert [row["Id"] for row in csv_rows("rejected.csv")] == ["2", "2"]
    press(page, "Workflows")
    expect(page.get_by_role("row", name="banks")).to_contain_text("Completed")


@slow
def test_a_workflow_is_built_from_nothing(serve, visit, home):
    def add(title, name):
        press(page, "Add a step")
        press(page.get_by_role("dialog"), title)
        expect(page.get_by_role("dialog")).to_have_count(0)
        expect(page.get_by_role("heading", name=name, exact=True)).to_be_visible()

    home.workflows.add({"steps": []}, "new")
    page = visit(serve())
    press(page, "All workflows")
    press(page, "Edit new")
    add("Source", "source")
    choose(page, "Or a table", "sales.orders")
    expect_rows(page, *range(1, 7))
    add("Assert", "assert")
    press(page, "Add a rule")
    write_sql(page, "Expression", "quantity > 0")
    press(page, "Save rule")
    expect(page.locator(".rule")).to_contain_text("quantity > 0")
    add("Python", "python")
    page.get_by_role("textbox", name="Code").fill("open('ran', 'w').close()")
    expect(page.get_by_text("runs only once you trust it")).to_be_visible()
    add("Write", "write")
    page.get_by_role("textbox", name="Path").fill("good.csv")
    page.get_by_label("Leave the failing rows out").click()
    expect_badges(page)

    step(page, "assert").locator(".source").drag_to(step(page, "write").locator(".target"))
    expect(page.get_by_role("combobox", name="Input")).to_have_text("assert")
    page.get_by_role("tab", name="Runs").click()
    press(page, "New configuration")
    page.get_by_role("dialog").get_by_label("Name", exact=True).fill("nightly")
    page.get_by_label("Folder for files").fill(str(Path("out").resolve()))
    press(page, "Create and run")
    expect(page.get_by_text("open('ran', 'w').close()")).to_be_visible()
    assert not Path("ran").exists()
    press(page, "I trust it")
    expect(page.locator("details.run")).to_contain_text("Completed")
    assert Path("ran").exists()
    assert len(csv_rows("out/good.csv")) == 6 - wb.preview("new", "assert", workspace=home).failed_rows < 6
    page.get_by_role("textbox", name="Path").fill("last.csv")
    press(page, "Workflows")
    press(page, "Edit new")
    expect(step(page, "write")).to_be_visible()
    assert home.workflows.read("new").step("write")["path"] == "last.csv"
    page.reload()
    expect(step(page, "write")).to_be_visible()


@slow
def test_from_a_violation_to_its_fix_and_a_review_of_clusters(serve, visit, file):
    home = wb.Workspace("home")
    home.import_table(file("id,town\n1,Leeds \n2,Leeds\n3,leeds\n4,Leeds\n5,Oslo\n"), "a.towns")
    home.add_rules("a.towns", [{"kind": "in_list", "column": "town", "values": ["Leeds", "Oslo"]}])
    page = visit(serve())
    expect(page.locator('[data-rule="R1"]')).to_contain_text("2 failed")
    cell(page, 0, 1).hover()
    press(page, "Steps that would help")
    expect(page.get_by_text("Trim clears 1 violation and creates none")).to_be_visible()
    press(page, "Add Trim")
    press(page, "Open it")
    select(page, "trim")
    expect(page.locator("td:has(del):visible")).to_have_text(["Leeds· Leeds"])
    press(page, "Show only those rows")
    expect_rows(page, 1)
    expect((of_trim := page.get_by_text("Also within the text", exact=True)).first).to_be_visible()
    press(page, "Add a step")
    press(page.get_by_role("dialog"), "Merge spellings")
    expect(page.get_by_role("button", name="Review the clusters")).to_be_visible()
    expect(page.get_by_text("Mapping").first).to_be_visible()
    expect(of_trim).to_have_count(0)  # for a moment both forms are there
    choose(page, "Columns", "town")
    press(page, "Review the clusters")
    page.get_by_role("checkbox", name="Merge Leeds").click()
    press(page, "Merge the ticked")
    expect(page.locator("td:has(del):visible")).to_have_text(["leeds Leeds"])
    press(page, "Run")
    expect(page.locator("details.run")).to_contain_text("data: valid")
    assert home.workflows.read("clean a.towns").step("merge_spellings")["mapping"] == {"leeds": "Leeds"}
