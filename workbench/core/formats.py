"""The endings by which files of tables are known."""

from pathlib import PurePath

TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".psv")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
SUFFIXES = (*TEXT_SUFFIXES, *JSON_SUFFIXES, *WORKBOOK_SUFFIXES, *PARQUET_SUFFIXES)
DELTA_LOG = "_delta_log"


def suffix_of(name: str | PurePath) -> str:
    return PurePath(str(name).lower().removesuffix(".gz")).suffix


def is_table_file(name: str | PurePath) -> bool:
    return suffix_of(name) in SUFFIXES


def is_hidden(name: str | PurePath) -> bool:
    """Hidden files, Excel's lock files and Spark's markers, and whatever is in such a folder."""
    return any(part.startswith((".", "~$", "_")) for part in PurePath(name).parts)
