"""Adding a table, with a preview in which every setting for reading it can be changed."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import panel as pn
import panel_material_ui as pmui

from workbench.core.clock import Clock
from workbench.core.errors import ReadError
from workbench.core.words import counted
from workbench.reports.nodes import button, el
from workbench.rules.result import Result
from workbench.sources.options import SEPARATORS, ReadOptions
from workbench.sources.read import is_url, locate, read_with, table_name
from workbench.sources.table import Table
from workbench.ui import forms
from workbench.ui.browsing import Browsing
from workbench.ui.dialogs import Dialog, NameInput
from workbench.ui.grid import Grid
from workbench.ui.markup import Markup, banner, icon
from workbench.ui.notes import table_notes
from workbench.ui.tasks import soon
from workbench.workspace.catalog import Entry
from workbench.workspace.importing import original, saved_options

_DROP = "Drop a CSV, Excel, Parquet or JSON file, or choose one"
_SETTINGS = {
    "header_row": "Header row",
    "skip_footer": "Rows to leave out at the end",
    "encoding": "Encoding",
    "separator": "Separator",
}
_SEPARATOR_NAMES = {sign: name for name, sign in reversed(SEPARATORS.items())}


class AddTable:
    def __init__(self, dialog: Dialog, entry: Entry | None = None) -> None:
        """Given an `entry`, it starts from that table's source and settings."""
        self._dialog, self._state = dialog, dialog.state
        self._source, self._problem, self._options = "", "", ReadOptions()
        self._upload: Path | None = None
        self._changes: dict[str, Any] = {}
        """The settings that were changed here, as against those that came with the table's name."""
        self._table: Table | None = None
        self._read_for, self._named, self._showing = "", entry is not None, False
        self._browsing = Browsing(self._state.tasks, "dialog")
        self._drop = Markup(sizing_mode="stretch_width", margin=(7, 0))
        self._show_drop(_DROP)
        self._path = forms.text_input("Or a path, a folder, a pattern or a URL", placeholder="exports/orders-*.csv")
        self._path.param.watch(self._path_given, "enter_pressed")
        look = pmui.Button(
            label="Preview", variant="outlined", on_click=self._path_given, margin=(7, 0), align="center"
        )
        self._sheet = pmui.Select(label="Sheet", options=[""], visible=False, **forms.SMALL)
        self._settings = {key: forms.text_input(label) for key, label in _SETTINGS.items()}
        for widget in (self._sheet, *self._settings.values()):
            widget.param.watch(self._setting_changed, "value")
        self._notes = Markup({"reading": self._set_reading}, sizing_mode="stretch_width", margin=(0, 0, 6, 0))
        schema, _, name = (entry.name if entry else "files.").partition(".")
        self._name = NameInput(self._state, schema, name, "Table name")
        self._replaces = Markup(sizing_mode="stretch_width")
        for widget in (self._name.schema, self._name.name):
            widget.param.watch(self._name_changed, "value_input")
        row: dict[str, Any] = {"sizing_mode": "stretch_width", "styles": {"gap": "8px", "align-items": "center"}}
        self._grid = Grid(
            self._browsing,
            self._set_reading,
            flags=False,
            sizing_mode="stretch_width",
            height=250,
            margin=(0, 0, 8, 0),
        )
        self._preview = pn.Column(
            pn.Row(self._sheet, *self._settings.values(), **row),
            self._notes,
            self._grid,
            self._name.view,
            self._replaces,
            sizing_mode="stretch_width",
            visible=False,
        )
        top = pn.Row(self._drop, self._path, look, **row)
        dialog.ask(
            "How the file is read" if entry else "Add a table",
            top,
            self._preview,
            confirm="Import",
            action=self._import,
            wide=True,
        )
        dialog.on_file = self.take_file
        if entry:
            soon(partial(self._start_from, entry))

    def _show_drop(self, label: str) -> None:
        self._drop.draw(
            button(".drop", icon("upload"), el("span.cut", label), send={"action": "choose_file"}, style="padding:9px")
        )

    async def _start_from(self, entry: Entry) -> None:
        source = original(self._state.home.catalog, entry)
        self._state.home.allow(source)
        forms.set_text(self._path, entry.source)
        await self._take(source, Path(source) if "upload" in entry.origin else None)

    async def take_file(self, path: Path) -> None:
        forms.set_text(self._path, "")
        self._show_drop(path.name)
        await self._take(str(path), path)

    async def _path_given(self, *_: object) -> None:
        await forms.typing_arrived()
        with self._state.tasks.reporting(self._dialog.complain):
            self._show_drop(_DROP)
            await self._take(self._typed_path(), None)

    def _typed_path(self) -> str:
        return locate(self._path.value_input.strip().strip("\"'"))  # Windows puts quotes round a copied path

    async def _take(self, source: str, upload: Path | None) -> None:
        self._source, self._upload, self._changes = source, upload, {}
        if not self._named:
            self._showing = True
            forms.set_text(self._name.name, table_name(source))
            self._showing = False
        await self._read(saved_options(self._state.home.catalog.find(self._name.value)))

    async def _read(self, options: ReadOptions) -> None:
        self._table, self._options, name = None, options, self._name.value
        self._dialog.problem.draw()
        self._show_settings(None)
        with self._state.tasks.reporting(self._failed):
            work = partial(self._state.home.preview, self._source, name, options)
            await self._show(await self._state.tasks.run("Reading", work, "dialog"))
            self._read_for = name

    def _failed(self, message: str) -> None:
        self._dialog.complain(message)
        self._problem = message
        # The settings stay in reach if there is a file, since one of them may be the remedy.
        self._preview.visible = "an admin" not in message and (is_url(self._source) or Path(self._source).exists())
        self._grid.visible = False
        self._notes.draw()

    async def _show(self, table: Table) -> None:
        self._table, self._options = table, table.origin.options
        self._show_settings(table.origin.found)
        self._notes.draw(el(".banners", table_notes(table), style="max-height:20vh"))
        self._preview.visible = self._grid.visible = True
        self._name_changed()
        await self._browsing.show(Result(table, (), (), Clock()), checked=False)

    def _show_settings(self, found: dict[str, Any] | None) -> None:
        """`found` is None while the file has not been read, when any setting may be the one that it needs."""
        self._showing, given, unread, found = True, self._options.spec(), found is None, found or {}
        if not unread:
            self._sheet.param.update(
                options=found.get("sheets") or [""], value=found.get("sheet", ""), visible="sheets" in found
            )
        for key, widget in self._settings.items():
            own, used = (
                _SEPARATOR_NAMES.get(value, value) for value in (str(given.get(key, "")), str(found.get(key, "")))
            )
            forms.set_text(widget, own or used)
            widget.visible = unread or key in found or (key == "skip_footer" and bool(found))
        self._showing = False

    def _setting_changed(self, event: Any) -> None:
        if not self._showing:
            key = next((key for key, widget in self._settings.items() if widget is event.obj), "sheet")
            soon(partial(self._change, key, event.new))

    async def _change(self, key: str, value: str) -> None:
        with self._state.tasks.reporting(self._dialog.complain):
            options = ReadOptions.of(self._options.spec() | {key: value})
            # Other cells have other columns, to which the old columns' settings may not apply.
            self._changes[key] = value
            if key == "sheet":
                options, self._changes = replace(options, header_row=None, skip_footer=0), {key: value}
            await self._read(replace(options, columns={}) if key in ("sheet", "header_row", "separator") else options)

    async def _set_reading(self, columns: list[str], settings: dict[str, Any]) -> None:
        self._dialog.problem.draw()
        self._changes["columns"] = self._changes.get("columns", {}) | dict.fromkeys(columns, settings)
        with self._state.tasks.reporting(self._dialog.complain):
            work = partial(read_with, self._table, ReadOptions.of({"columns": dict.fromkeys(columns, settings)}))
            await self._show(await self._state.tasks.run("Reading", work, "dialog"))

    def _name_changed(self, *events: Any) -> None:
        self._named |= bool(events) and not self._showing and events[0].obj is self._name.name
        taken = any(entry.name.lower() == self._name.value.lower() and not entry.view for entry in self._state.entries)
        text = f"This becomes the new version of {self._name.value}, which keeps its rules."
        self._replaces.draw(banner("info", text) if taken else None)

    async def _import(self) -> None:
        state, find = self._state, self._state.home.catalog.find
        if self._path.value_input.strip() and self._typed_path() != self._source:
            await self._take(self._typed_path(), None)
            if self._table is not None and (taken := find(self._name.value)) and taken.source != self._source:
                raise ReadError(
                    f"There is already a table {taken.name}. Change the name, or press Import again to replace it."
                )
        elif self._table is None and self._source:
            await self._read(self._options)
        elif self._name.value != self._read_for and (find(self._name.value) or find(self._read_for)):
            await self._read(saved_options(find(self._name.value)).updated(ReadOptions.of(self._changes)))
        name = self._name.value
        if self._table is None:
            raise ReadError(self._problem or "Choose a file, or give its path.")
        self._browsing.rest()
        table = await state.tasks.run(f"Storing {name}", partial(state.home.keep, self._table, name, self._upload))
        state.tasks.tell(f"Imported {table.name}: {counted(table.rows, 'row')}.")
        soon(partial(state.open, table.name))
