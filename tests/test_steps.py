"""Each kind of step: rows in, rows out."""

import shutil

import pytest
import yaml
from flowing import flow, rows, said, saved, tags
from helpers import ROOT

import workbench as wb
from workbench.core import specs
from workbench.flows.graph import Graph  # noqa: F401 (it registers the kinds)
from workbench.flows.step import STEPS, Step
from workbench.ui import forms
from workbench.ui.workflows.inputs import step_input

PEOPLE = "t: id,name,amount\n1,ann lee,5\n2,BOB,oops\n3,,7.5\n4,Di,\n5,Ed,1\n6,Flo,2\n"
SHOPS = "shops: id,name,city\n1,North,Oslo\n1,Nord,Bergen\n3,West,Leeds\n9,East,Riga\n,None,Nowhere\n"
NAMED = "{name: checked, kind: assert, input: t, rules: [{id: named, kind: not_blank, columns: [name]}]}"


@pytest.mark.parametrize("kind", STEPS.values(), ids=STEPS)
def test_every_kind_round_trips_has_a_form_and_predicts_its_columns(kind, tmp_path, samples):
    spec = {"kind": kind.kind} | yaml.safe_load(kind.example)
    step, problems = Step.drafted(spec)
    assert problems == []
    assert Step.drafted(specs.loads(specs.dumps(step.spec()), "step"))[0].spec() == step.spec()
    assert kind.help() and kind.title and kind.family and all(field.doc for field in kind.fields().values())
    inputs = {
        name: step_input(field, getattr(step, name), forms.Offers(), [], print)
        for name, field in kind.fields().items()
        if name != "rules"  # they have the form of rules
    }
    from_form, problems = Step.drafted(
        {"kind": kind.kind, "rules": spec.get("rules")} | {name: given.value() for name, given in inputs.items()}
    )
    assert (problems, from_form.spec()) == ([], step.spec())

    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")
    home = wb.Workspace(shutil.copytree(samples, "home"))
    sources = [{"name": n, "kind": "source", "table": f"samples.{n}"} for n in ("customers", "products", "orders")]
    tagging = "{kind: assert, rules: [{id: priced, expression: unit_price > 10}]}"
    for above in ([], [tagging]):
        workflow = flow(*sources, *above, {"name": "it"} | spec)
        validation = wb.validate(workflow, workspace=home)
        assert validation.errors == []
        for branch, predicted in validation.steps["it"].made.items():
            real = wb.preview(workflow, f"it.{branch}".rstrip("."), workspace=home, trust=True).table
            assert real.rows
            assert [(c.name, c.label) for c in predicted.own.columns] == [(c.name, c.label) for c in real.columns]
        assert validation.steps["it"].made
        assert wb.run(workflow, workspace=home, trust=True).status == "Completed"


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("kind: select, columns: [AMOUNT, id]", "amount,id 5,1 oops,2 7.5,3 ,4 1,5 2,6"),
        ("kind: select, columns: [name], mode: drop", "id,amount 1,5 2,oops 3,7.5 4, 5,1 6,2"),
        ("kind: filter, where: amount > 4", "id,name,amount 1,ann_lee,5 3,,7.5"),
        ("kind: filter, where: amount < 6, drop: true", "id,name,amount 2,BOB,oops 3,,7.5 4,Di,"),
        ("kind: aggregate, aggregates: {n: count(*), most: max(id)}", "n,most 6,6"),
    ],
)
def test_rows_and_columns(step, expected):
    assert [line.replace(" ", "_") for line in rows(flow(PEOPLE, f"{{name: it, {step}}}"))] == expected.split()


def column(workflow, name, step="it"):
    return wb.preview(workflow, step).table.as_typed()[name].to_pylist()


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("kind: case, to: title", ["Ann Lee", "Bob", None]),
        ("kind: case, to: upper", ["ANN LEE", "BOB", None]),
        ("kind: replace, search: ' ', replacement: '$\\'", ["ann$\\lee", "BOB", None]),
        ("kind: replace, search: b, replacement: '$1', ignore_case: true", ["ann lee", "$1O$1", None]),
        ("kind: replace, search: bob, match: whole, ignore_case: true", ["ann lee", None, None]),
        ("kind: replace, search: '(\\w+) (\\w+)', replacement: '$2, $1', match: regex", ["lee, ann", "BOB", None]),
    ],
)
def test_text(step, expected):
    assert column(flow(PEOPLE, f"{{name: it, columns: [name], {step}}}"), "name")[:3] == expected


