// The consumer's side of a Hopper GEMM: summing a tile's stages as they arrive in a ring.
// A whole warpgroup makes each call, and `steps` is at least 1.
#pragma once

#include "ring.cuh"
#include "wgmma.cuh"

namespace tw {

// A tile's first wgmma ignores the sums. But before 12.9, ptxas serialises the wgmmas unless the
// sums are set.
constexpr bool kMustSetSums = 100 * __CUDACC_VER_MAJOR__ + __CUDACC_VER_MINOR__ < 1209;

// Issues a tile's steps from `first` up to `end`, and leaves the last in flight: what follows runs
// in its shadow, and must leave the sums alone. `issue(stage, add)` issues a stage's wgmmas as one
// group, as `Product::multiply` does. With `kIssueWaits` it waits for the stage itself.
template <bool kIssueWaits = false, class Ring, class Issue>
__device__ __forceinline__ void issue_stages(Ring& ring, unsigned first, unsigned end,
                                             Issue issue) {
#pragma unroll 1
    for (unsigned step = first; step < end; ++step, ring.advance()) {
        if (!kIssueWaits) ring.wait_full();
        issue(ring.stage, step > 0);
        // One step stays in flight, so the tensor cores never wait for this loop.
        wgmma_wait<1>();
        if (step > 0) ring.release(ring.previous_stage());
    }
}

// After a tile's last step is issued: waits for its sums.
template <class Sums, class Ring>
__device__ __forceinline__ void finish_stages(Sums& sums, const Ring& ring) {
    wgmma_wait();
    pin(sums);
    ring.release(ring.previous_stage());
}

// Sums a whole tile in the tensor cores' accumulators.
template <class Sums, class Ring, class Issue>
__device__ __forceinline__ void sum_stages(Sums& sums, Ring& ring, unsigned steps, Issue issue) {
    if constexpr (kMustSetSums) memset(sums, 0, sizeof(sums));
    issue_stages(ring, 0, steps, issue);
    finish_stages(sums, ring);
}

// Sums each stage apart and adds it to `sums` in f32, times a scale. This is the hook for
// block-scaled inputs, and it makes fp8 sums precise: the tensor cores keep fewer bits of theirs.
//
// `issue(part, stage, block)` issues one group that sets `part` to one block's product.
// `scales.read(stage)` is called once for each step, and `scales.of(block, value)` gives the factor
// of that accumulator.
template <int kBlocks, int kValues, class Ring, class Issue, class Scales>
__device__ __forceinline__ void sum_scaled_stages(float (&sums)[kBlocks][kValues], Ring& ring,
                                                  unsigned steps, Issue issue, Scales scales) {
#pragma unroll
    for (int i = 0; i < kBlocks * kValues; ++i) sums[i / kValues][i % kValues] = 0;
    float part[kValues];
    ring.wait_full();
#pragma unroll 1
    for (unsigned step = 0; step < steps; ++step) {
        const unsigned stage = ring.stage;
        ring.advance();
#pragma unroll
        for (int block = 0; block < kBlocks; ++block) {
            issue(part, stage, block);
            // Whatever can runs in the shadow of the wgmmas: two consumers only just keep the
            // tensor cores busy.
            if (block == 0) scales.read(stage);
            if (block == kBlocks - 1 && step + 1 < steps) ring.wait_full();
            wgmma_wait();
            pin(part);
            if (block == kBlocks - 1) ring.release(stage);
#pragma unroll
            for (int i = 0; i < kValues; ++i) sums[block][i] += scales.of(block, i) * part[i];
            pin(sums[block]);
        }
    }
}

}  // namespace tw
