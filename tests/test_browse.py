"""The grid's pages."""

from decimal import Decimal

import pyarrow as pa
import pytest
from helpers import rule

import workbench as wb
from workbench.rules import browse
from workbench.rules.browse import Browser, Selection
from workbench.rules.filters import ValueFilter


@pytest.fixture
def result(table):
    data = table("id,qty,name\n1,10,Ann\n2,9,\n3,lots,bob\n4,,Bob \n5,-1,50%\n")
    rules = [
        rule("qty > 0", id="R1"),
        rule("name IS NOT NULL", id="R10", category="Completeness", severity="warning"),
        rule("id < 5", id="R2"),
    ]
    return wb.check(data, rules)


@pytest.mark.parametrize(
    ("parts", "rows"),
    [
        ({"rule_ids": ("r1",)}, [3, 5]),
        ({"rule_ids": ("R10", "R2")}, [2, 5]),
        ({"rule_ids": ("R",)}, []),
        ({"categories": ("Completeness",)}, [2]),
        ({"categories": ("Completeness",), "severities": ("error",)}, []),
        ({"violations": "none"}, [1, 4]),
        ({"violations": "any", "values": (ValueFilter("qty", ">=", "0"),)}, [2]),
        ({"values": (ValueFilter("name", "contains", "BOB"),)}, [3, 4]),
        ({"values": (ValueFilter("name", "contains", "%"),)}, [5]),
        ({"values": (ValueFilter("qty", "=", "10.0"),)}, [1]),
        ({"values": (ValueFilter("qty", "<>", "lots"),)}, [1, 2, 4, 5]),
        ({"values": (ValueFilter("qty", "blank"),)}, [4]),
        ({"values": (ValueFilter("qty", "unreadable"),)}, [3]),
        ({"sort": "qty"}, [5, 2, 1, 3, 4]),
        ({"sort": "qty", "descending": True, "violations": "any"}, [2, 5, 3]),
        ({"sort": "DQ_Violations", "descending": True}, [5, 2, 3, 1, 4]),
    ],
)
def test_filters_and_sorting(result, parts, rows):
    page = Browser(result, Selection(**parts)).page(0)
    assert ([row + 1 for row in page.rows], page.cells[0], page.total) == (rows, [str(row) for row in rows], len(rows))


def test_a_page_has_each_reason_and_unreadable_cell(result):
    page = Browser(result, Selection()).page(2, size=3)
    assert (page.violations, page.unreadable, page.lines) == ([[(0, "")], [], [(0, ""), (2, "")]], [(0, 1)], [4, 5, 6])


def test_sorted_pages_join_up(monkeypatch):
    monkeypatch.setattr(browse, "SORTED_AT_ONCE", 7)
    numbers = [None if n % 9 == 0 else n * 37 % 11 for n in range(40)]
    browser = Browser(wb.check(pa.table({"n": numbers}), []), Selection(sort="n", descending=True))
    seen = [row for start in range(0, 40, 5) for row in browser.page(start, size=5).rows]
    assert seen == sorted(range(40), key=lambda row: (numbers[row] is None, -(numbers[row] or 0)))


def test_cells_are_exact():
    data = pa.table(
        {"big": [2**63 - 1], "money": [Decimal("12345678901234567890.10")], "empty": [""], "list": [[1, None]]}
    )
    assert Browser(wb.check(data, []), Selection()).page(0).cells == [
        ["9223372036854775807"],
        ["12345678901234567890.10"],
        [""],
        ["[1,null]"],
    ]


def test_a_page_that_was_read_ahead_is_the_same(table):
    result = wb.check(table("n\n" + "\n".join(map(str, range(250)))), [{"category": "Validity", "expression": "n < 9"}])
    ahead, plain = (Browser(result, Selection(sort="n", descending=True)) for _ in range(2))
    for start in (100, 200, 300):
        ahead.read_ahead(start)
        assert [ahead.page(start), ahead.page(start, 7)] == [plain.page(start), plain.page(start, 7)]
