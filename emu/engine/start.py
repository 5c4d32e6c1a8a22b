"""The registers that the hardware gives a wave, as the RSRC words ask."""

from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emu.codegen.state import SCALAR_SLOTS, SINK_SLOT
from emu.engine.dispatch import Dispatch, Triple
from isa.instruction import EXEC_LO, TTMP0
from isa.kernel import Kernel, allocated_vgprs


class Start(NamedTuple):
    """What a workgroup starts from, but for its ids and the user SGPRs.

    With partial workgroups there are eight shapes, numbered by a bit for each axis on which the workgroup is the last.
    """

    sgprs: NDArray[np.uint32]  # [shape, wave, slot]
    thread_ids: NDArray[np.uint32]  # [shape, wave, lane]: v0
    active: NDArray[np.uint32]  # [shape, wave, lane]: all ones or all zeros
    wave_counts: NDArray[np.int64]  # [shape]
    group_id_sgprs: NDArray[np.int64]  # where the workgroup's x, y, z and (y | z << 16) go
    given_sgprs: int  # from s0 on: the user's, and then the system's
    lanes: int
    entry: int
    mode: int
    vgprs: int  # that the descriptor declares, and which are cleared


def start_of(dispatch: Dispatch) -> Start:
    kernel, lanes = dispatch.kernel, dispatch.kernel.descriptor.wave_size
    sides = zip(dispatch.block, dispatch.last_block, strict=True) if dispatch.last_block else zip(dispatch.block)
    shapes = [(x, y, z) for z, y, x in product(*reversed(list(sides)))]
    threads = np.arange(dispatch.waves_per_group * lanes, dtype=np.uint32).reshape(-1, lanes)
    active = np.array([threads < prod(shape) for shape in shapes])
    wave_counts = np.array([-(-prod(shape) // lanes) for shape in shapes], np.int64)
    sgprs, waves = np.zeros((len(shapes), len(threads), SCALAR_SLOTS), np.uint32), np.arange(len(threads))
    sgprs[..., EXEC_LO : EXEC_LO + lanes // 32] = np.packbits(active, axis=-1, bitorder="little").view("<u4")
    ids, given = group_id_sgprs(kernel)
    if kernel.descriptor.rsrc2 >> 10 & 1:  # the workgroup's information
        sgprs[..., given], given = wave_counts[:, None] | waves << 20 | (waves == 0) << 31, given + 1
    if kernel.target.generation == 12:
        sgprs[..., TTMP0 + 8] = waves << 25
    return Start(
        sgprs,
        np.array([_thread_ids(kernel, shape, threads) for shape in shapes]) * active,
        active * np.uint32(0xFFFFFFFF),
        wave_counts,
        np.array(ids, np.int64),
        given,
        lanes,
        kernel.program.entry,
        _initial_mode(kernel),
        min(kernel.descriptor.vgprs, allocated_vgprs(kernel)),
    )


def group_id_sgprs(kernel: Kernel) -> tuple[list[int], int]:
    """Also the first SGPR that is left. RDNA4 keeps the ids in TTMPs, so there they take none."""
    rsrc2 = kernel.descriptor.rsrc2
    ids, free = [SINK_SLOT] * 4, rsrc2 >> 1 & 31
    if kernel.target.generation == 12:
        return [TTMP0 + 9, SINK_SLOT, SINK_SLOT, TTMP0 + 7], free
    for axis in range(3):
        if rsrc2 >> 7 + axis & 1:
            ids[axis], free = free, free + 1
    return ids, free


def _thread_ids(kernel: Kernel, shape: Triple, threads: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Ten bits for each axis that the descriptor asks for."""
    width, height, _ = shape
    ids = threads % width | threads // width % height << 10 | threads // (width * height) << 20
    return np.asarray(ids & (1 << 10 * min((kernel.descriptor.rsrc2 >> 11 & 3) + 1, 3)) - 1, np.uint32)


def _initial_mode(kernel: Kernel) -> int:
    rsrc1 = kernel.descriptor.rsrc1
    clamp_and_ieee = (rsrc1 >> 21 & 1 | rsrc1 >> 22 & 2) << 8 if kernel.target.generation == 11 else 0
    return rsrc1 >> 12 & 0xFF | clamp_and_ieee | (rsrc1 >> 26 & 1) << 23
