"""The record of who changed which rule, how, and when."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from workbench.rules.rule import Rule
from workbench.workspace.store import Store, Transaction

IN_THE_FILE = "(edited in the file)"


@dataclass(frozen=True)
class Change:
    rule_id: str
    at: str
    user: str
    action: str
    """`created`, `edited` or `deleted`."""
    settings: dict[str, tuple[Any, Any]]
    """What each changed setting was, and what it became. None stands for its default."""

    @property
    def summary(self) -> str:
        def shown(value: object) -> str:
            return "the default" if value is None else f"“{value}”"

        edits = [f"{key} from {shown(old)} to {shown(new)}" for key, (old, new) in self.settings.items()]
        return f"changed {'; '.join(edits)}" if self.action == "edited" else self.action


def record(transaction: Transaction, table: str, rules: list[Rule], user: str) -> None:
    """Notes each way in which the rules differ from what was last recorded."""
    query = "SELECT rule, spec, max(rowid) FROM rule_changes WHERE key = ? GROUP BY rule"
    last = {rule_id: spec for rule_id, spec, _ in transaction.execute(query, [table.lower()])}
    now = dict.fromkeys(last) | {rule.id: json.dumps(rule.spec()) for rule in rules if rule.id}
    at = datetime.now(UTC).isoformat(timespec="seconds")
    for rule_id, spec in now.items():
        if spec != last.get(rule_id):
            transaction.execute(
                "INSERT INTO rule_changes VALUES (?, ?, ?, ?, ?)", [table.lower(), rule_id, at, user, spec]
            )


def history(store: Store, table: str) -> list[Change]:
    """Oldest first."""
    known: dict[str, dict[str, Any]] = {}
    changes = []
    for rule_id, at, user, spec in store.rows(
        "SELECT rule, at, user, spec FROM rule_changes WHERE key = ? ORDER BY rowid", table.lower()
    ):
        before, after = known.get(rule_id, {}), json.loads(spec or "{}")
        settings = {
            key: (before.get(key), after.get(key)) for key in before | after if before.get(key) != after.get(key)
        }
        changes.append(
            Change(rule_id, at, user, "edited" if before and after else "created" if after else "deleted", settings)
        )
        known[rule_id] = after
    return changes
