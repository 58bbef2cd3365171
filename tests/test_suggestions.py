"""Suggested rules find today's errors, leave right cells alone, and are ordinary rules."""

import random
from datetime import date, timedelta
from pathlib import Path
from statistics import mean

import planted
import pyarrow as pa
import pytest
import yaml
from helpers import ROOT, slow

import workbench as wb

# Sockets that other tests have left open are collected at any time.
pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
SAMPLES = ROOT / "sample_data"
ROWS = 200


def suggested(kind, tables=None, **columns):
    """Those of one kind, by the column that they mark. Each column makes a cell from its row's number."""
    rows = [",".join(str(make(n)) for make in columns.values()) + ",x\n" for n in range(ROWS)]
    Path("data.csv").write_text(",".join(columns) + ",other\n" + "".join(rows), encoding="utf-8")
    found = wb.suggest("data.csv", tables)
    return {s.rule.marked(found.table)[0]: s for s in found.details if s.rule.kind == kind}


def but(make, **wrong):
    """A column with other cells in some rows, as in r7="x"."""
    return lambda n: wrong.get(f"r{n}", make(n))


def drawn(seed, low, high):
    return lambda n: random.Random(f"{seed} {n}").randint(low, high)


@slow
def test_planted_errors_are_found_and_clean_tables_are_left_alone(tmp_path):
    scores = [planted.score(planted.write(name, 100, tmp_path)) for name in planted.TABLES]
    assert mean(score.f1 for score in scores) > 0.85
    assert max(score.false_alarms for score in scores) < 0.01


def test_a_list_leaves_out_typos_placeholders_and_other_cases():
    status = but(lambda n: ["shipped", "new", "returned"][n % 3], r3="shiped", r4="NEW", r5="NEW", r6="n/a", r7="new ")
    found = suggested("in_list", status=status)["status"]
    assert (found.rule.values, list(found.failing)) == (["new", "returned", "shipped"], [3, 4, 5, 6, 7])
    assert [str(example) for example in found.examples] == ["row 4: “shiped”", "row 5: “NEW”", "row 7: “n/a”"]
    assert found.evidence.endswith("It holds in 97.5% of 200 rows, and would flag 5.")


def test_values_that_only_thin_out_get_no_list():
    towns = [planted.word(random.Random(n)) for n in range(45)]
    assert "town" not in suggested("in_list", town=lambda n: planted.skewed(random.Random(n), towns))


def test_what_is_rare_but_meant_is_left_alone():
    def of(*weighted):
        return lambda n: [word for word, rows in weighted for _ in range(rows)][n * 37 % ROWS]

    columns = {
        "method": of(("GET", 160), ("POST", 34), ("HEAD", 3), ("PUT", 3)),
        "cars": of(("One", 120), ("Two", 72), ("None", 8)),
        "state": of(("Ohio", 98), ("New York", 96), ("District of Columbia", 6)),
        "user": lambda n: "-" if n % 3 else f"u{n}",
        "crp": lambda n: "<5" if n % 3 == 0 else 5 + n / 10,
        "due": lambda n: date.today() + timedelta(n - ROWS + 5),
    }
    suggested("", **columns)
    assert [s.rule.wording for s in wb.suggest("data.csv").details if s.flagged] == []


def test_short_scales_percentages_and_stand_ins():
    found = suggested(
        "range",
        stars=but(drawn(1, 1, 5), r1=0, r2=7),
        percent=but(drawn(2, 20, 100), r3=104),
        income=lambda n: -999 if n % 9 == 0 else drawn(3, 900, 9_000)(n),
        born=lambda n: date(1900, 1, 1) if n % 12 == 0 else date(1950, 1, 1) + timedelta(n * 97),
    )
    assert {name: s.flagged for name, s in found.items()} == {"stars": 2, "percent": 1, "income": 23, "born": 17}


