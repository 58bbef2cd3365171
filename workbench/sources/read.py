"""`wb.read`: from a path, a pattern, a URL or a data frame to a table."""

import glob
import hashlib
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit
from weakref import WeakKeyDictionary

from workbench.connections.registry import Connections, Place, default_folder
from workbench.core.errors import ReadError, suggestion
from workbench.core.formats import (
    DELTA_LOG,
    JSON_SUFFIXES,
    PARQUET_SUFFIXES,
    WORKBOOK_SUFFIXES,
    is_hidden,
    is_table_file,
    suffix_of,
)
from workbench.core.readings import Reading
from workbench.core.storage import stamp_of
from workbench.sources.folders import stacked
from workbench.sources.options import ReadOptions
from workbench.sources.propose import settle
from workbench.sources.table import Table
from workbench.sources.typed import read_frame, read_parquet

_OTHER_FORMATS = {
    b"%PDF": "a PDF",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"SQLite": "a database",
    b"<?xml": "XML",
    b"<!DOCTYPE": "a web page",
    b"<html": "a web page",
    b"<table": "a web page",
}

_read_otherwise: WeakKeyDictionary[Table, dict[str, Table]] = WeakKeyDictionary()


def read(source: Any, *, engine: Any = None, **options: Any) -> Table:
    """Reads a file, a folder or glob of like files, a URL, a place in a connection, or a pandas, Polars or Arrow table.

    The options are those of a `read:` block: `sheet`, `header_row`, `skip_footer`, `encoding`, `separator`,
    `date_format`, `decimal_mark`, `blanks`, and `columns`, which maps a name to its `type` and its own last three.

    With an `engine` (a Spark Connect URL, a SparkSession, or a connection's name) the table is in that cluster.
    """
    return reader(engine, [source])(source, ReadOptions.of(options))


def reader(engine: Any, sources: Iterable[Any], connections: Connections | None = None) -> Callable[..., Table]:
    """What reads these on the engine. If none is given, that is the cluster in which any of them is."""
    from workbench.sources.cluster import is_frame, read_in

    given = list(sources)
    engine = engine or next(
        (one.storage.engine for one in given if isinstance(one, Table) and one.storage.engine), None
    )
    engine = engine or next((one.sparkSession for one in given if is_frame(one)), None)
    cluster = (connections or Connections(default_folder())).engine(engine)

    def opened(source: Any, options: ReadOptions | None = None) -> Table:
        options = options or ReadOptions()
        return read_in(cluster, source, options) if cluster else read_with(source, options)

    return opened


def read_with(source: Any, options: ReadOptions) -> Table:
    if isinstance(source, Table):
        return _again(source, options)
    return settle(read_cells(source, options), options)


def read_cells(source: Any, options: ReadOptions) -> Table:
    """The first half of reading: the cells are there, but their text has no reading yet."""
    if not isinstance(source := Connections(default_folder()).place(source), str | os.PathLike | Place):
        return read_frame(source)
    location = str(source) if isinstance(source, Place) else locate(os.fspath(source))
    stamp = source_stamp(location)
    try:
        if is_url(location):
            return _read_elsewhere(source if isinstance(source, Place) else location, options)
        table = _read_files(location, options)
    except OSError as error:
        raise ReadError(f"Cannot read {error.filename or location}: {error.strerror or error}.") from None
    if source_stamp(location) != stamp:
        raise ReadError(f"{location} changed while it was being read. Wait until it is complete, and read it again.")
    return replace(table, name=table_name(location), origin=replace(table.origin, source=location, stamp=stamp))


def _again(table: Table, options: ReadOptions) -> Table:
    merged = table.origin.options.updated(options)
    if merged == table.origin.options:
        return table
    if merged.layout == table.origin.options.layout:
        # The same table again, so that what has been worked out on it is not lost.
        known = _read_otherwise.setdefault(table, {})
        if (key := repr(merged)) not in known:
            known[key] = settle(table, merged, readings_of(table))
        return known[key]
    if not table.origin.source:
        raise ReadError(f"{table.name} did not come from a file, so it has no sheet, header row or separator to set.")
    return replace(read_with(table.origin.place or table.origin.source, merged), name=table.name)


def readings_of(table: Table) -> dict[str, Reading]:
    """What is worth remembering for the next file. Text is only what was left when nothing else fitted."""
    known = [*table.origin.options.columns, *table.names]  # settings for a column that has gone are no mistake
    read = {c.name.lower(): c.reading for c in table.columns if c.reading and c.reading.type != "text"}
    read |= {name: replace(reading, date_format="") for name, reading in read.items() if reading.assumed}
    return {name.lower(): Reading() for name in known} | read


def is_url(location: str) -> bool:
    return bool(re.match(r"[a-zA-Z][\w+-]+://", location))


def locate(source: str) -> str:
    """A URL as it is, and a path in full."""
    if source.startswith("file://"):
        from urllib.request import url2pathname

        source = url2pathname(urlsplit(source).path)
    if not source.strip() or "\0" in source:
        raise ReadError("Give the path of a file.")
    return source if is_url(source) else os.path.abspath(os.path.expanduser(source))  # noqa: PTH100, PTH111


