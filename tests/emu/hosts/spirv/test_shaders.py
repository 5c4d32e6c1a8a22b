"""One shader on the command line, compiled by the real RADV."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import emu
from benchmarks import matvec
from emu.cli._launch import LaunchFlags
from emu.hosts.spirv.arguments import Arguments
from emu.hosts.spirv.interface import read_interface
from emu.hosts.spirv.sources import spirv_of
from emu.tools.run import RunOptions, run_launch
from isa import InputError
from tests.emu.hosts.amdgpu.running import require_vulkan

require_vulkan()

HEADER = "#version 460\n#extension GL_EXT_buffer_reference : enable\n#extension GL_KHR_shader_subgroup_basic : enable\n"
INPUTS = """
layout(local_size_x_id = 0) in;
layout(constant_id = 7) const float SCALE = 1;
layout(set = 1, binding = 0) uniform U { vec3 a; uint c[2]; };
layout(binding = 5) buffer X { float x[]; };
layout(buffer_reference) buffer Far { uint lanes; };
layout(push_constant) uniform P { uint n; vec2 add; Far far; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < n) x[i] = x[i] * SCALE + add.y + a.z + c[1];
    if (i == 0) far.lanes = gl_SubgroupSize * gl_NumWorkGroups.x;
}"""
ARGUMENTS = ["arange:f32:70", "{float3:1,2,100,u32:5,u32:1000}", "u32:66", "float2:9,0.5", "zeros:u32:1"]


def written(folder, text, name="scale.comp"):
    (folder / name).write_text(HEADER + text)
    return folder / name


def options(specs):
    return [f"--arg={spec}" for spec in specs]


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    source = written(tmp_path_factory.mktemp("shader"), INPUTS)
    source.with_suffix(".spv").write_bytes(spirv_of(source, ""))
    return source.with_suffix(".spv")


@pytest.mark.parametrize(("arch", "lanes"), [("gfx1100", 64), ("gfx1201", 32)])
def test_a_shader_gets_its_bindings_constants_and_subgroup_size(cli, binary, arch, lanes):
    launch = ["--constant=SCALE=2", "--block=40", "--grid=2", f"--arch={arch}", f"--subgroup-size={lanes}"]
    status, out, errors = cli("run", binary, *options(ARGUMENTS), *launch, "--print=0", "--print=4", "--json")
    assert status == 0, errors
    result, x = json.loads(out), np.arange(70)
    assert result["arguments"] == {"0": np.where(x < 66, 2 * x + 1100.5, x).tolist(), "4": [2 * lanes]}
    assert result["kernel"].startswith("scale_") and result["cycles"] > 0


# GLSL's type, its format, a texel's position from the invocation's, and the array.
IMAGES = [
    ("uimage1D", "r16ui", "p.x", (37,), "u2"),
    ("uimage1DArray", "rg8ui", "p.xy", (3, 37, 2), "u1"),
    ("uimage2D", "r8ui", "p.xy", (19, 37), "u1"),
    ("uimage2D", "rgba8ui", "p.xy", (19, 37, 4), "u1"),
    ("uimage2D", "r32ui", "p.xy", (1, 37), "u4"),
    ("uimage2D", "r32ui", "p.xy", (2, 37), "u4"),
    ("uimage2D", "rgba32ui", "p.xy", (19, 3, 4), "u4"),
    ("uimage2DArray", "rgba16ui", "p", (3, 19, 37, 4), "u2"),
    ("uimage3D", "r32ui", "p", (3, 19, 37), "u4"),
    ("uimageBuffer", "rg16ui", "p.x", (37, 2), "u2"),
]


@pytest.mark.parametrize("arch", ["gfx1100", "gfx1201"])
def test_arrays_become_images_and_come_back(tmp_path, arch):
    """Each texel gets a number made of its position added to it."""
    text, body, arrays, expected = "layout(local_size_x = 37) in;\n", "", [], []
    for n, (type_, format_, position, shape, dtype) in enumerate(IMAGES):
        axes = {"p.x": 1, "p.xy": 2, "p": 3}[position]
        text += f"layout(binding = {n}, {format_}) uniform {type_} i{n};\n"
        guard = ["p.y + p.z == 0", "p.z == 0", "true"][axes - 1]
        body += f"if ({guard}) imageStore(i{n}, {position}, imageLoad(i{n}, {position}) + p.x + 3 * p.y + 11 * p.z);\n"
        arrays.append(np.random.default_rng(n).integers(0, 100, shape, dtype))
        added = sum(weight * index for weight, index in zip((1, 3, 11), np.indices(shape)[:axes][::-1], strict=False))
        expected.append(arrays[-1] + added)
    file = written(tmp_path, f"{text}void main() {{ ivec3 p = ivec3(gl_GlobalInvocationID);\n{body}}}")
    with LaunchFlags(arch=arch, grid="1,19,3").open(file, arrays) as case:
        run_launch(case.device, case.launch, RunOptions(timing=False))
        for buffer, wanted, image in zip(case.buffers, expected, IMAGES, strict=True):
            np.testing.assert_array_equal(buffer.contents(case.launch.space), wanted, str(image))


def test_a_sampler_filters_an_array_of_bytes(cli, tmp_path):
    text = """layout(binding = 0) uniform sampler2D picture; layout(binding = 1) buffer O { float o; };
        void main() { o = textureLod(picture, vec2(0, 0.375), 0).r; }"""
    launch = "--arg=arange:u8:4x4", "--arg=zeros:f32:1", "--sampler=repeat,linear", "--print=1", "--no-timing", "--json"
    result = json.loads(cli("run", written(tmp_path, text), *launch)[1])
    assert result["arguments"]["1"] == pytest.approx([(4 + 7) / 2 / 255])  # between the two ends of row 1


def test_check_finds_a_missing_barrier_in_a_workgroup(cli, tmp_path):
    text = """layout(local_size_x = 128) in; layout(binding = 0) buffer X { uint x[]; }; shared uint row[128];
        void main() { uint i = gl_LocalInvocationID.x; row[i] = x[i]; SYNC; x[i] = row[127 - i]; }"""
    command = "check", written(tmp_path, text), "--arg=arange:u32:128"
    status, out, _ = cli(*command, "--flags=-DSYNC=")
    assert status == 1 and "race" in out
    assert cli(*command, "--flags=-DSYNC=barrier()")[0] == 0


def test_diff_compares_two_specializations(cli, binary):
    status, out, _ = cli("diff", binary, *options(ARGUMENTS), "--block=64", "--constant-b=7=2", "--no-timing")
    assert status == 1 and "63 of 70" in out


@pytest.mark.parametrize(
    ("specs", "more", "message"),
    [
        ([], [], "no argument is left for the storage buffer X (set 0, binding 5)"),
        (ARGUMENTS[:3], [], "there is no argument for add[0] (f32), add[1] (f32), far (an array, by address)"),
        ([*ARGUMENTS, "u32:1"], [], "argument 5 is more than the shader takes"),
        ([*ARGUMENTS[:2], "f32:66"], [], "argument 2 is not of the type of n (u32)"),
        (["zeros:f32:0"], [], "it is empty"),
        (ARGUMENTS, ["--constant=SIZE=1"], "the shader has 0, 7 SCALE"),
        (ARGUMENTS, ["--constant=7=x"], "'x' is not a float32"),
        (ARGUMENTS, ["--kernel=other"], "name one of its entry points with --kernel: main"),
        (ARGUMENTS, ["--sampler=cubic"], "give a filter"),
        (ARGUMENTS, ["--grid=1,65536"], "a Vulkan grid has at most"),
        (ARGUMENTS, ["--block=2048"], "at most 1,024 threads"),
        (ARGUMENTS, ["--constant=0=5000"], "1,024"),
        (ARGUMENTS, ["--lds=64"], "a shader takes no"),
        (ARGUMENTS, ["--block=8,8"], "its workgroup is (8, 1, 1)"),
    ],
)
def test_a_wrong_launch_is_refused(cli, binary, specs, more, message):
    status, _, errors = cli("run", binary, *options(specs), *more)
    assert status == 2 and message in errors


def test_a_module_is_known_by_its_content(cli, binary, tmp_path):
    (tmp_path / "dump").write_bytes(binary.read_bytes())
    assert "v_fma" in cli("disasm", tmp_path / "dump", "--constant=SCALE=3")[1]
    with pytest.raises(InputError, match="a Vulkan shader needs RADV"):
        emu.run(binary)


def test_a_mistake_in_glsl_is_shown_at_its_line(cli, tmp_path):
    file = written(tmp_path, "void main() { nothing = 1; }")
    status, _, errors = cli("run", file)
    assert status == 2 and f"{file}:4: 'nothing'" in errors


def test_glsl_as_windows_saves_it_gives_the_same_module(binary, tmp_path):
    Path(tmp_path, "a.comp").write_bytes((HEADER + INPUTS).replace("\n", "\r\n").encode("utf-16"))
    assert spirv_of(tmp_path / "a.comp", "") == binary.read_bytes()


@given(st.lists(st.tuples(st.integers(0, 400), st.integers(0, 70) | st.integers(0, 2**32 - 1)), min_size=1, max_size=4))
def test_a_damaged_module_is_read_or_refused(binary, changes):
    words = np.frombuffer(binary.read_bytes(), "<u4").copy()
    for index, word in changes:
        words[index % len(words)] = word
    try:
        arguments = Arguments(read_interface(words.tobytes(), None), None)
    except InputError as error:
        assert str(error)
    else:
        assert len(arguments.push.data) <= 256


def test_the_benchmarks_quantised_product_is_right():
    arguments = matvec.arguments(5)
    (expected,) = matvec.outputs(*arguments)
    emu.run(matvec.kernel(), *arguments, grid=5, block=matvec.BLOCK, timing=False)
    assert expected.all() and arguments[0].tolist() == expected.tolist()