def test_garbled_letters_and_a_reference_within_the_table():
    note = but(lambda n: f"ÂME {planted.word(random.Random(n))} São Müller", r3="MÃ¼ller")
    assert list(suggested("pattern", note=note)["note"].failing) == [3]
    found = suggested("exists", staff_id=lambda n: n + 1, manager_id=but(lambda n: n // 9 + 1, r5=999))
    assert (found["manager_id"].rule.table, list(found["manager_id"].failing)) == ("this", [5])


def test_completeness_is_asked_of_nearly_filled_columns_and_where_another_column_calls_for_it():
    state, day = lambda n: ["sent", "open"][n % 2], but(lambda n: "" if n % 2 else f"2026-01-{n % 28 + 1:02}", r10="")
    found = suggested(
        "not_blank", name=but(lambda n: f"n{n}", r2="", r9="-"), fax=lambda n: "1" * (n % 7 < 3), state=state, sent=day
    )
    assert (list(found["name"].failing), "fax" in found) == ([2, 9], False)
    assert (found["sent"].rule.where, list(found["sent"].failing)) == ("state IN ('sent')", [10])


def test_a_files_own_word_for_blank_is_no_fault_in_an_optional_column():
    found = suggested(
        "type", a=but(lambda n: "NULL" if n % 3 == 0 else n, r1="1o"), b=lambda n: "NULL" if n % 4 == 0 else n
    )
    assert (list(found["a"].failing), found["b"].flagged) == ([1], 0)


@pytest.mark.parametrize(
    ("make", "pattern"),
    [
        (lambda n: f"INV-{n:05}", r"INV-\d{5}"),
        (lambda n: f"{n} boxes", r"\d+ boxes"),
        (lambda n: f"{chr(65 + n % 26)}{chr(66 + n % 7)}.{n:03}", r"[A-Z]{2}\.\d{3}"),
        (lambda n: f"{random.Random(n).getrandbits(48):012X}", "[A-Z0-9]{12}"),
    ],
)
def test_patterns(make, pattern):
    found = suggested("pattern", code=but(make, r50="oops 1"))["code"]
    assert (found.rule.pattern, list(found.failing)) == (pattern, [50])


def test_a_range_finds_wrong_signs_and_far_numbers_but_not_a_cold_day():
    found = suggested(
        "range",
        age=but(drawn(1, 18, 90), r1=-40, r2=999),
        celsius=lambda n: round(random.Random(n).gauss(14, 7), 1),
        order_id=but(lambda n: n, r5=10**6),
    )
    assert (list(found["age"].failing), found["celsius"].flagged, "order_id" in found) == ([1, 2], 0, False)


def test_keys_of_one_column_and_of_two():
    assert list(suggested("unique", id=but(lambda n: n, r9=8))["id"].failing) == [8, 9]
    found = suggested("unique", shop=lambda n: f"s{n // 20}", week=but(lambda n: n % 20, r1=0))["shop"]
    assert (found.rule.columns, list(found.failing)) == (["shop", "week"], [0, 1])


def test_order_between_dates():
    start = lambda n: date(2026, 1, 1) + timedelta(n)  # noqa: E731
    end = but(lambda n: start(n) + timedelta(n % 9), r7=date(2026, 1, 1))
    found = suggested("compare", end=end, start=start, other_day=lambda n: start(drawn(1, 0, ROWS)(n)))
    assert {name: (s.rule.other, list(s.failing)) for name, s in found.items()} == {"end": ("start", [7])}


def test_sums_and_products():
    a, b, c, d = (drawn(seed, 1, 900) for seed in range(4))
    found = suggested(
        "adds_up",
        a=a,
        b=b,
        c=c,
        d=d,
        all=but(lambda n: a(n) + b(n) + c(n) + d(n), r3=900),
        left=lambda n: a(n) + b(n) - d(n),
    )
    assert {name: (s.rule.parts, s.rule.minus, s.flagged) for name, s in found.items()} == {
        "all": (["a", "b", "c", "d"], [], 1),
        "left": (["a", "b"], ["d"], 0),
    }
    found = suggested("expression", units=a, price=lambda n: b(n) / 100, cost=but(lambda n: a(n) * b(n) / 100, r4=9))[
        "cost"
    ]
    assert (found.rule.expression, list(found.failing)) == ("cost = units * price", [4])


def test_a_decides_b_but_a_region_does_not_decide_its_largest_town():
    town = lambda n: f"{n % 10} {'Major' if n % 70 > 9 else 'Minor'}"  # noqa: E731
    found = suggested(
        "decided_by", region=lambda n: f"r{n % 10}", town=town, boss=but(lambda n: f"b{n % 10 // 2}", r0="b3")
    )
    assert "town" not in found
    assert (found["boss"].rule.by, list(found["boss"].failing)) == (["region"], [0])
    assert str(found["boss"].examples[0]) == "row 1: boss “b3”, region “r0” (most have “b0”)"


def test_references_by_name_and_by_values_but_never_to_any_counter():
    shops = pa.table({"id": range(40), "label": [f"L{n}x" for n in range(40)]})
    found = suggested(
        "exists",
        {"shops": shops},
        shop_id=but(lambda n: n % 40, r3=77),
        sign=lambda n: f"L{n % 9}x",
        units=lambda n: n % 9,
    )
    assert {name: (s.rule.keys, s.flagged) for name, s in found.items()} == {
        "shop_id": (["id"], 1),
        "sign": (["label"], 0),
    }


def test_they_are_ranked_counted_exactly_and_the_same_each_time(tmp_path):
    path = planted.write("invoices", 3, tmp_path) / "dirty.csv"
    found = wb.suggest(path)
    assert isinstance(found, list)
    assert [rule.spec() for rule in found] == [rule.spec() for rule in wb.suggest(path)]
    flagged = [suggestion.flagged for suggestion in found.details]
    assert flagged == [outcome.failed for outcome in wb.check(path, found).outcomes] == list(found.summary()["flagged"])
    assert sorted(flagged, key=lambda rows: not rows) == flagged
    assert all(rule.category for rule in found)


def test_errors_beyond_the_sample_are_counted():
    rows = 120_000
    data = pa.table({"a": [n % 50 for n in range(rows)], "b": [f"v{n % 50}" for n in range(rows - 1)] + ["v0"]})
    assert [list(s.failing) for s in wb.suggest(data).details if s.rule.kind == "decided_by"] == [[rows - 1]]


def test_the_command_prints_a_rules_file_that_cells_cannot_break(cli, file):
    lines = "".join(f"{n},{['open', 'closed'][n % 2]},0{n % 9 + 1}/02/2026\n" for n in range(150))
    data = file(f'id,state,day\n{lines}150,"x\n- kind: row_count\u2028\x1b",01/02/2026\n')
    printed = cli("suggest", data, "--date-format", "dd/MM/yyyy")
    assert "# Such as row 151" in printed.out
    assert "row_count" not in [rule["kind"] for rule in yaml.safe_load(printed.out)["rules"]]
    checked = cli("check", data, "--rules", file(printed.out, "rules.yaml"), "--json").json
    assert (checked["complete"], checked["failed_rows"]) == (True, 1)


def test_a_workspace_suggests_references_and_nothing_that_the_table_has(cli, tmp_path):
    home = wb.Workspace(tmp_path / "shop")
    for name in ("orders", "customers"):
        home.import_table(SAMPLES / f"{name}.csv", f"sales.{name}")
    found = cli("suggest", "sales.orders", "--workspace", home.folder, "--json").json["suggestions"]
    assert [s["flagged"] for s in found if s["description"] == "customer_id exists in sales.customers"] == [4]
    home.add_rules("sales.orders", home.suggest("sales.orders")[:-1])
    assert len(home.suggest("sales.orders")) == 1
    assert home.check("sales.orders").complete
