"""What a program's environment needs, for its Vulkan to find the emulated card and no other."""

import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from emu.hosts.amdgpu.packets import MARKER
from emu.hosts.amdgpu.passes import ROOM_BYTES
from emu.hosts.bridge.library import Forwarder
from emu.hosts.bridge.route import forwarding
from emu.hosts.program.settings import Settings

# The loader finds the preloaded forwarder by the name that icd.json gives.
_FLAGS = ("-ldl", "-Wl,-soname,librdnasim_vulkan.so", f"-DMARKER={MARKER}", f"-DROOM_BYTES={ROOM_BYTES}")
# A compressed or fast-cleared image keeps its contents in metadata, which image instructions here do not read.
_RADV_DEBUG = "nodcc,nohiz,nofastclears"


def route(settings: Settings) -> AbstractContextManager[dict[str, str]]:
    return served_by("emu.hosts.amdgpu.node:serve", settings.environment())


@contextmanager
def served_by(service: str, environment: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """`environment` is added to that of the processes which serve the program."""
    forwarder = Forwarder("Vulkan", Path(__file__).with_name("forwarder.c"), service, _FLAGS)
    with forwarding(forwarder, environment) as variables:
        drivers = dict.fromkeys(("VK_DRIVER_FILES", "VK_ICD_FILENAMES"), str(Path(__file__).with_name("icd.json")))
        debug = ",".join(filter(None, (os.environ.get("RADV_DEBUG"), _RADV_DEBUG)))
        yield variables and variables | drivers | {"RADV_DEBUG": debug}
