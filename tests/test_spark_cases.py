"""The cases of the rule kinds, the steps and Spark SQL itself give on a real Spark what they give on this machine."""

import json
from inspect import signature
from pathlib import Path

import pytest
import test_cleansing
import test_kinds
import test_steps
from helpers import EVERY_CASE, ROOT, rule, slow, some_of, typed
from test_kinds import ROW_CASES, TABLE_CASES, given  # noqa: F401
from test_spark_sql import SPARK, differences, same

import workbench as wb

KIND_CASES = ROW_CASES + TABLE_CASES


@pytest.fixture
def spark(servers):
    return servers.spark


def facts(result):
    """Everything that a result says, row for row."""
    here = result.here()
    said = result.to_dict() | {"checked_at": None}
    return said.pop("rules"), typed(here.table), said, here.messages().to_numpy().tolist()


@pytest.mark.parametrize(
    "case",
    KIND_CASES if EVERY_CASE else some_of({case[0]: case for case in KIND_CASES}.values(), 6),
    ids=lambda case: case[0],
)
def test_rule_kinds(given, spark, case):  # noqa: F811
    data, rule, others = given(*case[:3])
    assert facts(wb.check(data, [rule], others, engine=spark)) == facts(wb.check(data, [rule], others))


def test_formats(spark):
    cells = [cell for good, bad in test_kinds.GOOD_AND_BAD.values() for cell in (*good, *bad)]
    Path("cells.json").write_text(json.dumps([{"x": cell} for cell in cells]))
    rules = [{"kind": "format", "column": "x", "format": name} for name in test_kinds.GOOD_AND_BAD]
    there, here = (wb.check("cells.json", rules, engine=engine).here() for engine in (spark, None))
    for ours, theirs in zip(there.outcomes, here.outcomes, strict=True):
        assert (ours.message, [cells[row] for row in ours.failing ^ theirs.failing]) == ("", []), ours.rule.format


@pytest.mark.parametrize("name", ["orders", "customers", "products"])
def test_the_samples(spark, name):
    samples = ROOT / "sample_data"
    asked = samples / f"{name}.csv", samples / f"{name}.rules.yaml", {"customers": samples / "customers.csv"}
    assert facts(wb.check(*asked, engine=spark)) == facts(wb.check(*asked))


@slow
def test_groups_where_windows_queries_and_partitions(spark, table):
    data = table("g,n,day\na,1,2026-01-01\na,2,2026-01-01\nb,5,junk\n,many,\nb,5,2026-01-02\n")
    rules = [
        rule("n > 1", group_by=["g"], message="{n} in {g}"),
        {"kind": "unique", "columns": ["n"], "where": "g = 'b' OR n > 1"},
        {"kind": "reconciles", "column": "n", "table": "t", "group_by": ["g"]},
        {"kind": "row_count", "min": 2, "group_by": ["g"], "where": "n > 1"},
        {"kind": "query", "category": "Validity", "query": "SELECT g, n FROM this WHERE n = 5", "key": ["g", "n"]},
        rule("n > 0", check_type="partitioned", partition_by="day"),
    ]
    asked = data, rules, {"t": table("g,n\na,3\nb,4\nc,1\n")}
    there, here = wb.check(*asked, engine=spark), wb.check(*asked)
    assert here.complete and facts(there) == facts(here) and there.scores("g").equals(here.scores("g"))


GIVE_NO_ROWS = ("test_python_runs_only_when_trusted",)


def cases_of(*modules):
    """Each case of each test that looks only at what steps give, with the test."""
    for test in (test for module in modules for name, test in vars(module).items() if name.startswith("test_")):
        marks = [mark.args for mark in getattr(test, "pytestmark", ()) if mark.name == "parametrize"]
        names, cases = marks[0] if marks else ((), [()])
        for number, case in enumerate(cases if test.__name__ not in GIVE_NO_ROWS else ()):
            named = {names: case} if isinstance(names, str) else dict(zip(names, case, strict=True))
            if "predicts" in test.__name__ and not named["kind"].reshapes:
                continue  # its own cases run there, and tags only pass through it
            yield pytest.param(test, named, id=f"{test.__name__[5:]}-{number}")


@pytest.mark.parametrize(("test", "case"), some_of(cases_of(test_steps, test_cleansing), 26))
def test_steps_of_every_kind(spark, monkeypatch, request, test, case):
    preview, seen = wb.preview, set()

    def on_both(workflow, step, **options):
        here = preview(workflow, step, **options)
        if (key := json.dumps([workflow, step], default=str)) not in seen:
            seen.add(key)
            try:
                assert facts(preview(workflow, step, engine=spark, **options)) == facts(here)
            except wb.FlowError as error:
                assert str(error).partition(" cannot run on Spark")[0].rpartition(": ")[2] in NOT_ON_SPARK, error
        return here

    monkeypatch.setattr(wb, "preview", on_both)
    test(**{name: case[name] if name in case else request.getfixturevalue(name) for name in signature(test).parameters})


NOT_ON_SPARK = ("Match and group", "Fuzzy join", "Verify and geocode address")


def test_expressions_give_sparks_own_answers(spark):
    """Through the typed tree, and under a cluster's other settings. Those that DuckDB refuses are among them."""
    rows = wb.read(SPARK / "rows.parquet", engine=spark)
    cases = [json.loads(line) for line in (SPARK / "cases.jsonl").read_text(encoding="utf-8").splitlines()]
    batches = some_of((cases[start : start + 20] for start in range(0, len(cases), 20)), 2)

    def wrong(some):
        """Many to a query, since each takes a while."""
        try:
            listed = ", ".join(f"{case['expr']} AS v{n}" for n, case in enumerate(some))
            found = wb.sql(f"SELECT {listed} FROM t ORDER BY row_id", t=rows).to_arrow().columns
        except wb.SqlError as error:
            return wrong(some[::2]) | wrong(some[1::2]) if some[1:] else {some[0]["expr"]: f"Refused: {error}"}
        pairs = (
            (case, zip(ours.to_pylist(), case["expected"], strict=True)) for case, ours in zip(some, found, strict=True)
        )
        return {case["expr"]: odd[:2] for case, both in pairs if (odd := [pair for pair in both if not same(*pair)])}

    found = {text: what for some in batches for text, what in wrong(some).items()}
    assert {text: what for text, what in found.items() if not isinstance(what, str)} == {}
    assert len(found) <= 0.02 * sum(map(len, batches)), found


@slow
def test_queries_give_sparks_own_answers(spark):
    rows, wrong, refused = wb.read(SPARK / "rows.parquet", engine=spark), {}, {}
    for case in (cases := list(map(json.loads, (SPARK / "queries.jsonl").read_text(encoding="utf-8").splitlines()))):
        try:
            wrong |= {case["query"]: found[:2]} if (found := differences(case, rows)) else {}
        except wb.SqlError as error:
            refused[case["query"]] = str(error)
    assert wrong == {}
    assert len(refused) <= 0.12 * len(cases), refused
