"""Every kind of rule: rows in, rows out, with blanks, junk and an empty table."""

from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest
import yaml
from helpers import ROOT, counts, failing, outcome

import workbench as wb
from workbench.rules.as_sql import as_sql_rule
from workbench.rules.files import load_rules
from workbench.rules.rule import KINDS
from workbench.rules.rule_csv import rule_sql
from workbench.rules.semantics import FORMATS
from workbench.ui.rule_form import RuleForm

NOW = datetime.now(UTC).replace(tzinfo=None, microsecond=0)


def ago(**span):
    moment = NOW - timedelta(**span)
    return str(moment.date() if "days" in span else moment)


NUMBERS = ["1", "2.50", "", "several", "-3", "100"]
WORDS = ["Oak", "oak ", "", "N/A", "NA", " "]
PAIR = {
    "x": ["3", "3", "", "lots", "5", "1"],
    "y": ["1", "3", "1", "1", "", "2"],
    "z": ["2", "0.01", "1", "1", "5", "1"],
}
OTHER = "id,code,price,live\n1,AB,10,y\n2,cd,,y\n3,EF,7.5,n\nX9,GH,1,y\n"
# Each case: the kind's keys, the columns (or just x), and each row's outcome: passed, Failed, blank or left out (-).
ROW_CASES = [
    ("not_blank", {}, WORDS, "ppFFpF"),
    ("not_blank", {"placeholders": False, "words": ["OAK"]}, WORDS, "FFFppF"),
    ("not_blank", {}, [*NUMBERS, "n/a"], "ppFpppF"),
    ("not_blank", {}, ["1", ""], "pF"),
    ("blank", {}, WORDS, "FFpFFp"),
    ("blank", {}, NUMBERS, "FFpFFF"),
    ("filled", {"columns": ["x", "y"]}, {"x": ["1", "", "", "lots", "2"], "y": ["a", "b", " ", "", ""]}, "ppFpp"),
    ("filled", {"columns": ["x", "y"], "need": "all"}, PAIR, "ppFpFp"),
    ("filled", {"columns": ["x", "y"], "need": "one"}, PAIR, "FFpFpF"),
    ("filled", {"columns": ["x", "y"], "need": "all_or_none"}, {"x": ["1", "", ""], "y": ["a", "b", ""]}, "pFp"),
    ("unique", {"columns": ["x"]}, ["1", "1.0", "", "", "two", "two", "3", "4", "5"], "FFbbFFppp"),
    ("unique", {"columns": [], "ignore": ["n"]}, ["1", "1", "", "", "two"], "FFFFp"),
    ("decided_by", {"by": ["y"]}, {"x": ["1", "1", "one", "", "2", "3", "4"], "y": ["a", "a", "a", "a", "b", "b", ""]}, "ppFbFFb"),
    ("decided_by", {"by": ["y"], "fails": "all"}, {"x": ["1", "1", "2", "5", ""], "y": ["a", "a", "a", "b", "b"]}, "FFFpb"),
    ("increasing", {}, ["1", "", "1", "lots", "3", "2"], "pbpFpF"),
    ("increasing", {"strictly": True, "decreasing": True, "within": ["y"]}, {"x": ["5", "9", "5", "4"], "y": ["a", "b", "a", "b"]}, "ppFp"),
    ("increasing", {"order_by": ["y"]}, {"x": ["2026-01-05", "2026-01-01", "2026-01-03"], "y": ["2", "1", "3"]}, "ppF"),
    ("increasing", {}, ["lots", "1", "2"], "Fpp"),
    ("range", {"min": 1, "max": 2.5}, NUMBERS, "ppbFFF"),
    ("range", {"min": 1, "exclude": "min"}, NUMBERS, "FpbFFp"),
    ("range", {"max": "2026-03-31"}, ["31.03.2026 18:00", "01.04.2026 00:00", "soon", ""], "pFFb"),
    ("range", {"min": 5}, ["007", "003", "x"], "pFF"),
    ("compare", {"operator": ">", "other": "y"}, PAIR, "pFbFbF"),
    ("adds_up", {"parts": ["y", "z"]}, PAIR, "pFbFbF"),
    ("adds_up", {"parts": ["y", "z"], "tolerance": 0.01, "blank_parts": "zero"}, PAIR, "ppbFpF"),
    ("adds_up", {"parts": ["y"], "minus": ["z"]}, PAIR, "FFbFbp"),
    ("decimal_places", {"max": 1}, [*NUMBERS, "0.25"], "ppbFppF"),
    ("outlier", {}, ["10", "11", "12", "13", "", "lots", "500"], "ppppbFF"),
    ("outlier", {"method": "zscore", "factor": 1.5}, ["10", "11", "12", "13", "", "lots", "500"], "ppppbFF"),
    ("outlier", {"method": "zscore", "within": ["y"]}, {"x": ["0.1", "0.1", "0.1", "900"], "y": ["a", "a", "a", "b"]}, "pppp"),
    ("in_list", {"values": ["Oak", "NA"]}, WORDS, "pFbFpF"),
    ("in_list", {"values": ["OAK"], "ignore_case": True, "forbidden": True}, WORDS, "Fpbppp"),
    ("in_list", {"values": [1, 2.5]}, NUMBERS, "ppbFFF"),
    ("in_list", {"values": [1, "several"]}, NUMBERS, "pFbpFF"),
    ("in_list", {"values": ["yes"]}, ["yes", "no", "Y", ""], "pFFb"),
    ("pattern", {"pattern": r"\d+"}, [*NUMBERS, "7\n"], "pFbFFpF"),
    ("pattern", {"pattern": "^oak$|^n[a$]$", "ignore_case": True}, WORDS, "pFbFpF"),
    ("pattern", {"pattern": r"^(?=.*\d)(?!0)\w+$"}, ["a1", "ab", "0a"], "pFF"),
    ("pattern", {"pattern": "ak", "match": "part"}, WORDS, "ppbFFF"),
    ("pattern", {"pattern": "ak", "match": "none"}, WORDS, "FFbppp"),
    ("length", {"min": 2, "max": 4}, NUMBERS, "FpbFpp"),
    ("clean_text", {}, ["a b", " a", "a  b", "a\u200bb", "", "a\xa0b", "é"], "pFFFbFp"),
    ("clean_text", {"edge_spaces": False}, [" 1", "2\t", "3"], "pFp"),
    ("letter_case", {"case": "upper"}, [*WORDS, "7"], "FFbpppp"),
    ("letter_case", {"case": "lower"}, WORDS, "FpbFFp"),
    ("letter_case", {"case": "title"}, ["O'Brien McLean", "Ann lee", "ANN", "A", ""], "pFFpb"),
    ("type", {"type": "integer"}, [*NUMBERS, "4.0"], "pFbFppp"),
    ("type", {"type": "number"}, NUMBERS, "ppbFpp"),
    ("type", {"type": "number"}, ["a", "b", "c", "1.5", "NaN", "0x1F"], "FFFpFF"),
    ("type", {"type": "integer"}, ["007", "1.5", ""], "pFb"),
    ("type", {"type": "date"}, ["28.03.2026", "02.03.2026", "30.02.2026", "", "01.04.2026 09:00"], "ppFbF"),
    ("type", {"type": "date"}, ["2026", "x", "y", "2026-03-28", "2026-02-30"], "FFFpF"),
    ("type", {"type": "date"}, ["2026", "2027"], "FF"),
    ("type", {"type": "date", "date_format": "dd/MM/yyyy"}, ["03/04/2026", "3/4/2026", ""], "pFb"),
    ("type", {"type": "timestamp"}, ["2026-03-28 09:00:00", "2026-03-28 25:00:00", "2026-03-28"], "pFp"),
    ("type", {"type": "boolean"}, ["1", "0", "2", ""], "ppFb"),
    ("format", {"format": "latitude"}, NUMBERS, "ppbFpF"),
    ("format", {"format": "postcode", "country": "us"}, ["00501", "00501-1234", "501", ""], "ppFb"),
    (
        "no_personal_data",
        {},
        ["ring twice", "to a.b@example.org", "call +44 20 7946 0000", "card 4111 1111 1111 1111", "ref 4111 1111 1111 1112",
         "pay DE89 3704 0044 0532 0130 00 now", "000-12-3456", "from 192.0.2.1", "on 2026-03-28, order 10001", ""],
        "pFFFpFFFpb",
    ),
    ("no_personal_data", {"look_for": ["card"]}, ["a.b@example.org", "4111111111111111"], "pF"),
    ("not_future", {}, [ago(days=0), ago(days=-2), "", "soon", ago(days=3)], "pFbFp"),
    ("not_future", {}, [ago(hours=1), ago(hours=-1)], "pF"),
    ("age", {"min": 18, "unit": "years"}, [ago(days=365 * 19), ago(days=365 * 17), "", "old", ago(days=9000)], "pFbFp"),
    ("age", {"min": 0, "max": 2, "unit": "hours"}, [ago(minutes=150), ago(hours=4), ago(minutes=-30)], "pFF"),
    ("exists", {"columns": ["x"], "table": "other", "keys": ["id"]}, ["1", "3", "4", "", "X9", "X8", "2"], "ppFbpFp"),
    ("exists", {"columns": ["x"], "table": "other", "keys": ["id"], "table_where": "live"}, ["1", "3"], "pF"),
    ("exists", {"columns": [], "expressions": ["upper(x)"], "table": "other", "key_expressions": ["upper(code)"]}, ["Cd", "zz", ""], "pFb"),
    (
        "matches",
        {"key": ["y"], "table": "other", "keys": ["id"], "other": "price"},
        {"x": ["10.0", "", "7.4", "1", "lots", "5", "1", "3"], "y": ["1", "2", "3", "4", "1", "", "X9", "2"]},
        "ppFFFbpF",
    ),
    (
        "matches",
        {"key": ["their_1"], "table": "other", "keys": ["id"], "other": "price"},
        {"x": ["10", "10"], "their_1": ["1", "3"]},
        "pF",
    ),
    (
        "matches",
        {"key": ["y"], "table": "other", "keys": ["id"], "other": "price", "tolerance": 0.1, "missing": "skip"},
        {"x": ["7.4", "1", "9"], "y": ["3", "4", "1"]},
        "ppF",
    ),
    ("expression", {"category": "Validity", "expression": "{column} > 0", "where": "n < 5"}, NUMBERS, "ppbFF-"),
]  # fmt: skip
DAYS = ["2026-03-05", "2026-03-06", "", "2026-03-09", "2026-03-09"]
# Each case: the kind's keys, the cells of x, the status, and what was found.
TABLE_CASES = [
    ("row_count", {"min": 6, "max": 6}, NUMBERS, "valid", "6"),
    ("row_count", {"min": 1, "where": "n > 9"}, NUMBERS, "error", "0"),
    ("row_count", {"max": 9, "where": "x > 0"}, NUMBERS, "error", "3"),
    ("freshness", {"max_age": 2}, [ago(days=9), ago(days=2), ""], "valid", ago(days=2)),
    ("freshness", {"max_age": 2}, [ago(days=9), ago(days=-400)], "error", ago(days=9)),
    ("freshness", {"max_age": 2, "unit": "hours"}, [ago(hours=1), ago(hours=5), "soon"], "error", ago(hours=1)),
    ("freshness", {"max_age": 2}, ["", ""], "error", None),
    ("statistic", {"statistic": "sum", "min": 3.5, "max": 3.5}, ["1", "2.50", ""], "valid", "3.50"),
    ("statistic", {"statistic": "sum", "min": 0}, NUMBERS, "error", "100.50"),
    ("statistic", {"statistic": "min", "min": 0}, ["1", "-3", ""], "error", "-3"),
    ("statistic", {"statistic": "max", "max": 9}, ["09", "010"], "error", "10.0"),
    ("statistic", {"statistic": "mean", "max": 9}, ["01", "x", "y"], "error", "1.0"),
    ("statistic", {"statistic": "max", "min": "2026-03-09"}, DAYS, "valid", "2026-03-09"),
    ("statistic", {"statistic": "median", "max": 2}, ["1", "2", "9"], "valid", "2.0"),
    ("statistic", {"statistic": "quantile", "quantile": 0.75, "max": 5}, ["1", "2", "9"], "error", "5.5"),
    ("statistic", {"statistic": "distinct", "min": 5}, NUMBERS, "valid", "5"),
    ("statistic", {"statistic": "blank_share", "max": 0.1}, DAYS, "error", "0.2"),
    ("statistic", {"statistic": "mean", "min": 0}, ["", ""], "warning", None),
    ("values_present", {"values": ["Oak", "Elm", "Ash"]}, WORDS, "error", "no Elm, Ash"),
    ("values_present", {"values": [1, 2.5]}, ["1.0", "2.50", ""], "valid", "all"),
    ("values_present", {"values": [1, "several"]}, NUMBERS, "valid", "all"),
    ("no_missing_days", {}, DAYS, "error", "2 missing, starting with 2026-03-07, 2026-03-08"),
    ("no_missing_days", {"days": "weekdays"}, DAYS, "valid", "0 missing"),
    ("no_missing_days", {}, ["2026-03-05", "2026-03-06", "soon"], "error", "0 missing"),
    ("reconciles", {"table": "other", "other": "price"}, ["18", "0.5", ""], "valid", "18.5 against 18.5"),
    ("reconciles", {"table": "other", "other": "price", "tolerance_percent": 3}, ["18"], "valid", "18 against 18.5"),
    ("reconciles", {"table": "other", "other": "price", "tolerance": 0.4}, ["18"], "error", "18 against 18.5"),
    ("reconciles", {"table": "other", "other": "price"}, ["18", "0.5", "lots"], "error", "18.5 against 18.5"),
    ("reconciles", {"table": "other", "column": "", "table_where": "live"}, ["1", "", "x"], "valid", "3 against 3"),
    ("schema", {"expected": {"n": "number", "X": "number"}, "ordered": True, "only": True}, NUMBERS, "valid", None),
    ("schema", {"expected": {"x": "date", "n": "any", "y": "text"}, "ordered": True}, NUMBERS, "error", "x as number, no y and another order"),
    ("schema", {"expected": ["x"], "only": True}, WORDS, "error", "an extra n"),
    ("schema", {"expected": {"x": "date"}}, ["", ""], "valid", None),
    ("aggregate", {"category": "Accuracy", "expression": "avg(x) < max(n)", "value": "avg(x)"}, ["1", "2", ""], "valid", "1.5"),
    ("aggregate", {"category": "Accuracy", "expression": "x > 0"}, ["1"], "execution_error", None),
]  # fmt: skip


