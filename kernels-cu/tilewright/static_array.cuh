// The twins of Rust's `StaticallyIndexedArray` and `ContainerElementPicker`. With constant
// indices, an array stays in registers, or in the constant bank if it is a parameter.
#pragma once

#define TW_STATIC __host__ __device__ __forceinline__ constexpr

namespace tw {

template <int kValue>
struct Number {
    static constexpr int value = kValue;
    TW_STATIC operator int() const { return kValue; }
};

template <int... kIndices>
struct Picks {};

// Calls body(Number<i>{}) for i = kBegin, kBegin + kStep and so on, stopping before kEnd.
template <int kBegin, int kEnd, int kStep = 1, class Body>
TW_STATIC void static_for(Body&& body) {
    static_assert(kStep != 0 && (kEnd - kBegin) % kStep == 0 && (kEnd - kBegin) / kStep >= 0,
                  "the step must lead from the beginning exactly to the end");
    constexpr int kTurns = (kEnd - kBegin) / kStep;
    if constexpr (kTurns == 1) {
        body(Number<kBegin>{});
    } else if constexpr (kTurns > 1) {
        // Halving keeps a long loop within the compiler's depth of instantiation.
        constexpr int kMiddle = kBegin + kTurns / 2 * kStep;
        static_for<kBegin, kMiddle, kStep>(body);
        static_for<kMiddle, kEnd, kStep>(body);
    }
}

// Calls f(a[i], b[i]) from i = 0 upward.
template <class A, class B, class F>
TW_STATIC void for_each_pair(A& a, const B& b, F f) {
    static_assert(A::size() == B::size(), "the containers differ in size");
    static_for<0, A::size()>([&](auto i) { f(a[i], b[i]); });
}

// What the array and the picker share. Both take any container of their size on the right.
#define TW_CONTAINER_METHODS                                          \
    template <int kIndex>                                             \
    TW_STATIC auto& operator[](Number<kIndex>) {                      \
        return at<kIndex>();                                          \
    }                                                                 \
    template <int kIndex>                                             \
    TW_STATIC auto& operator[](Number<kIndex>) const {                \
        return at<kIndex>();                                          \
    }                                                                 \
    template <class Other>                                            \
    TW_STATIC void assign(const Other& other) {                       \
        for_each_pair(*this, other, [](auto& a, auto b) { a = b; });  \
    }                                                                 \
    template <class Other>                                            \
    TW_STATIC auto& operator+=(const Other& other) {                  \
        for_each_pair(*this, other, [](auto& a, auto b) { a += b; }); \
        return *this;                                                 \
    }                                                                 \
    template <class Other>                                            \
    TW_STATIC auto& operator-=(const Other& other) {                  \
        for_each_pair(*this, other, [](auto& a, auto b) { a -= b; }); \
        return *this;                                                 \
    }

template <class Array, int... kPicks>
class ContainerElementPicker;

// An aggregate: `StaticallyIndexedArray<float, 4> a{};` is zero, as in Rust.
template <class T, int kSize>
struct StaticallyIndexedArray {
    static_assert(kSize > 0, "C++ has no array of 0 elements");
    using Element = T;

    T data[kSize];

    static TW_STATIC int size() { return kSize; }

    template <int kIndex>
    TW_STATIC T& at() {
        static_assert(0 <= kIndex && kIndex < kSize, "the static index is out of range");
        return data[kIndex];
    }

    template <int kIndex>
    TW_STATIC const T& at() const {
        static_assert(0 <= kIndex && kIndex < kSize, "the static index is out of range");
        return data[kIndex];
    }

    // Unchecked. An index that is not constant after unrolling moves a local array to memory.
    TW_STATIC T& operator[](int index) { return data[index]; }
    TW_STATIC const T& operator[](int index) const { return data[index]; }

    template <int... kPicks>
    TW_STATIC auto pick(Picks<kPicks...> = {}) {
        return ContainerElementPicker<StaticallyIndexedArray, kPicks...>(*this);
    }

    template <int... kPicks>
    TW_STATIC auto pick(Picks<kPicks...> = {}) const {
        return ContainerElementPicker<const StaticallyIndexedArray, kPicks...>(*this);
    }

    TW_CONTAINER_METHODS
};

// A view whose element i is array[kPicks[i]]. It is read-only if `Array` is const. Where picks
// repeat, the last write wins and sums accumulate.
template <class Array, int... kPicks>
class ContainerElementPicker {
    static_assert(((0 <= kPicks && kPicks < Array::size()) && ...), "a pick is out of range");

    template <int kIndex>
    static TW_STATIC int picked() {
        static_assert(0 <= kIndex && kIndex < size(), "the static index is out of range");
        constexpr int kAll[] = {kPicks..., 0};
        return kAll[kIndex];
    }

    Array& array_;

public:
    using Element = typename Array::Element;

    TW_STATIC explicit ContainerElementPicker(Array& array) : array_(array) {}

    static TW_STATIC int size() { return sizeof...(kPicks); }

    template <int kIndex>
    TW_STATIC auto& at() const {
        return array_.template at<picked<kIndex>()>();
    }

    // The result views the array itself, so it may outlive this picker.
    template <int... kOuter>
    TW_STATIC auto pick(Picks<kOuter...> = {}) const {
        return ContainerElementPicker<Array, picked<kOuter>()...>(array_);
    }

    TW_STATIC auto gather() const {
        return StaticallyIndexedArray<Element, size()>{{array_.template at<kPicks>()...}};
    }

    TW_CONTAINER_METHODS
};

}  // namespace tw

#undef TW_CONTAINER_METHODS
#undef TW_STATIC