def table_name(location: str) -> str:
    if is_url(location) and not location.startswith("http") and not is_table_file(location):
        location = location.partition("://")[2].replace(".", "/")  # as in warehouse://sales.orders
    path = Path(unquote(urlsplit(location).path) if location.startswith(("http://", "https://")) else location)
    stem = path.name.partition(".")[0]
    return re.sub(r"\W+", "_", stem if re.search(r"\w", stem) else path.parent.name).strip("_")[:60] or "table"


def _members(location: str) -> tuple[Path, list[Path]]:
    """The files of a folder or a pattern, and the folder that their names are given from."""
    path = Path(location)
    if path.is_dir():
        found = [file for file in path.rglob("*") if is_table_file(file) or file.name == DELTA_LOG]
    else:
        found = [Path(name) for name in glob.glob(location, recursive=True)]  # noqa: PTH207
        path = Path(os.path.commonpath([file.parent for file in found])) if found else path.parent
    if logs := [file for file in found if file.name == DELTA_LOG]:  # its data files include those that were deleted
        return logs[0], sorted(file for file in logs[0].iterdir() if file.is_file())
    files = [file for file in found if file.is_file() and not is_hidden(file.relative_to(path))]
    return path, sorted(
        files, key=lambda file: [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", str(file))]
    )


def source_files(location: str) -> list[Path]:
    if not location or is_url(location):
        return []
    return [Path(location)] if os.path.isfile(location) else _members(location)[1]  # noqa: PTH113


def source_stamp(location: str) -> str:
    """Changes whenever the source does. Empty if there is nothing there, or no way to tell."""
    stamps = [f"{file}:{stamp_of(file)}" for file in source_files(location)]
    return hashlib.sha256("\n".join(stamps).encode(errors="replace")).hexdigest()[:24] if stamps else ""


def _read_files(location: str, options: ReadOptions) -> Table:
    path = Path(location)
    if path.is_file():
        return _read_file(path, options)
    folder, files = _members(location)
    if folder.name == DELTA_LOG:
        if folder.parent != path:
            raise ReadError(f"{location} holds the Delta table {folder.parent}. Read that folder by itself.")
        return _read_delta(path)
    if files:
        return stacked(path.name, ((file.relative_to(folder), _read_file(file, options)) for file in files))
    if path.is_dir():
        raise ReadError(f"The folder {location} holds no CSV, Excel, JSON or Parquet file.")
    if path.exists():
        raise ReadError(f"{location} is not an ordinary file. Save the data to one first.")
    neighbours = [file.name for file in path.parent.iterdir()] if path.parent.is_dir() else []
    raise ReadError(f"There is no file {location}.{suggestion(path.name, neighbours[:5000])}")


def _read_file(path: Path, options: ReadOptions) -> Table:
    """By content first, since exports often carry the wrong ending."""
    with path.open("rb") as file:
        start = file.read(16)
    suffix = suffix_of(path)
    if suffix in PARQUET_SUFFIXES or start.startswith(b"PAR1\x15"):
        return read_parquet(path)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")) or suffix in set(WORKBOOK_SUFFIXES) - {".xls"}:
        from workbench.sources.workbooks import read_workbook

        return read_workbook(path, options)
    for magic, what in _OTHER_FORMATS.items():
        if start.lstrip(b"\xef\xbb\xbf \r\n").lower().startswith(magic.lower()) or start.startswith(magic):
            remedy = "Set up a connection to it." if what == "a database" else "Save it as CSV, Excel, JSON or Parquet."
            raise ReadError(f"{path.name} is {what}, not a table. {remedy}")
    if suffix in JSON_SUFFIXES:
        from workbench.sources.json_files import read_json

        return read_json(path, options)
    from workbench.sources.delimited import read_delimited

    return read_delimited(path, options)


def _read_elsewhere(source: Place | str, options: ReadOptions) -> Table:
    from workbench.sources import connected

    if isinstance(source, Place) and source.connection.kind == "spark":
        from workbench.sources.cluster import from_catalog

        table = from_catalog(source.connection.cluster, source.path)  # type: ignore[attr-defined]
        return replace(
            table, origin=replace(table.origin, source=str(source), place=source, inputs=table.origin.sources)
        )
    read_files = partial(_read_files, options=options)
    if isinstance(source, Place):
        table = connected.read_place(source, read_files)
        return table if "columns" in table.origin.found else replace(table, name=table_name(f"/{source.path}"))
    with connected.download_folder() as (folder, keep_for):
        keep_for(table := read_files(str(connected.download(source, folder))))
    return replace(table, name=table_name(source), origin=replace(table.origin, source=source))


def _read_delta(folder: Path) -> Table:
    from workbench.connections.stores import Folder
    from workbench.sources.connected import read_delta

    return read_delta(Folder(name=folder.name), folder.as_posix())