@pytest.fixture
def given(table):
    """The table, the rule and the other tables of a case."""

    def make(kind, keys, cells):
        columns = cells if isinstance(cells, dict) else {"x": cells}
        lines = (
            f"{n}," + ",".join(f'"{cell}"' for cell in row) for n, row in enumerate(zip(*columns.values(), strict=True))
        )
        data = table("\n".join([",".join(["n", *columns]), *lines]))
        aimed = {"column": "x"} if {"column", "columns"} & set(KINDS[kind].fields()) and "columns" not in keys else {}
        return data, wb.Rule(kind=kind, **aimed | keys), {"other": table(OTHER)}

    return make


def emptied(data):
    return wb.sql("SELECT * FROM t WHERE FALSE", t=data)


@pytest.mark.parametrize(("kind", "keys", "cells", "expected"), ROW_CASES, ids=[case[0] for case in ROW_CASES])
def test_kinds_about_rows(given, kind, keys, cells, expected):
    data, rule, others = given(kind, keys, cells)
    rows = [n for n, letter in enumerate(expected, start=1) if letter == "F"]
    assert (failing(data, rule, tables=others), counts(data, rule, tables=others)) == (
        rows,
        tuple(map(expected.count, "pFb-")),
    )
    assert counts(data, as_sql_rule(rule, data), tables=others) == counts(data, rule, tables=others)
    assert outcome(emptied(data), rule, tables=others).message.startswith("It judged no row")


