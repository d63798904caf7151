// Convolution of 16-bit images with few channels, whose pixels are too short for vector copies.
//
// A block keeps its filters in shared memory, as fragments, and walks over tiles of output pixels.
// It copies each tile's patch of the input once, as it lies in memory, and gathers its fragments
// from there. A slot is one depth index of those fragments. Slots that are no part of the window
// are masked, so that a NaN beside the window stays out.

#include <tilewright/grid.cuh>
#include <tilewright/mma.cuh>
#include <tilewright/warp.cuh>

#include "fetch.cuh"
#include "hook.cuh"

// A warp computes 8 segments of 8 neighbouring pixels, for two sets of 32 filters. In a set, a lane
// has 8 consecutive filters, so it stores them as they are.
constexpr unsigned kSegments = 8, kSetFilters = 32, kLaneFilters = 8;
constexpr unsigned kSetStepBytes = kSetFilters * 16 * sizeof(Input);

struct Slot {
    bool used;
    unsigned patch;  // Bytes from the window's first pixel.
    long long filter;
};

__device__ __forceinline__ Slot slot_at(const FewChannelsParams& p, unsigned k) {
    const auto [run, in_run] = p.run_slots.div_rem(k);
    const auto [tap_y, first_tap_x] = p.runs_in_row.div_rem(run);
    if (tap_y >= p.y.taps) return {};
    const unsigned start = p.shift + first_tap_x * p.x.dilation * p.channels.divisor;
    const unsigned element = in_run - (p.paired ? start % 2 : 0);
    const auto [tap_x, channel] = p.channels.div_rem(element);
    return {element < p.run_len, tap_y * p.y.dilation * p.pitch + 2 * (start + element),
            tap_y * p.y.b + (first_tap_x + tap_x) * p.x.b + channel * p.channel_b};
}

// For one step and one lane of four: where its two registers' elements lie, and which are used.
struct alignas(16) Gather {
    unsigned offsets[2], masks[2];
};

__device__ __forceinline__ void prepare_gathers(const FewChannelsParams& p) {
    for (unsigned pair = threadIdx.x; pair < 8 * p.steps; pair += kThreads) {
        const Slot low = slot_at(p, 2 * pair), high = slot_at(p, 2 * pair + 1);
        auto& gather = shared_at<Gather>(tw::shared_base() + p.gathers +
                                         (pair / 8 * 4 + pair % 4) * sizeof(Gather));
        gather.offsets[pair / 4 % 2] = p.paired ? low.patch : low.patch | high.patch << 16;
        gather.masks[pair / 4 % 2] = (low.used ? 0xffff : 0) | (high.used ? 0xffff0000 : 0);
    }
}

__device__ __forceinline__ void load_filters(const FewChannelsParams& p, unsigned first_filter) {
    const unsigned filters = p.to.inner.size;
    for (unsigned i = threadIdx.x; i < p.sets * p.slots.divisor; i += kThreads) {
        const auto [set, k] = p.slots.div_rem(i);
        const Slot slot = slot_at(p, k);
        const unsigned first = first_filter + set * kSetFilters;
        const unsigned to = tw::shared_base() + (set * p.steps + k / 16) * kSetStepBytes +
                            k / 2 % 4 * 16 + k / 8 % 2 * 4 + k % 2 * 2;
        const unsigned char* from = p.b + slot.filter + first * p.filter_b;
        Fetch<2> fetches[kSetFilters];
#pragma unroll
        for (unsigned n = 0; n < kSetFilters; ++n, from += p.filter_b) {
            const unsigned column = n / 8 * 2 + n % 2, fragment = n / 2 % 4;
            fetches[n].start(to + fragment / 2 * 512 + column * 64 + fragment % 2 * 8, from,
                             slot.used && first + n < filters);
        }
#pragma unroll
        for (unsigned n = 0; n < kSetFilters; ++n) fetches[n].land();
    }
    if constexpr (kColumnVectors > 0) {
        for (unsigned n = threadIdx.x; n < p.sets * kSetFilters; n += kThreads) {
            const Side side = side_at(p.to.hook, true, min(first_filter + n, filters - 1));
            shared_at<float2>(tw::shared_base() + p.vectors + 8 * n) = {side.vectors[0],
                                                                        side.vectors[1]};
        }
    }
}

