"""WMMA and SWMMAC: D = A B + C, with D 16 by 16.

A lane holds part of one row of A, or of one column of B, C or D: the one with its number modulo 16. So a group of 16
lanes of one register element is a *slice*: a column of A, or a row of the others. The instructions differ in which
slices lie where.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice, product

from emu.codegen.floats import FORMATS, Float, Format, Rounding, round_to
from emu.codegen.flow import load, loop, store, temporary
from emu.codegen.mode import ROUNDING
from emu.codegen.operands import Op
from emu.codegen.values import F32, I32, I64, U32, Type, Value, concatenate, constant, fma, saturate, select
from emu.semantics.convert import BYTE_FORMATS
from emu.semantics.registry import instruction

SIDE = 16
_BAND = 4  # rows that are summed together, which keeps the host's multipliers busy

Element = Format | int  # or an integer's width


def _group(value: Value, group: int, lanes: int = SIDE) -> Value:
    return value.shuffle(range(group * lanes, (group + 1) * lanes))


def _numbers(op: Op, role: str, dword: Value, element: Element) -> list[Value]:
    """`neg` says that integers are signed. Of each two floats, `neg` negates the first and `abs` the second."""
    operand = op.operands[role]
    if isinstance(element, int):
        return [piece.signed for piece in dword.pieces(element, signed=operand.neg)]
    numbers = [Float(piece.to(element.storage), element).number for piece in dword.pieces(element.bits)]
    return [-number if (operand.neg, operand.abs)[n % 2] else number for n, number in enumerate(numbers)]


def _factor(op: Op, role: str, element: Element, depth: int) -> Iterator[Value]:
    """The elements of A or B, `depth` slices in all.

    RDNA3 has them all in the first 16 lanes, and copies in the others. RDNA4 shares them between two groups, and in
    wave64 keeps the later half of a wave32's registers in the upper 32 lanes.
    """
    lanes, halves = (SIDE, 1) if op.form.generation == 11 else (32, op.lanes // 32)
    places = product(range(halves), range(op.operands[role].dwords))
    dwords = (_group(op.dword(role, index), half, lanes) for half, index in places)
    return islice((number for dword in dwords for number in _numbers(op, role, dword, element)), depth * SIDE // lanes)


def _stored(slices: Iterable[Value], depth: int) -> Value:
    """Each is stored before the next is read, since the host's registers hold only a few."""
    place = start = temporary(4 * SIDE * depth)
    for each in slices:
        store(place, each)
        place += 4 * each.lanes
    return start


def _expanded(op: Op, kept: list[Value], element: Element) -> list[Value]:
    """A sparse A keeps two of each four elements, and two bits for each say which."""
    kept_bits = len(kept) * (element if isinstance(element, int) else element.bits)
    halves = kept_bits // 32 // op.operands["src0"].dwords  # of the wave that hold any
    width = 2 * len(kept) // halves
    fields = [_group(op.dword("src2"), half, 32) >> (width * op.modifier("index_key") % 32) for half in range(halves)]
    positions = [field.field(low, 2) for field in fields for low in range(0, width, 2)]
    return [
        select(positions[first] == position, kept[first], 0)
        + select(positions[first + 1] == position, kept[first + 1], 0)
        for first in range(0, len(kept), 2)
        for position in range(4)
    ]


