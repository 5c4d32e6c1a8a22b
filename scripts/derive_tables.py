"""Write isa/tables/*.txt: `python -m scripts.derive_tables`, with tinygrad installed and llvm-mc 22 in $LLVM_MC.

Each draft row is encoded with one operand or modifier varied at a time. What LLVM disassembles and assembles back
to the same bytes goes into the table, and an opcode that LLVM does not know is reported and left out.
"""

import re
import sys
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from isa.encodings import (
    DESTINATION_BYTE_SEL,
    DPP16,
    DPP_ENCODINGS,
    SOURCE_BITS,
    VOPD_PARITY,
    VOPD_Y_OPCODE,
    VOPD_Y_OPERANDS,
    encodings,
)
from isa.instruction import EXEC_LO, LITERAL, M0, NULL, SHARED_BASE, VGPR0
from isa.sources import ACCEPTED, IMPLIED
from isa.targets import TARGETS, Target
from scripts.amd_opcodes import Draft, Row, draft_rows, earlier_names
from scripts.llvm_mc import PLAIN, assemble, disassemble, known_mnemonics, round_trip

TABLES = Path(__file__).parent.parent / "isa" / "tables"
SAMPLES = {"null": NULL, "m0": M0, "exec": EXEC_LO, "special": SHARED_BASE, "inline": 129, "literal": LITERAL}
NOTICE = "# Written by scripts/derive_tables.py. README.md explains the format."
DUAL_MOV = 8
_RENAMED = {"lds": "d", "bvh": "i"}  # the first letter of what these are called now
BY_BIT = ("op_sel", "op_sel_hi", "neg_lo", "neg_hi", "index_key")  # LLVM accepts these for some operands only
Probe = tuple[str, str]  # an operand's role and a class or mark, or "" or a bit's number and a modifier


def usual_modifiers(row: Row, generation: int) -> dict[str, int]:
    """The modifiers without which LLVM does not know the instruction."""
    if "ray" in row.traits:
        return {"dmask": 15, "r128": 1} | ({"unorm": 1, "nsa": 1} if generation == 11 else {})
    if row.encoding in ("MIMG", "VSAMPLE"):
        return {"dmask": 3 if "cmpswap" in row.name else 1, "dim": 6 if "msaa" in row.name else 0}
    if row.encoding == "VOP3P":
        return {"op_sel_hi": 7}
    if generation == 11 and re.search("gws|ordered_count|gs_reg", row.name):
        return {"gds": 1}
    if row.name == "global_atomic_ordered_add_b64":
        return {"th": 1}
    return {"en": 15} if row.encoding == "EXP" else {}


def register(row: Row, operand: Draft, *, vector: bool) -> int:
    """A register of its own for each operand."""
    return 16 * row.operands.index(operand) % 96 + (VGPR0 + 1 if vector else 8)


def encode(row: Row, generation: int, sources: dict[str, int], modifiers: dict[str, int], dpp: bool = False) -> bytes:
    encoding = encodings(generation)[row.encoding]
    modifiers = usual_modifiers(row, generation) | modifiers
    bits, size, fields = encoding.opcode.put(encoding.blank, row.number), encoding.size, encoding.operands
    if row.encoding == "VOPD":  # every opcode can be the second half
        bits = VOPD_Y_OPCODE.put(encoding.opcode.put(encoding.blank, DUAL_MOV), row.number) | 128 | 100 << 56
        fields = VOPD_Y_OPERANDS
    returns = modifiers.get("glc") or modifiers.get("th", 0) & 1
    codes = {}
    for operand in row.operands:
        unused = "returned" in operand.marks and not returns
        unused |= operand.type == "address" and row.encoding not in ("FLAT", "GLOBAL")
        is_register = not unused and (not operand.kind or operand.kind in ACCEPTED)
        usual = IMPLIED.get(operand.kind, register(row, operand, vector=operand.vector) if is_register else 0)
        usual = M0 if "barrier" in row.name and operand.role == "src0" else usual
        usual = NULL if row.name.startswith("s_waitcnt_") and operand.role == "src0" else usual
        codes[operand.role] = code = sources.get(operand.role, usual)
        if operand.role in fields and operand.kind not in ("literal", "vcc") and not unused:
            bits = fields[operand.role].put(bits, code)
    if row.encoding == "VOPD":
        bits ^= VOPD_PARITY
    for name, value in modifiers.items():
        is_destination_byte = name == "byte_sel" and any("partial" in operand.marks for operand in row.operands)
        bits = (DESTINATION_BYTE_SEL if is_destination_byte else encoding.modifiers[name]).put(bits, value)
    if dpp:
        bits, size = fields["src0"].put(bits, DPP16) | (0xFF00E400 | codes["src0"] & 255) << 8 * size, size + 4
    elif LITERAL in codes.values() or modifiers.get("nsa"):
        bits, size = bits | (0x4321 if LITERAL in codes.values() else 0) << 8 * size, size + 4
    return bits.to_bytes(size, "little")


