"""The workspace, as the library, the command line and the app all use it."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.connections.registry import Connections, Place, default_folder, local_path
from workbench.core.clock import Clock
from workbench.core.errors import AccessError, ConnectError, ReadError, RuleError, WorkspaceError
from workbench.core.kinds import Texts
from workbench.core.table import GivenTables
from workbench.rules.files import RuleSet, check_syntax, load_rules
from workbench.rules.outcome import Outcome
from workbench.rules.result import Result
from workbench.rules.rule import Rule
from workbench.rules.rule_csv import rule_sql
from workbench.sources.options import ReadOptions
from workbench.sources.read import read, read_cells, read_with
from workbench.sources.table import Table
from workbench.workspace import changes, checking, corrections, importing, profiles, refreshing, views
from workbench.workspace.catalog import Catalog, Entry
from workbench.workspace.names import checked_table_name, checked_workflow_name, looks_like_table_name, system_user
from workbench.workspace.rulebook import Rulebook, said
from workbench.workspace.store import EDITOR, OWNER, Store

if TYPE_CHECKING:
    from workbench.flows.repairs import Repair
    from workbench.profiling.profile import Profile
    from workbench.profiling.suggestions import Suggestions
    from workbench.server.notebook import NotebookApp
    from workbench.sources.edits import Change
    from workbench.workspace.access.team import Team
    from workbench.workspace.connections import WorkspaceConnections
    from workbench.workspace.corrections import Correction
    from workbench.workspace.monitoring.monitor import Monitoring
    from workbench.workspace.review import Review
    from workbench.workspace.triage import Triage
    from workbench.workspace.workflows import Workflows


def folder_of(place: Workspace | str | os.PathLike[str] | None) -> Path:
    return place.folder if isinstance(place, Workspace) else Path(place or default_folder()).expanduser().resolve()


def connections_of(place: Workspace | str | os.PathLike[str] | None) -> Connections:
    return place.catalog.connections if isinstance(place, Workspace) else Connections(folder_of(place))


class Workspace:
    """A folder of tables, their rules and saved views. It is made if it is not there."""

    def __init__(
        self, folder: str | os.PathLike[str] | None = None, *, user: str = "", now: Callable[[], datetime] | None = None
    ) -> None:
        """`now` stands in for the clock, to replay or to test."""
        self._open(Store(folder_of(folder)), user or system_user(), now or partial(datetime.now, UTC))

    def _open(self, store: Store, user: str, now: Callable[[], datetime]) -> Workspace:
        self.folder, self.user, self.now, self.catalog = store.folder, user, now, Catalog(store)
        self.rulebook = Rulebook(self.catalog, user)
        return self

    def __repr__(self) -> str:
        return f"Workspace({str(self.folder)!r})"

    @cached_property
    def workflows(self) -> Workflows:
        """Its saved workflows. `wb.run(name, workspace=home)` runs one."""
        from workbench.workspace.workflows import Workflows

        return Workflows(self)

    @cached_property
    def connections(self) -> WorkspaceConnections:
        """Its folders, object stores and databases."""
        from workbench.workspace.connections import WorkspaceConnections

        return WorkspaceConnections(self)

    @cached_property
    def monitoring(self) -> Monitoring:
        """Its recorded runs, schedules, incidents and alerts."""
        from workbench.workspace.monitoring.monitor import Monitoring

        return Monitoring(self)

    @cached_property
    def triage(self) -> Triage:
        """What is new in its tables, and their waivers."""
        from workbench.workspace.triage import Triage

        return Triage(self)

    @cached_property
    def team(self) -> Team:
        """Its users, their API keys, and what each role may see."""
        from workbench.workspace.access.team import Team

        return Team(self)

    def as_user(self, user: str, *, signed_in: bool = True, unlisted: str = "") -> Workspace:
        """As one of its users may see and change it. Whoever is not `signed_in` is the folder's owner."""
        store = self.catalog.store.as_seen_by(*(unlisted, user) if signed_in else (OWNER,))
        return object.__new__(Workspace)._open(store, user, self.now)

    def as_role(self, role: str | None) -> Workspace:
        """For this user, but with what a role sees. With none, that is everything."""
        return object.__new__(Workspace)._open(self.catalog.store.as_seen_by(role or OWNER), self.user, self.now)

    def may(self, role: str) -> bool:
        """Whether this user's role is that one, or a higher."""
        return self.catalog.store.may(role)

    def file(self, given: Any) -> Any:
        """The path of a file that this user may read. Anything but a path is given back."""
        place = self.catalog.connections.place(given)
        return (local_path(place) or str(place)) if isinstance(place, Place) else place

    def allow(self, path: str | os.PathLike[str]) -> None:
        """Lets a signed-in user read a file that they have uploaded."""
        if self.catalog.reach:
            self.catalog.reach.allowed.add(os.fspath(path))

    def tables(self) -> list[str]:
        """The names of its tables and views."""
        return self.catalog.names()

    def table(self, name: str) -> Table:
        """The stored version, whatever has become of its source."""
        return self.catalog.table(self.catalog.entry(name))

    def current(self, name: str) -> Table:
        """The table as its source is now, which is read again if it may have changed."""
        self.catalog.store.needs(EDITOR, "read a source again")
        entry = self.catalog.entry(name)
        try:
            found = importing.current(self.catalog.whole, name)
        except (ReadError, ConnectError):
            if not self.catalog.is_limited(name):
                raise
            raise AccessError(f"The source of {entry.name} cannot be read. An admin can see why.") from None
        return self.table(name) if self.catalog.is_limited(name) else found

    def import_table(self, source: Any, name: str, **options: Any) -> Table:
        """Stores anything that `wb.read` takes as `schema.table`. A table of that name keeps its rules and readings."""
        self.catalog.check_changeable(name := checked_table_name(name))
        last = self.catalog.find(name)
        if isinstance(source, Table):  # read already, with settings of its own
            return self.keep(read(source, **options), name)
        settings = importing.saved_options(last).updated(ReadOptions.of(options))
        return self._with_key(importing.bring(self.catalog, name, source, settings), is_new=last is None)

    def _with_key(self, table: Table, *, is_new: bool) -> Table:
        """A database's primary key becomes a new table's key."""
        if is_new and (key := table.origin.found.get("key")) and not self.rulebook.read(table.name).declared.key:
            self.declare(table.name, key=key)
        return table

    def preview(self, source: Any, name: str, options: ReadOptions) -> Table:
        """What importing under this name would store, with exactly these settings. `keep` then stores it."""
        self.catalog.check_changeable(name)
        cells = read_cells(self.catalog.connections.place(source), options)
        return importing.settled(self.catalog, cells, options, self.catalog.find(name))

    def keep(self, table: Table, name: str, upload: Path | None = None) -> Table:
        """Stores a table as it was read. If that was from a temporary file, `upload`, a copy of the file is kept."""
        self.catalog.check_changeable(name := checked_table_name(name))
        is_new = not self.catalog.find(name)
        return self._with_key(importing.store(self.catalog, name, table, upload=upload), is_new=is_new)

    def set_reading(self, name: str, **options: Any) -> Table:
        """Changes how a table is read, now and from now on. It takes the options of `wb.read`."""
        self.catalog.check_changeable(name)
        return importing.change_readings(self.catalog.whole, name, ReadOptions.of(options))

    def remove(self, name: str) -> None:
        """Takes a table or a view out of the workspace. Its source, its rules file and any rule CSV stay."""
        with self.catalog.store.transaction() as transaction:
            self.catalog.withdraw(transaction, self.catalog.entry(name, transaction).name)

    def rules(self, table: str) -> list[Rule]:
        return self.rulebook.read(table).rules

    def add_rules(self, table: str, rules: Any, *, replace: bool = False, bad_rows: bool = False) -> list[Rule]:
        """Adds all of the rules or none: from YAML, a rule CSV or a list. Gives them back with their IDs.

        `bad_rows` is for a rule CSV whose expressions describe the bad rows rather than the good ones.
        """
        table = self.catalog.entry(table).name
        given = load_rules(self.file(rules), table=table, bad_rows=bad_rows, known=partial(self._with_sql, table))
        if given.waivers:
            self.catalog.check_changeable(table)
        if not given.rules:
            raise RuleError("There is no rule in that, so nothing was added.")
        check_syntax(given.rules)
        if given.read.spec():
            self.catalog.check_changeable(table)
        read_with(self.table(table), given.read)  # so that bad settings are refused before any rule is added
        added = self.rulebook.add(table, given, replacing=replace)
        importing.change_readings(self.catalog.whole, table, given.read)
        return added

    def ensure_rules(self, table: str, rules: Any) -> None:
        """Adds those that the table does not have yet, so that a notebook's cell can be run again."""
        given, own = load_rules(self.file(rules), table=table), self.rules(table)
        if new := [rule for rule in given.rules if said(rule) not in map(said, own)]:
            self.add_rules(table, dataclasses.replace(given, rules=new), replace=True)

    def app(self, table: str = "", *, height: int = 720, proxy: str | bool | None = None) -> NotebookApp:
        """The whole app, for a notebook's cell. It opens on `table`.

        Under JupyterHub it goes through jupyter-server-proxy. For any other remote Jupyter, give `proxy`: True, or the
        path that Jupyter is served under.
        """
        from workbench.server.notebook import NotebookApp

        return NotebookApp(self, table, height=height, proxy=proxy)

    def cannot_run(self, table: str) -> list[Outcome]:
        """The table's rules that are wrong for it as it stands, found without reading its rows."""
        return [outcome for outcome in self.check(self.table(table).pick([]), stored=True).outcomes if not outcome.ran]

    def _with_sql(self, table: str) -> tuple[RuleSet, dict[str, str]]:
        own, stored = self.rulebook.read(table), self.table(table)
        return own, {rule.id: rule_sql(rule, stored, own.declared) for rule in own.rules}

    def declare(self, table: str, *, key: Any = None, tags: Mapping[str, Any] | None = None) -> None:
        """Says which columns identify a row, or tags columns for rules to aim at. An empty list takes either off."""
        stored, texts = self.table(table), Texts().convert
        named = None if key is None else tuple(stored.column(name).name for name in texts(key))
        self.rulebook.declare(
            table, named, {stored.column(name).name: tuple(texts(given)) for name, given in (tags or {}).items()}
        )
        if named:
            corrections.anchor_by(self.catalog.whole, stored.name, named)

    def rule_history(self, table: str, rule_id: str = "") -> list[changes.Change]:
        """Who changed what and when, oldest first: for one rule, or for all that the table has ever had."""
        found = changes.history(self.catalog.store, self.catalog.entry(table).name)
        return [change for change in found if rule_id.lower() in ("", change.rule_id.lower())]

    def update_rule(self, table: str, rule: Rule, **settings: Any) -> Rule:
        """Changes the rule that was read as `rule`. Refused if somebody has changed the same settings since."""
        return self.rulebook.update(table, rule, rule.copy(**settings))

    def delete_rule(self, table: str, rule_id: str) -> Rule:
        return self.rulebook.delete(table, rule_id)

    def check(
        self,
        table: Any,
        rules: Any = None,
        tables: Mapping[str, Any] | None = None,
        *,
        stored: bool = False,
        timezone: str = "",
        clock: Clock | None = None,
        record: bool = True,
        engine: Any = None,
        only_new: bool = False,
        since: int | None = None,
    ) -> Result:
        """Checks a table of the workspace, or anything that `wb.read` takes. Its rules can read the workspace's tables.

        Without `rules`, the table's own are used, and the run is recorded. Sources are read as they are now, unless
        `stored`. A check on a Spark `engine` is not recorded. A recorded one is compared with the previous run, or
        with the run `since`. With `only_new`, its statuses go by what is new since the last accepted run.
        """
        return checking.check(
            self, table, rules, tables or {}, stored=stored, timezone=timezone, clock=clock, record=record,
            engine=engine, only_new=only_new, since=since,
        )  # fmt: skip

    def status(self, table: str, **asked: Any) -> dict[str, Any]:
        """How a table stood at its recorded runs, as `workbench status --json` prints it."""
        return self.monitoring.status(table, **asked)

    def profile(self, name: str, *, version: str = "", stored: bool = False, brief: bool = False) -> Profile:
        """Of the table as its source is now, unless `stored`; or of one of its `versions`, or the `previous` one.

        A full profile is kept with its version.
        """
        if version:
            return profiles.of_version(self.catalog, name, version)
        return profiles.of_table(self.catalog, self.table(name) if stored else self.current(name), brief=brief)

    def versions(self, name: str) -> list[profiles.Version]:
        """Those of a table that have a profile, or still have their rows. The current one is first."""
        return profiles.versions(self.catalog, name)

    def suggest(
        self, name: str, tables: Mapping[str, Any] | None = None, *, stored: bool = False, every: bool = False
    ) -> Suggestions:
        """Rules that the table points to and, unless `every`, does not have yet. It may refer to any table here."""
        from workbench.profiling.suggestions import suggest_with

        table = self.profile(name, stored=stored).table
        imported = [entry for entry in self.catalog.entries() if not entry.view and entry.name != table.name]
        near_first = sorted(imported, key=lambda entry: entry.name.partition(".")[0] != table.name.partition(".")[0])
        others = {key: read(self.catalog.connections.place(data)) for key, data in (tables or {}).items()}
        for entry in near_first:
            with suppress(AccessError):  # its limits no longer fit it
                others[entry.name] = self.catalog.table(entry)
        return suggest_with(table, GivenTables(others)).without(
            [] if every else self.rulebook.applying(table.name).rules
        )

    def review(self, changes: Any, table: str = "", *, stored: bool = False) -> Review:
        """What some corrections would change, before any is made. `correct` then makes them.

        `changes` is the path of an exported workbook that has come back, or maps (row, column) to a cell's new text.
        Rows count from 1. A workbook knows its table, unless it was exported from a file or under another name.
        """
        from workbench.workspace.review import review

        check = partial(self.check, stored=True, clock=Clock(), record=False)
        return review(self.rulebook, self.file(changes), table, self.table if stored else self.current, check)

    def correct(self, review: Review, *, conflicts: str = "", only: Iterable[Change] | None = None) -> Table:
        """Makes a new version of the table, and never touches its source. It can be undone.

        If there are `conflicts`, say whether to `keep` the table's cells or `take` the new ones. Or choose `only` some.
        """
        from workbench.workspace.review import accept

        return accept(self.rulebook, review, conflicts, only)

    def corrections(self, table: str) -> list[Correction]:
        """Every correction of a table, oldest first, with whether it applies to the table as it is stored now."""
        if self.catalog.is_limited(table):
            self.catalog.check_changeable(table)
        entry = self.catalog.entry(table)
        return corrections.replayed(self.catalog.table(entry.as_read), corrections.batches(self.catalog, entry.name))

    def undo_corrections(self, table: str, batch: int | None = None) -> Table:
        """Takes back one batch, by default the latest. That too makes a new version, and is recorded."""
        self.catalog.check_changeable(table)
        entry = self.catalog.entry(table)
        undone = corrections.undone(corrections.batches(self.catalog, entry.name), batch, entry.name, self.user)
        return importing.store(self.catalog, entry.name, self.catalog.table(entry.as_read), over=entry, batch=undone)

    def repairs(self, table: str, rule_id: str) -> list[Repair]:
        """The steps that would clear violations of a rule, each tried on the stored table."""
        from workbench.workspace.running import repairs

        return repairs(self, table, rule_id)

    def try_rule(self, table: str, rule: Rule, clock: Clock) -> Result:
        """What a rule that is being written would give on the stored table."""
        return self.check(table, dataclasses.replace(self.rulebook.read(table), rules=[rule]), stored=True, clock=clock)

    def has(self, name: object) -> bool:
        """Whether this names a table here."""
        return isinstance(name, str) and looks_like_table_name(name.strip()) and bool(self.catalog.find(name))

    def save_view(self, result: Result, name: str, *, workflow: str = "", replace: bool = False) -> Table:
        """Stores the result's rows and flags as the table `schema.view`, and writes its rule CSV.

        An earlier view of the same table is replaced. One of another table needs `replace`.
        """
        name = checked_table_name(name)
        workflow = checked_workflow_name(workflow) if workflow.strip() else name.partition(".")[2]
        return self.catalog.table(views.save(self.rulebook, result, name, workflow, self.user, replacing=replace))

    def view_result(self, name: str) -> Result:
        """The result that a view was saved with or, if it is limited, that those rules give on what can be seen."""
        if self.catalog.is_limited(name):
            clock = Clock(now=datetime.fromisoformat((view := self._view(name).view)["checked_at"]))
            return self.check(self.table(name), view["rules"], stored=True, clock=clock)
        return views.saved_result(self.catalog, self._view(name))

    def rule_csv(self, name: str) -> Path:
        self.catalog.store.settle()
        return views.rule_csv_path(self.catalog, self._view(name))

    def stale(self, name: str) -> list[str]:
        """Why a view no longer shows what its definition would give. Empty if it is up to date."""
        return list(views.stale_reasons(self.rulebook, self._view(name)))

    def refresh_view(self, name: str) -> Table:
        """Makes a view again, from its sources as they are now. If a workflow saved it, the whole workflow runs."""
        self.catalog.check_changeable(name)
        return refreshing.refresh(self, self._view(name))

    def _view(self, name: str) -> Entry:
        if not (entry := self.catalog.entry(name)).view:
            raise WorkspaceError(f"{entry.name} is an imported table, not a materialized view.")
        return entry
