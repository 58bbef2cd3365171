"""The hidden sheet of an exported workbook, by which its rows are known again and its edited cells are found.

It holds no cell's value, only checksums: of each row in its table, and of each cell as it went out.
"""

from __future__ import annotations

import base64
import json
import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from workbench.core.storage import Numbers
from workbench.sources.anchors import ANCHOR
from workbench.targets.excel_cells import Cell

FORMAT = 1
_PIECE = 30_000
_LINE_END = re.compile("\r\n?|\n\r")


@dataclass(frozen=True)
class Export:
    table: str
    names: list[str]
    """The table's columns."""
    headers: list[str]
    """What the workbook calls them."""
    anchored_by: list[str]
    key: list[str]
    id: str
    format: int = FORMAT

    def cells(self) -> list[str]:
        return _in_cells(json.dumps(asdict(self)).encode())

    @classmethod
    def of(cls, cells: Sequence[str]) -> Export:
        return cls(**json.loads(base64.b64decode("".join(cells))))


def as_compared(cell: Cell) -> str:
    """The same for a cell as it went out and as a spreadsheet saves it untouched."""
    if isinstance(cell, str):
        return "'" + _LINE_END.sub("\n", cell) if cell else ""  # the text 1.5 is not the number
    return "" if cell is None else f"{cell:.15g}"


def checksums(cells: Iterable[Cell]) -> Numbers:
    """Of 24 bits, so one edit in 16 million goes unseen."""
    return np.array([zlib.crc32(as_compared(cell).encode()) for cell in cells], np.uint32) & 0xFFFFFF


def _in_cells(data: bytes) -> list[str]:
    text = base64.b64encode(data).decode()
    return [text[start : start + _PIECE] for start in range(0, len(text), _PIECE)]


def packed(rows: Numbers, anchors: Numbers, columns: Sequence[list[Cell]]) -> list[str]:
    """One row of the sheet, for some rows of the table. Column by column, so that repeats compress."""
    sums = np.array([checksums(cells) for cells in columns], "<u4").reshape(-1, 1).view(np.uint8)[:, :3]
    return _in_cells(sums.tobytes() + rows.astype("<u4").tobytes() + anchors.tobytes())


def unpacked(lines: Iterable[Sequence[str]], width: int) -> tuple[Numbers, Numbers, Numbers]:
    """The rows' numbers, their anchors, and for each column its cells' checksums."""
    rows, anchors, sums = [np.zeros(0, "<u4")], [np.zeros(0, ANCHOR)], [np.zeros((width, 0), "<u4")]
    for cells in lines:
        data = base64.b64decode("".join(cells))
        size, rest = divmod(len(data), 3 * width + 4 + ANCHOR.itemsize)
        if rest:
            raise ValueError("a part is missing")
        short = np.frombuffer(data, np.uint8, 3 * width * size).reshape(-1, 3)
        sums.append(np.pad(short, ((0, 0), (0, 1))).view("<u4").reshape(width, size))
        rows.append(np.frombuffer(data, "<u4", size, 3 * width * size))
        anchors.append(np.frombuffer(data, ANCHOR, size, (3 * width + 4) * size))
    return np.concatenate(rows).astype(np.int64), np.concatenate(anchors), np.concatenate(sums, axis=1)
