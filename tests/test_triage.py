"""What is new, where failures come from, and which step brings them in."""

from datetime import date, timedelta
from pathlib import Path

import causing
import pyarrow as pa
import pytest
from flowing import flow, saved
from helpers import ROOT, csv_rows, rule, slow

import workbench as wb
from workbench.rules.browse import Browser, Selection
from workbench.workspace.samples import load_samples

RULES = {"key": ["id"], "rules": [rule("n > 0", id="positive", column="n")]}


def news(result):
    (spec,) = result.to_dict()["rules"]
    return spec["new"], spec["still_failing"], spec["fixed"]


def ids(result, only):
    return result.rows(only=only)["id"].tolist()


@pytest.fixture
def stock(home):
    """Writes the source of a workspace table whose rule is n > 0."""

    def write(*rows):
        Path("stock.csv").write_text("\n".join(["id,n", *rows]))
        return home

    write("a,1").import_table("stock.csv", "shop.stock")
    home.add_rules("shop.stock", RULES)
    return write


def test_violations_are_followed_by_key_whatever_the_order(table):
    before = wb.check(table("id,n\na,-1\nb,-1\nc,1\ngone,-1"), RULES)
    after = wb.check(table("id,n\nd,-1\nc,-1\nb,1\na,-5"), RULES).compared_with(before)
    assert news(after) == (2, 1, 2)
    assert [ids(after, kind) for kind in ("new", "still", "fixed")] == [["d", "c"], ["a"], ["b"]]
    assert list(Browser(after, Selection(violations="new")).page(0, 10).rows) == [0, 1]


def test_repeated_and_blank_keys(table):
    before = wb.check(table("id,n\na,-1\n,-2\n,-3"), RULES)
    assert news(wb.check(table("id,n\na,-1\na,-1\n,-3\n,-4"), RULES).compared_with(before)) == (2, 2, 1)


def test_a_key_is_the_same_in_another_type(table):
    before = wb.check(pa.table({"id": pa.array([1, 2], pa.int16()), "n": [-1, 1]}), RULES)
    for rows in ("1,-1\n2,-1", "1.0,-1\n1.5,-1", "1,-1\n01,-1", "1,-1\n-1,-1"):
        assert news(wb.check(table(f"id,n\n{rows}"), RULES).compared_with(before)) == (1, 1, 0)


def test_news_need_a_key_and_an_earlier_run(table, stock):
    result = wb.check(table("id,n\na,-1"), RULES["rules"])
    with pytest.raises(wb.WorkbenchError, match="needs a key"):
        result.compared_with(result)
    with pytest.raises(wb.WorkbenchError, match="earlier run"):
        result.rows(only="new")
    with pytest.raises(wb.WorkbenchError, match="no run to compare"):
        stock("a,1").triage.news("shop.stock")


def test_a_run_is_compared_with_the_previous_or_any_earlier_one(stock):
    stock("a,-1", "b,1", "c,1").check("shop.stock")
    assert news(stock("a,1", "b,-1", "c,11").check("shop.stock")) == (1, 0, 1)
    home = stock("a,-1", "b,-1", "c,-111")
    assert news(home.check("shop.stock")) == news(home.triage.news("shop.stock")) == (2, 1, 0)
    first = home.monitoring.runs("shop.stock")[-1].id
    assert ids(home.triage.news("shop.stock", since=first), "new") == ["b", "c"]


def test_a_lasting_violation_says_since_when(stock):
    from workbench.core.clock import Clock

    home = stock("a,-1")
    then = home.now() - timedelta(9)
    for days in (0, 3):
        home.check("shop.stock", clock=Clock(now=then + timedelta(days)))
    assert f"since {then:%Y-%m-%d}" in home.check("shop.stock").outcomes[0].news.note(0)


def test_a_gate_stops_only_new_violations_however_often_it_is_tried(stock, cli):
    def gate(*rows):
        return cli("check", "shop.stock", "--only-new", "--workspace", stock(*rows).folder).code

    assert gate("a,-1", "b,1") == 1
    assert gate("a,-1", "b,1") == 0
    assert [gate("a,-1", "b,-1") for _ in range(3)] == [2, 2, 2]
    assert gate("a,1", "b,11") == 0
    assert gate("a,-1", "b,111") == 2


