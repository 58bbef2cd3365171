"""The tables of a workspace that rules and steps may name in their SQL."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from workbench.sources.table import Table

if TYPE_CHECKING:
    from workbench.workspace.home import Workspace


class WorkspaceTables:
    """Every table by its full name, and by its own name alone where that leaves no doubt."""

    def __init__(self, home: Workspace, checked: Table, opened: Callable[[str], Table]) -> None:
        self._home, self._checked, self._opened = home, checked, opened

    def names(self) -> Iterable[str]:
        return self._home.tables()

    def find(self, name: str) -> Table | None:
        name, own = name.lower(), self._checked.name.lower()
        if name in (own, own.rpartition(".")[2]):
            return self._checked
        known = [table.lower() for table in self.names()]
        near = [full for full in (name, f"{own.partition('.')[0]}.{name}") if full in known]
        anywhere = [full for full in known if full.partition(".")[2] == name]
        return self._opened((near or anywhere)[0]) if near or len(anywhere) == 1 else None
