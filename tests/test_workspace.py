"""Tables, rules and views in a workspace, also when several processes use it and when a save fails."""

import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
from helpers import csv_rows, rule, typed

import workbench as wb
from workbench.core.errors import CancelledError
from workbench.core.jobs import Job
from workbench.rules.rule import CATEGORIES
from workbench.workspace import store, views
from workbench.workspace.samples import load_samples


def files_in(home):
    return {p: p.read_bytes() for p in home.folder.rglob("*") if p.is_file() and not p.name.startswith("catalog")}


def append(path, text):
    with Path(path).open("a") as file:
        file.write(text)


def test_everything_survives_a_move_and_a_restart(home, tmp_path):
    home.save_view(home.check("sales.orders"), "sales.checked")
    moved = wb.Workspace(shutil.move(home.folder, tmp_path / "elsewhere"))
    assert moved.tables() == ["sales.checked", "sales.customers", "sales.orders"]
    assert [found.owner for found in moved.rules("SALES.Orders")] == ["analyst"] * 4
    assert moved.check("sales.orders").failed_rows == moved.view_result("sales.checked").failed_rows == 4
    assert moved.stale("sales.checked") == []


def test_assigned_ids_are_unique_in_the_workspace_and_never_reused(home):
    assert home.add_rules("sales.customers", [rule("name IS NOT NULL")])[0].id == "R5"
    home.delete_rule("sales.customers", "R5")
    added = home.add_rules("sales.orders", [rule("true"), rule("true", id="R6"), rule("true", id="mine")])
    assert [found.id for found in added] == ["R7", "R6", "mine"]
    append(home.rulebook.path("sales.orders"), "- {kind: unique}\n")
    assert home.rules("sales.orders")[-1].id == home.rules("sales.orders")[-1].id == "R8"


def test_an_id_in_use_is_refused_unless_it_is_to_be_replaced(home):
    new = [rule("true", id="fresh"), rule("quantity > 5", id="r1")]
    with pytest.raises(wb.RuleError, match="--replace"):
        home.add_rules("sales.orders", new)
    assert len(home.rules("sales.orders")) == 4
    wb.Workspace(home.folder, user="other").add_rules("sales.orders", new, replace=True)
    first, *_, last = home.rules("sales.orders")
    assert (first.expression, first.owner, last.owner) == ("quantity > 5", "analyst", "other")


def test_two_people_editing_do_not_overwrite_each_other(home):
    other = wb.Workspace(home.folder)
    mine, theirs = home.rules("sales.orders")[0], other.rules("sales.orders")[0]
    other.update_rule("sales.orders", theirs, expression="quantity > 1")
    merged = home.update_rule("sales.orders", mine, severity="fatal", description="")
    assert (merged.expression, merged.severity, merged.description) == ("quantity > 1", "fatal", "")
    with pytest.raises(wb.ConflictError, match="quantity > 1"):
        home.update_rule("sales.orders", mine, expression="quantity > 2")
    other.delete_rule("sales.orders", "R1")
    with pytest.raises(wb.ConflictError, match="deleted"):
        home.update_rule("sales.orders", mine, severity="warning")


def test_processes_share_a_workspace_from_its_first_moment(tmp_path, file):
    script = (
        "import sys, workbench as wb\n"
        "home = wb.Workspace('shared')\n"
        "home.import_table('data.csv', 's.t')\n"
        "for n in range(8): home.add_rules('s.t', [dict(category='Validity', expression=f'a > {sys.argv[1]}{n}')])\n"
        "home.save_view(home.check('s.t'), 's.v')\n"
    )
    file("a\n1\n")
    workers = [subprocess.Popen([sys.executable, "-c", script, str(n)]) for n in range(4)]
    assert [worker.wait() for worker in workers] == [0] * 4
    shared = wb.Workspace("shared")
    rules = shared.rules("s.t")
    assert len({found.id for found in rules}) == len({found.expression for found in rules}) == 32
    assert len(csv_rows(shared.rule_csv("s.v"))) == len(shared.view_result("s.v").rules)


