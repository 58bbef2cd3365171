"""Installs workbench into .venv beside this file, and opens the app or runs the tests. Needs only Python 3.11+.

python3 start.py [options of workbench serve]
python3 start.py test [options of pytest]
"""

import hashlib
import os
import subprocess
import sys
import venv
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install(extras):
    """Only when pyproject.toml has changed since the last time."""
    done = ROOT / ".venv" / f"installed{extras}"
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if done.exists() and done.read_text() == wanted:
        return
    print("Installing into .venv, which takes a minute or two…", flush=True)
    if not PYTHON.exists() or not any(PYTHON.parent.glob("pip*")):
        venv.create(ROOT / ".venv", with_pip=True)
    if subprocess.call([PYTHON, "-m", "pip", "install", "--quiet", "--editable", f".{extras}"], cwd=ROOT):
        sys.exit("The installation failed, for the reason above.")
    done.write_text(wanted)


def main(arguments):
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("workbench needs Python 3.11 or later.")
    if arguments[:1] == ["test"]:
        install("[test]")
        return subprocess.call([PYTHON, "-m", "pytest", "-n", "2", "--dist", "loadfile", *arguments[1:]], cwd=ROOT)
    install("")
    command = [str(PYTHON), "-m", "workbench", "serve", *arguments]
    if os.name != "nt":
        os.execv(PYTHON, command)
    with suppress(KeyboardInterrupt):
        return subprocess.call(command)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
