"""What a rule means: the four outcomes, unreadable cells, and statuses."""

from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import EXAMPLES, counts, failing, outcome, rule

import workbench as wb
from workbench.engines import duck
from workbench.rules import passes

STOCK = "id,qty,tax,status\n1,5,1,new\n2,-2,1,paid\n3,several,,paid\n4,,1,new\n5,7,0,\n"


def test_the_example_gives_the_counts_in_its_comments():
    result = wb.check(
        EXAMPLES / "orders.csv", EXAMPLES / "orders.rules.yaml", {"customers": EXAMPLES / "customers.csv"}
    )
    assert result.summary()[["id", "status", "passed", "failed", "blank", "filtered"]].values.tolist() == [
        ["R1", "error", 3, 2, 1, 0],
        ["R2", "warning", 2, 1, 0, 3],
        ["R3", "error", 4, 2, 0, 0],
        ["R4", "error", 4, 2, 0, 0],
    ]
    rows = result.rows()
    assert list(rows.columns[:2]) == ["DQ_Violations", "DQ_Rule_IDs"]
    assert rows["DQ_Violations"].to_dict() == {2: 1, 3: 4, 4: 1, 5: 1}
    assert rows.loc[3, "DQ_Rule_IDs"] == ["R1", "R2", "R3", "R4"]
    assert rows.loc[3, "quantity"] == "several"
    assert list(result.rows(rule="r3", limit=1).index) == [3]
    assert result.cells().values.tolist()[:3] == [[2, "quantity", "R1"], [3, "quantity", "R1"], [3, "ship_date", "R2"]]
    assert (result.exit_code, result.row_score, result.kpi) == (2, pytest.approx(1 / 3), 0.25)


@pytest.mark.parametrize(
    ("spec", "expected", "rows"),
    [
        (rule("qty > 0"), (2, 2, 1, 0), [2, 3]),
        (rule("qty > 0", blanks="fail"), (2, 3, 0, 0), [2, 3, 4]),
        (rule("qty IS NOT NULL"), (4, 1, 0, 0), [4]),
        (rule("coalesce(qty, 0) >= 0"), (3, 2, 0, 0), [2, 3]),
        (rule("CASE WHEN qty < 0 THEN false ELSE true END"), (3, 2, 0, 0), [2, 3]),
        (rule("if(status = 'new', qty > 0, true)"), (4, 0, 1, 0), []),
        (rule("qty > 0 OR status = 'paid'"), (4, 0, 1, 0), []),
        (rule("(qty > 100) IS NOT TRUE"), (4, 1, 0, 0), [3]),
        (rule("greatest(qty, 1) >= 1"), (4, 1, 0, 0), [3]),
        (rule("qty > tax"), (2, 2, 1, 0), [2, 3]),
        (rule("qty / tax > -10"), (2, 2, 1, 0), [3, 5]),
        (rule("length(qty) = 7"), (1, 3, 1, 0), [1, 2, 5]),
        (rule("qty IN ('5', 'several')"), (2, 2, 1, 0), [2, 5]),
        (rule("qty <> 'several'"), (3, 1, 1, 0), [3]),
        (rule("try_cast(qty AS int) IS NOT NULL"), (3, 2, 0, 0), [3, 4]),
        (rule("tax = 1", where="qty > 1"), (1, 2, 0, 2), [3, 5]),
        (rule("qty > 0", where="status = 'new'"), (1, 0, 1, 3), []),
        (rule("status > 1"), (0, 4, 1, 0), [1, 2, 3, 4]),
        (rule("qty <= avg(qty)"), (1, 3, 1, 0), [1, 3, 5]),
        (rule("id > lag(id) OVER (ORDER BY status)"), (2, 2, 1, 0), [1, 2]),
        (rule("count(*) OVER () = 2", where="status = 'new'"), (2, 0, 0, 3), []),
        (rule("id < 3", where="row_number() OVER (PARTITION BY status ORDER BY tax) = 1"), (1, 2, 0, 2), [3, 5]),
        (rule("id <= (SELECT max(tax) FROM data WHERE id = 3)"), (0, 0, 5, 0), []),
    ],
    ids=lambda value: value["expression"] if isinstance(value, dict) else "",
)
def test_each_row_gets_one_outcome(table, spec, expected, rows):
    stock = table(STOCK)
    assert (counts(stock, spec), failing(stock, spec)) == (expected, rows)


def test_where_we_depart_from_spark():
    data = pa.table(
        {"text": ["2.5", "9007199254740993"], "int": pa.array([2**31 - 1] * 2, pa.int32()), "big": [2**62, 2**53]}
    )
    assert failing(data, "text > 2 AND int + int > 0 AND text <> big") == []
    assert "too large" in outcome(data, "big * big > 0").message
    others = {"other": pa.table({"key": [1, None]})}
    assert counts(pa.table({"key": [1, 2, None]}), "key NOT IN (SELECT key FROM other)", tables=others) == (1, 1, 1, 0)


