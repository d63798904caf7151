// The two ways in which small_batch.cu reads fragments from shared memory.
#pragma once

#include <tilewright/matrix_copy.cuh>
#include <tilewright/warp.cuh>

#include "small_operand.cuh"

// The same value. On architectures below `kBelow`, what follows from it is worked out in place: the
// compiler would do that before the loops, and spill it.
template <int kBelow = 1 << 30>
__device__ __forceinline__ unsigned anew(unsigned value) {
    if (__CUDA_ARCH__ < kBelow) asm volatile("" : "+r"(value));
    return value;
}

// Reads the fragments of one warp tile, in any of a turn's matrices.
template <bool kIsLeft>
class Fragments {
public:
    __device__ __forceinline__ Fragments(const SmallOperand& operand, unsigned turn, unsigned first,
                                         unsigned size)
        : operand(operand) {
        const unsigned lane = anew<900>(tw::lane_index()), row = lane % 8;
        const auto [mn_half, k_half] = quarter_of<kIsLeft>(lane);
        k = 8 * k_half + (operand.mn_major ? row : 0);
        const unsigned start = Lines::placed(operand, turn) + k * operand.depth_pitch;
#pragma unroll
        for (int i = 0; i < kFragments; ++i) {
            // Indices past the end repeat the last, as their sums are never stored.
            const unsigned eights = 2 * i + mn_half;
            const unsigned mn = min(kStacked ? row : first + 8 * eights + row, size - 1);
            starts[i] = start + (kStacked ? eights * operand.matrix_pitch : 0) +
                        (operand.mn_major ? mn / 8 * 16 : mn * operand.pitch);
        }
    }

    // Only the last step of 16 can reach past the depth. It reads zeros there, from the same banks.
    __device__ __forceinline__ void read(unsigned (&to)[kFragments][4], const SmallParams& p,
                                         unsigned further, unsigned depth, bool is_last) const {
#pragma unroll
        for (int i = 0; i < kFragments; ++i) {
            unsigned address = swizzled_as(operand, starts[i] + further);
            if (is_last && depth + k >= p.depth)
                address = tw::shared_base() + p.zeros + address % kCacheLine;
            operand.mn_major ? tw::ldmatrix<true>(to[i], address) : tw::ldmatrix(to[i], address);
        }
    }

private:
    const SmallOperand& operand;
    unsigned k, starts[kFragments];
};

// Gathers the fragments of a whole matrix element by element, from lines of any alignment. For the
// smallest matrices that costs less than aligning them.
template <bool kIsLeft>
class Gatherer {
public:
    // Indices past the end repeat the last. Those of the depth are then masked.
    __device__ __forceinline__ Gatherer(const SmallOperand& operand, unsigned size,
                                        unsigned depth) {
        const unsigned row = tw::lane_index() / 4, mn_pitch = operand.mn_major ? 2 : operand.pitch;
#pragma unroll
        for (unsigned n = 0; n < 8 * kFragments; ++n) {
            const unsigned eights = n / 4, k = depth_of(n % 4);
            const unsigned mn = min(kStacked ? row : 8 * eights + row, size - 1);
            unsigned& offset = offsets[eights][n % 4];
            offset = (kStacked ? eights * operand.matrix_pitch : 0) + mn * mn_pitch +
                     min(k, depth - 1) * operand.depth_pitch;
            // Or nvcc adds its parts to each read's address one by one.
            asm("" : "+r"(offset));
        }
    }

    // What joins the elements of each half of a step, of which the first `depth` are wanted.
    static __device__ __forceinline__ uint2 selectors(unsigned depth) {
        const auto of_half = [&](unsigned half) {
            const unsigned k = depth_of(2 * half);
            return k + 1 < depth ? kBoth : k < depth ? 0x2210u : 0x2222u;
        };
        return {of_half(0), of_half(1)};
    }

    // One step from the shared address `start`, or only its first half.
    template <int kHalves>
    __device__ __forceinline__ void read(unsigned (&to)[kFragments][4], unsigned start,
                                         uint2 selectors = {kBoth, kBoth}) const {
#pragma unroll
        for (int n = 0; n < 4 * kFragments; ++n) {
            const int eights = n / 2, half = n % 2;
            const auto element = [&](int i) {
                return shared_at<unsigned short>(start + offsets[eights][2 * half + i]);
            };
            unsigned& word = to[eights / 2][word_of<kIsLeft>(eights % 2, half)];
            word = 0;
            if (half < kHalves) {
                asm("prmt.b32 %0, %1, %2, %3;"
                    : "=r"(word)
                    : "r"(unsigned{element(0)}), "r"(unsigned{element(1)}),
                      "r"(half == 0 ? selectors.x : selectors.y));
            }
        }
    }

private:
    static constexpr unsigned kBoth = 0x5410;

    // Of this lane's four elements in a step.
    static __device__ __forceinline__ unsigned depth_of(unsigned element) {
        return element / 2 * 8 + threadIdx.x % 4 * 2 + element % 2;
    }

    unsigned offsets[2 * kFragments][4];
};
