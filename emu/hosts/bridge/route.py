"""`exec`'s end of the bridge. It makes no file, so nothing is left behind even if it is killed."""

import os
import socket
import struct
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from _rdnasim.errors import InputError
from emu.hosts.bridge.library import Forwarder, build

LIBRARY_VARIABLE = "RDNASIM_FORWARDER"  # tells a server where its forwarder is

_CREDENTIALS = struct.Struct("iII")


@contextmanager
def forwarding(forwarder: Forwarder, environment: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Yields the variables that preload the forwarder into a program. `environment` is added to its servers'.

    A program may not need this forwarder, so where it cannot be had there is a warning, and no variables.
    """
    if sys.platform != "linux":
        yield {}
        return
    try:
        code = build(forwarder)
    except InputError as error:
        print(f"rdnasim: a program that uses {forwarder.name} will find no card: {error}", file=sys.stderr)
        yield {}
        return
    address = f"rdnasim-{forwarder.name}-{os.urandom(8).hex()}"
    with (
        os.fdopen(os.memfd_create(f"rdnasim-{forwarder.name}.so"), "wb") as library,
        socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener,
    ):
        library.write(code)
        library.flush()
        path = f"/proc/{os.getpid()}/fd/{library.fileno()}"
        listener.bind(f"\0{address}")
        listener.listen()
        inherited = {**os.environ, **environment, LIBRARY_VARIABLE: path, "PYTHONPATH": os.pathsep.join(sys.path)}
        host = threading.Thread(target=_host, args=(listener, forwarder.service, inherited), daemon=True)
        host.start()
        try:
            # AddressSanitizer would refuse to start behind a preloaded library.
            yield {"LD_PRELOAD": path, "ASAN_OPTIONS": "verify_asan_link_order=0", forwarder.variable: address}
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            host.join()


def _host(listener: socket.socket, service: str, environment: Mapping[str, str]) -> None:
    """Start a server for each process that connects. When the listener is shut, end them all."""
    servers: list[subprocess.Popen[bytes]] = []
    watched, held = os.pipe()
    while lifeline := _next_process(listener):
        servers = [server for server in servers if server.poll() is None]
        with lifeline:
            command = [sys.executable, "-P", "-m", "emu.hosts.bridge.server", service, str(lifeline.fileno())]
            # In a session of its own, so that Ctrl-C is the program's to handle.
            servers.append(
                subprocess.Popen(
                    command, stdin=watched, env=environment, pass_fds=[lifeline.fileno()], start_new_session=True
                )
            )
    os.close(watched)
    os.close(held)
    for server in servers:
        server.wait()


def _next_process(listener: socket.socket) -> socket.socket | None:
    """Any user can connect to a socket that has no file, so others are turned away."""
    with suppress(OSError):
        while True:
            lifeline, _ = listener.accept()
            _, user, _ = _CREDENTIALS.unpack(
                lifeline.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
            )
            if user == os.geteuid():
                return lifeline
            lifeline.close()
    return None
