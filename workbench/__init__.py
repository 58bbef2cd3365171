"""A data-quality workbench. Each name is imported on first use, so that the command line starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from workbench.core.errors import (
        AccessError,
        ConflictError,
        ConnectError,
        FlowError,
        QualityError,
        ReadError,
        RuleError,
        SqlError,
        UnverifiedError,
        WorkbenchError,
        WorkspaceError,
        WriteError,
    )
    from workbench.flows.clusters import clusters
    from workbench.flows.run import Run, RunError
    from workbench.profiling.profile import Profile, profile
    from workbench.profiling.suggestions import suggest
    from workbench.rules.check import check
    from workbench.rules.result import Result
    from workbench.rules.rule import Rule
    from workbench.server.notebook import app
    from workbench.sources.query import sql
    from workbench.sources.read import read
    from workbench.sources.table import Table
    from workbench.ui.embedded import Grid, ProfileView, RuleEditor
    from workbench.workspace.copying import copy, verify
    from workbench.workspace.home import Workspace
    from workbench.workspace.running import preview, run, trace, validate

__all__ = [
    "AccessError",
    "ConflictError",
    "ConnectError",
    "FlowError",
    "Grid",
    "Profile",
    "ProfileView",
    "QualityError",
    "ReadError",
    "Result",
    "Rule",
    "RuleEditor",
    "RuleError",
    "Run",
    "RunError",
    "SqlError",
    "Table",
    "UnverifiedError",
    "WorkbenchError",
    "Workspace",
    "WorkspaceError",
    "WriteError",
    "app",
    "check",
    "clusters",
    "copy",
    "preview",
    "profile",
    "read",
    "run",
    "sql",
    "suggest",
    "trace",
    "validate",
    "verify",
]  # fmt: skip
_MODULES = {
    "check": "rules.check", "Result": "rules.result", "Rule": "rules.rule", "read": "sources.read",
    "sql": "sources.query", "Table": "sources.table", "Workspace": "workspace.home", "Profile": "profiling.profile",
    "profile": "profiling.profile", "suggest": "profiling.suggestions", "app": "server.notebook",
    "Grid": "ui.embedded", "ProfileView": "ui.embedded", "RuleEditor": "ui.embedded", "Run": "flows.run",
    "RunError": "flows.run", "preview": "workspace.running", "run": "workspace.running",
    "validate": "workspace.running", "clusters": "flows.clusters", "copy": "workspace.copying",
    "verify": "workspace.copying", "trace": "workspace.running",
}  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'workbench' has no attribute {name!r}")
    return getattr(import_module(f"workbench.{_MODULES.get(name, 'core.errors')}"), name)


def __dir__() -> list[str]:
    return __all__
