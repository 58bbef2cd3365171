"""Users, their passwords, their sign-ins and their API keys. Only hashes of the last three are stored."""

from __future__ import annotations

import hashlib
import hmac
import re
import secrets
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from workbench.core.errors import AccessError, WorkspaceError, suggestion
from workbench.core.words import listing
from workbench.workspace.store import ADMIN, OWNER, ROLES, VIEWER, Store

SIGN_IN_DAYS = 14
SHORTEST_PASSWORD = 10
_SCRYPT = 2**15, 8, 3


@dataclass(frozen=True)
class Visitor:
    """Whoever a key or a sign-in stands for."""

    name: str
    signed_in: bool
    """False for the machine's own user, who needs no account and has no limits."""


@dataclass(frozen=True)
class Key:
    id: int
    name: str
    user: str
    created_at: str
    used_at: str


def _digest(token: str) -> str:
    """A token is long and random, so a quick hash is enough."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _hashed(password: str, salt: str, n: int, r: int, p: int) -> str:
    found = hashlib.scrypt(password.encode(errors="replace"), salt=salt.encode(), n=n, r=r, p=p, maxmem=2**27)
    return f"{salt}${n}${r}${p}${found.hex()}"


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="minutes")


class Users:
    def __init__(self, store: Store) -> None:
        self._store = store

    def __call__(self) -> dict[str, str]:
        """Each one's role."""
        self._store.needs(ADMIN, "list the users")
        return dict(self._store.rows("SELECT name, role FROM users ORDER BY name"))

    def find(self, name: str) -> str | None:
        """The name as it is listed."""
        found = self._store.rows(
            "SELECT name FROM users WHERE name = ?", name.strip().encode(errors="replace").decode()
        )
        return str(found[0][0]) if found else None

    def have_passwords(self) -> bool:
        return bool(self._store.rows("SELECT 1 FROM users WHERE password NOT NULL"))

    def add(self, name: str, role: str, password: str | None = None) -> None:
        """Without a password, a user can only have keys, or sign in through OAuth."""
        if not re.fullmatch(r"\w[\w.@+|-]{0,99}", name := name.strip()):
            raise WorkspaceError(f"{name or 'That'} cannot be a user's name. Use up to 100 letters, digits and .@+_-")
        stored = None if password is None else _new_hash(password)
        with self._store.transaction(ADMIN, "add users") as transaction:
            if self.find(name):
                raise WorkspaceError(f"There is already a user {name}.")
            transaction.execute("INSERT INTO users VALUES (?, ?, ?)", [name, _role(role), stored])

    def _known(self, name: str) -> str:
        if found := self.find(name):
            return found
        raise WorkspaceError(f"There is no user {name}.{suggestion(name, self(), listed='The users are')}")

    def set_role(self, name: str, role: str) -> None:
        with self._store.transaction(ADMIN, "change roles") as transaction:
            transaction.execute("UPDATE users SET role = ? WHERE name = ?", [_role(role), self._other(name)])

    def set_password(self, name: str, password: str, *, old: str | None = None) -> None:
        """One's own needs the `old` one. It ends that user's sign-ins."""
        name = name.strip()
        is_own = self._store.account.lower() == name.lower()
        if is_own and not self.password_fits(name, old or ""):
            raise AccessError("That is not your present password.")
        stored = _new_hash(password)
        with self._store.transaction(VIEWER if is_own else ADMIN, "set passwords") as transaction:
            transaction.execute("UPDATE users SET password = ? WHERE name = ?", [stored, self._known(name)])
            transaction.execute("DELETE FROM sign_ins WHERE user = ?", [name])

    def remove(self, name: str) -> None:
        with self._store.transaction(ADMIN, "remove users") as transaction:
            transaction.execute("DELETE FROM users WHERE name = ?", [name := self._other(name)])
            transaction.execute("DELETE FROM sign_ins WHERE user = ?", [name])
            transaction.execute("DELETE FROM keys WHERE user = ? AND signed_in", [name])

    def _other(self, name: str) -> str:
        if (name := self._known(name)).lower() == self._store.account.lower():
            raise WorkspaceError("Another admin has to do that, so that a team never loses its last one.")
        return name

    def password_fits(self, name: str, password: str) -> bool:
        """It takes as long for a name that is not there."""
        found = self._store.rows("SELECT password FROM users WHERE name = ?", self.find(name))
        stored = (found and found[0][0]) or "$".join(map(str, ["none", *_SCRYPT, ""]))
        salt, n, r, p, _ = stored.split("$")
        return hmac.compare_digest(_hashed(password, salt, int(n), int(r), int(p)), stored)

    def sign_in(self, name: str, password: str) -> str | None:
        """The token for a cookie, if the password is right."""
        if not self.password_fits(name, password):
            return None
        token = secrets.token_urlsafe(32)
        self._store.rows("DELETE FROM sign_ins WHERE until < ?", time.time())
        values = _digest(token), self.find(name), time.time() + SIGN_IN_DAYS * 86_400
        self._store.rows("INSERT INTO sign_ins VALUES (?, ?, ?)", *values)
        return token

    def signed_in(self, token: str) -> Visitor | None:
        found = self._store.rows(
            "SELECT user FROM sign_ins WHERE digest = ? AND until > ?", _digest(token), time.time()
        )
        return Visitor(found[0][0], True) if found else None

    def sign_out(self, token: str) -> None:
        self._store.rows("DELETE FROM sign_ins WHERE digest = ?", _digest(token))


