"""Times the features through the library, the command line, HTTP and the app, on tables that it makes in many shapes.

python benchmarks/wide.py [SHAPE]... [--only WORD]...
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import duckdb
import yaml
from playwright.sync_api import expect, sync_playwright

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from app import paint_times
from calling import Api
from clicking import cell, press

import workbench as wb

TIMEOUT_MS = 300_000
# Rows, columns, rules, the share of cells that are bad, and the format.
SHAPES = {
    "1k": (1_000, 10, 10, 0.01, "parquet"),
    "1M": (1_000_000, 10, 10, 0.01, "parquet"),
    "10M": (10_000_000, 10, 10, 0.01, "parquet"),
    "300-columns": (50_000, 300, 10, 0.01, "parquet"),
    "500-rules": (100_000, 10, 500, 0.01, "parquet"),
    "all-failing": (1_000_000, 10, 10, 1, "parquet"),
    "csv": (1_000_000, 10, 10, 0.01, "csv"),
    "xlsx": (50_000, 10, 10, 0.01, "xlsx"),
}
# A column of support tickets: a good cell, a bad one, and its rule. h is a hash, and n the rule's number.
COLUMNS = {
    "minutes": ("h % 600 + 1", "-1", {"kind": "range", "min": 0, "max": "{n}000"}),
    "queue": ("['desk', 'phone', 'web', 'field'][h % 4 + 1]", "'?'", {"expression": "{c} IN ('desk', 'phone', 'web', 'field', 'q{n}')"}),
    "contact": ("'user' || h % 999983 || '@example.org'", "'none'", {"kind": "pattern", "pattern": "[a-z0-9]{{1,{n}0}}@[a-z.]+"}),
    "cost": ("(h % 90000 / 100)::DECIMAL(9, 2)", "9999999", {"expression": "{c} * 2 < {n} + 2000"}),
    "opened": ("DATE '2024-01-01' + (h % 700)::INT", "DATE '1900-01-01'", {"expression": "year({c}) > 2000 - {n}"}),
}  # fmt: skip


def made(folder, rows, width, count, bad, suffix):
    kinds = [list(COLUMNS)[n % len(COLUMNS)] for n in range(width - 1)]
    cells = (
        f"CASE WHEN hash(i, {n}, 1) % 1000 < {bad * 1000} THEN {COLUMNS[kind][1]} ELSE {COLUMNS[kind][0]} END AS {kind}_{n}"
        .replace("h %", f"(hash(i, {n}) >> 1)::BIGINT %")
        for n, kind in enumerate(kinds)
    )  # fmt: skip
    tickets = duckdb.sql(f"SELECT i AS ticket, {', '.join(cells)} FROM range({rows}) AS t(i)")
    path = folder / f"tickets.{suffix}"
    tickets.df().to_excel(path, index=False) if suffix == "xlsx" else getattr(tickets, f"write_{suffix}")(str(path))
    rules = [{"id": "once", "kind": "unique", "columns": ["ticket"]}]
    for n in range(1, count):
        column = f"{kinds[(n - 1) % len(kinds)]}_{(n - 1) % len(kinds)}"
        own = {k: str(v).format(c=column, n=n % 90 + 1) for k, v in COLUMNS[column.split("_")[0]][2].items()}
        rules.append({"id": f"r{n}", "category": "Validity", "column": column, **own})
    (folder / "rules.yaml").write_text(yaml.safe_dump({"key": ["ticket"], "rules": rules}))
    steps = [
        {"kind": "source", "path": path.name},
        {"kind": "case", "columns": ["queue_1"], "to": "lower"},
        {"kind": "data_quality", "rules_file": "rules.yaml"},
        {"kind": "write", "path": "good.parquet", "leave_out_failing": True, "failing_to": "bad.parquet"},
    ]
    (folder / "flow.yaml").write_text(yaml.safe_dump({"name": "flow", "steps": steps}))
    return path, folder / "rules.yaml", folder / "flow.yaml"


@contextmanager
def served(home):
    command = [sys.executable, "-m", "workbench", "--workspace", home.folder]
    key = subprocess.check_output([*command, "keys", "create", "timer"], text=True).strip()
    with subprocess.Popen([*command, "serve", "--no-browser", "--port", "0"], stdout=subprocess.PIPE, text=True) as app:
        try:
            link = next(found[0] for line in app.stdout if (found := re.search(r"http://\S+", line)))
            yield link, Api(link, key)
        finally:
            app.terminate()


def features(folder, data, rules, flow):
    """Each with its name, in an order in which they can be done."""
    home, table = wb.Workspace(folder / "home"), "files.tickets"
    copy = "copy.csv" if data.suffix == ".parquet" else "copy.parquet"

    def command(*words):
        whole = [sys.executable, "-m", "workbench", "--workspace", home.folder, *words]
        done = subprocess.run(whole, cwd=folder, capture_output=True, text=True)
        assert done.returncode < 4, done.stderr

    yield "library: check", lambda: wb.check(data, rules).to_dict()
    result = wb.check(data, rules)
    yield "library: 100 failing rows", lambda: result.rows(limit=100)
    yield "library: causes", lambda: (result.causes("r1"), result.together())
    yield "library: save Parquet", lambda: result.save(folder / "out.parquet")
    yield "library: save CSV", lambda: result.save(folder / "out.csv")
    yield "library: 1,000 rows to Excel", lambda: result.save(folder / "out.xlsx", rows=range(1, 1001))
    yield "library: profile", lambda: wb.profile(data).to_dict()
    yield "library: suggest", lambda: wb.suggest(data)
    yield "library: validate", lambda: wb.validate(flow, workspace=home)
    yield "library: workflow", lambda: wb.run(flow, workspace=home)
    yield "library: trace", lambda: wb.trace(flow, "r2", workspace=home)
    yield "library: import", lambda: home.import_table(data, table)
    home.has(table) or home.import_table(data, table)
    home.add_rules(table, rules)
    yield "library: recorded run", lambda: home.check(table)
    yield "library: what is new", lambda: home.triage.news(table)
    yield "library: waive", lambda: home.triage.waive(table, "r2", rows=result.rows("r2", 1).index, reason="Known")
    yield "library: repairs", lambda: home.repairs(table, "r2")
    yield "library: correct a cell", lambda: home.correct(home.review({(1, "queue_1"): "moved"}, table, stored=True))
    yield "library: query", lambda: wb.sql("SELECT queue_1, avg(minutes_0) FROM t GROUP BY 1", t=data)
    yield "library: copy", lambda: wb.copy(data, folder / f"own {copy}", workspace=home)
    yield "library: verify", lambda: wb.verify(data, data, key=["ticket"], workspace=home)
    yield "library: status", lambda: home.status(table)
    yield "library: save a view", lambda: home.save_view(home.check(table, record=False), "files.checked")
    home.has("files.checked") or home.save_view(home.check(table, record=False), "files.checked")
    home.workflows.add(flow)
    bad_row = str(result.rows("r3", 1).index[0])
    yield "command: check", lambda: command("check", data, "--rules", rules)
    yield "command: check and save", lambda: command("check", data, "--rules", rules, "--out", "flagged.parquet")
    yield "command: causes", lambda: command("causes", data, "r1", "--rules", rules)
    yield "command: suggest", lambda: command("suggest", data)
    yield "command: validate", lambda: command("validate", flow)
    yield "command: workflow", lambda: command("run", flow)
    yield "command: trace", lambda: command("trace", flow, "r2")
    yield "command: import", lambda: command("import", data, "--as", "other.tickets")
    yield "command: gate on what is new", lambda: command("check", table, "--only-new")
    yield "command: waive", lambda: command("waivers", "add", table, "r3", "--row", bad_row, "--reason", "Known")
    yield "command: refresh a view", lambda: command("refresh", "files.checked")
    yield "command: profile", lambda: command("profile", data)
    yield "command: copy", lambda: command("copy", data, copy)
    yield "command: verify", lambda: command("verify", data, data, "--key", "ticket")
    yield "command: status", lambda: command("status", table)
    with served(home) as (_, api):
        route = "/connections/files/schemas/files/tables/tickets"

        def job(path, body=None):
            assert (found := api.post(path, body, waitTimeout=600))["status"] == "finished", found

        yield "HTTP: run checks", lambda: api.check(table, waitTimeout=600)
        yield "HTTP: failing rows", lambda: api.get(f"{route}/failingrows")
        yield "HTTP: error samples", lambda: api.get(f"{route}/monitoring/daily/errorsamples")
        yield "HTTP: add a rule", lambda: api.post(f"{route}/rules", {"rules": [{"kind": "row_count", "min": 1}]})
        other = {"connection": "files", "fullTableName": "other.tickets"}  # or the app would find its profile ready
        yield "HTTP: statistics", lambda: job("/jobs/collectstatistics/table", other)
        yield "HTTP: validate", lambda: api.post("/workflows/flow/validate")
        yield "HTTP: workflow", lambda: job("/workflows/flow/run")
        os.utime(data)  # or there would be nothing to read again
        yield "HTTP: import", lambda: job("/jobs/importtables", {"connectionName": "files", "schemaName": "other"})
        yield "HTTP: status", lambda: api.get(f"{route}/status")
    home.check(table, record=False)  # reads the touched file again, which is no part of a run in the app
    with served(home) as (link, _), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield from in_the_app(browser.new_page(viewport={"width": 1366, "height": 768}), f"{link}&table={table}", data)


class Painted(float):
    """Seconds that the page itself has timed."""


def in_the_app(page, link, data):
    expect.set_options(timeout=TIMEOUT_MS)
    page.set_default_timeout(TIMEOUT_MS)
    counts = page.locator('[data-rule="r1"] .foot .grow')

    def painted(actions):
        return Painted(median(paint_times(page, actions)) / 1000)

    def opened():
        page.goto(link)
        expect(counts).to_contain_text("passed")

    def summed_up():
        (grid := page.locator(".scroller").first).evaluate("(grid) => grid.scrollTo(1e6, 0)")
        expect(page.locator("thead th:has(.name)").last).to_contain_text("distinct")
        grid.evaluate("(grid) => grid.scrollTo(0, 0)")

    def edited():
        press(page, "Edit r1")
        page.get_by_role("textbox", name=re.compile("^Lowest")).fill("-5")
        page.wait_for_timeout(1000)  # as for reading the preview
        (save := page.get_by_text("Save rule")).hover()
        start = time.perf_counter()
        save.click()
        expect(page.locator('[data-rule="r1"] .chip.valid')).to_be_visible()
        return Painted(time.perf_counter() - start)

    def tab(name, shown):
        page.get_by_role("tab", name=name).click()
        expect(page.locator(shown).first).to_be_visible()

    def done(shown, *buttons):
        for name in buttons:
            press(page, name)
        expect(page.get_by_text(shown).last).to_be_visible()

    def repairs():
        press(page, "Steps that would help with r2")
        expect(page.get_by_role("dialog")).to_contain_text(re.compile("clears|No step"))
        press(page, "Close")

    def corrected():
        tab("Rows", "tbody")
        cell(page, 2, 2).dblclick()
        page.keyboard.type("elsewhere\n")
        press(page, "Review and save")
        expect(page.get_by_role("dialog")).to_contain_text("elsewhere")
        press(page, "Accept corrections")
        expect(page.get_by_text("not saved yet.")).to_be_hidden()
        expect(page.locator('[data-rule="r2"] .foot .grow')).to_contain_text("passed")
        expect(cell(page, 2, -1)).to_contain_text("r2")

    def exported():
        page.get_by_title("Filter and settings for ticket").first.click()
        page.keyboard.type("7\n")
        expect(page.locator(".pager .range").first).to_contain_text("1 row")
        press(page, "Export")
        with page.expect_download():
            press(page.get_by_role("dialog"), "Download")

    def previewed():
        press(page, "All workflows")
        press(page, "flow")
        page.locator('.react-flow__node[data-id="data_quality"]').click()
        expect(page.get_by_text(re.compile("rows in, .* rows out"))).to_be_visible()

    def ran():
        before = (runs := page.locator("details.run:has-text('Completed')")).count()
        press(page, "Run")
        expect(runs).to_have_count(before + 1)

    def imported():
        press(page, "Add a table")
        page.get_by_label("Or a path").fill(str(shutil.copy(data, data.with_stem("more"))))
        done("Imported files.more", "Import")

    rule_id, turn = page.get_by_role("textbox", name="Rule ID"), page.get_by_title("Next page").first
    yield "app: open and check", opened
    yield "app: figures of every column", summed_up
    yield "app: next page", lambda: painted([turn.click] * 5)
    yield "app: sort", lambda: painted([page.get_by_title("Sort by minutes_0").first.click] * 3)
    yield "app: filter by a rule", lambda: painted([partial(rule_id.fill, text) for text in ("r2", "r3", "r4", "")])
    yield "app: an edited rule's counts", edited
    yield "app: triage", partial(tab, "Triage", ".figures-table:visible")
    yield "app: profile", partial(tab, "Profile", '[data-tile="keys"]')
    yield (
        "app: suggestions",
        partial(tab, "Suggestions", ".suggestion:not(.row), .empty:has-text('nothing more')"),
    )
    yield "app: repairs", repairs
    yield "app: correct a cell", corrected
    yield "app: a filtered row to Excel", exported
    yield "app: recorded run", partial(done, "checks on 1 table", "Run checks")
    yield "app: save a view", partial(done, "Saved files.", "Save as view", "Save view")
    yield "app: dashboard", partial(done, "Failing tables", "Dashboard")
    yield "app: preview a step", previewed
    yield "app: workflow", ran
    yield "app: import", imported


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shapes", nargs="*", default=list(SHAPES), metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--only", action="append", metavar="WORD", help="the features that have it in their names")
    args, seconds = parser.parse_args(), {}
    for shape in args.shapes:
        with tempfile.TemporaryDirectory() as folder:
            for name, work in features(Path(folder), *made(Path(folder), *SHAPES[shape])):
                if not args.only or any(word in name for word in args.only):
                    start, found = time.perf_counter(), work()
                    taken = found if isinstance(found, Painted) else time.perf_counter() - start
                    seconds.setdefault(name, []).append(f"{taken:.2f}")
                    print(shape, name, seconds[name][-1], file=sys.stderr)
    for line in (["Seconds", *args.shapes], ["---"] * (len(args.shapes) + 1), *([k, *v] for k, v in seconds.items())):
        print(f"| {' | '.join(line)} |")


if __name__ == "__main__":
    main()
