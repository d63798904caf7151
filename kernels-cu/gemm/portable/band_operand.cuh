// An operand of bands.cu: a block's part of it, a slice of the depth at a time.
//
// Its lines are its rows or its columns, whichever are contiguous. Each is copied in the aligned
// chunks that hold it, so in shared memory it starts as far into a chunk as it does in global
// memory. What else those chunks hold is masked, or only reaches sums that are not stored.
#pragma once

#include <tilewright/matrix_copy.cuh>
#include <tilewright/warp.cuh>

#include "lines.cuh"

// `kIsReadOnce` lets it give way in the L2 cache.
template <bool kIsReadOnce>
class Slices {
public:
    // The part is number `tile` of the matrix that starts `offset` bytes into the operand.
    __device__ __forceinline__ Slices(const BandOperand& operand, long long offset, unsigned tile)
        : operand(operand),
          first(tile * operand.tile),
          extent(min(operand.size - first, operand.tile)) {
        offset += first * operand.mn_stride;
        is_inner = operand.first_inner <= offset && offset <= operand.last_inner;
        const unsigned char* const corner = operand.data + offset;
        shift = reinterpret_cast<size_t>(corner) & operand.kept_bits;
        const auto [line, chunk] = operand.chunks.div_rem(threadIdx.x);
        from = corner + (line * operand.line_stride + 16 * chunk);
        to = operand.offset + swizzled_as(operand, shift + line * operand.pitch + 16 * chunk);
        first_element = 8 * chunk - (operand.aligned ? 0 : 7);
        lines = (operand.mn_major ? kSliceDepth : extent) - line;
        if (line >= operand.lines_at_once || (operand.mn_major && first_element >= extent))
            lines = 0;
        keep(to), keep(lines);
    }

    // Starts to copy the next slice, which has this depth.
    __device__ __forceinline__ void start_copies(unsigned stage, int depth) {
        const int step = operand.lines_at_once;
        int left = lines;
        if (depth < kSliceDepth)
            left = operand.mn_major ? left + depth - kSliceDepth : first_element < depth ? left : 0;
        const unsigned char* source = from;
        unsigned place = stage + to;
        from += operand.slice_stride;
        if (!is_inner) {
#pragma unroll 1
            for (; left > 0; left -= step, source += operand.source_step, place += operand.step)
                copy_at_edge(place & ~15, chunk_of(source));
            return;
        }
#pragma unroll 1
        for (; left > 0; left -= 4 * step) {
#pragma unroll
            for (unsigned i = 0; i < 4; ++i) {
                const unsigned own = place + i * operand.step & ~15;
                const auto* const chunk = chunk_of(source + size_t{i} * operand.source_step);
                if (static_cast<int>(i) * step < left)
                    kIsReadOnce ? tw::cp_async_once(own, chunk) : tw::cp_async<16>(own, chunk);
            }
            source += size_t{4} * operand.source_step;
            place += 4 * operand.step;
        }
    }

    const BandOperand& operand;
    // Of its rows or columns.
    const int first, extent;
    // How far into its room the first line starts.
    unsigned shift;

private:
    static __device__ __forceinline__ const unsigned char* chunk_of(const unsigned char* byte) {
        return reinterpret_cast<const unsigned char*>(reinterpret_cast<size_t>(byte) & ~size_t{15});
    }

    __device__ __forceinline__ void copy_at_edge(unsigned place, const unsigned char* chunk) const {
        const unsigned char *const lowest = operand.data + operand.start, *const end =
                                                                              operand.data +
                                                                              operand.end;
        if (lowest <= chunk && chunk <= end - 16) return tw::cp_async<16>(place, chunk);
        // Unlike in `copy_part`, all loads are in flight together: a tiny product waits for them.
        unsigned words[4] = {};
#pragma unroll
        for (unsigned i = 0; i < 8; ++i) {
            const unsigned char* const own = chunk + 2 * i;
            if (lowest <= own && own < end)
                words[i / 2] |= __ldca(reinterpret_cast<const unsigned short*>(own)) << i % 2 * 16;
        }
        shared_at<uint4>(place) = {words[0], words[1], words[2], words[3]};
    }

