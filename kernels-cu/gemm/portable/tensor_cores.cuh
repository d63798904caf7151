// A warp's share of a tile, multiplied by `mma.sync`. A step is 32 bytes of depth.
#pragma once

#include <tilewright/matrix_copy.cuh>
#include <tilewright/mma.cuh>

#include "fp8.cuh"
#include "hook.cuh"
#include "loader.cuh"

constexpr unsigned kStepDepth = 2 * kVector;

// 16 rows of A, or two times 8 columns of B, for one step.
union Fragment {
    unsigned words[4];
    double doubles[2];
};

// Reads `kCount` fragments that lie one after the other along MN.
template <class Tile, class Stages, int kCount, bool kIsA>
class FragmentReader {
public:
    __device__ __forceinline__ FragmentReader(const LoopOperand& operand, unsigned first)
        : operand(operand), first(first) {
        const bool mn_major = operand.mn_major;
        const unsigned lane = tw::lane_index();
        const unsigned index = mn_major ? Tile::MnLanes::offset(lane) : Tile::KLanes::offset(lane);
        start = Tile::at(mn_major, first + index % Tile::kExtent, index / Tile::kExtent);
    }

    template <Known kKnown>
    __device__ __forceinline__ void read(Fragment (&fragments)[kCount], unsigned stage,
                                         int step) const {
        if (is_mn_major<kKnown>(operand))
            return read_all<true>(fragments, Stages::at(stage) + start, step);
        read_all<false>(fragments, Stages::at(stage) + start, step);
    }

    // Bytes are transposed in pairs, which interleaves the halves of a fragment.
    __device__ __forceinline__ bool is_interleaved() const {
        return kInputBytes == 1 && operand.mn_major;
    }

    // The row or column of the tile that stands at `8 * half + place` in a fragment.
    __device__ __forceinline__ unsigned index(int fragment, int half, unsigned place) const {
        return first + 16 * fragment + (is_interleaved() ? 2 * place + half : 8 * half + place);
    }

private:
    // The register that holds these halves of MN and of K.
    static __device__ constexpr int word(int mn_half, int k_half) {
        return kIsA ? 2 * k_half + mn_half : 2 * mn_half + k_half;
    }

    template <bool kMnMajor>
    __device__ __forceinline__ void read_all(Fragment (&fragments)[kCount], unsigned address,
                                             int step) const {
#pragma unroll
        for (int i = 0; i < kCount; ++i) {
            Fragment& to = fragments[i];
            const auto at = [&](int mn_half, int k_half) {
                const unsigned k = kStepDepth * step + kVector * k_half;
                return Tile::moved(address, kMnMajor, 16 * i + 8 * mn_half, k);
            };
            if constexpr (kInputBytes == 8) {
                to.doubles[0] = shared_at<double>(at(0, 0));
                to.doubles[1] = shared_at<double>(at(1, 0));
            } else if constexpr (!kMnMajor || kInputBytes == 2) {
                tw::ldmatrix<kMnMajor>(to.words, at(0, 0));
            } else if constexpr (kInputBytes == 4) {
#pragma unroll
                for (int j = 0; j < 4; ++j) {
                    to.words[word(j % 2, j / 2)] = shared_at<unsigned>(at(j % 2, j / 2));
                }
            } else {
                unsigned pairs[4];
                tw::ldmatrix<true>(pairs, at(0, 0));
#pragma unroll
                for (int half = 0; half < 2; ++half) {
                    const unsigned low = pairs[2 * half], high = pairs[2 * half + 1];
                    to.words[word(0, half)] = __byte_perm(low, high, 0x6420);
                    to.words[word(1, half)] = __byte_perm(low, high, 0x7531);
                }
            }
        }
    }

    const LoopOperand& operand;
    const unsigned first;
    unsigned start;
};

// One half of the depth of fp8 fragments, as f16 fragments. A and B get the same order of depth.
template <bool kIsE5M2, bool kIsA, int kCount>
__device__ __forceinline__ void widen_half(Fragment (&to)[kCount], const Fragment (&from)[kCount],
                                           int half) {
#pragma unroll
    for (int i = 0; i < 4 * kCount; ++i) {
        const int mn_half = kIsA ? i % 2 : i / 2 % 2, high = kIsA ? i / 2 % 2 : i % 2;
        const unsigned word = from[i / 4].words[kIsA ? 2 * half + mn_half : 2 * mn_half + half];
        to[i / 4].words[i % 4] = widen_fp8<kIsE5M2>(word, high);
    }
}

class Multiplier {
    static constexpr int kDown = kWarpRows / 16, kAcross = kWarpColumns / 16;

public:
    static constexpr int kSteps = kTileDepth / kStepDepth;

    struct Operands {
        Fragment a[kDown], b[kAcross];
    };

    __device__ __forceinline__ Multiplier(const LoopParams& p, unsigned first_row,
                                          unsigned first_column)
        : p(p), a_reader(p.a, first_row), b_reader(p.b, first_column) {}

    template <Known kA, Known kB>
    __device__ __forceinline__ void read(Operands& to, unsigned stage, int step) const {
        a_reader.read<kA>(to.a, stage, step);
        b_reader.read<kB>(to.b, stage, step);
    }

