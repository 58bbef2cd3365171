"""A profile's figures are exact, and each leads to just the rows that it counts."""

import json
import random
import statistics
from collections import Counter
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import DATA, ROOT, slow, some_of
from hypothesis import given
from hypothesis import strategies as st

import workbench as wb
from workbench.engines import spool
from workbench.profiling.facts import ColumnProfile
from workbench.profiling.spellings import spellings_of

# Sockets that other tests have left open are collected at any time.
pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
SAMPLES = ROOT / "sample_data"
chance = random.Random(1)


def cycled(values, kind=None):
    return pa.array([values[n * n % len(values)] if n >= len(values) else values[n] for n in range(60)], kind)


def spread(make, *odd):
    return [make(chance.gauss(0, 1)) for _ in range(60 - len(odd))] + list(odd)


AWKWARD = {
    "bigint": cycled([-(2**63), 2**63 - 1, 2**53 + 1, 2**53, 0, None]),
    "tiny": cycled([-128, 127, 0, 1, 2, 3, 4, None], pa.int8()),
    "unsigned": cycled([2**64 - 1, 0, 5], pa.uint64()),
    "double": spread(lambda x: x / 3, float("nan"), float("nan"), float("inf"), -0.0, 0.0, None, 1e6),
    "huge": cycled([1e308, -1e308, 5e-324, 1.5]),
    "small": spread(lambda x: x * 1e-40),
    "float": pa.array(spread(lambda x: round(x, 1), 0.2, 900.7), pa.float32()),
    "decimal": pa.array(spread(lambda x: round(Decimal(x), 2), Decimal("-999.99")), pa.decimal128(10, 2)),
    "wide": cycled([Decimal("1" * 28 + ".0000000001"), Decimal("-0.0000000001"), Decimal(7)], pa.decimal128(38, 10)),
    "date": spread(lambda x: date(2026, 1, 1) + timedelta(int(x * 99)), date(1, 1, 1), date(9999, 12, 31), None),
    "moment": spread(lambda x: datetime(2026, 1, 1) + timedelta(hours=x), datetime(1970, 1, 1), datetime(2099, 1, 1)),
    "nanoseconds": pa.array([1_700_000_000 * 10**9 + n * n * 1_234_567 for n in range(60)], pa.timestamp("ns")),
    "open end": cycled([date(9999, 12, 31), date(2026, 1, 1), date(2026, 1, 2), date(1, 1, 1)]),
    "places": pa.array(
        [Decimal(10**19 + n) + Decimal(n) / 10**8 + Decimal("1e-18") for n in range(60)], pa.decimal128(38, 18)
    ),
    "duration": cycled([timedelta(1), timedelta(seconds=5), None]),
    "map": cycled([[("a", 1)], [], None], pa.map_(pa.string(), pa.int64())),
    "zoned": spread(lambda x: datetime(2026, 3, 29, tzinfo=UTC) + timedelta(x)),
    "time": cycled([time(9), time(17, 30), None]),
    "truth": cycled([True, False, None]),
    "text": cycled(
        ["", " ", "a  b", " N/A", "It's", "x\ty", "Ünï", "ünï", "名前", "a\\d.*", "$$", "\0", "end\n", None]
    ),
    "list": cycled([[1, 2], [], None]),
    "struct": cycled([{"a": 1}, {"a": None}, None]),
    "bytes": cycled([b"\xff", b"a", None]),
    "nothing": pa.nulls(60),
    "one `odd` name": cycled([5]),
}
TYPED = (
    "n,price,day,unsure,truth,zip,lat,mail\n"
    + "".join(f"{n},{n}.50,2026-01-{n % 28 + 1:02},03/04/2026,yes,{10000 + n},{n}.5,a{n}@b.org\n" for n in range(30))
    + "007.0,€3,1/13/2026,,No,123,north,nobody\nlots, 4 ,never,04/03/2026,maybe,n/a,95,-\n,-,,,,,,\n"
)


