// The tiled copy of units of `kUnitBytes` bytes, bit for bit.
#pragma once

#include "tile.cuh"

template <int kBytes, class First, class... Rest>
__device__ auto first_of_size() {
    if constexpr (sizeof(First) == kBytes) {
        return First{};
    } else {
        return first_of_size<kBytes, Rest...>();
    }
}

using Word = decltype(first_of_size<kUnitBytes, u8, u16, u32, u64, uint4>());

struct BitMover {
    static constexpr int kCount = 16 / sizeof(Word), kEndCount = kEndUnits;

    template <int N>
    static __device__ void move(const TileParams& p, const u32 (&places)[N], const bool (&read)[N],
                                i64 offset) {
        Pack<Word, N> chunk;
        TW_EACH(i, N) chunk.words[i] = read[i] ? shared_at<Word>(places[i]) : padding<Word>(p);
        *reinterpret_cast<Pack<Word, N>*>(p.dst + offset * sizeof(Word)) = chunk;
    }
};

__device__ __forceinline__ void copy_tile(const TileParams& p) { move_tile<BitMover>(p); }
