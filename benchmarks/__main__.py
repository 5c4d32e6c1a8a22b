"""python -m benchmarks [MEASURE...] [--tinygrad CHECKOUT] [--remu LIBRARY] [--release CHECKOUT]"""

from argparse import ArgumentParser
from pathlib import Path

from benchmarks.measures import MEASURES, Peers

parser = ArgumentParser("python -m benchmarks", description="Measure speed and memory, and print Markdown tables.")
parser.add_argument("measures", nargs="*", metavar="MEASURE", help=f"any of {', '.join(MEASURES)}; by default all")
parser.add_argument("--tinygrad", type=Path, metavar="CHECKOUT", help="its emulator needs `clang` on PATH")
parser.add_argument("--remu", type=Path, metavar="LIBRARY", help="libremu.so or libremu.dylib")
parser.add_argument("--release", type=Path, metavar="CHECKOUT", help="of an earlier rdnasim")
options = parser.parse_args()
if unknown := set(options.measures) - MEASURES.keys():
    parser.error(f"there is no measure {unknown.pop()}")
emulator = options.tinygrad and options.tinygrad / "test/mockgpu/amd/emu.py"
for path in filter(None, (emulator, options.remu, options.release and options.release / "emu/__init__.py")):
    if not path.is_file():
        parser.error(f"there is no file {path}")

for name in options.measures or MEASURES:
    print(f"\n{MEASURES[name].__doc__}\n")
    for number, row in enumerate(MEASURES[name](Peers(options.tinygrad, options.remu, options.release))):
        print(f"| {' | '.join(row)} |", *["|---" + "|--:" * (len(row) - 1) + "|"] * (number == 0), sep="\n", flush=True)