@pytest.mark.parametrize(
    ("kind", "keys", "cells", "status", "value"), TABLE_CASES, ids=[case[0] for case in TABLE_CASES]
)
def test_kinds_about_tables(given, kind, keys, cells, status, value):
    data, rule, others = given(kind, keys, cells)
    found = outcome(data, rule, tables=others)
    assert (found.status, found.value) == (status, value), found.message
    if kind != "schema" and found.ran:
        folded = {"kind": "aggregate", "category": "Accuracy", "expression": rule_sql(rule, data)}
        assert (
            outcome(data, folded, tables=others).status
            == outcome(data, as_sql_rule(rule, data), tables=others).status
            == status
        )
        passes_empty = kind == "row_count" and "min" not in keys
        assert (outcome(emptied(data), rule, tables=others).status == "valid") == passes_empty


def test_an_unreadable_cell_is_marked_when_it_stops_a_total(given):
    data, rule, _ = given("statistic", {"statistic": "sum", "min": 0}, NUMBERS)
    result = wb.check(data, [rule])
    assert (result.cells().values.tolist(), result.outcomes[0].message[:5]) == ([[4, "x", "R1"]], "1 row")


GOOD_AND_BAD = {
    "email": (["lab+orders@example.org", "o'b.x@mail.example.co.uk", "josé@bücher.example"], ["a@b", "a..b@example.org", "a b@example.org", "a@example.org\n"]),
    "url": (["https://example.org", "HTTP://192.0.2.1:80/a?b#c"], ["example.org", "https://", "https://exa mple.org"]),
    "phone": (["+44 20 7946 0000", "(555) 010-4477", "030/1234567"], ["12345", "555-CALL-NOW", "+1234567890123456"]),
    "uuid": (["123e4567-E89B-12d3-a456-426614174000"], ["123e4567e89b12d3a456426614174000"]),
    "ip": (["192.0.2.1", "::1"], ["192.0.2", "x"]),
    "ipv4": (["0.0.0.0", "255.255.255.255"], ["256.1.1.1", "01.1.1.1", "::1"]),
    "ipv6": (["2001:db8:0:0:0:0:0:1", "2001:DB8::", "::", "::ffff:192.0.2.1"], ["1::2::3", "1:2:3:4:5:6:7", "1:2:3:4::5:6:7:8", "12345::"]),
    "iban": (["DE89 3704 0044 0532 0130 00", "GB82WEST12345698765432"], ["DE89370400440532013001", "DE89"]),
    "card": (["4111 1111 1111 1111", "378282246310005"], ["4111111111111112", "0000000000000000", "18"]),
    "country": (["NA", "GB"], ["UK", "gb", "DEU"]),
    "country3": (["DEU"], ["GER"]),
    "country_name": (["Germany", "Bolivia"], ["Europe"]),
    "currency": (["EUR", "JPY"], ["eur", "EURO", "€"]),
    "postcode": (["00501", "LS1 4AP", "3511 AB"], ["12", "unknown"]),
    "latitude": (["-90", "52.5"], ["90.1", "north"]),
    "longitude": (["180", "-0.1"], ["-180.5"]),
    "json": (['{"a": [1, null]}', " []"], ["{'a': 1}", '{"a": 1,}', '{"a": 1} x', "7", '{"a": 1}{"b": 2}']),
}  # fmt: skip


