"""A waived violation stays a failure, counts towards no status, and lapses when its cells change."""

from datetime import timedelta
from pathlib import Path

import openpyxl
import pytest
from calling import SECRETS, team
from flowing import flow
from helpers import csv_rows, rule

import workbench as wb
from workbench.core.clock import Clock

WHY = {"reason": "A return", "owner": "sales"}
POSITIVE = rule("n > 0", id="p", column="n")


def checked(table, spec=POSITIVE, **row):
    waivers = [{"rule": "p", "row": row or {"id": "a", "n": -1}, **WHY}]
    return wb.check(table, {"key": ["id"], "rules": [spec], "waivers": waivers})


def figures(result):
    (spec,) = result.to_dict()["rules"]
    return spec["status"], spec["failed"], spec["waived"]


@pytest.fixture
def stock(home):
    Path("stock.csv").write_text("id,n,note\na,-1,x\nb,-2,y\nc,3,z")
    home.import_table("stock.csv", "shop.stock")
    home.add_rules("shop.stock", {"key": ["id"], "rules": [POSITIVE]})
    home.triage.waive("shop.stock", "p", key="a", reason="A return")
    return home


@pytest.mark.parametrize(
    ("rows", "expected", "state"),
    [
        ("a,-1,x\nb,1,y", ("valid", 1, 1), "applies"),
        ("b,-1,y\na,-1.0,another note", ("error", 2, 1), "applies"),
        ("a,-2,x", ("error", 1, 0), "lapsed"),
        ("A,-1,x", ("error", 1, 0), "lapsed"),
        ("a,-1,x\na,-1,x", ("error", 2, 0), "lapsed"),
        ("a,1,x", ("valid", 0, 0), "lapsed"),
    ],
)
def test_a_waiver_holds_for_just_its_cells(table, rows, expected, state):
    result = checked(table(f"id,n,note\n{rows}"))
    assert figures(result) == expected
    assert result.waivers()["state"].tolist() == [state]


def test_a_waiver_that_leaves_out_a_cell_which_the_rule_reads_never_holds(table):
    assert figures(checked(table("id,n\na,-1"), id="a")) == ("error", 1, 0)


def test_thresholds_and_groups_leave_waived_rows_out(table):
    rows = table("id,n,shop\na,-1,x\nb,-1,y\nc,1,x")
    assert figures(checked(rows, POSITIVE | {"thresholds": {"error": 1}})) == ("valid", 2, 1)
    groups = checked(rows, POSITIVE | {"group_by": ["shop"]}).groups()
    assert sorted(zip(groups["status"], groups["failed"], groups["waived"], strict=True)) == [
        ("error", 1, 0),
        ("valid", 1, 1),
    ]


def test_a_waiver_holds_through_its_last_day(stock):
    stock.triage.waive("shop.stock", "p", key="b", reason="Until the audit", until=stock.now().date() + timedelta(2))
    later = (stock.check("shop.stock", clock=Clock(now=stock.now() + timedelta(days))) for days in (2, 3))
    assert list(map(figures, later)) == [("valid", 2, 2), ("error", 2, 1)]


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ({"key": "c"}, "nothing to waive"),
        ({"rows": 9}, "from 1 to 3"),
        ({"key": "b", "until": "2001-01-01"}, "is past"),
        ({"key": "b", "until": "soon"}, "must be a date"),
        ({"key": "b", "reason": " "}, "reason"),
        ({}, "either"),
    ],
)
def test_what_cannot_be_waived(stock, how, words):
    with pytest.raises(wb.WorkbenchError, match=words):
        stock.triage.waive("shop.stock", "p", **{"reason": "Fine"} | how)
    assert len(stock.triage.waivers("shop.stock")) == 1


def test_one_of_several_rows_with_a_key_is_waived_alone(home):
    Path("twice.csv").write_text("id,note\n1,first\n1,second")
    home.import_table("twice.csv", "shop.twice")
    home.add_rules("shop.twice", {"key": ["id"], "rules": [{"id": "once", "kind": "unique", "columns": ["id"]}]})
    home.triage.waive("shop.twice", "once", rows=2, reason="A reissue")
    assert home.check("shop.twice").rows(only="waived")["note"].tolist() == ["second"]


