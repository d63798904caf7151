// Warp-wide matrix products on the tensor cores (`mma.sync`), for sm_80 and later.
// All 32 lanes call them together. Rust's `MmaAtom::mma_sync` says which lane holds which element.
#pragma once

#include "float16.cuh"

struct __half;
struct __nv_bfloat16;

namespace tw {

namespace detail {

template <class Input>
struct MmaSync;

#define TW_MMA_SYNC(Input, Sum, sum, shape_and_types)                                         \
    template <>                                                                               \
    struct MmaSync<Input> {                                                                   \
        static __device__ __forceinline__ void run(Sum (&c)[4], const unsigned (&a)[4],       \
                                                   const unsigned (&b)[2]) {                  \
            asm volatile("mma.sync.aligned." shape_and_types                                  \
                         " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"   \
                         : sum(c[0]), sum(c[1]), sum(c[2]), sum(c[3])                         \
                         : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1])); \
        }                                                                                     \
    }

TW_MMA_SYNC(__nv_bfloat16, float, "+f", "m16n8k16.row.col.f32.bf16.bf16.f32");
TW_MMA_SYNC(__half, float, "+f", "m16n8k16.row.col.f32.f16.f16.f32");
TW_MMA_SYNC(float, float, "+f", "m16n8k8.row.col.f32.tf32.tf32.f32");
TW_MMA_SYNC(signed char, int, "+r", "m16n8k32.row.col.s32.s8.s8.s32");
TW_MMA_SYNC(unsigned char, int, "+r", "m16n8k32.row.col.s32.u8.u8.s32");
#undef TW_MMA_SYNC

template <>
struct MmaSync<BFloat16> : MmaSync<__nv_bfloat16> {};
template <>
struct MmaSync<Float16> : MmaSync<__half> {};

}  // namespace detail

// c += a * b for 16 rows, 8 columns and 32 bytes of depth:
//
//     Input                        Sum    shape
//     __nv_bfloat16, __half        float  m16n8k16
//     BFloat16, Float16            float  m16n8k16
//     float (read as tf32)         float  m16n8k8
//     signed char, unsigned char   int    m16n8k32
//
// For example `tw::mma_sync<__half>(c, a, b)`. Integer sums wrap.
template <class Input, class Sum>
__device__ __forceinline__ void mma_sync(Sum (&c)[4], const unsigned (&a)[4],
                                         const unsigned (&b)[2]) {
    detail::MmaSync<Input>::run(c, a, b);
}

// c += a * b in f64, as m8n8k4.
__device__ __forceinline__ void mma_sync(double (&c)[2], double a, double b) {
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+d"(c[0]), "+d"(c[1])
                 : "d"(a), "d"(b));
}

// c += a * b in f64, as m16n8k4: one instruction from sm_90 on, and two m8n8k4 before.
__device__ __forceinline__ void mma_sync(double (&c)[4], const double (&a)[2], double b) {
#if __CUDA_ARCH__ >= 900
    asm volatile(
        "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64"
        " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
        : "d"(a[0]), "d"(a[1]), "d"(b));
#else
#pragma unroll
    for (int half = 0; half < 2; ++half) {
        double sums[2] = {c[2 * half], c[2 * half + 1]};
        mma_sync(sums, a[half], b);
        c[2 * half] = sums[0];
        c[2 * half + 1] = sums[1];
    }
#endif
}

// The nearest tf32, as a register of a fragment. Given a plain f32, `mma_sync` truncates it.
__device__ __forceinline__ unsigned round_to_tf32(float value) {
    unsigned bits;
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
    return bits;
}

}  // namespace tw
