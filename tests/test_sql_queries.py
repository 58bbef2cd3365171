"""What wb.sql does beyond Spark: unreadable cells, undecided columns, and errors that say what to do."""

import pytest
from helpers import typed, values

import workbench as wb

AMOUNTS = ["1", "2", "several", None, "2", "several", "3", "4", "5", "6", "7", "8", "9", "10", "11", "12"]


@pytest.fixture
def orders(table):
    lines = [f"{n},{'ab'[n % 2]},{amount or ''}" for n, amount in enumerate(AMOUNTS, start=1)]
    return table("\n".join(["id,shop,qty", *lines]))


@pytest.fixture
def undecided(table):
    return table("id,day\n1,03/04/2026\n2,05/06/2026\n3,03/04/2026\n4,\n")


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT qty FROM t", AMOUNTS),
        ("SELECT qty FROM (SELECT * FROM t)", AMOUNTS),
        ("WITH a AS (SELECT * FROM t), b AS (SELECT qty FROM a) SELECT * FROM b", AMOUNTS),
        ("SELECT b.qty FROM t a JOIN t b ON a.id = b.id", AMOUNTS),
        ("SELECT b.qty FROM t a LEFT JOIN t b ON a.id + 2 = b.id WHERE a.id < 3", ["several", None]),
        ("SELECT qty FROM t a FULL JOIN t b USING (qty) WHERE a.id = 3", ["several", "several"]),
        ("SELECT qty FROM t WHERE id < 7 GROUP BY qty", ["1", "2", "several", None]),
        ("SELECT qty FROM t WHERE id < 4 GROUP BY ROLLUP (qty) HAVING count(*) = 1", ["1", "2", "several"]),
        ("SELECT DISTINCT qty FROM t WHERE id < 7", ["1", "2", "several", None]),
        ("SELECT qty FROM t WHERE id < 5 UNION SELECT qty FROM t WHERE id = 6", ["1", "2", "several", None]),
        ("SELECT 0.5 AS qty UNION ALL SELECT qty FROM t WHERE id IN (3, 4)", ["0.5", "several", None]),
        ("SELECT qty FROM t WHERE id < 5 EXCEPT SELECT qty FROM t WHERE id = 4", ["1", "2", "several"]),
        ("SELECT qty FROM t WHERE id < 5 INTERSECT SELECT qty FROM t WHERE id > 5", ["several"]),
        ("SELECT lag(qty) OVER (ORDER BY id) AS qty FROM t", [None, *AMOUNTS[:-1]]),
        ("SELECT lag(qty, 1, 0) OVER (ORDER BY id) AS qty FROM t", ["0", *AMOUNTS[:-1]]),
        ("SELECT last(qty) IGNORE NULLS OVER (ORDER BY id) AS qty FROM t LIMIT 4", ["1", "2", "several", "several"]),
        ("SELECT qty * 2 AS qty FROM t LIMIT 4", ["2", "4", "several", None]),
        ("SELECT coalesce(qty, 0) AS qty FROM t LIMIT 4", ["1", "2", "several", "0"]),
        ("SELECT CASE WHEN qty > 1 THEN 1 ELSE 0 END AS qty FROM t LIMIT 4", ["0", "1", "several", "0"]),
        ("SELECT (SELECT qty FROM t WHERE id = 3) AS qty", ["several"]),
        ("SELECT max(qty) AS qty FROM t WHERE id = 3", ["several"]),
        ("SELECT max_by(qty, id) AS qty FROM t WHERE id < 4", ["several"]),
        ("SELECT min_by(id, qty) AS qty FROM t WHERE id = 3", ["several"]),
        ("SELECT explode(array(qty)) AS qty FROM t WHERE id IN (2, 3)", ["2", "several"]),
        ("SELECT qty FROM (SELECT id, qty AS a FROM t) UNPIVOT (qty FOR k IN (a)) WHERE id IN (3, 4)", ["several"]),
    ],
)
def test_an_unreadable_cell_never_becomes_a_blank(orders, query, expected):
    result = wb.sql(query, t=orders)
    assert typed(result)["qty"] == expected
    assert result.columns[0].unreadable == expected.count("several")
    assert result.columns[0].type.is_number


