"""The active rules of every table, known without reading each rules file anew."""

import json
from typing import NamedTuple

from workbench.core.errors import WorkbenchError
from workbench.core.storage import stamp_of
from workbench.workspace.monitoring.facts import logic_of
from workbench.workspace.rulebook import Rulebook, also_on, shared_id


class Watched(NamedTuple):
    logic: str
    check_type: str
    category: str
    family: str
    wording: str


BROKEN = "(the rules file)"
"""Stands for the rules of a file that cannot be read."""


def active_rules(rulebook: Rulebook) -> dict[str, dict[str, Watched]]:
    """By the table's name in lower case, and then by rule ID."""
    store = rulebook.catalog.store
    store.settle()
    cached = {holder: (stamp, rules) for holder, stamp, rules in store.rows("SELECT * FROM watched")}
    names, shared = [name.lower() for name in rulebook.catalog.names()], []
    found: dict[str, dict[str, Watched]] = {name: {} for name in names}
    for holder in names:
        stamp, text = cached.get(holder, ("", "[]"))
        if stamp != (now := stamp_of(rulebook.path(holder))):
            text = json.dumps(_listed(rulebook, holder))
            store.rows("INSERT OR REPLACE INTO watched VALUES (?, ?, ?)", holder, now, text)
        for table, rule_id, *about in json.loads(text):
            if table == holder:
                found[holder][rule_id] = Watched(*about)
            elif table in found:
                shared.append((holder, table, rule_id, Watched(*about)))
    for holder, table, rule_id, rule in shared:
        found[table][shared_id(holder, rule_id, found[table])] = rule
    return found


def _listed(rulebook: Rulebook, holder: str) -> list[list[str]]:
    try:
        rules = [rule for rule in rulebook.read(holder).rules if rule.active]
    except WorkbenchError as error:
        return [[holder, BROKEN, "", "monitoring", "", "", str(error)]]
    return [
        [table, own.id, logic_of(own), own.check_type, own.category, own.family(), own.wording]
        for rule in rules
        for table in (holder, *also_on(rule, holder))
        if (own := rule if table == holder else rule.on_table(table))
    ]
