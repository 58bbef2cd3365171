"""The sizes past which a file is refused. They are far above real use, and docs/files.md lists them."""

from workbench.core.errors import ReadError

COLUMNS = 5_000
CELL_BYTES = 10_000_000
ROW_BYTES = 64_000_000
UNPACKED_WORKBOOK_BYTES = 4_000_000_000
SHEET_CELLS = 200_000_000
UNPACKED_ARCHIVE_BYTES = 100_000_000_000
ARCHIVE_RATIO = 500
"""How many times its own size an archive may unpack to, once that is more than 200 MB."""
JSON_BYTES = 1_000_000_000
JSON_DEPTH = 50


def too_many_columns(count: int, name: str) -> None:
    if count > COLUMNS:
        raise ReadError(
            f"{name} has {count:,} columns, and the limit is {COLUMNS:,}. Check its separator, or split it."
        )
