// Conversions between any two scalars, chosen at launch, with the results of `Scalar::cast`.
// Each branch is uniform and serves N values, so one kernel does for all 196 pairs.
#pragma once

#include <cuda_fp8.h>

#include "common.cuh"

template <int N, class Function>
__device__ __forceinline__ void map(u64 (&bits)[N], Function function) {
    TW_EACH(i, N) bits[i] = function(bits[i]);
}

__device__ __forceinline__ u64 bits_of(float value) { return __float_as_uint(value); }
__device__ __forceinline__ u64 bits_of(double value) { return __double_as_longlong(value); }

__device__ __forceinline__ u64 widen_fp8(u64 bits, __nv_fp8_interpretation_t format) {
    return bits_of(__half2float(__nv_cvt_fp8_to_halfraw(bits, format)));
}

// Widens a narrow scalar to f32 or i32, which is exact, and returns its new kind.
template <int N>
__device__ __forceinline__ u32 widen(u64 (&bits)[N], u32 kind) {
    if (kind == kBf16) {
        map(bits, [](u32 x) { return x << 16; });
    } else if (kind == kF16) {
        map(bits, [](u16 x) { return bits_of(__half2float(__ushort_as_half(x))); });
    } else if (kind == kF8E4M3) {
        map(bits, [](u64 x) { return widen_fp8(x, __NV_E4M3); });
    } else if (kind == kF8E5M2) {
        map(bits, [](u64 x) { return widen_fp8(x, __NV_E5M2); });
    } else if (kind == kI8) {
        map(bits, [](signed char x) { return x; });
    } else if (kind == kI16) {
        map(bits, [](short x) { return x; });
    } else if (kind != kU8 && kind != kU16) {
        return kind;
    }
    return kind > kF64 ? kF32 : kI32;
}

// Calls `body` with the function that reads a widened scalar of this kind from its bits.
template <class Body>
__device__ __forceinline__ void with_reader(u32 kind, Body body) {
    if (kind == kF32) {
        body([](u32 x) { return __uint_as_float(x); });
    } else if (kind == kI32) {
        body([](int x) { return x; });
    } else if (kind == kF64) {
        body([](i64 x) { return __longlong_as_double(x); });
    } else if (kind == kI64) {
        body([](i64 x) { return x; });
    } else {
        body([](u64 x) { return x; });
    }
}

// An integer wraps when its low bytes are stored.
template <class Integer>
__device__ __forceinline__ u64 to_integer(Integer value, u32) {
    return value;
}

__device__ __forceinline__ u64 saturate(int value, u32 kind) {
    const int most = kind == kI8 ? 127 : kind == kU8 ? 255 : kind == kI16 ? 32767 : 65535;
    return min(max(value, kind == kI8 || kind == kI16 ? ~most : 0), most);
}

__device__ __forceinline__ u64 to_integer(double value, u32 kind) {
    if (value != value) return 0;
    if (kind == kI64) return __double2ll_rz(value);
    if (kind == kU64) return __double2ull_rz(value);
    if (kind == kU32) return __double2uint_rz(value);
    return kind == kI32 ? __double2int_rz(value) : saturate(__double2int_rz(value), kind);
}

__device__ __forceinline__ u64 to_integer(float value, u32 kind) {
    if (kind > kI32) return to_integer(static_cast<double>(value), kind);
    // Of the conversions, only this one gives 0 for NaN.
    return kind == kI32 ? __float2int_rz(value) : saturate(__float2int_rz(value), kind);
}

// Each value is the low bytes of its word; on the way in, the other bytes are zero.
template <int N>
__device__ __forceinline__ void convert(u64 (&bits)[N], const Cast& cast) {
    const u32 from = cast.from == kF32 ? kF32 : widen(bits, cast.from), to = cast.to;
    if (to < kF32) {
        with_reader(from,
                    [&](auto read) { map(bits, [&](u64 x) { return to_integer(read(x), to); }); });
    } else if (to == kF64) {
        with_reader(from, [&](auto read) {
            map(bits, [&](u64 x) { return bits_of(static_cast<double>(read(x))); });
        });
    } else {
        with_reader(from, [&](auto read) {
            map(bits, [&](u64 x) { return bits_of(static_cast<float>(read(x))); });
        });
        const auto narrow = [&](auto round) {
            map(bits, [&](u32 x) { return round(__uint_as_float(x)); });
        };
        if (to == kBf16) {
            narrow([](float x) { return __bfloat16_as_ushort(__float2bfloat16_rn(x)); });
        } else if (to == kF16) {
            narrow([](float x) { return __half_as_ushort(__float2half_rn(x)); });
        } else if (to == kF8E4M3) {
            narrow([](float x) { return __nv_cvt_float_to_fp8(x, __NV_SATFINITE, __NV_E4M3); });
        } else if (to == kF8E5M2) {
            narrow([](float x) { return __nv_cvt_float_to_fp8(x, __NV_SATFINITE, __NV_E5M2); });
        }
    }
}
