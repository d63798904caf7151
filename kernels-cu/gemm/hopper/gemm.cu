// The Hopper product: persistent, warp-specialised, TMA in and wgmma on.
//
// A loop whose body ends in a branch of one lane needs a `__syncwarp` there. Else ptxas takes it
// for divergent, keeps nothing in uniform registers, and spends four moves on each wgmma.
//
// src/kernels/specs/gemm/hopper/ declares every size and layout that is named here, and includes
// one of the three `Store`s.

#include <tilewright/grid.cuh>
#include <tilewright/mainloop.cuh>

#include "halves.cuh"
#include "loader.cuh"
#include "scales.cuh"

// The stores of the last tile have left the staging buffers after this many steps.
constexpr unsigned kStepsBeforePrepare = 3;
constexpr unsigned kLoaders = 2;
constexpr unsigned kConsumers = kConsumerWarps / tw::kWarpgroupWarps;

// Calls `use` with the `Step` of this launch's main loop.
template <unsigned kLoop = 0, class Use>
__device__ __forceinline__ void with_step(unsigned variant, Use use) {
    if constexpr ((kLoop + 1) * kVariantsInLoop < kVariants) {
        if (variant / kVariantsInLoop != kLoop) return with_step<kLoop + 1>(variant, use);
    }
    use(Step<kLoop>{});
}

// The left stages have one size, and the right ones that of the launch's width.
__device__ __forceinline__ unsigned right_stage(const HopperParams& p, unsigned stage) {
    if (!kVariesStages && kNarrowest == kWidest) return Smem::Right::at(stage);
    const Operand& right = p.operands.data[kRight];
    return Smem::Left::at() + right.first_stage + stage * right.stage_stride;
}

__device__ __forceinline__ unsigned right_slab_bytes(const HopperParams& p) {
    return kSlabs > 1 ? p.operands.data[kRight].slab_bytes : 0;
}

// A warpgroup's wgmmas end together. Where they are all that reads a stage, one warp releases it
// for the four, each to other blocks: in a large cluster the arrivals would otherwise queue.
struct ConsumerRing : Smem::Ring {
    __device__ __forceinline__ void release(unsigned finished_stage) const {
        if (!kWarpgroupsRelease) return Smem::Ring::release(finished_stage);
        const unsigned rank = tw::lane_index() * tw::kWarpgroupWarps +
                              threadIdx.x / tw::kWarpThreads % tw::kWarpgroupWarps;
        if (rank < blocks) tw::mbarrier_arrive_in_block(Empty::at(finished_stage), rank);
    }
};

// One consumer warp, and the rows of a tile that are its warpgroup's and its own.
struct Consumer {
    unsigned index, first_row, warp_row;

    // In ping-pong each consumer has whole tiles, and one's epilogue hides behind the other's main
    // loop. They take turns, which also keeps either from waiting on a stage that is a lap ahead.
    // Consumers that share a tile take turns for its last steps, to the same end.
    __device__ __forceinline__ void wait_turn() const {
        tw::named_barrier_sync(kTurnBarrier + index, 2 * tw::kWarpgroupThreads);
    }
    __device__ __forceinline__ void pass_turn() const {
        tw::named_barrier_arrive(kTurnBarrier + (kPingPong ? 1 - index : index + 1),
                                 2 * tw::kWarpgroupThreads);
    }

    __device__ __forceinline__ void sync_warps() const {
        tw::named_barrier_sync(kWarpgroupBarrier + index, tw::kWarpgroupThreads);
    }

    // A phased tile's rows start with the end of whatever lies before them. The right operand has
    // zeros there, but zero times NaN is NaN.
    __device__ __forceinline__ void mask_lead(unsigned stage, unsigned lead) const {
        const unsigned lane = tw::lane_index(), k = lane % kPhases;
#pragma unroll
        for (unsigned i = 0; i < kBlocks * kWarpRows; i += tw::kWarpThreads / kPhases) {
            const unsigned row =
                warp_row + i / kWarpRows * kBlockRows + i % kWarpRows + lane / kPhases;
            if (k < lead)
                tw::shared_pointer<unsigned short>(
                    Smem::Left::at(stage))[LeftTile::offset(row, k)] = 0;
        }
        tw::fence_async_proxy();
        sync_warps();
    }
};

