// What an epilogue's vectors over columns hold for one piece.
#pragma once

#include <tilewright/epilogue.cuh>

#include "fragment.cuh"

// Lane l loads columns 2l and 2l + 1, and whoever
// needs them shuffles. They are decoded late, so that loading them waits for nothing.
class ColumnVectors {
public:
    __device__ __forceinline__ void load(const HookOperands& hook, unsigned first, unsigned last) {
#pragma unroll
        for (int i = 0; i < 2 * int{kColumnVectors}; ++i) {
            bits_[i] = tw::load_bits(i < 2 ? hook.column0 : hook.column1,
                                     min(first + 2 * tw::lane_index() + i % 2, last));
        }
    }

    __device__ __forceinline__ void decode(const HookOperands& hook, const ColumnVectors& loaded) {
#pragma unroll
        for (int i = 0; i < 2 * int{kColumnVectors}; ++i) {
            bits_[i] =
                __float_as_uint(tw::decode(i < 2 ? hook.column0 : hook.column1, loaded.bits_[i]));
        }
    }

    __device__ __forceinline__ float get(int vector, int value) const {
        return __uint_as_float(__shfl_sync(~0u, bits_[2 * vector + value % 2],
                                           column_of(tw::lane_index(), value) / 2));
    }

private:
    unsigned bits_[4];
};
