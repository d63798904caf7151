// Writes an f32 operand as planes of bf16, each 64 deep. See planes.rs.

#include <tilewright/grid.cuh>
#include <tilewright/warp.cuh>

// x = high + middle / 2^8 + low / 2^16 exactly. The scaling keeps the lower parts of tiny numbers
// in bf16's range, and no part larger than x. An infinity or NaN is in `whole` alone, which only
// meets the other operand's `whole`: times a lower part of 0 it would make a NaN.
struct Parts {
    float whole, high, middle, low;
};

// To the nearest bf16, or toward zero where the nearest is infinite.
__device__ __forceinline__ float nearest_bf16(float x) {
    const float rounded = __uint_as_float((__float_as_uint(x) + 0x8000) & 0xFFFF0000);
    return isinf(rounded) ? __uint_as_float(__float_as_uint(x) & 0xFFFF0000) : rounded;
}

__device__ __forceinline__ Parts split(float x) {
    if (!isfinite(x)) return {isnan(x) ? __uint_as_float(0x7FC00000) : x, 0, 0, 0};
    float high = nearest_bf16(x);
    // What is not zero must not become zero, or an infinity times it would be NaN.
    if (high == 0 && x != 0) high = copysignf(0x1p-133f, x);
    const float rest = (x - high) * 0x1p8f, middle = nearest_bf16(rest);
    return {high, high, middle, (rest - middle) * 0x1p8f};
}

// The part that each plane holds on the left, and on the right.
__device__ __forceinline__ float part_in(unsigned plane, const Parts& x, bool is_right) {
    const float left[kPlanes] = {x.whole, x.high, x.middle, x.middle, x.high, x.low};
    const float right[kPlanes] = {x.whole, x.middle, x.high, x.middle, x.low, x.high};
    return is_right ? right[plane] : left[plane];
}

__device__ __forceinline__ float scale_of(unsigned plane) {
    return plane == 0 ? 1 : plane < 3 ? 0x1p-8f : 0x1p-16f;
}

__device__ __forceinline__ void write_planes(const PlanesParams& p) {
    static_assert(kPlaneDepth == 2 * tw::kWarpThreads, "a lane takes two elements");
    const unsigned lane = tw::lane_index();
    const unsigned block =
        blockIdx.x * (kThreads / tw::kWarpThreads) + threadIdx.x / tw::kWarpThreads;
    const auto [line, in_row] = p.blocks_per_row.div_rem(block);
    const auto [batch, row] = p.rows.div_rem(line);
    const unsigned k = in_row * kPlaneDepth + 2 * lane;
    const float* source =
        p.source + batch * p.batch_stride + row * p.row_stride + k * p.depth_stride;
    tw::allow_next_grid();
    tw::wait_for_previous_grid();
    if (block >= p.blocks) return;
    const Parts first = split(k < p.depth ? source[0] : 0);
    const Parts second = split(k + 1 < p.depth ? source[p.depth_stride] : 0);
    unsigned* words = p.planes + static_cast<size_t>(block) * kPlanes * tw::kWarpThreads + lane;
#pragma unroll
    for (unsigned plane = 0; plane < kPlanes; ++plane) {
        const unsigned low = __float_as_uint(part_in(plane, first, p.is_right)) >> 16;
        words[plane * tw::kWarpThreads] =
            (__float_as_uint(part_in(plane, second, p.is_right)) & 0xFFFF0000) | low;
    }
    if (!p.is_right && line == 0 && lane < kPlanes)
        p.scales[in_row * kPlanes + lane] = scale_of(lane);
}