template <class Sums>
__device__ __forceinline__ void sum_tile(Sums& sums, const HopperParams& p, const Tile& tile,
                                         ConsumerRing& ring, Store& store, const Consumer& me,
                                         unsigned steps_before_prepare) {
    const unsigned steps = steps_of(p, tile);
    if constexpr (kPromotes) {
        store.prepare(tile);
        with_step(p.variant, [&](auto step) {
            const auto issue = [&](auto& part, unsigned stage, int block) {
                step.issue(part, 0, Smem::Left::at(stage), me.first_row + block * kBlockRows,
                           right_stage(p, stage), right_slab_bytes(p), false);
            };
            if constexpr (kBlockScaled) {
                tw::sum_scaled_stages(sums, ring, steps, issue, BlockScales{me.warp_row});
            } else {
                tw::sum_scaled_stages(sums, ring, steps, issue, UnitScales{});
            }
        });
    } else {
        // The blocks of this consumer's rows that lie past its group's end are not multiplied.
        const int spare = kGrouped ? kBlocks + me.first_row / kBlockRows - row_blocks_of(tile) : 0;
        const unsigned variant = p.variant + kVariants * min(max(spare, 0), kBlocks);
        const auto issue_steps = [&](unsigned first, unsigned end) {
            if (kPhased && first == 0 && end > 0 && tile.batch < p.tiles.first_batches)
                ring.wait_full(), me.mask_lead(ring.stage, tile.lead);
            tw::issue_stages<true>(ring, first, end, [&](unsigned stage, bool add) {
                Step<0>::issue(sums, variant, Smem::Left::at(stage), me.first_row,
                               right_stage(p, stage), right_slab_bytes(p), add,
                               Smem::Ring::Full::at(stage), ring.parity);
            });
        };
        if constexpr (kPingPong) {
            store.prepare(tile);
            me.wait_turn();
            issue_steps(0, steps);
            me.pass_turn();
        } else {
            const bool takes_turns = kConsumers > 1 && p.steps_in_turns > 0 && !tile.halved;
            const unsigned together = takes_turns ? steps - p.steps_in_turns : steps;
            unsigned first = 0, end = min(steps_before_prepare + store.delay(steps), together);
            // A loop, so that there is one copy of the wgmmas.
#pragma unroll 1
            for (unsigned part = 0;; ++part) {
                issue_steps(first, end);
                if (part > 0 && end == steps) break;
                if (part == 0) store.prepare(tile);
                if (part == 1 && me.index > 0) me.wait_turn();
                first = end, end = part == 0 ? together : steps;
                __syncwarp();
            }
            if (takes_turns && me.index + 1 < kConsumers) me.pass_turn();
        }
        tw::finish_stages(sums, ring);
    }
}

__device__ __forceinline__ bool prefetches(const HopperParams& p) {
    return p.operands.data[kLeft].prefetched_steps | p.operands.data[kRight].prefetched_steps;
}

// The loaders and the consumers queue for the same cold caches of parameters and instructions. A
// stage that was not prefetched takes long enough to land for the consumers to go second.
__device__ __forceinline__ void let_loaders_start() {
    constexpr unsigned kHeadStartClocks = 450;
    const unsigned start = clock();
    while (static_cast<unsigned>(clock()) - start < kHeadStartClocks) continue;
    __syncwarp();
}

