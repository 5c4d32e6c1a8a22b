// HIP's features, each with results that the host works out for itself.
#include "common.h"

#include <hip/hip_cooperative_groups.h>
#include <sys/wait.h>

#include <thread>

CASE(copies) {
    for (int count : {1, 1000, 700000}) {  // by a kernel, through staging, and from pinned pages
        std::vector<int> host(count, 5), back(count);
        int *first = on_device<int>(count), *second = on_device<int>(count);
        OK(hipMemcpy(first, host.data(), 4 * count, hipMemcpyHostToDevice));
        add<<<count / 256 + 1, 256>>>(first, count, 2);
        OK(hipMemcpy(second, first, 4 * count, hipMemcpyDeviceToDevice));
        OK(hipMemcpy(back.data(), second, 4 * count, hipMemcpyDeviceToHost));
        for (int n = 0; n < count; n++) EXPECT(back[n] == n + 7);
        OK(hipFree(first));
        OK(hipFree(second));
    }
    char *rows, text[3][5] = {"abcd", "efgh", "ijkl"}, corner[2][2];
    size_t pitch;
    OK(hipMallocPitch((void **)&rows, &pitch, 5, 3));
    OK(hipMemcpy2D(rows, pitch, text, 5, 5, 3, hipMemcpyHostToDevice));
    OK(hipMemcpy2D(corner, 2, rows + pitch + 1, pitch, 2, 2, hipMemcpyDeviceToHost));
    EXPECT(pitch == 256 && !memcmp(corner, "fgjk", 4));
}

CASE(memory_limits) {
    size_t before, after, total;
    void *large, *too_large;
    OK(hipMemGetInfo(&before, &total));
    OK(hipMalloc(&large, 10ul << 30));
    OK(hipMemGetInfo(&after, &total));
    EXPECT(before - after == 10ul << 30 && hipMalloc(&too_large, after + (1 << 20)) == hipErrorOutOfMemory);
    (void)hipGetLastError();
    OK(hipFree(large));
}

CASE(streams) {
    hipStream_t first, second;
    hipEvent_t event;
    int *values, seen = 0;
    OK(hipStreamCreate(&first));
    OK(hipStreamCreateWithFlags(&second, hipStreamNonBlocking));
    OK(hipEventCreateWithFlags(&event, hipEventDisableTiming));
    OK(hipMallocAsync(&values, 256, first));
    OK(hipMemsetAsync(values, 0, 256, first));
    OK(hipLaunchHostFunc(first, [](void *seen) { usleep(20000), *(int *)seen = 1; }, &seen));
    add<<<1, 64, 0, first>>>(values, 64, 10);
    OK(hipEventRecord(event, first));
    OK(hipStreamWaitEvent(second, event));
    add<<<1, 64, 0, second>>>(values, 64, 100);
    OK(hipStreamSynchronize(second));
    EXPECT(seen == 1 && fetch(values + 63) == 236);
    OK(hipFreeAsync(values, second));
    OK(hipStreamDestroy(first));
    OK(hipStreamDestroy(second));
}

__constant__ int factor;
__device__ int product = 6;
__managed__ int managed_total = 100;
__global__ void use_globals() { managed_total += product *= factor; }

CASE(symbols) {
    int value = 7;
    OK(hipMemcpyToSymbol(HIP_SYMBOL(factor), &value, 4));
    use_globals<<<1, 1>>>();
    OK(hipMemcpyFromSymbol(&value, HIP_SYMBOL(product), 4));
    EXPECT(value == 42 && managed_total == 142);
}

extern "C" {  // the headers that come with Triton have no hiprtc.h
int hiprtcCreateProgram(void **, const char *, const char *, int, const char **, const char **);
int hiprtcCompileProgram(void *, int, const char **);
int hiprtcGetCodeSize(void *, size_t *);
int hiprtcGetCode(void *, char *);
}

CASE(runtime_compilation) {
    const char *source = R"(__device__ int step = 3; extern "C" __global__ void f(int *p) { p[threadIdx.x] = step * threadIdx.x; })";
    void *program;
    size_t size;
    EXPECT(!hiprtcCreateProgram(&program, source, "f.hip", 0, nullptr, nullptr));
    EXPECT(!hiprtcCompileProgram(program, 0, nullptr) && !hiprtcGetCodeSize(program, &size));
    std::vector<char> code(size);
    EXPECT(!hiprtcGetCode(program, code.data()));
    hipModule_t module;
    hipFunction_t function;
    hipDeviceptr_t step;
    int *values = on_device<int>(32);
    void *arguments[] = {&values};
    OK(hipModuleLoadData(&module, code.data()));
    OK(hipModuleGetFunction(&function, module, "f"));
    OK(hipModuleGetGlobal(&step, &size, module, "step"));
    OK(hipModuleLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, nullptr, arguments, nullptr));
    EXPECT(fetch(values + 31) == 93 && fetch((int *)step) == 3 && size == 4);
    OK(hipModuleUnload(module));
}

