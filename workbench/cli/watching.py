"""`workbench schedules` and `workbench alerts`."""

import signal
import threading
from contextlib import suppress

import click

from workbench.cli import shared
from workbench.cli.shared import say
from workbench.core.jobs import cancel_all


@click.group()
@shared.workspace_option
def schedules() -> None:
    """Run rules and workflows at set times."""


@schedules.command("add")
@click.argument("name")
@shared.settings_argument
@shared.workspace_option
def add_schedule(name: str, settings: dict[str, object], replace: bool) -> None:
    """The keys are cron and timezone, and a table (which takes *) or a workflow and its configuration."""
    known = shared.existing_workspace().monitoring.schedules
    made = known.add(name, replace=replace, **settings)
    say(f"{name} runs {made.runs_what}: {made.in_words()}.")
    if not known.is_watched():
        say("It fires while workbench serve or workbench schedules run is running.")


@schedules.command("remove")
@click.argument("name")
@shared.workspace_option
def remove_schedule(name: str) -> None:
    """Forget a schedule."""
    shared.existing_workspace().monitoring.schedules.remove(name)


@schedules.command("list")
@shared.json_option
@shared.workspace_option
def list_schedules(as_json: bool) -> None:
    """List the schedules, each with its next time and how it last went."""
    found = shared.existing_workspace().monitoring.schedules()
    rows = [
        [
            s["name"],
            s.get("runs", ""),
            s.get("when", ""),
            s.get("next", ""),
            s.get("problem") or " ".join((s["last"] or {}).get(key, "") for key in ("at", "status", "message")),
        ]
        for s in found
    ]
    shared.print_json({"schedules": found}) if as_json else shared.say_table(
        [["Schedule", "Runs", "When", "Next", "Last"], *rows]
    )


@schedules.command("run")
@click.option("--once", is_flag=True, help="Fire what is due and end, as for the system's own scheduler.")
@shared.workspace_option
def run_schedules(once: bool) -> None:
    """Fire the schedules and retry the alerts, without the app."""
    from workbench.workspace.monitoring.schedules import Scheduler

    home = shared.existing_workspace()
    if once:
        return home.monitoring.schedules.tick()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Scheduler(home):
        say("Watching the schedules. Press Ctrl+C to stop.")
        threading.Event().wait()
    return cancel_all()


@click.group()
@shared.workspace_option
def alerts() -> None:
    """Say where to send word when an incident's status changes."""


@alerts.command("add")
@click.argument("name")
@click.argument("kind")
@shared.settings_argument
@shared.workspace_option
def add_alert(name: str, kind: str, settings: dict[str, object], replace: bool) -> None:
    """KIND is webhook, slack or email."""
    shared.existing_workspace().monitoring.alerts.add(name, kind, replace=replace, **settings)
    say(f"Saved {name}. Try it with: workbench alerts test {name}")


@alerts.command("remove")
@click.argument("name")
@shared.workspace_option
def remove_alert(name: str) -> None:
    """Send no more alerts there."""
    shared.existing_workspace().monitoring.alerts.remove(name)


@alerts.command()
@click.argument("name")
@shared.workspace_option
def test(name: str) -> None:
    """Send a test."""
    shared.existing_workspace().monitoring.alerts.test(name)
    say("The test was sent.")


@alerts.command("list")
@click.option("--retry", is_flag=True, help="First try again those that have not arrived.")
@shared.json_option
@shared.workspace_option
def list_alerts(retry: bool, as_json: bool) -> None:
    """List where alerts go, and the latest deliveries."""
    known = shared.existing_workspace().monitoring.alerts
    if retry:
        known.retry()
    names, found = list(known.settings()), known.deliveries()
    if as_json:
        return shared.print_json({"channels": names, "deliveries": found})
    say(f"Alerts go to: {', '.join(names) or 'nowhere yet'}")
    keys = ("at", "incident", "channel", "status", "attempts", "error")
    return (
        shared.say_table([list(map(str.capitalize, keys)), *([row[key] for key in keys] for row in found)])
        if found
        else None
    )
