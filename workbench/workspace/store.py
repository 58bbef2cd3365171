"""The workspace's SQLite file, whose write lock also orders changes to the files beside it."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from copy import copy
from pathlib import Path
from typing import Any

from workbench.core.atomic import PARTIAL, flush_to_disk, left_claims, new_claim, recover, staging_path, writing
from workbench.core.claims import Claim, is_held
from workbench.core.errors import AccessError, WorkbenchError, WorkspaceError
from workbench.workspace.formats import FORMATS

FILE, CLAIMS, LOGS = "catalog.sqlite", "Staging", "Logs"
VIEWER, EDITOR, ADMIN, OWNER = ROLES = "viewer", "editor", "admin", "owner"
"""Each may do all that those before it may. The owner is whoever can open the workspace's folder."""
KEPT_SECONDS = 24 * 3600
"""How long a replaced version stays, for whoever is still reading it."""
FORMAT = len(FORMATS)


def is_workspace(folder: Path) -> bool:
    return (folder.expanduser() / FILE).is_file()


class Transaction:
    """Rows and files that change together. The files' moves are recorded, and made after the commit."""

    def __init__(self, database: sqlite3.Connection, folder: Path) -> None:
        self.execute, self._folder = database.execute, folder
        self.staged: list[Path] = []

    def staging(self, target: Path) -> Path:
        """A path to write, which will take the target's place."""
        staged = staging_path(self._folder / CLAIMS / target.name)
        for folder in (staged.parent, target.parent):
            folder.mkdir(parents=True, exist_ok=True)
        if target.is_dir():
            raise IsADirectoryError(21, "")
        self.staged.append(staged)
        self.execute(
            "INSERT INTO moves VALUES (?, ?)", [p.relative_to(self._folder).as_posix() for p in (staged, target)]
        )
        return staged

    def counter(self, name: str) -> int:
        found = self.execute("SELECT value FROM counters WHERE name = ?", [name]).fetchone()
        return int(found[0]) if found else 0

    def set_counter(self, name: str, value: int) -> None:
        self.execute("INSERT OR REPLACE INTO counters VALUES (?, ?)", [name, value])

    def use_files(self, key: str, names: list[str]) -> None:
        """These are now the files under Tables/ that the table needs. Its others are released."""
        self.execute("UPDATE files SET key = NULL, released = ? WHERE key = ?", [time.time(), key])
        for name in names:
            (self._folder / "Tables" / name).stat()  # so that a version whose file has gone is never published
            self.execute("INSERT OR REPLACE INTO files VALUES (?, ?, NULL)", [name, key])


