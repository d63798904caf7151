// What the kernels that copy an operand's contiguous lines have in common.
#pragma once

#include <tilewright/warp.cuh>

#include "fetch.cuh"

// Keeps a value in a register, which the compiler would otherwise work out anew in a loop.
template <class T>
__device__ __forceinline__ void keep(T& value) {
    value = __shfl_sync(~0u, value, tw::lane_index());
}

// Exchanges the chunks within each 128 bytes. Padding the lines instead would slow `cp.async`.
__device__ __forceinline__ unsigned swizzled(unsigned address, unsigned bits, unsigned shift = 3) {
    return address ^ (address >> shift & bits);
}

template <class Operand>
__device__ __forceinline__ unsigned swizzled_as(const Operand& operand, unsigned address) {
    return swizzled(address, operand.swizzle.bits, operand.swizzle.shift);
}

// Asks the L2 cache for the whole chunks among these bytes. That is only a hint, so it may come
// before the previous kernel has ended.
__device__ __forceinline__ void prefetch_once(const unsigned char* first, unsigned bytes) {
#if __CUDA_ARCH__ >= 900
    const unsigned skipped = -reinterpret_cast<size_t>(first) % 16;
    if (bytes < skipped + 16) return;
    unsigned long long policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
    asm volatile(
        "cp.async.bulk.prefetch.L2.global.L2::cache_hint [%0], %1, %2;" ::"l"(first + skipped),
        "r"((bytes - skipped) / 16 * 16), "l"(policy));
#endif
}

// The 8 by 8 block of a fragment whose line this lane names to `ldmatrix`.
struct Quarter {
    unsigned mn_half, k_half;
};

template <bool kIsLeft>
__device__ __forceinline__ Quarter quarter_of(unsigned lane) {
    return kIsLeft ? Quarter{lane / 8 % 2, lane / 16} : Quarter{lane / 16, lane / 8 % 2};
}

// The register of a fragment that holds such a block.
template <bool kIsLeft>
__device__ constexpr int word_of(int mn_half, int k_half) {
    return kIsLeft ? 2 * k_half + mn_half : 2 * mn_half + k_half;
}
