// The tiled copy: a block moves one box of the tensor through shared memory.
//
// It loads the aligned 16-byte chunks that cover the box's source runs. Strides in shared memory
// equal the source's modulo 16, so whatever the alignment, an element's place there is linear in
// its coordinates. Each thread then gathers the elements of an aligned chunk of a destination run.
#pragma once

#include <tilewright/cp_async.cuh>

#include "common.cuh"

extern __shared__ __align__(128) u8 shared[];

// A place is an address in shared memory. In a block without a cluster it has 16 bits.
__device__ __forceinline__ u32 place_of(u32 offset) {
    return __cvta_generic_to_shared(shared) + offset;
}

template <class T>
__device__ __forceinline__ T& shared_at(u32 place) {
    return *static_cast<T*>(__cvta_shared_to_generic(place));
}

// Swizzles the place in each half of `places`.
__device__ __forceinline__ u32 spread(const TileParams& p, u32 places) {
    return places ^ (places >> p.bank_shift & p.bank_mask);
}

template <class Word, int N>
struct alignas(sizeof(Word) * N < 16 ? sizeof(Word) * N : 16) Pack {
    Word words[N];
};

__device__ __forceinline__ tw::DivRem<u32> div_rem(u32 index, const Count& count) {
    const u32 quotient = __umulhi(2 * index, count.reciprocal);
    return {quotient, index - quotient * count.value};
}

__device__ __forceinline__ u64 evaluate(const Numbering& numbering, u32 index) {
    u64 value = numbering.start + u64{index} * numbering.step;
#pragma unroll 1
    for (u32 d = 0; d < numbering.rank; ++d) {
        const Carry& carry = numbering.carries.data[d];
        value += u64{div_rem(index, carry.every).quotient} * carry.jump;
    }
    return value;
}

// The sum of the source's jumps before this position along a fold.
__device__ __forceinline__ i64 jumps(const Fold& fold, u32 position) {
    i64 sum = 0;
#pragma unroll 1
    for (u32 d = 0; d < fold.rank; ++d) {
        sum += fold.wraps.data[d].every.quotient(position) * fold.wraps.data[d].jump;
    }
    return sum;
}

struct Tile {
    // In bytes, and in the destination's elements.
    i64 src, dst;
    // Where it starts along the destination's runs, and whether they start and end in it.
    u32 position;
    bool first, last;
};

static_assert(sizeof(Tile) <= kLocationBytes);

__device__ __forceinline__ Tile locate_tile(const TileParams& p) {
    Tile tile = {p.src_offset, p.dst_offset, 0, true, true};
    u32 rest = blockIdx.x;
#pragma unroll 1
    for (u32 d = 0; d < p.grid_rank; ++d) {
        const GridAxis& axis = p.grid.data[d];
        const auto [outer, index] = axis.tiles.div_rem(rest);
        // The last tile is moved back to end with the axis, so that every tile is whole.
        const bool last = index + 1 == axis.tiles.divisor;
        tile.src += last ? axis.src_last : index * axis.src_step;
        tile.dst += last ? axis.dst_last : index * axis.dst_step;
        if (d == p.run_axis) {
            tile.position = index * p.dst_run_step - (last ? p.last_begin : 0);
            tile.first = index == 0;
            tile.last = last;
        }
        rest = outer;
    }
    return tile;
}

// Where a run starts in global memory, and in shared memory.
struct Run {
    u64 packed;

    // What a tile adds to its runs, given its offset on their side.
    static __device__ Run origin(const TileParams& p, const Tile& tile, u64 offset) {
        return {(offset << 16) + place_of(tile.src & p.place_mask)};
    }

    __device__ Run operator+(u64 other) const { return {packed + other}; }
    __device__ i64 offset() const { return packed >> 16; }
    __device__ u32 place() const { return packed & 0xFFFF; }
};

__device__ __forceinline__ u64& listed_run(const TileParams& p, u32 index) {
    return shared_at<u64>(place_of(p.run_table) + index * sizeof(u64));
}

// Moves the listed runs to where a fold has them, and tells whether one is near the source's end.
__device__ __forceinline__ bool follow_fold(const TileParams& p, const Tile& tile, Run origin) {
    bool near_end = false;
#pragma unroll 1
    for (u32 index = threadIdx.x; index < p.src_runs.count.value; index += kThreads) {
        const u64 jump = jumps(p.fold, tile.position + div_rem(index, p.fold_runs).quotient);
        const Run run = origin + (listed_run(p, index) += (jump << 16) + (jump & 15));
        near_end |= run.offset() + p.src_reach > p.src_end;
    }
    return __syncthreads_or(near_end);
}

