import json
import random
import re

import pytest

import emu
from isa.targets import TARGETS
from tests.isa import llvm

KERNEL = """
@lds{n} = internal addrspace(3) global [{lds} x i8] poison
define amdgpu_kernel void @k{n}() "amdgpu-flat-work-group-size"="{threads},{threads}" {{
  call void asm sideeffect "", "~{{v{last}}}"()
  {use}
  ret void
}}
"""


@pytest.mark.parametrize("wgp_mode", [False, True])
@pytest.mark.parametrize("wave_size", [32, 64])
@pytest.mark.parametrize("arch", TARGETS)
def test_a_sweep_against_clang(arch, wave_size, wgp_mode):
    rng = random.Random(f"{arch} {wave_size} {wgp_mode}")
    cases = [(vgprs, 0, 128) for step in range(8, 256, 8) for vgprs in (step, step + 1)]
    for _ in range(60):
        lds = rng.choice((0, rng.randrange(1, 65) * 1024, rng.randrange(1, 8192), rng.randrange(1, 65537)))
        cases.append(
            (rng.randrange(1, rng.choice((64, 257))), lds, rng.choice((32, 64, 96, 256, rng.randrange(1, 1025))))
        )
    source = ""
    for n, (vgprs, lds, threads) in enumerate(cases):
        use = f"store volatile i8 0, ptr addrspace(3) @lds{n}" * bool(lds)
        source += KERNEL.format(n=n, lds=lds, threads=threads, last=vgprs - 1, use=use)
    flags = ["-S", "-O1"] + ["-mcumode"] * (not wgp_mode)
    text = llvm.clang(source, *flags, language="ir", arch=arch, wave_size=wave_size).decode()
    theirs = dict(zip(cases, map(int, re.findall(r"; Occupancy: (\d+)", text)), strict=True))
    options = {"arch": arch, "wave_size": wave_size, "wgp_mode": wgp_mode}
    ours = {
        case: emu.occupancy(vgprs=case[0], lds_bytes=case[1], block=case[2], **options).waves_per_simd for case in cases
    }
    assert ours == theirs


@pytest.mark.parametrize(
    ("options", "limiter", "advice"),
    [
        ({"vgprs": 120}, "vgprs", "120 VGPRs give 12 waves; 96 would give 16"),
        ({"lds_bytes": 32768}, "lds", "32,768 bytes of LDS give 8 waves; 25,600 would give 10"),
        (
            {"vgprs": 192, "lds_bytes": 32768},
            "vgprs",
            "192 VGPRs and 32,768 bytes of LDS give 8 waves; 168 and 25,600 would give 9",
        ),
        ({"block": 768}, "workgroup size", "workgroups of 24 waves fill only 12 slots"),
        ({"vgprs": 96}, "wave slots", "all 16 wave slots are filled"),
    ],
)
def test_limiter_and_next_step(options, limiter, advice):
    found = emu.occupancy(**options)
    assert (found.limiter, found.advice) == (limiter, advice)


def test_only_whole_workgroups_are_resident():
    found = emu.occupancy(vgprs=168, block=(16, 16))
    assert (found.waves_per_simd, found.workgroups, found.resident_waves_per_simd) == (9, 4, 8)
    found = emu.occupancy(lds_bytes=2049, block=32)
    assert (found.waves_per_simd, found.workgroups) == (16, 128 * 1024 // 3072)
    assert emu.occupancy(vgprs=256, block=1024).workgroups == 0


def test_the_command(cli, tmp_path):
    status, text, _ = cli("occupancy", "--arch", "gfx1102", "--vgprs", 65, "--lds", 0, "--block", 64, "--json")
    assert (status, json.loads(text)["waves_per_simd"], json.loads(text)["limiter"]) == (0, 12, "vgprs")
    (tmp_path / "k.s").write_text("v_mov_b32 v130, v0\nv_add_f32 v1, v130, v0\ns_endpgm")
    status, text, _ = cli("occupancy", tmp_path / "k.s", "--live")
    assert text.startswith("10 of 16 waves per SIMD: 136 VGPRs give 10 waves; 120 would give 12")
    assert [line.split()[1] for line in text.splitlines()[-3:]] == ["2", "3", "0"]


@pytest.mark.parametrize(
    "arguments", ["", "--vgprs 257", "--lds 70000", "--block 0", "--block 2by2", "--vgprs 8 --live"]
)
def test_bad_input(cli, arguments):
    status, text, message = cli("occupancy", *arguments.split())
    assert (status, text, message.count("\n")) == (2, "", 1)