def test_a_querys_rows_can_be_waived(stock):
    query = {"id": "q", "kind": "query", "category": "Validity", "query": "SELECT id FROM shop.stock WHERE n = 3"}
    stock.add_rules("shop.stock", [query])
    stock.triage.waive("shop.stock", "q", key="c", reason="Known")
    outcome = stock.check("shop.stock").outcome("q")
    assert (outcome.status, outcome.failed, outcome.waived) == ("valid", 1, 1)


def test_every_output_has_the_count(stock, cli):
    result = stock.check("shop.stock")
    assert (result.failed_rows, result.waived_rows, result.summary()["waived"].tolist()) == (2, 1, [1])
    assert "1 waived" in repr(result)
    assert "aived" in result._repr_html_()
    assert "Waived" in cli("check", "shop.stock", "--workspace", stock.folder).out
    assert stock.monitoring.runs("shop.stock")[0].waived_rows == 1
    assert cli("history", "shop.stock", "p", "--workspace", stock.folder, "--json").json["results"][0]["waived"] == 1
    stock.save_view(result, "shop.checked")
    assert figures(stock.view_result("shop.checked")) == ("error", 2, 1)
    result.save("checked.xlsx")
    book = openpyxl.load_workbook("checked.xlsx")
    assert "Waived" in [cell for row in book["Summary"].values for cell in row]


def test_routing_leaves_waived_rows_with_the_good_ones(stock):
    steps = flow(
        "{kind: data_quality, table: shop.stock}",
        "{kind: sort, by: [n]}",
        "{kind: write, path: good.csv, leave_out_failing: true, failing_to: bad.csv}",
    )
    wb.run(steps, workspace=stock)
    assert [(row["id"], row["DQ_Rule_IDs"]) for row in csv_rows("good.csv")] == [("a", "p"), ("c", "")]
    assert [row["id"] for row in csv_rows("bad.csv")] == ["b"]


def test_the_commands(stock, cli):
    def waivers(*words):
        return cli("waivers", *words, "--workspace", stock.folder)

    assert waivers("add", "shop.stock", "p", "--key", "b", "--reason", "=Fine", "--owner", "audit").code == 0
    listed = waivers("list", "shop.stock", "--json").json["waivers"]
    assert [(one["owner"], one["rows"]) for one in listed] == [("analyst", [1]), ("audit", [2])]
    assert waivers("remove", "shop.stock", listed[0]["id"]).code == 0
    assert waivers("remove", "shop.stock", listed[0]["id"]).code == 4
    assert figures(stock.check("shop.stock")) == ("error", 2, 1)


def test_editing_a_rule_keeps_its_waivers(stock):
    stock.update_rule("shop.stock", stock.rules("shop.stock")[0], description="Stock is positive")
    assert figures(stock.check("shop.stock")) == ("error", 2, 1)


def test_triage_shows_a_limited_role_nothing_that_is_hidden(home):
    users = team(home)
    home.check("hr.people")
    home.triage.waive("hr.people", "mail", rows=[5, 15], reason="Known")
    viewer = users["viewer"]
    result = viewer.check("hr.people", stored=True, record=False)
    seen = (
        viewer.triage.waivers("hr.people").to_csv(),
        result.waivers().to_csv(),
        [result.causes(name) for name in ("mail", "young")],
    )
    assert not SECRETS.search(str(seen))
    users["admin"].save_view(users["admin"].check("hr.people", record=False), "hr.checked")
    assert not SECRETS.search(viewer.view_result("hr.checked").waivers().to_csv())
    assert SECRETS.search(users["admin"].triage.waivers("hr.people").to_csv())
    for user in (viewer, users["editor"]):
        with pytest.raises(wb.WorkbenchError):
            user.triage.waive("hr.people", "young", rows=20, reason="Mine")
