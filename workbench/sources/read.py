"""`wb.read`: from a path, a pattern, a URL or a data frame to a table."""

import glob
import hashlib
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit
from uuid import uuid4
from weakref import WeakKeyDictionary

from workbench.core.errors import ReadError, suggestion
from workbench.core.readings import Reading
from workbench.core.storage import stamp_of
from workbench.engines import duck
from workbench.sources.folders import stacked
from workbench.sources.options import ReadOptions
from workbench.sources.propose import settle
from workbench.sources.table import Table
from workbench.sources.typed import read_frame, read_parquet

TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".psv")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
SUFFIXES = (*TEXT_SUFFIXES, *JSON_SUFFIXES, *WORKBOOK_SUFFIXES, ".parquet", ".pq")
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


def read(source: Any, **options: Any) -> Table:
    """Reads a file, a folder or glob of like files, a URL, or a pandas, Polars or Arrow table.

    The options are those of a `read:` block: `sheet`, `header_row`, `skip_footer`, `encoding`, `separator`,
    `date_format`, `decimal_mark`, `blanks`, and `columns`, which maps a name to its `type` and its own last three.
    """
    return read_with(source, ReadOptions.of(options))


def read_with(source: Any, options: ReadOptions) -> Table:
    if isinstance(source, Table):
        return _again(source, options)
    return settle(read_cells(source, options), options)


def read_cells(source: Any, options: ReadOptions) -> Table:
    """The first half of reading: the cells are there, but their text has no reading yet."""
    if not isinstance(source, str | os.PathLike):
        return read_frame(source)
    location = locate(os.fspath(source))
    stamp = source_stamp(location)
    try:
        table = _read_url(location, options) if is_url(location) else _read_files(location, options)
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
    return replace(read_with(table.origin.source, merged), name=table.name)


def readings_of(table: Table) -> dict[str, Reading]:
    """What is worth remembering for the next file. Text is only what was left when nothing else fitted."""
    known = [*table.origin.options.columns, *table.names]  # settings for a column that has gone are no mistake
    read = {c.name.lower(): c.reading for c in table.columns if c.reading and c.reading.type != "text"}
    read |= {name: replace(reading, date_format="") for name, reading in read.items() if reading.assumed}
    return {name.lower(): Reading() for name in known} | read


def is_url(location: str) -> bool:
    return bool(re.match(r"[a-zA-Z][\w+]+://", location))


def locate(source: str) -> str:
    """A URL as it is, and a path in full."""
    if source.startswith("file://"):
        from urllib.request import url2pathname

        source = url2pathname(urlsplit(source).path)
    if not source.strip() or "\0" in source:
        raise ReadError("Give the path of a file.")
    return source if is_url(source) else os.path.abspath(os.path.expanduser(source))  # noqa: PTH100, PTH111


def table_name(location: str) -> str:
    path = Path(unquote(urlsplit(location).path) if is_url(location) else location)
    stem = path.name.partition(".")[0]
    return re.sub(r"\W+", "_", stem if re.search(r"\w", stem) else path.parent.name).strip("_")[:60] or "table"


def _members(location: str) -> tuple[Path, list[Path]]:
    """The files of a folder or a pattern, and the folder that their names are given from."""
    path = Path(location)
    if path.is_dir():
        found = [file for file in path.rglob("*") if _suffix(file) in SUFFIXES]
    else:
        found = [Path(name) for name in glob.glob(location, recursive=True)]  # noqa: PTH207
        path = Path(os.path.commonpath([file.parent for file in found])) if found else path.parent
    # Left out: hidden files, Excel's lock files and Spark's markers.
    files = [
        f for f in found if f.is_file() and not any(p.startswith((".", "~$", "_")) for p in f.relative_to(path).parts)
    ]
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
    if files:
        return stacked(path.name, ((file.relative_to(folder), _read_file(file, options)) for file in files))
    if path.is_dir():
        raise ReadError(f"The folder {location} holds no CSV, Excel, JSON or Parquet file.")
    if path.exists():
        raise ReadError(f"{location} is not an ordinary file. Save the data to one first.")
    neighbours = [file.name for file in path.parent.iterdir()] if path.parent.is_dir() else []
    raise ReadError(f"There is no file {location}.{suggestion(path.name, neighbours[:5000])}")


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _read_file(path: Path, options: ReadOptions) -> Table:
    """By content first, since exports often carry the wrong ending."""
    with path.open("rb") as file:
        start = file.read(16)
    suffix = _suffix(path)
    if suffix in (".parquet", ".pq") or start.startswith(b"PAR1\x15"):
        return read_parquet(path)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")) or suffix in set(WORKBOOK_SUFFIXES) - {".xls"}:
        from workbench.sources.workbooks import read_workbook

        return read_workbook(path, options)
    for magic, what in _OTHER_FORMATS.items():
        if start.lstrip(b"\xef\xbb\xbf \r\n").lower().startswith(magic.lower()) or start.startswith(magic):
            raise ReadError(f"{path.name} is {what}, not a table. Save it as CSV, Excel, JSON or Parquet.")
    if suffix in JSON_SUFFIXES:
        from workbench.sources.json_files import read_json

        return read_json(path, options)
    from workbench.sources.delimited import read_delimited

    return read_delimited(path, options)


def _read_url(url: str, options: ReadOptions) -> Table:
    from http.client import HTTPException
    from urllib.request import urlopen

    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        raise ReadError(f"Cannot read {parts.scheme}:// addresses. Give a path, or an http or https URL.")
    path = (
        duck.scratch_folder() / uuid4().hex / (re.sub(r"[^\w.-]", "_", Path(parts.path).name).strip(".") or "download")
    )
    path.parent.mkdir()
    try:
        with urlopen(url, timeout=60) as reply, path.open("wb") as file:
            shutil.copyfileobj(reply, file)
            if reply.length:
                raise OSError("the download ended early")
    except (OSError, HTTPException, ValueError) as error:
        # Without the query, which may hold a signature.
        raise ReadError(
            f"Cannot fetch {parts.hostname}{parts.path}: {getattr(error, 'reason', None) or type(error).__name__}."
        ) from None
    table = _read_file(path, options)
    if getattr(table.storage, "path", None) != path:
        shutil.rmtree(path.parent)
    return table
