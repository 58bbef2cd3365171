"""Nothing is lost to a kill, a full disk or other processes."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
from flowing import flow, saved
from helpers import ROOT, csv_rows, missing, rule, slow, some_of, typed

import workbench as wb
from workbench.core import claims

OLD, NEW = ["1"], ["2", "-3"]
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it uses fork, signals and mounts")


def leftovers(home):
    """A replaced version stays for a day, and is none."""
    known = {name for (name,) in home.catalog.store.rows("SELECT name FROM files")}
    staged = [*Path().rglob("*.partial"), *home.catalog.store.claims.glob("*"), *Path("tmp").glob("*")]
    return staged + [path for path in home.folder.glob("Tables/*") if path.name not in known]


def numbers(table):
    return typed(wb.read(table))["n"]


@pytest.fixture
def prepared(file, monkeypatch):
    monkeypatch.setattr(claims, "_STARTING_SECONDS", -1)
    file("n\n1\n", "old.csv"), file("n\n2\n-3\n", "new.csv"), Path("tmp").mkdir()
    file(json.dumps({"rules": [rule("n > 0", id="new")]}), "rules.yaml")
    steps = "{kind: source, path: '${file}'}", "{kind: write, path: out/a.csv}", "{kind: write, path: out/b.parquet}"
    home = wb.Workspace("home")
    home.workflows.add(saved(flow(*steps, "{kind: save_mv, view: a.w}", parameters={"file": "old.csv"})))
    file("n\n2\n-3\n", "files/a.csv"), file("n\n2\n-3\n", "files/deep/b.csv")
    return home


def reset(home, job, file):
    if job == "import":
        home.import_table("old.csv", "a.t")
    elif job == "save":
        home.save_view(home.check("old.csv", [rule("n > 0", id="old")]), "a.v", replace=True)
    elif job == "copy":
        file("n\n1\n", "copied/a.csv"), file("n\n1\n", "copied/deep/b.csv")
    else:
        wb.run("trial", workspace=home)


def state(home, job):
    """What the job has written. Its parts must all be old, or all be new."""
    if job == "import":
        return numbers(home.table("a.t"))
    if job == "save":
        found = numbers(home.view_result("a.v").table)
        assert [line["Rule_ID"] for line in csv_rows(home.rule_csv("a.v"))] == ["old" if found == OLD else "new"]
        return found
    places = (
        ["copied/a.csv", "copied/deep/b.csv"] if job == "copy" else ["out/a.csv", "out/b.parquet", home.table("a.w")]
    )
    first, *rest = map(numbers, places)
    assert all(other == first for other in rest)
    return first


@pytest.mark.parametrize(("job", "kills"), [("import", 14), ("save", 14), ("copy", 10), ("run", 26)])
def test_a_kill_at_any_point_loses_nothing(prepared, file, job, kills, monkeypatch):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = os.environ | {"TMPDIR": str(Path("tmp").absolute())}
    with subprocess.Popen([sys.executable, ROOT / "tests" / "dying.py"], env=environment, **pipes) as parent:

        def attempt(fatal):
            reset(prepared, job, file)
            print(json.dumps([job, fatal]), file=parent.stdin, flush=True)
            return json.loads(parent.stdout.readline())

        code, moments = attempt(0)
        assert (code, state(prepared, job)) == (0, NEW)
        seen = []
        for fatal in [*some_of(sorted(random.Random(job).sample(range(1, moments), kills - 1)), 3), moments]:
            runs = len(prepared.workflows.runs("trial"))
            assert attempt(fatal)[0] == -9
            home = wb.Workspace("home")
            seen.append(state(home, job))
            assert [path for path in leftovers(home) if path.parent.name != "tmp"] == [], fatal
            if job == "run" and len(history := home.workflows.runs("trial")) > runs + 1:
                assert history[0].status == ("Failed" if seen[-1] == OLD else "Completed")
        assert len(seen) == len(some_of(range(kills - 1), 3)) + 1
        assert seen == sorted(seen) and (seen[0], seen[-1]) == (OLD, NEW)
        for folder in Path("tmp").iterdir():
            os.utime(folder, (0, 0))
        assert attempt(0)[0] == 0
        assert leftovers(prepared) == []


@pytest.mark.parametrize("kind", some_of(["postgresql", "mysql", "sqlite", "duckdb", "delta", "s3", "azure"], 2))
def test_a_kill_while_writing_to_a_connection(connect, home, kind, file):
    there = connect(kind)
    target = there("t" if there.schema else "t.csv")
    wb.copy(file("n\n1\n"), target, workspace=home)
    script = (
        "import os, sys, workbench as wb\nfrom workbench.targets.delivery import Delivery\n"
        "Delivery.publish = lambda *_, **__: os.kill(os.getpid(), 9)\n"
        "wb.copy(*sys.argv[1:], mode='replace', workspace='home')"
    )
    assert subprocess.call([sys.executable, "-c", script, file("n\n2\n"), target]) == -9
    assert wb.verify(file("n\n1\n"), target, workspace=home).same
    wb.copy(file("n\n3\n"), target, mode="replace", workspace=home)
    assert (there.all_tables() == ["t"]) if there.schema else (there.contents() == {"t.csv": b"n\n3\n"})
    assert leftovers(wb.Workspace("home")) == []


FULL_DISK = """
import os, shutil, sys, workbench as wb
from pathlib import Path
home, outcomes = wb.Workspace("disk/home"), set()
def do(file):
    yield lambda: home.import_table(file, "a.t"), lambda: [home.table("a.t")]
    yield lambda: home.save_view(home.check(file, "rules.yaml"), "a.v", replace=True), lambda: [home.table("a.v")]
    yield lambda: wb.run("full.yaml", parameters={"file": file}, workspace=home), lambda: [home.table("a.w"), wb.read("disk/o.csv")]
