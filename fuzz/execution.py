"""Executes random instruction streams. It passes if the process lives, and fused stretches give what handlers do.

python -m fuzz.execution INSTRUCTIONS [SEED]
"""

import faulthandler
import sys

from tests.emu.engine.random_programs import SETTINGS, compare_fused, execute

FORMS = 1600  # each opcode at least once, for each target and wave size


def main(instructions: str, seed: str = "0") -> None:
    faulthandler.enable()
    for arch, wave_size in SETTINGS:
        outcomes = execute(f"{seed} {arch} {wave_size}", arch, wave_size, FORMS, int(instructions) / len(SETTINGS))
        fused = execute(
            f"{seed} {arch}", arch, wave_size, FORMS, int(instructions) / 100 / len(SETTINGS), compare_fused
        )
        outcomes["fused stretches"] = fused["stretches"]
        print(f"{arch}, wave{wave_size}: {dict(outcomes)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
