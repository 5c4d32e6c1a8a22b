/* What clang puts before HIP source, for a clang that comes without its HIP headers. */
#pragma clang diagnostic ignored "-Winline-new-delete"

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((managed))
#define __CLANG_HIP_RUNTIME_WRAPPER_INCLUDED__ 1

/* Before the standard headers, so that `std::` takes up the device's overloads with the host's. */
#include <device_maths.h>

#include <hip/hip_version.h>

#include <algorithm>
#include <cassert>
#include <cmath>
#include <cstdlib>
#include <new>
#include <stdlib.h>

__device__ inline void *operator new(size_t size) { return malloc(size ? size : 1); }
__device__ inline void *operator new[](size_t size) { return operator new(size); }
__device__ inline void *operator new(size_t, void *place) noexcept { return place; }
__device__ inline void *operator new[](size_t, void *place) noexcept { return place; }
__device__ inline void operator delete(void *memory) noexcept { free(memory); }
__device__ inline void operator delete[](void *memory) noexcept { free(memory); }
__device__ inline void operator delete(void *memory, size_t) noexcept { free(memory); }
__device__ inline void operator delete[](void *memory, size_t) noexcept { free(memory); }
__device__ inline void operator delete(void *, void *) noexcept {}
__device__ inline void operator delete[](void *, void *) noexcept {}

__host__ inline int min(int a, int b) { return std::min(a, b); }
__host__ inline int max(int a, int b) { return std::max(a, b); }
