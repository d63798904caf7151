#pragma once

#include <tilewright/epilogue.cuh>

__device__ inline float maxout(const tw::EpilogueInput& in) {
    return fmaxf(in.accumulator, in.second + in.per_column[0]) - in.matrix;
}
