// The one way from sums to outputs: the hook and the conversion.
//
// Of rows and columns, `inner` is the index along which D is written in runs, and `outer` the
// other.
#pragma once

#include <tilewright/epilogue.cuh>

// A row or a column, as the hook sees it.
struct Side {
    unsigned index;
    float vectors[2];
};

__device__ __forceinline__ Side side_at(const HookOperands& hook, bool is_column, unsigned index) {
    Side side{index};
    const HookVector* vectors = is_column ? &hook.column0 : &hook.row0;
    const int count = is_column ? kColumnVectors : kRowVectors;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
        if (i < count) side.vectors[i] = tw::load_element(vectors[i], index);
    }
    return side;
}

__device__ __forceinline__ Accumulator apply_hook(const HookOperands& hook, unsigned batch,
                                                  const Side row, const Side column,
                                                  Accumulator sum, Accumulator second,
                                                  Accumulator addend) {
    auto input = tw::scalar_input<Accumulator>(hook);
    input.accumulator = sum;
    input.second = second;
    input.matrix = addend;
    input.batch = batch;
    input.row = row.index;
    input.column = column.index;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
        input.per_row[i] = row.vectors[i];
        input.per_column[i] = column.vectors[i];
    }
    return epilogue(input);
}

__device__ __forceinline__ Accumulator apply_hook(const Destination& to, unsigned batch,
                                                  const Side outer, const Side inner,
                                                  Accumulator sum, Accumulator second,
                                                  Accumulator addend) {
    return apply_hook(to.hook, batch, to.transposed ? Side(inner) : Side(outer),
                      to.transposed ? Side(outer) : Side(inner), sum, second, addend);
}

// The offset of a coordinate, by three strides.
template <class Strides>
__device__ __forceinline__ long long offset(const Strides& strides, unsigned i, unsigned j,
                                            unsigned k) {
    return i * strides.data[0] + j * strides.data[1] + k * strides.data[2];
}

// Neighbours that move in as few instructions as their size allows.
template <class T, int kCount>
struct alignas(kCount * sizeof(T) < 16 ? kCount * sizeof(T) : 16) Pack {
    T values[kCount];
};

// How outputs are held and converted. Those of 16 bits are converted in pairs, which is several
// times faster.
template <class T>
struct FormatOf {
    using Bits = T;

    static __device__ __forceinline__ T widen(T value) { return value; }

    static __device__ __forceinline__ void narrow(T* to, T low, T high) {
        to[0] = low;
        to[1] = high;
    }
};

template <bool kIsBf16>
struct FormatOf<tw::Float16Of<kIsBf16>> {
    using Bits = unsigned short;

    static __device__ __forceinline__ float widen(Bits bits) {
        return kIsBf16 ? __uint_as_float(unsigned{bits} << 16) : tw::Float16::widen(bits);
    }

    static __device__ __forceinline__ void narrow(Bits* to, float low, float high) {
        const unsigned pair = tw::Float16Of<kIsBf16>::narrow(low, high);
        asm("mov.b32 {%0, %1}, %2;" : "=h"(to[0]), "=h"(to[1]) : "r"(pair));
    }
};

using Format = FormatOf<Output>;
using Bits = Format::Bits;

template <int kCount>
__device__ __forceinline__ Pack<Bits, kCount> convert(const Accumulator (&results)[kCount]) {
    Pack<Bits, kCount> pack;
#pragma unroll
    for (int i = 0; i < kCount; i += 2) Format::narrow(pack.values + i, results[i], results[i + 1]);
    return pack;
}
