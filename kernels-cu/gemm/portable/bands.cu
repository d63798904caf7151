// Products of 16-bit matrices that memory bounds, whatever their alignment.
//
// A block takes a band of `left`, which is read about once, and a few columns of `right`. Either
// may be A. It has as many warps as that tile needs, and each writes its own part of D.

#include <tilewright/grid.cuh>
#include <tilewright/mma.cuh>

#include "band_operand.cuh"
#include "band_output.cuh"

using LeftReader = BandReader<true, kDown>;
using RightReader = BandReader<false, kAcross>;

// Adds `kSteps` steps from the depth `k` of a slice on. A single one may reach past `depth`.
template <int kSteps>
__device__ __forceinline__ void add_steps(WarpSums& sums, const LeftReader& left,
                                          const RightReader& right, unsigned stage, int k,
                                          int depth) {
    const auto masked = [&](unsigned word, int k_half) {
        const int wanted = depth - k - 8 * k_half - threadIdx.x % 4 * 2;
        return kSteps > 1 ? word : word & (wanted > 1 ? ~0u : wanted > 0 ? 0xffff : 0);
    };
    LeftReader::Fragments a[kSteps];
    left.read<kSteps>(stage, k, [&](int step, const LeftReader::Fragments& words) {
#pragma unroll
        for (int n = 0; n < 4 * kDown; ++n) a[step][n / 4][n % 4] = words[n / 4][n % 4];
    });
#pragma unroll
    for (int n = 0; n < 4 * kDown; ++n) a[0][n / 4][n % 4] = masked(a[0][n / 4][n % 4], n / 2 % 2);
    right.read<kSteps>(stage, k, [&](int step, const RightReader::Fragments& b) {
#pragma unroll
        for (int n = 0; n < 2 * kDown * kAcross; ++n) {
            const int i = n % kDown, j = n / kDown;
            const unsigned half[2] = {masked(b[j / 2][j % 2 * 2], 0),
                                      masked(b[j / 2][j % 2 * 2 + 1], 1)};
            tw::mma_sync<Input>(sums[i][j], a[step][i], half);
        }
    });
}

__device__ __forceinline__ void add_slice(WarpSums& sums, const LeftReader& left,
                                          const RightReader& right, unsigned stage, int depth) {
    int k = 0;
#pragma unroll 1
    for (; k + 32 <= depth; k += 32) add_steps<2>(sums, left, right, stage, k, depth);
#pragma unroll 1
    for (; k < depth; k += 16) add_steps<1>(sums, left, right, stage, k, depth);
}

// The blocks of one product each ask for a part of its matrix.
__device__ __forceinline__ void prefetch(const BandOperand& operand, long long offset,
                                         unsigned part) {
    const unsigned first = part * operand.part_bytes;
    if (first < operand.dense_bytes) {
        prefetch_once(operand.data + offset + first,
                      min(operand.part_bytes, operand.dense_bytes - first));
    }
}

__device__ __forceinline__ void bands(const BandParams& p) {
    tw::allow_next_grid();
    const auto [batch, tile] = p.tiles.div_rem(blockIdx.x);
    const auto [band, across] = p.tiles_across.div_rem(tile);
    const Place place = locate(p.table, p.to.batch, batch);
    const long long left_offset = p.swapped ? place.b : place.a;
    const long long right_offset = p.swapped ? place.a : place.b;
    if (!kIsThin && threadIdx.x == 0 && blockIdx.x < p.prefetching_blocks) {
        prefetch(p.left, left_offset, tile);
        prefetch(p.right, right_offset, tile);
    }
    Slices<kIsThin> left(p.left, left_offset, band);
    Slices<false> right(p.right, right_offset, across);
    const unsigned warp = tw::warp_index();
    const LeftReader left_reader(left, warp >> p.log_warps_across);
    const RightReader right_reader(right, warp & ((1 << p.log_warps_across) - 1));
    const Span rows{left_reader.first, left_reader.extent};
    const Span columns{right_reader.first, right_reader.extent};
    const bool has_work = rows.count > 0 && columns.count > 0;
    tw::wait_for_previous_grid();

    WarpSums sums = {};
    const auto depth_from = [&](int first) { return min(p.depth - first, kSliceDepth); };
    const int lead = (p.stages - 1) * kSliceDepth;
    unsigned stage = 0;
    // The turns before depth 0 only fill the ring.
#pragma unroll 1
    for (int first = -lead; first < p.depth; first += kSliceDepth) {
        if (first >= 0) {
            p.stages == 2 ? tw::cp_async_wait<0>() : tw::cp_async_wait<1>();
            __syncthreads();
        }
        if (const int depth = depth_from(first + lead); depth > 0) {
            left.start_copies(tw::shared_base() + stage * p.stage_bytes, depth);
            right.start_copies(tw::shared_base() + stage * p.stage_bytes, depth);
        }
        tw::cp_async_commit();
        __syncwarp();
        // The stage to fill next is the one to multiply now.
        stage = stage + 1 == p.stages ? 0 : stage + 1;
        if (first >= 0 && has_work) {
            add_slice(sums, left_reader, right_reader, tw::shared_base() + stage * p.stage_bytes,
                      depth_from(first));
        }
    }
    __syncthreads();
    if (!has_work) return;

    const bool is_along_left = p.swapped != p.to.transposed;
    const unsigned staged = tw::shared_base() + warp * p.staged_bytes;
    is_along_left ? stage_sums<true>(staged, sums) : stage_sums<false>(staged, sums);
    __syncwarp();
    const Span outer = is_along_left ? Span(columns) : Span(rows);
    const Span inner = is_along_left ? Span(rows) : Span(columns);
    WarpOutput{p, batch, place, outer, inner, staged}.write();
}
