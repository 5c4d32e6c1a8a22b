"""The core of each chip as a table. A successor lists only its differences. Times are in shader cycles.

"Executes" means the cycle of an instruction's ALUEXEC or VMEMEXEC token.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from _rdnasim.jit.records import Array
from emu.timing.chips.evidence import Parameter, documented, guessed, measured, values_of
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


_ONE_PASS = measured(Pipe(5), "dependent chains")
_SCALAR = measured(Pipe(2), "discover_ops")

RDNA3 = Chip(
    {
        # Fetch
        "fetch_ahead": measured(3, "64-byte lines that a wave asks for beyond its current one"),
        "fetch_buffer": documented(4, "lines that a wave's instruction buffer holds; LLVM"),
        "code_cache_bytes": documented(32 << 10, "of a WGP's instruction cache"),
        "code_fill_bytes": measured(128, "what one miss brings into it"),
        "fetch_hit": measured(17, "from a wave's request to a line that is in the instruction cache"),
        "branch_taken": measured(9, "from a taken branch, or a wave's start, to an issue from the buffer"),
        "branch_not_taken": measured(3, "from a branch that falls through to the next issue"),
        # Sequencer
        "immediate_turnaround": measured(3, "from an issue to a wait, nop, clause or skipped instruction"),
        "sleep_tick": measured(64, "the period of the free-running clock whose ticks s_sleep counts"),
        "valu_drain": measured(4, "from a VALU result to the issue of what waits for it in the sequencer"),
        "salu_drain": measured(3, "likewise for a SALU result"),
        "salu_write_back": measured(1, "what a vector memory or LDS instruction, s_getreg or s_setreg adds to that"),
        "memory_drain": measured(3, "from the last VGPR that the memory path reads to the issue of a VALU instruction"),
        "sgpr_read_drain": measured(7, "from the issue of a VALU instruction that reads an SGPR to a SALU issue"),
        "mask_read_drain": measured(5, "likewise if it reads only VCC"),
        "scalar_writes_in_flight": measured(7, "a wave's VALU writes to VCC, and to other SGPRs; discover_ops"),
        "exec_writes_in_flight": measured(3, "a wave's VALU writes to EXEC; discover_ops"),
        "set_register_drain": measured(7, "from the execution of s_setreg to the wave's next issue"),
        "end_drain": measured(2, "from a wave's last result to its end"),
        "ready_token_lag": measured(1, "from the cycle in which a wave is first passed over to its WAVE_READY token"),
        # VALU
        "valu_queue": measured(8, "instructions between issue and operand lookup"),
        "valu_in_flight": measured(12, "instructions between issue and the last stage before the ALU"),
        "valu_credit": measured(3, "from an arrival in that stage to the issue that takes the place"),
        "valu_entry_stages": measured(3, "places of the queue that an instruction passes before its timers start"),
        "valu_constant_latency": measured(6, "from issue to execution, with no register source"),
        "valu_lookup_latency": measured(7, "likewise, if every source is an SGPR or hits the operand cache"),
        "operand_reuse": measured(3, "from an operand cache entry's last use to its next tenant"),
        "first_read_window": measured(6, "a wave's first VGPR read takes 1 more within this of its first VALU issue"),
        "first_result": measured(12, "from a wave's first VALU issue to the soonest that its result can be used"),
        "scalar_write_buffer": measured(8, "VALU results on their way to SGPRs; carry chains of many waves"),
        "scalar_write_hold": measured(6, "from the execution of one to the admission of the next in its place"),
        "wmma_latency": measured(9, "from a WMMA's issue to its start"),
        "wmma_overlap": measured(3, "by which a WMMA may start before the results of other VALU work are out"),
        "wmma_accumulator_read": measured(2, "cycles that a WMMA adds when it reads its accumulator from VGPRs"),
        # SALU
        "salu_queue": measured(7, "instructions between issue and execution"),
        "salu_credit": measured(2, "from an instruction's leaving the ALU to the issue that takes its place"),
        "salu_latency": measured(2, "from issue to execution, if the sources are in the SGPR cache"),
        "compare_interval": measured(2, "between scalar compares, in a long run of them; discover_ops"),
        "compare_burst": measured(7, "cycles by which such a run may get ahead of that"),
        "sgpr_miss": measured(2, "what a miss in the SGPR cache adds"),
        # The path to LDS and vector memory
        "memory_queue": measured(9, "a SIMD's instructions between issue and execution"),
        "memory_credit": measured(2, "from an instruction's leaving the queue to the issue that takes its place"),
        "memory_latency": measured(3, "from issue to execution"),
        "memory_age_step": guessed(
            64, "workgroups that start within this of each other count as equally old on the path"
        ),
        "memory_switch": measured(2, "what going from LDS to vector memory, or back, adds to memory_drain"),
        "sampler_lanes": documented(4, "AMD's texture fill rates, which are four bilinear texels a cycle for each CU"),
        "sampler_latency": guessed(32, "no scored capture samples an image"),
        "lds_latency": measured(26, "from an LDS instruction's last pass to the end of a wait for it"),
        "lds_write_passes": measured(1, "what a write adds to its passes"),
        "lds_backlog": measured(80, "cycles of work that LDS takes in before it holds up the path"),
        "other_simd_lds_op": documented(80, "the first of the INST ops that show the neighbour's use of the path"),
        "other_simd_vmem_op": documented(90, "likewise; AMD's trace decoder"),
        # Barriers and messages
        "message_busy": measured(7, "for which a message closes the port, from its second cycle on"),
        "message_pair": measured(1, "what a second message, in the cycle after the first, adds to that"),
        "barrier_release": measured(14, "from the last wave's arrival to the next issue"),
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

RDNA3_5 = RDNA3.but({}, {"salu_float": documented(Pipe(4), "LLVM")})

RDNA4 = RDNA3_5.but(
    {
        "fetch_buffer": guessed(16, "loops of up to 8 lines, the longest captured, branch without a fetch"),
        "code_fill_bytes": measured(256, "cold straight-line code stalls only at these bounds"),
        "set_register_drain": measured(5, "discover_ops"),
        "wmma_accumulator_read": measured(0, "discover_ops"),
        "memory_age_step": measured(1, "one-wave workgroups take turns strictly by age"),
        "barrier_release": measured(13, "custom_lds_sync"),
        "mask_read_drain": measured(7, "carry chains before scalar loop counters"),
        "memory_switch": measured(0, "discover_ops"),
        "other_simd_vmem_op": documented(188, "AMD's trace decoder"),
        "ready_token_lag": measured(0, "any capture"),
        "message_pair": measured(2, "sleeping waves that signal a barrier together"),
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
