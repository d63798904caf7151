// Copies of any width from global to shared memory, and the accesses to shared memory beside them.
#pragma once

#include <tilewright/cp_async.cuh>
#include <tilewright/shared.cuh>

template <class T>
__device__ __forceinline__ T& shared_at(unsigned address) {
    return *tw::shared_pointer<T>(address);
}

// One piece of `kBytes` on its way. `cp.async` moves 4 bytes or more, and narrower pieces go
// through a register, so start several before landing any.
template <int kBytes>
class Fetch {
public:
    // Bytes past the first `valid` are zero, and are not read.
    __device__ __forceinline__ void start(unsigned to, const unsigned char* from, unsigned valid) {
        if constexpr (kBytes >= 4) {
            // Even a source that is not read must be aligned.
            const auto aligned = reinterpret_cast<size_t>(from) & ~size_t{kBytes - 1};
            tw::cp_async<kBytes>(to, reinterpret_cast<const void*>(aligned), valid);
        } else {
            address = to;
            bits = 0;
            if (valid > 0 && kBytes == 1) bits = __ldca(from);
            if (valid > 0 && kBytes == 2)
                bits = __ldca(reinterpret_cast<const unsigned short*>(from));
        }
    }

    // In PTX, since nvcc 13.0 does not finish compiling the main loop with plain stores here.
    __device__ __forceinline__ void land() const {
        if constexpr (kBytes < 4) {
            asm volatile("st.shared.b%2 [%0], %1;" ::"r"(address), "r"(bits), "n"(8 * kBytes)
                         : "memory");
        }
    }

private:
    unsigned address, bits;
};
