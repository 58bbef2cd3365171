"""Saves a table in the format that the file's name asks for."""

import re
from collections.abc import Iterable
from pathlib import Path

from workbench.core.atomic import replacing
from workbench.core.errors import WriteError
from workbench.core.table import Note
from workbench.core.verification import VERIFYING, Checking
from workbench.core.words import listing
from workbench.engines import spool
from workbench.sources.faithful import faithful
from workbench.sources.table import Table
from workbench.targets.delimited import write_csv

FORMATS = (".csv", ".parquet", ".xlsx")


def check_target(path: Path, inputs: Iterable[Path] = (), formats: tuple[str, ...] = FORMATS) -> None:
    if path.suffix.lower() not in formats:
        raise WriteError(f"Cannot tell which format {path.name} is to be. End its name with {listing(formats, 'or')}.")
    if path.is_dir() and not _is_of_a_cluster(path):
        raise WriteError(f"{path} is a folder. Give the name of a file.")
    if path.exists() and any(
        source.exists() and (path.samefile(source) or path.samefile(source.parent)) for source in inputs
    ):
        raise WriteError(f"{path.name} is one of the inputs, and would be overwritten. Save under another name.")


def _is_of_a_cluster(folder: Path) -> bool:
    """Whether it holds just what Spark writes for one table."""
    names = [file.name for file in folder.iterdir()]
    return "_SUCCESS" in names and all(re.fullmatch(r"\.?(_SUCCESS|part-.*\.parquet)(\.crc)?", name) for name in names)


def save(table: Table, path: Path, *, exact: bool = False) -> list[Note]:
    """Gives notes on whatever had to be written differently."""
    check_target(path)
    table, notes = (table, []) if path.suffix.lower() == ".csv" else faithful(table)
    with replacing(path) as staged:
        return [*notes, *write(table, staged, path.suffix, exact=exact)]


def write(
    table: Table, path: Path, suffix: str, checking: Checking | None = None, *, exact: bool = False
) -> list[Note]:
    """Writes and verifies a file that is yet to get its name. A workbook's cells are read back only if asked."""
    if suffix.lower() == ".csv":
        return write_csv(table, path, checking or VERIFYING, exact=exact)
    if suffix.lower() == ".xlsx":
        from workbench.targets.excel import write_workbook

        return write_workbook(table.pieces("Writing"), path, checking)
    storage, names = table.here().stored_as_values()
    spool.write_stored(storage, table.rows, path, checking or VERIFYING, names)
    return []