CASE(graphs) {
    hipStream_t stream;
    hipGraph_t graph;
    hipGraphExec_t executable;
    int *values = on_device<int>(32), last = 0;
    OK(hipStreamCreate(&stream));
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    for (int amount : {1, 20}) add<<<1, 32, 0, stream>>>(values, 32, amount);
    OK(hipMemcpyAsync(&last, values + 31, 4, hipMemcpyDeviceToHost, stream));
    OK(hipStreamEndCapture(stream, &graph));
    OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    for (int n = 0; n < 3; n++) OK(hipGraphLaunch(executable, stream));
    OK(hipStreamSynchronize(stream));
    EXPECT(last == 3 * (62 + 21));
    OK(hipGraphExecDestroy(executable));
    OK(hipStreamDestroy(stream));
}

CASE(managed) {
    for (int round = 0; round < 3; round++) {  // the same address comes back
        int *values, read_mostly = 0, place = -5;
        OK(hipMallocManaged(&values, 40000));
        for (int n = 0; n < 10000; n++) values[n] = round;
        OK(hipMemAdvise(values, 40000, hipMemAdviseSetReadMostly, 0));
        OK(hipMemPrefetchAsync(values, 40000, 0));
        add<<<40, 256>>>(values, 10000, 1);
        OK(hipDeviceSynchronize());
        OK(hipMemRangeGetAttribute(&read_mostly, 4, hipMemRangeAttributeReadMostly, values, 40000));
        OK(hipMemRangeGetAttribute(&place, 4, hipMemRangeAttributeLastPrefetchLocation, values, 40000));
        EXPECT(values[9999] == 10000 + round && read_mostly == 1 && place == 0);
        OK(hipFree(values));
    }
}

CASE(pinned) {
    int *allocated, own[3][40] = {}, *on_card;
    OK(hipHostMalloc(&allocated, 160));
    memset(allocated, 0, 160);
    add<<<1, 64>>>(allocated, 40, 1);
    for (int row : {0, 2}) {  // in one page, with the host's own data between them
        OK(hipHostRegister(own[row], 160, hipHostRegisterMapped));
        OK(hipHostGetDevicePointer((void **)&on_card, own[row], 0));
        own[row][39] = 100;
        add<<<1, 64>>>(on_card, 40, row);
        own[1][0]++;
    }
    OK(hipDeviceSynchronize());
    EXPECT(allocated[39] == 40 && own[0][39] == 139 && own[1][0] == 2 && own[2][39] == 141);
    for (int row : {0, 2}) OK(hipHostUnregister(own[row]));
}

__global__ void reply(int *words) {
    __hip_atomic_store(words, 1, __ATOMIC_SEQ_CST, __HIP_MEMORY_SCOPE_SYSTEM);
    while (!__hip_atomic_load(words + 1, __ATOMIC_SEQ_CST, __HIP_MEMORY_SCOPE_SYSTEM)) __builtin_amdgcn_s_sleep(1);
    words[2] = words[1] + 1;
}

CASE(waiting_for_the_host) {
    int *allocated, own[3];
    OK(hipHostMalloc(&allocated, 12, hipHostMallocCoherent));
    OK(hipHostRegister(own, 12, hipHostRegisterMapped));
    for (int *words : {allocated, +own}) {
        int *on_card;
        memset(words, 0, 12);
        OK(hipHostGetDevicePointer((void **)&on_card, words, 0));
        reply<<<1, 1>>>(on_card);
        while (!__atomic_load_n(words, __ATOMIC_SEQ_CST)) usleep(1000);
        __atomic_store_n(words + 1, 8, __ATOMIC_SEQ_CST);
        OK(hipDeviceSynchronize());
        EXPECT(words[2] == 9);
    }
    OK(hipHostUnregister(own));
}

