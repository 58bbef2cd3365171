"""Runs queries on a Spark cluster, in a session of our own, whose settings are those that rules are written for."""

from __future__ import annotations

import atexit
import re
import threading
import warnings
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import accumulate
from typing import Any
from uuid import uuid4

import pyarrow as pa

from workbench.core import types
from workbench.core.errors import CancelledError, EngineError, SqlError, WorkbenchError
from workbench.core.jobs import checkpoint, interruptible, report_progress
from workbench.core.storage import InCluster, Storage
from workbench.core.types import Type
from workbench.engines import duck
from workbench.sparksql.for_spark import rendered
from workbench.sparksql.tree import Source, Sql, clause

MOST_MOVED_ROWS = 1_000_000
"""To or from the cluster."""
MOST_ROWS = 2**32
_SETTINGS = {
    "ansi.enabled": "false", "caseSensitive": "false", "timeType.enabled": "true", "timestampType": "TIMESTAMP_LTZ",
    "legacy.timeParserPolicy": "CORRECTED", "legacy.sizeOfNull": "true", "parser.escapedStringLiterals": "false",
    "decimalOperations.allowPrecisionLoss": "true", "groupByOrdinal": "true", "orderByOrdinal": "true",
    "files.ignoreCorruptFiles": "false", "files.ignoreMissingFiles": "false",
    "parquet.outputTimestampType": "TIMESTAMP_MICROS", "parquet.datetimeRebaseModeInWrite": "CORRECTED",
    # Or long expressions would fill the driver's memory with its parser's caches.
    "parser.manageParserCaches": "true", "parser.parserDfaCacheFlushRatio": "25",
    # Spark would put the cluster's environment variables in place of ${env:NAME}, even inside quotes.
    "variable.substitute": "false",
}  # fmt: skip
_TYPES = {
    "boolean": types.BOOLEAN, "byte": types.TINYINT, "short": types.SMALLINT, "integer": types.INT,
    "long": types.BIGINT, "float": types.FLOAT, "double": types.DOUBLE, "date": types.DATE, "binary": types.BINARY,
    "timestamp": types.TIMESTAMP_TZ, "timestamp_ntz": types.TIMESTAMP, "daytimeinterval": types.DURATION,
    "yearmonthinterval": types.MONTHS, "void": types.NULL, "time": types.TIME,
}  # fmt: skip
_LOST = re.compile(r"RETRIES_EXCEEDED|UNAVAILABLE|UNAUTHENTICATED|PERMISSION_DENIED|INVALID_HANDLE|NO_ACTIVE_SESSION")
# Rows travel as Arrow, and that setting is only switched off.
warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas|The SQL config '.*escapedStringLiterals")
_is_ours = ContextVar("is_ours", default=False)
_by_address: dict[str, Cluster] = {}
_by_session: weakref.WeakKeyDictionary[Any, Cluster] = weakref.WeakKeyDictionary()
_opening = threading.Lock()


def at_address(url: str) -> Cluster:
    """One for each address, until its connection is lost."""
    if not all(map(find_spec, ("pyspark", "grpc"))):
        raise EngineError("Spark needs an extra. In the workbench's folder, run: pip install '.[spark]'")
    from pyspark.sql.connect.session import SparkSession

    with _opening:
        if url not in _by_address or _by_address[url].is_lost:
            cluster = Cluster(url.partition("/;")[0], re.findall(r";token=([^;]+)", url))
            with cluster.explaining(EngineError):
                cluster.open(SparkSession(url))  # its builder would make it the default session of the user's own code
            _by_address[url] = cluster
        return _by_address[url]


def beside(session: Any) -> Cluster:
    """The cluster of a user's session, which is itself left alone."""
    with _opening:
        if session not in _by_session or _by_session[session].is_lost:
            cluster = Cluster("the Spark session", [])
            with cluster.explaining(EngineError):
                cluster.open(session.cloneSession() if hasattr(session, "cloneSession") else session.newSession())
            _by_session[session] = cluster
        return _by_session[session]


def type_of(kind: Any) -> Type:
    name = kind.typeName()
    if name == "decimal":
        return types.decimal(kind.precision, kind.scale)
    if name == "array":
        return types.array_of(type_of(kind.elementType))
    if name == "map":
        return Type("map", items=(type_of(kind.keyType), type_of(kind.valueType)))
    if name == "struct":
        return Type("struct", items=tuple(type_of(field.dataType) for field in kind), fields=tuple(kind.names))
    return _TYPES.get(name, types.STRING)


