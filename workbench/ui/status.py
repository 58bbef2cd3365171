"""The progress bar with its Cancel button, and the notice at the foot of the page."""

import asyncio
import inspect

import panel as pn

from workbench.reports.nodes import button, el
from workbench.ui.markup import Markup, banner, icon_button
from workbench.ui.tasks import Notice, Tasks

NOTICE_SECONDS = 8


class Status(pn.viewable.Viewer):
    """It floats above dialogs too, so that whatever they start can be cancelled."""

    def __init__(self, tasks: Tasks) -> None:
        super().__init__()
        self._tasks = tasks
        self._view = Markup({"cancel": self._cancel, "dismiss": self._dismiss, "undo": self._undo}, width=0, height=0)
        tasks.param.watch(lambda *_: self._draw(), ["progress", "notice"])
        tasks.param.watch(self._expire, "notice")

    def __panel__(self) -> Markup:
        return self._view

    def _draw(self) -> None:
        notice: Notice | None = self._tasks.notice
        shown = []
        if notice:
            undo = button(".plain", "Undo", send={"action": "undo"}) if notice.undo else None
            shown.append(banner(notice.level, notice.text, undo, icon_button("close", "Dismiss", action="dismiss")))
        if self._tasks.progress:
            label, fraction = self._tasks.progress
            bar = el("progress", value=fraction, aria_label=label)
            cancel = button(".plain", "Cancel", send={"action": "cancel"})
            shown.append(el(".banner.info.progress", el("span.text", f"{label}…"), bar, cancel, role="status"))
        self._view.draw(el(".notices", shown, popover="manual") if shown else None)

    async def _expire(self, *_: object) -> None:
        notice = self._tasks.notice
        if notice and notice.level != "error":
            await asyncio.sleep(NOTICE_SECONDS)
            if self._tasks.notice is notice:
                self._dismiss()

    def _dismiss(self) -> None:
        self._tasks.notice = None

    def _cancel(self) -> None:
        self._tasks.cancel()
        self._tasks.tell("Cancelled.", "info")

    async def _undo(self) -> None:
        notice, self._tasks.notice = self._tasks.notice, None
        if notice and notice.undo and inspect.isawaitable(undoing := notice.undo()):
            await undoing
