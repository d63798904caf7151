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
        place_ = locate(operand_.placement, tile);
        map_ = side_ == kRight ? kRightMap : kLeftMap + (kPhased ? tile.phase : 0);
        // The right operand is MN-major then, so its depth is free to start anywhere.
        if (kPhased && side_ == kRight) place_.at[1] -= tile.lead;
        return true;
    }

    __device__ __forceinline__ const tw::TensorMap& map() const { return p_.maps.data[map_]; }

    __device__ __forceinline__ void load_tile(Smem::Ring& ring) {
#pragma unroll 1
        for (unsigned step = 0; step < p_.steps; ++step, ring.advance(), advance()) {
            ring.wait_empty();
            const unsigned stage =
                side_ == kLeft ? Smem::Left::at(ring.stage) : Smem::Right::at(ring.stage);
            if (tw::elect_one()) load_stage(stage, ring.expect(operand_.stage_bytes));
        }
    }

private:
    static __device__ __forceinline__ void move(Coordinates& place, const Move& by, int times = 1) {
#pragma unroll
        for (int d = 0; d < kMapRank; ++d) place.at[d] += times * by.by.data[d];
    }

    // Depth is an odometer of three digits. A carry also winds the faster ones back, and the two
    // that are counted here are zero again at a tile's end.
    __device__ __forceinline__ void advance() {
        move(place_, operand_.next_depth.data[0]);
        if (++inner_ != p_.depth_counts.data[0]) return;
        inner_ = 0;
        move(place_, operand_.next_depth.data[1]);
        if (++middle_ != p_.depth_counts.data[1]) return;
        middle_ = 0;
        move(place_, operand_.next_depth.data[2]);
    }

    // Of an operand that a pair shares, each block fetches every other box for both.
    __device__ __forceinline__ void load_stage(unsigned stage, unsigned barrier) const {
        const bool shared = kMayPair && p_.tiles.paired.data[1 - side_];
#pragma unroll 1
        for (unsigned box = shared ? blockIdx.x % 2 : 0; box < operand_.boxes; box += 1 + shared) {
            // A gated pair's second weight fills the second half of the right tile.
            const bool second = kUsesSecond && side_ == kRight && box >= operand_.boxes / 2;
            const tw::TensorMap& from = second ? p_.maps.data[kSecondMap] : map();
            Coordinates at = place_;
            move(at, operand_.next_box, second ? box - operand_.boxes / 2 : box);
            // A K-major stage that is deeper than a swizzle span is that many slabs.
#pragma unroll
            for (unsigned slab = 0; slab < kSlabs; ++slab, at.at[0] += kSlabDepth) {
                if (slab > 0 && operand_.slab_bytes == 0) break;
                const unsigned destination =
                    stage + box * operand_.box_bytes + slab * operand_.slab_bytes;
                if (shared) {
                    tw::multicast_box(destination, from, at, barrier, 0b11, operand_.cache_policy);
                } else {
                    tw::load_box(destination, from, at, barrier, operand_.cache_policy);
                }
            }
        }
    }

    const HopperParams& p_;
    const Operand& operand_;
    Side side_;
    Walk walk_;
    Coordinates place_;
    unsigned map_, inner_ = 0, middle_ = 0;
};
