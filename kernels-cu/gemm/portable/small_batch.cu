// Batches of small 16-bit matrices, at the speed of memory.
//
// In each turn a block multiplies a few whole products in shared memory and writes their outputs
// together, while the next turn's operands arrive.
// `left` is the operand with D's outer index, and `right` the one with its inner index.

#include <tilewright/grid.cuh>
#include <tilewright/mma.cuh>
#include <tilewright/warp.cuh>
#include <type_traits>

#include "hook.cuh"
#include "modes.cuh"
#include "small_fragments.cuh"

// Matrices of up to 8 by 8 are stacked: a warp multiplies several at once, on its tile's diagonal.
constexpr unsigned kStack = kStacked ? 2 * kFragments : 1;

constexpr bool kHasChunks = kStagesChunks && __CUDA_ARCH__ >= 900;

// Only `stmatrix` gains from the swizzle of long lines. Its shift costs the other stores a
// register.
__device__ __forceinline__ unsigned swizzled_output(const SmallParams& p, unsigned address) {
    return kHasChunks ? swizzled_as(p, address) : swizzled(address, p.swizzle.bits);
}

// The outputs wait at the start of shared memory, packed, and swizzled if that spreads them.
__device__ __forceinline__ unsigned staged(const SmallParams& p, unsigned byte) {
    return swizzled_output(p, tw::shared_base() + byte);
}

// A turn's share of the batch, which stays within the batch's innermost mode.
struct Share {
    unsigned first, count;
    bool follows;
    // Where its outputs start in shared memory: as far into a cache line as they start in D.
    unsigned shift;
    Place place;
};

__device__ __forceinline__ Share share_at(const SmallParams& p, unsigned index) {
    const auto [rest, part] = p.shares_in_mode.div_rem(index);
    Share share;
    share.first = rest * p.mode_len + part * p.matrices;
    share.count = min(p.matrices, p.mode_len - part * p.matrices);
    share.follows = part > 0;
    share.place = locate(p.table, {0, p.to.batch.last}, share.first);
    share.shift = p.gapless ? reinterpret_cast<size_t>(p.to.d + share.place.d) % kCacheLine : 0;
    return share;
}

template <bool kIsLeft>
__device__ __forceinline__ Lines lines_of(const SmallParams& p, const Share& share) {
    const long long offset = p.to.transposed == kIsLeft ? share.place.b : share.place.a;
    return Lines(kIsLeft ? p.left : p.right, offset, share.count);
}

// Calls `visit(lines)` for both operands.
template <class Visit>
__device__ __forceinline__ void for_both(const SmallParams& p, const Share& share, Visit visit) {
    visit(lines_of<true>(p, share));
    visit(lines_of<false>(p, share));
}

// A store to shared memory under a predicate. Given an `if`, nvcc moves the address's arithmetic
// and its constants under the condition, and so repeats them for each store.
template <class T>
__device__ __forceinline__ void store_if(bool wanted, unsigned address, const T& value) {
#define TW_STORE_IF(Word, type, constraint)                                     \
    {                                                                           \
        Word bits;                                                              \
        memcpy(&bits, &value, sizeof bits);                                     \
        asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; @p st.shared." type \
                     " [%1], %2; }" ::"r"(unsigned{wanted}),                    \
                     "r"(address), constraint(bits)                             \
                     : "memory");                                               \
    }
    if constexpr (sizeof value == 2) TW_STORE_IF(unsigned short, "b16", "h");
    if constexpr (sizeof value == 4) TW_STORE_IF(unsigned, "b32", "r");
    if constexpr (sizeof value == 8) TW_STORE_IF(unsigned long long, "b64", "l");
#undef TW_STORE_IF
}

// Which stores stage the outputs. The last kind takes any launch.
enum class Staging { kChunks, kPairs, kUnswizzled, kAny };

using WarpSums = float[kFragments][2 * kFragments][4];

// A lane's first output in a warp tile, and where that lies in a staged matrix.
struct Corner {
    unsigned outer, inner, byte;
};

__device__ __forceinline__ Corner corner_of(const SmallParams& p, unsigned first_outer,
                                            unsigned first_inner) {
    const unsigned outer = first_outer + tw::lane_index() / 4,
                   inner = first_inner + threadIdx.x % 4 * 2;
    return {outer, inner, outer * p.line_bytes.divisor + inner * unsigned{sizeof(Bits)}};
}

