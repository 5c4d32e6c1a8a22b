import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from importlib.util import find_spec

import numpy as np
import pytest

import emu
import isa
from tests.parts import require

SOURCE = """kernel void k(global float *x) {
  float value = x[get_global_id(0)];
  for (int i = 0; i < STEPS; i++) value = value * value + 0.5f;
  x[get_global_id(0)] = value;
}"""


@pytest.fixture
def jobs(tmp_path):
    path, x = tmp_path / "k.cl", [np.zeros(4096, np.float32)]
    path.write_text(SOURCE)
    return [
        emu.Job(path, x, flags=["-DSTEPS=10"], grid=16, block=256),
        emu.Job(path, x, flags=["-DSTEPS=100"], grid=16, block=256),
        emu.Job(isa.load(path, flags=["-DSTEPS=10"]).kernel(), x, grid=16, block=256),
        emu.Job(isa.load(path, flags=["-DSTEPS=10"]), x, grid=17, block=256),
        emu.Job(path, x),
        emu.Job(tmp_path / "missing.hsaco"),
    ]


def processes():
    return ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))


def threads():
    return ThreadPoolExecutor(2)


@contextmanager
def dask_cluster():
    require(find_spec("distributed"), "needs dask[distributed]")
    from distributed import Client, LocalCluster

    workers = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "scheduler_port": 0}
    unseen = {"dashboard_address": None, "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(**workers, **unseen) as cluster, Client(cluster) as client:
        yield client.get_executor()


@pytest.mark.parametrize("pool", [processes, threads, dask_cluster])
def test_an_executor_gives_the_same_outcomes_in_order(jobs, pool):
    here = emu.sweep(jobs)
    with pool() as executor:
        short, long, loaded, *errors = emu.sweep(jobs, executor=executor)
    assert [short, long, loaded] == here[:3]
    assert short == loaded and long.cycles > short.cycles
    assert [type(error) for error in errors] == [emu.GuestFault, isa.InputError, isa.InputError]
    assert [str(error) for error in errors] == [str(error) for error in here[3:]]
    assert errors[0].pc == here[3].pc is not None
    assert "STEPS" in str(errors[1]) and "missing.hsaco" in str(errors[2])


def test_a_kernel_that_has_run_can_still_be_sent(jobs):
    before = emu.sweep(jobs[2:3])
    assert emu.sweep(pickle.loads(pickle.dumps(jobs[2:3]))) == before
