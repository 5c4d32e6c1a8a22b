// A whole HIP program, which knows nothing of the emulator: two ways to count bytes, each timed and checked.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

constexpr int BINS = 256, BLOCKS = 96, COUNT = 1 << 18;

__global__ void count_in_memory(const unsigned char *bytes, unsigned *bins) {
    for (int n = blockIdx.x * BINS + threadIdx.x; n < COUNT; n += BLOCKS * BINS) atomicAdd(&bins[bytes[n]], 1);
}

__global__ void count_in_lds(const unsigned char *bytes, unsigned *bins) {
    __shared__ unsigned own[BINS];
    own[threadIdx.x] = 0;
    __syncthreads();
    for (int n = blockIdx.x * BINS + threadIdx.x; n < COUNT; n += BLOCKS * BINS) atomicAdd(&own[bytes[n]], 1);
    __syncthreads();
    atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

void check(hipError_t status) {
    if (status != hipSuccess) fprintf(stderr, "%s\n", hipGetErrorString(status)), exit(1);
}

int main() {
    std::mt19937 random;
    std::vector<unsigned char> bytes(COUNT);
    std::vector<unsigned> expected(BINS), found(BINS);
    for (auto &byte : bytes) expected[byte = random()]++;

    hipDeviceProp_t card;
    hipEvent_t start, stop;
    unsigned char *input;
    unsigned *bins;
    check(hipGetDeviceProperties(&card, 0));
    check(hipEventCreate(&start));
    check(hipEventCreate(&stop));
    check(hipMalloc(&input, COUNT));
    check(hipMalloc(&bins, BINS * sizeof *bins));
    check(hipMemcpy(input, bytes.data(), COUNT, hipMemcpyHostToDevice));
    printf("%s\n", card.name);

    for (auto [name, kernel] : {std::pair{"in memory", &count_in_memory}, std::pair{"in LDS", &count_in_lds}}) {
        float milliseconds;
        check(hipMemset(bins, 0, BINS * sizeof *bins));
        check(hipEventRecord(start));
        kernel<<<BLOCKS, BINS>>>(input, bins);
        check(hipEventRecord(stop));
        check(hipMemcpy(found.data(), bins, BINS * sizeof *bins, hipMemcpyDeviceToHost));
        check(hipEventElapsedTime(&milliseconds, start, stop));
        printf("%s: %s, %.1f us\n", name, found == expected ? "right" : "WRONG", 1000 * milliseconds);
        if (found != expected) return 1;
    }
}
