"""From a mnemonic to the opcodes, and the lists of operands, that it may stand for."""

import difflib
import re
from collections.abc import Iterator

from isa import encodings as layout
from isa.addressing import IMAGE_ADDRESSES
from isa.instruction import Opcode, OperandSpec
from isa.opcodes import opcode_table
from isa.syntax.tokens import AssemblyError, Tokens
from isa.targets import TARGETS, Target

_MNEMONIC = re.compile(r"(.*?)(_e32|_e64)?(_dpp)?")


def opcode_forms(tokens: Tokens, target: Target) -> tuple[list[Opcode], bool]:
    """The opcodes, the shortest encoding first, and whether the mnemonic asks for DPP."""
    column, match = tokens.column, _MNEMONIC.fullmatch(tokens.word)
    if not match or not tokens.next.isidentifier() or not tokens.next.isascii():
        raise tokens.unexpected("an instruction, a directive or a label")
    tokens.take()
    table, name = opcode_table(target), match[1]
    sizes = {"_e32": (4,), "_e64": (8,), None: (4,) if match[3] else (4, 8, 12)}[match[2]]
    known = layout.encodings(target.generation)
    forms = [opcode for opcode in table.named(table.aliases.get(name, name)) if known[opcode.encoding].size in sizes]
    if forms:
        return sorted(forms, key=lambda opcode: known[opcode.encoding].size), bool(match[3])
    if name in table.names:
        hint = "" if match[2] else f"; its long form is {name}_e64_dpp"
        raise AssemblyError(f"{name} has no {match[2] or match[3]} form{hint}", column)
    if others := [other.name for other in TARGETS.values() if name in opcode_table(other).names]:
        raise AssemblyError(f"{target.name} has no {name}; {others[0]} has (see --arch)", column)
    close = difflib.get_close_matches(name[:80], table.names, n=1, cutoff=0.8)
    raise AssemblyError(f"unknown instruction `{name:.80}`" + "".join(f"; did you mean {n}?" for n in close), column)


def spellings(opcode: Opcode) -> Iterator[list[OperandSpec]]:
    """The operands that the text may list: an implied VCC, and the result of an atomic, can be left out."""
    shown = [spec for spec in opcode.operands if "hidden" not in spec.marks and spec.role not in IMAGE_ADDRESSES[1:]]
    fewer = [spec for spec in shown if spec.kind != "vcc" and "returned" not in spec.marks]
    if len(fewer) < len(shown):
        yield fewer
    yield shown
