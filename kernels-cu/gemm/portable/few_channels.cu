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
constexpr unsigned kLaneFilters = kSetFilters / 4;
constexpr unsigned kSetStepBytes = kSetFilters * 16 * sizeof(Input);

struct Slot {
    bool used;
    unsigned patch;  // Bytes from the window's first pixel.
    long long filter;
};

__device__ __forceinline__ Slot slot_at(const FewChannelsParams& p, unsigned k) {
    // A lane that gathers four elements at once has them as depth 2t, 2t + 1, 2t + 8 and 2t + 9.
    if (p.gathered == 4) k = (k & ~14u) + k / 2 % 4 * 4 + k / 8 % 2 * 2;
    const auto [run, in_run] = p.run_slots.div_rem(k);
    const auto [tap_y, first_tap_x] = p.runs_in_row.div_rem(run);
    if (tap_y >= p.y.taps) return {};
    const unsigned start = p.shift + first_tap_x * p.x.dilation * p.channels.divisor;
    const unsigned element = in_run - (start & (p.gathered - 1));
    const auto [tap_x, channel] = p.channels.div_rem(element);
    return {element < p.run_len, tap_y * p.y.dilation * p.pitch.divisor + 2 * (start + element),
            tap_y * p.y.b + (first_tap_x + tap_x) * p.x.b + channel * p.channel_b};
}

// For one step and one lane of four: where its two registers' elements lie, and which are used.
struct alignas(16) Gather {
    unsigned offsets[2], masks[2];
};

