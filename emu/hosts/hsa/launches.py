"""From a dispatch packet to a launch on the card."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

from _rdnasim.errors import InputError
from emu.device.hostcalls import is_answered, ready_headers
from emu.device.hsa import Packet, dispatch_of
from emu.device.services import HOST_CALLS, Services, services_given
from emu.engine.dispatch import Dispatch
from emu.engine.launch import Host, Launch
from emu.engine.memory import AddressSpace
from emu.hosts.hsa.api import GPU
from emu.hosts.hsa.executables import Executables
from emu.hosts.hsa.mirrors import Mirrors
from emu.hosts.hsa.packets import KernelPacket
from emu.hosts.hsa.pools import Pools
from emu.hosts.hsa.signals import Signals
from emu.hosts.program.card import ProgramCard
from isa import Kernel

_ROCM_PREFIX = "__amd_rocclr_"  # of libamdhip64's own kernels, which copy, fill and set the heap up
_POLL_SECONDS, _POLLS = 2e-5, 10_000  # for the answer to a host call; after that the wave does its own waiting
_LONG_WAIT_SECONDS = 10
_REST = 0.001  # of the time that a kernel has waited so far, between two looks


class _Program(Host):
    """libamdhip64's own thread answers printf and malloc. It knows nothing of a fork, where the device does."""

    def __init__(self, card: ProgramCard, signals: Signals, dispatch: Dispatch, may_write: Callable[[], bool]) -> None:
        self._card, self._signals, self._dispatch, self._may_write = card, signals, dispatch, may_write
        self._idle_since = 0.0

    @property
    def may_write(self) -> bool:
        return self._may_write()

    def interrupt(self) -> None:
        """The kernel stands still until it has its answer, so that its time does not depend on the host's load."""
        space = self._card.device.memory
        buffer = services_given(self._dispatch, space).get(HOST_CALLS)
        headers = ready_headers(space, buffer).values() if buffer else ()
        self._signals.wake_all()
        for _ in range(_POLLS):
            time.sleep(_POLL_SECONDS)
            if all(map(is_answered, headers)):
                return

    def idle(self) -> None:
        now = time.monotonic()
        self._idle_since = self._idle_since or now
        time.sleep(min(now - self._idle_since, _LONG_WAIT_SECONDS) * _REST)
        if now - self._idle_since > _LONG_WAIT_SECONDS:
            name = self._dispatch.kernel.demangled
            self._card.say(f"{name} spins, waiting for the host or another stream; --max-instructions would stop it")

    def on(self, fork: AddressSpace) -> Host:
        return Services.found_in(self._dispatch, fork, quiet=True)


class Launcher:
    def __init__(
        self, card: ProgramCard, executables: Executables, signals: Signals, pools: Pools, mirrors: Mirrors
    ) -> None:
        self._card, self._executables, self._signals = card, executables, signals
        self._pools, self._mirrors, self._space = pools, mirrors, card.device.memory

    def run(self, packet: KernelPacket, address: int, queue: int, number: int, has_rivals: bool) -> None:
        """The packet lies at `address`, and has that `number` in its queue. Rivals are other queues."""
        loaded = self._executables.kernels.get(packet.descriptor)
        if loaded is None:
            raise InputError(f"a dispatch names a kernel at {packet.descriptor:#x}, where none is loaded")
        kernel, is_rocms = loaded.kernel, loaded.name.startswith(_ROCM_PREFIX)
        dispatch = dispatch_of(kernel, loaded.base, packet.launch, packet_address=address, queue=queue, number=number)
        words = partial(self._argument_words, kernel, packet.launch)
        # ROCm's kernels follow no pointer but their arguments.
        mirrors = [each for each in self._mirrors if not is_rocms or any(map(each.holds, words()))]

        def may_write() -> bool:
            return has_rivals or bool(mirrors) or self._leads_off_card(words())

        launch = Launch(dispatch, self._space, _Program(self._card, self._signals, dispatch, may_write))
        with self._mirrors.kept_current(mirrors) if mirrors else nullcontext():
            self._card.submit(launch, internal=is_rocms)

    def _argument_words(self, kernel: Kernel, packet: Packet) -> list[int]:
        size = kernel.descriptor.kernarg_bytes // 8 * 8
        return self._space.view(packet.arguments, size).data.cast("Q").tolist() if size else []

    def _leads_off_card(self, words: list[int]) -> bool:
        """Whether the kernel is given memory of the host's, for which it may wait. That includes printf's."""
        owned = self._pools.owned
        found = (self._space.find(word) for word in words if word >> 40)
        return any(each and (each.address not in owned or owned[each.address].pool.agent != GPU) for each in found)