def test_a_run_checks_the_source_as_it_is_now(home):
    append("customers.csv", "C9,Newcomer\n")
    append("orders.csv", "1007,C1,-1,new,\n")
    assert home.check("sales.orders", stored=True).table.rows == home.table("sales.orders").rows == 6
    result = home.check("sales.orders")
    assert (result.table.rows, result.outcome("R1").failed, result.outcome("R4").failed) == (7, 3, 1)
    Path("orders.csv").unlink()
    with pytest.raises(wb.ReadError, match="is gone"):
        home.check("sales.orders")


def test_a_view_holds_rows_and_flags_and_says_when_it_is_stale(home):
    view = home.save_view(home.check("sales.orders"), "sales.checked")
    assert typed(view)["DQ_Rule_IDs"] == ["", "R1", "R1,R2,R3,R4", "R3", "R4", ""]
    assert typed(view)["quantity"][2] == "several"
    assert home.view_result("sales.checked").cells().equals(home.check("sales.orders").cells())
    assert home.check("sales.checked", [rule("DQ_Violations < 4")]).rows().loc[3, "DQ_Violations_Previous"] == 4
    home.save_view(home.check("sales.checked", [rule("DQ_Violations < 4")]), "sales.twice")

    append("customers.csv", "C9,Newcomer\n")
    home.delete_rule("sales.orders", "R2")
    assert home.stale("sales.checked") == [
        "the source of sales.customers has changed",
        "the rules of sales.orders have changed",
    ]
    assert home.stale("sales.twice") == ["sales.checked is stale"]
    assert typed(home.refresh_view("sales.twice"))["DQ_Rule_IDs_Previous"][2] == "R1,R3"
    assert home.stale("sales.checked") == home.stale("sales.twice") == []
    assert [row["Rule_ID"] for row in csv_rows(home.rule_csv("sales.checked"))] == ["R1", "R3", "R4"]


def test_views_of_files_and_data_frames(home):
    home.save_view(wb.check("orders.csv", [rule("quantity > 0")]), "sales.of_file")
    append("orders.csv", "1007,C1,-1,new,\n")
    assert home.stale("sales.of_file") == ["orders.csv has changed"]
    assert home.refresh_view("sales.of_file").rows == 7
    assert csv_rows(home.rule_csv("sales.of_file"))[0]["Table_Name"] == "orders"
    home.save_view(wb.check(pd.DataFrame({"a": [1]}), [rule("a > 1")]), "sales.of_frame")
    with pytest.raises(wb.WorkspaceError, match="data frame"):
        home.refresh_view("sales.of_frame")


def test_a_view_replaces_nothing_by_accident(home):
    result = home.check("sales.orders")
    home.save_view(result, "sales.checked")
    before = files_in(home)
    refused = [
        lambda: home.save_view(result, "sales.orders"),
        lambda: home.save_view(wb.check("orders.csv", [rule("true")]), "sales.customers"),
        lambda: home.save_view(home.check("sales.customers", [rule("true")]), "SALES.checked"),
        lambda: home.save_view(home.check("sales.orders", [rule("nett > 0")]), "sales.checked"),
        lambda: home.import_table("orders.csv", "sales.checked"),
        lambda: home.save_view(result, "sales.other", workflow="../../out"),
        *(lambda name=name: home.save_view(result, name) for name in ("../x.y", "a/b.c", "plain", "a.b.c", "con.x")),
    ]
    for attempt in refused:
        with pytest.raises(wb.WorkspaceError):
            attempt()
    assert files_in(home) == before


def test_a_save_that_fails_leaves_the_old_view_whole(home, monkeypatch):
    home.save_view(home.check("sales.orders"), "sales.checked")
    result, before = home.check("sales.orders", [rule("false")]), files_in(home)

    def disk_full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(views.specs, "dumps", disk_full)
        with pytest.raises(wb.WriteError, match="No space left"):
            home.save_view(result, "sales.checked")
    with monkeypatch.context() as patch:
        write = pq.ParquetWriter.write_table
        patch.setattr(
            pq.ParquetWriter, "write_table", lambda self, data, **_: write(self, data.take([1, 0, 2, 3, 4, 5]))
        )
        with pytest.raises(wb.WriteError, match="read back differs"):
            home.save_view(result, "sales.checked")
    with monkeypatch.context() as patch:
        job = Job()
        patch.setattr(views, "_write_flags", lambda *_: job.cancel())
        with pytest.raises(CancelledError):
            job.run(lambda: home.save_view(result, "sales.checked"))
    assert files_in(home) == before
    assert home.view_result("sales.checked").failed_rows == 4


