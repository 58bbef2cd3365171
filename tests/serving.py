"""Starts the product's servers. Importing takes most of that, so the usual one is forked from a process that has."""

import multiprocessing
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack

from workbench.cli import main

SERVE = ("workbench", "serve", "--no-browser", "--port", "0")
IMPORTED = ["workbench.cli", "workbench.server.launch", "workbench.server.api.app", "holoviews.plotting.bokeh"]
CAN_FORK = "forkserver" in multiprocessing.get_all_start_methods()


def _serve(environment, out, log):
    os.environ.clear()
    os.environ.update(environment)
    for path, stream in ((out, sys.stdout), (log, sys.stderr)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), stream.fileno())
    sys.argv[:] = SERVE
    main()


class Serving(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.out, self.log = folder / "server.out", folder / "server.log"
        self.log.touch()

    def start(self, *command):
        """On the workspace `home`, after stopping the one before. A command that is given is run as users run it."""
        self.close()
        self.out.write_text("")
        environment = os.environ | {"WORKBENCH_HOME": "home"}
        if command or not CAN_FORK:
            with self.out.open("a") as out, self.log.open("a") as log:
                whole = [sys.executable, "-m", *(command or SERVE)]
                process = subprocess.Popen(whole, env=environment, stdout=out, stderr=log)
            wait, is_running = process.wait, lambda: process.poll() is None
        else:
            (context := multiprocessing.get_context("forkserver")).set_forkserver_preload(IMPORTED)
            (process := context.Process(target=_serve, args=(environment, self.out, self.log))).start()
            wait, is_running = process.join, process.is_alive

        def stop():
            process.terminate()
            wait(60)
            assert not is_running()

        self.callback(process.kill)
        self.callback(stop)
        while (command or SERVE)[0] == "workbench":
            if found := re.search(r"https?://\S+(?=\n)", self.out.read_text()):
                return found[0]
            assert is_running(), self.log.read_text()
            time.sleep(0.05)
        return None
