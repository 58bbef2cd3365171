"""A rule's SQL reads only the tables given to it, and changes nothing."""

import duckdb
import pyarrow as pa
import pytest
from helpers import failing, outcome, rule, values

import workbench as wb
from workbench.engines import duck
from workbench.sparksql.parse import quote_name, quote_text
from workbench.sparksql.tree import clause

ONE = pa.table({"a": [1]})


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM read_csv('secret.csv')",
        "SELECT * FROM 'secret.csv'",
        "SELECT * FROM csv.`secret.csv`",
        "SELECT * FROM duckdb_settings()",
        "SELECT * FROM information_schema.tables",
        "SELECT getenv('HOME')",
        "SELECT reflect('java.lang.System', 'getenv')",
        "SELECT 1; SELECT 2",
        "DROP TABLE t",
        "DELETE FROM t",
        "WITH x AS (DELETE FROM t RETURNING *) SELECT * FROM x",
        "COPY t TO 'out.csv'",
        "SELECT * INTO other FROM t",
        "SET enable_external_access = true",
    ],
)
def test_anything_but_reading_the_given_tables_is_refused(query, file, tmp_path):
    file("word\nhidden\n", "secret.csv")
    with pytest.raises(wb.SqlError) as refusal:
        wb.sql(query, t=ONE)
    found = outcome(ONE, f"EXISTS ({query})", tables={"t": ONE})
    assert found.status == "execution_error"
    assert "hidden" not in found.message + str(refusal.value)
    assert [path.name for path in tmp_path.iterdir()] == ["secret.csv"]


def test_the_engine_itself_opens_and_writes_no_other_file(file, tmp_path):
    for template, path in (
        ("SELECT * FROM read_csv({})", file("a\n1\n")),
        ("COPY (SELECT 1) TO {}", tmp_path / "o.csv"),
    ):
        with pytest.raises(wb.SqlError, match="disabled"):
            duck.fetch_rows(clause(template, str(path)))
    assert duckdb.sql(f"SELECT * FROM read_csv('{tmp_path}/data.csv')").fetchall() == [(1,)]


@pytest.mark.parametrize(
    "text", ["'; DROP TABLE t; --", 'a"b`c', "{0} {}", "back\\slash", "nul\0l", "select", "r", "c0"]
)
def test_names_and_values_stay_text(text):
    data = pa.table({text: [text, "other"]})
    assert failing(data, rule(f"{quote_name(text)} = {quote_text(text)}", column=text)) == [2]
    assert failing(data, {"kind": "unique", "columns": [text]}) == []
    assert values(wb.sql(f"SELECT {quote_name(text)} FROM t LIMIT 1", t=data)) == {text: [text]}


def test_sql_that_would_grow_without_bound_is_refused():
    nested = "a"
    for _ in range(25):
        nested = f"cast(cast({nested} AS string) AS double)"
    assert "nested too deeply" in outcome(ONE, f"{nested} > 0").message
    assert "nested too deeply" in outcome(ONE, "(" * 5000 + "a > 0" + ")" * 5000).message
    assert failing(ONE, " OR ".join(f"a = {n}" for n in range(1500))) == []
