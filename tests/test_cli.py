import json
import os
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest
from helpers import EXAMPLES, csv_rows, typed

import workbench as wb

ORDERS, RULES = EXAMPLES / "orders.csv", EXAMPLES / "orders.rules.yaml"
EXAMPLE = ("check", ORDERS, "--rules", RULES, "--table", f"customers={EXAMPLES / 'customers.csv'}")


def test_checking_a_file_leaves_no_workspace_and_loads_no_heavy_library(tmp_path):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "workbench", *EXAMPLE, "--json"], capture_output=True, text=True
    )
    report = json.loads(done.stdout)
    assert (done.returncode, report["highest_severity"], report["rows"], report["failed_rows"], report["notes"]) == (
        2,
        "error",
        6,
        4,
        [],
    )
    assert (
        report["rules"][0].items()
        >= {"id": "R1", "status": "error", "passed": 3, "failed": 2, "blank": 1, "filtered": 0}.items()
    )
    assert not {"pandas", "panel", "openpyxl"} & {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("condition", "severity", "code"),
    [("true", "fatal", 0), ("false", "warning", 1), ("false", "error", 2), ("false", "fatal", 3), ("nett", "fatal", 4)],
)
def test_exit_codes(cli, file, condition, severity, code):
    rules = file(f"- {{category: Validity, expression: {condition}, severity: {severity}}}", "rules.yaml")
    assert cli("check", ORDERS, "--rules", rules).code == code


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx"])
def test_out_has_every_row_with_its_flags_first(cli, name):
    assert "4 of 6 rows fail" in cli(*EXAMPLE, "--out", name).out
    written = typed(wb.read(name))
    assert list(written)[:3] == ["DQ_Violations", "DQ_Rule_IDs", "DQ_Reasons" if name == "out.xlsx" else "order_id"]
    assert written["DQ_Rule_IDs"][2] == "R1,R2,R3,R4"
    assert written["quantity"] == ["4", "-2", "several", "6", None, "1"]


def test_the_report_is_written_even_if_a_rule_could_not_run(cli):
    done = cli("check", ORDERS, "--rules", RULES, "--out", "out.csv", "--json")
    assert (done.code, done.json["complete"], len(csv_rows("out.csv"))) == (4, False, 6)
    assert "no table customers" in done.json["rules"][3]["message"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("check", "order.csv", "--rules", RULES), "Did you mean orders.csv?"),
        (("check", "orders.csv", "--rules", "none.yaml"), "Cannot read none.yaml"),
        (("check", "orders.csv"), "no active rule"),
        (("check", "orders.csv", "--rule", RULES), "--rules"),
        (("check", "orders.csv", "--rules", RULES, "--table", "customers"), "NAME=DATA"),
        (("check", "orders.csv", "--rules", RULES, "--out", "out.txt"), ".csv, .parquet or .xlsx"),
        (("check", "orders.csv", "--rules", RULES, "--out", "orders.csv"), "one of the inputs"),
        (("check", "orders.csv", "--rules", RULES, "--out", "orders.csv/out.csv"), "Cannot write"),
        (("check", "orders.csv", "--rules", RULES, "--timezone", "Mars"), "no time zone"),
        (("check", "orders.csv", "--rules", RULES, "--header-row", "x"), "whole number"),
        (("check", "sales.orders"), "no workspace"),
        (("import", "orders.csv", "--as", "orders"), "schema.table"),
        (("import", "none.csv", "--as", "a.b"), "no file"),
        (("import", "orders.csv"), "--as"),
        (("rules", "add", "a.b", RULES), "no workspace"),
        (("serve", "--address", "0.0.0.0"), "only on this machine"),
        (("chek",), "No such command"),
        ((), "Usage"),
    ],
)
def test_bad_input_gets_one_message_and_loses_nothing(cli, file, tmp_path, arguments, words):
    orders = file(ORDERS.read_bytes(), "orders.csv")
    done = cli(*arguments)
    assert (done.code, done.out) == (4, "")
    assert words in done.err
    assert list(tmp_path.iterdir()) == [orders]
    assert orders.read_bytes() == ORDERS.read_bytes()


