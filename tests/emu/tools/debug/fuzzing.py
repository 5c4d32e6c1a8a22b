"""What must hold for any text that is given to the debugger."""

from contextlib import suppress

import isa
from tests.emu.tools.debug.programs import after_rounds, rounds, snapshot

SEEDS = (
    "break store workgroup 1 wave 1 if s8 == 2 && v0 > 40\ncontinue\nprint v1\nprint/x s[4:5]\nrsi 3\nrc\ninfo b",
    "watch arg0[70] if lane\nc 2\nwho arg0[70]\nwhy/5 v6\nlane all\ninfo lanes v1; f32(v6)\nrwatch lds[0:16]\nc",
    "stepi 12\nset v4[3] = 1.5\nset exec = 0xff\nset lds[8] = -1\nx/4xh lds[0]\nx/2i $pc\ndisplay/t vcc\nrun",
    "tbreak *0x24\nignore 1 2\ncondition 1 any(v4 % 3)\nc\nnext 2\nrs\nlist\ndisassemble round\ninfo registers",
    "goto 90\nworkgroup 2 wave 1\nwave 0\ninfo waves\nmatrix a f16(v[0:7])\np *&arg0[3] + bf16(v1.h)[2]\nhelp x",
    "b 12\ndisable 1\nenable\nawatch mem[address(arg0[1])]\nc\ndelete 2\nx/3g 0x1000\np/fp8 scratch[0]\nwhere\nq",
    "check\nfinding 1\nadvance store\np *(float *)s[4:5]\nstarti\nundisplay\ninfo buffers\nreverse-next 3",
)


def check(data):
    """Each line is answered or refused, and unless one changes the launch, it then still ends as it should."""
    debugger, lines = rounds(count=2), data.decode(errors="replace").split("\n")[:24]
    for line in lines:
        with suppress(isa.InputError):
            answer = debugger.command(line)
            assert isinstance(str(answer) + answer._repr_html_(), str)
    if not debugger._timeline._changes:
        direct = rounds(count=2)
        direct.go_to(debugger.time)
        assert snapshot(debugger) == snapshot(direct)
        debugger.go_to(1 << 40)
        assert (debugger["arg0"] == after_rounds(2)).all()
