/* HIP's bfloat16 types, which no wheel has. They are thin covers of clang's `__bf16`. */
#include <hip/hip_fp16.h>
#include <type_traits>

#define RDNASIM_BOTH __host__ __device__ inline

struct __hip_bfloat16_raw { unsigned short x; };
struct alignas(4) __hip_bfloat162_raw { unsigned short x, y; };

struct __hip_bfloat16 {
    __bf16 value;
    __hip_bfloat16() = default;
    RDNASIM_BOTH constexpr __hip_bfloat16(__bf16 x) : value(x) {}
    RDNASIM_BOTH __hip_bfloat16(__hip_bfloat16_raw raw) : value(__builtin_bit_cast(__bf16, raw.x)) {}
    template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
    RDNASIM_BOTH constexpr __hip_bfloat16(T x) : value(static_cast<__bf16>(x)) {}
    RDNASIM_BOTH operator float() const { return value; }
    RDNASIM_BOTH operator __hip_bfloat16_raw() const { return {__builtin_bit_cast(unsigned short, value)}; }
};

struct alignas(4) __hip_bfloat162 {
    __hip_bfloat16 x, y;
    __hip_bfloat162() = default;
    RDNASIM_BOTH constexpr __hip_bfloat162(__hip_bfloat16 x, __hip_bfloat16 y) : x(x), y(y) {}
    RDNASIM_BOTH __hip_bfloat162(__hip_bfloat162_raw raw) : x(__hip_bfloat16_raw{raw.x}), y(__hip_bfloat16_raw{raw.y}) {}
    RDNASIM_BOTH __hip_bfloat162(float2 pair) : x(pair.x), y(pair.y) {}
    RDNASIM_BOTH operator float2() const { return {float(x), float(y)}; }
    RDNASIM_BOTH operator __hip_bfloat162_raw() const { return __builtin_bit_cast(__hip_bfloat162_raw, *this); }
};

using __bf1 = __hip_bfloat16;
using __bf2 = __hip_bfloat162;

/* Conversions */

RDNASIM_BOTH float __bfloat162float(__bf1 a) { return a; }
RDNASIM_BOTH __bf1 __float2bfloat16(float a) { return a; }
RDNASIM_BOTH __bf1 __double2bfloat16(double a) { return a; }
RDNASIM_BOTH float2 __bfloat1622float2(__bf2 a) { return a; }
RDNASIM_BOTH __bf2 __float22bfloat162_rn(float2 a) { return a; }
RDNASIM_BOTH short __bfloat16_as_short(__bf1 a) { return __builtin_bit_cast(short, a); }
RDNASIM_BOTH unsigned short __bfloat16_as_ushort(__bf1 a) { return __builtin_bit_cast(unsigned short, a); }
RDNASIM_BOTH __bf1 __short_as_bfloat16(short a) { return __builtin_bit_cast(__bf1, a); }
RDNASIM_BOTH __bf1 __ushort_as_bfloat16(unsigned short a) { return __builtin_bit_cast(__bf1, a); }
RDNASIM_BOTH __bf2 __bfloat162bfloat162(__bf1 a) { return {a, a}; }
RDNASIM_BOTH __bf2 __halves2bfloat162(__bf1 a, __bf1 b) { return {a, b}; }
RDNASIM_BOTH __bf2 __lowhigh2highlow(__bf2 a) { return {a.y, a.x}; }

#define RDNASIM_HALF(name, member) \
    RDNASIM_BOTH float __##name##2float(__bf2 a) { return a.member; } \
    RDNASIM_BOTH __bf1 __##name##2bfloat16(__bf2 a) { return a.member; } \
    RDNASIM_BOTH __bf2 __##name##2bfloat162(__bf2 a) { return {a.member, a.member}; } \
    RDNASIM_BOTH __bf2 __##name##s2bfloat162(__bf2 a, __bf2 b) { return {a.member, b.member}; }
RDNASIM_HALF(low, x) RDNASIM_HALF(high, y)

#define HIPRT_ZERO_BF16 __ushort_as_bfloat16(0)
#define HIPRT_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define HIPRT_MIN_DENORM_BF16 __ushort_as_bfloat16(1)
#define HIPRT_ONE_BF16 __ushort_as_bfloat16(0x3f80)
#define HIPRT_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define HIPRT_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define HIPRT_NAN_BF16 __ushort_as_bfloat16(0x7fff)

/* Arithmetic, which is done in float and rounded */

