"""Cheaper code than numba writes by itself for two of Python's rules: floored division, and indices from the end."""

from typing import Any

from numba import types
from numba.cpython import numbers
from numba.np import arrayobj


def divide_powers_of_two_by_shifting() -> None:
    """Python rounds down, as a shift does, but LLVM does not find that under the corrections for a sign."""
    general = numbers.int_divmod

    def divide(context: Any, builder: Any, type_: Any, x: Any, y: Any) -> tuple[Any, Any]:
        mask = builder.sub(y, y.type(1))
        has_one_bit = builder.icmp_unsigned("==", builder.and_(y, mask), y.type(0))
        with builder.if_else(builder.and_(has_one_bit, builder.icmp_signed(">", y, y.type(0)))) as (power, other):
            with power:
                shift = (builder.ashr if type_.signed else builder.lshr)(x, builder.cttz(y, has_one_bit.type(1)))
                quick = shift, builder.and_(x, mask), builder.block
            with other:
                slow = *general(context, builder, type_, x, y), builder.block
        quotient, remainder = builder.phi(x.type), builder.phi(x.type)
        for its_quotient, its_remainder, block in (quick, slow):
            quotient.add_incoming(its_quotient, block)
            remainder.add_incoming(its_remainder, block)
        return quotient, remainder

    numbers.int_divmod = divide


def take_no_index_as_negative() -> None:
    def as_it_is(context: Any, builder: Any, type_: Any, index: Any, _size: Any) -> Any:
        return context.cast(builder, index, type_, types.intp if type_.signed else types.uintp)

    arrayobj.fix_integer_index = as_it_is
