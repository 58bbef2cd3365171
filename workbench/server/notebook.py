"""The app in a notebook cell: a frame on a server of its own.

The server is another process, so the page answers while a cell runs, and the notebook's own Panel and HoloViews are
left alone. The two share the workspace's folder.
"""

from __future__ import annotations

import atexit
import inspect
import json
import os
import secrets
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from workbench.core.errors import WorkbenchError
from workbench.core.table import distinct_names
from workbench.engines.duck import scratch_folder
from workbench.reports.nodes import el, to_html
from workbench.rules.files import load_rules
from workbench.rules.result import Result
from workbench.rules.rule import Rule
from workbench.sources.read import read
from workbench.sources.table import Table
from workbench.workspace.home import Workspace
from workbench.workspace.names import plain_name
from workbench.workspace.rulebook import said
from workbench.workspace.scratch import hold, scratch_workspace

_servers: dict[tuple[Path, str, str | None], tuple[subprocess.Popen[str], str]] = {}
_lock = threading.Lock()


def _address(home: Workspace, proxy: str | None) -> str:
    """Starts the workspace's server, unless it is running."""
    with _lock:
        key = home.folder, home.user, proxy
        if key not in _servers or _servers[key][0].poll() is not None:
            _servers[key] = _start(home, proxy)
        return _servers[key][1]


def _start(home: Workspace, proxy: str | None) -> tuple[subprocess.Popen[str], str]:
    log = scratch_folder() / f"{secrets.token_hex(4)}.log"
    with log.open("w") as errors:
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "workbench.server.notebook_server"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,  # or interrupting a cell would end it
        )
    assert server.stdin and server.stdout
    # Not on the command line, which other users can read.
    print(json.dumps({"folder": str(home.folder), "user": home.user, "proxy": proxy}), file=server.stdin, flush=True)
    if not (address := server.stdout.readline().strip()):
        server.communicate()
        raise WorkbenchError(f"The app's server did not start: {log.read_text(errors='replace').strip()[-500:]}")
    return server, address


@atexit.register
def stop_servers() -> None:
    """Each also ends by itself when its input closes, as it does if the kernel is killed."""
    while _servers:
        server, _ = _servers.popitem()[1]
        server.terminate()
        server.communicate()


class NotebookApp:
    """Shows itself as a cell's last value. What is clicked there and what is done here are in one workspace."""

    def __init__(
        self, workspace: Workspace, table: str = "", *, height: int = 720, proxy: str | bool | None = None
    ) -> None:
        self.workspace, self._height = workspace, int(height)
        self.name = workspace.catalog.entry(table).name if table else ""
        hub = os.environ.get("JUPYTERHUB_SERVICE_PREFIX")
        base = hub if proxy is None else (hub or "/") if proxy is True else proxy or None
        self._proxy = base and base.rstrip("/") + "/"

    @property
    def url(self) -> str:
        """It works only for this user of the machine, and only while this Python runs."""
        return f"{_address(self.workspace, self._proxy)}?{urlencode({'table': self.name, 'framed': 1})}"

    def _named(self) -> str:
        if not self.name:
            raise WorkbenchError("This app is on a whole workspace. Name the table, as in home.rules('sales.orders').")
        return self.name

    @property
    def table(self) -> Table:
        """With any corrections."""
        return self.workspace.table(self._named())

    @property
    def rules(self) -> list[Rule]:
        return self.workspace.rules(self._named())

    @property
    def result(self) -> Result:
        """Of the rules as they are now."""
        return self.workspace.check(self._named(), stored=True, record=False)

    def add_rules(self, rules: Any, *, replace: bool = False) -> list[Rule]:
        return self.workspace.add_rules(self._named(), rules, replace=replace)

    def _repr_html_(self) -> str:
        style = f"width:100%;height:{self._height}px;border:1px solid #8884;border-radius:6px"
        frame = el("iframe", src=self.url, title="workbench", allow="clipboard-write", style=style)
        advice = (
            "It also needs jupyter-server-proxy in the Jupyter server."
            if self._proxy
            else "If Jupyter is on another machine, give proxy=True."
        )
        hint = f"The app runs for as long as the kernel does; after a restart, run this cell again. {advice}"
        return to_html(frame, el("", hint, style="font-size:11px;opacity:0.6"))

    def __repr__(self) -> str:
        return f"The workbench app on {self.name or self.workspace.folder}. Outside a notebook, open its url."


class _Session:
    """The tables that `wb.app` has been given. A cell that is run again gets the same one, and no other call does."""

    def __init__(self) -> None:
        self.home = scratch_workspace()
        self._names: dict[object, str] = {}
        self._given: dict[str, list[Rule]] = {}
        self._calls: Counter[object] = Counter()

    def name_for(self, table: Table, variable: str) -> str:
        shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
        known_by = variable or table.origin.source or (tuple(table.names) if shell else object())
        run = known_by, shell.execution_count if shell else object()
        self._calls[run] += 1
        if (key := (known_by, self._calls[run])) not in self._names:
            self._names[key] = distinct_names([*self._names.values(), plain_name(variable or table.name)])[-1]
        return self._names[key]

    def give(self, name: str, rules: Any) -> None:
        """In place of those that the cell gave last time, unless they have been edited since."""
        wanted, own = list(map(said, load_rules(rules or []).rules)), self.home.rules(name)
        for rule in self._given.get(name, []):
            if said(rule) not in wanted and rule.spec() in (other.spec() for other in own):
                self.home.delete_rule(name, rule.id)
        if rules:
            self.home.ensure_rules(name, rules)
        self._given[name] = [rule for rule in self.home.rules(name) if said(rule) in wanted]


_session = cache(_Session)


def app(
    data: Any,
    rules: Any = None,
    tables: Mapping[str, Any] | None = None,
    *,
    name: str = "",
    height: int = 720,
    proxy: str | bool | None = None,
) -> NotebookApp:
    """The app on a data frame, or anything else that `wb.read` takes, in a workspace that lasts as long as Python does.

    The table is named after its variable or file. Under the same name it keeps its rules, so a cell can be run again.
    """
    caller = inspect.currentframe().f_back  # type: ignore[union-attr]
    variables = (
        (caller.f_globals | caller.f_locals).items() if caller and not isinstance(data, str | os.PathLike) else ()
    )
    variable = next((key for key, value in variables if value is data and not key.startswith("_")), "")
    session, table = _session(), read(data)
    name = hold(session.home, table, name or session.name_for(table, variable), tables)
    session.give(name, rules)
    return NotebookApp(session.home, name, height=height, proxy=proxy)
