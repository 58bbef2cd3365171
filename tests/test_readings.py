"""How a column's text becomes its values."""

from datetime import UTC, date, datetime
from decimal import Decimal as D

import pytest
from helpers import failing, outcome, rule, typed, values

import workbench as wb
from workbench.sources import survey

MARCH = [date(2026, 3, 28), date(2026, 3, 2)]


@pytest.fixture(params=["surveyed whole", "sampled first"])
def column(request, table, monkeypatch):
    """One column of a file with semicolons. Large tables take another path, so each case takes both."""
    copies = 1 if request.param == "surveyed whole" else 450
    monkeypatch.setattr(survey, "SAMPLE_CELLS", 1)

    def read(cells, separator=";", **options):
        data = table(f"n{separator}x\n" + "".join(f'1{separator}"{cell}"\n' for cell in cells) * copies, **options)
        assert typed(data)["x"][: len(cells)] == [cell or None for cell in cells]
        assert (
            data.column("x").unreadable == data.to_arrow()["x"].null_count - cells.count("") * copies
            or "blanks" in options
        )
        return data.column("x"), values(data)["x"][: len(cells)]

    return read


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["4", "-2", " 6 ", "+7", ""], [4, -2, 6, 7, None]),
        (["4", "5", "6", "0x1F", "1_000"], [4, 5, 6, None, None]),
        (["n/a", "N/A", "-", "5"], [None, None, None, 5]),
        (["1,234.50", "-12.00", ".5"], [D("1234.5"), -12, D("0.5")]),
        (["1.234,50", "1.234", "-12,00"], [D("1234.5"), 1234, -12]),
        (["1 234,5", "1\u202f000", "2'000"], [D("1234.5"), 1000, 2000]),
        (["1,234,567", "12,34,567"], [1234567, 1234567]),
        (["$5.10", "-$3", "($1,200.00)", "(7)", "8-", "−9"], [D("5.1"), -3, -1200, -7, -8, -9]),
        (["5,10 €", "EUR 3"], [D("5.1"), 3]),
        (["12%", "7.5 %", "-100%"], [D("0.12"), D("0.075"), -1]),
        (["0.123", "1.234"], [D("0.123"), D("1.234")]),
        (["12345678901234567890123", "1"], [12345678901234567890123, 1]),
        (["1.5e3", "2"], [1500.0, 2.0]),
        (["00501", "10115"], ["00501", "10115"]),
        (["+4420123456", "+4930123456"], ["+4420123456", "+4930123456"]),
        (["1" * 40, "1" * 39 + "2"], ["1" * 40, "1" * 39 + "2"]),
        (["NA", "NO", "DE"], ["NA", "NO", "DE"]),
        (["F", "M", "F"], ["F", "M", "F"]),
        (["TRUE", "false", "True"], [True, False, True]),
        (["Yes", "no", "Y", "N"], [True, False, True, False]),
        (["WAHR", "FALSCH"], [True, False]),
        (["2026-03-28", "2026-3-2", "2026-02-30"], [*MARCH, None]),
        (["28/03/2026", "2/3/2026"], MARCH),
        (["03/28/2026", "03/02/2026"], MARCH),
        (["28.03.26", "02.03.26"], MARCH),
        (["2026/03/28", "2026-03-02"], MARCH),
        (["28-Mar-2026", "2-MAR-2026"], MARCH),
        (["March 28, 2026", "March 2, 2026"], MARCH),
        (["5-Sept-26", "6-Sep-26", "2-Mar-26"], [date(2026, 9, 5), date(2026, 9, 6), MARCH[1]]),
        (["SEPT 5, 2026"], [date(2026, 9, 5)]),
        (["5 September 2026"], [date(2026, 9, 5)]),
        (["2026-03-28 00:00:00", "2026-03-02"], MARCH),
        (["04/04/2026"], [date(2026, 4, 4)]),
        (["2026-03-28T09:30:00.25", "2026-03-02"], [datetime(2026, 3, 28, 9, 30, 0, 250000), datetime(2026, 3, 2)]),
        (["3/28/2026 12:05 AM", "3/2/2026 1:05:09 pm"], [datetime(2026, 3, 28, 0, 5), datetime(2026, 3, 2, 13, 5, 9)]),
        (
            ["2026-03-28T09:30:00+02:00", "2026-03-28T09:30:00Z"],
            [datetime(2026, 3, 28, h, 30, tzinfo=UTC) for h in (7, 9)],
        ),
    ],
    ids=lambda value: str(value[0]),
)
def test_proposed_readings(column, cells, expected):
    assert column(cells)[1] == expected


@pytest.mark.parametrize(
    ("cells", "separator", "choices"),
    [
        (["03/04/2026", "05/06/2026"], ",", ("dd/MM/yyyy", "MM/dd/yyyy")),
        (["13/04/2026", "04/13/2026", "05/06/2026"], ",", ("dd/MM/yyyy", "MM/dd/yyyy")),
        (["24-03-15", "25-01-20"], ",", ("dd-MM-yy", "yy-MM-dd")),
        (["1.234", "7"], ";", (".", ",")),
        (["1,234", "7"], ",", (".", ",")),
        (["1.234"] * 30 + ["12,5"], ",", (".", ",")),
        (["1.234", "7"], ",", ()),
    ],
)
def test_what_is_ambiguous_is_undecided(column, cells, separator, choices):
    assert column(cells, separator)[0].reading.choices == choices


