"""Times the annotated workbook beside pandas' Styler.to_excel of the same highlighted rows.

python benchmarks/excel.py FOLDER     # holds orders.parquet and customers.parquet, from make_orders.py
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np

sys.path.insert(0, str(Path(__file__).parent / "runners"))

from common import RULES
from run_workbench import spec

import workbench as wb


def ours(result, path):
    result.save(path)


def styler(result, path):
    """Only the data sheet, with its flags and fills: no notes, reasons, summary, violations or profile."""
    frame = result.flagged(range(result.table.rows)).to_pandas()
    frame["DQ_Rule_IDs"] = frame["DQ_Rule_IDs"].map(",".join)
    fills = frame.astype(object).map(lambda _: "")
    for column, rows in result.cells().groupby("column")["row"]:
        fills.loc[rows - 1, column] = "background-color: #FFC7CE"
    start = time.perf_counter()
    frame.style.apply(lambda _: fills, axis=None).to_excel(path, index=False, engine="openpyxl")
    return start


def run(write, folder, rows):
    orders = wb.read(folder / "orders.parquet").subset(np.arange(rows))
    result = wb.check(orders, [spec(rule) for rule in RULES], {"customers": folder / "customers.parquet"})
    with tempfile.TemporaryDirectory() as scratch:
        path, start = Path(scratch, "out.xlsx"), time.perf_counter()
        start = write(result, path) or start
        return (
            time.perf_counter() - start,
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
            path.stat().st_size / 1e6,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--alone", action="store_true", help="leave pandas out")
    args = parser.parse_args()
    found = {write: [] for write in (ours, styler)[: 1 if args.alone else 2]}
    for _ in range(args.runs):
        for write, runs in found.items():
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                runs.append(pool.apply(run, (write, args.folder, args.rows)))
    for write, runs in found.items():
        seconds, memory, size = map(median, zip(*runs, strict=True))
        print(f"{write.__name__:<8}{seconds:8.1f} s{memory:8.0f} MiB{size:8.1f} MB on disk")


if __name__ == "__main__":
    main()
