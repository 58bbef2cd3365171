"""When each violation began and ended, so that a result can be compared with any recorded run.

Only a number for a row's key is kept, and one that lasts takes no more room than one that was there for a single run.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np

from workbench.core.storage import Numbers
from workbench.rules.result import Result
from workbench.rules.triage import news
from workbench.rules.triage.news import Earlier, Known, Series, places_in
from workbench.workspace.store import Transaction

# `ended` is the first run without it, or 0. They are in the order of their marks, and then of time.
SPAN = np.dtype([("mark", "<u8"), ("began", "<u4"), ("ended", "<u4"), ("at", "<u4")])
QUERY = "SELECT rule, target, first_run, last_run, accepted, spans FROM violations WHERE key = ? AND row_key = ?"


@dataclass(frozen=True)
class Followed:
    """One rule on one target."""

    first_run: int
    last_run: int
    accepted: int
    """The run that a gate compares with: the last that it let through. 0 until there has been a gate."""
    spans: Numbers

    def at(self, run: int) -> Known:
        spans = self.spans
        then = spans[(spans["began"] <= run) & ((spans["ended"] == 0) | (spans["ended"] > run))]
        latest = np.searchsorted(spans["mark"], then["mark"], "right") - 1  # it may have gone and come back since
        return Known(np.ascontiguousarray(then["mark"]), spans["at"][latest])

    def after(self, run: int, now: datetime, marks: Numbers, oldest: int) -> Followed:
        marks, spans = np.sort(marks), self.spans[(self.spans["ended"] == 0) | (self.spans["ended"] > oldest)]
        lasting = np.flatnonzero(spans["ended"] == 0)
        goes_on, places = places_in(marks, spans["mark"][lasting])
        spans["ended"][lasting[~goes_on]] = run
        begun = np.zeros(len(marks) - len(places), SPAN)
        begun["mark"], begun["began"], begun["at"] = np.delete(marks, places), run, max(now.timestamp(), 0)
        is_same, before = places_in(spans["mark"][lasting], begun["mark"] ^ news.WAIVED)  # only its waiver came or went
        begun["at"][is_same] = spans["at"][lasting[before]]
        spans = np.insert(spans, np.searchsorted(spans["mark"], begun["mark"], "right"), begun)
        return replace(self, last_run=run, spans=spans)


def row_key(result: Result) -> str:
    """Violations that were known by another key cannot be found again."""
    return json.dumps([name.lower() for name in news.key_of(result)])


def loaded(rows: Iterable[Any]) -> dict[Series, Followed]:
    """From what `QUERY` gives."""
    return {(rule, target): Followed(a, b, c, np.frombuffer(spans, SPAN)) for rule, target, a, b, c, spans in rows}


def earlier(followed: Mapping[Series, Followed], name: str, run_of: Callable[[Followed], int]) -> Earlier:
    runs = {series: run_of(own) for series, own in followed.items()}
    known = {series: own.at(runs[series]) for series, own in followed.items() if own.first_run <= runs[series]}
    return Earlier(name, known, max(runs.values(), default=None))


def for_gate(followed: Mapping[Series, Followed]) -> Earlier:
    """Not simply the run before, or trying a refused pipeline again would let it through."""
    return earlier(followed, "the last accepted run", lambda own: own.accepted or own.last_run)


def follow(
    transaction: Transaction,
    key: str,
    run: int,
    result: Result,
    marks: Mapping[Series, Numbers],
    *,
    since: int | None,
    only_new: bool,
) -> Result:
    """Records a run's violations. Gives its result compared with an earlier one and, for `only_new`, judged by that."""
    execute, by = transaction.execute, row_key(result)
    followed = loaded(execute(QUERY, [key, by]))
    if since is not None:
        before = earlier(followed, f"run {since}", lambda _: since)
    else:
        before = for_gate(followed) if only_new else earlier(followed, "the previous run", lambda own: own.last_run)
    result = news.compared(result, before, marks) if followed or only_new else result
    passed: set[Series] = set()
    if only_new:
        gated = news.only_new(result)
        passed = {news.series_of(outcome) for outcome in gated.outcomes if outcome.status == "valid"}
        # A first gate warns of what it accepts, but lets it through all the same.
        starting = [series for series, own in followed.items() if not own.accepted]
        result = news.only_new(result, starting) if starting else gated
    ((oldest,),) = execute("SELECT coalesce(min(id), ?) FROM check_runs WHERE key = ?", [run, key])
    for outcome in result.outcomes:
        old = followed.get(series := news.series_of(outcome)) or Followed(run, 0, 0, np.zeros(0, SPAN))
        if series not in marks or old.last_run > run:  # a later run has ended first
            continue
        new = old.after(
            run, result.clock.now, news.as_recorded(outcome, marks[series]), min(oldest, old.accepted or oldest)
        )
        if only_new:
            is_let_through = series in passed or not old.last_run
            new = replace(new, accepted=run if is_let_through else old.accepted or old.last_run)
        values = [key, *series, by, new.first_run, new.last_run, new.accepted, new.spans.tobytes()]
        execute("INSERT OR REPLACE INTO violations VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values)
    execute("DELETE FROM violations WHERE key = ? AND last_run < ?", [key, oldest])
    return result
