"""A decides B: rows that agree on one column nearly always agree on another."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from workbench.core.jobs import checkpoint
from workbench.profiling.facts import ColumnProfile
from workbench.profiling.proposals.study import FEW, Proposal, Study
from workbench.rules.limits import name_of

PAIRS = 3_000
DECIDES = 0.72
"""The agreement beyond chance from which one column is taken to decide another."""


@dataclass(frozen=True)
class _Link:
    by: ColumnProfile
    agreement: float
    """Between two rows with the same A: 0 is what chance gives, and 1 is always."""


def dependencies(study: Study) -> Iterator[Proposal]:
    columns = [found for found in study.columns if found.distinct > 1 and found.repeated_rows >= 0.2 * found.filled]
    if len(columns) < 2:
        return
    # Of two columns that decide each other, the ID or else the first is taken to be the thing itself.
    columns.sort(key=lambda found: found.semantic != "id")
    links = _links(study, columns)
    chosen = {found.name: _best(study, found, columns, links) for found in columns}
    # A column whose own reports disagree is nothing to go by.
    disputed = {name for name, best in chosen.items() if best and best[1]}
    links = {name: [link for link in own if link.by.name not in disputed] for name, own in links.items()}
    for found in columns:
        if best := _best(study, found, columns, links) if disputed else chosen[found.name]:
            yield from _proposals(study, best[0], found, best[1])


def _best(
    study: Study, found: ColumnProfile, columns: list[ColumnProfile], links: dict[str, list[_Link]]
) -> tuple[ColumnProfile, ColumnProfile | None] | None:
    """What decides a column and, where it does so only loosely, the column of the sources that disagree."""

    places = {column.name: n for n, column in enumerate(columns)}

    def is_backwards(link: _Link) -> bool:
        back = (other.agreement for other in links[link.by.name] if other.by is found)
        return places[link.by.name] > places[found.name] and next(back, 0) >= min(DECIDES, link.agreement - FEW)

    for link in sorted((link for link in links[found.name] if not is_backwards(link)), key=_merit, reverse=True)[:4]:
        if link.agreement >= DECIDES and not _has_second_answers(study, link.by, found):
            return link.by, None
        if teller := _told_by(study, link.by, found):
            return link.by, teller
    return None


def _merit(link: _Link) -> float:
    """Small groups cannot outvote a wrong cell."""
    return link.agreement - 0.2 * link.by.distinct / link.by.filled + 0.02 * (link.by.semantic == "id")


def _links(study: Study, columns: list[ColumnProfile]) -> dict[str, list[_Link]]:
    """For each column, those that it may depend on. Rows with the same A are compared in all columns at once."""
    codes = np.column_stack([study.codes(found.name) for found in columns]).astype(np.int32)
    chance = np.array([study.chance(found.name) for found in columns])
    shuffled = np.random.default_rng(0).permutation(len(codes))
    links: dict[str, list[_Link]] = {found.name: [] for found in columns}
    for n, by in enumerate(columns):
        checkpoint()
        if by.type in ("number", "timestamp") or (by.type == "integer" and not by.semantic and by.distinct > 100):
            continue  # amounts that happen to be equal say nothing
        rows = shuffled[np.argsort(codes[shuffled, n], kind="stable")]
        pairs = np.flatnonzero((codes[rows[1:], n] == codes[rows[:-1], n]) & (codes[rows[1:], n] >= 0))
        pairs = pairs[:: len(pairs) // PAIRS + 1]
        first, second = codes[rows[pairs]], codes[rows[pairs + 1]]
        judged = ((first >= 0) & (second >= 0)).sum(axis=0)
        # Among the rows that have an A at all, B may vary less than it does in the whole table.
        strangers = second[np.random.default_rng(0).permutation(len(second))]
        by_chance = ((first == strangers) & (first >= 0)).sum(axis=0) / np.maximum(judged, 1)
        surprises = judged * (1 - (np.maximum(chance, by_chance) if by.missing else chance))
        agreement = 1 - (judged - ((first == second) & (first >= 0)).sum(axis=0)) / np.maximum(surprises, 1e-9)
        for other in np.flatnonzero((surprises >= 12) & (agreement >= 0.25)).tolist():
            if other != n and not {by.type, columns[other].type} <= {"date", "timestamp"}:  # often just the same day
                links[columns[other].name].append(_Link(by, float(agreement[other])))
    return links


def _has_second_answers(study: Study, by: ColumnProfile, found: ColumnProfile) -> bool:
    """Whether the rows that disagree agree among themselves, as a town's second postcode does. Slips are scattered."""
    a, b = study.codes(by.name), study.codes(found.name)
    both = (a >= 0) & (b >= 0)
    pairs, rows = np.unique(a[both] * (b.max() + 1) + b[both], return_counts=True)
    group = np.bincount(pairs // (b.max() + 1), rows)[pairs // (b.max() + 1)]
    outvoted = rows * 2 <= group
    return bool(rows[outvoted & (rows >= 3) & (rows >= 0.15 * group)].sum() > 0.3 * rows[outvoted].sum())


def _told_by(study: Study, by: ColumnProfile, found: ColumnProfile) -> ColumnProfile | None:
    """The column of sources, if each thing is reported once by each of several, which should then agree.

    Only a value that two rows would hardly share by chance shows that the reports are of one fact.
    """
    if study.chance(found.name) > 0.05 or by.filled < 5 * by.distinct:
        return None
    for teller in study.of_type("text"):
        full = by.filled >= 0.3 * by.distinct * teller.distinct
        if (
            teller not in (by, found)
            and full
            and study.sample.repeats([by.name, teller.name]) <= study.sample.rows / 50
        ):
            return teller
    return None


def _proposals(
    study: Study, by: ColumnProfile, found: ColumnProfile, teller: ColumnProfile | None
) -> Iterator[Proposal]:
    spec = study.about(found, "decided_by", by, by=[by.name])
    if teller is None:
        reason = f"Rows with the same {by.name} nearly always have the same {found.name}."
        yield Proposal(spec, reason, 0.78, 1.5 * FEW, (by.name,))
    else:
        reason = (
            f"Each {by.name} is reported by several {teller.name}, and many of them give the very same {found.name}."
        )
        yield Proposal(spec, reason, 0.55, 0.8, (by.name, teller.name))
    a, missing = study.codes(by.name), study.sample.codes[found.name] < 0
    if found.blank >= FEW * found.rows and np.isin(a[missing], a[~missing & (a >= 0)]).mean() >= 1 - FEW:
        cell = name_of(found.name)
        known = f"{cell} IS NOT NULL OR count({cell}) OVER (PARTITION BY {name_of(by.name)}) = 0"
        spec = {"category": "Completeness", "column": found.name, "expression": known}
        spec["where"] = f"{name_of(by.name)} IS NOT NULL" * bool(by.blank)
        spec["description"] = f"{found.name} is filled if another row with the same {by.name} has it"
        yield Proposal(spec, f"Its blanks are in rows whose {by.name} has a value elsewhere.", 0.7, 0.6, (by.name,))
