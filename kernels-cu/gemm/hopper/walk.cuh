// The tiles that one block computes, and where each lies in the tensor maps.
#pragma once

#include <tilewright/cluster.cuh>
#include <tilewright/tma.cuh>

constexpr int kMapRank = 5;
using Coordinates = tw::Coordinates<kMapRank>;

// The sides of the product, as the planner numbers them.
enum Side { kLeft, kRight, kBatch };

// The tensor maps. A phased left operand has one for each phase.
enum Map { kRightMap, kSecondMap, kOutputMap, kAddendMap, kLeftMap };

// Whether a tile's rows can end before those of its map do.
constexpr bool kRaggedRows = kGrouped || kPhased;

struct Tile {
    // Flat tile indices. In a grouped product: the first row itself, a tile index, and the group.
    unsigned left, right, batch;
    // False for the idle half of a pair at an edge. It only keeps its partner's ring turning.
    bool live;
    // Where the rows of the tile's group or phase end.
    unsigned row_end;
    // A phased tile takes every eighth row, and starts `lead` elements before each, on 16 bytes.
    unsigned phase, lead;
};

// Each dimension of a map follows one digit of one of the tile's indices.
__device__ __forceinline__ int follow(const Axis& axis, const Tile& tile) {
    const unsigned index = axis.side == kLeft    ? tile.left
                           : axis.side == kRight ? tile.right
                                                 : tile.batch;
    return axis.origin +
           min(axis.step * axis.count.remainder(axis.below.quotient(index)), axis.limit);
}

__device__ __forceinline__ Coordinates locate(const Placement& placement, const Tile& tile) {
    Coordinates place{};
#pragma unroll
    for (int d = 0; d < kMapRank; ++d) {
        if (d >= placement.rank) break;
        place.at[d] = follow(placement.axes.data[d], tile);
    }
    return place;
}

// The two blocks of a cluster take neighbouring tiles on one side, and share the other's operand.
// Such a pair, or a lone block's tile, is a unit.
class Walk {
public:
    __device__ __forceinline__ explicit Walk(const Tiles& tiles)
        : tiles_(tiles), unit_(blockIdx.x >> pair_shift()) {}

    __device__ __forceinline__ unsigned blocks() const { return 1 << pair_shift(); }

    __device__ __forceinline__ bool next(Tile& tile) {
        if constexpr (kGrouped) return next_in_groups(tile);
        if (unit_ >= tiles_.order.count) return false;
        const auto [row, column, batch] = tiles_.order.tile(unit_);
        unit_ += gridDim.x >> pair_shift();
        tile = {in_pair(row, kLeft), in_pair(column, kRight), batch};
        tile.live =
            tile.left < tiles_.counts.data[kLeft] && tile.right < tiles_.counts.data[kRight];
        if (kPhased) {
            tile.phase = tiles_.per_phase.quotient(tile.left) % kPhases;
            tile.lead = tile.phase * tiles_.phase_lead % kPhases;
            tile.row_end = (tiles_.rows - tile.phase + kPhases - 1) / kPhases;
        }
        return true;
    }

private:
    __device__ __forceinline__ unsigned shift(Side side) const {
        return kMayPair ? tiles_.paired.data[side] : 0;
    }
    __device__ __forceinline__ unsigned pair_shift() const { return shift(kLeft) | shift(kRight); }

    __device__ __forceinline__ unsigned in_pair(unsigned unit, Side side) const {
        return unit << shift(side) | (blockIdx.x & shift(side));
    }

    __device__ __forceinline__ unsigned row_units() const {
        return (row_end_ - row_start_ + (kTileRows << shift(kLeft)) - 1) / kTileRows >>
               shift(kLeft);
    }

    // Units count from the current group's first, and only rise, so the groups are read once. No
    // count can lead past the last row.
    __device__ __forceinline__ bool next_in_groups(Tile& tile) {
        while (unit_ >= row_units() * tiles_.order.columns) {
            if (groups_read_ == tiles_.groups) return false;
            unit_ -= row_units() * tiles_.order.columns;
            row_start_ = row_end_;
            row_end_ +=
                min(__shfl_sync(~0u, tiles_.group_rows[groups_read_++], 0), tiles_.rows - row_end_);
        }
        const unsigned column = unit_ / row_units(), row = unit_ % row_units();
        unit_ += gridDim.x >> pair_shift();
        tile = {row_start_ + in_pair(row, kLeft) * kTileRows, in_pair(column, kRight),
                groups_read_ - 1};
        tile.live = tile.left < row_end_ && tile.right < tiles_.counts.data[kRight];
        tile.row_end = row_end_;
        return true;
    }

    const Tiles& tiles_;
    unsigned unit_;
    unsigned groups_read_ = 0, row_start_ = 0, row_end_ = 0;
};

template <class Strides>
__device__ __forceinline__ long long offset_of(const Coordinates& place, const Strides& strides) {
    long long offset = 0;
#pragma unroll
    for (int d = 0; d < kMapRank; ++d) offset += place.at[d] * strides.data[d];
    return offset;
}
