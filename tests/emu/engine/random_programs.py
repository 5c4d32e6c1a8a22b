"""Random instruction streams, executed between guard pages. Any outcome will do but a crash or a hang."""

import ctypes
import mmap
import random
from collections import Counter
from functools import cache
from unittest.mock import patch

import numpy as np

import emu
import isa
from emu.device.options import LaunchOptions
from emu.device.state import DeviceState
from emu.engine import fusing
from emu.engine.executor import run_untimed, untimed_executors
from isa.decoder import decode_one, opcodes
from isa.encodings import VOPD_Y_OPCODE, VOPD_Y_OPERANDS, encodings, modifier_fields
from isa.instruction import UNKNOWN, Space
from isa.targets import TARGETS

SETTINGS = [(arch, wave_size) for arch in ("gfx1100", "gfx1151", "gfx1201") for wave_size in (32, 64)]
BUFFER_BYTES = 4 * mmap.PAGESIZE
STREAM = 80

# Fills s4 to s35 and v0 to v31 from the buffer, whose address some of its words are.
PROLOGUE = "\n".join(
    [
        "s_load_b64 s[0:1], s[0:1], 0",
        "v_lshlrev_b32 v32, 7, v0",
        "s_waitcnt 0",
        "s_load_b512 s[4:19], s[0:1], 0",
        "s_load_b512 s[20:35], s[0:1], 64",
        *(f"global_load_b128 v[{n}:{n + 3}], v32, s[0:1] offset:{4 * n}" for n in range(0, 32, 4)),
        "scratch_store_b32 off, v0, off",
        "v_mov_b32 v255, 0",
    ]
)


def random_encoding(generator, opcode, target, wave_size):
    """Random operands and modifiers, which may well make no instruction."""
    encoding = encodings(target.generation)[opcode.encoding]
    bits = encoding.blank | generator.getrandbits(32) << 8 * encoding.size
    fields = [encoding.operands[spec.role] for spec in opcode.operands if spec.role in encoding.operands]
    if opcode.encoding == "VOPD":
        bits, fields = VOPD_Y_OPCODE.put(bits, generator.randrange(19)), [*fields, *VOPD_Y_OPERANDS.values()]
    for field in fields:
        low = generator.randrange(16) * 2
        bits = field.put(bits, generator.choice([low, low, 256 + low, 256 + low, 250, generator.getrandbits(16)]))
    for name, field in modifier_fields(opcode, target):
        if generator.random() < 0.3 or name.startswith("offset"):
            bits = field.put(bits, generator.getrandbits(generator.choice([2, 6, 24])))
    return decode_one(encoding.opcode.put(bits, opcode.number).to_bytes(16, "little"), target, wave_size)


def random_instruction(generator, opcode, target, wave_size):
    for _ in range(200):
        instruction = random_encoding(generator, opcode, target, wave_size)
        if instruction.opcode is not UNKNOWN and not instruction.undefined:
            break
    return instruction


def with_other_registers(generator, instruction):
    """The same handler, most likely, on other registers."""
    if instruction.opcode is UNKNOWN:
        return instruction.code
    fields = encodings(instruction.target.generation)[instruction.opcode.encoding].operands
    bits = int.from_bytes(instruction.code, "little")
    for operand in instruction.operands:
        field = fields.get(operand.role)
        if field and operand.space in (Space.VGPR, Space.SGPR) and field.get(bits) % 256 == operand.index:
            top = (256 if operand.space is Space.VGPR else 106) - operand.dwords
            index = generator.choice([*[generator.randrange(16) * 2] * 6, generator.randrange(top), top])
            bits = field.put(bits, field.get(bits) - operand.index + index)
    return (bits % 256**instruction.size).to_bytes(instruction.size, "little")


