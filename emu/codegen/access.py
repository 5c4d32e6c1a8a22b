"""Guest memory from a handler: each lane's address is checked, becomes a host pointer, and only then is used."""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

from emu.codegen.flow import (
    copy_bytes,
    leave,
    load,
    rarely,
    set_bits,
    spill,
    store,
    update_atomically,
    when,
)
from emu.codegen.operands import Op
from emu.codegen.registers import pair, split
from emu.codegen.state import (
    ACCESS,
    ADDRESS_MASK,
    LDS_APERTURE,
    LEVEL_SHIFTS,
    MAX_LANES,
    NODE_ENTRIES,
    REGION,
    SCRATCH_APERTURE,
    TABLE_HEADER,
    UPPER_HALF,
    Fields,
    Status,
)
from emu.codegen.transfer import Pointers
from emu.codegen.values import (
    I64,
    U8,
    U32,
    U64,
    Type,
    Value,
    any_lane,
    constant,
    maximum,
    minimum,
    select,
    to_mask,
    trailing_zeros,
)
from isa.targets import MAX_LDS_BYTES

_NEAR = 1 << 30
SCRATCH_BASE = 0xFF << 40  # where scratch appears to lie, to the caches: above all that drivers map


class Addresses(NamedTuple):
    """A wave-wide `base` plus 64 bits for each lane. Kept as dwords, they are checked in half the work."""

    base: Value
    low: Value
    high: Value | None = None  # zeros

    @staticmethod
    def of(addresses: "Value | Addresses") -> "Addresses":
        return addresses if isinstance(addresses, Addresses) else Addresses(constant(0, U64), *split(addresses))

    @property
    def whole(self) -> Value:
        return self.base + (self.low if self.high is None else pair(self.low, self.high))


