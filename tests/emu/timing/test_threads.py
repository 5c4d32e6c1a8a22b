"""A timed run on several host threads gives what one thread gives."""

import numpy as np
import pytest

import emu
import isa
from emu.timing import threads
from tests.emu.timing.test_simulation import KERNEL

# Each wave takes a ticket, and stores its workgroup's number there: the result shows the order of execution.
TICKETS = """
    s_load_b64 s[4:5], s[0:1], 0
    v_dual_mov_b32 v0, 0 :: v_dual_mov_b32 v1, 4
    s_mov_b32 exec_lo, 1
    s_waitcnt lgkmcnt(0)
    global_atomic_add_u32 v2, v0, v1, s[4:5] glc
    v_mov_b32 v3, s2
    s_waitcnt vmcnt(0)
    global_store_b32 v2, v3, s[4:5] offset:4
    s_endpgm
"""


@pytest.fixture(autouse=True)
def helpers_started(monkeypatch):
    """Whatever the host: with one core too."""
    started, run_together = [], threads.run_together
    monkeypatch.setattr("os.cpu_count", lambda: 4)
    monkeypatch.setattr("emu.timing.simulation.run_together", lambda *given: started.append(run_together(*given)))
    return started


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize(
    ("text", "grid", "block"), [(KERNEL.replace("40", "4"), 300, 128), (TICKETS, 4000, 32)], ids=["mixed", "tickets"]
)
def test_results_cycles_stalls_and_trace_are_the_same(text, grid, block, count, helpers_started):
    kernel = isa.assemble(text, lds_bytes=1024).kernel()

    def outcome(threads):
        data = np.zeros(4096, np.uint32)
        run = emu.run(kernel, data, grid=grid, block=block, threads=threads, traced_simd=(1, 0, 0))
        return data.tolist(), run.cycles, run.stalls, run.capture.streams, run.capture.sidecars

    assert outcome(count) == outcome(1)
    assert len(helpers_started) == 1


@pytest.mark.parametrize("entries", [500, 501, 530])
def test_a_fault_on_either_thread_ends_the_run(entries):
    with pytest.raises(emu.GuestFault, match="global_store_b32"):
        emu.run(isa.assemble(TICKETS, lds_bytes=1024), np.zeros(entries, np.uint32), grid=4000, threads=2)
