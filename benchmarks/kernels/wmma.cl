#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#include "common.h"
#ifndef N
#define N 256
#endif
typedef half half16 __attribute__((ext_vector_type(16)));
typedef float float8 __attribute__((ext_vector_type(8)));
// One wave for each 16x16 tile of c = a * transpose(b).
kernel WG(32,1) void k(global float *c, global const half16 *a, global const half16 *b) {
  uint lane = LX % 16; float8 acc = 0;
  #pragma nounroll
  for (uint t = 0; t < N/16; t++)
    acc = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a[(GY*16+lane)*(N/16)+t], b[(GX*16+lane)*(N/16)+t], acc);
  for (uint r = 0; r < 8; r++) c[(GY*16+2*r+LX/16)*N + GX*16+lane] = acc[r];
}
