"""Limits for numbers and dates."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from workbench.profiling.facts import ColumnProfile
from workbench.profiling.figures import shown
from workbench.profiling.ladder import Array
from workbench.profiling.proposals.study import FEW, Proposal, Study
from workbench.profiling.spread import roundest


def ranges(study: Study) -> Iterator[Proposal]:
    for found in study.of_type("integer", "number"):
        sizes = study.sample.sizes[found.name]
        if len(sizes := sizes[np.isfinite(sizes)]) and not found.semantic:
            yield from _numbers(study, found, sizes)
            # Doubles pick up more places in any arithmetic.
            exact = found.type == "number" and study.table.column(found.name).type.is_decimal
            if exact and found.distinct >= 20 and (most := places(sizes)) is not None and most <= 4:
                spec = study.about(found, "decimal_places", max=most)
                yield Proposal(spec, "The other numbers have no more.", 0.45, FEW / 2, spare=True)
    for found in study.of_type("date", "timestamp"):
        if found.quantiles:
            reason = "Its dates are of things that have happened."
            yield Proposal(study.about(found, "not_future"), reason, 0.7, FEW / 2)
        for side, limit in _far(found).items():  # an upper limit is soon outgrown, so it is the last resort
            spec = study.about(found, "range", **{side: limit})
            yield Proposal(spec, "A few dates stand far from the rest.", 0.68, spare=True)


def places(sizes: Array) -> int | None:
    """The decimal places that nearly all of these numbers keep to, unless more and more of them need more."""
    if not len(sizes):
        return None
    with np.errstate(all="ignore"):
        longer = [np.mean(np.abs(np.round(sizes, n) - sizes) > 1e-12 * np.maximum(np.abs(sizes), 1)) for n in range(7)]
    return next((n for n, share in enumerate(longer) if share <= FEW / 3), None)


def _far(found: ColumnProfile) -> dict[str, Any]:
    return {key: far[0] for key, far in (("min", found.far_below), ("max", found.far_above)) if far}


def _numbers(study: Study, found: ColumnProfile, sizes: Array) -> Iterator[Proposal]:
    limits, reasons = _far(found), ["A few numbers stand far from the rest."] * bool(_far(found))
    positive, negative = sizes[sizes > 0], -sizes[sizes < 0]
    usual_low = np.quantile(positive, 0.25) if len(positive) else np.inf
    # Temperatures creep below 0. A wrong sign gives a number as large as the others, and a code such as -1 repeats.
    creeping = (
        len(negative) and np.median(negative) < usual_low and len(np.unique(negative)) > min(len(negative) - 1, 2)
    )
    if (found.negatives or 0) <= 0.8 * FEW * found.filled and not creeping and float(limits.get("min", 0)) <= 0:
        limits["min"] = 0
        reasons += ["Nearly all are positive."] * bool(found.negatives)
        others = sorted(rows for value, rows in found.most_common if value != 0)
        lone = (
            found.type == "number"
            and found.distinct > 50
            and others
            and (found.zeros or 0) > 3 * others[len(others) // 2]
        )
        if lone and (found.zeros or 0) <= FEW / 5 * found.filled and len(positive) and positive.min() > usual_low / 100:
            limits["exclude"] = "min"
            reasons.append("0 is rare, and no other number is near it.")
    if (
        "max" not in limits
        and found.filled >= 20
        and found.min != found.max
        and 0 < (top := float(found.max or 0)) < 1e15
    ):
        # Shares and percentages end where they do. Anything else gets room to grow.
        room = (top, top) if top in (1, 100) else (1.5 * top, 4 * top)
        limit = roundest(*(Fraction(str(end)) for end in room))
        limits["max"] = int(limit) if limit.denominator == 1 else float(limit)
    if limits:
        reason = " ".join(reasons) or f"Its numbers run from {shown(found.min)} to {shown(found.max)}."
        yield Proposal(study.about(found, "range", **limits), reason, 0.72 if reasons else 0.4, 1.5 * FEW)
