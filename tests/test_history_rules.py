"""Partitioned rules, and rules that need history."""

from datetime import UTC, date, datetime, timedelta

import pyarrow as pa
import pytest
from helpers import outcome, rule, slow
from series import SHAPES, measured

import workbench as wb

NOW = datetime(2026, 3, 10, 12, tzinfo=UTC)


@pytest.fixture
def played(file):
    """Runs one rule on each of some tables, given by how many days before now they were there."""

    def play(spec, tables, **window):
        clock, found = [NOW], []
        home = wb.Workspace("home", now=lambda: clock[0])
        for ago, content in tables.items():
            clock[0] = NOW - timedelta(ago)
            home.import_table(file(content) if isinstance(content, str) else content, "a.t")
            home.ensure_rules("a.t", [spec] if isinstance(spec, dict) else spec)
            found += home.monitoring.run(**window).runs[0].result.outcomes
        play.home = home
        return found

    return play


def periods(found):
    return {label: (part.passed, part.failed) for label, part in found.partitions}


DAYS = "day,n,k\n2026-02-01,-1,a\n2026-03-02,-1,a\n2026-03-03,1,a\n2026-03-09,1,a\n2026-03-09,-1,a\n2026-03-10,1,b\n2026-03-11,-1,b\n,-1,b\n"


def test_each_recent_day_is_judged_by_itself(played):
    (found,) = played(rule("n > 0", partition_by="day", thresholds={"error": "40%"}), {0: DAYS})
    assert periods(found) == {"2026-03-03": (1, 0), "2026-03-09": (1, 1), "2026-03-10": (1, 0)}
    assert (found.status, found.passed, found.filtered, list(found.failing)) == ("error", 3, 4, [4])
    status = played.home.status("a.t")
    assert (
        status["executed_checks"],
        status["errors"],
        played.home.status("a.t", partitioned=False)["executed_checks"],
    ) == (3, 1, 0)


@pytest.mark.parametrize(
    ("spec", "window", "expected"),
    [
        ({"kind": "unique", "columns": ["k"]}, {}, {"2026-03-03": (1, 0), "2026-03-09": (0, 2), "2026-03-10": (1, 0)}),
        ({"kind": "row_count", "min": 1, "recent": 2}, {}, {"2026-03-08": (0, 1), "2026-03-09": (1, 0)}),
        (rule("n > 0", time_scale="monthly"), {}, {"2026-02": (0, 1), "2026-03": (3, 3)}),
        (rule("n > 0", where="k = 'b'"), {}, {"2026-03-10": (1, 0)}),
        (rule("n > 0"), {"recent_days": 0}, {"2026-03-10": (1, 0)}),
        (rule("n > 0"), {"from_date": "2026-02-01", "to_date": "2026-03-02"}, {"2026-02-01": (0, 1), "2026-03-02": (0, 1)}),
        ({"kind": "query", "category": "Validity", "query": "SELECT n FROM this WHERE n < 0", "recent": 1}, {}, {"2026-03-09": (1, 1), "2026-03-10": (1, 0)}),
    ],
)  # fmt: skip
def test_windows_and_kinds(played, spec, window, expected):
    assert periods(played(spec | {"partition_by": "day"}, {0: DAYS}, **window)[0]) == expected


def test_partitions_follow_the_time_zone(played):
    table = pa.table({"at": [datetime(2026, 3, 8, 23, 30, tzinfo=UTC)], "n": [1]})
    (found,) = played(rule("n > 0", partition_by="at"), {0: table})
    assert list(periods(found)) == ["2026-03-08"]
    assert list(periods(played.home.check("a.t", timezone="Asia/Tokyo").outcomes[0])) == ["2026-03-09"]


def test_partitions_that_cannot_be_judged_never_pass(played, table):
    (junk,) = played(
        rule("n > 0", partition_by="day"), {0: "day,n\n" + "09/03/2026,1\n" * 30 + "13/01/2026,1\nsoon,1\n"}
    )
    assert (periods(junk), list(junk.failing)) == ({"2026-03-09": (30, 0), "unreadable dates": (0, 1)}, [31])
    old = outcome(table(DAYS), rule("n > 0", partition_by="day"))
    assert (old.status, "outside its recent" in old.message) == ("warning", True)
    assert outcome(table("day,n\n"), rule("n > 0", partition_by="day")).status == "warning"
    assert "needs dates" in outcome(table(DAYS), rule("n > 0", partition_by="k")).message
    assert "at most 400" in outcome(table(DAYS), rule("n > 0", partition_by="day", recent=401)).message
    with pytest.raises(wb.RuleError, match="partition_by is missing"):
        wb.Rule(**rule("n > 0", check_type="partitioned"))