class Memory:
    """The accesses of one instruction. It notes them in the ACCESS record, for the timing model and the checker."""

    def __init__(self, op: Op, *, writing: bool) -> None:
        self._op, self._wave, self._writing = op, op.wave, writing
        self._access = Fields(ACCESS, op.wave.get("access"))
        if writing:
            op.count_change()

    def fault(self, status: Status, lane: Value | int, address: Value) -> None:
        self._access.set("fault_lane", lane)
        self._access.set("fault_address", address)
        leave(status)

    def note(self, addresses: Value | Addresses, lanes: Value, size: int | Value) -> None:
        with when(self._is_noted):
            whole = addresses.whole if isinstance(addresses, Addresses) else addresses
            self._access.set("addresses", whole & ADDRESS_MASK)
            self._access.set("lanes", lanes)
        self._access.set("bytes", size)  # a fault's message gives it too
        self._op.status = Status.VECTOR_ACCESS if whole.lanes else Status.SCALAR_ACCESS

    @property
    def _is_noted(self) -> Value:
        """An atomic always is, since a fault of one takes its address from there."""
        return (self._access.get("is_ignored") == 0) | ("atomic" in self._op.form.traits)

    def _region(self, address: Value) -> tuple[Value, Value, Value]:
        """The guest address, host address and size of the region that a wave-wide address names."""
        table = Fields(TABLE_HEADER, self._wave.get("page_table"))

        def entry_of(node: Value | int, shift: int) -> Value:
            return load(table.get("nodes") + ((address >> shift & NODE_ENTRIES - 1) + node * NODE_ENTRIES) * 8, U64)

        entry = entry_of(0, LEVEL_SHIFTS[0])
        for shift in LEVEL_SHIFTS[1:]:
            entry = rarely(entry.signed < 0, lambda: entry_of(-entry, shift), entry)  # noqa: B023
        region = Fields(REGION, table.get("regions") + entry * REGION.itemsize)
        start = region.get("start") | select(address >> 47 == UPPER_HALF, address & ~ADDRESS_MASK, 0)
        return start, region.get("host"), region.get("writable" if self._writing else "readable")

    def in_global(self, addresses: Value | Addresses, lanes: Value, size: int | Value) -> Pointers:
        """Faults unless each of these lanes lies within a buffer."""
        base, low, high = parts = Addresses.of(addresses)
        first = (trailing_zeros(lanes) & low.lanes - 1) * 4
        first_low = load(spill(low) + first, U32)
        if high is not None:
            first_high = load(spill(high) + first, U32)
            base += first_high.to(U64) << 32
        start, host, limit = self._region(base + first_low)

        def lane_by_lane() -> Value:
            table = spill(parts.whole)
            for lane in set_bits(lanes):
                address = load(table + lane * 8, U64)
                own_start, own_host, own_limit = self._region(address)
                with when(address - own_start >= _starts(own_limit, size), rare=True):
                    self.fault(Status.BAD_ADDRESS, lane, address)
                store(table + lane * 8, address - own_start + own_host)
            return table

        # Nearly always, all lanes are in the buffer of the first, and near it.
        buffer = minimum(maximum((start - base).signed, -(1 << 62)), 1 << 32)
        lowest = maximum(maximum(buffer, 0), first_low.to(I64) - _NEAR)
        end = minimum(minimum(buffer + _starts(limit, size), 1 << 32), first_low.to(I64) + _NEAR)
        is_near = low - lowest.to(U32) < maximum(end - lowest, 0).to(U32)
        if high is not None:
            is_near &= high == first_high
        table = rarely(~to_mask(is_near) & lanes != 0, lane_by_lane, constant(0, U64))
        return Pointers(host - buffer, low, lanes, table)

    def in_lds(self, addresses: Value, lanes: Value, size: int, part: int = 0) -> Pointers:
        """As on the card, a lane outside the workgroup's allocation reads zeros and writes nothing."""
        with when(self._is_noted):
            self._access.set("lds_addresses", addresses, part * MAX_LANES)
            self._access.set("lds_lanes", lanes)
            self._access.set("lds_parts", part + 1)
            self._access.set("bytes", size)
        self._op.status = Status.LDS_ACCESS
        room = _starts(self._wave.get("lds_bytes"), size).to(U32)

        def those_inside() -> Value:
            inside = to_mask(addresses < room) & lanes
            # An address that no allocation could hold is how some kernels switch a lane off.
            ends = spill(select(addresses <= MAX_LDS_BYTES - size, addresses + size, 0))
            for lane in set_bits(lanes & ~inside):
                end = load(ends + lane * 4, U32).to(U64)
                self._access.set("lds_reach", maximum(self._access.get("lds_reach"), end))
            return inside

        highest = reduce(maximum, addresses.groups())
        return Pointers(self._wave.get("lds"), addresses, rarely(any_lane(highest >= room), those_inside, lanes))

    def in_scratch(self, offsets: Value, lanes: Value, size: int) -> Pointers:
        per_lane = self._wave.get("scratch_bytes")
        strays = to_mask(offsets >= _starts(per_lane, size).to(U32)) & lanes
        with when(strays != 0, rare=True):
            lane = trailing_zeros(strays).to(U64)
            self.fault(Status.BAD_SCRATCH_ADDRESS, lane, load(spill(offsets) + lane * 4, U32))
        return Pointers(self._wave.get("scratch"), self._op.lane_ids * per_lane.to(U32) + offsets, lanes)

    def scratch_addresses(self, offsets: Value, size: int) -> Value:
        """What the caches see. The card interleaves the lanes' stacks, so that one variable fills whole lines."""
        own = self._wave.get("number") * self._wave.get("scratch_bytes") + offsets.to(U64)
        return SCRATCH_BASE + own * self._op.lanes + self._op.lane_ids * size

    def in_flat(self, addresses: Value, lanes: Value, size: int) -> Pointers:
        offsets, apertures = split(addresses)
        is_lds, is_scratch = apertures == LDS_APERTURE, apertures == SCRATCH_APERTURE
        lds_lanes, scratch_lanes = to_mask(is_lds) & lanes, to_mask(is_scratch) & lanes
        lds, scratch = self.in_lds(offsets, lds_lanes, size), self.in_scratch(offsets, scratch_lanes, size)
        rest = self.in_global(addresses, lanes & ~(lds_lanes | scratch_lanes), size)
        self.note(select(is_scratch, self.scratch_addresses(offsets, size), addresses), lanes & ~lds_lanes, size)
        self._op.status = select((lds_lanes == lanes) & (lanes != 0), Status.LDS_ACCESS, Status.VECTOR_ACCESS)

        def mixed() -> Value:
            return spill(select(is_lds, lds.absolute, select(is_scratch, scratch.absolute, rest.absolute)))

        assert rest.table is not None
        table = rarely(lds_lanes | scratch_lanes != 0, mixed, rest.table)
        return rest._replace(valid=lds.valid | scratch.valid | rest.valid, table=table)

    def read_scalar(self, address: Value, wanted: Value, size: int) -> Value:
        """A host address that holds `size` bytes: the first `wanted` from the guest's, and then zeros.

        Compilers widen a scalar load up to the next multiple of 16 bytes, so that much of an overrun gives zeros.
        """
        self.note(address, (wanted != 0), size)
        start, host, limit = self._region(address)
        offset = address - start

        def padded() -> Value:
            copy = spill(constant(0, U8).broadcast(max(size, 4)))
            with when(wanted != 0):
                with when((offset >= limit) | (offset + wanted > limit + 15 & ~15)):
                    self.fault(Status.BAD_ADDRESS, -1, address)
                copy_bytes(copy, host + offset, minimum(wanted, limit - offset))
            return copy

        return rarely((offset >= _starts(limit, size)) | (wanted != size), padded, host + offset)

    def update(self, at: Pointers, type_: Type, change: Callable[..., Value], *data: Value, shared: bool) -> Value:
        """Lane by lane, replace a value by `change(value, *data)`, and give what each lane found.

        `shared` memory is global memory, which other host threads may be changing.
        """
        size, lanes = type_.bits // 8, self._op.lanes
        pointers, found = spill(at.absolute), spill(constant(0, type_).broadcast(lanes))
        columns = [(spill(value), value.type) for value in data]
        for lane in set_bits(at.valid):
            pointer = load(pointers + lane * 8, U64)
            own = [load(column + lane * (kind.bits // 8), kind) for column, kind in columns]
            if shared:
                with when(pointer & size - 1 != 0, rare=True):
                    self.fault(Status.MISALIGNED_ATOMIC, lane, load(self._access.address("addresses") + lane * 8, U64))
                update_atomically(pointer, type_, lambda old: change(old, *own), found + lane * size)  # noqa: B023
            else:
                store(found + lane * size, old := load(pointer, type_))
                store(pointer, change(old, *own))
        return load(found, type_, lanes)


def _starts(limit: Value, size: int | Value) -> Value:
    """At how many offsets `size` bytes fit into `limit`."""
    return select(limit >= size, limit - size + 1, 0)
