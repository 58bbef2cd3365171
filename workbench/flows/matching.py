"""Finds the rows that stand for the same thing, without comparing every pair."""

from collections.abc import Iterator, Sequence

import numpy as np

from workbench.core.jobs import checkpoint
from workbench.core.storage import Numbers
from workbench.profiling.spellings import plain

Texts = Sequence[str | None]
NEIGHBOURS, IN_A_BLOCK = 4, 100
"""How many of the rows that follow it a row is compared with: in each sorting, and within a block."""


def _coded(texts: Texts) -> tuple[Numbers, Numbers]:
    """For each row its text's place in the alphabet, which is 0 for a blank; and those texts."""
    plains = {text: plain(text or "") for text in set(texts)}
    ordered = sorted({"", *plains.values()})
    places = {text: n for n, text in enumerate(ordered)}
    return np.array([places[plains[text]] for text in texts], np.int64), np.array(ordered, object)


def _pairs(same: list[Numbers], order: list[Numbers], rows: Numbers, reach: int) -> Iterator[tuple[Numbers, Numbers]]:
    rows = rows[np.lexsort([key[rows] for key in (*same, *order)][::-1])]
    for gap in range(1, reach + 1):
        first, second = rows[:-gap], rows[gap:]
        together = np.logical_and.reduce([np.ones(len(first), bool), *(key[first] == key[second] for key in same)])
        if not together.any():
            return
        yield first[together], second[together]


def groups(
    exact: Sequence[Texts], fuzzy: Sequence[Texts], blocks: Sequence[Texts], lowest: float
) -> tuple[Numbers, Numbers]:
    """For each row: the first row of its group, and its best score with another row of it."""
    size = len((*exact, *fuzzy)[0])
    same, fields = [_coded(texts)[0] for texts in exact], list(map(_coded, fuzzy))
    usable, codes = (
        np.flatnonzero(np.logical_and.reduce([np.ones(size, bool), *(key > 0 for key in same)])),
        [c for c, _ in fields],
    )
    passes = [_pairs([*same, key], codes, usable[key[usable] > 0], IN_A_BLOCK) for key, _ in map(_coded, blocks)]
    if not blocks:
        for own, texts in fields:  # a slip near the start of a text leaves its end as it was
            backwards = np.argsort(np.argsort(np.array([text[::-1] for text in texts], object)))[own]
            passes += [_pairs(same, [key, *codes], usable[own[usable] > 0], NEIGHBOURS) for key in (own, backwards)]
        passes += [] if fields else [_pairs(same, [], usable, 1)]
    leader, best = np.arange(size), np.zeros(size)
    for number, pairs in enumerate(passes):
        for first, second in pairs:
            checkpoint("Matching", number / len(passes))
            scores = _scores(fields, first, second, lowest)
            first, second, scores = (part[scores >= lowest] for part in (first, second, scores))
            for rows in (first, second):
                best[rows] = np.maximum(best[rows], scores)
            _join(leader, first, second)
    return leader, best


def _scores(fields: list[tuple[Numbers, Numbers]], first: Numbers, second: Numbers, lowest: float) -> Numbers:
    """The mean similarity of the fields that both rows have, if that is at least half of them."""
    from rapidfuzz import fuzz, process

    filled = [(codes[first] > 0) & (codes[second] > 0) for codes, _ in fields]
    count, lost = np.sum([np.zeros(len(first)), *filled], axis=0), np.zeros(len(first))
    for (codes, texts), both in zip(fields, filled, strict=True):
        hopeful = np.flatnonzero(both & (codes[first] != codes[second]) & (lost <= (100 - lowest) * count))
        if len(hopeful):
            sides = texts[codes[first[hopeful]]], texts[codes[second[hopeful]]]
            lost[hopeful] += 100 - process.cpdist(*sides, scorer=fuzz.ratio, workers=-1)
    return np.where(count * 2 >= len(fields), 100 - lost / np.maximum(count, 1), 0)


def _join(leader: Numbers, first: Numbers, second: Numbers) -> None:
    while (apart := leader[first] != leader[second]).any():
        ours, theirs = leader[first[apart]], leader[second[apart]]
        np.minimum.at(leader, np.maximum(ours, theirs), np.minimum(ours, theirs))
        while (leader != (above := leader[leader])).any():
            leader[:] = above
