"""Labels, assignments and directives."""

import re
import struct
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

from isa.objects import elf
from isa.syntax import kernel_block
from isa.syntax.expressions import Address, Segment, expression, integer, resolve
from isa.syntax.program import MAX_SECTION_BYTES, Program, integer_bytes
from isa.syntax.tokens import END, AssemblyError, Tokens

_S_NOP = bytes.fromhex("000080bf")
_SECTION_FLAGS = {"alloc": "a", "write": "w", "execinstr": "x"}
_COUNTS = range(MAX_SECTION_BYTES + 1)
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|(.))")
_ESCAPED = {b"n": b"\n", b"t": b"\t", b"r": b"\r", b"b": b"\b", b"f": b"\f"}
# They say nothing that a loaded code object keeps. The assembler reads `.amdgcn_target` before all else.
_IGNORED = frozenset(
    [
        ".amdgcn_target",
        ".ident",
        ".file",
        ".loc",
        ".addrsig",
        ".addrsig_sym",
        ".protected",
        ".hidden",
        ".internal",
        ".local",
        ".extern",
        ".cfi_sections",
        ".cfi_startproc",
        ".cfi_endproc",
        ".cfi_escape",
        ".cfi_undefined",
        ".cfi_offset",
        ".cfi_register",
        ".cfi_def_cfa",
    ]
)


def label(tokens: Tokens, program: Program) -> None:
    column = tokens.column
    if tokens.next.isdecimal():
        program.scope.define_local_label(tokens.take())
    else:
        name = tokens.name()
        if name in program.scope.symbols:
            earlier = f", in line {program.labels[name]}" if name in program.labels else ""
            raise AssemblyError(f"`{name:.60}` is defined already{earlier}", column)
        program.scope.symbols[name], program.labels[name] = program.scope.here, program.line
    tokens.expect(":")


def directive(tokens: Tokens, program: Program) -> None:
    word = tokens.word
    if program.block:
        kernel_block.statement(tokens, program, program.block)
    elif tokens.peek() == "=":
        _assign(tokens, program)
    elif word in _IGNORED or (program.scope.segment is program.dropped and word not in _IN_ANY_SECTION):
        return
    elif handler := _IN_ANY_SECTION.get(word) or _DATA.get(word):
        tokens.take()
        handler(tokens, program)
    else:
        raise AssemblyError(f"unknown directive `{word:.60}`", tokens.column)
    tokens.expect_end()


def _assign(tokens: Tokens, program: Program) -> None:
    column, name = tokens.column, tokens.name()
    if name in program.labels:
        raise AssemblyError(f"`{name:.60}` is a label, so it cannot be set", column)
    if not tokens.skip("="):
        tokens.expect(",")
    is_count = name.startswith(".amdgcn.next_free_")  # which each instruction raises
    program.scope.symbols[name] = (integer if is_count else expression)(tokens, program.scope)


def _each(tokens: Tokens) -> Iterator[int]:
    """The column of each item of a list."""
    yield tokens.column
    while tokens.skip(","):
        yield tokens.column


def _rest(tokens: Tokens) -> list[str]:
    return list(iter(tokens.take, END))


def _section(tokens: Tokens, program: Program, name: str | None = None) -> None:
    name = name or tokens.name()
    words = _rest(tokens)
    named = "".join(_SECTION_FLAGS.get(word, "") for mark, word in pairwise(words) if mark == "#")
    quoted = [word for word in words if word.startswith('"')]
    usual = {".text": "ax", ".rodata": "a", ".data": "aw", ".bss": "aw"}
    flags = quoted[0] if quoted else named + usual.get("." + name[1:].partition(".")[0], "")
    loaded = program.text if "x" in flags else program.data if "w" in flags else program.rodata
    program.scope.segment = loaded if "a" in flags else program.dropped


def _push_section(tokens: Tokens, program: Program) -> None:
    program.section_stack.append(program.scope.segment)
    _section(tokens, program)


def _pop_section(tokens: Tokens, program: Program) -> None:
    if not program.section_stack:
        raise AssemblyError(".popsection has no .pushsection", 1)
    program.scope.segment = program.section_stack.pop()


def _global(tokens: Tokens, program: Program) -> None:
    program.globals.update(tokens.name() for _ in _each(tokens))


def _type(tokens: Tokens, program: Program) -> None:
    name = tokens.name()
    program.types.setdefault(name, elf.FUNCTION if "func" in "".join(_rest(tokens)).lower() else elf.OBJECT)


def _size(tokens: Tokens, program: Program) -> None:
    name = tokens.name()
    tokens.expect(",")
    program.sizes[name] = expression(tokens, program.scope)


def _version(tokens: Tokens, program: Program) -> None:
    program.version = integer(tokens, program.scope, range(4, 7))


def _integers(tokens: Tokens, program: Program, size: int) -> None:
    for column in _each(tokens):
        value = expression(tokens, program.scope)
        if callable(value) or isinstance(value, Address):
            program.patch_later(program.scope.here, size, partial(resolve, value), column)
            value = 0
        program.emit(integer_bytes(value, size, column), column)