def _role(role: str) -> str:
    if (role := role.strip().lower()) not in ROLES[:-1]:
        raise WorkspaceError(f"The role must be {listing(ROLES[:-1], 'or')}, not {role}.")
    return role


def _new_hash(password: str) -> str:
    if not SHORTEST_PASSWORD <= len(password) <= 1_000:
        raise WorkspaceError(f"A password needs at least {SHORTEST_PASSWORD} characters, and at most 1,000.")
    return _hashed(password, secrets.token_hex(16), *_SCRYPT)


class Keys:
    def __init__(self, store: Store, user: str) -> None:
        self._store, self._user = store, user

    def create(self, name: str, user: str = "") -> str:
        """The key, which cannot be had again. It has the rights of its user: by default, of whoever makes it."""
        if not re.fullmatch(r"[^\x00-\x1f]{1,100}", name := name.strip()):
            raise WorkspaceError("Give the key a name of up to 100 characters, which says what it is for.")
        users, key, is_owner = Users(self._store), f"wb_{secrets.token_urlsafe(32)}", self._store.role == OWNER
        # On the command line, a key that is named after a user is surely meant to be no stronger than that user.
        account = user or (users.find(name) or users.find(self._user) if is_owner else self._user)
        with self._store.transaction(ADMIN if user else VIEWER, "make keys for others") as transaction:
            if account and not users.find(account):
                raise WorkspaceError(f"There is no user {account}. An admin has to add that user first.")
            values = [name, users.find(account) if account else self._user, bool(account), _digest(key), _now()]
            transaction.execute(
                "INSERT INTO keys (name, user, signed_in, digest, created) VALUES (?, ?, ?, ?, ?)", values
            )
        return key

    def __call__(self) -> list[Key]:
        """One's own or, for an admin, everybody's."""
        query = "SELECT id, name, user, created, used FROM keys WHERE ? OR (signed_in AND user = ?) ORDER BY id"
        return [Key(*row) for row in self._store.rows(query, self._store.may(ADMIN), self._user)]

    def revoke(self, which: int | str) -> None:
        """By its number, or by a name that only one has."""
        found = [key for key in self() if str(key.id) == str(which)] or [key for key in self() if key.name == which]
        if len(found) != 1:
            raise WorkspaceError(f"{'Several keys are' if found else 'No key is'} called {which}. Give its number.")
        self._store.rows("DELETE FROM keys WHERE id = ?", found[0].id)

    def holder(self, key: str) -> Visitor | None:
        for number, user, signed_in, used in self._store.rows(
            "SELECT id, user, signed_in, used FROM keys WHERE digest = ?", _digest(key)
        ):
            if used != _now():
                self._store.try_to("UPDATE keys SET used = ? WHERE id = ?", _now(), number)
            return Visitor(user, bool(signed_in))
        return None