    __device__ __forceinline__ void multiply(Operands& in) {
        if constexpr (kIsFp8) {
#pragma unroll
            for (int half = 0; half < 2; ++half) {
                Operands wide;
                p.a.is_e5m2 ? widen_half<true, true>(wide.a, in.a, half)
                            : widen_half<false, true>(wide.a, in.a, half);
                p.b.is_e5m2 ? widen_half<true, false>(wide.b, in.b, half)
                            : widen_half<false, false>(wide.b, in.b, half);
                multiply_as<tw::Float16>(wide, sums);
            }
        } else {
            if constexpr (kInputBytes == 4) {
                round_to_tf32(in.a);
                round_to_tf32(in.b);
            }
            multiply_as<Input>(in, sums);
        }
    }

    // Block scales: loaded before a stage's products, and applied after them.
    __device__ __forceinline__ void begin_stage(unsigned first_row, unsigned last_row,
                                                unsigned first_column, unsigned depth) {
        if (!is_scaled()) return;
        const LoopScales& scales = p.scales;
        const unsigned block = depth / kScaleBlock;
        b_scale = scales.b[first_column / kScaleBlock * scales.b_strides.data[0] +
                           block * scales.b_strides.data[1]];
#pragma unroll
        for (int i = 0; i < 2 * kDown; ++i) {
            const unsigned row = min(first_row + row_of(i / 2, i % 2), last_row);
            a_scales[i] =
                scales.a[row * scales.a_strides.data[0] + block * scales.a_strides.data[1]];
        }
    }

    __device__ __forceinline__ void end_stage() {
        if (!is_scaled()) return;
        for_each_sum([&](int i, int j, int value) {
            scaled[i][j][value] += sums[i][j][value] * (a_scales[2 * i + value / 2] * b_scale);
            sums[i][j][value] = 0;
        });
    }

    // Calls `take(row, column, sums)` for this thread's runs of sums along a row, or along a
    // column.
    template <bool kAlongColumn, class Take>
    __device__ __forceinline__ void hand_over(Take take) const {
        if constexpr (kInputBytes == 1) {
            if (kAlongColumn ? a_reader.is_interleaved() : b_reader.is_interleaved())
                return hand_over_runs<kAlongColumn, 2>(take);
        }
        hand_over_runs<kAlongColumn, 1>(take);
    }

private:
    // A run has its sums from `kHalves` halves of a fragment.
    template <bool kAlongColumn, int kHalves, class Take>
    __device__ __forceinline__ void hand_over_runs(Take take) const {
        constexpr int kCount = kAlongColumn ? kHalves : 2 * kHalves;
        for_each_sum([&](int i, int j, int value) {
            if (kAlongColumn ? value / 2 % kHalves : value % 2 || j % kHalves) return;
            Pack<Accumulator, kCount> run;
#pragma unroll
            for (int e = 0; e < kCount; ++e) {
                const int own_j = kAlongColumn ? j : j + e % kHalves;
                const int own = value + (kAlongColumn ? 2 * e : e / kHalves);
                run.values[e] = is_scaled() ? scaled[i][own_j][own] : sums[i][own_j][own];
            }
            take(row_of(i, value / 2),
                 b_reader.index(j / 2, j % 2, threadIdx.x % 4 * 2 + value % 2), run);
        });
    }

    __device__ __forceinline__ bool is_scaled() const { return kIsFp8 && p.scales.a != nullptr; }

    __device__ __forceinline__ unsigned row_of(int fragment, int half) const {
        return a_reader.index(fragment, half, tw::lane_index() / 4);
    }

    template <class Visit>
    static __device__ __forceinline__ void for_each_sum(Visit visit) {
#pragma unroll
        for (int n = 0; n < kDown * kAcross * 8; ++n) {
            visit(n / (8 * kAcross), n / 4 % (2 * kAcross), n % 4);
        }
    }

    template <int kCount>
    static __device__ __forceinline__ void round_to_tf32(Fragment (&fragments)[kCount]) {
#pragma unroll
        for (int i = 0; i < 4 * kCount; ++i) {
            unsigned& word = fragments[i / 4].words[i % 4];
            word = tw::round_to_tf32(__uint_as_float(word));
        }
    }

    template <class Type, class Sum>
    static __device__ __forceinline__ void multiply_as(const Operands& in,
                                                       Sum (&sums)[kDown][2 * kAcross][4]) {
#pragma unroll
        for (int n = 0; n < kDown * 2 * kAcross; ++n) {
            const int i = n % kDown, j = n / kDown;
            const Fragment& b = in.b[j / 2];
            if constexpr (sizeof(Type) == 8) {
                tw::mma_sync(sums[i][j], in.a[i].doubles, b.doubles[j % 2]);
            } else {
                const unsigned half[2] = {b.words[j % 2 * 2], b.words[j % 2 * 2 + 1]};
                tw::mma_sync<Type>(sums[i][j], in.a[i].words, half);
            }
        }
    }

    const LoopParams& p;
    const FragmentReader<ATile, Shared::A, kDown, true> a_reader;
    const FragmentReader<BTile, Shared::B, kAcross, false> b_reader;
    Accumulator sums[kDown][2 * kAcross][4] = {}, scaled[kDown][2 * kAcross][4] = {};
    float a_scales[2 * kDown], b_scale;
};
