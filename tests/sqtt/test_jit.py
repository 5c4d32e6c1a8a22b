import ctypes
import sys
from typing import NamedTuple

import numpy as np
import pytest

from _rdnasim.jit import call_native, entry, jit, trailing_zeros
from _rdnasim.jit.fingerprint import fingerprint

STEP = 3
ROW = np.dtype([("total", np.int64), ("parts", np.int64, 4)], align=True)


class Table(NamedTuple):
    rows: np.ndarray
    scale: float


@jit
def add_up(row):
    for part in row.parts:
        row.total += part * STEP


@jit
def rows_of(table):
    return table.rows[:]


@entry
def total(table, address):
    for index in range(len(table.rows)):
        add_up(rows_of(table)[index])
    return call_native(address, int(table.rows[1].total * table.scale), trailing_zeros(40))


@entry
def raises(value):
    if value:
        raise ValueError
    return 0


@pytest.mark.parametrize("function", [total, total.python], ids=["compiled", "python"])
def test_records_tuples_and_native_calls(function):
    rows = np.zeros(2, ROW).view(np.recarray)
    rows.parts = [[1, 1, 1, 1], [1, 2, 3, 4]]
    subtract = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 3)(lambda a, b: a - b)
    assert function(Table(rows, 0.5), ctypes.cast(subtract, ctypes.c_void_p).value) == 12
    assert rows.total.tolist() == [12, 30]


def test_a_constant_of_a_callee_changes_the_fingerprint(monkeypatch):
    before = fingerprint(total.python)
    monkeypatch.setattr(sys.modules[__name__], "STEP", 4)
    assert fingerprint(total.python) != before


def test_code_that_raises_is_refused():
    with pytest.raises(RuntimeError, match="may not raise"):
        raises(0)


@entry
def allocates(size):
    return len(np.zeros(size))


def test_code_that_allocates_is_refused():
    with pytest.raises(RuntimeError, match="may not raise or allocate"):
        allocates(1)