// `kPlain` says that the source has no swizzle and few gaps, and that the tile is not at its end.
template <bool kPlain>
__device__ __forceinline__ void load_tile(const TileParams& p, Run origin) {
    const u32 items = p.src_runs.count.value * p.src_chunks.value;
#pragma unroll 1
    for (u32 item = threadIdx.x; item < items; item += kThreads) {
        const auto [index, chunk] = div_rem(item, p.src_chunks);
        const Run run = origin + listed_run(p, index);
        const int along = chunk * 16 - (run.place() & 15);
        if (along >= p.src_run_bytes) continue;
        const u32 place = spread(p, run.place() + along);
        if constexpr (kPlain) {
            asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;" ::"r"(place),
                         "l"(p.src + run.offset() + along)
                         : "memory");
        } else {
            const i64 offset = swizzled(run.offset() + along, p.src_swizzle);
            if (offset + 16 <= p.src_end) {
                tw::cp_async<16>(place, p.src + offset);
                continue;
            }
#pragma unroll 1
            for (int i = 0; offset + i < p.src_end; ++i)
                shared_at<u8>(place + i) = p.src[offset + i];
        }
    }
    tw::cp_async_commit();
}

// The places of a run's elements repeat with a period, shifted. For each position in the period a
// window holds the places of the next elements, so that one load serves eight of a chunk.
template <int kCount>
struct Windows {
    static constexpr int kWidth = kCount < 8 ? kCount : 8;

    // Neighbouring lanes are `kCount` positions apart, and their windows adjacent.
    static __device__ u32 at(const TileParams& p, u32 position) {
        const u32 index = position % kCount * p.window_pitch + position / kCount;
        return place_of(p.window_table) + index * kWidth * sizeof(u16);
    }

    static __device__ void fill(const TileParams& p, const Tile& tile) {
#pragma unroll 1
        for (u32 position = threadIdx.x; position < p.period.value + kCount - 1;
             position += kThreads) {
            const u16 place =
                evaluate(p.places, position) + (jumps(p.fold, tile.position + position) & 15);
            TW_EACH(i, kWidth) {
                if (position >= i) shared_at<u16>(at(p, position - i) + i * sizeof(u16)) = place;
            }
        }
    }

    template <int N>
    static __device__ void find(const TileParams& p, u32 run_place, u32 position,
                                u32 (&places)[N]) {
        const auto [turns, phase] = div_rem(position, p.period);
        const u32 shift = run_place + turns * p.period_step;
        if constexpr (N == 1) {
            places[0] = spread(p, (shift + shared_at<u16>(at(p, phase))) & 0xFFFF);
        } else {
            TW_EACH(w, N / kWidth) {
                const auto window = shared_at<Pack<u32, kWidth / 2>>(at(p, phase + w * kWidth));
                TW_EACH(i, kWidth / 2) {
                    const u32 both = __vadd2(window.words[i], __byte_perm(shift, 0, 0x1010));
                    places[w * kWidth + 2 * i] = spread(p, both) & 0xFFFF;
                    places[w * kWidth + 2 * i + 1] = spread(p, both) >> 16;
                }
            }
        }
    }
};

// The part of a destination run that a tile writes: a body of whole sectors, with a head before it
// and a tail after.
struct alignas(16) Share {
    // Where the body starts in the destination, and in the run.
    i64 offset;
    u16 run_place, position, body;
    u8 head, tail;

    static __device__ Share& listed(const TileParams& p, u32 index) {
        return shared_at<Share>(place_of(p.share_table) + index * sizeof(Share));
    }
};

__device__ __forceinline__ void list_shares(const TileParams& p, const Tile& tile) {
#pragma unroll 1
    for (u32 index = threadIdx.x; index < p.dst_runs.count.value; index += kThreads) {
        const Run run = Run::origin(p, tile, tile.dst) + evaluate(p.dst_runs, index);
        const auto round_up = [&](int position, int mask) -> int {
            return position + (-(static_cast<u32>(run.offset()) + position) & mask);
        };
        // Tiles that overlap meet at a sector's edge, so that none writes part of a sector.
        const int begin = tile.first ? 0 : round_up(tile.last ? p.last_begin : 0, p.seam_mask);
        const int end = tile.last ? p.dst_run_length : round_up(p.dst_run_step, p.seam_mask);
        const int position = min(round_up(begin, p.sector_mask), end);
        const int tail = (end - position) & p.sector_mask;
        Share share;
        share.offset = run.offset() + position;
        share.run_place = run.place();
        share.position = position;
        share.body = end - position - tail;
        share.head = position - begin;
        share.tail = tail;
        Share::listed(p, index) = share;
    }
}

