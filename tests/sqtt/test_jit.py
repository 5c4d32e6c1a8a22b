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


@entry
def divide(pairs, results):
    for index in range(len(pairs)):
        results[index, 0], results[index, 1] = pairs[index, 0] // pairs[index, 1], pairs[index, 0] % pairs[index, 1]
    return 0


def test_division_rounds_as_in_python_whether_or_not_it_can_shift():
    pairs = [(x, y) for x in (-(2**63), -9, -8, -1, 0, 7, 2**63 - 1) for y in (1, 2, 3, 8, 2**62, -4, -(2**63))]
    results = np.zeros((len(pairs), 2), np.int64)
    divide(np.array(pairs), results)
    assert results.tolist() == [list(divmod(*pair)) for pair in pairs]
