"""The core of each chip as a table. A successor lists only its differences.

`parameters.py` says what each means. A source such as `discover_ops` is the name of a captured kernel.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from _rdnasim.jit.records import Array
from emu.timing.chips.evidence import Parameter, as_guesses, documented, fitted, guessed, measured, values_of
from emu.timing.chips.parameters import CoreParameters
from isa.targets import Target


class Pipe(NamedTuple):
    """How an ALU takes one class of instruction, in wave32."""

    latency: int  # from its start to that of an instruction that uses its result
    busy: int = 1  # from its start to the next instruction's
    port: int = 1  # from its issue to the SIMD's next
    token: int = 0  # from its start to its ALUEXEC token
    transcendental: int = 0  # for which it holds the transcendental unit


@dataclass(frozen=True, eq=False)
class Chip:
    parameters: Mapping[str, Parameter[int]]
    pipes: Mapping[str, Parameter[Pipe]]  # by instruction class

    @cached_property
    def values(self) -> Array[CoreParameters]:
        """As compiled code reads them."""
        return CoreParameters.of(**values_of(self.parameters))

    def but(self, parameters: Mapping[str, Parameter[int]], pipes: Mapping[str, Parameter[Pipe]]) -> "Chip":
        return replace(self, parameters={**self.parameters, **parameters}, pipes={**self.pipes, **pipes})

    def unproven(self, reason: str) -> "Chip":
        """For a chip of which there is no capture: what captures gave for this one is a guess there."""
        return Chip(as_guesses(self.parameters, reason), as_guesses(self.pipes, reason))


_ONE_PASS = measured(Pipe(5), "dependent chains")
_SCALAR = measured(Pipe(2), "discover_ops")
_OBSERVATIONS = "the 144 VALU observations"

RDNA3 = Chip(
    {
        "fetch_ahead": fitted(3, "discover_ops"),
        "fetch_buffer": documented(4, "LLVM"),
        "code_cache_bytes": documented(32 << 10, "AMD's tables"),
        "code_fill_bytes": measured(128, "cold straight-line code stalls only at these bounds"),
        "fetch_hit": measured(17, "the first issue of a late wave"),
        "branch_taken": measured(9, "any loop"),
        "branch_not_taken": measured(3, "likewise"),
        "immediate_turnaround": measured(3, "any capture"),
        "sleep_tick": measured(64, "custom_heavy_sync"),
        "valu_drain": measured(4, "a store after the VALU instruction that makes its data"),
        "salu_drain": measured(3, "a branch after its compare"),
        "salu_write_back": fitted(1, "discover_ops"),
        "memory_drain": measured(3, "a VALU instruction after a load"),
        "sgpr_read_drain": measured(7, "r_32_32_16_2"),
        "mask_read_drain": fitted(5, "r_2_8_16_4_4_16_4"),
        "scalar_writes_in_flight": fitted(7, "discover_ops"),
        "exec_writes_in_flight": fitted(3, "discover_ops"),
        "set_register_drain": fitted(7, "discover_ops"),
        "ready_token_lag": documented(1, "AMD's trace decoder"),
        "valu_queue": fitted(8, "custom_handwritten and custom_lds_sync"),
        "valu_in_flight": fitted(12, "r_2_8_16_4_4_16_4"),
        "valu_credit": fitted(3, "likewise"),
        "valu_entry_stages": fitted(3, "the captures as a whole"),
        "valu_constant_latency": measured(6, _OBSERVATIONS),
        "valu_lookup_latency": measured(7, "likewise"),
        "six_operands": fitted(3, "vkpeak's scalar f32, f16 and 16-bit integer rates on RDNA4"),
        "operand_reuse": fitted(3, "r_2_8_16_4_4_16_4"),
        "first_read_window": fitted(6, f"{_OBSERVATIONS} and custom_lds_sync; no mechanism is known"),
        "first_result": fitted(12, f"{_OBSERVATIONS}; no mechanism is known"),
        "scalar_write_buffer": fitted(8, "E_32_32_4"),
        "scalar_write_hold": fitted(6, "likewise"),
        "wmma_latency": measured(9, "the ALUEXEC token of a lone WMMA"),
        "wmma_overlap": fitted(3, "custom_handwritten and custom_lds_sync"),
        "wmma_bank_clash": measured(2, "discover_ops; that three banks avoid it, llvm-project issue 204254"),
        "salu_queue": fitted(7, "custom_handwritten and discover_ops"),
        "salu_credit": fitted(2, "likewise"),
        "salu_latency": measured(2, "any capture"),
        "compare_interval": measured(2, "discover_ops"),
        "compare_burst": fitted(7, "likewise"),
        "sgpr_miss": measured(2, "r_32_32_16_2"),
        "memory_queue": fitted(9, "r_2_8_16_4_4_16_4 and discover_ops"),
        "memory_credit": fitted(2, "likewise"),
        "memory_latency": measured(3, "any capture"),
        "memory_read": fitted(6, "E_32_32_4 and r_32_32_16_2"),
        "memory_age_step": guessed(64, "E_32_32_4 shows only that it is more than 1"),
        "turns_need_a_queue": fitted(0, "custom_lds_sync"),
        "sampler_lanes": documented(4, "AMD's texture fill rates, which are four bilinear texels a cycle for each CU"),
        "sampler_latency": guessed(32, "no scored capture samples an image"),
        "lds_latency": measured(26, "custom_lds_sync"),
        "lds_write_passes": fitted(1, "likewise"),
        "lds_backlog": guessed(80, "discover_ops shows that there is a limit"),
        "other_simd_lds_op": documented(80, "AMD's trace decoder"),
        "other_simd_vmem_op": documented(90, "likewise"),
        "message_busy": measured(7, "custom_heavy_sync"),
        "message_pair": fitted(1, "likewise"),
        "barrier_release": measured(14, "custom_lds_sync"),
    },
    {
        **dict.fromkeys(("valu", "valu_dual", "valu_unmasked", "valu_swap_halves", "interpolation"), _ONE_PASS),
        "valu_2": measured(Pipe(6, 2, 2, 1, 2), "discover_ops"),
        "valu_4": measured(Pipe(8, 4, 4, 3, 4), "discover_ops"),
        "transcendental": measured(Pipe(10, transcendental=4), "discover_ops"),
        "f64": measured(Pipe(38, 32, 32, 29, 32), "discover_ops"),
        "wmma_16bit": measured(Pipe(36, 32, token=31), "discover_ops; the latency is Mesa's"),
        "wmma_8bit": measured(Pipe(36, 32, token=31), "likewise"),
        "wmma_4bit": measured(Pipe(20, 16, token=15), "likewise"),
        **dict.fromkeys(("salu", "get_register", "set_register", "register_wait", "smem", "jump"), _SCALAR),
        "valu_dot4": measured(Pipe(6, 2, 2, 1), "discover_ops"),
        "valu_dot8": measured(Pipe(6, 2, 4, 1), "discover_ops"),
        "salu_multiply": measured(Pipe(3, 2), "discover_ops"),
        "salu_float": measured(Pipe(2), "RDNA3 has none, and runs these opcodes as it does any other; discover_ops"),
    },
)

RDNA3_5 = RDNA3.unproven("as on RDNA3").but({}, {"salu_float": documented(Pipe(4), "LLVM")})

# What it does not list was checked on its own captures too.
RDNA4 = RDNA3.but(
    {
        "fetch_buffer": guessed(16, "loops of up to 8 lines, the longest captured, branch without a fetch"),
        "code_fill_bytes": measured(256, "cold straight-line code stalls only at these bounds"),
        "set_register_drain": fitted(5, "discover_ops"),
        "wmma_bank_clash": measured(0, "discover_ops"),
        "memory_age_step": fitted(1, "E_32_32_4 and E_8192_32_4"),
        "turns_need_a_queue": fitted(1, "custom_lds_sync"),
        "barrier_release": measured(13, "custom_lds_sync"),
        "mask_read_drain": fitted(7, "r_2_8_16_4_4_16_4"),
        "other_simd_vmem_op": documented(188, "AMD's trace decoder"),
        "ready_token_lag": documented(0, "likewise"),
        "message_pair": fitted(2, "custom_wave_sync"),
    },
    {
        "transcendental": measured(Pipe(9, transcendental=4), "discover_ops"),
        "scalar_transcendental": measured(Pipe(10, transcendental=1), "discover_ops"),
        "wmma_16bit": measured(Pipe(20, 16, token=15), "discover_ops; the latency is Mesa's"),
        "wmma_8bit": measured(Pipe(12, 8, token=7), "likewise"),
        "wmma_4bit": measured(Pipe(12, 8, token=7), "likewise"),
        "salu_float": measured(Pipe(4), "discover_ops"),
        **dict.fromkeys(("valu_dot4", "valu_dot8"), _ONE_PASS),
        "wmma_sparse_16bit": measured(Pipe(22, 18, token=17), "discover_ops"),
        "wmma_sparse_8bit": measured(Pipe(14, 10, token=9), "discover_ops"),
        "salu_multiply_64": measured(Pipe(6, 5), "discover_ops"),
    },
)

CHIPS = {"rdna3": RDNA3, "rdna3.5": RDNA3_5, "rdna4": RDNA4}


def chip_of(target: Target) -> Chip:
    return CHIPS[target.instruction_set]
