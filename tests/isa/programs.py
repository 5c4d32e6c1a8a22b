"""Sources that several tests share."""

from isa.kernel import own_code

OPENCL = """
__constant int table[4] = {11, 22, 33, 44};
__constant int *__constant pointers[2] = {table, table + 2};
__global int counter = 7;
__attribute__((noinline)) int twice(int x) { return 2 * x + counter; }
__attribute__((reqd_work_group_size(64, 2, 1)))
kernel void first(global int *out, int n, local float *shared) {
    int lane = __builtin_amdgcn_workitem_id_x();
    for (int i = 0; i < n; i++) out[lane] += twice(pointers[lane & 1][i & 1]);
}
kernel void second(global float *out, double scale) {
    out[__builtin_amdgcn_workitem_id_x()] *= scale;
}
"""

HAND_WRITTEN = """\
    .amdgcn_target "amdgcn-amd-amdhsa--gfx1100"
    .set STEP, 4
    .text
    .globl count
    .p2align 8
    .type count,@function
count:
    s_load_b64 s[2:3], s[0:1], 0x0      ; the buffer
    v_lshlrev_b32 v1, 2, v0
    s_mov_b32 s4, STEP * 3
loop:
    v_add_f32 v2, 0.5, v2
    s_sub_u32 s4, s4, STEP
    s_cmp_lg_u32 s4, 0
    s_cbranch_scc1 loop
    s_waitcnt lgkmcnt(0)
    global_store_b32 v1, v2, s[2:3] offset:16
    s_endpgm
    .rodata
    .p2align 6
    .amdhsa_kernel count
        .amdhsa_user_sgpr_kernarg_segment_ptr 1
        .amdhsa_next_free_vgpr .amdgcn.next_free_vgpr
        .amdhsa_next_free_sgpr .amdgcn.next_free_sgpr
        .amdhsa_wavefront_size32 1
    .end_amdhsa_kernel
    .amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: count
    .symbol: count.kd
    .args:
      - {.name: !str n, .offset: 0, .size: 8, .value_kind: global_buffer}
    .kernarg_segment_size: 8
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 0
    .wavefront_size: 32
    .sgpr_count: 5
    .vgpr_count: 3
    .max_flat_workgroup_size: 32
...
    .end_amdgpu_metadata
"""

LISTING = """
count.hsaco:\tfile format elf64-amdgpu

Disassembly of section .text:

0000000000001300 <count>:
\ts_branch 3                         // 000000001300: BFA00003 <count+0x10>
\t\t...

0000000000001310 <L0>:
\tv_mov_b32_e32 v1, 0x41             // 000000001310: 7E0202FF 00000041
\ts_cbranch_scc1 L0                  // 000000001318: BFA2FFFD
\ts_endpgm                           // 00000000131C: BFB00000
"""
RADV = """BB0:
\ts_nop 0                                                     ; bf800000
\t(then repeated 4 times)
\t(invalid instruction)                                       ; 7e0a391a
\ts_cbranch_scc0 BB1                                          ; bfa10000
BB1:
\ts_endpgm                                                    ; bfb00000

/* constant data */
[000000] 3f800000 40000000
"""
RGA = """shader main
  asic(GFX11)
  type(CS)
  wave_size(64)
  s_version     UC_VERSION_GFX11 | UC_VERSION_W64_BIT   // 000000000000: B0802006
  v_and_b32     v0, lit(0x000003ff), v0                 // 000000000004: 360000FF 000003FF
  s_endpgm                                              // 00000000000C: BFB00000
end
"""


def essentials(kernel):
    """What must be equal for two loads of one kernel, wherever they put it."""
    own = own_code(kernel)
    descriptor = kernel.descriptor.to_bytes()
    settings = descriptor[:16] + descriptor[24:]
    return kernel.target.name, settings.hex(), kernel.arguments, kernel.image[own.start : own.stop].hex()