class Cluster:
    """It runs one query at a time, since the time zone is a setting of the session."""

    def __init__(self, name: str, secrets: list[str]) -> None:
        self.name, self._secrets, self.is_lost = name, secrets, False
        self._lock, self._timezone, self._unused = threading.RLock(), "", list[str]()
        self._uploads: weakref.WeakKeyDictionary[Storage, InCluster] = weakref.WeakKeyDictionary()

    def open(self, session: Any) -> None:
        from pyspark.logger import PySparkLogger

        self.session = session
        PySparkLogger.getLogger("SQLQueryContextLogger").addFilter(_is_the_users)
        if hasattr(session, "cloneSession"):
            from pyspark.sql.connect.client.retries import DefaultPolicy

            session.client.set_retry_policies([DefaultPolicy(max_retries=5, max_backoff=3_000)])  # not ten minutes
            session.registerProgressHandler(_progress)
            atexit.register(self._close)
        # Rows are numbered by the pieces that files are cut into, which must not change with the number of executors.
        pieces = session.conf.get("spark.sql.files.minPartitionNum", None) or "8"
        for key, value in (_SETTINGS | {"files.minPartitionNum": pieces}).items():
            session.conf.set(f"spark.sql.{key}", value)

    def _close(self) -> None:
        """It frees what the cluster holds for us. Left until Python has stopped its threads, closing would hang."""
        with suppress(Exception), closing(self.session.client) as client:
            if not self.is_lost:
                client.release_session()

    @contextmanager
    def explaining(self, kind: type[WorkbenchError] = SqlError) -> Iterator[None]:
        token = _is_ours.set(True)
        try:
            yield
        except WorkbenchError:
            raise
        except Exception as error:
            checkpoint()
            raise self._explained(error, kind) from None
        finally:
            _is_ours.reset(token)

    def _explained(self, error: Exception, kind: type[WorkbenchError]) -> WorkbenchError:
        text = str(getattr(error, "desc", "") or error)
        for secret in self._secrets:
            text = text.replace(secret, "***")
        first = text.strip().partition("\n")[0]
        if _LOST.search(text[:400]) or isinstance(error, ConnectionError):
            self.is_lost = True
            why = (
                "it refuses the token" if re.search("UNAUTHENTICATED|PERMISSION_DENIED", text) else "it does not answer"
            )
            return EngineError(f"The connection to {self.name} is lost, or could not be made: {why}.")
        if "OPERATION_CANCELED" in first:
            return CancelledError()
        message = re.sub(r"^(\([\w.]+\) )?(\[[\w.]+\] )?| SQLSTATE:.*", "", first)
        return kind(f"Spark says: {message[:400]}")

    @contextmanager
    def working(self, timezone: str = "UTC", kind: type[WorkbenchError] = SqlError) -> Iterator[Any]:
        """Gives the session. Whatever it raises becomes an error of ours."""
        while not self._lock.acquire(timeout=0.2):
            checkpoint()
        try:
            with self.explaining(kind), _tagged(self.session), _active(self.session):
                if timezone != self._timezone:
                    self.session.conf.set("spark.sql.session.timeZone", timezone)
                    self._timezone = timezone
                if len(self._unused) > 20:
                    while self._unused:
                        self.session.catalog.dropTempView(self._unused.pop())
                yield self.session
        finally:
            self._lock.release()

    def view_of(self, node: Source) -> str:
        if not isinstance(node.storage, InCluster):
            return self.uploaded(node.storage).view
        if node.storage.engine is not self:
            raise EngineError("These tables are on different engines. Read them all with the same one.")
        return node.storage.view

    @contextmanager
    def frame(self, query: Sql, timezone: str = "UTC") -> Iterator[Any]:
        """A query's rows, in the columns c0, c1, …"""
        text = rendered(query, self.view_of)
        with self.working(timezone) as session:
            found = session.sql(text)
            yield found.toDF(*(f"c{n}" for n in range(len(found.columns))))

    def fetch(self, query: Sql, timezone: str = "UTC") -> pa.Table:
        text = rendered(query, self.view_of)
        with self.working(timezone) as session:
            data = session.sql(text).toArrow()
        return pa.Table.from_arrays(list(map(_with_whole_days, data.columns)), data.column_names)

    def types_of(self, query: Sql) -> list[Type]:
        with self.frame(query) as found:
            return [type_of(field.dataType) for field in found.schema]

    def stored(self, frame: Any, held: Any = None) -> InCluster:
        """Its last column is the rows' numbers. The cluster keeps what was worked out for as long as it is `held`."""
        width = len(frame.columns) - 1
        frame.toDF(*(f"c{n}" for n in range(width)), "r").createTempView(view := f"workbench_{uuid4().hex}")
        stored = InCluster(self, view, tuple(type_of(field.dataType) for field in frame.schema)[:width], held)
        weakref.finalize(stored, self._unused.append, view)
        return stored

    def numbered(self, frame: Any) -> tuple[InCluster, int]:
        """The frame must give the same rows in the same pieces each time: it reads files, or has been worked out."""
        sizes = dict(frame.selectExpr("spark_partition_id() AS piece").groupBy("piece").count().collect())
        starts = [0, *accumulate(sizes.get(n, 0) for n in range(max(sizes, default=0) + 1))]
        if starts[-1] > MOST_ROWS:
            raise EngineError(f"It has {starts[-1]:,} rows, and {MOST_ROWS:,} is the limit. Check it in parts.")
        start = f"array({', '.join(f'{n}L' for n in starts)})[spark_partition_id()]"
        return self.stored(
            frame.selectExpr("*", f"{start} + (monotonically_increasing_id() & {2**33 - 1})"), frame
        ), starts[-1]

    def keep(self, query: Sql, timezone: str = "UTC") -> tuple[InCluster, int]:
        """Its rows are worked out once, stay with the executors, and are numbered in their order."""
        with self.frame(query, timezone) as found:
            return self.numbered(found.localCheckpoint())

    def keep_numbered(self, query: Sql, timezone: str = "UTC") -> InCluster:
        """The same, for a query whose last column numbers its rows already."""
        with self.frame(query, timezone) as found:
            return self.stored(worked_out := found.localCheckpoint(), worked_out)

    def uploaded(self, storage: Storage) -> InCluster:
        from pyspark.sql.pandas.types import from_arrow_schema

        if storage not in self._uploads:
            query = clause("{} LIMIT {}", duck.in_plain_types(storage), MOST_MOVED_ROWS + 1)
            if (data := duck.fetch(query)).num_rows > MOST_MOVED_ROWS:
                raise EngineError(
                    f"At most {MOST_MOVED_ROWS:,} rows are uploaded. Save the table as Parquet where the cluster can "
                    "read it, and give that path."
                )
            with self.working() as session:
                frame = session.createDataFrame(data, from_arrow_schema(data.schema, prefer_timestamp_ntz=True))
                self._uploads[storage] = self.stored(frame, frame)
        return self._uploads[storage]

    def adopted(self, frame: Any) -> tuple[InCluster, int]:
        """A user's frame is worked out once, under its own session's settings, and handed over through a view."""
        with self.working() as session:
            with _active(frame.sparkSession):
                held = frame.toDF(*(f"c{n}" for n in range(len(frame.columns)))).localCheckpoint()
            held.createGlobalTempView(name := f"workbench_{uuid4().hex}")
            try:
                stored, rows = self.numbered(session.table(f"global_temp.{name}"))
            finally:
                session.catalog.dropGlobalTempView(name)
            return InCluster(self, stored.view, stored.types, (stored, held)), rows


