"""Groups of spellings that may mean the same, for an analyst to review."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from workbench.core.errors import FlowError
from workbench.core.jobs import checkpoint
from workbench.core.kinds import Texts
from workbench.profiling.spellings import fingerprint
from workbench.rules.limits import name_of
from workbench.sources.query import sql
from workbench.sources.read import read

MOST_VALUES = 1_000_000
MOST_COMPARED = 30_000
Cluster = list[tuple[str, int]]
"""Texts with their numbers of cells, the most common first."""


def clusters(table: Any, columns: str | Sequence[str], distance: int = 0) -> list[Cluster]:
    """Texts that differ in letter case, accents, spacing, punctuation or the order of words, or by `distance` edits.

    Those that would change the most cells come first.
    """
    table, counts = read(table), Counter[str]()
    for name in (name_of(table.column(name).name) for name in Texts().convert(columns)):
        found = sql(f"SELECT cast({name} AS string), count(*) FROM t WHERE {name} IS NOT NULL GROUP BY 1", t=table)
        if len(counts) + found.rows > MOST_VALUES:
            raise FlowError(f"Spellings are clustered among at most {MOST_VALUES:,} different texts. Filter the rows.")
        counts.update(dict(zip(*(column.to_pylist() for column in found.to_arrow().columns), strict=True)))
    alike: dict[str, Cluster] = defaultdict(list)
    for text, cells in counts.most_common():
        if mark := fingerprint(" ".join(sorted(re.sub(r",(?!\d)", " ", text).split(), key=fingerprint))):
            alike[mark].append((text, cells))
    groups = _near(list(alike.values()), distance) if distance else alike.values()
    ordered = (sorted(group, key=lambda pair: -pair[1]) for group in groups if group[1:])
    return sorted(ordered, key=lambda group: -sum(cells for _, cells in group[1:]))


def _near(groups: list[Cluster], distance: int) -> list[Cluster]:
    """Each joins the most common one near it, so that no chain of small steps makes one cluster of everything."""
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    if len(groups) > MOST_COMPARED:
        raise FlowError(f"Edit distance compares at most {MOST_COMPARED:,} different texts. Use 0, or filter the rows.")
    marks, leaders = [fingerprint(group[0][0]) for group in groups], dict[int, Cluster]()
    for start in range(0, len(marks), 500):
        checkpoint("Clustering", start / len(marks))
        edits = process.cdist(
            marks[start : start + 500], marks[: start + 500], scorer=OSA.distance, score_cutoff=distance, workers=-1
        )
        for at, row in enumerate(edits, start):
            near = (
                n for n in (row[:at] <= distance).nonzero()[0].tolist() if n in leaders and row[n] * 3 < len(marks[n])
            )
            alike = (n for n in near if _digits(marks[n]) == _digits(marks[at]))  # 2011 is no slip for 2012
            leaders.setdefault(next(alike, at), []).extend(groups[at])
    return list(leaders.values())


def _digits(text: str) -> list[str]:
    return list(filter(str.isdigit, text))
