// Copies of any width from global to shared memory, and the accesses to shared memory beside them.
#pragma once

#include <tilewright/cp_async.cuh>
#include <tilewright/shared.cuh>

template <class T>
__device__ __forceinline__ T& shared_at(unsigned address) {
    return *tw::shared_pointer<T>(address);
}

// In PTX, since nvcc 13.0 does not finish compiling the main loop with plain stores.
template <int kBytes>
__device__ __forceinline__ void store_narrow(unsigned address, unsigned bits) {
    asm volatile("st.shared.b%2 [%0], %1;" ::"r"(address), "r"(bits), "n"(8 * kBytes) : "memory");
}

// Copies a piece byte by byte: those from `first` to `end`, and zeros around them. The whole width
// of a `cp.async` counts as read, so it cannot take a piece that may reach outside a buffer.
template <int kBytes>
__device__ __forceinline__ void copy_part(unsigned to, const unsigned char* from,
                                          const unsigned char* first, const unsigned char* end) {
#pragma unroll 1
    for (unsigned i = 0; i < kBytes; ++i) {
        // Any 8 lanes in a row have their chunks in different banks. The next 8 take another word.
        const unsigned byte = i ^ (threadIdx.x / 8 * 4 % kBytes);
        const unsigned char* const own = from + byte;
        store_narrow<1>(to + byte, first <= own && own < end ? __ldca(own) : 0);
    }
}

// Starts to copy 1 to `kBytes` valid bytes of an operand that ends at `end`, and zeros after them.
template <int kBytes>
__device__ __forceinline__ void fetch_start_of_piece(unsigned to, const unsigned char* from,
                                                     unsigned valid, const unsigned char* end) {
    if (from <= end - kBytes) return tw::cp_async<kBytes>(to, from, valid);
    copy_part<kBytes>(to, from, from, from + valid);
}

// One piece of `kBytes` on its way. `cp.async` moves 4 bytes or more, and narrower pieces go
// through a register, so start several before landing any.
template <int kBytes>
class Fetch {
public:
    // A piece that is not `wanted` is zero, and is not read.
    __device__ __forceinline__ void start(unsigned to, const unsigned char* from, bool wanted) {
        if constexpr (kBytes >= 4) {
            // Even a source that is not read must be aligned.
            const auto aligned = reinterpret_cast<size_t>(from) & ~size_t{kBytes - 1};
            tw::cp_async<kBytes>(to, reinterpret_cast<const void*>(aligned), wanted ? kBytes : 0);
        } else {
            address = to;
            bits = 0;
            if (wanted && kBytes == 1) bits = __ldca(from);
            if (wanted && kBytes == 2) bits = __ldca(reinterpret_cast<const unsigned short*>(from));
        }
    }

    __device__ __forceinline__ void land() const {
        if constexpr (kBytes < 4) store_narrow<kBytes>(address, bits);
    }

private:
    unsigned address, bits;
};
