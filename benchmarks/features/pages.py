"""Each feature in the app, in Chromium."""

import getpass
import re
import shutil
from functools import partial
from statistics import median

from app import paint_times, time_to_counts
from clicking import cell, choose, drop, press, write_sql
from features.bench import ALERT, TABLE, VIEW, Seconds, slowest, timed
from playwright.sync_api import expect, sync_playwright

TIMEOUT_MS = 300_000


def features(bench):
    expect.set_options(timeout=TIMEOUT_MS)
    with bench.served() as (link, _), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.set_default_timeout(TIMEOUT_MS)

        def opened():
            page.goto(f"{link}&table={TABLE}")
            wait_for_counts(page, "r1")

        yield "open and check", opened
        for part in (looking, changing, saving, workflows, elsewhere, settings):
            yield from part(page, bench)


def wait_for_counts(page, rule_id):
    page.locator(f'[data-rule="{rule_id}"] .foot .grow', has_text="passed").wait_for()


def done(page, shown, *buttons):
    for name in buttons:
        press(page, name)
    page.get_by_text(shown).locator("visible=true").last.wait_for()


def tab(page, name, shown):
    page.get_by_role("tab", name=name).click()
    page.locator(shown).locator("visible=true").first.wait_for()


def closing(page, work):
    seconds = timed(work)
    press(page, "Close")
    page.get_by_role("dialog").wait_for(state="hidden")
    return seconds


def looking(page, _):
    rule_id, turn = page.get_by_role("textbox", name="Rule ID"), page.get_by_title("Next page").first

    def painted(actions):
        return Seconds(median(paint_times(page, actions)) / 1000)

    def summed_up():
        (grid := page.locator(".scroller").first).evaluate("(grid) => grid.scrollTo(1e6, 0)")
        expect(page.locator("thead th:has(.name)").last).to_contain_text("distinct")
        grid.evaluate("(grid) => grid.scrollTo(0, 0)")

    def behind_a_figure():
        page.locator('[data-card="minutes_0"] :is([data-figure="min"], [data-figure="common:0"])').first.click()
        done(page, "A rule for this")

    yield "figures of every column", summed_up
    yield "next page", lambda: painted([turn.click] * 5)
    yield "sort", lambda: painted([page.get_by_title("Sort by minutes_0").first.click] * 3)
    yield "filter by a rule", lambda: painted([partial(rule_id.fill, text) for text in ("r2", "r3", "r4", "")])
    yield "overview", partial(tab, page, "Overview", "canvas")
    yield "what is new", partial(tab, page, "Triage", ".figures-table")
    yield "causes", partial(done, page, re.compile("of the failures are|No value or date stands out"), "Where r3 fails")
    yield "profile", partial(tab, page, "Profile", '[data-tile="keys"]')
    yield "the rows behind a figure", behind_a_figure
    yield "suggest", partial(tab, page, "Suggestions", ".suggestion:not(.row), .empty:has-text('nothing more')")
    tab(page, "Rows", "tbody")
    if page.get_by_text("Clear all filters").count():
        press(page, "Clear all filters")


def changing(page, bench):
    dialog, rule_id = page.get_by_role("dialog"), page.get_by_role("textbox", name="Rule ID")

    def edited():
        press(page, "Edit r1")
        page.get_by_role("textbox", name=re.compile("^Lowest")).fill("-5")
        return Seconds(time_to_counts(page, "r1") / 1000)

    def waived():
        paint_times(page, [partial(rule_id.fill, "r4")])
        cell(page, 0, -1).hover()
        press(page.locator(".card .reason", has_text=re.compile(r"r4(?!\d)")), "Waive")
        page.get_by_role("textbox", name="Reason").fill("Known")
        seconds = timed(
            lambda: (press(dialog, "Waive"), page.locator('[data-rule="r4"]', has_text="waived").wait_for())
        )
        paint_times(page, [partial(rule_id.fill, "")])
        return seconds

    def stored_anew(press_it):
        before = (about := page.get_by_text(re.compile("columns · read")).first).inner_text().partition(".")[2]
        press_it()
        while about.inner_text().partition(".")[2] == before:  # it says how many cells differ from the source
            page.wait_for_timeout(100)
        wait_for_counts(page, "r2")

    def accepted():
        dialog.locator(".effect", has_text="cleared").wait_for()
        stored_anew(partial(press, dialog, "Accept corrections"))

    def undone():
        press(page, "More")
        page.get_by_role("menuitem", name="Corrections…").click()
        return closing(page, partial(stored_anew, dialog.get_by_role("button", name="Undo").first.click))

    def compared():
        tab(page, "Profile", '[data-tile="keys"]')
        page.get_by_role("combobox", name="Compare with").click()
        earlier = page.get_by_role("listbox").get_by_text("its version of").first
        seconds = timed(lambda: (earlier.click(), done(page, re.compile("^Against "))))
        choose(page, "Compare with", "Nothing")
        tab(page, "Rows", "tbody")
        return seconds

    def typed_over():
        cell(page, 2, 2).dblclick()
        page.keyboard.type("elsewhere\n")
        press(page, "Review and save")
        accepted()

    def returned():
        content = bench.returned(5).read_bytes()
        return timed(lambda: (drop(page, "returned.xlsx", content), accepted()))

    yield "an edited rule's counts", edited
    yield "waive", waived
    yield (
        "repairs",
        partial(closing, page, partial(done, page, re.compile("clears|No step"), "Steps that would help with r2")),
    )
    yield "correct a cell", typed_over
    yield "a returned workbook", returned
    yield "undo a correction", undone
    yield "compare with the last version", compared


