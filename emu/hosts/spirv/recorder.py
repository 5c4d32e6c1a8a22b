"""The driver of a lone shader's host program. It saves the dispatch, and runs nothing."""

import os
import pickle
from pathlib import Path

from emu.device.saved import save_launch
from emu.device.state import DeviceState
from emu.engine.dispatch import Dispatch
from emu.engine.launch import Launch
from emu.hosts.amdgpu.driver import Driver
from emu.hosts.bridge.process import Process
from emu.hosts.spirv.request import FOLDER_VARIABLE, LAUNCH, PLACES, PROBLEMS, REQUEST


class Recorder:
    def __init__(self, folder: Path, device: DeviceState) -> None:
        self._folder, self._device = folder, device

    def run(self, dispatch: Dispatch) -> None:
        """The resources are left out: they are empty, and may be large."""
        space = self._device.memory
        resources = [space.find(place.address) for place in pickle.loads((self._folder / PLACES).read_bytes())]
        launch = Launch(dispatch, space.fork())
        for resource in filter(None, resources):
            launch.space.unmap(resource)
        save_launch(self._folder / LAUNCH, self._device, launch, dispatch.kernel.name)

    def moved(self, size: int, kind: str) -> None:
        """Only the driver's own data is moved."""

    def drain(self) -> None:
        """There is one dispatch."""

    def ticks(self) -> int:
        return 0

    def fault(self, problem: str) -> None:
        with (self._folder / PROBLEMS).open("a", encoding="utf-8") as file:
            print(problem, file=file)

    def unsupported(self, request: str) -> None:
        self.fault(f"not supported: {request}")


def serve(process: Process) -> Driver:
    folder = Path(os.environ[FOLDER_VARIABLE])
    device = DeviceState(pickle.loads((folder / REQUEST).read_bytes()).gpu)
    return Driver(process, device, Recorder(folder, device))
