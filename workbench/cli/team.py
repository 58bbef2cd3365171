"""`workbench users`, `workbench keys` and `workbench limits`."""

import sys
from dataclasses import asdict

import click

from workbench.cli import shared
from workbench.cli.shared import say

_ROLES = click.Choice(["viewer", "editor", "admin"], case_sensitive=False)
_LIMITED = click.Choice(["viewer", "editor"], case_sensitive=False)


def _password() -> str:
    """Never an argument, which other users of the machine could read."""
    if sys.stdin.isatty():
        return str(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    return sys.stdin.readline().rstrip("\r\n")


@click.group()
@shared.workspace_option
def users() -> None:
    """Keep the users of a team's server."""


@users.command("add")
@click.argument("name")
@click.option("--role", type=_ROLES, required=True)
@click.option("--no-password", is_flag=True, help="For a user who signs in through OAuth, or only has keys.")
@shared.workspace_option
def add_user(name: str, role: str, no_password: bool) -> None:
    """The password is asked for, or read from standard input."""
    shared.workspace().team.users.add(name, role, None if no_password else _password())
    say(f"Added {name} as {role}.")


@users.command("set")
@click.argument("name")
@click.option("--role", type=_ROLES)
@click.option("--password", is_flag=True, help="Ask for a new one.")
@shared.workspace_option
def set_user(name: str, role: str | None, password: bool) -> None:
    """Change a user's role or password."""
    if not (role or password):
        raise click.UsageError("Give --role or --password.")
    known = shared.existing_workspace().team.users
    if password:
        known.set_password(name, _password())
    if role:
        known.set_role(name, role)


@users.command("remove")
@click.argument("name")
@shared.workspace_option
def remove_user(name: str) -> None:
    """Take a user out, with their keys."""
    shared.existing_workspace().team.users.remove(name)


@users.command("list")
@shared.json_option
@shared.workspace_option
def list_users(as_json: bool) -> None:
    """List the users, with their roles."""
    found = shared.existing_workspace().team.users()
    shared.print_json({"users": found}) if as_json else shared.say_table([("User", "Role"), *found.items()])


@click.group()
@shared.workspace_option
def keys() -> None:
    """Make and revoke API keys."""


@keys.command()
@click.argument("name")
@click.option("--user", default="", help="Whose rights it has. By default yours, or those of a user called NAME.")
@shared.workspace_option
def create(name: str, user: str) -> None:
    """Print a new key, which cannot be shown again. NAME says what it is for."""
    click.echo(shared.workspace().team.keys.create(name, user))


@keys.command()
@click.argument("name", metavar="NAME_OR_NUMBER")
@shared.workspace_option
def revoke(name: str) -> None:
    """Make a key useless, at once."""
    shared.existing_workspace().team.keys.revoke(name)


@keys.command("list")
@shared.json_option
@shared.workspace_option
def list_keys(as_json: bool) -> None:
    """List the keys, each with when it was last used."""
    found = list(map(asdict, shared.existing_workspace().team.keys()))
    rows = [("Key", "Name", "User", "Made", "Last used"), *(tuple(key.values()) for key in found)]
    shared.print_json({"keys": found}) if as_json else shared.say_table(rows)


@click.group()
@shared.workspace_option
def limits() -> None:
    """Keep a role from some of a table's rows, and mask columns for it."""


@limits.command("set")
@click.argument("table", metavar="SCHEMA.TABLE")
@click.argument("role", type=_LIMITED)
@click.option("--rows", default="", metavar="SQL", help="The role sees only the rows for which this is true.")
@click.option("--mask", "masks", metavar="COLUMN[=HOW]", multiple=True, help="HOW is hide, the default, hash or last4.")
@shared.workspace_option
def set_limit(table: str, role: str, rows: str, masks: tuple[str, ...]) -> None:
    """It takes the place of the role's earlier limit on that table."""
    chosen = {name: how for name, _, how in (mask.partition("=") for mask in masks)}
    shared.existing_workspace().team.limit(table, role, rows=rows, masks=chosen)


@limits.command("remove")
@click.argument("table", metavar="SCHEMA.TABLE")
@click.argument("role", type=_LIMITED)
@shared.workspace_option
def remove_limit(table: str, role: str) -> None:
    """Lift a limit."""
    shared.existing_workspace().team.lift(table, role)


@limits.command("list")
@shared.workspace_option
def list_limits() -> None:
    """Print the limits, as access.yaml has them."""
    from workbench.core.specs import dumps

    say(dumps({"tables": shared.existing_workspace().team.limits()}).rstrip())
