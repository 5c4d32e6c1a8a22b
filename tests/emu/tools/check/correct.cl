// Correct kernels that make a compiler do what could be mistaken for a fault. Each runs as 3 workgroups of 128, with
// 64 KiB of random input and of output, and n = 37.
#define KERNEL(name) kernel void name(global uint *out, global const uint *in, uint n)
#define I get_global_id(0)
#define L get_local_id(0)
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
#define REAL(at) ((in[at] >> 8) * 0x1p-20f + 0.5f)

KERNEL(guarded) {
    if (I < 5 * n) out[I] = in[I] + in[I + 500] * in[2 * I + 1000];
}

KERNEL(conditionally_set) {
    uint x, y, flags = in[I];
    if (flags & 1) x = in[I + 1];
    for (uint i = 0; i < (flags >> 28); i++) y = in[i] ^ flags;
    if (flags & 1) out[I] = x;
    if (flags >> 28) out[I + 512] = y;
}

KERNEL(divergent_loops) {
    uint x = in[I] % 1000 + 1, steps = 0;
    bool odd = false;
    while (x != 1) {
        for (uint j = 0; j < 3; j++) {
            if (in[j + x % 64] % 7 == 0) goto next;
            if (in[j + steps] % 11 == x % 11) break;
            odd ^= in[j] & x & 1;
        }
        if (steps > n) return;
    next:
        x = x & 1 ? 3 * x + 1 : x / 2;
        if (++steps > 50) break;
    }
    out[I] = odd ? steps : x;
}

KERNEL(cases) {
    uint x = in[I];
    switch (x % 7) {
    case 0: x = in[x % 99];
    case 1: x *= n; break;
    case 3: return;
    case 5: out[I + 512] = x; x = in[I + 7]; break;
    default: x = in[n] / (x | 1);
    }
    switch (in[get_group_id(0)] % 3) {
    case 0: out[I] = x; break;
    case 1: out[I] = x + in[3];
    }
}

KERNEL(wide_integers) {
    ulong a = ((global const ulong *)in)[I], b = in[I + 1000] | 1;
    ((global long *)out)[I] = a / b + (long)a % (long)(n + b) + mul_hi(a, b << 9) + (a >> (b & 63));
    out[I + 1024] = in[I] * in[I + 1] + in[I + 2];
}

KERNEL(transcendentals) {
    float x = REAL(I), y = REAL(I + 1);
    out[I] = as_uint(x / y + sqrt(x) + native_exp2(y) * native_log2(x) + (x > y ? native_sin(x) : 1 / x));
    ((global double *)out)[I + 512] = sqrt((double)x) / y;
}

KERNEL(halves) {
    half a = REAL(I), b = REAL(I + 1);
    half3 v = (half3)(a, b, a * b) * (half)REAL(n) + b;
    global half *o = (global half *)out;
    o[I] = a < b ? a / b : sqrt(b);
    vstore3(v, I, o + 1024);
    ((global half2 *)out)[I + 2048] = (half2)(v.z, fma(a, b, (half)1));
}

KERNEL(bytes) {
    global const uchar *b = (global const uchar *)in;
    global const short *s = (global const short *)in;
    uchar4 v = (uchar4)(b[I], b[3 * I + 1], b[I + n], b[5 * I]);
    ((global uchar4 *)out)[I] = v.wzyx + (uchar4)3 * v;
    ((global short2 *)out)[I + 512] = (short2)(s[7 * I], s[I + 9]);
    ((global uchar *)out)[I + 8192] = (s[I] >> 3) + b[I] / (b[I + 1] | 1);
    vstore3(v.xyz * v.yzw, I, (global uchar *)out + 12288);
}

KERNEL(three_wide) {
    float3 v = (float3)(REAL(I), REAL(I + 1), REAL(I + 2));
    ((global float3 *)out)[I] = v * v.zxy;
    ((global short3 *)out)[I + 1024] = convert_short3(v);
}

typedef struct { uchar tag; uint value; ushort small; } Padded;
__attribute__((noinline)) Padded make(uint x) { Padded p; p.tag = x, p.value = x * 3, p.small = x >> 9; return p; }
__attribute__((noinline)) uint fold(uint x, uint times) { while (times--) x = x * 5 + make(x).tag; return x; }
__attribute__((noinline)) void bump(uint *p, uint by) { *p += by; }

KERNEL(calls) {
    Padded p = make(in[I]);
    out[I] = p.tag + p.small + fold(p.value, in[I] % 4);
}

KERNEL(generic_pointers) {
    local uint shared[128];
    uint own = 1, x = in[I];
    shared[L] = out[I] = x;
    bump(x % 3 == 0 ? (uint *)&own : x % 3 == 1 ? (uint *)&shared[L] : (uint *)&out[I], n);
    SYNC;
    out[I + 512] = own + shared[127 - L];
}

