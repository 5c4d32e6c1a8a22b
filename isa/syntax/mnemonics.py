"""From a mnemonic to the opcodes, and the lists of operands, that it may stand for."""

import difflib
from functools import cache, lru_cache

from isa import encodings as layout
from isa.addressing import IMAGE_ADDRESSES
from isa.instruction import Opcode, OperandSpec
from isa.opcodes import OpcodeTable, opcode_table
from isa.syntax.tokens import AssemblyError, Tokens
from isa.targets import TARGETS, Target


def opcode_forms(tokens: Tokens, target: Target) -> tuple[list[Opcode], bool]:
    """The opcodes, the shortest encoding first, and whether the mnemonic asks for DPP."""
    column, word = tokens.column, tokens.word
    if not word.isidentifier() or not tokens.next.isascii():
        raise tokens.unexpected("an instruction, a directive or a label")
    tokens.take()
    table, (name, suffix, dpp) = opcode_table(target), _parts(word)
    if forms := _forms(word, table, target.generation):
        return forms, bool(dpp)
    if name in table.names:
        hint = "" if suffix else f"; its long form is {name}_e64_dpp"
        raise AssemblyError(f"{name} has no {suffix or dpp} form{hint}", column)
    if others := [other.name for other in TARGETS.values() if name in opcode_table(other).names]:
        raise AssemblyError(f"{target.name} has no {name}; {others[0]} has (see --arch)", column)
    close = difflib.get_close_matches(name[:80], table.names, n=1, cutoff=0.8)
    raise AssemblyError(f"unknown instruction `{name:.80}`" + "".join(f"; did you mean {n}?" for n in close), column)


@lru_cache(maxsize=4096)
def _parts(word: str) -> tuple[str, str, str]:
    """The name, `_e32` or `_e64`, and `_dpp`."""
    sized = word.removesuffix("_dpp")
    name = sized[:-4] if sized.endswith(("_e32", "_e64")) else sized
    return name, sized[len(name) :], word[len(sized) :]


@lru_cache(maxsize=4096)
def _forms(word: str, table: OpcodeTable, generation: int) -> list[Opcode]:
    name, suffix, dpp = _parts(word)
    sizes = {"_e32": (4,), "_e64": (8,), "": (4,) if dpp else (4, 8, 12)}[suffix]
    known = layout.encodings(generation)
    forms = [opcode for opcode in table.named(table.aliases.get(name, name)) if known[opcode.encoding].size in sizes]
    return sorted(forms, key=lambda opcode: known[opcode.encoding].size)


@cache
def spellings(opcode: Opcode) -> list[list[OperandSpec]]:
    """The operands that the text may list: an implied VCC, and the result of an atomic, can be left out."""
    shown = [spec for spec in opcode.operands if "hidden" not in spec.marks and spec.role not in IMAGE_ADDRESSES[1:]]
    fewer = [spec for spec in shown if spec.kind != "vcc" and "returned" not in spec.marks]
    return [fewer, shown] if len(fewer) < len(shown) else [shown]
