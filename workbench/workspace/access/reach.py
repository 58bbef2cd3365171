"""Keeps a signed-in user to the folders and connections that an admin has set up."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.connections.registry import Connections, Place
from workbench.core.errors import AccessError, WorkbenchError
from workbench.sources.read import is_url, locate
from workbench.workspace.access.limits import Limits, overlaps
from workbench.workspace.store import EDITOR, Store

if TYPE_CHECKING:
    from workbench.connections.connection import Connection

_OWN = ("Tables", "Staging", "Data", "Rules", "Workflows", "Logs", "catalog.sqlite")


class Reach:
    def __init__(self, store: Store, limits: Callable[[], Limits]) -> None:
        self._store, self._limits = store, limits
        self.allowed: set[str] = set()
        """This visitor's own uploads, and the source of a table that is being read again."""

    def place(self, connections: Connections, given: str | os.PathLike[str]) -> Any:
        """A path is taken only as the place that it is in a folder's connection."""
        if (text := os.fspath(given)) in self.allowed:
            return given
        self._store.needs(EDITOR, "read or write files")
        path = Path(os.path.realpath(locate(text)))
        for name, spec in () if is_url(text) else connections.specs().items():
            with suppress(WorkbenchError):
                folder = isinstance(spec, dict) and spec.get("kind") == "folder" and connections.made(name, spec).root()
                if folder and path.is_relative_to(folder):
                    inside = path.relative_to(folder).as_posix().removeprefix("." * (path == Path(folder)))
                    return Place(connections, name.lower(), inside + "/" * text.endswith(("/", os.sep)))
        raise AccessError(
            f"{text.partition('?')[0]} is not in a folder or a connection that an admin has set up. "
            "Upload the file, or name a place in one, as in exports://orders.csv."
        )

    def check(self, connection: Connection, *, is_set_up: bool) -> None:
        self._store.needs(EDITOR, "use connections")
        if not is_set_up:
            raise AccessError(
                f"{connection.name}:// would use the server's own login. Use a connection that an admin has set up."
            )
        root, limits = connection.root(), self._limits()
        if any(overlaps(root, (self._store.folder / name).as_posix()) for name in _OWN):
            raise AccessError(
                f"The connection {connection.name} holds the workspace itself, so it is closed to signed-in users."
            )
        for _, name, sources in limits.sources:
            if name == str(connection.name).lower() or any(
                overlaps(root, source.replace("#", "/")) for source in sources
            ):
                raise AccessError(
                    f"The connection {connection.name} holds a table that is limited for your role, so you can use "
                    "only the tables that have been imported from it."
                )
