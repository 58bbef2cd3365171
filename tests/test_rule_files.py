"""Rules in YAML and in the rule CSV."""

import pytest
from helpers import EXAMPLES, csv_rows, failing, rule

import workbench as wb
from workbench.rules.files import load_rules
from workbench.rules.rule_csv import COLUMNS, rule_sql

INCORTA = """Rule_ID,Schema_Name,Table_Name,Rule_SQL_Expression,Rule_Description,Rule_Category,Rule_Owner,Is_Active_Flag,Output_Table,Timestamp
101,SALES,ORDERS,SALES.ORDERS.quantity <= 0,Bad quantity,VALIDITY,admin,TRUE,SALES.MV,1717171717
102,SALES,ORDERS,"status = 'new' AND `ship_date` IS NULL",Not shipped,completeness,admin,0,SALES.MV,1717171717
103,SALES,CUSTOMERS,name IS NULL,No name,Completeness,admin,1,SALES.MV2,1717171717
"""  # noqa: E501


def test_every_problem_is_reported_at_once_with_its_line(file):
    path = file(
        "rules:\n"
        "  - id: A\n"
        "    category: Validty\n"
        "    expresion: a > 0\n"
        "  - id: a\n"
        "    kind: unique\n"
        "    thresholds: {error: some}\n"
        "  - kind: uniqe\n"
        "timezone: Europe/Berln\n"
        "read: {seperator: ';'}\n",
        "rules.yaml",
    )
    with pytest.raises(wb.RuleError) as refusal:
        load_rules(path)
    expected = [(2, "expression is missing"), (3, "Did you mean Validity?"), (4, "Did you mean expression?"),
                (5, "another rule has this ID"), (7, "10 or 5%"), (8, "Did you mean unique?"),
                (9, "Did you mean Europe/Berlin?"), (10, "Did you mean separator?")]  # fmt: skip
    for line, (number, words) in zip(str(refusal.value).splitlines(), expected, strict=True):
        assert line.startswith(f"rules.yaml, line {number}: ")
        assert words in line


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("rules:\n  - a: b\n c", "line 3"),
        ("rules:\n  - {kind: unique, id: a, id: b}", "given twice"),
        ("just words", "list of rules"),
        ("rules: [3]", "must be a mapping"),
        ("rules: &a [*a]", "nested too deeply"),
        ("rules:\n  - {kind: unique, id: 'a,b'}", "without commas"),
        ("rules:\n  - {expression: a > 0}", "category is missing"),
    ],
)
def test_a_bad_file_gets_a_clear_message(file, text, words):
    with pytest.raises(wb.WorkbenchError, match=words):
        load_rules(file(text, "rules.yaml"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_yaml_values_stay_as_typed(file, encoding):
    text = "rules:\r\n  - {id: 007, kind: unique, columns: [NO, 1.50], description: Größe prüfen}\r\n"
    (found,) = load_rules(file(text.encode(encoding), "rules.yaml")).rules
    assert (found.id, found.columns, found.description) == ("007", ["NO", "1.50"], "Größe prüfen")


def test_a_rule_object_takes_the_keys_of_the_yaml():
    assert wb.Rule(kind="unique", columns="id").spec() == {
        "kind": "unique",
        "category": "Uniqueness",
        "columns": ["id"],
    }
    with pytest.raises(wb.RuleError, match="Did you mean severity"):
        wb.Rule(kind="unique", severty="fatal")
    with pytest.raises(AttributeError, match="Did you mean where"):
        wb.Rule(kind="unique").wher = "a > 0"


@pytest.mark.parametrize(
    "spec",
    [
        rule("ship_date IS NOT NULL -- a note", where="status = 'shipped' -- another"),
        rule("order_id < 1002", where="quantity > 1"),
        {"kind": "unique", "columns": ["order_id"], "where": "status = 'new'"},
        rule("order_id = min(order_id) OR count(*) FILTER (WHERE quantity > 5) OVER () > 9", where="status = 'new'"),
        rule("row_number() OVER (ORDER BY order_id) = 1", where="status = 'new'"),
    ],
)
def test_where_is_folded_in_without_changing_the_verdict(spec):
    orders = wb.read(EXAMPLES / "orders.csv")
    assert failing(orders, rule_sql(wb.Rule(**spec), orders)) == failing(orders, spec)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT order_id FROM this WHERE quantity > 0",
        "SELECT o.order_id FROM orders o JOIN this USING (order_id) WHERE this.quantity > 0",
        "WITH orders AS (SELECT * FROM this) SELECT order_id FROM orders",
    ],
)
def test_where_is_folded_into_a_query(query):
    orders, spec = wb.read(EXAMPLES / "orders.csv"), {"kind": "query", "category": "Validity", "key": ["order_id"]}
    narrow = wb.Rule(**spec, query=query, where="status = 'new'")
    found = [wb.check(orders, [r]).outcomes[0] for r in (narrow, spec | {"query": rule_sql(narrow, orders)})]
    assert found[0].found.to_arrow() == found[1].found.to_arrow()
    assert 0 < found[0].failed < wb.check(orders, [spec | {"query": query}]).outcomes[0].failed


