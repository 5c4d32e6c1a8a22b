import json
import os
import pickle
import warnings
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import isa
from isa import InputError
from sqtt import Capture, TraceWarning, find_captures
from sqtt.importers.pickles import read_pickle
from sqtt.writer import TracedLaunch, TraceWriter
from tests.isa.llvm import pal_shader
from tests.sqtt.containers import TWO_KERNELS, chunked_rgp, load_marker, rdf_rgp, three_dispatches, user_data
from tests.sqtt.traces import BASE, LOOP_PATH, capture_of, wave_events

pytestmark = pytest.mark.filterwarnings("error::sqtt.TraceWarning")


@pytest.fixture(scope="module")
def code():
    return isa.assemble(TWO_KERNELS, arch="gfx1101")


def check_three_dispatches(captures, engines):
    assert [(capture.kernel_name, capture.arch, capture.load_base) for capture in captures] == [
        (name, "gfx1101", BASE) for name in ("once", "twice", "once")
    ]
    for capture, cycles in zip(captures, [[23, 26], [19, 25, 26], [45, 46]], strict=True):
        assert [(wave.engine, wave.issues["cycle"].tolist()) for wave in capture.waves] == [
            (n, cycles) for n in engines
        ]
        assert len(capture.wave_table) == len(engines)


def write_profile(path, captures, version=110000):
    """With tinygrad's own classes."""
    device = pytest.importorskip("tinygrad.device")
    from tinygrad.runtime.ops_amd import ProfileSQTTEvent

    events = []
    for run, capture in enumerate(captures):
        events.append(device.ProfileProgramEvent("AMD", capture.kernel_name, capture.code_object, BASE, run))
        events += [ProfileSQTTEvent("AMD", run, engine, blob, True, run) for engine, blob in capture.streams.items()]
    path.write_bytes(pickle.dumps([*events, device.ProfileDeviceEvent("AMD", props={"gfx_target_version": version})]))
    return path


@pytest.fixture
def profile(tmp_path):
    busy = capture_of(wave_events(), wave_events(engine=1), engines=(0, 1), block=(8, 2, 2), name="../busy")
    return write_profile(tmp_path / "profile.pkl", [capture_of(), busy, capture_of()])


def test_a_tinygrad_profile(profile):
    captures = find_captures(profile)
    assert [(each.kernel_name, each.block, len(each.waves)) for each in captures] == [
        ("loop", (32, 1, 1), 1),
        ("../busy", (8, 2, 2), 2),
        ("loop", (32, 1, 1), 1),
    ]
    assert captures[1].waves[1].path().tolist() == LOOP_PATH


def test_choosing_a_dispatch(profile):
    assert Capture.open(f"{profile}#2").notes["origin"]["dispatch"] == 2
    assert Capture.open(profile, dispatch="../busy").notes["origin"]["dispatch"] == 1
    with pytest.warns(TraceWarning, match="holds 3 dispatches; taking _busy"):
        assert Capture.open(profile).kernel_name == "../busy"
    with pytest.raises(InputError, match="no dispatch '3'; it has 0 loop, 1"):
        Capture.open(profile, dispatch=3)


def test_importing_twice_gives_the_same_folders(profile, tmp_path, cli):
    for _ in range(2):
        status, out, _ = cli("captures", profile, "--out", tmp_path / "out", "--json")
        assert status == 0
    assert [row["issue_tokens"] for row in json.loads(out)["captures"]] == [10, 20, 10]
    assert sorted(len(capture.waves) for capture in find_captures(tmp_path / "out")) == [1, 1, 2]


def test_a_search_passes_over_other_families(profile, tmp_path):
    capture_of().save(tmp_path / "deeper" / "folder")
    write_profile(tmp_path / "mi350.pkl", [replace(capture_of(), streams={0: bytes([0x11, 0x80]) * 16})], version=90500)
    with pytest.warns(TraceWarning, match=r"passed over .*mi350\.pkl: gfx950 is not an RDNA3 or RDNA4 target"):
        assert len(find_captures(tmp_path)) == 4


def test_no_code_in_a_pickle_runs(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    (tmp_path / "trap.pkl").write_bytes(pickle.dumps([Trap()]))
    with pytest.raises(InputError, match="holds no SQTT trace"):
        find_captures(tmp_path / "trap.pkl")
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    "data",
    [
        b"\x80\x04Nr\xff\xff\xff\x7f.",  # a memo index of two thousand million
        b"\x80\x04\x8e" + (2**62).to_bytes(8, "little"),  # as many bytes
        b"\x80\x04})" + b"\x85" * 300_000 + b"Ns.",  # a key nested deeper than the stack
    ],
    ids=["memo", "length", "depth"],
)
def test_pickles_that_harm_the_standard_reader(tmp_path, data):
    (tmp_path / "bad.pkl").write_bytes(data)
    with pytest.raises(InputError, match=r"bad\.pkl"):
        find_captures(tmp_path / "bad.pkl")


_SCALARS = st.none() | st.booleans() | st.integers() | st.text() | st.binary() | st.floats(allow_nan=False)


@given(st.recursive(_SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner)), st.integers(3, 5))
def test_plain_data_reads_as_pickle_wrote_it(value, protocol):
    assert read_pickle(pickle.dumps([value, value], protocol), "here") == [value, value]


