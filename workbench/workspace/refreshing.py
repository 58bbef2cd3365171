"""Makes a materialized view again, from its sources as they are now."""

from __future__ import annotations

from typing import TYPE_CHECKING

from workbench.core.errors import WorkspaceError
from workbench.sources.read import read_with
from workbench.sources.table import Table
from workbench.workspace import views
from workbench.workspace.catalog import Entry

if TYPE_CHECKING:
    from workbench.workspace.home import Workspace


def refresh(home: Workspace, entry: Entry) -> Table:
    view = entry.view
    if flow := view.get("flow"):
        from workbench.workspace.running import run

        if not flow["file"]:
            raise WorkspaceError(f"{entry.name} was saved by a workflow that has no file. Run it from Python.")
        run(home.workflows.folder / flow["file"], flow["config"], flow["parameters"], workspace=home)
        return home.table(entry.name)

    def opened(given: views.Input) -> Table:
        place, options = views.reopened(given)
        if "table" not in given:
            return read_with(home.catalog.connections.place(place), options)
        if not home.has(place):
            raise WorkspaceError(f"{entry.name} cannot be refreshed, since {place} has been removed. Import it again.")
        stale_view = home.catalog.entry(place).view and home.stale(place)
        return read_with(home.refresh_view(place) if stale_view else home.current(place), options)

    base, follows = opened(view["base"]), view["follows_table"]
    # The table's rules may no longer need a table that has gone, and will say so if they do.
    others = {
        key: opened(given)
        for key, given in view["others"].items()
        if not follows or "table" not in given or home.has(given["table"])
    }
    return home.save_view(
        home.check(base, None if follows else view["rules"], others), entry.name, workflow=view["workflow"]
    )
