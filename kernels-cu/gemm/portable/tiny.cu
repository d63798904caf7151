// Products of matrices with too little work to fill the card, whose time is that of their longest
// chain of waits.
//
// A block has one small tile, and its warps share out the depth. Each lane loads its fragments
// element by element from where they lie, so the inputs cost one trip to memory at any alignment.
// Addresses are worked out while the previous kernel still runs.

#include <tilewright/grid.cuh>
#include <tilewright/mma.cuh>
#include <type_traits>

#include "direct.cuh"
#include "lines.cuh"
#include "strip.cuh"

// f32 is multiplied as f64, which the tensor cores take without rounding it.
constexpr bool kIsWide = sizeof(Input) > 2;
using Loaded = std::conditional_t<kIsWide, Input, unsigned>;
using Sum = std::conditional_t<kIsWide, double, float>;

// The tile is 16 wide. Each warp leaves its sums in shared memory, packed, in strips of 8 lines.
constexpr int kStrips = kTileLines / 8;
constexpr unsigned kStripBytes = 32 * sizeof(Sums), kWarpBytes = kStrips * kStripBytes;

// A lane's lines of an operand, one of every 8. It takes every fourth element of their depth:
// any order gives the sum, if both operands have it.
template <bool kIsLeft, int kCount>
class LaneLines {
public:
    __device__ __forceinline__ LaneLines(const TinyOperand& operand, long long offset,
                                         unsigned first, unsigned size)
        : stride(operand.depth_stride) {
        const unsigned group = tw::lane_index() / 4;
#pragma unroll
        for (unsigned i = 0; i < kCount; ++i) {
            // The two products' columns interleave, so that a lane's four sums in a line are a run.
            const unsigned line = kIsLeft ? 8 * i + group : group / 2 * 4 + 2 * i + group % 2;
            // Lines past the end repeat the last, and their sums are dropped.
            lines[i] = reinterpret_cast<size_t>(operand.data) + offset +
                       min(first + line, size - 1) * operand.line_stride;
            keep(lines[i]);
        }
    }

    __device__ __forceinline__ void prefetch(int k) const {
#pragma unroll
        for (int i = 0; i < kCount; ++i) tw::prefetch_to_l2(reinterpret_cast<void*>(at(i, k)));
    }

    __device__ __forceinline__ void load(int first_k, int depth) {
#pragma unroll
        for (int n = 0; n < 4 * kSteps * kCount; ++n) {
            const int line = n % kCount, fourth = n / kCount;
            load_element(elements[line][fourth], at(line, min(first_k + 4 * fourth, depth - 1)));
        }
    }

    // A word of a 16-bit fragment, of which `left` more of the depth exist. Elements past that
    // become zeros, which the upper bytes of each are.
    __device__ __forceinline__ unsigned pair(int line, int half, int left) const {
        left -= 8 * half;
        return __byte_perm(elements[line][2 * half], elements[line][2 * half + 1],
                           left > 4   ? 0x5410
                           : left > 0 ? 0x2210
                                      : 0x2222);
    }

    __device__ __forceinline__ double wide(int line, int fourth, int left) const {
        return 4 * fourth < left ? elements[line][fourth] : 0;
    }

private:
    __device__ __forceinline__ size_t at(int line, int k) const {
        return moved(lines[line], k, stride);
    }

    const int stride;
    size_t lines[kCount];
    Loaded elements[kCount][4 * kSteps];
};

// Adds up the warps' parts of a thread's outputs, in their order.
__device__ __forceinline__ Sums add_parts(unsigned address, int warps) {
    constexpr int kAtOnce = 4;
    Sums total{};
#pragma unroll 1
    do {
        Accumulator parts[kAtOnce * kRun] = {};
#pragma unroll
        for (int n = 0; n < kAtOnce * kRun; ++n) {
            const int warp = n / kRun, i = n % kRun;
            if (warp < warps)
                parts[n] =
                    sums_at<Accumulator>(address + warp * kWarpBytes + i * kStripBytes / kRun);
        }
#pragma unroll
        for (int n = 0; n < kAtOnce * kRun; ++n) total.values[n % kRun] += parts[n];
        address += kAtOnce * kWarpBytes;
    } while ((warps -= kAtOnce) > 0);
    return total;
}

