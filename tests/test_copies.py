"""Copies of files and tables on this machine, and comparisons."""

import hashlib
import os
from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow as pa
import pytest
from flowing import flow, saved
from helpers import csv_rows, rule, typed
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench.copies import files
from workbench.targets import delimited, excel


def verdict(facts):
    found = facts["dataConsistencyVerification"]
    return found["VerificationResult"], found["InconsistentData"]


def everything():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_a_file_is_copied_byte_for_byte(cli, file):
    os.utime(source := file(content := b"Title\r\n\r\na;b\r\n\xe9;=1\r\n"), (1e9, 1e9))
    done = cli("copy", source, "deep/er/out.CSV", "--json")
    assert (done.code, verdict(done.json), done.json["logFilePath"]) == (0, ("Verified", "None"), None)
    figures = [done.json[key] for key in ("filesRead", "filesWritten", "filesSkipped", "dataRead", "dataWritten")]
    assert figures == [1, 1, 0, len(content), len(content)]
    assert done.json["dataConsistencyVerification"]["checksum"] == hashlib.md5(content).hexdigest()
    assert (Path("deep/er/out.CSV").read_bytes(), Path("deep/er/out.CSV").stat().st_mtime) == (content, 1e9)
    assert verdict(cli("copy", source, "new/", "--no-verify", "--json").json) == ("NotVerified", "None")
    assert sorted(everything()) == ["data.csv", "deep/er/out.CSV", "new/data.csv"]


@pytest.mark.parametrize("target", ["out.csv", "out.parquet", "out.xlsx", "out.bak"])
@pytest.mark.parametrize("content", ["a\tb\n1\tx\n", "a\tb\n"])
def test_a_rehearsal_fails_and_leaves_the_old_target(cli, file, target, content):
    source, _ = file(content, "data.tsv"), file("old", target)
    before = everything()
    done = cli("copy", source, target, "--damage-staged-copy", "--json")
    assert (done.code, verdict(done.json), everything()) == (4, ("Verified", "Found"), before)
    assert "without verification" in cli("copy", source, target, "--damage-staged-copy", "--no-verify").err
    assert everything() == before


@pytest.mark.parametrize("change", ["same size and time", "appended", "removed", "another"])
def test_a_source_that_changes_during_the_copy(file, monkeypatch, change):
    first, _, _ = file("one", "in/a"), file("two", "in/b"), file("old", "out/a")
    copy, then = files._copy, first.stat()

    def meddling(source, *rest):
        if source.path.endswith("b"):
            if change == "removed":
                first.unlink()
            else:
                file("ONE" if change.startswith("same") else "one more", "in/c" if change == "another" else "in/a")
                os.utime(first, ns=(then.st_atime_ns, then.st_mtime_ns)) if change.startswith("same") else None
        return copy(source, *rest)

    monkeypatch.setattr(files, "_copy", meddling)
    with pytest.raises(wb.UnverifiedError, match=r"during the copy|while it was being copied") as error:
        wb.copy("in", "out")
    assert (error.value.verification.written, sorted(map(str, Path("out").iterdir()))) == (0, ["out/a"])
    assert Path("out/a").read_text() == "old"


