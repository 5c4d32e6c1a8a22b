"""Kernels, arguments and services as the command line has them."""

import numpy as np
import pytest

import emu
import isa


def test_kernels_go_by_their_demangled_names(run_kernel):
    status, out, _ = run_kernel("maths::fill<int>", "--block", 2, "--arg", "zeros:i32:2", "--print", 0)
    assert (status, out.splitlines()[-1]) == (0, "[42 42]")
    status, _, err = run_kernel("fill")
    assert status == 2
    assert "maths::fill<int>" in err
    assert "maths::fill<float>" in err


def test_a_struct_with_a_pointer_and_a_global(run_kernel):
    options = "--arg", "{i8:3,arange:f32:4,i32:3}", "--symbol", "factor=f32:10", "--print", "0.1"
    status, out, _ = run_kernel("scale", *options)
    assert (status, out.splitlines()[-1]) == (0, "[ 0. 30. 60.  3.]")


def test_a_struct_of_one_pointer(run_kernel):
    status, out, _ = run_kernel("wrapped", "--arg", "{zeros:f32:2}", "--print", "0.0")
    assert (status, out.splitlines()[-1]) == (0, "[0. 7.]")


def test_a_pointer_to_a_struct(run_kernel):
    status, out, _ = run_kernel("scale_through", "--block", 2, "--arg", "[i8:0,ones:f32:2,i32:5]", "--print", "0.1")
    assert (status, out.splitlines()[-1]) == (0, "[5. 5.]")


def test_a_vector(run_kernel):
    status, out, _ = run_kernel("volume", "--arg=zeros:u32:1", "--arg=i8:1", "--arg=uint3:2,3,4", "--print", 0)
    assert (status, out.splitlines()[-1]) == (0, "[25]")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--arg={i8:3,ones:f32:4"], "an argument is"),
        (["--arg={i8:3,{ones:f32:4}"], "brackets do not match"),
        (["--arg={i8:3,i32:3}"], "has 24 bytes"),
        (["--arg=uint3:1,2"], "has 3 elements"),
        (["--symbol=factor=f64:1"], "that is 8 bytes, and factor has 4"),
        (["--symbol=nothing=f32:1"], "factor"),
    ],
)
def test_bad_arguments(run_kernel, options, message):
    status, _, err = run_kernel("scale", *options)
    assert status == 2
    assert message in err


def test_printf(device, module, capsys):
    device.run(module.kernel("greet"), -3, block=2)
    assert capsys.readouterr().out == "".join(f"thread {lane} has -3, 0.50 and text\n" for lane in range(2))
    device.check(module.kernel("greet"), -3, block=2)
    device.estimate(module.kernel("greet"), -3, block=2)
    assert capsys.readouterr().out == ""


def test_a_failed_assert(run_kernel):
    assert run_kernel("insist", "--arg=i32:11")[0] == 0
    status, _, err = run_kernel("insist", "--arg=i32:1", "--block", 1)
    assert status == 1
    assert "number > 10" in err
    assert "kernels.hip" in err


def test_a_missing_service_is_named():
    source = """
        kernel void k(global int *out) {
            *out = **(global int *constant *)((constant char *)__builtin_amdgcn_implicitarg_ptr() + 88);
        }"""
    with pytest.raises(emu.GuestFault, match=r"the state of grid.sync\(\), and that is missing"):
        emu.run(isa.compile_source(source), np.zeros(1, np.int32), timing=False)


def test_missing_lds_gets_a_warning_that_mends_it(run_kernel):
    options = "--block", 4, "--arg", "arange:f32:4", "--print", 0
    status, _, err = run_kernel("reverse", *options)
    assert status == 0
    assert "--lds 16 or more" in err
    status, out, err = run_kernel("reverse", *options, "--lds", 16)
    assert (status, out.splitlines()[-1], err) == (0, "[3. 2. 1. 0.]", "")
