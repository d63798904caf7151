// Hopper's copy engine: boxes and whole tiles between a tensor map and shared memory.
//
// One thread issues a copy. Loads read zeros outside the tensor and signal an mbarrier; stores skip
// what lies outside, but write the last 16 bytes of a row whole, and are committed and awaited in
// groups by the thread that issued them.
#pragma once

#include "tensor_map.cuh"

namespace tw {

// Where a box starts, innermost dimension first. The innermost must lie on 16 bytes.
template <int kRank>
struct Coordinates {
    int at[kRank];
};

// How the L2 cache is to treat what a copy touches.
enum CachePolicy : unsigned long long {
    kEvictNormal = 0x1000000000000000,
    kEvictFirst = 0x12F0000000000000,
    kEvictLast = 0x14F0000000000000,
};

enum class Reduction { kAdd, kMin, kMax };

// An instruction in each of the five ranks. Operands: %0 the map, %1 to %5 the coordinates, then
// the macro's own. BEFORE and AFTER stand around `[map, coordinates]`.
#define TW_TMA_RANK(RANK, LIST, OPERATION, BEFORE, AFTER, ...)                            \
    if constexpr (kRank == RANK)                                                          \
    asm volatile(OPERATION "." #RANK "d" BEFORE "[%0, {" LIST "}]" AFTER ";" ::"l"(&map), \
                 "r"(at.at[0]), "r"(at.at[1 % kRank]), "r"(at.at[2 % kRank]),             \
                 "r"(at.at[3 % kRank]), "r"(at.at[4 % kRank]), __VA_ARGS__                \
                 : "memory")
#define TW_TMA(...)                                \
    static_assert(1 <= kRank && kRank <= 5);       \
    TW_TMA_RANK(1, "%1", __VA_ARGS__);             \
    TW_TMA_RANK(2, "%1, %2", __VA_ARGS__);         \
    TW_TMA_RANK(3, "%1, %2, %3", __VA_ARGS__);     \
    TW_TMA_RANK(4, "%1, %2, %3, %4", __VA_ARGS__); \
    TW_TMA_RANK(5, "%1, %2, %3, %4, %5", __VA_ARGS__)

template <int kRank>
__device__ __forceinline__ void load_box(unsigned destination, const TensorMap& map,
                                         const Coordinates<kRank>& at, unsigned barrier,
                                         unsigned long long policy = kEvictNormal) {
    TW_TMA("cp.async.bulk.tensor",
           ".shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint [%6], ",
           ", [%7], %8", "r"(destination), "r"(barrier), "l"(policy));
}

// The box and its signal land at the same addresses in each block whose rank's bit is in `blocks`.
template <int kRank>
__device__ __forceinline__ void multicast_box(unsigned destination, const TensorMap& map,
                                              const Coordinates<kRank>& at, unsigned barrier,
                                              unsigned short blocks,
                                              unsigned long long policy = kEvictNormal) {
    TW_TMA("cp.async.bulk.tensor",
           ".shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster.L2::cache_hint "
           "[%6], ",
           ", [%7], %8, %9", "r"(destination), "r"(barrier), "h"(blocks), "l"(policy));
}

// In im2col mode: a run of pixels, from the window that starts at {c, w, h, image} on. Each is the
// tap that lies `right` and `down` in its window; both are below 256.
__device__ __forceinline__ void load_pixels(unsigned destination, const TensorMap& map,
                                            const Coordinates<4>& at, unsigned short right,
                                            unsigned short down, unsigned barrier) {
    constexpr int kRank = 4;
    TW_TMA_RANK(4, "%1, %2, %3, %4", "cp.async.bulk.tensor",
                ".shared::cluster.global.im2col.mbarrier::complete_tx::bytes [%6], ",
                ", [%7], {%8, %9}", "r"(destination), "r"(barrier), "h"(right), "h"(down));
}

__device__ __forceinline__ void multicast_pixels(unsigned destination, const TensorMap& map,
                                                 const Coordinates<4>& at, unsigned short right,
                                                 unsigned short down, unsigned barrier,
                                                 unsigned short blocks) {
    constexpr int kRank = 4;
    TW_TMA_RANK(4, "%1, %2, %3, %4", "cp.async.bulk.tensor",
                ".shared::cluster.global.im2col.mbarrier::complete_tx::bytes.multicast::cluster "
                "[%6], ",
                ", [%7], {%8, %9}, %10", "r"(destination), "r"(barrier), "h"(right), "h"(down),
                "h"(blocks));
}

// Brings a box into the L2 cache.
template <int kRank>
__device__ __forceinline__ void prefetch_box(const TensorMap& map, const Coordinates<kRank>& at) {
    TW_TMA("cp.async.bulk.prefetch.tensor", ".L2.global ", "", "n"(0));
}

// The threads that wrote `source` must have called `fence_async_proxy`, and then met this one.
template <int kRank>
__device__ __forceinline__ void store_box(const TensorMap& map, const Coordinates<kRank>& at,
                                          unsigned source,
                                          unsigned long long policy = kEvictNormal) {
    TW_TMA("cp.async.bulk.tensor", ".global.shared::cta.bulk_group.L2::cache_hint ", ", [%6], %7",
           "r"(source), "l"(policy));
}

// A store that combines each element atomically with the one in memory.
template <Reduction kReduction, int kRank>
__device__ __forceinline__ void reduce_box(const TensorMap& map, const Coordinates<kRank>& at,
                                           unsigned source) {
#define TW_REDUCE(NAME)                                                                         \
    TW_TMA("cp.reduce.async.bulk.tensor", ".global.shared::cta." NAME ".bulk_group ", ", [%6]", \
           "r"(source))
    if constexpr (kReduction == Reduction::kAdd) {
        TW_REDUCE("add");
    } else if constexpr (kReduction == Reduction::kMin) {
        TW_REDUCE("min");
    } else {
        TW_REDUCE("max");
    }
#undef TW_REDUCE
}

#undef TW_TMA
#undef TW_TMA_RANK

__device__ __forceinline__ void commit_stores() {
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

// Waits until all but the last `kPending` groups have read their shared memory. A block must do
// this before it rewrites that memory, and before it ends.
template <int kPending = 0>
__device__ __forceinline__ void wait_stores_read() {
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(kPending) : "memory");
}

// Fetches the map itself ahead of its first use.
__device__ __forceinline__ void prefetch_map(const TensorMap& map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// Calls `copy(byte offset, coordinates)` for each box of a Rust `TmaTile`. `origin` is in the order
// of the tile's modes, which is that of the view's dimensions.
template <class Tile, class Copy>
__device__ __forceinline__ void for_each_box(const int (&origin)[Tile::rank], Copy copy) {
#pragma unroll
    for (int box = 0; box < Tile::boxes; ++box) {
        Coordinates<Tile::rank> at;
#pragma unroll
        for (int d = 0; d < Tile::rank; ++d) at.at[d] = origin[Tile::mode(d)] + Tile::start(box, d);
        copy(Tile::offset(box), at);
    }
}

// tw::load_tile<TileA>(Smem::A::at(stage), p.a, {row, k}, barrier);
template <class Tile>
__device__ __forceinline__ void load_tile(unsigned destination, const TensorMap& map,
                                          const int (&origin)[Tile::rank], unsigned barrier) {
    for_each_box<Tile>(origin, [&](unsigned offset, auto at) {
        load_box(destination + offset, map, at, barrier);
    });
}

template <class Tile>
__device__ __forceinline__ void multicast_tile(unsigned destination, const TensorMap& map,
                                               const int (&origin)[Tile::rank], unsigned barrier,
                                               unsigned short blocks) {
    for_each_box<Tile>(origin, [&](unsigned offset, auto at) {
        multicast_box(destination + offset, map, at, barrier, blocks);
    });
}

template <class Tile>
__device__ __forceinline__ void store_tile(const TensorMap& map, const int (&origin)[Tile::rank],
                                           unsigned source) {
    for_each_box<Tile>(origin,
                       [&](unsigned offset, auto at) { store_box(map, at, source + offset); });
}

template <class Tile, Reduction kReduction>
__device__ __forceinline__ void reduce_tile(const TensorMap& map, const int (&origin)[Tile::rank],
                                            unsigned source) {
    for_each_box<Tile>(origin, [&](unsigned offset, auto at) {
        reduce_box<kReduction>(map, at, source + offset);
    });
}

}  // namespace tw
