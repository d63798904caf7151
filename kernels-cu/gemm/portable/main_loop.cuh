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
    const auto staged = [&](unsigned line, unsigned index) -> unsigned {
        const unsigned padding = (line >> p.staging.log_lines) * p.staging.padding;
        return Shared::A::at() + (line * width + padding + index) * sizeof(Accumulator);
    };
    if (to.transposed) {
        multiplier.hand_over<true>([&](unsigned row, unsigned column, auto sums) {
            sums_at<decltype(sums)>(staged(column, row)) = sums;
        });
    } else {
        multiplier.hand_over<false>([&](unsigned row, unsigned column, auto sums) {
            sums_at<decltype(sums)>(staged(row, column)) = sums;
        });
    }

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
    const unsigned own_line = threadIdx.x * lines_at_once / kThreads;
    if (kUsesMatrix && to.c != nullptr) {
#pragma unroll 4
        for (unsigned line = own_line; line < lines; line += lines_at_once)
            run.prefetch_addend(shared_at<Line>(Shared::Lines::at(line)));
    }
    // The addend may be D, so its loads only overlap if they are written before the stores.
    constexpr unsigned kAtOnce = 4;
#pragma unroll 1
    for (unsigned first = own_line; first < lines; first += kAtOnce * lines_at_once) {
        Line places[kAtOnce];
        Sums sums[kAtOnce];
        Outputs addends[kAtOnce];
#pragma unroll
        for (unsigned i = 0; i < kAtOnce; ++i) {
            const unsigned wanted = first + i * lines_at_once,
                           line = wanted < lines ? wanted : first;
            places[i] = shared_at<Line>(Shared::Lines::at(line));
            sums[i] = load_run(staged(line, in_line));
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

// The ring of stages between the loaders and the multiplier. A turn multiplies one stage, and
// starts to load the one that is furthest ahead.
class Pipeline {
    static constexpr int kStages = Shared::A::count, kSteps = Multiplier::kSteps;
    static constexpr unsigned kWarpsAcross = kTileColumns / kWarpColumns;
    static_assert(kSteps % 2 == 0, "every stage starts with the same set of registers");

public:
    __device__ __forceinline__ Pipeline(const LoopParams& p, const Place& batch, Rows rows,
                                        unsigned first_column)
        : p(p),
          rows(rows),
          first_column(first_column),
          first_depth(blockIdx.y * p.split_depth),
          depth(min(p.depth.size - first_depth, p.split_depth)),
          a(p, p.padding.start, batch, rows.first, rows.end, first_depth),
          b(p, rows.group * p.group_bytes, batch, first_column, p.b.modes.size, first_depth),
          multiplier(p, threadIdx.x / 32 / kWarpsAcross * kWarpRows,
                     threadIdx.x / 32 % kWarpsAcross * kWarpColumns) {}

    __device__ __forceinline__ const Multiplier& run() {
#pragma unroll 1
        while (turn < turns()) {
            if (turn == 0 && b.is_plain()) run_steady();
            take_turn<Known::kNothing, Known::kNothing>();
        }
        return multiplier;
    }

private:
    __device__ __forceinline__ int turns() const { return (depth + kTileDepth - 1) / kTileDepth; }

    // The turns that load a whole stage of plain matrices or of a convolution, in loops without a
    // branch.
    __device__ __forceinline__ void run_steady() {
        if (!a.is_plain()) {
            if constexpr (kUsesMma) {
                if (a.has_vectors_along_k() && !p.b.mn_major)
                    run_as<Known::kTabledK, Known::kPlainK>();
            }
        } else if constexpr (!kUsesMma) {
            run_as<Known::kPlain, Known::kPlain>();
        } else if (p.a.mn_major) {
            p.b.mn_major ? run_as<Known::kPlainMn, Known::kPlainMn>()
                         : run_as<Known::kPlainMn, Known::kPlainK>();
        } else {
            p.b.mn_major ? run_as<Known::kPlainK, Known::kPlainMn>()
                         : run_as<Known::kPlainK, Known::kPlainK>();
        }
    }

    template <Known kA, Known kB>
    __device__ __forceinline__ void run_as() {
#pragma unroll 1
        for (int left = depth / int{kTileDepth} - (kStages - 1); left > 0; --left)
            take_turn<kA, kB>();
    }

    // The turns before 0 only fill the ring. The operands of each step are read during the one
    // before it, so the barrier stands before a stage's last step.
    template <Known kA, Known kB>
    __device__ __forceinline__ void take_turn() {
        constexpr bool kIsSteady = kA != Known::kNothing;
        const auto exists = [&](int turn) { return kIsSteady || turn < turns(); };
        const auto stage = [](int turn) { return static_cast<unsigned>(turn) % kStages; };
        const int now = turn++, ahead = now + kStages - 1;
        if (exists(ahead)) {
            a.load<kA>(stage(ahead), first_depth + ahead * kTileDepth);
            b.load<kB>(stage(ahead), first_depth + ahead * kTileDepth);
        }
        tw::cp_async_commit();
        if (!kIsSteady && now < -1) return;
        if (kIsSteady || now >= 0) {
            multiplier.begin_stage(rows.first, rows.end - 1, first_column,
                                   first_depth + now * kTileDepth);
#pragma unroll
            for (int step = 1; step < kSteps; ++step) {
                multiplier.read<kA, kB>(operands[step % 2], stage(now), step);
                multiplier.multiply(operands[1 - step % 2]);
            }
        }
        tw::cp_async_wait<kStages - 2>();
        __syncthreads();
        if (exists(now + 1)) multiplier.read<kA, kB>(operands[0], stage(now + 1), 0);
        if (kIsSteady || now >= 0) {
            multiplier.multiply(operands[1]);
            multiplier.end_stage();
        }
    }

    const LoopParams& p;
    const Rows rows;
    const unsigned first_column, first_depth;
    const int depth;
    Loader<ATile, Shared::A, Shared::Rows, true> a;
    Loader<BTile, Shared::B, Shared::Columns, false> b;
    Multiplier multiplier;
    Multiplier::Operands operands[2];
    int turn = 1 - kStages;
};

__device__ __forceinline__ void main_loop(const LoopParams& p) {
    const tw::TilePlace tile = p.order.tile(blockIdx.x);
    const unsigned first_column = tile.column * kTileColumns;
    Rows rows{tile.row * kTileRows, p.a.modes.size};
    if (p.groups.rows != nullptr) {
        tw::wait_for_previous_grid();
        rows = rows_of_grouped_tile(p.groups, tile.row);
        if (rows.first == rows.end) return;
    }
    Pipeline pipeline(p, locate(p.table, p.to.batch, tile.batch), rows, first_column);
    __syncthreads();
    tw::wait_for_previous_grid();
    const Multiplier& multiplier = pipeline.run();
    tw::allow_next_grid();
    write_tile(p, multiplier, tile.batch, rows, first_column);
}
