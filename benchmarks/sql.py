"""Times ordinary conditions and queries through Workbench, beside the same written for DuckDB.

python benchmarks/sql.py FOLDER     # holds orders.parquet and customers.parquet, from make_orders.py
"""

import argparse
import timeit
from functools import partial
from pathlib import Path

import duckdb

import workbench as wb

# Spark SQL, and DuckDB's where that differs.
CONDITIONS = {
    "range": ("quantity BETWEEN 1 AND 100",),
    "list": ("status IN ('new', 'paid', 'shipped', 'delivered')",),
    "upper and trim": ("upper(trim(country)) = country",),
    "lower": ("lower(email) = email",),
    "length": ("length(sku) = 9",),
    "like": ("email LIKE '%@%.%'",),
    "pattern": (r"sku RLIKE '^[A-Z]{3}-\\d{5}$'", r"regexp_matches(sku, '^[A-Z]{3}-\d{5}$')"),
    "replace": (
        r"length(regexp_replace(phone, '\\D', '')) >= 10",
        r"length(regexp_replace(phone, '\D', '', 'g')) >= 10",
    ),
    "round": ("abs(round(quantity * unit_price * (1 - discount), 2) - total) < 0.011",),
    "dates": ("datediff(ship_date, order_date) BETWEEN 0 AND 30", "ship_date - order_date BETWEEN 0 AND 30"),
    "cast": ("try_cast(substr(sku, 5) AS int) IS NOT NULL",),
    "cast, all different": ("try_cast(substr(phone, 2) AS bigint) > 0",),
    "split": ("split(email, '@')[1] <> ''", "string_split(email, '@')[2] <> ''"),
}
QUERIES = {
    "filter": ("SELECT order_id, total FROM orders WHERE total > 500 AND status = 'delivered'",),
    "group": ("SELECT country, status, count(*), sum(total), avg(quantity) FROM orders GROUP BY country, status",),
    "group by month": (
        "SELECT date_format(order_date, 'yyyy-MM'), count(DISTINCT customer_id) FROM orders GROUP BY 1",
        "SELECT strftime(order_date, '%Y-%m'), count(DISTINCT customer_id) FROM orders GROUP BY 1",
    ),
    "distinct": ("SELECT DISTINCT customer_id, country FROM orders",),
    "join": ("SELECT o.order_id, c.name FROM orders o JOIN customers c ON o.customer_id = c.customer_id",),
    "join and group": ("SELECT name, sum(total) FROM orders JOIN customers USING (customer_id) GROUP BY name",),
    "not in": ("SELECT order_id FROM orders WHERE customer_id NOT IN (SELECT customer_id FROM customers)",),
    "latest": (
        "SELECT order_id FROM orders QUALIFY row_number() OVER (PARTITION BY customer_id ORDER BY created_at DESC) = 1",
    ),
    "top": ("SELECT * FROM orders ORDER BY total DESC LIMIT 10",),
    "union": ("SELECT customer_id FROM orders UNION SELECT customer_id FROM customers",),
}
# Workbench keeps the rows' order, and lets it break ties. These ask that of DuckDB too; r is the row's number.
IN_ORDER = {
    "group": "{} ORDER BY min(r)",
    "group by month": "{} ORDER BY min(r)",
    "distinct": "SELECT customer_id, country FROM orders GROUP BY ALL ORDER BY min(r)",
    "join": "{} ORDER BY o.r, c.r",
    "join and group": "{} ORDER BY min(orders.r)",
    "not in": "{} ORDER BY r",
    "latest": "SELECT order_id FROM orders "
    "QUALIFY row_number() OVER (PARTITION BY customer_id ORDER BY created_at DESC, r) = 1 ORDER BY r",
    "top": "SELECT * EXCLUDE (r) FROM orders ORDER BY total DESC, r LIMIT 10",
    "union": "SELECT customer_id FROM (SELECT customer_id, 0 AS side, r FROM orders "
    "UNION ALL SELECT customer_id, 1, r FROM customers) GROUP BY 1 ORDER BY min(side), min(r)",
}


def timed(action, runs):
    """The least milliseconds."""
    return 1000 * min(timeit.repeat(action, repeat=runs, number=1))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    paths = {name: args.folder / f"{name}.parquet" for name in ("orders", "customers")}
    database, numbered = duckdb.connect(), duckdb.connect()
    for name, path in paths.items():
        database.read_parquet(str(path)).create_view(name)
        numbered.sql(
            f"SELECT *, file_row_number AS r FROM read_parquet({duckdb.ConstantExpression(str(path))})"
        ).create_view(name)

    tables = {name: wb.read(path) for name, path in paths.items()}

    def check(condition):  # on a copy of the table, so that no verdict is remembered
        wb.check(tables["orders"].changed(), [{"category": "Validity", "expression": condition}])

    def plain(query, database=database):
        database.sql(query).to_arrow_table()

    orders = f"read_parquet({duckdb.ConstantExpression(str(paths['orders']))})"
    cases = (
        {
            name: (partial(check, forms[0]), f"SELECT file_row_number FROM {orders} WHERE ({forms[-1]}) IS NOT TRUE")
            for name, forms in CONDITIONS.items()
        }
        | {
            f"where {name}": (
                partial(wb.sql, f"SELECT count(*) FROM orders WHERE {forms[0]}", **tables),
                f"SELECT count(*) FROM orders WHERE {forms[-1]}",
            )
            for name, forms in CONDITIONS.items()
        }
        | {name: (partial(wb.sql, forms[0], **tables), forms[-1]) for name, forms in QUERIES.items()}
    )
    print(f"{'milliseconds':<28}{'Workbench':>10}{'DuckDB':>10}{'DuckDB, in order':>18}")
    for name, (action, query) in cases.items():
        ours, theirs = timed(action, args.runs), timed(partial(plain, query), args.runs)
        ordered = timed(partial(plain, IN_ORDER[name].format(query), numbered), args.runs) if name in IN_ORDER else None
        print(f"{name:<28}{ours:>10.0f}{theirs:>10.0f}{f'{ordered:.0f}' if ordered else '':>18}")


if __name__ == "__main__":
    main()
