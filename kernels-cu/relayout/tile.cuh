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
    // Whether it has the first and the last run of its chains.
    bool first_run, last_run;

    // The part of each run that is this tile's, before it is rounded to sectors.
    __device__ int begin(const TileParams& p) const { return last ? p.last_begin : 0; }
    __device__ int end(const TileParams& p) const {
        return last ? p.dst_run_length : p.dst_run_step;
    }
};

static_assert(sizeof(Tile) <= kLocationBytes);

__device__ __forceinline__ Tile locate_tile(const TileParams& p) {
    Tile tile = {p.src_offset, p.dst_offset, 0, true, true, true, true};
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
        if (d == p.chain_axis) {
            tile.first_run = index == 0;
            tile.last_run = last;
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

__device__ __forceinline__ u32 run_entry(const TileParams& p, u32 index) {
    return place_of(p.run_table) + index * sizeof(Run);
}

__device__ __forceinline__ u64& listed_run(const TileParams& p, u32 index) {
    return shared_at<u64>(run_entry(p, index));
}

// Lists the runs where a fold has them, and tells whether one is near the source's end.
__device__ __forceinline__ bool follow_fold(const TileParams& p, const Tile& tile, Run origin) {
    bool near_end = false;
#pragma unroll 1
    for (u32 index = threadIdx.x; index < p.src_runs.count.value; index += kThreads) {
        const u64 jump = jumps(p.fold, tile.position + div_rem(index, p.row).remainder);
        const u64 run = evaluate(p.src_runs, index) + (jump << 16) + (jump & 15);
        listed_run(p, index) = run;
        near_end |= (origin + run).offset() + p.src_reach > p.src_end;
    }
    return __syncthreads_or(near_end);
}

// Each thread takes the runs that it listed.
__device__ __forceinline__ void prefetch_tile(const TileParams& p, Run origin) {
#pragma unroll 1
    for (u32 index = threadIdx.x; index < p.src_runs.count.value; index += kThreads) {
        const i64 offset = (origin + listed_run(p, index)).offset();
        const u32 lead = offset & 15;
        prefetch(p.src + (offset - lead), (lead + p.src_run_bytes + 15) & ~15);
    }
}

// `kPlain` says that the source has no swizzle and few gaps, and that the tile is not at its end.
template <bool kPlain>
__device__ __forceinline__ void load_chunk(const TileParams& p, u32 place, i64 offset) {
    if constexpr (kPlain) {
        asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;" ::"r"(place),
                     "l"(p.src + offset));
    } else {
        offset = swizzled(offset, p.src_swizzle);
        if (offset + 16 <= p.src_end) return tw::cp_async<16>(place, p.src + offset);
        shared_at<uint4>(place) = load_cut_chunk(p.src + offset, max(p.src_end - offset, i64{0}));
    }
}

// Each thread keeps to one chunk of many runs, or to one run.
template <bool kPlain>
__device__ __forceinline__ void load_tile(const TileParams& p, Run origin) {
    const auto [first, lane] = div_rem(threadIdx.x, p.loaders.lanes);
    if (first >= p.loaders.at_once) return;
#pragma unroll 1
    for (u32 chunk = lane; chunk < p.src_chunks; chunk += p.loaders.lanes.value) {
        const Run start = origin + chunk * 16 * 0x10001ull;
        // A run reaches this chunk if it starts further than this into its first.
        const int lead = chunk * 16 - p.src_run_bytes;
#pragma unroll 1
        for (u32 entry = run_entry(p, first); entry < run_entry(p, p.src_runs.count.value);
             entry += p.loaders.at_once * sizeof(Run)) {
            const Run run = start + shared_at<u64>(entry);
            if (static_cast<int>(run.place() & 15) <= lead) continue;
            load_chunk<kPlain>(p, spread(p, run.place() & ~15), run.offset() & ~i64{15});
        }
    }
}

// The places of a run's elements repeat with a period, shifted. For each position in the period a
// window holds the places of the next elements, so that one load serves eight of a chunk.
template <int kCount>
struct Windows {
    static constexpr int kWidth = kCount < 8 ? kCount : 8;
    // A warp's last lanes only lend their places to the others.
    static constexpr int kFilled = kWidth == 1 ? 32 : 32 - kWidth;

    // Neighbouring lanes are `kCount` positions apart, and their windows adjacent.
    static __device__ u32 at(const TileParams& p, u32 position) {
        const u32 index = position % kCount * p.window_pitch + position / kCount;
        return place_of(p.window_table) + index * kWidth * sizeof(u16);
    }

    static __device__ void fill(const TileParams& p) {
        const u32 count = p.period.value + kWindowTeam * kCount - kWidth, lane = threadIdx.x % 32;
        // From the last warp, which is the least likely to have shares to list.
        const u32 warp = (kThreads - 1 - threadIdx.x) / 32;
#pragma unroll 1
        for (u32 first = warp * kFilled; first < count; first += kThreads / 32 * kFilled) {
            const u32 position = first + lane;
            // Along a fold, each position is one of the first runs of the source.
            const u16 place = p.fold.rank ? listed_run(p, min(position, p.row.value - 1))
                                          : evaluate(p.places, position);
            const bool listed = lane < kFilled && position < count;
            if constexpr (kWidth == 1) {
                if (listed) shared_at<u16>(at(p, position)) = place;
            } else {
                Pack<u32, kWidth / 2> window;
                const u32 pair = __byte_perm(place, __shfl_down_sync(~0u, place, 1), 0x5410);
                TW_EACH(i, kWidth / 2)
                window.words[i] = i ? __shfl_down_sync(~0u, pair, 2 * i) : pair;
                if (listed) shared_at<decltype(window)>(at(p, position)) = window;
            }
        }
    }

    // The places of N elements, two to a word. Evenly spaced ones need no table. A `flip` of
    // `kWidth` puts the second window first. The period is that of the position `lag` earlier.
    template <int N>
    static __device__ void find(const TileParams& p, u32 run_place, u32 position, u32 lag, u32 flip,
                                u32 (&pairs)[(N + 1) / 2]) {
        constexpr int kPairs = (kWidth + 1) / 2;
        if (p.evenly_spaced) {
            const u32 step = p.period_step;
            TW_EACH(i, (N + 1) / 2) {
                const u32 place = run_place + (position + (i / kPairs * kWidth ^ flip)) * step;
                pairs[i] =
                    N == 1 ? place : place * 0x10001 + (step << 16) + i % kPairs * (step * 0x20002);
            }
            return;
        }
        const u32 turns = div_rem(position - lag, p.period).quotient;
        const u32 phase = position - turns * p.period.value;
        const u32 shift = run_place + turns * p.period_step;
        if constexpr (N == 1) {
            pairs[0] = shift + shared_at<u16>(at(p, phase));
        } else {
            TW_EACH(w, N / kWidth) {
                const auto window =
                    shared_at<Pack<u32, kPairs>>(at(p, phase + (w * kWidth ^ flip)));
                TW_EACH(i, kPairs) {
                    pairs[w * kPairs + i] = __vadd2(window.words[i], __byte_perm(shift, 0, 0x1010));
                }
            }
        }
    }
};

// The body of the part of a destination run that a tile writes: its whole sectors.
struct alignas(16) Share {
    // Where the run starts in the destination and in shared memory, and where the body does in it.
    i64 offset;
    u16 run_place, position;
    int body;

    static __device__ u32 at(const TileParams& p, u32 index) {
        return place_of(p.share_table) + index * sizeof(Share);
    }

    // Each is one access of 16 bytes, as the proofs assume. The compiler would split a plain one.
    static __device__ Share listed(u32 entry) {
        u64 words[2];
        asm volatile("ld.shared.v2.u64 {%0, %1}, [%2];"
                     : "=l"(words[0]), "=l"(words[1])
                     : "r"(entry));
        Share share;
        memcpy(&share, words, sizeof share);
        return share;
    }

    __device__ void list(const TileParams& p, u32 index) const {
        u64 words[2];
        memcpy(words, this, sizeof words);
        asm volatile("st.shared.v2.u64 [%0], {%1, %2};" ::"r"(at(p, index)), "l"(words[0]),
                     "l"(words[1])
                     : "memory");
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
        const u32 link = div_rem(index, p.chain).remainder;
        const bool starts = tile.first && tile.first_run && link == 0;
        const bool ends = tile.last && tile.last_run && link == p.chain.value - 1;
        const int begin = round_up(tile.begin(p), starts ? 0 : p.seam_mask);
        const int end = round_up(tile.end(p), ends ? 0 : p.seam_mask);
        const int position = min(round_up(begin, p.sector_mask), end);
        Share share;
        share.offset = run.offset();
        share.run_place = run.place();
        share.position = position;
        share.body = (end - position) & ~p.sector_mask;
        share.list(p, index);
    }
}

// A bit for each element from this position on, which is set unless it is padding.
__device__ __forceinline__ u32 find_reads(const TileParams& p, u32 position) {
    // Counted from the last `first_read`.
    const u32 wrapped = div_rem(position, p.row).remainder - p.first_read;
    const u32 column = min(wrapped, wrapped + p.row.value);
    const u32 left = max(static_cast<int>(p.count_read - column), 0);
    return __funnelshift_lc(~0u, 0, left) | __funnelshift_lc(0, p.read_bits, p.row.value - column);
}

// Stores the chunk that lies `along` the body of a share. `kPlain` says that the destination has no
// swizzle and no border.
template <class Mover, bool kPlain>
__device__ __forceinline__ void store_chunk(const TileParams& p, const Share& share, int along,
                                            u32 lane) {
    constexpr int N = Mover::kCount;
    const u32 position = share.position + along;
    const u32 flip = kPlain && N == 16 ? threadIdx.x & p.flip : 0;
    u32 pairs[(N + 1) / 2], places[N];
    // A team's windows are adjacent even where a period ends, which bounds their bank conflicts.
    Windows<N>::template find<N>(p, share.run_place, position, lane % kWindowTeam * N, flip, pairs);
    // For bytes, a branch around an idle swizzle pays. The empty `asm` keeps it one.
    if (N < 16 || p.bank_mask) {
        TW_EACH(i, (N + 1) / 2) pairs[i] = spread(p, pairs[i]);
        if (N == 16) asm volatile("");
    }
    TW_EACH(i, N) places[i] = pairs[i / 2] >> i % 2 * 16 & 0xFFFF;
    const i64 offset = share.offset + position;
    Mover::move(p, places, kPlain ? ~0u : find_reads(p, position), flip,
                kPlain ? offset : swizzled(offset, p.dst_swizzle));
}

template <class Mover, bool kPlain>
__device__ __forceinline__ void store_bodies(const TileParams& p) {
    const auto [first, lane] = div_rem(threadIdx.x, p.storers.lanes);
    if (first >= p.storers.at_once) return;
    u32 group = div_rem(first * p.group_stride, p.groups).remainder;
#pragma unroll 1
    for (u32 turn = first; turn < p.groups.value; turn += p.storers.at_once) {
        const auto [lap, index] = div_rem(group, p.dst_runs.count);
        const Share share = Share::listed(Share::at(p, index));
        const int along = (lap * p.storers.lanes.value + lane) * Mover::kCount;
        if (along < share.body) store_chunk<Mover, kPlain>(p, share, along, lane);
        group += p.group_step;
        group = min(group, group - p.groups.value);
    }
}

// Stores what lies before the bodies, or else after them: less than a sector each. The cache takes
// long over a write to part of one, so each takes one instruction. A lane keeps to the same N
// positions of every run.
template <class Mover, bool kPlain, int N>
__device__ __forceinline__ void store_ends(const TileParams& p, const Tile& tile, bool heads) {
    if constexpr (N > 1) {
        if (p.end_units < N) return store_ends<Mover, kPlain, N / 2>(p, tile, heads);
    }
    const int position = (heads ? tile.begin(p) : tile.end(p) - p.sector_mask - 1) +
                         (threadIdx.x * N & p.sector_mask);
    if (position < 0) return;
    u32 from_run[N][1];
    TW_EACH(i, N) Windows<Mover::kCount>::template find<1>(p, 0, position + i, 0, 0, from_run[i]);
    const u32 reads = kPlain ? ~0u : find_reads(p, position), lane_bits = __popc(p.sector_mask / N);
    const u32 first = (threadIdx.x >> lane_bits) * p.chain.value + (heads ? 0 : p.chain.value - 1);
    const int body_mask = heads ? 0 : -1;
#pragma unroll 1
    for (u32 entry = Share::at(p, first); entry < Share::at(p, p.dst_runs.count.value);
         entry += (kThreads >> lane_bits) * p.chain.value * sizeof(Share)) {
        const Share share = Share::listed(entry);
        if ((position - share.position >= (share.body & body_mask)) == heads) continue;
        u32 places[N];
        TW_EACH(i, N) places[i] = spread(p, (share.run_place + from_run[i][0]) & 0xFFFF);
        const i64 offset = share.offset + static_cast<u32>(position);
        Mover::move(p, places, reads, false, kPlain ? offset : swizzled(offset, p.dst_swizzle));
    }
}

template <class Mover, bool kPlain>
__device__ __forceinline__ void store_tile(const TileParams& p, const Tile& tile) {
    store_bodies<Mover, kPlain>(p);
    if (p.ragged_seams || p.ragged_ends) {
#pragma unroll 1
        for (int heads = 1; heads >= 0; --heads) {
            const bool at_end = heads ? tile.first && tile.first_run : tile.last && tile.last_run;
            if (!p.ragged_seams && !at_end) continue;
            store_ends<Mover, kPlain, kPlain ? Mover::kEndCount : 1>(p, tile, heads);
        }
    }
}

// If the first blocks all loaded at once, they would all gather at once, with memory idle.
__device__ __forceinline__ void wait_for_turn(const TileParams& p) {
    if (blockIdx.x >= p.staggered_blocks) return;
    const u32 start = clock();
    while (static_cast<u32>(clock()) - start < blockIdx.x * p.stagger >> 8) __nanosleep(100);
}

// `Mover::move` stores the elements at some places side by side in the destination: up to
// `Mover::kEndCount` at a run's end, or a chunk of `Mover::kCount`. For those without a bit in
// `reads`, it stores padding. If `flipped`, the halves of the chunk come in the other order.
template <class Mover>
__device__ __forceinline__ void move_tile(const TileParams& p) {
    // The last warp is the least likely to have runs to list.
    Tile& located = shared_at<Tile>(place_of(p.location));
    if (threadIdx.x == kThreads - 1) located = locate_tile(p);
#pragma unroll 1
    for (u32 index = threadIdx.x; index < p.src_runs.count.value && !p.fold.rank;
         index += kThreads) {
        listed_run(p, index) = evaluate(p.src_runs, index);
    }
    __syncthreads();
    const Tile tile = located;
    const Run origin = Run::origin(p, tile, tile.src);
    const bool near_end =
        p.fold.rank ? follow_fold(p, tile, origin) : tile.src + p.src_reach > p.src_end;
    tw::allow_next_grid();
    if (blockIdx.x < p.early_blocks && !near_end) prefetch_tile(p, origin);
    tw::wait_for_previous_grid();
    wait_for_turn(p);
    if (p.fetches_lines && !near_end) {
        load_tile<true>(p, origin);
    } else {
        load_tile<false>(p, origin);
    }
    tw::cp_async_commit();
    list_shares(p, tile);
    if (!p.evenly_spaced) Windows<Mover::kCount>::fill(p);
    tw::cp_async_wait<0>();
    __syncthreads();
    if (p.dst_swizzle.mask == 0 && p.count_read == p.row.value) {
        store_tile<Mover, true>(p, tile);
    } else {
        store_tile<Mover, false>(p, tile);
    }
}
