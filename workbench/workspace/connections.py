"""A workspace's connections: setting them up, looking into them, and importing their tables."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.connections.registry import FILE, Place
from workbench.core import specs
from workbench.core.errors import ConnectError, suggestion
from workbench.core.jobs import part_of_job
from workbench.core.words import listing
from workbench.sources.table import Table
from workbench.workspace.importing import check_connection
from workbench.workspace.names import checked_table_name, plain_name
from workbench.workspace.store import ADMIN, EDITOR

if TYPE_CHECKING:
    from workbench.connections.connection import Connection
    from workbench.workspace.home import Workspace


class WorkspaceConnections:
    def __init__(self, home: Workspace) -> None:
        self._home, self._known = home, home.catalog.connections

    def names(self) -> list[str]:
        return self._known.names()

    def settings(self) -> dict[str, Any]:
        """Of each, as the file has them."""
        self._home.catalog.store.needs(EDITOR, "see the connections")
        self._home.catalog.store.settle()
        return self._known.specs()

    def __getitem__(self, name: str) -> Connection:
        """It has `test()`, `schemas()` and `tables(schema)`."""
        return self._known.get(name)

    def drafted(self, name: str, kind: str, /, **settings: Any) -> Connection:
        """Not saved, so that it can be tested first. A path is taken from the current folder."""
        self._home.catalog.store.needs(ADMIN, "set up connections")
        if settings.get("path") and not settings.get("store") and "://" not in str(settings["path"]):
            path = Path(settings["path"]).expanduser().absolute()
            own = path.is_relative_to(self._home.folder)  # so that the workspace can move
            settings["path"] = (path.relative_to(self._home.folder) if own else path).as_posix()
        return self._known.made(name.strip(), {"kind": kind, **settings})

    def add(self, name: str, kind: str, /, *, replace: bool = False, **settings: Any) -> Connection:
        made = self.drafted(name, kind, **settings)

        def change(known: dict[str, Any]) -> None:
            own = next((own for own in known if own.lower() == name.strip().lower()), name.strip())
            if own in known and not replace:
                raise ConnectError(f"There is already a connection {own}. Choose another name, or replace it.")
            known[own] = made.spec()

        self._edit(change)
        return made

    def remove(self, name: str) -> None:
        """Its tables stay, as they were last read."""

        def change(known: dict[str, Any]) -> None:
            if not (found := [own for own in known if own.lower() == name.lower()]):
                raise ConnectError(f"There is no connection {name}.{suggestion(name, known, listed='There are')}")
            del known[found[0]]

        self._edit(change)

    def _edit(self, change: Callable[[dict[str, Any]], None]) -> None:
        with self._home.catalog.store.transaction(ADMIN, "set up connections") as transaction:
            change(known := self._known.specs())
            text = specs.dumps({"connections": known})
            transaction.staging(self._home.folder / FILE).write_text(text, encoding="utf-8")

    def plan(self, name: str, schema: str, tables: Sequence[str] = (), into: str = "") -> dict[str, Place]:
        """What `import_tables` would bring, by the names that it would get."""
        known, planned = self[name].tables(schema), dict[str, Place]()
        for wanted in tables or ["*"]:
            found = [wanted] if wanted in known else [t for t in known if fnmatchcase(t.lower(), wanted.lower())]
            if not found and tables:
                raise ConnectError(f"{schema} has no table {wanted}.{suggestion(wanted, known, listed='It has')}")
            for table in found:
                full = checked_table_name(f"{into or plain_name(schema)}.{plain_name(table)}")
                place = Place(self._known, name.lower(), known[table])
                if clash := [p for other, p in planned.items() if other.lower() == full.lower() and p != place]:
                    raise ConnectError(
                        f"{listing([clash[0], place])} would both be {full}. Import one by itself, under another name."
                    )
                check_connection(self._home.catalog.whole.find(full), place.name)
                planned[full] = place
        return planned

    def import_tables(self, name: str, schema: str, tables: Sequence[str] = (), into: str = "") -> list[Table]:
        """Some of a schema's tables, by name or with *, or else all. `into` is another schema for them here."""
        planned, imported = self.plan(name, schema, tables, into), []
        for number, (full, place) in enumerate(planned.items()):
            with part_of_job(full, number, len(planned)):
                imported.append(self._home.import_table(place, full))
        return imported
