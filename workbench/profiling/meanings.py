"""What a column holds, beyond its type: an email address, a country, an ID."""

import re

from workbench.core.table import Column
from workbench.profiling.facts import ColumnProfile
from workbench.profiling.tally import CELL, Tally
from workbench.rules.semantics import FORMATS

# What most values must look like before a format is tried on all of them.
_LOOKS = {
    "email": r".+@.+", "url": r"(?i)(https?|ftp)://.+", "uuid": r"[\w-]{36}", "ip": r"[\d.]{7,15}|.*:.*:.*",
    "iban": r"[A-Z]{2}\d\d[A-Z\d ]{11,}", "card": r"[\d -]{12,23}", "json": r"(?s)\s*[\[{].*", "country": "[A-Z]{2}",
    "currency": "[A-Z]{3}", "country3": "[A-Z]{3}", "country_name": r"[A-Z]\D{3,60}", "phone": r"[\d +()./-]{7,}",
    "postcode": r"[A-Z\d -]{4,10}", "latitude": r"-?[\d.]+", "longitude": r"-?[\d.]+",
}  # fmt: skip
_FOR_NUMBERS = ("phone", "postcode", "latitude", "longitude")
_ID_WORDS = ("id", "key", "code", "no", "nr", "number", "ref", "sku", "uuid", "guid", "index", "pk")


def words_in(name: str) -> list[str]:
    """customerID and customer_id give the same."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z\d])(?=[A-Z])", " ", name).lower())


def named_as_id(name: str) -> bool:
    words = words_in(name)
    return bool(words) and (words[-1] in _ID_WORDS or words[0] == "id")


def formats_to_try(column: Column, found: ColumnProfile) -> list[str]:
    seen = dict(found.most_common + found.least_common)
    if column.type.is_number:
        names = [] if words_in(column.name)[-1:] == ["id"] else list(_FOR_NUMBERS)
    else:
        names = [name for name in _LOOKS if name not in ("latitude", "longitude")] if found.type == "text" else []
    international = sum(str(value).startswith("+") for value in seen) * 2 > len(seen)
    return [
        name
        for name in names
        if (re.search(FORMATS[name].named, column.name.lower()) or (name == "phone" and international))
        and sum(bool(re.fullmatch(_LOOKS[name], str(value))) for value in seen) * 3 > len(seen)
    ]


def fitting_format(names: list[str], tally: Tally, content: int) -> tuple[str, int] | None:
    """The format that more than half of the cells with content have, and how many of those lack it."""
    fits = dict(zip(names, tally.count([FORMATS[name].condition(CELL) for name in names]), strict=True))
    best = max(fits, key=fits.__getitem__, default="")
    return (best, max(content - fits[best], 0)) if best and fits[best] * 2 > content else None


def is_id(found: ColumnProfile) -> bool:
    """By its name or, failing that, as a row counter or as codes that hardly repeat."""
    codes = [str(value) for value, _ in found.least_common]
    if found.type not in ("integer", "text") or not codes or sum(" " in code.strip() for code in codes) > 2:
        return False
    if named_as_id(found.name):
        return True
    if found.distinct < max(0.95 * found.filled, 20):
        return False
    if isinstance(found.min, int) and isinstance(found.max, int):
        return found.max - found.min < 1.05 * found.distinct
    coded = all(re.fullmatch(r"[\w./-]*\d[\w./-]*", code.strip()) for code in codes)
    one_shape = bool(found.shapes) and found.shapes[0][1] > 0.8 * found.filled
    return coded and (one_shape or found.distinct >= 0.99 * found.filled)