    // Whether all of its chunks lie between the operand's lowest element and its highest.
    bool is_inner;
    // A thread copies the same chunk of every so-manieth of `lines` lines. That chunk holds no
    // element of its line before `first_element`.
    const unsigned char* from;
    unsigned to;
    int lines, first_element;
};

// Reads a warp's fragments: by `ldmatrix` if the lines are aligned, and else element by element.
template <bool kIsLeft, int kCount>
class BandReader {
public:
    using Fragments = unsigned[kCount][4];

    // The warp is number `warp` of those that share the block's part.
    template <class Slices>
    __device__ __forceinline__ BandReader(const Slices& slices, unsigned warp)
        : operand(slices.operand),
          first(slices.first + 16 * kCount * warp),
          extent(min(slices.first + slices.extent - first, 16 * kCount)) {
        const unsigned lane = tw::lane_index();
        const auto [mn_half, k_half] = quarter_of<kIsLeft>(lane);
        const unsigned mn = 16 * kCount * warp + (operand.aligned ? 8 * mn_half : lane / 4);
        const unsigned k = operand.aligned ? 8 * k_half : lane % 4 * 2;
        const unsigned line = (operand.mn_major ? k : mn) + (operand.aligned ? lane % 8 : 0);
        start = slices.shift + line * operand.pitch + 2 * (operand.mn_major ? mn : k);
        keep(start), keep(extent);
    }

    // Calls `take(i, fragments)` for each of `kSteps` steps, from the depth `k` of a slice on.
    template <int kSteps, class Take>
    __device__ __forceinline__ void read(unsigned stage, unsigned k, Take take) const {
        stage += operand.offset;
        if (operand.aligned) {
            operand.mn_major ? load<kSteps, true>(stage, k, take)
                             : load<kSteps, false>(stage, k, take);
        } else {
            operand.mn_major ? gather<kSteps>(stage, k, 2, operand.pitch, take)
                             : gather<kSteps>(stage, k, operand.pitch, 2, take);
        }
    }

    const BandOperand& operand;
    // Of the warp's rows or columns. It has none if `extent` is not positive.
    const int first;
    int extent;

private:
    // Lines that are 16 apart agree in their swizzle.
    template <int kSteps, bool kMnMajor, class Take>
    __device__ __forceinline__ void load(unsigned stage, unsigned first_k, Take take) const {
#pragma unroll
        for (int step = 0; step < kSteps; ++step) {
            Fragments fragments;
#pragma unroll
            for (int i = 0; i < kCount; ++i) {
                const unsigned mn = 16 * i, k = first_k + 16 * step;
                const unsigned lines = kMnMajor ? k * operand.pitch : mn * 2 * kSliceDepth;
                const unsigned chunk = swizzled_as(operand, start + 2 * (kMnMajor ? mn : k));
                tw::ldmatrix<kMnMajor>(fragments[i], stage + lines + chunk);
            }
            take(step, fragments);
        }
    }

    template <int kSteps, class Take>
    __device__ __forceinline__ void gather(unsigned stage, unsigned first_k, unsigned mn_pitch,
                                           unsigned k_pitch, Take take) const {
        const unsigned corner = start + stage + first_k * k_pitch;
#pragma unroll
        for (int step = 0; step < kSteps; ++step) {
            Fragments fragments;
#pragma unroll
            for (int n = 0; n < 4 * kCount; ++n) {
                const auto element = [&](unsigned e) {
                    return shared_at<unsigned short>(corner + n / 2 * 8 * mn_pitch +
                                                     (16 * step + n % 2 * 8 + e) * k_pitch);
                };
                fragments[n / 4][word_of<kIsLeft>(n / 2 % 2, n % 2)] =
                    __byte_perm(element(0), element(1), 0x5410);
            }
            take(step, fragments);
        }
    }

    unsigned start;
};
