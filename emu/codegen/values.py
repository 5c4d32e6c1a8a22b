"""Typed values, one for the wave or one for each lane.

Operands of different widths are promoted to the wider, a wave's value is broadcast beside a vector, and a Python
number takes the type of its partner. Nothing here is undefined: shift counts wrap, as they do on the GPU.
"""

import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

from emu.codegen.ir import current


@dataclass(frozen=True, slots=True)
class Type:
    kind: str  # "u", "i" or "f"
    bits: int

    @property
    def llvm(self) -> str:
        return {16: "half", 32: "float", 64: "double"}[self.bits] if self.kind == "f" else f"i{self.bits}"

    @property
    def limits(self) -> tuple[int, int]:
        lowest = -(1 << (self.bits - 1)) if self.kind == "i" else 0
        return lowest, lowest + (1 << self.bits) - 1

    def literal(self, number: float) -> str:
        if self.kind != "f":
            return str(int(number) % (1 << self.bits))
        if self.bits == 32:
            (number,) = struct.unpack("f", struct.pack("f", number))
        return "0x" + struct.pack(">d", number).hex()


BOOL, U8, U16, U32, U64 = (Type("u", bits) for bits in (1, 8, 16, 32, 64))
I8, I16, I32, I64 = (Type("i", bits) for bits in (8, 16, 32, 64))
F16, F32, F64 = (Type("f", bits) for bits in (16, 32, 64))
GROUP_LANES = 8  # whose dwords fill a register of the host

Operator = Callable[["Value", "Value | float"], "Value"]


def _arithmetic(integer: str, real: str = "", *, swapped: bool = False) -> Operator:
    def operator(self: "Value", other: "Value | float") -> "Value":
        a, b = unify(self, other)[:: -1 if swapped else 1]
        return a.like(f"{real if a.type.kind == 'f' else integer} {a}, {b.name}")

    return operator


def _comparison(unsigned: str, signed: str, real: str) -> Operator:
    def operator(self: "Value", other: "Value | float") -> "Value":
        a, b = unify(self, other)
        test = {"u": f"icmp {unsigned}", "i": f"icmp {signed}", "f": f"fcmp {real}"}[a.type.kind]
        return a.like(f"{test} {a}, {b.name}", BOOL)

    return operator


