"""How a column's cells should be written: their pattern, letter case, spaces and units."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from workbench.core.words import listing
from workbench.profiling.facts import ColumnProfile
from workbench.profiling.figures import quoted
from workbench.profiling.proposals.study import FEW, Proposal, Study
from workbench.profiling.shapes import escaped
from workbench.profiling.spellings import fingerprint
from workbench.rules.kinds.text import STRAY

# Digits and letters apart and, for codes that mix them freely, together.
_RUNS = (re.compile(r"(?s)[0-9]+|[^\W\d_]+|."), re.compile(r"(?s)[^\W_]+|."))
# UTF-8 that was read as Windows-1252, and the sign for a letter that was lost.
_GARBLED = re.compile(r"[ÂÃ][\u00a1-\u00bf]|Ã[Ÿœ–„‰]|â€|\ufffd")
_QUANTITY = re.compile(r"\s*-?\d[\d.,]*\s*([^\W\d_][^\d]*)")


def writing(study: Study) -> Iterator[Proposal]:
    for found in study.columns:
        column = study.table.column(found.name)
        if found.type == "text":
            texts = study.texts(found)
            yield from _stray_spaces(found)
            yield from _garbled(study, found)
            if texts.total() >= 20 and found.misfits is None:
                yield from _units(study, found, texts)
                yield from _pattern(study, found, texts)
            if texts.total() >= 20 and found.semantic in ("", "email"):
                yield from _letter_case(study, found, texts)
            if texts.total() >= 20 and found.semantic in ("phone", "postcode"):
                yield from _pattern(study, found, texts, spare=True)
        elif column.type.is_number and found.semantic in ("id", "phone", "postcode"):
            yield from _digits(study, found)
        elif column.type.is_number and found.shapes and not column.undecided:
            yield from _ornaments(study, found, study.texts(found))
        elif column.type.is_temporal and found.shapes and not column.undecided:
            yield from _pattern(study, found, study.texts(found), spare=True)


def _stray_spaces(found: ColumnProfile) -> Iterator[Proposal]:
    """Padding is a fault unless it is the rule. Double spaces and line breaks may well belong to a text."""
    limits = {"edge_spaces": 0.5, "double_spaces": FEW / 3, "non_printing": FEW / 3}
    checks = {fault: getattr(found, fault) <= limits[fault] * found.filled for fault in STRAY}
    if any(getattr(found, fault) for fault in STRAY if checks[fault]):
        spec = {"kind": "clean_text", "column": found.name, **checks}
        yield Proposal(spec, "The other cells have none.", 0.8, most=0.5, spare=True)


def _garbled(study: Study, found: ColumnProfile) -> Iterator[Proposal]:
    if any(_GARBLED.search(text) for text in study.sample.texts(found.name) if text and not text.isascii()):
        spec = {"kind": "pattern", "column": found.name, "pattern": _GARBLED.pattern, "match": "none"}
        spec |= {"category": "Validity", "description": f"{found.name} has no garbled letters"}
        yield Proposal(spec, "Some were saved in one encoding and read in another, as with Ã¼ for ü.", 0.85, most=0.6)


def _letter_case(study: Study, found: ColumnProfile, texts: Counter[str]) -> Iterator[Proposal]:
    def is_title(text: str) -> bool:
        return not text.isupper() and not any(word[0].islower() for word in text.split())

    cased = [(text, rows) for text, rows in texts.items() if text.lower() != text.upper()]
    total = sum(rows for _, rows in cased)
    for case, fits in (("upper", str.isupper), ("lower", str.islower), ("title", is_title)):
        others = Counter({text: rows for text, rows in cased if not fits(text)})
        # Names such as "Bank of Spain" and "IBM" are right as they are.
        slips = sum(rows for text, rows in others.items() if text.islower() or (text.isupper() and len(text) > 5))
        # One that is always written its own way, such as Netflix.com, is meant so.
        twins = {text.lower() for text, _ in cased if fits(text)}
        meant = sum(rows for text, rows in others.items() if rows >= 3 and text.lower() not in twins)
        if (
            meant <= others.total() / 2
            and total > texts.total() / 2
            and others.total() <= FEW * total
            and (case != "title" or slips >= 0.8 * others.total())
        ):
            spec = study.about(found, "letter_case", case=case)
            yield Proposal(spec, f"The other cells are in {case} case.", 0.6, spare=True)
            return


def _units(study: Study, found: ColumnProfile, texts: Counter[str]) -> Iterator[Proposal]:
    """A unit that everyone types their own way belongs in the column's name, and keeps the numbers from being used."""
    units: Counter[str] = Counter()
    for text, rows in texts.items():
        if quantity := _QUANTITY.fullmatch(text):
            units[quantity[1].strip()] += rows
    if units.total() < (1 - FEW) * texts.total():
        return
    (usual, rows), *_ = units.most_common(1)
    spellings = [unit for unit, _ in units.most_common() if fingerprint(unit) == fingerprint(usual)]
    alike = sum(units[unit] for unit in spellings)
    if rows < 0.75 * alike and alike > units.total() / 2:
        reason = (
            f"Each is a number, with a unit that is typed in several ways: {listing(list(map(quoted, spellings)))}."
        )
        yield Proposal(study.about(found, "type", type="number"), reason, 0.62, most=1)