#define RDNASIM_ARITHMETIC(op, name, pair_name) \
    RDNASIM_BOTH __bf1 name(__bf1 a, __bf1 b) { return float(a) op float(b); } \
    RDNASIM_BOTH __bf2 pair_name(__bf2 a, __bf2 b) { return {name(a.x, b.x), name(a.y, b.y)}; } \
    RDNASIM_BOTH __bf1 operator op(const __bf1 &a, const __bf1 &b) { return name(a, b); } \
    RDNASIM_BOTH __bf2 operator op(const __bf2 &a, const __bf2 &b) { return pair_name(a, b); } \
    RDNASIM_BOTH __bf1 &operator op##=(__bf1 &a, const __bf1 &b) { return a = name(a, b); } \
    RDNASIM_BOTH __bf2 &operator op##=(__bf2 &a, const __bf2 &b) { return a = pair_name(a, b); }
RDNASIM_ARITHMETIC(+, __hadd, __hadd2) RDNASIM_ARITHMETIC(-, __hsub, __hsub2)
RDNASIM_ARITHMETIC(*, __hmul, __hmul2) RDNASIM_ARITHMETIC(/, __hdiv, __h2div)

RDNASIM_BOTH __bf1 __hneg(__bf1 a) { return __ushort_as_bfloat16(__bfloat16_as_ushort(a) ^ 0x8000); }
RDNASIM_BOTH __bf1 __habs(__bf1 a) { return __ushort_as_bfloat16(__bfloat16_as_ushort(a) & 0x7fff); }
RDNASIM_BOTH __bf1 __hmax(__bf1 a, __bf1 b) { return __builtin_fmaxf(a, b); }
RDNASIM_BOTH __bf1 __hmin(__bf1 a, __bf1 b) { return __builtin_fminf(a, b); }
RDNASIM_BOTH __bf1 __hfma(__bf1 a, __bf1 b, __bf1 c) { return __builtin_fmaf(a, b, c); }
RDNASIM_BOTH __bf2 __hneg2(__bf2 a) { return {__hneg(a.x), __hneg(a.y)}; }
RDNASIM_BOTH __bf2 __habs2(__bf2 a) { return {__habs(a.x), __habs(a.y)}; }
RDNASIM_BOTH __bf2 __hmax2(__bf2 a, __bf2 b) { return {__hmax(a.x, b.x), __hmax(a.y, b.y)}; }
RDNASIM_BOTH __bf2 __hmin2(__bf2 a, __bf2 b) { return {__hmin(a.x, b.x), __hmin(a.y, b.y)}; }
RDNASIM_BOTH __bf2 __hfma2(__bf2 a, __bf2 b, __bf2 c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }
RDNASIM_BOTH __bf1 operator-(const __bf1 &a) { return __hneg(a); }
RDNASIM_BOTH __bf2 operator-(const __bf2 &a) { return __hneg2(a); }

#define RDNASIM_FUNCTION(name, result) \
    __device__ inline __bf1 h##name(__bf1 value) { float a = value; return result; } \
    __device__ inline __bf2 h2##name(__bf2 a) { return {h##name(a.x), h##name(a.y)}; }
#define RDNASIM_AS_FLOAT(name) RDNASIM_FUNCTION(name, name##f(a))
RDNASIM_AS_FLOAT(ceil) RDNASIM_AS_FLOAT(floor) RDNASIM_AS_FLOAT(rint) RDNASIM_AS_FLOAT(trunc)
RDNASIM_AS_FLOAT(exp) RDNASIM_AS_FLOAT(exp2) RDNASIM_AS_FLOAT(exp10) RDNASIM_AS_FLOAT(sin) RDNASIM_AS_FLOAT(cos)
RDNASIM_AS_FLOAT(log) RDNASIM_AS_FLOAT(log2) RDNASIM_AS_FLOAT(log10) RDNASIM_AS_FLOAT(sqrt) RDNASIM_AS_FLOAT(rsqrt)
RDNASIM_FUNCTION(rcp, 1 / a)

/* Comparisons. The operators are float's. */

RDNASIM_BOTH bool __hisnan(__bf1 a) { return __builtin_isnan(float(a)); }
RDNASIM_BOTH int __hisinf(__bf1 a) { return __builtin_isinf(float(a)); }

#define RDNASIM_COMPARISON(name, op) \
    RDNASIM_BOTH bool __h##name##u(__bf1 a, __bf1 b) { return __hisnan(a) || __hisnan(b) || float(a) op float(b); } \
    RDNASIM_BOTH bool __h##name(__bf1 a, __bf1 b) { return !__hisnan(a) && !__hisnan(b) && float(a) op float(b); } \
    RDNASIM_BOTH __bf2 __h##name##2(__bf2 a, __bf2 b) { return {__bf1(__h##name(a.x, b.x)), __bf1(__h##name(a.y, b.y))}; } \
    RDNASIM_BOTH bool __hb##name##2(__bf2 a, __bf2 b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }
RDNASIM_COMPARISON(eq, ==) RDNASIM_COMPARISON(ne, !=) RDNASIM_COMPARISON(lt, <)
RDNASIM_COMPARISON(le, <=) RDNASIM_COMPARISON(gt, >) RDNASIM_COMPARISON(ge, >=)
