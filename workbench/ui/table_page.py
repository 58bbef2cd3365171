"""The open table: its heading, its tabs, and its rules beside them."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import panel as pn
import panel_material_ui as pmui

from workbench.core import specs
from workbench.core.errors import RuleError
from workbench.core.table import Note
from workbench.core.words import counted, listing, percent
from workbench.reports.nodes import Node, button, el
from workbench.rules.browse import group_filter
from workbench.rules.result import NO_RULES
from workbench.rules.rule import Rule
from workbench.ui import dialogs
from workbench.ui.add_table import AddTable
from workbench.ui.components import Handler
from workbench.ui.filters import Filters
from workbench.ui.grid import Grid
from workbench.ui.markup import Markup, banner, icon
from workbench.ui.notes import table_notes
from workbench.ui.overview import Overview
from workbench.ui.profile_tab import ProfileTab
from workbench.ui.profiling import Profiling
from workbench.ui.rule_dialogs import declare, show_failures
from workbench.ui.rule_editor import RuleEditor
from workbench.ui.rule_list import RuleList
from workbench.ui.state import State
from workbench.ui.suggestion_list import SuggestionList
from workbench.ui.transfers import Transfers
from workbench.ui.verdicts import status_chip
from workbench.workspace import profiles

FILLS: dict[str, Any] = {"sizing_mode": "stretch_both", "styles": {"min-height": "0", "min-width": "0"}}
_DOWNLOADS = {
    "Download all rows as Excel": ".xlsx",
    "Download all rows as CSV": ".csv",
    "Download all rows as Parquet": ".parquet",
}
_YAML, _DECLARE = "Download the rules as YAML", "Key and tags…"
_READING, _REMOVE = "How the file is read…", "Remove from the workspace…"


class TablePage(pn.viewable.Viewer):
    def __init__(self, state: State, dialog: dialogs.Dialog, transfers: Transfers) -> None:
        super().__init__()
        self._state, self._dialog, self._transfers = state, dialog, transfers
        handlers: dict[str, Handler] = {
            "save_view": partial(dialogs.save_view, dialog),
            "refresh": state.bring_up_to_date,
            "open": state.open,
            "rule_csv": self._download_rules,
            "reading": state.set_reading,
            "check": state.check_again,
        }
        self._heading = Markup(handlers, sizing_mode="stretch_width")
        self._banners = Markup(handlers, sizing_mode="stretch_width")
        self._menu = pmui.MenuButton(
            label="More",
            variant="outlined",
            size="small",
            margin=(0, 0, 0, 6),
            align="center",
            on_click=self._chosen,
            sx={"height": "28px", "borderColor": "divider"},
        )
        self._tabs = pmui.TabMenu(
            items=[{"label": label} for label in ("Rows", "Overview", "Profile", "Suggestions")], active=0, margin=0
        )
        offers: dict[str, Callable[[Rule], object]] = {
            "Add this rule": self._accept,
            "Edit it first": partial(self._edit, None),
        }
        self._rows = pn.Column(
            Filters(state.browsing, offers), Grid(state.browsing, state.set_reading, **FILLS), **FILLS
        )
        self._overview = Overview(state.browsing, self._show_rows)
        self._profiling = Profiling(state.browsing, state.tasks, partial(profiles.of_table, state.home.catalog))
        self._profile = ProfileTab(
            self._profiling,
            state.tasks,
            shown=lambda: self._tabs.param.update(active=0),
            others=state.to_compare,
            download=self._download_profile,
        )
        self._suggestions = SuggestionList(state, self._show_rows, partial(self._edit, None))
        self._views = [self._rows, self._overview.view, self._profile.view, self._suggestions.view]
        self._switch_tab()
        actions: dict[str, Handler] = {
            "new": lambda: self._edit(None, None),
            "edit": lambda id: self._edit(state.rule(id), state.rule(id)),
            "copy": lambda id: self._edit(None, state.rule(id)),
            "import": partial(dialogs.import_rules, dialog),
            "filter": self._filter_by_rule,
            "group": self._filter_by_group,
            "failures": partial(show_failures, dialog, self._download),
        }
        self._rules = RuleList(state, actions)
        self._editors: dict[str, RuleEditor] = {}
        """By table, so that a half-written rule is still there after a look at another."""
        self._side = pn.Column(
            self._rules.view, width=330, sizing_mode="stretch_height", margin=(0, 0, 0, 14), styles={"min-height": "0"}
        )
        self.view = pn.Column(
            pn.Row(self._heading, self._menu, sizing_mode="stretch_width"),
            self._banners,
            pn.Row(pn.Column(self._tabs, *self._views, **FILLS), self._side, **FILLS),
            margin=(10, 14, 12, 14),
            visible=False,
            **FILLS,
        )
        self._shown = ""
        self._tabs.param.watch(self._switch_tab, "active")
        state.param.watch(self._draw, ["entry", "stale", "problem", "as_saved", "checking"])
        state.browsing.param.watch(self._draw, "result")

    def __panel__(self) -> pn.Column:
        return self.view

    def _switch_tab(self, *_: object) -> None:
        for number, view in enumerate(self._views):
            view.visible = number == self._tabs.active
        self._profiling.wanted = self._profile.view.visible

    async def _accept(self, rule: Rule) -> None:
        await self._state.accept([rule])

    async def _show_rows(self, **parts: Any) -> None:
        await self._state.browsing.only(**parts)
        self._tabs.active = 0

    async def _filter_by_rule(self, id: str) -> None:
        await self._show_rows(rule_ids=() if self._state.browsing.selection.rule_ids == (id,) else (id,))

    async def _filter_by_group(self, id: str, values: list[str | None]) -> None:
        result = self._state.browsing.result
        rule = result.outcomes_of(id)[0].rule
        await self._show_rows(
            values=group_filter(result.table, rule.group_by, values), rule_ids=(id,) * (rule.level != "table")
        )

    def _edit(self, stored: Rule | None, start: Rule | None) -> None:
        self._editors[self._shown] = RuleEditor(self._state, stored, start, partial(self._close_editor, self._shown))
        self._show_side()

    def _close_editor(self, table: str) -> None:
        self._state.tasks.cancel("draft")
        self._editors.pop(table, None)
        self._show_side()

    def _show_side(self) -> None:
        editor = self._editors.get(self._shown)
        self._side[1:], self._rules.view.visible = [editor.view] if editor else [], editor is None

    def _draw(self, *_: object) -> None:
        entry = self._state.entry
        self.view.visible = entry is not None
        if entry is None:
            return
        if entry.name != self._shown:
            self._shown = entry.name
            self._show_side()
        has_file = bool(entry.source or "upload" in entry.origin)
        items = [{"label": label} for label in (*_DOWNLOADS, _YAML, _DECLARE, *[_READING] * has_file, _REMOVE)]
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
            file = Path(entry.source).name or entry.origin.get("file_name")
            return el(".soft.cut", size, "read ", when, f" from {file}" if file else None, title=entry.source or None)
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
            yield button(".plain", "Refresh", send={"action": "refresh"})
        if not self._state.as_saved:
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
        elif item["label"] == _DECLARE:
            declare(self._dialog)
        else:
            with state.tasks.reporting():
                await (self._download_yaml() if item["label"] == _YAML else self._download(_DOWNLOADS[item["label"]]))

    async def _download(self, suffix: str, rule: str | None = None) -> None:
        state, name = self._state, self._state.entry.name
        path = self._transfers.new_path(name + f".{rule}" * bool(rule) + suffix)

        def write() -> list[Note]:
            result = (
                state.home.view_result(name)
                if state.as_saved
                else state.home.check(name, stored=True, clock=state.clock)
            )
            broken = [outcome.name for outcome in result.outcomes if not outcome.ran]
            if rule is None and not result.complete:  # its flags would pass unchecked rows as clean
                raise RuleError(
                    f"Mend or deactivate {listing(broken)} first, which did not run." if broken else NO_RULES
                )
            return result.save(path, rule=rule)

        notes = await state.tasks.run("Writing the file", write)
        await self._transfers.download(path)
        path.unlink()
        if notes:
            state.tasks.tell(" ".join(note.message for note in notes), "info")

    async def _download_profile(self) -> None:
        profiling, tasks = self._profiling, self._state.tasks
        path = self._transfers.new_path(f"{self._state.entry.name}.profile.html")
        with tasks.reporting():
            await tasks.run(
                "Writing the report", partial(profiling.profile.save, path, comparison=profiling.comparison)
            )
            await self._transfers.download(path)

    async def _download_yaml(self) -> None:
        state, name = self._state, self._state.entry.name
        path = self._transfers.new_path(f"{name}.rules.yaml")
        rules = state.entry.view["rules"] if state.as_saved else state.home.rulebook.read(name).spec()
        path.write_text(specs.dumps(rules), encoding="utf-8")
        await self._transfers.download(path)

    async def _download_rules(self) -> None:
        with self._state.tasks.reporting():
            await self._transfers.download(self._state.home.rule_csv(self._state.entry.name))


def _ago(stamp: str) -> str:
    seconds = (datetime.now(UTC) - datetime.fromisoformat(stamp)).total_seconds()
    for unit, size in (("day", 86_400), ("hour", 3_600), ("minute", 60)):
        if seconds >= size:
            return f"{counted(int(seconds // size), unit)} ago"
    return "just now"
