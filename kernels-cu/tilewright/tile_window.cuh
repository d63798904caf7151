// Composable Kernel's tile window: a thread's share of a tile, and its place in a tensor.
// `Distribution` and `Descriptor` are the structs that Rust's values of those names print.
#pragma once

#include <tilewright/static_array.cuh>

#define TW_INLINE __host__ __device__ __forceinline__

namespace tw {
namespace detail {

// Calls f(item(0), .., item(kCount - 1)).
template <int kCount, class F, class Item, class... Done>
TW_INLINE auto spread(F f, Item item, Done... done) {
    if constexpr (sizeof...(Done) == kCount) {
        return f(done...);
    } else {
        return spread<kCount>(f, item, done..., item(static_cast<int>(sizeof...(Done))));
    }
}

template <class A, class B>
TW_INLINE constexpr bool same_element(int thread, int value_in_a, int value_in_b) {
    for (int k = 0; k < A::rank; ++k) {
        if (A::coordinate(k, thread, value_in_a) != B::coordinate(k, thread, value_in_b)) {
            return false;
        }
    }
    return true;
}

template <class A, class B>
TW_INLINE constexpr bool same_threads() {
    bool same = A::rank == B::rank && A::threads == B::threads && A::values == B::values;
    for (int thread = 0; same && thread < A::threads; ++thread) {
        same = same_element<A, B>(thread, 0, 0);
    }
    return same;
}

// The value that holds in `From` what `value` holds in `To`, or -1.
template <class From, class To>
TW_INLINE constexpr int source_of(int value) {
    for (int source = 0; source < From::values; ++source) {
        if (same_element<From, To>(0, source, value)) return source;
    }
    return -1;
}

template <class T>
__host__ __device__ T without_const(const T*);

template <class T, int kLanes>
struct alignas(kLanes == 1 ? alignof(T) : kLanes * sizeof(T)) Pack {
    T lanes[kLanes];
};

}  // namespace detail

// The values that one thread holds of a tile. They stay in registers.
template <class T, class Distribution>
struct DistributedTile {
    StaticallyIndexedArray<T, Distribution::values> values;

    // Calls visit(value, c0, c1, ..) with each value of `thread` and its coordinate in the tile.
    template <class Visit>
    TW_INLINE void sweep(unsigned thread, Visit visit) {
        static_for<0, Distribution::values>([&](auto v) {
            detail::spread<Distribution::rank>(
                [&](auto... coordinate) { visit(values[v], coordinate...); },
                [&](int k) { return Distribution::coordinate(k, thread, v); });
        });
    }

    // The same elements in the order of `Target`, converted to `U`. Reordering costs nothing.
    template <class Target, class U = T>
    TW_INLINE DistributedTile<U, Target> shuffle() const {
        static_assert(detail::same_threads<Distribution, Target>(),
                      "a shuffle cannot move elements between threads");
        DistributedTile<U, Target> shuffled;
        static_for<0, Target::values>([&](auto v) {
            constexpr int kSource = detail::source_of<Distribution, Target>(decltype(v)::value);
            static_assert(kSource >= 0, "a shuffle cannot move elements between threads");
            shuffled.values[v] = static_cast<U>(values.data[kSource]);
        });
        return shuffled;
    }
};

// One thread's view of a tile in a tensor. The tile may hang over any edge: there, and in the
// tensor's own padding, a load gives a chosen value and a store does nothing.
//
// Loads and stores use vectors of up to 16 bytes along a dimension where the distribution, the
// descriptor, the origin and the pointer all allow it, and single elements otherwise.
template <class Distribution, class Descriptor, class T>
class TileWindow {
    static_assert(Distribution::rank == Descriptor::rank, "the tile and the tensor differ in rank");
    static constexpr int kRank = Descriptor::rank;

public:
    using Index = typename Descriptor::Index;
    using Element = decltype(detail::without_const(static_cast<T*>(nullptr)));

    // `data` is the element at offset 0. An origin may be negative, if the length less the origin
    // still fits `Index`.
    template <class... Origin>
    TW_INLINE TileWindow(T* data, const Descriptor& descriptor, unsigned thread, Origin... origin)
        : data_(data), descriptor_(descriptor), thread_(thread) {
        move_by(origin...);
    }

    template <class... Step>
    TW_INLINE void move_by(Step... step) {
        static_assert(sizeof...(Step) == kRank, "there must be one number for each dimension");
        origin_ += StaticallyIndexedArray<Index, kRank>{{static_cast<Index>(step)...}};
    }

