"""Times a workflow beside the same job written for DuckDB, its validation, and a fuzzy join.

python benchmarks/workflows.py FOLDER     # holds orders.parquet and customers.parquet, from make_orders.py
"""

import argparse
import random
import tempfile
import time
from pathlib import Path
from statistics import median

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

import workbench as wb

BY_HAND = """
CREATE TABLE checked AS
SELECT list_filter([CASE WHEN NOT quantity > 0 THEN 'positive' END,
                    CASE WHEN order_id NOT NULL AND count(*) OVER (PARTITION BY order_id) > 1 THEN 'once' END,
                    CASE WHEN o.customer_id NOT NULL AND c.customer_id IS NULL THEN 'known' END],
                   lambda id: id NOT NULL) AS ids,
       o.* REPLACE (lower(status) AS status), quantity * unit_price AS gross, c.name
FROM '{folder}/orders.parquet' o LEFT JOIN '{folder}/customers.parquet' c USING (customer_id);
COPY (SELECT len(ids), * FROM checked WHERE len(ids) = 0) TO '{out}/good.parquet';
COPY (SELECT len(ids), * FROM checked WHERE len(ids) > 0) TO '{out}/bad.parquet';
"""


def routing(folder, out):
    rules = [
        {"id": "positive", "expression": "quantity > 0"},
        {"id": "once", "kind": "unique", "columns": ["order_id"]},
        {"id": "known", "kind": "exists", "columns": ["customer_id"], "table": "customers"},
    ]
    return [
        {"name": "customers", "kind": "source", "path": f"{folder}/customers.parquet"},
        {"name": "orders", "kind": "source", "path": f"{folder}/orders.parquet"},
        {"kind": "case", "columns": ["status"], "to": "lower"},
        {"kind": "formula", "columns": {"gross": "quantity * unit_price"}},
        {"kind": "assert", "rules": rules},
        {"kind": "join", "other": "customers", "keys": ["customer_id"]},
        {"kind": "write", "path": f"{out}/good.parquet", "leave_out_failing": True, "failing_to": f"{out}/bad.parquet"},
    ]


def fuzzy(out):
    """Every one of the 100,000 names is different, and has a typo."""
    draw, letters = random.Random(1), "abcdefghijklmnopqrstuvwxyz"
    known = [" ".join("".join(draw.choices(letters, k=draw.randint(4, 10))) for _ in range(3)) for _ in range(10_000)]
    typed = set()
    while len(typed) < 100_000:
        at = draw.randrange(len(name := draw.choice(known)))
        typed.add(name[:at] + draw.choice(letters) + name[at:])
    for file, names in (("known", known), ("typed", sorted(typed))):
        pq.write_table(pa.table({"name": names}), f"{out}/{file}.parquet")
    sources = [{"name": name, "kind": "source", "path": f"{out}/{name}.parquet"} for name in ("known", "typed")]
    return [*sources, {"kind": "fuzzy_join", "other": "known", "column": "name"}]


def timed(name, work, runs):
    seconds = []
    for _ in range(runs):
        start, found = time.perf_counter(), work()
        seconds.append(time.perf_counter() - start)
    steps = ", ".join(
        f"{step['name']} {step['seconds']:.1f}" for step in getattr(found, "steps", []) if "seconds" in step
    )
    print(f"{name:<12}{median(seconds):8.2f} s  {steps}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as out:
        workflow, matching = {"steps": routing(args.folder.resolve(), out)}, {"steps": fuzzy(out)}

        def written():
            return [pq.read_metadata(f"{out}/{name}.parquet").num_rows for name in ("good", "bad")]

        timed("validate", lambda: wb.validate(workflow, workspace=out).problems, args.runs)
        timed("run", lambda: wb.run(workflow, workspace=out), args.runs)
        ours, by_hand = written(), BY_HAND.format(folder=args.folder, out=out)
        timed("DuckDB", lambda: duckdb.connect().execute(by_hand).close(), args.runs)
        assert ours == written(), (ours, written())
        timed("fuzzy join", lambda: wb.run(matching, workspace=out), args.runs)


if __name__ == "__main__":
    main()
