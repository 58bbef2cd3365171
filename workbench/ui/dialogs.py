"""The page's one dialog, and its small uses: saving a view, importing rules, removing a table."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import panel as pn
import panel_material_ui as pmui

from workbench.core.errors import RuleError, WorkspaceError
from workbench.core.words import counted, listing
from workbench.reports.nodes import button, el
from workbench.ui import forms
from workbench.ui.markup import Markup, banner, icon
from workbench.ui.state import State
from workbench.ui.tasks import soon
from workbench.workspace.views import dependents


class Dialog(pn.viewable.Viewer):
    """One at a time, filled when it opens, so that the page starts without any of their widgets."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self.on_file: Callable[[Path], Awaitable[None]] | None = None
        """What takes a dropped file while this dialog is open."""
        self.view = pmui.Dialog(show_close_button=True, title_variant="h6", margin=0)
        self.view.param.watch(self._closed, "open")
        self.problem = Markup(sizing_mode="stretch_width")
        self._busy = False

    def __panel__(self) -> Any:
        return self.view

    def ask(
        self,
        title: str,
        *content: Any,
        confirm: str = "",
        action: Callable[[], Awaitable[None]] | None = None,
        also: Mapping[str, Callable[[], Awaitable[None]]] | None = None,
        beside: Mapping[str, Callable[[], Awaitable[None]]] | None = None,
        wide: bool = False,
    ) -> None:
        """The buttons in `beside` leave it open. The title is drawn as HTML, so it must never hold a user's text."""
        self.on_file, self.problem = None, Markup(sizing_mode="stretch_width")
        buttons = pn.Row(
            pn.layout.HSpacer(),
            pmui.Button(
                label="Cancel" if action else "Close",
                variant="text",
                on_click=lambda _: self.close(),
                margin=(12, 8, 0, 0),
            ),
            sizing_mode="stretch_width",
        )
        for label, other in {**(also or {}), **(beside or {})}.items():
            click = partial(self._confirm, other, closing=label in (also or {}))
            variant = "outlined" if action or also else "contained"
            buttons.append(pmui.Button(label=label, variant=variant, on_click=click, margin=(12, 8, 0, 0)))
        if action:
            buttons.append(pmui.Button(label=confirm, on_click=partial(self._confirm, action), margin=(12, 0, 0, 0)))
        pinned = {
            "position": "sticky",
            "bottom": "-20px",
            "padding-bottom": "8px",
            "z-index": "5",
            "background": "var(--mui-palette-background-paper)",
        }
        foot = pn.Column(self.problem, buttons, sizing_mode="stretch_width", styles=pinned)
        body = pn.Column(*content, foot, width=1040 if wide else 520, styles={"max-width": "82vw"})
        self.view.param.update(title=title, objects=[body], width_option="lg" if wide else "sm", open=True)

    def close(self) -> None:
        self.view.open = False

    def _closed(self, event: Any) -> None:
        if not event.new:
            self.on_file = None
            for slot in ("dialog", "dialog page", "dialog glances"):
                self.state.tasks.cancel(slot)

    def complain(self, message: str) -> None:
        self.problem.draw(el(".banners", banner("error", message)))

    async def _confirm(self, action: Callable[[], Awaitable[None]], *_: object, closing: bool = True) -> None:
        if self._busy:
            return
        self._busy = True
        try:
            await forms.typing_arrived()
            self.problem.draw()
            with self.state.tasks.reporting(self.complain):
                await action()
                if closing:
                    self.close()
        finally:
            self._busy = False


def words(text: str) -> Markup:
    return Markup(nodes=[el("p.soft", text)], sizing_mode="stretch_width", margin=(0, 0, 8, 0))


class NameInput:
    """A schema, old or new, and a name in it."""

    def __init__(self, state: State, schema: str, name: str, label: str) -> None:
        schemas = list(dict.fromkeys(entry.name.partition(".")[0] for entry in state.entries))
        self.schema = pmui.AutocompleteInput(
            label="Schema", options=schemas, value=schema, restrict=False, min_characters=0, **forms.SMALL
        )
        self.name = forms.text_input(label, name)
        self.view = pn.Row(self.schema, self.name, sizing_mode="stretch_width", styles={"gap": "8px"})

    @property
    def value(self) -> str:
        return f"{(self.schema.value_input or self.schema.value or '').strip()}.{self.name.value_input.strip()}"


def save_view(dialog: Dialog) -> None:
    state = dialog.state
    base = state.entry.name
    name = NameInput(state, base.partition(".")[0], f"{base.partition('.')[2]}_checked", "View name")
    workflow = forms.text_input("Workflow name", helper_text="The rule CSV's folder. If left empty, the view's name.")

    async def save() -> None:
        full, home = name.value, state.home

        def work() -> None:
            home.save_view(
                home.check(base, stored=True, clock=state.clock, record=False), full, workflow=workflow.value_input
            )

        await state.tasks.run(f"Saving {full}", work)
        full = home.catalog.entry(full).name
        state.tasks.tell(f"Saved {full}, and its rules in {home.rule_csv(full).relative_to(home.folder).as_posix()}.")
        soon(partial(state.open, full))

    about = f"Stores every row of {base} with its flags, as a table that can be refreshed, and writes its rule CSV."
    dialog.ask("Save as a materialized view", words(about), name.view, workflow, confirm="Save view", action=save)


def import_rules(dialog: Dialog) -> None:
    state, chosen = dialog.state, list[Path]()
    table = state.entry.name
    drop = Markup(sizing_mode="stretch_width", margin=(0, 0, 8, 0))
    bad_rows = pmui.Switch(label="The expressions describe bad rows, not good ones", size="small", margin=6)
    replace = pmui.Switch(label="Replace rules that have the same IDs", size="small", margin=6)

    async def choose(path: Path | None) -> None:
        chosen[:] = [path] if path else []
        label = path.name if path else "Drop a rule CSV or a YAML file here, or choose one"
        drop.draw(button(".drop", icon("valid" if path else "upload"), label, send={"action": "choose_file"}))

    async def add() -> None:
        if not chosen:
            raise RuleError("Choose a file first.")
        work = partial(state.home.add_rules, table, chosen[0], replace=replace.value, bad_rows=bad_rows.value)
        added = await state.change("Importing rules", work)
        state.tasks.tell(f"Added {counted(len(added), 'rule')}: {listing([rule.id for rule in added])}.")

    about = words(f"Adds rules to {table}, from a rule CSV (ours or Incorta's) or a rules file.")
    dialog.ask("Import rules", about, drop, bad_rows, replace, confirm="Import rules", action=add)
    dialog.on_file = choose
    soon(partial(choose, None))


def remove_table(dialog: Dialog) -> None:
    state, name = dialog.state, dialog.state.entry.name

    async def remove() -> None:
        if state.entry is None or state.entry.name != name:
            raise WorkspaceError(f"{name} has been removed already.")
        await state.remove()

    views = dependents(state.home.catalog, name)
    about = words(
        f"Takes {name} out of the workspace, with its corrections. Its file and any rule CSV stay, and so do its "
        "rules, which a new table of that name would get. Other tables' rules that read it will not run."
        + f" {listing(views)} can then no longer be refreshed."
        * bool(views)
    )
    dialog.ask("Remove this table?", about, confirm="Remove", action=remove)
