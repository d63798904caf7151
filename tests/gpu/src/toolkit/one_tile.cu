#include <cuda_fp16.h>

__device__ float value_of(const float* sums, int value) { return sums[value]; }
__device__ float value_of(const int* sums, int value) { return sums[value]; }
__device__ float value_of(const unsigned* sums, int value) {
    return __half2float(__ushort_as_half(sums[value / 2] >> value % 2 * 16));
}

template <bool kFromRegisters>
__device__ void multiply(Mma::Accumulator (&sums)[Mma::values]) {
    if constexpr (kFromRegisters) {
        constexpr int kBytes = 32 / Mma::k;
        unsigned a[A::steps][4];
#pragma unroll
        for (int i = 0; i < 4 * A::steps; ++i) {
            const unsigned at = FragmentA::offset(threadIdx.x, i % 4 * 4 / kBytes);
            const unsigned offset = LayoutA::offset(at % Mma::m, at / Mma::m + i / 4 * Mma::k);
            a[i / 4][i % 4] = *tw::shared_pointer<unsigned>(Smem::A::at() + offset * kBytes);
        }
        tw::pin(a);
        tw::wgmma_fence();
#pragma unroll
        for (int step = 0; step < A::steps; ++step) {
            Mma::issue(sums, a[step], B::advance(B::descriptor(Smem::B::at(), 0), step), step > 0);
        }
        tw::wgmma_commit();
    } else {
        tw::Product<Mma, A, B>::multiply(sums, Smem::A::at(), 0, Smem::B::at(), false);
    }
    tw::wgmma_wait();
    tw::pin(sums);
}

// Writes the product column by column.
__device__ void one_tile(const OneTile& p) {
    if (threadIdx.x == 0) Smem::Full::init();
    tw::publish_mbarriers(false);
    if (threadIdx.x == 0) {
        tw::mbarrier_arrive_expecting(Smem::Full::at(), TileA::bytes + TileB::bytes);
        tw::load_tile<TileA>(Smem::A::at(), p.a, {0, 0}, Smem::Full::at());
        tw::load_tile<TileB>(Smem::B::at(), p.b, {0, 0}, Smem::Full::at());
    }
    tw::mbarrier_wait(Smem::Full::at(), 0);
    Mma::Accumulator sums[Mma::values];
    multiply<kInRegisters>(sums);
#pragma unroll
    for (int i = 0; i < Sums::length(1); ++i) p.d[Sums::offset(threadIdx.x, i)] = value_of(sums, i);
}
