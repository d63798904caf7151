// A halved tile: each block of a pair has summed every other step. Each keeps the rows of half its
// warps, and sends the rest to the other. It is their last tile, so the stages are free for that.
#pragma once

#include <tilewright/mbarrier.cuh>

#include "fragment.cuh"

class Halves {
public:
    __device__ __forceinline__ Halves(unsigned warp, unsigned width) : warp_(warp), width_(width) {}

    // One thread calls this, before `publish_mbarriers`.
    static __device__ __forceinline__ void init() {
        Smem::Summed::init();
        Smem::HalfFull::init();
    }

    __device__ __forceinline__ bool keeps() const { return warp_ / kKeepers == blockIdx.x % 2; }

    // Leaves whole sums in the warps that keep their rows.
    __device__ __forceinline__ void add_up(Sums& sums) const {
        const unsigned lane = tw::lane_index(), full = Smem::HalfFull::at(warp_ % kKeepers);
        if (keeps() && lane == 0)
            tw::mbarrier_arrive_expecting(full, Smem::Half::bytes / kWidest * width_);
        if (lane < 2) tw::mbarrier_arrive_in_block(Smem::Summed::at(), lane);
        tw::mbarrier_wait(Smem::Summed::at(), 0);
        const unsigned half = Smem::Half::at(warp_ % kKeepers);
        if (keeps()) {
            tw::mbarrier_wait(full, 0);
            receive(sums, half);
        } else {
            const unsigned other = 1 - blockIdx.x % 2;
            send(sums, tw::address_in_block(half, other), tw::address_in_block(full, other));
        }
    }

private:
    static constexpr unsigned kKeepers = kConsumerWarps / 2;
    struct alignas(16) Quad {
        Accumulator values[kQuad];
    };

    static __device__ __forceinline__ unsigned place(unsigned half, int value) {
        return half + HalfTile::offset(tw::lane_index(), value) * unsigned{sizeof(Accumulator)};
    }

    // A narrower tile has no sums in its last accumulators, and never stores what they hold.
    __device__ __forceinline__ bool has(int value) const {
        const unsigned column = column_of(0, value % kValues);
        return kNarrowest == kWidest || column < kNarrowest || column < width_;
    }

    __device__ __forceinline__ void send(const Sums& sums, unsigned half, unsigned full) const {
#pragma unroll
        for (int i = 0; i < kBlocks * kValues; i += kQuad)
            if (has(i)) tw::send_four(place(half, i), &sums[i / kValues][i % kValues], full);
    }

    __device__ __forceinline__ void receive(Sums& sums, unsigned half) const {
#pragma unroll
        for (int i = 0; i < kBlocks * kValues; i += kQuad) {
            const Quad theirs = *tw::shared_pointer<Quad>(place(half, i));
#pragma unroll
            for (int j = 0; j < kQuad; ++j)
                add(sums[i / kValues][i % kValues + j], theirs.values[j]);
        }
    }

    static __device__ __forceinline__ void add(float& sum, float part) { sum += part; }
    // Integer sums wrap, as they do in the tensor cores.
    static __device__ __forceinline__ void add(int& sum, unsigned part) { sum += part; }

    unsigned warp_, width_;
};
