"""Runs a query where its tables are: in the cluster if any is there, and else on this machine."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pyarrow as pa

from workbench.core.storage import InCluster, Storage
from workbench.core.types import Type
from workbench.engines import duck, spool
from workbench.sparksql.tree import Source, Sql, clause, source

if TYPE_CHECKING:
    from workbench.engines.spark import Cluster


def cluster_of(query: Sql) -> Cluster | None:
    return next(
        (node.storage.engine for node in query.walk() if isinstance(node, Source) and node.storage.engine), None
    )


def fetch(query: Sql, timezone: str = "UTC") -> pa.Table:
    return (cluster_of(query) or duck).fetch(query, timezone)


def fetch_rows(query: Sql, timezone: str = "UTC") -> list[tuple[Any, ...]]:
    if cluster := cluster_of(query):
        return list(zip(*(column.to_pylist() for column in cluster.fetch(query, timezone).columns), strict=True))
    return duck.fetch_rows(query, timezone)


def keep(query: Sql, timezone: str = "UTC") -> tuple[Storage, int]:
    """Its rows, stored and numbered in their order, and how many there are."""
    if cluster := cluster_of(query):
        return cluster.keep(query, timezone)
    pieces = duck.stream(query, timezone)
    return spool.keep(piece.rename_columns([f"c{n}" for n in range(piece.num_columns)]) for piece in pieces)


def stored_types(storage: Storage) -> list[Type]:
    if isinstance(storage, InCluster):
        return list(storage.types)
    if storage.engine:
        return list(storage.engine.types_of(clause("SELECT * EXCLUDE (r) FROM {}", source(storage))))
    return duck.stored_types(storage)
