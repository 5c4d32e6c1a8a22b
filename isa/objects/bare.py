"""Code that comes without a kernel descriptor, and the one that it is given."""

from dataclasses import replace

from isa.decoder import decode, instructions_in
from isa.instruction import VGPR0
from isa.kernel import Descriptor, check_code_size
from isa.objects import elf
from isa.objects.descriptors import descriptor_from
from isa.objects.elf import Section, Symbol
from isa.objects.writer import FIRST_ADDRESS, code_object_file
from isa.options import Options
from isa.sources import VGPR_COUNT
from isa.targets import MAX_LDS_BYTES, Target

UNNAMED = "kernel"
SCRATCH_BYTES = 1 << 10  # per lane
_FIRST_ID, _PADDED_IDS = 2, range(13, 16)  # SGPRs


def made_up_descriptor(
    target: Target, wave_size: int, wgp_mode: bool, vgprs: int, lds_bytes: int, scratch_bytes: int
) -> Descriptor:
    """The argument pointer in s[0:1], all workgroup and thread ids, and the float mode of compiled kernels."""
    values = {
        "group_segment_fixed_size": lds_bytes,
        "private_segment_fixed_size": scratch_bytes,
        "enable_private_segment": int(scratch_bytes > 0),
        "user_sgpr_kernarg_segment_ptr": 1,
        "system_sgpr_workgroup_id_y": 1,
        "system_sgpr_workgroup_id_z": 1,
        "system_vgpr_workitem_id": 2,
        "float_denorm_mode_32": 3,
        "wavefront_size32": int(wave_size == 32),
        "workgroup_processor_mode": int(wgp_mode),
    }
    return descriptor_from(target, values, vgprs)


def bare_descriptor(code: bytes, target: Target, options: Options) -> Descriptor:
    """Gives the code the VGPRs that it writes, and LDS and scratch if it could reach them."""
    check_code_size(len(code))
    wave_size, vgprs, lds_bytes, scratch_bytes = options.wave_size or 32, 1, 0, 0
    for instruction in instructions_in(code, target, wave_size):
        opcode, written = instruction.opcode, max(instruction.writes, default=0) - VGPR0 + 1
        vgprs = max(vgprs, VGPR_COUNT if "relative" in opcode.traits and written > 0 else written)
        if opcode.encoding in ("DS", "FLAT") and opcode.traits & {"load", "store", "atomic", "reads_m0"}:
            lds_bytes = MAX_LDS_BYTES
        if opcode.encoding in ("SCRATCH", "FLAT"):
            scratch_bytes = SCRATCH_BYTES
    lds_bytes = lds_bytes if options.lds_bytes is None else options.lds_bytes
    return made_up_descriptor(target, wave_size, bool(options.wgp_mode), vgprs, lds_bytes, scratch_bytes)


def with_compiled_ids(descriptor: Descriptor, code: bytes, target: Target) -> Descriptor:
    """For gfx1100 and gfx1102 in wave32, LLVM pads the user SGPRs so that the last workgroup id is in s15.

    Code gets its ids so if it reads s15 before writing it, unless it first reads s2, where they would otherwise start.
    """
    given: list[int] = []
    written: set[int] = set()
    for instruction in decode(code, target, descriptor.wave_size):
        given += sorted(instruction.reads - written & {_FIRST_ID, *_PADDED_IDS})
        written |= instruction.writes
        if instruction.opcode.name == "s_endpgm":
            break
    if target.generation != 11 or _PADDED_IDS[-1] not in given or given[0] == _FIRST_ID:
        return descriptor
    first = min(set(given) - {_FIRST_ID})
    axes = (1 << _PADDED_IDS.stop - first) - 1
    return replace(descriptor, rsrc2=descriptor.rsrc2 & ~(31 << 1 | 7 << 7) | first << 1 | axes << 7)


def wrap_machine_code(code: bytes, target: Target, options: Options, described: elf.Elf | None = None) -> bytes:
    """A code object whose one kernel is `code`. It takes the labels and lines of a linked file that has only that."""
    return wrap_kernel(code, target, UNNAMED, bare_descriptor(code, target, options), described)


def wrap_kernel(
    code: bytes, target: Target, name: str, descriptor: Descriptor, described: elf.Elf | None = None
) -> bytes:
    text = Section(".text", elf.PROGBITS, elf.ALLOC | elf.EXECUTE, FIRST_ADDRESS, len(code), code, alignment=256)
    address = elf.align(text.address + text.size, Descriptor.SIZE)
    data = replace(descriptor, entry_offset=text.address - address).to_bytes()
    rodata = Section(".rodata", elf.PROGBITS, elf.ALLOC, address, len(data), data, alignment=64)
    symbols = [
        Symbol(name, elf.FUNCTION, True, 1, text.address, text.size),
        Symbol(f"{name}.kd", elf.OBJECT, True, 2, address, Descriptor.SIZE),
    ]
    if described is None:
        return code_object_file(target, [text, rodata], symbols)
    labels = (each for each in described.symbols() if each.section == 1 and each.name not in (UNNAMED, f"{UNNAMED}.kd"))
    symbols += [label._replace(type=elf.NO_TYPE) for label in labels]
    debug = {part.name: bytes(part.data) for part in described.sections if part.name.startswith(".debug_")}
    return code_object_file(target, [text, rodata], symbols, unloaded=debug)
