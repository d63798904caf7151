// The tile scheduler of a persistent kernel: the twin of Rust's `TileOrder`.
//
//     for (unsigned i = blockIdx.x; i < order.count; i += gridDim.x) { auto [row, column, batch] =
//     order.tile(i); ... }
#pragma once

#include "divisor.cuh"

namespace tw {

struct TilePlace {
    unsigned row, column, batch;
};

// Bands of rows, each walked column by column, and every other one backward.
struct TileOrder {
    unsigned count, columns, whole_bands;
    Divisor per_batch, per_band, band_rows, last_band_rows;

    __host__ __device__ TilePlace tile(unsigned index) const {
        const auto [batch, in_batch] = per_batch.div_rem(index);
        const auto [band, in_band] = per_band.div_rem(in_batch);
        const auto [column, row] =
            band < whole_bands ? band_rows.div_rem(in_band) : last_band_rows.div_rem(in_band);
        return {band * band_rows.divisor + row, band % 2 ? columns - 1 - column : column, batch};
    }

    // The same walk over one batch whose number of rows only the device knows.
    __host__ __device__ TilePlace tile_in_rows(unsigned index, unsigned rows) const {
        const auto [band, in_band] = per_band.div_rem(index);
        const unsigned first = band * band_rows.divisor, left = rows - first;
        const unsigned height = left < band_rows.divisor ? left : band_rows.divisor;
        const unsigned column = in_band / height;
        return {first + in_band % height, band % 2 ? columns - 1 - column : column, 0};
    }
};

}  // namespace tw
