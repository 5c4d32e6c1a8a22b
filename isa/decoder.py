"""Machine code to instructions.

What takes thought is worked out once: for an opcode, then for its *shape*, which is the opcode with its modifiers but
without offsets, and then for each value of each operand's field. An instruction is put together from those.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache, reduce
from operator import or_
from typing import NamedTuple

from _rdnasim.garbage import no_collection
from isa import encodings as layout
from isa.addressing import operand_sizes
from isa.encodings import Encoding, Field
from isa.instruction import EXECZ, LITERAL, M0, NULL, OFFSETS, SCC, UNKNOWN, VCCZ, Instruction, Opcode
from isa.opcodes import generation_table, opcode_table, opcodes
from isa.slots import NEEDS_LITERAL, NOTHING, IllegalError, Slot, Use, mask_registers, slot_for
from isa.sources import ACCEPTED, IMPLIED
from isa.targets import Target

__all__ = ["decode", "decode_one", "instructions_in", "opcodes"]

_MAX_BYTES = 12
_MAX_SHAPES = 4096  # that are kept
_LEADING = 23  # the nine bits from here leave few encodings to choose from
_DPP_MARKERS = layout.DPP8, layout.DPP8_FI, layout.DPP16
_SELECTORS = "op_sel", "op_sel_hi"


def decode(code: bytes, target: Target, wave_size: int = 32, address: int = 0) -> list[Instruction]:
    """All of `code`, which starts at `address`. A word that starts no instruction has the opcode `UNKNOWN`."""
    with no_collection():
        return list(instructions_in(code, target, wave_size, address))


def instructions_in(code: bytes, target: Target, wave_size: int = 32, address: int = 0) -> Iterator[Instruction]:
    read, offset = _decoder(target, wave_size).instruction, 0
    while offset < len(code):
        instruction = read(code[offset : offset + _MAX_BYTES], address + offset)
        yield instruction
        offset += instruction.size


def decode_one(code: bytes, target: Target, wave_size: int = 32, address: int = 0) -> Instruction:
    """The instruction with which `code` starts."""
    return _decoder(target, wave_size).instruction(code[:_MAX_BYTES], address)


def _text(instruction: Instruction) -> str:
    from isa.syntax.printer import instruction_text  # most runs never print

    return instruction_text(instruction)


@dataclass(frozen=True, slots=True, eq=False)
class _Found:
    """An opcode, and where the bits lie that make its shape."""

    opcode: Opcode
    encoding: Encoding
    fields: Mapping[str, Field]
    is_later: bool  # it is of a later chip
    shape_mask: int
    dpp_mask: int  # the bits that may announce a DPP word...
    dpp_markers: frozenset[int]  # ...and the values that do
    second: "_Found | None"  # of a VOPD


class _Decoder:
    def __init__(self, target: Target, wave_size: int) -> None:
        self._target, self._wave_size = target, wave_size
        self._opcode_masks = _opcode_masks(target.generation)
        self._found = lru_cache(1 << 14)(self._find)
        self._shape = lru_cache(_MAX_SHAPES)(self._new_shape)

    def instruction(self, code: bytes, address: int) -> Instruction:
        bits = int.from_bytes(code, "little")
        try:
            found = self._found(bits & self._opcode_masks[bits >> _LEADING & 0x1FF])
            x = self._half(found, bits, code, address)
            if not found.second:
                return x
            y = self._half(found.second, bits ^ layout.VOPD_PARITY, code, address, x)
        except IllegalError:
            origin = code[:4], self._target, self._wave_size
            return Instruction(address, len(code[:4]), UNKNOWN, (), {}, NOTHING, NOTHING, *origin, _printer=_text)
        both = x.opcode, x.operands, x.modifiers, x.reads | y.reads, x.writes | y.writes
        return Instruction(address, y.size, *both, y.code, self._target, self._wave_size, y, y.undefined, _text)

    def _half(self, found: _Found, bits: int, code: bytes, address: int, x: Instruction | None = None) -> Instruction:
        mask = found.shape_mask
        if bits & found.dpp_mask in found.dpp_markers:
            mask |= found.dpp_mask | 0xFFFFFF00 << 8 * found.encoding.size
        size, modifiers, offsets, slots, reads, writes = self._shape(found, bits & mask)
        operands, undefined = [], found.is_later
        if x:
            size, undefined = x.size, x.undefined
        for slot in slots:
            operand, read, written, is_odd = slot[bits & slot.mask]
            if operand is NEEDS_LITERAL:
                size = found.encoding.size + 4
                operand = slot.constant(LITERAL, bits >> 8 * found.encoding.size & 0xFFFFFFFF)
            if operand:
                operands.append(operand)
            if read:
                reads = reads | read if reads else read
            if written:
                writes = writes | written if writes else written
            undefined |= is_odd
        for name, field in offsets:
            if bits & field.mask:
                modifiers = modifiers | {name: field.get(bits)}
        if size > len(code):
            raise IllegalError
        return Instruction(
            address,
            size,
            found.opcode,
            tuple(operands),
            modifiers,
            reads,
            writes,
            code[:size],
            self._target,
            self._wave_size,
            None,
            undefined,
            _text,
        )

    def _find(self, bits: int) -> _Found:
        for table, is_later in ((opcode_table, False), (generation_table, True)):
            for encoding in layout.encodings(self._target.generation).values():
                matches = bits & encoding.mask == encoding.match
                if matches and (opcode := table(self._target).find(encoding.name, encoding.opcode.get(bits))):
                    second = self._second(encoding, bits) if encoding.name == "VOPD" else None
                    return self._located(opcode, encoding, encoding.operands, is_later, second)
        raise IllegalError

    def _second(self, encoding: Encoding, bits: int) -> _Found:
        opcode = opcode_table(self._target).find("VOPD", layout.VOPD_Y_OPCODE.get(bits))
        if opcode is None or self._wave_size != 32:
            raise IllegalError
        return self._located(opcode, encoding, layout.VOPD_Y_OPERANDS, False, None)

    def _located(
        self, opcode: Opcode, encoding: Encoding, fields: Mapping[str, Field], is_later: bool, second: _Found | None
    ) -> _Found:
        mask = sum(field.mask for name, field in layout.modifier_fields(opcode, self._target) if name not in OFFSETS)
        mask |= fields["saddr"].mask if encoding.name == "GLOBAL" else 0  # with a base, the address is shorter
        dpp = 0, NOTHING
        if encoding.name in layout.DPP_ENCODINGS and opcode.operands:
            dpp = fields["src0"].mask, frozenset(fields["src0"].put(0, marker) for marker in _DPP_MARKERS)
        return _Found(opcode, encoding, fields, is_later, mask, *dpp, second)

    def _new_shape(self, found: _Found, bits: int) -> "_Shape":
        opcode, fields, size = found.opcode, found.fields, found.encoding.size
        known = layout.modifier_fields(opcode, self._target)
        modifiers = {name: value for name, field in known if name not in OFFSETS and (value := field.get(bits))}
        is_dpp = bits & found.dpp_mask in found.dpp_markers
        if is_dpp:
            modifiers |= _dpp_modifiers(opcode, fields["src0"].get(bits), bits >> 8 * size, is_long=size > 4)
            fields = {**fields, "src0": layout.dpp_source(size)}
        neg = modifiers.pop("neg", 0) | modifiers.get("neg_lo", 0)
        abs_ = modifiers.pop("abs", 0) | modifiers.get("neg_hi", 0)
        has_base = "saddr" in fields and fields["saddr"].get(bits) != NULL
        sizes = operand_sizes(opcode, modifiers, self._target.generation, has_base)
        slots = []
        for spec in opcode.operands:
            dwords, bit = sizes.get(spec.role, spec.dwords[self._wave_size == 64]), layout.SOURCE_BITS.get(spec.role, 0)
            if dwords or spec.kind not in ACCEPTED:
                field = None if spec.kind in IMPLIED or not dwords else fields[spec.role]
                names_vgpr = (is_dpp and spec.role == "src0") or bool(field and spec.kind == "v" and field.width < 9)
                takes_literals = found.encoding.name in layout.LITERAL_ENCODINGS and not spec.written and not is_dpp
                signs = (neg, abs_) if spec.role != "dst" else (0, 0)
                flags = (bool(each & bit) for each in (*signs, *(modifiers.get(name, 0) for name in _SELECTORS)))
                kind = size > 4, names_vgpr, takes_literals, "splat" in opcode.traits
                slots.append(slot_for(Use(spec, field, dwords, self._wave_size, *kind, *flags)))
        offsets = tuple((name, field) for name, field in known if name in OFFSETS)
        size += 4 * (is_dpp or "nsa" in modifiers)
        return _Shape(size, modifiers, offsets, tuple(slots), *_implied_registers(opcode.traits, self._wave_size))


_decoder = cache(_Decoder)


@cache
def _opcode_masks(generation: int) -> list[int]:
    """For each value of the leading bits, all those that tell the opcode."""

    def mask(leading: int, encoding: Encoding) -> int:
        if leading & encoding.mask >> _LEADING != encoding.match >> _LEADING:
            return 0
        return encoding.mask | encoding.opcode.mask | layout.VOPD_Y_OPCODE.mask * (encoding.name == "VOPD")

    known = layout.encodings(generation).values()
    return [reduce(or_, (mask(leading, each) for each in known), 0x1FF << _LEADING) for leading in range(0x200)]


def _dpp_modifiers(opcode: Opcode, marker: int, word: int, *, is_long: bool) -> dict[str, int]:
    modifiers = {}
    for name, field in (layout.DPP16_MODIFIERS if marker == layout.DPP16 else layout.DPP8_MODIFIERS).items():
        overruled = name in ("neg", "abs") and is_long  # VOP3 has its own
        if ((value := field.get(word)) and not overruled) or name in ("dpp_ctrl", "dpp8"):
            modifiers[name] = value
    if "dpp" not in opcode.modifiers or (marker == layout.DPP16 and not layout.dpp_control(modifiers["dpp_ctrl"])):
        raise IllegalError
    return modifiers | ({"fi": 1} if marker == layout.DPP8_FI else {})


class _Shape(NamedTuple):
    size: int  # without a literal
    modifiers: dict[str, int]
    offsets: tuple[tuple[str, Field], ...]
    slots: tuple[Slot, ...]
    reads: frozenset[int]  # without naming them
    writes: frozenset[int]


@cache
def _implied_registers(traits: frozenset[str], wave_size: int) -> tuple[frozenset[int], frozenset[int]]:
    """What an opcode reads and writes without naming it."""
    masks = mask_registers(wave_size)
    updated = {"updates_exec_lo": mask_registers(32)[EXECZ], "updates_exec": mask_registers(64)[EXECZ]}
    read = {"reads_m0": frozenset({M0}), "reads_scc": masks[SCC], "reads_vcc": masks[VCCZ], "reads_exec": masks[EXECZ]}
    reads, writes = (
        NOTHING.union(*(registers for trait, registers in table.items() if trait in traits))
        for table in (read | updated, {"writes_scc": masks[SCC]} | updated)
    )
    return reads, writes
