// Each element becomes the sum of itself and its two neighbours. It has a fault, which docs/tutorial.md finds.
kernel __attribute__((reqd_work_group_size(64, 1, 1))) void neighbours(global float *out, global const float *x, uint n) {
    local float tile[66];
    uint own = get_local_id(0), i = get_global_id(0);
    tile[own + 1] = x[i];
    if (own == 0)
        tile[0] = i > 0 ? x[i - 1] : 0;
    if (own == 63)
        tile[65] = i + 2 < n ? x[i + 2] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = tile[own] + tile[own + 1] + tile[own + 2];
}
