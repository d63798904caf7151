// The tiled copy of elements of `kElementBytes` bytes, bit for bit.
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

using Word = decltype(first_of_size<kElementBytes, u8, u16, u32, u64, uint4>());

struct BitMover {
    static constexpr int kCount = 16 / sizeof(Word);

    template <int N>
    static __device__ void move(const TileParams& p, const u32 (&places)[N], const bool (&read)[N],
                                i64 offset) {
        Pack<Word, N> chunk;
        TW_EACH(i, N) chunk.words[i] = read[i] ? shared_at<Word>(places[i]) : padding<Word>(p);
        u8* dst = p.dst + offset * sizeof(Word);
        if constexpr (sizeof(chunk) == 16) {
            if (p.hint & 4) {
                __stcs(reinterpret_cast<uint4*>(dst), reinterpret_cast<uint4&>(chunk));
                return;
            }
        }  // SWEEP
        *reinterpret_cast<Pack<Word, N>*>(dst) = chunk;
    }
};

__device__ __forceinline__ void copy_tile(const TileParams& p) { move_tile<BitMover>(p); }
