"""The admin's page: users, and what each role may see."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import panel as pn
import panel_material_ui as pmui

from workbench.core.kinds import ColumnNames
from workbench.reports.nodes import Child, button, el
from workbench.ui import forms
from workbench.ui.account import password_input
from workbench.ui.components import Handler
from workbench.ui.dialogs import Dialog, words
from workbench.ui.markup import banner, icon, icon_button
from workbench.ui.pages import SidePage, at_right, listed
from workbench.workspace.access.policies import MASKS, PolicyForm
from workbench.workspace.store import ADMIN, EDITOR, VIEWER

_ROLES = {
    "viewer: looks and exports": VIEWER,
    "editor: also imports, writes rules and runs": EDITOR,
    "admin: also sets things up": ADMIN,
}


class TeamPage(SidePage):
    def __init__(self, dialog: Dialog) -> None:
        self._team = team = dialog.state.home.team
        handlers: dict[str, Handler] = {
            "user": self._edit_user,
            "remove": lambda name: self._confirm(
                "Remove this user?", f"{name} loses their keys too.", partial(team.users.remove, name)
            ),
            "limit": self._edit_limit,
            "lift": lambda table, role: self._confirm(
                "Lift this limit?", f"{table}, for {role}", partial(team.lift, table, role)
            ),
        }
        super().__init__(dialog, handlers)

    async def refresh(self) -> None:
        with self.tasks.reporting(lambda message: self.body.draw(el("h1", "Team"), banner("error", message))):
            self.body.draw(await self.tasks.run("", lambda: [*self._users(), *self._limits()]))

    async def _saved(self, work: Callable[[], object]) -> None:
        await self.tasks.run("", work)
        await self.refresh()

    def _confirm(self, title: str, about: str, work: Callable[[], object]) -> None:
        self.dialog.ask(title, words(about), confirm="Remove", action=partial(self._saved, work))

    def _users(self) -> Iterator[Child]:
        yield el(".row", el("h1.grow", "Team"), button(".primary", icon("add"), "New user", send={"action": "user"}))
        yield el(
            "p.soft", "Once a user has a password, workbench serve asks everybody to sign in, from its next start."
        )
        rows = (
            [
                el("b", name),
                role,
                at_right(
                    icon_button("edit", f"Edit {name}", action="user", name=name, role=role),
                    icon_button("delete", f"Remove {name}", action="remove", name=name),
                ),
            ]
            for name, role in self._team.users().items()
        )
        yield listed(("User", "Role", ""), rows, "No users yet.")

    def _limits(self) -> Iterator[Child]:
        yield el(
            ".row.heading",
            el("h1.grow", "Row filters and masks"),
            button(".plain", icon("add"), "New limit", send={"action": "limit"}),
        )
        yield el("p.soft", "A viewer with no limit of its own on a table has the editor's. Views follow their tables.")
        rows = (
            [
                el("b", table),
                role,
                el("span.mono", spec.get("rows", "all")),
                ", ".join(f"{name} ({how})" for name, how in spec.get("masks", {}).items()),
                at_right(
                    icon_button("edit", f"Edit {table} for {role}", action="limit", table=table, role=role),
                    icon_button("delete", f"Lift {table} for {role}", action="lift", table=table, role=role),
                ),
            ]
            for table, roles in self._team.limits().items()
            for role, spec in roles.items()
        )
        yield listed(("Table", "Role", "Rows", "Masked", ""), rows, "Everybody sees everything.")

    def _edit_user(self, name: str = "", role: str = VIEWER) -> None:
        users, title = self._team.users, forms.text_input("Name", name, disabled=bool(name))
        chosen = pmui.Select(label="Role", options=_ROLES, value=role, **forms.SMALL)
        password = password_input("New password, if any" if name else "Password, unless through OAuth")

        def save() -> None:
            if not name:
                users.add(title.value_input, chosen.value, password.value_input or None)
            if name and password.value_input:
                users.set_password(name, password.value_input)
            if name and chosen.value != role:
                users.set_role(name, chosen.value)

        self.dialog.ask(
            "Edit the user" if name else "New user",
            title,
            chosen,
            password,
            confirm="Save",
            action=partial(self._saved, save),
        )

    def _edit_limit(self, table: str = "", role: str = VIEWER) -> None:
        given, known = self._team.limits().get(table, {}).get(role, {}), self.state.columns()
        table = next((name for name in known if name.lower() == table), table)
        tables = [table] if table else list(known) or [""]  # a limit outlasts its table, so that may not be known
        chosen = pmui.Select(label="Table", options=tables, value=tables[0], disabled=bool(table), **forms.SMALL)
        whom = pmui.Select(label="Role", options=[VIEWER, EDITOR], value=role, disabled=bool(table), **forms.SMALL)
        fields, inputs = pn.Column(sizing_mode="stretch_width"), dict[str, forms.Input]()

        def show_fields(*_: object) -> None:
            columns, rows = known.get(chosen.value, []), inputs["rows"].value() if inputs else given.get("rows", "")
            offers = forms.Offers(columns, completions=[(name, "column") for name in columns])
            inputs["rows"] = forms.input_for(PolicyForm.fields()["rows"], rows, offers, str)
            for how in MASKS:
                masked = [name for name, own in given.get("masks", {}).items() if own == how]
                inputs[how] = forms.input_for(ColumnNames(label=f"Columns shown {MASKS[how][0]}"), masked, offers, str)
            fields[:] = [one.view for one in inputs.values()]

        def save() -> None:
            values: dict[str, Any] = {key: one.value() for key, one in inputs.items()}
            masks = {name: mask for mask in reversed(MASKS) for name in values[mask]}
            self._team.limit(chosen.value, whom.value, rows=values["rows"], masks=masks)

        chosen.param.watch(show_fields, "value")
        show_fields()
        top = pn.Row(chosen, whom, sizing_mode="stretch_width", styles={"gap": "8px"})
        self.dialog.ask("What a role sees", top, fields, confirm="Save", action=partial(self._saved, save))
