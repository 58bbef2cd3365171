"""The open table: its heading, its tabs, and its rules beside them."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import panel as pn
import panel_material_ui as pmui

from workbench.connections.registry import FILES
from workbench.core.words import counted, listing, percent
from workbench.reports.nodes import Node, button, el
from workbench.rules.rule import Rule
from workbench.sources.read import is_url
from workbench.ui import dialogs
from workbench.ui.add_table import AddTable
from workbench.ui.components import Handler
from workbench.ui.copies import Verify
from workbench.ui.corrections import CorrectionList, review_typed
from workbench.ui.downloads import Downloads
from workbench.ui.filters import Filters
from workbench.ui.grid import Grid
from workbench.ui.markup import Markup, banner, icon
from workbench.ui.monitoring.status_tab import StatusTab
from workbench.ui.notes import table_notes
from workbench.ui.overview import Overview
from workbench.ui.pages import listed
from workbench.ui.profile_tab import ProfileTab
from workbench.ui.profiling import Profiling
from workbench.ui.repair_list import offer_repairs
from workbench.ui.rule_dialogs import declare
from workbench.ui.rule_panel import RulePanel
from workbench.ui.state import State
from workbench.ui.suggestion_list import SuggestionList
from workbench.ui.transfers import Transfers
from workbench.ui.triage_tab import TriageTab
from workbench.ui.verdicts import status_chip
from workbench.ui.waiving import waive
from workbench.workspace import profiles
from workbench.workspace.store import EDITOR

FILLS: dict[str, Any] = {"sizing_mode": "stretch_both", "styles": {"min-height": "0", "min-width": "0"}}
TABS = ("Rows", "Overview", "Triage", "Profile", "Suggestions", "Status")
_YAML, _DECLARE = "Download the rules as YAML", "Key and tags…"
_VERIFY, _COLUMNS = "Compare with a copy…", "Columns in its database…"
_CORRECTIONS, _READING, _REMOVE = "Corrections…", "How the file is read…", "Remove from the workspace…"


class TablePage(pn.viewable.Viewer):
    def __init__(self, state: State, dialog: dialogs.Dialog, transfers: Transfers) -> None:
        super().__init__()
        self._state, self._dialog, self._downloads = state, dialog, Downloads(dialog, transfers)
        handlers: dict[str, Handler] = {
            "save_view": partial(dialogs.save_view, dialog),
            "refresh": state.bring_up_to_date,
            "open": state.open,
            "workflow": lambda name: state.param.update(wanted_workflow=name),
            "rule_csv": self._downloads.rule_csv,
            "export": self._downloads.export,
            "corrections": partial(CorrectionList, dialog),
            "review": partial(review_typed, dialog),
            "discard": state.typed.discard,
            "reading": state.set_reading,
            "check": state.check_again,
            "run": state.run_checks,
        }
        self._heading = Markup(handlers, sizing_mode="stretch_width")
        self._banners = Markup(handlers, sizing_mode="stretch_width")
        self._unsaved = Markup(handlers, sizing_mode="stretch_width")
        self._menu = pmui.MenuButton(
            label="More",
            variant="outlined",
            size="small",
            margin=(0, 0, 0, 6),
            align="center",
            on_click=self._chosen,
            sx={"height": "28px", "borderColor": "divider"},
        )
        self._tabs = pmui.TabMenu(items=[{"label": label} for label in TABS], active=0, margin=0)
        rules = RulePanel(
            dialog, self._downloads, self._show_rows, width=330, sizing_mode="stretch_height", margin=(0, 0, 0, 14)
        )
        offers: dict[str, Callable[[Rule], object]] = {
            "Add this rule": state.accept_one,
            "Edit it first": rules.edit,
        }
        triage = TriageTab(dialog, self._show_rows)
        actions: dict[str, Handler] = {
            "repair": partial(offer_repairs, dialog),
            "explain": triage.explain,
            "waive": partial(waive, dialog),
        }
        self._rows = pn.Column(
            Filters(state.browsing, offers),
            Grid(state.browsing, state.set_reading, state.typed, actions=actions, **FILLS),
            self._unsaved,
            **FILLS,
        )
        self._overview = Overview(state.browsing, self._show_rows)
        self._profiling = Profiling(state.browsing, state.tasks, partial(profiles.of_table, state.home.catalog))
        self._profile = ProfileTab(
            self._profiling,
            state.tasks,
            shown=lambda: self._tabs.param.update(active=0),
            others=state.to_compare,
            download=partial(self._downloads.profile, self._profiling),
        )
        self._suggestions = SuggestionList(state, self._show_rows, rules.edit)
        self._views = [
            self._rows,
            self._overview.view,
            triage.view,
            self._profile.view,
            self._suggestions.view,
            StatusTab(dialog).view,
        ]
        self._switch_tab()
        self.view = pn.Column(
            pn.Row(self._heading, self._menu, sizing_mode="stretch_width"),
            self._banners,
            pn.Row(pn.Column(self._tabs, *self._views, **FILLS), rules.view, **FILLS),
            margin=(10, 14, 12, 14),
            visible=False,
            **FILLS,
        )
        self._tabs.param.watch(self._switch_tab, "active")
        state.param.watch(self._draw, ["entry", "stale", "problem", "as_saved", "checking", "rules"])
        state.param.watch(lambda event: self._tabs.param.update(active=TABS.index(event.new)), "tab")
        state.browsing.param.watch(self._draw, "result")
        state.typed.param.watch(self._draw, "cells")

    def __panel__(self) -> pn.Column:
        return self.view

    def _switch_tab(self, *_: object) -> None:
        for number, view in enumerate(self._views):
            view.visible = number == self._tabs.active
        self._state.tab = TABS[self._tabs.active or 0]
        self._profiling.wanted = self._profile.view.visible

    async def _show_rows(self, **parts: Any) -> None:
        await self._state.browsing.only(**parts)
        self._tabs.active = 0

    def _draw(self, *_: object) -> None:
        entry = self._state.entry
        self.view.visible = entry is not None
        if entry is None:
            return
        in_database = "columns" in entry.origin["found"] and not entry.view
        has_file = bool(entry.source or "upload" in entry.origin) and not in_database
        edits, changes = self._state.may(EDITOR), self._state.can_change(entry)
        offered = {
            _YAML: True,
            _DECLARE: edits,
            _CORRECTIONS: changes and not entry.view,
            _READING: changes and has_file,
            _COLUMNS: in_database,
            _VERIFY: edits,
            _REMOVE: changes,
        }
        items = [{"label": label} for label in filter(offered.get, offered)]
        if items != self._menu.items:
            self._menu.items = items
        self._heading.draw(
            el(
                ".row",
                el(".grow", el(".row", el("h1.cut", entry.name), self._verdict()), self._about()),
                self._buttons(),
            )
        )
        self._banners.draw(el(".banners", self._warnings()))
        self._unsaved.draw(self._typed())

    def _typed(self) -> Node | None:
        if not (cells := self._state.typed.cells):
            return None
        save = button(".primary", "Review and save", send={"action": "review"})
        discard = button(".plain", "Discard", send={"action": "discard"})
        return banner(
            "info", f"{counted(len(cells), 'typed cell is', 'typed cells are')} not saved yet.", save, discard
        )

    def _verdict(self) -> list[Node]:
        state, result = self._state, self._state.browsing.result
        if result is None or result.table.name != state.entry.name or not state.browsing.checked:
            return [el("span.chip", "checking…" if state.checking else "not checked")]
        score = "" if result.row_score is None else f"Row score {percent(result.row_score)}"
        return [
            status_chip(result.highest_severity),
            el("span.soft.cut", score + " (incomplete)" * (not result.complete)),
        ]

    def _about(self) -> Node:
        entry = self._state.entry
        size = f"{counted(entry.rows, 'row')} · {counted(len(entry.columns), 'column')} · "
        when = el("span", _ago(entry.stored_at), title=entry.stored_at)
        if not entry.view:
            file = (
                entry.source if entry.connection != FILES else Path(entry.source).name or entry.origin.get("file_name")
            )
            corrected = [
                (" · ", button(".link", note["message"].partition(",")[0], send={"action": "corrections"}))
                for note in entry.notes
                if note["kind"] == "corrected"
            ]
            source = f" from {file}" if file else None
            return el(".soft.cut", size, "read ", when, source, corrected, title=entry.source or None)
        if flow := entry.view.get("flow"):
            name, is_here = entry.view["workflow"], flow["file"] == f"{entry.view['workflow']}.yaml"
            maker = button(".link", name, send={"action": "workflow", "name": name}) if is_here else name
            return el(".soft.cut", size, "materialized view from the workflow ", maker, ", saved ", when)
        base = entry.view["base"]
        link = (
            button(".link", base["name"], send={"action": "open", "name": base["name"]})
            if "table" in base
            else base["name"]
        )
        return el(".soft.cut", size, "materialized view of ", link, ", saved ", when)

    def _buttons(self) -> Iterator[Node]:
        if self._state.entry.view:
            yield button(".plain", icon("download"), "Rule CSV", send={"action": "rule_csv"})
            if self._state.can_change(self._state.entry):
                yield button(".plain", "Refresh", send={"action": "refresh"})
        elif is_url(self._state.entry.source) and self._state.may(
            EDITOR
        ):  # which cannot be watched for changes, as a file is
            yield button(".plain", "Read again", send={"action": "refresh"})
        can_run = self._state.may(EDITOR) and not self._state.as_saved
        if can_run and (self._state.rules or self._state.shared):
            about = "Check the source as it is now, and record the results"
            yield button(".plain", icon("run"), "Run checks", send={"action": "run"}, title=about)
        yield button(".plain", icon("download"), "Export", send={"action": "export"})
        if can_run:
            yield button(".plain", icon("view"), "Save as view", send={"action": "save_view"})

    def _warnings(self) -> Iterator[Node]:
        state, result = self._state, self._state.browsing.result
        if state.problem:
            yield banner("error", state.problem, button(".plain", "Check again", send={"action": "check"}))
        if state.stale:
            what, action = (
                ("This view is stale", "Refresh the view")
                if state.entry.view
                else ("This copy is out of date", "Read it again")
            )
            yield banner(
                "warning", f"{what}: {listing(state.stale)}.", button(".plain", action, send={"action": "refresh"})
            )
        if result is not None and result.table.name == state.entry.name:
            yield from table_notes(result.table, can_answer=not state.entry.view)

    async def _chosen(self, item: dict[str, str]) -> None:
        state = self._state
        if item["label"] == _READING:
            AddTable(self._dialog, state.entry)
        elif item["label"] == _REMOVE:
            dialogs.remove_table(self._dialog)
        elif item["label"] == _VERIFY:
            Verify(self._dialog, state.entry.name, state.home.rulebook.read(state.entry.name).declared.key)
        elif item["label"] == _COLUMNS:
            found = state.entry.origin["found"]
            rows = (
                [name, c["column_type"], "yes" if c["nullable"] else "no", "key" * (name in found["key"])]
                for name, c in found["columns"].items()
            )
            table = el(".listed", listed(("Column", "Type", "May be blank", ""), rows))
            self._dialog.ask("Columns in its database", Markup(nodes=table, sizing_mode="stretch_width"))
        elif item["label"] == _DECLARE:
            declare(self._dialog)
        elif item["label"] == _CORRECTIONS:
            CorrectionList(self._dialog)
        else:
            await self._downloads.rules()


def _ago(stamp: str) -> str:
    seconds = (datetime.now(UTC) - datetime.fromisoformat(stamp)).total_seconds()
    for unit, size in (("day", 86_400), ("hour", 3_600), ("minute", 60)):
        if seconds >= size:
            return f"{counted(int(seconds // size), unit)} ago"
    return "just now"
