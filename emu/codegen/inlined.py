"""An instruction whose code is written into a stretch of others, with its registers and constants known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from emu.codegen.flow import store
from emu.codegen.form import Form
from emu.codegen.operands import Op
from emu.codegen.state import OP, ZERO_SLOT, Fields
from emu.codegen.values import U32, U64, Type, Value, constant

_KEPT = 96  # lanes of results: the host has registers for no more, and would only copy them to its stack

Record = Mapping[str, Sequence[int]]  # some fields of an OP


@dataclass
class Knowledge:
    """What holds at this point of a stretch."""

    lanes: int
    has_all_lanes: bool = False
    results: dict[int, Value] = field(default_factory=dict)  # the latest VGPRs to be written, by place

    def add(self, place: int, value: Value) -> None:
        self.results.pop(place, None)
        self.results[place] = value
        if len(self.results) * self.lanes > _KEPT:
            del self.results[next(iter(self.results))]


class _KnownFields(Fields):
    def __init__(self, values: Record) -> None:
        super().__init__(OP, constant(0, U64))
        self._values = values

    def get(self, name: str, index: int = 0) -> Value:
        return constant(self._values[name][index], self.type_of(name))


class InlinedOp(Op):
    """Each result is still stored at once, so a handler can take over at any instruction."""

    def __init__(self, form: Form, first_slot: int, record: Record, known: Knowledge) -> None:
        self._known = known
        super().__init__(form, first_slot)
        self.record = _KnownFields(record)
        self._places = {role: record["places"][slot] for role, slot in self._slots.items()}
        self._constants = {role: record["constants"][slot] for role, slot in self._slots.items()}

    @property
    def exec(self) -> Value:
        return constant(-1, Type("u", self.lanes)) if self._writes_all_lanes else super().exec

    @property
    def _active_bits(self) -> Value:
        return constant(-1, U32).broadcast(self.lanes) if self._writes_all_lanes else super()._active_bits

    @property
    def _writes_all_lanes(self) -> bool:
        return self._known.has_all_lanes and self._enabled is None

    def dword(self, role: str, index: int = 0, place: Value | None = None) -> Value:
        if not self.operands[role].per_lane and self._places[role] == 4 * ZERO_SLOT:
            return constant(self._constants[role] >> 32 * min(index, 1), U32)
        return super().dword(role, index)

    def _register(self, role: str, index: int, place: Value | None) -> Value:
        latest = self._known.results.get(self._places[role] + 4 * self.lanes * index)
        return super()._register(role, index, place) if latest is None else latest

    def _write_registers(self, role: str, dwords: Sequence[Value], only: int, place: Value | None) -> None:
        def write() -> None:
            for index, bits in enumerate(dwords):
                if only != -1 or not self._writes_all_lanes:
                    bits = self._blended(self._register(role, index, place), bits, only)
                store(self.address(role) + 4 * self.lanes * index, bits)
                self._known.add(self._places[role] + 4 * self.lanes * index, bits)

        self._writes.append(write)
