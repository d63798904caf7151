// Brings one operand's tiles to shared memory.
//
// A block first writes the address of each of its rows (or columns) to a table. For a stage, each
// thread then has one depth index, which it adds to several of those. A plain matrix needs no
// table, and is quicker without.
#pragma once

#include <tilewright/warp.cuh>

#include "fetch.cuh"
#include "modes.cuh"

constexpr int kInputBytes = sizeof(Input);
constexpr unsigned kVector = 16 / kInputBytes;

// An operand's part of a stage: `(mn, k)` to bytes, with neighbours along K or along MN.
template <unsigned kExtentOf, class KTile, class MnTile, class KLanesOf, class MnLanesOf>
struct TileOf {
    static constexpr unsigned kExtent = kExtentOf;
    using KLanes = KLanesOf;
    using MnLanes = MnLanesOf;

    static __device__ constexpr unsigned at(bool mn_major, unsigned mn, unsigned k) {
        return (mn_major ? MnTile::offset(mn, k) : KTile::offset(mn, k)) * kInputBytes;
    }

    // `address` moved on by `(mn, k)`, which shares no bit with the coordinate that it stands for.
    // The layouts are linear in those bits, so most of the move is a constant displacement.
    static __device__ constexpr unsigned moved(unsigned address, bool mn_major, unsigned mn,
                                               unsigned k) {
        constexpr unsigned kSwizzled = 0x70;
        const unsigned move = at(mn_major, mn, k);
        return (address ^ (move & kSwizzled)) + (move & ~kSwizzled);
    }
};

using ATile = TileOf<kTileRows, AKTile, AMnTile, AKLanes, AMnLanes>;
using BTile = TileOf<kTileColumns, BKTile, BMnTile, BKLanes, BMnLanes>;

// Where a table holds a row's or a column's entry. Indices that share no bit may be added after it.
__device__ constexpr unsigned entry(unsigned index) { return index + index / kTablePeriod; }

// What a loop is compiled to know of an operand: nothing, that it is plain, also its major, or that
// its tables give whole vectors along K, as in a convolution.
enum class Known { kNothing, kPlain, kPlainK, kPlainMn, kTabledK };

template <Known kKnown>
__device__ __forceinline__ bool is_mn_major(const LoopOperand& operand) {
    const bool is_open = kKnown == Known::kNothing || kKnown == Known::kPlain;
    return is_open ? operand.mn_major : kKnown == Known::kPlainMn;
}

template <class Tile, class Stages, class Table, bool kIsA>
class Loader {
public:
    // The tile covers the indices from `first` on. Those from `end` on repeat the last, as their
    // sums are never stored.
    __device__ __forceinline__ Loader(const LoopParams& p, long long base, const Place& batch,
                                      unsigned first, unsigned end, unsigned first_depth)
        : p(p), operand(kIsA ? p.a : p.b) {
        for (unsigned i = threadIdx.x; i < Tile::kExtent; i += kThreads) {
            const Place place = locate(p.table, operand.modes, min(first + i, end - 1));
            shared_at<const unsigned char*>(Table::at(entry(i))) =
                operand.data + base + (kIsA ? batch.a + place.a : batch.b + place.b);
            if constexpr (kIsA) {
                shared_at<uint2>(Shared::Slides::at(entry(i))) = {
                    batch.slides[0] + place.slides[0] - p.padding.before.data[0],
                    batch.slides[1] + place.slides[1] - p.padding.before.data[1]};
            }
        }
        // Neighbouring lanes take neighbouring pieces.
        const unsigned piece = operand.width / kInputBytes, across = kThreads / kTileDepth;
        const unsigned along_depth = threadIdx.x * piece;
        const unsigned mn =
            operand.mn_major ? threadIdx.x % across * piece : along_depth / kTileDepth;
        k = operand.mn_major ? threadIdx.x / across : along_depth % kTileDepth;
        first_entry = entry(mn);
        start = Tile::at(stored_mn_major(), mn, k);
        const unsigned extent = min(end - first, Tile::kExtent);
        room = extent - mn;
        const bool is_usual = operand.width == (operand.mn_major ? 16 : kWidthAlongDepth);
        plain = is_usual && operand.linear && (!operand.mn_major || extent == Tile::kExtent);
        next = operand.data + base + (kIsA ? batch.a : batch.b) + (first + mn) * operand.mn_stride +
               (first_depth + k) * operand.depth_stride;
    }

    __device__ __forceinline__ bool is_plain() const { return plain; }

    __device__ __forceinline__ bool has_vectors_along_k() const {
        return operand.width == 16 && !operand.mn_major;
    }

    // Starts to fill `stage` with the depth indices from `depth` on, which follow the last call's.
    template <Known kKnown>
    __device__ __forceinline__ void load(unsigned stage, unsigned depth) {
        const unsigned to = Stages::at(stage) + start;
        if (kKnown == Known::kNothing ? plain && depth + kTileDepth <= p.depth.size
                                      : kKnown != Known::kTabledK) {
            if (is_mn_major<kKnown>(operand)) return load_plain<16, true>(to);
            return load_plain<kWidthAlongDepth, false>(to);
        }
        const Place place = locate(p.table, {0, p.depth.last}, depth + k);
        const long long offset = kIsA ? place.a : place.b;
        if (kKnown == Known::kTabledK) return load_masked<16, kKnown>(to, offset, kVector, place);
        const int depth_left = min(static_cast<int>(p.depth.size - depth), int{kTileDepth}) - k;
        if (operand.width == 16) return load_masked<16>(to, offset, depth_left, place);
        if constexpr (kInputBytes < 4) {
            if (operand.width == 4) return load_masked<4>(to, offset, depth_left, place);
        }
        load_masked<kInputBytes>(to, offset, depth_left, place);
    }

private:
    // Without tensor cores, tiles are always MN-major, and the copy transposes the others.
    static constexpr int kWidthAlongDepth = kUsesMma ? 16 : kInputBytes;

