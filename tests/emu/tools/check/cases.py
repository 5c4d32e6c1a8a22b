"""Checking a few lines of assembly. In a case, `// !` marks each line at which a finding is due."""

import numpy as np

import emu
import isa

# s[4:5] point to a buffer, and v1 is four times the thread's number.
PROLOGUE = {
    "gfx11": "s_load_b64 s[4:5], s[0:1], 0\n v_lshlrev_b32 v1, 2, v0\n s_waitcnt lgkmcnt(0)\n",
    "gfx12": "s_load_b64 s[4:5], s[0:1], 0\n v_lshlrev_b32 v1, 2, v0\n s_wait_kmcnt 0\n",
}


def check(text, arch="gfx1100", wave_size=32, lds_bytes=None, wgp_mode=None, **launch):
    """The result, and the addresses of the marked lines."""
    lines = [line for line in f"{PROLOGUE[arch[:5]]}{text}\ns_endpgm".splitlines() if line.strip()]
    kernel = isa.assemble(
        "\n".join(lines), arch=arch, wave_size=wave_size, lds_bytes=lds_bytes, wgp_mode=wgp_mode
    ).kernel()
    statements = zip([line for line in lines if not line.endswith(":")], kernel.program.instructions, strict=False)
    marked = [instruction.address for line, instruction in statements if "// !" in line]
    return emu.check(kernel, np.arange(1024, dtype=np.uint32), **launch), marked


def expect(kind, text, **options):
    result, marked = check(text, **options)
    assert [(each.kind, each.pc) for each in result.findings] == [(kind, pc) for pc in marked], str(result)
    return result