def saving(page, bench):
    def exported():
        page.get_by_title("Filter and settings for ticket").first.click()
        page.keyboard.type("7\n")
        expect(page.locator(".pager .range").first).to_contain_text("1 row")
        press(page, "Export")
        with page.expect_download():
            press(page.get_by_role("dialog"), "Download")

    def verified():
        press(page, "More")
        page.get_by_role("menuitem", name="Compare with a copy…").click()
        page.get_by_role("textbox", name="Target").fill(str(bench.data))
        done(page, "As JSON", "Compare")

    def refreshed():
        bench.home.add_rules(TABLE, [{"kind": "row_count", "min": 1}])
        page.get_by_role("navigation", name="Tables").get_by_text(VIEW.partition(".")[2], exact=True).click()
        page.get_by_text("This view is stale").wait_for()
        return timed(partial(done, page, "is up to date", "Refresh the view"))

    yield "a filtered row to Excel", exported
    yield "recorded run", partial(done, page, "checks on 1 table", "Run checks")
    yield "status", partial(tab, page, "Status", "h2:text-is('Runs')")
    yield "verify", partial(closing, page, verified)
    yield "save a view", partial(done, page, "Saved files.", "Save as view", "Save view")
    yield "refresh a view", refreshed


def workflows(page, _):
    step = page.locator('.react-flow__node[data-id="data_quality"]')

    def ran():
        before = (runs := page.locator("details.run:has-text('Completed')")).count()
        press(page, "Run")
        runs.nth(before).wait_for()

    def traced():
        page.get_by_role("textbox", name="Rule ID").fill("r2")
        page.locator('td[data-row="0"][data-column="-1"]:visible', has_text="r2").hover()
        reason = page.locator(".card .reason:visible", has_text="r2").first
        return closing(page, lambda: (press(reason, "Which step broke it?"), done(page, "Brought in")))

    def spellings():
        page.locator('.react-flow__node[data-id="case"]').click()
        press(page, "Add a step")
        press(page.get_by_role("dialog"), "Merge spellings")
        expect(page.get_by_text("Mapping").first).to_be_visible()
        choose(page, "Columns", "queue_1")
        seconds = timed(partial(done, page, "There is no cluster left", "Review the clusters"))
        press(page, "Cancel")
        return seconds

    yield "open and validate a workflow", lambda: (press(page, "All workflows"), press(page, "flow"), step.wait_for())
    yield "preview a step", lambda: (step.click(), done(page, re.compile("rows in, .* rows out")))
    yield "trace", traced
    yield "workflow", ran
    yield "spellings", spellings


def elsewhere(page, bench):
    def copied():
        press(page, "Connections")
        press(page, "Copy…")
        page.get_by_role("textbox", name="Source").fill(str(bench.data))
        page.get_by_role("textbox", name="Target").fill(str(bench.folder / f"app {bench.copy}"))
        done(page, "As JSON", "Copy")

    def from_a_database():
        press(page, "Connections")
        press(page, "Import from db")
        page.get_by_role("checkbox", name="All 1").click()
        done(page, "Imported 1 table", "Import")

    def imported():
        path = shutil.copy(bench.data, bench.data.with_stem("more"))
        press(page, "Add a table")
        page.get_by_label("Or a path").fill(str(path))
        return timed(lambda: (press(page.get_by_role("dialog"), "Import"), done(page, "Imported files.more")))

    lists = {"Dashboard": "Failing tables", "Incidents": "Validity", "Schedules and alerts": "New schedule"}
    yield (
        "dashboard, incidents, schedules",
        lambda: slowest(partial(done, page, shown, name) for name, shown in lists.items()),
    )
    yield "copy", partial(closing, page, copied)
    yield "import from a database", from_a_database
    yield "import", imported


def settings(page, _):
    dialog = page.get_by_role("dialog")

    def added(place, new, **fields):
        press(page, place)
        press(page, new)
        for label, text in fields.items():
            dialog.get_by_role("textbox", name=label).first.fill(text)
        return timed(lambda: (press(dialog, "Save"), dialog.wait_for(state="hidden")))

    def limit():
        press(page, "New limit")
        write_sql(page, "Only the rows where", "1 > 0")
        return timed(partial(done, page, re.compile("^all$|^1 > 0$"), "Save"))

    def key():
        press(page, getpass.getuser())
        page.get_by_role("menuitem", name="API keys…").click()
        page.get_by_label("What the new key is for").fill("third")
        return timed(partial(done, page, "Copy it now", "Make a key"))

    works = (
        partial(added, "Schedules and alerts", "New schedule", Name="third", Table=TABLE),
        partial(added, "Schedules and alerts", "New alert", Name="third", URL=ALERT["url"], tables=ALERT["tables"]),
        partial(added, "Team", "New user", Name="third"), limit, key,
    )  # fmt: skip
    yield "users, keys, limits, schedules, alerts", lambda: slowest(works)
