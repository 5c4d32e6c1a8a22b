"""`python -m benchmarks.mutations` does this for more seeds, and for every mutant."""

import pytest

from benchmarks.corpus import ARCHES, NAMES, Build


@pytest.mark.parametrize(
    ("arch", "wgp_mode", "seed"),
    [("gfx1100", True, 0), ("gfx1100", False, 1), ("gfx1201", True, 1), ("gfx1201", False, 0)],
)
def test_sound_kernels_give_their_sums_and_no_finding(arch, wgp_mode, seed):
    build = Build(arch, wgp_mode, seed)
    for name in NAMES:
        result = build.check(build.code.kernel(name))
        assert build.is_right(name), name
        assert not result.findings and "possible-race" not in [hint.kind for hint in result.hints], str(result)


@pytest.mark.parametrize("arch", ARCHES)
@pytest.mark.parametrize("name", ["sum_tree_in_global_memory", "sum_under_a_spin_lock", "sum_under_a_ticket_lock"])
def test_kernels_that_need_every_step_lose_none_unnoticed(arch, name):
    build = Build(arch, True, 0).only(name)
    mutants = list(build.code_mutants(name))
    assert {"wait", "invalidate"} <= {mutant.step for mutant in mutants}
    assert [mutant.place for mutant in mutants if not build.check(mutant.kernel).findings] == []