def _ornaments(study: Study, found: ColumnProfile, texts: Counter[str]) -> Iterator[Proposal]:
    """Numbers of which only some have a % or a currency, and so may not be on one scale."""
    signs: Counter[str] = Counter()
    for text, rows in texts.items():
        signs[re.sub(r"[eE][+-]?\d|[\d\s.,'’()+\-−]", "", text)] += rows
    if len(signs) > 1 and (usual := signs.most_common(1)[0])[1] > signs.total() / 2:
        others = sorted(set(signs) - {usual[0], ""})
        settings = {"pattern": "|".join(map(escaped, [usual[0]] if usual[0] else others))}
        settings["match"] = "part" if usual[0] else "none"
        how = f"with {usual[0]}" if usual[0] else f"without {listing(others, 'or')}"
        spec = study.about(found, "pattern", **settings, description=f"{found.name} is written {how}")
        yield Proposal(spec, f"Most of its numbers are written {how}.", 0.7, most=0.5, spare=True)


def _digits(study: Study, found: ColumnProfile) -> Iterator[Proposal]:
    """Numbers that are codes have one length, unless they are counted upwards."""
    lengths = Counter(len(text) for text in study.texts(found).elements())
    if lengths.total() >= 20:
        (length, rows), *_ = lengths.most_common(1)
        middle = [len(str(found.quantiles[share]).partition(".")[0]) for share in ("5%", "95%")]
        counted_up = isinstance(found.max, int) and found.distinct > found.max / 4
        if length >= 4 and rows >= (1 - FEW / 2) * lengths.total() and middle == [length] * 2 and not counted_up:
            spec = study.about(found, "length", min=length, max=length)
            yield Proposal(spec, f"The other codes have {length} digits.", 0.7, spare=True)


def _kind_of(run: str, mixed: bool) -> str:
    if not run[0].isalnum():
        return run
    return "X" if mixed else "9" if run.isdigit() else "A" if run.isupper() else "a" if run.islower() else "Aa"


def _pattern(study: Study, found: ColumnProfile, texts: Counter[str], *, spare: bool = False) -> Iterator[Proposal]:
    """Up to three layouts that nearly all cells have. Words and free text have none."""
    for mixed, splitter in enumerate(_RUNS):
        layouts: dict[tuple[str, ...], list[list[str]]] = defaultdict(list)
        for text, rows in texts.items():
            if len(text) <= 60:
                runs = splitter.findall(text)
                layouts[tuple(_kind_of(run, bool(mixed)) for run in runs)] += [runs] * rows
        common = [cells for cells in layouts.values() if len(cells) >= max(0.7 * FEW * texts.total(), 4)]
        if not common or len(common) > 3 or sum(map(len, common)) < (1 - FEW) * texts.total():
            continue
        patterns = [[_run_pattern(Counter(runs)) for runs in zip(*cells, strict=True)] for cells in common]
        free_words = max(sum(part.endswith(("]+", "}+")) for part in parts) for parts in patterns)
        digits = all(any(sign.isdigit() for sign in "".join(cells[0])) for cells in common)
        if free_words > (digits and not mixed) or not (digits or mixed or len(common[0][0]) == 1):
            return
        if not digits and not all(part.startswith("[") for parts in patterns for part in parts):
            return  # a few words are a matter for a list
        whole = "|".join(sorted({"".join(parts) for parts in patterns}))
        example = _typical(max(common, key=len))
        spec = study.about(found, "pattern", pattern=whole)
        yield Proposal(spec, f"Nearly all cells are written like {quoted(example)}.", 0.75, 1.5 * FEW, spare=spare)
        return


def _typical(cells: list[list[str]]) -> str:
    """One whose runs are as long as most, and so fits the pattern."""
    lengths = Counter(tuple(map(len, runs)) for runs in cells).most_common(1)[0][0]
    return Counter("".join(runs) for runs in cells if tuple(map(len, runs)) == lengths).most_common(1)[0][0]


def _run_pattern(runs: Counter[str]) -> str:
    """For what stands at one place in a layout: its few words, or its signs and its length."""
    total, first = runs.total(), next(iter(runs))
    words = sorted(run for run, rows in runs.items() if rows >= FEW / 4 * total)
    few = len(words) <= 3 and sum(runs[word] for word in words) >= (1 - FEW / 2) * total
    if not first[0].isalnum() or (few and all(map(str.isalpha, words))):
        return escaped(words[0]) if len(words) == 1 else f"(?:{'|'.join(words)})"

    def share(test: Callable[[str], bool]) -> float:
        return sum(rows for run, rows in runs.items() if any(map(test, run))) / total

    ascii_only = all(map(str.isascii, runs))
    classes = ((str.isupper, "A-Z", r"\p{Lu}"), (str.islower, "a-z", r"\p{Ll}"), (str.isdigit, "0-9", "0-9"))
    signs = "".join(plain if ascii_only else wide for test, plain, wide in classes if share(test) > FEW)
    signs = r"\d" if signs == "0-9" else f"[{signs}]" if signs else r"\p{L}"
    length, rows = Counter(map(len, runs.elements())).most_common(1)[0]
    return signs + ("+" if rows < (1 - FEW / 2) * total else f"{{{length}}}" * (length > 1))
