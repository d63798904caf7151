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

// Eight bytes as two words. Left to the compiler, swapping such pairs takes them apart again.
template <class Byte>
__device__ __forceinline__ uint2 pack(const Byte* bytes) {
    const auto pair = [&](int i) { return __byte_perm(bytes[i], bytes[i + 1], 0x40); };
    return {__byte_perm(pair(0), pair(2), 0x5410), __byte_perm(pair(4), pair(6), 0x5410)};
}

struct BitMover {
    static constexpr int kCount = 16 / sizeof(Word), kEndCount = kEndUnits;

    template <int N>
    static __device__ void move(const TileParams& p, const u32 (&places)[N], u32 reads,
                                bool flipped, i64 offset) {
        Pack<Word, N> chunk;
        TW_EACH(i, N) {
            chunk.words[i] = reads >> i & 1 ? shared_at<Word>(places[i]) : padding<Word>(p);
        }
        if constexpr (N == 16) {
            const uint2 a = pack(chunk.words), b = pack(chunk.words + 8);
            *reinterpret_cast<uint4*>(p.dst + offset) =
                flipped ? uint4{b.x, b.y, a.x, a.y} : uint4{a.x, a.y, b.x, b.y};
        } else {
            *reinterpret_cast<Pack<Word, N>*>(p.dst + offset * sizeof(Word)) = chunk;
        }
    }
};

__device__ __forceinline__ void copy_tile(const TileParams& p) { move_tile<BitMover>(p); }
