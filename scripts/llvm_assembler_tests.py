"""Our assembler against `llvm-mc`, on each instruction of LLVM's own tests for gfx11 and gfx12.

    python -m scripts.llvm_assembler_tests llvm-project/llvm/test/MC/AMDGPU

LLVM reads 16-bit operands in one of two syntaxes, and we read both. So a line counts as accepted in the syntax that its
test names, and as refused if LLVM refuses it in both.
"""

import re
import sys
import warnings
from collections import Counter, defaultdict
from pathlib import Path

from isa.syntax.encoder import encode
from isa.syntax.expressions import Scope
from isa.syntax.tokens import AssemblyError, Tokens
from isa.targets import TARGETS
from scripts.llvm_mc import PLAIN, TRUE16, assemble

Setting = tuple[str, int, str]  # target, wave size, syntax


def cases(folder: Path) -> dict[Setting, set[str]]:
    found = defaultdict(set)
    for path in folder.glob("gfx1[12]*.s"):
        text = path.read_text()
        statements = (re.sub("(//|;).*", "", line).strip() for line in text.split("\n"))
        instructions = {line for line in statements if re.match(r"[a-z]\w*(\s(?!\s*=)|$)", line)}
        for run in re.findall(r"RUN:.*llvm-mc.*", text):
            if (target := re.search(r"-mcpu=(\w+)", run)) and target[1] in TARGETS and "-disassemble" not in run:
                usual = TRUE16 if TARGETS[target[1]].names_halves else PLAIN
                syntax = TRUE16 if TRUE16 in run else PLAIN if PLAIN in run else usual
                found[target[1], 64 if "+wavefrontsize64" in run.lower() else 32, syntax] |= instructions
    return found


def ours(line: str, target: str, wave_size: int) -> bytes | str:
    """The bytes, or the reason for refusing."""
    try:
        encoded = encode(Tokens(line), Scope(), TARGETS[target], wave_size)
        for fixup in encoded.fixups:
            fixup.value()
    except AssemblyError as error:
        return str(error)
    return encoded.instruction.code


def main(folder: Path) -> None:
    warnings.simplefilter("ignore")
    totals, agreed = Counter[str](), Counter[str]()
    for (target, wave_size, syntax), instructions in sorted(cases(folder).items()):
        lines, wave = sorted(instructions), f"+wavefrontsize{wave_size}"
        theirs = dict(zip(lines, assemble(lines, target, f"{wave},{syntax}"), strict=True))
        refused = [line for line in lines if theirs[line] is None]
        otherwise = assemble(refused, target, f"{wave},{PLAIN if syntax == TRUE16 else TRUE16}") if refused else []
        ambiguous = {line for line, code in zip(refused, otherwise, strict=True) if code}
        for line in (line for line in lines if line not in ambiguous):
            expected, found = theirs[line], ours(line, target, wave_size)
            kind = "accepts" if expected else "refuses"
            agrees = found == expected if expected else isinstance(found, str)
            totals[kind] += 1
            agreed[kind] += agrees
            if not agrees:
                print(
                    target,
                    wave_size,
                    line,
                    expected and expected.hex(),
                    found if isinstance(found, str) else found.hex(),
                    sep="\t",
                )
    for kind, total in sorted(totals.items()):
        print(f"LLVM {kind} {total:,} lines, and rdnasim agrees on {agreed[kind]:,}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
