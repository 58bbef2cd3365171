"""Times the runners as whole processes, in turns, checks them against the reference, and prints the table of targets.

python benchmarks/run.py FOLDER     # from make_orders.py, which is run first if the folder is not there
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path
from statistics import median
from typing import Any

import duckdb
import yaml

FLAGGED = "SELECT id, count(*) FROM (SELECT unnest(DQ_Rule_IDs) AS id FROM read_parquet(?)) GROUP BY 1"
HERE = Path(__file__).parent
# Recompiling on every import would inflate the time of a process.
ENV = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"} | {"PYTHONPATH": str(HERE / "runners")}
PEERS = {
    "dataframely": "dataframely==3.1.2 polars==2.2.0 numpy==2.4.6",
    "eliza": "eliza-dq==0.2.1 polars==2.2.0",
    "pandera": "pandera==0.37.1 polars==2.2.0 pandas pyarrow",
    "summarize": "duckdb==2.0.1",
    "fg_profiling": "fg-data-profiling==4.20.0 pyarrow",
}
# Each job, and the peers that can do it.
JOBS = {
    "authoring": ["dataframely"],
    "counts": ["dataframely", "eliza", "pandera"],
    "flags": ["dataframely", "pandera"],
    "statistics": ["summarize"],
    "profile": ["summarize", "fg_profiling"],
}
TARGETED = ["authoring", "counts", "flags"]
Figures = dict[str, tuple[float, float]]
"""Each runner's seconds and peak MiB."""


def peer_python(name: str, venvs: Path) -> Path:
    """Each peer has an environment of its own, made on first use."""
    python = venvs / name / "bin" / "python"
    if not python.exists():
        venv.create(venvs / name, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PEERS[name].split()], check=True)
    return python


def measure(python: Path, script: Path, *args: str | Path) -> dict[str, Any]:
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start = time.perf_counter()
        process = subprocess.Popen([python, script, *args], stdout=out, stderr=err, env=ENV)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if process.returncode:
            raise RuntimeError(f"exit {process.returncode}: {err.read()[-1200:]}")
        rss = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return json.loads(out.read().splitlines()[-1]) | {"wall": wall, "rss": rss}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder written by make_orders.py")
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=TARGETED)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=[name for name in PEERS if name != "fg_profiling"])
    parser.add_argument("--venvs", type=Path, default=HERE / "venvs")
    parser.add_argument("-n", "--repeat", type=int, default=3)
    return parser.parse_args()


def run_job(job: str, args: argparse.Namespace, output: Path) -> Figures:
    peers = {name: peer_python(name, args.venvs) for name in args.peers if name in JOBS[job]}
    pythons = {"workbench": Path(sys.executable)} | peers
    runners = {name: (python, HERE / "runners" / f"run_{name}.py") for name, python in pythons.items()}
    expected = {}
    if "dataframely" in JOBS[job]:
        expected = measure(Path(sys.executable), HERE / "runners/reference.py", "counts", args.data, output)["counts"]
    runs: dict[str, list[dict[str, Any]]] = {name: [] for name in runners}
    problems: dict[str, str] = {}
    for turn in range(args.repeat):
        for name in list(runners)[:: -1 if turn % 2 else 1]:
            if name in problems:
                continue
            try:
                result = measure(*runners[name], job, args.data, output)
                found = result["counts"]
                if job == "flags" and name == "workbench" and not turn:
                    found = dict.fromkeys(found, 0) | dict(duckdb.execute(FLAGGED, [str(output)]).fetchall())
                if wrong := {rule: (found.get(rule), n) for rule, n in expected.items() if found.get(rule) != n}:
                    raise RuntimeError(f"counts differ (got, expected): {wrong}")
                runs[name].append(result)
            except (RuntimeError, OSError) as error:
                problems[name] = str(error)
            output.unlink(missing_ok=True)
    print(f"\n{job:<20}{'wall s':>9}{'in-proc s':>11}{'(min-max)':>15}{'in-proc CPU s':>15}{'peak MiB':>10}")
    for name in sorted(runs.keys() - problems.keys(), key=lambda name: median(r["seconds"] for r in runs[name])):
        wall, seconds, cpu, rss = ([r[key] for r in runs[name]] for key in ("wall", "seconds", "cpu", "rss"))
        spread = f"{min(seconds):.2f}-{max(seconds):.2f}"
        print(f"{name:<20}{median(wall):9.2f}{median(seconds):11.2f}{spread:>15}{median(cpu):15.2f}{median(rss):10.0f}")
    sys.stdout.flush()
    if problems:
        sys.exit("\n".join(f"{name} failed: {problem}" for name, problem in problems.items()))
    return {name: (median(r["wall"] for r in own), median(r["rss"] for r in own)) for name, own in runs.items()}


def make_orders(rows: int, folder: Path) -> None:
    subprocess.run([sys.executable, HERE / "make_orders.py", str(rows), "1", folder], check=True)


def starting(folder: Path) -> tuple[float, float]:
    """The seconds of `workbench check` on 1,000 rows by the 24 rules, and of only importing DuckDB and sqlglot."""
    sys.path.append(str(HERE / "runners"))
    from run_workbench import RULES, spec

    make_orders(1_000, folder)
    (folder / "rules.yaml").write_text(yaml.safe_dump({"rules": [spec(rule) for rule in RULES]}))
    check = "-m workbench check orders.parquet --rules rules.yaml --table customers=customers.parquet".split()

    def seconds(arguments: list[str], code: int) -> float:
        start = time.perf_counter()
        done = subprocess.run([sys.executable, *arguments], cwd=folder, env=ENV, capture_output=True)
        assert done.returncode == code, done.stderr
        return time.perf_counter() - start

    ours, bare = zip(
        *((seconds(check, 2), seconds(["-c", "import duckdb, sqlglot"], 0)) for _ in range(15)), strict=True
    )
    return median(ours), median(bare)


def print_targets(found: dict[str, Figures], small: tuple[float, float]) -> None:
    print("\n| Job | workbench | Beside | Ratio |\n|---|---|---|---|")
    for job in TARGETED:
        ours = found[job].pop("workbench")
        theirs, peer = min((seconds, name) for name, (seconds, _) in found[job].items())
        memory = found[job]["dataframely"][1]
        print(f"| {job} | {ours[0]:.1f} s | {peer}, {theirs:.1f} s | {theirs / ours[0]:.2f} times as fast |")
        print(f"| its peak memory | {ours[1]:,.0f} MiB | dataframely, {memory:,.0f} MiB | 1/{memory / ours[1]:.1f} |")
    ratio = f"{small[0] / small[1]:.1f} times as long"
    print(f"| a command on 1,000 rows | {small[0]:.2f} s | the two imports, {small[1]:.2f} s | {ratio} |")


def main() -> None:
    args = arguments()
    if not args.data.exists():
        make_orders(10_000_000, args.data)
    with tempfile.TemporaryDirectory() as folder:
        found = {job: run_job(job, args, Path(folder, "flagged.parquet")) for job in args.jobs}
        if all("dataframely" in found.get(job, ()) for job in TARGETED):
            print_targets(found, starting(Path(folder)))


if __name__ == "__main__":
    main()
