"""Well-known forms of text, each as Spark SQL: for the kind `format`, and for telling what a column holds."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from workbench.core.clock import Clock
from workbench.core.errors import SqlError
from workbench.core.table import Column, GivenTables, TableData
from workbench.rules.limits import if_filled, matching
from workbench.rules.verdicts import Asked, judge
from workbench.sparksql.parse import quote_name, quote_text

_LABEL = r"[\p{L}\p{N}](?:[\p{L}\p{N}-]*[\p{L}\p{N}])?"
_DOMAIN = rf"(?:{_LABEL}\.)+(?:\p{{L}}{{2,}}|xn--[a-z0-9-]+)"
_ATOM = r"[\p{L}\p{N}!#$%&'*+/=?^_`{|}~-]+"
EMAIL = rf"{_ATOM}(?:\.{_ATOM})*@{_DOMAIN}"
_BYTE = "(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
IPV4 = rf"(?:{_BYTE}\.){{3}}{_BYTE}"
_HEX = "[0-9A-Fa-f]"
POSTCODES = {
    **dict.fromkeys(("DE", "ES", "FI", "FR", "IT", "MX"), "[0-9]{5}"),
    **dict.fromkeys(("AT", "AU", "BE", "CH", "DK", "NO", "NZ", "ZA"), "[0-9]{4}"),
    "BR": "[0-9]{5}-?[0-9]{3}", "CA": "[A-Z][0-9][A-Z] ?[0-9][A-Z][0-9]", "CN": "[0-9]{6}",
    "GB": "[A-Z]{1,2}[0-9][A-Z0-9]? ?[0-9][A-Z]{2}", "IE": "[A-Z][0-9][0-9W] ?[0-9A-Z]{4}",
    "IN": "[1-9][0-9]{2} ?[0-9]{3}", "JP": "[0-9]{3}-?[0-9]{4}", "NL": "[1-9][0-9]{3} ?[A-Z]{2}",
    "PL": "[0-9]{2}-[0-9]{3}", "PT": "[0-9]{4}-[0-9]{3}", "SE": "[0-9]{3} ?[0-9]{2}", "US": "[0-9]{5}(?:-[0-9]{4})?",
}  # fmt: skip


@dataclass(frozen=True)
class Format:
    meaning: str
    condition: Callable[[str], str]
    """From the Spark SQL of a value to the Spark SQL that is true if it fits."""
    named: str = ""
    """What a column's name must hold to be taken for one, where many other things fit too."""


def _pattern(pattern: str) -> Callable[[str], str]:
    return lambda value: matching(value, pattern)


def _ipv6(value: str) -> str:
    """Eight groups, or fewer and one ::. An IPv4 address at the end counts as two."""
    text = f"regexp_replace({value}, {quote_text(':' + IPV4 + chr(92) + 'z')}, ':0:0')"
    group = f"{_HEX}{{1,4}}"
    some = f"(?:{group}(?::{group})*)?"
    short = f"{matching(text, f'{some}::{some}')} AND regexp_count({text}, '{_HEX}+') <= 7"
    return f"({matching(text, f'(?:{group}:){{7}}{group}')} OR {short})"


def iban_adds_up(value: str) -> str:
    bare = f"replace({value}, ' ', '')"
    step = "(rest * if(sign < 'A', 10, 100) + ascii(sign) - if(sign < 'A', 48, 55)) % 97"
    return f"aggregate(split(substr({bare}, 5) || substr({bare}, 1, 4), ''), 0, (rest, sign) -> {step}) = 1"


def card_adds_up(value: str) -> str:
    return f"luhn_check(regexp_replace({value}, '[ -]', ''))"


def _phone(value: str) -> str:
    shape = matching(value, r"\+?(?:[0-9]|\([0-9]{1,5}\))(?:[ ./-]{0,3}(?:[0-9]|\([0-9]{1,5}\)))*")
    return f"{shape} AND length(regexp_replace({value}, '[^0-9]', '')) BETWEEN 7 AND 15"


@cache
def _codes(register: str, *attributes: str) -> str:
    import pycountry

    codes = {getattr(entry, name, None) for entry in getattr(pycountry, register) for name in attributes}
    return ", ".join(quote_text(code) for code in sorted(filter(None, codes)))


def _listed(register: str, *attributes: str) -> Callable[[str], str]:
    return lambda value: f"cast({value} AS string) IN ({_codes(register, *attributes)})"


def postcode(value: str, country: str = "") -> str:
    return matching(value, POSTCODES[country] if country else "|".join(dict.fromkeys(POSTCODES.values())))


FORMATS = {
    "email": Format("an email address", _pattern(EMAIL)),
    "url": Format(
        "a web address",
        _pattern(
            rf"(?i:https?|ftp)://(?:[^\s/@]+@)?(?:{_DOMAIN}|{IPV4}|localhost|\[[0-9A-Fa-f:]+\])(?::[0-9]{{1,5}})?(?:[/?#]\S*)?"
        ),
    ),
    "phone": Format("a phone number", _phone, "phone|tel|mobil|fax|cell"),
    "uuid": Format("a UUID", _pattern(f"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}")),
    "ip": Format("an IP address", lambda value: f"({matching(value, IPV4)} OR {_ipv6(value)})"),
    "ipv4": Format("an IPv4 address", _pattern(IPV4)),
    "ipv6": Format("an IPv6 address", _ipv6),
    "iban": Format(
        "an IBAN", lambda v: f"{matching(v, '[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]){11,30}')} AND {iban_adds_up(v)}"
    ),
    "card": Format("a card number", lambda v: f"{matching(v, '[1-9](?:[ -]?[0-9]){11,18}')} AND {card_adds_up(v)}"),
    "country": Format(
        "a two-letter ISO country code", _listed("countries", "alpha_2"), "countr|nation|land|pays|pais|iso"
    ),
    "country3": Format("a three-letter ISO country code", _listed("countries", "alpha_3")),
    "country_name": Format("a country's ISO name", _listed("countries", "name", "common_name", "official_name")),
    "currency": Format("an ISO currency code", _listed("currencies", "alpha_3")),
    "postcode": Format("a postcode", postcode, "post|zip|plz"),
    "latitude": Format("a latitude", lambda value: f"{value} BETWEEN -90 AND 90", "(^|[^a-z])lat(itude)?($|[^a-z])"),
    "longitude": Format(
        "a longitude", lambda value: f"{value} BETWEEN -180 AND 180", "(^|[^a-z])(lon|lng|long|longitude)($|[^a-z])"
    ),
    "json": Format(
        "a JSON object or array",
        # Spark's parser stops after the first value, so it is also asked whether there is just one.
        lambda v: if_filled(
            [v],
            matching(v, r"(?s)\s*(?:\{.*\}|\[.*\])\s*") + f" AND try_parse_json({v}) IS NOT NULL"
            f" AND json_array_length(concat('[', {v}, ']')) <=> 1",
        ),
    ),
}


def holds_mostly(table: TableData, column: Column, semantic: str) -> bool:
    """Whether most of a column's filled cells have that form."""
    form = FORMATS[semantic]
    if column.type.items or not re.search(form.named, column.name.lower()):
        return False
    try:
        verdict = judge(table, Asked(form.condition(quote_name(column.name))), GivenTables({}), Clock())
    except SqlError:  # such as a date column taken for a latitude
        return False
    return verdict.passed > len(verdict.failing)
