"""A Spark cluster that has been saved by name. It is an engine, and its catalog is a place to read and write."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING
from urllib.parse import quote

from workbench.connections.connection import Connection
from workbench.core.kinds import Problem, Text
from workbench.core.secrets import SecretName
from workbench.sparksql.tree import backticked

if TYPE_CHECKING:
    from workbench.engines.spark import Cluster


class SparkCluster(Connection):
    """A Spark Connect server, or Databricks."""

    kind, title, extra, modules = "spark", "Spark", "spark", ("pyspark", "grpc")
    example = "{url: 'sc://spark.example.com:15002', token_env: SPARK_TOKEN}"
    url = Text(required=True, label="URL", doc="As in sc://host:15002, with any settings but the token after /;")
    token_env = SecretName(label="Variable with the token", doc="If the server asks for one.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if not self.url.startswith("sc://") or "token=" in self.url.lower():
            yield Problem("url", "url starts with sc:// and holds no token. Name its variable in token_env.")

    _given: Cluster | None = None

    @classmethod
    def of(cls, cluster: Cluster) -> SparkCluster:
        """For one that has not been saved."""
        made = cls(name="catalog", url=cluster.name)
        made._given = cluster
        return made

    @property
    def cluster(self) -> Cluster:
        from workbench.engines.spark import at_address

        if self._given:
            return self._given
        url, token = self.url.strip().rstrip("/;"), self.secret("token_env")
        return at_address(f"{url}{'/' * ('/;' not in url)};token={quote(token)}" if token else url)

    def root(self) -> str:
        return str(self.url).partition("/;")[0] + "/"

    def schemas(self) -> list[str]:
        with self.cluster.working() as session:
            return sorted(schema.name for schema in session.catalog.listDatabases())

    def tables(self, schema: str) -> dict[str, str]:
        with self.cluster.working() as session:
            found = session.catalog.listTables(backticked(schema))
            return {table.name: f"{schema}.{table.name}" for table in found if not table.isTemporary}
