"""access.yaml: for a table and a role, which rows it sees, and which columns are masked."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from pyroaring import FrozenBitMap

from workbench.core import specs
from workbench.core.clock import Clock
from workbench.core.errors import AccessError, CancelledError, WorkbenchError, WorkspaceError
from workbench.core.kinds import Kind, Nested, SparkSql
from workbench.core.storage import stamp_of
from workbench.core.table import GivenTables, Note
from workbench.core.words import listing
from workbench.rules.limits import name_of
from workbench.rules.verdicts import Asked, judge
from workbench.sources.grid import EXTRA
from workbench.sources.query import run_query
from workbench.sources.table import Origin, Table
from workbench.workspace.store import EDITOR, VIEWER

FILE = "access.yaml"
# Each one's words, and its Spark SQL on the cell as it was typed. A blank stays blank.
MASKS = {
    "hide": ("as ***", "'***'"),
    "hash": ("as a code that is the same for the same text", "substr(sha2(concat('{salt}', {0}), 256), 1, 16)"),
    "last4": ("but for its last four characters", "concat('***', if(length({0}) >= 8, right({0}, 4), ''))"),
}


class Masks(Nested):
    def entry(self, key: str, value: Any) -> str:
        if (mask := str(super().entry(key, value)).lower() or "hide") not in MASKS:
            raise ValueError(f"for {key} must be {listing(list(MASKS), 'or')}, not {mask}.")
        return mask


class PolicyForm(Kind):
    kind = "policy"
    rows = SparkSql(label="Only the rows where", doc="A Spark SQL condition on the table's own columns.")
    masks = Masks(label="Masked columns", doc="Map each to hide, hash or last4, as in {email: hash}.")


@dataclass(frozen=True)
class Policy:
    rows: str = ""
    masks: tuple[tuple[str, str], ...] = ()

    def __bool__(self) -> bool:
        return bool(self.rows or self.masks)

    @classmethod
    def of(cls, spec: object, what: str) -> Policy:
        if not isinstance(spec := spec or {}, Mapping):
            raise WorkspaceError(f"{what} must have rows, masks or both.")
        if problems := (form := PolicyForm()).fill(spec):
            raise WorkspaceError(f"{what}: {problems[0].message}")
        return cls(form.rows.strip(), tuple(form.masks.items()))

    def spec(self) -> dict[str, Any]:
        return {key: value for key, value in (("rows", self.rows), ("masks", dict(self.masks))) if value}

    def visible(self, table: Table) -> Any:
        """The rows for which its condition is true."""
        return judge(table, Asked(self.rows, all_rows=True), GivenTables({"this": table}), Clock()).passing

    def applied(self, table: Table, salt: str) -> Table:
        """A table of its own, which holds nothing of what is left out. Its errors may quote cells."""
        masks = {table.column(name).name: mask for name, mask in self.masks}

        def cell(name: str) -> str:
            own = name_of(name)
            if name not in masks:
                return own
            return (
                f"if({own} IS NULL, NULL, {MASKS[masks[name]][1].format(f'cast({own} AS string)', salt=salt)}) AS {own}"
            )

        # In a row with too few or too many cells, any of them may have slipped into any column.
        slipped = FrozenBitMap(row - 1 for note in table.notes if note.damage for row in note.rows)
        wanted = self.visible(table) if self.rows else FrozenBitMap(range(table.rows))
        if table.find(EXTRA):
            slipped |= Policy(f"{EXTRA} IS NOT NULL").visible(table)
        seen = table.only(wanted - slipped) if self.rows or slipped else table
        seen = run_query(f"SELECT {', '.join(map(cell, table.names))} FROM t", GivenTables({"t": seen}), Clock())
        about = [*["Your role sees only some of its rows."] * (self.rows not in ("", "TRUE"))]
        about += [
            f"For your role, and in its rules' results, {listing(list(masks))} {'are' if len(masks) > 1 else 'is'} "
            "masked."
        ] * bool(masks)
        damage = [Note("damage", "Its source has damaged rows, which your role does not see.", damage=True)] * any(
            n.damage for n in table.notes
        )
        notes = (
            *[Note("limited", " ".join(about))] * bool(about),
            *damage,
            *(note for note in seen.notes if not note.damage),
        )
        origin = Origin(options=table.origin.options, found={"limited": table.version})
        return replace(seen, name=table.name, version=f"{table.version}-{digest(self)}", notes=notes, origin=origin)

    def safely_applied(self, table: Table, salt: str) -> Table:
        """One that no longer fits, as when a masked column is renamed, closes the table."""
        try:
            return self.applied(table, salt)
        except CancelledError:
            raise
        except WorkbenchError:
            raise AccessError(
                f"The limits for your role no longer fit {table.name}. Ask an admin to mend them."
            ) from None


def digest(policies: object) -> str:
    return hashlib.sha256(json.dumps(policies, default=vars, sort_keys=True).encode()).hexdigest()[:12]


Listed = dict[str, dict[str, Policy]]
"""By table in lower case, and then by role."""


def listed(folder: Path) -> Listed:
    return _parsed(folder / FILE, stamp_of(folder / FILE))


@lru_cache(maxsize=8)
def _parsed(path: Path, stamp: str) -> Listed:
    given = (specs.load(path) or {}) if stamp else {}
    tables = (given.get("tables") or {}) if isinstance(given, Mapping) and set(given) <= {"tables"} else None
    if not isinstance(tables, Mapping) or not all(
        isinstance(r, Mapping) and set(r) <= {VIEWER, EDITOR} for r in tables.values()
    ):
        raise WorkspaceError(f"{FILE} must give, under the key tables, each table's limits for viewer or editor.")
    return {
        table.strip().lower(): {role: Policy.of(spec, f"{FILE}, {table}, {role}") for role, spec in roles.items()}
        for table, roles in tables.items()
    }


def of_role(folder: Path, role: str) -> dict[str, Policy]:
    """A viewer with no limits of its own has the editor's, so that it never sees more."""
    if role not in (VIEWER, EDITOR):
        return {}
    found = ((table, roles.get(role, roles.get(EDITOR))) for table, roles in listed(folder).items())
    return {table: policy for table, policy in found if policy is not None}
