"""What every rule can have: several targets, groups, a message and a history. Also query rules."""

import pyarrow as pa
import pytest
from helpers import csv_rows, failing, outcome, rule, typed

import workbench as wb
from workbench.rules import groups
from workbench.rules.as_sql import as_sql_rule
from workbench.rules.files import load_rules

PEOPLE = (
    "id,boss_id,vendor,contact,backup,qty\n"
    "1,,A,a@example.org,x@example.org,5\n"
    "2,1,A,b@example.org,none,-1\n"
    ",,B,c at example.org,y@example.org,-2\n"
    "4,9,B,d@example.org,,-3\n"
    "5,1,,e@example.org,z@example.org,1\n"
)


@pytest.fixture
def people(table):
    return table(PEOPLE)


@pytest.mark.parametrize(
    ("aim", "targets"),
    [
        ({"columns": ["qty", "ID"]}, ["qty", "ID"]),
        ({"columns_where": {"name": "*ID"}}, ["id", "boss_id"]),
        ({"columns_where": {"type": "number", "name": "*_*"}, "column": "qty"}, ["qty", "boss_id"]),
        ({"columns_where": {"tag": "Personal"}}, ["contact"]),
        ({"columns_where": {"semantic": "email"}}, ["contact", "backup"]),
    ],
)
def test_choosing_columns(people, aim, targets):
    result = wb.check(people, {"tags": {"Contact": ["personal"]}, "rules": [{"kind": "not_blank", **aim}]})
    assert list(result.summary()["target"]) == targets


def test_results_are_per_target_and_a_rule_counts_once_in_a_row(people):
    given = wb.Rule(kind="not_blank", columns=["id", "boss_id", "gone"])
    result = wb.check(people, [given])
    assert [(o.target, o.status, o.failed) for o in result.outcomes] == [
        ("id", "error", 1),
        ("boss_id", "error", 2),
        ("gone", "execution_error", 0),
    ]
    assert result.rows()["DQ_Violations"].to_dict() == {1: 1, 3: 1}
    assert result.cells().values.tolist() == [[1, "boss_id", "R1"], [3, "id", "R1"], [3, "boss_id", "R1"]]
    as_sql = as_sql_rule(given.copy(columns=["id", "boss_id"]), people)
    assert (as_sql.expression, wb.check(people, [as_sql]).cells().equals(result.cells())) == (
        "{column} IS NOT NULL",
        True,
    )


def test_a_rule_that_matches_no_column_is_not_green(people):
    spec = {"kind": "not_blank", "columns_where": {"type": "date"}}
    assert (outcome(people, spec).status, outcome(people, spec | {"allow_empty": True}).status) == (
        "execution_error",
        "valid",
    )


def test_one_rule_on_several_tables(home, file):
    home.import_table(file("ref,qty,buyer\n1,0,C1\n2,3,C7\n", "returns.csv"), "sales.returns")
    home.add_rules("sales.returns", [rule("ref > 0", id="R1")])
    home.save_view(home.check("sales.returns"), "sales.checked")
    first, _, _, exists = home.rules("sales.orders")
    home.update_rule(
        "sales.orders", first, message="{quantity} is too few", also_on={"sales.returns": {"Quantity": "qty"}}
    )
    home.update_rule("sales.orders", exists, also_on={"returns": {"customer_id": "buyer"}})
    result = home.check("sales.returns")
    assert result.messages().values.tolist() == [
        [1, "sales.orders:R1", "0 is too few"],
        [2, "R4", "buyer exists in customers"],
    ]
    assert result.cells()["column"].tolist() == ["qty", "buyer"]
    assert home.stale("sales.checked") == ["the rules of sales.returns have changed"]
    home.refresh_view("sales.checked")
    assert (home.stale("sales.checked"), csv_rows(home.rule_csv("sales.checked"))[1]["Rule_SQL_Expression"]) == (
        [],
        "qty > 0",
    )
    assert failing("returns.csv", home.rules("sales.orders")[0]) == [1]


