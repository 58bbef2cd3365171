"""Each table's rules, in a YAML file of their own."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any

from workbench.core import specs
from workbench.core.errors import ConflictError, NotFoundError, RuleError, suggestion
from workbench.core.words import listing
from workbench.rules.files import RuleSet, assign_ids, from_spec, load_rules
from workbench.rules.rule import Declared, Rule
from workbench.rules.waivers import MOST_WAIVERS, Waiver
from workbench.workspace import changes
from workbench.workspace.catalog import Catalog
from workbench.workspace.store import EDITOR, VIEWER, Transaction


@lru_cache(maxsize=64)
def _parsed(text: str, name: str) -> RuleSet:
    return from_spec(specs.loads(text, name), name)


def said(rule: Rule) -> dict[str, Any]:
    """All of it but what is assigned on saving."""
    return {key: value for key, value in rule.spec().items() if key not in ("id", "owner")}


def also_on(rule: Rule, holder: str) -> list[str]:
    """The full names, in lower case, of the other tables that a rule of the table `holder` is on."""
    return [(name if "." in name else f"{holder.partition('.')[0]}.{name}").lower() for name in rule.also_on]


def shared_id(holder: str, rule_id: str, taken: Iterable[str]) -> str:
    """What a shared rule goes by on a table whose own IDs are `taken`."""
    return f"{holder}:{rule_id}"[-100:] if rule_id.lower() in map(str.lower, taken) else rule_id


class Rulebook:
    def __init__(self, catalog: Catalog, user: str) -> None:
        self.catalog, self.user = catalog, user

    def path(self, table: str) -> Path:
        return self.catalog.store.folder / "Rules" / f"{table.lower()}.yaml"

    def text(self, table: str) -> str:
        return specs.read_text(path) if (path := self.path(table)).exists() else ""

    def read(self, table: str) -> RuleSet:
        self.catalog.store.settle()
        found = self._read(table := self.catalog.entry(table).name)
        if all(rule.id for rule in found.rules):
            return found
        with self._editing(table, changes.IN_THE_FILE) as edited:
            return edited[0]

    def _read(self, table: str) -> RuleSet:
        return load_rules(_parsed(self.text(table), self.path(table).name))

    @contextmanager
    def _editing(self, table: str, user: str = "") -> Iterator[list[RuleSet]]:
        """The rules as they are now, under the workspace's lock. What the block leaves in the list is saved."""
        with self.catalog.store.transaction(VIEWER if user else EDITOR, "change rules") as transaction:
            table = self.catalog.entry(table, transaction).name
            edited = [self._read(table)]
            _reserve_ids(transaction, edited[0].rules)
            changes.record(transaction, table, edited[0].rules, changes.IN_THE_FILE)
            yield edited
            assign_ids(edited[0].rules, count(transaction.counter("rule") + 1))
            _reserve_ids(transaction, edited[0].rules)
            changes.record(transaction, table, edited[0].rules, user or self.user)
            transaction.staging(self.path(table)).write_text(specs.dumps(edited[0].spec()), encoding="utf-8")

    @staticmethod
    def new_ids(transaction: Transaction) -> Iterator[str]:
        """For rules that are kept elsewhere. Each one that is taken is never given again."""
        for number in count(transaction.counter("rule") + 1):
            transaction.set_counter("rule", number)
            yield f"R{number}"

    def add(self, table: str, new: RuleSet, *, replacing: bool) -> list[Rule]:
        with self._editing(table) as edited:
            rules = edited[0].rules
            places = {rule.id.lower(): n for n, rule in enumerate(rules) if rule.id}
            taken = [rule.id for rule in new.rules if rule.id.lower() in places]
            if taken and not replacing:
                raise RuleError(
                    f"{table} already uses the {'IDs' if taken[1:] else 'ID'} {listing(taken)}, so nothing "
                    "was added. Choose to replace them (--replace), or give other IDs."
                )
            for rule in new.rules:
                rule.owner *= not self.catalog.store.account  # a signed-in user cannot name another
                if (at := places.get(rule.id.lower())) is None:
                    rule.owner = rule.owner or self.user
                    rules.append(rule)
                else:
                    rule.owner = rule.owner or rules[at].owner
                    rules[at] = rule
            old = edited[0].declared
            declared = Declared(new.declared.key or old.key, {**old.tags, **new.declared.tags})
            waivers = _merged(edited[0].waivers, new.waivers)
            edited[0] = replace(
                edited[0], timezone=new.timezone or edited[0].timezone, declared=declared, waivers=waivers
            )
        return new.rules

    def declare(self, table: str, key: tuple[str, ...] | None, tags: Mapping[str, tuple[str, ...]]) -> None:
        """The key, unless that is None, and the tags of the columns given."""
        with self._editing(table) as edited:
            old = edited[0].declared
            merged = {column: given for column, given in {**old.tags, **tags}.items() if given}
            edited[0] = replace(edited[0], declared=Declared(old.key if key is None else key, merged))

    def change_waivers(self, table: str, *, add: Sequence[Waiver] = (), remove: Sequence[str] = ()) -> None:
        with self._editing(table) as edited:
            known, unwanted = edited[0].waivers, set(map(str.lower, remove))
            for name in unwanted - {waiver.id.lower() for waiver in known}:
                raise NotFoundError(f"{table} has no waiver {name.capitalize()}.")
            edited[0] = replace(edited[0], waivers=_merged([w for w in known if w.id.lower() not in unwanted], add))

    def shared_with(self, table: str) -> list[tuple[str, Rule]]:
        """Other tables' rules that are also on this one, in its column names, each with the table that holds it."""
        holders = [
            name for name in self.catalog.names() if name.lower() != table.lower() and "also_on" in self.text(name)
        ]
        return [
            (holder, rule.on_table(table))
            for holder in holders
            for rule in self.read(holder).rules
            if table.lower() in also_on(rule, holder)
        ]

    def applying(self, table: str) -> RuleSet:
        """The table's own rules, and then those that others share with it."""
        own = self.read(table)
        for holder, rule in self.shared_with(table):
            rule_id = shared_id(holder, rule.id, (other.id for other in own.rules))
            own.rules.append(rule if rule_id == rule.id else rule.copy(id=rule_id))
        return own

    def update(self, table: str, before: Rule, after: Rule, *, insist: bool = False) -> Rule:
        """Applies what changed between `before` and `after`, and keeps what others changed meanwhile.

        Where both changed the same thing it is refused, unless `insist`.
        """
        with self._editing(table) as edited:
            rules = edited[0].rules
            at = _position(rules, before.id, "Somebody has deleted it meanwhile.")
            after = after.copy(owner=before.owner) if self.catalog.store.account else after
            old, mine, theirs = before.spec(), after.spec() | {"id": before.id}, rules[at].spec()
            changed = [key for key in old | mine if old.get(key) != mine.get(key)]
            clashes = [key for key in changed if theirs.get(key) not in (old.get(key), mine.get(key))]
            other_kind = theirs != old and len({old["kind"], mine["kind"], theirs["kind"]}) > 1
            if (clashes or other_kind) and not insist:
                now = listing([f"{key} is now “{theirs.get(key, '')}”" for key in clashes or ["kind"]])
                raise ConflictError(f"Somebody else has changed {before.id} meanwhile: its {now}. Yours was not saved.")
            rules[at] = Rule(**mine if other_kind else theirs | {key: mine.get(key) for key in changed})
        return rules[at]

    def delete(self, table: str, rule_id: str) -> Rule:
        with self._editing(table) as edited:
            rules = edited[0].rules
            return rules.pop(_position(rules, rule_id, suggestion(rule_id, (rule.id for rule in rules)).strip()))


def _merged(old: Sequence[Waiver], new: Sequence[Waiver]) -> tuple[Waiver, ...]:
    if len(merged := {waiver.id: waiver for waiver in (*old, *new)}) > MOST_WAIVERS:
        raise RuleError(
            f"A table has at most {MOST_WAIVERS:,} waivers. Withdraw some that have lapsed, or use thresholds."
        )
    return tuple(merged.values())


def _position(rules: list[Rule], rule_id: str, otherwise: str) -> int:
    for at, rule in enumerate(rules):
        if rule.id.lower() == rule_id.lower():
            return at
    raise ConflictError(f"There is no rule {rule_id}. {otherwise}".strip())


def _reserve_ids(transaction: Transaction, rules: list[Rule]) -> None:
    """The counter passes every ID of its own form, even one that a user gave, so that none is assigned again."""
    numbers = [int(found[1]) for rule in rules if (found := re.fullmatch(r"[Rr]([0-9]{1,9})", rule.id))]
    transaction.set_counter("rule", max([transaction.counter("rule"), *numbers]))
