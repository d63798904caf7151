// Where a thread stands, named barriers, and moving registers between warpgroups.
#pragma once

namespace tw {

constexpr unsigned kWarpThreads = 32, kWarpgroupWarps = 4, kWarpgroupThreads = 128;

__device__ __forceinline__ unsigned lane_index() { return threadIdx.x % kWarpThreads; }

// The shuffle tells the compiler that the whole warp agrees, so what follows from the index stays
// in uniform registers. Every lane must call it.
__device__ __forceinline__ unsigned warp_index() {
    return __shfl_sync(~0u, threadIdx.x / kWarpThreads, 0);
}

// True in one lane, always the same. Every lane must call it. Needs sm_90.
__device__ __forceinline__ bool elect_one() {
    unsigned elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
                 : "=r"(elected));
    return elected;
}

// As `__syncthreads`, but the warps may come from different branches.
__device__ __forceinline__ void block_barrier_sync() {
    asm volatile("barrier.sync 0;" ::: "memory");
}

// Barrier `id`, from 1 to 15, among `threads` threads in whole warps. `__syncthreads` is id 0.
__device__ __forceinline__ void named_barrier_sync(unsigned id, unsigned threads) {
    asm volatile("barrier.sync %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

// Counts toward the barrier without waiting for it.
__device__ __forceinline__ void named_barrier_arrive(unsigned id, unsigned threads) {
    asm volatile("barrier.arrive %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

// `setmaxnreg`, for sm_90a, by the numbers of a Rust `RegisterSplit`. Every thread of a producer
// warpgroup calls the first and every consumer thread the second, in the branches of one if/else.
template <class Split>
__device__ __forceinline__ void take_producer_registers() {
    if constexpr (Split::moves)
        asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Split::producer));
}

template <class Split>
__device__ __forceinline__ void take_consumer_registers() {
    if constexpr (Split::moves)
        asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Split::consumer));
}

}  // namespace tw
