"""Times a table's status and the dashboard, with 200 tables and a million recorded results.

python benchmarks/monitoring.py [--tables N] [--rules N] [--results N]

Each table is really checked once. That run is then recorded again for each earlier day, with statuses drawn by chance.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import timeit
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pyarrow as pa

import workbench as wb
from workbench.rules.rule import CATEGORIES
from workbench.workspace.monitoring import history


def fill(home, tables, rules, runs):
    chance, now = random.Random(1), datetime.now(UTC)
    specs = [{"category": list(CATEGORIES)[n % 8], "expression": f"c{n % 5} > {-n}"} for n in range(rules)]
    for number in range(tables):
        home.import_table(pa.table({f"c{n}": [1, 2] for n in range(5)}), name := f"s{number % 9}.t{number}")
        home.add_rules(name, specs)
        (run,) = home.monitoring.run(name).runs
        result = run.result
        sorts = [[replace(o, status=word) for word in ("valid",) * 30 + ("warning", "error")] for o in result.outcomes]
        with home.catalog.store.transaction() as transaction:
            for ago in reversed(range(runs - 1)):
                at = now - timedelta(min(runs, 200) * ago / runs)
                again = history.begin(transaction, name, run, at, "")
                history.finish(transaction, again, is_whole=True)
                outcomes = list(map(chance.choice, sorts))
                history.add_results(transaction, name, again.id, at, result.rules, outcomes, every_target=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tables", type=int, default=200)
    parser.add_argument("--rules", type=int, default=25)
    parser.add_argument("--results", type=int, default=1_000_000)
    parser.add_argument("--keep", help="A folder in which to leave the workspace.")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        home = wb.Workspace(args.keep or folder)
        if not home.tables():
            fill(home, args.tables, args.rules, args.results // args.tables // args.rules)
        command = [sys.executable, "-m", "workbench", "status", "s0.t0", "--workspace", home.folder]
        cases = {
            "status": lambda: home.status("s0.t0"),
            "status of a year": lambda: home.status("s0.t0", months=12),
            "dashboard": home.monitoring.dashboard,
            "workbench status": lambda: subprocess.run(command, capture_output=True),
            "a recorded run": lambda: home.check("s0.t0"),
        }
        print(f"{home.catalog.store.rows('SELECT count(*) FROM results')[0][0]:,} results. The worst of three:")
        for name, action in cases.items():
            print(f"{name:<20}{1000 * max(timeit.repeat(action, number=1, repeat=3)):8.0f} ms")


if __name__ == "__main__":
    main()
