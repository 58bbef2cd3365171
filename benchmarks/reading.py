"""Times reading and importing files, beside DuckDB and pandas. Each runs in a process of its own."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

DUCKDB = "import duckdb", "duckdb.connect().execute(f\"CREATE TABLE t AS FROM '{path}'\")"
PANDAS = "import pandas", "pandas.read_excel(path, engine='openpyxl')"
WORKBENCH = "from workbench import Workspace", "Workspace(home).import_table(path, 'bench.orders')"
SCRIPT = """import sys, time
{}
path, home = sys.argv[1:]
start = time.perf_counter()
{}
print(time.perf_counter() - start)"""


def measure(job, path):
    """Seconds for the whole process and for the call alone, and the peak memory in MiB."""
    with tempfile.TemporaryDirectory() as home:
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, "-c", SCRIPT.format(*job), path, home], stdout=subprocess.PIPE)
        call = float(process.stdout.read().split()[-1])
        usage = os.wait4(process.pid, 0)[2]
        return time.perf_counter() - start, call, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def workbook_of(csv, rows, path):
    import duckdb
    from openpyxl import Workbook

    book, found = Workbook(write_only=True), duckdb.read_csv(str(csv)).limit(rows)
    sheet = book.create_sheet()
    for row in (found.columns, *found.fetchall()):
        sheet.append(row)
    book.save(path)


def compare(title, path, jobs, repeat):
    runs = [{name: measure(job, path) for name, job in jobs.items()} for _ in range(repeat)]
    print(f"\n{f'{title}, {path.stat().st_size / 1e6:,.0f} MB':<28}{'process s':>10}{'call s':>9}{'peak MiB':>10}")
    for name in jobs:
        process, call, memory = (median(figures) for figures in zip(*(run[name] for run in runs), strict=True))
        print(f"{name:<28}{process:10.2f}{call:9.2f}{memory:10.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder written by make_orders.py with --csv")
    parser.add_argument("--workbook-rows", type=int, default=100_000, help="0 to leave the workbook out")
    parser.add_argument("-n", "--repeat", type=int, default=3)
    args = parser.parse_args()
    csv, workbook = args.data / "orders.csv", args.data / f"orders-{args.workbook_rows}.xlsx"
    compare("CSV", csv, {"workbench import": WORKBENCH, "DuckDB CREATE TABLE": DUCKDB}, args.repeat)
    if args.workbook_rows:
        if not workbook.exists():
            workbook_of(csv, args.workbook_rows, workbook)
        compare("Workbook", workbook, {"workbench import": WORKBENCH, "pandas.read_excel": PANDAS}, args.repeat)


if __name__ == "__main__":
    main()
