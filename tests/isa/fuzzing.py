"""What must hold for any input, and inputs to start from. `fuzz/code.py` drives these with coverage."""

import random
import warnings
from contextlib import suppress
from dataclasses import replace

import isa
from _rdnasim.files import decode_text, normalized
from isa.analysis.flow import control_flow, loops
from isa.analysis.lines import source_lines
from isa.analysis.liveness import live_vgprs
from isa.decoder import decode, opcodes
from isa.options import Options
from isa.syntax.assembler import assemble_source, with_stated_options
from isa.syntax.listing import portable_text
from isa.syntax.macros import clang_dialect
from isa.syntax.source import Source
from isa.targets import TARGETS
from tests.isa import containers, llvm
from tests.isa.programs import HAND_WRITTEN, LISTING, OPENCL, RADV, RGA
from tests.isa.samples import random_instruction

_MACHINES = [(TARGETS[arch], size) for arch in ("gfx1100", "gfx1150", "gfx1200") for size in (32, 64)]


def _machine_code(data):
    target, wave_size = _MACHINES[data[0] % len(_MACHINES) if data else 0]
    instructions = decode(data[1:], target, wave_size)
    assert b"".join(each.code for each in instructions) == data[1:]
    for each in instructions:
        assert all(0 <= register < 512 for register in each.reads | each.writes)
        assert portable_text(each.code, target, wave_size)[0]


def _assembly(data):
    """Without clang, which is not ours to test. What assembles must load."""
    source = Source.parse(normalized(decode_text(data) or ""), "fuzz.s")
    if not clang_dialect(source):
        _explore(isa.load(assemble_source(source, with_stated_options(source, Options()))))


def _binary(data):
    loaded = isa.load(data, arch="gfx1100" if data.startswith(bytes(4)) else None)
    for kernel in map(loaded.kernel, loaded.kernel_names[:2]):
        assert all(0 <= place <= len(kernel.image) - 8 for place in kernel.pointers)
        assert kernel.entry_address in (part.start for part in kernel.code_ranges)
        source_lines(replace(kernel, code_ranges=(range(kernel.entry_address, kernel.entry_address + 4),)))


def _explore(loaded):
    kernel = loaded.kernel(loaded.kernel_names[0])
    if sum(map(len, kernel.code_ranges)) < 256:
        program = kernel.program
        assert program.instructions[program.entry].address == kernel.entry_address
        assert len(live_vgprs(program)) == len(program.instructions)
        loops(control_flow(program))
        loaded.disassemble(labels=True)


CHECKS = {"code": _machine_code, "assembly": _assembly, "elf": _binary, "bundle": _binary}


def check(kind, data):
    with warnings.catch_warnings(action="ignore", category=UserWarning), suppress(isa.InputError):
        CHECKS[kind](data)


def seeds(kind):
    small, rng = isa.assemble(HAND_WRITTEN), random.Random(kind)
    if kind == "bundle":
        plain = containers.bundle({"gfx1100": isa.assemble("s_endpgm").file, "gfx90a": b"other"})
        return [plain, plain * 2, *(containers.compressed(plain, *packing) for packing in ((1, 0), (2, 0), (3, 1)))]
    if kind == "elf":
        unlinked = llvm.clang(OPENCL, "-O2", "-gline-tables-only", language="cl")
        bare = containers.packed_by_tinygrad(llvm.section(small.file), small.kernel().descriptor.to_bytes())
        return [small.file, unlinked, llvm.link(unlinked), bare, llvm.clang("s_endpgm\n")]
    samples = [
        (number, random_instruction(opcode, *machine, rng))
        for number, machine in enumerate(_MACHINES)
        for opcode in rng.sample(opcodes(machine[0]), 60)
    ]
    if kind == "code":
        return [bytes([number]) + instruction.code for number, instruction in samples]
    lines = [f'.amdgcn_target "amdgcn-amd-amdhsa--{each.target.name}"\n{each}' for _, each in samples]
    compiled = llvm.clang(OPENCL, "-O2", "-S", language="cl").decode()
    return [text.encode() for text in (HAND_WRITTEN, LISTING, compiled, RADV, RGA, *lines)]
