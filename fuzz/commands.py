"""Coverage-guided fuzzing of the debugger's commands. Needs atheris.

python -m fuzz.commands CORPUS_DIR -max_total_time=60
"""

import sys
from pathlib import Path

import atheris

# The modules with compiled loops are left out, since numba cannot read instrumented bytecode.
_MODULES = "breakpoints buffers code commands expressions fragments navigation numbers places provenance session"

with atheris.instrument_imports(include=[f"emu.tools.debug.{name}" for name in _MODULES.split()]):
    import emu.tools.debug.debugger  # noqa: F401  # `emu` would import it later
    from tests.emu.tools.debug.fuzzing import SEEDS, check


def main(corpus: str, *options: str) -> None:
    Path(corpus).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS):
        Path(corpus, f"seed{number}").write_text(seed)
    atheris.Setup([sys.argv[0], corpus, "-max_len=300", *options], check)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