def assert_links_hold(table):
    profile = wb.profile(table)
    for column in ("", *profile.table.names):
        for name, figure in profile.figures(column).items():
            if name.rpartition(":")[2].isdigit() and int(name.rpartition(":")[2]) > 12:
                continue
            rows, (outcome,) = profile.behind(figure), wb.check(profile.table, [figure.rule]).outcomes
            assert outcome.ran or "is undecided" in outcome.message, (column, name, outcome.message)
            assert figure.rows in (None, len(rows)), (column, name, figure.where)
            assert rows or name not in ("min", "max"), (column, name, figure.where)
            # Some figures count what is fine, and offer the rule that keeps it so.
            if outcome.counts_rows and not name.startswith("key:"):
                assert rows <= outcome.failing, (column, name, outcome.rule)
    profile.save("report.html")
    for column in profile:
        assert ColumnProfile.of(json.loads(json.dumps(column.spec(), allow_nan=False))) == column
    assert all(finding.figure in ("", *profile.figures(finding.column)) for finding in profile.findings)


@pytest.mark.parametrize("name", some_of(AWKWARD, 5))
def test_every_figure_of_an_awkward_column_leads_to_its_rows_and_to_a_rule_that_catches_them(name):
    assert_links_hold(table := wb.read(pa.table({name: AWKWARD[name]})))
    assert all(outcome.ran for outcome in wb.check(table, wb.suggest(table)).outcomes)


@slow
def test_so_does_every_figure_of_a_table_read_from_text(table):
    assert_links_hold(table(TYPED, columns={"price": {"blanks": ["-"]}}))


def test_and_of_undecided_numbers(table):
    assert_links_hold(table("n;word\n1.100;a\n2.250;b\n"))


def test_and_of_a_querys_result_with_unreadable_cells(table):
    assert_links_hold(wb.sql("SELECT n + 1 AS next, date_add(day, 1) AS tomorrow FROM t", t=table(TYPED)))


@pytest.mark.parametrize("path", sorted((DATA / "cases").glob("*.csv")), ids=lambda path: path.stem)
def test_files_that_other_tools_get_wrong_are_profiled_with_every_row(path):
    profile = wb.profile(path)
    assert all(column.rows == profile.table.rows for column in profile)
    profile.save("report.html")
    assert not wb.suggest(profile.table) or wb.check(profile.table, wb.suggest(profile.table)).complete


@given(st.lists(st.one_of(st.none(), st.integers(-50, 50), st.integers(-(10**12), 10**12)), min_size=2, max_size=80))
def test_figures_of_numbers_are_those_of_plain_python(cells):
    found = wb.profile(pa.table({"x": pa.array(cells, pa.int64())}))["x"]
    numbers = sorted(cell for cell in cells if cell is not None)
    counts = Counter(numbers)
    assert (found.blank, found.distinct) == (cells.count(None), len(counts))
    assert (found.repeated, found.repeated_rows) == (
        sum(n > 1 for n in counts.values()),
        sum(n for n in counts.values() if n > 1),
    )
    assert found.most_common == sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:50]
    assert found.least_common == sorted(counts.items(), key=lambda pair: (pair[1], pair[0]))[:10]
    if len(numbers) > 1:
        assert (found.min, found.max, found.zeros) == (numbers[0], numbers[-1], counts[0])
        assert found.negatives == sum(number < 0 for number in numbers)
        assert (found.mean, found.deviation) == pytest.approx(
            (statistics.mean(numbers), statistics.stdev(numbers)), abs=1e-3
        )
        quantiles = np.percentile(numbers, [1, 5, 25, 50, 75, 95, 99])
        assert [float(value) for value in found.quantiles.values()] == pytest.approx(quantiles, abs=1e-2)
        low, high = np.percentile(numbers, [25, 75])
        assert found.outliers == sum(not 4 * low - 3 * high <= x <= 4 * high - 3 * low for x in numbers if high > low)
        assert sum(rows for *_, rows in found.histogram) == len(numbers) * (len(counts) > 1)


