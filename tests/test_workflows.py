"""Validating, editing and running whole workflows."""

import shutil
import threading
import time
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from flowing import flow, problems, rows, said, saved
from helpers import EXAMPLES, csv_rows, slow, typed

import workbench as wb
from workbench.core.jobs import Job
from workbench.engines import duck, spool
from workbench.flows import editing
from workbench.flows.workflow import load_workflow
from workbench.workspace.samples import load_samples

T = "t: id,amount\n1,5\n2,-1\n3,7\n"
BANKS = "banks.workflow.yaml"


def check(**more):
    return {"name": "checked", "kind": "assert", "rules": [{"id": "positive", "expression": "amount > 0", **more}]}


def files():
    return sorted(str(path) for path in Path().rglob("*"))


@pytest.fixture
def banks():
    for name in ("banks.csv", BANKS):
        shutil.copy(EXAMPLES / name, name)
    return load_workflow(BANKS)


def test_the_example(banks, cli, monkeypatch, tmp_path):
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert cli("validate", f"../{BANKS}", "--json").json == {"problems": []}
    run = cli("run", f"../{BANKS}", "--json")
    assert (run.code, run.json["highest_severity"], run.json["rows"], run.json["failed_rows"]) == (2, "error", 4, 2)
    assert [(r["id"], r["status"], r["failed"]) for r in run.json["rules"]] == [("one_row_per_bank", "error", 2)]
    assert [(s["rows_in"], s["rows_out"]) for s in run.json["steps"]] == [(None, 4), *[(4, 4)] * 5, (2, 2), (2, 2)]
    assert [list(row.values())[2:] for row in csv_rows(tmp_path / "clean.csv")] == [
        ["1", "First National Bank", "Springfield"], ["3", "National Trust", "Leeds"],
    ]  # fmt: skip
    assert [row["Id"] for row in csv_rows(tmp_path / "rejected.csv")] == ["2", "2"]
    assert files() == []


def test_the_example_without_its_rename(banks, cli):
    Path(BANKS).write_text((broken := editing.deleted(banks, "renamed")).text())
    found = cli("validate", BANKS, "--json")
    assert found.code == 4
    assert [(p["step"], p["level"]) for p in found.json["problems"]] == [("expanded", "error"), ("cased", "warning")]
    assert cli("run", BANKS).code == 4
    assert files() == ["banks.csv", BANKS]
    first, second = wb.validate(broken, earlier=[banks]).problems
    assert "Bank, the earlier name of" in first.fixes[0].label
    half_mended = editing.changed(broken, "expanded", first.fixes[0].changes)
    assert wb.validate(half_mended).exit_code == 1
    assert wb.run(half_mended).exit_code == 2
    assert csv_rows("clean.csv")[0]["Bank"] == "first national bank"
    assert [problems(editing.changed(half_mended, "cased", fix.changes)) for fix in second.fixes] == [[], []]


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        (["{name: x, kind: srot}"], "Did you mean sort"),
        (["{name: x, kind: sort, by: [id], blanks: middle}"], "blanks must be"),
        (["{name: x, kind: sort, bye: [id]}"], "bye is not a key"),
        (["{name: x, kind: filter, where: 'amont > 0'}"], "Did you mean amount"),
        (["{name: x, kind: filter, where: 'amount >'}"], "amount >"),
        (["{name: x, kind: filter, where: isError()}"], "needs rows that have been checked"),
        ([check(), "{name: x, kind: filter, rule_ids: [postive]}"], "Did you mean positive"),
        ([check(), check(expression="id > 0") | {"name": "x"}], "another rule with the ID positive"),
        ([check(expression="gone > 0") | {"name": "x"}], "Rule positive cannot run"),
        ([check(message="{nothing + 1}") | {"name": "x"}], "In its message"),
        (["{name: x, kind: assert}"], "no active rule"),
        (["{name: x, kind: sort, by: [id], input: tt}"], "There is no step tt"),
        (["{name: x, kind: sort, by: [id], input: x}"], "cycle"),
        (["{name: x, kind: join, other: t, keys: [id], other_keys: [no]}"], "t has no column"),
        (["{name: x, kind: source, path: none.csv}", "{kind: sort, by: [id]}"], "none.csv"),
        (["{name: x, kind: source, table: a.b}"], "no workspace"),
        (["{name: x, kind: write, path: t.csv}"], "one of the inputs"),
        (["{name: x, kind: write, path: out.txt}"], "which format"),
        (["{kind: write, path: o.csv}", "{name: x, kind: write, path: ./o.csv}"], "writes o.csv too"),
        (["{name: x, kind: write, path: o.csv, leave_out_failing: true}"], "No step above it checks"),
        (["{kind: source, path: '*.csv'}", "{name: x, kind: write, path: o.csv}"], "next run would read"),
        ([check(), "{name: x, kind: write, path: o.csv, failing_to: bad.json}"], "which format"),
        (["{name: x, kind: change_type, columns: [id], to: text, date_format: dd/mm/yyyy}"], "MM"),
        (["{name: x, kind: save_mv, view: plain}"], "schema.table"),
        (["{name: x, kind: sample, count: '${n}'}"], "no parameter n"),
        (["{name: x, kind: python, code: 'df = ('}"], "not Python"),
        (["{name: x, kind: sample, count: 1}", "{name: X, kind: sample, count: 1}"], "Another step has this name"),
    ],
)
def test_errors_name_the_step_and_the_cause(steps, words):
    workflow = flow(T, *steps)
    assert {(step.lower(), level) for step, level in problems(workflow)} == {("x", "error")}
    assert words in said(workflow)
    with pytest.raises(wb.RunError):
        wb.run(workflow)
    assert files() == ["t.csv"]


