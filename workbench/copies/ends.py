"""The source and the target of a copy or a comparison."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import Any

from workbench.connections.registry import Connections, Place
from workbench.connections.stores import Store
from workbench.core.formats import SUFFIXES, suffix_of
from workbench.sources.connected import download, download_folder
from workbench.sources.options import ReadOptions
from workbench.sources.read import is_url, locate, read_with
from workbench.sources.table import Table


def end(given: Any, connections: Connections) -> Any:
    """A path as a `Place` on this machine, so that it is treated like any store's. Other things stay as they are."""
    if not isinstance(given := connections.place(given), str | os.PathLike) or is_url(path := locate(os.fspath(given))):
        return given
    return Place(connections, "", path.replace(os.sep, "/") + "/" * os.fspath(given).endswith(("/", os.sep)))


@contextmanager
def fetched(source: Any, connections: Connections) -> Iterator[Any]:
    """A URL as the file that it gives."""
    if isinstance(source, str):
        with download_folder() as (folder, _):
            yield end(download(source, folder), connections)
    else:
        yield source


def store_of(place: Any) -> Store | None:
    return place.connection if isinstance(place, Place) and isinstance(place.connection, Store) else None


def format_of(place: Place) -> str:
    """Empty for a name that says nothing of tables."""
    name = PurePosixPath(place.path).name.lower() * (not place.path.endswith("/"))
    suffix = suffix_of(name) if suffix_of(name) in SUFFIXES else ""
    return {".pq": ".parquet", ".ndjson": ".jsonl", ".tab": ".tsv"}.get(suffix, suffix) + ".gz" * bool(
        suffix and name.endswith(".gz")
    )


def table_at(place: Any, options: ReadOptions) -> Table:
    return read_with(place.path if isinstance(place, Place) and not place.name else place, options)


def label(given: Any) -> str:
    """A URL's query may hold a signature."""
    if isinstance(given, str):
        return given.partition("?")[0]
    return str(given) if isinstance(given, Place) else given.name if isinstance(given, Table) else "a data frame"
