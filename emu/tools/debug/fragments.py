"""A WMMA's operands as the matrices that they are."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emu.tools.debug import places
from emu.tools.debug.numbers import TYPES, decoded
from emu.tools.debug.places import Place, register_place
from emu.tools.debug.timeline import Timeline, WaveId
from isa import InputError
from isa.instruction import VGPR0, Space

SIDE = 16
ROLES = {"a": "src0", "b": "src1", "c": "src2", "d": "dst"}


def operand_of(timeline: Timeline, wave: WaveId, role: str) -> tuple[Place, bool]:
    """Of the wave's next instruction or else its last, with `high` for `matrix_of`."""
    near = places.index_of(timeline, wave), max(places.state_of(timeline, wave).previous_pc, 0)
    found = [each for index in near if (each := timeline.instructions[index]).opcode.name.startswith("v_wmma")]
    if not found:
        raise InputError(f"the wave is at no WMMA, so name the registers, as in: matrix {role} f16(v[0:7])")
    instruction = found[0]
    operand = instruction.operand(ROLES[role])
    if operand is None or operand.space is not Space.VGPR:
        raise InputError(f"{role.upper()} is a constant in `{instruction}`")
    _, _, result, _, *factors = instruction.opcode.name.split("_")
    type_ = result if role in "cd" else factors[0 if role == "a" else -1]
    type_ = type_.replace("iu", "i" if operand.neg else "u")
    if type_ not in TYPES:
        raise InputError(f"matrices of {type_} cannot be shown; print/x shows their registers")
    place = register_place(VGPR0 + operand.index, operand.dwords, wave)
    return replace(place, type=type_), bool(instruction.modifiers.get("op_sel", 0) & 4)


def matrix_of(data: NDArray[np.uint8], role: str, type_: str, generation: int, *, high: bool = False) -> NDArray[Any]:
    """`data` is [lane, byte]. A lane holds part of the row of A, or the column of another, of its number modulo 16.

    `high` says in which halves RDNA3 has a 16-bit C or D.
    """
    is_factor, groups = role in "ab", len(data) // SIDE
    if data.shape[1] % TYPES[type_]:
        raise InputError(f"those registers hold no whole number of {type_}")
    numbers = decoded(data, type_).reshape(groups, SIDE, -1).transpose(0, 2, 1)  # [group of lanes, element, lane]
    if generation == 11 and is_factor:
        rows = numbers[0]
    elif generation == 11:
        rows = (numbers[:, int(high) :: 2] if TYPES[type_] == 2 else numbers).transpose(1, 0, 2).reshape(-1, SIDE)
    else:
        numbers = numbers.reshape(groups // 2, 2, -1, SIDE).transpose(1, 0, 2, 3).reshape(2, -1, SIDE)[:, : SIDE // 2]
        run = 8 // TYPES[type_] if is_factor else SIDE // 2  # of neighbouring elements, after which the groups swap
        rows = numbers.reshape(2, -1, min(run, numbers.shape[1]), SIDE).transpose(1, 0, 2, 3).reshape(-1, SIDE)
    if len(rows) != SIDE:
        raise InputError(f"those registers hold {rows.size} numbers of {type_}, and the matrix has {SIDE * SIDE}")
    return np.array(rows.T if role == "a" else rows)
