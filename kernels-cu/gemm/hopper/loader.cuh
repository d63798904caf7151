// The producer: one warp keeps one operand's stages filled. All of it follows the tiles, which
// keeps their coordinates in uniform registers.
#pragma once

#include <tilewright/ring.cuh>

#include "walk.cuh"

class Loader {
public:
    __device__ __forceinline__ Loader(const HopperParams& p, Side side, const Walk& walk)
        : p_(p), operand_(p.operands.data[side]), side_(side), walk_(walk) {}

    __device__ __forceinline__ bool next_tile() {
        Tile tile;
        if (!walk_.next(tile)) return false;
        tile_ = tile;
        place_ = locate(operand_.placement, modes().digits, tile);
        // The right operand is MN-major then, so its depth is free to start anywhere.
        if (kPhased && side_ == kRight) place_.at[1] -= tile.lead;
        return true;
    }

    __device__ __forceinline__ bool halved() const { return tile_.halved; }

    __device__ __forceinline__ const tw::TensorMap& map() const {
        return p_.maps.data[side_ == kRight ? kRightMap : kLeftMap + (kPhased ? tile_.phase : 0)];
    }

    // The previous kernel may still be writing the operands, but the L2 cache is coherent, and
    // device memory idle as it ends. Blocks that read the same boxes ask for different steps.
    __device__ __forceinline__ void prefetch_start() const {
        const unsigned steps = operand_.prefetched_steps;
        if (steps == 0) return;
        const unsigned turns = p_.tiles.counts.data[other_side()] << tile_.halved;
        unsigned step = (side_ == kLeft ? tile_.right : tile_.left) << tile_.halved |
                        (blockIdx.x & tile_.halved);
        // No block asks for more than half of them.
        const unsigned end = min(p_.depth_counts.data[0], turns > 1 ? steps : steps / 2);
        if (tw::elect_one()) {
#pragma unroll 1
            for (; step < end; step += turns) {
                Coordinates at = stepped(place_, step);
#pragma unroll 1
                for (unsigned box = 0; box < operand_.boxes >> is_gated();
                     ++box, at = moved(at, operand_.next_box)) {
                    for_each_slab(at, [&](const Coordinates& slab, unsigned) {
                        tw::prefetch_box(map(), slab);
                    });
                }
            }
        }
        __syncwarp();
    }

    __device__ __forceinline__ void load_tile(Smem::Ring& ring) const {
        if (kTakesWindows && operand_.box_pixels > 0) {
            load_steps<Way::kWindows>(ring);
        } else if (is_shared() && !halved() && !tile_.apart) {
            load_steps<Way::kShared>(ring);
        } else {
            load_steps<Way::kAlone>(ring);
        }
    }

private:
    enum class Way { kAlone, kShared, kWindows };

    // What this block fetches of each stage: every so-manieth box, for all that read it.
    struct Share {
        unsigned first_box, readers, ranks, boxes;
    };

    __device__ __forceinline__ const Modes& modes() const { return p_.modes.data[side_]; }
    __device__ __forceinline__ bool is_gated() const { return kUsesSecond && side_ == kGatedSide; }
    __device__ __forceinline__ bool is_shared() const { return walk_.shift(other_side()) > 0; }

    // From a flat pixel to where its window starts. A block fetches one box of such an operand.
    __device__ __forceinline__ void find_window(Coordinates& place, unsigned box) const {
        const Windows& windows = p_.windows;
        unsigned rest = place.at[1] + box * operand_.box_pixels;
#pragma unroll
        for (int d = 0; d < 2; ++d) {
            const auto [outer, index] = windows.counts.data[d].div_rem(rest);
            place.at[1 + d] = windows.first.data[d] + index * windows.steps.data[d];
            rest = outer;
        }
        place.at[3] = rest;
    }

    __device__ __forceinline__ Side other_side() const { return side_ == kLeft ? kRight : kLeft; }

    static __device__ __forceinline__ Coordinates moved(Coordinates place, const Move& by,
                                                        int times = 1) {
#pragma unroll
        for (int d = 0; d < kMapRank; ++d) place.at[d] += times * by.by.data[d];
        return place;
    }

    __device__ __forceinline__ Coordinates stepped(Coordinates place, int steps) const {
        place.at[0] += steps * operand_.next_step.data[0];
        place.at[1] += steps * operand_.next_step.data[1];
        return place;
    }