@pytest.mark.parametrize("name", FORMATS)
def test_formats(name):
    good, bad = GOOD_AND_BAD[name]
    data, rule = pa.table({"x": [*good, *bad, None]}), {"kind": "format", "column": "x", "format": name}
    assert (failing(data, rule), counts(data, rule)[2]) == (list(range(len(good) + 1, len(good) + len(bad) + 1)), 1)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"kind": "range", "column": "x"}, "both missing"),
        ({"kind": "range", "column": "x", "min": 5, "max": 1}, "is above"),
        ({"kind": "range", "column": "x", "min": "31/03/2026"}, "date such as"),
        ({"kind": "range", "column": "x", "min": 1, "max": "2026-03-31"}, "both be"),
        ({"kind": "range", "min": 1}, "column is missing"),
        ({"kind": "length", "column": "x", "max": 1.5}, "whole number"),
        ({"kind": "pattern", "column": "x", "pattern": "[a"}, "not closed"),
        ({"kind": "adds_up", "column": "x", "parts": ["y"], "tolerance": "nan"}, "must be a number"),
        ({"kind": "statistic", "column": "x", "statistic": "blank_share", "max": 5}, "0.05"),
        ({"kind": "not_blank", "columns_where": {"semantic": "emial"}}, "Did you mean email"),
        ({"kind": "schema", "expected": {"x": "varchar"}}, "the types are"),
    ],
)
def test_settings_that_make_no_sense_are_refused(keys, words):
    with pytest.raises(wb.RuleError, match=words):
        wb.Rule(**keys)


