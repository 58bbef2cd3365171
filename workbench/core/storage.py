"""Where a table's cells lie. Stored columns are known by position, so no user's name reaches a query."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar
from weakref import WeakValueDictionary

import numpy as np
import pyarrow as pa

from workbench.core.errors import ReadError

Numbers = np.ndarray[Any, Any]
_counted: WeakValueDictionary[int, Numbers] = WeakValueDictionary()


def stamp_of(path: Path) -> str:
    """Changes whenever the file does. Empty if there is no such file."""
    try:
        found = path.stat()
    except OSError:
        return ""
    return f"{found.st_size}:{found.st_mtime_ns}"


@dataclass(frozen=True)
class ParquetFile:
    path: Path
    width: int
    stamp: str
    engine: ClassVar[Any] = None

    def check_unchanged(self) -> None:
        if stamp_of(self.path) != self.stamp:
            raise ReadError(f"{self.path.name} has changed or gone since it was read. Read it again.")


@dataclass(frozen=True, eq=False)
class InMemory:
    """Arrow data whose columns are `c0`, `c1`, ... and then `r`, the row's number."""

    data: pa.Table
    engine: ClassVar[Any] = None

    @property
    def width(self) -> int:
        return int(self.data.num_columns) - 1

    @classmethod
    def of(cls, data: pa.Table) -> InMemory:
        renamed = data.rename_columns([f"c{n}" for n in range(data.num_columns)])
        return cls(renamed.append_column("r", arrow_numbers(_counting(data.num_rows))))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        # Given a pyarrow table itself, DuckDB imports pandas, which doubles the time of a small check.
        return self.data.__arrow_c_stream__(requested_schema)

    def __arrow_c_schema__(self) -> object:
        return self.data.schema.__arrow_c_schema__()


@dataclass(frozen=True, eq=False)
class Derived:
    """Rows that are worked out from other storages', in their order, each time that they are read."""

    query: Any
    """It gives the columns `c0`, `c1`, ... and `r`."""
    width: int
    depth: int
    engine: Any = None
    """The cluster, if that is where the other's rows are."""
    sides: tuple[Storage, Storage] | None = None
    """If it only puts the columns of these side by side. Either is quicker to read alone."""


@dataclass(frozen=True, eq=False)
class InCluster:
    """A view in a Spark cluster, of the columns `c0`, `c1`, ... and `r`. Its rows come in no particular order."""

    engine: Any
    view: str
    types: tuple[Any, ...]
    held: Any = None

    @property
    def width(self) -> int:
        return len(self.types)


Storage = ParquetFile | InMemory | Derived | InCluster


def _counting(rows: int) -> Numbers:
    """Tables that go row for row share their numbers, which are 80 MB for 10 million."""
    if (numbers := _counted.get(rows)) is None:
        numbers = _counted[rows] = np.arange(rows, dtype=np.int64)
    return numbers


def numbers_of(column: pa.Array | pa.ChunkedArray) -> Numbers:
    """Integers without nulls. Arrow's own `to_numpy` would import pandas."""
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    return np.from_dlpack(array) if len(array) else np.zeros(0, np.int64)


def arrow_numbers(numbers: np.ndarray[Any, Any]) -> pa.Array:
    """Like `pa.array`, which would import pandas."""
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, pa.py_buffer(numbers)])
