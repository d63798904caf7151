// A ring of stages that producers fill by TMA and consumer warps empty, for sm_90.
#pragma once

#include "mbarrier.cuh"
#include "warp.cuh"

namespace tw {

// The ring of `SharedPlan::ring`. Each thread keeps its own position, which carries on across
// tiles. With multicast a stage is refilled in all blocks at once, so it is empty only when the
// consumers of all `blocks` of the cluster have released it.
template <unsigned kOffset, unsigned kStages, unsigned kProducers, unsigned kConsumerWarps,
          unsigned kStageBytes>
struct Ring {
    static constexpr unsigned stage_bytes = kStageBytes;
    using Full = Barriers<kOffset, kStages, kProducers>;
    using Empty = Barriers<kOffset + kStages * kBarrierBytes, kStages, kConsumerWarps>;

    unsigned blocks = 1;
    // A launch may use fewer than there are barriers for.
    unsigned stages = kStages;
    unsigned stage = 0, parity = 0;

    // One thread calls this, and then all call `publish_mbarriers`.
    __device__ __forceinline__ void init() const {
        Full::init();
        Empty::init(kConsumerWarps * blocks);
    }

    // The same, but sooner: one thread of each of `kWarps` warps calls this, with its warp's
    // number.
    template <unsigned kWarps>
    __device__ __forceinline__ void init_share(unsigned warp) const {
#pragma unroll
        for (unsigned first = 0; first < kStages; first += kWarps) {
            if (first + warp >= kStages) return;
            mbarrier_init(Full::at(first + warp), kProducers);
            mbarrier_init(Empty::at(first + warp), kConsumerWarps * blocks);
        }
    }

    // Producer: waits until the stage is empty.
    __device__ __forceinline__ void wait_empty() const {
        mbarrier_wait(Empty::at(stage), parity ^ 1);
    }

    // One thread of each producer: announces the bytes that will land in this block's stage, from
    // whichever block. Returns the barrier that the copies are to signal.
    __device__ __forceinline__ unsigned expect(unsigned bytes = kStageBytes) const {
        mbarrier_arrive_expecting(Full::at(stage), bytes);
        return Full::at(stage);
    }

    // Producer in a cluster, before it ends: a block must outlive the other blocks' releases.
    __device__ __forceinline__ void drain() {
#pragma unroll 1
        for (unsigned i = 0; i < stages; ++i, advance()) wait_empty();
    }

    // Consumer: waits until the stage is full.
    __device__ __forceinline__ void wait_full() const { mbarrier_wait(Full::at(stage), parity); }

    // Every lane of a consumer warp, once the warp has finished reading that stage.
    __device__ __forceinline__ void release(unsigned finished_stage) const {
        if (lane_index() < blocks)
            mbarrier_arrive_in_block(Empty::at(finished_stage), lane_index());
    }

    // Consumer, after its last stage: waits until all have released it, which frees the whole ring.
    __device__ __forceinline__ void wait_finished() const {
        mbarrier_wait(Empty::at(previous_stage()), parity ^ (stage == 0));
    }

    __device__ __forceinline__ unsigned previous_stage() const {
        return stage ? stage - 1 : stages - 1;
    }

    __device__ __forceinline__ void advance() {
        if (++stage == stages) stage = 0, parity ^= 1;
    }

    // Passes over stages that other consumers take.
    __device__ __forceinline__ void skip(unsigned count) {
        // A division by a variable would leave the uniform registers.
#pragma unroll 1
        for (stage += count; stage >= stages; stage -= stages) parity ^= 1;
    }
};

}  // namespace tw
