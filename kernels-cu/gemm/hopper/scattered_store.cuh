// The epilogue of narrow tiles: each thread stores its own elements, through any strides. Either
// side may be the output's rows, which is how a product with few rows swaps its operands.
#pragma once

#include <tilewright/epilogue.cuh>

#include "fragment.cuh"
#include "walk.cuh"

class Store {
public:
    __device__ __forceinline__ Store(const HopperParams& p, unsigned, unsigned warp_row)
        : p_(p), warp_row_(warp_row) {}
    __device__ __forceinline__ void prepare(const Tile& tile) {
        const Target& target = p_.target;
        origin_ = locate(target.placement, tile);
        const unsigned right = min(origin_.at[0] + tw::lane_index(), target.lengths.data[0] - 1);
        const unsigned left = min(origin_.at[1] + warp_row_ + tw::lane_index() % kWarpRows,
                                  target.lengths.data[1] - 1);
        tw::prefetch_vectors<kRowVectors, kColumnVectors>(p_.hook, target.transposed ? right : left,
                                                          target.transposed ? left : right);
    }
    __device__ __forceinline__ void finish() {}

    __device__ __forceinline__ void store(const Tile& tile, const Sums& sums) const {
        const Target& target = p_.target;
        Coordinates first = origin_;
        first.at[0] += column_of(tw::lane_index(), 0);
        first.at[1] += warp_row_ + row_of(tw::lane_index(), 0);
        Output* output =
            reinterpret_cast<Output*>(target.output) + offset_of(first, target.output_strides);
        const Output* addend = reinterpret_cast<const Output*>(target.addend) +
                               offset_of(first, target.addend_strides);
        const unsigned left_end = kRaggedRows ? tile.row_end : target.lengths.data[1];
        auto in = tw::scalar_input<Accumulator>(p_.hook);
        in.batch = kGrouped ? 0 : tile.batch;
#pragma unroll
        for (int i = 0; i < kBlocks * kOutputValues; ++i) {
            const int block = i / kOutputValues, value = i % kOutputValues;
            const Coordinates step{
                {int(column_of(0, value)), int(block * kBlockRows + row_of(0, value))}};
            const unsigned right = first.at[0] + step.at[0], left = first.at[1] + step.at[1];
            if (right >= target.lengths.data[0] || left >= left_end) continue;
            in.row = target.transposed ? right : left;
            in.column = target.transposed ? left : right;
            in.accumulator = sums[block][value];
            in.second = sums[block][(value + kOutputValues) % kValues];
            if (kRowVectors > 0) in.per_row[0] = tw::load_element(p_.hook.row0, in.row);
            if (kRowVectors > 1) in.per_row[1] = tw::load_element(p_.hook.row1, in.row);
            if (kColumnVectors > 0) in.per_column[0] = tw::load_element(p_.hook.column0, in.column);
            if (kColumnVectors > 1) in.per_column[1] = tw::load_element(p_.hook.column1, in.column);
            if (kUsesMatrix && target.addend)
                in.matrix =
                    static_cast<Accumulator>(addend[offset_of(step, target.addend_strides)]);
            output[offset_of(step, target.output_strides)] = static_cast<Output>(epilogue(in));
        }
    }

private:
    const HopperParams& p_;
    unsigned warp_row_;
    Coordinates origin_;
};
