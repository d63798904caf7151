// The warps of words.cu that bring the operands to shared memory.
#pragma once

#include <tilewright/grid.cuh>

#include "lines.cuh"
#include "modes.cuh"

// Calls `begin(outer, inner)` with the first lines of each of this block's places in a matrix, and
// what that returns with each of its batches.
template <class Begin>
__device__ __forceinline__ void for_each_tile(const WordParams& p, Begin begin) {
    const ModeList& batches = p.output.to.batch;
    unsigned index = blockIdx.x;
#pragma unroll 1
    do {
        const tw::TilePlace tile = p.order.tile(index);
        const auto visit = begin(tile.row * p.left.lines, tile.column * p.right.lines);
        unsigned batch = blockIdx.z;
#pragma unroll 1
        do {
            visit(batch);
        } while ((batch += gridDim.z) < batches.size);
    } while ((index += gridDim.x) < p.order.count);
}

// The words of the depth that this block sums.
__device__ __forceinline__ int own_depth(const WordParams& p) {
    return min(p.split_depth, p.depth - static_cast<int>(blockIdx.y) * p.split_depth);
}

// Past this, one more stage is full, and the one before it is free.
__device__ __forceinline__ void pass_stage() { tw::block_barrier_sync(); }

// A thread's part of an operand: the same piece of every so-manieth row of a stage. A row runs
// along the lines or along the depth, whichever has the nearer neighbours.
class WordCopier {
public:
    __device__ __forceinline__ WordCopier(const WordParams& p, const WordOperand& operand,
                                          unsigned thread)
        : p(p), operand(operand), first(thread * operand.width) {
        const unsigned row = first >> operand.log_pitch;
        along = (first - (row << operand.log_pitch)) / sizeof(Word);
        const unsigned line = operand.mn_major ? along : row, k = operand.mn_major ? row : along;
        const unsigned char* start = operand.data + line * operand.line_stride +
                                     (k + blockIdx.y * p.split_depth) * operand.depth_stride;
#pragma unroll
        for (int i = 0; i < kCopiesAtOnce; ++i) {
            places[i] = swizzled_as(operand, first + i * operand.copy_step);
            starts[i] = reinterpret_cast<size_t>(start) + i * operand.copy_stride;
            keep(places[i]), keep(starts[i]);
        }
    }

    __device__ __forceinline__ void move_to(unsigned line, unsigned size) {
        lines_offset = line * operand.line_stride;
        lines = min(size - line, operand.lines);
        whole_end = end_of(p.stage_depth);
        keep(whole_end);
    }

    __device__ __forceinline__ void begin_batch(long long batch_offset) {
        offset = lines_offset + batch_offset;
    }

    // Lines past the end stay as they are, since their sums are dropped.
    __device__ __forceinline__ void fill(unsigned stage, int depth_left) {
        stage += operand.at;
        const unsigned end = depth_left >= p.stage_depth ? whole_end : cut_short(stage, depth_left);
        operand.width == 16 ? copy<16>(stage, stage + end) : copy<sizeof(Word)>(stage, stage + end);
        offset += operand.stage_stride;
    }

private:
    // That of the rows in which this thread's piece exists, in a stage's bytes.
    __device__ __forceinline__ unsigned end_of(unsigned depth) const {
        const unsigned rows = operand.mn_major ? depth : lines;
        return along < (operand.mn_major ? lines : depth) ? rows << operand.log_pitch : 0;
    }

    // Writes zeros past the depth.
    __device__ __forceinline__ unsigned cut_short(unsigned stage, unsigned depth) const {
        const unsigned end = end_of(depth);
#pragma unroll 1
        for (unsigned at = first; at < whole_end; at += operand.copy_step) {
            const unsigned to = stage + swizzled_as(operand, at);
            if (at >= end && operand.width == 16) shared_at<uint4>(to) = {};
            if (at >= end && operand.width != 16) shared_at<Word>(to) = 0;
        }
        return end;
    }

    // The copies that start at once span whole periods of the swizzle, which keeps to a row.
    template <int kWidth>
    __device__ __forceinline__ void copy(unsigned rows, unsigned end) const {
        long long further = offset;
#pragma unroll 1
        do {
#pragma unroll
            for (int i = 0; i < kCopiesAtOnce; ++i) {
                const auto from = reinterpret_cast<const void*>(starts[i] + further);
                if (rows + places[i] < end) tw::cp_async<kWidth>(rows + places[i], from);
            }
            rows += kCopiesAtOnce * operand.copy_step;
            further += kCopiesAtOnce * operand.copy_stride;
        } while (rows < end);
    }

    const WordParams& p;
    const WordOperand& operand;
    // Its first piece: in a stage's bytes before the swizzle, and in the words of a row.
    const unsigned first;
    unsigned along;
    unsigned places[kCopiesAtOnce];
    size_t starts[kCopiesAtOnce];
    unsigned lines, whole_end;
    long long lines_offset, offset;
};

// Runs ahead of the multiplying warps, from one tile into the next.
__device__ __forceinline__ void copy_words(const WordParams& p, unsigned thread) {
    WordCopier left(p, p.left, thread), right(p, p.right, thread);
    const Destination& to = p.output.to;
    const int depth = own_depth(p);
    unsigned started = 0;
    const auto end_turn = [&] {
        tw::cp_async_commit();
        if (++started < kStages - 1) return;
        tw::cp_async_wait<kStages - 2>();
        pass_stage();
    };
    for_each_tile(p, [&](unsigned outer, unsigned inner) {
        left.move_to(outer, to.outer.size), right.move_to(inner, to.inner.size);
        return [&](unsigned batch) {
            const Place place = locate(p.output.table, to.batch, batch);
            left.begin_batch(to.transposed ? place.b : place.a);
            right.begin_batch(to.transposed ? place.a : place.b);
            if (started == 0) tw::wait_for_previous_grid();
            int depth_left = depth;
#pragma unroll 1
            do {
                const unsigned stage = tw::shared_base() + started % kStages * p.stage_bytes;
                left.fill(stage, depth_left), right.fill(stage, depth_left);
                end_turn();
            } while ((depth_left -= p.stage_depth) > 0);
        };
    });
#pragma unroll 1
    for (unsigned i = 0; i < kStages - 2; ++i) end_turn();
}
