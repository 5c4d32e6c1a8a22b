"""Assembly text to a linked code object."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import pairwise

from _rdnasim.errors import InputError, located
from isa.instruction import VCC_LO, VGPR0
from isa.objects import elf
from isa.objects.bare import UNNAMED, bare_descriptor, with_compiled_ids
from isa.objects.line_table import debug_sections
from isa.objects.writer import FIRST_ADDRESS, code_object_file
from isa.options import Options
from isa.syntax import directives
from isa.syntax.encoder import encode
from isa.syntax.expressions import Address, Scope, as_integer, resolve
from isa.syntax.pasted import BRANCH_LABEL
from isa.syntax.program import MAX_SECTION_BYTES, Program
from isa.syntax.renumbering import Assembled
from isa.syntax.source import Source
from isa.syntax.tokens import END, AssemblyError, Tokens
from isa.targets import DEFAULT_TARGET, target_for

_TARGET = re.compile(r'\s*\.amdgcn_target\s+"[^"]*?--([\w-]+)', re.IGNORECASE)
_WAVE_SIZE = re.compile(r"\s*\.amdhsa_wavefront_size32\s+([01])\s*$", re.IGNORECASE)
_NEXT_FREE = _NEXT_VGPR, _NEXT_SGPR = ".amdgcn.next_free_vgpr", ".amdgcn.next_free_sgpr"
_S_ENDPGM = bytes.fromhex("0000b0bf")
_FLAGS = {".text": elf.ALLOC | elf.EXECUTE, ".rodata": elf.ALLOC}


def with_stated_options(source: Source, options: Options) -> Options:
    """The target and the wave size are needed for the first instruction, wherever the text states them."""
    name = next((match[1] for match in map(_TARGET.match, source.statements) if match), None)
    with located(source.origin):
        arch = target_for(0, name, options.target).name if name else options.arch
    sizes = (32 if match[1] == "1" else 64 for match in map(_WAVE_SIZE.match, source.statements) if match)
    listed = source.listing.wave_size if source.listing else None
    return replace(options, arch=arch, wave_size=options.wave_size or next(sizes, listed))


def assemble_source(source: Source, options: Options) -> bytes:
    try:
        return _assemble(source, options)
    except InputError as error:
        if options.target is None and _is_rdna4(source, options):
            raise InputError(f"{error}\nthis is RDNA4 code that names no target, so give --arch gfx1201") from None
        raise


def _is_rdna4(source: Source, options: Options) -> bool:
    with suppress(InputError), warnings.catch_warnings(action="ignore"):
        return bool(_assemble(source, replace(options, arch="gfx1201")))
    return False


def _assemble(source: Source, options: Options) -> bytes:
    target = options.target or DEFAULT_TARGET
    program = Program(target, options.wave_size or 32, options.wgp_mode)
    program.scope.symbols |= dict.fromkeys(_NEXT_FREE, 0) | {".amdgcn.gfx_generation_number": target.generation}
    _read(source, program)
    if program.block:
        raise source.error(program.block.line, 1, "this .amdhsa_kernel has no .end_amdhsa_kernel")
    if not program.text.data:
        raise InputError(f"{source.origin}: there are no instructions in it")
    bare_kernels = {} if program.kernels else {name: program.add_kernel(name) for name in _entries(program, source)}
    _link(program, source)
    if bare_kernels:
        with located(source.origin):
            descriptor = bare_descriptor(bytes(program.text.data), target, options)
        for name, place in bare_kernels.items():
            entry = program.scope.symbols[name]
            assert isinstance(entry, Address)
            code = bytes(program.text.data[entry.offset :])
            own = with_compiled_ids(descriptor, code, target) if source.listing else descriptor
            program.write_descriptor(name, place, own)
    return _file(program, source)


def _read(source: Source, program: Program) -> None:
    text, scope = program.text, program.scope
    for line, statement in enumerate(source.statements, start=1):
        if not statement or statement.isspace():
            continue
        start = len(text.data)
        known = program.renumbering.find(statement)
        if known and scope.segment is text and not program.block and start < MAX_SECTION_BYTES - len(known.code):
            text.data += known.code
            _count_registers(known, scope)
        elif statement.strip().lower() == ".end":
            break
        else:
            program.line = line
            with _reporting(source, line):
                _statement_or_encoding(statement, program, source)
        if len(text.data) > start:
            program.lines.append((start, line))


@contextmanager
def _reporting(source: Source, line: int) -> Iterator[None]:
    try:
        yield
    except AssemblyError as error:
        raise source.error(line, error.column, str(error)) from None
    except RecursionError:
        raise source.error(line, 1, "this is nested too deeply, or defined in terms of itself") from None


def _statement_or_encoding(statement: str, program: Program, source: Source) -> None:
    try:
        _statement(statement, program)
    except AssemblyError as error:
        if not source.listing or program.line not in source.listing.encodings:
            raise
        warnings.warn(f"{source.origin}:{program.line}: {error}, so the bytes in its comment are used", stacklevel=1)
        _statement(source.listing.encodings[program.line], program)


def _statement(statement: str, program: Program) -> None:
    tokens = Tokens(statement)
    while tokens.peek() == ":":
        directives.label(tokens, program)
    if tokens.next == END:
        return
    if program.block or tokens.peek() == "=" or tokens.next.startswith("."):
        directives.directive(tokens, program)
        return
    column, has_label, lookups = tokens.column, tokens.position > 0, program.scope.lookups
    if program.scope.segment is not program.text:
        raise AssemblyError("instructions belong in the .text section", column)
    encoded = encode(tokens, program.scope, program.target, program.wave_size)
    instruction = encoded.instruction
    for fixup in encoded.fixups:
        program.patch_later(
            Address(program.text, len(program.text.data) + fixup.offset), fixup.size, fixup.value, column
        )
    program.emit(instruction.code, column)
    used = instruction.reads | instruction.writes
    sgprs = max([code + 1 for code in used if code < VCC_LO], default=0)
    assembled = Assembled(instruction.code, max(max(used, default=0) + 1 - VGPR0, 0), sgprs)
    _count_registers(assembled, program.scope)
    if not has_label and not encoded.fixups and program.scope.lookups == lookups:
        program.renumbering.remember(statement, encoded, assembled)


def _count_registers(assembled: Assembled, scope: Scope) -> None:
    symbols = scope.symbols
    vgprs, sgprs = symbols[_NEXT_VGPR], symbols[_NEXT_SGPR]
    if isinstance(vgprs, int) and assembled.vgprs > vgprs:
        symbols[_NEXT_VGPR] = assembled.vgprs
    if isinstance(sgprs, int) and assembled.sgprs > sgprs:
        symbols[_NEXT_SGPR] = assembled.sgprs


def _entries(program: Program, source: Source) -> list[str]:
    """The labels at which code without descriptors is entered: its start, or each kernel of a pasted listing."""
    labels: dict[int, str] = {}
    for name in program.labels:
        place = program.scope.symbols[name]
        if isinstance(place, Address) and place.segment is program.text and not name.startswith(".L"):
            labels.setdefault(place.offset, name)
    if source.listing:
        warnings.warn(
            f"{source.origin}: a listing has no kernel descriptor and no data, so where its arguments and workgroup "
            "ids arrive is a guess; prefer the code object",
            stacklevel=2,
        )
        starts = [
            offset
            for offset, name in labels.items()
            if offset % program.text.alignment == 0 and not BRANCH_LABEL.fullmatch(name)
        ]
        bodies = {start: program.text.data[start:stop] for start, stop in pairwise((*starts, len(program.text.data)))}
        if kernels := [labels[start] for start, body in bodies.items() if _S_ENDPGM in body]:
            return kernels
    if 0 not in labels:
        labels[0] = f"{UNNAMED}.start" if UNNAMED in program.scope.symbols else UNNAMED
        program.scope.symbols[labels[0]], program.labels[labels[0]] = Address(program.text, 0), 1
    return [labels[0]]


def _link(program: Program, source: Source) -> None:
    address = FIRST_ADDRESS
    for segment in program.segments:
        segment.address = elf.align(address, segment.alignment)
        address = segment.address + len(segment.data)
    for line, patch in program.patches:
        with _reporting(source, line):
            patch()
    for name, slot in program.scope.slots.items():
        place = program.scope.symbols.get(name)
        if not isinstance(place, Address):
            raise InputError(f"{source.origin}: the code uses `{name}`, which it does not define")
        program.pointers[Address(program.scope.offset_table, slot).absolute] = place.absolute


def _file(program: Program, source: Source) -> bytes:
    segments = [segment for segment in program.segments if segment.data]
    sections = []
    for segment in segments:
        flags, address = _FLAGS.get(segment.name, elf.ALLOC | elf.WRITE), Address(segment, 0).absolute
        content = len(segment.data), bytes(segment.data)
        sections.append(elf.Section(segment.name, elf.PROGBITS, flags, address, *content, alignment=segment.alignment))
    symbols = []
    for name, line in program.labels.items():
        with _reporting(source, line):
            place, size = resolve(program.scope.symbols[name]), resolve(program.sizes.get(name, 0))
            if (
                isinstance(place, Address)
                and place.segment in segments
                and (place.segment is program.text or not name.startswith(".L"))
            ):
                kind = program.types.get(name, elf.NO_TYPE), name in program.globals
                size = as_integer(size, 1, range(1 << 32))
                symbols.append(elf.Symbol(name, *kind, segments.index(place.segment) + 1, place.absolute, size))
    metadata = b""
    if source.metadata:
        from isa.syntax.yaml_metadata import packed_metadata  # PyYAML is slow to import

        metadata = packed_metadata(source)
    code = range(sections[0].address, sections[0].address + sections[0].size)
    debug = debug_sections(program.lines, code, source.name, "\n".join(source.lines))
    return code_object_file(
        program.target,
        sections,
        symbols,
        pointers=program.pointers,
        metadata=metadata,
        version=program.version,
        unloaded=debug,
    )