@pytest.mark.parametrize("name", KINDS)
def test_each_kinds_example_runs_describes_itself_and_survives_yaml(name, file):
    kind, samples = KINDS[name], ROOT / "sample_data"
    rule = wb.Rule(kind=name, **yaml.safe_load(kind.example))
    assert outcome(
        samples / "orders.csv", rule, tables={t: samples / f"{t}.csv" for t in ("customers", "products")}
    ).ran
    assert load_rules(file(yaml.safe_dump([rule.spec()]), "r.yaml")).rules[0].spec() == rule.spec()
    assert all([rule.wording, kind.title, kind.help(), *(field.doc for field in kind.fields().values())])
    assert name == "query" or kind.family() == "history" or name in {case[0] for case in ROW_CASES + TABLE_CASES}


NAN = float("nan")


@pytest.mark.parametrize(
    ("keys", "columns", "rows"),
    [
        ({"kind": "range", "min": 0}, {"x": [1.0, NAN, None]}, [2]),
        ({"kind": "range", "max": 0.2}, {"x": pa.array([0.2, 0.3], pa.float32())}, [2]),
        ({"kind": "not_blank"}, {"x": [1.0, NAN]}, [2]),
        ({"kind": "decimal_places", "max": 2}, {"x": [1.25, NAN]}, [2]),
        ({"kind": "outlier", "method": "zscore"}, {"x": [1.0, 2.0, 3.0, NAN]}, [4]),
        ({"kind": "outlier"}, {"x": ["1,5", "2,5"]}, [1, 2]),
        ({"kind": "increasing"}, {"x": [NAN, 1.0, NAN, 2.0]}, [1, 3]),
        ({"kind": "increasing"}, {"x": ["9", "10", "8"]}, [3]),
        ({"kind": "increasing"}, {"x": ["ash", "oak", "elm"]}, [3]),
        ({"kind": "compare", "operator": "<", "other": "y"}, {"x": ["9", "10", "01/12/2026", "2026-01-02"], "y": ["10", "9", "15/01/2026", "2026-02-01"]}, [2, 3]),
        ({"kind": "adds_up", "parts": ["y", "z"]}, {"x": [0.3, 3.3, 3.3], "y": [0.1, 1.1, 1.1], "z": [0.2, 2.2, 2.21]}, [3]),
        ({"kind": "adds_up", "parts": ["y"], "tolerance": 0.01}, {"x": [1.01, 1.02], "y": [1.0, 1.0]}, [2]),
    ],
)  # fmt: skip
def test_doubles_and_text_from_typed_data(keys, columns, rows):
    assert failing(pa.table(columns), {"column": "x", **keys}) == rows


