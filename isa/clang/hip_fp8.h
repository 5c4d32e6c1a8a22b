/* HIP's 8-bit floats, which no wheel has. RDNA4 converts the OCP formats in hardware. */
#include <hip/hip_bf16.h>

enum __hip_fp8_interpretation_t { __HIP_E4M3, __HIP_E5M2, __HIP_E4M3_FNUZ, __HIP_E5M2_FNUZ };
enum __hip_saturation_t { __HIP_NOSAT, __HIP_SATFINITE };
using __hip_fp8_storage_t = unsigned char;
using __hip_fp8x2_storage_t = unsigned short;
using __hip_fp8x4_storage_t = unsigned int;

namespace rdnasim {

struct Fp8 {
    __hip_fp8_interpretation_t kind;

    RDNASIM_BOTH bool is_fnuz() const { return kind >= __HIP_E4M3_FNUZ; }  // one NaN, in the place of -0
    RDNASIM_BOTH int fraction_bits() const { return kind % 2 ? 2 : 3; }
    RDNASIM_BOTH int least_exponent() const { return (kind % 2 ? -14 : -6) - is_fnuz(); }
    RDNASIM_BOTH int largest() const { return is_fnuz() ? 0x7f : kind == __HIP_E4M3 ? 0x7e : 0x7b; }

    /* Infinities and NaNs are not saturated. */
    RDNASIM_BOTH __hip_fp8_storage_t encode(float x, __hip_saturation_t saturation) const {
#ifdef __GFX12__
        if (!is_fnuz()) {
            float limit = kind == __HIP_E4M3 ? 448 : 57344;
            if (saturation && __builtin_isfinite(x)) x = __builtin_amdgcn_fmed3f(x, -limit, limit);
            return kind == __HIP_E4M3 ? __builtin_amdgcn_cvt_pk_fp8_f32(x, x, 0, false)
                                      : __builtin_amdgcn_cvt_pk_bf8_f32(x, x, 0, false);
        }
#endif
        unsigned bits = __builtin_bit_cast(unsigned, x);
        int exponent = int(bits >> 23 & 255) - 127, code = __builtin_isnan(x) ? 0x7f : largest() + 1;
        if (__builtin_isfinite(x)) {
            exponent = exponent < least_exponent() ? least_exponent() : exponent;
            float steps = __builtin_rintf(__builtin_ldexpf(__builtin_fabsf(x), fraction_bits() - exponent));
            code = ((exponent - least_exponent()) << fraction_bits()) + int(steps);
            code = code > largest() ? largest() + !saturation : code;
        }
        if (is_fnuz() && (code == 0 || __builtin_isnan(x))) return code ? 0x80 : 0;
        return code | (bits >> 24 & 0x80);
    }

    RDNASIM_BOTH float decode(__hip_fp8_storage_t byte) const {
#ifdef __GFX12__
        if (kind == __HIP_E4M3) return __builtin_amdgcn_cvt_f32_fp8(byte, 0);
        if (kind == __HIP_E5M2) return __builtin_amdgcn_cvt_f32_bf8(byte, 0);
#endif
        int code = byte & 0x7f, field = code >> fraction_bits(), above = field ? field - 1 : 0;
        float size = __builtin_ldexpf(code - (above << fraction_bits()), above + least_exponent() - fraction_bits());
        if (code > largest() || (is_fnuz() && byte == 0x80)) size = code == 0x7c ? __builtin_inff() : __builtin_nanf("");
        return byte & 0x80 ? -size : size;
    }
};

template <__hip_fp8_interpretation_t kind> struct Fp8x1 {
    __hip_fp8_storage_t __x;
    Fp8x1() = default;
    RDNASIM_BOTH Fp8x1(float x) : __x(Fp8{kind}.encode(x, __HIP_SATFINITE)) {}
    RDNASIM_BOTH operator float() const { return Fp8{kind}.decode(__x); }
};

template <__hip_fp8_interpretation_t kind> struct Fp8x2 {
    __hip_fp8x2_storage_t __x;
    Fp8x2() = default;
    RDNASIM_BOTH Fp8x2(float2 v) : __x(Fp8x1<kind>(v.x).__x | Fp8x1<kind>(v.y).__x << 8) {}
    RDNASIM_BOTH operator float2() const { return {Fp8{kind}.decode(__x), Fp8{kind}.decode(__x >> 8)}; }
};

template <__hip_fp8_interpretation_t kind> struct Fp8x4 {
    __hip_fp8x4_storage_t __x;
    Fp8x4() = default;
    RDNASIM_BOTH Fp8x4(float4 v) : __x(Fp8x2<kind>(float2{v.x, v.y}).__x | Fp8x2<kind>(float2{v.z, v.w}).__x << 16) {}
    RDNASIM_BOTH float operator[](int index) const { return Fp8{kind}.decode(__x >> 8 * index); }
    RDNASIM_BOTH operator float4() const { return {(*this)[0], (*this)[1], (*this)[2], (*this)[3]}; }
};

}  // namespace rdnasim

#define RDNASIM_FP8(name, kind) \
    using __hip_fp8_##name = rdnasim::Fp8x1<kind>; \
    using __hip_fp8x2_##name = rdnasim::Fp8x2<kind>; \
    using __hip_fp8x4_##name = rdnasim::Fp8x4<kind>;
RDNASIM_FP8(e4m3, __HIP_E4M3) RDNASIM_FP8(e4m3_fnuz, __HIP_E4M3_FNUZ)
RDNASIM_FP8(e5m2, __HIP_E5M2) RDNASIM_FP8(e5m2_fnuz, __HIP_E5M2_FNUZ)

#define RDNASIM_TO_FP8(name, T, as_float) \
    RDNASIM_BOTH __hip_fp8_storage_t __hip_cvt_##name##_to_fp8( \
        T x, __hip_saturation_t saturation, __hip_fp8_interpretation_t kind) { \
        return rdnasim::Fp8{kind}.encode(as_float, saturation); \
    }
RDNASIM_TO_FP8(float, float, x)
RDNASIM_TO_FP8(halfraw, __half_raw, __half2float(x))
RDNASIM_TO_FP8(bfloat16raw, __hip_bfloat16_raw, __bfloat162float(x))

RDNASIM_BOTH __hip_fp8x2_storage_t __hip_cvt_float2_to_fp8x2(
    float2 v, __hip_saturation_t saturation, __hip_fp8_interpretation_t kind) {
    return rdnasim::Fp8{kind}.encode(v.x, saturation) | rdnasim::Fp8{kind}.encode(v.y, saturation) << 8;
}

RDNASIM_BOTH __half_raw __hip_cvt_fp8_to_halfraw(__hip_fp8_storage_t byte, __hip_fp8_interpretation_t kind) {
    return __float2half(rdnasim::Fp8{kind}.decode(byte));
}
