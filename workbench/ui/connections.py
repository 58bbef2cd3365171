"""The page of connections: setting one up, testing it, and importing its tables."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import panel as pn
import panel_material_ui as pmui

from workbench.connections.registry import kinds
from workbench.core.errors import ConnectError
from workbench.core.words import counted, listing
from workbench.reports.nodes import Child, button, el
from workbench.ui import copies, forms
from workbench.ui.components import Handler
from workbench.ui.dialogs import Dialog, words
from workbench.ui.kind_form import KindForm
from workbench.ui.markup import Markup, banner, icon, icon_button
from workbench.ui.pages import SidePage, at_right, listed
from workbench.ui.tasks import soon
from workbench.workspace.names import plain_name
from workbench.workspace.store import ADMIN


class ConnectionsPage(SidePage):
    def __init__(self, dialog: Dialog) -> None:
        handlers: dict[str, Handler] = {
            "edit": self._edit,
            "test": self._test,
            "browse": partial(ImportTables, dialog),
            "remove": self._remove,
            "copy": partial(copies.copy, dialog),
            "verify": partial(copies.Verify, dialog),
        }
        super().__init__(dialog, handlers)
        self.known: dict[str, Any] = {}

    async def refresh(self) -> None:
        with self.tasks.reporting(lambda message: self.body.draw(el("h1", "Connections"), banner("error", message))):
            self.known = await self.tasks.run("", self.home.connections.settings)
            self.body.draw(self._drawn())

    def _drawn(self) -> Iterator[Child]:
        yield el(
            ".row",
            el("h1.grow", "Connections"),
            button(".plain", icon("copy"), "Copy…", send={"action": "copy"}),
            button(".plain", icon("valid"), "Verify a copy…", send={"action": "verify"}),
            button(".primary", icon("add"), "New connection", send={"action": "edit"})
            if self.state.may(ADMIN)
            else None,
        )
        yield el("p.soft", "Folders, object stores and databases. Their passwords stay in environment variables.")
        rows = (self._row(name, spec if isinstance(spec, dict) else {}) for name, spec in sorted(self.known.items()))
        yield listed(("Connection", "Kind", "Where", "Tables here", ""), rows, "No connections yet.")

    def _row(self, name: str, spec: dict[str, Any]) -> list[Child]:
        kind = kinds().get(str(spec.get("kind")).lower())
        # Only what says where it is: a file that was edited by hand might hold a secret under another key.
        keys = ("store", "path", "host", "database", "bucket", "container", "prefix")
        where = " / ".join(str(spec[key]) for key in keys if spec.get(key) and not set("@?") & set(str(spec[key])))
        buttons = at_right(
            button(".plain", "Test", send={"action": "test", "name": name}, aria_label=f"Test {name}"),
            button(
                ".plain", "Import tables…", send={"action": "browse", "name": name}, aria_label=f"Import from {name}"
            ),
            [
                icon_button("edit", f"Edit {name}", action="edit", name=name),
                icon_button("delete", f"Remove {name}", action="remove", name=name),
            ]
            * self.state.may(ADMIN),
        )
        tables = sum(entry.connection == name.lower() for entry in self.state.entries)
        return [el("b", name), kind.title if kind else "unknown", el("span.soft", where), f"{tables:,}", buttons]

    async def _test(self, name: str) -> None:
        with self.tasks.reporting():
            self.tasks.tell(await self.tasks.run(f"Testing {name}", lambda: self.home.connections[name].test(), "test"))

    def _edit(self, name: str = "") -> None:
        given, known = self.known.get(name), self.home.connections
        if isinstance(given, dict) and given.get("path") and not given.get("store"):
            given = given | {"path": str((self.home.folder / Path(str(given["path"])).expanduser()).resolve())}
        form = KindForm(kinds(), name, given, "postgresql")

        async def test() -> None:
            form.answer.draw()
            made = known.drafted(form.name, form.kind, **form.settings())
            form.answer.draw(banner("valid", await self.tasks.run("Testing", made.test, "dialog")))

        async def save() -> None:
            await self.tasks.run("", partial(known.add, form.name, form.kind, replace=bool(name), **form.settings()))
            await self.refresh()

        title = "Edit the connection" if name else "New connection"
        self.dialog.ask(title, *form.views, confirm="Save", action=save, beside={"Test": test})

    def _remove(self, name: str) -> None:
        async def remove() -> None:
            await self.tasks.run("", partial(self.home.connections.remove, name))
            await self.refresh()

        about = words(f"Forgets {name}. Nothing in it changes, and its tables stay here as they were last read.")
        self.dialog.ask("Remove this connection?", about, confirm="Remove", action=remove)


class ImportTables:
    def __init__(self, dialog: Dialog, name: str) -> None:
        self._dialog, self._state, self._name = dialog, dialog.state, name
        self._tables: list[str] = []
        self._chosen: set[str] = set()
        self._schema = pmui.Select(label="Schema", options=[""], **forms.SMALL)
        self._into = forms.text_input("Schema in the workspace")
        self._search = forms.text_input("Find a table")
        self._list = Markup({"tick": self._tick}, sizing_mode="stretch_width")
        self._schema.param.watch(self._list_tables, "value")
        self._search.param.watch(lambda _: self._draw(), "value_input")
        top = pn.Row(self._schema, self._into, sizing_mode="stretch_width", styles={"gap": "8px"})
        dialog.ask("Import tables", top, self._search, self._list, confirm="Import", action=self._import)
        soon(self._list_schemas)

    async def _ask(self, question: str, *about: str) -> list[str]:
        def asked() -> list[str]:
            return list(getattr(self._state.home.connections[self._name], question)(*about))

        return await self._state.tasks.run(f"Asking {self._name}", asked, "dialog")

    async def _list_schemas(self) -> None:
        with self._state.tasks.reporting(self._dialog.complain):
            if schemas := await self._ask("schemas"):
                self._schema.param.update(options=schemas, value=schemas[0])
            else:
                self._list.draw(el(".empty", f"{self._name} holds nothing yet."))

    async def _list_tables(self, *_: object) -> None:
        self._tables, self._chosen = [], set()
        forms.set_text(self._into, plain_name(self._schema.value))
        with self._state.tasks.reporting(self._dialog.complain):
            self._tables = await self._ask("tables", self._schema.value)
            self._draw()

    def _shown(self) -> list[str]:
        return [table for table in self._tables if self._search.value_input.strip().lower() in table.lower()]

    def _tick(self, table: str | None = None) -> None:
        tables = set(self._shown() if table is None else [table])
        self._chosen = self._chosen - tables if tables <= self._chosen else self._chosen | tables
        self._draw()

    def _draw(self) -> None:
        def tick(label: str, is_on: bool, **send: str) -> Child:
            about = {"role": "checkbox", "aria_checked": str(is_on).lower(), "aria_label": label}
            return el(".row", button(".tick", icon("valid"), send={"action": "tick", **send}, **about), label)

        shown = self._shown()
        every = tick(f"All {len(shown):,}", set(shown) <= self._chosen)
        lines = (el("tr", el("td", tick(table, table in self._chosen, table=table))) for table in shown)
        table = el(".listed", el("table.changes", el("tr", el("th", every)), lines), style="max-height:38vh")
        self._list.draw(table if shown else el(".empty", "There is no such table."))

    async def _import(self) -> None:
        if not self._chosen:
            raise ConnectError("Choose some tables first.")
        state, wanted = (
            self._state,
            (self._name, self._schema.value, sorted(self._chosen), self._into.value_input.strip()),
        )
        tables = await state.change("Importing", partial(state.home.connections.import_tables, *wanted))
        state.tasks.tell(f"Imported {counted(len(tables), 'table')}: {listing([table.name for table in tables])}.")
        soon(partial(state.open, tables[0].name))
