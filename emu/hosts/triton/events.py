"""The part of `torch.cuda` that scripts reach through Triton's `get_device_interface()`."""

from emu.hosts.program.card import ProgramCard


class Event:
    def __init__(self, enable_timing: bool = False) -> None:
        self._nanoseconds: float | None = None

    def record(self, stream: object = None) -> None:
        self._nanoseconds = ProgramCard.from_environment().nanoseconds

    def synchronize(self) -> None:
        """A launch has ended by the time that it returns."""

    def elapsed_time(self, end: "Event") -> float:
        """In milliseconds."""
        if self._nanoseconds is None or end._nanoseconds is None:
            raise RuntimeError("both events must be recorded before the time between them is asked for")
        ProgramCard.from_environment().timestamp()
        return (end._nanoseconds - self._nanoseconds) / 1e6


def synchronize(device: object = None) -> None:
    """A launch has ended by the time that it returns."""


def current_device() -> int:
    return 0