    // A lone thread takes several clocks for each instruction, and small tiles wait for it. So
    // whatever can be is decided outside the loop over the first digit of depth.
    template <Way kWay>
    __device__ __forceinline__ void load_steps(Smem::Ring& ring) const {
        Share share{0, 1, 0, operand_.boxes};
        if (kGrouped && side_ == kLeft) share.boxes = min(share.boxes, row_blocks_of(tile_));
        if (kWay != Way::kAlone) {
            share.first_box = walk_.place(other_side(), blockIdx.x);
            share.readers = 1 << walk_.shift(other_side());
            share.ranks = operand_.readers << (walk_.place(side_, blockIdx.x)
                                               << (side_ == kLeft ? 0 : walk_.shift(kLeft)));
        }
        const unsigned bytes =
            operand_.stage_bytes - (operand_.boxes - share.boxes) * operand_.box_bytes;
        const unsigned first_stage =
            Smem::Left::at() + operand_.first_stage + share.first_box * operand_.box_bytes;
        const unsigned run = first_digit_steps(p_, tile_), stride = 1 + halved();
        Coordinates start = stepped(place_, halved() ? blockIdx.x % 2 : 0);
        if (!kUsesSecond) start = moved(start, operand_.next_box, share.first_box);
        if (kWay == Way::kWindows) find_window(start, share.first_box);
        // As late as can be: what comes before runs while the previous kernel ends.
        tw::wait_for_previous_grid();
#pragma unroll 1
        for (unsigned runs = p_.depth_runs, middle = 0; runs > 0; --runs) {
            Coordinates at = start;
            unsigned steps = run;
#pragma unroll 1
            do {
                ring.wait_empty();
                if (tw::elect_one()) {
                    const unsigned to = first_stage + ring.stage * operand_.stage_stride;
                    if constexpr (kWay == Way::kWindows) {
                        load_pixels(share, at, to, ring.expect(bytes));
                    } else {
                        load_stage<kWay == Way::kShared>(share, at, to, ring.expect(bytes));
                    }
                }
                at = stepped(at, stride);
                ring.advance();
            } while (--steps > 0);
            start = moved(start, modes().next_run);
            if (++middle == p_.depth_counts.data[1])
                middle = 0, start = moved(start, modes().next_wrap);
        }
    }

    template <bool kShared>
    __device__ __forceinline__ void load_stage(const Share& share, Coordinates at, unsigned to,
                                               unsigned barrier) const {
        unsigned box = share.first_box;
        if (kShared && box >= share.boxes) return;
#pragma unroll 1
        while (true) {
            if constexpr (kUsesSecond) {
                // A gated pair's second weight fills the second half of its tile.
                const bool second = is_gated() && box >= share.boxes / 2;
                load_slabs<kShared>(
                    second ? p_.maps.data[kSecondMap] : map(),
                    moved(at, operand_.next_box, second ? box - share.boxes / 2 : box), to, barrier,
                    share.ranks);
            } else {
                load_slabs<kShared>(map(), at, to, barrier, share.ranks);
            }
            if ((box += share.readers) >= share.boxes) return;
            if (!kUsesSecond) at = moved(at, operand_.next_box, share.readers);
            to += share.readers * operand_.box_bytes;
        }
    }

    template <bool kShared>
    __device__ __forceinline__ void load_slabs(const tw::TensorMap& from, const Coordinates& at,
                                               unsigned to, unsigned barrier,
                                               unsigned ranks) const {
        for_each_slab(at, [&](const Coordinates& slab, unsigned offset) {
            if constexpr (kShared) {
                tw::multicast_box(to + offset, from, slab, barrier, ranks, operand_.cache_policy);
            } else {
                tw::load_box(to + offset, from, slab, barrier, operand_.cache_policy);
            }
        });
    }

    __device__ __forceinline__ void load_pixels(const Share& share, const Coordinates& at,
                                                unsigned to, unsigned barrier) const {
        if (share.first_box >= share.boxes) return;
        for_each_slab(at, [&](const Coordinates& slab, unsigned offset) {
            const tw::Coordinates<4> window{slab.at[0], slab.at[1], slab.at[2], slab.at[3]};
            const unsigned short right = slab.at[4], down = slab.at[4] >> 16;
            if (is_shared()) {
                tw::multicast_pixels(to + offset, map(), window, right, down, barrier, share.ranks);
            } else {
                tw::load_pixels(to + offset, map(), window, right, down, barrier);
            }
        });
    }

    // A K-major box that is deeper than a swizzle span is that many slabs.
    template <class Use>
    __device__ __forceinline__ void for_each_slab(Coordinates at, Use use) const {
#pragma unroll
        for (unsigned slab = 0; slab < kSlabs; ++slab, at.at[0] += kSlabDepth) {
            if (slab == 1 && operand_.slab_bytes == 0) return;
            use(at, slab * operand_.slab_bytes);
        }
    }

    const HopperParams& p_;
    const Operand& operand_;
    Side side_;
    Walk walk_;
    Tile tile_;
    Coordinates place_;
};
