"""The page of schedules, of where alerts go, and of how long history is kept."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from workbench.core.kinds import Choice
from workbench.reports.nodes import Child, button, el
from workbench.ui import forms
from workbench.ui.components import Handler
from workbench.ui.dialogs import Dialog, words
from workbench.ui.kind_form import KindForm, fields_form
from workbench.ui.markup import banner, icon, icon_button
from workbench.ui.monitoring.runs import when
from workbench.ui.pages import SidePage, at_right, listed
from workbench.ui.verdicts import status_chip
from workbench.workspace.monitoring.channels import CHANNELS
from workbench.workspace.monitoring.facts import COMPLETED, FAILED
from workbench.workspace.monitoring.schedules import Schedule
from workbench.workspace.store import ADMIN


def edit_schedule(dialog: Dialog, name: str = "", given: dict[str, Any] | None = None) -> None:
    state, schedules = dialog.state, dialog.state.home.monitoring.schedules
    given = dict(given or state.home.monitoring.settings.section("schedules").get(name) or {})
    (shown := Schedule()).fill({"cron": "0 6 * * *"} | given)
    title = forms.text_input("Name", name or f"{shown.table} daily".strip() * bool(shown.table), disabled=bool(name))
    choices = {"workflow": Choice(tuple(state.home.workflows.names()), label="Or a workflow")}
    keys = ["cron", "timezone", "table", "labels", "workflow", "configuration", "active"]
    views, values = fields_form(shown, keys, instead=choices)

    async def save() -> None:
        made = await state.tasks.run(
            "", partial(schedules.add, title.value_input.strip(), replace=bool(name), **given | values())
        )
        state.tasks.tell(f"It runs {made.runs_what}: {made.in_words()}.")

    dialog.ask("Edit the schedule" if name else "New schedule", title, *views, confirm="Save", action=save)


def deliveries(found: list[dict[str, Any]]) -> Child:
    def row(alert: dict[str, Any]) -> list[Child]:
        tone = "valid" if alert["status"] == "sent" else "error" if alert["error"] else "info"
        again = f" Tried {alert['attempts']}×" + f", again at {when(alert['due'])}" * bool(alert["due"]) + "."
        why = el(".soft", f"{alert['error'].rstrip('.')}.{again}") if alert["error"] else None
        return [when(alert["at"]), str(alert["incident"]), alert["channel"], [status_chip(tone, alert["status"]), why]]

    return listed(("Alert", "Incident", "To", "Delivery"), map(row, found))


class SchedulesPage(SidePage):
    def __init__(self, dialog: Dialog) -> None:
        self._monitoring = dialog.state.home.monitoring
        handlers: dict[str, Handler] = {
            "edit": partial(edit_schedule, dialog),
            "fire": partial(self._do, "Running", self._monitoring.schedules.fire),
            "remove": partial(self._remove, "schedule", self._monitoring.schedules.remove),
            "alert": self._edit_alert,
            "test": partial(self._do, "Sending", self._monitoring.alerts.test, done="The test was sent."),
            "silence": partial(self._remove, "alert", self._monitoring.alerts.remove),
            "retry": partial(self._do, "Sending", self._monitoring.alerts.retry),
            "keep": self._keep,
        }
        super().__init__(dialog, handlers)

    async def refresh(self) -> None:
        with self.tasks.reporting(lambda message: self.body.draw(el("h1", "Schedules"), banner("error", message))):
            self.body.draw(
                await self.tasks.run(
                    "", lambda: [*self._schedules(), *(self._alerts() if self.state.may(ADMIN) else ())]
                )
            )

    async def _do(self, label: str, work: Any, done: str = "", **named: str) -> None:
        with self.tasks.reporting():
            await self.state.change(label, partial(work, *named.values()))
            if done:
                self.tasks.tell(done)
        await self.refresh()

    def _remove(self, what: str, work: Any, name: str) -> None:
        action = partial(self._do, "", work, name=name)
        self.dialog.ask(f"Remove this {what}?", words(name), confirm="Remove", action=action)

    def _schedules(self) -> Iterator[Child]:
        found = self._monitoring.schedules()
        yield el(
            ".row", el("h1.grow", "Schedules"), button(".primary", icon("add"), "New schedule", send={"action": "edit"})
        )
        if found and not self._monitoring.schedules.is_watched():
            yield banner("warning", "Nothing is firing these. They need workbench serve, or workbench schedules run.")
        yield listed(("Schedule", "Runs", "When", "Next", "Last", ""), map(_schedule, found), "No schedules yet.")

    def _alerts(self) -> Iterator[Child]:
        alerts, kept = self._monitoring.alerts, self._monitoring.keep()
        sent = alerts.deliveries(most=30)
        retry = button(".plain", "Try again now", send={"action": "retry"}) if any(a["error"] for a in sent) else None
        yield el(
            ".row.heading",
            el("h1.grow", "Alerts"),
            retry,
            button(".plain", icon("add"), "New alert", send={"action": "alert"}),
        )
        yield el("p.soft", "One is sent each time that an incident's status changes.")
        rows = (_channel(name, spec if isinstance(spec, dict) else {}) for name, spec in alerts.settings().items())
        yield listed(("Name", "Kind", "For", ""), rows, "No place for alerts yet. Add a webhook, Slack or email.")
        yield deliveries(sent)
        about = (
            f"Results are kept for {kept.days:,} days, and the rows of each table's last {kept.failing_rows:,} runs. "
        )
        yield el("p.soft", about, button(".link", "Change", send={"action": "keep"}), style="margin-top:14px")

    def _edit_alert(self, name: str = "") -> None:
        alerts = self._monitoring.alerts
        form = KindForm(CHANNELS, name, alerts.settings().get(name), "webhook")

        async def test() -> None:
            await self.tasks.run(
                "Sending",
                partial(alerts.test, alerts.drafted(form.name, {"kind": form.kind, **form.settings()})),
                "dialog",
            )
            form.answer.draw(banner("valid", "The test was sent."))

        async def save() -> None:
            await self.tasks.run("", partial(alerts.add, form.name, form.kind, replace=bool(name), **form.settings()))
            await self.refresh()

        self.dialog.ask(
            "Edit the alert" if name else "New alert", *form.views, confirm="Save", action=save, beside={"Test": test}
        )

    def _keep(self) -> None:
        views, values = fields_form(self._monitoring.keep())

        async def save() -> None:
            await self.tasks.run("", partial(self._monitoring.keep, **values()))
            await self.refresh()

        about = words("Each run whose rows are kept holds on to the table as it was then.")
        self.dialog.ask("How long history is kept", about, *views, confirm="Save", action=save)


def _schedule(found: dict[str, Any]) -> list[Child]:
    name, last = found["name"], found.get("last") or {}
    tone = {COMPLETED: last.get("severity", "info"), FAILED: "execution_error"}.get(last.get("status", ""), "info")
    skipped = (
        f" It was still running at {when(last['skipped_at'])}, which was passed over." if "skipped_at" in last else ""
    )
    went = (
        [status_chip(tone, last["status"]), " ", when(last["at"]), el(".soft", last.get("message", "") + skipped)]
        if last
        else None
    )
    buttons = at_right(
        icon_button("run", f"Run {name} now", action="fire", name=name),
        icon_button("edit", f"Edit {name}", action="edit", name=name),
        icon_button("delete", f"Remove {name}", action="remove", name=name),
    )
    if "problem" in found:
        return [el("b", name), el(".toned.error", found["problem"]), "", "", "", buttons]
    return [el("b", name), found["runs"], found["when"], when(found["next"]) or "paused", went, buttons]


def _channel(name: str, spec: dict[str, Any]) -> list[Child]:
    kind = CHANNELS.get(str(spec.get("kind")).lower())
    buttons = at_right(
        button(".plain", "Test", send={"action": "test", "name": name}, aria_label=f"Test {name}"),
        icon_button("edit", f"Edit {name}", action="alert", name=name),
        icon_button("delete", f"Remove {name}", action="silence", name=name),
    )
    return [
        el("b", name),
        kind.title if kind else "unknown",
        f"{spec.get('tables') or 'every table'}, from {spec.get('severity') or 'warning'}",
        buttons,
    ]
