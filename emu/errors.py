"""What goes wrong in the guest, as opposed to bad input."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class WaveState:
    """A copy of a wave's registers."""

    workgroup: tuple[int, int, int]
    number: int  # within its workgroup
    pc: int  # the address of its next instruction in the code object
    executed: int  # instructions so far
    s: tuple[int, ...] = field(repr=False)  # numbered as the hardware does, so with VCC, M0 and EXEC
    v: "NDArray[np.uint32]" = field(repr=False)  # [register, lane]
    exec: int
    scc: bool


class GuestFault(RuntimeError):
    """The kernel did something that the card would fault or hang on, or that rdnasim does not execute."""

    def __init__(
        self, message: str, pc: int | None = None, wave: WaveState | None = None, lane: int | None = None
    ) -> None:
        super().__init__(message)
        self.pc = pc  # the instruction's address in its code object
        self.wave, self.lane = wave, lane
