"""Fused stretches give what handlers give, rare cases included."""

import random
from contextlib import suppress

import llvmlite.binding as llvm
import numpy as np
import pytest

import emu
import isa
from benchmarks import cases
from emu.codegen.form import Unsupported
from emu.codegen.state import OP
from emu.device.options import LaunchOptions
from emu.device.state import DeviceState
from emu.engine import fusing
from emu.engine.executor import run_untimed, untimed_executors
from emu.engine.stretches import may_be_fused, stretch_ir, stretch_of
from emu.semantics import semantics_of
from isa.decoder import opcodes
from isa.targets import TARGETS
from tests.emu.engine.random_programs import compare_fused, execute, random_instruction


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(fusing, "FIRST_LOOK", 1)
    monkeypatch.setattr(fusing, "HOT", 4)
    monkeypatch.setattr(fusing.Fuser, "credit", 1 << 60)


def run_twice(kernel, arguments, **launch):
    """The first run has ended by the time that its stretches are fused."""
    given = arguments(), arguments()
    plain = emu.run(kernel, *given[0], **launch, timing=False)
    assert fusing.fuser_of(kernel).count > 0
    fused = emu.run(kernel, *given[1], **launch, timing=False)
    assert fused.hits.tolist() == plain.hits.tolist() and fused.instructions == fused.hits.sum()
    assert given[0][0].tobytes() == given[1][0].tobytes()
    return given[1]


@pytest.mark.parametrize(("arch", "wave_size"), [("gfx1100", 32), ("gfx1201", 64)])
def test_random_instructions(arch, wave_size):
    assert execute(wave_size, arch, wave_size, forms=80, instructions=200, run=compare_fused)["stretches"] > 0


@pytest.mark.parametrize(("arch", "wave_size"), [("gfx1100", 64), ("gfx1201", 32)])
def test_every_opcode_can_be_written_into_a_stretch(arch, wave_size):
    generator, target, op, inlined = random.Random(0), TARGETS[arch], np.zeros(1, OP), 0
    op["handler"] = 1
    for opcode in opcodes(target):
        instruction = random_instruction(generator, opcode, target, wave_size)
        halves = [semantics_of(half.opcode.name) for half in (instruction, instruction.dual) if half]
        if all(half and half.emit for half in halves) and may_be_fused(instruction) and not instruction.undefined:
            stretch = stretch_of([instruction], op, 0x3F0, has_all_lanes=wave_size == 32)
            with suppress(Unsupported):
                llvm.parse_assembly(stretch_ir(stretch, "stretch")).verify()
                inlined += stretch.inlined
    assert inlined > 500


@pytest.mark.parametrize("make", [cases.gemm, cases.mandel, lambda: cases.alu(4, 100)])
@pytest.mark.parametrize("threads", [1, 2])
def test_whole_kernels(make, threads, eager):
    case = make()
    assert case.is_right(run_twice(case.kernel, case.arguments, grid=case.grid, block=case.block, threads=threads))


@pytest.mark.parametrize("block", [32, 20])
def test_a_nan_keeps_its_payload_and_idle_lanes_their_values(block, eager):
    source = """kernel void k(global float *x) {
      float value = x[get_global_id(0)];
      #pragma nounroll
      for (int i = 0; i < 8; i++) value = value * 2 + 1;
      x[get_global_id(0)] = value;
    }"""
    start = np.arange(64, dtype=np.float32)
    start.view(np.uint32)[3] = 0x7FC01234
    [result] = run_twice(isa.compile_source(source).kernel(), lambda: [start.copy()], grid=2, block=block)
    expected = np.where(np.arange(64) < 2 * block, start * 256 + 255, start)
    np.testing.assert_array_equal(result, expected)
    assert result.view(np.uint32)[3] == 0x7FC01234


def test_a_fault_within_a_stretch_names_its_instruction(eager):
    kernel = isa.compile_source("kernel void k(global uint *x) { x[get_global_id(0)] += 3; }").kernel()
    short, messages = np.zeros(500, np.uint32), []
    for _ in range(2):
        with pytest.raises(emu.GuestFault, match="global_load_b32") as fault:
            emu.run(kernel, short, grid=16, block=32, timing=False)
        messages.append(str(fault.value))
        run_twice(kernel, lambda: [np.zeros(512, np.uint32)], grid=16, block=32)
    assert messages[0] == messages[1]


def test_an_executor_that_has_linked_nothing_takes_over_the_stretches(eager):
    case = cases.alu(4, 100)
    with DeviceState.for_kernel(case.kernel).launching(case.kernel, case.arguments(), LaunchOptions(4)) as launch:
        [late], [first] = (untimed_executors(launch.fork(), threads=1) for _ in range(2))
        run_untimed([first])
        late.linker.link_stretches(late.machine.ops)
        run_untimed([late])
    assert late.machine.ops["span"].any() and late.hits.tolist() == first.hits.tolist()


def test_nothing_is_compiled_without_credit(eager, monkeypatch):
    kernel = isa.assemble("v_add_nc_u32 v1, 0x5eed, v0\nv_xor_b32 v2, v1, v0\ns_endpgm").kernel()
    monkeypatch.setattr(fusing.Fuser, "credit", 0)
    emu.run(kernel, grid=16, block=32, timing=False)
    assert fusing.fuser_of(kernel).count == 0
