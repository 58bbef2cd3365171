"""The `workbench` command. Each subcommand makes one library call, and imports what it needs when it runs."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from workbench.cli import (
    checking,
    connections,
    copying,
    correcting,
    monitoring,
    profiling,
    serving,
    tables,
    team,
    triage,
    watching,
    workflows,
)
from workbench.cli.shared import COULD_NOT, print_json, say, workspace_option
from workbench.core.errors import WorkbenchError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="workbench")
@workspace_option
def workbench() -> None:
    """Check tables against rules, and see every bad cell with its reasons.

    Exit codes: 0 valid, 1 warning, 2 error, 3 fatal, 4 anything that could not be done.
    """


for _command in (
    serving.serve, checking.check, profiling.profile, profiling.suggest, tables.import_, tables.tables, tables.rules,
    tables.refresh, correcting.corrections, workflows.validate, workflows.run_, workflows.workflows,
    connections.connections, copying.copy, copying.verify, monitoring.monitor, monitoring.status,
    monitoring.history, monitoring.incidents, watching.schedules, watching.alerts, team.users, team.keys, team.limits,
    triage.causes, triage.trace, triage.waivers,
):  # fmt: skip
    workbench.add_command(_command)


def run(arguments: Sequence[str]) -> int:
    try:
        return int(workbench.main(arguments, "workbench", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        return COULD_NOT
    except click.UsageError as error:
        message = f"{error.format_message()} See {error.ctx.command_path if error.ctx else 'workbench'} --help."
    except WorkbenchError as error:
        message = str(error)
    except (click.Abort, KeyboardInterrupt):
        message = "Interrupted."
    except SystemExit:  # how click reports a closed pipe, with a 1 that would read as a warning
        return COULD_NOT
    except Exception as error:
        if os.environ.get("WORKBENCH_DEBUG"):
            raise
        message = f"Something unexpected went wrong: {error!r}. Set WORKBENCH_DEBUG=1 to see where."
    say(f"workbench: {message}", err=True)
    if "--json" in arguments:
        print_json({"highest_severity": "error", "complete": False, "error": message, "notes": [], "rules": []})
    return COULD_NOT


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Looking for cycles among all that is imported, on the way in and on the way out, slows a small check.
    gc.set_threshold(20_000)
    code = run(sys.argv[1:])
    gc.freeze()
    sys.exit(code)