// One instruction for chunk `j` of a warp tile's 32 lines, of which each lane names one. Lines past
// the end go to a spare chunk of the thread's own.
__device__ __forceinline__ void stage_chunks(const SmallParams& p, unsigned matrix_start,
                                             const Corner& corner, int j, const void* pairs) {
    const unsigned line = corner.outer / 32 * 32 + tw::lane_index();
    const unsigned byte = line * p.line_bytes.divisor + (corner.inner / 8 + j) * 16;
    const unsigned address = swizzled_output(p, matrix_start + byte);
    const unsigned spare = tw::shared_base() + p.zeros + kCacheLine + 16 * threadIdx.x;
    unsigned words[4];
    memcpy(words, pairs, sizeof words);
    tw::stmatrix(line < p.to.outer.size ? address : spare, words);
}

template <Staging kStaging, bool kReadsAddend>
__device__ __forceinline__ void stage_outputs(const SmallParams& p, const Share& share,
                                              unsigned matrix, Corner corner,
                                              const WarpSums& sums) {
    const Destination& to = p.to;
    corner.outer = anew<900>(corner.outer), corner.inner = anew<900>(corner.inner);
    const unsigned outer = corner.outer, inner = corner.inner, line_bytes = p.line_bytes.divisor;
    const unsigned matrix_start =
        tw::shared_base() + share.shift + matrix * to.outer.size * line_bytes;
    const unsigned start = corner.byte + matrix_start;
    const unsigned next_bytes = (kStacked ? to.outer.size : 8) * line_bytes;
    constexpr int kLines = 2 * kFragments;
    bool has_line[kLines];
    Side lines[kLines];
#pragma unroll
    for (int i = 0; i < kLines; ++i) {
        const unsigned own = kStacked ? outer : outer + 8 * i;
        has_line[i] = own < to.outer.size && (!kStacked || matrix + i < share.count);
        lines[i] = side_at(to.hook, to.transposed, min(own, anew<900>(to.outer.size) - 1));
    }
// A lane leaves at its first inner index that is out of bounds.
#pragma unroll
    for (int j = 0; j < (kStacked ? 1 : kLines); ++j) {
        if (inner + 8 * j >= to.inner.size) return;
        const Side sides[2] = {
            side_at(to.hook, !to.transposed, inner + 8 * j),
            side_at(to.hook, !to.transposed, min(inner + 8 * j + 1, anew<900>(to.inner.size) - 1))};
        Pack<Bits, 2> pairs[kLines];
#pragma unroll
        for (int i = 0; i < kLines; ++i) {
            const unsigned own_matrix = kStacked ? matrix + i : matrix;
            float results[2];
#pragma unroll
            for (int e = 0; e < 2; ++e) {
                float addend = 0;
                if (kReadsAddend && has_line[i]) {
                    const unsigned line = anew(outer) + (kStacked ? 0 : 8 * i);
                    const long long at =
                        share.place.c + offset(p.c, own_matrix, line, sides[e].index);
                    addend = Format::widen(*reinterpret_cast<const Bits*>(to.c + at));
                }
                results[e] = apply_hook(to, share.first + own_matrix, lines[i], sides[e],
                                        sums[i / 2][kStacked ? i : j][i % 2 * 2 + e], 0, addend);
            }
            pairs[i] = convert(results);
        }
        if (kStaging == Staging::kChunks) stage_chunks(p, matrix_start, corner, j, pairs);
        constexpr int kStores = kStaging == Staging::kChunks  ? 0
                                : kStaging == Staging::kPairs ? 1
                                                              : 2;
#pragma unroll
        for (int e = 0; e < kStores; ++e) {
            if (inner + 8 * j + e >= to.inner.size) return;
#pragma unroll
            for (int i = 0; i < kLines; ++i) {
                unsigned address = start + i * next_bytes + (8 * j + e) * sizeof(Bits);
                if (kStaging != Staging::kUnswizzled) address = swizzled_output(p, address);
                kStaging == Staging::kPairs ? store_if(has_line[i], address, pairs[i])
                                            : store_if(has_line[i], address, pairs[i].values[e]);
            }
        }
    }
}

using Words = unsigned[kFragments][4];

__device__ __forceinline__ void add_products(WarpSums& sums, const Words& a, const Words& b) {
#pragma unroll
    for (int n = 0; n < 2 * kFragments * kFragments; ++n) {
        const int i = n % kFragments, j = n / kFragments;
        const unsigned half[2] = {b[j / 2][j % 2 * 2], b[j / 2][j % 2 * 2 + 1]};
        if (!kStacked || j / 2 == i) tw::mma_sync<Input>(sums[i][j], a[i], half);
    }
}