def test_results_and_scores_per_group(people):
    result = wb.check(
        people, [rule("qty > 0", group_by="vendor", where="id <> 5 OR id IS NULL", thresholds={"error": "80%"})]
    )
    assert result.groups()[["group", "status", "passed", "failed", "filtered"]].values.tolist() == [
        ["A", "valid", 1, 1, 0], ["B", "error", 0, 2, 0], ["(blank)", "valid", 0, 0, 1],
    ]  # fmt: skip
    assert result.highest_severity == "error"  # though 75% in all is within the threshold
    assert result.scores("vendor")[["rows", "row_score", "kpi"]].values.tolist() == [[2, 0.5, 1], [2, 0, 0], [1, 1, 1]]
    assert result.to_dict()["rules"][0]["groups"][1]["values"] == ["B"]


def test_a_rule_about_the_table_judges_each_group(table):
    data = table("size,amount\n1.0,5\n1,7\n2,lots\n3,1\n,4\n4,9\n")
    spec = {
        "kind": "statistic",
        "column": "amount",
        "statistic": "sum",
        "min": 4,
        "group_by": ["size"],
        "where": "amount NOT IN ('5', '9')",
    }
    found = outcome(data, spec)
    assert [(g.label, g.status, g.value) for g in found.groups] == [
        ("1.0", "valid", "7"),
        ("2", "error", None),
        ("3", "error", "1"),
        ("(blank)", "valid", "4"),
        ("4", "valid", None),
    ]
    assert (found.passed, found.failed, found.filtered) == (2, 2, 0)


def test_totals_reconcile_by_group_and_miss_no_group(table):
    ours, spec = table("g,n\na,1\na,2\nb,5\n"), {"kind": "reconciles", "column": "n", "table": "t", "group_by": ["g"]}
    assert [g.status for g in outcome(ours, spec, tables={"t": table("g,n\na,3\nb,4\n")}).groups] == ["valid", "error"]
    assert outcome(ours, spec, tables={"t": table("g,n\na,3\nb,5\nc,1\n")}).groups[0].value == "no rows here"


def test_a_group_that_where_empties_is_still_judged(table):
    data, spec = table("g,a\nx,1\ny,-1\n"), {"kind": "row_count", "min": 1, "group_by": ["g"]}
    assert [outcome(data, spec | {"where": where}).status for where in ("a > 0", "g = 'x'")] == ["error", "valid"]


def test_too_many_groups_are_refused(people, monkeypatch):
    monkeypatch.setattr(groups, "MOST_GROUPS", 2)
    assert "limit" in outcome(people, rule("qty > 0", group_by="id")).message


def test_a_message_quotes_the_rows_cells(people):
    result = wb.check(people, [rule("qty > 0", message="{column} is {value} for {ID} of {vendor}")])
    assert list(result.messages(limit=2)["message"]) == ["qty is -1 for 2 of A", "qty is -2 for (blank) of B"]
    assert "Did you mean vendor" in outcome(people, rule("qty > 0", message="{vendro}")).message
    assert outcome(people, {"kind": "row_count", "min": 9, "message": "Only {value} rows"}).message == "Only 5 rows"


ORPHANS = {
    "kind": "query",
    "category": "Consistency",
    "query": "SELECT a.id, a.boss_id FROM this a LEFT ANTI JOIN this b ON a.boss_id = b.id WHERE a.boss_id IS NOT NULL",
}


def test_a_query_rule_gives_rows_to_browse_and_export(people, cli, file):
    result = wb.check(people, [ORPHANS])
    assert (result.highest_severity, result.outcomes[0].failed, result.failed_rows) == ("error", 1, 0)
    assert typed(result.failures("R1")) == {"id": ["4"], "boss_id": ["9"]}
    with pytest.raises(wb.RuleError, match="failures"):
        result.rows(rule="R1")
    rules = file(f"rules: [{ORPHANS}]", "rules.yaml")
    assert cli("check", "data.csv", "--rules", rules, "--only", "R1", "--out", "out.csv").code == 2
    assert csv_rows("out.csv") == [{"id": "4", "boss_id": "9"}]