@pytest.mark.parametrize(
    ("keys", "ours", "theirs", "status"),
    [
        ({"kind": "reconciles", "table": "t"}, [0.1, 0.2], [0.3], "valid"),
        ({"kind": "reconciles", "table": "t"}, ["1,000", "5"], [5], "error"),
        ({"kind": "reconciles", "table": "t"}, [5], ["2,000", "5"], "error"),
        ({"kind": "reconciles", "table": "t"}, [1.0, NAN], [9.0, NAN], "error"),
        ({"kind": "statistic", "statistic": "mean", "min": 100}, [1.0, NAN], [0], "error"),
        ({"kind": "no_missing_days"}, ["2026-01-01", "2026-01-02", "31/01/2026"], [0], "error"),
    ],
)
def test_totals_of_doubles_and_text(keys, ours, theirs, status):
    assert (
        outcome(pa.table({"x": ours}), {"column": "x", **keys}, tables={"t": pa.table({"x": theirs})}).status == status
    )


@pytest.mark.parametrize("kind", KINDS)
def test_every_kinds_form_gives_back_its_rule(kind):
    extras = {"thresholds": {"warning": "1%"}, "labels": ["a"], "also_on": {"other.table": {"a": "b"}}}
    given = wb.Rule(kind=kind, **yaml.safe_load(KINDS[kind].example), **extras)
    form = RuleForm(wb.read(ROOT / "sample_data" / "orders.csv").columns, dict, given, lambda *_: None)
    assert wb.Rule(**form.spec()).spec() == given.spec()