// Each warp takes every so-manieth matrix, whole.
class GatheringMultiplier {
public:
    __device__ __forceinline__ explicit GatheringMultiplier(const SmallParams& p)
        : p(p),
          left(p.left, p.to.outer.size, p.depth),
          right(p.right, p.to.inner.size, p.depth),
          first_depth((p.depth - 1) % 16 + 1),
          selectors(left.selectors(first_depth)),
          corner(corner_of(p, 0, 0)) {
        keep(selectors.x), keep(selectors.y), keep(corner.outer), keep(corner.inner),
            keep(corner.byte);
    }

    template <Staging kStaging, bool kReadsAddend = false>
    __device__ __forceinline__ void multiply(const Share& share, unsigned turn) const {
        const unsigned left_start = Lines::placed(p.left, turn) + lines_of<true>(p, share).shift();
        const unsigned right_start =
            Lines::placed(p.right, turn) + lines_of<false>(p, share).shift();
#pragma unroll 1
        for (unsigned matrix = kStack * tw::warp_index(); matrix < share.count;
             matrix += kStack * blockDim.x / 32) {
            const unsigned in_left = left_start + matrix * p.left.matrix_pitch;
            const unsigned in_right = right_start + matrix * p.right.matrix_pitch;
            WarpSums sums = {};
            Words a, b;
            if (first_depth <= 8) {
                left.read<1>(a, in_left, selectors);
                right.read<1>(b, in_right, selectors);
            } else {
                left.read<2>(a, in_left, selectors);
                right.read<2>(b, in_right, selectors);
            }
            add_products(sums, a, b);
#pragma unroll 1
            for (unsigned depth = first_depth; depth < p.depth; depth += 16) {
                left.read<2>(a, in_left + depth * p.left.depth_pitch);
                right.read<2>(b, in_right + depth * p.right.depth_pitch);
                add_products(sums, a, b);
            }
            stage_outputs<kStaging, kReadsAddend>(p, share, matrix, corner, sums);
            __syncwarp();
        }
    }

private:
    const SmallParams& p;
    const Gatherer<true> left;
    const Gatherer<false> right;
    // The first step takes what the whole ones leave.
    const unsigned first_depth;
    uint2 selectors;
    Corner corner;
};

// The warps form teams. A team takes every so-manieth matrix, and its warps share that one's tiles.
struct TeamMultiplier {
    const SmallParams& p;

    template <Staging kStaging, bool kReadsAddend = false>
    __device__ __forceinline__ void multiply(const Share& share, unsigned turn) const {
        const unsigned warp = tw::warp_index(), team_warps = 1 << p.log_team_warps;
        const unsigned teams = blockDim.x / 32 >> p.log_team_warps;
#pragma unroll 1
        for (unsigned tile = warp & (team_warps - 1); tile < p.tiles; tile += team_warps) {
            const auto [down, across] =
                kStacked || kFragments == 1 ? tw::DivRem<unsigned>{} : p.tiles_across.div_rem(tile);
            const unsigned outer = 16 * kFragments * down, inner = 16 * kFragments * across;
            const Fragments<true> left(p.left, turn, outer, p.to.outer.size);
            const Fragments<false> right(p.right, turn, inner, p.to.inner.size);
#pragma unroll 1
            for (unsigned matrix = kStack * (warp >> p.log_team_warps); matrix < share.count;
                 matrix += kStack * teams) {
                WarpSums sums = {};
                unsigned depth = (p.depth - 1) / 16 * 16;
                unsigned in_left = matrix * p.left.matrix_pitch + depth * p.left.depth_pitch;
                unsigned in_right = matrix * p.right.matrix_pitch + depth * p.right.depth_pitch;
                const auto step = [&](bool is_last) {
                    Words a, b;
                    left.read(a, p, in_left, depth, is_last);
                    right.read(b, p, in_right, depth, is_last);
                    add_products(sums, a, b);
                };
                // Backward, so that the odd step out also starts the sums.
                step(true);
#pragma unroll 1
                for (; depth > 0; depth -= 16) {
                    in_left -= 16 * p.left.depth_pitch;
                    in_right -= 16 * p.right.depth_pitch;
                    step(false);
                }
                stage_outputs<kStaging, kReadsAddend>(p, share, matrix, corner_of(p, outer, inner),
                                                      sums);
                __syncwarp();
            }
        }
    }
};

