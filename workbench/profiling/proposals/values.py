"""What a column's cells should be: of its type, of its format, or one of a few."""

from collections.abc import Iterator

from workbench.core.words import counted, listing
from workbench.profiling.facts import ColumnProfile, Counted
from workbench.profiling.figures import instead_of, quoted
from workbench.profiling.proposals.study import FEW, Proposal, Study
from workbench.profiling.tally import Tally
from workbench.rules.semantics import FORMATS

SHORT_LIST, LONG_LIST = 20, 250
"""A list is proposed up to the first length, and up to the second if it leaves something out."""


def types(study: Study) -> Iterator[Proposal]:
    for found in study.of_type("integer", "number", "date", "timestamp", "boolean"):
        if study.table.column(found.name).text_at is not None or found.not_finite:
            reason = "That is how the column is read."
            yield Proposal(study.about(found, "type", type=found.type), reason, 0.95, most=1)


def formats(study: Study) -> Iterator[Proposal]:
    for found in study.columns:
        if found.misfits is not None and found.misfits <= 2 * FEW * found.filled:
            spec = study.about(found, "format", format=found.semantic)
            yield Proposal(spec, f"Most cells are {FORMATS[found.semantic].meaning}.", 0.9, most=3 * FEW)


def lists(study: Study) -> Iterator[Proposal]:
    for found in study.of_type("text", "boolean"):
        if found.type == "boolean" and found.distinct - len(found.unreadable_values) <= 2:
            continue
        variants = {text: group[0][0] for group in found.spellings or () for text, _ in group[1:]}
        values = _values(study, found)
        candidates = [(text, rows) for text, rows in values if text not in variants and text == text.strip() != ""]
        allowed = _usual(candidates) if found.misfits is None else []
        strays = dict(sorted(set(values) - set(allowed)))
        misspelt = sum(rows for text, rows in strays.items() if text in variants)
        # In a long list, a rare value is nothing odd, unless most rare ones are plainly misspelt.
        if 0 < len(allowed) <= (LONG_LIST if misspelt >= 0.8 * sum(strays.values()) else SHORT_LIST):
            left_out = [quoted(text) for text, _ in values if text in strays]
            reason = f"{counted(len(allowed), 'value comes', 'values come')} again and again."
            reason += f" Left out as misspelt or rare: {listing(left_out, most=3)}." * bool(left_out)
            spec: dict[str, object] = {
                "kind": "in_list",
                "column": found.name,
                "values": sorted(text for text, _ in allowed),
            }
            spare = len(allowed) > SHORT_LIST or found.missing == found.rows or found.semantic == "id"
            yield Proposal(spec, reason, 0.85 if len(allowed) > 1 or left_out else 0.3, most=0.5, spare=spare)
        # Of two spellings that are about as rare as each other, nothing says which is right.
        totals = dict(pair for group in found.spellings or () for pair in group)
        if wrong := sorted(text for text, usual in variants.items() if totals[usual] >= 2 * totals[text]):
            pairs = listing([instead_of(text, variants[text]) for text in wrong], most=3)
            spec = {"kind": "in_list", "column": found.name, "values": wrong, "forbidden": True}
            spec["description"] = f"{found.name} is none of {counted(len(wrong), 'known misspelling')}"
            yield Proposal(spec, f"Rarer spellings of other values: {pairs}.", 0.72, most=0.5, spare=True)


def _values(study: Study, found: ColumnProfile) -> list[Counted]:
    """All that have content, the most common first. None if they hardly repeat."""
    if found.distinct > min(found.filled / 4, 20 * LONG_LIST):
        return []
    values = found.most_common
    if found.distinct > len(values):
        values = Tally.of(study.table, study.table.column(found.name)).common(found.distinct)
    others = dict(found.placeholder_values + found.unreadable_values).keys() - dict(study.accepted(found)).keys()
    return [pair for pair in values if pair[0] not in others]


def _usual(values: list[Counted]) -> list[Counted]:
    """Those above a steep drop to a few strays, or all if none is rare. Where they only thin out, there is no list."""
    total = sum(rows for _, rows in values)
    wordless = {text: rows for text, rows in values if not any(map(str.isalpha, text))}
    if sum(wordless.values()) <= FEW / 3 * total:  # a 4 among Agree and Disagree
        values = [pair for pair in values if pair[0] not in wordless]
    for cut in range(1, len(values)):
        top, above, below = values[0][1], values[cut - 1][1], values[cut][1]
        # A value that comes back is most likely meant, unless the others are all about as common and it is far behind.
        recurs = below > min(max(total / 500, 2), 10)
        if below <= max(1, total / 100) and above / below >= (max(20, 5 * top / above) if recurs else 5):
            strays = [rows for _, rows in values[cut:]]
            if sum(strays) <= FEW * total and sum(rows for rows in strays if rows > 2) <= FEW / 4 * total:
                return values[:cut]
    return values if values and values[-1][1] >= 3 else []
