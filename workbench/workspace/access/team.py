"""`home.team`: what an admin sets up."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from workbench.core import specs
from workbench.core.errors import WorkspaceError
from workbench.workspace.access import policies
from workbench.workspace.access.accounts import Keys, Users
from workbench.workspace.access.policies import Policy
from workbench.workspace.store import ADMIN, EDITOR, VIEWER

if TYPE_CHECKING:
    from workbench.workspace.home import Workspace


class Team:
    def __init__(self, home: Workspace) -> None:
        self._home, self._store = home, home.catalog.store
        self.users, self.keys = Users(self._store), Keys(self._store, home.user)

    def limits(self) -> dict[str, dict[str, dict[str, Any]]]:
        """By table and role."""
        self._store.needs(ADMIN, "see the limits")
        self._store.settle()
        return self._listed()

    def _listed(self) -> dict[str, dict[str, dict[str, Any]]]:
        found = policies.listed(self._home.folder)
        return {table: {role: policy.spec() for role, policy in roles.items()} for table, roles in found.items()}

    def limit(self, table: str, role: str, *, rows: str = "", masks: Any = None) -> None:
        """A role sees only the `rows` for which a condition is true, with some columns masked.

        With neither, it sees the whole table, even one that is a view of a limited one.
        """
        self._store.needs(ADMIN, "limit tables")
        policy = Policy.of({"rows": rows, "masks": masks}, "The limit")
        policy.applied(self._home.table(table).pick([]), "")
        self._edit(self._home.catalog.entry(table).name, role, policy)

    def lift(self, table: str, role: str) -> None:
        self._edit(table, role, None)

    def _edit(self, table: str, role: str, policy: Policy | None) -> None:
        if role not in (VIEWER, EDITOR):
            raise WorkspaceError(f"Limits are for the role viewer or editor, not {role}. An admin sees everything.")
        with self._store.transaction(ADMIN, "limit tables") as transaction:
            known = self._listed()
            roles = known.setdefault(table.lower(), {})
            if policy is not None:
                roles[role] = policy.spec()
            elif roles.pop(role, None) is None:
                raise WorkspaceError(f"{table} has no limit for {role}.")
            text = specs.dumps({"tables": {name: own for name, own in known.items() if own}})
            transaction.staging(self._home.folder / policies.FILE).write_text(text, encoding="utf-8")
