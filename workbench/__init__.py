"""A data-quality workbench. Each name is imported on first use, so that the command line starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from workbench.core.errors import (
        ConflictError,
        ReadError,
        RuleError,
        SqlError,
        WorkbenchError,
        WorkspaceError,
        WriteError,
    )
    from workbench.profiling.profile import Profile, profile
    from workbench.profiling.suggestions import suggest
    from workbench.rules.check import check
    from workbench.rules.result import Result
    from workbench.rules.rule import Rule
    from workbench.sources.query import sql
    from workbench.sources.read import read
    from workbench.sources.table import Table
    from workbench.workspace.home import Workspace

__all__ = [
    "ConflictError", "Profile", "ReadError", "Result", "Rule", "RuleError", "SqlError", "Table", "WorkbenchError",
    "Workspace", "WorkspaceError", "WriteError", "check", "profile", "read", "sql", "suggest",
]  # fmt: skip
_MODULES = {
    "check": "rules.check", "Result": "rules.result", "Rule": "rules.rule", "read": "sources.read",
    "sql": "sources.query", "Table": "sources.table", "Workspace": "workspace.home", "Profile": "profiling.profile",
    "profile": "profiling.profile", "suggest": "profiling.suggestions",
}  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'workbench' has no attribute {name!r}")
    return getattr(import_module(f"workbench.{_MODULES.get(name, 'core.errors')}"), name)


def __dir__() -> list[str]:
    return __all__