// The first output pixel of a tile.
struct Corner {
    unsigned image, y, x;
};

__device__ __forceinline__ Corner corner_of(const FewChannelsParams& p, unsigned tile) {
    const auto [rest, across] = p.x.tiles.div_rem(tile);
    const auto [image, down] = p.y.tiles.div_rem(rest);
    return {image, down * p.y.tile, across * p.x.tile};
}

template <int kWidth>
__device__ __forceinline__ void load_patch_in(const FewChannelsParams& p, Corner corner,
                                              unsigned patch) {
    constexpr unsigned kAtOnce = kWidth < 4 ? 16 : 1;
    const unsigned char* image = p.a + corner.image * p.image_a;
    const unsigned top = corner.y * p.y.step - p.y.before;
    const unsigned left = (corner.x * p.x.step - p.x.before) * p.channels.divisor - p.shift;
    const unsigned row_len = p.x.len * p.channels.divisor;
    for (unsigned first = threadIdx.x; first < p.pieces; first += kAtOnce * kThreads) {
        Fetch<kWidth> fetches[kAtOnce];
#pragma unroll
        for (unsigned i = 0; i < kAtOnce; ++i) {
            const unsigned piece = first + i * kThreads;
            const auto [row, in_row] = p.pieces_in_row.div_rem(piece);
            const unsigned y = top + row, element = left + in_row * (kWidth / 2);
            const bool inside = piece < p.pieces && y < p.y.len && element < row_len;
            long long offset = 2ll * element;
            if constexpr (kWidth < 4) {
                const auto [x, channel] = p.channels.div_rem(element);
                offset = x * p.x.a + channel * p.channel_a;
            }
            const unsigned to = patch + piece * kWidth, valid = 2 * (row_len - element);
            const unsigned char* const from = image + y * p.y.a + offset;
            if constexpr (kWidth >= 4) {
                if (inside && valid < kWidth) {
                    fetch_start_of_piece<kWidth>(to, from, valid, p.a + p.a_end);
                    continue;
                }
            }
            fetches[i].start(to, from, inside);
        }
#pragma unroll
        for (unsigned i = 0; i < kAtOnce; ++i) {
            if (first + i * kThreads < p.pieces) fetches[i].land();
        }
    }
}

__device__ __forceinline__ void load_patch(const FewChannelsParams& p, unsigned tile,
                                           unsigned patch) {
    const Corner corner = corner_of(p, tile);
    if (p.width == 16) {
        load_patch_in<16>(p, corner, patch);
    } else if (p.width == 4) {
        load_patch_in<4>(p, corner, patch);
    } else {
        load_patch_in<2>(p, corner, patch);
    }
    tw::cp_async_commit();
}

// The first pixel of a segment, as (x, y) within the tile. A tile's width is a power of two, so
// the moves to a part's first segment and from there to another one add up.
__device__ __forceinline__ uint2 pixel_of(const FewChannelsParams& p, unsigned segment) {
    return {8 * segment & (p.x.tile - 1), segment >> p.log_row_segments};
}

// By set, pair of segments, fragment of filters, and value.
using WarpSums = float[2][kSegments / 2][4][4];

