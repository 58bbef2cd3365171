"""What one role is kept from, table by table. A view is limited by what it was made from."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from workbench.workspace.access.policies import Policy, digest

if TYPE_CHECKING:
    from workbench.workspace.catalog import Entry

OPEN = Policy()


class Limits:
    def __init__(self, policies: Mapping[str, Policy], find: Callable[[str], Entry | None]) -> None:
        """`find` gives any entry, whole."""
        self._policies, self._find = policies, find
        self.mark = digest({name: p for name, p in policies.items() if p}) if any(policies.values()) else ""
        """The same for whoever has the same limits, and empty for whoever has none."""

    def __bool__(self) -> bool:
        return bool(self.mark)

    def on(self, entry: Entry, depth: int = 0) -> Policy | None:
        """None if it is closed: a workflow may have put a masked value in any column of its view."""
        own, view = self._policies.get(entry.name.lower()), entry.view
        if own is not None or not self:
            return own or OPEN
        if not view:  # another import of a limited table's source has its limit
            address = entry.origin.get("found", {}).get("address")
            return self._on_input({"source": entry.source or None, "address": address}, depth)
        if view.get("made_as") == self.mark:
            return OPEN
        base, *others = (self._on_input(given, depth) for given in (view["base"], *view["others"].values()))
        if all(policy == OPEN for policy in (base, *others)):
            return OPEN
        # Its flags may tell of another table, so even with all of its rows it is checked again.
        return None if "flow" in view or base is None else base or Policy("TRUE")

    def _on_input(self, given: Mapping[str, Any], depth: int) -> Policy | None:
        if "table" in given:
            entry = self._find(given["table"])
            return self.on(entry, depth + 1) if entry and depth < 50 else self._policies.get(given["table"].lower())
        places = {given.get("source"), given.get("address")} - {None}
        return next(
            (policy for policy, _, sources in self.sources if any(overlaps(a, b) for a in places for b in sources)),
            OPEN,
        )

    def on_name(self, name: str) -> Policy | None:
        return self.on(entry) if (entry := self._find(name)) else self._policies.get(name.lower(), OPEN)

    @cached_property
    def sources(self) -> list[tuple[Policy, str, list[str]]]:
        """Of each limited table: its connection, and the places that it is read from."""

        def found() -> Iterator[tuple[Policy, str, list[str]]]:
            for name, policy in self._policies.items():
                if policy and (entry := self._find(name)) and entry.source:
                    yield policy, entry.connection, [entry.source, entry.origin["found"].get("address", entry.source)]

        return list(found())


def overlaps(one: Any, other: str) -> bool:
    """Whether either place holds the other. A pattern stands for its whole folder."""

    def folder(place: str) -> str:
        plain = place.replace("\\", "/").lower()
        return (
            plain[: min(map(plain.find, signs))].rpartition("/")[0] if (signs := set("*?") & set(plain)) else plain
        ).rstrip("/") + "/"

    return folder(one).startswith(folder(other)) or folder(other).startswith(folder(one))
