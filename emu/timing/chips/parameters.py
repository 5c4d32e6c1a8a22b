"""What each parameter of a core means. `cores.py` gives the values. Times are in shader cycles.

"Executes" means the cycle of an instruction's ALUEXEC or VMEMEXEC token.
"""

from _rdnasim.jit.records import Record


class CoreParameters(Record):
    # Fetch
    fetch_ahead: int  # 64-byte lines that a wave asks for beyond its current one
    fetch_buffer: int  # lines that a wave's instruction buffer holds
    code_cache_bytes: int  # of a WGP's instruction cache
    code_fill_bytes: int  # what one miss brings into it
    fetch_hit: int  # from a wave's request to a line that is in the instruction cache
    branch_taken: int  # from a taken branch, or a wave's start, to an issue from the buffer
    branch_not_taken: int  # from a branch that falls through to the next issue
    # Sequencer
    immediate_turnaround: int  # from an issue to a wait, nop, clause or skipped instruction
    sleep_tick: int  # the period of the free-running clock whose ticks s_sleep counts
    valu_drain: int  # from a VALU result to the issue of what waits for it in the sequencer
    salu_drain: int  # likewise for a SALU result
    salu_write_back: int  # what a vector memory or LDS instruction, s_getreg or s_setreg adds to that
    memory_drain: int  # from the last VGPR that the memory path reads to the issue of a VALU instruction
    sgpr_read_drain: int  # from the issue of a VALU instruction that reads an SGPR to a SALU issue
    mask_read_drain: int  # likewise if it reads only VCC
    scalar_writes_in_flight: int  # a wave's VALU writes to VCC, and to other SGPRs
    exec_writes_in_flight: int  # a wave's VALU writes to EXEC
    set_register_drain: int  # from the execution of s_setreg to the wave's next issue
    ready_token_lag: int  # from the cycle in which a wave is first passed over to its WAVE_READY token
    # VALU
    valu_queue: int  # instructions between issue and operand lookup
    valu_in_flight: int  # instructions between issue and the last stage before the ALU
    valu_credit: int  # from an arrival in that stage to the issue that takes the place
    valu_entry_stages: int  # places of the queue that an instruction passes before its timers start
    valu_constant_latency: int  # from issue to execution, with no register source
    valu_lookup_latency: int  # likewise, if every source is an SGPR or hits the operand cache
    six_operands: int  # half cycles that a wave64 instruction of one pass takes to get three VGPR sources
    operand_reuse: int  # from an operand cache entry's last use to its next tenant
    first_read_window: int  # a wave's first VGPR read takes 1 more within this of its first VALU issue
    first_result: int  # from a wave's first VALU issue to the soonest that its result can be used
    scalar_write_buffer: int  # VALU results on their way to SGPRs
    scalar_write_hold: int  # from the execution of one to the admission of the next in its place
    wmma_latency: int  # from a WMMA's issue to its start
    wmma_overlap: int  # by which a WMMA may start before the results of other VALU work are out
    wmma_bank_clash: int  # what a WMMA adds unless its A, B and C start in three banks
    # SALU
    salu_queue: int  # instructions between issue and execution
    salu_credit: int  # from an instruction's leaving the ALU to the issue that takes its place
    salu_latency: int  # from issue to execution, if the sources are in the SGPR cache
    compare_interval: int  # between scalar compares, in a long run of them
    compare_burst: int  # cycles by which such a run may get ahead of that
    sgpr_miss: int  # what a miss in the SGPR cache adds
    # The path to LDS and vector memory
    memory_queue: int  # a SIMD's instructions between issue and execution
    memory_credit: int  # from an instruction's leaving the queue to the issue that takes its place
    memory_latency: int  # from issue to execution
    memory_read: int  # from a VGPR's cycle on the path to that of the VALU operand whose bank read it displaces
    turns_need_a_queue: int  # whether the path forgets whose turn it was as soon as nothing has had to wait
    memory_age_step: int  # workgroups that start within this of each other count as equally old on the path
    sampler_lanes: int  # that a CU's texture filters serve in a cycle
    sampler_latency: int  # what they add to a load
    lds_latency: int  # from an LDS instruction's last pass to the end of a wait for it
    lds_write_passes: int  # what a write adds to its passes
    lds_backlog: int  # cycles of work that LDS takes in before it holds up the path
    other_simd_lds_op: int  # the first of the INST ops that show the neighbour's use of the path
    other_simd_vmem_op: int  # likewise
    # Barriers and messages
    message_busy: int  # for which a message closes the port, from its second cycle on
    message_pair: int  # what a second message, in the cycle after the first, adds to that
    barrier_release: int  # from the last wave's arrival to the next issue
