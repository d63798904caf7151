// Products of 16-bit matrices with so little depth that writing D is all their work.
//
// A warp keeps 64 lines of the right operand in registers, and goes down strips of 16 lines of the
// left one. Fragments come straight from global memory, at any alignment, and the right operand's
// lines are so ordered that each lane's sums are whole chunks of D. No warp waits for another.

#include <tilewright/grid.cuh>
#include <tilewright/mma.cuh>
#include <type_traits>

#include "direct.cuh"
#include "lines.cuh"
#include "output.cuh"

constexpr int kSteps = kMostDepth / 16;
// The outputs in 16 bytes, and so the products of 16 by 8 in a strip.
constexpr int kChunk = 8;
using Chunk = Pack<Bits, kChunk>;

// A lane's part of a step's depth is four neighbours: any order gives the sum, if both have it.
__device__ __forceinline__ int own_depth(int step) { return 16 * step + tw::lane_index() % 4 * 4; }

// Those four of one line: an element in each, or a pair in every other.
struct Four {
    unsigned loaded[4];
};

// Reads lines of an operand, along their depth.
class LineReader {
public:
    __device__ __forceinline__ LineReader(const ShallowParams& p, const ShallowOperand& operand)
        : depth(p.depth), stride(operand.depth_stride), in_runs(operand.runs_along_depth) {
#pragma unroll
        for (int n = 0; n < 2 * kSteps; ++n) {
            const int step = n / 2, left = depth - own_depth(step) - n % 2 * 2;
            if (n % 2 == 0) firsts[step] = left > 0 ? own_depth(step) : 0;
            // Byte 6 is zero either way.
            selectors[step][n % 2] = left <= 0  ? 0x6666
                                     : in_runs  ? 0x3210
                                     : left > 1 ? 0x5410
                                                : 0x6610;
        }
    }

    __device__ __forceinline__ void keep_all() {
#pragma unroll
        for (int step = 0; step < kSteps; ++step)
            keep(firsts[step]), keep(selectors[step][0]), keep(selectors[step][1]);
    }

    // Calls `loaded(step)` as soon as registers are short: after each step's single elements.
    template <int kLines, class Loaded>
    __device__ __forceinline__ void load(Four (&to)[kSteps][kLines], const size_t (&lines)[kLines],
                                         Loaded loaded) const {
        if (in_runs) {
#pragma unroll
            for (int n = 0; n < kSteps * kLines; ++n) {
                const size_t from = moved(lines[n % kLines], firsts[n / kLines], stride);
                const uint2 run = __ldca(reinterpret_cast<const uint2*>(from));
                to[n / kLines][n % kLines] = {run.x, 0, run.y, 0};
            }
#pragma unroll
            for (int step = 0; step < kSteps; ++step) loaded(step);
            return;
        }
#pragma unroll
        for (int step = 0; step < kSteps; ++step) {
            if (step > 0 && depth <= 16 * step) break;
#pragma unroll
            for (int n = 0; n < 4 * kLines; ++n) {
                const int k = min(firsts[step] + n % 4, depth - 1);
                load_element(to[step][n / 4].loaded[n % 4], moved(lines[n / 4], k, stride));
            }
            loaded(step);
        }
    }

    // A word of a fragment, with zeros past the depth.
    __device__ __forceinline__ unsigned pair(const Four& four, int step, int half) const {
        return __byte_perm(four.loaded[2 * half], four.loaded[2 * half + 1], selectors[step][half]);
    }

private:
    const int depth, stride;
    const bool in_runs;
    // Where each four starts, or anywhere else if that is past the depth.
    int firsts[kSteps];
    unsigned selectors[kSteps][2];
};

// An operand's matrix in one batch.
struct Matrix {
    const ShallowOperand& operand;
    size_t start;
    unsigned size;

    // Lines past the end repeat the last, and their sums are dropped.
    __device__ __forceinline__ size_t line(unsigned index) const {
        return start + min(index, size - 1) * operand.line_stride;
    }