template <bool kPaired, int kSets>
__device__ __forceinline__ void multiply(const FewChannelsParams& p, unsigned window, unsigned set,
                                         WarpSums& sums) {
    const unsigned set_bytes = p.steps * kSetStepBytes;
    unsigned step = 0;
#pragma unroll 1
    do {
        const unsigned filters =
            tw::shared_base() + set * set_bytes + step * kSetStepBytes + 16 * tw::lane_index();
        const unsigned gathers =
            tw::shared_base() + p.gathers + (4 * step + threadIdx.x % 4) * sizeof(Gather);
        const Gather gather = shared_at<Gather>(gathers);
        unsigned a[kSegments / 2][4];
#pragma unroll
        for (unsigned n = 0; n < 2 * kSegments; ++n) {
            const unsigned offsets = gather.offsets[n / 2 % 2],
                           further = p.segment_windows.data[n / 4 * 2 + n % 2];
            const unsigned word =
                kPaired
                    ? shared_at<unsigned>(window + offsets + further)
                    : __byte_perm(shared_at<unsigned short>(window + (offsets & 0xffff) + further),
                                  shared_at<unsigned short>(window + (offsets >> 16) + further),
                                  0x5410);
            a[n / 4][n % 4] = word & gather.masks[n / 2 % 2];
        }
#pragma unroll
        for (int n = 0; n < 2 * kSets; ++n) {
            const auto words = shared_at<uint4>(filters + n / 2 * set_bytes + n % 2 * 512);
            const unsigned b[2][2] = {{words.x, words.y}, {words.z, words.w}};
#pragma unroll
            for (unsigned i = 0; i < kSegments; ++i) {
                tw::mma_sync<Input>(sums[n / 2][i % 4][n % 2 * 2 + i / 4], a[i % 4], b[i / 4]);
            }
        }
    } while (++step < p.steps);
}

using Filters = Pack<Bits, kLaneFilters>;

// The loop stays rolled, to spare registers and code, so the values shift past a fixed index.
__device__ __forceinline__ void store_singly(unsigned char* to, long long stride, int count,
                                             Filters filters) {
#pragma unroll 1
    for (; count > 0; --count, to += stride) {
        *reinterpret_cast<Bits*>(to) = filters.values[0];
#pragma unroll
        for (unsigned i = 1; i < kLaneFilters; ++i) filters.values[i - 1] = filters.values[i];
    }
}

// `first` is this lane's first pixel. `kPacked` promises whole and aligned runs of filters,
// and an addend needs that.
template <bool kPacked, bool kReadsAddend>
__device__ __forceinline__ void write_sums(const FewChannelsParams& p, Corner first,
                                           unsigned first_filter, unsigned set,
                                           const WarpSums& sums) {
    const Destination& to = p.to;
    const auto row_of = [&](uint2 further) {
        return (first.image * p.y.outputs + first.y + further.y) * p.x.outputs + first.x +
               further.x;
    };
    // The four lanes of a pixel load the vectors of two segments each.
    Side own_rows[2];
#pragma unroll
    for (unsigned i = 0; i < 2; ++i) {
        own_rows[i] = side_at(to.hook, false,
                              min(row_of(pixel_of(p, threadIdx.x % 4 * 2 + i)), to.outer.size - 1));
    }
#pragma unroll
    for (unsigned half = 0; half < 2; ++half) {
        if (set + half >= p.sets) return;
        const unsigned in_block = (set + half) * kSetFilters + threadIdx.x % 4 * kLaneFilters;
        const unsigned filter = first_filter + in_block;
        const int count = min(static_cast<int>(to.inner.size - filter), int{kLaneFilters});

        const unsigned char* first_c =
            to.c + offset(p.c, first.image, first.y, first.x) + filter * p.filter_c;
        unsigned char* first_d =
            to.d + offset(p.d, first.image, first.y, first.x) + filter * p.filter_d;
#pragma unroll
        for (unsigned segment = 0; segment < kSegments; ++segment) {
            const uint2 further = pixel_of(p, segment);
            Side row{row_of(further)};
#pragma unroll
            for (int i = 0; i < int{kRowVectors}; ++i)
                row.vectors[i] = __shfl_sync(~0u, own_rows[segment % 2].vectors[i], segment / 2, 4);
            if (count <= 0 || first.y + further.y >= p.y.outputs ||
                first.x + further.x >= p.x.outputs)
                continue;
            Filters addend{};
            if constexpr (kReadsAddend)
                addend = *reinterpret_cast<const Filters*>(first_c +
                                                           offset(p.c, 0, further.y, further.x));
            float results[kLaneFilters];
#pragma unroll
            for (unsigned i = 0; i < kLaneFilters; i += 2) {
                // Read anew for each segment: there are no registers to keep them in.
                Side columns[2] = {{min(filter + i, to.inner.size - 1)},
                                   {min(filter + i + 1, to.inner.size - 1)}};
                if constexpr (kColumnVectors > 0) {
                    asm volatile("ld.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
                                 : "=f"(columns[0].vectors[0]), "=f"(columns[0].vectors[1]),
                                   "=f"(columns[1].vectors[0]), "=f"(columns[1].vectors[1])
                                 : "r"(tw::shared_base() + p.vectors + 8 * (in_block + i)));
                }
#pragma unroll
                for (unsigned e = 0; e < 2; ++e) {
                    results[i + e] = apply_hook(to.hook, 0, row, columns[e],
                                                sums[half][segment / 2][i / 2][segment % 2 * 2 + e],
                                                0, Format::widen(addend.values[i + e]));
                }
            }
            const Filters outputs = convert(results);
            unsigned char* d = first_d + p.segment_d.data[segment];
            if constexpr (kPacked) {
                *reinterpret_cast<Filters*>(d) = outputs;
            } else {
                store_singly(d, p.filter_d, count, outputs);
            }
        }
    }
}

