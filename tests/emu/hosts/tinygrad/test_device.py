"""What the device offers besides results: recorded launches, modelled time, traces, and clear errors."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from tinygrad import Context, Device, GlobalCounters, Tensor, dtypes
from tinygrad.device import Compiled, CompileError
from tinygrad.renderer.amd.sqtt import map_insts
from tinygrad.uop.ops import KernelInfo, Ops, UOp
from tinygrad.viz import serve

import emu
import isa
import sqtt
from emu.tinygrad import record
from tests.parts import require

STORE_LANES = """
    s_load_b64 s[0:1], s[0:1], 0
    v_lshlrev_b32 v1, 2, v0
    s_waitcnt 0
    global_store_b32 v1, v0, s[0:1]
    s_endpgm"""


def python(program, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "DEV"} | variables
    return subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)


def test_a_recorded_launch_can_be_repeated(arch, normal):
    a = normal(8, 32)
    tensor = Tensor(a).realize()
    with record() as launches:
        tensor.assign(tensor * 2).realize()
    [launch] = launches
    np.testing.assert_array_equal(launch.arguments[0], a.ravel())
    again = emu.run(launch.kernel, *launch.arguments, grid=launch.grid, block=launch.block)
    np.testing.assert_array_equal(launch.arguments[0], 2 * a.ravel())
    assert again.cycles == launch.run.cycles > 0
    assert launch.run.capture.synthetic
    assert launch.run.capture.arch == arch


def test_recordings_nest(arch):
    with record(timing=False) as outer:
        (Tensor([1.0, 2.0]) + 1).realize()
        with record() as inner:
            (Tensor([1.0, 2.0]) + 1).realize()
    (Tensor([1.0, 2.0]) + 1).realize()
    assert [launch.run.cycles is None for launch in outer] == [True, False]
    assert inner == outer[1:]


def test_tinygrad_gets_the_modelled_time_when_it_asks(arch, normal):
    tensor = Tensor(normal(256)).realize()
    GlobalCounters.reset()
    with record(timing=False) as launches, Context(DEBUG=2):
        tensor.exp().realize()
    assert GlobalCounters.time_sum_s == pytest.approx(launches[0].run.milliseconds / 1000)


@pytest.mark.parametrize("arch", ["gfx1201"], indirect=True)
def test_beam_search_finds_a_kernel_that_is_faster_on_the_model(arch, normal):
    a = normal(256)
    with record(cold=True) as launches:
        with Context(NOOPT=1):
            Tensor(a).sum().realize()
        with Context(BEAM=1):
            np.testing.assert_allclose(Tensor(a).sum().item(), a.sum(), atol=1e-4)
    plain, searched = launches  # the candidates are not among them
    assert searched.run.cycles < plain.run.cycles


def test_viz_reads_the_trace_of_a_profiled_kernel(arch, normal, monkeypatch, tmp_path):
    tensor = Tensor(normal(64)).realize()
    monkeypatch.setattr(Compiled, "profile_events", events := [])
    with record(timing=False) as launches, Context(PROFILE=1):
        tensor.exp().realize()
    [launch] = launches

    data = serve.VizData()
    assert serve.get_profile(data, events)
    [context] = [context for context in data.ctxs if context["name"] == f"SQTT {launch.kernel.name}"]
    shown = [info.inst.to_bytes() for _, info in map_insts(*context["steps"][0]["_data"]) if info]
    [wave] = launch.run.capture.waves
    instructions = launch.kernel.program.instructions
    assert shown[:-1] == [instructions[index].code for index in wave.issues["instruction"]]  # the last is s_endpgm

    (tmp_path / "profile.pkl").write_bytes(pickle.dumps(events))
    assert sqtt.Capture.open(tmp_path / "profile.pkl").synthetic


def test_a_kernel_in_tinygrads_assembly_language(arch):
    instructions = list(serve.amd_decode(isa.assemble(STORE_LANES, arch=arch).file, arch).values())[:5]

    def program(out):
        sink = UOp.sink(out.base, UOp.special(32, "lidx0"), arg=KernelInfo("lanes"))
        linear = UOp(Ops.LINEAR, src=tuple(UOp(Ops.INS, arg=instruction) for instruction in instructions))
        return UOp(Ops.PROGRAM, src=(sink, linear))

    [out] = Tensor.empty(32, dtype=dtypes.int32).custom_kernel(fxn=program)
    assert out.tolist() == list(range(32))


def test_llvm_errors_are_compile_errors(arch):
    compiler = Device.default.compiler
    with pytest.raises(CompileError, match="LLVM cannot read"):
        compiler.compile("define nonsense")
    with pytest.raises(CompileError, match="needs 80,000 bytes of LDS"):
        compiler.compile("@tile = internal addrspace(3) global [20000 x float] undef")


def test_the_instruction_limit_is_adjustable(arch, normal):
    with Context(RDNA_MAX_INSTRUCTIONS=5), pytest.raises(emu.GuestFault, match="limit of 5 instructions"):
        Tensor(normal(64)).exp().realize()


def test_an_unknown_target_is_named():
    with Context(DEV="RDNA::gfx906"), pytest.raises(isa.InputError, match="gfx906 is not an RDNA3 or RDNA4 target"):
        (Tensor([1.0, 2.0]) + 1).realize()


def test_one_import_is_enough_on_a_machine_without_a_compiler():
    program = """
import emu.tinygrad
from tinygrad import Tensor
with emu.tinygrad.record(timing=False) as launches:
    two_kernels = (Tensor([1, 2]) + 1).contiguous().sum()  # which tinygrad compiles in another process
    print(two_kernels.item(), Tensor.arange(3).tolist(), *{launch.kernel.target.name for launch in launches})
"""
    done = python(program, DEV="::gfx1201", PARALLEL="1", CACHELEVEL="0", PATH="", CC="clang")
    assert (done.stdout, done.stderr) == ("5 [0, 1, 2] gfx1201\n", "")


def test_another_default_device_is_left_alone():
    done = python("import emu.tinygrad, tinygrad; print(tinygrad.Device.DEFAULT)", DEV="PYTHON")
    assert done.stdout == "PYTHON\n"


def test_without_tinygrad_the_core_imports_and_the_device_says_what_to_install():
    done = python("import sys; sys.modules['tinygrad'] = None; import emu; emu.run; print('core'); import emu.tinygrad")
    assert done.stdout == "core\n"
    assert 'pip install ".[tinygrad]"' in done.stderr


def custom(source, lanes):
    def program(out):
        sink = UOp.sink(out.base, UOp.special(lanes, "lidx0"), arg=KernelInfo("lanes"))
        parts = UOp(Ops.LINEAR, src=(*sink.src, sink)), UOp(Ops.SOURCE, arg=source)
        return UOp(Ops.PROGRAM, src=(sink, *parts, UOp(Ops.BINARY, arg=Device.default.compiler.compile(source))))

    return Tensor.empty(lanes, dtype=dtypes.int32).custom_kernel(fxn=program)[0].tolist()


def test_a_custom_kernel_in_hip_c(arch):
    source = """
        extern "C" __attribute__((device, const)) unsigned long __ockl_get_local_id(unsigned);
        extern "C" __attribute__((global)) void lanes(int *out) { out[__ockl_get_local_id(0)] = 3; }"""
    try:
        assert custom(source, 8) == [3] * 8
    except CompileError as error:
        require("pip install" not in str(error), str(error))
        raise


def test_a_custom_kernel_in_assembly_text(arch):
    assert custom(STORE_LANES, 8) == list(range(8))
