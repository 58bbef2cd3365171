"""The dialogs that go with rules: a query's rows, and a table's key and tags."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any

import panel_material_ui as pmui

from workbench.core.clock import Clock
from workbench.core.kinds import ColumnNames
from workbench.rules.outcome import Outcome
from workbench.rules.result import Result
from workbench.ui import forms
from workbench.ui.browsing import Browsing
from workbench.ui.dialogs import Dialog, words
from workbench.ui.downloads import FORMATS
from workbench.ui.grid import Grid


async def show_failures(dialog: Dialog, download: Callable[[str, str], Awaitable[None]], id: str) -> None:
    form = pmui.Select(
        label="Format",
        options=FORMATS,
        size="small",
        width=140,
        margin=(12, 0, 0, 0),
    )
    outcome = dialog.state.browsing.result.outcome(id)
    await show_found(dialog, outcome, form, confirm="Download", action=lambda: download(form.value, id))


async def show_found(dialog: Dialog, outcome: Outcome, *more: Any, **buttons: Any) -> None:
    assert outcome.found is not None
    browsing, about = Browsing(dialog.state.tasks, "dialog"), words(f"{outcome.name}: {outcome.rule.wording}")
    grid = Grid(browsing, flags=False, sizing_mode="stretch_width", height=400)
    dialog.ask("The query's rows", about, grid, *more, wide=True, **buttons)
    await browsing.show(Result(replace(outcome.found, name=outcome.name), (), (), Clock()), checked=False)


def declare(dialog: Dialog) -> None:
    state, name = dialog.state, dialog.state.entry.name
    columns, declared = [column["name"] for column in state.entry.columns], state.home.rulebook.read(name).declared
    setting = ColumnNames(label="Key", doc="The columns that identify a row.")
    key = forms.input_for(setting, list(declared.key), forms.Offers(columns), lambda *_: None)
    tags = {column: ", ".join(given) for column, given in declared.tags.items() if column in columns}
    column = pmui.Select(label="Column to tag", options=columns, searchable=len(columns) > 12, **forms.SMALL)
    own = forms.text_input("Its tags, separated by commas", tags.get(columns[0], ""), placeholder="personal, money")
    overview = words("")

    def tagged(*_: object) -> None:
        tags[column.value] = own.value_input
        overview.draw(
            "; ".join(f"{name}: {given}" for name, given in tags.items() if given.strip()) or "No column has a tag."
        )

    own.param.watch(tagged, "value_input")
    column.param.watch(lambda event: forms.set_text(own, tags.get(event.new, "")), "value")
    tagged()

    async def save() -> None:
        lists = {column: [tag.strip() for tag in given.split(",") if tag.strip()] for column, given in tags.items()}
        await state.change("", partial(state.home.declare, name, key=key.value(), tags=lists))

    about = words(
        "With a key, each violation is known as new or old, a query rule's rows are marked in the grid, and "
        "corrections and waivers outlast other changes to their rows."
    )
    tagging = words("Tags are your own words for columns. A rule can aim at every column with a tag.")
    dialog.ask("Key and tags", about, key.view, tagging, column, own, overview, confirm="Save", action=save)
