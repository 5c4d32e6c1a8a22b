"""The report names the instruction behind the two commonest faults, from a run of compiled code."""

import numpy as np
import pytest

import emu
import isa

TRANSPOSE = """
#define TILE __attribute__((reqd_work_group_size(32, 32, 1)))
kernel TILE void direct(global float *out, global const float *in) {
  uint x = get_global_id(0), y = get_global_id(1);
  out[x * 512 + y] = in[y * 512 + x];
}
kernel TILE void tiled(global float *restrict out, global const float *restrict in) {
  local float tile[32][32 + PAD];
  uint x = get_local_id(0), y = get_local_id(1), left = get_group_id(0) * 32, top = get_group_id(1) * 32;
  tile[y][x] = in[(top + y) * 512 + left + x];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[(left + y) * 512 + top + x] = tile[x][y];
}
"""


def transposing(name, pad=0):
    kernel = isa.compile_source(TRANSPOSE, flags=["-g", f"-DPAD={pad}"]).kernel(name)
    out, matrix = np.zeros((512, 512), np.float32), np.arange(512 * 512, dtype=np.float32).reshape(512, 512)
    run = emu.run(kernel, out, matrix, grid=(16, 16), block=(32, 32), timing=True)
    assert np.array_equal(out, matrix.T)
    result = emu.report(run.capture)
    return result, {line.text.split()[0]: line for line in result.listing if line.access}


def test_an_uncoalesced_store():
    result, lines = transposing("direct")
    assert (str(lines["global_load_b32"].access), str(lines["global_store_b32"].access)) == ("1 line", "32 lines for 1")
    assert result.bound == "uncoalesced"
    assert f"global_store_b32 ({lines['global_store_b32'].pc:#x}, " in result.bottleneck
    assert ":5) touches 32 cache lines where 1 would do" in result.bottleneck


@pytest.mark.parametrize(("pad", "passes"), [(0, 32), (1, 1)])
def test_bank_conflicts_and_their_cure(pad, passes):
    result, lines = transposing("tiled", pad)
    assert (lines["ds_load_b32"].access.work, lines["ds_load_b32"].access.fewest) == (passes, 1)
    assert ("bank conflicts: ds_load_b32" in result.bottleneck) == (passes > 1)
    assert "uncoalesced" not in result.bottleneck
    lds = next(use for use in result.units if use.unit == "LDS")
    assert lds.busy >= passes * lines["ds_load_b32"].hits


def test_functions_that_never_ran_are_left_out():
    result, _ = transposing("direct")
    assert sum(not line.hits for line in result.listing) < 8
