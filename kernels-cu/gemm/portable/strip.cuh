// Writes a strip of D, whose rows and columns are one mode each.
#pragma once

#include "lines.cuh"
#include "output.cuh"

// A thread's part of its warp's 8 lines of `kWidth`. Neighbouring lanes have neighbouring elements,
// which fills sectors at any alignment.
template <int kWidth>
class Strip {
    static constexpr int kLinesApart = 32 / kWidth;

public:
    static constexpr int kCount = 8 / kLinesApart;

    __device__ __forceinline__ Strip(const PlainOutput& p, const Place& place, unsigned first_outer,
                                     unsigned first_inner, bool exists = true)
        : p(p),
          outer(first_outer + tw::lane_index() / kWidth),
          inner(first_inner + tw::lane_index() % kWidth),
          lines(exists && inner < p.to.inner.size ? p.to.outer.size - outer : 0),
          c(p.to.c + place.c + outer * p.c.data[0] + inner * p.c.data[1]),
          d(place.d + outer * p.d.data[0] + inner * p.d.data[1]) {}

    __device__ __forceinline__ void keep_address() { keep(d); }

    __device__ __forceinline__ void move_by(const Place& place) { c += place.c, d += place.d; }

    __device__ __forceinline__ void move_down(unsigned count) {
        outer += count, lines -= count;
        c += count * p.c.data[0], d += count * p.d.data[0];
    }

    __device__ __forceinline__ bool any() const { return lines > 0; }

    __device__ __forceinline__ bool has_addend() const { return kUsesMatrix && p.to.c != nullptr; }

    __device__ __forceinline__ void load_operands(bool with_addend) {
        inner_side = side_at(p.to.hook, !p.to.transposed, inner);
#pragma unroll
        for (int i = 0; i < kCount; ++i) {
            const unsigned line = min(kLinesApart * i, lines - 1);
            outer_sides[i] = side_at(p.to.hook, p.to.transposed, outer + line);
            if (with_addend) addend[i] = *reinterpret_cast<const Bits*>(c + line * p.c.data[0]);
        }
    }

    __device__ __forceinline__ void store(unsigned batch,
                                          const Pack<Accumulator, kCount>& sums) const {
        Accumulator results[kCount];
#pragma unroll
        for (int i = 0; i < kCount; ++i) {
            results[i] = apply_hook(p.to, batch, outer_sides[i], inner_side, sums.values[i], 0,
                                    Format::widen(addend[i]));
        }
        const auto outputs = convert(results);
        unsigned char* to = p.to.d + d;
#pragma unroll
        for (int i = 0; i < kCount; ++i, to += kLinesApart * p.d.data[0]) {
            if (kLinesApart * i < lines) *reinterpret_cast<Bits*>(to) = outputs.values[i];
        }
    }

private:
    const PlainOutput& p;
    unsigned outer, inner;
    // From its first line to D's end.
    int lines;
    const unsigned char* c;
    long long d;
    Side inner_side, outer_sides[kCount];
    Bits addend[kCount] = {};
};
