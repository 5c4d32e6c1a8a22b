// Sound kernels in which waves hand data to each other. A sum_ kernel leaves the sum of `in` in out[0], and a scan_
// kernel its running sums in `out`. `out`, `flags` and `data` start as zeros. Workgroups have BLOCK threads.
#define KERNEL(name) \
    kernel __attribute__((reqd_work_group_size(BLOCK, 1, 1))) void name( \
        global uint *out, global const uint *in, global uint *flags, global uint *data, uint groups)
#define I get_global_id(0)
#define L get_local_id(0)
#define G get_group_id(0)
#define WAVES (BLOCK / WAVE)
#define IS_LEADER (L % WAVE == 0)

#define RELAXED __ATOMIC_RELAXED
#define ACQUIRE __ATOMIC_ACQUIRE
#define RELEASE __ATOMIC_RELEASE
#define ACQ_REL __ATOMIC_ACQ_REL
#define SEQ_CST __ATOMIC_SEQ_CST
#define SUBGROUP __MEMORY_SCOPE_WVFRNT
#define GROUP __MEMORY_SCOPE_WRKGRP
#define DEVICE __MEMORY_SCOPE_DEVICE
#define SYSTEM __MEMORY_SCOPE_SYSTEM
#define SUBGROUP_NAME "wavefront"
#define GROUP_NAME "workgroup"
#define DEVICE_NAME "agent"
#define SYSTEM_NAME ""
#define FENCE(order, scope) __builtin_amdgcn_fence(order, scope##_NAME)
#define LOAD __scoped_atomic_load_n
#define STORE __scoped_atomic_store_n
#define ADD __scoped_atomic_fetch_add
#define SWAP __scoped_atomic_exchange_n
#define CAS(p, expected, value, order, scope) \
    __scoped_atomic_compare_exchange_n(p, expected, value, false, order, RELAXED, scope)
#define SYNC barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

// The sum of `count` inputs from this thread's own on.
static uint some(global const uint *in, uint count) {
    uint sum = 0;
#pragma nounroll
    for (uint i = 0; i < count; i++) sum += in[I + i];
    return sum;
}

KERNEL(sum_tree_in_lds) {
    local uint sums[BLOCK];
    sums[L] = in[I];
#pragma nounroll
    for (uint step = BLOCK / 2; step; step /= 2) {
        SYNC;
        if (L < step) sums[L] += sums[L + step];
    }
    if (L == 0) ADD(out, sums[0], RELAXED, DEVICE);
}

KERNEL(sum_tree_in_global_memory) {
    data[I] = in[I];
#pragma nounroll
    for (uint step = BLOCK / 2; step; step /= 2) {
        SYNC;
        if (L < step) data[I] += data[I + step];
    }
    if (L == 0) ADD(out, data[I], RELAXED, DEVICE);
}

KERNEL(sum_by_the_last_workgroup) {
    local uint is_last;
    data[I] = in[I];
    SYNC;
    if (L == 0) is_last = ADD(flags, 1, ACQ_REL, DEVICE) == groups - 1;
    SYNC;
    if (is_last)
#pragma nounroll
        for (uint group = 0; group < groups; group++) ADD(out, data[group * BLOCK + L], RELAXED, DEVICE);
}

KERNEL(sum_by_the_last_wave_with_fences) {
    if (!IS_LEADER) return;
    data[I / WAVE] = some(in, WAVE);
    FENCE(RELEASE, DEVICE);
    if (ADD(flags, 1, RELAXED, DEVICE) == groups * WAVES - 1) {
        FENCE(ACQUIRE, DEVICE);
        uint sum = 0;
#pragma nounroll
        for (uint wave = 0; wave < groups * WAVES; wave++) sum += data[wave];
        out[0] = sum;
    }
}

KERNEL(sum_with_atomics_of_each_scope) {
    local uint of_wave[WAVES];
    if (IS_LEADER) of_wave[L / WAVE] = 0;
    __builtin_amdgcn_wave_barrier();
    ADD(&of_wave[L / WAVE], in[I], RELAXED, SUBGROUP);
    __builtin_amdgcn_wave_barrier();
    if (IS_LEADER) ADD(data + G, of_wave[L / WAVE], RELAXED, GROUP);
    SYNC;
    if (L == 0) {
        ADD(flags + 32, data[G], RELAXED, DEVICE);
        if (ADD(flags, 1, SEQ_CST, SYSTEM) == groups - 1) out[0] = flags[32];
    }
}

KERNEL(sum_by_compare_and_swap) {
    if (!IS_LEADER) return;
    uint own = some(in, WAVE), seen = LOAD(out, RELAXED, DEVICE);
    while (!CAS(out, &seen, seen + own, RELAXED, DEVICE)) {}
}

KERNEL(sum_under_a_spin_lock) {
    if (!IS_LEADER) return;
    uint own = some(in, WAVE);
    while (SWAP(flags, 1, ACQUIRE, DEVICE)) {}
    out[0] += own;
    STORE(flags, 0, RELEASE, DEVICE);
}

KERNEL(sum_under_a_ticket_lock) {
    if (!IS_LEADER) return;
    uint own = some(in, WAVE), ticket = ADD(flags, 1, RELAXED, DEVICE);
    while (LOAD(flags + 32, RELAXED, DEVICE) != ticket) __builtin_amdgcn_s_sleep(1);
    FENCE(ACQUIRE, DEVICE);
    out[0] += own;
    FENCE(RELEASE, DEVICE);
    STORE(flags + 32, ticket + 1, RELAXED, DEVICE);
}

