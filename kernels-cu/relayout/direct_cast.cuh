// The direct copy with a cast. A unit is one scalar.
#pragma once

#include "convert.cuh"
#include "direct.cuh"

__device__ __forceinline__ void cast_direct(const DirectParams& p) {
    const Places at = locate(p);
    u64 bits[kUnits];
    with_word(p.cast.from_bytes, [&](auto word) { read<decltype(word)>(p, at, 0, 1, bits); });
    convert(bits, p.cast);
    with_word(p.cast.to_bytes, [&](auto word) { write<decltype(word)>(p, at, 0, 1, bits); });
}