@pytest.mark.parametrize("lapses", [True, False])
def test_a_violation_is_new_again_when_its_waiver_ends(stock, lapses):
    def gate(*rows):
        result = (stock(*rows) if rows else home).check("shop.stock", only_new=True)
        return result.exit_code, *news(result)

    home = stock("a,1")
    assert gate() == (0, 0, 0, 0)
    assert gate("a,1", "b,-1") == (2, 1, 0, 0)
    (waiver,) = home.triage.waive("shop.stock", "positive", key="b", reason="For now")
    assert [gate(), gate()] == [(0, 1, 0, 0), (0, 0, 1, 0)]
    stock("a,1", "b,-4000") if lapses else home.triage.withdraw("shop.stock", waiver.id)
    assert [gate(), gate()] == [(2, 1, 0, 0)] * 2
    assert gate("a,1", "b,22222222") == (0, 0, 0, 1)


def test_the_first_gate_after_plain_runs_says_what_it_accepts(stock):
    (home := stock("a,-1")).check("shop.stock")
    first, second = (home.check("shop.stock", only_new=True).outcomes[0] for _ in range(2))
    assert (first.status, second.status) == ("warning", "valid")
    assert "starting point is 1 violation" in first.message


def test_a_workflow_can_gate_on_new_violations(stock):
    steps = flow(
        "{kind: data_quality, table: shop.stock, only_new: true, fail_flow: true}", "{kind: write, path: out.csv}"
    )
    stock("a,-1", "b,1").check("shop.stock")
    assert wb.run(steps, workspace=stock("a,-1", "b,22")).exit_code == 0
    with pytest.raises(wb.WorkbenchError, match="positive failed"):
        wb.run(steps, workspace=stock("a,-1", "b,-333"))
    assert [row["n"] for row in csv_rows("out.csv")] == ["-1", "22"]


def test_files_are_compared_on_the_command_line(cli, file):
    rules = file("key: [id]\nrules: [{id: p, category: Validity, expression: n > 0}]", "rules.yaml")
    old, new = file("id,n\na,-1\nb,1", "old.csv"), file("id,n\na,-1\nb,-1", "new.csv")
    found = cli("check", new, "--rules", rules, "--since", old, "--out", "new rows.csv", "--rows", "new", "--json")
    assert found.json["rules"][0]["new"] == 1
    assert [row["id"] for row in csv_rows("new rows.csv")] == ["b"]
    assert cli("check", old, "--rules", rules, "--since", new, "--only-new").code == 0
    assert "--since DATA" in cli("check", new, "--rules", rules, "--only-new").err


def planted(seed, shape):
    table, cause = causing.made(seed, shape)
    return wb.check(table, [causing.RULE]), cause


@slow
def test_a_planted_cause_is_found_first():
    found = [causing.is_found(*planted(seed, shape), shape) for shape in causing.SHAPES for seed in range(1000, 1015)]
    assert sum(found) >= 0.9 * len(found)


@slow
def test_failures_that_are_spread_evenly_have_no_cause():
    assert sum(bool(planted(seed, None)[0].causes("R")) for seed in range(1000, 1080)) <= 4