// Stores N elements, `along` the body of a share. `kPlain` says that the destination has no swizzle
// and no border.
template <class Mover, bool kPlain, int N>
__device__ __forceinline__ void store(const TileParams& p, const Share& share, int along) {
    u32 places[N];
    Windows<Mover::kCount>::find(p, share.run_place, share.position + along, places);
    bool read[N];
    u32 column = div_rem(share.position + along, p.row).remainder;
    TW_EACH(i, N) {
        read[i] = kPlain || column - p.first_read < p.count_read;
        if (++column == p.row.value) column = 0;
    }
    const i64 offset = share.offset + along;
    Mover::move(p, places, read, kPlain ? offset : swizzled(offset, p.dst_swizzle));
}

template <class Mover, bool kPlain>
__device__ __forceinline__ void store_bodies(const TileParams& p) {
#pragma unroll 1
    for (u32 item = threadIdx.x; item < p.groups.value * p.group.value; item += kThreads) {
        const auto [turn, lane] = div_rem(item, p.group);
        const u32 group = div_rem(turn * p.group_stride, p.groups).remainder;
        const auto [lap, index] = div_rem(group, p.dst_runs.count);
        const Share share = Share::listed(p, index);
        const int along = (lap * p.group.value + lane) * Mover::kCount;
        if (along < share.body) store<Mover, kPlain, Mover::kCount>(p, share, along);
    }
}

// Stores heads and tails, an element a lane. The cache takes long over a write to part of a sector,
// so each of them takes one instruction.
template <class Mover, bool kPlain>
__device__ __forceinline__ void store_ends(const TileParams& p) {
    const u32 sector_bits = __popc(p.sector_mask), runs_at_once = kThreads >> sector_bits;
    const int lane = threadIdx.x & p.sector_mask;
#pragma unroll 1
    for (u32 index = threadIdx.x >> sector_bits; index < p.dst_runs.count.value;
         index += runs_at_once) {
        const Share share = Share::listed(p, index);
        // The head takes the last lanes, and the tail the first. Where they meet, it comes later.
        const int back = lane - p.sector_mask - 1;
        const bool apart = share.head + share.tail <= p.sector_mask + 1;
        const bool in_head = back + share.head >= 0, in_tail = lane < share.tail;
        if (in_head || (in_tail && apart)) {
            store<Mover, kPlain, 1>(p, share, in_head ? back : share.body + lane);
        }
        if (in_tail && !apart) store<Mover, kPlain, 1>(p, share, share.body + lane);
    }
}

template <class Mover, bool kPlain>
__device__ __forceinline__ void store_tile(const TileParams& p, const Tile& tile) {
    store_bodies<Mover, kPlain>(p);
    if (p.ragged_seams || (p.ragged_ends && (tile.first || tile.last))) {
        store_ends<Mover, kPlain>(p);
    }
}

// `Mover::move` stores the elements at some places side by side in the destination: one, or a
// chunk of `Mover::kCount`. For those that are not `read`, it stores padding.
template <class Mover>
__device__ __forceinline__ void move_tile(const TileParams& p) {
    // The last warp is the least likely to have runs to list.
    Tile& located = shared_at<Tile>(place_of(kSharedBytes - kLocationBytes));
    if (threadIdx.x == kThreads - 1) located = locate_tile(p);
#pragma unroll 1
    for (u32 index = threadIdx.x; index < p.src_runs.count.value; index += kThreads) {
        listed_run(p, index) = evaluate(p.src_runs, index);
    }
    __syncthreads();
    const Tile tile = located;
    const Run origin = Run::origin(p, tile, tile.src);
    const bool near_end =
        p.fold.rank ? follow_fold(p, tile, origin) : tile.src + p.src_reach > p.src_end;
    tw::allow_next_grid();
    tw::wait_for_previous_grid();
    if (p.fetches_lines && !near_end) {
        load_tile<true>(p, origin);
    } else {
        load_tile<false>(p, origin);
    }
    list_shares(p, tile);
    Windows<Mover::kCount>::fill(p, tile);
    tw::cp_async_wait<0>();
    __syncthreads();
    if (p.dst_swizzle.mask == 0 && p.count_read == p.row.value) {
        store_tile<Mover, true>(p, tile);
    } else {
        store_tile<Mover, false>(p, tile);
    }
}
