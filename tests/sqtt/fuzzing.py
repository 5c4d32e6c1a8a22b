"""What the fuzzer in `fuzz/traces.py` and the seeded tests both run: any bytes give captures or an `InputError`."""

import json
import shutil
import warnings
from contextlib import suppress
from dataclasses import replace

import numpy as np

import emu
import isa
import sqtt
from sqtt.listing import token_lines
from tests.emu.tools.report.handmade import summing
from tests.sqtt import containers, traces

SEPARATOR = b"\n--next file--\n"
FILES = {
    "stream": ["se0.sqtt"],
    "pickle": ["profile.pkl"],
    "att": ["1_2_shader_engine_0_1.att", "1_2_shader_engine_1_1.att", "1_gfx1100_code_object_id_7.out"],
    "rgp": ["frame.rgp"],
    "folder": ["capture.json", "se0.sqtt", "kernel.hsaco", "se1.sqtt"],
    "report": ["capture.json", "se0.sqtt", "kernel.hsaco", "stalls.bin"],
}


def seeds(target, scratch):
    code = isa.assemble(containers.TWO_KERNELS)
    markers = [*containers.user_data(int.from_bytes(b"\0ROC", "little")), *containers.load_marker(7, traces.BASE)]
    stream = containers.three_dispatches(code, traces.BASE, markers)
    loops = [traces.capture_of(arch=arch) for arch in ("gfx1100", "gfx1200")]
    if target == "stream":
        yield from (stream, *(capture.streams[0] for capture in loops))
    elif target == "att":
        yield SEPARATOR.join([stream, stream, code.file])
    elif target == "rgp":
        for container in (containers.chunked_rgp, containers.rdf_rgp):
            yield container({0: stream, 1: stream}, code.file, traces.BASE)
    elif target == "pickle":
        yield from (sqtt.export(capture, to="tinygrad", out=scratch / "seed").read_bytes() for capture in loops)
    elif target == "report":
        for capture in (summing(), replace(summing(arch="gfx1200"), synthetic=False)):
            shutil.rmtree(scratch / "seed", ignore_errors=True)
            capture.save(scratch / "seed")
            yield SEPARATOR.join((scratch / "seed" / name).read_bytes() for name in FILES[target])
    else:
        for capture in loops:
            capture.save(scratch / "seed")
            yield SEPARATOR.join((scratch / "seed" / name).read_bytes() for name in FILES[target][:3])


def check(target, data, scratch):
    """Returns how many waves were read."""
    folder = scratch / "input"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, content in zip(FILES[target], data.split(SEPARATOR), strict=False):
        (folder / name).write_bytes(content)
    with warnings.catch_warnings(action="ignore", category=UserWarning), suppress(isa.InputError):
        if target == "report":
            result = emu.report(folder, html=scratch / "page.html")
            str(result).encode(), json.dumps(result.to_dict(), allow_nan=False)
            return result.traced_waves
        captures = sqtt.find_captures(folder if target == "folder" else folder / FILES[target][0])
        if target == "stream":
            assert sqtt.decode(data).encode() == data
            known = traces.capture_of(arch=captures[0].arch)
            captures.append(replace(known, streams={0: data}))
        return sum(use(capture, scratch) for capture in captures[-2:])
    return 0


def use(capture, scratch):
    for engine in capture.streams:
        for lines in token_lines(capture, engine, everything=True):
            "".join(lines).encode()
    for wave in capture.waves:
        assert np.all(np.diff(wave.issues["cycle"]) >= 0)
        assert np.all(wave.path() >= 0)
    str(sqtt.compare(capture, capture))
    capture._repr_html_().encode()
    for viewer in ("perfetto", "tinygrad", "rocprof"):
        with suppress(isa.InputError):
            sqtt.export(capture, to=viewer, out=scratch / viewer)
    shutil.rmtree(scratch / "saved", ignore_errors=True)
    capture.save(scratch / "saved")
    assert sqtt.Capture.open(scratch / "saved").streams == capture.streams
    return len(capture.waves)
