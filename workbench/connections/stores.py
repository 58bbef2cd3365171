"""Connections that hold files. A folder is a schema, and a file or a folder of like files is a table."""

from __future__ import annotations

import hashlib
import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import IO

from workbench.connections.connection import Connection
from workbench.core.atomic import PARTIAL
from workbench.core.errors import ConnectError, suggestion
from workbench.core.formats import is_hidden, is_table_file
from workbench.core.kinds import Text


@dataclass(frozen=True)
class File:
    path: str
    size: int
    modified: float
    tag: str = ""
    """Whatever else changes with its content."""
    problem: str = ""
    """Why it cannot be read."""


def joined(*parts: str) -> str:
    return "/".join(part.rstrip("/") for part in parts if part)


class Store(Connection):
    """Its paths have forward slashes, and start below its root."""

    def info(self, path: str) -> File | None:
        """None unless it is a file."""
        raise NotImplementedError

    def children(self, folder: str) -> dict[str, bool]:
        """The names in a folder, and whether each is a folder itself."""
        raise NotImplementedError

    def walk(self, folder: str) -> Iterator[File]:
        raise NotImplementedError

    def open(self, path: str) -> IO[bytes]:
        raise NotImplementedError

    def address(self, path: str) -> str:
        """The same however the file is reached."""
        raise NotImplementedError

    def root(self) -> str:
        return self.address("")

    def delta_options(self) -> dict[str, str]:
        return {}

    def inside(self, path: str) -> str:
        if ".." in re.split(r"[/\\]", path) or "\0" in path:
            raise ConnectError(f"{path} would leave the connection {self.name}. Give a path without two dots.")
        return path.strip("/")

    def members(self, path: str) -> dict[str, File]:
        """The files of a folder or a pattern, by their names in it. A file alone has the empty name."""
        with self.doing(f"list {path or self.name}"):
            if found := self.info(path):
                return {"": found}
            parts = path.rstrip("/").split("/")
            wild = [n for n, part in enumerate(parts) if re.search(r"[*?]", part)]
            folder, pattern = ("/".join(parts[: wild[0]]), parts[wild[0] :]) if wild else ("/".join(parts), [])
            files = {file.path[len(folder) :].lstrip("/"): file for file in self.walk(folder)}
        staged = re.compile(r"(^|/)\.[0-9a-f]{32}" + re.escape(PARTIAL))
        return {name: files[name] for name in sorted(files) if _fits(name, pattern) and not staged.search(name)}

    def stamp(self, path: str) -> str:
        files = self.members(self.resolved(path))
        return hashlib.sha256(repr((self.identity, files)).encode()).hexdigest()[:24] if files else ""

    def schemas(self) -> list[str]:
        """The files at its top are in a schema that has the connection's name."""
        with self.doing(f"open {self.name}"):
            found = {name: is_folder for name, is_folder in self.children("").items() if not is_hidden(name)}
        at_top = any(is_table_file(name) and not is_folder for name, is_folder in found.items())
        return sorted({*(name for name, is_folder in found.items() if is_folder), *[str(self.name)] * at_top})

    def tables(self, schema: str) -> dict[str, str]:
        if schema not in (schemas := self.schemas()):
            raise ConnectError(f"{self.name} has no schema {schema}.{suggestion(schema, schemas, listed='It has')}")
        with self.doing(f"list {schema} in {self.name}"):
            top = self.children("")
            found = {joined(schema, name): kind for name, kind in self.children(schema).items() if top.get(schema)}
        found |= {name: False for name, is_folder in top.items() if schema == self.name and not is_folder}
        names = {
            path: name if is_folder else name.removesuffix(".gz").rpartition(".")[0]
            for path, is_folder in found.items()
            if not is_hidden(name := PurePosixPath(path).name) and (is_folder or is_table_file(name))
        }
        stems = [stem.lower() for stem in names.values()]
        return {
            stem if stems.count(stem.lower()) == 1 else PurePosixPath(path).name: path
            for path, stem in sorted(names.items())
        }

    def resolved(self, path: str) -> str:
        """A table may also be given as schema.table."""
        schema, _, table = path.partition(".")
        if table and "/" not in path and not is_table_file(path) and schema in self.schemas():
            return self.tables(schema).get(table, path)
        return path


def _fits(name: str, pattern: list[str]) -> bool:
    if "**" in pattern:
        return any(fnmatchcase(name, "/".join(pattern).replace("**/", deep)) for deep in ("", "*/"))
    parts = name.split("/")
    return not pattern or (len(parts) == len(pattern) and all(map(fnmatchcase, parts, pattern)))


class Folder(Store):
    """A folder on this machine, or a mounted share."""

    kind, title = "folder", "Folder"
    example = "path: /data/exports"
    path = Text(required=True, doc="Give the folder. In the file, it may be relative to the workspace.")

    def local(self, path: str) -> Path:
        if not self.path:  # it stands for the whole machine
            return Path(path)
        root = self.full_path(self.path).resolve()
        if not (full := root / self.inside(path)).resolve().is_relative_to(root):
            raise ConnectError(f"{path} is a link that leaves the connection {self.name}.")
        return full

    def address(self, path: str) -> str:
        return self.local(path).resolve().as_posix()

    def info(self, path: str) -> File | None:
        return self._file(path) if self.local(path).is_file() else None

    def _file(self, path: str) -> File:
        try:
            found = self.local(path).stat()
        except (OSError, ConnectError) as error:
            return File(path, 0, 0, problem=getattr(error, "strerror", None) or str(error))
        problem = "" if stat.S_ISREG(found.st_mode) else "it is not an ordinary file"
        return File(path, found.st_size, found.st_mtime, f"{found.st_mtime_ns}:{found.st_ctime_ns}", problem)

    def children(self, folder: str) -> dict[str, bool]:
        return {child.name: child.is_dir() for child in self.local(folder).iterdir()} if self._has(folder) else {}

    def _has(self, folder: str) -> bool:
        if self.path and not (root := self.local("")).is_dir():
            raise ConnectError(f"The folder of the connection {self.name}, {root}, is not there.")
        return self.local(folder).is_dir()

    def walk(self, folder: str) -> Iterator[File]:
        if self._has(folder):
            with os.scandir(self.local(folder)) as found:
                entries = [(joined(folder, entry.name), entry.is_dir(follow_symlinks=False)) for entry in found]
            for path, is_folder in entries:
                yield from self.walk(path) if is_folder else [self._file(path)]

    def open(self, path: str) -> IO[bytes]:
        return self.local(path).open("rb")
