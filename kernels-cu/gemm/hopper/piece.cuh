// A piece of the output: the rows of a team of warps, by a swizzle span of columns. A team is one
// warp, unless the piece is transposed: then it takes several to fill a cache line. A piece passes
// between registers and the team's staging buffer in runs, one instruction each.
#pragma once

#include <tilewright/float16.cuh>
#include <tilewright/matrix_copy.cuh>
#include <tilewright/shared.cuh>

#include "fragment.cuh"

constexpr unsigned kPieceColumns = Staging::length(1);
constexpr unsigned kTeamWarps = Staging::length(0) / kWarpRows;
constexpr unsigned kTeamThreads = kTeamWarps * tw::kWarpThreads;
constexpr int kPieceValues = kWarpRows * kPieceColumns / tw::kWarpThreads;

// A thread's share of a run, in the order of its accumulators: one stmatrix of 16-bit elements, or
// four wider ones, which go in pairs unless the piece is transposed.
struct Run {
    static constexpr int kWords = 4, kValues = kWords * 4 / sizeof(Output);
    static constexpr int kInPiece = kPieceValues / kValues;
    static constexpr bool kPacked = sizeof(Output) == 2;

    unsigned words[kWords];

    __device__ __forceinline__ Accumulator get(int value) const {
        Output element;
        memcpy(&element, reinterpret_cast<const char*>(words) + value * sizeof(Output),
               sizeof(Output));
        return static_cast<Accumulator>(element);
    }

    // Sets an even value and the next.
    __device__ __forceinline__ void set_pair(int value, Accumulator low, Accumulator high) {
        const auto pair = convert(low, high, static_cast<Output*>(nullptr));
        memcpy(reinterpret_cast<char*>(words) + value * sizeof(Output), &pair, sizeof(pair));
    }

    __device__ __forceinline__ void write(unsigned buffer, int run) const {
        if constexpr (kPacked) {
            tw::stmatrix<kTransposedPieces>(address(buffer, run), words);
        } else {
#pragma unroll
            for (int i = 0; i < kAccesses; ++i) {
                Access access;
                memcpy(&access, words + i * kWords / kAccesses, sizeof(Access));
                *tw::shared_pointer<Access>(address(buffer, kAccesses * run + i)) = access;
            }
        }
    }

    __device__ __forceinline__ void read(unsigned buffer, int run) {
        if constexpr (kPacked) {
            tw::ldmatrix<kTransposedPieces>(words, address(buffer, run));
        } else {
#pragma unroll
            for (int i = 0; i < kAccesses; ++i) {
                const Access access =
                    *tw::shared_pointer<Access>(address(buffer, kAccesses * run + i));
                memcpy(words + i * kWords / kAccesses, &access, sizeof(Access));
            }
        }
    }

private:
    static constexpr int kAccesses = kTransposedPieces ? kWords : kWords / 2;
    struct alignas(sizeof(words) / kAccesses) Access {
        unsigned words[kWords / kAccesses];
    };

    static __device__ __forceinline__ unsigned address(unsigned buffer, int instruction) {
        const unsigned thread = threadIdx.x % kTeamThreads;
        return buffer + Runs::offset(thread, instruction) * unsigned{sizeof(Output)};
    }

    static __device__ __forceinline__ float2 convert(float low, float high, float*) {
        return {low, high};
    }
    static __device__ __forceinline__ int2 convert(int low, int high, int*) { return {low, high}; }
    template <bool kIsBf16>
    static __device__ __forceinline__ unsigned convert(float low, float high,
                                                       tw::Float16Of<kIsBf16>*) {
        return tw::Float16Of<kIsBf16>::narrow(low, high);
    }
};

// The runs of the pieces in this column of them, of which the last may be cut.
constexpr __device__ int runs_in_column(int column) {
    const int runs = (kOutputValues - column * kPieceValues) / Run::kValues;
    return runs < Run::kInPiece ? runs : Run::kInPiece;
}