KERNEL(private_arrays) {
    uint small[8], large[70], count = in[I] % 30 + 1;
    for (uint i = 0; i < 5; i++) small[i] = in[I + i];
    for (uint i = 0; i < count; i++) large[2 * i] = in[i] + I;
    small[n % 5] += 1;
    out[I] = small[in[0] % 5] + small[in[I] % 5] + large[in[I + 1] % count * 2];
}

KERNEL(many_registers) {
    uint x[48], sum = 0;
#pragma unroll
    for (int i = 0; i < 48; i++) x[i] = in[I + 130 * i] + in[n * i];
    for (uint round = 0; round < n % 5; round++)
#pragma unroll
        for (int i = 0; i < 48; i++) x[i] = x[i] > x[(i + 7) % 48] ? x[i] * in[round + 3 * i] : x[(i + 1) % 48];
#pragma unroll
    for (int i = 0; i < 48; i++) sum ^= x[i];
    out[I] = sum;
}

KERNEL(tree_reduction) {
    local float sums[128];
    sums[L] = REAL(I);
    for (uint step = 64; step; step /= 2) {
        SYNC;
        if (L < step) sums[L] += sums[L + step];
    }
    if (L == 0) out[get_group_id(0)] = as_uint(sums[0]);
}

KERNEL(double_buffered_scan) {
    local ushort buffers[2][128];
    uint side = 0;
    buffers[0][L] = in[I];
    for (uint step = 1; step < 128; step *= 2, side ^= 1) {
        SYNC;
        buffers[side ^ 1][L] = buffers[side][L] + (L >= step ? buffers[side][L - step] : 0);
    }
    out[I] = buffers[side][L];
}

KERNEL(interleaved_bytes) {
    local uchar tile[131];
    local uint unset[128];
    tile[L % 32 * 4 + L / 32] = in[I];
    if (L < n) unset[L] = L;
    SYNC;
    uint maybe = unset[127 - L];
    out[I] = tile[L] + (127 - L < n ? maybe : 0);
}

KERNEL(histogram) {
    local uint bins[16], next, any;
    local float largest;
    if (L < 16) bins[L] = 0;
    next = any = largest = 0;
    SYNC;
    atomic_inc(&bins[in[I] % 16]);
    out[I + 512] = atomic_add(&next, 1);
    if (in[I] & 1) any = 1;
    uint seen = *(volatile local uint *)&largest, old;
    do old = seen, seen = atomic_cmpxchg((volatile local uint *)&largest, old, as_uint(max(as_float(old), REAL(I))));
    while (seen != old);
    SYNC;
    if (L < 16) atomic_add(&out[L], bins[L] + any + as_uint(largest));
}

KERNEL(lock_and_flag) {
    local atomic_uint lock, ready;
    local uint total, message;
    if (L == 0) atomic_init(&lock, 0), atomic_init(&ready, 0), total = 0;
    SYNC;
    if (L % 64 == 0) {
        while (atomic_exchange_explicit(&lock, 1, memory_order_acquire, memory_scope_work_group)) {}
        total += in[I];
        atomic_store_explicit(&lock, 0, memory_order_release, memory_scope_work_group);
    }
    if (L == 127) message = n, atomic_store_explicit(&ready, 1, memory_order_release, memory_scope_work_group);
    if (L == 0) {
        while (!atomic_load_explicit(&ready, memory_order_acquire, memory_scope_work_group)) {}
        out[I + 512] = message;
    }
    SYNC;
    out[I] = total;
}

KERNEL(across_lanes) {
    uint x = in[I];
    if (I % 5) {
        x += __builtin_amdgcn_permlanex16(x, x, 0x76543210, 0xfedcba98, false, true);
        x += __builtin_amdgcn_update_dpp(0, x, 0x111, 15, 15, false);
        x ^= __builtin_amdgcn_ds_bpermute(L * 12, x) + __builtin_amdgcn_ds_swizzle(x, 0x41f);
        x += __builtin_amdgcn_readfirstlane(x) + popcount(__builtin_amdgcn_ballot_w64(x & 1));
    }
    if (x & 2) atomic_add(out + 600, x), atomic_max(out + 601, x);
    out[I] = x;
}

#if WAVE == 32
typedef float8 Sums;
#define WMMA(suffix) __builtin_amdgcn_wmma_f32_16x16x16_f16_w32##suffix
#else
typedef float4 Sums;
#define WMMA(suffix) __builtin_amdgcn_wmma_f32_16x16x16_f16_w64##suffix
#endif
#ifdef __GFX11__
typedef half16 Factors;
#define MULTIPLY WMMA()
#else
typedef half Factors __attribute__((ext_vector_type(256 / WAVE)));
#define MULTIPLY WMMA(_gfx12)
#endif

KERNEL(matrices) {
    Factors a = (half)REAL(L % 16), b = (half)REAL(L % 16 + 16);
    Sums sums = 0;
    for (uint i = 0; i < n % 4 + 1; i++) sums = MULTIPLY(a, b, MULTIPLY(b, a, sums));
    ((global Sums *)out)[I] = sums;
}
