"""Takes the app through its main job in Chromium, on the benchmark's orders, and times it from click to paint."""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from playwright.sync_api import expect, sync_playwright

HERE = Path(__file__).parent
sys.path[:0] = [str(HERE / "runners"), str(HERE.parent / "tests")]

from clicking import add_by_path, add_rule, cell, press, write_sql  # noqa: E402
from common import RULES  # noqa: E402
from run_workbench import spec  # noqa: E402

import workbench as wb  # noqa: E402

# Notes the next click or keystroke, and resolves at the first frame after the grid's rows have changed.
WATCH = """(body) => {
    let started
    for (const name of ["click", "input"]) addEventListener(name, () => (started ??= performance.now()), true)
    window.painted = new Promise((resolve, reject) => {
        setTimeout(() => reject(new Error("nothing was painted")), 20000)
        new MutationObserver((_, observer) => {
            observer.disconnect()
            requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - started)))
        }).observe(body, {childList: true})
    })
}"""
# The same for the counts of a rule, which are drawn anew.
WATCH_COUNTS = """(card) => {
    const [root, id, before] = [card.getRootNode(), card.dataset.rule, card.querySelector(".foot .grow").textContent]
    let started
    addEventListener("click", () => (started ??= performance.now()), true)
    window.painted = new Promise((resolve, reject) => {
        setTimeout(() => reject(new Error("the counts stayed the same")), 60000)
        const look = () => {
            const counts = root.querySelector(`[data-rule="${id}"] .foot .grow`)
            const isNew = counts?.textContent.includes("passed") && counts.textContent !== before
            if (isNew && counts.checkVisibility()) setTimeout(() => resolve(performance.now() - started))
            else requestAnimationFrame(look)
        }
        look()
    })
}"""


@contextmanager
def step(name):
    start = time.perf_counter()
    yield
    print(f"{name:<44}{time.perf_counter() - start:8.1f} s")


def paint_times(page, actions):
    times = []
    for action in actions:
        page.locator("tbody").first.evaluate(WATCH)
        action()
        times.append(page.evaluate("window.painted"))
        page.wait_for_timeout(300)
    return times


def time_to_counts(page, rule_id):
    """From the click that saves the rule which is being edited."""
    page.wait_for_timeout(1000)  # as for reading the preview
    page.locator(f'[data-rule="{rule_id}"]').evaluate(WATCH_COUNTS)
    press(page, "Save rule")
    return page.evaluate("window.painted")


def paints(page, name, actions):
    times = paint_times(page, actions)
    print(f"{name:<44}{median(times):8.0f} ms (worst of {len(times)}: {max(times):.0f})")


def journey(page, data, folder):
    expect(page.get_by_text("Load the sample data")).to_be_visible()
    with step("import by path"):
        add_by_path(page, data / "orders.parquet")
    with step("every column at a glance"):
        page.locator(".scroller").first.evaluate("(grid) => grid.scrollTo(1e6, 0)")
        expect(page.locator("thead th", has_text="updated_at").first).to_contain_text("distinct")
        page.locator(".scroller").first.evaluate("(grid) => grid.scrollTo(0, 0)")
    with step("write a rule and see its result"):
        add_rule(page, "Totals are positive", "Validity", "total > 0")
    home = wb.Workspace(folder)
    home.import_table(data / "customers.parquet", "files.customers")
    with step(f"check {len(RULES)} more rules"):
        home.add_rules("files.orders", [spec(rule) for rule in RULES])
        expect(page.locator(f'[data-rule="{RULES[-1].id}"]')).to_contain_text("failed")

    rule_id = page.get_by_role("textbox", name="Rule ID")
    turns = [lambda: press(page, "Next page")] * 10
    paints(page, "next page", turns)
    paints(page, "filter by a rule ID", [lambda rule=rule: rule_id.fill(rule.id) for rule in RULES])
    paints(page, "next page of one rule's rows", turns)
    cell(page, 0, -1).hover()
    expect(page.locator(".card")).to_contain_text(RULES[-1].id)
    rule_id.fill("")
    page.wait_for_timeout(1000)
    sorts = [
        lambda name=name: page.get_by_title(f"Sort by {name}").first.click()
        for name in ("order_id", "email", "customer_id")
    ]
    paints(page, "sort", sorts)
    paints(page, "next page, sorted", turns)

    edits = []
    for limit in (10, 20, 30):
        press(page, "Edit R1")
        write_sql(page, "Expression", f"total > {limit}")
        edits.append(time_to_counts(page, "R1"))
    print(f"{'an edited rule, to its counts':<44}{median(edits):8.0f} ms (worst of 3: {max(edits):.0f})")

    with step("the first card of the profile"):
        page.get_by_role("tab", name="Profile").click()
        expect(page.locator("[data-card]").first).to_be_visible()
    with step("the rest of the profile"):
        expect(page.locator('[data-tile="keys"]')).to_be_visible()
    with step("the rows behind a finding"):
        page.locator("button.finding:visible").first.click()
        expect(page.get_by_text("A rule for this")).to_be_visible()
    with step("suggestions"):
        page.get_by_role("tab", name="Suggestions").click()
        expect(page.locator(".suggestion").first).to_be_visible()

    with step("save as a view"):
        press(page, "Save as view")
        press(page, "Save view")
        expect(page.get_by_role("heading", name="files.orders_checked")).to_be_visible()
    with page.expect_download() as download:
        press(page, "Rule CSV")
    assert wb.read(download.value.path()).rows == len(RULES) + 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda path: Path(path).resolve(), help="folder written by make_orders.py")
    data = parser.parse_args().data
    expect.set_options(timeout=180_000)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        command = [sys.executable, "-m", "workbench", "serve", "--no-browser", "--port", "0", "--workspace", folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                link = next(found[0] for line in server.stdout if (found := re.search(r"http://\S+", line)))
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1366, "height": 768})
                page.goto(link)
                journey(page, data, folder)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
