"""Times each of triage's answers, and measures how often a planted cause is found.

python benchmarks/triage.py FOLDER     # holds orders.parquet and customers.parquet, from make_orders.py
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import duckdb

HERE = Path(__file__).parent
sys.path += [str(HERE / "runners"), str(HERE.parent / "tests")]

import causing  # noqa: E402
from common import RULES  # noqa: E402
from run_workbench import spec  # noqa: E402
from workflows import routing  # noqa: E402

import workbench as wb  # noqa: E402

# A day later: some quantities are mended, and one country's are broken from a date on.
LATER = """COPY (SELECT * REPLACE (CASE WHEN country = 'DE' AND order_date >= '2025-03-03' THEN -quantity
WHEN order_id % 3 = 0 THEN least(greatest(quantity, 1), 100) ELSE quantity END AS quantity) FROM '{}') TO '{}'"""


def timed(name, work):
    start, found = time.perf_counter(), work()
    print(f"{name:<44}{time.perf_counter() - start:6.2f} s", flush=True)
    return found


def answers(folder, out):
    home = wb.Workspace(out / "home")
    for name in ("orders", "customers"):
        home.import_table(folder / f"{name}.parquet", f"shop.{name}")
    home.add_rules("shop.orders", {"key": ["order_id"], "rules": [spec(rule) for rule in RULES]})
    timed("a recorded run, with its violations kept", lambda: home.check("shop.orders"))
    duckdb.execute(LATER.format(folder / "orders.parquet", out / "later.parquet"))
    home.import_table(out / "later.parquet", "shop.orders")
    result = timed("checking the later table", lambda: home.check("shop.orders", record=False))
    compared = timed("what is new, for all 24 rules", lambda: home.triage.news(result))
    timed("the fixed rows", lambda: compared.rows(only="fixed", limit=100))
    seconds = {}
    for rule in RULES:
        start, found = time.perf_counter(), result.causes(rule.id)
        seconds[rule.id] = time.perf_counter() - start
        print(f"  {rule.id}: {found[0]}") if found else None
    print(f"{'causes, the slowest of 24 rules':<44}{max(seconds.values()):6.2f} s", max(seconds, key=seconds.get))
    timed("rules that fail together", result.together)
    rows = result.rows("quantity_range", 100).index
    timed("waiving 100 rows", lambda: home.triage.waive(result, "quantity_range", rows=rows, reason="Returns"))
    timed("the counts with those waivers", lambda: home.check("shop.orders", record=False))
    steps = routing(folder, out)
    steps.insert(3, {"name": "breaks", "kind": "formula", "columns": {"quantity": "if(country = 'DE', 0, quantity)"}})
    for _ in range(3):  # nothing is remembered between them, but the first also imports the steps
        found = timed("which step broke it", lambda: wb.trace({"steps": steps}, "positive", workspace=home))
    print(found)


def accuracy(seeds):
    def checked(seed, shape):
        table, cause = causing.made(seed, shape)
        return wb.check(table, [causing.RULE]), cause

    for shape in causing.SHAPES:
        found = sum(causing.is_found(*checked(seed, shape), shape) for seed in seeds)
        print(f"{shape:<12} found first in {found} of {len(seeds)}")
    more = range(seeds.start, seeds.start + 5 * len(seeds))
    print(f"no cause     named in {sum(bool(checked(seed, None)[0].causes('R')) for seed in more)} of {len(more)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--seed", type=int, default=5_000, help="the first of those for the planted causes")
    args = parser.parse_args()
    if not args.folder:
        return accuracy(range(args.seed, args.seed + 100))
    with tempfile.TemporaryDirectory() as out:
        return answers(args.folder.resolve(), Path(out))


if __name__ == "__main__":
    main()
