"""PostgreSQL, MySQL, SQL Server and SQLite."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

from workbench.connections.databases import Database, Session, TableRef
from workbench.core.errors import ConnectError
from workbench.core.kinds import Count, Nested, Text
from workbench.core.secrets import Address, SecretName

CONNECT_SECONDS = 10


class DriverOptions(Nested):
    def entry(self, key: str, value: Any) -> Any:
        if re.search("(?i)pass|pwd|secret|token", key):
            raise ValueError("must hold no secret. A password comes from the variable that password_env names.")
        return super().entry(key, value)


class SqlDatabase(Database):
    def engine_settings(self, writing: bool) -> tuple[Any, dict[str, Any]]:
        """SQLAlchemy's URL, and the rest of what it makes an engine from."""
        raise NotImplementedError

    @contextmanager
    def session(self, *, writing: bool = False) -> Iterator[Session]:
        import sqlalchemy

        from workbench.connections.dialects import SESSIONS

        url, settings = self.engine_settings(writing)
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool, hide_parameters=True, **settings)
        with engine.connect() as connection:
            session = SESSIONS[self.kind](self, connection)
            session.begin(writing)
            yield session


class Server(SqlDatabase):
    driver: ClassVar[str]
    usual_port: ClassVar[int]
    arguments: ClassVar[dict[str, Any]] = {"connect_timeout": CONNECT_SECONDS}
    isolation: ClassVar[str] = "REPEATABLE READ"
    """So that what others write meanwhile is not taken for ours."""
    host = Address(required=True, doc="Give the server's name or address.")
    port = Count(None, doc="If left out, the usual one.")
    database = Address(required=True, doc="Give the database's name.")
    user = Text(doc="Who logs in.")
    password_env = SecretName(label="Variable with the password", doc="An environment variable's name.")
    options = DriverOptions(doc="For the driver, as in {sslmode: require}.")

    def address(self, table: TableRef) -> str:
        return f"{self.kind}://{self.host}:{self.port or self.usual_port}/{self.database}/{table}".lower()

    def engine_settings(self, writing: bool) -> tuple[Any, dict[str, Any]]:
        from sqlalchemy import URL

        login = self.user or None, self.secret("password_env")
        url = URL.create(self.driver, *login, self.host, self.port or self.usual_port, self.database, self.options)
        arguments = {key: value for key, value in self.arguments.items() if key not in self.options}
        return url, {"connect_args": arguments, **({"isolation_level": self.isolation} if writing else {})}


class PostgreSql(Server):
    """A PostgreSQL database."""

    kind, title, extra, modules = "postgresql", "PostgreSQL", "postgresql", ("sqlalchemy", "psycopg")
    driver, usual_port = "postgresql+psycopg", 5432
    arguments = Server.arguments | {"client_encoding": "utf8"}
    example = "{host: db.example.com, database: shop, user: analyst, password_env: SHOP_PASSWORD}"


class MySql(Server):
    """A MySQL or MariaDB server. Each of its databases is a schema."""

    kind, title, extra, modules = "mysql", "MySQL", "mysql", ("sqlalchemy", "pymysql")
    driver, usual_port = "mysql+pymysql", 3306
    arguments = Server.arguments | {"charset": "utf8mb4"}
    example = PostgreSql.example

    def joins_transaction(self, *, makes_table: bool) -> bool:
        return not makes_table  # which commits

    def address(self, table: TableRef) -> str:
        return f"mysql://{self.host}:{self.port or self.usual_port}/{table}".lower()


class SqlServer(Server):
    """A Microsoft SQL Server or Azure SQL database."""

    kind, title, extra, modules = "sqlserver", "SQL Server", "sqlserver", ("sqlalchemy", "pymssql")
    driver, usual_port, isolation = "mssql+pymssql", 1433, "SERIALIZABLE"
    arguments = {"login_timeout": CONNECT_SECONDS}
    example = PostgreSql.example


class InAFile(Database):
    path = Text(required=True, doc="Give the file. In the file of connections, it may be relative to the workspace.")

    @property
    def file(self) -> Path:
        return self.full_path(self.path).resolve()

    @property
    def is_there(self) -> bool:
        return self.file.exists()

    def address(self, table: TableRef) -> str:
        return f"{self.file.as_posix()}#{table}".lower()

    @contextmanager
    def there(self, writing: bool) -> Iterator[None]:
        """A write makes the file, and takes it away again if it fails."""
        if (is_new := not self.file.exists()) and not writing:
            raise ConnectError(f"The file of the connection {self.name}, {self.file}, is not there.")
        try:
            yield
        except BaseException:
            if is_new and self.file.exists() and not self.has_tables():
                self.file.unlink()
            raise

    def has_tables(self) -> bool:
        return any(map(self.tables, self.schemas()))


class Sqlite(InAFile, SqlDatabase):
    """A SQLite file. Its one schema is main."""

    kind, title, extra, modules = "sqlite", "SQLite", "sqlite", ("sqlalchemy",)
    example = "path: /data/shop.sqlite"

    def engine_settings(self, writing: bool) -> tuple[Any, dict[str, Any]]:
        import sqlite3

        # Without Python's own transactions, which would leave CREATE TABLE outside.
        return "sqlite://", {
            "creator": lambda: sqlite3.connect(self.file, timeout=60, isolation_level=None, check_same_thread=False)
        }

    @contextmanager
    def session(self, *, writing: bool = False) -> Iterator[Session]:
        with self.there(writing), super().session(writing=writing) as session:
            yield session