@given(st.lists(st.one_of(st.none(), st.text("aZé9 -", max_size=4)), min_size=1, max_size=60))
def test_figures_of_text_are_those_of_plain_python(cells):
    table = wb.read(pa.table({"x": pa.array(cells, pa.string())}), columns={"x": {"type": "text"}})
    found, texts = wb.profile(table)["x"], [cell for cell in table.as_typed()["x"].to_pylist() if cell is not None]
    assert (found.blank, found.distinct) == (len(cells) - len(texts), len(set(texts)))
    assert found.lengths == sorted(Counter(map(len, texts)).items())
    assert found.empty == sum(not text.strip() for text in texts)
    assert found.edge_spaces == sum(text != text.strip() != "" for text in texts)
    assert found.placeholders == sum(text.strip() in ("-", "--") for text in texts)
    shapes = Counter(text.replace("Z", "A").replace("é", "a") for text in texts)
    assert found.shapes == sorted(shapes.items(), key=lambda pair: (-pair[1], pair[0]))[:20]


def test_unreadable_cells_are_neither_blank_nor_in_the_statistics(table):
    found = wb.profile(table("n\n1\n2\n3\n4\n5\n 6\n7\n8\n+8\nlots\nlots\n\n"))["n"]
    assert (found.type, found.unreadable, found.unreadable_values) == ("integer", 2, [("lots", 2)])
    assert (found.distinct, found.repeated, found.max, found.most_common[0], found.edge_spaces) == (9, 2, 8, (8, 2), 1)


