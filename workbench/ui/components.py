"""The base of our own browser components, whose scripts and styles are in web/."""

import warnings
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

from panel.custom import JSComponent

from workbench.ui.tasks import soon

# Bokeh says so when the page sends back a model that it has already, and then simply uses its own.
warnings.filterwarnings("ignore", "reference already known")
Handler = Callable[..., object]


@cache
def web(*names: str) -> str:
    return "\n".join((Path(__file__).parent / "web" / name).read_text(encoding="utf-8") for name in names)


class Component(JSComponent):
    """The script sends `{action, ...}`, and the handler of that name gets the rest as arguments."""

    def __init__(self, handlers: Mapping[str, Handler] | None = None, **params: Any) -> None:
        super().__init__(**{"margin": 0} | params)
        self._handlers = dict(handlers or {})

    def _handle_msg(self, data: Any) -> None:
        arguments = dict(data)
        if handler := self._handlers.get(arguments.pop("action", None)):
            soon(partial(handler, **arguments))