class Store:
    """Every change passes through here, so this is where a role is asked for."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.claims = folder, folder / CLAIMS
        self.account, self._role, self._looked_up = "", OWNER, (0.0, "")
        with writing(folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._connection() as database:
            if (found := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                raise WorkspaceError(f"{folder} was made by a newer workbench (format {found}). Upgrade to open it.")
            if found < FORMAT:
                self._upgrade(database)
        if any(left_claims(self.claims)) or any(self.claims.glob(f".*{PARTIAL}")):
            # Whoever has the lock just now will tidy up instead.
            with suppress(WorkbenchError, OSError), self._connection(wait=0) as database:
                self._finish(database)

    def as_seen_by(self, role: str, account: str = "") -> Store:
        """With an `account`, `role` is only for one that is not listed, in a workspace that lists nobody."""
        seen = copy(self)
        seen.account, seen._role, seen._looked_up = account, role, (0.0, "")
        return seen

    @property
    def role(self) -> str:
        """An account's is looked up again every second, so that a change reaches a page that is open."""
        if self.account and self._looked_up[0] <= time.monotonic():
            query = "SELECT coalesce((SELECT role FROM users WHERE name = ?), iif(count(*), '', ?)) FROM users"
            self._looked_up = time.monotonic() + 1, self.rows(query, self.account, self._role)[0][0]
        if not (role := self._looked_up[1] if self.account else self._role):
            raise AccessError(f"{self.account} is not among this workspace's users. Ask an admin to add you.")
        return role

    def may(self, role: str) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)

    def needs(self, role: str, what: str = "") -> None:
        if not self.may(role):
            raise AccessError(f"It takes an {role} to {what or 'change anything'}, and your role is {self.role}.")

    def try_to(self, statement: str, *values: object) -> None:
        """For a change that is not worth waiting for the lock."""
        with suppress(WorkspaceError), self._connection(wait=0) as database:
            database.execute(statement, values)

    def claim(self) -> Claim:
        self.needs(EDITOR)
        return new_claim(self.claims)

    def is_held(self, claim_id: str) -> bool:
        return is_held(self.claims, claim_id)

    def _upgrade(self, database: sqlite3.Connection) -> None:
        # Turning WAL on does not wait for other processes, and any one of them doing it is enough.
        with suppress(sqlite3.OperationalError):
            database.execute("PRAGMA journal_mode = WAL")
        database.execute("BEGIN IMMEDIATE")
        for number in range(database.execute("PRAGMA user_version").fetchone()[0], FORMAT):
            for statement in (*FORMATS[number], f"PRAGMA user_version = {number + 1}"):
                database.execute(statement)
        database.execute("COMMIT")

    @contextmanager
    def _connection(self, wait: float = 60) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.folder / FILE, timeout=wait, isolation_level=None)) as database:
                yield database
        except sqlite3.Error as error:
            raise WorkspaceError(f"Cannot use the workspace {self.folder}: {error}.") from None

    def rows(self, query: str, *values: object) -> list[Any]:
        with self._connection() as database:
            return database.execute(query, values).fetchall()

    def settle(self) -> None:
        """Makes sure that the files are as the last commit says, before reading them."""
        if self.rows("SELECT 1 FROM moves LIMIT 1"):
            with self._connection() as database, writing(self.folder):
                self._finish(database)

    @contextmanager
    def transaction(self, role: str = EDITOR, what: str = "") -> Iterator[Transaction]:
        self.needs(role, what)
        with self._connection() as database, writing(self.folder):
            database.execute("BEGIN IMMEDIATE")
            transaction = Transaction(database, self.folder)
            try:
                self._move(database)
                yield transaction
                for staged in transaction.staged:
                    flush_to_disk(staged)
                database.execute("COMMIT")
            except BaseException:
                for staged in transaction.staged:
                    staged.unlink(missing_ok=True)
                raise
            with suppress(sqlite3.Error, OSError):  # it is committed, and the next to come will finish it
                self._finish(database)

    def _finish(self, database: sqlite3.Connection) -> None:
        database.execute("BEGIN IMMEDIATE")
        self._move(database)
        self._sweep(database)
        database.execute("COMMIT")

    def _move(self, database: sqlite3.Connection) -> None:
        for number, staged, target in database.execute("SELECT rowid, * FROM moves ORDER BY rowid").fetchall():
            try:
                (self.folder / staged).replace(self.folder / target)
            except FileNotFoundError:  # moved already, by a process that died before it could say so
                pass
            except PermissionError:  # on Windows, while Excel has the file open; it is tried again later
                continue
            database.execute("DELETE FROM moves WHERE target = ? AND rowid <= ?", [target, number])

    def _sweep(self, database: sqlite3.Connection) -> None:
        """Removes versions that nothing has needed for a while, and whatever a crash left behind."""
        long_ago = time.time() - KEPT_SECONDS
        database.execute("DELETE FROM files WHERE released < ? AND name NOT IN (SELECT file FROM pins)", [long_ago])
        needed = {
            Path(name).name for (name,) in database.execute("SELECT name FROM files UNION SELECT staged FROM moves")
        }
        for file in (*self.folder.glob("Tables/*.dq.*"), *self.claims.glob(f".*{PARTIAL}")):
            with suppress(OSError):
                if file.name not in needed and not self.is_held(file.name.partition(".")[0]):
                    file.unlink()
        published = {claim_id for (claim_id,) in database.execute("SELECT claim FROM published")}
        recover(self.claims, published.__contains__)
        for claim_id in published:
            if not any(self.claims.glob(f"*{claim_id}")):
                database.execute("DELETE FROM published WHERE claim = ?", [claim_id])
