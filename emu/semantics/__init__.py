"""What each instruction means. Importing a module registers its instructions."""

from emu.semantics import (  # noqa: F401
    atomics,
    bits,
    buffers,
    compare,
    control,
    convert,
    divide,
    dot,
    extrema,
    floating,
    images,
    integer,
    lanes,
    lds,
    matrix,
    memory,
    moves,
    sampling,
    special_registers,
    transcendental,
)
from emu.semantics.registry import Semantics, emit, refusal, semantics_of

__all__ = ["Semantics", "emit", "refusal", "semantics_of"]
