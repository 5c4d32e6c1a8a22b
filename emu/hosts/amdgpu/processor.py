"""The command processor: it executes PM4 packets, one after another and each to its end."""

import inspect
import operator
import time
from collections.abc import Callable

import numpy as np

from _rdnasim.errors import InputError, located
from emu.device.shaders import Shaders
from emu.engine.memory import AddressSpace
from emu.hosts.amdgpu.backend import Backend
from emu.hosts.amdgpu.packets import MARKER, Packet, PacketType, Span, packets
from emu.hosts.amdgpu.registers import ComputeRegisters

PATIENCE_SECONDS = 10.0  # with a wait for another thread of the host

_MAX_DEPTH = 2  # of command buffers that call others
_CHAIN, _CS_PARTIAL_FLUSH = 1 << 20, 7
_STATISTICS_EVENTS = {1, 2, 3, 30, 32, 57}
_MEMORY = (1, 2, 5)  # the selects that name it, by whichever path
_COMPARISONS = (lambda *_: True, operator.lt, operator.le, operator.eq, operator.ne, operator.ge, operator.gt)

# State that only a draw would read, and ordering and cache controls: here every packet finds memory coherent.
_WITHOUT_EFFECT = {
    opcode
    for opcode in PacketType
    if opcode.name.startswith(("SET_CONTEXT_REG", "SET_UCONFIG_REG", "INDEX_"))
    or opcode.name in ("NOP", "CLEAR_STATE", "CONTEXT_CONTROL", "NUM_INSTANCES", "PFP_SYNC_ME")
}