__device__ __forceinline__ void consume(const HopperParams& p, unsigned warp, Walk walk,
                                        ConsumerRing ring) {
    const unsigned index = warp / tw::kWarpgroupWarps;
    const unsigned first_row = kPingPong ? 0 : index * kOutputBlocks * kBlockRows;
    const Consumer me{index, first_row, first_row + warp % tw::kWarpgroupWarps * kWarpRows};
    Store store(p, warp, me.warp_row);
    tw::publish_mbarriers(ring.blocks > 1);
    tw::allow_next_grid();
    tw::wait_for_previous_grid();
    if (!kGrouped && !prefetches(p)) let_loaders_start();
    // Any earlier, these would delay the first loads.
    if (warp == 0 && tw::elect_one()) {
#pragma unroll 1
        for (unsigned maps = p.target.maps; maps != 0; maps &= maps - 1)
            tw::prefetch_map(p.maps.data[__ffs(maps) - 1]);
    }
    bool skips = kPingPong && index == 1;
    if (skips) me.pass_turn();
    // The first tile is prepared while its first stage is on its way.
    unsigned steps_before_prepare = 0;
    for (Tile tile; walk.next(tile); skips = kPingPong && !skips) {
        if (skips) {
            ring.skip(p.steps);
            continue;
        }
        const Halves halves(warp, width_of(p));
        if (tile.halved) tile.live = halves.keeps();
        if (kGrouped && tile.left + me.warp_row >= tile.row_end) tile.live = false;
        Sums sums;
        // To ptxas, sums that are not set here stay alive all through the last tile's store.
        if (kShiftsRows || tw::kMustSetSums) memset(sums, 0, sizeof(sums));
        sum_tile(sums, p, tile, ring, store, me, steps_before_prepare);
        steps_before_prepare = kStepsBeforePrepare;
        if (tile.halved) halves.add_up(sums);
        // The last tile may be stored through stages that the other warps have read.
        if (walk.is_finished()) me.sync_warps();
        if (tile.live) store.store(tile, sums, ring, walk.is_finished());
        __syncwarp();
    }
    store.finish();
}

// Two warps load an operand each, and a third fetches any scales.
__device__ __forceinline__ void produce(const HopperParams& p, unsigned warp, Walk walk,
                                        Smem::Ring ring) {
    const bool loads = warp < kLoaders, helps = warp == kLoaders;
    Loader loader(p, static_cast<Side>(warp % 2), walk);
    if (kGrouped) tw::wait_for_previous_grid();
    const bool has_tile = loads && loader.next_tile();
    if (kPhased && has_tile && tw::elect_one()) tw::prefetch_map(loader.map());
    if (kMayHalve && warp == 3 && tw::elect_one()) Halves::init();
    tw::publish_mbarriers(ring.blocks > 1);
    if (has_tile) {
        if (!kGrouped) loader.prefetch_start();
        do loader.load_tile(ring);
        while (loader.next_tile());
        // After a halved tile it is the consumers that wait for the other block.
        if (ring.blocks > 1 && !loader.halved()) ring.drain();
    } else if (kBlockScaled && helps) {
        tw::wait_for_previous_grid();
        load_scales(p, walk, ring);
    }
}

__device__ __forceinline__ void gemm(const HopperParams& p) {
    const unsigned warp = tw::warp_index();
    if (warp < kLoaders && tw::elect_one())
        tw::prefetch_map(p.maps.data[warp == kLeft ? kLeftMap : kRightMap]);
    const Walk walk(p.tiles);
    const Smem::Ring ring{walk.blocks(), kVariesStages ? p.stages : Smem::Left::count};
    // Every clock before the first load counts in a small product, so the loaders go on to find
    // their first tile, and all other warps set up the ring.
    if (warp >= kLoaders && tw::elect_one())
        ring.init_share<tw::kWarpgroupWarps - kLoaders + kConsumerWarps>(warp - kLoaders);
    if (warp < tw::kWarpgroupWarps) {
        tw::take_producer_registers<Registers>();
        produce(p, warp, walk, ring);
    } else {
        tw::take_consumer_registers<Registers>();
        consume(p, warp - tw::kWarpgroupWarps, walk, {ring});
    }
}