@pytest.mark.parametrize(
    ("expression", "fix"),
    [
        ('"Status" IS NOT NULL', "`status`"),
        (r"status RLIKE '^\d+\.$'", r"'^\\d+\\.$'"),
        ("statsu = 'new'", "Did you mean status?"),
        ("lenght(status) > 1", "Did you mean length?"),
        ("qty + 1", "must be true or false"),
        ("qty >", "missing"),
        ("Order Status = 1", "backticks"),
        ("id IN (SELECT id FROM nowhere)", "no table nowhere"),
    ],
)
def test_a_broken_rule_says_why_and_breaks_only_itself(table, expression, fix):
    result = wb.check(table(STOCK), [rule(expression), rule("id < 5")])
    assert fix in result.outcomes[0].message
    assert [o.status for o in result.outcomes] == ["execution_error", "error"]
    assert (result.exit_code, result.highest_severity, result.complete) == (4, "error", False)
    with pytest.raises(wb.RuleError, match="did not run"):
        result.rows(rule="R1")


def test_an_error_points_at_the_spot(table):
    assert outcome(table(STOCK), "qty + tax = nett").message.endswith("  qty + tax = nett\n              ^^^^")


@pytest.mark.parametrize(
    ("severity", "thresholds", "status"),
    [
        ("error", {}, "error"),
        ("fatal", {}, "fatal"),
        ("error", {"error": 2}, "valid"),
        ("error", {"warning": 0}, "warning"),
        ("error", {"warning": 0, "error": 1, "fatal": "50%"}, "error"),
        ("error", {"fatal": 5}, "error"),
        ("warning", {"error": "49.9%"}, "error"),
        ("warning", {"error": "50%"}, "warning"),
    ],
)
def test_thresholds_on_two_failures_in_four(table, severity, thresholds, status):
    assert outcome(table(STOCK), rule("qty > 0", severity=severity, thresholds=thresholds)).status == status


def test_green_means_checked(table):
    stock, nothing = table(STOCK), rule("qty > 0", where="id > 9")
    assert wb.check(stock, [nothing]).exit_code == 1
    assert wb.check(stock, [nothing | {"allow_empty": True}]).exit_code == 0
    assert wb.check(table("id\n"), [rule("id > 0")]).exit_code == 1
    assert wb.check(stock, []).exit_code == 4
    assert wb.check(stock, [rule("id > 0", active=False)]).exit_code == 4
    assert wb.check(stock, [rule("id > 0", column="gone")]).exit_code == 4


@pytest.mark.parametrize("few_rows", [0, 100_000], ids=["by hashes", "by window"])
def test_unique(table, monkeypatch, few_rows):
    monkeypatch.setattr(passes, "FEW_ROWS", few_rows)
    data = table("a,b\n1,x\n1.0,x\n1,\n1,\nten,y\nten,y\nsix,y\n" + "".join(f"{n},z\n" for n in range(10, 30)))
    assert failing(data, {"kind": "unique", "columns": ["A", "b"]}) == [1, 2, 5, 6]
    assert counts(data, {"kind": "unique", "columns": ["a", "b"]}) == (21, 4, 2, 0)
    assert failing(data, {"kind": "unique"}) == [1, 2, 3, 4, 5, 6]
    assert failing(data, {"kind": "unique", "column": "a", "where": "b <> 'x'"}) == [5, 6]


def test_exists_matches_by_value_and_unreadable_keys_by_text(table):
    others = {"known": table("id,part\n1,a\n2.0,b\n3,\nX9,a\n")}
    data = table("id,part\n2,b\n1,b\nX9,a\nX8,a\n,a\n3,c\n1,a\n")
    spec = {"kind": "exists", "table": "known"}
    assert failing(data, spec | {"columns": ["id"]}, tables=others) == [4]
    assert counts(data, spec | {"columns": ["id", "part"]}, tables=others) == (3, 3, 1, 0)


def test_exists_does_not_find_a_key_in_its_own_table(table):
    found = outcome(
        table("id\n1\n"), {"kind": "exists", "columns": ["id"], "table": "t"}, tables={"t": table("code\n2\n")}
    )
    assert found.status == "execution_error"


def test_the_time_zone_decides_what_today_is():
    data = pa.table({"at": [datetime.now(UTC)], "day": [(datetime.now(UTC) + timedelta(hours=14)).date()]})
    assert failing(data, "day = current_date() AND to_date(at) = day", timezone="Pacific/Kiritimati") == []
    assert failing(data, "day = current_date()", timezone="Pacific/Pago_Pago") == [1]


