import csv
import json
import pickle
from dataclasses import replace

import pytest

import isa
from isa import InputError
from sqtt import Capture, Kind, TraceWarning, export
from sqtt.exporters.perfetto import write_timeline
from sqtt.layout import Place
from tests.sqtt.containers import TWO_KERNELS
from tests.sqtt.traces import LOOP, LOOP_LIFETIME, LOOP_TOKENS, VALU, WAIT, capture_of, event, wave_events

HOSTILE = '=cmd|"/c calc"!A1,\n;@SUM(1)</script>'


@pytest.fixture
def capture():
    waves = wave_events(), wave_events(start=103, slot=1), wave_events(start=200), wave_events([], simd=1)
    return capture_of(*waves, event(113, Kind.WAVE_READY, 1), name=HOSTILE)


def test_perfetto_slices_nest_and_hold_every_issue(capture, tmp_path, cli):
    capture.save(tmp_path / "capture")
    assert cli("export", tmp_path / "capture", "--to", "perfetto", "--out", tmp_path / "trace.json")[0] == 0
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    slices, open_until = [each for each in events if each["ph"] == "X"], {}
    for each in slices:
        stack = open_until.setdefault(each["tid"], [])
        while stack and stack[-1] <= each["ts"]:
            stack.pop()
        assert len(stack) == (each["cat"] != "wave")
        assert each["ts"] + each["dur"] <= min(stack, default=10**9)
        stack.append(each["ts"] + each["dur"])
    assert [each["ts"] for each in slices if each["name"] == "v_mul_f32"] == [16, 32, 19, 35, 116, 132]
    assert sum("args" in each for each in slices) == 3 * len(LOOP_TOKENS)
    assert [each["args"]["waves"] for each in events if each["ph"] == "C"] == [2, 3, 2, 1, 0, 1, 0]


@pytest.mark.parametrize("arch", ["gfx1100", "gfx1201"])
def test_tinygrads_viz_loads_the_profile(tmp_path, arch):
    serve = pytest.importorskip("tinygrad.viz.serve")
    from tinygrad.renderer.amd.sqtt import map_insts

    capture = capture_of(arch=arch)
    profile = serve.load_pickle(export(capture, to="tinygrad", out=tmp_path / "profile.pkl"), default=[])
    data = serve.VizData(serve.RewriteTrace([], [], {}))
    serve.get_profile(data, profile)
    (step,) = [step for context in data.ctxs for step in context["steps"] if step["name"] == "SE:0 PKTS"]
    assert serve.get_render(data, step["query"])["value"]
    issued = [(packet._time, info.pc) for packet, info in map_insts(profile[2].blob, profile[1].lib, arch) if info]
    addresses = [capture.program.instructions[index].address for index in (0, 1, 3, 4, 5, 1, 3, 4, 5, 6, 7)]
    assert issued == list(zip([110, 111, 116, 117, 119, 127, 132, 133, 135, 138, 142], addresses, strict=True))
    assert type(pickle.loads((tmp_path / "profile.pkl").read_bytes())[2]).__name__ == "ProfileSQTTEvent"


def test_viz_gets_the_kernel_alone_from_an_object_with_several(tmp_path):
    map_insts = pytest.importorskip("tinygrad.renderer.amd.sqtt").map_insts
    traced = capture_of(wave_events([(9, VALU), (1, VALU), (3, WAIT)]))
    capture = replace(traced, code_object=isa.assemble(TWO_KERNELS).file, kernel_name="twice")
    _, program, trace = pickle.loads(export(capture, to="tinygrad", out=tmp_path / "profile.pkl").read_bytes())
    moved = [
        info.inst.src0.offset - 128
        for _, info in map_insts(trace.blob, program.lib, "gfx1100")
        if info and hasattr(info.inst, "src0")
    ]
    assert moved == [2, 3]


def test_an_exported_profile_comes_back_as_synthetic(tmp_path):
    back = Capture.open(export(capture_of(arch="gfx1151"), to="tinygrad", out=tmp_path / "profile.pkl"))
    assert (back.synthetic, back.arch, back.streams) == (True, "gfx1151", capture_of(arch="gfx1151").streams)


def test_viz_cannot_follow_another_simd(tmp_path):
    with pytest.warns(TraceWarning, match="another SIMD"):
        export(capture_of(wave_events(simd=2), traced=Place(simd=2)), to="tinygrad", out=tmp_path / "profile.pkl")


def test_viz_cannot_decode_buffer_instructions(tmp_path):
    with pytest.warns(TraceWarning, match="cannot decode its buffer_gl0_inv"):
        export(capture_of(text=f"{LOOP}buffer_gl0_inv"), to="tinygrad", out=tmp_path / "profile.pkl")


