"""Coverage-guided fuzzing of the trace readers. Needs atheris.

    python -m fuzz.traces stream|pickle|att|rgp|folder|report CORPUS_DIR -max_total_time=600

With NUMBA_DISABLE_JIT=1 the compiled loops run as Python, where they guide the fuzzer too and indices are checked.
"""

import sys
import tempfile
from pathlib import Path

import atheris

import isa.objects.linker

isa.objects.linker.MAX_IMAGE_BYTES = 1 << 24  # or the fuzzer spends its time on images just below the limit

with atheris.instrument_imports(include=["sqtt", "emu.tools.report", "emu.tools.replay"]):
    import sqtt.code
    import sqtt.display
    import sqtt.importers.rgp
    import sqtt.importers.rocprof
    import sqtt.importers.tinygrad  # noqa: F401
    from tests.sqtt.fuzzing import check, seeds


def main(target: str, corpus: str, *options: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        Path(corpus).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds(target, Path(scratch))):
            Path(corpus, f"seed{number}").write_bytes(seed)
        atheris.Setup([sys.argv[0], corpus, "-timeout=20", *options], lambda data: check(target, data, Path(scratch)))
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
