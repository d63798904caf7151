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

__device__ __forceinline__ i64 evaluate(const Numbering& numbering, u32 index) {
    i64 value = numbering.start + index * numbering.step;
#pragma unroll 1
    for (u32 d = 0; d < numbering.rank; ++d) {
        const Carry& carry = numbering.carries.data[d];
        value += div_rem(index, carry.every).quotient * carry.jump;
    }
    return value;
}

struct Tile {
    // In bytes, and in the destination's elements.
    i64 src, dst;
    // Whether the destination's runs start, and end, in this tile.
    bool first, last;
};

__device__ __forceinline__ Tile locate_tile(const TileParams& p) {
    Tile tile = {p.src_offset, p.dst_offset, true, true};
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
            tile.first = index == 0;
            tile.last = last;
        }
        rest = outer;
    }
    return tile;
}

// Where a run starts in global memory, and in shared memory.
struct Run {
    i64 packed;

    __device__ i64 offset() const { return packed >> 16; }
    __device__ u32 place() const { return packed & 0xFFFF; }

    static __device__ Run& in(u32 table, u32 index) {
        return shared_at<Run>(place_of(table) + index * sizeof(Run));
    }
};

__device__ __forceinline__ void list_runs(const Numbering& runs, u32 table, const Tile& tile,
                                          i64 offset) {
    const i64 first = (offset << 16) + place_of(tile.src & 15);
#pragma unroll 1
    for (u32 index = threadIdx.x; index < runs.count.value; index += kThreads) {
        Run::in(table, index) = {first + evaluate(runs, index)};
    }
}

