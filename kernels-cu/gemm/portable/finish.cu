// Adds partial results in a fixed order, and writes D.
//
// A block is 1 to 32 teams that all cover the same runs. Each team adds every so-manieth partial
// result, so that a small output with many of them still has all its loads in flight at once.

#include <tilewright/grid.cuh>

#include "groups.cuh"
#include "output.cuh"

#if __CUDA_ARCH__ < 900
// With a second sum, more would spill.
constexpr unsigned kLoadsInFlight = kUsesSecond ? 4 : 8;
#else
constexpr unsigned kLoadsInFlight = 8;
#endif

__device__ __forceinline__ void add(Sums& total, const Sums& part) {
#pragma unroll
    for (unsigned i = 0; i < kRun; ++i) total.values[i] += part.values[i];
}

// The sum over all splits of one run. Only the first team gets it.
__device__ __forceinline__ Sums add_splits(const FinishParams& p, const Sums* first) {
    __shared__ __align__(256) Sums of_teams[kThreads];
    const unsigned team_threads = kThreads >> p.log_teams, teams = 1 << p.log_teams;
    Sums total{};
#pragma unroll 1
    for (unsigned split = threadIdx.x * teams / kThreads; split < p.splits;) {
        Sums parts[kLoadsInFlight] = {};
#pragma unroll
        for (unsigned i = 0; i < kLoadsInFlight; ++i, split += teams) {
            if (split < p.splits) parts[i] = first[split * p.runs];
        }
#pragma unroll
        for (unsigned i = 0; i < kLoadsInFlight; ++i) add(total, parts[i]);
    }
    if (teams == 1) return total;
    if constexpr (kUsesSecond) __syncthreads();
    store_run(tw::shared_address(of_teams + threadIdx.x), {total});
    __syncthreads();
    if (threadIdx.x < team_threads) {
#pragma unroll 4
        for (unsigned i = threadIdx.x + team_threads; i < kThreads; i += team_threads) {
            add(total, load_run(tw::shared_address(of_teams + i)));
        }
    }
    return total;
}

__device__ __forceinline__ unsigned rows_in_groups(const RowGroups& groups) {
    unsigned end = 0;
    for (unsigned first = 0; first < groups.count; first += 32) {
        end = __shfl_sync(~0u, group_end(groups, first, end), 31);
    }
    return end;
}

__device__ __forceinline__ void finish(const FinishParams& p) {
    tw::allow_next_grid();
    const unsigned team_threads = kThreads >> p.log_teams;
    const auto wanted = 1ull * blockIdx.x * team_threads + (threadIdx.x & (team_threads - 1));
    const auto index = min(wanted, p.runs - 1);
    const auto [line_index, run_index] = p.runs_in_line.div_rem(index);
    const auto [batch, outer] = p.lines_in_batch.div_rem(line_index);
    const Place batch_place = locate(p.table, p.to.batch, batch);

    // Without vectors, all addresses can be worked out while the previous kernel still runs.
    constexpr bool kReadsVectors = kRowVectors + kColumnVectors > 0;
    if (kReadsVectors) tw::wait_for_previous_grid();
    const Run run(p.table, p.to, run_index * kRun);
    const Line line = line_at(p.table, p.to, batch_place, outer);
    if (!kReadsVectors) tw::wait_for_previous_grid();

    bool writes = threadIdx.x < team_threads && wanted == index;
    if (p.groups.rows != nullptr) {
        writes &= outer < rows_in_groups(p.groups);
    }
    const Outputs addend = writes ? run.load_addend(line) : Outputs{};
    const Sums* partials = reinterpret_cast<const Sums*>(p.partials) + index;
    const Sums sums = add_splits(p, partials);
    const Sums seconds = kUsesSecond ? add_splits(p, partials + p.splits * p.runs) : Sums{};
    if (writes) run.store(line, batch, sums, seconds, addend);
}
