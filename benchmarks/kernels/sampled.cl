// Kernels that try the sampling of `estimate`: memory-bound, reusing lines, and uneven.

kernel void copy(global float4 *to, global const float4 *from) { to[get_global_id(0)] = from[get_global_id(0)]; }

kernel void transpose(global float *to, global const float *from) {
  uint x = get_global_id(0), y = get_global_id(1), n = get_global_size(0);
  to[x * n + y] = from[y * n + x];
}

kernel void stencil(global float *to, global const float *from) {
  uint n = get_global_size(0), i = (get_global_id(1) + 1) * n + get_global_id(0);
  to[i] = from[i - n] + from[i - 1] + from[i] + from[i + 1] + from[i + n];
}

kernel void gather(global float *to, global const float *table, global const uint *indices) {
  to[get_global_id(0)] = table[indices[get_global_id(0)]];
}

// Few workgroups, which each stream a long way.
kernel void sum(global float4 *sums, global const float4 *from, uint steps) {
  float4 total = 0;
  for (uint step = 0; step < steps; step++) total += from[step * get_global_size(0) + get_global_id(0)];
  sums[get_global_id(0)] = total;
}

// A workgroup's work grows with its number, as a causal attention's does.
kernel void triangle(global float *to, uint longest) {
  float x = get_local_id(0);
  #pragma nounroll
  for (uint step = 0; step < longest * get_group_id(0) / get_num_groups(0); step++) x = x * x * 0.5f + 0.25f;
  to[get_global_id(0)] = x;
}

kernel void mandel(global uint *counts, uint limit) {
  uint column = get_global_id(0), row = get_global_id(1), n = get_global_size(0), count = 0;
  float real = 3.0f * column / n - 2, imaginary = 3.0f * row / n - 1.5f, x = 0, y = 0;
  #pragma nounroll
  for (; count < limit && x * x + y * y <= 4; count++) {
    float next = x * x - y * y + real;
    y = 2 * x * y + imaginary;
    x = next;
  }
  counts[row * n + column] = count;
}

// Each workgroup reads how long it is.
kernel void ragged(global float *to, global const uint *lengths) {
  float x = get_local_id(0);
  #pragma nounroll
  for (uint step = 0; step < lengths[get_group_id(0)]; step++) x = x * x * 0.5f + 0.25f;
  to[get_global_id(0)] = x;
}

// Long workgroups, which all queue for one line.
kernel void tally(global uint *total, uint steps) {
  #pragma nounroll
  for (uint step = 0; step < steps; step++) atomic_xor(total + get_local_id(0) % 2, step * get_global_id(0));
}

// Each workgroup waits for the one before, as in a look-back scan.
kernel void relay(global uint *batons) {
  uint group = get_group_id(0);
  while (group && !__atomic_load_n(batons + group - 1, __ATOMIC_ACQUIRE)) __builtin_amdgcn_s_sleep(8);
  __atomic_store_n(batons + group, 1, __ATOMIC_RELEASE);
}