@contextmanager
def _tagged(session: Any) -> Iterator[None]:
    """Each piece of work has its own tag, or an interrupt that arrives late would stop the next."""
    session.addTag(tag := f"workbench-{uuid4().hex}")
    try:
        with interruptible(_Tag(session, tag)):
            yield
    finally:
        session.removeTag(tag)


@dataclass(frozen=True, eq=False)
class _Tag:
    session: Any
    name: str

    def interrupt(self) -> None:
        self.session.interruptTag(self.name)


@contextmanager
def _active(session: Any) -> Iterator[None]:
    """Spark Connect ties a checkpoint to the thread's active session, whichever one made it."""
    if not hasattr(session, "cloneSession"):
        yield
        return
    current = type(session)._active_session
    before, current.session = getattr(current, "session", None), session
    try:
        yield
    finally:
        current.session = before


def _is_the_users(_: object) -> bool:
    """PySpark would log pages of JSON for an error that we put into words."""
    return not _is_ours.get()


def _with_whole_days(cells: pa.ChunkedArray) -> Any:
    """As DuckDB would have an interval, since Arrow's nanoseconds end at 292 years."""
    if not pa.types.is_duration(cells.type):
        return cells
    parts = (None if size is None else divmod(size, types.DAYS.scale) for size in cells.cast(pa.int64()).to_pylist())
    return pa.array([part and (0, part[0], part[1] * 1_000) for part in parts], pa.month_day_nano_interval())


def _progress(stages: Any = None, **_: object) -> None:
    if total := sum(stage.num_tasks for stage in stages or ()):
        report_progress(sum(stage.num_completed_tasks for stage in stages) / total)
