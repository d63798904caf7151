// Division by a number that is fixed at launch, as one multiply-add and a shift.
// Rust makes the values (`layout::index::Divisor::new`); they are exact for every dividend.
#pragma once

namespace tw {

template <class Word>
struct DivRem {
    Word quotient, remainder;
};

template <class Word>
struct BasicDivisor {
    Word divisor, multiplier, addend, shift;

    __host__ __device__ Word quotient(Word dividend) const {
        return high_word(dividend, multiplier, addend) >> static_cast<unsigned>(shift);
    }

    __host__ __device__ Word remainder(Word dividend) const { return div_rem(dividend).remainder; }

    // auto [row, column] = columns.div_rem(index);
    __host__ __device__ DivRem<Word> div_rem(Word dividend) const {
        const Word whole = quotient(dividend);
        return {whole, dividend - whole * divisor};
    }

private:
    using Wide = unsigned long long;

    // The upper half of a * b + c.
    static __host__ __device__ unsigned high_word(unsigned a, unsigned b, unsigned c) {
        return static_cast<unsigned>((static_cast<Wide>(a) * b + c) >> 32);
    }

    static __host__ __device__ Wide high_word(Wide a, Wide b, Wide c) {
#ifdef __CUDA_ARCH__
        return __umul64hi(a, b) + (a * b + c < c);
#else
        return static_cast<Wide>((static_cast<unsigned __int128>(a) * b + c) >> 64);
#endif
    }
};

using Divisor = BasicDivisor<unsigned>;
using WideDivisor = BasicDivisor<unsigned long long>;

// The launch-time numbers of a descriptor, as Rust's `Bound` packs them.
template <class Word, int kCount>
struct Bound {
    Word words[kCount];
};

template <class Word>
__host__ __device__ BasicDivisor<Word> divisor_at(const Word* words, int first) {
    return {words[first], words[first + 1], words[first + 2], words[first + 3]};
}

}  // namespace tw