def test_checking_again_runs_only_what_changed(table, monkeypatch):
    stock, other, queries = table(STOCK), table("id\n1\n"), []
    rules = [rule("qty > 0"), {"kind": "exists", "columns": ["id"], "table": "other"}]
    wb.check(stock, rules, {"other": other})
    wider = table("id\n1\n2\n")
    monkeypatch.setattr(duck, "fetch", lambda *args, fetch=duck.fetch: queries.append(args) or fetch(*args))
    again = wb.check(stock, [rules[0] | {"severity": "fatal"}, rules[1], rule("id > 1")], {"other": other})
    assert (len(queries), again.highest_severity) == (1, "fatal")
    assert wb.check(stock, rules, {"other": wider}).outcome("R2").failed == 3


def test_flags_from_outside_move_aside_and_whole_row_rules_ignore_them(table):
    result = wb.check(table("DQ_Violations,DQ_Rule_IDs,a\n0,,x\n1,R9,x\n"), [{"kind": "unique"}])
    assert list(result.rows().columns) == [
        "DQ_Violations",
        "DQ_Rule_IDs",
        "DQ_Violations_Previous",
        "DQ_Rule_IDs_Previous",
        "a",
    ]
    assert result.failed_rows == 2


def test_a_result_keeps_its_rules_as_they_were(table):
    mine = wb.Rule(category="Validity", expression="id > 1")
    result = wb.check(table(STOCK), [mine])
    mine.expression = "id > 4"
    assert (result.rules[0].expression, result.rules[0].id, mine.id) == ("id > 1", "R1", "")


def test_a_parquet_file_that_changes_is_not_taken_for_the_old_one(tmp_path):
    import pyarrow.parquet as pq

    path = tmp_path / "x=5" / "s[1].parquet"
    path.parent.mkdir()
    pq.write_table(pa.table({"x": [1, 2], "file_row_number": [9, 9]}), path)
    data = wb.read(path)
    assert failing(data, "x = 1") == [2]
    pq.write_table(pa.table({"x": [1, 1, 1]}), path)
    with pytest.raises(wb.ReadError, match="changed"):
        wb.check(data, [rule("x = 1")])


def test_nan_in_a_parquet_file_is_not_hidden_by_its_statistics():
    pq.write_table(pa.table({"x": [1.0, float("nan"), 2.0]}), "x.parquet")
    assert failing("x.parquet", rule("x <= 5")) == [2]
    assert len(wb.sql("SELECT x FROM t WHERE x > 5", t="x.parquet")) == 1


def test_rules_that_share_a_pass_or_go_by_value_give_what_each_gives_alone(home, file, monkeypatch):
    cells = ["03/14/2026", "12/31/2025", "", "soon", "01/02/2026"]
    rows = "".join(f"{n},{cells[n % 5 if n < 10 else 0]},{['ab', 'AB', '', '1'][n % 4]}\n" for n in range(3_000))
    data = home.import_table(file("n,day,code\n" + rows), "a.b")
    expressions = [
        "day > DATE '2026-01-01'", "day IS NOT NULL", "code RLIKE '^[a-z]+$'", "upper(code) = code", "code IS NULL",
        "code > 0", "n * 9223372036854775807 * 9223372036854775807 * 9 > 0", "n > 2", "n > 5 OR code = 'ab'",
    ]  # fmt: skip
    rules = [rule(text, blanks=blanks) for text in expressions for blanks in ("skip", "fail")]
    rules += [rule(text, group_by=["code"]) for text in expressions]

    def facts(outcome):
        return outcome.status, outcome.passed, outcome.blank, outcome.failing, outcome.groups

    alone = [facts(wb.check(data.changed(), [one]).outcomes[0]) for one in rules]
    by_value, used = passes._by_value, []
    monkeypatch.setattr(passes, "FEW_ROWS", 0)
    monkeypatch.setattr(passes, "_by_value", lambda tests: used.append(by_value(tests)) or used[-1])
    assert [facts(outcome) for outcome in wb.check(data.changed(), rules).outcomes] == alone
    assert any(used) and sum(status == "execution_error" for status, *_ in alone) == 3


@pytest.mark.parametrize("known", [[], [None], [5], [-3, 0, 7, 8, 15, 16, None], [2**63 - 1, 2**63 - 9], [0, 2**40]])
@pytest.mark.parametrize(
    "condition",
    [
        "k IN (SELECT k FROM other)",
        "k NOT IN (SELECT k FROM other WHERE k <> 7) OR k IN (SELECT k FROM other WHERE k > 8)",
        "k IN (SELECT o.k FROM other o WHERE o.k >= this.k)",
    ],
)
def test_a_large_tables_lookup_gives_the_same_verdict(monkeypatch, known, condition):
    keys = pa.table({"k": [None, -(2**63), 2**63 - 1, 2**63 - 2, 2**40, *range(-5, 20)]})
    others = {"tables": {"other": pa.table({"k": pa.array(known, pa.int64())})}}
    expected = counts(keys, condition, **others), failing(keys, condition, **others)
    monkeypatch.setattr(passes, "MANY_ROWS", 0)
    assert (counts(keys, condition, **others), failing(keys, condition, **others)) == expected
