// Stores rows of 16-bit elements that TMA cannot address. A warp stages eight rows, each shifted as
// far as it starts into a 16-byte chunk of the output, in a ring of two pieces. After each piece
// its threads store the cache line of each row that has become whole.
#pragma once

#include "piece.cuh"

// The runs of one warp's 16 rows.
using RowRuns = Run[kOutputValues / Run::kValues];

// A position counts elements from the start of a row's first chunk. Rows that are 8 apart start
// equally far into theirs.
class RowWriter {
public:
    __device__ __forceinline__ RowWriter(unsigned buffer, Output* start, long long pitch,
                                         int columns, unsigned long long policy)
        : buffer_(buffer), pitch_(pitch), policy_(policy), columns_(columns) {
        const unsigned own_row = row_of(tw::lane_index(), 0);
        const unsigned shift = (index_of(start) + own_row * static_cast<unsigned>(pitch)) % kChunk;
#pragma unroll
        for (int i = 0; i < 2; ++i) {
            const unsigned position = shift + column_of(tw::lane_index(), i);
            slots_[i] = {at<Bits>(own_row, position % kChunk),
                         (position < kChunk ? 0x54 : 0x10) + i * 0x22u};
        }
#pragma unroll
        for (int turn = 0; turn < kTurns; ++turn) starts_[turn] = start + row_in(turn) * pitch;
    }

    // Stores one half of the warp's rows in a block. It starts `down` rows below the first, and of
    // its rows and those after it, `rows` are inside the tile.
    __device__ __forceinline__ void write(const RowRuns& runs, int half, int down, int rows) const {
        Row own[kTurns];
#pragma unroll
        for (int turn = 0; turn < kTurns; ++turn) {
            Output* start = starts_[turn] + down * pitch_;
            const int begin = index_of(start) % kChunk;
            const int chunk = lane_in_row() * kChunk - (index_of(start) % kLine - begin);
            own[turn] = {start + (chunk - begin), chunk, begin,
                         row_in(turn) < rows ? begin + columns_ : -kLine};
        }
#pragma unroll
        for (int first = 0; first < kWidest + kLine - kChunk; first += kLine) {
            if (first > 0 && first >= columns_ + kLine - kChunk) break;
            stage(runs, half, first);
            send(own, first);
        }
#pragma unroll
        for (const Row& row : own) store_element(row, row.tail(), row.last);
    }

private:
    using Bits = unsigned short;
    static constexpr int kChunk = 8, kLine = kPieceColumns, kLanesInRow = kLine / kChunk,
                         kRing = 2 * kLine;
    static constexpr int kTurns = kWarpRows / 2 * kLanesInRow / tw::kWarpThreads;

    // Where one of a thread's two neighbours lands in each chunk, and the `__byte_perm` that takes
    // it from this chunk's pair or, if the shift pushes it out, from the last one's.
    struct Slot {
        Bits* place;
        unsigned selector;
    };

    // Of the chunks in which a row starts and ends, each of its lanes stores one element.
    struct Row {
        // This lane's chunk of the first line, and its position.
        Output* address;
        int chunk;
        int begin, end;
        unsigned last;

        __device__ __forceinline__ int tail() const { return (end & -kChunk) + lane_in_row(); }
    };

    // Each instruction fills one chunk of every row, and so has no bank conflict.
    __device__ __forceinline__ void stage(const RowRuns& runs, int half, int first) const {
        constexpr int kChunks = kWidest / kChunk;
        const auto pair = [&](int chunk) {
            const int word = 2 * max(min(chunk, kChunks - 1), 0) + half;
            return runs[word / Run::kWords].words[word % Run::kWords];
        };
#pragma unroll
        for (int i = 0; i < 2 * kLanesInRow; ++i) {
            const int chunk = first / kChunk + i / 2;
            if (chunk > kChunks) break;
            slots_[i % 2].place[chunk * kChunk % kRing] =
                __byte_perm(pair(chunk - 1), pair(chunk), slots_[i % 2].selector);
        }
    }

    // Stores the lines that end among the positions from `first` on, which are newly staged.
    __device__ __forceinline__ void send(Row (&rows)[kTurns], int first) const {
        uint4 chunks[kTurns];
        unsigned heads[kTurns];
        __syncwarp();
#pragma unroll
        for (int i = 0; i < kTurns; ++i) {
            Row& row = rows[i];
            chunks[i] = *at<uint4>(row_in(i), (row.chunk + first) & (kRing - 1));
            if (first == 0) heads[i] = *at<Bits>(row_in(i), lane_in_row()), row.last = 0;
            if (first <= kWidest && static_cast<unsigned>(row.tail() - first) < kLine)
                row.last = *at<Bits>(row_in(i), row.tail() & (kRing - 1));
        }
        __syncwarp();
#pragma unroll
        for (int i = 0; i < kTurns; ++i) {
            const Row& row = rows[i];
            const bool has_begun = first > 0 || row.chunk >= row.begin;
            store_chunk(has_begun && first <= row.end - row.chunk - kChunk, row.address + first,
                        chunks[i]);
            if (first == 0) store_element(row, row.begin > 0 ? lane_in_row() : -1, heads[i]);
        }
    }

    // Around a plain store the compiler would branch, and find the address anew.
    __device__ __forceinline__ void store_chunk(bool stores, Output* to, uint4 chunk) const {
        asm volatile(
            "{ .reg .pred p; setp.ne.u32 p, %0, 0;"
            " @p st.global.L2::cache_hint.v4.u32 [%1], {%2, %3, %4, %5}, %6; }" ::"r"(
                unsigned{stores}),
            "l"(to), "r"(chunk.x), "r"(chunk.y), "r"(chunk.z), "r"(chunk.w), "l"(policy_));
    }

    __device__ __forceinline__ void store_element(const Row& row, int position,
                                                  unsigned element) const {
        const bool stores = row.begin <= position && position < row.end;
        asm volatile(
            "{ .reg .pred p; setp.ne.u32 p, %0, 0; @p st.global.L2::cache_hint.u16 [%1], %2, %3; "
            "}" ::"r"(unsigned{stores}),
            "l"(row.address + (position - row.chunk)), "r"(element), "l"(policy_));
    }

    static __device__ __forceinline__ unsigned index_of(const Output* element) {
        return reinterpret_cast<unsigned long long>(element) / sizeof(Output);
    }
    static __device__ __forceinline__ int lane_in_row() { return tw::lane_index() % kLanesInRow; }
    static __device__ __forceinline__ int row_in(int turn) {
        return turn * (tw::kWarpThreads / kLanesInRow) + tw::lane_index() / kLanesInRow;
    }

    template <class T>
    __device__ __forceinline__ T* at(int row, int position) const {
        return tw::shared_pointer<T>(buffer_ + (row * kRingPitch + position) * sizeof(Output));
    }

    unsigned buffer_;
    long long pitch_;
    unsigned long long policy_;
    int columns_;
    Slot slots_[2];
    Output* starts_[kTurns];
};
