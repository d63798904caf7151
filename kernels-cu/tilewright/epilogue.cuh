// The one epilogue hook of the bundled products. An epilogue, traced or written by hand, is
//
//     __device__ float name(const tw::EpilogueInput& in);
//
// The kernel loads what it reads, keeps to the output's bounds and converts the result.
#pragma once

#include "float16.cuh"

namespace tw {

template <class Accumulator>
struct EpilogueInputOf {
    Accumulator accumulator;
    Accumulator second;  // In a gated pair: the product with the second weight.
    unsigned row, column, batch;
    Accumulator scalar[2];  // Numbers given at launch, such as alpha and beta.
    float per_row[2];       // This row's element of each vector over rows.
    float per_column[2];    // This column's element of each vector over columns.
    Accumulator matrix;     // This coordinate's element of a tensor shaped like the output.
};

using EpilogueInput = EpilogueInputOf<float>;

enum VectorFormat { kVectorF32, kVectorF16, kVectorBf16 };

// The raw bits of an element of a `HookVector`. The index must be in bounds.
//
// Epilogues unroll dozens of these and of `decode`. With branches in place of the predicates, a
// product would take about 5% longer to compile.
template <class Vector>
__device__ __forceinline__ unsigned load_bits(const Vector& vector, unsigned index) {
    const unsigned bytes = vector.format == kVectorF32 ? 4 : 2;
    unsigned bits = __float_as_uint(vector.absent);
    // Volatile, so that it stays behind `wait_for_previous_grid`.
    asm volatile(
        "{ .reg .pred present, wide, narrow; .reg .b64 at;\n"
        "setp.ne.u64 present, %1, 0; setp.eq.and.u32 wide|narrow, %3, 4, present;\n"
        "mad.wide.u32 at, %2, %3, %1;\n"
        "@wide ld.global.u32 %0, [at]; @narrow ld.global.u16 %0, [at]; }"
        : "+r"(bits)
        : "l"(vector.data), "r"(index * vector.stride), "r"(bytes));
    return bits;
}

// Brings an element close, for a load that will come too late to hide device memory's latency.
template <class Vector>
__device__ __forceinline__ void prefetch_element(const Vector& vector, unsigned index) {
    if (vector.data == nullptr) return;
    const auto bytes = 1ull * (index * vector.stride) * (vector.format == kVectorF32 ? 4 : 2);
    asm volatile("prefetch.global.L1 [%0];" ::"l"(vector.data + bytes));
}

// The same for the vectors of a `HookOperands` that an epilogue reads.
template <unsigned kRowVectors, unsigned kColumnVectors, class Operands>
__device__ __forceinline__ void prefetch_vectors(const Operands& hook, unsigned row,
                                                 unsigned column) {
    if (kRowVectors > 0) prefetch_element(hook.row0, row);
    if (kRowVectors > 1) prefetch_element(hook.row1, row);
    if (kColumnVectors > 0) prefetch_element(hook.column0, column);
    if (kColumnVectors > 1) prefetch_element(hook.column1, column);
}

template <class Vector>
__device__ __forceinline__ float decode(const Vector& vector, unsigned bits) {
    if (vector.format == kVectorF16) return Float16::widen(bits);
    return __uint_as_float(vector.format == kVectorBf16 ? bits << 16 : bits);
}

template <class Vector>
__device__ __forceinline__ float load_element(const Vector& vector, unsigned index) {
    return decode(vector, load_bits(vector, index));
}

// An input with the scalars of a `HookOperands`, and zeros elsewhere.
template <class Accumulator, class Operands>
__device__ __forceinline__ EpilogueInputOf<Accumulator> scalar_input(const Operands& operands) {
    EpilogueInputOf<Accumulator> input{};
    memcpy(&input.scalar[0], &operands.scalar0, sizeof(Accumulator));
    memcpy(&input.scalar[1], &operands.scalar1, sizeof(Accumulator));
    return input;
}

}  // namespace tw
