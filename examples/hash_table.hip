// A hash table whose chains are linked by pointers. Its kernels share the table, and two globals.
#include <hip/hip_runtime.h>

struct Node {
    unsigned key, value;
    Node *next;
};

struct Table {
    Node **heads;
    Node *pool;
    unsigned buckets;
};

__constant__ unsigned multiplier;
__device__ unsigned nodes_used;

__device__ static Node **head_of(const Table &table, unsigned key) {
    return &table.heads[(key * multiplier >> 16) % table.buckets];
}

__global__ void insert(Table table, const unsigned *keys, const unsigned *values, unsigned count) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    Node *node = &table.pool[atomicAdd(&nodes_used, 1u)];
    node->key = keys[i];
    node->value = values[i];
    node->next = (Node *)atomicExch((unsigned long long *)head_of(table, keys[i]), (unsigned long long)node);
}

// The sum of the values that were inserted under each key.
__global__ void look_up(Table table, const unsigned *keys, unsigned *sums, unsigned count) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    unsigned sum = 0;
    for (const Node *node = *head_of(table, keys[i]); node; node = node->next)
        if (node->key == keys[i]) sum += node->value;
    sums[i] = sum;
}

__global__ void longest_chain(Table table, unsigned *longest) {
    unsigned length = 0;
    for (const Node *node = table.heads[blockIdx.x * blockDim.x + threadIdx.x]; node; node = node->next) length++;
    atomicMax(longest, length);
}
