// The 8-bit floats of printed traces. They are apart because CUDA's header is slow to compile.
#pragma once

#include <cuda_fp8.h>

#include "trace.cuh"

namespace tw::op {

#define TW_FP8(Type, format)                                                            \
    enum class Type : unsigned char {};                                                 \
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
