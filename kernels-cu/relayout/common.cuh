// What the relayout kernels share: integer names, swizzles, and accesses of a run-time width.
#pragma once

#include <tilewright/grid.cuh>

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

__device__ __forceinline__ i64 swizzled(i64 offset, const Xor& swizzle) {
    return offset ^ ((offset & swizzle.mask) >> swizzle.down << swizzle.up);
}

// Calls `body` with a value of the unsigned type of `bytes` bytes: 1, 2, 4 or 8.
template <class Body>
__device__ __forceinline__ void with_word(u32 bytes, Body body) {
    if (bytes == 2) {
        body(u16{});
    } else if (bytes == 4) {
        body(u32{});
    } else if (bytes == 1) {
        body(u8{});
    } else {
        body(u64{});
    }
}

// The word of the padding that starts at this byte.
template <class Word, class Params>
__device__ __forceinline__ Word padding(const Params& p, u32 byte = 0) {
    Word word;
    memcpy(&word, p.padding.data + byte % sizeof p.padding, sizeof word);
    return word;
}

// Memory would idle from the previous kernel's last loads to this one's first, so the first blocks
// fetch into the L2 cache before they wait. All writes go through that cache, so nothing gets
// stale. Before sm_90 kernels never overlap.
__device__ __forceinline__ void prefetch(const u8* src) {
#if __CUDA_ARCH__ >= 900
    tw::prefetch_to_l2(src);
#endif
}

// The same for whole aligned chunks.
__device__ __forceinline__ void prefetch(const u8* src, u32 bytes) {
#if __CUDA_ARCH__ >= 900
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(src), "r"(bytes));
#endif
}

// The last chunk of a buffer, which has fewer than 16 bytes. The rest is zero.
__device__ __forceinline__ uint4 load_cut_chunk(const u8* src, int bytes) {
    uint4 chunk = {};
#pragma unroll 1
    for (int i = bytes - 1; i >= 0; --i) {
        chunk = {chunk.x << 8 | src[i], __funnelshift_l(chunk.x, chunk.y, 8),
                 __funnelshift_l(chunk.y, chunk.z, 8), __funnelshift_l(chunk.z, chunk.w, 8)};
    }
    return chunk;
}

#define TW_EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)
