"""The peak memory and CPU time of `report` and `export` on a large capture.

python -m benchmarks.large_traces MEGABYTES [--shape loop|waves] [--keep FOLDER] [--only CASE]...
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from _rdnasim.tables import text_table

_LOOP = """
    s_load_b32 s4, s[0:1], 0
    s_waitcnt lgkmcnt(0)
top:
    v_add_f32 v1, 1.0, v0
    v_add_f32 v2, 1.0, v0
    s_sub_u32 s4, s4, 1
    s_cbranch_scc0 top
    s_endpgm
"""
# For a megabyte of capture: the trips of one long wave, or the workgroups of eight waves that make ten trips each.
_TRIPS, _GROUPS = 77_000, 10_000
_CASES = {
    "report": "report {capture}",
    "page": "report {capture} --html {out}",
    "inferred": "report {bare}",
    **{viewer: f"export {{capture}} --to {viewer} --out {{out}}" for viewer in ("perfetto", "rocprof", "tinygrad")},
}


def _rdnasim(*arguments: object) -> tuple[int, float]:
    """The peak resident bytes and the CPU seconds of a command."""
    program = "import sys; from emu.cli import main; sys.exit(main(sys.argv[1:]))"
    child = subprocess.Popen([sys.executable, "-c", program, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"rdnasim {arguments[0]} failed")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), usage.ru_utime + usage.ru_stime


def _make(capture: Path, megabytes: int, shape: str, scratch: Path) -> None:
    (scratch / "loop.s").write_text(_LOOP)
    trips, grid, block = (megabytes * _TRIPS, 1, 32) if shape == "loop" else (9, megabytes * _GROUPS, 256)
    _rdnasim("run", scratch / "loop.s", f"--arg=u32:{trips}", f"--grid={grid}", f"--block={block}", "--out", capture)


def _without_sidecar(capture: Path, bare: Path) -> None:
    """As from a card, a capture without the model's stall causes has to be replayed."""
    bare.mkdir()
    manifest = json.loads((capture / "capture.json").read_text())
    manifest["files"].remove("stalls.bin")
    (bare / "capture.json").write_text(json.dumps(manifest))
    for name in manifest["files"]:
        (bare / name).symlink_to((capture / name).resolve())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("megabytes", type=int)
    parser.add_argument("--shape", choices=("loop", "waves"), default="loop", help="one long wave, or many short ones")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the capture from one run to the next")
    parser.add_argument("--only", choices=_CASES, action="append")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        capture = options.keep or scratch / "capture"
        if not capture.exists():
            _make(capture, options.megabytes, options.shape, scratch)
        _without_sidecar(capture, scratch / "bare")
        size, rows = sum(path.stat().st_size for path in capture.iterdir()), []
        for case in options.only or _CASES:
            places = {"capture": capture, "bare": scratch / "bare", "out": scratch / "out" / case}
            peak, seconds = _rdnasim(*(word.format(**places) for word in _CASES[case].split()))
            written = sum(path.stat().st_size for path in (scratch / "out").rglob("*"))
            shutil.rmtree(scratch / "out", ignore_errors=True)
            rows.append((case, peak // 10**6, f"{peak / size:.1f}", f"{seconds:.1f}", written // 10**6))
        print(f"a capture of {size // 10**6:,} MB")
        print(text_table(("case", "peak MB", "times the capture", "CPU s", "written MB"), rows, "<>>>>"))


if __name__ == "__main__":
    main()
