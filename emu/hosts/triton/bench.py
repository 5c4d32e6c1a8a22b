"""Triton's benchmarks, in modelled time. The model repeats itself to the cycle, so one call of the function will do.

Each launch starts with cold caches, since Triton's own `do_bench` clears them before each call.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Measurement:
    executes: bool  # or the launches are only estimated
    nanoseconds: list[float] = field(default_factory=list)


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
    return _statistics(_milliseconds(fn, executes=True), quantiles, return_mode)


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
    """For `triton.autotune`, which wants no results."""
    return _statistics(_milliseconds(kernel_call, executes=False), quantiles, "mean")


def _milliseconds(function: Callable[[], object], *, executes: bool) -> float:
    from emu.hosts.program.card import ProgramCard

    token = measurement.set(found := Measurement(executes))
    try:
        function()
    finally:
        measurement.reset(token)
    if not found.nanoseconds:
        ProgramCard.from_environment().say("do_bench gives nan for a function that launches no Triton kernel")
    return sum(found.nanoseconds or [math.nan]) / 1e6


def _statistics(milliseconds: float, quantiles: Sequence[float] | None, mode: str) -> float | list[float]:
    if quantiles is not None and len(quantiles) != 1:
        return [milliseconds] * len(quantiles)
    return [milliseconds] if quantiles is None and mode == "all" else milliseconds