    template <Known kKnown = Known::kNothing>
    __device__ __forceinline__ bool stored_mn_major() const {
        return !kUsesMma || is_mn_major<kKnown>(operand);
    }

    // From one of a thread's pieces to its next.
    template <int kWidth>
    static constexpr unsigned kStep = kThreads * (kWidth / kInputBytes) / kTileDepth;

    __device__ __forceinline__ const unsigned char* source(unsigned further) const {
        return shared_at<const unsigned char*>(Table::at(first_entry + entry(further)));
    }

    // Rows past the end are left as they are, since their sums are never stored.
    template <int kWidth, bool kMnMajor>
    __device__ __forceinline__ void load_plain(unsigned to) {
        const unsigned char* from = next;
        next += kTileDepth * operand.depth_stride;
#pragma unroll
        for (unsigned further = 0; further < Tile::kExtent; further += kStep<kWidth>) {
            if (kMnMajor || static_cast<int>(further) < room)
                tw::cp_async<kWidth>(Tile::moved(to, kMnMajor || !kUsesMma, further, 0), from);
            from += kStep<kWidth> * (kMnMajor ? kInputBytes : operand.mn_stride);
        }
    }

    // The elements from a piece's first to the end of the tile or the depth, or 0 in the padding.
    template <Known kKnown = Known::kNothing>
    __device__ __forceinline__ int elements_left(unsigned further, int depth_left,
                                                 const Place& place) const {
        bool inside = true;
        if constexpr (kIsA) {
            const uint2 slides = shared_at<uint2>(Shared::Slides::at(first_entry + entry(further)));
            inside = (slides.x + place.slides[0] < p.padding.lens.data[0]) &
                     (slides.y + place.slides[1] < p.padding.lens.data[1]);
        }
        const bool is_along_mn = is_mn_major<kKnown>(operand) && depth_left > 0;
        return !inside ? 0 : is_along_mn ? room - static_cast<int>(further) : depth_left;
    }

    // For a thread with a piece that the tile's or the depth's end cuts short.
    template <int kWidth>
    __device__ __forceinline__ void load_cut(unsigned to, long long offset, int depth_left,
                                             const Place& place) const {
#pragma unroll 1
        for (unsigned further = 0; further < Tile::kExtent; further += kStep<kWidth>) {
            const unsigned own_to = Tile::moved(to, stored_mn_major(), further, 0);
            const int valid = min(elements_left(further, depth_left, place) * kInputBytes, kWidth);
            const unsigned char* const from = source(further) + offset;
            if (valid > 0) {
                fetch_start_of_piece<kWidth>(own_to, from, valid, operand.data + operand.end);
            } else {
                Fetch<kWidth>().start(own_to, from, false);
            }
        }
    }

    template <int kWidth, Known kKnown = Known::kNothing>
    __device__ __forceinline__ void load_masked(unsigned to, long long offset, int depth_left,
                                                const Place& place) const {
        const bool mn_major = stored_mn_major<kKnown>();
        if constexpr (kWidth > kInputBytes && kKnown == Known::kNothing) {
            const int last = operand.mn_major ? room & (kStep<kWidth> - 1) : depth_left;
            if (0 < last && last < kWidth / kInputBytes)
                return load_cut<kWidth>(to, offset, depth_left, place);
        }
        constexpr unsigned kPieces = Tile::kExtent / kStep<kWidth>, kMost = kWidth < 4 ? 8 : 4;
        constexpr unsigned kAtOnce = kPieces < kMost ? kPieces : kMost;
#pragma unroll 1
        for (unsigned first = 0; first < Tile::kExtent; first += kAtOnce * kStep<kWidth>) {
            const unsigned first_to = Tile::moved(to, mn_major, first, 0);
            const unsigned char* sources[kAtOnce];
            bool wanted[kAtOnce];
#pragma unroll
            for (unsigned i = 0; i < kAtOnce; ++i) {
                const unsigned further = first + i * kStep<kWidth>;
                // No read moves across a `cp.async`, so those come first. Narrower pieces have no
                // registers for that.
                if (kWidth >= 4) sources[i] = source(further);
                wanted[i] = elements_left<kKnown>(further, depth_left, place) > 0;
            }
            Fetch<kWidth> fetches[kAtOnce];
#pragma unroll
            for (unsigned i = 0; i < kAtOnce; ++i) {
                fetches[i].start(
                    Tile::moved(first_to, mn_major, i * kStep<kWidth>, 0),
                    (kWidth >= 4 ? sources[i] : source(first + i * kStep<kWidth>)) + offset,
                    wanted[i]);
            }
#pragma unroll
            for (unsigned i = 0; i < kAtOnce; ++i) fetches[i].land();
        }
    }

    const LoopParams& p;
    const LoopOperand& operand;
    unsigned first_entry, k, start;
    int room;
    bool plain;
    const unsigned char* next;
};
