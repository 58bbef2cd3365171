"""The list of incidents, and the dialog in which one is handled."""

from collections.abc import Iterator
from functools import partial

import panel_material_ui as pmui

from workbench.core.words import listing
from workbench.reports.nodes import Child, button, el
from workbench.ui import forms
from workbench.ui.dialogs import Dialog
from workbench.ui.markup import Markup, banner
from workbench.ui.monitoring.runs import severity, show_run, when
from workbench.ui.monitoring.schedules import deliveries
from workbench.ui.pages import SidePage, at_right, listed
from workbench.workspace.monitoring.incidents import STATES, Incident

SHOWN = {"Needing attention": ("open", "acknowledged"), "Muted": ("muted",), "Resolved": ("resolved",)}


class IncidentsPage(SidePage):
    def __init__(self, dialog: Dialog) -> None:
        super().__init__(dialog, {"run": partial(show_run, dialog), "show": self._show, "handle": self._handle})
        self._shown = next(iter(SHOWN))

    async def _show(self, which: str) -> None:
        self._shown = which
        await self.refresh()

    async def refresh(self) -> None:
        monitoring = self.home.monitoring
        with self.tasks.reporting():
            found, sent = await self.tasks.run(
                "", lambda: (monitoring.incidents(SHOWN[self._shown]), monitoring.alerts.deliveries())
            )
            stuck = {alert["incident"] for alert in sent if alert["error"] and alert["status"] != "sent"}
            tabs = (
                button(".primary" if name == self._shown else ".plain", name, send={"action": "show", "which": name})
                for name in SHOWN
            )
            head = ("", "Table", "What", "Severity", "Status", "Failed checks", "Last seen", "")
            self.body.draw(
                el(".row", el("h1.grow", "Incidents"), tabs),
                el("p.soft", "An incident gathers the repeated failures of one table, category and family of rule."),
                listed(head, (_row(incident, incident.id in stuck) for incident in found), "No incidents here."),
            )

    async def _handle(self, number: int) -> None:
        monitoring = self.home.monitoring
        incident, sent = await self.tasks.run(
            "", lambda: (monitoring.incidents[number], monitoring.alerts.deliveries(number))
        )
        status = pmui.Select(label="Status", options=list(STATES), value=incident.status, **forms.SMALL)
        comment = pmui.TextAreaInput(label="Comment", auto_grow=True, rows=2, **forms.SMALL)
        ticket = forms.text_input("Link to a ticket", incident.ticket, placeholder="https://")

        async def save() -> None:
            changed = status.value * (status.value != incident.status)  # or it would undo somebody else's change
            work = partial(
                monitoring.incidents.update,
                number,
                changed,
                comment=comment.value_input or "",
                ticket=ticket.value_input,
            )
            await self.tasks.run("Saving", work)
            await self.refresh()

        about = Markup(nodes=[_story(incident), deliveries(sent)], sizing_mode="stretch_width", margin=(0, 0, 8, 0))
        self.dialog.ask(f"Incident {int(number)}", about, status, comment, ticket, confirm="Save", action=save)


def _row(incident: Incident, is_stuck: bool) -> list[Child]:
    rows = {"action": "run", "number": incident.run, "rule_ids": incident.rule_ids}
    passing = el(".soft", f"passing since {incident.passing_since[:10]}") if incident.passing_since else None
    return [
        str(incident.id),
        button(".link", incident.table, send={"action": "table", "name": incident.table})
        if incident.run
        else incident.table,
        [incident.category, el(".soft", f"{incident.family} {listing(incident.rule_ids, most=4)}")],
        severity(incident.severity),
        [incident.status, passing, el(".toned.error", "an alert has not arrived") if is_stuck else None],
        f"{incident.failed_checks:,}",
        [when(incident.last_seen), el(".soft", f"first on {incident.first_seen[:10]}")],
        at_right(
            el("a", "Ticket", href=incident.ticket, target="_blank", rel="noreferrer") if incident.ticket else None,
            button(".plain", "Rows", send=rows, aria_label=f"Rows of incident {incident.id}") if incident.run else None,
            button(
                ".plain",
                "Handle…",
                send={"action": "handle", "number": incident.id},
                aria_label=f"Handle incident {incident.id}",
            ),
        ),
    ]


def _story(incident: Incident) -> Iterator[Child]:
    yield el(
        ".banners",
        banner(incident.severity, "\n".join([incident.what[0].upper() + incident.what[1:], *incident.details])),
    )
    events = ([when(event["at"]), event["user"], event["status"], event["comment"]] for event in incident.events)
    yield el(".listed", listed(("When", "Who", "Status", "Comment"), events), style="max-height:20vh")
