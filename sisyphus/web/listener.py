"""The view's port and token, and how the user is told of them."""

import argparse
import contextlib
import dataclasses
import errno
import os
import secrets
import socket
import stat
import sys

from sisyphus.errors import SisyphusError

ADDRESS = "127.0.0.1"
#: Tried first, so that a tunnel and bookmarks usually stay right.
USUAL_PORT = 7878


@dataclasses.dataclass(frozen=True)
class Listener:
    socket: socket.socket
    token: str = dataclasses.field(default_factory=lambda: secrets.token_hex(20), repr=False)

    def announce(self) -> None:
        port, user = self.socket.getsockname()[1], os.environ.get("USER")
        login = f"{user}@{socket.gethostname()}" if user else socket.gethostname()
        note = _guard_output()
        print(f"The view is at http://{ADDRESS}:{port}/?token={self.token}")
        print(f"From another machine, first run there: ssh -N -L {port}:{ADDRESS}:{port} {login}")
        print(note, end="", flush=True)


def listen(port: int | None) -> Listener:
    """Without a port, on the usual one, or on any that is free."""
    if port is None:
        with contextlib.suppress(SisyphusError):
            return listen(USUAL_PORT)
    try:
        return Listener(socket.create_server((ADDRESS, port or 0)))
    except OSError as error:
        problem = (
            "is in use" if error.errno == errno.EADDRINUSE else f"cannot be used ({os.strerror(error.errno or 0)})"
        )
        raise SisyphusError(f"Port {port} {problem}. Name another port, or 0 for any that is free.") from None


def port_number(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is no port: give a number up to 65535, or 0 for any that is free")
    return int(text)


def _guard_output() -> str:
    """After `sis web > file`, others could read the token there. Returns what the user should know."""
    descriptor = sys.stdout.fileno()
    mode = os.fstat(descriptor).st_mode
    if stat.S_ISREG(mode) and mode & (stat.S_IRGRP | stat.S_IROTH):
        try:
            os.fchmod(descriptor, stat.S_IMODE(mode) & stat.S_IRWXU)
        except OSError:
            raise SisyphusError("Others can read the file that the token would go to. Use one of your own.") from None
        return "Note: this file holds the view's token, so from now on only you can read it.\n"
    if stat.S_ISFIFO(mode):
        return "Note: whoever reads this output can open the view. Keep it out of files that others can read.\n"
    return ""
