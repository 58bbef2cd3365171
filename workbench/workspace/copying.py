"""`wb.copy` and `wb.verify`, with the tables and connections of a workspace if there is one."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.copies import copy as copier
from workbench.core.errors import WriteError
from workbench.core.verification import Checking, Verification
from workbench.sources.options import ReadOptions
from workbench.targets.delivery import Delivery, check_new
from workbench.workspace.home import Workspace, connections_of, folder_of
from workbench.workspace.store import CLAIMS, EDITOR, LOGS, OWNER, is_workspace

if TYPE_CHECKING:
    from workbench.copies.verify import Comparison

Home = Workspace | str | os.PathLike[str] | None


def _holder(workspace: Home, name: Any) -> Workspace | None:
    """The workspace, if this names one of its tables. A file of that name comes first."""
    if not (isinstance(name, str) and is_workspace(folder_of(workspace))) or (
        os.path.lexists(name) and not connections_of(workspace).reach
    ):
        return None

    home = workspace if isinstance(workspace, Workspace) else Workspace(workspace)
    return home if home.has(name) else None


def copy(
    source: Any,
    target: Any,
    *,
    mode: str = "",
    verify: bool = True,
    fault_tolerance: bool = False,
    log: str | os.PathLike[str] | None = None,
    damage_staged_copy: bool = False,
    workspace: Home = None,
    **reading: Any,
) -> Verification:
    """Copies a file, a folder or a table, and reads the copy back before it takes the target's place.

    A difference raises `wb.UnverifiedError`. With `fault_tolerance`, bad files and incompatible rows are skipped and
    logged instead. `mode` is for a database's table: create, replace, append or refill.
    """
    if _holder(workspace, target):
        raise WriteError(f"{target} is a table of the workspace, which a copy does not write. Import it instead.")
    checking, options = Checking(verify, fault_tolerance, damage_staged_copy), ReadOptions.of(reading)
    source = home.current(source) if (home := _holder(workspace, source)) else source
    folder = folder_of(workspace)
    if isinstance(workspace, Workspace):
        workspace.catalog.store.needs(OWNER if log else EDITOR, "copy")
    if home and "limited" in source.origin.found:
        check_new(connections_of(workspace).place(target), mode)
    delivery = Delivery(folder / CLAIMS, folder / LOGS) if is_workspace(folder) else Delivery(None, Path.cwd())
    log_path = Path(log).expanduser() if log else None
    return copier.copy(source, target, connections_of(workspace), delivery, checking, options, mode, log_path)


def verify(
    source: Any,
    target: Any,
    key: str | Sequence[str] = (),
    *,
    by_bytes: bool = False,
    workspace: Home = None,
    **reading: Any,
) -> Comparison:
    """Compares two files, folders or tables. With a `key`, a row that differs counts as changed."""
    from workbench.copies.verify import verify

    source, target = (home.current(end) if (home := _holder(workspace, end)) else end for end in (source, target))
    names = [key] if isinstance(key, str) else list(key)
    return verify(source, target, connections_of(workspace), names, ReadOptions.of(reading), by_bytes=by_bytes)