for free in (0, 8, 40, 70, 100, 150, 250, 400, 2000):
    for (old, _), (new, written) in zip(do("old.csv"), do("big.csv")):
        old()
        Path("disk/filler").write_bytes(bytes(shutil.disk_usage("disk").free - free * 1024))
        try:
            new()
            rows = 20_000
        except wb.WorkbenchError as error:
            rows = 1
        os.unlink("disk/filler")
        home = wb.Workspace("disk/home")
        assert {table.rows for table in written()} == {rows}, free
        assert not [*Path("disk").rglob("*.partial"), *Path("disk/home/Staging").glob("*")], free
        assert "In Progress" not in [run.status for run in home.workflows.runs("full.yaml")]
        outcomes.add(rows)
assert outcomes == {1, 20_000}
"""


def test_a_full_disk_loses_nothing(prepared, file):
    """On a small disk of its own, in a namespace that ends with it."""
    file("n\n" + "".join(f"{n * 7919}\n" for n in range(20_000)), "big.csv"), Path("disk").mkdir()
    steps = "{kind: source, path: '${file}'}", "{kind: write, path: disk/o.csv}", "{kind: save_mv, view: a.w}"
    saved(flow(*steps, parameters={"file": "old.csv"}), "full.yaml")
    within = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs -o size=8m none disk && exec "$@"',
        "-",
    ]
    if subprocess.call([*within, "true"]):
        missing("A way to mount a small disk")
    done = subprocess.run([*within, sys.executable, "-c", FULL_DISK], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


WORKER = """
import sys, pyarrow as pa, workbench as wb
me = sys.argv[1]
for turn in range(6):
    home = wb.Workspace("home")
    rows = pa.table({"n": [f"{me}{turn}"] * 50})
    home.import_table(rows, f"{me}.t{turn}")
    home.import_table(rows, "shared.t")
    home.add_rules("shared.t", [{"category": "Validity", "expression": f"n <> '{me}{turn}'"}])
    home.save_view(home.check("shared.t"), "shared.v")
    wb.copy(rows, "db://rows", mode="append", workspace=home)
    wb.copy(rows, "out.csv", workspace=home)
    wb.run("trial", me, workspace=home)
"""


@slow
def test_four_processes_at_once(prepared):
    prepared.connections.add("db", "sqlite", path="db.sqlite")
    steps = "{kind: source, path: old.csv}", "{kind: write, path: out/a.csv}", "{kind: save_mv, view: a.w}"
    prepared.workflows.remove("trial")
    prepared.workflows.add(saved(flow(*steps, configurations={me: {} for me in "abcd"})))
    workers = [subprocess.Popen([sys.executable, "-c", WORKER, me], stderr=subprocess.PIPE, text=True) for me in "abcd"]
    assert [worker.communicate()[1] for worker in workers] == [""] * 4
    home, marks = wb.Workspace("home"), [f"{me}{turn}" for me in "abcd" for turn in range(6)]
    assert [numbers(home.table(f"{mark[0]}.t{mark[1]}")) for mark in marks] == [[mark] * 50 for mark in marks]
    assert len({found.id for found in home.rules("shared.t")}) == 24
    assert len(csv_rows(home.rule_csv("shared.v"))) == len(home.view_result("shared.v").rules)
    assert [len(set(numbers(table))) for table in (home.table("shared.t"), home.table("shared.v"), "out.csv")] == [
        1
    ] * 3
    assert sorted(numbers(home.import_table("db://rows", "db.rows"))) == sorted(marks * 50)
    assert [run.status for run in home.workflows.runs("trial")] == ["Completed"] * 24
    assert leftovers(home) == []