@dataclass(frozen=True, slots=True, eq=False)
class Value:
    name: str
    type: Type
    lanes: int = 0  # 0 for a value that the whole wave shares

    @property
    def llvm(self) -> str:
        return llvm_type(self.type, self.lanes)

    def __str__(self) -> str:
        return f"{self.llvm} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("a value is not known until the kernel runs: use select()")

    def like(self, expression: str, type_: Type | None = None) -> "Value":
        """Emit an expression that has as many lanes as this value."""
        return Value(current().compute(expression), type_ or self.type, self.lanes)

    __add__ = __radd__ = _arithmetic("add", "fadd")
    __mul__ = __rmul__ = _arithmetic("mul", "fmul")
    __sub__, __rsub__ = _arithmetic("sub", "fsub"), _arithmetic("sub", "fsub", swapped=True)
    __truediv__, __rtruediv__ = _arithmetic("", "fdiv"), _arithmetic("", "fdiv", swapped=True)
    __floordiv__, __mod__ = _arithmetic("udiv"), _arithmetic("urem")
    __and__ = __rand__ = _arithmetic("and")
    __or__ = __ror__ = _arithmetic("or")
    __xor__ = __rxor__ = _arithmetic("xor")
    __lt__, __le__ = _comparison("ult", "slt", "olt"), _comparison("ule", "sle", "ole")
    __gt__, __ge__ = _comparison("ugt", "sgt", "ogt"), _comparison("uge", "sge", "oge")
    __eq__ = _comparison("eq", "eq", "oeq")  # type: ignore[assignment]
    __ne__ = _comparison("ne", "ne", "une")  # type: ignore[assignment]

    def __invert__(self) -> "Value":
        return self ^ -1

    def __neg__(self) -> "Value":
        return self.like(f"fneg {self}") if self.type.kind == "f" else 0 - self

    def __abs__(self) -> "Value":
        return intrinsic("fabs", self) if self.type.kind == "f" else select(self < 0, -self, self)

    def _shift(self, operation: str, count: "Value | int") -> "Value":
        a, b = unify(self, count if isinstance(count, int) else count.to(self.type) & (self.type.bits - 1))
        return a.like(f"{operation} {a}, {b.name}")

    def __lshift__(self, count: "Value | int") -> "Value":
        return self._shift("shl", count)

    def __rshift__(self, count: "Value | int") -> "Value":
        return self._shift("ashr" if self.type.kind == "i" else "lshr", count)

    def __rlshift__(self, number: int) -> "Value":
        return constant(number, self.type) << self

    def to(self, type_: Type) -> "Value":
        """The same number in another type. Integers wrap; a float must fit the integer that it becomes."""
        old, target = self.type, llvm_type(type_, self.lanes)
        if old.llvm == type_.llvm:
            return Value(self.name, type_, self.lanes)
        if old.kind == "f" and type_.kind == "f":
            operation = "fpext" if type_.bits > old.bits else "fptrunc"
        elif old.kind == "f":
            operation = "fptosi" if type_.kind == "i" else "fptoui"
        elif type_.kind == "f":
            operation = "sitofp" if old.kind == "i" else "uitofp"
        else:
            operation = "trunc" if type_.bits < old.bits else "sext" if old.kind == "i" else "zext"
        return self.like(f"{operation} {self} to {target}", type_)

    def view(self, type_: Type, lanes: int | None = None) -> "Value":
        """The same bits as another type."""
        lanes = self.lanes if lanes is None else lanes
        return Value(current().compute(f"bitcast {self} to {llvm_type(type_, lanes)}"), type_, lanes)

    @property
    def bits(self) -> "Value":
        return self.view(Type("u", self.type.bits))

    @property
    def signed(self) -> "Value":
        return self.view(Type("i", self.type.bits))

    def field(self, low: int, width: int, *, signed: bool = False) -> "Value":
        """`width` bits from bit `low` up, extended to this value's width."""
        spare = self.type.bits - width
        return (self << (spare - low)).signed >> spare if signed else (self.bits >> low) & ((1 << width) - 1)

    def pieces(self, width: int, *, signed: bool = False) -> list["Value"]:
        return [self.field(low, width, signed=signed) for low in range(0, self.type.bits, width)]

    def broadcast(self, lanes: int) -> "Value":
        if self.lanes == lanes:
            return self
        if not self.name.startswith("%"):
            return Value(f"splat ({self})", self.type, lanes)
        return self.view(self.type, 1).shuffle([0] * lanes)

    def shuffle(self, order: Iterable[int], other: "Value | None" = None) -> "Value":
        """Lane i takes lane `order[i]`; the lanes of `other` are numbered after this value's."""
        picks = vector(list(order), U32)
        expression = f"shufflevector {self}, {self if other is None else other}, {picks}"
        return Value(current().compute(expression), self.type, picks.lanes)

    def groups(self) -> list["Value"]:
        return [self.shuffle(range(first, first + GROUP_LANES)) for first in range(0, self.lanes, GROUP_LANES)]

    def lane(self, index: int) -> "Value":
        return Value(current().compute(f"extractelement {self}, i32 {index}"), self.type)


def llvm_type(type_: Type, lanes: int) -> str:
    return f"<{lanes} x {type_.llvm}>" if lanes else type_.llvm


def constant(number: float, type_: Type) -> Value:
    return Value(type_.literal(number), type_)


def vector(numbers: Sequence[float], type_: Type) -> Value:
    return Value(f"<{', '.join(f'{type_.llvm} {type_.literal(number)}' for number in numbers)}>", type_, len(numbers))


def from_scalars(values: Sequence[Value]) -> Value:
    whole = Value("poison", values[0].type, len(values))
    for lane, value in enumerate(values):
        whole = whole.like(f"insertelement {whole}, {value}, i32 {lane}")
    return whole