def test_the_rocprof_folder_has_what_the_viewer_reads(capture, tmp_path):
    folder = export(capture, to="rocprof", out=tmp_path / "ui")
    index, code, occupancy = (
        json.loads((folder / f"{name}.json").read_text()) for name in ("filenames", "code", "occupancy")
    )
    assert index["wave_filenames"]["0"]["0"]["0"] == {
        "0": ["se0_sm0_sl0_wv0.json", 100, 142],
        "1": ["se0_sm0_sl0_wv1.json", 200, 242],
    }
    wave = json.loads((folder / "se0_sm0_sl0_wv0.json").read_text())["wave"]
    assert wave["instructions"][2] == [113, 6, 3, 4, 4]  # ready at 113, issued at 116
    assert wave["instructions"][-2:] == [[136, 9, 2, 3, 7], [139, 11, 0, 3, 8]]
    assert [row[1] for row in wave["instructions"]] == [2, 6, 6, 2, 7, 6, 6, 2, 8, 9, 11]
    assert sum(cycles for _, cycles in wave["timeline"]) == LOOP_LIFETIME
    assert [row[2] for row in code["code"]] == list(range(9))
    assert code["code"][4][0].startswith("v_mul_f32")
    assert code["code"][4][6:] == [6, 9, 3, 21]
    assert (occupancy["version"][0], len(occupancy["0"]), occupancy["dispatches"]["1"]) == ("3", 8, HOSTILE)


def statistics(capture, folder):
    with (export(capture, to="rocprof", out=folder) / "stats.csv").open(newline="") as file:
        return [(int(row["Hitcount"]), int(row["Latency"]), int(row["Idle"])) for row in csv.DictReader(file)][1:]


@pytest.mark.parametrize(("text", "token"), [("v_mov_b32 v0, 0", VALU), ("s_nop 0", WAIT)])
def test_a_barriers_wait_is_charged_to_the_barrier(tmp_path, text, token):
    gfx11 = capture_of(wave_events([(1, (Kind.INST, 19)), (500, token)]), text=f"s_barrier\n{text}\ns_endpgm")
    assert statistics(gfx11, tmp_path / "ui") == [(1, 500, 1), (1, 1, 0), (1, 3, 0)]
    text = f"s_barrier_signal -1\ns_barrier_wait -1\n{text}\ns_endpgm"
    gfx12 = capture_of(wave_events([(1, (Kind.INST, 122)), (500, token)]), text=text, arch="gfx1201")
    assert statistics(gfx12, tmp_path / "ui") == [(1, 1, 1), (1, 499, 0), (1, 1, 0), (1, 3, 0)]


def test_exports_do_not_depend_on_how_the_stream_is_cut_into_pieces(capture, tmp_path, monkeypatch):
    def exported():
        events = json.loads(export(replace(capture), to="perfetto", out=tmp_path / "trace.json").read_text())
        files = {path.name: path.read_text() for path in export(capture, to="rocprof", out=tmp_path / "ui").iterdir()}
        for name in [name for name in files if name.startswith("se")]:
            wave = json.loads(files[name])["wave"]
            files[name] = wave["instructions"], [state for state, cycles in wave["timeline"] for _ in range(cycles)]
        return sorted(map(str, events["traceEvents"])), files

    whole = exported()
    monkeypatch.setattr("sqtt.tokens.PIECE_BYTES", 4)
    assert exported() == whole


def test_a_programs_timeline(tmp_path):
    spans = [("queue", "b", 1500, 2000, {}), ("queue", HOSTILE, 0, 2000, {"grid": [4]}), ("copies", "c", 10, 5, {})]
    write_timeline(tmp_path / "program.json", [*spans, ("queue", "d", 2000, 1, {})])
    events = json.loads((tmp_path / "program.json").read_text())["traceEvents"]
    tracks = {each["tid"]: each["args"]["name"] for each in events if each["name"] == "thread_name"}
    slices = {each["name"]: each for each in events if each["ph"] == "X"}
    assert [(tracks[each["tid"]], each["ts"], each["dur"], each["args"]) for each in slices.values()] == [
        ("queue", 0, 2, {"grid": [4]}),
        ("copies", 0.01, 0.005, {}),
        ("queue", 1.5, 2, {}),
        ("queue", 2, 0.001, {}),
    ]
    assert slices[HOSTILE]["tid"] == slices["d"]["tid"] != slices["b"]["tid"]


def test_names_stay_text_in_the_csv(capture, tmp_path):
    with (export(capture, to="rocprof", out=tmp_path / "ui") / "stats.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["CodeObj", "Vaddr", "Instruction", "Hitcount", "Latency", "Stall", "Idle", "Source"]
    assert rows[0]["Instruction"] == "; '=cmd|\"/c calc\"!A1,\n;'@SUM(1)</script>"
    assert [row["Hitcount"] for row in rows[1:4]] == ["3", "6", "0"]


def test_only_an_earlier_export_is_replaced(capture, tmp_path):
    export(capture, to="rocprof", out=tmp_path / "ui")
    export(capture_of(), to="rocprof", out=tmp_path / "ui")
    with pytest.raises(InputError, match="code object"):
        export(replace(capture, code_object=b""), to="rocprof", out=tmp_path / "ui")
    assert [path.name for path in (tmp_path / "ui").glob("se*")] == ["se0_sm0_sl0_wv0.json"]
    (tmp_path / "ui" / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not an earlier export"):
        export(capture, to="rocprof", out=tmp_path / "ui")
    assert [path.name for path in tmp_path.iterdir()] == ["ui"]