def test_rocprof_files(tmp_path, code):
    markers = [*user_data(int.from_bytes(b"\0ROC", "little"), 524801), *load_marker(1, 0x1000), *load_marker(7, BASE)]
    (tmp_path / "42_gfx1101_code_object_id_7.out").write_bytes(code.file)
    (tmp_path / "99_gfx1101_code_object_id_7.out").write_bytes(b"another process's")
    for engine in (0, 3):
        for run in (2, 10):
            (tmp_path / f"42_5_shader_engine_{engine}_{run}.att").write_bytes(three_dispatches(code, BASE, markers))
    check_three_dispatches(find_captures(tmp_path / "42_5_shader_engine_3_2.att"), [0, 3])
    assert [each.notes["origin"]["file"][-6:] for each in find_captures(tmp_path)] == ["_2.att"] * 3 + ["10.att"] * 3


def test_rocprof_runs_in_one_folder_keep_their_own_code(tmp_path):
    markers = [*user_data(int.from_bytes(b"\0ROC", "little")), *load_marker(1, BASE)]
    codes = {
        name: isa.assemble(TWO_KERNELS.replace("v0, 1", f"v0, {n}"))
        for n, name in enumerate(("gemm", "gemm_new", "gemm_7"))
    }
    for name, code in codes.items():
        (tmp_path / f"{name}_gfx1100_code_object_id_1.out").write_bytes(code.file)
        (tmp_path / f"{name}_5_shader_engine_0_1.att").write_bytes(three_dispatches(code, BASE, markers))

    def code_of(name):
        return find_captures(tmp_path / f"{name}_5_shader_engine_0_1.att")[0].code_object

    assert {name: code_of(name) for name in codes} == {name: code.file for name, code in codes.items()}
    (tmp_path / "gemm_new_gfx1100_code_object_id_1.out").rename(tmp_path / "code_object_id_1.out")
    assert code_of("gemm_new") == codes["gemm_new"].file
    (tmp_path / "code_object_id_1.out").unlink()
    assert code_of("gemm_new") == b""


@pytest.mark.parametrize("wgp_mode", [False, True])
def test_a_shaders_mode_is_the_streams_and_its_target_the_users(tmp_path, wgp_mode):
    shader = isa.load(pal_shader())
    address, rsrc1 = BASE + shader.kernel().entry_address, wgp_mode << 29 | 5
    writer = TraceWriter(11, launch=TracedLaunch(address, (1, 1, 1), (64, 1, 1), 64, rsrc1))
    (tmp_path / "frame.rgp").write_bytes(chunked_rgp(writer.finish(), shader.file, BASE))
    assert Capture.open(tmp_path / "frame.rgp").arch == "gfx1100"
    Capture.open(tmp_path / "frame.rgp", arch="gfx1151").save(tmp_path / "saved")
    kernel = Capture.open(tmp_path / "saved").kernel
    assert (kernel.target.name, kernel.descriptor.wgp_mode, kernel.descriptor.vgprs) == ("gfx1151", wgp_mode, 24)


def test_a_raw_stream_has_tokens_but_no_instructions(tmp_path, cli):
    (tmp_path / "raw.bin").write_bytes(capture_of().streams[0])
    with warnings.catch_warnings(action="always"):
        status, out, err = cli("decode", tmp_path / "raw.bin")
    assert (status, out.count("VALUINST"), out.count("v_add")) == (0, 4, 0)
    assert "does not have the kernel's code object" in err
    assert "unknown origin" in out


@pytest.mark.parametrize("container", [chunked_rgp, rdf_rgp])
def test_rgp_files(tmp_path, code, container):
    (tmp_path / "frame.rgp").write_bytes(
        container(dict.fromkeys((1, 2), three_dispatches(code, BASE)), code.file, BASE)
    )
    check_three_dispatches(find_captures(tmp_path / "frame.rgp"), [1, 2])


def test_recordings_end_to_end_in_one_rgp_stream(tmp_path):
    capture = capture_of()
    stream = capture.streams[0][:-1] + b"\x90"  # the start of a REG token, which would swallow the next header
    (tmp_path / "joined.rgp").write_bytes(chunked_rgp({0: stream * 2}, capture.code_object, BASE))
    assert [each.waves[0].path().tolist() for each in find_captures(tmp_path / "joined.rgp")] == [LOOP_PATH] * 2


def test_an_rgp_file_cut_short(tmp_path, code):
    data = chunked_rgp(dict.fromkeys((1, 2), three_dispatches(code, BASE)), code.file, BASE)
    (tmp_path / "cut.rgp").write_bytes(data[:-100])
    with pytest.warns(TraceWarning, match="cut short inside the chunk"):
        assert [list(each.streams) for each in find_captures(tmp_path / "cut.rgp")] == [[1, 2], [1], [1]]
    (tmp_path / "cut.rgp").write_bytes(data[:100])
    with pytest.raises(InputError, match="cut short"):
        find_captures(tmp_path / "cut.rgp")


@pytest.mark.parametrize(("name", "data"), [("a.txt", b"hello, world"), ("a.pkl", b""), ("a.att", b"\x11\x80" * 9)])
def test_other_files_are_refused(tmp_path, cli, name, data):
    (tmp_path / name).write_bytes(data)
    status, out, err = cli("decode", tmp_path / name)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert name in err