def _floats(tokens: Tokens, program: Program, layout: str) -> None:
    for column in _each(tokens):
        try:
            program.emit(struct.pack(layout, expression(tokens, program.scope)), column)
        except (OverflowError, struct.error):
            raise AssemblyError("expected a number that fits a float of this size", column) from None


def _strings(tokens: Tokens, program: Program, ending: bytes) -> None:
    def unescaped(match: re.Match[bytes]) -> bytes:
        octal, hexadecimal, other = match.groups()
        return _ESCAPED.get(other, other) or bytes([int(octal, 8) % 256 if octal else int(hexadecimal, 16)])

    for column in _each(tokens):
        program.emit(_ESCAPE.sub(unescaped, tokens.string().encode(errors="replace")) + ending, column)


def _filler(tokens: Tokens, program: Program, size: int = 1) -> bytes | None:
    """An optional `, value`."""
    if not tokens.skip(",") or tokens.next == ",":
        return None
    return integer_bytes(expression(tokens, program.scope), size, tokens.column)


def _space(tokens: Tokens, program: Program) -> None:
    column, count = tokens.column, integer(tokens, program.scope, _COUNTS)
    program.emit(_filler(tokens, program) or b"\0", column, count)


def _origin(tokens: Tokens, program: Program) -> None:
    column, here = tokens.column, program.scope.here.offset
    offset = integer(tokens, program.scope, range(here, MAX_SECTION_BYTES + 1))
    program.emit(_filler(tokens, program) or b"\0", column, offset - here)


def _fill(tokens: Tokens, program: Program) -> None:
    column, count = tokens.column, integer(tokens, program.scope, _COUNTS)
    size = integer(tokens, program.scope, range(1, 9)) if tokens.skip(",") else 1
    program.emit(_filler(tokens, program, size) or bytes(size), column, count)


def _alignment(tokens: Tokens, program: Program, *, as_power: bool) -> int:
    column = tokens.column
    alignment = 1 << integer(tokens, program.scope, range(17)) if as_power else integer(tokens, program.scope)
    if not 0 < alignment <= 1 << 16 or alignment.bit_count() != 1:
        raise AssemblyError("an alignment is a power of two, up to 65536", column)
    return alignment


def _gap(segment: Segment, alignment: int) -> int:
    segment.alignment = max(segment.alignment, alignment)
    return -len(segment.data) % alignment


def _align(tokens: Tokens, program: Program, *, as_power: bool, size: int = 1) -> None:
    column, segment = tokens.column, program.scope.segment
    gap = _gap(segment, _alignment(tokens, program, as_power=as_power))
    filler = _filler(tokens, program, size) or b"\0"
    if segment is program.text and filler == b"\0":
        filler = _S_NOP
    if not tokens.skip(",") or gap <= integer(tokens, program.scope):
        program.emit(bytes(gap % len(filler)) + filler * (gap // len(filler)), column)


def _common(tokens: Tokens, program: Program) -> None:
    """`.comm name, size, alignment`: a variable that starts as zeros."""
    column, name, current = tokens.column, tokens.name(), program.scope.segment
    tokens.expect(",")
    size = integer(tokens, program.scope, _COUNTS)
    alignment = _alignment(tokens, program, as_power=False) if tokens.skip(",") else 8
    program.scope.segment = program.data
    program.emit(b"\0", column, _gap(program.data, alignment))
    program.scope.symbols[name], program.labels[name] = program.scope.here, program.line
    program.emit(b"\0", column, size)
    program.scope.segment = current


_Handler = Callable[[Tokens, Program], None]
_IN_ANY_SECTION: dict[str, _Handler] = {
    **{name: partial(_section, name=name) for name in (".text", ".rodata", ".data", ".bss")},
    ".section": _section,
    ".pushsection": _push_section,
    ".popsection": _pop_section,
    **dict.fromkeys((".set", ".equ", ".equiv"), _assign),
    **dict.fromkeys((".globl", ".global", ".weak"), _global),
    **dict.fromkeys((".comm", ".lcomm"), _common),
    ".type": _type,
    ".size": _size,
    ".amdhsa_code_object_version": _version,
    ".amdhsa_kernel": kernel_block.begin,
}
_DATA: dict[str, _Handler] = {
    ".byte": partial(_integers, size=1),
    **dict.fromkeys((".short", ".2byte"), partial(_integers, size=2)),
    **dict.fromkeys((".long", ".int", ".4byte"), partial(_integers, size=4)),
    **dict.fromkeys((".quad", ".8byte"), partial(_integers, size=8)),
    **dict.fromkeys((".float", ".single"), partial(_floats, layout="<f")),
    ".double": partial(_floats, layout="<d"),
    ".ascii": partial(_strings, ending=b""),
    **dict.fromkeys((".asciz", ".string"), partial(_strings, ending=b"\0")),
    **dict.fromkeys((".zero", ".space", ".skip"), _space),
    ".org": _origin,
    ".fill": _fill,
    **dict.fromkeys((".align", ".balign"), partial(_align, as_power=False)),
    ".p2align": partial(_align, as_power=True),
    ".p2alignl": partial(_align, as_power=True, size=4),
}
