// A warp's share of a tile, multiplied in plain f32. A step is one depth index.
//
// The lanes stand in 4 rows of 8. Each has runs of 4 rows and of 4 columns, read as vectors.
#pragma once

#include "hook.cuh"
#include "loader.cuh"

class Multiplier {
    static constexpr int kLaneRows = 4, kLaneColumns = 8;
    static constexpr int kDown = kWarpRows / kLaneRows, kAcross = kWarpColumns / kLaneColumns;

public:
    static constexpr int kSteps = kTileDepth;

    struct Operands {
        float a[kDown], b[kAcross];
    };

    __device__ __forceinline__ Multiplier(const LoopParams&, unsigned first_row,
                                          unsigned first_column)
        : row(first_row + ATile::MnLanes::offset(tw::lane_index())),
          column(first_column + BTile::MnLanes::offset(tw::lane_index())) {}

    template <Known, Known>
    __device__ __forceinline__ void read(Operands& to, unsigned stage, int step) const {
        read_runs<ATile, kLaneRows>(to.a, Shared::A::at(stage) + ATile::at(true, row, 0), step);
        read_runs<BTile, kLaneColumns>(to.b, Shared::B::at(stage) + BTile::at(true, column, 0),
                                       step);
    }

    __device__ __forceinline__ void multiply(const Operands& in) {
#pragma unroll
        for (int n = 0; n < kDown * kAcross; ++n) {
            // Back and forth, so that each product shares a register with the one before. Of the
            // orders that were timed, ptxas gives this one the fewest clashes of register banks.
            const int i = n / kAcross, turn = i % 2 ? kAcross - 1 - n % kAcross : n % kAcross;
            const int j = turn / 2 + turn % 2 * (kAcross / 2);
            sums[i][j] = fmaf(in.a[i], in.b[j], sums[i][j]);
        }
    }

    __device__ __forceinline__ void begin_stage(unsigned, unsigned, unsigned, unsigned) {}
    __device__ __forceinline__ void end_stage() {}

    // Calls `take(row, column, sums)` for this thread's runs of sums along a row, or along a
    // column.
    template <bool kAlongColumn, class Take>
    __device__ __forceinline__ void hand_over(Take take) const {
#pragma unroll
        for (int n = 0; n < kDown * kAcross; ++n) {
            const int i = n / kAcross, j = n % kAcross;
            if ((kAlongColumn ? i : j) % 4 != 0) continue;
            Pack<float, 4> run;
#pragma unroll
            for (int e = 0; e < 4; ++e)
                run.values[e] = kAlongColumn ? sums[i + e][j] : sums[i][j + e];
            take(row + spread(i, kLaneRows), column + spread(j, kLaneColumns), run);
        }
    }

private:
    static __device__ constexpr int spread(int i, int lanes) { return i / 4 * 4 * lanes + i % 4; }

    template <class Tile, int kLanes, int kCount>
    static __device__ __forceinline__ void read_runs(float (&to)[kCount], unsigned address, int k) {
#pragma unroll
        for (int i = 0; i < kCount; i += 4) {
            const auto run = shared_at<float4>(Tile::moved(address, true, spread(i, kLanes), k));
            to[i] = run.x, to[i + 1] = run.y, to[i + 2] = run.z, to[i + 3] = run.w;
        }
    }

    const unsigned row, column;
    float sums[kDown][kAcross] = {};
};
