// Warpgroup matrix multiplication, for sm_90a. All four warps of a warpgroup make each call.
//
// The instruction itself is generated, for any N and type, from a Rust `Wgmma`, and each
// operand's descriptors from a `WgmmaOperand`.
#pragma once

namespace tw {

// Before the first wgmma, and after the threads have touched its accumulators or A fragments.
__device__ __forceinline__ void wgmma_fence() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ __forceinline__ void wgmma_commit() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits until all but the last `kPending` committed groups have finished.
template <int kPending = 0>
__device__ __forceinline__ void wgmma_wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

// Keeps the compiler from moving uses of these registers across this point. It cannot see that
// wgmma writes them late, so pin accumulators after the wait.
__device__ __forceinline__ void pin(float& value) { asm volatile("" : "+f"(value)::"memory"); }
__device__ __forceinline__ void pin(int& value) { asm volatile("" : "+r"(value)::"memory"); }
__device__ __forceinline__ void pin(unsigned& value) { asm volatile("" : "+r"(value)::"memory"); }

template <class T, int kCount>
__device__ __forceinline__ void pin(T (&values)[kCount]) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) pin(values[i]);
}

// An instruction with the layouts of its two operands in shared memory.
template <class MmaType, class A, class B>
struct Product {
    using Mma = MmaType;
    using Fragment = typename Mma::Accumulator[Mma::values];
    static_assert(A::steps == B::steps, "the operands' tiles differ in K");
    static_assert(B::rows == Mma::n, "B's tile and the instruction differ in N");

    // Issues and commits the wgmmas that multiply 64 rows of the tile at `a`, from `row` on, by the
    // tile at `b`. They add to `sums`, or else replace them.
    static __device__ __forceinline__ void multiply(Fragment& sums, unsigned a, unsigned row,
                                                    unsigned b, bool add) {
        wgmma_fence();
        issue(sums, a, row, b, add);
        wgmma_commit();
    }

    // The same for several blocks of 64 rows, as one group.
    template <int kBlocks>
    static __device__ __forceinline__ void multiply(Fragment (&sums)[kBlocks], unsigned a,
                                                    unsigned row, unsigned b, bool add) {
        wgmma_fence();
#pragma unroll
        for (int block = 0; block < kBlocks; ++block)
            issue(sums[block], a, row + block * Mma::m, b, add);
        wgmma_commit();
    }

private:
    static __device__ __forceinline__ void issue(Fragment& sums, unsigned a, unsigned row,
                                                 unsigned b, bool add) {
        const unsigned long long first_a = A::descriptor(a, row), first_b = B::descriptor(b, 0);
#pragma unroll
        for (int step = 0; step < A::steps; ++step) {
            Mma::template issue<A::transposed, B::transposed>(
                sums, A::advance(first_a, step), B::advance(first_b, step), add || step > 0);
        }
    }
};

}  // namespace tw