KERNEL(sum_under_a_lock_of_the_workgroup) {
    if (IS_LEADER) {
        uint own = some(in, WAVE), open = 0;
        while (!CAS(flags + G, &open, 1, ACQUIRE, GROUP)) open = 0;
        data[G] += own;
        STORE(flags + G, 0, RELEASE, GROUP);
    }
    SYNC;
    if (L == 0) ADD(out, data[G], RELAXED, DEVICE);
}

KERNEL(sum_under_a_lock_in_lds) {
    local uint lock, total;
    if (L == 0) lock = total = 0;
    SYNC;
    if (IS_LEADER) {
        uint own = some(in, WAVE);
        while (SWAP(&lock, 1, ACQUIRE, GROUP)) {}
        total += own;
        STORE(&lock, 0, RELEASE, GROUP);
    }
    SYNC;
    if (L == 0) ADD(out, total, RELAXED, DEVICE);
}

// Every wave takes a slot, and the first also empties the queue.
KERNEL(sum_through_a_queue) {
    if (!IS_LEADER) return;
    uint slot = ADD(flags, 1, RELAXED, DEVICE), sum = 0;
    data[slot] = some(in, WAVE);
    STORE(flags + 32 + slot, 1, RELEASE, DEVICE);
    if (I) return;
#pragma nounroll
    for (slot = 0; slot < groups * WAVES; slot++) {
        while (!LOAD(flags + 32 + slot, ACQUIRE, DEVICE)) {}
        sum += data[slot];
    }
    out[0] = sum;
}

// Workgroup 1 passes the input to workgroup 0 through a ring of two slots.
KERNEL(sum_through_a_ring) {
    if (L || G > 1) return;
    uint sum = 0;
#pragma nounroll
    for (uint turn = 0; turn < groups * 4; turn++)
        if (G) {
            while (turn - LOAD(flags, ACQUIRE, SYSTEM) == 2) {}
            data[turn % 2] = some(in + turn * BLOCK / 4 - I, BLOCK / 4);
            STORE(flags + 32, turn + 1, RELEASE, SYSTEM);
        } else {
            while (LOAD(flags + 32, ACQUIRE, SYSTEM) == turn) {}
            sum += data[turn % 2];
            STORE(flags, turn + 1, RELEASE, SYSTEM);
        }
    if (!G) out[0] = sum;
}

// The last wave passes its workgroup's input to the first, with the flags in LDS and the data in global memory.
KERNEL(sum_through_a_mailbox) {
    local uint sent, taken;
    if (L == 0) sent = taken = 0;
    SYNC;
    uint sum = 0;
#pragma nounroll
    for (uint turn = 0; turn < 4; turn++)
        if (L == BLOCK - 1) {
            while (LOAD(&taken, ACQUIRE, GROUP) != turn) {}
            data[G] = some(in + turn * BLOCK / 4 - L, BLOCK / 4);
            STORE(&sent, turn + 1, RELEASE, GROUP);
        } else if (L == 0) {
            while (LOAD(&sent, ACQUIRE, GROUP) == turn) __builtin_amdgcn_s_sleep(1);
            sum += data[G];
            STORE(&taken, turn + 1, RELEASE, GROUP);
        }
    if (L == 0) ADD(out, sum, RELAXED, DEVICE);
}

static uint scan_of_group(local uint *sums, uint own) {
#pragma nounroll
    for (uint step = 1; step < BLOCK; step *= 2) {
        sums[L] = own;
        SYNC;
        if (L >= step) own += sums[L - step];
        SYNC;
    }
    return own;
}

KERNEL(scan_in_a_chain) {
    local uint sums[BLOCK], before;
    uint own = scan_of_group(sums, in[I]);
    if (L == BLOCK - 1) {
        while (G && !LOAD(flags + G, ACQUIRE, DEVICE)) {}
        before = data[G];
        data[G + 1] = before + own;
        STORE(flags + G + 1, 1, RELEASE, DEVICE);
    }
    SYNC;
    out[I] = before + own;
}

// A word holds both a sum and what it is a sum of, so it needs no fence.
KERNEL(scan_with_look_back) {
    local uint sums[BLOCK], before;
    uint own = scan_of_group(sums, in[I]);
    if (L == BLOCK - 1) {
        STORE(flags + G, own << 2 | 1, RELAXED, DEVICE);
        uint sum = 0, word = 1;
        for (uint group = G; group && word & 1; group--) {
            while (!(word = LOAD(flags + group - 1, RELAXED, DEVICE))) {}
            sum += word >> 2;
        }
        before = sum;
        STORE(flags + G, (sum + own) << 2 | 2, RELAXED, DEVICE);
    }
    SYNC;
    out[I] = before + own;
}

KERNEL(scan_with_a_barrier_of_the_grid) {
    uint own = in[I], count = groups * BLOCK, round = 0;
#pragma nounroll
    for (uint step = 1; step < count; step *= 2) {
        global uint *side = data + round % 2 * count;
        side[I] = own, round++;
        SYNC;
        if (L == 0) {
            ADD(flags, 1, RELEASE, DEVICE);
            while (LOAD(flags, ACQUIRE, DEVICE) < round * groups) {}
        }
        SYNC;
        if (I >= step) own += side[I - step];
    }
    out[I] = own;
}
