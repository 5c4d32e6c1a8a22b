"""Coverage-guided fuzzing of card files, and of a run on each card that is accepted. Needs atheris.

python -m fuzz.cards CORPUS_DIR -max_total_time=60
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tomllib", "emu.timing.chips.card_files", "emu.timing.chips.gpus"]):
    from tests.emu.timing.card_fuzzing import SEEDS, check


def main(corpus: str, *options: str) -> None:
    Path(corpus).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS):
        Path(corpus, f"seed{number}").write_bytes(seed)
    with tempfile.TemporaryDirectory() as folder:
        atheris.Setup([sys.argv[0], corpus, "-max_len=512", *options], lambda data: check(data, Path(folder, "x.toml")))
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