@pytest.mark.parametrize("target", ["t.csv", "t.parquet"])
def test_a_column_keeps_its_type_when_its_text_is_changed(target, file):
    wb.run(
        flow(
            "eu: p;d\n1.234,50;25/04/2026\nn/a;n/a\n3,5;26/04/2026\n2;27/04/2026\n", f"{{kind: write, path: {target}}}"
        )
    )
    steps = (
        f"{{kind: source, path: {target}}}",
        "{kind: replace, columns: [p, d], search: n/a}",
        "{kind: case, columns: [p], to: upper}",
    )
    sums = "{name: it, kind: aggregate, aggregates: {p: sum(p), d: max(d), blank: count_if(p IS NULL)}}"
    assert rows(flow(*steps, sums))[1] == "1240.00,2026-04-27,1"


def test_a_timestamp_becomes_its_day():
    workflow = flow("t: at\n2026-01-01 23:30:00\n", "{name: it, kind: change_type, columns: [at], to: date}")
    assert rows(workflow) == ["at", "2026-01-01"]


def test_sql_keeps_the_tags_of_every_input():
    theirs = "{name: c, kind: assert, input: shops, rules: [{id: west, expression: name <> 'North'}]}"
    query = "{name: it, kind: sql, inputs: {c: c}, query: SELECT * FROM input JOIN c USING (id)}"
    workflow = flow(SHOPS, PEOPLE, theirs, NAMED, query)
    assert (tags(workflow), rows(workflow)[0]) == ({"named": [3], "west": [1]}, "id,name,amount,name_2,city")


def test_python_leaves_an_undecided_column_undecided():
    steps = "t: d\n03/04/2026\n", "{kind: python, code: pass}", "{kind: formula, columns: {m: month(d)}}"
    with pytest.raises(wb.RunError, match="date_format"):
        wb.run(flow(*steps), trust=True)


def test_renames_may_swap_but_not_clash():
    assert rows(flow(PEOPLE, "{name: it, kind: rename, columns: {id: name, name: id}}"))[:2] == [
        "name,id,amount",
        "1,ann lee,5",
    ]
    assert "two columns named" in said(flow(PEOPLE, "{kind: rename, columns: {id: NAME}}"))


def test_formulas_see_those_above_them_and_never_make_a_blank_of_an_unreadable_cell():
    workflow = flow(PEOPLE, "{name: it, kind: formula, columns: {id: id * 10, next: id + 1, twice: amount * 2}}")
    assert column(workflow, "next")[:2] == ["11", "21"]
    assert column(workflow, "twice")[:4] == ["10.0", "oops", "15.0", None]


def test_sort():
    by = "{{name: it, kind: sort, by: [amount], descending: [amount], blanks: {}}}".format
    assert column(flow(PEOPLE, by("last")), "id") == list("316524")
    assert column(flow(PEOPLE, by("first")), "id") == list("243165")


def test_change_type_reports_and_keeps_what_does_not_convert():
    source = "t: day,code\n03/04/2026,007\nsoon,x\n"
    dated = "{name: it, kind: change_type, columns: [day], to: date, date_format: dd/MM/yyyy}"
    assert column(flow(source, dated), "day") == ["2026-04-03", "soon"]
    assert wb.run(flow(source, dated)).notes[-1] == "it: 1 cell of day did not convert, kept as typed."
    assert column(flow(source, "{name: it, kind: change_type, columns: [code], to: integer}"), "code") == ["7", "x"]
    with pytest.raises(wb.RunError, match="Set date_format"):
        wb.run(flow(source, "{kind: change_type, columns: [day], to: date}"))
    with pytest.raises(wb.RunError, match="did not convert"):
        wb.run(flow(source, dated.replace("}", ", strict: true}")))


def test_samples_are_seeded_and_in_order():
    source = "t: id\n" + "".join(f"{n}\n" for n in range(200))
    drawn = [column(flow(source, f"{{name: it, kind: sample, {how}}}"), "id") for how in
             ("share: 10%, seed: 1", "count: 20, seed: 1", "count: 20, seed: 2", "count: 999")]  # fmt: skip
    assert drawn[0] == drawn[1] == sorted(drawn[0], key=int) != drawn[2]
    assert list(map(len, drawn)) == [20, 20, 20, 200]


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ("branches: {a: amount > 4, b: amount > 1}", {"a": "13", "b": "6", "rest": "245"}),
        ("branches: {a: amount > 4, b: amount > 1}, match: all", {"a": "13", "b": "136", "rest": "245"}),
    ],
)
def test_split_loses_no_row(how, expected):
    workflow = flow(PEOPLE, f"{{name: it, kind: split, {how}}}")
    assert {name: "".join(column(workflow, "id", f"it.{name}")) for name in expected} == expected
    assert wb.run(workflow).steps[1]["branches"] == {name: len(ids) for name, ids in expected.items()}