def test_cycles_and_branches():
    cycle = flow(
        T, "{name: a, kind: union, others: [b]}", "{name: b, kind: sort, by: [id]}", "{kind: sample, count: 1}"
    )
    assert problems(cycle) == [("a", "error"), ("b", "error")]
    split = flow(T, "{name: s, kind: split, branches: {big: id > 1}}", "{name: x, kind: write, path: o.csv}")
    assert problems(split) == [("s", "warning"), ("x", "error")]
    assert [fix.label for fix in wb.validate(split).errors[0].fixes] == ["Read s.big", "Read s.rest"]


@pytest.mark.parametrize(
    "text", ["", "- a", "steps: 3", "steps: [a]", "steps: []", "steps: [{kind: {a: b}}]\nnam: x", "{"]
)
def test_a_file_that_is_no_workflow(text, file, cli):
    found = cli("validate", file(text, "w.yaml"), "--json")
    assert (found.code, found.json["problems"][0]["level"]) == (4, "error")
    assert cli("run", "w.yaml", "--json").code == 4


def test_validation_reads_only_the_start_of_a_long_file(file):
    file(b"id,name\n" + b"1,some name\n" * 300_000 + b'2,"never closed\n\x00\xff', "long.csv")
    validation = wb.validate(flow("{name: t, kind: source, path: long.csv}"))
    assert (validation.columns("t"), validation.steps["t"].work.notes) == (["id", "name"], [])


def test_a_fix_follows_a_rename_above():
    steps = "{kind: rename, columns: {amount: total}}", check(), "{name: f, kind: filter, where: amount > 1}"
    workflow = load_workflow(flow(T, *steps))
    for name in ("checked", "f"):
        (problem,) = wb.validate(workflow).problems[:1]
        workflow = editing.changed(workflow, name, problem.fixes[0].changes)
    assert rows(workflow, "f") == ["id,total", "1,5", "3,7"]


def test_disabled_steps():
    assert (
        rows(flow(T, "{kind: filter, where: nonsense(, disabled: true}", "{name: it, kind: sort, by: [id]}"))[2]
        == "2,-1"
    )
    off = flow("{name: t, kind: source, path: none.csv, disabled: true}", "{name: w, kind: write, path: o.csv}")
    assert problems(off) == [("w", "warning")]
    assert ([step["status"] for step in wb.run(off).steps], files()) == (["off", "off"], ["t.csv"])


def test_edits_keep_the_wiring(banks):
    def inputs(workflow):
        return {node.name: str(node.input) for node in wb.validate(workflow).graph.nodes}

    longer, name = editing.added(banks, {"kind": "sort", "by": ["Id"]}, "routed.clean", between=True)
    assert inputs(longer) == inputs(banks) | {"sort": "routed.clean", "save_clean": "sort"}
    assert editing.deleted(longer, name).text() == editing.changed(banks, "banks", {}).text()
    beside, name = editing.added(banks, {"kind": "union"}, "renamed")
    joined = editing.connected(beside, "cased", name, as_other=True)
    assert (inputs(joined), problems(joined)) == (inputs(banks) | {"union": "renamed"}, [])
    assert editing.renamed(joined, "cased", "titled").step("union")["others"] == ["titled"]
    assert inputs(editing.renamed(banks, "routed", "r"))["save_clean"] == "r.clean"
    assert inputs(editing.changed(banks, "routed", {"otherwise": "good"}))["save_clean"] == "routed.good"
    assert inputs(editing.deleted(banks, "routed"))["save_rejected"] == "checked"
    assert problems(editing.deleted(banks, "banks")) == [("renamed", "error")]