def test_a_process_that_dies_after_its_commit_is_finished_by_the_next(home):
    script = (
        "import os, workbench as wb\nfrom workbench.workspace.store import Store\n"
        "Store._finish = lambda *_: os._exit(9)\n"
        "home = wb.Workspace('home')\nhome.save_view(home.check('sales.orders', record=False), 'sales.checked')\n"
    )
    assert subprocess.call([sys.executable, "-c", script]) == 9
    assert len(csv_rows(home.rule_csv("sales.checked"))) == 4


def test_old_versions_stay_for_a_while_and_then_go(home, monkeypatch):
    old = home.table("sales.orders")
    home.import_table("customers.csv", "sales.orders")
    assert typed(old)["order_id"][0] == "1001"
    monkeypatch.setattr(store, "KEPT_SECONDS", -1)
    home.remove("sales.customers")
    assert list((home.folder / "Tables").iterdir()) == [home.table("sales.orders").storage.path]


def test_a_newer_format_is_refused_untouched(home):
    with sqlite3.connect(home.folder / store.FILE) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(wb.WorkspaceError, match="newer workbench"):
        wb.Workspace(home.folder)


def test_the_samples_have_faults_in_every_category(tmp_path):
    home = wb.Workspace(tmp_path / "new")
    first = load_samples(home)
    load_samples(home)
    results = {name: home.check(name) for name in home.tables()}
    assert all(outcome.failed for result in results.values() for outcome in result.outcomes)
    assert {name for name, rows in results[first].failed_by_category().items() if rows} == set(CATEGORIES)
    assert len(home.rules(first)) == 9


def test_a_rule_csv_brings_rules_and_not_the_way_its_table_was_read(home, file):
    home.set_reading("sales.orders", skip_footer=1)
    home.save_view(home.check("sales.orders"), "sales.checked")
    home.import_table("orders.csv", "sales.again")
    home.add_rules("sales.again", home.rule_csv("sales.checked"))
    assert home.check("sales.again").table.rows == 6
    before = [found.spec() for found in home.rules("sales.again")]
    home.add_rules("sales.again", file(home.rule_csv("sales.checked").read_bytes(), "alone.csv"), replace=True)
    assert [(r.kind, r.severity, r.thresholds) for r in home.rules("sales.again")] == [
        (s["kind"], s.get("severity", "error"), s.get("thresholds", {})) for s in before
    ]


def test_a_refresh_keeps_the_views_own_tables_and_time_zone(home, file):
    everyone = file("id\nC1\nC2\nC9\n", "everyone.csv")
    home.save_view(home.check("sales.orders", tables={"customers": everyone}, timezone="Asia/Tokyo"), "sales.checked")
    home.refresh_view("sales.checked")
    result = home.view_result("sales.checked")
    assert (result.outcome("R4").failed, result.clock.timezone) == (1, "Asia/Tokyo")


def test_nothing_is_saved_over_what_it_was_made_from(home):
    home.save_view(home.check("sales.orders"), "sales.first")
    home.save_view(home.check("sales.first", [rule("true")]), "sales.second")
    with pytest.raises(wb.WorkspaceError, match="made from"):
        home.save_view(home.check("sales.second", [rule("true")]), "sales.first", replace=True)
    for result in (
        home.view_result("sales.second"),
        wb.check(wb.sql("SELECT * FROM t LIMIT 1", t="orders.csv"), [rule("true")]),
    ):
        with pytest.raises(wb.WriteError, match="one of the inputs"):
            result.save("orders.csv")


def test_a_view_keeps_the_reading_of_its_rules_file(home):
    rules = {"read": {"blanks": ["several"]}, "rules": [rule("quantity > 0")]}
    assert home.check("sales.orders", rules).table is home.check("sales.orders", rules).table
    home.save_view(home.check("sales.orders", rules), "sales.checked")
    assert home.stale("sales.checked") == []
    home.refresh_view("sales.checked")
    assert home.view_result("sales.checked").failed_rows == 1
