"""Where the driver's work goes."""

from typing import Protocol

from emu.engine.dispatch import Dispatch


class Backend(Protocol):
    def run(self, dispatch: Dispatch) -> None:
        """Raises `GuestFault`, having reported it."""

    def moved(self, size: int, kind: str) -> None:
        """The command processor has done a "copy" or a "fill" itself."""

    def drain(self) -> None:
        """On a card, only now would the earlier dispatches be sure to have ended."""

    def ticks(self) -> int:
        """A timestamp."""

    def fault(self, problem: str) -> None:
        """A submission could not be executed, and the device is lost."""

    def unsupported(self, request: str) -> None:
        """An ioctl was refused, which the program may survive."""
