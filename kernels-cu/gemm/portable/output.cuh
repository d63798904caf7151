// Writes D through any modes, in runs.
#pragma once

#include <tilewright/grid.cuh>

#include "fetch.cuh"
#include "hook.cuh"
#include "modes.cuh"

// A value of the outer index, with the batch's offsets added to its own.
struct alignas(16) Line {
    long long c, d;
    Side side;
    // So that a line is stored as two whole vectors.
    unsigned unused;
};

__device__ __forceinline__ Line line_at(const ModeTable& table, const Destination& to,
                                        const Place& batch, unsigned outer) {
    const Place place = locate(table, to.outer, outer);
    return {batch.c + place.c, batch.d + place.d, side_at(to.hook, to.transposed, outer)};
}

using Sums = Pack<Accumulator, kRun>;
using Outputs = Pack<Bits, kRun>;

// Sums in shared memory. A run of f64 is two chunks, which change places in every other 128 bytes.
template <class T>
__device__ __forceinline__ T& sums_at(unsigned address) {
    static_assert(sizeof(T) <= 16);
    return shared_at<T>(sizeof(Accumulator) == 8 ? address ^ (address >> 3 & 16) : address);
}

union SumChunks {
    Sums sums;
    uint4 chunks[sizeof(Sums) / 16];
};

__device__ __forceinline__ Sums load_run(unsigned address) {
    SumChunks run;
#pragma unroll
    for (unsigned at = 0; at < sizeof run; at += 16)
        run.chunks[at / 16] = sums_at<uint4>(address + at);
    return run.sums;
}

__device__ __forceinline__ void store_run(unsigned address, const SumChunks run) {
#pragma unroll
    for (unsigned at = 0; at < sizeof run; at += 16)
        sums_at<uint4>(address + at) = run.chunks[at / 16];
}

// `kRun` consecutive values of the inner index, of which the first is in bounds.
class Run {
public:
    __device__ __forceinline__ Run(const ModeTable& table, const Destination& to, unsigned first)
        : to(to), count(min(to.inner.size - first, kRun)), is_packed(to.packed && count == kRun) {
#pragma unroll
        for (unsigned i = 0; i < kRun; ++i) {
            const unsigned inner = min(first + i, to.inner.size - 1);
            sides[i] = side_at(to.hook, !to.transposed, inner);
            if (i > 0 && is_packed) continue;
            const Place place = locate(table, to.inner, inner);
            c[i] = place.c;
            d[i] = place.d;
        }
    }

    __device__ __forceinline__ void prefetch_addend(const Line& line) const {
        tw::prefetch_to_l2(to.c + line.c + c[0]);
    }

    __device__ __forceinline__ Outputs load_addend(const Line& line) const {
        Outputs addend{};
        if (!kUsesMatrix || to.c == nullptr) return addend;
        if (is_packed) return *reinterpret_cast<const Outputs*>(to.c + line.c + c[0]);
#pragma unroll
        for (unsigned i = 0; i < kRun; ++i) {
            addend.values[i] = *reinterpret_cast<const Bits*>(to.c + line.c + c[i]);
        }
        return addend;
    }

    __device__ __forceinline__ void store(const Line& line, unsigned batch, const Sums& sums,
                                          const Sums& seconds, const Outputs& addend) const {
        Accumulator results[kRun];
#pragma unroll
        for (unsigned i = 0; i < kRun; ++i) {
            results[i] = apply_hook(to, batch, line.side, sides[i], sums.values[i],
                                    seconds.values[i], Format::widen(addend.values[i]));
        }
        const Outputs outputs = convert(results);
        if (is_packed) {
            *reinterpret_cast<Outputs*>(to.d + line.d + d[0]) = outputs;
            return;
        }
#pragma unroll
        for (unsigned i = 0; i < kRun; ++i) {
            if (i < count) *reinterpret_cast<Bits*>(to.d + line.d + d[i]) = outputs.values[i];
        }
    }

private:
    const Destination& to;
    const unsigned count;
    const bool is_packed;
    long long c[kRun], d[kRun];
    Side sides[kRun];
};
