import gc
import json
from types import SimpleNamespace

import pytest
from helpers import EVERY_CASE, EXAMPLES
from hypothesis import HealthCheck, settings
from office import Office
from servers import Servers
from serving import Serving

import workbench as wb
from workbench.cli import run
from workbench.workspace.samples import load_samples

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100 if EVERY_CASE else 20,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.set_threshold(20_000)  # as the command does, or much time goes to walking what is imported
    gc.freeze()


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("WORKBENCH_HOME", raising=False)
    monkeypatch.setenv("WORKBENCH_DEBUG", "1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture
def file(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def table(file):
    """A table read from the text of a CSV file."""
    return lambda content, **options: wb.read(file(content), **options)


@pytest.fixture
def cli(capsys):
    def command(*arguments):
        code = run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err, json=json.loads(out) if "--json" in arguments else None)

    return command


@pytest.fixture
def home(tmp_path, file):
    """A workspace with the example orders, their customers and their four rules."""
    home = wb.Workspace(tmp_path / "home", user="analyst")
    for name in ("orders", "customers"):
        home.import_table(file((EXAMPLES / f"{name}.csv").read_bytes(), f"{name}.csv"), f"sales.{name}")
    home.add_rules("sales.orders", EXAMPLES / "orders.rules.yaml")
    return home


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    """A workspace with the samples, to be copied."""
    load_samples(home := wb.Workspace(tmp_path_factory.mktemp("samples")))
    return home.folder


@pytest.fixture(scope="session")
def servers():
    with Servers() as started:
        yield started


@pytest.fixture
def connect(servers, home, monkeypatch):
    """Gives the workspace a connection of some kind, to an empty database or store."""
    return lambda kind, name="there": servers.connect(home, kind, monkeypatch, name)


@pytest.fixture(scope="session")
def office(tmp_path_factory):
    return Office(tmp_path_factory.mktemp("office"))


@pytest.fixture
def serve(tmp_path):
    """Starts a server on the workspace `home`, and gives its link. Starting another stops the one before."""
    with Serving(tmp_path) as serving:
        yield serving.start
    assert "Traceback" not in serving.log.read_text()