def probes(row: Row, generation: int) -> Iterator[tuple[Probe, bytes]]:
    encoding = encodings(generation)[row.encoding]
    yield ("", ""), encode(row, generation, {}, {})
    for operand in row.operands:
        if operand.kind:
            continue
        field = encoding.operands[operand.role]
        if field.width < 9 or not row.encoding.startswith("V") or row.encoding == "VSAMPLE":
            if operand.vector:
                operand.kind = "v"
                continue
            limit = min(field.values.stop, 128 if "dst" in operand.role or "rsrc" in operand.role else 256)
        else:
            limit = 512
        samples = SAMPLES | {"sgpr": register(row, operand, vector=False), "vgpr": register(row, operand, vector=True)}
        for name, code in samples.items():
            if code < limit and code % field.unit == 0:
                yield (operand.role, name), encode(row, generation, {operand.role: code}, {})
    for name, field in encoding.modifiers.items():
        if name in ("neg", "abs"):
            for position in range(3):
                yield (f"src{position}", name), encode(row, generation, {}, {name: 1 << position})
        elif name in BY_BIT:
            for bit in range(field.width):
                value = usual_modifiers(row, generation).get(name, 0) ^ 1 << bit
                yield (str(bit), name), encode(row, generation, {}, {name: value})
        else:
            for value in {"dmask": (1, 3, 15), "dim": (1, 6), "format": (2,)}.get(name, (1,)):
                dropped = {"addr4": 0} if name == "a16" else {}
                yield ("", name), encode(row, generation, dropped, {name: value})
    if row.encoding in DPP_ENCODINGS and any(operand.role == "src0" for operand in row.operands):
        yield ("", "dpp"), encode(row, generation, {}, {}, dpp=True)
        if encoding.size == 4:
            for position in range(2):
                code = int.from_bytes(encode(row, generation, {}, {}, dpp=True), "little") | 1 << 52 + 2 * position
                yield (f"src{position}", "neg"), code.to_bytes(8, "little")


def shows(modifier: str, text: str) -> bool:
    """Whether LLVM's text has the modifier, which tells the readings of the same bits apart."""
    spelled = {"omod": "(mul|div)", "dpp": "quad_perm", "offset": "(offset|0x1)"}
    return bool(re.search(rf" {spelled.get(modifier, modifier)}\b", text))


def complete(row: Row, answers: dict[Probe, list[str]], generation: int) -> None:
    """Fill in what LLVM accepts."""
    text = answers["", ""][0]
    if not re.match(rf"{row.name}(_e32|_e64)?\b", text.rpartition(":: ")[2]):
        raise ValueError(f"{row.name} is {text} to LLVM")
    for operand in row.operands:
        if not operand.kind:
            accepted = {name for name in (*SAMPLES, "sgpr", "vgpr") if (operand.role, name) in answers}
            if operand.dwords[0] > 1:  # M0 is one register, so LLVM could not be asked
                fitting = [kind for kind, classes in ACCEPTED.items() if classes - {"m0"} == accepted]
            else:
                fitting = [kind for kind, classes in ACCEPTED.items() if classes == accepted]
            if not fitting:
                print(f"no kind accepts just {sorted(accepted)}: {operand.role} of {text}", file=sys.stderr)
            operand.kind = fitting[0] if fitting else "?"
        operand.marks |= {mark for mark in ("neg", "abs") if (operand.role, mark) in answers}
        if row.encoding != "VOP3P" and re.search(rf"\bv{register(row, operand, vector=True) - VGPR0}\.l", text):
            operand.marks.add("half")
        if operand.kind == "number" and "0x0" in text.split(", ")[-1] and operand.role == "simm16":
            operand.kind = "hex"
        if operand.type == "mix":
            operand.marks |= {"neg", "abs"}
    for name in [*encodings(generation)[row.encoding].modifiers, "dpp"]:
        shown = [bit for bit in ("", *"0123") if any(shows(name, text) for text in answers.get((bit, name), ()))]
        if name == "index_key" and "swmmac" in row.name:  # a wave64 has more keys than the wave32 that was asked
            row.modifiers.append(f"{name}&{1 if 'iu4' in row.name else 3}")
        elif shown:
            row.modifiers.append(f"{name}&{sum(1 << int(bit) for bit in shown)}" if name in BY_BIT else name)
    if "ray" in row.traits:
        row.modifiers += [f"{name}={n}" for name, n in usual_modifiers(row, generation).items() if name != "nsa"]
    elif usual_modifiers(row, generation).get("gds"):
        row.modifiers.append("gds=1")


