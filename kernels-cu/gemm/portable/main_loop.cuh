// The portable main loop: a block computes one tile of D over one range of depth.
// Included after the header that defines `Multiplier`.
#pragma once

#include <tilewright/grid.cuh>

#include "groups.cuh"
#include "loader.cuh"
#include "output.cuh"

static_assert(sizeof(Line) <= Shared::Lines::stride);

struct Rows {
    unsigned first, end, group;
};

// The rows of tile number `tile`, where each group starts a new tile. None, past the last group.
__device__ __forceinline__ Rows rows_of_grouped_tile(const RowGroups& groups, unsigned tile) {
    unsigned rows_before = 0, tiles_before = 0;
    for (unsigned first = 0; first < groups.count; first += 32) {
        const unsigned end = group_end(groups, first, rows_before);
        const unsigned previous_end = __shfl_up_sync(~0u, end, 1);
        const unsigned start = tw::lane_index() == 0 ? rows_before : previous_end;
        const unsigned tiles = (end - start + kTileRows - 1) / kTileRows;
        const unsigned tiles_end = capped_running_sum(tiles_before, tiles, groups.most_rows);
        if (const unsigned later = __ballot_sync(~0u, tile < tiles_end)) {
            const int owner = __ffs(later) - 1;
            const unsigned row = start + (tile + tiles - tiles_end) * kTileRows;
            return {__shfl_sync(~0u, row, owner), __shfl_sync(~0u, end, owner), first + owner};
        }
        rows_before = __shfl_sync(~0u, end, 31);
        tiles_before = __shfl_sync(~0u, tiles_end, 31);
    }
    return {};
}

// Passes the sums through shared memory, so that each thread gets runs along D's inner index.
__device__ __forceinline__ void write_tile(const LoopParams& p, const Multiplier& multiplier,
                                           unsigned batch, Rows rows, unsigned first_column) {
    const Destination& to = p.to;
    const unsigned width = to.transposed ? kTileRows : kTileColumns;
    const unsigned pitch = (width + kRun) * sizeof(Accumulator);
    const unsigned row_stride = to.transposed ? sizeof(Accumulator) : pitch;
    const unsigned column_stride = to.transposed ? pitch : sizeof(Accumulator);
    multiplier.hand_over([&](unsigned row, unsigned column, Accumulator sum) {
        shared_at<Accumulator>(Shared::A::at() + row * row_stride + column * column_stride) = sum;
    });

    const unsigned first_outer = to.transposed ? first_column : rows.first;
    const unsigned lines = to.transposed ? min(to.outer.size - first_column, kTileColumns)
                                         : min(rows.end - rows.first, kTileRows);
    if (threadIdx.x < lines) {
        Place start = locate(p.table, to.batch, batch);
        start.d += blockIdx.y * p.split_bytes;
        shared_at<Line>(Shared::Lines::at(threadIdx.x)) =
            line_at(p.table, to, start, first_outer + threadIdx.x);
    }
    __syncthreads();

    const unsigned lines_at_once =
        to.transposed ? kThreads * kRun / kTileRows : kThreads * kRun / kTileColumns;
    const unsigned in_line = threadIdx.x * kRun & (width - 1);
    const unsigned inner = (to.transposed ? rows.first : first_column) + in_line;
    if (inner >= to.inner.size) return;
    const Run run(p.table, to, inner);
    // The addend may be D, so its loads only overlap if they are written before the stores.
    constexpr unsigned kAtOnce = 4;
#pragma unroll 1
    for (unsigned first = threadIdx.x * lines_at_once / kThreads; first < lines;
         first += kAtOnce * lines_at_once) {
        Line places[kAtOnce];
        Sums sums[kAtOnce];
        Outputs addends[kAtOnce];
#pragma unroll
        for (unsigned i = 0; i < kAtOnce; ++i) {
            const unsigned wanted = first + i * lines_at_once,
                           line = wanted < lines ? wanted : first;
            places[i] = shared_at<Line>(Shared::Lines::at(line));
            sums[i] =
                shared_at<Sums>(Shared::A::at() + line * pitch + in_line * sizeof(Accumulator));
            addends[i] = run.load_addend(places[i]);
        }
#pragma unroll
        for (unsigned i = 0; i < kAtOnce; ++i) {
            if (first + i * lines_at_once < lines) {
                run.store(places[i], batch, sums[i], Sums{}, addends[i]);
            }
        }
    }
}

__device__ __forceinline__ void main_loop(const LoopParams& p) {
    const tw::TilePlace tile = p.order.tile(blockIdx.x);
    const unsigned first_column = tile.column * kTileColumns;
    Rows rows{tile.row * kTileRows, p.a.modes.size};
    if (p.groups.rows != nullptr) {
        tw::wait_for_previous_grid();
        rows = rows_of_grouped_tile(p.groups, tile.row);
        if (rows.first == rows.end) return;
    }
    const Place batch = locate(p.table, p.to.batch, tile.batch);
    const Loader<ATile, Shared::A, Shared::Rows, true> a(p, p.padding.start, batch, rows.first,
                                                         rows.end);
    const Loader<BTile, Shared::B, Shared::Columns, false> b(p, rows.group * p.group_bytes, batch,
                                                             first_column, p.b.modes.size);
    constexpr unsigned kWarpsAcross = kTileColumns / kWarpColumns;
    const unsigned warp = threadIdx.x / 32;
    Multiplier multiplier(p, warp / kWarpsAcross * kWarpRows, warp % kWarpsAcross * kWarpColumns);
    __syncthreads();
    tw::wait_for_previous_grid();

    constexpr int kStages = Shared::A::count, kSteps = Multiplier::kSteps;
    static_assert(kSteps % 2 == 0, "every stage starts with the same set of registers");
    const unsigned first_depth = blockIdx.y * p.split_depth;
    const int turns =
        (min(p.depth.size - first_depth, p.split_depth) + kTileDepth - 1) / kTileDepth;
    Multiplier::Operands operands[2];
    // The first turns only fill the pipeline. The operands of each step are read during the one
    // before it, so the barrier stands before a stage's last step.
    unsigned stage = 1;
#pragma unroll 1
    for (int turn = 1 - kStages; turn < turns; ++turn) {
        if (const int ahead = turn + kStages - 1; ahead < turns) {
            const unsigned free_stage = (stage + kStages - 1) % kStages;
            a.load(free_stage, first_depth + ahead * kTileDepth);
            b.load(free_stage, first_depth + ahead * kTileDepth);
        }
        tw::cp_async_commit();
        if (turn >= 0) {
            multiplier.begin_stage(rows.first, rows.end - 1, first_column,
                                   first_depth + turn * kTileDepth);
#pragma unroll
            for (int step = 1; step < kSteps; ++step) {
                multiplier.read(operands[step % 2], stage, step);
                multiplier.multiply(operands[1 - step % 2]);
            }
        }
        stage = (stage + 1) % kStages;
        if (turn < -1) continue;
        tw::cp_async_wait<kStages - 2>();
        __syncthreads();
        if (turn + 1 < turns) multiplier.read(operands[0], stage, 0);
        if (turn >= 0) {
            multiplier.multiply(operands[1]);
            multiplier.end_stage();
        }
    }
    tw::allow_next_grid();
    write_tile(p, multiplier, tile.batch, rows, first_column);
}
