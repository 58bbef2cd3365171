"""Writes that a Spark cluster makes: a folder of Parquet files, or a table of its catalog. It verifies them too."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from workbench.core.atomic import Batch
from workbench.core.errors import SqlError, UnverifiedError, WorkbenchError, WriteError
from workbench.core.jobs import checkpoint, come_what_may
from workbench.core.verification import VERIFYING, Checking
from workbench.sources.cluster import literally, quoted
from workbench.sources.faithful import faithful
from workbench.sources.table import Table


@contextmanager
def _rows(table: Table) -> Iterator[Any]:
    query, names = table.as_values()
    with table.storage.engine.frame(query) as frame:
        yield frame.toDF(*names)


def _checksum(frame: Any) -> tuple[int, int]:
    """The number of rows, and a sum over their values that does not depend on their order."""
    kinds = [kind for _, kind in frame.dtypes]
    cells = (f"{f'string(c{n})' if '<' in kind else f'c{n}'}, isnull(c{n})" for n, kind in enumerate(kinds))
    total = f"coalesce(sum(CAST(xxhash64({', '.join(cells)}) AS DECIMAL(20, 0))), 0)"
    count, found = frame.toDF(*(f"c{n}" for n in range(len(kinds)))).selectExpr("count(*)", total).first()
    return count, int(found)


def _verify(table: Table, read_back: Callable[[Any], Any]) -> str:
    checkpoint("Verifying")
    with _rows(table) as frame:
        sent = _checksum(frame)
    try:
        with table.storage.engine.working() as session:
            if _checksum(read_back(session)) != sent or sent[0] != table.rows:
                raise UnverifiedError
    except SqlError:
        raise UnverifiedError("What was written cannot be read back.") from None
    return f"{sent[1] % 2**64:016x}"


def write_parquet(table: Table, staged: Path, checking: Checking = VERIFYING) -> str:
    """Into a folder that this machine sees too, so that it can be given its name in one move. Gives the checksum."""
    with _rows(table) as frame:
        frame.write.mode("overwrite").parquet(f"file:{staged}")
    if not (parts := sorted(staged.glob("*.parquet"))):
        raise WriteError(f"The cluster does not share the folder {staged.parent}. Write to a table of its catalog.")
    checking.rehearse(parts[0])
    files = f"file:{literally(str(staged))}/*.parquet"
    return _verify(table, lambda session: session.read.parquet(files)) if checking.verify else ""


def save_parquet(table: Table, target: Path) -> None:
    with Batch() as batch:
        with batch.staging(target, is_folder=True) as staged:
            write_parquet(faithful(table)[0], staged)
        batch.publish(final=True)


def check_mode(cluster: Any, name: str, mode: str) -> bool:
    """Whether the table is there."""
    with cluster.working(kind=WriteError) as session:
        is_there = bool(session.catalog.tableExists(quoted(name)))
    if is_there and mode == "create":
        raise WriteError(f"{name} is there already. Set the mode to replace, append or refill.")
    return is_there


class CatalogWrite:
    """The rows go to a table of their own first, which is verified and then takes the target's name or fills it."""

    def __init__(self, cluster: Any, name: str, mode: str) -> None:
        self._cluster, self.name, schema = cluster, name, name[: name.rfind(".") + 1]
        self._is_there = check_mode(cluster, name, mode)
        self._mode = mode if self._is_there else "create"
        self._target = quoted(name)
        self._staged, self._old = (quoted(f"{schema}workbench_staged_{uuid4().hex}") for _ in range(2))
        self._undo: list[str] = []

    def _run(self, statement: str) -> None:
        with self._cluster.working(kind=WriteError) as session:
            session.sql(statement)

    def stage(self, table: Table, checking: Checking) -> str:
        with _rows(table) as frame:
            if self._mode in ("append", "refill"):
                theirs = frame.sparkSession.table(self._target).dtypes
                if odd := {(n.lower(), kind) for n, kind in theirs} ^ {(n.lower(), kind) for n, kind in frame.dtypes}:
                    raise WriteError(f"{self.name} has other columns or types, in {', '.join(sorted(dict(odd)))}.")
            frame.write.saveAsTable(self._staged)
        if checking.damage:
            self._run(f"INSERT INTO {self._staged} SELECT * FROM {self._staged} LIMIT 1")
        return _verify(table, lambda session: session.table(self._staged)) if checking.verify else ""

    def publish(self) -> bool:
        """Whether it can no longer be taken back."""
        if self._mode in ("append", "refill"):
            way = "INTO" if self._mode == "append" else "OVERWRITE"
            self._run(f"INSERT {way} {self._target} BY NAME SELECT * FROM {self._staged}")
            return True
        for old, new in [(self._target, self._old)] * self._is_there + [(self._staged, self._target)]:
            self._run(f"ALTER TABLE {old} RENAME TO {new}")
            self._undo.insert(0, f"ALTER TABLE {new} RENAME TO {old}")
        return False

    def __enter__(self) -> CatalogWrite:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        """If the old table cannot be put back, it is not dropped either."""
        drops = [f"DROP TABLE IF EXISTS {name}" for name in (self._staged, self._old)]
        with suppress(WorkbenchError):
            for statement in (self._undo if failure else []) + drops if not self._cluster.is_lost else ():
                come_what_may(partial(self._run, statement))
