"""The sample tables, with their rules and workflows."""

from datetime import timedelta
from pathlib import Path

from workbench.core import specs
from workbench.core.clock import Clock
from workbench.rules.files import load_rules
from workbench.sources.read import read
from workbench.workspace.home import Workspace

SCHEMA = "samples"
TABLES = ("orders", "customers", "products")


def sample_folder() -> Path:
    package = Path(__file__).parents[1]
    return package / "sample_data" if (package / "sample_data").is_dir() else package.parent / "sample_data"


def load_samples(home: Workspace) -> str:
    """Adds whichever of them are missing, and gives the name of the one to look at first."""
    for table in TABLES:
        name = f"{SCHEMA}.{table}"
        if not home.has(name):
            # As an upload, since the package's own folder may move or be upgraded.
            file = sample_folder() / f"{table}.csv"
            home.keep(read(file), name, file)
        if not home.rules(name):
            home.add_rules(name, load_rules(sample_folder() / f"{table}.rules.yaml"))
    if not home.has(name := f"{SCHEMA}.street_addresses"):  # made up, for trying the step that verifies addresses
        home.keep(read(file := sample_folder() / "addresses.csv"), name, file)
    if not home.has(name := f"{SCHEMA}.deliveries"):
        _with_a_past(home, name)
    for table in ("orders", "deliveries"):
        workflow = specs.load(sample_folder() / f"{table}.workflow.yaml")
        if not home.workflows.find(workflow["name"]):
            home.workflows.add(workflow)
    return f"{SCHEMA}.{TABLES[0]}"


def _with_a_past(home: Workspace, name: str) -> None:
    """A run of last week's file, so that the table has something new in it."""
    home.keep(read(file := sample_folder() / "deliveries_last_week.csv"), name, file)
    if not home.rules(name):
        home.add_rules(name, load_rules(sample_folder() / "deliveries.rules.yaml"))
    home.check(name, stored=True, clock=Clock(now=home.now() - timedelta(7)))
    home.keep(read(file := sample_folder() / "deliveries.csv"), name, file)
