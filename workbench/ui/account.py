"""The user menu: API keys, one's password, and signing out."""

from functools import partial
from typing import Any

import panel as pn
import panel_material_ui as pmui

from workbench.reports.nodes import button, el
from workbench.ui import forms
from workbench.ui.dialogs import Dialog, words
from workbench.ui.markup import Markup, banner
from workbench.ui.monitoring.runs import when
from workbench.ui.pages import at_right, listed
from workbench.ui.tasks import soon
from workbench.workspace.access.accounts import SHORTEST_PASSWORD


def user_menu(dialog: Dialog) -> Any:
    home = dialog.state.home
    store = home.catalog.store
    actions = {"API keys…": partial(ApiKeys, dialog)} | (
        {"Change the password…": partial(_password, dialog)} if store.account else {}
    )
    items = [
        *({"label": label} for label in actions),
        *[{"label": "Sign out", "href": "logout", "target": "_self"}] * bool(store.account),
    ]
    menu = pmui.MenuButton(
        label=f"{home.user} ({store.role})" if store.account else home.user,
        items=items,
        variant="text",
        size="small",
        align="center",
        sx={"color": "#ffffff"},
        on_click=lambda item: actions.get(item["label"], str)(),
    )
    return pn.Row(pn.layout.HSpacer(), menu, sizing_mode="stretch_width")


def password_input(label: str) -> Any:
    return pmui.PasswordInput(label=label, **forms.SMALL)


def _password(dialog: Dialog) -> None:
    state, old, new = dialog.state, password_input("Present password"), password_input("New password")

    async def save() -> None:
        await state.tasks.run(
            "", partial(state.home.team.users.set_password, state.home.user, new.value_input, old=old.value_input)
        )
        state.tasks.tell("It is changed. Sign in with it next time.")

    dialog.ask(
        "Change the password", words(f"At least {SHORTEST_PASSWORD} characters."), old, new, confirm="Save", action=save
    )


class ApiKeys:
    def __init__(self, dialog: Dialog) -> None:
        self._dialog, self._tasks, self._keys = dialog, dialog.state.tasks, dialog.state.home.team.keys
        self._name = forms.text_input("What the new key is for", placeholder="Data Factory")
        self._made, self._list = (
            Markup(sizing_mode="stretch_width"),
            Markup({"revoke": self._revoke}, sizing_mode="stretch_width"),
        )
        docs = el("a", "the API", href="api/docs", target="_blank")
        about = Markup(
            nodes=el("p.soft", "A key lets a pipeline call ", docs, " with your rights, under workbench serve."),
            margin=(0, 0, 8, 0),
        )
        dialog.ask("API keys", about, self._list, self._name, self._made, beside={"Make a key": self._make})
        soon(self._draw)

    async def _draw(self) -> None:
        rows = (
            [
                key.name,
                key.user,
                when(key.used_at) or "never",
                at_right(
                    button(
                        ".plain", "Revoke", send={"action": "revoke", "number": key.id}, aria_label=f"Revoke {key.name}"
                    )
                ),
            ]
            for key in await self._tasks.run("", self._keys)
        )
        self._list.draw(el(".listed", listed(("Key", "User", "Last used", ""), rows)))

    async def _make(self) -> None:
        key = await self._tasks.run("", partial(self._keys.create, self._name.value_input))
        self._made.draw(
            banner("valid", "Copy it now. It is not shown again."), el("pre.sql", key, style="user-select:all")
        )
        forms.set_text(self._name, "")
        await self._draw()

    async def _revoke(self, number: int) -> None:
        with self._tasks.reporting(self._dialog.complain):
            await self._tasks.run("", partial(self._keys.revoke, number))
            self._made.draw()
            await self._draw()
