"""The jobs that were asked for through the API."""

from functools import partial

from workbench.reports.nodes import Child, button, el
from workbench.ui.copies import as_json
from workbench.ui.dialogs import Dialog
from workbench.ui.monitoring.runs import when
from workbench.ui.pages import SidePage, at_right, listed
from workbench.ui.verdicts import status_chip
from workbench.workspace import jobs


class JobsPage(SidePage):
    def __init__(self, dialog: Dialog) -> None:
        super().__init__(dialog, {"cancel": self._cancel})

    async def refresh(self) -> None:
        with self.tasks.reporting():
            found = await self.tasks.run("", partial(jobs.jobs, self.home, most=100))
            about = el(
                "p.soft",
                "What pipelines have asked for through ",
                el("a", "the API", href="api/docs", target="_blank"),
                ". Its keys are in the user menu.",
            )
            table = listed(("Job", "What", "User", "Asked", "Status", ""), map(_row, found), "No jobs yet.")
            self.body.draw(el("h1", "API jobs"), about, table)

    async def _cancel(self, number: int) -> None:
        with self.tasks.reporting():
            await self.tasks.run("", partial(jobs.cancel, self.home, str(number)))
        await self.refresh()


def _row(job: jobs.JobRecord) -> list[Child]:
    severity = (job.result or {}).get("highest_severity")
    tone = {"finished": severity or "valid", "failed": "execution_error"}.get(job.status, "info")
    label = job.status.replace("_", " ") + f": {severity}" * bool(severity and job.status == "finished")
    cancel = (
        button(".plain", "Cancel", send={"action": "cancel", "number": job.id})
        if job.status in ("queued", "running")
        else None
    )
    return [
        [str(job.id), el(".soft", job.business_key)],
        [job.type.replace("_", " "), el(".soft", job.about), as_json(job.result) if job.result else None],
        job.user,
        when(job.created_at),
        [status_chip(tone, label), el(".soft", job.error[:300])],
        at_right(cancel),
    ]