def test_split_by_ratio():
    workflow = flow(PEOPLE, "{name: it, kind: split, ratios: {a: 2, b: 1}}")
    first, second = (column(workflow, "id", name) for name in ("it.a", "it.b"))
    assert (len(first), sorted(first + second)) == (4, list("123456"))


@pytest.mark.parametrize(
    ("kind", "ids"),
    [
        ("left", "1123456"),
        ("inner", "113"),
        ("right", "1139-"),
        ("full", "11234569-"),
        ("semi", "13"),
        ("anti", "2456"),
    ],
)
def test_joins(kind, ids):
    workflow = flow(SHOPS, PEOPLE, f"{{name: it, kind: join, other: shops, keys: [id], type: {kind}}}")
    assert sorted(cell or "-" for cell in column(workflow, "id")) == sorted(ids)
    assert rows(workflow)[0] == "id,name,amount" + ",name_shops,city" * (kind not in ("semi", "anti"))


def test_a_join_reports_unmatched_and_multiplied_rows():
    assert wb.run(flow(SHOPS, PEOPLE, "{name: it, kind: join, other: shops, keys: [id]}")).notes[-3:] == [
        "it: 4 rows found no match in shops: kept.",
        "it: 1 row matched several in shops, and so came out more than once.",
        "it: 2 rows of shops found no match: left out.",
    ]
    assert len(rows(flow(SHOPS, PEOPLE, "{name: it, kind: join, other: shops, type: cross}"))) == 31


def test_fuzzy_join():
    sources = "towns: town,land\nMalmö,SE\nLeeds,GB\nLeids,NL\n", "t: id,town\n1,MALMO\n2,Leedz\n3,Paris\n4,\n"
    assert rows(flow(*sources, "{name: it, kind: fuzzy_join, other: towns, column: town}")) == [
        "id,town,town_towns,land,match_score", "1,MALMO,Malmö,SE,100.0", "2,Leedz,Leeds,GB,80.0", "3,Paris,,,", "4,,,,",
    ]  # fmt: skip
    strict = "{name: it, kind: fuzzy_join, other: towns, column: town, threshold: 81, unmatched: drop}"
    assert column(flow(*sources, strict), "id") == ["1"]


def test_union():
    sources = "a: x,y\n1,p\n", "b: Y,x,z\np,1,\nq,2,k\n"
    assert rows(flow(*sources, "{name: it, kind: union, input: a, others: [b]}")) == ["x,y,z", "1,p,", "1,p,", "2,q,k"]
    assert len(rows(flow(*sources, "{name: it, kind: union, input: a, others: [b], distinct: true}"))) == 3
    assert "each input needs 2 columns" in said(flow(*sources, "{kind: union, input: a, others: [b], by: position}"))
    assert rows(flow(sources[0], "c: k,l\nno,r\n", "{name: it, kind: union, input: a, others: [c], by: position}")) == [
        "x,y", "1,p", "no,r",
    ]  # fmt: skip


def test_unpivot():
    workflow = flow("t: id,jan,feb\n1,5,\n2,6,7\n", "{name: it, kind: unpivot, keep: [id], drop_blanks: true}")
    assert rows(workflow) == ["id,name,value", "1,jan,5", "2,jan,6", "2,feb,7"]


def test_sql_reads_named_inputs_and_no_file():
    query = "SELECT s.city FROM input JOIN s USING (id) ORDER BY 1"
    step = {"name": "it", "kind": "sql", "inputs": {"s": "shops"}, "query": query}
    assert rows(flow(SHOPS, PEOPLE, step)) == ["city", "Bergen", "Leeds", "Oslo"]
    assert said(flow(SHOPS, PEOPLE, step | {"query": "SELECT * FROM read_csv('t.csv')"}))


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("kind: sort, by: [id], descending: [id]", [4]),
        ("kind: select, columns: [id]", [3]),
        ("kind: filter, rule_ids: NAMED", [1]),
        ("kind: join, other: shops, keys: [id], type: inner", [3]),
        ("kind: join, input: shops, other: checked, keys: [id], type: inner", [3]),
        ("kind: union, others: [checked], distinct: true", [3]),
        ("kind: union, input: t, others: [checked]", [9]),
        ("kind: unpivot, keep: [id]", [5, 6]),
        ("kind: sql, query: SELECT * FROM input WHERE id > 1", [2]),
        ("kind: python, code: 'df = df[df.id > 2].drop_duplicates()'", [1]),
    ],
)
def test_tags_flow_on(step, expected):
    assert tags(flow(SHOPS, PEOPLE, NAMED, f"{{name: it, {step}}}"), trust=True) == {"named": expected}


