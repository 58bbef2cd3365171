"""What one visitor has open. It has no widgets: views watch it, and call its methods."""

from collections.abc import Callable
from functools import partial
from typing import Any

import panel as pn
import param

from workbench.core.clock import Clock
from workbench.core.errors import AccessError, CancelledError, NotFoundError, RuleError
from workbench.core.words import counted, listing
from workbench.profiling.profile import Profile
from workbench.rules.result import Result
from workbench.rules.rule import Rule
from workbench.sources.table import Table
from workbench.ui.browsing import Browsing
from workbench.ui.tasks import Tasks, soon
from workbench.ui.typed_cells import TypedCells
from workbench.workspace import profiles
from workbench.workspace.catalog import Entry
from workbench.workspace.home import Workspace
from workbench.workspace.importing import source_has_changed
from workbench.workspace.samples import load_samples
from workbench.workspace.store import EDITOR, ROLES

LOOK_EVERY_MS = 2_000
SHOWN_RUNS = 30


class State(param.Parameterized):
    entries = param.List(doc="The workspace's tables.")
    loaded = param.Boolean(False)
    entry = param.Parameter(None, doc="The open table.")
    rules = param.List(doc="Its rules or, for a view shown as saved, those that it was saved with.")
    shared = param.List(doc="Other tables' rules that are also on this one, each with the table that holds it.")
    as_saved = param.Boolean(
        False, doc="Whether a view shows its stored flags rather than a check by rules of its own."
    )
    stale = param.List(doc="Why what is stored may be out of date.")
    wanted_workflow = param.String(doc="Set to a workflow's name, it has the app open that.")
    page = param.String(doc="The page that is shown in place of a table, such as connections.")
    wanted_page = param.String(doc="Set to a page's name, it has the app open that.")
    tab = param.String("Rows", doc="Of the table's page.")
    status = param.Dict({}, doc="What the open table's recorded runs say.")
    runs = param.List(doc="The latest of those.")
    since = param.Integer(0, doc="The run that the open table is compared with, or 0 for the previous one.")
    not_compared = param.String(doc="Why it is not.")
    role = param.String()
    checking = param.Boolean(False)
    problem = param.String(doc="Why the table could not be checked.")

    def __init__(self, home: Workspace) -> None:
        super().__init__()
        self.home, self.tasks = home, Tasks()
        self.browsing = Browsing(self.tasks)
        self.typed = TypedCells(self.browsing, self.tasks, lambda name: home.rulebook.read(name).declared.key)
        self.param.watch(self._allow, ["entry", "as_saved"])
        self.clock, self.role = Clock(), home.catalog.store.role
        self._name, self._seen, self._turn = "", object(), 0
        self._recalled = self._compared = object()
        self._plain: Result | None = None
        """What is to be compared with an earlier run."""

    def _allow(self, *_: object) -> None:
        changes = self.can_change(self.entry)
        self.typed.param.update(allowed=changes and not self.entry.view, can_waive=changes and not self.as_saved)

    def may(self, role: str) -> bool:
        """For leaving out what would only be refused. The workspace itself is what refuses."""
        return self.role in ROLES[ROLES.index(role) :]

    def can_change(self, entry: Entry | None) -> bool:
        return entry is not None and self.may(EDITOR) and "limited" not in entry.origin["found"]

    async def start(self, name: str = "", *, opening: bool = True) -> None:
        await self.refresh()
        known = {entry.name.lower(): entry.name for entry in self.entries}
        if opening and name and name.lower() not in known:
            self.problem = f"The workspace has no table {name}."
        elif opening and known:
            await self.open(known.get(name.lower(), self.entries[0].name))
        self.loaded = True

    def keep_looking(self, *others: Callable[[], Any]) -> None:
        """For what a notebook, the command line or another page changes."""
        if pn.state.curdoc and pn.state.curdoc.session_context:
            for refresh in (self.refresh, *others):
                pn.state.add_periodic_callback(partial(soon, refresh), LOOK_EVERY_MS)

    async def open(self, name: str, *, as_saved: bool = True) -> None:
        self.since *= name == self._name
        self._name, self._seen, self.clock = name, object(), Clock()
        self.page = "" if name else self.page
        self.as_saved = as_saved and any(entry.view for entry in self.home.catalog.entries() if entry.name == name)
        await self.refresh()

    async def refresh(self) -> None:
        """Catches up with the workspace, whoever has changed it."""
        name = self._name
        with self.tasks.reporting(lambda message: self.param.update(problem=message)):
            try:
                entries, entry, text, stale = await self.tasks.run("", partial(self._look, name))
                self.role = self.home.catalog.store.role
            except AccessError:  # the user has been removed
                self.param.update(entries=[], entry=None, rules=[], role="", page="")
                raise
            if name != self._name:
                return
            seen = name, text, tuple(known.version for known in entries)
            self.param.update(entries=entries, stale=stale)
            if seen != self._seen:
                self._seen = seen
                if entry is None:
                    self._plain = None
                    self.param.update(entry=None, rules=[], problem="")
                else:
                    await self._check(entry)
            await self._recall(name, entry is not None, text)
            await self._compare()

    async def _compare(self) -> None:
        """Says of each violation whether it is new, once the grid has the plain result."""
        result, turn = self._plain, self._turn
        wanted = result, self.since, [(run.id, run.status) for run in self.runs[:2]]
        if result is None or wanted == self._compared:
            return
        self._compared, self.not_compared = wanted, ""
        try:
            result = await self.tasks.run(
                "Comparing", partial(self.home.triage.news, result, self.since or None), "news"
            )
        except (NotFoundError, RuleError) as error:
            self.not_compared = str(error)
        if turn == self._turn and wanted is self._compared and result is not self.browsing.result:
            await self.browsing.show(result)

    async def compare_with(self, run: int) -> None:
        self.since = run
        await self.refresh()

    async def withdraw_waiver(self, *ids: str, id: str = "") -> None:
        with self.tasks.reporting():
            await self.change("", partial(self.home.triage.withdraw, self._name, *filter(None, (*ids, id))))

    async def _recall(self, name: str, is_there: bool, rules: str) -> None:
        monitoring = self.home.monitoring
        runs = await self.tasks.run("", partial(monitoring.runs, name, SHOWN_RUNS)) if is_there else []
        if (seen := (name, rules, runs)) != self._recalled and name == self._name:
            status = await self.tasks.run("", partial(monitoring.status, name)) if is_there else {}
            if name == self._name:
                self._recalled = seen
                self.param.update(runs=runs, status=status)

    def go_to(self, name: str) -> None:
        self.wanted_page = name

    async def run_checks(self) -> None:
        """A recorded run, of the source as it is now."""
        name = self._name
        with self.tasks.reporting():
            checks = await self.change(f"Checking {name}", partial(self.home.monitoring.run, name))
            failure = next((run.message for run in checks.runs if run.message), "")
            self.tasks.tell(failure or checks.headline(), {0: "valid", 4: "error"}.get(checks.exit_code, "warning"))

    def _look(self, name: str) -> tuple[list[Entry], Entry | None, str, list[str]]:
        entries = self.home.catalog.entries()
        entry = next((entry for entry in entries if entry.name == name), None)
        if entry is None:
            return entries, None, "", []
        texts = [
            text for known in entries if "also_on" in (text := self.home.rulebook.text(known.name)) or known is entry
        ]
        stale = (
            self.home.stale(name) if entry.view else ["its source has changed, or is gone"] * source_has_changed(entry)
        )
        return entries, entry, "".join(texts), stale

    async def _check(self, entry: Entry) -> None:
        home, name = self.home, entry.name
        self._turn = turn = self._turn + 1
        self.param.update(checking=True, problem="")
        table = self._plain = None
        try:
            if self.as_saved:
                result = await self.tasks.run(f"Opening {name}", partial(home.view_result, name), "check")
                self.param.update(entry=entry, rules=list(result.rules), shared=[])
            else:
                table = await self.tasks.run(f"Opening {name}", partial(self._open, name), "check")
                if self.browsing.result is None or self.browsing.result.table is not table:
                    self.param.update(entry=entry, rules=[], shared=[])
                    await self.browsing.show(Result(table, (), (), self.clock), checked=False)
                if turn != self._turn:
                    return
                self.entry = entry
                rules, shared = await self.tasks.run(
                    "", lambda: (home.rules(name), home.rulebook.shared_with(name)), "check"
                )
                self.param.update(rules=rules, shared=shared)
                result = await self.tasks.run(
                    f"Checking {name}", partial(home.check, table, stored=True, clock=self.clock), "check"
                )
            await self.browsing.show(result, checked=bool(result.outcomes))
            if turn == self._turn and result.outcomes and result.declared.key and not self.as_saved:
                self._plain = result
        except Exception as error:
            if isinstance(error, AccessError):  # what the grid has from before must go
                self.entry = None
            if turn == self._turn and table is not None:  # flags from before must not pass for the current ones
                await self.browsing.show(Result(table, (), (), self.clock), checked=False)
                self.problem = "The check was cancelled." if isinstance(error, CancelledError) else ""
            raise
        finally:
            if turn == self._turn:
                self.checking = False

    def _open(self, name: str) -> Table:
        profiles.recall(self.home.catalog, table := self.home.table(name))
        return table

    async def check_again(self) -> None:
        await self.open(self._name, as_saved=self.as_saved)

    async def change(self, label: str, work: Callable[[], Any]) -> Any:
        """Runs a change to the workspace. The page then catches up by itself."""
        try:
            return await self.tasks.run(label, work)
        finally:
            soon(self.refresh)

    async def load_samples(self) -> None:
        with self.tasks.reporting():
            await self.open(await self.tasks.run("Loading the samples", partial(load_samples, self.home)))

    async def bring_up_to_date(self) -> None:
        """Refreshes a view, or reads a table's source again."""
        name, update = self._name, self.home.refresh_view if self.entry.view else self.home.current
        with self.tasks.reporting():
            table = await self.change(f"Refreshing {name}", partial(update, name))
            self.tasks.tell(f"{name} is up to date: {counted(table.rows, 'row')}.")

    async def set_reading(self, columns: list[str], settings: dict[str, Any]) -> None:
        with self.tasks.reporting():
            await self.change(
                "Reading", partial(self.home.set_reading, self._name, columns=dict.fromkeys(columns, settings))
            )

    async def remove(self) -> None:
        name = self._name
        await self.tasks.run("", partial(self.home.remove, name))
        self.tasks.tell(f"Removed {name}.")
        await self.start()

    def columns(self) -> dict[str, list[str]]:
        """Of each of the workspace's tables."""
        return {entry.name: [column["name"] for column in entry.columns] for entry in self.entries}

    def rule(self, rule_id: str) -> Rule | None:
        return next((rule for rule in self.rules if rule.id == rule_id), None)

    async def accept(self, rules: list[Rule]) -> None:
        """Adds rules that were offered or suggested."""
        name = self._name

        async def undo() -> None:
            with self.tasks.reporting():
                await self.change("", lambda: [self.home.delete_rule(name, rule.id) for rule in added])

        with self.tasks.reporting():
            added = await self.change("", partial(self.home.add_rules, name, rules))
            self.tasks.tell(f"Added {listing([rule.id for rule in added], most=5)}.", "valid", undo)
            if self.as_saved:
                await self.open(name, as_saved=False)

    async def accept_one(self, rule: Rule) -> None:
        await self.accept([rule])

    async def undo_corrections(self, name: str, batch: int) -> None:
        with self.tasks.reporting():
            await self.change("Undoing", partial(self.home.undo_corrections, name, batch))
            self.tasks.tell("The corrections are undone.", "info")

    def to_compare(self) -> dict[str, Callable[[], Profile]]:
        """The open table's earlier versions, and the other tables."""
        profile, name = partial(self.home.profile, stored=True), self._name
        known = any(entry.name == name for entry in self.entries)
        earlier = self.home.versions(name)[1:] if known else []
        alike = len(set(map(str, earlier))) < len(earlier)
        versions = {
            f"its version of {version}" + f" ({version.id})" * alike: partial(profile, name, version=version.id)
            for version in earlier
        }
        return {
            **versions,
            **{entry.name: partial(profile, entry.name) for entry in self.entries if entry.name != name},
        }

    async def switch_rule(self, id: str) -> None:
        with self.tasks.reporting():
            if rule := self.rule(id):
                await self.change("", partial(self.home.update_rule, self._name, rule, active=not rule.active))

    async def delete_rule(self, id: str) -> None:
        name = self._name

        async def undo() -> None:
            with self.tasks.reporting():
                await self.change("", partial(self.home.add_rules, name, [deleted]))

        with self.tasks.reporting():
            deleted = await self.change("", partial(self.home.delete_rule, name, id))
            self.tasks.tell(f"Deleted {id}.", "info", undo)
