// An operand of small_batch.cu, on its way to shared memory.
//
// Its lines are its rows or its columns, whichever are contiguous. In shared memory the lines of
// all of a turn's matrices follow each other. For `ldmatrix`, each is in whole chunks of 16 bytes.
#pragma once

#include "lines.cuh"

// Lines that all start on a chunk are copied to their place, in the two buffers by turns. Others
// arrive as they lie. A kernel that gathers reads them like that. In any other they arrive in the
// second buffer, and `align` then moves them to the first.
class Lines {
public:
    __device__ __forceinline__ Lines(const SmallOperand& operand, long long offset,
                                     unsigned matrices)
        : operand(operand), data(operand.data + offset), count(matrices * operand.lines.divisor) {}

    __device__ __forceinline__ void prefetch() const {
        if (operand.gapless) prefetch_once(data, count * operand.line_bytes);
    }

    // `follows` promises that the operand's previous matrix is part of the view.
    __device__ __forceinline__ void start_copies(unsigned turn, bool follows) const {
        const unsigned to = placed(operand, turn);
        if (kGathers) {
            copy_as_they_lie(to, follows);
        } else if (operand.aligned && operand.gapless) {
#pragma unroll 2
            for (unsigned at = 16 * threadIdx.x; at < count * operand.pitch;
                 at += 16 * blockDim.x) {
                copy(swizzled_as(operand, to + at), data + at);
            }
        } else if (operand.aligned) {
            for_each_chunk(to, [&](unsigned line, unsigned byte, unsigned place) {
                fetch_start_of_piece<16>(place, source(line) + byte,
                                         min(operand.line_bytes - byte, 16u),
                                         operand.data + operand.end);
            });
        } else if (operand.gapless) {
            copy_as_they_lie(arrived(), follows);
        }
    }

    __device__ __forceinline__ void align() const {
        if (operand.aligned) return;
        if (operand.gapless) {
            const unsigned first = arrived() + shift();
            for_each_chunk(placed(operand, 0), [&](unsigned line, unsigned byte, unsigned place) {
                shared_at<uint4>(place) = shifted_chunk(first + line * operand.line_bytes + byte,
                                                        byte + 16 == operand.pitch);
            });
        } else {
            for_each_chunk(placed(operand, 0), [&](unsigned line, unsigned byte, unsigned place) {
                shared_at<uint4>(place) =
                    gathered_chunk(source(line) + byte, (operand.line_bytes - byte) / 2);
            });
        }
    }

    // Where the lines of a turn are read from.
    static __device__ __forceinline__ unsigned placed(const SmallOperand& operand, unsigned turn) {
        const bool is_second = (kGathers || operand.aligned) && turn % 2;
        return tw::shared_base() + (is_second ? operand.buffers.data[1] : operand.buffers.data[0]);
    }

    // How far into its buffer the first line lies, if it is copied as it lies.
    __device__ __forceinline__ unsigned shift() const {
        return reinterpret_cast<size_t>(data) % kCacheLine;
    }

private:
    __device__ __forceinline__ void copy(unsigned to, const unsigned char* from) const {
        operand.spares_cache ? tw::cp_async_once(to, from) : tw::cp_async<16>(to, from);
    }

    __device__ __forceinline__ unsigned arrived() const {
        return tw::shared_base() + operand.buffers.data[1];
    }

    __device__ __forceinline__ const unsigned char* source(unsigned line) const {
        const unsigned matrix = operand.lines.quotient(line);
        return data + static_cast<int>(line * operand.line_stride + matrix * operand.matrix_gap);
    }

    // Calls `visit(line, byte of the line, address in the buffer)` for this thread's chunks. They
    // are a multiple of 8 lines apart, so they agree in their swizzle and in their alignment.
    template <class Visit>
    __device__ __forceinline__ void for_each_chunk(unsigned buffer, Visit visit) const {
        const auto [first, byte] = operand.by_pitch.div_rem(16 * threadIdx.x);
        const unsigned step = 8 * operand.eights_at_once;
        if (first >= step) return;
        unsigned place = swizzled_as(operand, buffer + 16 * threadIdx.x);
#pragma unroll 1
        for (unsigned line = first; line < count; line += step, place += step * operand.pitch)
            visit(line, byte, place);
    }

    __device__ __forceinline__ void copy_as_they_lie(unsigned to, bool follows) const {
        const bool may_start_early = follows && operand.lines.divisor * operand.line_bytes >= 16;
        const unsigned char* const from = data - shift();
        const unsigned end = shift() + count * operand.line_bytes, step = 16 * blockDim.x;
        const unsigned first = (shift() + (may_start_early ? 0 : 15)) / 16 * 16;
        unsigned at = 16 * threadIdx.x + (16 * threadIdx.x < first ? step : 0);
#pragma unroll 1
        for (; at < end / 16 * 16; at += step) copy(to + at, from + at);
        // A ragged end is copied as a whole chunk, unless that would leave the operand. `copy_part`
        // would do, but after it nvcc keeps the gathers' bases out of uniform registers.
        const bool may_end_late = from + (end + 15) / 16 * 16 <= operand.data + operand.end;
        if (may_end_late && at < end) copy(to + at, from + at);
        const auto copy_elements = [&](unsigned start, unsigned stop) {
            const unsigned at = start + 2 * threadIdx.x;
            if (at >= stop) return;
            Fetch<2> fetch;
            fetch.start(to + at, from + at, true);
            fetch.land();
        };
        copy_elements(shift(), min(first, end));
        if (!may_end_late) copy_elements(max(first, end / 16 * 16), end);
    }

    // The 16 bytes from any even shared address. A line's last chunk ends in zeros.
    __device__ __forceinline__ uint4 shifted_chunk(unsigned address, bool is_last) const {
        const auto low = shared_at<uint4>(address & ~15u),
                   high = shared_at<uint4>((address & ~15u) + 16);
        unsigned words[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
        for (int i = 0; i < 6; ++i) words[i] = address & 8 ? words[i + 2] : words[i];
#pragma unroll
        for (int i = 0; i < 5; ++i) words[i] = address & 4 ? words[i + 1] : words[i];
#pragma unroll
        for (int i = 0; i < 4; ++i) {
            words[i] = __funnelshift_r(words[i], words[i + 1], 8 * address);
            if (is_last) words[i] &= operand.last_masks.data[i];
        }
        return {words[0], words[1], words[2], words[3]};
    }

    // Up to 8 elements from global memory, and then zeros.
    static __device__ __forceinline__ uint4 gathered_chunk(const unsigned char* from,
                                                           unsigned elements) {
        unsigned words[4] = {};
#pragma unroll
        for (unsigned i = 0; i < 8; ++i) {
            const unsigned element =
                i < elements ? __ldca(reinterpret_cast<const unsigned short*>(from) + i) : 0;
            words[i / 2] |= element << i % 2 * 16;
        }
        return {words[0], words[1], words[2], words[3]};
    }

    const SmallOperand& operand;
    const unsigned char* const data;
    const unsigned count;
};