def test_bad_files_are_skipped_and_logged_only_when_asked(cli, file):
    file("1", "in/=a"), file("2", "in/sub/.b"), file("old", "out/=a")
    Path("in/gone").symlink_to("nowhere")
    os.mkfifo("in/pipe")
    assert (cli("copy", "in", "out").code, Path("out/sub").exists()) == (4, False)
    done = cli("copy", "in", "out", "--fault-tolerance", "--damage-staged-copy", "--log", "log.csv", "--json")
    assert (done.code, verdict(done.json)) == (1, ("Verified", "Skipped"))
    assert [done.json[f"files{word}"] for word in ("Read", "Written", "Skipped")] == [4, 1, 3]
    assert {(line["Level"], line["OperationName"]) for line in csv_rows("log.csv")} == {("Warning", "FileSkip")}
    assert [Path(line["OperationItem"]).name for line in csv_rows("log.csv")] == ["=a", "gone", "pipe"]
    assert {name: data for name, data in everything().items() if name.startswith("out")} == {
        "out/=a": b"old",
        "out/sub/.b": b"2",
    }


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("in/a.csv in/a.csv", "overwritten"), ("in/a.csv link.csv", "overwritten"), ("in/a.csv in", "overwritten"),
        ("in in/sub", "in the folder"), ("in in", "in the folder"), ("in in/a.csv", "one of the inputs"),
        ("in/a.csv link.parquet", "one of the inputs"), ("in/b.csv out.csv", "Did you mean a.csv"),
        ("in/a.csv out.json", "End its name"), ("in/a.csv out.csv --mode append", "written whole"),
        ("in/a.csv out.csv --separator ;", "byte for byte"), ("in/a.csv out.csv --log in/a.csv", "The log"),
        ("in/a.csv http://127.0.0.1/x.csv", "Cannot write"), ("in/a.csv nowhere://x.csv", "no connection nowhere"),
    ],
)  # fmt: skip
def test_what_is_refused(cli, file, arguments, words):
    file("a\n1\n", "in/a.csv")
    for name in ("link.csv", "link.parquet"):
        Path(name).symlink_to("in/a.csv")
    before, done = everything(), cli("copy", *arguments.split())
    assert (done.code, everything()) == (4, before)
    assert words in done.err


TEXT = st.none() | st.text(st.characters(exclude_categories=["Cs"]) | st.sampled_from("\"',;\r\n=_x0 "), max_size=6)


@given(st.lists(st.tuples(TEXT, TEXT, st.none() | st.datetimes(), st.none() | st.floats()), max_size=6))
def test_any_values_pass_a_true_verification(rows):
    kinds = [pa.string(), pa.string(), pa.timestamp("us"), pa.float64()]
    data = pa.table([pa.array([row[n] for row in rows], kind) for n, kind in enumerate(kinds)], list("abcd"))
    for name in ("out.csv", "out.parquet", "out.xlsx"):
        assert wb.copy(data, name).written == len(rows)
    wb.check(data, [rule("true")]).save("guarded.csv")
    assert wb.verify(data, "out.parquet").same


def test_a_writer_that_alters_a_value_is_found_out(file, monkeypatch):
    source, written = file("a\tb\n1.25\tAlexandra\n", "data.tsv"), delimited._bytes
    monkeypatch.setattr(
        delimited, "_bytes", lambda lines: ((bytes(b).replace(b"1.25", b"1.3"), n) for b, n in written(lines))
    )
    monkeypatch.setattr(excel, "escaped", lambda text: text[:4])
    for name in ("out.csv", "out.xlsx"):
        with pytest.raises(wb.UnverifiedError):
            wb.copy(source, name)
    assert list(everything()) == ["data.tsv"]


def test_text_that_a_workbook_would_cut(home):
    data = pa.table({"n": [1, 2], "text": ["x" * 40_000, "y"]})
    with pytest.raises(wb.UnverifiedError, match="would be cut"):
        wb.copy(data, "out.xlsx")
    done = wb.copy(data, "out.xlsx", fault_tolerance=True, workspace=home)
    assert (done.written, typed(wb.read("out.xlsx"))["n"], Path(done.log).parent) == (1, ["2"], home.folder / "Logs")
    wb.copy(data, "long.parquet")
    steps = (
        "{kind: source, path: long.parquet}",
        {"kind": "assert", "rules": [rule("n > 0")]},
        "{kind: write, path: r.xlsx}",
    )
    (facts,) = wb.run(flow(*steps)).verifications
    assert verdict(facts) == ("Unsupported", "None") and "32,767" in facts["dataConsistencyVerification"]["reason"]