    TW_INLINE DistributedTile<Element, Distribution> load(Element padding = {}) const {
        DistributedTile<Element, Distribution> tile;
        for_each_vector([&](auto first, auto lanes, auto gap, bool is_inside, auto offset) {
            constexpr int kLanes = decltype(lanes)::value;
            detail::Pack<Element, kLanes> pack;
            static_for<0, kLanes>([&](auto lane) { pack.lanes[lane] = padding; });
            if (is_inside) pack = *reinterpret_cast<const decltype(pack)*>(data_ + offset);
            static_for<0, kLanes>(
                [&](auto lane) { tile.values.data[first + lane * gap] = pack.lanes[lane]; });
        });
        return tile;
    }

    // Every replica writes, so all must hold the same values.
    TW_INLINE void store(const DistributedTile<Element, Distribution>& tile) const {
        for_each_vector([&](auto first, auto lanes, auto gap, bool is_inside, auto offset) {
            constexpr int kLanes = decltype(lanes)::value;
            detail::Pack<Element, kLanes> pack;
            static_for<0, kLanes>(
                [&](auto lane) { pack.lanes[lane] = tile.values.data[first + lane * gap]; });
            if (is_inside) *reinterpret_cast<decltype(pack)*>(data_ + offset) = pack;
        });
    }

    // Calls update(&element, value) for each value that has an element: `atomicAdd`, say.
    template <class U, class Update>
    TW_INLINE void update(const DistributedTile<U, Distribution>& tile, Update update) const {
        visit_vectors<1, 1>([&](auto v, auto, auto, bool is_inside, auto offset) {
            if (is_inside) update(data_ + offset, tile.values[v]);
        });
    }

private:
    // The widest vector along a dimension that is not ruled out at compile time.
    static TW_INLINE constexpr int widest(int dimension) {
        int lanes = 16 % sizeof(T) == 0 ? 16 / sizeof(T) : 1;
        while (Distribution::run_length(dimension) % lanes != 0) lanes /= 2;
        if constexpr (__is_empty(Descriptor)) {
            while (Descriptor::vector_width(dimension) % lanes != 0) lanes /= 2;
        }
        return lanes;
    }

    // Takes the last dimension below `kEnd` that suits vectors.
    template <int kEnd = kRank, class Visit>
    TW_INLINE void for_each_vector(Visit visit) const {
        if constexpr (kEnd == 0) {
            visit_vectors<1, 1>(visit);
        } else {
            constexpr int kLanes = widest(kEnd - 1);
            if constexpr (kLanes > 1) {
                if ((descriptor_.vector_width(kEnd - 1) | origin_.data[kEnd - 1]) % kLanes == 0 &&
                    reinterpret_cast<unsigned long long>(data_) % (kLanes * sizeof(T)) == 0) {
                    return visit_vectors<kLanes, Distribution::run_stride(kEnd - 1)>(visit);
                }
            }
            for_each_vector<kEnd - 1>(visit);
        }
    }

    // A vector holds the values first, first + gap, and so on.
    template <int kLanes, int kGap, class Visit>
    TW_INLINE void visit_vectors(Visit visit) const {
        static_for<0, Distribution::values / kLanes>([&](auto number) {
            constexpr int kNumber = decltype(number)::value;
            constexpr int kFirst = kNumber / kGap * kGap * kLanes + kNumber % kGap;
            detail::spread<kRank>(
                [&](auto... c) {
                    visit(Number<kFirst>{}, Number<kLanes>{}, Number<kGap>{},
                          descriptor_.contains(c...), descriptor_.offset(c...));
                },
                [&](int k) -> Index {
                    return origin_.data[k] + Distribution::coordinate(k, thread_, kFirst);
                });
        });
    }

    T* data_;
    Descriptor descriptor_;
    unsigned thread_;
    StaticallyIndexedArray<Index, kRank> origin_{};
};

// auto window = tw::tile_window<Distribution>(data, descriptor, threadIdx.x, row, column);
template <class Distribution, class Descriptor, class T, class... Origin>
TW_INLINE TileWindow<Distribution, Descriptor, T> tile_window(T* data, const Descriptor& descriptor,
                                                              unsigned thread, Origin... origin) {
    return {data, descriptor, thread, origin...};
}

}  // namespace tw

#undef TW_INLINE
