"""What an instruction asks of the caches, by its opcode and its policy bits."""

from enum import IntEnum

from isa.instruction import Instruction


class Policy(IntEnum):
    """A bit each."""

    PAST_L0 = 1  # and past the scalar cache
    PAST_L1 = 2
    STREAMS = 4  # L2 is to evict the line early
    NO_ALLOCATE = 8  # in the Infinity Cache
    ATOMIC = 16
    NO_DATA = 32  # it only invalidates, or waits for writes
    EMPTIES_SCALAR = 64
    EMPTIES_L0 = 128
    EMPTIES_L1 = 256
    ADDS_FLOATS = 512  # atomically


_RDNA3_BITS = {"glc": Policy.PAST_L0 | Policy.PAST_L1, "slc": Policy.STREAMS, "dlc": Policy.NO_ALLOCATE}
# By RDNA4's scope: the CU, the shader engine, the device, the system.
_PASSED = (0, Policy.PAST_L0, Policy.PAST_L0 | Policy.PAST_L1, Policy.PAST_L0 | Policy.PAST_L1)
_EMPTIED = (0, Policy.EMPTIES_L0, Policy.EMPTIES_L0 | Policy.EMPTIES_L1, Policy.EMPTIES_L0 | Policy.EMPTIES_L1)
# By its temporal hint, which may differ for L2 and for the Infinity Cache: NT, LU, NT_RT, RT_NT, NT_HT.
_ONCE = Policy.STREAMS | Policy.NO_ALLOCATE
_HINTS = {1: _ONCE, 3: Policy.STREAMS, 4: Policy.STREAMS, 5: Policy.NO_ALLOCATE, 6: Policy.STREAMS}
_INVALIDATES = {
    "s_dcache_inv": Policy.EMPTIES_SCALAR,
    "s_gl1_inv": Policy.EMPTIES_L1,
    "buffer_gl0_inv": Policy.EMPTIES_L0,
    "buffer_gl1_inv": Policy.EMPTIES_L1 | Policy.PAST_L0,
    "global_wb": 0,
}


def policy_of(instruction: Instruction) -> int:
    name, modifiers = instruction.opcode.name, instruction.modifiers
    scope = modifiers.get("scope", 0)
    if name in ("global_inv", "global_wbinv"):
        return Policy.NO_DATA | _EMPTIED[scope] | _PASSED[scope]
    if name in _INVALIDATES:
        return Policy.NO_DATA | _INVALIDATES[name]
    if "atomic" in instruction.opcode.traits:  # whose bits mostly say whether it returns data
        return Policy.ATOMIC | Policy.ADDS_FLOATS * name.endswith(("add_f32", "add_f16", "add_bf16"))
    bits = sum(policy for bit, policy in _RDNA3_BITS.items() if bit in modifiers)
    return bits | _PASSED[scope] | _HINTS.get(modifiers.get("th", 0), 0)
