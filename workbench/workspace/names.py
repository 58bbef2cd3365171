"""Names that become file names, and so must be safe on every system."""

import getpass
import re

from workbench.core.errors import WorkspaceError

_PART = r"\w[\w-]*"
_RESERVED = re.compile(r"(?i)con|prn|aux|nul|(com|lpt)\d")


def _safe(name: str, shape: str) -> bool:
    return (
        bool(re.fullmatch(shape, name)) and len(name.encode(errors="replace")) <= 100 and not _RESERVED.fullmatch(name)
    )


def looks_like_table_name(text: str) -> bool:
    return bool(re.fullmatch(rf"{_PART}\.{_PART}", text))


def checked_table_name(name: str) -> str:
    parts = str(name).strip().split(".")
    if len(parts) != 2 or not all(_safe(part, _PART) for part in parts):
        raise WorkspaceError(
            f"{name or 'That'} cannot be a table's name. Write it as schema.table, such as sales.orders, "
            "with up to 100 letters, digits, _ and - in each part."
        )
    return ".".join(parts)


def checked_workflow_name(name: str) -> str:
    if not _safe(name := name.strip(), r"\w([\w .-]*\w)?"):
        raise WorkspaceError(f"{name} cannot be a workflow's name. Use up to 100 letters, digits, spaces, _ and -.")
    return name


def plain_name(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name).strip("_-")[:80] or "table"


def system_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container can run as a user who has no name
        return "unknown"
