"""The HSA runtime of one process: its parts, and the way from a call's name to one of their methods."""

import inspect
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from emu.hosts.bridge.process import BadPointer, Process
from emu.hosts.hsa.agents import Agents
from emu.hosts.hsa.api import PAGE, U32, HsaError, Status, u64
from emu.hosts.hsa.arena import Arena
from emu.hosts.hsa.callbacks import Callbacks
from emu.hosts.hsa.copies import Copies
from emu.hosts.hsa.executables import Executables, warn_of_missing_code
from emu.hosts.hsa.images import Images
from emu.hosts.hsa.launches import Launcher
from emu.hosts.hsa.managed import Managed
from emu.hosts.hsa.mirrors import Mirrors
from emu.hosts.hsa.pointers import Pointers
from emu.hosts.hsa.pools import Pools
from emu.hosts.hsa.queues import Queues
from emu.hosts.hsa.signals import Signals
from emu.hosts.hsa.virtual import VirtualMemory
from emu.hosts.program.card import ProgramCard
from isa.targets import TARGETS

_WORD = (1 << 64) - 1
# What users know them as, by a part of a function's name.
_FEATURES = {
    "_image_": "this use of an image",
    "_ipc_": "memory that is shared between processes",
    "_shareable_": "memory that is shared between processes",
    "_interop_": "memory that is shared with graphics",
}


class _Function(NamedTuple):
    method: Callable[..., object]
    masks: tuple[int, ...]  # one for each argument


def _functions(*parts: object) -> dict[str, _Function]:
    found = {}
    for part in parts:
        for name in filter(lambda name: name.startswith("hsa_"), dir(part)):
            types = [each.annotation for each in inspect.signature(getattr(part, name)).parameters.values()]
            found[name] = _Function(
                getattr(part, name), tuple(getattr(each, "__metadata__", [_WORD])[0] for each in types)
            )
    return found


class Runtime:
    """A `Service` of the bridge."""

    def __init__(self, process: Process) -> None:
        self._process, self._card = process, ProgramCard.from_environment()
        self._functions = _functions(self) | {"time_is_read": _Function(self._card.timestamp, ())}
        self._users, self._lock = 0, threading.Lock()
        self._parts: _Parts | None = None

    def answer(self, name: str, arguments: tuple[int, ...]) -> int:
        function = self._functions.get(name)
        try:
            if function:
                function.method(*map(int.__and__, arguments, function.masks))
            else:
                self._not_supported(name)
        except HsaError as error:
            return self._refuse(name, error.status, str(error))
        except BadPointer as error:
            return self._refuse(name, Status.INVALID_ARGUMENT, str(error))
        except MemoryError as error:
            return self._refuse(name, Status.OUT_OF_RESOURCES, str(error))
        return Status.SUCCESS

    def close(self) -> None:
        """The card has written down each thing as it happened."""

    def hsa_init(self, start_threads: int) -> None:
        with self._lock:
            if self._parts is None:
                self._parts = _Parts(self._process, self._card)
                self._functions |= self._parts.functions
                warn_of_missing_code(self._process, self._card)
                if self._process.call(start_threads, self._parts.any_signal) & 0xFFFFFFFF:
                    raise HsaError(Status.OUT_OF_RESOURCES, "the program cannot start a thread")
            self._users += 1

    def hsa_shut_down(self, forget_handlers: int) -> None:
        with self._lock:
            if not self._users or self._parts is None:
                raise HsaError(Status.NOT_INITIALIZED)
            self._users -= 1
            if not self._users:
                self._process.call(forget_handlers)

    def _not_supported(self, name: str) -> None:
        if self._parts is None:
            raise HsaError(Status.NOT_INITIALIZED)
        feature = next((text for part, text in _FEATURES.items() if part in name), "a function of HSA")
        self._card.unsupported(f"{feature} ({name})")
        raise HsaError(Status.ERROR)

    def _refuse(self, name: str, status: int, message: str) -> int:
        if message:
            self._card.say(f"{name}: {message}")
        return status


class _StatusNames:
    def __init__(self, process: Process, arena: Arena) -> None:
        self._process, self._page = process, arena.allocate(PAGE, "the names of statuses")
        names = {
            status: f"HSA_STATUS_{'ERROR_' * (status > 1 and status != Status.ERROR)}{status.name}" for status in Status
        }
        self._addresses = {status: self._page.address + 64 * number for number, status in enumerate(Status)}
        self._page.data.view("S64")[: len(names)] = np.array(list(names.values()), "S64")

    def hsa_status_string(self, status: U32, out: int) -> None:
        if status not in list(Status):
            raise HsaError(Status.INVALID_ARGUMENT)
        self._process.write(out, u64(self._addresses[Status(status)]))


class _Parts:
    def __init__(self, process: Process, card: ProgramCard) -> None:
        arena = Arena(process, card.device.memory)
        pools, signals = Pools(process, card, arena), Signals(process, card, arena)
        mirrors, managed = Mirrors(process, arena, pools), Managed(process, arena, signals)
        executables, callbacks = Executables(process, card.device), Callbacks(process)
        self.any_signal = signals.create(0)
        self.functions = _functions(
            Agents(process, card, pools, registers=arena.allocate(PAGE, "the card's registers").address),
            Copies(process, card, signals, mirrors, managed),
            Pointers(process, arena.space, pools, mirrors, managed),
            Queues(process, card, arena, signals, callbacks, Launcher(card, executables, signals, pools, mirrors)),
            VirtualMemory(process, arena, pools, managed),
            Images(process, arena, is_rdna4=TARGETS[card.device.gpu.arch].generation == 12),
            _StatusNames(process, arena),
            *(pools, signals, mirrors, managed, executables, callbacks),
        ) | {"await_callbacks": _Function(callbacks.serve, ())}