@cache
def guarded_buffer():
    """A buffer between two pages that the process dies for touching."""
    pages = np.frombuffer(mmap.mmap(-1, BUFFER_BYTES + 2 * mmap.PAGESIZE), np.uint32)
    for start in (0, BUFFER_BYTES + mmap.PAGESIZE):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(pages.ctypes.data + start), mmap.PAGESIZE, 0) == 0
    return pages[mmap.PAGESIZE // 4 : -mmap.PAGESIZE // 4]


@cache
def buffer_address():
    address = np.zeros(1, np.uint64)
    code = """
        s_load_b64 s[0:1], s[0:1], 0
        v_lshlrev_b64 v[0:1], 0, s[0:1]
        global_store_b64 v[0:1], v[0:1], off
        s_endpgm"""
    emu.run(isa.assemble(code), address, block=1, timing=False)
    return int(address[0])


def fill(buffer, generator):
    """Each pair of registers gets one kind of value, so that addresses are often valid in every lane."""
    numbers, pairs = np.random.default_rng(generator.getrandbits(32)), buffer.view(np.uint64).reshape(-1, 16)
    for column in pairs.T:
        offsets = numbers.integers(0, generator.choice([64, 1024, BUFFER_BYTES + 16]), len(column), np.uint64)
        offsets &= ~np.uint64(generator.choice([0, 15, 15]))
        base = generator.choice([0, 0, buffer_address(), buffer_address(), 1 << 48, 2 << 48, (1 << 64) - 64, None])
        column[:] = numbers.integers(0, 1 << 64, len(column), np.uint64) if base is None else offsets + np.uint64(base)


def execute(seed, arch, wave_size, forms, instructions, run=None):
    """Run streams drawn from `forms` random instructions until so many have executed. Counts the outcomes."""
    generator, target, outcomes = random.Random(seed), TARGETS[arch], Counter()
    known = opcodes(target)
    chosen = (generator.sample(known, len(known)) * (forms // len(known) + 1))[:forms]
    pool = [random_instruction(generator, opcode, target, wave_size) for opcode in chosen]
    prologue = isa.assemble(PROLOGUE, arch=arch, wave_size=wave_size).kernel().program.instructions
    start, end = b"".join(each.code for each in prologue), bytes.fromhex("0000b0bf")
    while outcomes["instructions"] < instructions:
        body = b"".join(with_other_registers(generator, each) for each in generator.choices(pool, k=STREAM))
        kernel = isa.load(start + body + end, arch=arch, wave_size=wave_size).kernel()
        fill(guarded_buffer(), generator)
        options = LaunchOptions(block=generator.choice([1, 32, 64, 100]), max_instructions=2000)
        with DeviceState.for_kernel(kernel).launching(kernel, [guarded_buffer()], options) as launch:
            outcomes += (run or count_outcomes)(launch, len(prologue))
    return outcomes


def count_outcomes(launch, first_random):
    executor, faults = run_past_faults(launch)
    return Counter(instructions=int(np.count_nonzero(executor.hits[first_random:-1])), faults=faults)


def compare_fused(launch, first_random):
    """A run with every stretch fused must leave all that a run of handlers alone does."""

    def state():
        fork = launch.fork()
        executor, faults = run_past_faults(fork)
        waves, memory = executor.machine.waves, fork.space.view(buffer_address(), BUFFER_BYTES)
        arrays = executor.machine.vgprs, executor.machine.lds, executor.hits, memory
        arrays += tuple(waves[name] for name in ("sgprs", "active", "pc", "previous_pc", "executed"))
        return executor, faults, [array.tobytes() for array in arrays]

    (executor, *plain), fuser = state(), fusing.fuser_of(launch.dispatch.kernel)
    assert fuser.count == 0
    with patch.object(fusing, "HOT", 1e-9), patch.object(fusing.Fuser, "credit", 1 << 60):
        fuser.look(executor.machine.ops, executor.hits, executor.machine.start.mode)
    assert state()[1:] == tuple(plain), "\n".join(map(str, launch.dispatch.kernel.program.instructions))
    return Counter(instructions=int(np.count_nonzero(executor.hits[first_random:-1])), stretches=fuser.count)


def run_past_faults(launch):
    """After each fault the wave is put further on, or few instructions would get their turn."""
    (executor,), kernel = untimed_executors(launch, threads=1), launch.dispatch.kernel
    waves, last, faults = executor.machine.waves[0], len(kernel.program.instructions) - 1, 0
    resumed = np.zeros(len(waves), int)
    while executor.executed <= executor.limit and resumed.max() <= last:
        try:
            run_untimed([executor])
            break
        except emu.GuestFault:
            wave, faults = executor.machine.control["wave"][0], faults + 1
            furthest = max(resumed[wave], waves["previous_pc"][wave], waves["pc"][wave] % (last + 1))
            waves["pc"][wave] = resumed[wave] = furthest + 1
    return executor, faults
