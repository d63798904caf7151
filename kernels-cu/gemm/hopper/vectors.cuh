// An epilogue's vectors and indices, along the two sides of a staged tile. Transposed pieces read
// them only with the operands swapped, so that the left side is then the output's columns.
#pragma once

#include <tilewright/epilogue.cuh>

#include "fragment.cuh"

using Input = tw::EpilogueInputOf<Accumulator>;

template <bool kColumns>
struct OutputSide {
    static constexpr int kVectors = kColumns ? kColumnVectors : kRowVectors;
    // The vector of scales, in an affine epilogue.
    static constexpr int kScales = kColumns ? 1 : 0;
    // Of the output's map.
    static constexpr int kDimension = kColumns ? 0 : 1;

    static __device__ __forceinline__ const HookVector& vector(const HookOperands& hook, int i) {
        if (kColumns) return i == 0 ? hook.column0 : hook.column1;
        return i == 0 ? hook.row0 : hook.row1;
    }
    static __device__ __forceinline__ void prefetch(const HookOperands& hook, unsigned index) {
        tw::prefetch_vectors<kColumns ? 0 : kVectors, kColumns ? kVectors : 0>(hook, index, index);
    }
    static __device__ __forceinline__ unsigned& index(Input& in) {
        return kColumns ? in.column : in.row;
    }
    static __device__ __forceinline__ float& element(Input& in, int vector) {
        return (kColumns ? in.per_column : in.per_row)[vector];
    }
};

using LeftSide = OutputSide<kTransposedPieces>;
using RightSide = OutputSide<!kTransposedPieces>;

// What the right side's vectors hold for one piece. Lane l loads elements 2l and 2l + 1, and
// whoever needs them shuffles. They are decoded late, so that loading them waits for nothing.
class PieceVectors {
public:
    __device__ __forceinline__ void load(const HookOperands& hook, unsigned first, unsigned last) {
#pragma unroll
        for (int i = 0; i < 2 * RightSide::kVectors; ++i) {
            bits_[i] = tw::load_bits(RightSide::vector(hook, i / 2),
                                     min(first + 2 * tw::lane_index() + i % 2, last));
        }
    }

    __device__ __forceinline__ void decode(const HookOperands& hook, const PieceVectors& loaded) {
#pragma unroll
        for (int i = 0; i < 2 * RightSide::kVectors; ++i)
            bits_[i] = __float_as_uint(tw::decode(RightSide::vector(hook, i / 2), loaded.bits_[i]));
    }

    __device__ __forceinline__ float get(int vector, int value) const {
        const unsigned holder = column_of(tw::lane_index(), 0) / 2 + column_of(0, value) / 2;
        return __uint_as_float(__shfl_sync(~0u, bits_[2 * vector + value % 2], holder));
    }

private:
    unsigned bits_[4];
};