def test_saving_a_view_writes_its_rule_csv(home):
    home.add_rules("sales.orders", [rule("-quantity < 0", description="=SUM(A1)", active=False, owner="lead")])
    home.save_view(home.check("sales.orders"), "marts.checked")
    rows = csv_rows(home.folder / "Data" / "Rules" / "checked" / "marts.checked.csv")
    assert tuple(rows[0]) == COLUMNS
    assert list(rows[0].values())[:-1] == [
        "R1", "sales", "orders", "quantity > 0", "Quantity is positive", "Validity", "analyst", "true", "marts.checked",
    ]  # fmt: skip
    assert rows[1]["Rule_SQL_Expression"] == "CASE WHEN (status = 'shipped') THEN (ship_date IS NOT NULL) ELSE TRUE END"
    assert "OVER (PARTITION BY order_id)" in rows[2]["Rule_SQL_Expression"]
    assert [rows[4][name] for name in COLUMNS[3:8]] == ["'-quantity < 0", "'=SUM(A1)", "Validity", "lead", "false"]
    assert len({row["Timestamp"] for row in rows}) == 1


def test_our_rule_csv_reads_back_unchanged(home, file):
    home.add_rules("sales.orders", [rule("-quantity < 0", description='\'=already, "quoted"\nü', active=False)])
    home.save_view(home.check("sales.orders"), "marts.checked", workflow="Monthly close")
    path, saved = home.rule_csv("marts.checked"), [found.spec() for found in home.rules("sales.orders")]
    assert path.parent.name == "Monthly close"
    assert [found.spec() for found in load_rules(path).rules] == saved

    alone = load_rules(file(path.read_bytes(), "alone.csv")).rules
    assert (alone[1].expression, alone[1].where, alone[4].description) == (
        "ship_date IS NOT NULL",
        "status = 'shipped'",
        saved[4]["description"],
    )
    assert [list(o.failing) for o in home.check("sales.orders", alone).outcomes] == [[1, 2], [2], [2, 3], [2]]

    path.write_bytes(path.read_bytes().replace(b"ship_date IS NOT NULL", b"ship_date IS NULL"))
    edited = load_rules(path).rules[1]
    assert (edited.expression, edited.severity) == ("ship_date IS NULL", "warning")


def test_a_rule_csv_from_incorta(home, file):
    added = home.add_rules("sales.orders", file(INCORTA, "incorta.csv"), bad_rows=True)
    assert [(r.id, r.column, r.category, r.owner, r.active) for r in added] == [
        ("101", "quantity", "Validity", "admin", True),
        ("102", "status", "Completeness", "admin", False),
    ]
    assert list(home.check("sales.orders").outcome("101").failing) == [1, 2]
    with pytest.raises(wb.RuleError, match="holds the rules of"):
        load_rules("incorta.csv", table="other.table")
    with pytest.raises(wb.RuleError, match="line 3: Rule 102: category must be"):
        load_rules(file(INCORTA.replace("completeness", "Fullness"), "bad.csv"))