using Left = LaneLines<true, kStrips>;
using Right = LaneLines<false, 2>;

// One step of the 16 by 8 product whose lines are the left's from `i` on, and the right's `j`.
template <class T>
__device__ __forceinline__ void add_step(T (&sums)[4], const Left& left, int i, const Right& right,
                                         int j, int step, int depth_left) {
    if constexpr (std::is_same_v<T, double>) {
#pragma unroll
        for (int n = 4 * step; n < 4 * step + 4; ++n) {
            const double a[2] = {left.wide(i, n, depth_left), left.wide(i + 1, n, depth_left)};
            tw::mma_sync(sums, a, right.wide(j, n, depth_left));
        }
    } else {
        const auto of = [&](const auto& lines, int line, int half) {
            return lines.pair(line, 2 * step + half, depth_left);
        };
        const unsigned a[4] = {of(left, i, 0), of(left, i + 1, 0), of(left, i, 1),
                               of(left, i + 1, 1)};
        tw::mma_sync<Input>(sums, a, {of(right, j, 0), of(right, j, 1)});
    }
}

// Sums a warp's steps from the depth `k` on, whose loads have begun, and stages the lane's runs.
__device__ __forceinline__ void sum_steps(const TinyParams& p, Left& left, Right& right, int k,
                                          unsigned staged) {
    Sum sums[kStrips / 2][2][4] = {};
#pragma unroll 1
    while (true) {
#pragma unroll
        for (int n = 0; n < kSteps * kStrips; ++n) {
            const int step = n / kStrips, i = n % kStrips / 2, j = n % 2;
            add_step(sums[i][j], left, 2 * i, right, j, step, p.depth - k);
        }
        k += 16 * kSteps * p.depth_warps;
        // All lanes agree in this.
        if ((k & ~3) >= p.depth) break;
        left.load(k, p.depth), right.load(k, p.depth);
    }
#pragma unroll
    for (int strip = 0; strip < kStrips; ++strip) {
        Sums run;
#pragma unroll
        for (int i = 0; i < kRun; ++i)
            run.values[i] = sums[strip / 2][i / 2][strip % 2 * 2 + i % 2];
        store_run(staged + strip * kStripBytes, {run});
    }
}

__device__ __forceinline__ void tiny(const TinyParams& p) {
    tw::allow_next_grid();
    const auto [batch, tile] = p.tiles.div_rem(blockIdx.x);
    const auto [down, across] = p.tiles_across.div_rem(tile);
    const Place place = locate(p.output.table, p.output.to.batch, batch);
    const unsigned warp = tw::warp_index(), lane = tw::lane_index();
    const unsigned outer = down * kTileLines, inner = across * 16;
    Left left(p.left, p.output.to.transposed ? place.b : place.a, outer, p.output.to.outer.size);
    Right right(p.right, p.output.to.transposed ? place.a : place.b, inner, p.output.to.inner.size);
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
        const int k = 16 * (kSteps * warp + step) + lane % 16;
        if (k < p.depth) left.prefetch(k), right.prefetch(k);
    }
    Strip<16> outputs(p.output, place, outer + 8 * warp, inner, warp < kStrips);
    outputs.keep_address();
    unsigned staged = tw::shared_base() + sizeof(Accumulator) * lane;
    keep(staged);

    // Behind a branch, the wait stays after all of the above.
    const int k = 16 * kSteps * warp + lane % 4;
    const bool multiplies = warp < p.depth_warps;
    if (multiplies) {
        tw::wait_for_previous_grid();
        left.load(k, p.depth), right.load(k, p.depth);
    } else {
        tw::wait_for_previous_grid();
    }
    if (outputs.any()) outputs.load_operands(kTakesAddend && outputs.has_addend());
    __syncwarp();
    if (multiplies) {
        const unsigned own = warp * kWarpBytes + lane * (sizeof(Sums) - sizeof(Accumulator));
        sum_steps(p, left, right, k, staged + own);
    }
    __syncthreads();
    if (outputs.any()) outputs.store(batch, add_parts(staged + warp * kStripBytes, p.depth_warps));
}
