"""What `exec` sets up so that a HIP program finds the card."""

from contextlib import AbstractContextManager
from pathlib import Path

from emu.hosts.bridge.library import Forwarder
from emu.hosts.bridge.route import forwarding
from emu.hosts.program.settings import Settings


def route(settings: Settings) -> AbstractContextManager[dict[str, str]]:
    return forwarding(forwarder(), settings.environment())


def forwarder() -> Forwarder:
    """It has the real library's name and symbol version, so the loader never looks for that one."""
    lines = Path(__file__).with_name("functions.txt").read_text("ascii").splitlines()
    names = [name for line in lines for name in line.partition("#")[0].split()]
    return Forwarder(
        "HIP",
        Path(__file__).with_name("hsa.c"),
        "emu.hosts.hsa.runtime:Runtime",
        flags=("-Wl,-soname,libhsa-runtime64.so.1", "-Wl,--version-script=versions.map", "-ldl"),
        files={
            "functions.h": "".join(f"BRIDGE_FORWARD({name})\n" for name in names),
            "versions.map": "ROCR_1 { global: hsa_*; };\n",
        },
    )
