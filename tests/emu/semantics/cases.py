"""One use of an ALU instruction: its text, values for its sources, and the state that its reference then expects.

The opcode table is only asked which operands and modifiers can be written.
"""

from dataclasses import dataclass
from fractions import Fraction
from itertools import product

import numpy as np

from tests.emu.semantics import float_references, patterns  # noqa: F401
from tests.emu.semantics.bench import DEFAULT_MODE, EXEC, SCC, VCC, is_rdna4, mask_of, set_mode
from tests.emu.semantics.exact import KINDS, Between, Env, Real, real
from tests.emu.semantics.integer_references import limited, packed, signed
from tests.emu.semantics.references import REFERENCES
from tests.emu.semantics.samples import KEY_EDGES, edges, width_of, words

OUTPUT_FACTORS = {"mul:2": 2, "mul:4": 4, "div:2": Fraction(1, 2)}
FIRST_REGISTER = {"dst": 0, "sdst": 2, "src0": 4, "src1": 8, "src2": 12}
SCALAR_KINDS = ("ssrc", "s", "s_exec", "s_m0")


@dataclass
class Operand:
    type: str
    file: str  # "v", "s", or "k" for a constant
    at: int  # the first register, or the constant's bits
    text: str = ""
    prefix: str = ""  # "pk", "two" or "kept"
    halves: tuple = (0, 1)  # that the low and the high result read, or that is written
    negated: tuple = (False, False)
    absolute: bool = False

    @property
    def dwords(self):
        return max(width_of(self.type) // 32, 1)

    def bits(self, rows, lane):
        if self.file == "k":
            return self.at
        row = rows["v"][lane] if self.file == "v" else rows["s"]
        return packed(row[self.at : self.at + self.dwords], 32) if self.dwords > 1 else row[self.at]

    def value(self, bits, half, env):
        if self.prefix == "two" and half is None:
            return [self.value(bits, each, env) for each in range(2)]
        width = width_of(self.type)
        bits = (bits >> (16 * self.halves[half or 0])) & 0xFFFF if width == 16 else bits
        bits = (bits % (1 << (width - 1)) if self.absolute else bits) ^ (self.negated[half or 0] << (width - 1))
        if self.type not in KINDS:
            return signed(bits, width) if self.type[0] == "i" else bits
        return real(KINDS[self.type], bits) if self.prefix == "kept" else env.source(real(KINDS[self.type], bits))


class Case:
    """Without `rng` the instruction is as plain as can be, and with it as varied. `shift` moves its registers."""

    def __init__(self, arch, opcode, lanes=32, *, rng=None, mode=DEFAULT_MODE, dpp=None, shift=0):
        self.opcode, self.reference, self.lanes, self.dpp = opcode, REFERENCES[opcode.name], lanes, dpp
        self._rng, self._shift, self._may_be_scalar = rng, shift, dpp is None and opcode.encoding != "VOPD"
        self._is_packed = opcode.encoding == "VOP3P"
        self.mode, self.clamp = mode, "clamp" in opcode.modifiers and self._chance(0.4)
        self.omod = rng.choice(list(OUTPUT_FACTORS)) if "omod" in opcode.modifiers and self._chance(0.4) else ""
        self.env = Env(
            mode,
            is_rdna4(arch),
            KINDS.get(self.reference.outputs[0].removeprefix("pk_")),
            self.clamp and not self.reference.ignores_clamp,
        )
        self.env = self.env.with_mode(self.reference.on, self.reference.off)
        outputs = iter(type_ for type_ in self.reference.outputs if type_ not in ("scc", "nz"))
        inputs = iter(type_ for type_ in self.reference.inputs if type_ not in ("scc", "old"))
        self.operands = {
            spec.role: self._operand(spec, next(outputs if spec.written else inputs)) for spec in opcode.operands
        }
        explicit = iter(self.operands[spec.role] for spec in opcode.operands if not spec.written)
        implicit = {"old": self.operands.get("dst"), "scc": Operand("u32", "s", SCC)}
        self.sources = [implicit.get(type_) or next(explicit) for type_ in self.reference.inputs]

    def _chance(self, probability):
        return self._rng is not None and bool(self._rng.random() < probability)

    def _operand(self, spec, type_):
        if type_ == "mask":
            at = {"vcc": VCC, "exec": EXEC}.get(spec.kind) or (2 if spec.written else 14)
            names = {VCC: ("vcc_lo", "vcc"), EXEC: ("", "")}.get(at, (f"s{at}", f"s[{at}:{at + 1}]"))
            return Operand(type_, "s", at, "" if "hidden" in spec.marks else names[self.lanes == 64])
        prefix, _, type_ = type_.rpartition("_")
        operand = Operand("f32" if type_ == "mix" else type_, "v", 0, prefix=prefix)
        if type_ == "mix" and self._chance(0.6):
            operand.type, operand.halves = "f16", (int(self._chance(0.5)), 1)
        self._place(operand, spec)
        if "half" in spec.marks and operand.file == "v":
            operand.halves = (int(self._chance(0.5)), 1)
            operand.text += (".l", ".h")[operand.halves[0]]
        if self.opcode.name == "v_fma_mixhi_f16" and spec.written:
            operand.halves = (1, 1)
        if not spec.written:
            self._modify(operand, spec)
        return operand

    def _place(self, operand, spec):
        is_scalar = spec.kind in SCALAR_KINDS
        if spec.kind == "src" and self._may_be_scalar and self._chance(0.25):
            is_scalar, self._may_be_scalar = True, False
        is_variable = (
            spec.kind in ("src", "ssrc") and is_scalar and operand.prefix in ("", "kept") and not self._is_packed
        )
        if spec.kind in ("literal", "hex"):
            operand.file, operand.at = "k", {"f32": 0x40490FDB, "f16": 0x4248}.get(operand.type, 0x8765)
            operand.text = hex(operand.at)
        elif is_variable and self._chance(0.4):
            number = (
                self._rng.choice([0.5, -1.0, 2.0, -4.0]) if operand.type in KINDS else int(self._rng.integers(-16, 65))
            )
            bits = (
                KINDS[operand.type].of(number).bits if operand.type in KINDS else number % (1 << width_of(operand.type))
            )
            operand.file, operand.at, operand.text = "k", bits, str(number)
        else:
            operand.file, operand.at = "s" if is_scalar else "v", FIRST_REGISTER[spec.role] + self._shift
            last = operand.at + operand.dwords - 1
            operand.text = operand.file + (f"[{operand.at}:{last}]" if last > operand.at else str(last))

    def _modify(self, operand, spec):
        if self._is_packed and "neg" not in spec.marks:
            if operand.prefix:
                picks = (int(self._chance(0.5)), int(not self._chance(0.5)))
                operand.halves = (0, 1) if self.dpp else picks
                operand.negated = tuple(operand.type in KINDS and self._chance(0.4) for _ in range(2))
            elif operand.type in KINDS:
                operand.negated = (self._chance(0.4), False)
            return
        is_long = self.opcode.encoding.startswith("VOP3")
        if "neg" in spec.marks and (is_long or (self.dpp and "dpp8" not in self.dpp.text)):
            operand.absolute = ("abs" in spec.marks or not is_long) and self._chance(0.3)
            operand.negated = (self._chance(0.4),) * 2
            operand.text = f"abs({operand.text})" if operand.absolute else operand.text
            operand.text = f"neg({operand.text})" if operand.negated[0] else operand.text

    def _packed_modifiers(self):
        sources = [operand for role, operand in self.operands.items() if role != "dst"]
        fields = {
            "op_sel": [each.halves[0] for each in sources],
            "op_sel_hi": [each.type == "f16" if "mix" in self.reference.inputs else each.halves[1] for each in sources],
            "neg_lo": [each.negated[0] for each in sources],
            "neg_hi": [each.negated[1] for each in sources],
        }
        return [f"{name}:{list(map(int, bits))}" for name, bits in fields.items() if name in self.opcode.modifiers]

    @property
    def text(self):
        suffix = "_e64" * (self.opcode.encoding in ("VOP3", "VOP3SD") or (self._is_packed and bool(self.dpp)))
        operands = ", ".join(operand.text for operand in self.operands.values() if operand.text)
        modifiers = [*(self._packed_modifiers() if self._is_packed else []), "clamp" * self.clamp, self.omod]
        return " ".join(
            filter(
                None,
                [self.opcode.name + suffix + "_dpp" * bool(self.dpp), operands, *modifiers, self.dpp and self.dpp.text],
            )
        )

    @property
    def snippet(self):
        return set_mode(self.mode) + self.text

    def fill(self, rounds, rng, *, cross=False):
        """Some sources repeat the first. `cross` starts with each pair of key edges for the first two."""
        first = None
        for number, operand in enumerate(each for each in self.sources if each.type != "mask" and each.at != SCC):
            if operand.file == "k":
                continue
            registers = rounds[operand.file][..., operand.at : operand.at + operand.dwords]
            values = words(operand.type, registers.shape[:-1], rng)
            if first is not None and first.shape == values.shape:
                values = np.where(rng.random((*values.shape[:-1], 1)) < 0.1, first, values)
            if cross and number < 2 and operand.dwords <= 2:
                pairs = np.array(list(product(edges(operand.type)[:KEY_EDGES], repeat=2)), np.uint64)
                flat = values.reshape(-1, operand.dwords)[: len(pairs)]
                flat[:] = pairs[: len(flat), number, None].copy().view(np.uint32)[:, : operand.dwords]
            registers[...], first = values, values if first is None else first

    def _result(self, rows, lane, source_lane, half):
        values = []
        for operand in self.sources:
            if operand.type == "mask":
                values.append((rows["s"][operand.at + lane // 32] >> (lane % 32)) & 1)
            else:
                origin = source_lane if operand is self.operands.get("src0") else lane
                values.append(operand.value(0 if origin == "zero" else operand.bits(rows, origin), half, self.env))
        env = [Env(self.env.mode, self.env.rdna4, self.env.kind, self.env.clamp, lane)] * self.reference.takes_env
        return self.reference.function(*env, *values)

    def _bits(self, result, got):
        """A result that is only known within bounds is expected to be what it is, if that lies within them."""
        factor, destination = OUTPUT_FACTORS.get(self.omod), self.operands["dst"]
        if isinstance(result, Between):
            (low, high), got = (self.env.modified(bound, factor) for bound in result), real(self.env.kind, got)
            return (got if (got.nan if low.nan else low.float <= got.float <= high.float) else low).bits
        if isinstance(result, Real):
            return self.env.modified(result, factor).bits
        width = width_of(destination.type)
        if self.clamp and self.reference.saturates:
            result = limited(result, width, is_signed=destination.type[0] == "i")
        return int(result) % (1 << width)

    def _write(self, result, row, got_row):
        destination = self.operands["dst"]
        at, shift = destination.at, 16 * destination.halves[0]
        got = packed(got_row[at : at + destination.dwords].tolist(), 32)
        if destination.prefix == "pk":
            bits = packed([self._bits(half, None) for half in result], 16)
        elif width_of(destination.type) == 16:
            kept = int(row[at]) & (0xFFFF0000 >> shift) if destination.file == "v" else 0
            bits = kept | (self._bits(result, (got >> shift) & 0xFFFF) << shift)
        else:
            bits = self._bits(result, got)
        row[at : at + destination.dwords] = [(bits >> (32 * n)) & 0xFFFFFFFF for n in range(destination.dwords)]
        return bits

    def apply(self, before, got, expected):
        rows, outputs = {file: before[file].tolist() for file in "sv"}, self.reference.outputs
        destination, active, mask = self.operands.get("dst"), mask_of(before).tolist(), 0
        is_scalar = self.opcode.encoding.startswith("SOP") or (destination.file == "s" and outputs != ["mask"])
        for lane in [0] if is_scalar else range(self.lanes):
            source_lane = self.dpp.source(lane, active) if self.dpp else lane
            if not is_scalar and (not active[lane] or source_lane is None):
                continue
            if outputs[0].startswith("pk_"):
                result = flag = [self._result(rows, lane, source_lane, half) for half in range(2)]
            else:
                result = flag = self._result(rows, lane, source_lane, None)
            if outputs[1:] in (["scc"], ["mask"]):
                result, flag = result
            if outputs[0] not in ("scc", "mask"):
                row, got_row = (state["s"] if is_scalar else state["v"][lane] for state in (expected, got))
                bits = self._write(result, row, got_row)
                flag = bits != 0 if "nz" in outputs else flag
            mask |= bool(flag) << lane
        if outputs[-1] in ("scc", "nz"):
            expected["s"][SCC] = mask
        elif outputs[-1] == "mask":
            at = self.operands.get("sdst", destination).at
            expected["s"][at : at + self.lanes // 32] = [mask & 0xFFFFFFFF, mask >> 32][: self.lanes // 32]
