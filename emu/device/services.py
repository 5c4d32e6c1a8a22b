"""What a runtime gives a kernel through its hidden arguments: printf, assert and malloc."""

import sys
import warnings
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from emu.device.arguments import hidden_arguments
from emu.device.hostcalls import HostCalls, new_buffer
from emu.device.hsa import arguments_address
from emu.device.printf import STDERR, buffer_texts
from emu.engine.dispatch import Dispatch
from emu.engine.launch import Host
from emu.engine.memory import AddressSpace
from isa.kernel import Kernel

HOST_CALLS, _PRINTF = "hidden_hostcall_buffer", "hidden_printf_buffer"
_PRINTF_BYTES = 16 << 20
_PRINTF_HEAD = 8  # the bytes in use, and the buffer's size
_LONGEST_RECORD = 4096  # with less room than this left, a record may have been dropped
_HEAP_BYTES = 128 << 10  # malloc's own tables, which start as zeros; it asks the host for what it hands out


def _printf_buffer(space: AddressSpace) -> int:
    allocation = space.allocate(_PRINTF_BYTES, "the printf buffer")
    allocation.data.view(np.uint32)[1] = _PRINTF_BYTES
    return allocation.address


def _missing(name: str, remedy: str, space: AddressSpace) -> int:
    return space.placeholder(name, f"is missing: {remedy}")


_NO_ENQUEUE = "rdnasim does not run kernels that launch kernels"
# Each makes the service, and gives its address.
SERVICES: dict[str, Callable[[AddressSpace], int]] = {
    HOST_CALLS: new_buffer,
    _PRINTF: _printf_buffer,
    "hidden_heap_v1": lambda space: space.allocate(_HEAP_BYTES, "malloc's tables").address,
    "hidden_multigrid_sync_arg": partial(
        _missing,
        "the state of grid.sync()",
        "it needs a cooperative launch, which a program under `rdnasim exec` can make",
    ),
    "hidden_default_queue": partial(_missing, "the device's own queue", _NO_ENQUEUE),
    "hidden_completion_action": partial(_missing, "the parent kernel's state", _NO_ENQUEUE),
}


def services_given(dispatch: Dispatch, space: AddressSpace) -> dict[str, int]:
    """Their addresses, by kind, as the argument segment has them."""
    segment = arguments_address(dispatch)
    return {
        kind: int.from_bytes(space.view(segment + each.offset, each.size), "little")
        for kind, each in hidden_arguments(dispatch.kernel).items()
        if segment and kind in SERVICES
    }


class Services(Host):
    """`addresses` are the kernel's hidden arguments, by kind."""

    def __init__(
        self, kernel: Kernel, space: AddressSpace, addresses: Mapping[str, int], *, quiet: bool = False
    ) -> None:
        self._kernel, self._space, self._addresses, self._is_quiet = kernel, space, addresses, quiet
        calls = addresses.get(HOST_CALLS)
        self._calls = HostCalls(space, calls, self._write) if calls else None
        self.needs_one_thread = bool(calls)

    @classmethod
    def found_in(cls, dispatch: Dispatch, space: AddressSpace, *, quiet: bool = False) -> "Services":
        """For a launch whose argument segment another runtime has filled in."""
        return cls(dispatch.kernel, space, services_given(dispatch, space), quiet=quiet)

    def on(self, fork: AddressSpace) -> Host:
        return Services(self._kernel, fork, self._addresses, quiet=True)

    def interrupt(self) -> None:
        if self._calls:
            self._calls.serve()

    def finish(self) -> None:
        if self._is_quiet or not (address := self._addresses.get(_PRINTF)):
            return
        head = self._space.view(address, _PRINTF_HEAD).view(np.uint32)
        used, head[0] = min(int(head[0]), _PRINTF_BYTES - _PRINTF_HEAD), 0
        records = self._space.view(address + _PRINTF_HEAD, used)
        data, records[:] = records.tobytes(), 0
        for stream, text in buffer_texts(data, self._kernel.printf_formats):
            self._write(stream, text)
        if used > _PRINTF_BYTES - _LONGEST_RECORD:
            warnings.warn(f"printf's buffer of {_PRINTF_BYTES >> 20} MiB is full, so some text is lost", stacklevel=1)

    def _write(self, stream: int, text: bytes) -> None:
        if not self._is_quiet:
            print(
                text.decode(errors="replace"), end="", file=sys.stderr if stream == STDERR else sys.stdout, flush=True
            )
