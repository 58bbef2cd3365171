"""wb.sql gives the answers that real Spark gave (see data/spark/record.py), or refuses."""

import json
import math
import random
import re
from datetime import date, datetime, timedelta
from decimal import ROUND_HALF_EVEN, ROUND_HALF_UP, Decimal

import pyarrow as pa
import pytest
from helpers import DATA, ROOT

import workbench as wb
from workbench.rules import passes
from workbench.sparksql.calls import function_names

SPARK = DATA / "spark"


def same(ours, sparks):
    if ours is None or sparks is None:
        return ours is sparks
    if isinstance(ours, pa.MonthDayNano):
        return not ours.months and timedelta(ours.days, 0, ours.nanoseconds // 1000 - sparks) == timedelta()
    if isinstance(ours, dict):
        ours = list(ours.values())
    if isinstance(ours, list | tuple):
        ours = sorted(ours) if ours and type(ours[0]) is tuple else ours  # a map's entries
        return isinstance(sparks, list) and len(ours) == len(sparks) and all(map(same, ours, sparks))
    if isinstance(ours, float):
        return (math.isnan(ours) and sparks == "NaN") or math.isclose(ours, float(sparks), rel_tol=1e-12)
    if isinstance(ours, Decimal):
        return ours == Decimal(str(sparks))
    if isinstance(ours, datetime):
        return ours.replace(tzinfo=None).isoformat(sep=" ") == sparks
    if isinstance(ours, date):
        return ours.isoformat() == sparks
    return (ours.hex() if isinstance(ours, bytes) else ours) == sparks


def differences(case, rows):
    """Pairs of our answer and Spark's."""
    result = wb.sql(case.get("query") or f"SELECT {case['expr']} AS v FROM t ORDER BY row_id", t=rows).to_arrow()
    columns = [column.to_pylist() for column in result.columns]
    ours = [list(row) for row in zip(*columns, strict=True)] if "query" in case else columns[0]
    if len(ours) != len(case["expected"]):
        return [(f"{len(ours)} rows", f"{len(case['expected'])} rows")]
    return [pair for pair in zip(ours, case["expected"], strict=True) if not same(*pair)]


@pytest.fixture(scope="module")
def rows():
    return wb.read(SPARK / "rows.parquet")


@pytest.mark.parametrize("corpus", sorted(SPARK.glob("*.jsonl")), ids=lambda path: path.stem)
def test_every_answer_is_sparks_and_few_are_refused(corpus, rows):
    cases = [json.loads(line) for line in corpus.read_text(encoding="utf-8").splitlines()]
    wrong, refused = {}, {}
    for case in cases:
        text = case.get("expr") or case["query"]
        try:
            if found := differences(case, rows):
                wrong[text] = found[:3]
        except wb.SqlError as error:
            refused[text] = str(error)
    assert not wrong
    assert len(refused) <= 0.12 * len(cases), refused


def test_the_manual_lists_exactly_the_functions_that_run():
    section = (ROOT / "docs" / "sql.md").read_text(encoding="utf-8").partition("## Functions")[2]
    assert sorted(re.findall(r"`(\w+)`", section)) == function_names()


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("'2.5' > 2", True),
        ("'007' IN (7)", True),
        ("2147483647 + 1", 2147483648),
        ("3 NOT IN (SELECT * FROM VALUES 1, NULL)", True),
        ("cast(NULL AS int) IN (SELECT 1)", None),
    ],
)
def test_departures_from_spark(expression, expected):
    assert wb.sql(f"SELECT {expression} AS v").to_arrow()["v"].to_pylist() == [expected]


@pytest.mark.parametrize(
    ("expression", "sparks"),
    [
        ("at + INTERVAL 1 DAY", "2024-03-10 21:30:00"),
        ("at + INTERVAL 30 HOURS", "2024-03-11 03:30:00"),
        ("timestampadd(HOUR, 6, at)", "2024-03-10 04:30:00"),
    ],
)
def test_a_day_keeps_the_time_when_the_clocks_change_and_an_hour_does_not(expression, sparks, rows):
    query = f"SELECT string({expression}) AS v FROM (SELECT created_at AS at FROM t WHERE row_id = 7)"
    assert wb.sql(query, t=rows, timezone="America/New_York").to_arrow()["v"].to_pylist() == [sparks]


@pytest.mark.parametrize(("name", "mode"), [("round", ROUND_HALF_UP), ("bround", ROUND_HALF_EVEN)])
@pytest.mark.parametrize("places", [-2, 0, 2, 5])
def test_doubles_are_rounded_as_they_are_written(name, mode, places):
    chance = random.Random(places)
    ties = [
        float(f"{chance.randrange(-(10**size), 10**size)}5e{-places - 1}") for size in range(1, 12) for _ in range(40)
    ]
    numbers = [math.nextafter(tie, towards) for tie in ties for towards in (-math.inf, tie, math.inf)]
    found = wb.sql(f"SELECT {name}(x, {places}) AS v FROM t", t=pa.table({"x": numbers})).to_arrow()["v"].to_pylist()
    assert found == [float(Decimal(repr(x)).quantize(Decimal(1).scaleb(-places), mode)) for x in numbers]


def test_working_a_repeated_part_out_once_changes_no_verdict(monkeypatch):
    cases = [json.loads(line) for line in (SPARK / "cases.jsonl").read_text(encoding="utf-8").splitlines()]
    tests = ("({0}) IS NULL", "length(cast(({0}) AS string)) % 2 = 0 AND length(cast(({0}) AS string)) < 9")
    rules = [{"category": "Validity", "expression": tests[n % 2].format(c["expr"])} for n, c in enumerate(cases)]

    def verdicts():
        return [
            (o.status, o.passed, o.blank, list(o.failing)) for o in wb.check(SPARK / "rows.parquet", rules).outcomes
        ]

    expected, shared, share = verdicts(), [], passes.sharing
    monkeypatch.setattr(passes, "FEW_ROWS", 0)
    monkeypatch.setattr(passes, "sharing", lambda *given: shared.append(found := share(*given)) or found)
    assert verdicts() == expected
    assert sum(" AS h0 " in rows.text for rows, _ in shared) > 20
