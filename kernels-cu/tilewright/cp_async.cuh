// Asynchronous copies from global to shared memory (`cp.async`), for sm_80 and later.
//
//     tw::cp_async<16>(address, source);  // Any number of copies,
//     tw::cp_async_commit();              // which become one group.
//     tw::cp_async_wait<0>();             // This thread's copies have arrived,
//     __syncthreads();                    // and now everybody's.
#pragma once

namespace tw {

// Starts to fill `kBytes` (4, 8 or 16) at a shared address: `valid` bytes from `source`, then
// zeros. Both addresses are multiples of `kBytes`. Unless `valid` is 0, all `kBytes` must lie in
// the source's buffer, or compute-sanitizer reports them.
template <int kBytes>
__device__ __forceinline__ void cp_async(unsigned address, const void* source,
                                         unsigned valid = kBytes) {
    static_assert(kBytes == 4 || kBytes == 8 || kBytes == 16, "cp.async copies 4, 8 or 16 bytes");
    if constexpr (kBytes == 16) {
        // Only whole vectors can bypass the first-level cache.
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(source),
                     "r"(valid)
                     : "memory");
    } else {
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(address), "l"(source),
                     "n"(kBytes), "r"(valid)
                     : "memory");
    }
}

// As `cp_async<16>`, for data that is read once: the L2 cache gives it up before anything else.
__device__ __forceinline__ void cp_async_once(unsigned address, const void* source) {
    unsigned long long policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
    // The mask changes no address, but keeps ptxas from adding its parts in the instruction. Given
    // a policy and a part that is uniform, ptxas 13.0 emits an illegal one.
    asm volatile(
        "{ .reg .u32 whole; and.b32 whole, %0, 0x7FFFFFFF;"
        " cp.async.cg.shared.global.L2::cache_hint [whole], [%1], 16, %2; }" ::"r"(address),
        "l"(source), "l"(policy)
        : "memory");
}

// Makes one group of this thread's copies since the last call. A group may be empty.
__device__ __forceinline__ void cp_async_commit() {
    asm volatile("cp.async.commit_group;" ::: "memory");
}

// Returns once all of this thread's groups have arrived, but for the newest `kPending`.
template <int kPending>
__device__ __forceinline__ void cp_async_wait() {
    asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

}  // namespace tw
