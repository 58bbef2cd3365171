"""Finds an address among the places of a reference table."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from workbench.flows.lookups import Cells
from workbench.profiling.spellings import plain

LEVELS = ("address", "street", "postcode", "city", "none")
_SHORT = {
    "street": "st", "saint": "st", "road": "rd", "avenue": "ave", "av": "ave", "drive": "dr", "lane": "ln",
    "boulevard": "blvd", "place": "pl", "square": "sq", "terrace": "ter", "highway": "hwy", "parkway": "pkwy",
    "north": "n", "south": "s", "east": "e", "west": "w", "court": "ct",
}  # fmt: skip
_UNIT = re.compile(r"(?i)(?:\b(?:apt|apartment|flat|unit|suite|ste)\b\.?|#)\s*(?:\w*\d\w*|\w)\b")
_NUMBER = r"\d+(?:\s?[A-Za-z]\b)?(?:[-/]\d+)?"


class Place(NamedTuple):
    number: str
    street: str
    city: str
    region: str
    postcode: str
    country: str
    latitude: str
    longitude: str


def squeezed(text: str | None) -> str:
    return plain(text or "").replace(" ", "")


def _house(number: str) -> str:
    return "".join(number.lower().split())


def _street(text: str) -> str:
    return " ".join(_SHORT.get(word, word) for word in plain(text).replace("strasse", "str").split())


def _readings(line: str, number: str) -> list[tuple[str, str]]:
    """The ways of telling the house from the street. In 12 N Main St, the N is the street's."""
    line = _UNIT.sub("", line).strip(" ,")
    shapes = (r"(?P<n>\d+)[ ,]+(?P<s>.+)", rf"(?P<n>{_NUMBER})[ ,]+(?P<s>.+)", rf"(?P<s>.+?)[ ,.]+(?P<n>{_NUMBER})")
    found = () if number else filter(None, (re.fullmatch(shape, line) for shape in shapes))
    return [*((_house(parts["n"]), _street(parts["s"])) for parts in found), (_house(number), _street(line))]


class Gazetteer:
    def __init__(self, places: Iterable[Place]) -> None:
        self._areas: dict[tuple[str, str], dict[str, list[Place]]] = defaultdict(lambda: defaultdict(list))
        for place in places:
            for level in ("postcode", "city"):
                self._areas[level, squeezed(getattr(place, level))][_street(place.street)].append(place)

    def find(self, line: str, number: str, city: str, postcode: str, country: str) -> Cells:
        """The standard street line, city, region and postcode, the coordinates, and the level of the match."""
        found = [
            self._within(level, area, line, number, city, country)
            for level, area in (("postcode", postcode), ("city", city))
        ]
        return min(found, key=lambda cells: LEVELS.index(cells[-1] or "none"))

    def _within(self, level: str, area: str, line: str, number: str, city: str, country: str) -> Cells:
        streets = self._areas.get((level, squeezed(area)), {}) if squeezed(area) else {}
        house, street = _nearest(_readings(line, number), list(streets)) if line else ("", "")
        places = streets[street] if street else [place for own in streets.values() for place in own]
        places = [place for place in places if not (country and place.country) or place.country == country]
        places = [place for place in places if squeezed(place.city) == squeezed(city)] or places
        houses = [place for place in places if street and house and _house(place.number) == house]
        level, places = ("address", houses) if houses else ("street" if street else level, places)
        if len({(place.country, place.region.lower(), place.postcode * bool(houses)) for place in places}) != 1:
            return (*[None] * 6, "none")  # nowhere, or in several places that are far apart
        first = places[0]
        shown = f"{first.number} {first.street}" if houses else first.street if street else None
        return shown, *(_agreed(places, part) for part in ("city", "region", "postcode")), *_middle(places), level


def _nearest(readings: list[tuple[str, str]], streets: Sequence[str]) -> tuple[str, str]:
    """Slips are allowed in a street's name, but not in its numbers or its short words: N 1st St is not S 7th St."""
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    def fixed(text: str) -> list[str]:
        return [word for word in text.split() if len(word) <= 3 or not word.isalpha()]

    for slips in (0, 1, 2):
        for house, wanted in readings:
            near = process.extract(wanted, streets, scorer=OSA.distance, score_cutoff=min(slips, len(wanted) // 7))
            if len(alike := [street for street, _, _ in near if street and fixed(street) == fixed(wanted)]) == 1:
                return house, alike[0]
    return "", ""


def _agreed(places: list[Place], part: str) -> str | None:
    return values.pop() or None if len(values := {getattr(place, part) for place in places}) == 1 else None


def _middle(places: list[Place]) -> Cells:
    points = [(float(place.latitude), float(place.longitude)) for place in places if place.latitude and place.longitude]
    return tuple(f"{fmean(axis):.7f}" for axis in zip(*points, strict=True)) if points else (None, None)
