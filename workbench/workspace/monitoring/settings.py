"""monitoring.yaml: how long history is kept, the schedules, and where alerts go."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from workbench.core import specs
from workbench.core.errors import WorkspaceError, suggestion
from workbench.core.kinds import Count, Kind
from workbench.workspace.store import ADMIN, EDITOR, Store

FILE = "monitoring.yaml"
_SECTIONS = ("keep", "schedules", "alerts")
K = TypeVar("K", bound=Kind)


class Retention(Kind):
    kind = "keep"
    failing_rows = Count(7, label="Runs whose rows are kept", doc="For each table, so many of its latest runs.")
    days = Count(400, label="Days that results are kept", doc="Counts and statuses older than this go.")


def filled(made: K, spec: object, what: str) -> K:
    given = {key: value for key, value in spec.items() if key != "kind"} if isinstance(spec, Mapping) else {}
    if problems := made.fill(given):
        raise WorkspaceError("\n".join(f"{what}: {problem.message}" for problem in problems))
    return made


class Settings:
    def __init__(self, store: Store) -> None:
        self._store, self._path = store, store.folder / FILE

    def _all(self) -> dict[str, dict[str, Any]]:
        given = specs.plain(specs.load(self._path) or {}) if self._path.is_file() else {}
        is_right = isinstance(given, Mapping) and all(isinstance(part or {}, Mapping) for part in given.values())
        if not is_right or not set(given) <= set(_SECTIONS):
            raise WorkspaceError(f"{self._path} takes the keys {', '.join(_SECTIONS)}, each with a mapping.")
        return {section: given.get(section) or {} for section in _SECTIONS}

    def section(self, name: str) -> dict[str, Any]:
        return self._all()[name]

    def retention(self) -> Retention:
        return filled(Retention(), self.section("keep"), f"{FILE}, keep")

    def edit(self, section: str, change: Callable[[dict[str, Any]], object]) -> None:
        with self._store.transaction(
            EDITOR if section == "schedules" else ADMIN, f"change the {section} settings"
        ) as transaction:
            change((known := self._all())[section])
            text = specs.dumps({key: part for key, part in known.items() if part})
            transaction.staging(self._path).write_text(text, encoding="utf-8")

    def put(self, section: str, name: str, spec: dict[str, Any], *, replace: bool) -> None:
        def change(known: dict[str, Any]) -> None:
            if name in known and not replace:
                raise WorkspaceError(f"The name {name} is taken. Choose another, or replace that one.")
            known[name] = spec

        if not re.fullmatch(r"\w[\w .-]{0,99}", name):
            raise WorkspaceError(f"{name or 'That'} cannot be a name. Use up to 100 letters, digits, spaces, _ and -.")
        self.edit(section, change)

    def entry(self, section: str, name: str) -> Any:
        if name not in (known := self.section(section)):
            raise WorkspaceError(
                f"There is no {name} among the {section}.{suggestion(name, known, listed='There are')}"
            )
        return known[name]

    def remove(self, section: str, name: str) -> None:
        self.entry(section, name)
        self.edit(section, lambda known: known.pop(name, None))
