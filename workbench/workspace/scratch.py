"""A workspace for a table that has none, such as a notebook's data frame. It goes when Python ends."""

import shutil
import tempfile
import weakref
from collections.abc import Mapping
from typing import Any

from workbench.engines.duck import scratch_folder
from workbench.sources.read import read
from workbench.workspace.home import Workspace
from workbench.workspace.names import plain_name

SCHEMA = "data"


def scratch_workspace() -> Workspace:
    home = Workspace(tempfile.mkdtemp(dir=scratch_folder()))
    weakref.finalize(home, shutil.rmtree, home.folder, ignore_errors=True)
    return home


def hold(home: Workspace, data: Any, name: str, tables: Mapping[str, Any] | None = None) -> str:
    """Imports a table, and the others that its rules may read, and gives its full name."""

    def imported(given: Any, own: str) -> str:
        table = read(given)
        return home.import_table(table, own if "." in own else f"{SCHEMA}.{plain_name(own or table.name)}").name

    for other, given in (tables or {}).items():
        imported(given, other)
    return imported(data, name)
