#include <tilewright/tile_window.cuh>

// Copies a matrix tile by tile, read `shift` further along both dimensions and with -1 for what
// is not there. It also adds each value and its row in the tile to `sums`.
__device__ void move_tiles(const Move& p) {
    const Matrix from{p.from}, to{p.to};
    const int row = blockIdx.x * ByRows::length(0), column = blockIdx.y * ByRows::length(1);
    auto source = tw::tile_window<ByRows>(p.src, from, threadIdx.x, row, column);
    source.move_by(p.shift, p.shift);
    const auto tile = source.load(-1.0f);
    tw::tile_window<ByColumns>(p.dst, to, threadIdx.x, row, column)
        .store(tile.shuffle<ByColumns>());

    auto addends = tile.shuffle<ByRows, float>();
    addends.sweep(threadIdx.x, [](float& value, unsigned row, unsigned) { value += row; });
    tw::tile_window<ByRows>(p.sums, to, threadIdx.x, row, column)
        .update(addends, [](float* sum, float value) { atomicAdd(sum, value); });
}
