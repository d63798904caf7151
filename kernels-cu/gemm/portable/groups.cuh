// The rows of a grouped product's groups, from their counts. Every lane of a warp takes part.
#pragma once

#include <tilewright/warp.cuh>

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
