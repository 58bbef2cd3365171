"""Real databases and object stores, each started on loopback when a test first needs it."""

import base64
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from uuid import uuid4

from helpers import ROOT, missing

PASSWORD = "s3cr3t p@ss/w:rd"
AZURE_KEY = base64.b64encode(b"a key that only these tests use").decode()
DATABASES = ("postgresql", "mysql", "sqlite", "duckdb", "delta")
STORES = ("folder", "s3", "azure")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def program(name, *folders):
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", *map(str, folders)])
    return shutil.which(name, path=path) or missing(name)


@contextmanager
def running(command, is_ready, **options):
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, **options)
        try:
            for _ in range(1200):
                try:
                    is_ready()
                    break
                except Exception:
                    log.seek(0)
                    assert process.poll() is None, log.read().decode()
                    time.sleep(0.1)
            yield process
        finally:
            process.terminate()
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()


def listening(port):
    return lambda: socket.create_connection(("127.0.0.1", port)).close()


class Servers(ExitStack):
    def _folder(self):
        return Path(self.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))

    @cached_property
    def postgresql(self):
        import psycopg

        tools = Path(program("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin")))).resolve().parent
        folder, port, options = self._folder(), free_port(), {"cwd": "/"}
        (folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:  # which PostgreSQL refuses
            options["user"] = "nobody"
            shutil.chown(folder, "nobody")
        login = ["-U", "analyst", "-A", "scram-sha-256", f"--pwfile={folder}/password"]
        initdb = [tools / "initdb", "-D", folder / "data", "-N", "-E", "UTF8", "--no-locale", *login]
        subprocess.run(initdb, check=True, capture_output=True, **options)
        # A zone and a date style of its own, which must make no difference.
        settings = ["-c", "fsync=off", "-c", "timezone=Asia/Tokyo", "-c", "datestyle=German"]
        command = [tools / "postgres", "-D", folder / "data", "-h", "127.0.0.1", "-p", port, "-k", "", *settings]

        def connect(database="postgres"):
            given = {"host": "127.0.0.1", "port": port, "user": "analyst", "password": PASSWORD, "dbname": database}
            return psycopg.connect(**given, autocommit=True)

        self.enter_context(running(command, lambda: connect().close(), **options))
        return port, connect

    @cached_property
    def mysql(self):
        import pymysql

        folder, port = self._folder(), free_port()
        common = ["--no-defaults", f"--datadir={folder}/data", *["--user=root"] * (os.geteuid() == 0)]
        subprocess.run([program("mariadb-install-db"), *common, "--skip-test-db"], check=True, capture_output=True)
        (folder / "init.sql").write_text(
            f"CREATE USER analyst IDENTIFIED BY '{PASSWORD}';\nGRANT ALL ON *.* TO analyst;\n"
        )
        places = [f"--socket={folder}/socket", f"--init-file={folder}/init.sql", "--bind-address=127.0.0.1"]
        settings = ["--default-time-zone=+09:00", "--sql-mode=", "--innodb-flush-log-at-trx-commit=0"]

        def connect(database=None):
            given = {"host": "127.0.0.1", "port": port, "user": "analyst", "password": PASSWORD, "database": database}
            return pymysql.connect(**given, autocommit=True)

        command = [program("mariadbd"), *common, *places, *settings, f"--port={port}", "--skip-name-resolve"]
        self.enter_context(running(command, lambda: connect().close()))
        return port, connect

    @cached_property
    def s3(self):
        port = free_port()
        command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port]
        self.enter_context(running(command, listening(port)))
        return f"http://127.0.0.1:{port}"

    @cached_property
    def azure(self):
        port, azurite = free_port(), program("azurite-blob", ROOT / ".venv" / "node_modules" / ".bin")
        flags = ["--disableTelemetry", "--skipApiVersionCheck", "--inMemoryPersistence", "--silent"]
        command = [azurite, "--blobHost", "127.0.0.1", "--blobPort", port, *flags]
        self.enter_context(
            running(command, listening(port), env=os.environ | {"AZURITE_ACCOUNTS": f"tests:{AZURE_KEY}"})
        )
        endpoint = f"http://127.0.0.1:{port}/tests"
        return f"DefaultEndpointsProtocol=http;AccountName=tests;AccountKey={AZURE_KEY};BlobEndpoint={endpoint};"

    @cached_property
    def spark(self):
        return self.enter_context(spark_server(**AWKWARD_SPARK))[0]

    def connect(self, home, kind, monkeypatch, name="there"):
        """Adds a connection to a new and empty database or store."""
        own, folder = f"t{uuid4().hex[:12]}", home.folder.parent
        monkeypatch.setenv(secret := f"{name.upper()}_SECRET", self.azure if kind == "azure" else PASSWORD)
        if kind in ("postgresql", "mysql"):
            port, connect = getattr(self, kind)
            _run(connect(), f"CREATE DATABASE {own}")
            login = {"host": "127.0.0.1", "port": port, "user": "analyst", "password_env": secret}
            home.connections.add(name, kind, database=own, **login)
            return There(name, kind, "public" if kind == "postgresql" else own, lambda: connect(own))
        if kind in ("s3", "azure"):
            monkeypatch.setenv("THE_ID", "tests")
            s3 = {"bucket": own, "region": "eu-west-1", "key_id_env": "THE_ID", "secret_env": secret}
            azure = {"container": own, "connection_string_env": secret}
            store = home.connections.add(name, kind, **(s3 | {"endpoint": self.s3} if kind == "s3" else azure))
            store.files.mkdir(own)
            return There(name, kind, files=store.files, root=own)
        home.connections.add(name, kind, path=(path := folder / own))
        if kind == "folder":
            import fsspec

            path.mkdir()
            return There(name, kind, files=fsspec.filesystem("file", auto_mkdir=True), root=str(path))
        import sqlite3

        import duckdb

        connect = {
            "sqlite": lambda: sqlite3.connect(path, isolation_level=None),
            "duckdb": lambda: duckdb.connect(path),
        }
        return There(name, kind, "main", connect.get(kind), root=str(path))