class Processor:
    """Raises `InputError` for a packet that cannot be executed. Each packet is the method of its name."""

    def __init__(self, space: AddressSpace, shaders: Shaders, backend: Backend, label_of: Callable[[int], str]) -> None:
        self._space, self._backend, self._registers = space, backend, ComputeRegisters(shaders)
        self._label_of, self._indirect_base, self._depth = label_of, 0, 0

    def execute(self, address: int, dwords: int) -> None:
        visited: set[Span] = set()
        following: Span | None = address, dwords
        while following:
            if following in visited:
                raise InputError(f"the command buffer at {following[0]:#x} is chained to itself")
            visited.add(following)
            following = self._execute_until_chain(*following)

    def _execute_until_chain(self, address: int, dwords: int) -> Span | None:
        resume = address
        for packet in packets(self._read(address, dwords), address):
            if packet.address < resume or packet.opcode in _WITHOUT_EFFECT:
                continue
            body = packet.body
            if packet.opcode == PacketType.INDIRECT_BUFFER and len(body) == 3 and body[2] & _CHAIN:
                return _wide(*body[:2]), body[2] & _CHAIN - 1
            resume = packet.end + 4 * (self._perform(packet) or 0)
        return None

    def _perform(self, packet: Packet) -> int | None:
        """How many dwords to skip."""
        with located(f"the PM4 packet {packet.name} at {packet.address:#x}"):
            if "DRAW" in packet.name or "MESH" in packet.name:
                raise InputError("it draws, and the emulated card only computes")
            if packet.opcode not in _METHODS:
                raise InputError("it is not one that rdnasim executes")
            method, lengths = _METHODS[packet.opcode]
            if len(packet.body) not in lengths:
                raise InputError(f"it cannot have {len(packet.body)} dwords")
            return method(self, *packet.body)

    def _read(self, address: int, dwords: int) -> list[int]:
        words: list[int] = self._space.view(address, 4 * dwords).view("<u4").tolist()
        return words

    def _write(self, address: int, data: bytes) -> None:
        view = self._space.view(address, len(data))
        if not view.flags.writeable:
            raise InputError(f"it writes to address {address:#x}, {self._space.explain(address, len(data))}")
        view.data[:] = data

    def set_sh_reg(self, first: int, *values: int) -> None:
        self._registers.write(first, values)

    set_sh_reg_index = set_sh_reg

    def set_sh_reg_pairs(self, *words: int) -> None:
        for number, value in zip(words[::2], words[1::2], strict=False):
            self._registers.write(number, [value])

    def set_sh_reg_pairs_packed(self, _count: int, *words: int) -> None:
        for numbers, first, second in zip(words[::3], words[1::3], words[2::3], strict=False):
            self.set_sh_reg_pairs(numbers, first, numbers >> 16, second)

    set_sh_reg_pairs_packed_n = set_sh_reg_pairs_packed

    def load_sh_reg_index(self, low: int, high: int, first: int, length: int) -> None:
        _require(not low & 3 and not first >> 31, "only a plain run of registers can be loaded")
        self._registers.write(first, self._read(_wide(low, high), length & 0x3FFF))

    def set_base(self, _index: int, low: int, high: int) -> None:
        self._indirect_base = _wide(low, high)

    def dispatch_direct(self, x: int, y: int, z: int, initiator: int) -> None:
        low, high, marker = self._registers.origin(initiator)
        if marker == z == MARKER:
            self._registers.label_shader(self._label_of(_wide(low, high)))
        elif dispatch := self._registers.dispatch((x, y, z), initiator):
            self._backend.run(dispatch)

    def dispatch_indirect(self, first: int, second: int, third: int | None = None) -> None:
        """A compute ring gives an address, and the graphics ring an offset from the base."""
        address, initiator = (self._indirect_base + first, second) if third is None else (_wide(first, second), third)
        x, y, z = self._read(address, 3)
        self.dispatch_direct(x, y, z, initiator)

    def indirect_buffer(self, low: int, high: int, control: int) -> None:
        _require(self._depth < _MAX_DEPTH, "command buffers call each other too deeply")
        self._depth += 1
        self.execute(_wide(low, high), control & _CHAIN - 1)
        self._depth -= 1

    def cond_exec(self, low: int, high: int, _policy: int, dwords: int) -> int:
        return 0 if self._read(_wide(low, high), 1)[0] else dwords & 0x3FFF

    def write_data(self, control: int, low: int, high: int, *words: int) -> None:
        _require(control >> 8 & 15 in _MEMORY and not control >> 16 & 1, "it can only write a run of memory")
        self._write(_wide(low, high), np.array(words, "<u4").tobytes())

    def copy_data(self, control: int, low: int, high: int, to_low: int, to_high: int) -> None:
        source, size, immediate, clock = control & 15, 4 << (control >> 16 & 1), 5, 9
        _require(source in (*_MEMORY, clock) and control >> 8 & 15 in _MEMORY, "it cannot reach registers or GDS")
        value = self._backend.ticks() if source == clock else _wide(low, high)
        data = value.to_bytes(8, "little") if source in (immediate, clock) else self._space.view(value, size).tobytes()
        self._write(_wide(to_low, to_high), data[:size])

    def dma_data(self, control: int, low: int, high: int, to_low: int, to_high: int, command: int) -> None:
        source, destination, size, gds, other = control >> 29 & 3, control >> 20 & 3, command & 0x3FFFFFF, 1, 2
        _require(gds not in (source, destination) and not command >> 26 & 15, "it cannot reach registers or GDS")
        if size and destination != other:  # which is nowhere, for a prefetch; as a source it is the packet's own dword
            pattern = low.to_bytes(4, "little")
            data = pattern * -(-size // 4) if source == other else self._space.view(_wide(low, high), size).tobytes()
            self._write(_wide(to_low, to_high), data[:size])
            self._backend.moved(size, "fill" if source == other else "copy")

    def release_mem(
        self, _event: int, control: int, low: int, high: int, data_low: int, data_high: int, _: int
    ) -> None:
        nothing, dword, _, clock = kinds = range(4)
        kind = control >> 29
        _require(kind in kinds, "it cannot reach GDS")
        if kind != nothing:
            value = self._backend.ticks() if kind == clock else _wide(data_low, data_high)
            self._write(_wide(low, high), value.to_bytes(8, "little")[: 4 if kind == dword else 8])

    def acquire_mem(self, control: int, *_ranges_and_caches: int) -> None:
        if control >> 17 & 1:  # it waits for an earlier RELEASE_MEM
            self._backend.drain()

    def event_write(self, event: int, *_address: int) -> None:
        _require(event & 63 not in _STATISTICS_EVENTS, "of the queries, only timestamps are executed")
        if event & 63 == _CS_PARTIAL_FLUSH:
            self._backend.drain()

    def wait_reg_mem(self, control: int, low: int, high: int, reference: int, mask: int, _interval: int) -> None:
        _require(control >> 4 & 15 == 1 and control & 7 < len(_COMPARISONS), "it can only compare a word of memory")
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not _COMPARISONS[control & 7](self._read(_wide(low, high), 1)[0] & mask, reference):
            _require(time.monotonic() < deadline, "it waits for an event or a query that nothing has set")
            time.sleep(0.001)
        self._backend.drain()


def _wide(low: int, high: int) -> int:
    return low | high << 32


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise InputError(problem)


def _lengths(method: Callable[..., object]) -> range:
    """Of the bodies that its parameters can take."""
    _, *parameters = inspect.signature(method).parameters.values()
    is_open = parameters[-1].kind is inspect.Parameter.VAR_POSITIONAL
    required = sum(parameter.default is parameter.empty for parameter in parameters) - is_open
    return range(required, 1 + (1 << 14 if is_open else len(parameters)))


_METHODS: dict[int, tuple[Callable[..., int | None], range]] = {
    opcode: (method, _lengths(method))
    for opcode in PacketType
    if (method := getattr(Processor, opcode.name.lower(), None))
}