__device__ __forceinline__ void convolve_tile(const FewChannelsParams& p, Corner corner,
                                              unsigned patch, unsigned first_filter) {
#pragma unroll 1
    for (unsigned job = tw::warp_index();; job += kThreads / 32) {
        const auto [set_pair, part] = p.parts.div_rem(job);
        const unsigned set = 2 * set_pair;
        if (set >= p.sets) return;
        uint2 pixel = pixel_of(p, kSegments * part);

        if (corner.y + pixel.y >= p.y.outputs || corner.x + pixel.x >= p.x.outputs) continue;
        pixel.x += tw::lane_index() / 4;
        const unsigned window = patch + pixel.y * p.y.window_bytes + pixel.x * p.x.window_bytes;
        WarpSums sums = {};
        if (set + 1 < p.sets) {
            p.paired ? multiply<true, 2>(p, window, set, sums)
                     : multiply<false, 2>(p, window, set, sums);
        } else {
            p.paired ? multiply<true, 1>(p, window, set, sums)
                     : multiply<false, 1>(p, window, set, sums);
        }
        const Corner first{corner.image, corner.y + pixel.y, corner.x + pixel.x};
        if (!p.to.packed) {
            write_sums<false, false>(p, first, first_filter, set, sums);
        } else if (kUsesMatrix && p.to.c != nullptr) {
            write_sums<true, true>(p, first, first_filter, set, sums);
        } else {
            write_sums<true, false>(p, first, first_filter, set, sums);
        }
    }
}

__device__ __forceinline__ void few_channels(const FewChannelsParams& p) {
    tw::allow_next_grid();
    const unsigned first_filter = blockIdx.y * p.sets * kSetFilters;
    prepare_gathers(p);
    tw::wait_for_previous_grid();
    load_patch(p, blockIdx.x, tw::shared_base() + p.patches.data[0]);
    load_filters(p, first_filter);
#pragma unroll 1
    for (unsigned turn = 0, tile = blockIdx.x; tile < p.tiles; ++turn, tile += gridDim.x) {
        const unsigned next = tile + gridDim.x;
        tw::cp_async_wait<0>();
        __syncthreads();
        if (next < p.tiles) load_patch(p, next, tw::shared_base() + p.patches.data[1 - turn % 2]);
        convolve_tile(p, corner_of(p, tile), tw::shared_base() + p.patches.data[turn % 2],
                      first_filter);
    }
}