@pytest.mark.parametrize(
    "step", ["{kind: save_mv, view: a.b}", "{kind: write, path: o.parquet}", "{kind: write, path: o.xlsx}"]
)
def test_every_output_of_a_run_is_verified(home, cli, step):
    steps = "t: n\n1\n2\n", {"kind": "assert", "rules": [rule("n > 0")]}, step
    run = ("run", saved(flow(*steps)), "--workspace", "home", "--json")
    (facts,) = cli(*run).json["verifications"]
    assert (verdict(facts), facts["rowsRead"], facts["rowsCopied"], facts["dataWritten"] > 0) == (
        ("Verified", "None"),
        2,
        2,
        True,
    )
    before = {name: data for name, data in everything().items() if "sqlite" not in name}
    done = cli(*run, "--damage-staged-copy")
    assert (done.code, done.json["outputs"], verdict(done.json["verifications"][0])) == (4, [], ("Verified", "Found"))
    assert {name: data for name, data in everything().items() if "sqlite" not in name} == before
    assert [verdict(found.verifications[0])[1] for found in home.workflows.runs("trial.yaml")] == ["Found", "None"]
    unverified = flow(*steps[:2], step.replace("}", ", verify: false}"))
    assert verdict(wb.run(unverified, workspace=home).verifications[0]) == ("NotVerified", "None")


def test_missing_extra_and_changed_rows(cli, file):
    source = file("id,name,total\n1,Ann,1.50\n2,Bo,2\n3,Cy,3\n4,Di,\n5,Ed,5\n", "source.csv")
    target = file("Report\n\nTOTAL;ID;name\n4;4;Di\n1,5;1;Ann\n6;6;Flo\n2,01;2;B\n5;5;Ed\n", "target.csv")
    done = cli("verify", source, target, "--key", "id", "--out", "found.csv", "--json")
    assert (done.code, verdict(done.json)) == (4, ("Verified", "Found"))
    assert [(row["difference"], row["key"]["id"], row.get("cells")) for row in done.json["differences"]] == [
        ("changed", "4", {"total": {"source": None, "target": "4"}}),
        ("changed", "2", {"name": {"source": "Bo", "target": "B"}, "total": {"source": "2", "target": "2,01"}}),
        ("missing", "3", None),
        ("extra", "6", None),
    ]
    assert [row["Difference"] for row in csv_rows("found.csv")] == ["changed", "changed", "missing", "extra"]
    result = wb.verify(source, target, "id").result
    assert result.cells().values.tolist() == [
        [1, "total", "changed"],
        [2, "name", "changed"],
        [2, "total", "changed"],
        [3, "id", "missing"],
        [4, "id", "extra"],
    ]
    assert "The source has “Bo”" in list(result.messages()["message"])
    result.save("found.xlsx")
    assert "3 missing rows and 3 extra rows" in cli("verify", source, target).out
    assert "Did you mean id" in cli("verify", source, target, "--key", "idd").err


def test_files_that_differ_only_in_their_bytes(cli, file):
    one, two = file("a,b\n1,x\n2,y\n"), file("b,a\ny,2\nx,1\n", "b.csv")
    assert (cli("verify", one, two).code, cli("verify", one, two, "--bytes").code) == (0, 4)
    assert "lacks the column b" in cli("verify", one, file("a\n1\n2\n", "c.csv")).out
    assert cli("verify", file("1", "a.bin"), file("2", "b.bin")).code == 4
    assert (
        cli("verify", file("junk", "a.parquet"), file("punk", "b.parquet"), "--json").json["files"][0]["status"]
        == "changed"
    )


def test_what_a_reading_leaves_out_is_not_lost(file):
    source = file("v,at\n$5,2024-01-01 10:00:00.1234567\n€5,2024-01-01 10:00:00\n")
    assert len(wb.copy(source, "out.parquet").notes) == 2
    assert typed(wb.read("out.parquet")) == typed(wb.read(source))
    for one, two in (("$5", "€5"), ("2024-01-01 10:00:00.1234567", "2024-01-01 10:00:00.1234568")):
        assert not wb.verify(file(f"v\n{one}\n"), file(f"v\n{two}\n", "b.csv")).same
    wb.copy(exact := pa.table({"v": [0.1 + 0.2]}), "out.xlsx")
    assert openpyxl.load_workbook("out.xlsx").active["A2"].value == exact["v"][0].as_py()


