"""Which texts are near-identical spellings of each other."""

import re
import unicodedata
from bisect import bisect, bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from workbench.profiling.facts import Counted

MOST_VALUES = 50_000
"""In a column with more distinct values, spellings are not looked for."""
USUAL_ROWS = 4
"""A spelling has to be in this many rows for others to count as slips for it."""
_MOST_USUAL = 1_000
_ACCENTS = re.compile("[\u0300-\u036f]")
# Signs that say nothing. Those in A-, C++, <50 and 1.5 do.
_IDLE = re.compile(r"(?<=[^\W\d])[.'’]|(?<=[^\W\d])[\s_/,-]+(?=\w)|(?<=\d)[\s_]+(?=[^\W\d])")
_WORDS = re.compile(r"[^\W_]+")


def _without_accents(text: str) -> str:
    return text if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text))


def plain(text: str, any_order: bool = False) -> str:
    """Its words alone, in small letters. Unlike a fingerprint, it keeps no sign at all."""
    words = _WORDS.findall(_without_accents(text).casefold())
    return " ".join(sorted(words) if any_order else words)


def fingerprint(text: str) -> str:
    """The same for texts that differ only in letter case, accents, spaces and idle punctuation."""
    bare = _without_accents(text).replace("\u200b", "").replace("\ufeff", "")
    return _IDLE.sub("", " ".join(bare.casefold().replace(". ", " ").split()))


def spellings_of(values: list[Counted], *, typos: bool) -> list[list[Counted]]:
    """`values` has the most common first. The groups with the most rows in their rarer spellings come first."""
    alike: dict[str, list[Counted]] = defaultdict(list)
    for text, rows in values:
        if mark := fingerprint(text):
            alike[mark].append((text, rows))
    groups = {group[0][0]: group for group in alike.values()}
    if typos:
        totals = Counter({text: sum(rows for _, rows in group) for text, group in groups.items()})
        for usual, typo in _credible(list(_typos(totals)), totals):
            if usual in groups:
                groups[usual] += groups.pop(typo)
    found = [[first, *sorted(rest, key=lambda pair: -pair[1])] for first, *rest in groups.values() if rest]
    return sorted(found, key=lambda group: -sum(rows for _, rows in group[1:]))


def _credible(typos: list[tuple[str, str]], totals: Counter[str]) -> Iterator[tuple[str, str]]:
    """Where most texts that are as rare are values of their own, as names are, some are near another by chance."""
    from rapidfuzz.distance import OSA

    single = {typo for usual, typo in typos if OSA.distance(usual.lower(), typo.lower()) == 1}
    every, near, nearest = (sorted(map(totals.__getitem__, texts)) for texts in (totals, (t for _, t in typos), single))
    for usual, typo in typos:
        rows = totals[typo]
        alike, slips, single_slips = (bisect(s, 2 * rows) - bisect_left(s, rows / 3) for s in (every, near, nearest))
        is_evident = typo in single and rows <= 2 and len(usual) >= 6 and totals[usual] >= 20 * rows
        if is_evident or single_slips >= (0.3 if rows <= 2 else 0.5) * alike or slips >= 0.7 * alike:
            yield usual, typo


def _typos(totals: Counter[str]) -> Iterator[tuple[str, str]]:
    """Rare texts that are a few slips from a far more common one."""
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    all_rows = totals.total()
    usual = [text for text, rows in totals.most_common(_MOST_USUAL) if rows >= USUAL_ROWS and 4 <= len(text) <= 300]
    rare = [text for text, rows in totals.items() if rows <= max(2, all_rows / 50) and 3 <= len(text) <= 300]
    if not (usual and rare):
        return
    uses = Counter(word for text in totals for word in set(_WORDS.findall(text.lower())))
    common_words = {word for text in usual for word in _WORDS.findall(text.lower()) if totals[text] > all_rows / 50}
    known = common_words | {word for word, texts in uses.items() if texts > 2}
    slips = process.cdist(
        rare, usual, scorer=OSA.normalized_distance, processor=str.lower, score_cutoff=0.25, workers=-1
    )
    for row in np.flatnonzero((slips <= 0.25).any(axis=1)):
        text = rare[row]
        near = sorted((slips[row, column], column) for column in (slips[row] <= 0.25).nonzero()[0])
        for other in (usual[column] for _, column in near):
            # The same slip is seldom made again and again.
            if totals[other] >= (10 if totals[text] > 2 else 4) * totals[text] and _is_slip(text, other, known):
                yield other, text
                break


def _is_slip(text: str, usual: str, known: set[str]) -> bool:
    """Not another number (room 12, room 13), letter (plan A, plan B), word (east, west) or prefix (in-active)."""
    from rapidfuzz.distance import Levenshtein

    text, usual = text.lower(), usual.lower()
    for edit in (edits := Levenshtein.editops(usual, text)):
        old = "" if edit.tag == "insert" else usual[edit.src_pos]
        new = "" if edit.tag == "delete" else text[edit.dest_pos]
        if (old + new).isdigit():
            return False
    theirs, ours = set(_WORDS.findall(usual)), set(_WORDS.findall(text))
    differing = sum(len(word) + 1 for word in theirs - ours)
    longer = abs(len(text) - len(usual)) > 1 and (text in usual or usual in text)
    strange = [word for word in ours - theirs if word not in known]
    return bool(strange) and not longer and len(edits) <= max(2, differing / 5) and max(map(len, ours ^ theirs)) > 2
