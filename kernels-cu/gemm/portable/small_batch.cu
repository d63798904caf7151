// Batches of small 16-bit matrices, at the speed of memory.
//
// A block brings a few whole products into shared memory, multiplies them there, and writes their
// outputs together. It has no pipeline: the other blocks of its multiprocessor hide its waits.
// `left` is the operand with D's outer index, and `right` the one with its inner index.

#include <tilewright/grid.cuh>
#include <tilewright/matrix_copy.cuh>
#include <tilewright/mma.cuh>
#include <tilewright/warp.cuh>

#include "fetch.cuh"
#include "hook.cuh"
#include "modes.cuh"

// Matrices of up to 8 by 8 are stacked: a warp multiplies several at once, on its tile's diagonal.
constexpr unsigned kStack = kStacked ? 2 * kFragments : 1;

// An operand's lines: its rows or its columns, whichever are contiguous, of all the block's
// matrices. Each is copied in the aligned 16-byte chunks that cover it, by the lanes of one warp.
class Lines {
public:
    __device__ __forceinline__ Lines(const SmallOperand& operand, long long offset,
                                     unsigned matrices)
        : operand(operand), data(operand.data + offset), count(matrices * operand.lines.divisor) {
        const auto [line, piece] = operand.chunks.div_rem(tw::lane_index());
        chunk = piece;
        warp_line = threadIdx.x / 32 * operand.lines_in_warp;
        lane_line = line < operand.lines_in_warp ? line : count;
        step = blockDim.x / 32 * operand.lines_in_warp;
    }

    __device__ __forceinline__ void start_copies() const {
        if (operand.aligned) {
            const unsigned valid = min(operand.line_bytes - 16 * chunk, 16u);
#pragma unroll 2
            for (unsigned line = warp_line + lane_line; line < count; line += step) {
                tw::cp_async<16>(place(line, chunk), source(line) + 16 * chunk, valid);
            }
            return;
        }
#pragma unroll 2
        for (unsigned line = warp_line + lane_line; line < count; line += step) {
            const unsigned char* from = source(line);
            const int first = 16 * chunk - shift(from);
            if (first < 0 && line < operand.guarded_lines) continue;
            const int valid = max(0, min(static_cast<int>(operand.line_bytes) - first, 16));
            tw::cp_async<16>(place(line, chunk), from + first, valid);
        }
    }

    // The first chunks that `start_copies` left out, since they begin outside the view.
    __device__ __forceinline__ void copy_guarded_chunks() const {
        for (unsigned line = threadIdx.x; line < min(operand.guarded_lines, count);
             line += blockDim.x) {
            const unsigned char* from = source(line);
            if (shift(from) == 0) continue;
            Fetch<2> fetches[8];
#pragma unroll
            for (int i = 0; i < 8; ++i) {
                const int at = 2 * i - shift(from);
                fetches[i].start(place(line, 0) + 2 * i, from + at,
                                 at >= 0 && at < operand.line_bytes);
            }
#pragma unroll
            for (int i = 0; i < 8; ++i) fetches[i].land();
        }
    }

    // Moves each line to the start of its place.
    __device__ __forceinline__ void align() const {
        if (operand.aligned) return;
        const bool has_next = chunk + 1 < operand.chunks.divisor;
        for (unsigned first = warp_line; first < count; first += step) {
            const unsigned line = first + lane_line;
            uint4 low{}, high{};
            if (line < count) low = shared_at<uint4>(place(line, chunk));
            if (line < count && has_next) high = shared_at<uint4>(place(line, chunk + 1));
            unsigned words[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
            const unsigned bytes = shift(source(line));
#pragma unroll
            for (int i = 0; i < 6; ++i) words[i] = bytes & 8 ? words[i + 2] : words[i];
#pragma unroll
            for (int i = 0; i < 5; ++i) words[i] = bytes & 4 ? words[i + 1] : words[i];
#pragma unroll
            for (int i = 0; i < 4; ++i)
                words[i] = __funnelshift_r(words[i], words[i + 1], 8 * bytes);
            __syncwarp();
            if (line < count) {
                shared_at<uint4>(place(line, chunk)) = {words[0], words[1], words[2], words[3]};
            }
        }
    }

private:
    static __device__ __forceinline__ int shift(const unsigned char* address) {
        return reinterpret_cast<size_t>(address) % 16;
    }

    __device__ __forceinline__ const unsigned char* source(unsigned line) const {
        const unsigned matrix = operand.lines.quotient(line);
        return data + static_cast<int>(line * operand.line_stride + matrix * operand.matrix_gap);
    }

    __device__ __forceinline__ unsigned place(unsigned line, unsigned chunk) const {
        return tw::shared_base() + operand.start + line * operand.pitch + 16 * chunk;
    }

    const SmallOperand& operand;
    const unsigned char* const data;
    const unsigned count;
    unsigned chunk, warp_line, lane_line, step;
};

// Reads the fragments of one warp tile, in any of the block's matrices.
template <bool kIsLeft>
class Fragments {
public:
    __device__ __forceinline__ Fragments(const SmallOperand& operand, unsigned first, unsigned size)
        : operand(operand) {
        const unsigned lane = tw::lane_index(), row = lane % 8;
        const unsigned mn_half = kIsLeft ? lane / 8 % 2 : lane / 16;
        const unsigned k_half = kIsLeft ? lane / 16 : lane / 8 % 2;
        k = 8 * k_half + (operand.mn_major ? row : 0);
#pragma unroll
        for (int i = 0; i < kFragments; ++i) {
            // Indices past the end repeat the last, as their sums are never stored.
            const unsigned eights = 2 * i + mn_half;
            const unsigned mn = min(kStacked ? row : first + 8 * eights + row, size - 1);
            starts[i] =
                tw::shared_base() + operand.start + (kStacked ? eights * operand.matrix_pitch : 0) +
                (operand.mn_major ? k * operand.pitch + mn / 8 * 16 : mn * operand.pitch + 2 * k);
        }
    }

