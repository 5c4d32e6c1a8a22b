"""A tinygrad device. Importing this makes `Tensor` programs compile to RDNA machine code and run on the emulator.

The device is `RDNA`, and becomes the default unless `DEV` names another. `DEV=RDNA::gfx1201` chooses the target.
"""

from emu.hosts.tinygrad.extra import require_tinygrad
from emu.hosts.tinygrad.recording import KernelLaunch, record

__all__ = ["KernelLaunch", "record"]

require_tinygrad()

from emu.hosts.tinygrad.device import register  # noqa: E402

register()