@pytest.mark.parametrize(
    ("cells", "settings", "expected"),
    [
        (["03/04/2026"], {"date_format": "MM/dd/yyyy"}, [date(2026, 3, 4)]),
        (["20260328", "2026032"], {"date_format": "yyyyMMdd"}, [MARCH[0], None]),
        (["28|03|2026 09h30"], {"date_format": "dd|MM|yyyy HH'h'mm"}, [datetime(2026, 3, 28, 9, 30)]),
        (["1.234", "1.5"], {"decimal_mark": ","}, [1234, None]),
        (["4.0", "2.6", "007"], {"type": "integer"}, [4, None, 7]),
        (["1", "2"], {"type": "text"}, ["1", "2"]),
        (["1", "0", "2"], {"type": "boolean"}, [True, False, None]),
        (["a", "b"], {"type": "number"}, [None, None]),
        (["2026-03-28", "2026-03-28 09:00:00"], {"type": "date"}, [MARCH[0], None]),
    ],
)
def test_given_readings(column, cells, settings, expected):
    assert column(cells, columns={"X": settings})[1] == expected


def test_words_for_blank_are_blank_and_still_shown(table):
    data = table("n,word\n1,a\n N/A ,none\n", blanks=["n/a"], columns={"word": {"blanks": ["none"]}})
    assert failing(data, "n IS NOT NULL OR word IS NOT NULL") == [2]
    assert (typed(data)["n"], data.column("n").unreadable) == (["1", " N/A "], 0)


def test_the_whole_column_counts(table):
    data = table("whole,code,late,day\n" + "4,12,,01/02/2026\n" * 60_000 + "2.6,012,5,13/02/2026\n")
    assert [column.type.label for column in data.columns] == ["number", "text", "integer", "date"]
    assert values(data)["day"][0] == date(2026, 2, 1)


def test_a_rule_that_needs_an_undecided_value_names_the_setting(table, file, cli):
    data = table("due\n03/04/2026\n3/4/2026\n05/06/2026\n")
    assert "due" in (message := outcome(data, "month(due) = 4").message)
    assert "date_format" in message
    assert failing(data, "length(due) = 10") == [2]
    assert failing(data, {"kind": "unique"}) == [1, 2]
    assert failing(data, "month(to_date(due, 'd/M/yyyy')) = 4") == [3]

    rules = "rules: [{category: Validity, expression: month(due) = 4}]\n"
    pinned = file("read: {columns: {due: {date_format: dd/MM/yyyy}}}\n" + rules, "pinned.yaml")
    assert wb.check(data, pinned).failed_rows == 1
    flagged = cli(
        "check", "data.csv", "--rules", file(rules, "r.yaml"), "--column", "due.date_format=MM/dd/yyyy", "--json"
    )
    assert (flagged.json["failed_rows"], flagged.json["notes"]) == (3, [])


def test_next_months_file_reads_the_same_way(file):
    home = wb.Workspace("home")
    home.import_table(file("due;amount;zip;old\n28/03/2026;1,50;10115;x\nTotal;1,50;;\n"), "a.b", skip_footer=1)
    home.set_reading("a.b", columns={"zip": "text", "old": "text"})
    file("amount;due;zip;new\n1.234;03/04/2026;20095;y\nTotal;;;\n")
    result = home.check("a.b", [rule("amount = 1234 AND month(due) = 4")])
    assert (result.highest_severity, values(result.table)["zip"]) == ("valid", ["20095"])
    assert result.notes[-1].message.endswith("old is gone; new is new; the columns are in another order.")


def test_a_remembered_integer_widens_and_a_chosen_one_does_not(file):
    home = wb.Workspace("home")
    home.import_table(file("a,b\n1,1\n"), "s.t", columns={"b": "integer"})
    assert values(home.import_table(file("a,b\n2.5,2.5\n"), "s.t")).items() >= {"a": [D("2.5")], "b": [None]}.items()


def test_what_was_only_assumed_is_not_remembered(file):
    home = wb.Workspace("home")
    home.import_table(file("even,clear,zip\n01/01/2026,28/03/2026,12345\n"), "s.t")
    table = home.import_table(file("even,clear,zip\n01/02/2026,03/28/2026,00501\n01/03/2026,03/04/2026,501\n"), "s.t")
    assert [column.undecided for column in table.columns] == [True, True, False]
    assert values(table)["zip"] == ["00501", "501"]


@pytest.mark.parametrize("midnight", ["00:00:00.000", "00:00:00"])
def test_one_time_of_day_among_many_midnights_makes_a_timestamp(table, midnight):
    cells = [f"{date.fromordinal(650_000 + n)} {midnight}" for n in range(90_000)]  # too many to be read one by one
    cells[500] = f"2026-01-05 1{midnight[1:]}"
    found = table("\n".join(["seen", *cells]))
    assert (found.columns[0].type.label, found.columns[0].unreadable) == ("timestamp", 0)


@pytest.mark.parametrize("odd", [[], ["2026-1-5 9:00 +01"], ["2026-02-30T08:00:00Z", "2026-01-05T08:00:00+02:00x"]])
def test_instants_are_the_same_whatever_else_their_column_holds(table, odd):
    same = ["2026-01-05T08:00:00Z", "2026-01-05 10:00:00.000+02:00", "2026-01-04T22:30:00-09:30", "2026-01-05 08:00:00"]
    found = table("\n".join(["seen", *same, *odd]))
    assert failing(found, "seen = TIMESTAMP '2026-01-05 08:00:00'") == ([5, 6] if len(odd) == 2 else [])
