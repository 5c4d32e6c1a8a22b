"""Guest memory from a handler: each lane's address is checked, becomes a host pointer, and only then is used."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from emu.codegen.flow import (
    copy_bytes,
    leave,
    load,
    loop,
    rarely,
    set_bits,
    spill,
    store,
    temporary,
    update_atomically,
    when,
)
from emu.codegen.operands import Op
from emu.codegen.registers import split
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
from emu.codegen.values import (
    BOOL,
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
    vector,
)
from isa.targets import MAX_LDS_BYTES

_WIDEST = 16  # bytes that a lane moves at once
SCRATCH_BASE = 0xFF << 40  # where scratch appears to lie, to the caches: above all that drivers map


class Pointers(NamedTuple):
    """Where the lanes' data is on the host: `base` plus each lane's offset, for the lanes in the mask `valid`."""

    base: Value
    offsets: Value
    valid: Value

    @property
    def absolute(self) -> Value:
        return self.base + self.offsets.to(U64)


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

    def note(self, addresses: Value, lanes: Value, size: int | Value) -> None:
        self._access.set("addresses", addresses & ADDRESS_MASK)
        self._access.set("lanes", lanes)
        self._access.set("bytes", size)
        self._op.status = Status.VECTOR_ACCESS if addresses.lanes else Status.SCALAR_ACCESS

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

    def in_global(self, addresses: Value, lanes: Value, size: int | Value) -> Pointers:
        """Faults unless each of these lanes lies within a buffer."""
        spilled = spill(addresses)
        start, host, limit = self._region(load(spilled + (trailing_zeros(lanes) & addresses.lanes - 1) * 8, U64))
        offsets = addresses - start

        def lane_by_lane() -> Value:
            for lane in set_bits(lanes):
                address = load(spilled + lane * 8, U64)
                own_start, own_host, own_limit = self._region(address)
                with when(address - own_start >= _starts(own_limit, size), rare=True):
                    self.fault(Status.BAD_ADDRESS, lane, address)
                store(spilled + lane * 8, address - own_start + own_host - host)
            return load(spilled, U64, addresses.lanes)

        # Nearly always, all lanes are in the buffer of the first.
        strays = to_mask(offsets >= _starts(limit, size)) & lanes
        return Pointers(host, rarely(strays != 0, lane_by_lane, offsets), lanes)

    def in_lds(self, addresses: Value, lanes: Value, size: int, part: int = 0) -> Pointers:
        """As on the card, a lane outside the workgroup's allocation reads zeros and writes nothing."""
        self._access.set("lds_addresses", addresses, part * MAX_LANES)
        self._access.set("lds_lanes", lanes)
        self._access.set("lds_parts", part + 1)
        self._access.set("bytes", size)
        self._op.status = Status.LDS_ACCESS
        inside = to_mask(addresses < _starts(self._wave.get("lds_bytes"), size).to(U32)) & lanes
        with when(inside != lanes, rare=True):
            # An address that no allocation could hold is how some kernels switch a lane off.
            ends = spill(select(addresses <= MAX_LDS_BYTES - size, addresses + size, 0))
            for lane in set_bits(lanes & ~inside):
                end = load(ends + lane * 4, U32).to(U64)
                self._access.set("lds_reach", maximum(self._access.get("lds_reach"), end))
        return Pointers(self._wave.get("lds"), addresses, inside)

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
        pointers = select(is_lds, lds.absolute, select(is_scratch, scratch.absolute, rest.absolute))
        return Pointers(constant(0, U64), pointers, lds.valid | scratch.valid | rest.valid)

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


def read(at: Pointers, size: int | Value) -> list[Value]:
    """Each lane's bytes, as dwords padded with zeros. A lane that is not valid gets zeros."""
    lanes = at.offsets.lanes
    dwords = -(-size // 4) if isinstance(size, int) else _WIDEST // 4
    offsets, rows = spill(at.offsets), temporary(4 * dwords * lanes)

    def move(lane: Value) -> None:
        source = _pointer(at, offsets, lane)
        if isinstance(size, Value):
            source, guest = spill(constant(0, U8).broadcast(_WIDEST)), source
            copy_bytes(source, guest, size)
        for index in range(dwords):
            store(rows + lane * 4 + 4 * lanes * index, load(source + 4 * index, _piece(size)).to(U32))

    with when(at.valid != -1):
        store(rows, constant(0, U32).broadcast(dwords * lanes))
    _for_valid_lanes(at, size, move, lambda first: store(rows, load(first, U32, lanes)))
    return [load(rows + 4 * lanes * index, U32, lanes) for index in range(dwords)]


def write(at: Pointers, size: int | Value, dwords: Sequence[Value]) -> None:
    """Store the first `size` bytes of each valid lane. Where lanes meet, the highest wins."""
    lanes = at.offsets.lanes
    offsets, rows = spill(at.offsets), spill(*(dword.broadcast(lanes) for dword in dwords))

    def move(lane: Value) -> None:
        guest = _pointer(at, offsets, lane)
        destination = guest if isinstance(size, int) else temporary(_WIDEST)
        for index in range(len(dwords)):
            store(destination + 4 * index, load(rows + lane * 4 + 4 * lanes * index, U32).to(_piece(size)))
        if isinstance(size, Value):
            copy_bytes(guest, destination, size)

    _for_valid_lanes(at, size, move, lambda first: store(first, load(rows, U32, lanes)))


def _piece(size: int | Value) -> Type:
    return Type("u", 8 * min(size, 4)) if isinstance(size, int) else U32


def _pointer(at: Pointers, offsets: Value, lane: Value) -> Value:
    return at.base + load(offsets + lane * (at.offsets.type.bits // 8), at.offsets.type)


def _for_valid_lanes(
    at: Pointers, size: int | Value, move: Callable[[Value], None], move_all: Callable[[Value], None]
) -> None:
    """The usual cases get quicker ways: consecutive dwords move at once, and a full wave's loop has no tests."""
    full, scattered = at.valid == -1, constant(True, BOOL)
    if isinstance(size, int) and size == 4:
        first = at.offsets.lane(0)
        scattered = any_lane(at.offsets != first + vector(range(0, 4 * at.offsets.lanes, 4), first.type))
        with when(full & ~scattered):
            move_all(at.base + first)
    with when(full & scattered):
        for lane in loop(at.offsets.lanes, unroll=8 if isinstance(size, int) and size <= 4 else 2):
            move(lane)
    with when(~full):
        for lane in set_bits(at.valid):
            move(lane)
