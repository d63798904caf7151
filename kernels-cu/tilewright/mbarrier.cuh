// mbarriers and fences, for sm_90. A barrier is named by its shared address.
#pragma once

#include "cluster.cuh"
#include "shared.cuh"
#include "warp.cuh"

namespace tw {

constexpr unsigned kBarrierBytes = 8;

// A phase ends after this many arrivals, and once every expected byte has landed.
__device__ __forceinline__ void mbarrier_init(unsigned barrier, unsigned arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals)
                 : "memory");
}

// Every thread calls this after the barriers are initialised, before any is used.
__device__ __forceinline__ void publish_mbarriers(bool to_cluster) {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    block_barrier_sync();
    // The fence has released the barriers, and a releasing arrival would wait for all of memory.
    if (to_cluster)
        asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

__device__ __forceinline__ void mbarrier_arrive(unsigned barrier) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

// Arrives on the barrier at the same address in the block of this rank.
__device__ __forceinline__ void mbarrier_arrive_in_block(unsigned barrier, unsigned rank) {
    asm volatile(
        "mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(address_in_block(barrier, rank))
        : "memory");
}

// Arrives, and makes the phase also wait for `bytes` from TMA.
__device__ __forceinline__ void mbarrier_arrive_expecting(unsigned barrier, unsigned bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
                 : "memory");
}

// Stores four numbers in another block of the cluster, and counts their bytes on a barrier there.
// Both addresses come from `address_in_block`. Casting wgmma's accumulators to one type instead
// would make ptxas serialise the wgmmas.
#define TW_SEND_FOUR(TYPE, OPERAND)                                                                \
    __device__ __forceinline__ void send_four(unsigned to, const TYPE* values, unsigned barrier) { \
        asm volatile(                                                                              \
            "st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%2, %3, %4, "     \
            "%5}, [%1];" ::"r"(to),                                                                \
            "r"(barrier), OPERAND(values[0]), OPERAND(values[1]), OPERAND(values[2]),              \
            OPERAND(values[3])                                                                     \
            : "memory");                                                                           \
    }
TW_SEND_FOUR(float, "f")
TW_SEND_FOUR(int, "r")
#undef TW_SEND_FOUR

// Makes the phase also wait for this thread's earlier cp.async copies. It is not an arrival.
__device__ __forceinline__ void mbarrier_expect_cp_async(unsigned barrier) {
    asm volatile("cp.async.mbarrier.arrive.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}

// Waits for the end of the phase with this parity. The first phase has parity 0, and waiting for
// parity 1 before it has ended returns at once.
__device__ __forceinline__ void mbarrier_wait(unsigned barrier, unsigned parity) {
    asm volatile(
        "{ .reg .pred done;\n"
        "TW_WAIT: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
        "@!done bra TW_WAIT; }" ::"r"(barrier),
        "r"(parity)
        : "memory");
}

// Each thread whose ordinary accesses to shared memory come before a TMA's or a wgmma's access to
// the same bytes calls this before it signals.
__device__ __forceinline__ void fence_async_proxy() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// The barriers of `SharedPlan::barriers`.
template <unsigned kOffset, unsigned kCount, unsigned kArrivals>
struct Barriers : Region<kOffset, kBarrierBytes, kBarrierBytes, kCount, kBarrierBytes> {
    static constexpr unsigned arrivals = kArrivals;

    // One thread calls this, and then all call `publish_mbarriers`. Lanes that each took a barrier
    // would run one after another, at about 65 clocks each.
    static __device__ __forceinline__ void init(unsigned arrivals = kArrivals) {
#pragma unroll
        for (unsigned i = 0; i < kCount; ++i) mbarrier_init(Barriers::at(i), arrivals);
    }
};

}  // namespace tw
