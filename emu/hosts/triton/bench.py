"""Triton's benchmarks, in modelled time. The model repeats itself to the cycle, so one call of the function will do.

Each launch starts with cold caches, since Triton's own `do_bench` clears them before each call.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Measurement:
    executes: bool  # or the launches are only estimated
    nanoseconds: list[float] = field(default_factory=list)
    estimates: list[Future[Any]] = field(default_factory=list)

    def milliseconds(self) -> float:
        times = [each / 1e6 for each in self.nanoseconds]
        return sum(times + [each.result().dispatch_milliseconds for each in self.estimates] or [math.nan])


class _Quantiles(list[float]):
    """They are filled in when first looked at, which the autotuner does after it has started every candidate."""

    def __init__(self, found: Measurement, count: int) -> None:
        super().__init__([math.nan] * count)
        self._found = found

    def _filled(self) -> list[float]:
        self[:] = plain = [self._found.milliseconds()] * len(self)
        return plain

    def __lt__(self, other: list[float]) -> bool:
        return self._filled() < list(other)

    def __gt__(self, other: list[float]) -> bool:
        return self._filled() > list(other)

    def __iter__(self) -> Iterator[float]:
        return iter(self._filled())

    def __getitem__(self, index: Any) -> Any:
        return self._filled()[index]

    def __repr__(self) -> str:
        return repr(self._filled())


measurement: ContextVar[Measurement | None] = ContextVar("measurement", default=None)


def do_bench(
    fn: Callable[[], object],
    warmup: float = 25,
    rep: float = 100,
    grad_to_none: Iterable[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> float | list[float]:
    """The milliseconds of the Triton kernels that `fn` launches. What PyTorch does on the CPU takes none."""
    for tensor in grad_to_none or ():
        tensor.grad = None
    return _statistics(_measured(fn, executes=True).milliseconds(), quantiles, return_mode)


def do_bench_cudagraph(
    fn: Callable[[], object],
    rep: float = 20,
    grad_to_none: Iterable[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> float | list[float]:
    return do_bench(fn, grad_to_none=grad_to_none, quantiles=quantiles, return_mode=return_mode)


def rank_candidate(
    kernel_call: Callable[[], object], *, quantiles: Sequence[float], **_: object
) -> float | list[float]:
    """For `triton.autotune`, which wants no results. The estimate goes on while Triton compiles the next candidate."""
    found = _measured(kernel_call, executes=False)
    return _Quantiles(found, len(quantiles)) if len(quantiles) > 1 else found.milliseconds()


def _measured(function: Callable[[], object], *, executes: bool) -> Measurement:
    from emu.hosts.program.card import ProgramCard

    token = measurement.set(found := Measurement(executes))
    try:
        function()
    finally:
        measurement.reset(token)
    if not (found.nanoseconds or found.estimates):
        ProgramCard.from_environment().say("do_bench gives nan for a function that launches no Triton kernel")
    return found


def _statistics(milliseconds: float, quantiles: Sequence[float] | None, mode: str) -> float | list[float]:
    if quantiles is not None and len(quantiles) != 1:
        return [milliseconds] * len(quantiles)
    return [milliseconds] if quantiles is None and mode == "all" else milliseconds
