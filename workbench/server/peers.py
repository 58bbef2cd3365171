"""Which user of this machine is at the other end of a connection on loopback."""

import os
import socket
import sys
from contextlib import suppress
from pathlib import Path
from weakref import WeakKeyDictionary

_known: WeakKeyDictionary[socket.socket, bool] = WeakKeyDictionary()


def is_own_user(connection: socket.socket) -> bool:
    """Root counts too, since it can read the workspace anyway, and relays such as WSL's run as root."""
    if connection not in _known:
        ends = connection.getpeername()[:2], connection.getsockname()[:2]
        _known[connection] = (by_socket_table if sys.platform == "linux" else by_processes)(*ends)
    return _known[connection]


def by_socket_table(theirs: tuple[str, int], ours: tuple[str, int]) -> bool:
    """Linux lists every socket with its owner. Where a sandbox lists none, there is nobody else to keep out."""
    ends = [f"{int.from_bytes(socket.inet_aton(host), sys.byteorder):08X}:{port:04X}" for host, port in (theirs, ours)]
    tables = (path.read_text() for path in map(Path, ("/proc/net/tcp", "/proc/net/tcp6")) if path.exists())
    sockets = [line.split() for table in tables for line in table.splitlines()[1:]]
    # A socket that has been closed has no inode, and is listed as root's.
    owners = [int(s[7]) for s in sockets if s[1].endswith(ends[0]) and s[2].endswith(ends[1]) and s[9] != "0"]
    return not sockets or (bool(owners) and set(owners) <= {os.geteuid(), 0})


def by_processes(theirs: tuple[str, int], ours: tuple[str, int]) -> bool:
    """Elsewhere, one of this user's own processes has to hold that end."""
    import psutil

    me = psutil.Process().username()
    for process in psutil.process_iter(["username"]):
        with suppress(psutil.Error):
            own = process.net_connections("tcp") if process.info["username"] == me else ()
            if any(tuple(found.laddr) == theirs and tuple(found.raddr) == ours for found in own):
                return True
    return False
