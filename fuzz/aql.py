"""Coverage-guided fuzzing of the parser of AQL packets. Needs atheris.

python -m fuzz.aql CORPUS_DIR -max_total_time=60
"""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["emu.hosts.hsa.packets", "emu.device.hsa", "emu.engine.launch"]):
    from tests.emu.hosts.hsa.fuzzing import SEEDS, check


def main(corpus: str, *options: str) -> None:
    Path(corpus).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS):
        Path(corpus, f"seed{number}").write_bytes(seed)
    atheris.Setup([sys.argv[0], corpus, "-max_len=64", *options], check)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