def test_a_large_table_gives_the_same_from_memory_and_from_disk(monkeypatch):
    numbers = np.random.default_rng(0).integers(0, 10**6, 150_000)
    data = pa.table({"a": numbers, "b": pa.array(numbers // 3).cast(pa.string()), "c": numbers % 997, "d": numbers % 2})
    pq.write_table(data, "big.parquet")
    held = wb.profile(wb.read(data, columns={"b": {"type": "text"}}))
    monkeypatch.setattr(spool, "MEMORY_BYTES", 10_000)
    spilt = wb.profile(wb.read("big.parquet", columns={"b": {"type": "text"}}))
    assert (spilt.columns, spilt.whole) == (held.columns, held.whole)
    assert held.whole.duplicate_rows == len(numbers) - len(set(numbers)) == len(numbers) - held["a"].distinct
    assert wb.profile(spilt.table.subset(np.arange(1, 150_000)))["a"].mean == pytest.approx(numbers[1:].mean())


def test_duplicates_keys_and_blanks_that_come_together(table):
    rows = [
        f"s{n // 5},{n % 5},{'' if n % 4 else 'x'},{'' if n % 4 else 'y'},{'' if n % 3 else 'z'}\n" for n in range(40)
    ]
    whole = wb.profile(table("shop,till,street,town,fax\n" + "".join(rows))).whole
    assert (whole.duplicate_rows, whole.keys, whole.blank_together) == (
        0,
        [["shop", "till"]],
        [(["street", "town"], 30)],
    )
    twice = wb.profile(table("shop,till,street,town,fax\n" + "".join(rows + rows[1:3] + rows[1:2])))
    assert (twice.whole.duplicate_rows, twice.whole.rows_with_copies, twice.whole.keys) == (3, 5, [])
    assert list(twice.rows("duplicate_rows").index) == [41, 42, 43]


def test_semantic_types():
    found = {column.name: column.semantic for column in wb.profile(SAMPLES / "customers.csv") if column.semantic}
    assert found == {"customer_id": "id", "email": "email", "country": "country", "postcode": "postcode"}
    data = {"mobile": ["020 7946 0958"] * 3, "post_id": [12345] * 3, "site": ["https://a.org"] * 3, "state": ["DE"] * 3}
    assert [column.semantic for column in wb.profile(pa.table(data))] == ["phone", "id", "url", ""]


@pytest.mark.parametrize(
    ("usual", "rare", "grouped"),
    [
        ("München", "munchen ", True),
        ("New York", "New-York", True),
        ("shipped", "shipepd", True),
        ("St. Louis", "St Louis", True),
        ("active", "inactive", False),
        ("Room 12", "Room 13", False),
        ("Plan A", "Plan B", False),
        ("C++", "C", False),
        ("A-", "A", False),
        ("1.5 kg", "15 kg", False),
        ("Sun King Brewing Company", "Tin Man Brewing Company", False),
    ],
)
def test_near_identical_spellings(usual, rare, grouped):
    assert spellings_of([(usual, 100), (rare, 1)], typos=True) == [[(usual, 100), (rare, 1)]] * grouped


def test_findings_put_what_is_surely_wrong_first():
    profile = wb.profile(SAMPLES / "orders.csv")
    first = [(finding.column, finding.figure) for finding in profile.findings[:2]]
    assert first == [("order_id", "repeated_rows"), ("quantity", "unreadable")]
    assert profile.findings[-1].message.startswith("ship_date is blank in")
    assert list(profile.rows("negatives", "QUANTITY")["quantity"]) == [-2, -2]
    assert profile.rule("negatives", "quantity").wording == "quantity is at least 0"
    assert profile.summary().loc["quantity", "unreadable"] == 1
    with pytest.raises(wb.WorkbenchError, match="Did you mean negatives"):
        profile.rows("negative", "quantity")


def test_a_long_tail_has_outliers_but_nothing_far():
    amounts = np.random.default_rng(0).lognormal(3, 1, 20_000).round(2)
    found, mistyped = (wb.profile(pa.table({"x": cells}))["x"] for cells in (amounts, [*amounts, 99_999]))
    assert found.outliers > 400
    assert (found.far_above or (0, 0))[1] <= 2
    assert mistyped.far_above[1] == (found.far_above or (0, 0))[1] + 1


def test_a_table_without_rows(table):
    profile = wb.profile(empty := table("a,b\n"))
    assert [finding.message for finding in profile.findings] == ["The table has no rows."]
    assert wb.suggest(empty) == []
    profile.save("empty.html")


def test_a_comparison_names_what_changed_and_passes_over_chance():
    def month(seed, shift=0, kinds="ab", **more):
        draw = np.random.default_rng(seed)
        return pa.table(
            {"id": range(900), "x": draw.normal(shift, 1, 900), "kind": draw.choice(list(kinds), 900)} | more
        )

    assert wb.profile(month(1)).compare(month(2)).changes == []
    later = month(3, 5, "abc", id=[1, *range(1, 800), *[None] * 100], extra=[1] * 900)
    comparison = wb.profile(later).compare(wb.profile(month(1)))
    said = [change.message for change in comparison.changes]
    assert said[0] == "id is no longer unique: 2 rows share a value."
    assert {"id is blank in 11.1% of the rows, against 0%.", "kind has new values: “c”.", "Only here: extra."} <= set(
        said
    )
    assert any(message.startswith("The median of x is") for message in said)
    assert comparison.summary().query("column == 'id' and figure == 'blank'")[["before", "now"]].values.tolist() == [
        [0, 100]
    ]


def test_a_workspace_keeps_each_versions_profile_after_its_rows_have_gone(home, file):
    first, old_file = home.profile("sales.orders"), home.table("sales.orders").storage.path
    file("order_id,quantity\n1,2\n", "orders.csv")
    assert home.profile("sales.orders").table.rows == 1
    old_file.unlink()
    earlier = wb.Workspace(home.folder).profile("sales.orders", version="previous")
    assert (earlier.columns, earlier.whole) == (first.columns, first.whole)
    assert [version.rows for version in home.versions("sales.orders")] == [1, 6]
    with pytest.raises(wb.WorkbenchError, match="Its earlier ones are"):
        home.profile("sales.orders", version="nonsense")


def test_the_command(cli, home, file):
    report = cli("profile", SAMPLES / "orders.csv", "--json", "--compare", SAMPLES / "products.csv", "--out", "p.html")
    assert (report.code, report.json["rows"], report.json["columns"][3]["unreadable"]) == (0, 400, 1)
    assert report.json["comparison"]["changes"][0]["message"].startswith("Missing here")
    file("order_id,quantity\n1,2\n", "orders.csv")
    text = cli("profile", "sales.orders", "--since", "previous", "--workspace", home.folder).out
    assert "Rows: 1, against 6." in text
    assert "End its name with .html" in cli("profile", "orders.csv", "--out", "p.pdf").err
    assert cli("profile", "orders.csv", "--since", "previous").code == 4


def test_the_report_holds_everything_and_keeps_text_as_text(table, tmp_path):
    wb.profile(table('<b>x</b>\n"<script>alert(""1"")</script>"\n"""><img src=x>"\n')).save("report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert not any(part in page for part in ("<script", "<img", "<b>x", "http:", "https:", "<link"))
