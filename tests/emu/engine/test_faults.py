import numpy as np
import pytest

import emu
import isa

START = "s_load_b64 s[0:1], s[0:1], 0\nv_lshlrev_b32 v0, 2, v0\ns_waitcnt 0\n"


@pytest.mark.parametrize("timing", [False, True])
@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("global_load_b32 v1, v0, s[0:1] offset:100", r"wave 1, lane 7, .*`global_load_b32 .*offset 256 of argument 0"),
        ("global_load_b128 v[4:7], v0, s[0:1]", r"wave 1, lane 29, .*16 bytes at address 0x\w+f4"),
        ("global_store_b8 v0, v0, s[0:1] offset:-1", r"wave 0, lane 0, .*1 bytes before argument 0"),
        ("v_mov_b32 v1, 0\nflat_store_b32 v[0:1], v0", r"lane 0, .*address 0x0, which is outside every buffer$"),
        ("v_mov_b32 v1, -1\nglobal_load_b32 v0, v[0:1], off", r"address 0xffffffff00000000, which is outside"),
        ("s_load_b128 s[4:7], s[0:1], 252", r"wave 0, at .*`s_load_b128 .*outside every buffer"),
        ("global_atomic_add_u32 v0, v0, s[0:1] offset:-2", r"outside every buffer"),
        ("v_mov_b32 v0, 2\nglobal_atomic_add_u32 v0, v0, s[0:1]", r"lane 0, .*not aligned"),
        ("scratch_store_b32 v0, v0, off offset:1000", r"lane 6, .*scratch at address 0x400"),
        (".long 0xffffffff", r"at 0x\w+ \(assembly:\d+\) `.long 0xffffffff`.*illegal instruction"),
        ("s_code_end", r"illegal instruction"),
        ("image_load_pck v0, v0, s[0:7] dmask:1 dim:SQ_RSRC_IMG_1D", r"`image_load_pck .*not executed"),
        ("s_trap 2", r"`s_trap 2`: the kernel traps"),
        ("s_sethalt 1", r"halts"),
        ("s_branch 100", r"`s_branch 100`.*no instruction starts"),
        ("s_setpc_b64 s[0:1]", r"`s_setpc_b64 .*no instruction starts"),
    ],
)
def test_a_fault_says_who_where_and_why(code, message, timing):
    with pytest.raises(emu.GuestFault, match=rf"kernel \w+, workgroup \(0, 0, 0\), .*{message}"):
        emu.run(isa.assemble(f"{START}{code}\ns_endpgm"), np.zeros(64, np.uint32), block=64, timing=timing)


def test_running_off_the_end():
    with pytest.raises(emu.GuestFault, match=r"`v_nop`.*s_endpgm missing"):
        emu.run(isa.assemble("v_nop"), timing=False)


def test_a_read_only_array_stays_so():
    with pytest.raises(emu.GuestFault, match="read-only"):
        emu.run(
            isa.assemble(f"{START}global_store_b32 v0, v0, s[0:1]\ns_endpgm"), np.frombuffer(bytes(128)), timing=False
        )


def test_inactive_lanes_do_not_fault():
    out = np.zeros(3, np.uint32)
    emu.run(isa.assemble(f"{START}s_mov_b32 exec_lo, 6\nglobal_store_b32 v0, v0, s[0:1]\ns_endpgm"), out, timing=False)
    assert out.tolist() == [0, 4, 8]


def test_one_access_may_span_buffers():
    code = """
        s_load_b128 s[0:3], s[0:1], 0
        s_waitcnt 0
        v_cmp_eq_u32 vcc_lo, 0, v0
        v_mov_b32 v2, s0
        v_mov_b32 v3, s1
        v_cndmask_b32 v2, s2, v2
        v_cndmask_b32 v3, s3, v3
        v_add_nc_u32 v0, 5, v0
        global_store_b32 v[2:3], v0, off
        s_endpgm"""
    first, second = np.zeros(1, np.uint32), np.zeros(1, np.uint32)
    emu.run(isa.assemble(code), first, second, block=2, timing=False)
    assert (first[0], second[0]) == (5, 6)


def test_the_hosts_rounding_mode_is_left_alone():
    emu.run(isa.assemble("s_round_mode 15\nv_add_f32 v0, v0, v0\ns_endpgm"), timing=False)
    assert float.fromhex("0x1.8p-53") + float(len("1")) > 1
