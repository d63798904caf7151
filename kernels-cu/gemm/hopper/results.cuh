// Turns a thread's sums into the output's elements, a run at a time.
#pragma once

#include <tilewright/epilogue.cuh>

#include "piece.cuh"
#include "vectors.cuh"
#include "walk.cuh"

// The last of what an epilogue may read. Scales are those of an affine one, and no other vectors.
enum class Reads { kSums, kVectors, kAddend, kScales };

__device__ __forceinline__ bool has_addend(const HopperParams& p) {
    return kUsesMatrix && !kPhased && p.target.addend;
}

// What the hook is given alike along one row of the accumulators.
__device__ __forceinline__ Input row_input(const HookOperands& hook, unsigned row,
                                           const Tile& tile) {
    Input in = tw::scalar_input<Accumulator>(hook);
    LeftSide::index(in) = row;
    in.batch = kGrouped ? 0 : tile.batch;
#pragma unroll
    for (int i = 0; i < LeftSide::kVectors; ++i)
        LeftSide::element(in, i) = tw::load_element(LeftSide::vector(hook, i), row);
    return in;
}

// Replaces the addend in `run`, which starts at a piece's value `first`, by the hook's results.
template <Reads kReads>
__device__ __forceinline__ void apply_hook(Run& run, int first, const Accumulator* sums,
                                           const Input (&rows)[2], const PieceVectors& columns,
                                           unsigned first_column) {
#pragma unroll
    for (int quad = first; quad < first + Run::kValues; quad += kQuad) {
        float per_column[2][2];
#pragma unroll
        for (int i = 0; i < 2 * RightSide::kVectors; ++i) {
            const bool is_absent =
                kAffine && kReads < Reads::kScales && i / 2 == RightSide::kScales;
            per_column[i / 2][i % 2] = is_absent ? 1 : columns.get(i / 2, quad + i % 2);
        }
        Accumulator results[kQuad];
#pragma unroll
        for (int value = quad; value < quad + kQuad; ++value) {
            Input in = rows[half_of(value)];
            RightSide::index(in) = first_column + column_of(tw::lane_index(), value);
            in.accumulator = sums[value];
            if (kUsesSecond) in.second = sums[value + kToSecond];
#pragma unroll
            for (int i = 0; i < RightSide::kVectors; ++i)
                RightSide::element(in, i) = per_column[i][value % 2];
            if (kReads >= Reads::kAddend) in.matrix = run.get(value - first);
            if (kAffine && kReads < Reads::kScales) in.per_row[0] = in.per_column[1] = 1;
            results[value - quad] = epilogue(in);
        }
        run.set_pair(quad - first, results[0], results[1]);
        run.set_pair(quad - first + 2, results[2], results[3]);
    }
}

// The same, where a product with only its sums to scale has no need of the hook.
template <Reads kReads>
__device__ __forceinline__ void apply(const HookOperands& hook, Run& run, int first,
                                      const Accumulator* sums, const Input (&rows)[2],
                                      const PieceVectors& columns, unsigned first_column) {
    if constexpr (kReads == Reads::kSums) {
        const Accumulator alpha = tw::scalar_input<Accumulator>(hook).scalar[0];
#pragma unroll
        for (int i = 0; i < Run::kValues; i += 2)
            run.set_pair(i, alpha * sums[first + i], alpha * sums[first + i + 1]);
    } else {
        apply_hook<kReads>(run, first, sums, rows, columns, first_column);
    }
}