def mark_plain_syntax(rows: list[Row], target: Target) -> None:
    """Note what LLVM can still write of the 16-bit opcodes when it does not name the halves of registers."""
    rows = [row for row in rows if any("half" in operand.marks for operand in row.operands)]
    texts = round_trip([encode(row, target.generation, {}, {}) for row in rows], target.name, PLAIN)
    for row, text in zip(rows, texts, strict=True):
        row.traits |= set() if text else {"true16"}
    rows = [row for row in rows if row.encoding in ("VOP3", "VINTERP") and "true16" not in row.traits]
    halves = [sum(SOURCE_BITS[operand.role] for operand in row.operands if "half" in operand.marks) for row in rows]
    codes = [encode(row, target.generation, {}, {"op_sel": bits}) for row, bits in zip(rows, halves, strict=True)]
    for row, text in zip(rows, round_trip(codes, target.name, PLAIN), strict=True):
        row.traits |= {"plain_op_sel"} if text else set()


def aliases(rows: list[Row], target: Target) -> dict[str, str]:
    """Try each name of an earlier generation with the operands of every opcode, and see which opcode comes out."""
    old = known_mnemonics(sorted(earlier_names() - {row.name for row in rows}), target.name)
    texts = disassemble([encode(row, target.generation, {}, {}) for row in rows if row.encoding != "VOPD"], target.name)
    operands = sorted({(text[0], text.partition(" ")[2]) for text in texts if text})
    asked = [(name, rest) for name in old for letter, rest in operands if letter == _RENAMED.get(name[:3], name[0])]
    codes = assemble([f"{name} {rest}" for name, rest in asked], target.name)
    found = {name: code for (name, _), code in zip(asked, codes, strict=True) if code}
    now = zip(found, disassemble(list(found.values()), target.name), strict=True)
    return {name: re.sub("_e(32|64)$", "", text.split()[0]) for name, text in now if text}


def derive(target: Target) -> list[Row]:
    rows = list(draft_rows(target.generation))
    asked = [(index, *probe) for index, row in enumerate(rows) for probe in probes(row, target.generation)]
    answers: list[dict[Probe, list[str]]] = [{} for _ in rows]
    for (index, probe, _), text in zip(asked, round_trip([code for *_, code in asked], target.name), strict=True):
        if text:
            answers[index].setdefault(probe, []).append(text)
    for row, found in zip(rows, answers, strict=True):
        if row.encoding == "VOP3" and not row.operands:  # LLVM reads `v_nop_e64`, but prints it without the suffix
            found["", ""] = [row.name]
        if (row.encoding, row.name) == ("VOP3", "v_readfirstlane_b32"):  # the hardware has it, and traces hold it
            row.operands[0].kind, row.operands[1].kind = "s_exec", "v"
            row.traits.add("no_text")
            found["", ""] = [row.name]
    known = [(row, found) for row, found in zip(rows, answers, strict=True) if ("", "") in found]
    for row, found in known:
        complete(row, found, target.generation)
    if not target.names_halves:
        mark_plain_syntax([row for row, _ in known], target)
    unknown = (row.name for row, found in zip(rows, answers, strict=True) if ("", "") not in found)
    print(f"{target.name}: {len(known)} rows. Unknown to LLVM: {' '.join(unknown)}", file=sys.stderr)
    return [row for row, _ in known]


def signature(row: Row) -> str:
    def spec(operand: Draft) -> str:
        by_wave_size = operand.dwords[0] > operand.dwords[1]
        registers = "*{}/{}".format(*operand.dwords) if "matrix" in row.traits or by_wave_size else ""
        return ":".join((operand.role, operand.kind, operand.type + registers, *sorted(operand.marks)))

    parts = ([row.encoding, *map(spec, row.operands)], row.modifiers, sorted(row.traits))
    return " | ".join(" ".join(part) for part in parts).replace("  ", " ").rstrip()


def table_text(rows: list[Row], base: str = "") -> str:
    groups = defaultdict(list)
    for row in sorted(rows, key=lambda row: (row.encoding, row.number)):
        groups[signature(row)].append(f"{row.name}={row.number}")
    lines = [
        "# Written by scripts/derive_tables.py. README.md explains the format.",
        *([f"extends {base}"] * bool(base)),
    ]
    for heading, members in groups.items():
        lines += [heading, *textwrap.wrap(" ".join(members), 120, initial_indent="    ", subsequent_indent="    ")]
    return "\n".join(lines) + "\n"


def main() -> None:
    targets = [TARGETS[name] for name in ("gfx1100", "gfx1150", "gfx1200")]
    rdna3, rdna35, rdna4 = tables = list(map(derive, targets))
    (TABLES / "rdna3.txt").write_text(table_text(rdna3))
    (TABLES / "rdna3.5.txt").write_text(table_text([row for row in rdna35 if row not in rdna3], base="rdna3"))
    (TABLES / "rdna4.txt").write_text(table_text(rdna4))
    sets = defaultdict(list)
    for rows, target in zip(tables, targets, strict=True):
        for pair in aliases(rows, target).items():
            sets[pair].append(target.instruction_set)
    lines = (" ".join((*pair, *names)) for pair, names in sorted(sets.items()))
    (TABLES / "aliases.txt").write_text("\n".join((NOTICE, *lines, "")))


if __name__ == "__main__":
    main()
