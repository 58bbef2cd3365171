"""Which violations are new, which were there before, and which are fixed. A violation is a rule and a row's key."""

from __future__ import annotations

import threading
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
from pyroaring import FrozenBitMap

from workbench.core.errors import RuleError
from workbench.core.storage import Numbers
from workbench.core.words import counted, listing
from workbench.rules.severity import worst
from workbench.rules.triage.leniency import failures_in, leaving_out
from workbench.sources.anchors import hashes_of, own_columns, rows_with_hashes
from workbench.sources.row_sets import bitmap, numbers, union
from workbench.sources.table import Table

if TYPE_CHECKING:
    from workbench.rules.outcome import Outcome
    from workbench.rules.result import Result

MOST_FOLLOWED = 1_000_000
"""Violations of one rule."""
Series = tuple[str, str]
"""A rule's ID in lower case, and its target."""
_NEXT_COPY = np.uint64(0x9E3779B97F4A7C16)
WAIVED = np.uint64(1)
"""Every mark is odd. One is recorded without this bit if it was waived, so that it is new when its waiver ends."""
_lock = threading.Lock()
_hashed: WeakKeyDictionary[Table, dict[tuple[str, ...], tuple[FrozenBitMap, Numbers]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Known:
    """One rule's violations at an earlier time."""

    marks: Numbers
    """As they are recorded, in order."""
    since: Numbers
    """When each began, in seconds."""


NONE_KNOWN = Known(np.zeros(0, np.uint64), np.zeros(0, np.uint32))


@dataclass(frozen=True)
class Earlier:
    """What a result is compared with. A rule that is not in it had not run then."""

    name: str
    known: Mapping[Series, Known]
    run: int | None = None


@dataclass(frozen=True, eq=False)
class News:
    """Of one rule on one target."""

    new: FrozenBitMap
    still: FrozenBitMap
    since: Numbers
    """For each row of `still`."""
    fixed: Numbers
    """Their marks, since their rows may be gone."""
    is_first: bool
    """Whether the rule had not run before."""

    def note(self, row: int) -> str:
        if row in self.new:
            return "New"
        began = datetime.fromtimestamp(int(self.since[self.still.rank(row) - 1]), UTC)
        return f"Failing since {began:%Y-%m-%d %H:%M} UTC"

    def spec(self) -> dict[str, int]:
        return {"new": len(self.new), "still_failing": len(self.still), "fixed": len(self.fixed)}


def series_of(outcome: Outcome) -> Series:
    return outcome.rule.id.lower(), outcome.target.lower()


def key_of(result: Result) -> tuple[str, ...]:
    table, key = result.table, result.declared.key
    if not key:
        raise RuleError(
            f"To tell what is new, {table.name} needs a key. Put key: [its columns] in its rules file, or declare one "
            "in the app under More."
        )
    if lost := [name for name in key if not table.find(name)]:
        raise RuleError(f"{table.name} has no column {listing(lost, 'or')}, which is in its key. Declare another.")
    return tuple(table.column(name).name for name in key)


def is_followed(outcome: Outcome) -> bool:
    """Whether its failures are rows of the table."""
    has_rows = outcome.rule.level == "row" or (outcome.rule.level == "query" and bool(outcome.marked))
    return outcome.ran and has_rows and len(outcome.failing) <= MOST_FOLLOWED


def marks_of(result: Result) -> dict[Series, Numbers]:
    """For each rule, a number for each failing row in turn, which stands for that violation in any version."""
    outcomes = list(filter(is_followed, result.outcomes))
    rows, hashes = _key_hashes(result.table, key_of(result), union(outcome.failing for outcome in outcomes))
    return {series_of(o): _told_apart(hashes[np.searchsorted(rows, numbers(o.failing))]) for o in outcomes}


def _key_hashes(table: Table, key: tuple[str, ...], wanted: FrozenBitMap) -> tuple[Numbers, Numbers]:
    """Of at least these rows. One whose key has a blank goes by all of its cells."""
    with _lock:
        rows, hashes = _hashed.setdefault(table, {}).get(key, (FrozenBitMap(), np.zeros(0, np.uint64)))
    if missing := wanted[:] - rows:
        more = hashes_of(table.with_columns(key).only(missing).here(), key, as_key=True)
        if (blank := more == 0).any():
            more[blank] = hashes_of(table.only(bitmap(numbers(missing)[blank])).here(), own_columns(table))
        order = np.argsort(np.concatenate([numbers(rows), numbers(missing)]), kind="stable")
        rows, hashes = _hashed[table][key] = rows | missing, np.concatenate([hashes, more])[order]
    return numbers(rows), hashes


def _told_apart(hashes: Numbers) -> Numbers:
    """Rows that share a key go by their order, so that one more of them is new."""
    order = np.argsort(hashes, kind="stable")
    ordered, places = hashes[order], np.arange(len(hashes))
    starts = np.concatenate([[True], ordered[1:] != ordered[:-1]])[: len(hashes)]
    marks = np.empty_like(hashes)
    marks[order] = ordered + (places - np.maximum.accumulate(places * starts)).astype(np.uint64) * _NEXT_COPY
    return marks


def places_in(ordered: Numbers, wanted: Numbers) -> tuple[Numbers, Numbers]:
    """Which of the wanted are there, and where those are."""
    places = np.searchsorted(ordered, wanted).clip(max=max(len(ordered) - 1, 0))
    found = ordered[places] == wanted if len(ordered) else np.zeros(len(wanted), bool)
    return found, places[found]


def as_recorded(outcome: Outcome, marks: Numbers) -> Numbers:
    return np.where(_is_waived(outcome), marks & ~WAIVED, marks) if outcome.waivers else marks


def _from_record(recorded: Numbers) -> tuple[Numbers, Numbers]:
    """The marks themselves, and which of them were waived."""
    marks = recorded | WAIVED
    return marks, marks != recorded


def _is_waived(outcome: Outcome) -> Numbers:
    return np.isin(numbers(outcome.failing), list(outcome.waivers))


def as_earlier(result: Result, key: Sequence[str]) -> Earlier:
    marks = marks_of(replace(result, declared=replace(result.declared, key=tuple(key))))
    found = {series_of(o): as_recorded(o, marks[series_of(o)]) for o in filter(is_followed, result.outcomes)}
    at = int(result.clock.now.timestamp())
    return Earlier(result.table.name, {name: Known(np.sort(own), np.full(len(own), at)) for name, own in found.items()})


def compared(result: Result, earlier: Earlier, marks: Mapping[Series, Numbers] | None = None) -> Result:
    marks = marks_of(result) if marks is None else marks

    def with_news(outcome: Outcome) -> Outcome:
        if (own := marks.get(series := series_of(outcome))) is None:
            return replace(outcome, news=None)
        known, rows = earlier.known.get(series, NONE_KNOWN), numbers(outcome.failing)
        before, was_waived = _from_record(known.marks)
        is_found, places = places_in(before, own)
        lost_waiver = was_waived[places] & ~_is_waived(outcome)[is_found]
        still = bitmap(rows[is_found][~lost_waiver])
        news = News(
            new=bitmap(rows) - still,
            still=still,
            since=known.since[places[~lost_waiver]],
            fixed=np.delete(before, places),
            is_first=series not in earlier.known,
        )
        return replace(outcome, news=news)

    return replace(result, outcomes=tuple(map(with_news, result.outcomes)), earlier=earlier)


def only_new(result: Result, starting: Container[Series] = ()) -> Result:
    """Its statuses go by the new violations alone. A rule's first run sets its starting point, and only warns.

    So do those of `starting`, which have run before but never at a gate.
    """

    def gated(outcome: Outcome) -> Outcome:
        if (news := outcome.news) is None or not outcome.failing:
            too_many = outcome.rule.level != "table" and len(outcome.failing) > MOST_FOLLOWED
            said = f"Over {MOST_FOLLOWED:,} rows fail, too many to follow, so all count as new."
            return replace(outcome, message=f"{outcome.message} {said}".strip()) if too_many else outcome
        known = union([FrozenBitMap(outcome.waivers), news.still, *[news.new] * news.is_first])
        lenient = leaving_out(outcome, known, result.table, result.declared)
        is_starting = news.is_first or (series_of(outcome) in starting and lenient.status == "valid")
        if not is_starting or outcome.status == "valid":
            return lenient
        found = counted(failures_in(outcome, outcome.open, result.table, result.declared), "violation")
        said = f"This is its first gate with this key, so its starting point is {found}."
        return replace(lenient, status=worst([lenient.status, "warning"]), message=f"{outcome.message} {said}".strip())

    return replace(result, outcomes=tuple(map(gated, result.outcomes)), counts_only_new=True)


@dataclass(frozen=True, eq=False)
class Mended:
    """The rows whose violations are fixed, as far as they are still in the table."""

    result: Result

    @cached_property
    def _found(self) -> tuple[Numbers, Numbers]:
        marks = [outcome.news.fixed for outcome in self.result.outcomes if outcome.news]
        wanted = np.concatenate([np.zeros(0, np.uint64), *marks])
        return rows_with_hashes(self.result.table.here(), key_of(self.result), wanted)

    def of(self, outcome: Outcome) -> FrozenBitMap:
        if outcome.news is None or not len(outcome.news.fixed):
            return FrozenBitMap()
        rows, hashes = self._found
        return bitmap(rows[places_in(outcome.news.fixed, hashes)[0]]) - outcome.news.new - outcome.news.still
