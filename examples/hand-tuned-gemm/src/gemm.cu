// D = A * B^T. Every name that is not declared here comes from spec.rs.
#include <cuda_bf16.h>

#include <tilewright/grid.cuh>
#include <tilewright/mainloop.cuh>
#include <tilewright/matrix_copy.cuh>

// A cluster's blocks take tiles one above the other, and each fetches its part of B for all.
template <class Body>
__device__ void for_each_tile(const Params& p, Body body) {
    for (unsigned i = blockIdx.x / kClusterSize; i < p.order.count; i += gridDim.x / kClusterSize) {
        const tw::TilePlace tile = p.order.tile(i);
        body((tile.row * kClusterSize + tw::cluster_rank()) * A::rows, tile.column * B::rows);
    }
}

__device__ void produce(const Params& p, Smem::Ring ring) {
    const int part = tw::cluster_rank(), part_rows = B::rows / kClusterSize;
    for_each_tile(p, [&](int row, int column) {
        for (int step = 0; step < p.steps; ++step, ring.advance()) {
            ring.wait_empty();
            const unsigned full = ring.expect(), b = Smem::B::at(ring.stage) + part * PartB::bytes;
            const int k = step * A::steps * Mma::k, b_at[] = {column + part * part_rows, k};
            tw::load_tile<TileA>(Smem::A::at(ring.stage), p.a, {row, k}, full);
            if (kClusterSize == 1) tw::load_tile<PartB>(b, p.b, b_at, full);
            if (kClusterSize == 2) tw::multicast_tile<PartB>(b, p.b, b_at, full, 0b11);
        }
    });
    ring.drain();
}

__device__ void consume(const Params& p, Smem::Ring ring, int warp) {
    unsigned pieces = 0;
    for_each_tile(p, [&](int row, int column) {
        float sums[Mma::values];
        tw::sum_stages(sums, ring, p.steps, [&](unsigned stage, bool add) {
            const unsigned a = Smem::A::at(stage), b = Smem::B::at(stage);
            tw::Product<Mma, A, B>::multiply(sums, a, warp / tw::kWarpgroupWarps * Mma::m, b, add);
        });
#pragma unroll
        for (int first = 0; first < Mma::values; first += 32) {
            const unsigned buffer = Smem::Pieces::at(2 * warp + pieces++ % 2);
            if (tw::elect_one()) tw::wait_stores_read<1>();
            __syncwarp();
#pragma unroll
            for (int run = 0; run < Stores::length(1); ++run) {
                unsigned words[4];
                for (int i = 0, at = first + 8 * run; i < 4; ++i, at += 2) {
                    const __nv_bfloat162 pair = __floats2bfloat162_rn(sums[at], sums[at + 1]);
                    memcpy(&words[i], &pair, sizeof(pair));
                }
                tw::stmatrix(buffer + 2 * Stores::offset(tw::lane_index(), run), words);
            }
            tw::fence_async_proxy();
            __syncwarp();
            if (!tw::elect_one()) continue;
            tw::store_tile<Piece>(p.d, {row + 16 * warp, column + 2 * first}, buffer);
            tw::commit_stores();
        }
    });
    if (tw::elect_one()) tw::wait_stores_read();
}

__device__ void gemm(const Params& p) {
    const unsigned warp = tw::warp_index();
    const Smem::Ring ring{kClusterSize};
    if (threadIdx.x == 0) ring.init();
    tw::publish_mbarriers(kClusterSize > 1);
    tw::allow_next_grid();
    tw::wait_for_previous_grid();
    if (warp < tw::kWarpgroupWarps) {
        tw::take_producer_registers<Registers>();
        if (warp == 0 && tw::elect_one()) produce(p, ring);
    } else {
        tw::take_consumer_registers<Registers>();
        consume(p, ring, warp - tw::kWarpgroupWarps);
    }
}