// Writes outputs that follow each other in D without a gap.
__device__ __forceinline__ void write_gapless(const SmallParams& p, const Share& share,
                                              unsigned bytes) {
    unsigned char* const d = p.to.d + share.place.d - share.shift;
    const unsigned end = share.shift + bytes;
    const unsigned whole_start = (share.shift + 15) / 16 * 16, whole_end = end / 16 * 16;
    const unsigned step = 16 * blockDim.x;
#pragma unroll 1
    for (unsigned at = 16 * threadIdx.x; at < whole_end; at += 2 * step) {
        // A block's threads cover whole periods of any swizzle but that of long lines.
        const unsigned from = staged(p, at),
                       beyond = kHasChunks ? staged(p, at + step) : from + step;
        const bool has_next = at + step < whole_end;
        const uint4 chunk = shared_at<uint4>(from),
                    next = shared_at<uint4>(has_next ? beyond : from);
        if (at >= whole_start) *reinterpret_cast<uint4*>(d + at) = chunk;
        if (has_next) *reinterpret_cast<uint4*>(d + at + step) = next;
    }
    // One warp takes the ragged start, and another the end.
    if (threadIdx.x >= 64) return;
    const bool is_start = threadIdx.x < 32;
    const unsigned at = (is_start ? share.shift : whole_end) + tw::lane_index() * sizeof(Bits);
    if ((is_start ? at < whole_start : at >= whole_start) && at < end) {
        *reinterpret_cast<Bits*>(d + at) = shared_at<Bits>(staged(p, at));
    }
}

template <class Piece>
__device__ __forceinline__ void write_strided(const SmallParams& p, const Share& share,
                                              unsigned bytes) {
#pragma unroll 2
    for (unsigned at = sizeof(Piece) * threadIdx.x; at < bytes; at += sizeof(Piece) * blockDim.x) {
        const auto [line, byte] = p.line_bytes.div_rem(at);
        const auto [matrix, outer] = p.lines.div_rem(line);
        *reinterpret_cast<Piece*>(p.to.d + share.place.d +
                                  offset(p.d, matrix, outer, byte / sizeof(Bits))) =
            shared_at<Piece>(staged(p, at));
    }
}

__device__ __forceinline__ void small_batch(const SmallParams& p) {
    tw::allow_next_grid();
    if (!kGathers && threadIdx.x < 32)
        shared_at<unsigned>(tw::shared_base() + p.zeros + 4 * threadIdx.x) = 0;
    const auto start_copies = [&](const Share& share, unsigned turn) {
        for_both(p, share, [&](const Lines& lines) { lines.start_copies(turn, share.follows); });
        tw::cp_async_commit();
    };
    const auto prefetch = [&](const Share& share) {
        for_both(p, share, [](const Lines& lines) { lines.prefetch(); });
    };
    Share share = share_at(p, blockIdx.x);
    if (threadIdx.x == 0 && blockIdx.x < p.early_blocks) prefetch(share);
    const std::conditional_t<kGathers, GatheringMultiplier, TeamMultiplier> multiplier{p};
    tw::wait_for_previous_grid();
    start_copies(share, 0);
    // A block that does not stay cannot overlap its own loads, so it starts those of a later one.
    if (const unsigned later = blockIdx.x + p.prefetch_distance;
        threadIdx.x == 0 && later < p.shares)
        prefetch(share_at(p, later));
#pragma unroll 1
    for (unsigned turn = 0, index = blockIdx.x; index < p.shares; ++turn) {
        if (!kGathers) share = share_at(p, index);
        tw::cp_async_wait<0>();
        __syncthreads();
        if (!kGathers && !(p.left.aligned && p.right.aligned)) {
            for_both(p, share, [](const Lines& lines) { lines.align(); });
            __syncthreads();
        }
        index += gridDim.x;
        const Share next = share_at(p, index);
        if (index < p.shares) start_copies(next, turn + 1);
        __syncwarp();

        if (kTakesAddend && p.to.c != nullptr) {
            multiplier.multiply<Staging::kAny, true>(share, turn);
        } else if (kHasChunks && p.to.packed) {
            multiplier.multiply<kHasChunks ? Staging::kChunks : Staging::kPairs>(share, turn);
        } else if (p.paired) {
            multiplier.multiply<Staging::kPairs>(share, turn);
        } else if (p.swizzle.bits == 0) {
            multiplier.multiply<Staging::kUnswizzled>(share, turn);
        } else {
            multiplier.multiply<Staging::kAny>(share, turn);
        }
        __syncthreads();

        const unsigned bytes = share.count * p.to.outer.size * p.line_bytes.divisor;
        if (p.gapless) {
            write_gapless(p, share, bytes);
        } else {
            p.to.packed ? write_strided<uint4>(p, share, bytes)
                        : write_strided<Bits>(p, share, bytes);
        }
        // Only a kernel that gathers has the registers to keep it.
        if (kGathers) share = next;
    }
}
