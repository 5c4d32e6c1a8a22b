"""`python -m wheelbuild.loops FOLDER` saves the bitcode of every compiled loop.

A loop is compiled for the types of its arguments, and the sure way to learn those is to use it.
"""

import sys
from pathlib import Path

import numpy as np

import emu
import isa
from _rdnasim.jit import shipped
from _rdnasim.jit.entry import ENTRIES, compile_eagerly

_KERNEL = """
    s_load_b64 s[4:5], s[0:1], 0
    v_lshlrev_b32 v1, 2, v0
    s_waitcnt lgkmcnt(0)
    global_store_b32 v1, v0, s[4:5]
    s_endpgm
"""


def use_every_loop() -> None:
    launch = isa.assemble(_KERNEL), np.zeros(32, np.uint32)
    capture = emu.run(*launch).capture
    assert capture
    capture.tokens(0).encode()
    emu.replay(capture)
    emu.check(*launch)
    debugger = emu.debug(*launch)
    debugger.resume()
    debugger.step(-2)


def main(folder: Path) -> None:
    compile_eagerly()
    use_every_loop()
    folder.mkdir()
    for each in ENTRIES:
        for layout, bitcode in each.fresh_bitcode():
            (folder / shipped.file_name(each.python, layout)).write_bytes(bitcode)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