def test_a_cause_has_exact_figures_and_its_rows():
    days = [date(2026, 1, 1) + timedelta(n // 20) for n in range(2000)]
    vendors = list("ABCD") * 500
    bad = [vendor == "B" and day >= date(2026, 3, 3) for vendor, day in zip(vendors, days, strict=True)]
    table = pa.table({"vendor": vendors, "day": days, "amount": [-1 if fails else 1 for fails in bad]})
    result = wb.check(table, [causing.RULE])
    (cause,) = result.causes("R")
    assert sorted(cause.where.split(" and ")) == ["day is 2026-03-03 or later", "vendor is B"]
    assert (cause.failed, cause.share_of_failures, cause.share_of_rows) == (195, 1, 195 / 2000)
    assert len(Browser(result, Selection(values=cause.filters)).page(0, 500).rows) == 195


def test_what_a_rule_itself_says_is_no_cause():
    rows = range(3000)
    ordered = [date(2026, 1, 1) + timedelta(n // 10) for n in rows]
    shipped = [day + timedelta(-1 if n % 7 == 0 else n % 30) for n, day in enumerate(ordered)]
    table = pa.table({"kind": ["a", "b"] * 1500, "ordered": ordered, "shipped": shipped})
    result = wb.check(table, [rule("shipped >= ordered", id="R", where="kind = 'a'")])
    assert result.failed_rows > 200
    assert result.causes("R") == []


def test_rules_that_fail_together():
    table = pa.table({"n": range(2100)})
    tests = {"tens": "n % 10 > 0", "twenties": "n % 20 > 0", "sevens": "n % 7 > 0"}
    result = wb.check(table, [rule(text, id=name) for name, text in tests.items()])
    assert [(pair.rule_ids, pair.both) for pair in result.together()] == [(("tens", "twenties"), 105)]
    assert result.together("sevens") == []


CHECK = "{name: checked, kind: assert, rules: [{id: p, expression: n > 0}]}"


def traced(*steps, **more):
    return {stop.step: (stop.failed, stop.brought_in) for stop in wb.trace(flow(*steps), "p", **more).stops}


def test_a_step_that_mends_as_many_as_it_breaks_is_named():
    swap = "{name: swap, kind: formula, columns: {n: -n}}"
    assert traced("src: id,n\na,1\nb,-1", swap, CHECK) == {"src": (1, 1), "swap": (1, 1), "checked": (1, 0)}


def test_a_rule_is_followed_through_a_new_name_and_below_its_check():
    steps = (
        "src: id,old,unused\na,1,x\nb,5,y", "{name: renamed, kind: rename, columns: {old: n}}", CHECK,
        "{name: less, kind: formula, columns: {n: n - 1}}", "{name: out, kind: write, path: out.csv}",
    )  # fmt: skip
    assert traced(*steps) == {"src": (0, 0), "renamed": (0, 0), "checked": (0, 0), "less": (1, 1), "out": (1, 0)}
    assert not Path("out.csv").exists()


def test_a_rule_cannot_be_evaluated_above_the_step_that_makes_its_column():
    found = wb.trace(flow("src: a,b\n1,2\n2,1", "{name: made, kind: formula, columns: {n: a - b}}", CHECK), "p")
    assert found.steps == ["made"]
    assert found.to_pandas()["failed"].isna().tolist() == [True, False, False]


def test_a_join_that_repeats_rows_is_named():
    check = "{name: checked, kind: assert, rules: [{id: p, kind: unique, columns: [id]}]}"
    join = "{name: joined, kind: join, other: shops, keys: [shop]}"
    found = traced("shops: shop,town\n1,x\n1,y\n2,z", "src: id,shop\na,1\nb,2", join, check)
    assert found == {"shops": (None, 0), "src": (0, 0), "joined": (2, 2), "checked": (2, 0)}


def test_a_step_on_whole_rows_still_sees_columns_that_nothing_names():
    assert traced("src: n,other\n-1,a\n-1,b\n-1,b", "{name: once, kind: deduplicate}", CHECK)["once"] == (2, 0)


def test_the_commands(cli):
    workflow = saved(flow("src: n\n1\n2", "{name: less, kind: formula, columns: {n: n - 1}}", CHECK))
    assert cli("trace", workflow, "p", "--json").json["brought_in_by"] == ["less"]
    assert "The IDs are p" in cli("trace", workflow, "zzz").err
    data, rules = (ROOT / "sample_data" / f"deliveries{end}" for end in (".csv", ".rules.yaml"))
    assert "supplier" in cli("causes", data, "weight", "--rules", rules).out


def test_the_samples_show_all_four():
    load_samples(home := wb.Workspace("samples"))
    result = home.triage.news("samples.deliveries")
    assert all(len(result.rows(only=kind)) for kind in ("new", "still", "fixed", "waived"))
    assert {wanted.column for wanted in result.causes("weight")[0].filters} == {"supplier", "delivered_on"}
    assert result.causes("left") == []
    assert result.together("weight")[0].rule_ids == ("weight", "liftable")
    assert wb.trace("tidy deliveries", "tracked", workspace=home).steps[0] == "shortened"
