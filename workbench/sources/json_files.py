"""JSON and JSON Lines. Numbers keep their digits, nested objects become columns such as address.city."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from workbench.core.errors import ReadError
from workbench.core.jobs import checkpoint
from workbench.core.table import Note
from workbench.core.words import listing
from workbench.sources import limits
from workbench.sources.grid import Block, Grid, text_column
from workbench.sources.options import ReadOptions
from workbench.sources.table import Table
from workbench.sources.text_files import detect_encoding, utf8_pieces

_BLOCK_ROWS = 20_000


class _Digits(str):
    """A number, as it was written."""


class _Object(list[tuple[str, Any]]):
    """Pairs, so that a repeated key is not lost."""


class _Broken(str):
    """A line that is not JSON."""


_DECODER = json.JSONDecoder(
    parse_float=_Digits, parse_int=_Digits, parse_constant=_Digits, object_pairs_hook=_Object, strict=False
)


def read_json(path: Path, options: ReadOptions) -> Table:
    encoding, data = options.encoding or detect_encoding(path), bytearray()
    for piece in utf8_pieces(path, encoding):
        data += piece
        if max(len(data), path.stat().st_size) > limits.JSON_BYTES:
            raise ReadError(
                f"{path.name} is over {limits.JSON_BYTES // 10**9} GB, the limit for JSON. Split it into "
                "several files and read their folder."
            )
    grid = Grid(path.name, options, "record", {"encoding": encoding})
    try:
        return _table(grid, _records(data.decode(), grid, by_lines=bool({".jsonl", ".ndjson"} & set(path.suffixes))))
    except RecursionError:
        raise _too_deep(grid) from None


def _too_deep(grid: Grid) -> ReadError:
    return ReadError(f"{grid.name} is nested more than {limits.JSON_DEPTH} levels deep, which is the limit.")


def _records(text: str, grid: Grid, *, by_lines: bool) -> Iterable[tuple[int, Any]]:
    if not text.strip():
        raise ReadError(f"{grid.name} is empty: it has no records.")
    if not by_lines:
        try:
            return enumerate(_rows_of(_DECODER.decode(text), grid), start=1)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data" or "\n" in text[: error.pos].strip():
                raise ReadError(f"{grid.name}, line {error.lineno}: this is not valid JSON ({error.msg}).") from None
    grid.place = "line"
    lines = enumerate(re.finditer(r"([^\r\n]*)(?:\r\n?|\n|\Z)", text), start=1)
    return ((number, _line(line[1])) for number, line in lines if line[1].strip())


def _line(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError:
        return _Broken(text)


def _rows_of(document: Any, grid: Grid) -> list[Any]:
    """An array is the rows. So is the one array of objects in an envelope such as {"data": [...]}."""
    if not isinstance(document, _Object):
        return document if isinstance(document, list) else [document]
    arrays = {key: value for key, value in document if type(value) is list and value and isinstance(value[0], _Object)}
    wanted = grid.options.sheet or (next(iter(arrays)) if len(arrays) == 1 else "")
    if not arrays and not wanted:
        return [document]
    if wanted not in arrays:
        raise ReadError(f"{grid.name} holds the tables {listing(list(arrays))}. Set sheet to the one to read.")
    grid.found |= {"sheet": wanted, "sheets": list(arrays)}
    if others := [key for key, _ in document if key != wanted]:
        grid.notes.append(Note("sheet", f"Read the records under {wanted}, and left out {listing(others)}."))
    return arrays[wanted]


def _written(value: Any, grid: Grid, depth: int) -> str:
    if depth > limits.JSON_DEPTH:
        raise _too_deep(grid)
    if isinstance(value, _Object):
        return "{" + ",".join(f"{_written(k, grid, 0)}:{_written(v, grid, depth + 1)}" for k, v in value) + "}"
    if isinstance(value, list):
        return "[" + ",".join(_written(item, grid, depth + 1) for item in value) + "]"
    return value if isinstance(value, _Digits) else json.dumps(value, ensure_ascii=False)


def _flatten(pairs: _Object, cells: dict[str, str | None], grid: Grid, prefix: str = "", depth: int = 1) -> None:
    if depth > limits.JSON_DEPTH:
        raise _too_deep(grid)
    for key, value in pairs:
        name = prefix + key
        if isinstance(value, _Object) and value:
            _flatten(value, cells, grid, name + ".", depth + 1)
            continue
        while name in cells:
            name += " "  # the header's own rule then renames it, with a note
        cells[name] = value if value is None or isinstance(value, str) else _written(value, grid, depth)


def _table(grid: Grid, records: Iterable[tuple[int, Any]]) -> Table:
    records, names = iter(records), dict[str, None]()
    batches: list[tuple[dict[str, pa.Array], Block]] = []
    while batch := list(islice(records, _BLOCK_ROWS)):
        checkpoint()
        rows: list[dict[str, str | None]] = []
        for line, record in batch:
            rows.append({})
            if isinstance(record, _Broken):
                grid.faults["bad_json"].append(line)
            else:
                _flatten(record if isinstance(record, _Object) else _Object([("value", record)]), rows[-1], grid)
        keys = dict.fromkeys(key for row in rows for key in row)
        limits.too_many_columns(len(names := names | keys), grid.name)
        extra = text_column([record if isinstance(record, _Broken) else None for _, record in batch])
        columns = {key: text_column([row.get(key) for row in rows]) for key in keys}
        batches.append((columns, Block([], np.array([line for line, _ in batch]), extra)))
    if not names:
        raise ReadError(f"{grid.name} holds no records with named values. Check that it is JSON, with objects in it.")
    # {"address": null} beside {"address": {...}} is a blank address, not a column of its own.
    parents = {name[: dot.start()] for name in names for dot in re.finditer(r"\.", name)}
    grid.header = [
        name
        for name in names
        if name not in parents
        or any(name in found and found[name].null_count < len(found[name]) for found, _ in batches)
    ]

    def blocks() -> Iterator[Block]:
        for columns, block in batches:
            block.columns = [columns.get(name, pa.nulls(len(block.lines), pa.string())) for name in grid.header]
            grid.blank_rows += block.lines.tolist()
            yield block

    return grid.table(len(grid.header), blocks())