__device__ __forceinline__ void prepare_gathers(const FewChannelsParams& p) {
    for (unsigned i = threadIdx.x; i < 4 * p.steps; i += kThreads) {
        Gather gather;
#pragma unroll
        for (unsigned half = 0; half < 2; ++half) {
            const unsigned k = i / 4 * 16 + 8 * half + i % 4 * 2;
            const Slot low = slot_at(p, k), high = slot_at(p, k + 1);
            gather.offsets[half] = p.gathered > 1 ? low.patch : low.patch | high.patch << 16;
            gather.masks[half] = (low.used ? 0xffff : 0) | (high.used ? 0xffff0000 : 0);
        }
        shared_at<Gather>(tw::shared_base() + p.gathers + i * sizeof(Gather)) = gather;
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
        const unsigned char* const from = p.b + slot.filter + first * p.filter_b;
        // A warp covers two steps. They take each two filters in opposite order, and so other
        // banks.
        const unsigned odd = k / 16 % 2;
        Fetch<2> fetches[kSetFilters];
#pragma unroll
        for (unsigned n = 0; n < kSetFilters; ++n) {
            const unsigned column = n / 8 * 2 + (n % 2 ^ odd), fragment = n / 2 % 4;
            fetches[n].start(to + fragment / 2 * 512 + column * 64 + fragment % 2 * 8,
                             from + (n ^ odd) * p.filter_b,
                             slot.used && first + (n ^ odd) < filters);
        }
#pragma unroll
        for (unsigned n = 0; n < kSetFilters; ++n) fetches[n].land();
    }
    if constexpr (kColumnVectors > 0) {
        // In a set, the pairs that four lanes read together are neighbours.
        for (unsigned i = threadIdx.x; i < p.sets * kSetFilters; i += kThreads) {
            const unsigned n = (i & ~30u) + i / 2 % 4 * kLaneFilters + i / 8 % 4 * 2;
            const Side side = side_at(p.to.hook, true, min(first_filter + n, filters - 1));
            shared_at<float2>(tw::shared_base() + p.vectors + 8 * i) = {side.vectors[0],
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

// Where a tile's patch lies in the input. Its first row and element may be in the padding.
struct Source {
    long long image;
    unsigned top, left;
    // Contiguous rows keep their alignment, so the patch starts this many bytes into its buffer.
    unsigned phase;
};

__device__ __forceinline__ Source source_of(const FewChannelsParams& p, Corner corner) {
    Source source{corner.image * p.image_a, corner.y * p.y.step - p.y.before,
                  (corner.x * p.x.step - p.x.before) * p.channels.divisor};
    const unsigned address =
        reinterpret_cast<size_t>(p.a) + source.image + source.top * p.y.a + 2 * source.left;
    source.phase = p.contiguous ? address % 16 : 0;
    return source;
}

// A chunk that holds any of a row is copied whole, with whatever lies beside the row.
__device__ __forceinline__ void load_chunks(const FewChannelsParams& p, const Source& source,
                                            unsigned patch) {
    const unsigned row_bytes = 2 * p.x.len * p.channels.divisor;
#pragma unroll 1
    for (unsigned at = 16 * threadIdx.x; at < p.patch_bytes; at += 16 * kThreads) {
        const auto [row, last_byte] = p.pitch.div_rem(at + 15 - source.phase);
        const unsigned y = source.top + row;
        const int byte = 2 * source.left + last_byte - 15;
        const bool inside = y < p.y.len && byte + 15u < row_bytes + 15;
        const long long offset = source.image + y * p.y.a + byte;
        if (inside && (offset < p.a_start || offset > p.a_end - 16)) {
            copy_part<16>(patch + at, p.a + offset, p.a + p.a_start, p.a + p.a_end);
        } else {
            Fetch<16>().start(patch + at, p.a + offset, inside);
        }
    }
}

// Puts the padding's zeros in place of what `load_chunks` brought from beside the rows.
__device__ __forceinline__ void clear_edges(const FewChannelsParams& p, const Source& source,
                                            unsigned patch) {
    const unsigned first_row = tw::warp_index() * p.pitch.divisor;
#pragma unroll 1
    for (unsigned side = 0; side < 2; ++side) {
        const unsigned first = side == 0 ? -8u : p.x.len * p.channels.divisor;
        const unsigned byte = 2 * (first + tw::lane_index() - source.left);
        if (tw::lane_index() >= 8 || byte >= p.patch_row_bytes) continue;
        constexpr unsigned kWarps = kThreads / 32;
        for (unsigned at = first_row; at < p.patch_bytes; at += kWarps * p.pitch.divisor)
            store_narrow<2>(patch + source.phase + at + byte, 0);
    }
}

__device__ __forceinline__ void load_elements(const FewChannelsParams& p, const Source& source,
                                              unsigned patch) {
    constexpr unsigned kAtOnce = 16, kStep = 2 * kThreads;
    for (unsigned first = 2 * threadIdx.x; first < p.patch_bytes; first += kAtOnce * kStep) {
        Fetch<2> fetches[kAtOnce];
#pragma unroll
        for (unsigned i = 0; i < kAtOnce; ++i) {
            const unsigned at = first + i * kStep;
            const auto [row, byte] = p.pitch.div_rem(at);
            const auto [x, channel] = p.channels.div_rem(source.left + byte / 2);
            const unsigned y = source.top + row;
            fetches[i].start(patch + at,
                             p.a + source.image + y * p.y.a + x * p.x.a + channel * p.channel_a,
                             at < p.patch_bytes && y < p.y.len && x < p.x.len);
        }
#pragma unroll
        for (unsigned i = 0; i < kAtOnce; ++i) {
            if (first + i * kStep < p.patch_bytes) fetches[i].land();
        }
    }
}

__device__ __forceinline__ void load_patch(const FewChannelsParams& p, unsigned tile,
                                           unsigned patch) {
    const Source source = source_of(p, corner_of(p, tile));
    p.contiguous ? load_chunks(p, source, patch) : load_elements(p, source, patch);
    tw::cp_async_commit();
}

// The first pixel of a segment, as (x, y) within the tile. A tile's width is a power of two, so
// the moves to a part's first segment and from there to another one add up.
__device__ __forceinline__ uint2 pixel_of(const FewChannelsParams& p, unsigned segment) {
    return {8 * segment & (p.x.tile - 1), segment >> p.log_row_segments};
}

// By set, pair of segments, fragment of filters, and value.
using WarpSums = float[2][kSegments / 2][4][4];

// One pixel's two registers of a fragment.
template <unsigned kGathered>
__device__ __forceinline__ uint2 gather_words(unsigned window, const Gather& gather,
                                              unsigned further) {
    if constexpr (kGathered == 4) return shared_at<uint2>(window + gather.offsets[0] + further);
    const auto word = [&](unsigned offsets) {
        if constexpr (kGathered == 2) return shared_at<unsigned>(window + offsets + further);
        return __byte_perm(shared_at<unsigned short>(window + (offsets & 0xffff) + further),
                           shared_at<unsigned short>(window + (offsets >> 16) + further), 0x5410);
    };
    return {word(gather.offsets[0]), word(gather.offsets[1])};
}

template <unsigned kGathered, int kSets>
__device__ __forceinline__ void multiply_as(const FewChannelsParams& p, unsigned window,
                                            unsigned set, WarpSums& sums) {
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
        for (unsigned n = 0; n < kSegments; ++n) {
            const uint2 words = gather_words<kGathered>(window, gather, p.segment_windows.data[n]);
            a[n / 2][n % 2] = words.x & gather.masks[0];
            a[n / 2][n % 2 + 2] = words.y & gather.masks[1];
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

template <int kSets>
__device__ __forceinline__ void multiply(const FewChannelsParams& p, unsigned window, unsigned set,
                                         WarpSums& sums) {
    if (p.gathered == 4) return multiply_as<4, kSets>(p, window, set, sums);
    if (p.gathered == 2) return multiply_as<2, kSets>(p, window, set, sums);
    multiply_as<1, kSets>(p, window, set, sums);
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
        const unsigned vectors = (set + half) * kSetFilters + threadIdx.x % 4 * 2;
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
                                 : "r"(tw::shared_base() + p.vectors + 8 * (vectors + 4 * i)));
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
        set + 1 < p.sets ? multiply<2>(p, window, set, sums) : multiply<1>(p, window, set, sums);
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
        const Corner corner = corner_of(p, tile);
        const Source source = source_of(p, corner);
        const unsigned patch = tw::shared_base() + p.patches.data[turn % 2];
        if (p.has_ragged_edges) {
            clear_edges(p, source, patch);
            __syncthreads();
        }
        convolve_tile(p, corner, patch + source.phase - 2 * p.shift, first_filter);
    }
}
