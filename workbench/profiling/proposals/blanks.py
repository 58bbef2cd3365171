"""Which columns should be filled, always or in some rows."""

from collections.abc import Iterator

import numpy as np

from workbench.core.words import listing
from workbench.profiling.facts import ColumnProfile
from workbench.profiling.figures import quoted
from workbench.profiling.proposals.study import FEW, Proposal, Study
from workbench.rules.limits import name_of
from workbench.sparksql.parse import quote_text

MISSING = 0.06
"""With more of its cells missing, a column is taken to be optional."""


def completeness(study: Study) -> Iterator[Proposal]:
    assert study.profile.whole is not None
    # Blanks that come together in many rows have a reason, such as a form's optional part.
    together = {
        name for names, rows in study.profile.whole.blank_together if rows > study.table.rows / 100 for name in names
    }
    for found in study.columns:
        accepted = dict(study.accepted(found))
        words = [text for text, _ in found.placeholder_values if text not in accepted]
        missing = found.missing - sum(rows for text, rows in found.placeholder_values if text in accepted)
        if missing > FEW / 10 * found.rows and not accepted and (explained := list(_in_some_rows(study, found))):
            yield from explained
        elif missing <= max(MISSING * found.rows, found.rows >= 20) and found.name not in together:
            if sum(accepted.values()) < found.rows / 2 and (found.type == "text" or missing == found.missing):
                spec = {"kind": "not_blank", "column": found.name} | (
                    {"placeholders": False, "words": words} if accepted else {}
                )
                yield Proposal(spec, "The column is nearly always filled.", 0.8 - 3 * missing / found.rows)
            continue
        if words and found.type == "text":
            spec = {"kind": "in_list", "column": found.name, "values": words, "forbidden": True}
            reason = f"The column may be blank, but {listing(list(map(quoted, words)), most=3)} would pass for a value."
            yield Proposal(spec | {"category": "Completeness"}, reason, 0.65, most=0.5, spare=True)


def _in_some_rows(study: Study, found: ColumnProfile) -> Iterator[Proposal]:
    """Where another column's value says whether this one is filled, as a status does for a date of shipping."""
    missing, best = study.codes(found.name) < 0, None
    for other in study.of_type("text", "boolean"):
        if other is found or sum(rows for _, rows in other.most_common[:30]) < (1 - FEW) * other.rows:
            continue
        codes = study.codes(other.name) + 1
        rows, blank = np.bincount(codes)[1:], np.bincount(codes, missing)[1:]
        filled, empty = ((rows >= 10) & (part <= FEW / 2 * rows) for part in (blank, rows - blank))
        explained = rows[filled | empty].sum() / len(codes)
        if filled.any() and empty.any() and explained >= 1 - FEW and (best is None or explained > best[0]):
            best = explained, other, filled, empty
    if best is None:
        return
    _, other, filled, empty = best
    values = dict(zip(study.codes(other.name).tolist(), study.sample.texts(other.name), strict=True))
    cell = name_of(other.name) if other.type == "text" else f"cast({name_of(other.name)} AS string)"
    for kind, codes, state in (("not_blank", filled, "filled"), ("blank", empty, "blank")):
        chosen = sorted(str(values[code]) for code in np.flatnonzero(codes).tolist())
        spec = {"kind": kind, "column": found.name, "where": f"{cell} IN ({', '.join(map(quote_text, chosen))})"}
        spec["description"] = f"{found.name} is {state} where {other.name} is {listing(chosen, 'or')}"
        reason = f"Whether it is filled goes with {other.name}."
        yield Proposal(spec, reason, 0.75, columns=(other.name,))
