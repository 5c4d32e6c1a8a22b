// The same kernels for the host, written for its compiler to vectorise. Each takes the count of threads first.
#include <math.h>
#include <stdint.h>
#ifndef N
#define N 256
#endif

void saxpy(uint32_t threads, float *restrict y, const float *restrict x, float a) {
  for (uint32_t i = 0; i < threads; i++) y[i] = fmaf(a, x[i], y[i]);
}

void gemm(uint32_t threads, float *restrict c, const float *restrict a, const float *restrict b) {
  for (uint32_t row = 0; row < threads / N; row++)
    for (uint32_t k = 0; k < N; k++)
      for (uint32_t col = 0; col < N; col++) c[row * N + col] = fmaf(a[row * N + k], b[k * N + col], c[row * N + col]);
}

void wmma(uint32_t threads, float *restrict c, const _Float16 *restrict a, const _Float16 *restrict b) {
  static float wide_a[N * N], wide_b[N * N];
  for (uint32_t i = 0; i < N * N; i++) wide_a[i] = a[i], wide_b[i % N * N + i / N] = b[i];
  gemm(threads * 8, c, wide_a, wide_b);
}

void alu(uint32_t threads, uint32_t *restrict o, float *restrict f, uint32_t n) {
  for (uint32_t i = 0; i < threads; i++) o[i] = i + 1, f[i] = 0;
  for (uint32_t j = 0; j < n; j++)
    for (uint32_t i = 0; i < threads; i++) {
      uint32_t h = o[i];
      h ^= h << 13, h ^= h >> 17, h ^= h << 5, h += j;
      o[i] = h, f[i] = fmaf(f[i], 0.5f, (int32_t)(h & 0xffff));
    }
}

void mandel(uint32_t threads, uint32_t *o, uint32_t maxit) {
  for (uint32_t i = 0; i < threads; i++) {
    float cr = i % 128 * (3.0f / 128) - 2.0f, ci = i / 128 * (3.0f / 128) - 1.5f, x = 0, y = 0;
    uint32_t it = 0;
    for (; it < maxit && x * x + y * y <= 4.0f; it++) {
      float t = x * x - y * y + cr;
      y = 2.0f * x * y + ci, x = t;
    }
    o[i] = it;
  }
}
