"""Runs out of one recording, and the microbenchmarks that a card would run. Every trace here is synthetic."""

from dataclasses import replace

import numpy as np
import pytest

import emu
import isa
import sqtt
from emu.card.repeats import captures_of_runs, most_common, pattern_of
from hwtests.microbenchmarks import MICROBENCHMARKS
from sqtt import Kind
from sqtt.writer import retimed
from tests.sqtt.traces import without_time_tokens

KERNEL = "v_mov_b32 v0, 1.0\nv_add_f32 v1, v0, v0\ns_nop 15\ns_endpgm"


def recording(delays):
    """One stream with a dispatch for each delay of its last instruction. For None, the wave's issues do not show."""
    capture = emu.run(isa.assemble(KERNEL)).capture
    tokens, runs = without_time_tokens(capture.tokens(0)), []
    last_issue = capture.waves[0].issues["cycle"][-1]
    for number, delay in enumerate(delays):
        hidden = [Kind.HEADER] * (number > 0) + [Kind.VALUINST, Kind.IMMEDIATE, Kind.IMM_ONE] * (delay is None)
        run = tokens.take(~np.isin(tokens.kind, hidden))
        runs.append(replace(run, cycle=run.cycle + 1000 * number + (run.cycle >= last_issue) * (delay or 0)))
    columns = [name for name, value in vars(tokens).items() if isinstance(value, np.ndarray)]
    joined = replace(tokens, **{name: np.concatenate([getattr(run, name) for run in runs]) for name in columns})
    return replace(capture, streams={0: retimed(joined)}, sidecars={}), capture


def test_the_commonest_run_is_found_and_can_be_saved(tmp_path):
    recorded, undisturbed = recording([7, None, 0, 3, 0, None, 0, 3])
    runs = captures_of_runs(recorded)
    assert len({pattern_of(run) for run in runs}) == 3

    most_common(runs).save(tmp_path / "typical")
    typical = sqtt.Capture.open(tmp_path / "typical")
    assert (typical.notes["runs"], typical.notes["runs_alike"]) == (6, 3)
    assert pattern_of(typical) == pattern_of(undisturbed)
    assert len(pattern_of(typical).executions) == 2


def test_a_recording_of_another_generation_is_refused():
    with pytest.raises(isa.InputError, match="does not start with a header of gfx1201"):
        captures_of_runs(replace(recording([0])[0], arch="gfx1201"))


@pytest.mark.parametrize("arch", ["gfx1100", "gfx1201"])
def test_every_microbenchmark_is_a_kernel_that_ends_on_the_traced_simd(arch):
    for microbenchmark in MICROBENCHMARKS[143:]:  # test_observations runs the others
        kernel = microbenchmark.kernel(arch)
        waves = microbenchmark.predict(kernel, simd=1).waves
        assert len(waves) == max(microbenchmark.block // 64, 1), microbenchmark.name
        assert kernel.program.instructions[waves[0].path()[-1]].opcode.name == "s_endpgm", microbenchmark.name
