"""Time runners as whole processes, interleaved, and check that they agree with the reference."""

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

HERE = Path(__file__).parent
PEERS = {
    "dataframely": "dataframely==3.1.2 polars==2.2.0 numpy==2.4.6",
    "summarize": "duckdb==2.0.1",
    "fg_profiling": "fg-data-profiling==4.20.0 pyarrow",
}
# Each job, and the peers that can do it.
JOBS = {
    "authoring": ["dataframely"],
    "counts": ["dataframely"],
    "statistics": ["summarize"],
    "profile": ["summarize", "fg_profiling"],
}


def peer_python(name: str, venvs: Path) -> Path:
    """Each peer has an environment of its own, made on first use."""
    python = venvs / name / "bin" / "python"
    if not python.exists():
        venv.create(venvs / name, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PEERS[name].split()], check=True)
    return python


def measure(python: Path, script: Path, *args: str | Path) -> dict[str, Any]:
    env = os.environ | {"PYTHONPATH": str(HERE / "runners")}
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # recompiling on every import would inflate wall time
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start = time.perf_counter()
        process = subprocess.Popen([python, script, *args], stdout=out, stderr=err, env=env)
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
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=["dataframely", "summarize"])
    parser.add_argument("--venvs", type=Path, default=HERE / "venvs")
    parser.add_argument("-n", "--repeat", type=int, default=3)
    return parser.parse_args()


def run_job(job: str, args: argparse.Namespace, output: Path) -> bool:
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
    for name, problem in problems.items():
        print(f"{name:<20}FAILED {problem}")
    sys.stdout.flush()
    return not problems


def main() -> None:
    args = arguments()
    with tempfile.TemporaryDirectory() as folder:
        results = [run_job(job, args, Path(folder, "flagged.parquet")) for job in args.jobs]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