@pytest.mark.parametrize(
    ("step", "code"),
    [
        (check() | {"fail_flow": True}, 2),
        (check(severity="fatal"), 3),
        (check(expression="1 / (SELECT id FROM this) > 0"), 4),
    ],
)
def test_a_stopped_run_writes_nothing(step, code, cli):
    Path("first.csv").write_text("old")
    name = saved(flow(T, "{kind: write, path: first.csv}", "{kind: save_mv, view: a.b}", step))
    before, run = files(), cli("run", name, "--json")
    assert (run.code, run.json["status"], run.json["outputs"]) == (code, "Failed", [])
    assert (files(), Path("first.csv").read_text()) == (before, "old")


@pytest.mark.parametrize("failing", ["new/last.csv", "second.csv"])
def test_outputs_are_published_together_or_not_at_all(failing, home, monkeypatch):
    Path("first.csv").write_text("old"), Path("second.csv").write_text("old")
    writes = (f"{{kind: write, path: {name}}}" for name in ("first.csv", "second.csv", "new/last.csv"))
    workflow, move = flow(T, "{kind: save_mv, view: a.b}", *writes), Path.replace

    def refusing(path, target):
        if Path(target) == Path(failing).resolve():
            raise PermissionError(13, "")
        return move(path, target)

    monkeypatch.setattr(Path, "replace", refusing)
    before = [name for name in files() if Path(name).is_file()]
    with pytest.raises(wb.RunError, match="Cannot write"):
        wb.run(workflow, workspace=home)
    assert [name for name in files() if Path(name).is_file()] == before
    assert (Path("first.csv").read_text(), Path("second.csv").read_text(), home.has("a.b")) == ("old", "old", False)


@pytest.mark.parametrize(("leave_out", "ids"), [(False, "123"), (True, "13")])
def test_the_two_switches_are_separate(leave_out, ids):
    write = {"kind": "write", "path": "o.csv", "leave_out_failing": leave_out, "failing_to": "bad.csv"}
    run = wb.run(flow(T, check(message="{amount} is too low"), write, violations_column="Incorta_DQ_Violations"))
    assert "".join(row["id"] for row in csv_rows("o.csv")) == ids
    assert csv_rows("bad.csv") == [
        {
            "Incorta_DQ_Violations": "1",
            "DQ_Rule_IDs": "positive",
            "DQ_Reasons": "positive: -1 is too low",
            "id": "2",
            "amount": "-1",
        }
    ]
    assert [output["rows"] for output in run.outputs] == [len(ids), 1]


def test_rows_are_written_without_their_flags():
    wb.run(flow(T, check(), "{kind: write, path: o.xlsx, leave_out_failing: true, flags: false}"))
    assert typed(wb.read("o.xlsx")) == {"id": ["1", "3"], "amount": ["5", "7"]}


def test_the_violations_column_has_its_new_name_everywhere(home):
    outputs = "{kind: write, path: o.xlsx}", "{kind: write, path: o.parquet}", "{kind: save_mv, view: a.b}"
    wb.run(flow(T, check(), "{kind: filter, where: Bad > 0}", *outputs, violations_column="Bad"), workspace=home)
    assert [cell.value for cell in openpyxl.load_workbook("o.xlsx")["Data"]["A"]] == ["Bad", 1]
    assert wb.read("o.parquet").names == home.table("a.b").names == ["Bad", "DQ_Rule_IDs", "id", "amount"]


@pytest.mark.parametrize("value", ["x' OR '1' = '1", "\\", 'a" OR true --', "*/ \n", "007"])
@pytest.mark.parametrize("use", ["${who}", "'${who}'", '"${who}"', "r'${who}'"])
def test_a_parameter_is_only_ever_a_value(use, value):
    step = {"name": "it", "kind": "formula", "columns": {"got": f"{use} /* ${{who}} */"}}
    assert (
        typed(wb.preview(flow(T, step, parameters={"who": ""}), "it", parameters={"who": value}).table)["got"][0]
        == value
    )


