"""The benchmark's 24 rules on a Spark Connect server with two executor processes, against the same in plain PySpark."""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

HERE = Path(__file__).parent
sys.path[:0] = [str(HERE / "runners"), str(HERE.parent / "tests")]

from common import RULES  # noqa: E402


def by_workbench(url, data):
    from run_workbench import failed, spec

    import workbench as wb

    return failed(
        wb.check(data / "orders.parquet", list(map(spec, RULES)), {"customers": data / "customers.parquet"}, engine=url)
    )


def by_pyspark(url, data):
    """One query, which counts each rule's failing rows."""
    from pyspark.sql import SparkSession

    spark = SparkSession.builder.remote(url).config("spark.sql.ansi.enabled", "false").getOrCreate()
    for name in ("orders", "customers"):
        spark.read.parquet(str(data / f"{name}.parquet")).createOrReplaceTempView(name)

    def fails(rule):
        if rule.kind == "unique":
            return f"count(*) OVER (PARTITION BY {', '.join(rule.columns)}) > 1"
        if rule.kind == "foreign_key":
            return (
                f"{rule.column} IS NOT NULL AND NOT EXISTS (SELECT 1 FROM customers c WHERE c.{rule.params['column']} "
                f"= o.{rule.column})"
            )
        return f"NOT ({rule.spark_sql})"

    flags = ", ".join(f"{fails(rule)} AS {rule.id}" for rule in RULES)
    counts = ", ".join(f"count_if({rule.id}) AS {rule.id}" for rule in RULES)
    return spark.sql(f"SELECT {counts} FROM (SELECT {flags} FROM orders o)").first().asDict()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda path: Path(path).resolve(), help="folder written by make_orders.py")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--client", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.client:
        import resource

        counts = globals()[given.client[0]](given.client[1], given.data)
        return print(json.dumps([counts, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024]))
    from servers import spark_server

    here = [sys.executable, HERE / "runners" / "run_workbench.py", "counts", given.data, ""]
    reference = json.loads(subprocess.check_output(here))["counts"]
    found = {"by_pyspark": [], "by_workbench": []}
    with spark_server("local-cluster[2,1,2048]", **{"executor.memory": "2g", "sql.shuffle.partitions": 8}) as (url, _):
        for turn in range(given.repeats + 1):
            for name, runs in found.items():
                started = time.perf_counter()
                counts, memory = json.loads(
                    subprocess.check_output([sys.executable, __file__, given.data, "--client", name, url])
                )
                assert counts == reference, (name, counts)
                runs.append((time.perf_counter() - started, memory))
                print(f"{name}: {runs[-1][0]:.1f} s, {memory} MiB" + " (warming up)" * (not turn), flush=True)
    seconds = [median(run[0] for run in runs[1:]) for runs in found.values()]
    return print(
        f"PySpark {seconds[0]:.1f} s, workbench {seconds[1]:.1f} s: {seconds[1] / seconds[0]:.2f} times as long"
    )


if __name__ == "__main__":
    main()