    // Whether its neighbours lie along the lines or along the depth, one of the two covers them.
    __device__ __forceinline__ void prefetch(unsigned first, unsigned lines, int depth) const {
        const int lane = tw::lane_index();
        const size_t along_depth = moved(line(first), min(lane, depth - 1), operand.depth_stride);
        tw::prefetch_to_l2(reinterpret_cast<void*>(along_depth));
        tw::prefetch_to_l2(reinterpret_cast<void*>(line(first + lane * lines / 32)));
    }
};

// The right operand's fragments. A group of four lanes has a chunk of lines, one for each product.
// The chunks alternate between the halves of the 64, so that a store's lanes write neighbours.
class RightFragments {
public:
    // The address of a lane's first line, in a warp that starts at `first`.
    static __device__ __forceinline__ size_t start(const Matrix& matrix, unsigned first) {
        const unsigned group = tw::lane_index() / 4;
        return matrix.line(min(first + kChunk * (group / 2 + group % 2 * 4), matrix.size - kChunk));
    }

    __device__ __forceinline__ RightFragments(const ShallowParams& p, size_t start) {
        p.right.runs_along_lines ? load_across_lines(p, start) : load_lines(p, start);
    }

    unsigned words[kSteps][kChunk][2] = {};

private:
    __device__ __forceinline__ void load_lines(const ShallowParams& p, size_t start) {
        const LineReader reader(p, p.right);
        size_t lines[kChunk];
#pragma unroll
        for (int j = 0; j < kChunk; ++j) lines[j] = start + j * p.right.line_stride;
        Four fours[kSteps][kChunk];
        reader.load(fours, lines, [&](int step) {
#pragma unroll
            for (int n = 0; n < 2 * kChunk; ++n)
                words[step][n / 2][n % 2] = reader.pair(fours[step][n / 2], step, n % 2);
        });
    }

    __device__ __forceinline__ void load_across_lines(const ShallowParams& p, size_t start) {
        union {
            uint4 chunk;
            unsigned pairs[4];
        } rows[4 * kSteps] = {};
#pragma unroll
        for (int n = 0; n < 4 * kSteps; ++n) {
            const int k = own_depth(n / 4) + n % 4;
            const auto from = reinterpret_cast<uint4*>(moved(start, k, p.right.depth_stride));
            if (k < p.depth) rows[n].chunk = __ldca(from);
        }
#pragma unroll
        for (int n = 0; n < kSteps * kChunk * 2; ++n) {
            const int step = n / (2 * kChunk), j = n / 2 % kChunk, row = 4 * step + n % 2 * 2;
            words[step][j][n % 2] = __byte_perm(rows[row].pairs[j / 2], rows[row + 1].pairs[j / 2],
                                                j % 2 ? 0x7632 : 0x5410);
        }
    }
};

// A lane's two lines of a strip of the left operand, 8 apart.
class LeftStrip {
public:
    __device__ __forceinline__ LeftStrip(const ShallowParams& p) : p(p), reader(p, p.left) {
        reader.keep_all();
    }

    __device__ __forceinline__ void load(const Matrix& matrix, unsigned line) {
        reader.load(fours, {matrix.line(line), matrix.line(line + 8)}, [](int) {});
    }

    __device__ __forceinline__ void multiply(float (&sums)[kChunk][4],
                                             const RightFragments& right) const {
#pragma unroll
        for (int step = 0; step < kSteps; ++step) {
            if (step > 0 && p.depth <= 16 * step) break;
            unsigned a[4];
#pragma unroll
            for (int i = 0; i < 4; ++i) a[i] = reader.pair(fours[step][i % 2], step, i / 2);
#pragma unroll
            for (int j = 0; j < kChunk; ++j) tw::mma_sync<Input>(sums[j], a, right.words[step][j]);
        }
    }

private:
    const ShallowParams& p;
    LineReader reader;
    Four fours[kSteps][2] = {};
};

