"""One table with its files and its workspace. Each interface's features follow on from those of the one before."""

import re
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cached_property

import openpyxl
from calling import Api

import workbench as wb

TABLE, VIEW = "files.tickets", "files.checked"
SCHEDULE = {"cron": "0 0 29 2 *", "table": TABLE}
ALERT = {"url": "http://127.0.0.1/unused", "tables": "no.table"}  # so that nothing is sent


class Seconds(float):
    """What a feature gives that has timed itself, to leave out its preparation."""


def timed(work):
    start, found = time.perf_counter(), work()
    return found if isinstance(found, Seconds) else Seconds(time.perf_counter() - start)


def slowest(works):
    return max(map(timed, works))


class Bench:
    def __init__(self, data, rules, flow):
        self.data, self.rules, self.flow, self.folder = data, rules, flow, data.parent
        self.home = wb.Workspace(self.folder / "home")
        self.copy = "copy.csv" if data.suffix == ".parquet" else "copy.parquet"
        self._command = [sys.executable, "-m", "workbench", "--workspace", self.home.folder]

    @cached_property
    def result(self):
        return wb.check(self.data, self.rules)

    @cached_property
    def _sent(self):
        wb.check(self.data, self.rules).save(path := self.folder / "sent.xlsx", rows=range(1, 101))
        return openpyxl.load_workbook(path)

    def returned(self, row):
        """A workbook of 100 rows, in which somebody has corrected one more."""
        sheet = self._sent["Data"]
        sheet.cell(row + 1, [cell.value for cell in sheet[1]].index("queue_1") + 1, "returned")
        self._sent.save(path := self.folder / f"returned {row}.xlsx")
        return path

    def corrected(self):
        """The table's name, once it has a correction, and so an earlier version."""
        if all(made.batch.undone_at for made in self.home.corrections(TABLE)):
            self.home.correct(self.home.review({(2, "queue_1"): "again"}, TABLE, stored=True))
        return TABLE

    def command(self, *words):
        done = subprocess.run([*self._command, *map(str, words)], cwd=self.folder, capture_output=True, text=True)
        assert done.returncode < 4, done.stderr
        return done.stdout

    @cached_property
    def _key(self):
        return self.command("keys", "create", "timer").strip()

    @contextmanager
    def served(self):
        key, command = self._key, [*self._command, "serve", "--no-browser", "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as app:
            try:
                link = next(found[0] for line in app.stdout if (found := re.search(r"http://\S+", line)))
                yield link, Api(link, key)
            finally:
                app.terminate()
