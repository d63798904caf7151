// What printed traces call. Each operation is defined on every input and means what it means in
// Rust, and each access is bounded, so a trace has no way to fault.
#pragma once

#include <type_traits>

#include "divisor.cuh"
#include "float16.cuh"

namespace tw::op {

#define TW_OP __device__ __forceinline__

template <class T>
constexpr bool kIsInteger = std::is_integral_v<T>;

// The unsigned type in which arithmetic on an integer wraps.
template <class T>
using Word = std::conditional_t<sizeof(T) == 8, unsigned long long, unsigned>;

template <class T>
TW_OP Word<T> bits(T value) {
    if constexpr (std::is_same_v<T, float>) {
        return __float_as_uint(value);
    } else if constexpr (std::is_same_v<T, double>) {
        return __double_as_longlong(value);
    } else {
        return static_cast<Word<T>>(value) & ~0ull >> (64 - 8 * sizeof(T));
    }
}

// The value of the low bits of `word`.
template <class T>
TW_OP T from_bits(unsigned long long word) {
    if constexpr (std::is_same_v<T, float>) {
        return __uint_as_float(static_cast<unsigned>(word));
    } else if constexpr (std::is_same_v<T, double>) {
        return __longlong_as_double(word);
    } else {
        return static_cast<T>(word);
    }
}

// Narrow floats are their bits, which spares each kernel the compile time of CUDA's headers.
enum class F16 : unsigned short {};
enum class Bf16 : unsigned short {};

TW_OP float widen(F16 value) { return Float16::widen(static_cast<unsigned short>(value)); }

TW_OP float widen(Bf16 value) { return from_bits<float>(bits(value) << 16); }

// Before sm_90 a bf16 has no instruction but the fused one, so `a + b` is `a * 1 + b`, and `a * b`
// is `a * b + -0`. These identities are exact.
template <class T>
constexpr unsigned kOne = std::is_same_v<T, F16> ? 0x3C00 : 0x3F80;
constexpr unsigned kSign16 = 0x8000;

// Operations on two narrow floats in one word, the first in the low bits.
template <class T>
struct Pair;

// Converting a pair is the faster instruction, even for one value.
#define TW_NARROW(Type, format)                                                                    \
    template <>                                                                                    \
    struct Pair<Type> {                                                                            \
        static TW_OP unsigned join(float low, float high) {                                        \
            return Float16Of<std::is_same_v<Type, Bf16>>::narrow(low, high);                       \
        }                                                                                          \
        static TW_OP unsigned fused(unsigned a, unsigned b, unsigned c) {                          \
            asm("fma.rn." format "x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));                 \
            return a;                                                                              \
        }                                                                                          \
        static TW_OP unsigned add(unsigned a, unsigned b) {                                        \
            return fused(a, kOne<Type> * 0x10001, b);                                              \
        }                                                                                          \
        static TW_OP unsigned mul(unsigned a, unsigned b) {                                        \
            return fused(a, b, kSign16 * 0x10001);                                                 \
        }                                                                                          \
    };                                                                                             \
    TW_OP Type narrow(float value, Type) { return static_cast<Type>(Pair<Type>::join(value, 0)); } \
    TW_OP Type fused(Type a, Type b, Type c) {                                                     \
        using Bits = unsigned short;                                                               \
        Bits result;                                                                               \
        asm("fma.rn." format " %0, %1, %2, %3;"                                                    \
            : "=h"(result)                                                                         \
            : "h"(Bits(a)), "h"(Bits(b)), "h"(Bits(c)));                                           \
        return static_cast<Type>(result);                                                          \
    }
TW_NARROW(F16, "f16")
TW_NARROW(Bf16, "bf16")
#undef TW_NARROW

// Floats saturate on the way to an integer, and NaN gives 0. Narrow floats go through `float`.
template <class To, class From>
TW_OP To cast(From value) {
    if constexpr (std::is_enum_v<From>) {
        return cast<To>(widen(value));
    } else if constexpr (std::is_enum_v<To>) {
        return narrow(static_cast<float>(value), To{});
    } else if constexpr (kIsInteger<From> || !kIsInteger<To>) {
        return static_cast<To>(value);
    } else {
        constexpr int kDigits = 8 * sizeof(To) - std::is_signed_v<To>;
        constexpr To kGreatest = static_cast<To>(~0ull >> (64 - kDigits));
        constexpr To kLeast = static_cast<To>(~kGreatest);
        if (value >= 2 * static_cast<From>(1ull << (kDigits - 1))) return kGreatest;
        if (value > static_cast<From>(kLeast)) return static_cast<To>(value);
        return value == value ? kLeast : 0;
    }
}

template <class T>
TW_OP T add(T a, T b) {
    if constexpr (kIsInteger<T>) {
        return static_cast<T>(static_cast<Word<T>>(a) + static_cast<Word<T>>(b));
    } else {
        return fused(a, static_cast<T>(kOne<T>), b);
    }
}

template <class T>
TW_OP T sub(T a, T b) {
    if constexpr (kIsInteger<T> && sizeof(T) < 4) {
        // Not as `neg.s16`: ptxas 13.0 can widen that without wrapping it first.
        int difference;
        asm("sub.s32 %0, %1, %2;" : "=r"(difference) : "r"(+a), "r"(+b));
        return static_cast<T>(difference);
    } else if constexpr (kIsInteger<T>) {
        return static_cast<T>(static_cast<Word<T>>(a) - static_cast<Word<T>>(b));
    } else {
        return add(a, static_cast<T>(bits(b) ^ kSign16));
    }
}

// Unlike `*`, this is never fused with an addition.
template <class T>
TW_OP T mul(T a, T b) {
    if constexpr (kIsInteger<T>) {
        return static_cast<T>(static_cast<Word<T>>(a) * static_cast<Word<T>>(b));
    } else if constexpr (sizeof(T) == 2) {
        return fused(a, b, static_cast<T>(kSign16));
    } else if constexpr (sizeof(T) == 4) {
        return __fmul_rn(a, b);
    } else {
        return __dmul_rn(a, b);
    }
}

template <class T>
TW_OP T neg(T a) {
    if constexpr (kIsInteger<T>) {
        return sub<T>(0, a);
    } else {
        return -a;
    }
}

template <class T>
TW_OP T abs(T a) {
    if constexpr (!kIsInteger<T>) {
        return fabs(a);
    } else {
        return a > 0 ? a : neg(a);
    }
}

// For integers. A divisor of 0 gives 0.
template <class T>
TW_OP T div(T a, T b) {
    if (std::is_signed_v<T> && b == static_cast<T>(-1)) return neg(a);
    return b == 0 ? 0 : a / b;
}

template <class T>
TW_OP T rem(T a, T b) {
    return b == 0 || (std::is_signed_v<T> && b == static_cast<T>(-1)) ? 0 : a % b;
}

template <class T>
TW_OP T shl(T a, unsigned count) {
    return static_cast<T>(static_cast<Word<T>>(a) << count % (8 * sizeof(T)));
}

template <class T>
TW_OP T shr(T a, unsigned count) {
    return a >> count % (8 * sizeof(T));
}

template <class T>
TW_OP T mul_high(T a, T b) {
    if constexpr (sizeof(T) < 4) {
        return static_cast<T>(static_cast<long long>(a) * b >> 8 * sizeof(T));
    } else if constexpr (sizeof(T) == 4) {
        return std::is_signed_v<T> ? __mulhi(a, b) : __umulhi(a, b);
    } else {
        return std::is_signed_v<T> ? __mul64hi(a, b) : __umul64hi(a, b);
    }
}

#define TW_APPROXIMATE(name, suffix)                          \
    TW_OP float name##_approx(float x) {                      \
        asm(#name ".approx" suffix ".f32 %0, %0;" : "+f"(x)); \
        return x;                                             \
    }
TW_APPROXIMATE(tanh, "")
TW_APPROXIMATE(ex2, ".ftz")
TW_APPROXIMATE(lg2, ".ftz")
TW_APPROXIMATE(rcp, ".ftz")
TW_APPROXIMATE(sqrt, ".ftz")
TW_APPROXIMATE(rsqrt, ".ftz")
TW_APPROXIMATE(sin, ".ftz")
TW_APPROXIMATE(cos, ".ftz")
#undef TW_APPROXIMATE

// A traced kernel's parameters.
template <class T, int kCount>
struct Arguments {
    T words[kCount];
};

// The part of a lane that lies in a 32-bit word, if the lane starts at byte `at` of that word.
template <class T>
TW_OP unsigned part(T lane, int at) {
    if (at >= 0) return at < 4 ? static_cast<unsigned>(bits(lane)) << 8 * at : 0;
    return sizeof(T) == 8 && at == -4 ? static_cast<unsigned long long>(bits(lane)) >> 32 : 0;
}

// Word `kWord` of the lanes, as they would lie in memory.
template <int kWord = 0, class... T>
TW_OP unsigned pack(T... lanes) {
    unsigned word = 0;
    int at = -4 * kWord;
    ((word |= part(lanes, at), at += sizeof(T)), ...);
    return word;
}

// Lane `kLane` of what `Memory::load_lanes` gave.
template <class T, int kLane>
TW_OP T lane(uint4 words) {
    constexpr int kByte = kLane * sizeof(T);
    const unsigned low = kByte < 8 ? words.x : words.z, high = kByte < 8 ? words.y : words.w;
    if (sizeof(T) == 8) return from_bits<T>(static_cast<unsigned long long>(high) << 32 | low);
    const unsigned word = kByte % 8 < 4 ? low : high;
    if constexpr (sizeof(T) == 2) {
        // Only in this form does ptxas compute on both halves where they lie.
        unsigned short halves[2];
        asm("mov.b32 {%0, %1}, %2;" : "=h"(halves[0]), "=h"(halves[1]) : "r"(word));
        return static_cast<T>(halves[kLane % 2]);
    }
    return from_bits<T>(word >> kByte % 4 * 8);
}

// In PTX, as nvcc may split a plain assignment of a vector into words.
#define TW_STORE(space)                                                                       \
    template <int kBytes>                                                                     \
    TW_OP void store_##space(size_t address, uint4 words) {                                   \
        if (kBytes == 8) {                                                                    \
            asm volatile("st." #space ".v2.u32 [%0], {%1, %2};" ::"l"(address), "r"(words.x), \
                         "r"(words.y)                                                         \
                         : "memory");                                                         \
        } else {                                                                              \
            asm volatile("st." #space ".v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(address),       \
                         "r"(words.x), "r"(words.y), "r"(words.z), "r"(words.w)               \
                         : "memory");                                                         \
        }                                                                                     \
    }
TW_STORE(global)
TW_STORE(shared)
#undef TW_STORE

// `len` elements, aligned for the widest access to them. An access that is out of bounds, or not
// at a multiple of its number of lanes, loads zeros or stores nothing.
template <class T, class Length>
struct Memory {
    T* data;
    Length len;

    template <int kCount, class Index>
    TW_OP bool allows(Index index) const {
        return index % kCount == 0 && index < len - len % kCount;
    }

    // Only a buffer has a 64-bit length.
    static constexpr bool kIsBuffer = sizeof(Length) == 8;

    // Where a buffer is constant, a load need not wait for the stores before it.
    template <class Bits>
    static TW_OP Bits read(const void* at) {
        constexpr bool kIsInput = kIsBuffer && std::is_const_v<T>;
        return kIsInput ? __ldg(static_cast<const Bits*>(at)) : *static_cast<const Bits*>(at);
    }

    template <class Index>
    TW_OP auto load(Index index, bool wanted = true) const {
        using Element = std::remove_const_t<T>;
        if (!wanted || !allows<1>(index)) return Element{};
        if constexpr (std::is_enum_v<T>) {
            return static_cast<Element>(read<std::underlying_type_t<Element>>(data + index));
        } else {
            return read<Element>(data + index);
        }
    }

    template <class Index>
    TW_OP void store(Index index, T value, bool wanted = true) const {
        if (wanted && allows<1>(index)) data[index] = value;
    }

    template <int kCount, class Index>
    TW_OP uint4 load_lanes(Index index, bool wanted = true) const {
        constexpr int kBytes = kCount * sizeof(T);
        if (!wanted || !allows<kCount>(index)) return {};
        if (kBytes == 2) return {read<unsigned short>(data + index)};
        if (kBytes == 4) return {read<unsigned>(data + index)};
        if (kBytes == 16) return read<uint4>(data + index);
        const uint2 words = read<uint2>(data + index);
        return {words.x, words.y};
    }

    template <class Index, class... Lanes>
    TW_OP void store_lanes(Index index, bool wanted, Lanes... lanes) const {
        constexpr int kBytes = sizeof...(Lanes) * sizeof(T);
        const uint4 words{pack<0>(lanes...), pack<1>(lanes...), pack<2>(lanes...),
                          pack<3>(lanes...)};
        if (!wanted || !allows<sizeof...(Lanes)>(index)) return;
        if (kBytes == 2) *reinterpret_cast<unsigned short*>(data + index) = words.x;
        if (kBytes == 4) *reinterpret_cast<unsigned*>(data + index) = words.x;
        if (kBytes >= 8 && kIsBuffer)
            store_global<kBytes>(reinterpret_cast<size_t>(data + index), words);
        if (kBytes >= 8 && !kIsBuffer)
            store_shared<kBytes>(__cvta_generic_to_shared(data + index), words);
    }
};

// `kLen` elements of the kernel's parameters. An index wraps, which costs less than a test.
template <class T, unsigned kLen>
struct Table {
    const void* data;

    template <class Index>
    TW_OP T load(Index index, bool wanted = true) const {
        return wanted ? static_cast<const T*>(data)[index % kLen] : T{};
    }

    template <int kCount, class Index>
    TW_OP uint4 load_lanes(Index index, bool wanted = true) const {
        const Memory<const T, unsigned> all{static_cast<const T*>(data), kLen};
        return all.template load_lanes<kCount>(index / kCount % (kLen / kCount) * kCount, wanted);
    }
};

#undef TW_OP

}  // namespace tw::op