def test_configurations(cli):
    steps = (
        "{kind: filter, where: 'amount > ${least}'}",
        "{kind: write, path: 'o_${least}.csv'}",
        "{kind: save_mv, view: a.b}",
    )
    nightly = {"target": "out", "schema": "prod", "engine": "duckdb", "parameters": {"least": 6}}
    name = saved(flow(T, *steps, parameters={"least": 0}, configurations={"nightly": nightly}))
    assert cli("validate", name).code == 0
    assert not Path("workbench-home").exists()
    assert [cli("run", name, *more).code for more in ([], ["--config", "Nightly"], ["--set", "least=-5"])] == [0, 0, 0]
    assert [len(csv_rows(path)) for path in ("o_0.csv", "out/o_6.csv", "o_-5.csv")] == [2, 1, 3]
    assert wb.Workspace().tables() == ["a.b", "prod.b"]
    assert wb.Workspace().table("a.b").names == ["id", "amount"]
    assert "Did you mean nightly" in cli("run", name, "--config", "nighty").err
    assert "is a number" in cli("run", name, "--set", "least=1,000").err
    assert "no parameter most" in cli("run", name, "--set", "most=1").err
    assert "no connection other" in said(flow(T, configurations={"x": {"engine": "other"}}))


def test_a_step_that_feeds_several_is_worked_out_once(monkeypatch):
    asked, stream = [], duck.stream
    monkeypatch.setattr(duck, "stream", lambda query, *more: asked.append(query.text) or stream(query, *more))
    writes = (f"{{kind: write, input: f, path: {name}.csv}}" for name in "abc")
    wb.run(flow(T, "{name: f, kind: formula, columns: {x: 'md5(id)'}}", *writes))
    assert sum("md5" in text for text in asked) == 1


def test_a_saved_view_has_its_rule_csv_and_is_refreshed_by_its_workflow(home):
    name = saved(flow(T, check(), "{kind: rename, columns: {amount: total}}", "{kind: save_mv, view: marts.t}"))
    wb.run(name, workspace=home)
    assert home.rule_csv("marts.t") == home.folder / "Data" / "Rules" / "trial" / "marts.t.csv"
    assert "amount > 0" in csv_rows(home.rule_csv("marts.t"))[0].values()
    assert (home.view_result("marts.t").cells().values.tolist(), home.stale("marts.t")) == (
        [[2, "total", "positive"]],
        [],
    )
    Path("t.csv").write_text("id,amount\n9,-9\n")
    assert home.stale("marts.t") == ["t.csv has changed"]
    assert typed(home.refresh_view("marts.t"))["total"] == ["-9"]
    assert "a view of the workflow trial" in said(
        flow(T, "{kind: save_mv, view: marts.t}", name="other"), workspace=home
    )
    assert "an imported table" in said(flow(T, "{kind: save_mv, view: sales.orders}"), workspace=home)


def test_an_incremental_view(home):
    save = "{kind: save_mv, view: a.b, mode: incremental, watermark: day, key: [id]}"
    for text in ("1,2026-01-01,-5\n2,2026-01-02,-1\n", "1,2026-01-01,99\n2,2026-01-03,4\n3,2026-01-02,-7\n4,,1\n"):
        for _ in range(2):
            wb.run(flow(f"t: id,day,amount\n{text}", check(), save), workspace=home)
    view = typed(home.table("a.b"))
    assert (view["id"], view["amount"], view["DQ_Violations"]) == (list("1324"), ["-5", "-7", "4", "1"], list("1100"))


def test_an_incremental_view_takes_late_rows_and_keeps_its_types_on_a_quiet_day(home):
    save = "{kind: save_mv, view: a.b, mode: incremental, watermark: day, key: [id], leave_out_failing: true}"
    for text in ("1,2026-01-01,-5\n2,2026-01-02,1\n", "", "1,2026-01-01,5\n", "3,,\n"):
        wb.run(flow(f"t: id,day,amount\n{text}", check(allow_empty=True), save), workspace=home)
    view = home.table("a.b")
    assert (typed(view)["id"], [column.label for column in view.columns[2:]]) == (
        list("213"),
        ["integer", "date", "integer"],
    )


def test_a_comma_never_cuts_a_setting_short(file):
    file("steps:\n- {kind: source, path: t.csv}\n- {kind: select, columns: id, amount}", "w.yaml")
    assert "line 3: amount has no value" in said("w.yaml")


def test_a_view_from_the_grid_is_a_three_step_workflow(home):
    before = typed(home.save_view(home.check("sales.orders"), "sales.checked"))
    assert [step["kind"] for step in home.workflows.read("checked").steps] == ["source", "data_quality", "save_mv"]
    wb.run("checked", workspace=home)
    assert (typed(home.table("sales.checked")), home.stale("sales.checked")) == (before, [])
    home.delete_rule("sales.orders", home.rules("sales.orders")[0].id)
    assert home.stale("sales.checked") == ["the rules of sales.orders have changed"]
    assert home.workflows.names() == ["checked"]


