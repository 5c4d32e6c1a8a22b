// What the test programs share. Each has named cases, and runs those that its arguments name.
#include <hip/hip_runtime.h>
#include <unistd.h>

#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define EXPECT(condition) ((condition) ? void() : (printf("line %d: %s\n", __LINE__, #condition), exit(3)))
#define OK(call) EXPECT((call) == hipSuccess)
#define CASE(name)                                             \
    static void name();                                        \
    static int name##_ = (cases.push_back({#name, name}), 0); \
    static void name()

struct Case {
    const char *name;
    void (*run)();
};
static std::vector<Case> cases;

int main(int count, char **names) {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    for (int n = 1; n < count; n++)
        for (Case each : cases)
            if (!strcmp(each.name, names[n])) each.run(), printf("%s done\n", each.name);
}

template <class T> T *on_device(size_t count) {
    T *pointer;
    OK(hipMalloc(&pointer, count * sizeof(T)));
    OK(hipMemset(pointer, 0, count * sizeof(T)));
    return pointer;
}

template <class T> T fetch(const T *pointer) {
    T value;
    OK(hipMemcpy(&value, pointer, sizeof(T), hipMemcpyDefault));
    return value;
}

__global__ void add(int *values, int count, int amount) {
    int n = blockIdx.x * blockDim.x + threadIdx.x;
    if (n < count) values[n] += n + amount;
}