// Writes a lane's two chunks of one line, which are half of the warp's width apart.
template <bool kWithAddend>
__device__ __forceinline__ void write_line(const Destination& to, const float (&sums)[kChunk][4],
                                           int half, const unsigned char* c, unsigned char* d,
                                           int inner_left) {
    constexpr int kApart = 4 * kChunk;
    Chunk addends[2] = {};
#pragma unroll
    for (int i = 0; i < 2; ++i) {
        if (kWithAddend && kApart * i < inner_left)
            addends[i] = *reinterpret_cast<const Chunk*>(c + i * kApart * sizeof(Bits));
    }
#pragma unroll
    for (int i = 0; i < 2; ++i) {
        float results[kChunk];
#pragma unroll
        for (int j = 0; j < kChunk; ++j) {
            // A linear hook reads no coordinate.
            results[j] = apply_hook(to.hook, 0, {}, {}, sums[j][2 * half + i], 0,
                                    kWithAddend ? Format::widen(addends[i].values[j]) : 0);
        }
        if (kApart * i < inner_left)
            *reinterpret_cast<Chunk*>(d + i * kApart * sizeof(Bits)) = convert(results);
    }
}

__device__ __forceinline__ void shallow(const ShallowParams& p) {
    tw::allow_next_grid();
    const Destination& to = p.output.to;
    const unsigned warp = blockIdx.x * (blockDim.x / 32) + tw::warp_index();
    const auto [band_index, across] = p.warps_across.div_rem(warp);
    const auto [batch, band] = p.bands.div_rem(band_index);
    const Place place = locate(p.output.table, to.batch, min(batch, to.batch.size - 1));
    const auto matrix = [](const ShallowOperand& operand, long long offset, const ModeList& lines) {
        return Matrix{operand, reinterpret_cast<size_t>(operand.data) + offset, lines.size};
    };
    const Matrix left_matrix = matrix(p.left, to.transposed ? place.b : place.a, to.outer);
    const Matrix right_matrix = matrix(p.right, to.transposed ? place.a : place.b, to.inner);
    unsigned first = band * p.band_lines;
    left_matrix.prefetch(first, 32, p.depth), right_matrix.prefetch(64 * across, 64, p.depth);

    const unsigned end = min(first + p.band_lines, to.outer.size), own = tw::lane_index() / 4;
    const unsigned inner = 64 * across + tw::lane_index() % 4 * kChunk;
    long long c = place.c + (first + own) * p.output.c.data[0] + inner * sizeof(Bits);
    long long d = place.d + (first + own) * p.output.d.data[0] + inner * sizeof(Bits);
    size_t right_start = RightFragments::start(right_matrix, 64 * across);
    keep(d), keep(right_start);
    LeftStrip left(p);
    // Behind a branch, the wait stays after all of the above. Spare warps wait too, or else the
    // next launch would crowd into their room.
    if (batch >= to.batch.size) return tw::wait_for_previous_grid();
    tw::wait_for_previous_grid();
    left.load(left_matrix, first + own);
    const RightFragments right(p, right_start);
#pragma unroll 1
    do {
        float sums[kChunk][4] = {};
        left.multiply(sums, right);
        if (first + 16 < end) left.load(left_matrix, first + 16 + own);
        const auto write = [&](auto with_addend) {
            constexpr bool kWithAddend = decltype(with_addend)::value;
#pragma unroll
            for (int half = 0; half < 2; ++half) {
                const int inner_left = first + own + 8 * half < end ? to.inner.size - inner : 0;
                write_line<kWithAddend>(to, sums, half, to.c + c, to.d + d, inner_left);
                if (kWithAddend) c += 8 * p.output.c.data[0];
                d += 8 * p.output.d.data[0];
            }
        };
        to.c != nullptr ? write(std::true_type()) : write(std::false_type());
    } while ((first += 16) < end);
}
