"""Columns that point at the key of another table."""

from collections.abc import Iterator
from itertools import islice

from workbench.core.table import Column, TableData
from workbench.profiling.columns import profile_column
from workbench.profiling.facts import ColumnProfile
from workbench.profiling.findings import is_nearly_a_key
from workbench.profiling.meanings import words_in
from workbench.profiling.proposals.study import FEW, Proposal, Study
from workbench.profiling.tally import CELL, Tally
from workbench.sparksql.parse import quote_text

SEARCHED_ROWS = 200_000
"""In a larger table, a key is found only by its name."""

_UPWARDS = {"parent", "manager", "supervisor", "boss", "previous", "predecessor", "reports"}
"""A column with such a word in its name points at another row of its own table."""


def references(study: Study) -> Iterator[Proposal]:
    for found in study.of_type("integer", "text"):
        for name, key, named in _targets(study, found):
            spec = study.about(found, "exists", table=name, keys=[key] * (key.lower() != found.name.lower()))
            reason = f"Nearly all of its values are in {key}, a key of {'this table' if name == 'this' else name}."
            yield Proposal(spec, reason, 0.9 if named else 0.7, 2 * FEW if named else FEW)
            break


def is_reference(study: Study, found: ColumnProfile) -> bool:
    return any(_targets(study, found))


def _targets(study: Study, found: ColumnProfile) -> Iterator[tuple[str, str, bool]]:
    """Tables and their keys, those with a fitting name first. Any counter holds all small numbers, so they need one."""
    ours = {name.lower() for name in study.table.names}
    others = [
        (name, other)
        for name in study.others.names()
        if (other := study.others.find(name)) is not None
        # One with much the same columns is a copy, or the next month's.
        and len(ours ^ {name.lower() for name in other.names}) > len(ours) / 3
    ]
    if found.semantic == "id" and _UPWARDS.intersection(words_in(found.name)):
        own = (c for c in study.columns if c is not found and c.type == found.type and is_nearly_a_key(c))
        yield from (("this", key.name, True) for key in islice(own, 1))
    for by_name in (True, False):
        for name, other in others:
            for column in other.columns:
                if column.type.label not in ("integer", "text") or column.undecided:
                    continue
                searched = found.type == column.type.label == "text" and other.rows <= SEARCHED_ROWS
                possible = _named_for(found.name, name, column.name) if by_name else searched
                if possible and _is_key(other, column, found) and (by_name or _holds_values(other, column, found)):
                    yield name, column.name, by_name


def _named_for(ours: str, table: str, key: str) -> bool:
    """customer_id is named for customers.customer_id and for customers.id, and so is billing_customer_id."""
    own, theirs = "".join(words_in(ours)), "".join(words_in(key))
    plural = "".join(words_in(table.rpartition(".")[2])[-1:])
    things = {plural, plural.removesuffix("s"), plural.removesuffix("es"), plural.removesuffix("ies") + "y"}
    if theirs in ("id", "code", "key", "no", "number", "name"):
        return any(own.endswith(thing + theirs) or own == thing for thing in things if thing)
    return bool(theirs) and (own == theirs or (len(theirs) > 4 and own.endswith(theirs)))


def _is_key(other: TableData, column: Column, found: ColumnProfile) -> bool:
    theirs = profile_column(other, column.name, brief=True)
    return theirs.distinct >= max((1 - FEW) * other.rows, found.distinct / 2, 2)


def _holds_values(other: TableData, column: Column, found: ColumnProfile) -> bool:
    ours = dict(found.most_common)
    shared = Tally.of(other, column).only(f"{CELL} IN ({', '.join(map(quote_text, ours))})").common(len(ours))
    return len(shared) >= 4 and sum(ours[text] for text, _ in shared) >= (1 - FEW) * sum(ours.values())
