// Which of a block's 64 rows and N columns each accumulator of a warp stands for.
#pragma once

#include <tilewright/warp.cuh>

constexpr unsigned kBlockRows = 64, kWarpRows = kBlockRows / tw::kWarpgroupWarps;
constexpr int kValues = Accumulators::length(1);
// A gated pair's second products are the second half of each block's accumulators or, with the
// operands swapped, of the blocks.
constexpr int kOutputBlocks = kUsesSecond && kTransposedPieces ? kBlocks / 2 : kBlocks;
constexpr int kOutputValues = kUsesSecond && !kTransposedPieces ? kValues / 2 : kValues;
constexpr int kToSecond = (kBlocks - kOutputBlocks) * kValues + kValues - kOutputValues;

// The first named barrier of each kind: for each consumer, and for the warps that share a piece.
// Only in ping-pong does the first consumer wait for a turn.
constexpr unsigned kTurnBarrier = kPingPong, kWarpgroupBarrier = 4, kTeamBarrier = 8;

// An affine epilogue has a bias and scales, and its kernel spends nothing on those that are absent.
__device__ __forceinline__ bool has_scales(const HookOperands& hook) {
    return kAffine && (hook.row0.data || hook.column1.data);
}

__device__ __forceinline__ bool reads_vectors(const HookOperands& hook) {
    return kServesLinear ? hook.column0.data || has_scales(hook) : kRowVectors + kColumnVectors > 0;
}

// The columns that a tile of this launch writes.
__device__ __forceinline__ unsigned width_of(const HopperParams& p) {
    return kNarrowest < kWidest ? p.target.width : kWidest;
}

using Sums = Accumulator[kBlocks][kValues];

constexpr __host__ __device__ unsigned row_of(unsigned lane, int value) {
    return Accumulators::offset(lane, 0) % kBlockRows + Accumulators::offset(0, value) % kBlockRows;
}

constexpr __host__ __device__ unsigned column_of(unsigned lane, int value) {
    return Accumulators::offset(lane, 0) / kBlockRows + Accumulators::offset(0, value) / kBlockRows;
}

// A thread has two rows. Its values come in fours: two neighbours in each.
constexpr __host__ __device__ int half_of(int value) { return row_of(0, value) != 0; }
constexpr int kQuad = 4, kSecondRowValue = 2;
static_assert(half_of(1) == 0 && half_of(kSecondRowValue) == 1 && half_of(3) == 1);
static_assert(column_of(0, 1) == 1 && column_of(0, kSecondRowValue) == 0 && column_of(0, 3) == 1);
