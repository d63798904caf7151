// fp8 as f16, which `mma.sync` takes on every card and sums at f32's precision.
#pragma once

// The low or the high two of four fp8 numbers, exactly, as two f16.
template <bool kIsE5M2>
__device__ __forceinline__ unsigned widen_fp8(unsigned word, bool high) {
    const unsigned spread = __byte_perm(word, 0, high ? 0x3424 : 0x1404);
    if constexpr (kIsE5M2) return spread;
    unsigned halves;
#if __CUDA_ARCH__ >= 890
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;"
        : "=r"(halves)
        : "h"(static_cast<unsigned short>(high ? word >> 16 : word)));
#else
    // The exponent is one bit shorter and its bias less by 8. Only NaN has all 7 bits set.
    const unsigned magnitude = spread & 0x7f007f00, is_nan = (magnitude + 0x01000100) & 0x80008000;
    const unsigned unscaled = (spread & 0x80008000) | (magnitude | is_nan) >> 1;
    asm("mul.rn.f16x2 %0, %1, %2;" : "=r"(halves) : "r"(unscaled), "r"(0x5c005c00));
#endif
    return halves;
}
