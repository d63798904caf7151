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
        origin_ = locate(target, tile);
        const unsigned right = min(origin_.at[0] + tw::lane_index(), target.lengths.data[0] - 1);
        const unsigned left = min(origin_.at[1] + warp_row_ + tw::lane_index() % kWarpRows,
                                  target.lengths.data[1] - 1);
        tw::prefetch_vectors<kRowVectors, kColumnVectors>(p_.hook, target.transposed ? right : left,
                                                          target.transposed ? left : right);
    }
    __device__ __forceinline__ unsigned delay(unsigned) const { return 0; }
    __device__ __forceinline__ void finish() {}

    __device__ __forceinline__ void store(const Tile& tile, const Sums& sums, const Smem::Ring&,
                                          bool) const {
        if (kServesLinear && !reads_vectors(p_.hook) && !p_.target.addend) {
            store<false>(tile, sums);
        } else {
            store<true>(tile, sums);
        }
    }

private:
    static constexpr int kOutputs = kBlocks * kOutputValues;

    // From a thread's first element to this one.
    static __device__ __forceinline__ Coordinates step_to(int i) {
        const int block = i / kOutputValues, value = i % kOutputValues;
        return {{int(column_of(0, value)), int(block * kBlockRows + row_of(0, value))}};
    }

    template <bool kReadsOperands>
    __device__ __forceinline__ void store(const Tile& tile, const Sums& sums) const {
        const Target& target = p_.target;
        Coordinates first = origin_;
        first.at[0] += column_of(tw::lane_index(), 0);
        first.at[1] += warp_row_ + row_of(tw::lane_index(), 0);
        const Output* addend = reinterpret_cast<const Output*>(target.addend) +
                               offset_of(first, target.addend_strides);
        const unsigned left_end = kRaggedRows ? tile.row_end : target.lengths.data[1];
        auto in = tw::scalar_input<Accumulator>(p_.hook);
        in.batch = kGrouped ? 0 : tile.batch;
        // All loads come first, as the compiler would not move one ahead of a store.
        Accumulator results[kOutputs];
        bool inside[kOutputs];
#pragma unroll
        for (int i = 0; i < kOutputs; ++i) {
            const int block = i / kOutputValues, value = i % kOutputValues;
            const unsigned right = first.at[0] + step_to(i).at[0],
                           left = first.at[1] + step_to(i).at[1];
            inside[i] = right < target.lengths.data[0] && left < left_end;
            if (!kReadsOperands) {
                results[i] = in.scalar[0] * sums[block][value];
                continue;
            }
            // Other elements read the nearest one's vectors.
            const unsigned near[2] = {min(right, target.lengths.data[0] - 1),
                                      min(left, left_end - 1)};
            in.row = target.transposed ? near[0] : near[1];
            in.column = target.transposed ? near[1] : near[0];
            in.accumulator = sums[block][value];
            in.second = sums[block][(value + kOutputValues) % kValues];
            load_vectors(in);
            if (kUsesMatrix && target.addend && inside[i])
                in.matrix =
                    static_cast<Accumulator>(addend[offset_of(step_to(i), target.addend_strides)]);
            results[i] = epilogue(in);
        }
        Output* output =
            reinterpret_cast<Output*>(target.output) + offset_of(first, target.output_strides);
#pragma unroll
        for (int i = 0; i < kOutputs; ++i) {
            if (inside[i])
                output[offset_of(step_to(i), target.output_strides)] =
                    static_cast<Output>(results[i]);
        }
    }

    __device__ __forceinline__ void load_vectors(tw::EpilogueInputOf<Accumulator>& in) const {
        if (kRowVectors > 0) in.per_row[0] = tw::load_element(p_.hook.row0, in.row);
        if (kRowVectors > 1) in.per_row[1] = tw::load_element(p_.hook.row1, in.row);
        if (kColumnVectors > 0) in.per_column[0] = tw::load_element(p_.hook.column0, in.column);
        if (kColumnVectors > 1) in.per_column[1] = tw::load_element(p_.hook.column1, in.column);
    }

    const HopperParams& p_;
    unsigned warp_row_;
    Coordinates origin_;
};
