"""Comparing what two versions left in their arguments."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from _rdnasim.errors import InputError
from emu.device.cases import Buffer, Case
from emu.engine.memory import AddressSpace
from emu.tools.diff.result import BufferDiff, Element, Number

_CHUNK = 1 << 20  # elements at a time, which bounds the temporaries


def compare_buffers(a: Case, b: Case, after_a: AddressSpace, after_b: AddressSpace) -> tuple[BufferDiff, ...]:
    """Those that either version changed. One that no argument names is known by its address."""
    twins, diffs = {(each.path or each.address, each.shape): each for each in b.buffers}, []
    for buffer in a.buffers:
        is_changed, twin = _is_changed(buffer, a, after_a), twins.get((buffer.path or buffer.address, buffer.shape))
        if twin is None and is_changed:
            raise InputError(f"A writes {buffer.name}, and B has no such buffer of the same size to compare it with")
        # A runtime's queues and signals differ between any two runs of a program.
        if twin and (buffer.path or is_changed or _is_changed(twin, b, after_b)):
            found = _compare(buffer, buffer.contents(after_a), twin.contents(after_b))
            diffs += [found] * bool(found.differing or is_changed)
    return tuple(diffs)


def _is_changed(buffer: Buffer, case: Case, after: AddressSpace) -> bool:
    return any(True for _ in _differences(buffer.contents(case.launch.space), buffer.contents(after)))


def _differences(a: NDArray[Any], b: NDArray[Any]) -> Iterator[NDArray[np.intp]]:
    """The flat indices of the elements whose bytes differ, some at a time."""
    as_bytes = f"u{a.itemsize}" if a.itemsize in (1, 2, 4, 8) else f"V{a.itemsize}"
    ours, theirs = a.reshape(-1).view(as_bytes), b.reshape(-1).view(as_bytes)
    for start in range(0, a.size, _CHUNK):
        if len(indices := np.flatnonzero(ours[start : start + _CHUNK] != theirs[start : start + _CHUNK])):
            yield start + indices


def _compare(buffer: Buffer, a: NDArray[Any], b: NDArray[Any]) -> BufferDiff:
    count, first, worst, largest, ulps = 0, None, None, None, None
    for indices in _differences(a, b):
        ours, theirs = a.reshape(-1)[indices], b.reshape(-1)[indices]
        count, first = count + len(indices), first or _element(a, b, indices[0])
        errors = _errors(ours, theirs)
        if errors is not None and (largest is None or errors.max() > largest):
            worst, largest = _element(a, b, indices[errors.argmax()]), errors.max().item()
        if a.dtype.kind == "f" and a.itemsize <= 8 and np.any(numbers := ~np.isnan(ours) & ~np.isnan(theirs)):
            ulps = max(ulps or 0, int(_distances(_ranks(ours[numbers]), _ranks(theirs[numbers])).max()))
    return BufferDiff(next(iter(buffer.path), None), a.size, count, first, worst, largest, ulps, buffer.name)


def _errors(a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any] | None:
    if a.dtype.kind in "biu":
        return _distances(a, b)
    if not np.can_cast(a.dtype, np.complex128):  # records, for one
        return None
    with np.errstate(all="ignore"):
        a, b = a.astype(np.complex128), b.astype(np.complex128)
        errors = np.nan_to_num(abs(a - b), nan=np.inf, posinf=np.inf)
    return np.where(np.isnan(a) & np.isnan(b), 0.0, errors)


def _distances(a: NDArray[Any], b: NDArray[Any]) -> NDArray[np.uint64]:
    """Exact for any integers, since the unsigned difference wraps to the right value."""
    distances: NDArray[np.uint64] = np.maximum(a, b).astype(np.uint64) - np.minimum(a, b).astype(np.uint64)
    return distances


def _ranks(floats: NDArray[Any]) -> NDArray[Any]:
    """Integers in the floats' order, one apart for neighbours."""
    bits = floats.view(f"i{floats.itemsize}")
    return np.where(bits < 0, -(bits & np.iinfo(bits.dtype).max), bits)


def _element(a: NDArray[Any], b: NDArray[Any], flat: np.intp) -> Element:
    index = tuple(map(int, np.unravel_index(flat, a.shape)))
    return Element(index, _plain(a[index]), _plain(b[index]))


def _plain(value: np.generic) -> Number | str:
    """A float keeps the shortest digits that tell it from its neighbours in its own type."""
    item = value.item()
    return float(str(value)) if isinstance(item, float) else item if isinstance(item, int) else str(value)
