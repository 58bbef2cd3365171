"""Tables in a Spark cluster: its catalog's, its files, a user's frames, and small ones that are uploaded."""

from __future__ import annotations

import json
import os
import re
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.core.errors import EngineError, ReadError
from workbench.core.formats import DELTA_LOG, PARQUET_SUFFIXES, is_table_file, suffix_of
from workbench.core.storage import InCluster
from workbench.core.table import UNREADABLE, Column, distinct_names
from workbench.sources.options import ReadOptions
from workbench.sources.propose import with_unreadable
from workbench.sources.read import locate, read_with, source_files, table_name
from workbench.sources.table import Origin, Table
from workbench.sparksql.for_spark import rendered
from workbench.sparksql.tree import backticked, literal

if TYPE_CHECKING:
    from workbench.engines.spark import Cluster

CATALOG = "catalog://"
"""Before a table's name, it stands for the catalog of whichever cluster does the work."""
CLUSTER_PATH = re.compile(r"(?i)(s3a|abfss?|wasbs?|gs|hdfs|dbfs|viewfs):/|/Volumes/")


def is_frame(given: object) -> bool:
    return type(given).__module__.startswith("pyspark.") and hasattr(given, "sparkSession")


def read_in(cluster: Cluster, given: Any, options: ReadOptions) -> Table:
    """What the cluster can open, it reads by itself. Anything else is read here, and uploaded."""
    if is_frame(given):
        return read_with(_table("frame", given.columns, *cluster.adopted(given)), options)
    text = os.fspath(given).strip() if isinstance(given, str | os.PathLike) else ""
    if text.startswith(CATALOG) or (isinstance(given, str) and _is_table_name(text)):
        return read_with(from_catalog(cluster, text.removeprefix(CATALOG)), options)
    if text and (found := from_files(cluster, text)):
        return read_with(found, options)
    return uploaded(cluster, read_with(given, options))


def uploaded(cluster: Cluster, table: Table) -> Table:
    return table if table.storage.engine else replace(table, storage=cluster.uploaded(table.storage))


def _is_table_name(text: str) -> bool:
    return bool(re.fullmatch(r"\w+(\.\w+){0,2}", text)) and not (Path(text).exists() or is_table_file(text))


def quoted(name: str) -> str:
    """A table's name, with its schema, as Spark takes it."""
    return ".".join(map(backticked, name.split(".")))


def literally(path: str) -> str:
    """Spark takes a path for a pattern."""
    return re.sub(r"[\[\]{}*?]", r"\\\g<0>", path)


def catalog_address(cluster: Cluster, name: str) -> str:
    """The same however much of its name is given."""
    with cluster.working() as session:
        whole = [session.catalog.currentCatalog(), session.catalog.currentDatabase()][: 2 - name.count(".")]
    return CATALOG + ".".join([*whole, name]).lower()


def from_catalog(cluster: Cluster, name: str) -> Table:
    with cluster.working(kind=ReadError) as session:
        frame = session.table(quoted(name))
        is_of_files = session.catalog.getTable(quoted(name)).tableType in ("MANAGED", "EXTERNAL") and frame.inputFiles()
        return _opened(cluster, name, frame if is_of_files else frame.localCheckpoint(), catalog_address(cluster, name))


def from_files(cluster: Cluster, text: str) -> Table | None:
    is_theirs = bool(CLUSTER_PATH.match(text))
    path = text if is_theirs else locate(text)
    files = [] if is_theirs else source_files(path)
    is_delta = any(file.parent.name == DELTA_LOG for file in files)
    if not is_delta and (("://" in path and not is_theirs) or any(suffix_of(f) not in PARQUET_SUFFIXES for f in files)):
        return None
    address = "file:" * bool(files) + (literally(path) if Path(path).exists() else path)
    try:
        with cluster.working(kind=ReadError) as session:
            logs = session.read.format("binaryFile")
            kind = (
                "delta"
                if is_delta or (not files and _can_open(logs, f"{path.rstrip('/')}/{DELTA_LOG}/*"))
                else "parquet"
            )
            frame = session.read.format(kind).option("mergeSchema", "true").load(address)
            frame = _delta_as_parquet(session, path) if is_delta and _lacks_delta(frame) else frame
            return _opened(cluster, table_name(path), frame, path)
    except EngineError:
        raise
    except ReadError:
        if not files:
            raise
        return None  # the cluster is elsewhere, or lacks the format


def _lacks_delta(frame: Any) -> bool:
    from pyspark.errors import PySparkException

    try:
        return not frame.schema
    except PySparkException as error:
        if "DATA_SOURCE_NOT_FOUND" not in str(error):
            raise
        return True


def _delta_as_parquet(session: Any, path: str) -> Any:
    """For a cluster without Delta Lake: the log is read here, and the files that it names are read there."""
    from pyspark.sql.types import StructType

    if not find_spec("deltalake"):
        raise ReadError("The cluster cannot read Delta tables.")
    from deltalake import DeltaTable

    log = DeltaTable(path)
    if log.protocol().min_reader_version > 1 and log.protocol().reader_features != ["timestampNtz"]:
        raise ReadError("Its files do not hold its rows as they are.")  # deleted rows, or renamed columns
    reader = session.read.schema(StructType.fromJson(json.loads(log.schema().to_json())))
    frame = reader.option("basePath", f"file:{path}").parquet(*(f"file:{literally(file)}" for file in log.file_uris()))
    return frame.select(*(backticked(field.name) for field in log.schema().fields))  # partitions would come last


def _can_open(reader: Any, path: str) -> bool:
    from pyspark.errors import AnalysisException

    try:
        return bool(reader.load(path).inputFiles())
    except AnalysisException:
        return False


def _opened(cluster: Cluster, name: str, frame: Any, source: str) -> Table:
    """Cells that could not be read when the table was written are restored, as on this machine."""
    names, spoilt = list(frame.columns), list[str]()
    frame = frame.toDF(*(f"c{n}" for n in range(len(names))))
    if names[-1:] == [UNREADABLE]:
        texts = f"from_json(c{len(names) - 1}, 'map<string,string>')"
        found = {row[0] for row in frame.selectExpr(f"explode(map_keys({texts}))").distinct().collect()}
        spoilt = [name for name in names[:-1] if name in found]
        frame = frame.selectExpr("*", *(f"{texts}[{rendered(literal(name))}] AS j{n}" for n, name in enumerate(spoilt)))
    table = _table(name, names, *cluster.numbered(frame))
    if spoilt:
        own = zip(names[:-1], table.columns, strict=False)
        columns = [replace(c, text_at=len(names) + spoilt.index(n), unreadable=1) if n in spoilt else c for n, c in own]
        table = replace(table, columns=with_unreadable(table, columns))
    return replace(table, origin=Origin(source))


def _table(name: str, names: list[str], storage: InCluster, rows: int) -> Table:
    columns = (Column(own, storage.types[n], n) for n, own in enumerate(distinct_names(names)))
    return Table(name, tuple(columns), storage, rows)