// `kPlain` says that the source has no swizzle, and that the tile lies clear of its end.
template <bool kPlain>
__device__ __forceinline__ void load_tile(const TileParams& p) {
    const u32 items = p.src_runs.count.value * p.src_chunks.value;
#pragma unroll 1
    for (u32 item = threadIdx.x; item < items; item += kThreads) {
        const auto [index, chunk] = div_rem(item, p.src_chunks);
        const Run run = Run::in(p.src_table, index);
        const int along = chunk * 16 - (run.place() & 15);
        if (along >= p.src_run_bytes) continue;
        const u32 place = spread(p, run.place() + along);
        if constexpr (kPlain) {
            if (p.hint & 1)
                asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;" ::"r"(place),
                             "l"(p.src + run.offset() + along)
                             : "memory");
            else  // SWEEP
                if (p.hint & 2)
                    asm volatile("cp.async.cg.shared.global.L2::256B [%0], [%1], 16;" ::"r"(place),
                                 "l"(p.src + run.offset() + along)
                                 : "memory");
                else  // SWEEP
                    tw::cp_async<16>(place, p.src + run.offset() + along);
        } else {
            const i64 offset = swizzled(run.offset() + along, p.src_swizzle);
            const i64 left = p.src_end - offset;
            if (left > 0) tw::cp_async<16>(place, p.src + offset, min(left, 16ll));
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

    static __device__ void fill(const TileParams& p) {
#pragma unroll 1
        for (u32 position = threadIdx.x; position < p.period.value + kCount - 1;
             position += kThreads) {
            const u16 place = evaluate(p.places, position);
            TW_EACH(i, kWidth) {
                if (position >= i) shared_at<u16>(at(p, position - i) + i * sizeof(u16)) = place;
            }
        }
    }

    template <int N>
    static __device__ void find(const TileParams& p, Run run, u32 position, u32 (&places)[N]) {
        const auto [turns, phase] = div_rem(position, p.period);
        const u32 shift = run.place() + turns * p.period_step;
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

// The part of a destination run that a tile writes.
struct Share {
    Run run;
    int begin, end;

    // Tiles that overlap meet at a sector's edge, so that none writes part of a sector.
    __device__ Share(const TileParams& p, const Tile& tile, u32 index)
        : run(Run::in(p.dst_table, index)),
          begin(round_up(tile.last ? p.last_begin : 0, tile.first ? 0 : p.seam_mask)),
          end(round_up(tile.last ? p.dst_run_length : p.dst_run_step,
                       tile.last ? 0 : p.seam_mask)) {}

    __device__ int round_down(int position, int mask) const {
        return position - ((static_cast<u32>(run.offset()) + position) & mask);
    }

    __device__ int round_up(int position, int mask) const {
        return round_down(position + mask, mask);
    }
};

// Stores N elements of a run. `kPlain` says that the destination has no swizzle and no border.
template <class Mover, bool kPlain, int N>
__device__ __forceinline__ void store(const TileParams& p, Run run, u32 position) {
    u32 places[N];
    Windows<Mover::kCount>::find(p, run, position, places);
    bool read[N];
    u32 column = div_rem(position, p.row).remainder;
    TW_EACH(i, N) {
        read[i] = kPlain || column - p.first_read < p.count_read;
        if (++column == p.row.value) column = 0;
    }
    const i64 offset = run.offset() + position;
    Mover::move(p, places, read, kPlain ? offset : swizzled(offset, p.dst_swizzle));
}

template <class Mover, bool kPlain>
__device__ __forceinline__ void store_chunks(const TileParams& p, const Tile& tile) {
    constexpr int kCount = Mover::kCount;
#pragma unroll 1
    for (u32 item = threadIdx.x; item < p.store_items; item += kThreads) {
        const auto [group, lane] = div_rem(item, p.group);
        const auto [lap, index] = div_rem(group, p.dst_runs.count);
        const Share share(p, tile, index);
        const int position =
            share.round_down(share.begin, p.sector_mask) + (lap * p.group.value + lane) * kCount;
        if (position < share.begin || position + kCount > share.end) continue;
        store<Mover, kPlain, kCount>(p, share.run, position);
    }
}

// Stores, one element a lane, what lies before each run's first whole chunk and after its last.
template <class Mover, bool kPlain>
__device__ __forceinline__ void store_ends(const TileParams& p, const Tile& tile) {
    constexpr int kCount = Mover::kCount;
#pragma unroll 1
    for (u32 item = threadIdx.x; item < p.dst_runs.count.value * kCount; item += kThreads) {
        const Share share(p, tile, item / kCount);
        const int head_end = min(share.round_up(share.begin, kCount - 1), share.end);
        const int skipped = max(share.round_down(share.end, kCount - 1) - head_end, 0);
#pragma unroll 1
        for (int next = share.begin + item % kCount; next + skipped < share.end; next += kCount) {
            store<Mover, kPlain, 1>(p, share.run, next < head_end ? next : next + skipped);
        }
    }
}

template <class Mover, bool kPlain>
__device__ __forceinline__ void store_tile(const TileParams& p, const Tile& tile) {
    store_chunks<Mover, kPlain>(p, tile);
    const bool ragged = p.ragged_seams || (p.ragged_ends && (tile.first || tile.last));
    if (Mover::kCount > 1 && ragged) store_ends<Mover, kPlain>(p, tile);
}

// `Mover::move` stores the elements at some places side by side in the destination: one, or a
// chunk of `Mover::kCount`. For those that are not `read`, it stores padding.
template <class Mover>
__device__ __forceinline__ void move_tile(const TileParams& p) {
    const Tile tile = locate_tile(p);
    list_runs(p.src_runs, p.src_table, tile, tile.src);
    __syncthreads();
    if (!(p.hint & 8))  // SWEEP
        tw::allow_next_grid();
    tw::wait_for_previous_grid();
    if (p.src_swizzle.mask == 0 && tile.src + p.src_reach <= p.src_end) {
        load_tile<true>(p);
    } else {
        load_tile<false>(p);
    }
    list_runs(p.dst_runs, p.dst_table, tile, tile.dst);
    Windows<Mover::kCount>::fill(p);
    tw::cp_async_wait<0>();
    __syncthreads();
    if (p.dst_swizzle.mask == 0 && p.count_read == p.row.value) {
        store_tile<Mover, true>(p, tile);
    } else {
        store_tile<Mover, false>(p, tile);
    }
}
