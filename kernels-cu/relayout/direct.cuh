// The direct copy: each thread turns its units' numbers into coordinates, and moves them through
// registers. It takes any pair of views, and is fast where a unit is a wide vector.
#pragma once

#include "common.cuh"

// Where a thread's units lie, counted in units.
struct Places {
    i64 src[kUnits], dst[kUnits];
    // The coordinate along the first axis.
    i64 first[kUnits];
    bool exists[kUnits];
};

__device__ __forceinline__ u32 divide(u32 index, const DirectAxis& axis) {
    return axis.divisor.quotient(index);
}

__device__ __forceinline__ u64 divide(u64 index, const DirectAxis& axis) {
    return index / axis.length;
}

template <class Index>
__device__ __forceinline__ Places locate_as(const DirectParams& p) {
    Places at;
    Index rest[kUnits];
    TW_EACH(i, kUnits) {
        rest[i] = (static_cast<Index>(blockIdx.x) * kUnits + i) * kThreads + threadIdx.x;
        at.exists[i] = rest[i] < static_cast<Index>(p.units);
        at.src[i] = p.src_offset;
        at.dst[i] = p.dst_offset;
    }
#pragma unroll 1
    for (u32 d = 0; d < p.rank; ++d) {
        const DirectAxis& axis = p.axes.data[d];
        TW_EACH(i, kUnits) {
            const Index outer = divide(rest[i], axis);
            const Index coordinate = rest[i] - outer * static_cast<Index>(axis.length);
            rest[i] = outer;
            if (d == 0) at.first[i] = coordinate;
            at.src[i] += coordinate * static_cast<u64>(axis.src_stride);
            at.dst[i] += coordinate * static_cast<u64>(axis.dst_stride);
        }
    }
    if (p.src_swizzle.mask | p.dst_swizzle.mask) {
        TW_EACH(i, kUnits) {
            at.src[i] = swizzled(at.src[i], p.src_swizzle);
            at.dst[i] = swizzled(at.dst[i], p.dst_swizzle);
        }
    }
    return at;
}

__device__ __forceinline__ Places locate(const DirectParams& p) {
    const Places at = p.units >> 31 ? locate_as<u64>(p) : locate_as<u32>(p);
    tw::allow_next_grid();
    if (blockIdx.x < p.early_blocks) {
        TW_EACH(i, kUnits) {
            const i64 offset = at.src[i] * p.src_unit_bytes;
            if (at.exists[i] && offset < p.src_end) prefetch(p.src + offset);
        }
    }
    tw::wait_for_previous_grid();
    return at;
}

// Reads word `piece` of each unit, which has `pieces` of them.
template <class Word, class Value>
__device__ __forceinline__ void read(const DirectParams& p, const Places& at, u32 piece, u32 pieces,
                                     Value (&values)[kUnits]) {
    const Word* src = reinterpret_cast<const Word*>(p.src) + piece;
    const Word pad = padding<Word>(p, piece * sizeof(Word));
    TW_EACH(i, kUnits) values[i] = at.exists[i] && !p.pads ? src[at.src[i] * pieces] : pad;
}

template <class Word, class Value>
__device__ __forceinline__ void write(const DirectParams& p, const Places& at, u32 piece,
                                      u32 pieces, const Value (&values)[kUnits]) {
    Word* dst = reinterpret_cast<Word*>(p.dst) + piece;
    TW_EACH(i, kUnits) {
        if (at.exists[i]) dst[at.dst[i] * pieces] = values[i];
    }
}

__device__ __forceinline__ void copy_direct(const DirectParams& p) {
    const Places at = locate(p);
    const auto move = [&](auto word) {
        using Word = decltype(word);
        Word values[kUnits];
        if (p.pieces == 1) {
            read<Word>(p, at, 0, 1, values);
            write<Word>(p, at, 0, 1, values);
            return;
        }
#pragma unroll 1
        for (u32 piece = 0; piece < p.pieces; ++piece) {
            read<Word>(p, at, piece, p.pieces, values);
            write<Word>(p, at, piece, p.pieces, values);
        }
    };
    if (p.word_bytes == 16) {
        move(uint4{});
    } else {
        with_word(p.word_bytes, move);
    }
}