def counted(rows):
    return "n\n" + "1\n" * rows


@pytest.mark.parametrize(
    ("keys", "tables", "expected"),
    [
        ({"max_percent": 10}, {3: 100, 2: 110, 1: 122, 0: 122}, "?pFp"),
        ({"max_percent": 10, "direction": "down"}, {2: 100, 1: 200, 0: 170}, "?pF"),
        ({"max_percent": 10, "max_change": 3}, {3: 0, 2: 3, 1: 7, 0: 7}, "?pFp"),
        ({"max_percent": 10, "days": 1}, {3: 100, 1.1: 200, 0.1: 200, 0: 100}, "??pF"),
        ({"max_percent": 10, "days": 7}, {8: 100, 7: 200, 1: 105, 0: 105}, "??pF"),
        ({"max_percent": 10, "days": 30}, {33: 100, 15: 300, 0: 105}, "??p"),
    ],
)
def test_change(played, keys, tables, expected):
    found = played({"kind": "change", **keys}, {ago: counted(rows) for ago, rows in tables.items()})
    assert "".join({"valid": "p", "error": "F", "warning": "?"}[o.status] for o in found) == expected
    assert found[0].message.startswith("Too little history")
    # Browsing shows what the last run found, and does not set the table against itself.
    assert played.home.check("a.t", stored=True, record=False).outcomes[0].status == found[-1].status


def test_a_metric_for_each_group_and_junk_in_it(played):
    spec = {"kind": "change", "column": "n", "metric": "sum", "max_change": 1, "group_by": ["k"]}
    many = "1,z\n" * 20
    _, second, third = played(
        spec, {2: f"n,k\n1,a\n1,b\n{many}", 1: f"n,k\n9,b\n1,a\n1,c\n{many}", 0: f"n,k\nx,a\n9,b\n{many}"}
    )
    assert [(g.label, g.passed, g.failed, g.blank) for g in second.groups][:3] == [
        ("b", 0, 1, 0),
        ("a", 1, 0, 0),
        ("c", 0, 0, 1),
    ]
    assert (second.groups[0].expected, [g.failed for g in third.groups]) == ((0, 2), [1, 0, 0])
    assert "not a number" in played({"id": "x", "kind": "anomaly", "value": "max(k)"}, {0: "n,k\n1,a\n"})[-1].message


def test_a_changed_schema(played):
    tables = ["a,b,c\n1,x,2\n", "A,c,b\n1.5,,x\n", "a,b,d\nx,x,1\n", "a,b,d\ny,y,2\n"]
    found = played({"kind": "same_schema"}, dict(zip(range(4, 0, -1), tables, strict=True)))
    assert [o.status for o in found] == ["warning", "valid", "error", "valid"]
    assert found[2].message.endswith("c is gone, a was number and is now text and d is new.")


@pytest.mark.parametrize("spec", [{"kind": "change", "max_percent": 1}, {"kind": "anomaly"}, {"kind": "same_schema"}])
def test_a_file_has_no_history_and_says_so(table, spec):
    for content in ("n\n1\n", "n\n"):
        found = outcome(table(content), spec)
        assert (found.status, found.passed, "only the runs of a workspace" in found.message) == ("warning", 0, True)


def test_a_partitions_history_is_the_tables_own(played):
    days = [date(2026, 3, 9) - timedelta(n) for n in range(40)]
    amounts = {day: (100 if day.weekday() < 5 else 20) + day.day % 3 for day in days} | {
        date(2026, 3, 5): 0,
        date(2026, 3, 8): 101,
    }
    table = pa.table({"day": [day for day, count in amounts.items() for _ in range(count)]})
    (found,) = played({"kind": "anomaly", "partition_by": "day"}, {0: table})
    assert [label for label, part in found.partitions if part.failed] == ["2026-03-05", "2026-03-08"]
    assert found.passed == 5 and "Expected" in found.message


@pytest.mark.parametrize("shape", SHAPES)
@slow
def test_anomalies_on_generated_series(shape):
    false_alarms, misses = measured(shape, range(500, 505))
    assert false_alarms < 0.02 and misses < 0.25
