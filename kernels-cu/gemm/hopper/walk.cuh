// The tiles that one block computes, and where each lies in the tensor maps.
#pragma once

#include <tilewright/cluster.cuh>
#include <tilewright/tma.cuh>

#include "fragment.cuh"

constexpr int kMapRank = 5;
using Coordinates = tw::Coordinates<kMapRank>;

// The sides of the product, as the planner numbers them.
enum Side { kLeft, kRight, kBatch };

// The side of a gated pair's weights.
constexpr Side kGatedSide = kTransposedPieces ? kLeft : kRight;

// The tensor maps. After the left operand's come those of its other phases, or else the output's
// others.
enum Map { kRightMap, kSecondMap, kOutputMap, kAddendMap, kLeftMap };

// Whether a tile's rows can end before those of its map do.
constexpr bool kRaggedRows = kGrouped || kPhased;

struct Tile {
    // Flat tile indices. In a grouped product: the first row itself, a tile index, and the group.
    unsigned left, right, batch;
    // False for the idle blocks of a cluster at an edge. They only keep the others' rings turning.
    bool live;
    // Whether both blocks of a pair have this tile, and each sums every other step.
    unsigned halved;
    // Whether the blocks of a pair that would share the right operand have the same rows instead.
    bool apart;
    // Where the rows of the tile's group or phase end.
    unsigned row_end;
    // A phased tile takes every eighth row, and starts `lead` elements before each, on 16 bytes.
    unsigned phase, lead;
};

// Depth is an odometer of three digits, and it is the fastest that is halved.
__device__ __forceinline__ unsigned first_digit_steps(const HopperParams& p, const Tile& tile) {
    const unsigned count = p.depth_counts.data[0];
    return tile.halved ? (count + 1 - blockIdx.x % 2) / 2 : count;
}

__device__ __forceinline__ unsigned steps_of(const HopperParams& p, const Tile& tile) {
    return tile.halved ? first_digit_steps(p, tile) * p.depth_runs : p.steps;
}

// The blocks of 64 rows that reach into a group, which are all that is fetched and multiplied.
__device__ __forceinline__ unsigned row_blocks_of(const Tile& tile) {
    return tile.left < tile.row_end ? (tile.row_end - tile.left + kBlockRows - 1) / kBlockRows : 1;
}

// Each dimension of a map follows one of the tile's indices, or a digit of it. Matrices need none,
// and so start sooner.
template <class Digits>
__device__ __forceinline__ Coordinates locate(const Placement& placement, const Digits& digits,
                                              const Tile& tile) {
    const auto index = [&](int d) {
        const unsigned side = placement.sides >> 2 * d;
        return side & kBatch ? tile.batch : side & kRight ? tile.right : tile.left;
    };
    const auto ramp = [&](int d, unsigned index) {
        return min(placement.ramps.data[d].step * index, placement.ramps.data[d].limit);
    };
    Coordinates place{};
    if (placement.digit_rank == 0) {
#pragma unroll
        for (int d = 0; d < kPlainRank; ++d) place.at[d] = ramp(d, index(d));
        return place;
    }
#pragma unroll
    for (int d = 0; d < kMapRank; ++d) {
        if (d >= placement.digit_rank) break;
        const auto& [origin, below, count] = digits.data[d];
        place.at[d] = origin + ramp(d, count.remainder(below.quotient(index(d))));
    }
    return place;
}

__device__ __forceinline__ Coordinates locate(const Target& target, const Tile& tile) {
    return locate(target.placement, target.digits, tile);
}

// The blocks of a cluster take a rectangle of tiles, which is a unit, and share its operands. Where
// the last units of pairs would leave half the card idle, each of their tiles has a pair to itself,
// and is halved.
class Walk {
public:
    __device__ __forceinline__ explicit Walk(const Tiles& tiles)
        : tiles_(tiles), unit_(blockIdx.x >> cluster_shift()), thin_unit_(clusters() - 1 - unit_) {}

    __device__ __forceinline__ unsigned blocks() const { return 1 << cluster_shift(); }

