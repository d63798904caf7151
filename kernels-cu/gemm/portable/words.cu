// Products whose operands move in words: elements of f32 or f64, or four 8-bit neighbours along the
// depth. `cp.async` takes a word at any stride, so no operand has to be aligned or repacked.
//
// Some warps only copy. Each of the others multiplies a square over its part of every stage's
// depth. How those are arranged is chosen at launch, as the tensor cores leave time for the
// addresses.

#include <tilewright/mma.cuh>
#include <type_traits>

// f32 is multiplied as f64, which the tensor cores take without rounding it.
constexpr bool kIsWide = sizeof(Input) > 1;
using Word = std::conditional_t<kIsWide, Input, unsigned>;
using Sum = std::conditional_t<kIsWide, double, Accumulator>;

#include "fp8.cuh"
#include "strip.cuh"
#include "word_copier.cuh"

// A step is 4 words of depth, of which a lane has one in every 8 lines.
constexpr int kStrips = kWarpSide / 8;
constexpr unsigned kStripBytes = 8 * kWarpSide * sizeof(Accumulator);
constexpr unsigned kSquareBytes = kStrips * kStripBytes;

struct Step {
    Word left[kStrips], right[kStrips];
};

class WordReader {
public:
    __device__ __forceinline__ WordReader(const WordOperand& operand, unsigned line, unsigned k)
        : operand(operand) {
        const unsigned lane = tw::lane_index();
#pragma unroll
        for (int i = 0; i < kStrips; ++i) {
            starts[i] = swizzled_as(operand, (line + 8 * i + lane / 4) * operand.line_step +
                                                 (k + lane % 4) * operand.depth_step);
        }
    }

    // `k` shares no bit with the warp's own, and a swizzle is linear in the bits.
    __device__ __forceinline__ void read(Word (&to)[kStrips], unsigned stage, unsigned k) const {
        const unsigned move = swizzled_as(operand, k * operand.depth_step);
#pragma unroll
        for (int i = 0; i < kStrips; ++i)
            to[i] = shared_at<Word>(stage + operand.at + (starts[i] ^ move));
    }

private:
    const WordOperand& operand;
    unsigned starts[kStrips];
};

__device__ __forceinline__ unsigned widened(const WordOperand& operand, unsigned word, bool high) {
    return operand.is_e5m2 ? widen_fp8<true>(word, high) : widen_fp8<false>(word, high);
}

// One step of a 16 by 8 product.
template <class T>
__device__ __forceinline__ void add_step(const WordParams& p, T (&sums)[4], Word upper, Word lower,
                                         Word right) {
    if constexpr (std::is_same_v<T, double>) {
        tw::mma_sync(sums, {static_cast<T>(upper), static_cast<T>(lower)}, static_cast<T>(right));
    } else if constexpr (std::is_same_v<T, int>) {
        const unsigned a[4] = {unsigned(upper), unsigned(lower)}, b[2] = {unsigned(right)};
        tw::mma_sync<signed char>(sums, a, b);
    } else {
        const unsigned a[4] = {widened(p.left, upper, false), widened(p.left, lower, false),
                               widened(p.left, upper, true), widened(p.left, lower, true)};
        tw::mma_sync<tw::Float16>(sums, a,
                                  {widened(p.right, right, false), widened(p.right, right, true)});
    }
}

// A multiplying warp. Those that share a square are neighbours.
class Square {
    using Outputs = Strip<kWarpSide>;

public:
    __device__ __forceinline__ Square(const WordParams& p, unsigned warp)
        : p(p),
          warp(warp),
          part(warp & (p.depth_warps - 1)),
          outer((warp >> p.log_row_warps) * kWarpSide),
          inner((warp >> p.log_depth_warps) * kWarpSide & (p.right.lines - 1)),
          left(p.left, outer, part * p.warp_depth),
          right(p.right, inner, part * p.warp_depth) {}

    // The operands of each step are read during the one before it.
    __device__ __forceinline__ void multiply() {
        Sum sums[kStrips / 2][kStrips][4] = {};
        Step even, odd;
        unsigned k = 0;
        int depth_left = own_depth(p);
        next_stage();
        read(even, 0);
#pragma unroll 1
        while (true) {
            read(odd, k + 4);
            add(sums, even);
            if ((k += 8) == p.warp_depth) {
                if ((depth_left -= p.stage_depth) <= 0) break;
                k = 0;
                next_stage();
            }
            read(even, k);
            add(sums, odd);
        }
        add(sums, odd);
        stage_sums(sums);
    }

