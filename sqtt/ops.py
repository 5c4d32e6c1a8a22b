"""What the `op` of an INST token means. A number at the end of a name is the cycle count that AMD gives the op."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from sqtt.layout import Kind

BRANCH_TAKEN, BRANCH_NOT_TAKEN, JUMP, TRAP, TRAP_RETURN = 3, 4, 5, 6, 117
OTHER_SIMD = "other SIMD"
OTHER_SIMD_LDS = (*range(80, 85), 119, 120)


@dataclass(frozen=True, slots=True)
class InstOp:
    name: str
    unit: str
    cycles: int = 1  # for which it keeps the unit busy
    neighbour_uses: str | None = None  # an other-SIMD op's unit


def _series(first: int, name: str, unit: str, cycles: range | tuple[int, ...]) -> dict[int, InstOp]:
    return {op: InstOp(f"{name}_{count}", unit, count) for op, count in enumerate(cycles, first)}


def _neighbour(first: int, name: str, unit: str, cycles: range | tuple[int, ...]) -> dict[int, InstOp]:
    return {op: InstOp(f"other_simd_{name}_{count}", OTHER_SIMD, count, unit) for op, count in enumerate(cycles, first)}


_GFX11 = {
    0: InstOp("salu", "SALU"),
    1: InstOp("smem_read", "SMEM"),
    2: InstOp("smem_write", "SMEM"),
    BRANCH_TAKEN: InstOp("branch_taken", "branch"),
    BRANCH_NOT_TAKEN: InstOp("branch_not_taken", "branch"),
    JUMP: InstOp("jump", "branch"),
    TRAP: InstOp("trap", "branch"),
    7: InstOp("salu_no_exec", "SALU"),
    8: InstOp("halt", "message"),
    9: InstOp("message", "message"),
    10: InstOp("valu_1", "VALU"),
    11: InstOp("transcendental_4", "transcendental", 4),
    **_series(12, "valu_wide", "VALU", (1, 2, 4, 16)),
    16: InstOp("f64", "VALU", 16),
    17: InstOp("f64_derated", "VALU", 32),
    18: InstOp("interpolation", "VALU"),
    19: InstOp("barrier", "message"),
    **dict.fromkeys((20, 21), InstOp("export", "export")),
    28: InstOp("flat_read_2", "VMEM", 2),
    **_series(29, "flat_write", "VMEM", range(3, 7)),
    **_series(33, "global_read", "VMEM", (1, 2)),
    **_series(35, "global_write", "VMEM", range(1, 7)),
    41: InstOp("lds_read", "LDS"),
    **_series(42, "lds_write", "LDS", range(1, 6)),
    **_series(47, "buffer_read", "VMEM", (1, 2)),
    **_series(49, "buffer_write", "VMEM", range(1, 7)),
    **dict.fromkeys(range(55, 79), InstOp("image", "VMEM")),
    **_neighbour(80, "lds", "LDS", range(1, 6)),
    **_neighbour(85, "flat", "VMEM", range(2, 7)),
    **_neighbour(90, "vmem", "VMEM", range(1, 14)),
    **dict.fromkeys(range(103, 107), InstOp("ray_tracing", "VMEM")),
    110: InstOp("lds_direct_load", "LDS"),
    111: InstOp("lds_parameter_load", "LDS"),
    114: InstOp("salu_writes_exec", "SALU"),
    **_series(115, "valu_writes_exec", "VALU", (1, 2)),
    TRAP_RETURN: InstOp("return_from_exception", "branch"),
    118: InstOp("lds_bvh", "LDS"),
    **_neighbour(119, "lds", "LDS", (6,)),
}
_GFX12 = {
    **{op: meaning for op, meaning in _GFX11.items() if op not in range(90, 103)},
    **_neighbour(120, "lds", "LDS", (10,)),
    121: InstOp("lds_bvh", "LDS"),
    122: InstOp("barrier_signal", "message"),
    135: InstOp("dynamic_vgpr", "message"),
    138: InstOp("barrier_join", "message"),
    **_series(140, "wmma", "WMMA", (8, 16, 32, 64)),
    146: InstOp("f64", "VALU", 16),
    147: InstOp("f64_derated", "VALU", 32),
    **dict.fromkeys((150, 151), InstOp("prefetch", "SMEM")),
    152: InstOp("salu_float_3", "SALU", 3),
    153: InstOp("scalar_transcendental", "transcendental"),
    **_series(155, "salu", "SALU", (2, 5)),
    **_neighbour(188, "vmem", "VMEM", range(1, 35)),
}


def inst_op(generation: int, op: int) -> InstOp:
    """An op that is not listed is data, not an error."""
    return (_GFX11 if generation == 11 else _GFX12).get(op) or InstOp(f"op_{op}", "unknown")


@cache
def other_simd_ops(generation: int) -> NDArray[np.bool_]:
    """By op: whether it shows the neighbouring SIMD's use of the shared memory path, and so belongs to no wave."""
    return np.array([inst_op(generation, op).unit == OTHER_SIMD for op in range(256)])


def token_name(generation: int, kind: int, op: int) -> str:
    """An issue token in a word or two."""
    return f"INST {inst_op(generation, int(op)).name}" if kind == Kind.INST else Kind(kind).name