CASE(virtual_memory) {
    const size_t size = 2 << 20;
    hipMemAllocationProp properties = {};
    properties.type = hipMemAllocationTypePinned, properties.location.type = hipMemLocationTypeDevice;
    hipMemAccessDesc access = {properties.location, hipMemAccessFlagsProtReadWrite};
    hipMemGenericAllocationHandle_t memory;
    char *range;
    OK(hipMemAddressReserve((void **)&range, 2 * size, 0, nullptr, 0));
    OK(hipMemCreate(&memory, size, &properties, 0));
    for (char *half : {range, range + size}) {  // the same memory twice
        OK(hipMemMap(half, size, 0, memory, 0));
        OK(hipMemSetAccess(half, size, &access, 1));
        if (half == range) OK(hipMemset(half, 0, 128));
        add<<<1, 32>>>((int *)half, 32, 4);
        OK(hipDeviceSynchronize());
    }
    EXPECT(fetch((int *)range + 1) == 10);
    for (char *half : {range, range + size}) OK(hipMemUnmap(half, size));
    OK(hipMemRelease(memory));
    OK(hipMemAddressFree(range, 2 * size));
}

__global__ void sample(hipTextureObject_t array, hipTextureObject_t rows, hipTextureObject_t line, float *seen) {
    seen[0] = tex2D<float>(array, 20.75f, 10.5f), seen[1] = tex2D<float>(array, -3, 99);
    seen[2] = tex2D<float>(rows, 5.5f, 2.5f), seen[3] = tex1Dfetch<float>(line, 70);
}

__global__ void stamp(hipSurfaceObject_t surface) { surf2Dwrite(-1.f, surface, 4 * 33, 17); }

CASE(textures) {
    float texels[20][40], seen[4], *rows = on_device<float>(20 * 128), *on_card = on_device<float>(4);
    for (int n = 0; n < 800; n++) texels[n / 40][n % 40] = n;
    hipChannelFormatDesc format = hipCreateChannelDesc<float>();
    hipResourceDesc places[3] = {{hipResourceTypeArray}, {hipResourceTypePitch2D}, {hipResourceTypeLinear}};
    hipArray_t &array = places[0].res.array.array;
    OK(hipMallocArray(&array, &format, 40, 20, hipArraySurfaceLoadStore));
    OK(hipMemcpy2DToArray(array, 0, 0, texels, 160, 160, 20, hipMemcpyHostToDevice));
    OK(hipMemcpy2D(rows, 512, texels, 160, 160, 20, hipMemcpyHostToDevice));
    places[1].res.pitch2D = {rows, format, 40, 20, 512}, places[2].res.linear = {rows + 64, format, 400};
    hipTextureObject_t textures[3];
    for (int n = 0; n < 3; n++) {
        hipTextureDesc how = {{hipAddressModeClamp, hipAddressModeClamp}, n ? hipFilterModePoint : hipFilterModeLinear};
        OK(hipCreateTextureObject(textures + n, places + n, &how, nullptr));
    }
    hipSurfaceObject_t surface;
    OK(hipCreateSurfaceObject(&surface, places));
    sample<<<1, 1>>>(textures[0], textures[1], textures[2], on_card);
    stamp<<<1, 1>>>(surface);
    OK(hipMemcpy(seen, on_card, 16, hipMemcpyDeviceToHost));
    OK(hipMemcpy2DFromArray(texels, 160, array, 0, 0, 160, 20, hipMemcpyDeviceToHost));
    EXPECT(seen[0] == 420.25f && seen[1] == 760 && seen[2] == 85 && seen[3] == 46);
    for (int n = 0; n < 800; n++) EXPECT(texels[n / 40][n % 40] == (n == 17 * 40 + 33 ? -1 : n));
    for (auto texture : textures) OK(hipDestroyTextureObject(texture));
    OK(hipFreeArray(array));
}

__global__ void reverse(int *values) {
    auto grid = cooperative_groups::this_grid();
    int n = grid.thread_rank(), count = grid.size();
    values[n] = n;
    grid.sync();
    values[count + n] = values[count - 1 - n];
}

CASE(cooperative) {
    int *values = on_device<int>(2 * 24 * 64);
    void *arguments[] = {&values};
    OK(hipLaunchCooperativeKernel((void *)reverse, 24, 64, arguments, 0, nullptr));
    EXPECT(fetch(values + 24 * 64) == 24 * 64 - 1);
}

__global__ void greet() {
    if (threadIdx.x == 5) printf("%s %d of block %d has %.2f\n", "thread", threadIdx.x, blockIdx.x, 0.25);
}

CASE(printing) {
    greet<<<1, 32>>>();
    OK(hipDeviceSynchronize());
}

__global__ void use_heap(int *total, int count) {
    int *own = (int *)malloc(4 * count);
    own[count - 1] = threadIdx.x;
    __threadfence();
    atomicAdd(total, ((volatile int *)own)[count - 1]);
    free(own);
}

