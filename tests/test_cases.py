"""Small files that other tools get wrong. data/cases/README.md explains the keys."""

import pytest
import yaml
from helpers import DATA, csv_rows

CASES = yaml.safe_load((DATA / "cases" / "cases.yaml").read_text(encoding="utf-8"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_case(case, cli, file):
    rules, expected = file(yaml.safe_dump({"rules": case["rules"]}), "rules.yaml"), case["expect"]
    done = cli("check", DATA / "cases" / case["file"], "--rules", rules, "--json", "--out", "out.csv")
    rows, results = csv_rows("out.csv"), {result["id"]: result for result in done.json["rules"]}
    assert (done.code, done.json["rows"], len(rows)) == (expected["exit"], expected["rows"], expected["rows"])
    for rule_id, numbers in expected["failing"].items():
        assert results[rule_id]["status"] != "execution_error"
        assert [n for n, row in enumerate(rows, start=1) if rule_id in row["DQ_Rule_IDs"].split(",")] == numbers
    for rule_id, status in expected.get("status", {}).items():
        assert results[rule_id]["status"] == status
        assert expected["says"] in results[rule_id]["message"]
    for column, cells in expected.get("values", {}).items():
        assert [row[column] for row in rows] == cells
    assert expected.get("keeps", "") in str(rows)
