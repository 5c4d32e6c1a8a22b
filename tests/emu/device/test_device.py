"""What a device keeps between launches."""

import runpy
import struct
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import emu
import isa
import sqtt


def test_a_pointer_in_a_struct(device, module):
    x = device.array(np.arange(8, dtype=np.float32))
    device.run(module.kernel("scale"), struct.pack("bPi4x", 3, device.address(x[4:]), 2))
    device.run(module.kernel("scale"), (np.int8(1), x, 2))
    assert x.tolist() == [0, 2, 2, 3, 24, 30, 6, 7]


def test_a_table_of_pointers_to_a_hundred_thousand_buffers(device, module):
    count = 100_000 if device.gpu.arch == "gfx1100" else 3200
    rows = [device.array(np.float32([number])) for number in range(count)]
    out = np.zeros(count, np.float32)
    pointers = np.array([device.address(row) for row in rows], np.uint64)
    device.run(module.kernel("gather"), out, pointers, grid=count // 32, block=32, timing=False)
    assert np.array_equal(out, np.arange(count))


def test_a_slice_reaches_its_whole_buffer_and_no_further(device, module):
    x, out = device.array(np.arange(5, dtype=np.float32), name="the samples"), np.zeros(1, np.float32)
    device.run(module.kernel("peek"), out, x[3:], -1)
    assert out[0] == 2
    with pytest.raises(emu.GuestFault, match="4 bytes before the samples"):
        device.run(module.kernel("peek"), out, x[3:], -4)
    with pytest.raises(emu.GuestFault, match="at offset 32 of the samples, which has 20 bytes"):
        device.run(module.kernel("peek"), out, x[3:], 5)


def test_globals_last_and_each_loading_has_its_own(device, module):
    other, x = device.load(module.code), device.array(np.ones(1, np.float32))
    module.symbol("factor").view(np.float32)[0] = 5
    for each in (module, module, other):
        device.run(each.kernel("scale"), (np.int8(1), x, 1))
    assert x[0] == 5 * 5 * 2
    assert [each.symbol("launches").view(np.int32)[0] for each in (module, other)] == [2, 1]


def test_a_kept_pointer_holds_until_its_buffer_is_freed(device, module):
    x = device.zeros(4, np.int32, name="the target")
    device.run(module.kernel("keep"), x[1:])
    device.run(module.kernel("use_kept"))
    assert x.tolist() == [0, 7, 0, 0]
    device.free(x)
    successor = device.zeros(4, np.int32)
    with pytest.raises(emu.GuestFault, match="in the target, and that was freed"):
        device.run(module.kernel("use_kept"))
    assert not successor.any()


def test_a_kept_pointer_to_a_lent_array_faults(device, module):
    device.run(module.kernel("keep"), np.zeros(4, np.int32))
    with pytest.raises(emu.GuestFault, match="was lent to an earlier launch"):
        device.run(module.kernel("use_kept"))


def test_misuse_is_named():
    device = emu.Device()
    x = device.zeros(8)
    with pytest.raises(isa.InputError, match="not an array of this device"):
        emu.Device().address(x)
    with pytest.raises(isa.InputError, match="not an array of this device"):
        device.address(x.copy())
    with pytest.raises(isa.InputError, match="a slice, 8 bytes into"):
        device.free(x[2:])
    with pytest.raises(isa.InputError, match="gfx1201"):
        device.load(isa.assemble("s_endpgm", arch="gfx1201"))
    device.free(x)
    with pytest.raises(isa.InputError, match="freed already"):
        device.free(x)


@pytest.mark.parametrize("tool", ["check", "estimate"])
def test_a_tool_leaves_memory_as_it_was_and_does_not_copy_it(device, module, tool):
    x = device.zeros(1 << 28)
    x[:4] = 1
    process, resident = psutil.Process(), []
    before = process.memory_info().rss
    getattr(device, tool)(
        module.kernel("scale"), (np.int8(1), x, 4), progress=lambda *_: resident.append(process.memory_info().rss)
    )
    assert x[:4].tolist() == [1] * 4
    assert not module.symbol("launches").any()
    assert device.cycle == 0
    assert max([*resident, process.memory_info().rss]) - before < x.nbytes / 2


def test_caches_and_the_clock_go_on(device, module):
    x, out = device.zeros(64), device.zeros(1)
    first, second, cold = (device.run(module.kernel("peek"), out, x, 0, cold=cold) for cold in (False, False, True))
    assert second.cycles < min(first.cycles, cold.cycles)
    assert device.cycle == first.cycles + second.cycles + cold.cycles


@pytest.mark.parametrize("device", ["7900xtx"], indirect=True)
def test_the_hash_table_example(module, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["hash_table.py", str(tmp_path)])
    runpy.run_path(str(Path(__file__).parents[3] / "examples/hash_table.py"))
    captures = sqtt.find_captures(tmp_path)
    assert sorted(capture.arch for capture in captures) == ["gfx1100"] * 3 + ["gfx1201"] * 3
    assert all(capture.synthetic and capture.waves for capture in captures)