CASE(heap) {
    int *total = on_device<int>(1);
    use_heap<<<1, 32>>>(total, 4);
    use_heap<<<1, 3>>>(total, 1 << 20);  // the host is asked for these while the kernel runs
    EXPECT(fetch(total) == 496 + 3);
}

CASE(threads_and_children) {
    std::vector<std::thread> threads;
    for (int amount = 0; amount < 6; amount++)
        threads.emplace_back([=] {
            int *values = on_device<int>(32);
            OK(hipStreamSynchronize(nullptr));
            for (int n = 0; n < 10; n++) add<<<1, 32, 0, hipStreamPerThread>>>(values, 32, amount);
            OK(hipStreamSynchronize(hipStreamPerThread));
            EXPECT(fetch(values + 1) == 10 * (1 + amount));
        });
    int status;
    if (!fork()) _exit(7);
    EXPECT(wait(&status) > 0 && WEXITSTATUS(status) == 7 && wait(&status) == -1);  // the server is no child of ours
    for (auto &thread : threads) thread.join();
    add<<<1, 32>>>(on_device<int>(32), 32, 0);
    if (!fork()) exit(8);  // while a kernel may be running
    EXPECT(wait(&status) > 0 && WEXITSTATUS(status) == 8);
}

CASE(properties) {
    hipDeviceProp_t p;
    OK(hipGetDeviceProperties(&p, 0));
    printf("%s, %s, %d WGPs, %d MHz, %zu GiB, %d bits, L2 %d MiB, wave%d\n", p.name, p.gcnArchName, p.multiProcessorCount,
           p.clockRate / 1000, p.totalGlobalMem >> 30, p.memoryBusWidth, p.l2CacheSize >> 20, p.warpSize);
}

CASE(timing) {
    hipEvent_t start, stop;
    float milliseconds;
    int *values = on_device<int>(4096);
    OK(hipEventCreate(&start));
    OK(hipEventCreate(&stop));
    OK(hipEventRecord(start));
    add<<<16, 256>>>(values, 4096, 1);
    OK(hipEventRecord(stop));
    OK(hipEventSynchronize(stop));
    OK(hipEventElapsedTime(&milliseconds, start, stop));
    printf("%.0f ns\n", 1e6 * milliseconds);
}

// The cases from here on go wrong on purpose.

CASE(unsupported) {
    hipIpcMemHandle_t handle;
    EXPECT(hipIpcGetMemHandle(&handle, on_device<int>(1)) != hipSuccess);
}

CASE(heir) {
    int *pointer = on_device<int>(1), status;
    if (!fork()) _exit(hipMalloc(&pointer, 4) != hipSuccess);
    EXPECT(wait(&status) > 0 && WEXITSTATUS(status) == 1);
}

CASE(overrun) {
    add<<<1, 32>>>(on_device<int>(10), 11, 0);
    OK(hipDeviceSynchronize());
}

CASE(use_after_free) {
    int *values = on_device<int>(10);
    OK(hipFree(values));
    add<<<1, 32>>>(values, 10, 0);
    OK(hipDeviceSynchronize());
}

__global__ void insist(int limit) { assert(threadIdx.x < limit); }

CASE(assertion) {
    insist<<<1, 32>>>(31);
    OK(hipDeviceSynchronize());
}

__global__ void swap_halves(int *values) {
    __shared__ int staged[64];
    staged[threadIdx.x] = threadIdx.x;
    values[threadIdx.x] = staged[threadIdx.x ^ 32];  // with no barrier before it
}

CASE(race) {
    int *values = on_device<int>(64);
    for (int n = 0; n < 2; n++) swap_halves<<<1, 64>>>(values);
    OK(hipDeviceSynchronize());
}

__global__ void stage(int *values) {
    extern __shared__ int staged[];
    staged[threadIdx.x] = threadIdx.x;
    __syncthreads();
    values[threadIdx.x] = staged[threadIdx.x ^ 1];
}

CASE(missing_lds) {
    stage<<<1, 32>>>(on_device<int>(32));
    OK(hipDeviceSynchronize());
}

CASE(endless) {
    int *words;
    OK(hipHostMalloc(&words, 12));
    memset(words, 0, 12);
    reply<<<1, 1>>>(words);
    while (!__atomic_load_n(words, __ATOMIC_SEQ_CST)) usleep(1000);
}

CASE(waiting) { OK(hipDeviceSynchronize()); }

CASE(orphan) {  // a process that has a card of its own, and would outlive this one
    char line[99];
    FILE *child = popen("exec setsid /proc/$PPID/exe endless waiting", "r");
    EXPECT(fgets(line, sizeof line, child) && !strcmp(line, "endless done\n"));
}