    // The first of the square's strips that this warp writes, in a tile with these first lines.
    __device__ __forceinline__ Outputs first_strip(unsigned tile_outer, unsigned tile_inner) const {
        Place split{};
        split.d = blockIdx.y * p.split_bytes;
        return {p.output, split, tile_outer + outer + 8 * part, tile_inner + inner};
    }

    // Adds up the parts in their order, and writes this warp's share of the square's strips.
    __device__ __forceinline__ void write(Outputs outputs, unsigned batch) const {
        outputs.move_by(locate(p.output.table, p.output.to.batch, batch));
        outputs.has_addend() ? write_as<true>(outputs, batch) : write_as<false>(outputs, batch);
        __syncwarp();
    }

private:
    template <bool kWithAddend>
    __device__ __forceinline__ void write_as(Outputs& outputs, unsigned batch) const {
        const unsigned squares = tw::shared_base() + p.sums_at + (warp - part) * kSquareBytes;
#pragma unroll 1
        for (unsigned strip = part; strip < kStrips && outputs.any(); strip += p.depth_warps) {
            outputs.load_operands(kWithAddend);
            const auto part_at = [&](unsigned other, int i) {
                const unsigned first = squares + other * kSquareBytes + strip * kStripBytes;
                return shared_at<Accumulator>(first + in_strip(32 * i + tw::lane_index()));
            };
            Pack<Accumulator, Outputs::kCount> total;
#pragma unroll
            for (int i = 0; i < Outputs::kCount; ++i) total.values[i] = part_at(0, i);
#pragma unroll 1
            for (unsigned other = 1; other < p.depth_warps; ++other) {
#pragma unroll
                for (int i = 0; i < Outputs::kCount; ++i) total.values[i] += part_at(other, i);
            }
            outputs.store(batch, total);
            outputs.move_down(8 * p.depth_warps);
        }
    }

    // A strip is whole periods of the swizzle.
    static __device__ __forceinline__ unsigned in_strip(unsigned index) {
        return swizzled(index * sizeof(Accumulator), kSumSwizzleBits, kSumSwizzleShift);
    }

    __device__ __forceinline__ void next_stage() {
        stage = tw::shared_base() + turn++ % kStages * p.stage_bytes;
        pass_stage();
    }

    __device__ __forceinline__ void read(Step& to, unsigned k) const {
        left.read(to.left, stage, k), right.read(to.right, stage, k);
    }

    template <class Sums>
    __device__ __forceinline__ void add(Sums& sums, const Step& step) const {
#pragma unroll
        for (int n = 0; n < kStrips / 2 * kStrips; ++n) {
            const int i = n / kStrips, j = n % kStrips;
            add_step(p, sums[i][j], step.left[2 * i], step.left[2 * i + 1], step.right[j]);
        }
    }

    // A block that has one tile only puts them where its stages were.
    template <class Sums>
    __device__ __forceinline__ void stage_sums(const Sums& sums) const {
        const unsigned lane = tw::lane_index(), own = lane / 4 * kWarpSide + lane % 4 * 2;
        const unsigned square = tw::shared_base() + p.sums_at + warp * kSquareBytes;
        if (p.sums_at == 0) tw::named_barrier_sync(1, p.multipliers);
#pragma unroll
        for (int n = 0; n < kStrips * kStrips; ++n) {
            const int strip = n / kStrips, j = n % kStrips;
            const Sum* pair = sums[strip / 2][j] + strip % 2 * 2;
            const unsigned at = in_strip(own + 8 * j) + strip * kStripBytes;
            shared_at<Pack<Accumulator, 2>>(square + at) = {
                {static_cast<Accumulator>(pair[0]), static_cast<Accumulator>(pair[1])}};
        }
        p.depth_warps > 1 ? tw::named_barrier_sync(1, p.multipliers) : __syncwarp();
    }

    const WordParams& p;
    // Its part of the depth, and its first lines in the tile.
    const unsigned warp, part, outer, inner;
    const WordReader left, right;
    unsigned turn = 0, stage;
};

__device__ __forceinline__ void words(const WordParams& p) {
    tw::allow_next_grid();
    const unsigned warp = tw::warp_index();
    if (32 * warp >= p.multipliers) return copy_words(p, threadIdx.x - p.multipliers);
    Square square(p, warp);
    tw::wait_for_previous_grid();
    for_each_tile(p, [&](unsigned outer, unsigned inner) {
        const auto strip = square.first_strip(outer, inner);
        return [&, strip, outer, inner](unsigned batch) {
            square.multiply();
            // A large square has no registers to keep its strip in.
            square.write(kWarpSide == 16 ? strip : square.first_strip(outer, inner), batch);
        };
    });
}
