"""The driver of a program under `exec`, whose dispatches go to that program's card."""

from emu.device.shaders import DRIVERS_OWN
from emu.engine.dispatch import Dispatch
from emu.engine.launch import Launch
from emu.hosts.amdgpu.barriers import Overlap
from emu.hosts.amdgpu.driver import Driver
from emu.hosts.amdgpu.identity import TICKS_PER_MICROSECOND
from emu.hosts.bridge.process import Process
from emu.hosts.program.card import ProgramCard
from emu.tools.check.footprint import Footprint


class CardBackend:
    def __init__(self, card: ProgramCard) -> None:
        self._card, self._overlap = card, Overlap()
        self._reported: set[tuple[str, str]] = set()

    def run(self, dispatch: Dispatch) -> None:
        launch, name = Launch(dispatch, self._card.device.memory), dispatch.kernel.name
        footprint = Footprint() if self._card.settings.check else None
        self._card.submit(launch, name, internal=name.startswith(DRIVERS_OWN), footprint=footprint)
        for missing in self._overlap.add(name, footprint) if footprint else ():
            if (name, missing.hazard) not in self._reported:
                self._reported.add((name, missing.hazard))
                self._card.finding(name, str(missing), {"kind": "missing-barrier", "message": str(missing)})

    def moved(self, size: int, kind: str) -> None:
        """RADV leaves much to the command processor only where the host's memory is concerned."""
        self._card.copy(size, kind, crosses_bus=True)

    def drain(self) -> None:
        self._overlap = Overlap()

    def ticks(self) -> int:
        return int(self._card.timestamp() * TICKS_PER_MICROSECOND / 1000)

    def fault(self, problem: str) -> None:
        self._card.fault("the command processor", problem)

    def unsupported(self, request: str) -> None:
        self._card.unsupported(request)


def serve(process: Process) -> Driver:
    card = ProgramCard.from_environment()
    return Driver(process, card.device, CardBackend(card))
