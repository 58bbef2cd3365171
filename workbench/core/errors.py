"""Faults that a user can put right. Every message names the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


class WorkbenchError(Exception):
    """Something could not be done, for a reason that the message gives."""


class ReadError(WorkbenchError):
    """A file or table could not be read."""


class EngineError(ReadError):
    """A Spark cluster cannot be reached, or cannot do what was asked."""


class WriteError(WorkbenchError):
    """An output could not be written. Whatever was there before is unchanged."""


class UnverifiedError(WriteError):
    """The target would not have held what the source does. `verification` has the figures, for a copy."""

    def __init__(self, difference: str = "What was read back differs from what was written.") -> None:
        super().__init__(f"{difference} The target is as it was.")
        self.difference = difference
        self.verification: Any = None


class PartlyWrittenError(WorkbenchError):
    """A database has committed, which cannot be undone, and a later output then failed."""


class ConnectError(WorkbenchError):
    """A connection is not set up rightly, cannot be reached, or does not hold what was asked for."""


class SqlError(WorkbenchError):
    """An expression or a query is wrong, or could not run."""


class RuleError(WorkbenchError):
    """A rule, or a file of rules, is wrong."""


class FlowError(WorkbenchError):
    """A workflow, or one of its steps, is wrong or could not run."""


class UntrustedError(FlowError):
    def __init__(self, step: str) -> None:
        super().__init__(
            f"The step {step} has Python, which can do all that you can on this machine. Read it, and then say that "
            "you trust it: in the app, or with --trust (trust=True)."
        )
        self.step = step


class WorkspaceError(WorkbenchError):
    """The workspace does not hold, or cannot do, what was asked."""


class NotFoundError(WorkspaceError):
    """There is no such table, rule, run or job."""


class AccessError(WorkbenchError):
    """The signed-in user may not do or see this."""


class BusyError(WorkbenchError):
    """Too much is waiting already."""


class ConflictError(WorkspaceError):
    """Somebody else changed the same thing first."""


class QualityError(WorkbenchError, AssertionError):
    """The data fails its rules. `result` has all that the check found."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result

    def _render_traceback_(self) -> list[str]:
        """In a notebook: the message alone, since the fault is not in the code."""
        return f"QualityError: {self}".splitlines()


class CancelledError(WorkbenchError):
    def __init__(self) -> None:
        super().__init__("Cancelled. Nothing was changed.")


def suggestion(word: str, options: Iterable[str], *, listed: str = "") -> str:
    """A sentence that offers the nearest option or, after the words in `listed`, the first few."""
    known = {option.lower(): option for option in options}
    if close := get_close_matches(word.lower(), known, n=1):
        return f" Did you mean {known[close[0]]}?"
    if listed and known:
        names = list(known.values())
        return f" {listed} {', '.join(names[:20])}{', …' if len(names) > 20 else '.'}"
    return ""