def test_a_query_rule_marks_rows_by_the_key(people):
    assert wb.check(people, {"key": ["id"], "rules": [ORPHANS]}).cells().values.tolist() == [[4, "id", "R1"]]
    assert wb.check(people, [ORPHANS | {"key": "id", "column": "boss_id"}]).cells().values.tolist() == [
        [4, "boss_id", "R1"]
    ]
    assert "must return the table's key" in outcome(people, ORPHANS | {"key": "vendor"}).message
    found = outcome(
        people, ORPHANS | {"query": "SELECT id FROM this WHERE qty < 0", "where": "vendor = 'A'", "key": "id"}
    )
    assert (found.passed, found.failed, found.filtered, list(found.failing)) == (1, 1, 3, [1])


def test_a_query_that_passes_over_an_unreadable_cell_is_not_green(table):
    query = {"kind": "query", "category": "Validity", "query": "SELECT * FROM this WHERE n < 0"}
    assert (outcome(table("n\n1\n2\n"), query).status, outcome(table("n\n1\n2\nlots\n"), query).status) == (
        "valid",
        "warning",
    )


def test_a_view_keeps_every_kind_of_result(home, file):
    home.declare("sales.orders", key="order_id", tags={"status": ["words"]})
    home.add_rules(
        "sales.orders",
        [
            {
                "kind": "not_blank",
                "columns_where": {"tag": "words"},
                "columns": ["ship_date"],
                "group_by": ["status"],
                "message": "{order_id}",
            },
            {"kind": "row_count", "min": 9, "where": "status = 'new'"},
            {"kind": "query", "category": "Validity", "query": "SELECT order_id FROM orders WHERE order_id = 1006"},
        ],
    )
    live = home.check("sales.orders")
    home.save_view(live, "sales.checked")
    saved = home.view_result("sales.checked")
    assert (saved.to_dict(), saved.messages().values.tolist(), home.stale("sales.checked")) == (
        live.to_dict(),
        live.messages().values.tolist(),
        [],
    )
    alone = load_rules(file(home.rule_csv("sales.checked").read_bytes(), "alone.csv")).rules
    assert [found.kind for found in alone[4:]] == ["expression", "aggregate", "query"]
    assert home.check("sales.orders", alone[4:]).failing_by_rule == {
        key: live.failing_by_rule[key] for key in ("R5", "R6", "R7")
    }


def test_who_changed_what_and_when(home, cli):
    other = wb.Workspace(home.folder, user="lead")
    other.update_rule("sales.orders", other.rules("sales.orders")[0], severity="fatal")
    path = home.rulebook.path("sales.orders")
    path.write_text(path.read_text().replace("quantity > 0", "quantity > 1"))
    home.delete_rule("sales.orders", "R1")
    history = home.rule_history("sales.orders", "r1")
    assert [(change.user, change.action) for change in history] == [
        ("analyst", "created"), ("lead", "edited"), ("(edited in the file)", "edited"), ("analyst", "deleted"),
    ]  # fmt: skip
    assert history[1].settings == {"severity": (None, "fatal")}
    assert (
        "from “quantity > 0” to “quantity > 1”"
        in cli("rules", "history", "sales.orders", "--workspace", home.folder).out
    )


def test_the_other_tables_missing_column_is_named_plainly():
    found = outcome(
        pa.table({"state": ["a"]}),
        {"kind": "exists", "columns": ["state"], "table": "t"},
        tables={"t": pa.table({"code": ["a"]})},
    )
    assert "has no column state. Its columns are code." in found.message