def test_every_sheet_is_compared():
    for name, number in (("a", 2), ("b", 999)):
        book = openpyxl.Workbook()
        for sheet, value in ((book.active, 1), (book.create_sheet("More"), number)):
            sheet.append(["n"]), sheet.append([value])
        book.save(f"{name}.xlsx")
    assert (wb.verify("a.xlsx", "b.xlsx").same, wb.verify("a.xlsx", "b.xlsx", sheet="Sheet").same) == (False, True)


def test_a_workspaces_table_is_a_source(home):
    wb.copy("sales.orders", "out.parquet", workspace=home)
    assert wb.verify("out.parquet", "sales.orders", workspace=home).same
    with pytest.raises(wb.WriteError, match="Import it"):
        wb.copy("out.parquet", "sales.orders", workspace=home)
    with pytest.raises(wb.WriteError, match="one of the inputs"):
        wb.copy("sales.orders", "orders.csv", workspace=home)


@pytest.mark.parametrize(
    ("ours", "theirs", "same"),
    [
        (Decimal("1.50"), Decimal("1.5"), True), (Decimal("1.55"), Decimal("1.6"), False), (Decimal("2.00"), 2, True),
        (Decimal("0.10"), 0.1, True), (Decimal("0.10000000000000000001"), 0.1, False), (2**53 + 1, float(2**53), False),
        (2**53, float(2**53), True), (Decimal("1e37"), Decimal("0.000001"), False), (-0.0, 0, True), (True, 1, True),
        (Decimal("0.00"), "0", True), ("1.50", Decimal("1.5"), True), ("007", 7, False), ("100", Decimal("100.0"), True),
        ("10", Decimal("100.0"), False), ("1e-07", 1e-7, True), ("true", True, True), ("a", "A", False),
        ("a", "a ", False), ("", None, False), (0, None, False), (date(2026, 1, 2), datetime(2026, 1, 2), True),
        (date(2026, 1, 2), datetime(2026, 1, 2, 0, 0, 1), False), ("2026-01-02", date(2026, 1, 2), True),
        (datetime(2026, 1, 2, 3, tzinfo=UTC), "2026-01-02T04:00:00+01:00", True), (date(2026, 1, 2), 20260102, False),
        (datetime(2026, 1, 2, 3, 4, 5, 6), datetime(2026, 1, 2, 3, 4, 5), False), ([1, 2], "[1,2]", True),
    ],
)  # fmt: skip
def test_values_are_compared_whatever_their_types(ours, theirs, same):
    one, two = pa.table({"c": [ours]}), pa.table({"c": [theirs]})
    assert (wb.verify(one, two).same, wb.verify(two, one).same) == (same, same)


ROWS = st.lists(st.tuples(st.integers(0, 4), st.sampled_from(["a", "b", None])), max_size=8)


@given(ROWS, ROWS)
def test_the_counts_are_those_of_a_plain_model(ours, theirs):
    def table(rows):
        return pa.table(
            {"k": pa.array([row[0] for row in rows], "int8"), "v": pa.array([row[1] for row in rows], "string")}
        )

    left = [
        Counter(key for key, _ in (Counter(a) - Counter(b)).elements()) for a, b in ((ours, theirs), (theirs, ours))
    ]
    expected = {"changed": left[0] & left[1], "missing": left[0] - left[1], "extra": left[1] - left[0]}
    found = wb.verify(table(ours), table(theirs), "k")
    assert found.rows.counts == {word: keys.total() for word, keys in expected.items()}
    assert Counter((row["difference"], int(row["key"]["k"])) for row in found.to_dict()["differences"]) == {
        (word, key): count for word, keys in expected.items() for key, count in keys.items()
    }
