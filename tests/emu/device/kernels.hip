#include <hip/hip_runtime.h>

struct Span {
    char tag;
    float *data;
    int count;
};

__constant__ float factor = 2;
__device__ int launches;
__device__ int *kept;

__global__ void scale(Span span) {
    if (threadIdx.x < span.count) span.data[threadIdx.x] *= factor * span.tag;
    if (threadIdx.x == 0) launches++;
}

__global__ void scale_through(const Span *span) { span->data[threadIdx.x] *= span->count; }
__global__ void gather(float *out, float **rows) { out[blockIdx.x * 32 + threadIdx.x] = *rows[blockIdx.x * 32 + threadIdx.x]; }
__global__ void peek(float *out, const float *x, int at) { *out = x[at]; }
__global__ void keep(int *pointer) { kept = pointer; }
__global__ void use_kept() { *kept = 7; }
__global__ void volume(unsigned *out, char pad, uint3 size) { *out = size.x * size.y * size.z + pad; }
__global__ void greet(int number) { printf("thread %u has %d, %.2f and %s\n", threadIdx.x, number, 0.5, "text"); }
__global__ void insist(int number) { assert(number > 10); }

__global__ void reverse(float *x) {
    extern __shared__ float tile[];
    tile[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}

namespace maths {
template <typename T> __global__ void fill(T *out) { out[threadIdx.x] = VALUE + OFFSET; }
template __global__ void fill<int>(int *);
template __global__ void fill<float>(float *);
}

struct Pointer { float *p; };
__global__ void wrapped(Pointer a) { a.p[1] = 7; }
