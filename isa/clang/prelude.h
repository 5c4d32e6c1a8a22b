/* The OpenCL C built-ins that rdnasim provides, since neither clang nor a wheel has ROCm's own.
   The as_ and convert_ families, and most atomics of OpenCL 2.0, are macros that opencl.py lists. */
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

#define RDNASIM_FN static inline __attribute__((overloadable, always_inline, nodebug, unused))

/* Types and constants */

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef __INTPTR_TYPE__ intptr_t;
typedef __UINTPTR_TYPE__ uintptr_t;
typedef uint cl_mem_fence_flags;

#define RDNASIM_VECTORS(F, ...) F(2, __VA_ARGS__) F(3, __VA_ARGS__) F(4, __VA_ARGS__) F(8, __VA_ARGS__) F(16, __VA_ARGS__)
#define RDNASIM_WIDTHS(F, ...) F(, __VA_ARGS__) RDNASIM_VECTORS(F, __VA_ARGS__)
#define RDNASIM_TYPEDEF(N, T) typedef T T##N __attribute__((ext_vector_type(N)));
#define RDNASIM_TYPES(F) F(char) F(uchar) F(short) F(ushort) F(int) F(uint) F(long) F(ulong) F(half) F(float) F(double)
#define RDNASIM_TYPEDEFS(T) RDNASIM_VECTORS(RDNASIM_TYPEDEF, T)
RDNASIM_TYPES(RDNASIM_TYPEDEFS)

#ifndef RDNASIM_TYPES_ONLY

#define NULL ((void *)0)
#define CLK_LOCAL_MEM_FENCE 1
#define CLK_GLOBAL_MEM_FENCE 2
#define CHAR_BIT 8
#define CHAR_MAX 127
#define CHAR_MIN (-128)
#define UCHAR_MAX 255
#define SHRT_MAX 32767
#define SHRT_MIN (-32768)
#define USHRT_MAX 65535
#define INT_MAX __INT_MAX__
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 0xffffffffu
#define LONG_MAX __LONG_MAX__
#define LONG_MIN (-LONG_MAX - 1)
#define ULONG_MAX 0xfffffffffffffffful
#define FLT_MAX __FLT_MAX__
#define FLT_MIN __FLT_MIN__
#define FLT_EPSILON __FLT_EPSILON__
#define DBL_MAX __DBL_MAX__
#define DBL_MIN __DBL_MIN__
#define DBL_EPSILON __DBL_EPSILON__
#define MAXFLOAT FLT_MAX
#define INFINITY __builtin_inff()
#define HUGE_VALF INFINITY
#define NAN __builtin_nanf("")
#define M_E 2.718281828459045
#define M_PI 3.141592653589793
#define M_LN2 0.6931471805599453
#define M_LOG2E 1.4426950408889634
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476
#define M_E_F ((float)M_E)
#define M_PI_F ((float)M_PI)
#define M_LN2_F ((float)M_LN2)
#define M_LOG2E_F ((float)M_LOG2E)
#define M_SQRT2_F ((float)M_SQRT2)
#define M_SQRT1_2_F ((float)M_SQRT1_2)

/* Work-items. Sizes come from the hidden arguments, as in ROCm's library. */

