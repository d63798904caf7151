// The main loop's scales.
#pragma once

#include "fragment.cuh"
#include "walk.cuh"

struct UnitScales {
    __device__ __forceinline__ void next() {}
    __device__ __forceinline__ float of(int, int) const { return 1; }
};

// A scale for each row and step of the left operand, and one for each step of the right tile.
// They are read a step early, and brought into the cache long before that.
class BlockScales {
public:
    __device__ __forceinline__ BlockScales(const HopperParams& p, const Tile& tile,
                                           unsigned warp_row)
        : scales_(p.scales), steps_left_(p.steps) {
#pragma unroll
        for (int i = 0; i < kRows; ++i) {
            const unsigned row = tile.left * kTileRows + warp_row + i / 2 * kBlockRows +
                                 row_of(tw::lane_index(), i % 2 * kSecondRowValue);
            left_[i] = min(row, scales_.last_row) * scales_.left_strides.data[0];
        }
        const unsigned column_block =
            min(tile.right * kTileColumns / kScaleBlock, scales_.last_column_block);
        right_ = column_block * scales_.right_strides.data[0];
        // The four lanes that share a row share this work.
#pragma unroll 1
        for (unsigned ahead = tw::lane_index() % 4; ahead < min(kLookAhead, steps_left_);
             ahead += 4)
            prefetch(ahead);
        read();
    }

    __device__ __forceinline__ void next() {
#pragma unroll
        for (int i = 0; i < kRows; ++i) products_[i] = next_left_[i] * next_right_;
        if (steps_left_ > 0) read();
    }

    __device__ __forceinline__ float of(int block, int value) const {
        return products_[2 * block + half_of(value)];
    }

private:
    static constexpr int kRows = 2 * kBlocks;
    static constexpr unsigned kLookAhead = 16;

    __device__ __forceinline__ void read() {
        if (steps_left_ % 4 == 0 && kLookAhead + tw::lane_index() % 4 < steps_left_ + 3)
            prefetch(kLookAhead - 3 + tw::lane_index() % 4);
#pragma unroll
        for (int i = 0; i < kRows; ++i) {
            next_left_[i] = scales_.left[left_[i]];
            left_[i] += scales_.left_strides.data[1];
        }
        next_right_ = scales_.right[right_];
        right_ += scales_.right_strides.data[1];
        --steps_left_;
    }

    __device__ __forceinline__ void prefetch(int ahead) const {
        const auto touch = [](const float* scale) {
            asm volatile("prefetch.global.L1 [%0];" ::"l"(scale));
        };
#pragma unroll
        for (int i = 0; i < kRows; ++i)
            touch(scales_.left + (left_[i] + ahead * scales_.left_strides.data[1]));
        touch(scales_.right + (right_ + ahead * scales_.right_strides.data[1]));
    }

    const Scales& scales_;
    unsigned steps_left_;
    int left_[kRows], right_;
    float next_left_[kRows], next_right_, products_[kRows];
};