def _rows_held(op: Op) -> list[list[int]]:
    """For each element of C or D in register order, the row that each group of lanes holds."""
    groups, elements = op.lanes // SIDE, SIDE * SIDE // op.lanes
    if op.form.generation == 11:
        return [[element * groups + group for group in range(groups)] for element in range(elements)]
    return [[element + group % 2 * 8 + group // 2 * 4 for group in range(groups)] for element in range(elements)]


def _halves(op: Op) -> list[int]:
    """Where a register holds elements of a 16-bit C or D. RDNA3 uses one half, chosen by `op_sel`."""
    return [(op.modifier("op_sel") >> 2) & 1] if op.form.generation == 11 else [0, 1]


def _addend(op: Op, role: str) -> Iterator[Value]:
    operand = op.operands[role]
    for index in range(op.operands["dst"].dwords):
        dword = op.dword(role, index if operand.per_lane else 0).broadcast(op.lanes)
        if not op.is_float(role):
            yield dword.signed
            continue
        format_ = op.format(role)
        for half in _halves(op) if format_.bits == 16 else [0]:
            number = Float((dword >> (16 * half * operand.per_lane)).to(format_.storage), format_).number
            number = abs(number) if operand.abs else number
            yield -number if operand.neg else number


def _write_result(op: Op, elements: Iterable[Value]) -> None:
    """To all lanes, whatever EXEC is."""
    if op.element("dst").bits == 32:
        for index, element in enumerate(elements):  # at once, as in `_stored`: all sources have been read
            store(op.address("dst") + 4 * op.lanes * index, element)
        return
    halves, bits = _halves(op), [round_to(op.format("dst"), each, Rounding.NEAREST).bits.to(U32) for each in elements]
    if len(halves) == 1:
        dwords = [element << (16 * halves[0]) for element in bits]
    else:
        dwords = [low | (high << 16) for low, high in zip(bits[::2], bits[1::2], strict=True)]
    op.ignore_exec()
    op.write_dwords("dst", dwords, only=sum(0xFFFF << (16 * half) for half in halves))


def _accumulate(rows: Value, a: Value, b: Value, depth: int, type_: Type) -> None:
    """Add the product of the slices at `a` and `b` to the rows at `rows`."""
    multiply_add: Callable[[Value, Value, Value], Value] = fma if type_ == F32 else lambda x, y, z: x * y + z
    for band in loop(SIDE // _BAND):
        own = [band * _BAND + row for row in range(_BAND)]
        totals = [load(rows + row * 4 * SIDE, type_, SIDE) for row in own]
        for k in range(depth):
            factors = [load(a + row * 4 + 4 * SIDE * k, type_) for row in own]
            slice_ = load(b + 4 * SIDE * k, type_, SIDE)
            totals = [multiply_add(factor, slice_, total) for factor, total in zip(factors, totals, strict=True)]
        for row, total in zip(own, totals, strict=True):
            store(rows + row * 4 * SIDE, total)


def _multiply(elements: tuple[Element, Element], depth: int, op: Op, *, sparse: bool) -> None:
    kept = _factor(op, "src0", elements[0], depth >> sparse)
    a = _stored(_expanded(op, list(kept), elements[0]) if sparse else kept, depth)
    b = _stored(_factor(op, "src1", elements[1], depth), depth)
    type_, clamps = F32 if op.is_float("dst") else I32, op.modifier("clamp")
    rows, held, addend = temporary(4 * SIDE * SIDE), _rows_held(op), []
    for element, numbers in zip(_addend(op, "dst" if sparse else "src2"), held, strict=True):
        addend.append(element)
        for group, row in enumerate(numbers):
            store(rows + 4 * SIDE * row, constant(0, type_).broadcast(SIDE) if clamps else _group(element, group))
    _accumulate(rows, a, b, depth, type_)
    result = (concatenate([load(rows + 4 * SIDE * row, type_, SIDE) for row in numbers]) for numbers in held)
    if clamps:
        result = (saturate(total.to(I64) + element, I32) for total, element in zip(result, addend, strict=True))
    _write_result(op, result)


def _register(result: str, factors: str, elements: tuple[Element, Element], dense: str, sparse: str) -> None:
    """Float results are inexact: the card adds in steps that each cut their terms short, and this chains FMAs."""
    for prefix, depths in (("wmma", dense), ("swmmac", sparse)):
        for depth in depths.split():
            name, emit = f"v_{prefix}_{result}_16x16x{depth}_{factors}", partial(_multiply, elements, int(depth))
            instruction(name, inexact=result != "i32", clears=ROUNDING)(partial(emit, sparse=prefix == "swmmac"))


for name in ("f16", "bf16"):
    for result in ("f32", name):
        _register(result, name, (FORMATS[name], FORMATS[name]), dense="16", sparse="32")
for first, second in product(BYTE_FORMATS, repeat=2):
    _register("f32", f"{first}_{second}", (BYTE_FORMATS[first], BYTE_FORMATS[second]), dense="16", sparse="32")
_register("i32", "iu8", (8, 8), dense="16", sparse="32")
_register("i32", "iu4", (4, 4), dense="16 32", sparse="32 64")