    __device__ __forceinline__ bool next(Tile& tile) {
        if constexpr (kGrouped) return next_in_groups(tile);
        const bool halved = kMayHalve && unit_ >= tiles_.whole_units;
        const unsigned late = unit_ - tiles_.whole_units, member = halved ? late : blockIdx.x;
        const unsigned unit =
            halved ? tiles_.whole_units + (late >> (shift(kLeft) | shift(kRight))) : unit_;
        if (unit >= tiles_.order.count) return false;
        const auto [row, column, batch] = tiles_.order.tile(unit);
        unit_ += clusters();
        tile = {in_unit(row, kLeft, member), in_unit(column, kRight, member), batch};
        tile.halved = halved;
        tile.live =
            tile.left < tiles_.counts.data[kLeft] && tile.right < tiles_.counts.data[kRight];
        if (kPhased) {
            tile.phase = tiles_.per_phase.quotient(tile.left) % kPhases;
            tile.lead = tile.phase * tiles_.phase_lead % kPhases;
            tile.row_end = (tiles_.rows - tile.phase + kPhases - 1) / kPhases;
        }
        return tile.live || !halved;
    }

    // True only if no tile follows, and none is halved.
    __device__ __forceinline__ bool is_finished() const {
        return !kGrouped && tiles_.whole_units == ~0u && unit_ >= tiles_.order.count;
    }

    __device__ __forceinline__ unsigned shift(Side side) const {
        return kClustered && (side == kLeft || !kGrouped) ? tiles_.shifts.data[side] : 0;
    }

    // Along one side of a unit. Ranks count along the left side first.
    __device__ __forceinline__ unsigned place(Side side, unsigned rank) const {
        return (side == kLeft ? rank : rank >> shift(kLeft)) & ((1 << shift(side)) - 1);
    }

private:
    __device__ __forceinline__ unsigned cluster_shift() const {
        return kClustered ? tiles_.cluster_shift : 0;
    }

    __device__ __forceinline__ unsigned in_unit(unsigned unit, Side side, unsigned member) const {
        return unit << shift(side) | place(side, member);
    }

    __device__ __forceinline__ unsigned clusters() const { return gridDim.x >> cluster_shift(); }

    // The current group's rows of units, but for a last one that is thin: it has one block of rows
    // or, for a pair that shares the right operand, one tile of them.
    __device__ __forceinline__ unsigned thick_rows() const {
        const unsigned thin = shift(kLeft) ? kTileRows : kBlockRows;
        const unsigned rows = max(row_end_ - row_start_, thin) - thin;
        return (rows + (kTileRows << shift(kLeft)) - 1) / kTileRows >> shift(kLeft);
    }

    __device__ __forceinline__ unsigned thick_end() const {
        return row_start_ + (thick_rows() << shift(kLeft)) * kTileRows;
    }

    // In a thin row, such a pair takes two tiles side by side.
    __device__ __forceinline__ unsigned thin_units() const {
        return thick_end() < row_end_ ? (tiles_.order.columns + shift(kLeft)) >> shift(kLeft) : 0;
    }

    // Thin units take less time, so they are dealt out on their own, and from the other end. Units
    // count from the current group's first, and only rise, so the groups are read once. No count
    // can lead past the last row.
    __device__ __forceinline__ bool next_in_groups(Tile& tile) {
        while (unit_ >= thick_rows() * tiles_.order.columns && thin_unit_ >= thin_units()) {
            if (groups_read_ == tiles_.groups) return false;
            unit_ -= thick_rows() * tiles_.order.columns;
            thin_unit_ -= thin_units();
            row_start_ = row_end_;
            row_end_ +=
                min(__shfl_sync(~0u, tiles_.group_rows[groups_read_++], 0), tiles_.rows - row_end_);
        }
        if (unit_ < thick_rows() * tiles_.order.columns) {
            const auto [row, column, _] = tiles_.order.tile_in_rows(unit_, thick_rows());
            tile = {row_start_ + in_unit(row, kLeft, blockIdx.x) * kTileRows, column,
                    groups_read_ - 1};
            unit_ += clusters();
        } else {
            tile = {thick_end(), thin_unit_ * blocks() + blockIdx.x % blocks(), groups_read_ - 1};
            tile.apart = shift(kLeft);
            thin_unit_ += clusters();
        }
        tile.live = tile.left < row_end_ && tile.right < tiles_.counts.data[kRight];
        tile.row_end = row_end_;
        return true;
    }

    const Tiles& tiles_;
    unsigned unit_, thin_unit_;
    unsigned groups_read_ = 0, row_start_ = 0, row_end_ = 0;
};

template <class Strides>
__device__ __forceinline__ long long offset_of(const Coordinates& place, const Strides& strides) {
    long long offset = 0;
#pragma unroll
    for (int d = 0; d < kMapRank; ++d) offset += place.at[d] * strides.data[d];
    return offset;
}
