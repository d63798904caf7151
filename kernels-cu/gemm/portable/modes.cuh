// From a flat index to offsets, through a list of modes; and from rows to their groups.
#pragma once

#include <tilewright/warp.cuh>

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

// `start` plus the values of this lane and those before it, or `most` if that is less. Nothing
// overflows, as `most` is below 2^31.
__device__ __forceinline__ unsigned capped_running_sum(unsigned start, unsigned value,
                                                       unsigned most) {
    value = min(value, most);
#pragma unroll
    for (unsigned distance = 1; distance < 32; distance *= 2) {
        const unsigned earlier = __shfl_up_sync(~0u, value, distance);
        if (tw::lane_index() >= distance) value = min(value + earlier, most);
    }
    return min(start + value, most);
}

// Where the group `first + lane` ends, given where the group `first` starts.
__device__ __forceinline__ unsigned group_end(const RowGroups& groups, unsigned first,
                                              unsigned start) {
    const unsigned group = first + tw::lane_index();
    return capped_running_sum(start, group < groups.count ? groups.rows[group] : 0,
                              groups.most_rows);
}