def test_json_is_one_object_even_when_nothing_could_be_done(cli):
    assert "no file" in cli("check", "none.csv", "--json").json["error"]


def test_a_crash_exits_4_without_a_traceback(cli, monkeypatch):
    monkeypatch.delenv("WORKBENCH_DEBUG")
    monkeypatch.setattr("workbench.rules.check.run_rules", lambda *_: 1 / 0)
    done = cli(*EXAMPLE)
    assert (done.code, done.err.count("\n")) == (4, 1)


def test_control_characters_do_not_reach_the_terminal(cli, file):
    rules = file('- {category: Validity, expression: "true", description: "\\e[2Jgone"}', "rules.yaml")
    assert "\\x1b[2Jgone" in cli("check", ORDERS, "--rules", rules).out


def test_import_add_rules_and_check(cli, monkeypatch):
    assert cli("import", ORDERS, "--as", "sales.orders").code == 0
    assert (
        cli("--workspace", "workbench-home", "import", EXAMPLES / "customers.csv", "--as", "sales.customers").code == 0
    )
    Path("workbench-home").rename("moved")
    assert cli("rules", "add", "sales.orders", RULES, "--workspace", "moved").code == 0
    monkeypatch.setenv("WORKBENCH_HOME", "moved")
    assert cli("rules", "add", "sales.orders", RULES).code == 4
    assert cli("rules", "add", "sales.orders", RULES, "--replace").code == 0
    assert cli("check", "sales.orders", "--json").json["failed_rows"] == 4
    assert cli("check", ORDERS, "--rules", RULES, "--table", "customers=sales.customers").code == 2
    assert "Did you mean sales.orders?" in cli("check", "sales.order").err
    assert "quantity > 0" in cli("rules", "list", "sales.orders").out
    home = wb.Workspace()
    home.save_view(home.check("sales.orders"), "sales.checked")
    home.delete_rule("sales.orders", "R1")
    assert "stale" in cli("tables").out
    assert cli("refresh", "sales.checked").code == 0
    assert "stale" not in cli("tables").out


def test_adding_a_broken_rule(cli, home, file):
    def add(expression):
        rules = file(f"- {{category: Validity, expression: {expression}}}", "rules.yaml")
        return cli("rules", "add", "sales.orders", rules, "--workspace", home.folder)

    assert (add("quantity >").code, len(home.rules("sales.orders"))) == (4, 4)
    assert "R5 cannot run yet. There is no column quantty" in add("quantty > 0").out


def test_a_table_larger_than_the_memory_limit_spills(file):
    rows = "SELECT i % 999 AS shop, md5(CAST(i AS VARCHAR)) || repeat('x', 130) AS note FROM range(2000000) t(i)"
    duckdb.sql(rows).write_parquet("large.parquet")
    rule = "rules: [{category: Validity, expression: 'row_number() OVER (PARTITION BY shop ORDER BY note) > 1'}]"
    command = [sys.executable, "-m", "workbench", "check", "large.parquet", "--rules", file(rule, "r.yaml"), "--json"]

    def checked(limit):
        done = subprocess.run(command, env=os.environ | {"WORKBENCH_MEMORY": limit}, capture_output=True)
        return json.loads(done.stdout)

    assert checked("200MB")["failed_rows"] == 999
    assert "WORKBENCH_MEMORY must be a size" in checked("plenty")["error"]


def test_a_rule_that_runs_out_of_memory_breaks_only_itself(file):
    duckdb.sql("SELECT i AS n FROM range(1000) t(i)").write_parquet("small.parquet")
    greedy = "n < (SELECT size(collect_list(repeat(cast(n AS string), 100000))) FROM this)"
    rules = [{"category": "Validity", "expression": text} for text in (greedy, "n > 0")]
    command = [sys.executable, "-m", "workbench", "check", "small.parquet", "--json", "--rules"]
    limited = os.environ | {"WORKBENCH_MEMORY": "100MB"}
    done = subprocess.run([*command, file(json.dumps(rules), "r.yaml")], env=limited, capture_output=True)
    first, second = json.loads(done.stdout)["rules"]
    assert (first["status"], second["failed"]) == ("execution_error", 1)
    assert "not enough memory" in first["message"]