def test_tags_add_up_and_later_expressions_ask_for_them():
    more = [
        {"id": "small", "expression": "amount < 6", "message": "{amount} is {amount - 5} too much"},
        {"id": "shop", "kind": "exists", "columns": ["id"], "table": "shops", "where": "id < 4"},
    ]
    asked = {
        "any": "isError()",
        "one": "hasError('small')",
        "why": "assertErrorMessages()['small']",
        "n": "DQ_Violations",
    }
    steps = {"kind": "assert", "rules": more}, {"name": "it", "kind": "formula", "columns": asked}
    workflow = flow(SHOPS, PEOPLE, NAMED, *steps)
    assert tags(workflow) == {"named": [3], "small": [2, 3], "shop": [2]}
    assert rows(workflow)[1::2] == [
        "1,ann lee,5,false,false,,0",
        "3,,7.5,true,true,7.5 is 2.5 too much,2",
        "5,Ed,1,false,false,,0",
    ]


def test_a_renamed_column_keeps_its_highlight():
    result = wb.preview(flow(PEOPLE, NAMED, "{name: it, kind: rename, columns: {name: who}}"), "it")
    assert result.cells().values.tolist() == [[3, "who", "named"]]


def test_data_quality_and_sources_use_the_workspace(home):
    own = home.check("sales.orders").failing_by_rule
    expected = {name: [row + 1 for row in failing] for name, failing in own.items()}
    assert tags(flow("{name: it, kind: data_quality, table: sales.orders}"), workspace=home) == expected
    by_input = flow("{kind: source, table: sales.orders}", "{name: it, kind: data_quality, rules_of: sales.orders}")
    assert tags(by_input, workspace=home) == expected
    query = "SELECT count(*) AS orders FROM this"
    home.add_rules("sales.orders", [{"id": "tally", "kind": "query", "category": "Accuracy", "query": query}])
    assert rows(flow("{name: it, kind: source, table: sales.orders, rule: tally}"), workspace=home) == ["orders", "6"]


def test_a_rules_file_gives_the_verdict_that_it_gives_in_a_check(file):
    rule = "{id: spring, category: Validity, expression: month(day) = 4}"
    file(f"read: {{date_format: dd/MM/yyyy}}\nrules: [{rule}]", "rules.yaml")
    steps = "t: id,day\n1,03/04/2026\n2,04/03/2026\n", "{kind: sort, by: [id]}"
    assert tags(flow(*steps, "{name: it, kind: data_quality, rules_file: rules.yaml}")) == {"spring": [2]}


def test_python_runs_only_when_trusted(cli, tmp_path):
    code = "open('ran', 'w').close()\ndf['twice'] = df.id * int(parameters['by'])"
    steps = {"name": "it", "kind": "python", "code": code}, "{kind: select, columns: [twice]}"
    name = saved(workflow := flow(PEOPLE, *steps, "{kind: write, path: out.csv}", parameters={"by": 2}))
    assert cli("validate", name).code == 1
    with pytest.raises(wb.FlowError, match="trust"):
        wb.preview(workflow, "it")
    assert cli("run", name).code == 4
    assert not (tmp_path / "ran").exists()
    assert cli("run", name, "--trust").code == 0
    assert (tmp_path / "out.csv").read_text("utf-8-sig").split()[:3] == ["twice", "2", "4"]
    (home := wb.Workspace("home")).workflows.trust(code)
    assert wb.run(name, workspace=home).status == "Completed"
    shutil.copytree("home", "copy")
    assert not wb.Workspace("copy").workflows.trusts(code)
    assert not home.workflows.trusts(code + " ")
    with pytest.raises(wb.RunError, match="KeyError on line 2"):
        wb.run(flow(PEOPLE, {"kind": "python", "code": "x = 1\ndf['none']"}), trust=True)
