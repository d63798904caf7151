// 16-bit floats that are only stored and converted. They have the bits of `__half` and
// `__nv_bfloat16`, whose headers would add 5% to the time that a product takes to compile.
#pragma once

namespace tw {

template <bool kIsBf16>
struct Float16Of {
    unsigned short bits;

    static __device__ __forceinline__ float widen(unsigned short bits) {
        float wide;
        if constexpr (kIsBf16) {
            asm("cvt.f32.bf16 %0, %1;" : "=f"(wide) : "h"(bits));
        } else {
            asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(bits));
        }
        return wide;
    }

    // The bits of both, to nearest even. It is several times faster than rounding each.
    static __device__ __forceinline__ unsigned narrow(float low, float high) {
        unsigned pair;
        if constexpr (kIsBf16) {
            asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
        } else {
            asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
        }
        return pair;
    }

    Float16Of() = default;
    __device__ __forceinline__ explicit Float16Of(float value) : bits(narrow(value, 0)) {}
    __device__ __forceinline__ explicit operator float() const { return widen(bits); }
};

using Float16 = Float16Of<false>;
using BFloat16 = Float16Of<true>;

}  // namespace tw