def test_unreadable_keys_group_and_join_by_their_text(orders):
    grouped = wb.sql("SELECT count(*) AS n FROM t WHERE id < 7 GROUP BY qty", t=orders)
    assert values(grouped) == {"n": [1, 2, 2, 1]}
    joined = wb.sql("SELECT b.id FROM t a JOIN t b ON a.qty = b.qty WHERE a.id IN (3, 4)", t=orders)
    assert values(joined) == {"id": [3, 6]}


def test_an_aggregate_says_that_it_leaves_unreadable_cells_out(orders):
    result = wb.sql("SELECT sum(qty) AS total, count(qty) AS filled FROM t", t=orders)
    assert values(result) == {"total": [80], "filled": [15]}
    assert any("leave out unreadable" in str(note) for note in result.notes)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT day FROM t WHERE id < 3", ["03/04/2026", "05/06/2026"]),
        ("WITH a AS (SELECT * FROM t) SELECT b.day FROM a JOIN t b USING (id) WHERE id = 2", ["05/06/2026"]),
        ("SELECT DISTINCT day FROM t", ["03/04/2026", "05/06/2026", None]),
        ("SELECT day FROM t GROUP BY day HAVING count(*) > 1", ["03/04/2026"]),
        ("SELECT day FROM t WHERE id = 1 UNION ALL SELECT day FROM t WHERE id = 2", ["03/04/2026", "05/06/2026"]),
        ("SELECT lead(day) OVER (ORDER BY id) AS day FROM t LIMIT 1", ["05/06/2026"]),
    ],
)
def test_an_undecided_column_passes_through_undecided(undecided, query, expected):
    result = wb.sql(query, t=undecided)
    assert typed(result)["day"] == expected
    assert result.columns[0].undecided


@pytest.mark.parametrize(
    "query",
    [
        "SELECT month(day) FROM t",
        "SELECT id FROM t WHERE day > DATE '2026-04-01'",
        "SELECT id FROM t ORDER BY day",
        "SELECT max(day) FROM t",
        "SELECT day + 1 FROM (SELECT DISTINCT day FROM t)",
        "SELECT coalesce(day, DATE '2026-01-01') FROM t",
    ],
)
def test_an_undecided_column_refuses_to_give_its_value(undecided, query):
    with pytest.raises(wb.WorkbenchError, match=r"day.*date_format"):
        wb.sql(query, t=undecided)


@pytest.mark.parametrize(
    ("query", "advice", "spot"),
    [
        ("SELECT qtty FROM t", "Did you mean qty", "qtty"),
        ("SELECT id\nFROM t\nWHERE shopp = 'a'", "Did you mean shop", "shopp"),
        ("SELECT t.qtty FROM t", "qty", "t.qtty"),
        ("SELECT lenght(shop) FROM t", "Did you mean length", "lenght"),
        ("SELECT id FROM tt", "no table tt", "tt"),
        ("SELECT xxhash64(shop) FROM t", "Spark engine", "xxhash64"),
        ("SELECT shop, qty FROM t GROUP BY shop", "must be in GROUP BY", "qty"),
        ("SELECT id FROM t a JOIN t b ON a.id = b.id", "a.id or b.id", "id"),
        ("SELECT id FROM t WHERE sum(qty) > 1", "cannot stand here", "sum"),
        ("SELECT year(qty) FROM t", "to_date", "qty"),
        ("SELECT id FROM t WHERE shop RLIKE '(a'", "not closed", "shop RLIKE '(a'"),
        ("SELECT id IS NULL = qty IS NULL FROM t", "(a IS NULL) = (b IS NULL)", "="),
        ("SELECT upper(shop, 1) FROM t", "takes 1 argument", "upper"),
    ],
)
def test_an_error_points_at_the_spot_and_says_what_to_do(orders, query, advice, spot):
    with pytest.raises(wb.SqlError) as caught:
        wb.sql(query, t=orders)
    message, line, carets = str(caught.value).split("\n")
    assert advice in message
    assert line[carets.index("^") : len(carets)] == spot
