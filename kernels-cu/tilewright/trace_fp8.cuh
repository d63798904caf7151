// The 8-bit floats of printed traces. They are apart because CUDA's header is slow to compile.
#pragma once

#include <cuda_fp8.h>

#include "trace.cuh"

namespace tw::op {

// The pairs of an 8-bit format are held as `F16`.
template <__nv_fp8_interpretation_t kFormat>
struct Fp8Pair {
    static __device__ __forceinline__ unsigned join(float low, float high) {
        return widen(__nv_cvt_float2_to_fp8x2({low, high}, __NV_SATFINITE, kFormat));
    }

    static __device__ __forceinline__ unsigned round(unsigned pair) { return widen(narrow(pair)); }

    static __device__ __forceinline__ unsigned pack(unsigned low, unsigned high) {
        // Given shifts, nvcc takes the word apart again to store it.
        unsigned word;
        asm("mov.b32 %0, {%1, %2};" : "=r"(word) : "h"(narrow(low)), "h"(narrow(high)));
        return word;
    }

private:
    static __device__ __forceinline__ unsigned short narrow(unsigned pair) {
        __half2_raw halves;
        memcpy(&halves, &pair, sizeof pair);
        return __nv_cvt_halfraw2_to_fp8x2(halves, __NV_SATFINITE, kFormat);
    }

    static __device__ __forceinline__ unsigned widen(unsigned short bytes) {
        const __half2_raw halves = __nv_cvt_fp8x2_to_halfraw2(bytes, kFormat);
        unsigned pair;
        memcpy(&pair, &halves, sizeof pair);
        return pair;
    }
};

#define TW_FP8(Type, format)                                                            \
    enum class Type : unsigned char {};                                                 \
    template <>                                                                         \
    struct Pair<Type> : Fp8Pair<format> {};                                             \
    __device__ __forceinline__ float widen(Type value) {                                \
        return widen(static_cast<F16>(__nv_cvt_fp8_to_halfraw(bits(value), format).x)); \
    }                                                                                   \
    __device__ __forceinline__ Type narrow(float value, Type) {                         \
        return static_cast<Type>(__nv_cvt_float_to_fp8(value, __NV_SATFINITE, format)); \
    }
TW_FP8(F8E4M3, __NV_E4M3)
TW_FP8(F8E5M2, __NV_E5M2)
#undef TW_FP8

}  // namespace tw::op
