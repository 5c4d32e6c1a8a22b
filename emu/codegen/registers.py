"""An instruction's view of its wave: the raw bits of operands, EXEC, and writes that wait until all is read."""

from collections.abc import Callable, Sequence
from functools import partial

from emu.codegen import dpp
from emu.codegen.flow import cases, load, store
from emu.codegen.form import Form
from emu.codegen.state import ACCESS, OP, SCC_SLOT, WAVE, Fields, Status
from emu.codegen.values import BOOL, I32, U32, U64, Type, Value, constant, from_mask, select, to_mask, vector
from isa.instruction import EXEC_LO, M0

WAVE_ADDRESS, OP_ADDRESS = Value("%wave", U64), Value("%op", U64)
PARAMETERS = f"({WAVE_ADDRESS}, {OP_ADDRESS})"  # of a handler


class Registers:
    def __init__(self, form: Form, first_slot: int = 0) -> None:
        self.form, self.lanes, self.modifiers = form, form.lanes, dict(form.modifiers)
        self.operands = {operand.role: operand for operand in form.operands}
        self.wave, self.record = Fields(WAVE, WAVE_ADDRESS), Fields(OP, OP_ADDRESS)
        self.status: Status | Value = Status.NEXT
        self._slots = {role: slot for slot, role in enumerate(self.operands, first_slot)}
        self._writes: list[Callable[[], None]] = []
        self._vgprs = self.wave.get("vgprs")
        self._dpp: tuple[list[int], Value] | None = None  # each lane's source, and whether that has a value
        self._enabled: Value | None = None  # the lanes that write, where EXEC alone does not say
        if "dpp8" in self.modifiers or "dpp_ctrl" in self.modifiers:
            self._apply_dpp()

    def modifier(self, name: str) -> int:
        return self.modifiers.get(name, 0)

    @property
    def lane_ids(self) -> Value:
        return vector(range(self.lanes), U32)

    def scalar(self, register: int, bits: int = 32) -> Value:
        return load(self.wave.address("sgprs", register), Type("u", bits))

    def set_scalar(self, register: int, value: Value) -> None:
        self._writes.append(lambda: store(self.wave.address("sgprs", register), value))

    @property
    def m0(self) -> Value:
        return self.scalar(M0)

    @property
    def scc(self) -> Value:
        return self.scalar(SCC_SLOT).to(BOOL)

    def set_scc(self, condition: Value) -> None:
        self.set_scalar(SCC_SLOT, condition.to(U32))

    @property
    def exec(self) -> Value:
        """A bit for each lane that this instruction writes."""
        return self.scalar(EXEC_LO, self.lanes) if self._enabled is None else to_mask(self._enabled)

    @property
    def active(self) -> Value:
        """`exec`, as a condition."""
        return self._active_bits.signed < 0

    @property
    def _active_bits(self) -> Value:
        if self._enabled is None:
            return load(self.wave.address("active"), U32, self.lanes)
        return select(self._enabled, -1, 0).bits

    def ignore_exec(self) -> None:
        self._enabled = constant(True, BOOL).broadcast(self.lanes)

    def count_change(self) -> None:
        """Say that this instruction may end a spin, its own wave's or another's."""
        access = Fields(ACCESS, self.wave.get("access"))
        access.set("changes", access.get("changes") + 1)

    def _apply_dpp(self) -> None:
        sources = dpp.source_lanes(self.modifiers, self.lanes)
        order = [source or 0 for source in sources]
        has_value = vector([source is not None for source in sources], BOOL)
        if not self.modifier("fi"):
            has_value &= self._active_bits.shuffle(order) != 0
        active = self.active & vector(dpp.enabled_lanes(self.modifiers, self.lanes), BOOL)
        zero_fills = self.modifier("bound_ctrl") or "dpp8" in self.modifiers
        self._dpp, self._enabled = (order, has_value), active if zero_fills else active & has_value

    def place(self, role: str) -> Value:
        """The operand's offset into its register file."""
        return self.record.get("places", self._slots[role])

    def address(self, role: str, place: Value | None = None) -> Value:
        """Of the operand, or of another place in its register file."""
        file = self._vgprs if self.operands[role].per_lane else WAVE_ADDRESS
        return file + (self.place(role) if place is None else place)

    def dword(self, role: str, index: int = 0, place: Value | None = None) -> Value:
        if not self.operands[role].per_lane:
            constant = self.record.get("constants", self._slots[role]) >> (32 * min(index, 1))
            return load(self.address(role, place) + 4 * index, U32) | constant.to(U32)
        value = self._register(role, index, place)
        if role == "src0" and self._dpp is not None:
            return select(self._dpp[1], value.shuffle(self._dpp[0]), 0)
        return value

    def _register(self, role: str, index: int, place: Value | None) -> Value:
        return load(self.address(role, place) + 4 * self.lanes * index, U32, self.lanes)

    def dwords(self, role: str) -> list[Value]:
        return [self.dword(role, index) for index in range(self.operands[role].dwords)]

    def bits(self, role: str) -> Value:
        """An operand of one or two registers, as one integer."""
        if self.operands[role].dwords < 2:
            return self.dword(role)
        if not self.operands[role].per_lane:
            return load(self.address(role), U64) | self.record.get("constants", self._slots[role])
        return pair(self.dword(role), self.dword(role, 1))

    def write_dwords(self, role: str, values: Sequence[Value], only: int = -1, place: Value | None = None) -> None:
        """Write the bits `only` of each register; a VGPR keeps its inactive lanes."""
        operand = self.operands[role]
        assert len(values) <= max(operand.dwords, 1), "a write past the operand could pass the end of the file"
        if operand.per_lane:
            self._write_registers(role, [value.bits.to(U32).broadcast(self.lanes) for value in values], only, place)
        else:
            address = self.address(role, place)
            self._writes += [partial(store, address + 4 * index, value.bits) for index, value in enumerate(values)]

    def _write_registers(self, role: str, dwords: Sequence[Value], only: int, place: Value | None) -> None:
        address, is_whole = self.address(role, place), (self.exec == -1) & (only == -1)

        def write() -> None:
            with cases() as case:
                with case(is_whole):
                    for index, bits in enumerate(dwords):
                        store(address + 4 * self.lanes * index, bits)
                for index, bits in enumerate(dwords):
                    register = address + 4 * self.lanes * index
                    store(register, self._blended(load(register, U32, self.lanes), bits, only))

        self._writes.append(write)

    def _blended(self, old: Value, new: Value, only: int) -> Value:
        return old ^ ((old ^ new) & self._active_bits & only)

    def write_bits(self, role: str, bits: Value) -> None:
        self.write_dwords(role, split(bits))

    def commit(self) -> None:
        for write in self._writes:
            write()
        if self.form.writes_exec:
            store(self.wave.address("active"), select(from_mask(self.scalar(EXEC_LO, self.lanes)), -1, 0).to(I32))


def pair(low: Value, high: Value) -> Value:
    """Two dwords as a 64-bit integer."""
    if not low.lanes:
        return low.to(U64) | (high.to(U64) << 32)
    interleaved = low.shuffle((half * low.lanes + lane for lane in range(low.lanes) for half in (0, 1)), high)
    return interleaved.view(U64, low.lanes)


def split(value: Value) -> list[Value]:
    """An integer's dwords, lowest first. A narrower one is extended with zeros."""
    return [(value.bits >> low).to(U32) for low in range(0, value.type.bits, 32)]
