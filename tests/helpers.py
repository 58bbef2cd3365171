"""What many tests need."""

import csv
import os
from pathlib import Path

import pytest

import workbench as wb

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests" / "data"
EXAMPLES = DATA / "examples"
EVERY_CASE = bool(os.environ.get("EVERY_CASE"))
slow = pytest.mark.skipif(not EVERY_CASE, reason="it is slow, and runs with EVERY_CASE=1")


def missing(what):
    """Skips on a machine that lacks something, but never in CI."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing, and CI must have it")
    pytest.skip(f"{what} is not installed")


def rule(expression, **more):
    return {"category": "Validity", "expression": expression, **more}


def outcome(table, spec, **options):
    return wb.check(table, [rule(spec) if isinstance(spec, str) else spec], **options).outcomes[0]


def failing(table, spec, **options):
    """The rows that fail one rule, from 1."""
    found = outcome(table, spec, **options)
    assert found.ran, found.message
    return [row + 1 for row in found.failing]


def counts(table, spec, **options):
    """Passed, failed, blank and filtered."""
    found = outcome(table, spec, **options)
    assert found.ran, found.message
    return found.passed, found.failed, found.blank, found.filtered


def typed(table):
    return table.as_typed().to_pydict()


def values(table):
    return table.to_arrow().to_pydict()


def csv_rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def some_of(cases, step):
    """For cases that are slow, and mostly repeat what others show. With EVERY_CASE set, all of them."""
    return list(cases)[:: 1 if EVERY_CASE else step]
