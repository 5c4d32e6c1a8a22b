// launches COUNT [wait]: that many launches of one small workgroup, and with `wait` a synchronisation after each.
#include <hip/hip_runtime.h>

#include <cstdlib>

__global__ void step(int *values, int amount) { values[threadIdx.x] += amount; }

int main(int words, char **arguments) {
    int count = atoi(arguments[1]), *values, total = 0;
    if (hipMalloc(&values, 256) || hipMemcpy(values, &total, 4, hipMemcpyHostToDevice)) return 1;
    for (int n = 0; n < count; n++) {
        step<<<1, 64>>>(values, 3);
        if (words > 2 && hipDeviceSynchronize()) return 1;
    }
    return hipMemcpy(&total, values, 4, hipMemcpyDeviceToHost) || total != 3 * count;
}