#define RDNASIM_AXIS(name, d, other) \
    ((d) == 0 ? __builtin_amdgcn_##name##_x() : (d) == 1 ? __builtin_amdgcn_##name##_y() \
     : (d) == 2 ? __builtin_amdgcn_##name##_z() : other)
#define RDNASIM_HIDDEN(T, offset) ((__constant T *)((__constant char *)__builtin_amdgcn_implicitarg_ptr() + offset))

RDNASIM_FN size_t get_local_id(uint d) { return RDNASIM_AXIS(workitem_id, d, 0); }
RDNASIM_FN size_t get_group_id(uint d) { return RDNASIM_AXIS(workgroup_id, d, 0); }
RDNASIM_FN size_t get_local_size(uint d) { return d < 3 ? RDNASIM_HIDDEN(ushort, 12)[d] : 1; }
RDNASIM_FN size_t get_num_groups(uint d) { return d < 3 ? RDNASIM_HIDDEN(uint, 0)[d] : 1; }
RDNASIM_FN uint get_work_dim(void) { return *RDNASIM_HIDDEN(ushort, 64); }
RDNASIM_FN size_t get_global_offset(uint d) { return 0; }
RDNASIM_FN size_t get_enqueued_local_size(uint d) { return get_local_size(d); }
RDNASIM_FN size_t get_global_size(uint d) { return (uint)(get_num_groups(d) * get_local_size(d)); }
RDNASIM_FN size_t get_global_id(uint d) { return (uint)(get_group_id(d) * get_local_size(d) + get_local_id(d)); }
RDNASIM_FN size_t get_local_linear_id(void) {
    return (uint)((get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0));
}
RDNASIM_FN size_t get_global_linear_id(void) {
    return (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + get_global_id(0);
}
RDNASIM_FN uint get_max_sub_group_size(void) { return __builtin_amdgcn_wavefrontsize(); }
RDNASIM_FN uint get_sub_group_id(void) { return get_local_linear_id() / get_max_sub_group_size(); }
RDNASIM_FN uint get_sub_group_local_id(void) { return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)); }

/* Barriers and fences */