def _run(connection, *statements):
    with closing(connection):
        cursor = connection.cursor()
        for statement in statements:
            cursor.execute(statement)
        return list(map(tuple, cursor.fetchall())) if cursor.description else None


class There:
    """One connection, and a way to it that does not pass through the workbench."""

    def __init__(self, name, kind, schema="", connect=None, files=None, root=""):
        self.name, self.kind, self.schema, self._connect, self.files, self.root = (
            name,
            kind,
            schema,
            connect,
            files,
            root,
        )

    def __call__(self, path):
        return f"{self.name}://{self.schema}{'.' * bool(self.schema)}{path}"

    def sql(self, *statements):
        return _run(self._connect(), *statements)

    def rows(self, table):
        if self.kind != "delta":
            return self.sql(f"SELECT * FROM {table} ORDER BY 1")
        from deltalake import DeltaTable

        found = DeltaTable(f"{self.root}/{table}").to_pyarrow_table(engine="datafusion").to_pylist()
        return sorted((tuple(row.values()) for row in found), key=lambda row: row[0])

    def all_tables(self):
        """With any that were staged."""
        if self.kind == "delta":
            return sorted(path.name for path in Path(self.root).glob("*"))
        query = f"SELECT table_name FROM information_schema.tables WHERE table_schema = '{self.schema}'"
        query = "SELECT name FROM sqlite_schema WHERE type = 'table'" if self.kind == "sqlite" else query
        return sorted(name for (name,) in self.sql(query))

    def put(self, path, content):
        self.files.pipe_file(f"{self.root}/{path}", content if isinstance(content, bytes) else content.encode())

    def contents(self):
        found = (name for name in self.files.find(self.root) if not name.endswith("/"))
        return {name[len(self.root) + 1 :]: self.files.cat_file(name) for name in found}


@contextmanager
def spark_server(master="local[2]", **settings):
    """Spark Connect from the pyspark package. Gives its URL and its process."""
    if not find_spec("pyspark"):
        missing("pyspark")
    program("java")
    home, port = Path(find_spec("pyspark").origin).parent, free_port()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        settings = {
            "connect.grpc.binding.address": "127.0.0.1", "connect.grpc.binding.port": port, "ui.enabled": "false",
            "driver.host": "127.0.0.1", "driver.bindAddress": "127.0.0.1", "local.dir": folder,
            "sql.warehouse.dir": f"{folder}/warehouse",
        } | settings  # fmt: skip
        options = [part for key, value in settings.items() for part in ("--conf", f"spark.{key}={value}")]
        server = ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "--master", master]
        env = {"SPARK_HOME": str(home), "SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
        command = [home / "bin" / "spark-submit", *server, *options]
        with running(
            command, listening(port), env=os.environ | env | {"SPARK_SCALA_VERSION": "2.13"}, cwd=folder
        ) as process:
            yield f"sc://127.0.0.1:{port}", process


# Settings that must make no difference, and those that make tiny tables quick.
AWKWARD_SPARK = {
    "sql.ansi.enabled": "true", "sql.session.timeZone": "Asia/Tokyo", "sql.shuffle.partitions": 2,
    "sql.codegen.wholeStage": "false", "sql.codegen.factoryMode": "NO_CODEGEN", "sql.adaptive.enabled": "false",
    "driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseParallelGC", "driver.memory": "3g",
    "sql.ui.retainedExecutions": 1, "ui.retainedJobs": 1, "ui.retainedStages": 1, "sql.maxPlanStringLength": 200,
    "sql.ui.explainMode": "simple", "connect.progress.reportInterval": "200ms", "default.parallelism": 2,
    "buffer.pageSize": "64k",
}  # fmt: skip