def test_saving_keeps_a_broken_workflow_gives_ids_and_sees_conflicts(home, banks):
    first = home.workflows.add(BANKS)
    assert problems("banks", workspace=home) == []
    rules = [{"expression": "Id > 0"}, *first.step("checked")["rules"]]
    second = home.workflows.save(
        editing.changed(editing.deleted(first, "renamed"), "checked", {"rules": rules}), over=first
    )
    assert home.workflows.read("BANKS").text() == second.text()
    assert second.step("checked")["rules"][0]["id"] not in ["", *(rule.id for rule in home.rules("sales.orders"))]
    with pytest.raises(wb.ConflictError):
        home.workflows.save(first, over=first)
    with pytest.raises(wb.WorkspaceError):
        home.workflows.add(BANKS, "../outside")


def test_history_cancelling_and_overlap(home):
    waits = "import time, os\nopen('started', 'w').close()\nwhile not os.path.exists('go'): time.sleep(0.01)"
    home.workflows.add(saved(flow(T, {"kind": "python", "code": waits}, "{kind: write, path: o.csv}")))
    job, ended = Job(), []

    def run():
        with pytest.raises(wb.RunError) as error:
            job.run(lambda: wb.run("trial", workspace=home, trust=True))
        ended.append(error.value.run)

    (thread := threading.Thread(target=run)).start()
    try:
        while thread.is_alive() and not Path("started").exists():
            time.sleep(0.01)
        assert (home.workflows.runs("trial")[0].status, job.label, job.fraction) == ("In Progress", "python", 0.25)
        with pytest.raises(wb.FlowError, match="has been running"):
            wb.run("trial", workspace=home, trust=True)
        job.cancel()
    finally:
        Path("go").touch()
        thread.join()
    assert (ended[0].message, Path("o.csv").exists()) == ("Cancelled. Nothing was changed.", False)
    wb.run("trial", workspace=home, trust=True)
    assert [run.status for run in home.workflows.runs("trial")] == ["Completed", "Failed"]


def test_the_sample_workflow(cli):
    load_samples(home := wb.Workspace())
    assert cli("run", "clean orders").code == 2
    assert (
        home.table("marts.good_orders").rows + home.table("marts.bad_orders").rows == home.table("samples.orders").rows
    )
    assert home.view_result("marts.bad_orders").row_score == 0
    assert "Completed" in cli("workflows").out


@pytest.mark.parametrize("memory", [400_000_000, 100_000])
@slow
def test_a_large_table_keeps_its_rows_together_through_tags_lookups_and_routes(monkeypatch, memory):
    monkeypatch.setattr(spool, "MEMORY_BYTES", memory)
    n = np.arange(600_000)
    pq.write_table(pa.table({"n": n, "shop": n % 7}), "large.parquet", row_group_size=50_000)
    workflow = flow(
        "shops: shop,town\n" + "\n".join(f"{shop},t{shop}" for shop in range(6)),
        "{kind: source, path: large.parquet}",
        "{kind: formula, columns: {twice: n * 2}}",
        "{kind: assert, rules: [{id: thirds, expression: n % 3 > 0, message: '{twice}'}]}",
        "{kind: filter, where: n % 5 > 0}",
        "{kind: join, other: shops, keys: [shop]}",
        "{kind: assert, rules: [{id: known, expression: town IS NOT NULL}]}",
        "{kind: write, path: good.parquet, leave_out_failing: true, failing_to: bad.parquet}",
    )
    wb.run(workflow)
    good, bad = (pq.read_table(f"{name}.parquet").to_pydict() for name in ("good", "bad"))
    fails = (n % 3 == 0) | (n % 7 == 6)
    assert (good["n"], bad["n"]) == (n[(n % 5 > 0) & ~fails].tolist(), n[(n % 5 > 0) & fails].tolist())
    assert good["town"] == [f"t{number % 7}" for number in good["n"]]
    assert bad["DQ_Rule_IDs"] == [["thirds"] * (k % 3 == 0) + ["known"] * (k % 7 == 6) for k in bad["n"]]
    assert all(
        said.startswith(f"thirds: {2 * k}") for k, said in zip(bad["n"], bad["DQ_Reasons"], strict=True) if not k % 3
    )