def concatenate(parts: Sequence[Value]) -> Value:
    """Vectors of one length, of which there are a power of two."""
    while len(parts) > 1:
        parts = [low.shuffle(range(2 * low.lanes), high) for low, high in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def unify(*operands: Value | float) -> list[Value]:
    values = [operand for operand in operands if isinstance(operand, Value)]
    type_ = max((value.type for value in values), key=lambda type_: type_.bits, default=I32)
    lanes = max((value.lanes for value in values), default=0)
    return [
        (item.to(type_) if isinstance(item, Value) else constant(item, type_)).broadcast(lanes) for item in operands
    ]


def select(condition: Value, chosen: Value | float, otherwise: Value | float) -> Value:
    a, b = unify(chosen, otherwise)
    if condition.lanes:
        a, b = a.broadcast(condition.lanes), b.broadcast(condition.lanes)
    return a.like(f"select {condition}, {a}, {b}")


def first_of(*cases: tuple[Value, Value | float], otherwise: Value) -> Value:
    """The value of the first case whose condition holds."""
    return reduce(lambda rest, case: select(case[0], case[1], rest), reversed(cases), otherwise)


def minimum(a: Value, b: Value | float) -> Value:
    return select(a < b, a, b)


def maximum(a: Value, b: Value | float) -> Value:
    return select(a > b, a, b)


def saturate(value: Value, type_: Type) -> Value:
    """A wider integer, clamped to the range of `type_`."""
    lowest, highest = type_.limits
    return minimum(maximum(value, lowest) if value.type.kind == "i" else value, highest).to(type_)


def join(pieces: Sequence[Value], width: int) -> Value:
    """The low `width` bits of each piece side by side, the first lowest."""
    whole = Type("u", width * len(pieces))
    placed = [(piece.to(whole) & ((1 << width) - 1)) << (index * width) for index, piece in enumerate(pieces)]
    return reduce(or_, placed)


def intrinsic(name: str, *operands: Value | float, flag: bool = False) -> Value:
    """Call an LLVM intrinsic whose operands and result have one type. `flag` adds the `false` that some take."""
    values = unify(*operands)
    first = values[0]
    suffix = f"v{first.lanes}" * bool(first.lanes) + f"{'f' if first.type.kind == 'f' else 'i'}{first.type.bits}"
    callee = f"{first.llvm} @llvm.{name}.{suffix}"
    current().globals[f"declare {callee}({', '.join([first.llvm] * len(values) + ['i1'] * flag)})"] = None
    return first.like(f"call {callee}({', '.join([*map(str, values), *['i1 false'] * flag])})")


def fma(a: Value, b: Value | float, c: Value | float) -> Value:
    return intrinsic("fma", a, b, c)


def popcount(value: Value) -> Value:
    return intrinsic("ctpop", value)


def leading_zeros(value: Value) -> Value:
    return intrinsic("ctlz", value, flag=True)


def trailing_zeros(value: Value) -> Value:
    return intrinsic("cttz", value, flag=True)


def to_mask(condition: Value) -> Value:
    """A bit for each lane."""
    return condition.view(Type("u", condition.lanes), 0)


def from_mask(mask: Value) -> Value:
    """A lane for each bit. Testing the bits in 32-bit lanes is quicker than LLVM's own expansion."""
    lanes = range(mask.type.bits)
    words = mask.view(U32, len(lanes) // 32).shuffle(lane // 32 for lane in lanes)
    bits = vector([1 << (lane % 32) for lane in lanes], U32)
    return (words & bits) == bits


def any_lane(condition: Value) -> Value:
    return to_mask(condition) != 0 if condition.lanes else condition


def any_bit(value: Value) -> Value:
    """Of any lane. Folding the lanes first is quicker than making a mask of them."""
    return reduce(or_, value.groups()).view(Type("u", GROUP_LANES * value.type.bits), 0) != 0
