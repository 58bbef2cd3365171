"""Runs rules and workflows at set times: once each, however many processes share the workspace."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from workbench.core.claims import Claim
from workbench.core.clock import zone
from workbench.core.errors import WorkbenchError, WorkspaceError
from workbench.core.jobs import Job
from workbench.core.kinds import Problem, Switch, Text
from workbench.workspace.monitoring.facts import COMPLETED, DIED, FAILED, IN_PROGRESS, iso
from workbench.workspace.monitoring.selection import Selection
from workbench.workspace.monitoring.settings import Settings, filled
from workbench.workspace.store import ADMIN

if TYPE_CHECKING:
    from workbench.workspace.home import Workspace

LOOK_SECONDS = 5
_log = logging.getLogger(__name__)


class Schedule(Selection):
    """Runs a workflow, or the monitoring and partitioned rules of some tables."""

    kind = "schedule"
    cron = Text(required=True, label="When, as cron", doc="Minute, hour, day, month and weekday: 0 6 * * 1-5.")
    timezone = Text("UTC", label="Time zone", doc="As in Europe/Berlin.")
    workflow = Text(doc="One of the workspace's, in place of a table.")
    configuration = Text(doc="The workflow's run configuration.")
    active = Switch(True, doc="Whether it fires.")
    owner = Text(doc="The user as whom it runs.")
    signed_in = Switch(False, doc="Whether that is one of the workspace's users, and not the machine's own.")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        if bool(self.workflow) == bool(self.selection().spec().keys() - {"kind"}):
            yield Problem("table", "Give either a table, which may be *, or a workflow.")
        if self.configuration and not self.workflow:
            yield Problem("configuration", "configuration goes with a workflow.")
        try:
            self.cron and self.following(datetime.now(zone(self.timezone)))
        except WorkbenchError as error:
            yield Problem("cron", str(error))

    def selection(self) -> Selection:
        return Selection(**{name: getattr(self, name) for name in Selection.fields()})

    def _times(self, after: datetime) -> Any:
        from cronsim import CronSim, CronSimError

        usual = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}
        try:
            if len((text := usual.get(self.cron.strip().lower(), self.cron)).split()) != 5:
                raise CronSimError("Wrong number of fields")
            return CronSim(text, after.astimezone(zone(self.timezone)))
        except CronSimError as error:
            raise WorkspaceError(f"cron is wrong ({error}). {self.fields()['cron'].doc}") from None

    def following(self, after: datetime) -> datetime:
        found: datetime | None = next(self._times(after), None)
        if found is None:
            raise WorkspaceError(f"cron {self.cron} never comes.")
        return found

    def in_words(self) -> str:
        return f"{self._times(datetime.now(zone('UTC'))).explain()}, {self.timezone}"

    @property
    def runs_what(self) -> str:
        if self.workflow:
            return f"the workflow {self.workflow}" + f" ({self.configuration})" * bool(self.configuration)
        chosen = {key: value for key, value in self.selection().spec().items() if key not in ("kind", "table")}
        return f"the rules of {self.table or '*'}" + "".join(f", {key} {value}" for key, value in chosen.items())

    @property
    def times(self) -> str:
        return f"{self.cron} {self.timezone} {self.active}"


class Schedules:
    def __init__(self, home: Workspace, settings: Settings) -> None:
        self._home, self._store, self._settings = home, home.catalog.store, settings

    def __getitem__(self, name: str) -> Schedule:
        return filled(Schedule(), self._settings.entry("schedules", name), f"The schedule {name}")

    def add(self, name: str, /, *, replace: bool = False, **settings: Any) -> Schedule:
        made = filled(
            Schedule(),
            settings | {"owner": self._home.user, "signed_in": bool(self._store.account)},
            f"The schedule {name}",
        )
        if made.workflow:
            self._home.workflows.read(made.workflow).settings()[0].configuration(made.configuration)
        elif made.table and "*" not in made.table:
            self._home.catalog.entry(made.table)
        self._settings.put("schedules", name, {k: v for k, v in made.spec().items() if k != "kind"}, replace=replace)
        self._plan(name, made)
        return made

    def remove(self, name: str) -> None:
        self._settings.remove("schedules", name)
        self._store.rows("DELETE FROM schedules WHERE name = ?", name)

    def _plan(self, name: str, schedule: Schedule) -> float:
        """When it is next due. That is worked out anew only if its times have changed."""
        if not (
            found := self._store.rows("SELECT due FROM schedules WHERE name = ? AND times = ?", name, schedule.times)
        ):
            self._store.rows(
                "INSERT INTO schedules (name, times, due) VALUES (?1, ?2, ?3) "
                "ON CONFLICT DO UPDATE SET times = ?2, due = ?3 WHERE times <> ?2",
                *(name, schedule.times, due := schedule.following(self._home.now()).timestamp()),
            )
        return float(found[0][0] if found else due)

    def __call__(self) -> list[dict[str, Any]]:
        """Each with its `next` time and its `last` firing, or with the `problem` that keeps it from firing."""
        found: list[dict[str, Any]] = []
        for name in self._settings.section("schedules"):
            try:
                due = self._plan(name, schedule := self[name])
            except WorkbenchError as error:
                found.append({"name": name, "problem": str(error)})
                continue
            ((claim, last),) = self._store.rows("SELECT claim, last FROM schedules WHERE name = ?", name)
            last = json.loads(last) | (
                {"status": FAILED, "message": DIED} if claim and not self._store.is_held(claim) else {}
            )
            if self._home.catalog.limits():  # it may quote any table
                last = {key: value for key, value in last.items() if key not in ("message", "severity")}
            about = {"when": schedule.in_words(), "runs": schedule.runs_what, "next": iso(due) * schedule.active}
            found.append({"name": name, **about, "last": last or None})
        return found

    def is_watched(self) -> bool:
        """Whether any process is firing them."""
        return any(self._store.is_held(claim) for (claim,) in self._store.rows("SELECT claim FROM schedulers"))

    def due(self) -> list[Callable[[], None]]:
        """Takes those that are due, and gives what fires each. Times that were missed count as one."""
        taken: list[Callable[[], None]] = []
        for name in self._settings.section("schedules"):
            with suppress(WorkspaceError):  # the list shows what is wrong with it
                schedule, now = self[name], self._home.now()
                if (due := self._plan(name, schedule)) <= now.timestamp() and schedule.active:
                    query = "UPDATE schedules SET due = ? WHERE name = ? AND due = ? RETURNING 1"
                    if self._store.rows(query, schedule.following(now).timestamp(), name, due):
                        taken.append(partial(self.fire, name))
        return taken

    def tick(self) -> None:
        """Fires those that are due, one after another, and sends the alerts that wait."""
        for fire in self.due():
            fire()
        self._home.monitoring.alerts.deliver()

    def fire(self, name: str) -> None:
        """Now, unless its last firing is still going on."""
        schedule, started = self[name], {"at": iso(self._home.now().timestamp())}
        self._plan(name, schedule)
        with self._store.claim() as claim:
            with self._store.transaction() as transaction:
                ((other, last),) = transaction.execute(
                    "SELECT claim, last FROM schedules WHERE name = ?", [name]
                ).fetchall()
                is_busy = bool(other) and self._store.is_held(other)
                last = (
                    json.loads(last) | {"skipped_at": started["at"]} if is_busy else started | {"status": IN_PROGRESS}
                )
                query = "UPDATE schedules SET claim = ?, last = ? WHERE name = ?"
                transaction.execute(query, [other if is_busy else claim.id, json.dumps(last), name])
            if not is_busy:
                ended = json.dumps(self._run(name, schedule))
                self._store.rows(
                    "UPDATE schedules SET claim = '', last = json_patch(last, ?) WHERE name = ?", ended, name
                )

    def _as_owner_of(self, schedule: Schedule) -> Workspace:
        return self._home.as_user(schedule.owner or self._home.user, signed_in=schedule.signed_in)

    def of_an_admin(self, workflow: str) -> str | None:
        """The name of a schedule that runs this workflow with more rights than an editor has."""
        for name in self._settings.section("schedules"):
            with suppress(WorkbenchError):
                if self[name].workflow.strip().lower() == workflow.lower() and self._as_owner_of(self[name]).may(ADMIN):
                    return name
        return None

    def _run(self, name: str, schedule: Schedule) -> dict[str, str]:
        try:
            home = self._as_owner_of(schedule)
            if schedule.workflow:
                run = home.monitoring.run_workflow(schedule.workflow, schedule.configuration)
                return {"status": COMPLETED, "severity": run.highest_severity, "message": run.headline()}
            checks = home.monitoring.run_selection(
                schedule.selection(), started_by=f"the schedule {name}", watching_only=True
            )
            is_done = checks.runs and all(run.status == COMPLETED for run in checks.runs)
            return {
                "status": COMPLETED if is_done else FAILED,
                "severity": checks.highest_severity,
                "message": checks.headline(),
            }
        except WorkbenchError as error:
            return {"status": FAILED, "message": str(error)}
        except Exception as error:
            _log.exception("The schedule %s crashed", name)
            return {"status": FAILED, "message": f"Something unexpected went wrong: {error!r}"}


class Scheduler:
    """Keeps a workspace's schedules firing and its alerts going out, on threads of its own."""

    def __init__(self, home: Workspace) -> None:
        from apscheduler.executors.pool import ThreadPoolExecutor
        from apscheduler.schedulers.background import BackgroundScheduler

        self._home, self._claim = home, Claim.new(home.catalog.store.claims)
        # Looking has threads of its own, so that long runs never keep another schedule from being taken.
        executors = {"default": ThreadPoolExecutor(2), "runs": ThreadPoolExecutor(4)}
        defaults = {"misfire_grace_time": None, "coalesce": True}
        self._timer = BackgroundScheduler(executors=executors, job_defaults=defaults, timezone="UTC")
        logging.getLogger("apscheduler").setLevel(logging.ERROR)

    def __enter__(self) -> Scheduler:
        store = self._home.catalog.store
        for (old,) in store.rows("SELECT claim FROM schedulers"):
            store.rows("DELETE FROM schedulers WHERE claim = ? AND NOT ?", old, store.is_held(old))
        store.rows("INSERT INTO schedulers VALUES (?)", self._claim.id)
        for work in (self._look, self._deliver):
            self._timer.add_job(work, "interval", seconds=LOOK_SECONDS, next_run_time=datetime.now(zone("UTC")))
        self._timer.start()
        return self

    def _look(self) -> None:
        with suppress(WorkbenchError):  # a file that is half edited is looked at again soon
            for fire in self._home.monitoring.schedules.due():
                self._timer.add_job(Job().run, args=[fire], executor="runs")

    def _deliver(self) -> None:
        with suppress(WorkbenchError):
            self._home.monitoring.alerts.deliver()

    def __exit__(self, *_: object) -> None:
        self._timer.shutdown(wait=False)
        self._claim.end()
