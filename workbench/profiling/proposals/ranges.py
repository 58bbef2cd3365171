"""Limits for numbers and dates."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from workbench.core.storage import Numbers
from workbench.profiling.facts import ColumnProfile
from workbench.profiling.figures import shown
from workbench.profiling.meanings import words_in
from workbench.profiling.proposals.study import FEW, Proposal, Study
from workbench.profiling.spread import roundest

_AHEAD = {"due", "expiry", "expires", "expiration", "until", "next", "planned", "scheduled", "deadline", "renewal"}


def ranges(study: Study) -> Iterator[Proposal]:
    for found in study.of_type("integer", "number"):
        sizes = study.sample.sizes[found.name]
        if len(sizes := sizes[np.isfinite(sizes)]) and not found.semantic:
            if scale := _scale(found):
                spec, reason = (
                    study.about(found, "range", min=scale[0], max=scale[1]),
                    "Its numbers are on a short scale.",
                )
                yield Proposal(spec, reason, 0.72)
            else:
                yield from _numbers(study, found, sizes)
            # Doubles pick up more places in any arithmetic.
            exact = found.type == "number" and study.table.column(found.name).type.is_decimal
            if exact and found.distinct >= 20 and (most := places(sizes)) is not None and 0 < most <= 2:
                spec = study.about(found, "decimal_places", max=most)
                yield Proposal(spec, "The other numbers have no more.", 0.45, FEW / 4, spare=True)
    for found in study.of_type("date", "timestamp"):
        if found.quantiles and not _AHEAD.intersection(words_in(found.name)):
            reason = "Its dates are of things that have happened."
            # Dates that run on into the future without a gap are plans.
            yield Proposal(study.about(found, "not_future"), reason, 0.7, FEW / (2 if found.far_above else 10))
        for side, limit in _far(found).items():  # an upper limit is soon outgrown, so it is the last resort
            spec = study.about(found, "range", **{side: limit})
            yield Proposal(spec, "A few dates stand far from the rest.", 0.68, spare=True)


def places(sizes: Numbers) -> int | None:
    """The decimal places that nearly all of these numbers keep to, unless more and more of them need more."""
    if not len(sizes):
        return None
    with np.errstate(all="ignore"):
        longer = [np.mean(np.abs(np.round(sizes, n) - sizes) > 1e-12 * np.maximum(np.abs(sizes), 1)) for n in range(7)]
    return next((n for n, share in enumerate(longer) if share <= FEW / 3), None)


def _far(found: ColumnProfile) -> dict[str, Any]:
    return {key: far[0] for key, far in (("min", found.far_below), ("max", found.far_above)) if far}


def _scale(found: ColumnProfile) -> tuple[int, int] | None:
    """The ends of a rating or of the months: a run of whole numbers that are all common, with a cliff at each end."""
    rows = {value: n for value, n in found.most_common if isinstance(value, int)}
    usual = sorted(value for value, n in rows.items() if n >= max(found.filled / 80, 3))
    if found.type != "integer" or not 2 <= len(usual) <= 31 or usual[-1] > 31 or usual[-1] - usual[0] >= len(usual):
        return None
    ends = ((usual[0], -1), (usual[-1], 1))
    steep = all(rows[end] >= max(5 * rows.get(end + side, 0), 8) for end, side in ends)
    others = found.filled - found.unreadable - sum(rows[value] for value in usual)
    return (usual[0], usual[-1]) if steep and others <= FEW / 2 * found.filled else None


def _natural_end(sizes: Numbers) -> int | None:
    """1 or 100, if the numbers crowd up to it and then all but stop, as shares and percentages do."""
    for end in (1, 100):
        below, beyond = (
            np.count_nonzero((low * end < sizes) & (sizes <= high * end)) for low, high in ((0.9, 1), (1, 1.1))
        )
        if below >= max(len(sizes) / 50, 8, 8 * int(beyond)) and np.mean(sizes > end) <= FEW / 2:
            return end
    return None


def _numbers(study: Study, found: ColumnProfile, sizes: Numbers) -> Iterator[Proposal]:
    limits, reasons = _far(found), ["A few numbers stand far from the rest."] * bool(_far(found))
    positive, negative = sizes[sizes > 0], -sizes[sizes < 0]
    usual_low = np.quantile(positive, 0.25) if len(positive) else np.inf
    # Temperatures creep below 0. A wrong sign gives a number as large as the others, and a code such as -1 repeats.
    creeping = (
        len(negative) and np.median(negative) < usual_low and len(np.unique(negative)) > min(len(negative) - 1, 2)
    )
    if (
        (found.negatives or 0) <= 0.8 * FEW * (found.filled - (found.zeros or 0))
        and not creeping
        and float(limits.get("min", 0)) <= 0
    ):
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
    if found.distinct > 10 and (end := _natural_end(sizes)):
        limits["max"] = end
        reasons.append(f"They crowd up to {end}, and all but stop there.")
    if (
        "max" not in limits
        and found.filled >= 20
        and found.min != found.max
        and 0 < (top := float(found.max or 0)) < 1e15
    ):
        is_year = found.type == "integer" and 1500 < float(found.quantiles["5%"]) <= top < 2100
        room = (top, top) if top in (1, 100) else (top + 20, top + 100) if is_year else (1.5 * top, 4 * top)
        limit = roundest(*(Fraction(str(end)) for end in room))
        limits["max"] = int(limit) if limit.denominator == 1 else float(limit)
    if limits:
        reason = " ".join(reasons) or f"Its numbers run from {shown(found.min)} to {shown(found.max)}."
        yield Proposal(study.about(found, "range", **limits), reason, 0.72 if reasons else 0.4, 1.5 * FEW)
