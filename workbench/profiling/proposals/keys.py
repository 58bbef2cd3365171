"""What should be unique."""

import math
from collections.abc import Iterator
from itertools import islice

from workbench.profiling.findings import is_nearly_a_key
from workbench.profiling.proposals.references import is_reference
from workbench.profiling.proposals.study import FEW, Proposal, Study
from workbench.profiling.rows import joint_candidates


def keys(study: Study) -> Iterator[Proposal]:
    whole, rows, spoken_for = study.profile.whole, study.table.rows, False
    assert whole is not None
    for found in study.columns:
        exact = found.is_key and found.semantic in ("id", "uuid")
        if (exact or is_nearly_a_key(found)) and (exact or not is_reference(study, found)):
            spec = study.about(found, "unique")
            spoken_for |= found.semantic != "email"
            confidence = 0.6 if found.semantic == "email" else 0.85
            yield Proposal(spec, "It names a row, and nearly all of its values occur once.", confidence, 1.5 * FEW)
    if whole.duplicate_rows and not spoken_for and _by_chance(study, [found.name for found in study.columns]) < 0.5:
        reason = "The rows differ so much that two would not be the same by chance."
        yield Proposal({"kind": "unique"}, reason, 0.8, 1.5 * FEW)
    elif not spoken_for and not whole.duplicate_rows and rows > 1:
        yield Proposal({"kind": "unique"}, "No row repeats another.", 0.5)
    # Enough columns together tell any rows apart. Only those count whose rows chance would have made collide.
    hardly_repeated = (
        names
        for names in joint_candidates(study.columns)
        if (expected := _by_chance(study, names, study.sample.rows)) >= 15
        and study.sample.repeats(names) <= min(expected / 10, FEW / 4 * study.sample.rows)
    )
    for names in islice(hardly_repeated, 1):
        reason = "Each of them repeats, but together they hardly ever do."
        yield Proposal({"kind": "unique", "columns": names}, reason, 0.6, FEW / 2)


def _by_chance(study: Study, names: list[str], rows: int = 0) -> float:
    """How many pairs of rows would agree in all of these columns, if they were unrelated."""
    rows = rows or study.table.rows
    return rows * (rows - 1) / 2 * math.prod(map(study.chance, names))
