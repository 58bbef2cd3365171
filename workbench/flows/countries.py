"""Which country a name, a code or a phone number stands for."""

import gettext
import re
from functools import cache

from workbench.profiling.spellings import plain

_LANGUAGES = ("de", "fr", "es", "it", "pt", "nl", "sv", "da", "nb", "fi", "pl", "cs", "tr", "ru", "ja", "zh_CN", "ar")
_EVERYDAY = {
    "GB": "uk,u k,great britain,britain,england,scotland,wales,northern ireland", "US": "u s,u s a", "NL": "holland",
    "RU": "russia", "TR": "turkey", "CI": "ivory coast", "AE": "uae", "CV": "cape verde", "SZ": "swaziland",
    "MM": "burma", "VA": "vatican,vatican city", "CD": "drc,dr congo,democratic republic of the congo", "BN": "brunei",
    "PS": "palestine", "KR": "republic of korea", "TL": "east timor", "MO": "macau",
}  # fmt: skip


@cache
def _known() -> dict[str, str]:
    """What two countries are called in different languages is left out."""
    import pycountry

    english, foreign = dict[str, str](), dict[str, set[str]]()
    translations = [
        gettext.translation("iso3166-1", pycountry.LOCALES_DIR, [name], fallback=True) for name in _LANGUAGES
    ]
    for country in pycountry.countries:
        names = [name for key in ("name", "common_name", "official_name") if (name := getattr(country, key, None))]
        own = [
            *names,
            country.alpha_2,
            country.alpha_3,
            country.numeric,
            *_EVERYDAY.get(country.alpha_2, "").split(","),
        ]
        english |= dict.fromkeys(map(plain, filter(None, own)), country.alpha_2)
        for name in (translation.gettext(name) for translation in translations for name in names):
            foreign.setdefault(plain(name), set()).add(country.alpha_2)
    return {name: min(codes) for name, codes in foreign.items() if len(codes) == 1} | english


def country_of(text: str | None) -> str | None:
    """Its two-letter code. A long name may have one slip in it, if that leaves no doubt."""
    import phonenumbers
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    if found := re.fullmatch(r"\s*\(?(?:\+|00)([\d ().-]{7,})\s*", text or ""):
        try:
            return _known().get(str(phonenumbers.region_code_for_number(phonenumbers.parse(f"+{found[1]}"))).lower())
        except phonenumbers.NumberParseException:
            return None
    if (name := plain(text or "").removeprefix("the ")) in (known := _known()) or len(name) < 6:
        return known.get(name)
    near = {known[other] for other, _, _ in process.extract(name, known.keys(), scorer=OSA.distance, score_cutoff=1)}
    return near.pop() if len(near) == 1 else None


def country_as(code: str, form: str) -> str:
    import pycountry

    country = pycountry.countries.get(alpha_2=code)
    return str(
        getattr(country, "common_name", None)
        if form == "name" and hasattr(country, "common_name")
        else getattr(country, form)
    )