RDNASIM_FN void mem_fence(cl_mem_fence_flags flags) { __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "workgroup"); }
RDNASIM_FN void read_mem_fence(cl_mem_fence_flags flags) { __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"); }
RDNASIM_FN void write_mem_fence(cl_mem_fence_flags flags) { __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"); }
RDNASIM_FN void barrier(cl_mem_fence_flags flags) {
    if (flags) write_mem_fence(flags);
    __builtin_amdgcn_s_barrier();
    if (flags) read_mem_fence(flags);
}
RDNASIM_FN void work_group_barrier(cl_mem_fence_flags flags) { barrier(flags); }

/* Atomics of OpenCL 1.2, on global and local memory: relaxed, and atomic for the whole device */

#define RDNASIM_SCOPE __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE
#define RDNASIM_ATOMIC(name, op, A, T) \
    RDNASIM_FN T name##_##op(volatile A T *p, T v) { return __scoped_atomic_fetch_##op(p, v, RDNASIM_SCOPE); }
#define RDNASIM_ATOMICS_IN(name, A, T) \
    RDNASIM_ATOMIC(name, add, A, T) RDNASIM_ATOMIC(name, sub, A, T) RDNASIM_ATOMIC(name, and, A, T) \
    RDNASIM_ATOMIC(name, or, A, T) RDNASIM_ATOMIC(name, xor, A, T) RDNASIM_ATOMIC(name, min, A, T) \
    RDNASIM_ATOMIC(name, max, A, T) \
    RDNASIM_FN T name##_inc(volatile A T *p) { return name##_add(p, (T)1); } \
    RDNASIM_FN T name##_dec(volatile A T *p) { return name##_sub(p, (T)1); } \
    RDNASIM_FN T name##_xchg(volatile A T *p, T v) { return __scoped_atomic_exchange_n(p, v, RDNASIM_SCOPE); } \
    RDNASIM_FN T name##_cmpxchg(volatile A T *p, T expected, T v) { \
        __scoped_atomic_compare_exchange_n(p, &expected, v, false, __ATOMIC_RELAXED, RDNASIM_SCOPE); \
        return expected; \
    }
#define RDNASIM_ATOMICS(A) \
    RDNASIM_ATOMICS_IN(atomic, A, int) RDNASIM_ATOMICS_IN(atomic, A, uint) \
    RDNASIM_ATOMICS_IN(atom, A, int) RDNASIM_ATOMICS_IN(atom, A, uint) \
    RDNASIM_ATOMICS_IN(atom, A, long) RDNASIM_ATOMICS_IN(atom, A, ulong) \
    RDNASIM_FN float atomic_xchg(volatile A float *p, float v) { \
        return __builtin_astype(atomic_xchg((volatile A uint *)p, __builtin_astype(v, uint)), float); \
    }
RDNASIM_ATOMICS(__global)
RDNASIM_ATOMICS(__local)

/* Atomics of OpenCL 2.0 */

typedef enum memory_order {
    memory_order_relaxed = __ATOMIC_RELAXED,
    memory_order_acquire = __ATOMIC_ACQUIRE,
    memory_order_release = __ATOMIC_RELEASE,
    memory_order_acq_rel = __ATOMIC_ACQ_REL,
    memory_order_seq_cst = __ATOMIC_SEQ_CST
} memory_order;
typedef enum memory_scope {
    memory_scope_work_item = __OPENCL_MEMORY_SCOPE_WORK_ITEM,
    memory_scope_sub_group = __OPENCL_MEMORY_SCOPE_SUB_GROUP,
    memory_scope_work_group = __OPENCL_MEMORY_SCOPE_WORK_GROUP,
    memory_scope_device = __OPENCL_MEMORY_SCOPE_DEVICE,
    memory_scope_all_svm_devices = __OPENCL_MEMORY_SCOPE_ALL_SVM_DEVICES
} memory_scope;

#define RDNASIM_ORDER(order, scope, ...) order, scope
#define RDNASIM_EXPLICIT(op, p, v, ...) __opencl_atomic_##op(p, v, RDNASIM_ORDER(__VA_ARGS__, memory_scope_device, 0))
#define atomic_init __opencl_atomic_init
#define atomic_load_explicit(p, ...) __opencl_atomic_load(p, RDNASIM_ORDER(__VA_ARGS__, memory_scope_device, 0))
#define atomic_load(p) atomic_load_explicit(p, memory_order_seq_cst)
#define atomic_compare_exchange_strong_explicit(p, expected, v, success, ...) \
    __opencl_atomic_compare_exchange_strong(p, expected, v, success, RDNASIM_ORDER(__VA_ARGS__, memory_scope_device, 0))
#define atomic_compare_exchange_strong(p, expected, v) \
    atomic_compare_exchange_strong_explicit(p, expected, v, memory_order_seq_cst, memory_order_seq_cst)
#define atomic_compare_exchange_weak_explicit atomic_compare_exchange_strong_explicit
#define atomic_compare_exchange_weak atomic_compare_exchange_strong

/* Vector loads and stores */

#define RDNASIM_LANES(N) for (int i = 0; i < N; i++)
#define RDNASIM_MOVES(N, T) \
    RDNASIM_FN T##N vload##N(size_t at, const T *p) { T##N r; RDNASIM_LANES(N) r[i] = p[at * N + i]; return r; } \
    RDNASIM_FN T##N vload##N(size_t at, __constant T *p) { T##N r; RDNASIM_LANES(N) r[i] = p[at * N + i]; return r; } \
    RDNASIM_FN void vstore##N(T##N v, size_t at, T *p) { RDNASIM_LANES(N) p[at * N + i] = v[i]; }
#define RDNASIM_ALL_MOVES(T) RDNASIM_VECTORS(RDNASIM_MOVES, T)
#if __OPENCL_C_VERSION__ == 200 || defined(__opencl_c_generic_address_space)
RDNASIM_TYPES(RDNASIM_ALL_MOVES)
#endif
#define vload_half(at, p) ((float)(p)[at])
#define vstore_half(v, at, p) ((void)((p)[at] = (half)(v)))

/* Integers and floats */

#define RDNASIM_UNARY(N, T, name, result) RDNASIM_FN T##N name(T##N x) { return result; }
#define RDNASIM_BINARY(N, T, name, result) RDNASIM_FN T##N name(T##N x, T##N y) { return result; }
#define RDNASIM_TERNARY(N, T, name, result) RDNASIM_FN T##N name(T##N x, T##N y, T##N z) { return result; }
#define RDNASIM_EW(name) __builtin_elementwise_##name
#define RDNASIM_SELECT(N, T, I) \
    RDNASIM_FN T##N select(T##N x, T##N y, I##N z) { return z ? y : x; } \
    RDNASIM_FN T##N select(T##N x, T##N y, u##I##N z) { return __builtin_astype(z, I##N) ? y : x; }

#define RDNASIM_INTEGER(N, T, I) \
    RDNASIM_BINARY(N, T, min, x < y ? x : y) \
    RDNASIM_BINARY(N, T, max, x < y ? y : x) \
    RDNASIM_TERNARY(N, T, clamp, min(max(x, y), z)) \
    RDNASIM_TERNARY(N, T, bitselect, (x & ~z) | (y & z)) \
    RDNASIM_UNARY(N, T, popcount, RDNASIM_EW(popcount)(x)) \
    RDNASIM_SELECT(N, T, I) \
    RDNASIM_FN u##I##N abs(T##N x) { return __builtin_astype((T##N)(x < (T)0 ? -x : x), u##I##N); }
#define RDNASIM_INTEGERS(I) RDNASIM_WIDTHS(RDNASIM_INTEGER, I, I) RDNASIM_WIDTHS(RDNASIM_INTEGER, u##I, I)
RDNASIM_INTEGERS(char) RDNASIM_INTEGERS(short) RDNASIM_INTEGERS(int) RDNASIM_INTEGERS(long)

#define RDNASIM_WORD(T, U, WIDE, BITS) \
    RDNASIM_UNARY(, T, clz, __builtin_clzg((U)x, BITS)) \
    RDNASIM_UNARY(, T, ctz, __builtin_ctzg((U)x, BITS)) \
    RDNASIM_BINARY(, T, rotate, __builtin_rotateleft##BITS(x, y)) \
    RDNASIM_BINARY(, T, mul_hi, (WIDE)x * y >> BITS) \
    RDNASIM_BINARY(, T, add_sat, RDNASIM_EW(add_sat)(x, y)) \
    RDNASIM_BINARY(, T, sub_sat, RDNASIM_EW(sub_sat)(x, y))
RDNASIM_WORD(int, uint, long, 32) RDNASIM_WORD(uint, uint, ulong, 32)
RDNASIM_WORD(long, ulong, __int128, 64) RDNASIM_WORD(ulong, ulong, unsigned __int128, 64)
RDNASIM_BINARY(, int, mul24, (x << 8 >> 8) * (y << 8 >> 8))
RDNASIM_BINARY(, uint, mul24, (x & 0xffffff) * (y & 0xffffff))
RDNASIM_TERNARY(, int, mad24, mul24(x, y) + z)
RDNASIM_TERNARY(, uint, mad24, mul24(x, y) + z)

#define RDNASIM_SAME(N, T, name) RDNASIM_UNARY(N, T, name, RDNASIM_EW(name)(x))
#define RDNASIM_FLOAT(N, T, I) \
    RDNASIM_SAME(N, T, floor) RDNASIM_SAME(N, T, ceil) RDNASIM_SAME(N, T, trunc) RDNASIM_SAME(N, T, rint) \
    RDNASIM_SAME(N, T, round) RDNASIM_SAME(N, T, sqrt) \
    RDNASIM_UNARY(N, T, fabs, RDNASIM_EW(abs)(x)) \
    RDNASIM_UNARY(N, T, rsqrt, (T)1 / sqrt(x)) \
    RDNASIM_BINARY(N, T, copysign, RDNASIM_EW(copysign)(x, y)) \
    RDNASIM_BINARY(N, T, fmin, RDNASIM_MIN(x, y)) RDNASIM_BINARY(N, T, min, fmin(x, y)) \
    RDNASIM_BINARY(N, T, fmax, RDNASIM_MAX(x, y)) RDNASIM_BINARY(N, T, max, fmax(x, y)) \
    RDNASIM_BINARY(N, T, step, y < x ? (T##N)0 : (T##N)1) \
    RDNASIM_TERNARY(N, T, fma, RDNASIM_EW(fma)(x, y, z)) RDNASIM_TERNARY(N, T, mad, x * y + z) \
    RDNASIM_TERNARY(N, T, clamp, fmin(fmax(x, y), z)) RDNASIM_TERNARY(N, T, mix, x + (y - x) * z) \
    RDNASIM_SELECT(N, T, I) \
    RDNASIM_FN __typeof__((T##N)0 < (T##N)0) isnan(T##N x) { return x != x; } \
    RDNASIM_FN __typeof__((T##N)0 < (T##N)0) isinf(T##N x) { return fabs(x) == (T)INFINITY; } \
    RDNASIM_FN __typeof__((T##N)0 < (T##N)0) isfinite(T##N x) { return fabs(x) < (T)INFINITY; }
#if __has_builtin(__builtin_elementwise_minnum)
#define RDNASIM_MIN RDNASIM_EW(minnum)
#define RDNASIM_MAX RDNASIM_EW(maxnum)
#else
#define RDNASIM_MIN RDNASIM_EW(min)
#define RDNASIM_MAX RDNASIM_EW(max)
#endif
RDNASIM_WIDTHS(RDNASIM_FLOAT, half, short) RDNASIM_WIDTHS(RDNASIM_FLOAT, float, int) RDNASIM_WIDTHS(RDNASIM_FLOAT, double, long)

#define RDNASIM_GEOMETRY(N, T) \
    RDNASIM_FN T dot(T##N x, T##N y) { T sum = x[0] * y[0]; RDNASIM_LANES(N - 1) sum += x[i + 1] * y[i + 1]; return sum; } \
    RDNASIM_FN T length(T##N x) { return sqrt(dot(x, x)); } \
    RDNASIM_FN T distance(T##N x, T##N y) { return length(x - y); } \
    RDNASIM_UNARY(N, T, normalize, x / length(x))
RDNASIM_VECTORS(RDNASIM_GEOMETRY, float)
RDNASIM_BINARY(3, float, cross, x.yzx * y.zxy - x.zxy * y.yzx)

#define RDNASIM_LANEWISE(N, T, name) RDNASIM_FN T##N name(T##N x) { RDNASIM_LANES(N) x[i] = name(x[i]); return x; }

#ifdef RDNASIM_LIBRARY

/* Transcendentals, from ROCm's device library */

#define RDNASIM_PAIRWISE(N, T, name, Y) \
    RDNASIM_FN T##N name(T##N x, Y##N y) { RDNASIM_LANES(N) x[i] = name(x[i], y[i]); return x; }
#define RDNASIM_OCML1(T, F, name) \
    T __ocml_##name##F(T); \
    RDNASIM_UNARY(, T, name, __ocml_##name##F(x)) RDNASIM_VECTORS(RDNASIM_LANEWISE, T, name)
#define RDNASIM_OCML2(T, F, name, Y) \
    T __ocml_##name##F(T, Y); \
    RDNASIM_FN T name(T x, Y y) { return __ocml_##name##F(x, y); } RDNASIM_VECTORS(RDNASIM_PAIRWISE, T, name, Y)
#define RDNASIM_CIRCULAR(T, F, name) \
    RDNASIM_OCML1(T, F, name) RDNASIM_OCML1(T, F, name##h) RDNASIM_OCML1(T, F, name##pi) \
    RDNASIM_OCML1(T, F, a##name) RDNASIM_OCML1(T, F, a##name##h) RDNASIM_OCML1(T, F, a##name##pi)
#define RDNASIM_TRANSCENDENTAL(T, F) \
    RDNASIM_CIRCULAR(T, F, sin) RDNASIM_CIRCULAR(T, F, cos) RDNASIM_CIRCULAR(T, F, tan) \
    RDNASIM_OCML1(T, F, exp) RDNASIM_OCML1(T, F, exp2) RDNASIM_OCML1(T, F, exp10) RDNASIM_OCML1(T, F, expm1) \
    RDNASIM_OCML1(T, F, log) RDNASIM_OCML1(T, F, log2) RDNASIM_OCML1(T, F, log10) RDNASIM_OCML1(T, F, log1p) \
    RDNASIM_OCML1(T, F, logb) RDNASIM_OCML1(T, F, cbrt) RDNASIM_OCML1(T, F, erf) RDNASIM_OCML1(T, F, erfc) \
    RDNASIM_OCML1(T, F, lgamma) RDNASIM_OCML1(T, F, tgamma) \
    RDNASIM_OCML2(T, F, pow, T) RDNASIM_OCML2(T, F, powr, T) RDNASIM_OCML2(T, F, atan2, T) \
    RDNASIM_OCML2(T, F, hypot, T) RDNASIM_OCML2(T, F, fmod, T) RDNASIM_OCML2(T, F, remainder, T) \
    RDNASIM_OCML2(T, F, fdim, T) RDNASIM_OCML2(T, F, nextafter, T) \
    RDNASIM_OCML2(T, F, pown, int) RDNASIM_OCML2(T, F, rootn, int) RDNASIM_OCML2(T, F, ldexp, int) \
    RDNASIM_FN T sincos(T x, __private T *cosine) { *cosine = cos(x); return sin(x); }
RDNASIM_TRANSCENDENTAL(half, _f16) RDNASIM_TRANSCENDENTAL(float, _f32) RDNASIM_TRANSCENDENTAL(double, _f64)

/* LLVM turns printf into a call of the library's allocator, which is linked only if something names it. */
int printf(__constant const char *format, ...);
__global char *__printf_alloc(uint bytes);
RDNASIM_FN void rdnasim_allocate(bool really) { if (really) __printf_alloc(0); }
#define printf(...) (rdnasim_allocate(false), printf(__VA_ARGS__))

#else

/* Transcendentals without the library, for half and float only. Those marked as rough rest on the hardware's
   approximations: sin and cos have an absolute error that grows with the argument, and so has the relative error of
   pow. Their mark makes clang report each use. */
#define RDNASIM_ROUGH __attribute__((deprecated("rdnasim's approximation")))
#define RDNASIM_TRANSCENDENTAL(N, T) \
    RDNASIM_SAME(N, T, exp) RDNASIM_SAME(N, T, exp2) RDNASIM_SAME(N, T, log) RDNASIM_SAME(N, T, log2) \
    RDNASIM_SAME(N, T, log10) RDNASIM_ROUGH RDNASIM_SAME(N, T, sin) RDNASIM_ROUGH RDNASIM_SAME(N, T, cos) \
    RDNASIM_ROUGH RDNASIM_UNARY(N, T, exp10, exp2(x * (T)3.321928094887362)) \
    RDNASIM_ROUGH RDNASIM_UNARY(N, T, tan, sin(x) / cos(x)) \
    RDNASIM_ROUGH RDNASIM_UNARY(N, T, tanh, fabs(x) < (T)0.125 \
                                ? x + x * x * x * ((T)(-1.0 / 3) + x * x * (T)(2.0 / 15)) \
                                : copysign((T)1 - (T)2 / (exp((T)2 * fabs(x)) + (T)1), x)) \
    RDNASIM_ROUGH RDNASIM_BINARY(N, T, powr, exp2(y * log2(x))) \
    RDNASIM_ROUGH RDNASIM_BINARY(N, T, pow, y == (T)0 || x == (T)1 ? (T##N)1 : x < (T)0 && y != trunc(y) ? (T##N)NAN \
                                 : copysign(powr(fabs(x), y), y - (T)2 * floor(y / (T)2) == (T)1 ? x : (T##N)1))
RDNASIM_WIDTHS(RDNASIM_TRANSCENDENTAL, half) RDNASIM_WIDTHS(RDNASIM_TRANSCENDENTAL, float)

#endif

#define RDNASIM_NATIVE(name, result) \
    RDNASIM_UNARY(, float, native_##name, result) RDNASIM_VECTORS(RDNASIM_LANEWISE, float, native_##name)
RDNASIM_NATIVE(recip, __builtin_amdgcn_rcpf(x))
RDNASIM_NATIVE(sqrt, __builtin_amdgcn_sqrtf(x))
RDNASIM_NATIVE(rsqrt, __builtin_amdgcn_rsqf(x))
RDNASIM_NATIVE(exp2, __builtin_amdgcn_exp2f(x))
RDNASIM_NATIVE(log2, __builtin_amdgcn_logf(x))
RDNASIM_NATIVE(exp, native_exp2(x * M_LOG2E_F))
RDNASIM_NATIVE(log, native_log2(x) * M_LN2_F)
RDNASIM_NATIVE(sin, RDNASIM_EW(sin)(x))
RDNASIM_NATIVE(cos, RDNASIM_EW(cos)(x))
RDNASIM_WIDTHS(RDNASIM_BINARY, float, native_divide, x * native_recip(y))
RDNASIM_WIDTHS(RDNASIM_BINARY, float, native_powr, native_exp2(y * native_log2(x)))

#endif
