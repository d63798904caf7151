// The tiled copy with a cast, which happens between shared memory and the store.
#pragma once

#include "convert.cuh"
#include "tile.cuh"

struct CastMover {
    static constexpr int kCount = kCastChunk, kEndCount = 1;

    template <int N>
    static __device__ void move(const TileParams& p, const u32 (&places)[N], u32 reads, bool,
                                i64 offset) {
        u64 bits[N];
        with_word(p.cast.from_bytes, [&](auto word) {
            TW_EACH(i, N) bits[i] = reads >> i & 1 ? shared_at<decltype(word)>(places[i]) : 0;
        });
        convert(bits, p.cast);
        with_word(p.cast.to_bytes, [&](auto word) {
            Pack<decltype(word), N> chunk;
            TW_EACH(i, N) chunk.words[i] = reads >> i & 1 ? bits[i] : padding<decltype(word)>(p);
            *reinterpret_cast<decltype(chunk)*>(p.dst + offset * sizeof word) = chunk;
        });
    }
};

__device__ __forceinline__ void cast_tile(const TileParams& p) { move_tile<CastMover>(p); }
