"""The file of connections, and the addresses that name a place in one: warehouse://sales.orders."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from workbench.core.errors import AccessError, ConnectError, suggestion
from workbench.core.words import listing

if TYPE_CHECKING:
    from workbench.connections.connection import Connection

FILE = "connections.yaml"
FILES = "files"
"""The connection of every table that was imported by its path or URL."""
_WEB = ("http", "https", "file")
_DIRECT = ("s3", "az")
"""These need no setting up, and take their credentials from the usual environment variables."""
_RESERVED = (FILES, "catalog", *_WEB, *_DIRECT)


def default_folder() -> Path:
    return Path(os.environ.get("WORKBENCH_HOME") or "workbench-home")


def kinds() -> dict[str, type[Connection]]:
    for module in ("stores", "buckets", "sql_databases", "duckdb_files", "delta", "clusters"):
        import_module(f"workbench.connections.{module}")
    found: dict[str, type[Connection]] = import_module("workbench.connections.connection").KINDS
    return found


class Reach(Protocol):
    def place(self, connections: Connections, given: str | os.PathLike[str]) -> Any: ...

    def check(self, connection: Connection, *, is_set_up: bool) -> None: ...


@dataclass(frozen=True)
class Place:
    """A file, a folder or a table in a connection. With no name, a path on this machine."""

    connections: Connections
    name: str
    path: str

    def __str__(self) -> str:
        return f"{self.name}://{self.path}" if self.name else self.path

    @cached_property
    def connection(self) -> Connection:
        return self.connections.get(self.name)

    def at(self, path: str) -> Place:
        moved = replace(self, path=path)
        vars(moved).update({key: value for key, value in vars(self).items() if key == "connection"})
        return moved

    def of(self, connection: Connection) -> Place:
        """In a connection that has not been saved."""
        vars(self)["connection"] = connection
        return self

    def __truediv__(self, name: object) -> Place:
        return self.at(f"{self.path.rstrip('/')}/{name}" if self.path else str(name))


def local_path(place: Place) -> Path | None:
    return place.connection.local(place.path)


@dataclass(frozen=True)
class Connections:
    folder: Path
    reach: Reach | None = field(default=None, compare=False)
    """What keeps a signed-in user to the places that an admin has set up."""

    def specs(self) -> dict[str, Any]:
        from workbench.core import specs

        path = self.folder / FILE
        given = (specs.load(path) or {}) if path.is_file() else {}
        found = (
            (given.get("connections") or {}) if isinstance(given, Mapping) and set(given) <= {"connections"} else None
        )
        if not isinstance(found, Mapping):
            raise ConnectError(f"{path} must map each name to its settings, under the one key connections.")
        return dict(specs.plain(found))

    def names(self) -> list[str]:
        return sorted(self.specs(), key=str.lower)

    def get(self, name: str) -> Connection:
        found = self._found(name)
        if self.reach and name:
            self.reach.check(found, is_set_up=name not in _DIRECT)
        return found

    def engine(self, given: Any) -> Any:
        """The cluster at a URL, of a saved connection or of a SparkSession. None for this machine."""
        if not given or (isinstance(given, str) and given.strip().lower() == "duckdb"):
            return None
        from workbench.engines import spark

        if not isinstance(given, str):
            if not (isinstance(given, spark.Cluster) or hasattr(given, "createDataFrame")):
                raise ConnectError(
                    "An engine is a URL such as sc://host:15002, a SparkSession, or a connection's name."
                )
            return given if isinstance(given, spark.Cluster) else spark.beside(given)
        if "://" in given and self.reach:
            raise AccessError("Give the name of an engine that an admin has set up, rather than a URL.")
        if "://" in given and not given.strip().startswith("sc://"):
            raise ConnectError("An engine's URL is that of Spark Connect, as in sc://host:15002.")
        if "://" in given:
            return spark.at_address(given.strip())
        if (found := self.get(given.strip())).kind != "spark":
            raise ConnectError(f"The connection {found.name} is no engine: its kind is {found.kind}, and not spark.")
        return found.cluster  # type: ignore[attr-defined]

    def _found(self, name: str) -> Connection:
        if not name or name in _DIRECT:
            return _unnamed(name)
        known = self.specs()
        for own, spec in known.items():
            if own.lower() == name.lower():
                return self.made(own, spec)
        hint = suggestion(name, known, listed="Its connections are") or " Add it in the app, or in " + FILE + "."
        raise ConnectError(f"The workspace {self.folder} has no connection {name}.{hint}")

    def made(self, name: str, spec: object) -> Connection:
        """Every problem of its settings is raised at once."""
        if not re.fullmatch(r"[A-Za-z][\w-]{1,59}", name, re.ASCII) or name.lower() in _RESERVED:
            raise ConnectError(
                f"{name or 'That'} cannot be a connection's name. Use 2 to 60 letters, digits, _ and -, starting with "
                f"a letter, other than {listing(_RESERVED)}."
            )
        settings = dict(spec) if isinstance(spec, Mapping) else {}
        if (kind := str(settings.pop("kind", "")).lower()) not in kinds():
            raise ConnectError(f"The connection {name} needs a kind: {listing(list(kinds()), 'or')}.")
        made = kinds()[kind](name=name)
        made._folder = self.folder
        problems = [
            f"{p.field} would be a secret in a file. Name its environment variable in {p.field}_env."
            if f"{p.field}_env" in made.fields()
            else p.message
            for p in made.fill(settings)
        ]
        if problems:
            raise ConnectError("\n".join(f"The connection {name}: {problem}" for problem in problems))
        return self._with_store(made) if kind == "delta" else made

    def _with_store(self, lake: Any) -> Connection:
        from workbench.connections.buckets import Bucket

        if not lake.store and (not lake.path or "://" in lake.path):
            raise ConnectError(f"The connection {lake.name} needs the path of a folder, or the store that holds it.")
        if lake.store:
            is_delta = (self.specs().get(lake.store) or {}).get("kind") == "delta"
            if is_delta or not isinstance(store := self.get(lake.store), Bucket):
                raise ConnectError(f"The connection {lake.name}: store must name an S3 or an Azure connection.")
            lake._store = store
        made: Connection = lake
        return made

    def place(self, given: Any) -> Any:
        """An address in a connection as a `Place`, and anything else as it is."""
        found = re.fullmatch(r"(?s)([A-Za-z][\w+-]+)://(.*)", given.strip()) if isinstance(given, str) else None
        if not found or found[1].lower() in _WEB:
            return self.reach.place(self, given) if self.reach and isinstance(given, str | os.PathLike) else given
        if re.match(r"[^/]*:[^/]*@", found[2]):
            raise ConnectError("An address must hold no password. Set up a connection, and use its name.")
        return Place(self, found[1].lower(), found[2])


def _unnamed(scheme: str) -> Connection:
    made = kinds()[{"": "folder", "az": "azure"}.get(scheme, scheme)](name=scheme or "this machine")
    if scheme == "az":
        if not (
            variable := next(
                (v for v in ("CONNECTION_STRING", "ACCOUNT_NAME") if f"AZURE_STORAGE_{v}" in os.environ), ""
            )
        ):
            raise ConnectError("An az:// address needs AZURE_STORAGE_CONNECTION_STRING or AZURE_STORAGE_ACCOUNT_NAME.")
        usual = {"connection_string_env": "CONNECTION_STRING", "key_env": "ACCOUNT_KEY", "sas_env": "SAS_TOKEN"}
        made.fill({key: name for key, end in usual.items() if (name := f"AZURE_STORAGE_{end}") in os.environ})
        made.fill({"account": os.environ[f"AZURE_STORAGE_{variable}"]} if variable == "ACCOUNT_NAME" else {})
    return made
