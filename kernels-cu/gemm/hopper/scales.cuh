// The main loop's scales.
#pragma once

#include <tilewright/cp_async.cuh>
#include <tilewright/ring.cuh>

#include "fragment.cuh"
#include "walk.cuh"

struct UnitScales {
    __device__ __forceinline__ void read(unsigned) {}
    __device__ __forceinline__ float of(int, int) const { return 1; }
};

// A stage's scales are one for each row of the left tile, and then one for the right tile.
struct BlockScales {
    unsigned warp_row;
    float products[kBlocks][2];

    __device__ __forceinline__ void read(unsigned stage) {
        const float* scales = tw::shared_pointer<float>(Smem::Scales::at(stage));
        const float* mine = scales + warp_row + row_of(tw::lane_index(), 0);
#pragma unroll
        for (int i = 0; i < 2 * kBlocks; ++i) {
            products[i / 2][i % 2] =
                mine[i / 2 * kBlockRows + row_of(0, i % 2 * kSecondRowValue)] * scales[kTileRows];
        }
    }

    __device__ __forceinline__ float of(int block, int value) const {
        return products[block][half_of(value)];
    }
};

// A whole warp of the producer gathers them, since their strides may be any.
__device__ __forceinline__ void load_scales(const HopperParams& p, Walk walk, Smem::Ring ring) {
    const Scales& scales = p.scales;
    const unsigned lane = tw::lane_index();
    for (Tile tile; walk.next(tile);) {
        const unsigned first_row = locate(p.target, tile).at[1] + lane;
        const unsigned column_block =
            min(tile.right * kWidest / kScaleBlock, scales.last_column_block);
        const float* right =
            scales.right + static_cast<int>(column_block) * scales.right_strides.data[0];
        const float* left = scales.left;
        int rows[kTileRows / tw::kWarpThreads];
#pragma unroll
        for (unsigned i = 0; i < kTileRows / tw::kWarpThreads; ++i) {
            rows[i] = min(first_row + i * tw::kWarpThreads, scales.last_row) *
                      scales.left_strides.data[0];
        }
#pragma unroll 1
        for (unsigned step = 0; step < p.steps; ++step, ring.advance()) {
            ring.wait_empty();
            const unsigned stage = Smem::Scales::at(ring.stage);
#pragma unroll
            for (unsigned i = 0; i < kTileRows / tw::kWarpThreads; ++i) {
                tw::cp_async<sizeof(float)>(stage + (i * tw::kWarpThreads + lane) * sizeof(float),
                                            left + rows[i]);
            }
            if (lane == 0) tw::cp_async<sizeof(float)>(stage + kTileRows * sizeof(float), right);
            tw::mbarrier_expect_cp_async(Smem::Ring::Full::at(ring.stage));
            __syncwarp();
            if (lane == 0) ring.expect(0);
            left += scales.left_strides.data[1];
            right += scales.right_strides.data[1];
        }
    }
}
