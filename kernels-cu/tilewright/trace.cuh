// What printed traces call. Each operation is defined on every input and means what it means in
// Rust, and each access is bounded, so a trace has no way to fault.
#pragma once

#include <type_traits>

namespace tw::op {

#define TW_OP __device__ __forceinline__

template <class T>
constexpr bool kIsInteger = std::is_integral_v<T>;

// The unsigned type in which arithmetic on an integer wraps.
template <class T>
using Word = std::conditional_t<sizeof(T) == 8, unsigned long long, unsigned>;

template <class To, class From>
TW_OP To reinterpret(From value) {
    To result;
    memcpy(&result, &value, sizeof(To));
    return result;
}

// Floats saturate on the way to an integer, and NaN gives 0. Narrow floats go through `float`.
template <class To, class From>
TW_OP To cast(From value) {
    if constexpr (std::is_class_v<From>) {
        return cast<To>(static_cast<float>(value));
    } else if constexpr (std::is_class_v<To>) {
        return To(static_cast<float>(value));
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

// The `_rn` forms are never fused with a neighbour.
#define TW_ARITHMETIC(name, symbol)                                                        \
    template <class T>                                                                     \
    TW_OP T name(T a, T b) {                                                               \
        if constexpr (kIsInteger<T>) {                                                     \
            return static_cast<T>(static_cast<Word<T>>(a) symbol static_cast<Word<T>>(b)); \
        } else if constexpr (sizeof(T) == 2) {                                             \
            return __h##name##_rn(a, b);                                                   \
        } else if constexpr (sizeof(T) == 4) {                                             \
            return __f##name##_rn(a, b);                                                   \
        } else {                                                                           \
            return __d##name##_rn(a, b);                                                   \
        }                                                                                  \
    }
TW_ARITHMETIC(add, +)
TW_ARITHMETIC(sub, -)
TW_ARITHMETIC(mul, *)
#undef TW_ARITHMETIC

template <class T>
TW_OP T neg(T a) {
    if constexpr (kIsInteger<T>) return sub<T>(0, a);
    return -a;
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

template <class T, int kCount>
struct Lanes {
    T lane[kCount];
};

// Lanes as the 32-bit registers that hold them.
template <class T, int kCount>
TW_OP auto pack(Lanes<T, kCount> lanes) {
    return reinterpret<Lanes<unsigned, sizeof(lanes) / 4>>(lanes);
}

// The built-in type that moves this many bytes in one instruction.
template <int kBytes>
using Chunk = std::conditional_t<
    kBytes == 1, unsigned char,
    std::conditional_t<
        kBytes == 2, unsigned short,
        std::conditional_t<kBytes == 4, unsigned, std::conditional_t<kBytes == 8, uint2, uint4>>>>;

// `len` elements, aligned for the widest access to them. An access of `kCount` lanes that is out of
// bounds, or not at a multiple of `kCount`, loads zeros or stores nothing.
template <class T, class Length>
struct Memory {
    using Element = std::remove_const_t<T>;

    T* data;
    Length len;

    template <int kCount, class Index>
    TW_OP bool allows(Index index) const {
        return index % kCount == 0 && index < len - len % kCount;
    }

    template <int kCount, class Index>
    TW_OP Lanes<Element, kCount> load(Index index, bool wanted = true) const {
        using Bits = Chunk<kCount * sizeof(T)>;
        Bits bits{};
        if (wanted && allows<kCount>(index)) bits = *reinterpret_cast<const Bits*>(data + index);
        return reinterpret<Lanes<Element, kCount>>(bits);
    }

    template <int kCount, class Index>
    TW_OP void store(Index index, Lanes<Element, kCount> lanes, bool wanted = true) const {
        using Bits = Chunk<kCount * sizeof(T)>;
        const Bits bits = reinterpret<Bits>(lanes);
        if (wanted && allows<kCount>(index)) *reinterpret_cast<Bits*>(data + index) = bits;
    }
};

#undef TW_OP

}  // namespace tw::op
