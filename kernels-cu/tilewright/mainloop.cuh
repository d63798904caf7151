// The consumer's side of a Hopper GEMM: summing a tile's stages as they arrive in a ring.
//
// `Product` is a `tw::Product`; `A` and `B` are the regions that hold the operands' stages. The
// warpgroup multiplies `kBlocks` blocks of 64 rows, from `row` on. `steps` is at least 1.
#pragma once

#include "ring.cuh"
#include "wgmma.cuh"

namespace tw {

// Sums in the tensor cores' accumulators. `meanwhile(step)` runs while that step's wgmmas do, and
// must leave `sums` alone.
template <class Product, class A, class B, int kBlocks, class Ring, class Meanwhile>
__device__ __forceinline__ void sum_stages(typename Product::Fragment (&sums)[kBlocks], Ring& ring,
                                           unsigned row, unsigned steps, Meanwhile meanwhile) {
#pragma unroll 1
    for (unsigned step = 0; step < steps; ++step, ring.advance()) {
        ring.wait_full();
        wgmma_fence();
#pragma unroll
        for (int block = 0; block < kBlocks; ++block) {
            Product::issue(sums[block], A::at(ring.stage), row + block * Product::Mma::m,
                           B::at(ring.stage), step > 0);
        }
        wgmma_commit();
        // One step stays in flight, so the tensor cores never wait for this loop.
        wgmma_wait<1>();
        if (step > 0) ring.release(ring.previous_stage());
        meanwhile(step);
    }
    wgmma_wait();
    pin(sums);
    ring.release(ring.previous_stage());
}

// Sums each stage apart and adds it to `sums` in f32, times a scale. This is the hook for
// block-scaled inputs, and it makes fp8 sums precise: the tensor cores keep fewer bits of theirs.
//
// `scales.next()` is called before each step, and `scales.of(block, value)` gives the factor of
// that accumulator.
template <class Product, class A, class B, int kBlocks, class Ring, class Scales>
__device__ __forceinline__ void sum_scaled_stages(typename Product::Fragment (&sums)[kBlocks],
                                                  Ring& ring, unsigned row, unsigned steps,
                                                  Scales& scales) {
    using Mma = typename Product::Mma;
#pragma unroll
    for (int i = 0; i < kBlocks * Mma::values; ++i) sums[i / Mma::values][i % Mma::values] = 0;
    typename Product::Fragment part;
#pragma unroll 1
    for (unsigned step = 0; step < steps; ++step, ring.advance()) {
        scales.next();
        ring.wait_full();
#pragma unroll
        for (int block = 0; block < kBlocks; ++block) {
            wgmma_fence();
            Product::issue(part, A::at(ring.stage), row + block * Mma::m, B::at(ring.stage), false);
            wgmma_commit();
            wgmma_wait();
            pin(part);
            if (block == kBlocks - 1) ring.release(ring.stage);
#pragma unroll
            for (int i = 0; i < Mma::values; ++i) sums[block][i] += scales.of(block, i) * part[i];
            pin(sums[block]);
        }
    }
}

}  // namespace tw
