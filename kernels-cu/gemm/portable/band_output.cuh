// A warp's part of D in bands.cu. Its sums pass through shared memory, so that neighbouring lanes
// write neighbouring outputs.
#pragma once

#include <tilewright/warp.cuh>
#include <type_traits>

#include "fetch.cuh"
#include "hook.cuh"
#include "modes.cuh"

constexpr int kDown = kWarpRows / 16, kAcross = kWarpColumns / 16;
using WarpSums = float[kDown][2 * kAcross][4];

// As lines along D's inner index, which belongs to the left operand or to the right one.
template <bool kAlongLeft>
__device__ __forceinline__ void stage_sums(unsigned staged, const WarpSums& sums) {
#pragma unroll
    for (int n = 0; n < 4 * kDown * kAcross; ++n) {
        const int eights = n % (2 * kDown), j = n / (2 * kDown);
        const unsigned row = 8 * eights + tw::lane_index() / 4,
                       column = 8 * j + threadIdx.x % 4 * 2;
        const float* const pair = sums[eights / 2][j] + eights % 2 * 2;
        if (kAlongLeft) {
            shared_at<float>(staged + 4 * (column * kPitchAlongLeft + row)) = pair[0];
            shared_at<float>(staged + 4 * ((column + 1) * kPitchAlongLeft + row)) = pair[1];
        } else {
            shared_at<float2>(staged + 4 * (row * kPitchAlongRight + column)) = {pair[0], pair[1]};
        }
    }
}

// A warp's values of the outer index, or of the inner one.
struct Span {
    int first, count;
};

struct WarpOutput {
    const BandParams& p;
    unsigned batch;
    Place place;
    Span outer, inner;
    unsigned staged;

    __device__ __forceinline__ void write() const {
        if (kUsesMatrix && p.to.c != nullptr) return write_as<true>();
        write_as<false>();
    }

private:
    template <bool kReadsAddend>
    __device__ __forceinline__ void write_as() const {
        const unsigned lanes = 1 << p.log_line_lanes, lane = tw::lane_index() & (lanes - 1);
        if (p.to.packed) {
            if (kRun * lane < inner.count) write_runs<kRun, kReadsAddend>(kRun * lane);
            return;
        }
#pragma unroll 1
        for (unsigned index = lane; index < inner.count; index += lanes)
            write_runs<1, kReadsAddend>(index);
    }

    // Writes `kLen` neighbours, from `index` on, of each of this lane's lines.
    template <unsigned kLen, bool kReadsAddend>
    __device__ __forceinline__ void write_runs(unsigned index) const {
        using Outputs = Pack<Bits, kLen>;
        const Destination& to = p.to;
        const int own = tw::lane_index() >> p.log_line_lanes, step = 32 >> p.log_line_lanes;
        const unsigned first = inner.first + index;
        Side sides[kLen];
#pragma unroll
        for (unsigned e = 0; e < kLen; ++e) sides[e] = side_at(to.hook, !to.transposed, first + e);
        int line = outer.first + own;
        const unsigned char* c = to.c + place.c + offset(p.c, line, first, 0);
        unsigned char* d = to.d + place.d + offset(p.d, line, first, 0);
        unsigned from = staged + 4 * (own * p.staged_pitch + index);
        // The addend may be D, so its loads only overlap if they are written before the stores.
        const auto write_lines = [&](auto count) {
            constexpr int kCount = decltype(count)::value;
            Pack<float, kLen> sums[kCount];
            Outputs addends[kCount] = {};
            Side lines[kCount];
#pragma unroll
            for (int i = 0; i < kCount; ++i) {
                sums[i] = shared_at<Pack<float, kLen>>(from);
                lines[i] = side_at(to.hook, to.transposed, line);
                if (kReadsAddend) addends[i] = *reinterpret_cast<const Outputs*>(c);
                line += step, from += 4 * step * p.staged_pitch, c += p.c.data[2];
            }
#pragma unroll
            for (int i = 0; i < kCount; ++i, d += p.d.data[2]) {
                // Outputs are converted in pairs.
                float results[kLen + kLen % 2] = {};
#pragma unroll
                for (unsigned e = 0; e < kLen; ++e) {
                    results[e] = apply_hook(to, batch, lines[i], sides[e], sums[i].values[e], 0,
                                            Format::widen(addends[i].values[e]));
                }
                const auto outputs = convert(results);
                *reinterpret_cast<Outputs*>(d) = reinterpret_cast<const Outputs&>(outputs);
            }
        };
        const int end = outer.first + outer.count;
#pragma unroll 1
        while (kLinesAtOnce > 1 && line + (kLinesAtOnce - 1) * step < end)
            write_lines(std::integral_constant<int, kLinesAtOnce>());
#pragma unroll 1
        while (line < end) write_lines(std::integral_constant<int, 1>());
    }
};
