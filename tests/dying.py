"""Run by test_kills.py: does a job in a child process, which is killed at its nth change to a file or a database.

Each line of standard input is a JSON list of the job and n. The answer is how many changes the child came to.
"""

import json
import os
import signal
import sys
import warnings

import workbench as wb

MOMENTS = ("open", "os.rename", "os.remove", "os.link", "os.mkdir", "os.rmdir", "sqlite3.connect")


def do(job):
    home = wb.Workspace("home")
    if job == "import":
        home.import_table("new.csv", "a.t")
    elif job == "save":
        home.save_view(home.check("new.csv", "rules.yaml"), "a.v", replace=True)
    elif job == "copy":
        wb.copy("files", "copied", workspace=home)
    else:
        wb.run("trial", parameters={"file": "new.csv"}, workspace=home)


def child(job, fatal, report):
    count, here = 0, os.getcwd()  # noqa: PTH109

    def moment(event, arguments):
        nonlocal count
        if event not in MOMENTS or (event == "open" and "r" in str(arguments[1])):
            return
        if str(arguments[0]).startswith(here) and not str(arguments[0]).startswith(f"{here}/tmp"):
            count += 1
            if count == fatal:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(moment)
    do(job)
    os.write(report, str(count).encode())
    sys.exit()


if __name__ == "__main__":
    warnings.simplefilter("ignore", DeprecationWarning)  # no query has run, so there is no thread to lose by a fork
    _ = wb.run, wb.copy
    for line in sys.stdin:
        answer, report = os.pipe()
        if not (pid := os.fork()):
            child(*json.loads(line), report)
        os.close(report)
        print(json.dumps([os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), int(os.read(answer, 20) or 0)]), flush=True)
        os.close(answer)
