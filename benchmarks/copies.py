"""Times verified copies and comparisons, beside pandas, which verifies nothing.

python benchmarks/copies.py FOLDER     # holds orders.parquet and orders.csv, from make_orders.py --csv
"""

import argparse
import sys
import tempfile
import timeit
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy

import workbench as wb

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from servers import Servers


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--kinds", nargs="*", default=["postgresql", "mysql", "sqlite", "duckdb", "delta"])
    args = parser.parse_args()
    parquet, text = args.folder / "orders.parquet", args.folder / "orders.csv"

    def timed(name, ours, theirs=None):
        seconds = [f"{timeit.timeit(action, number=1):8.2f}" for action in (ours, theirs) if action]
        print(f"{name:<26}{''.join(seconds)}", flush=True)

    with tempfile.TemporaryDirectory() as folder, Servers() as servers, pytest.MonkeyPatch.context() as patch:
        home, out = wb.Workspace(Path(folder, "home")), Path(folder)
        print(f"{'seconds':<26}{'ours':>8}{'pandas':>8}")
        timed("CSV, byte for byte", lambda: wb.copy(text, out / "a.csv"))
        timed(
            "CSV to Parquet", lambda: wb.copy(text, out / "a.parquet"), lambda: pd.read_csv(text).to_parquet(out / "p")
        )
        timed(
            "Parquet to CSV",
            lambda: wb.copy(parquet, out / "b.csv"),
            lambda: pd.read_parquet(parquet).to_csv(out / "p"),
        )
        timed("verify CSV and Parquet", lambda: wb.verify(text, parquet, "order_id").to_dict())

        def database(kind):
            there = servers.connect(home, kind, patch, kind)
            settings = getattr(home.connections[kind], "engine_settings", None)
            engine = settings and sqlalchemy.create_engine(
                settings(False)[0] if kind != "sqlite" else f"sqlite:///{out}/p.db"
            )
            write = engine and (lambda: pd.read_parquet(parquet).to_sql("p", engine, index=False, chunksize=50_000))
            timed(f"write to {kind}", lambda: wb.copy(parquet, there("t"), workspace=home), write)
            read = engine and (lambda: pd.read_sql_table("p", engine))
            timed(f"import from {kind}", lambda: home.import_table(there("t"), f"{kind}.t"), read)

        for kind in args.kinds:
            database(kind)


if __name__ == "__main__":
    main()
