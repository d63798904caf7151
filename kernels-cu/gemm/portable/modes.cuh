// From a flat index to offsets, through a list of modes.
#pragma once

// What one flat index adds to each tensor's address, in bytes, and to the positions along A's
// padded axes.
struct Place {
    long long a, b, c, d;
    unsigned slides[2];

    __device__ __forceinline__ void advance(const ProductMode& mode, unsigned steps) {
        a += mode.a * steps;
        b += mode.b * steps;
        c += mode.c * steps;
        d += mode.d * steps;
        slides[0] += mode.slides.data[0] * steps;
        slides[1] += mode.slides.data[1] * steps;
    }
};

__device__ __forceinline__ Place locate(const ModeTable& table, const ModeList& list,
                                        unsigned index) {
    Place place{};
#pragma unroll 1
    for (unsigned mode = list.last; mode > list.first; --mode) {
        const auto [outer, inner] = table.modes.data[mode].len.div_rem(index);
        place.advance(table.modes.data[mode], inner);
        index = outer;
    }
    place.advance(table.modes.data[list.first], index);
    return place;
}