    __device__ __forceinline__ void read(unsigned (&to)[kFragments][4], const SmallParams& p,
                                         unsigned matrix, unsigned depth) const {
        const unsigned further = matrix * operand.matrix_pitch + depth * operand.depth_pitch;
#pragma unroll
        for (int i = 0; i < kFragments; ++i) {
            const unsigned address =
                depth + k < p.depth ? starts[i] + further : tw::shared_base() + p.zeros;
            operand.mn_major ? tw::ldmatrix<true>(to[i], address) : tw::ldmatrix(to[i], address);
        }
    }

private:
    const SmallOperand& operand;
    unsigned k, starts[kFragments];
};

// The outputs wait at the start of shared memory, packed, and swizzled if that spreads them.
__device__ __forceinline__ unsigned staged(const SmallParams& p, unsigned byte) {
    return tw::shared_base() + (byte ^ (byte >> 3 & p.swizzle));
}

// The block's share of the batch.
struct Share {
    unsigned first, count;
    // Where its outputs start in shared memory: as far into 16 bytes as they start in D.
    unsigned shift;
    Place place;
};

using WarpSums = float[kFragments][2 * kFragments][4];

template <bool kPaired, bool kReadsAddend>
__device__ __forceinline__ void stage_outputs(const SmallParams& p, const Share& share,
                                              unsigned matrix, unsigned first_outer,
                                              unsigned first_inner, const WarpSums& sums) {
    const Destination& to = p.to;
    const unsigned outer = first_outer + tw::lane_index() / 4,
                   inner = first_inner + threadIdx.x % 4 * 2;
    const unsigned line_bytes = p.line_bytes.divisor;
    const unsigned start =
        share.shift + (matrix * to.outer.size + outer) * line_bytes + inner * sizeof(Bits);
    const unsigned next_bytes = (kStacked ? to.outer.size : 8) * line_bytes;
#pragma unroll
    for (int i = 0; i < 2 * kFragments; ++i) {
        const unsigned own_matrix = kStacked ? matrix + i : matrix, down = kStacked ? 0 : 8 * i;
        if (i > 0 && (kStacked ? own_matrix >= share.count : first_outer + down >= to.outer.size))
            break;
        const bool has_line = outer + down < to.outer.size;
        const Side line = side_at(to.hook, to.transposed, min(outer + down, to.outer.size - 1));
#pragma unroll
        for (int j = 0; j < (kStacked ? 1 : 2 * kFragments); ++j) {
            const bool has_first = has_line && inner + 8 * j < to.inner.size;
            const bool has_second = has_line && inner + 8 * j + 1 < to.inner.size;
            float results[2];
#pragma unroll
            for (int e = 0; e < 2; ++e) {
                const unsigned index = min(inner + 8 * j + e, to.inner.size - 1);
                float addend = 0;
                if constexpr (kReadsAddend) {
                    const long long at = share.place.c + offset(p.c, own_matrix, line.index, index);
                    addend = Format::widen(*reinterpret_cast<const Bits*>(to.c + at));
                }
                results[e] = apply_hook(to, share.first + own_matrix, line,
                                        side_at(to.hook, !to.transposed, index),
                                        sums[i / 2][kStacked ? i : j][i % 2 * 2 + e], 0, addend);
            }
            const auto pair = convert(results);
            const unsigned byte = start + i * next_bytes + 8 * j * sizeof(Bits);
            if constexpr (kPaired) {
                if (has_first) shared_at<Pack<Bits, 2>>(staged(p, byte)) = pair;
            } else {
                if (has_first) shared_at<Bits>(staged(p, byte)) = pair.values[0];
                if (has_second) shared_at<Bits>(staged(p, byte + sizeof(Bits))) = pair.values[1];
            }
        }
    }
}

// The warps form teams. A team takes every so-manieth matrix, and its warps share that one's tiles.
template <bool kPaired, bool kReadsAddend>
__device__ __forceinline__ void multiply(const SmallParams& p, const Share& share) {
    const unsigned warp = tw::warp_index(), team_warps = 1 << p.log_team_warps;
    const unsigned teams = blockDim.x / 32 >> p.log_team_warps;
#pragma unroll 1
    for (unsigned tile = warp & (team_warps - 1); tile < p.tiles; tile += team_warps) {
        const auto [down, across] =
            kStacked || kFragments == 1 ? tw::DivRem<unsigned>{} : p.tiles_across.div_rem(tile);
        const unsigned outer = 16 * kFragments * down, inner = 16 * kFragments * across;
        const Fragments<true> left(p.left, outer, p.to.outer.size);
        const Fragments<false> right(p.right, inner, p.to.inner.size);
#pragma unroll 1
        for (unsigned matrix = kStack * (warp >> p.log_team_warps); matrix < share.count;
             matrix += kStack * teams) {
            WarpSums sums = {};
            unsigned depth = 0;
#pragma unroll 1
            do {
                unsigned a[kFragments][4], b[kFragments][4];
                left.read(a, p, matrix, depth);
                right.read(b, p, matrix, depth);
#pragma unroll
                for (int n = 0; n < 2 * kFragments * kFragments; ++n) {
                    const int i = n % kFragments, j = n / kFragments;
                    const unsigned half[2] = {b[j / 2][j % 2 * 2], b[j / 2][j % 2 * 2 + 1]};
                    if (!kStacked || j / 2 == i) tw::mma_sync<Input>(sums[i][j], a[i], half);
                }
            } while ((depth += 16) < p.depth);
            stage_outputs<kPaired, kReadsAddend>(p, share, matrix, outer, inner, sums);
        }
    }
}

// Writes outputs that follow each other in D without a gap.
__device__ __forceinline__ void write_gapless(const SmallParams& p, const Share& share,
                                              unsigned bytes) {
    unsigned char* const d = p.to.d + share.place.d - share.shift;
    const unsigned end = share.shift + bytes;
    const unsigned whole_start = (share.shift + 15) / 16 * 16, whole_end = end / 16 * 16;
#pragma unroll 2
    for (unsigned at = whole_start + 16 * threadIdx.x; at < whole_end; at += 16 * blockDim.x) {
        *reinterpret_cast<uint4*>(d + at) = shared_at<uint4>(staged(p, at));
    }
    const unsigned byte = threadIdx.x * sizeof(Bits), at = byte < 16 ? byte : whole_end + byte - 16;
    const bool is_ragged = byte < 16 ? at < whole_start : at >= whole_start;
    if (is_ragged && share.shift <= at && at < end) {
        *reinterpret_cast<Bits*>(d + at) = shared_at<Bits>(staged(p, at));
    }
}

template <class Piece>
__device__ __forceinline__ void write_strided(const SmallParams& p, const Share& share,
                                              unsigned bytes) {
#pragma unroll 2
    for (unsigned at = sizeof(Piece) * threadIdx.x; at < bytes; at += sizeof(Piece) * blockDim.x) {
        const auto [line, byte] = p.line_bytes.div_rem(at);
        const auto [matrix, outer] = p.lines.div_rem(line);
        *reinterpret_cast<Piece*>(p.to.d + share.place.d +
                                  offset(p.d, matrix, outer, byte / sizeof(Bits))) =
            shared_at<Piece>(staged(p, at));
    }
}

__device__ __forceinline__ void small_batch(const SmallParams& p) {
    tw::allow_next_grid();
    // A block stays within the batch's innermost mode.
    const auto [rest, part] = p.blocks_in_mode.div_rem(blockIdx.x);
    Share share;
    share.first = rest * p.mode_len + part * p.matrices;
    share.count = min(p.matrices, p.mode_len - part * p.matrices);
    share.place = locate(p.table, p.to.batch, share.first);
    share.shift = p.gapless ? reinterpret_cast<size_t>(p.to.d + share.place.d) % 16 : 0;

    const Lines left(p.left, p.to.transposed ? share.place.b : share.place.a, share.count);
    const Lines right(p.right, p.to.transposed ? share.place.a : share.place.b, share.count);
    if (threadIdx.x == 0) shared_at<uint4>(tw::shared_base() + p.zeros) = {};
    tw::wait_for_previous_grid();
    left.start_copies();
    right.start_copies();
    tw::cp_async_commit();
    const bool is_aligned = p.left.aligned && p.right.aligned;
    if (!is_aligned) {
        left.copy_guarded_chunks();
        right.copy_guarded_chunks();
    }
    tw::cp_async_wait<0>();
    __syncthreads();
    if (!is_aligned) {
        left.align();
        right.align();
        __syncthreads();
    }

    if (kUsesMatrix && p.to.c != nullptr) {
        multiply<false, true>(p, share);
    } else if (p.paired) {
        multiply<true, false>(p, share);
    } else {
        multiply<false, false>(p, share);
    }
    __syncthreads();

    const unsigned bytes = share.count * p.to.outer.size * p.line_bytes.divisor;
    if (p.gapless) return write_gapless(p, share, bytes);
    p.to.packed ? write_strided<uint4>(p, share, bytes) : write_strided<Bits>(p, share, bytes);
}
