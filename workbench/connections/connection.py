"""What every kind of connection has: its settings, its secrets, and errors that never show them."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import ClassVar

from workbench.core.errors import ConnectError, WorkbenchError
from workbench.core.secrets import HasSecrets
from workbench.core.words import counted, listing

KINDS: dict[str, type[Connection]] = {}


class Connection(HasSecrets):
    extra: ClassVar[str] = ""
    """What installs its `modules`."""
    modules: ClassVar[tuple[str, ...]] = ()
    example: ClassVar[str] = ""
    _folder = Path()
    """What its paths are relative to."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if vars(cls).get("kind"):
            KINDS[cls.kind] = cls

    @property
    def identity(self) -> str:
        return json.dumps(self.spec(), sort_keys=True)

    def full_path(self, text: str) -> Path:
        return self._folder / Path(text).expanduser()

    def local(self, path: str) -> Path | None:
        """Where that is on this machine, if it is a file or a folder here."""
        return None

    def root(self) -> str:
        """What the address of everything in it starts with."""
        raise NotImplementedError

    def schemas(self) -> list[str]:
        raise NotImplementedError

    def tables(self, schema: str) -> dict[str, str]:
        """Each table's name, with its path in the connection."""
        raise NotImplementedError

    def stamp(self, path: str) -> str:
        """Changes whenever the data does. Empty where there is no way to tell."""
        return ""

    def test(self) -> str:
        schemas = self.schemas()
        return f"{self.name} answers, and has {counted(len(schemas), 'schema')}" + (
            f": {listing(schemas)}." if schemas else "."
        )

    def reason(self, error: BaseException) -> str:
        cause = getattr(error, "orig", None) or error  # SQLAlchemy's own text has the statement and its values
        args = cause.args
        text = args[1] if len(args) > 1 and isinstance(args[0], int) and isinstance(args[1], str) else str(cause)
        lines = [" ".join(line.split()) for line in self.hidden(text).splitlines() if line.strip()]
        wanted = [*lines[:1], *(line for line in lines[1:] if line.startswith("DETAIL"))]
        return " ".join(wanted)[:400].rstrip(".") or type(cause).__name__

    @contextmanager
    def doing(self, what: str) -> Iterator[None]:
        """Whatever a driver raises becomes an error of ours."""
        if not all(map(find_spec, self.modules)):
            raise ConnectError(
                f"{self.title} needs an extra that is not installed. In the workbench's folder, run: "
                f"pip install '.[{self.extra}]'"
            )
        try:
            yield
        except WorkbenchError:
            raise
        except Exception as error:
            problem = ConnectError(f"Cannot {what}: {self.reason(error)}.")
        else:
            return
        try:
            raise problem from None
        finally:
            problem.__context__ = None  # or a log that prints the chain would show the driver's words
