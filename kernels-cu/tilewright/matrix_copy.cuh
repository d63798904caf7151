// Warp-wide copies of 1, 2 or 4 matrices of 8 rows of 16 bytes between shared memory and fragments.
//
// All 32 lanes call them together. Lane `8 * i + r` gives the shared address of row `r` of matrix
// `i`, a multiple of 16; register `i` of lane `l` is bytes `4 * (l % 4)..` of row `l / 4` of that
// matrix. With `kTransposed`, each matrix of 8 by 8 16-bit elements is transposed on the way.
// Rust's `CopyAtom::ldmatrix` and `CopyAtom::stmatrix` say the same as layouts.
#pragma once

namespace tw {

#define TW_MATRIX_COPY(operation, count, operands, ...)                                  \
    if constexpr (kTransposed) {                                                         \
        asm volatile(operation ".sync.aligned.m8n8." count ".trans.shared.b16 " operands \
                     : __VA_ARGS__                                                       \
                     : "memory");                                                        \
    } else {                                                                             \
        asm volatile(operation ".sync.aligned.m8n8." count ".shared.b16 " operands       \
                     : __VA_ARGS__                                                       \
                     : "memory");                                                        \
    }

// Loads fragments from shared memory.
template <bool kTransposed = false, int kCount>
__device__ __forceinline__ void ldmatrix(unsigned (&r)[kCount], unsigned address) {
    static_assert(kCount == 1 || kCount == 2 || kCount == 4, "ldmatrix loads 1, 2 or 4 matrices");
    if constexpr (kCount == 1) {
        TW_MATRIX_COPY("ldmatrix", "x1", "{%0}, [%1];", "=r"(r[0]) : "r"(address))
    } else if constexpr (kCount == 2) {
        TW_MATRIX_COPY("ldmatrix", "x2", "{%0, %1}, [%2];", "=r"(r[0]), "=r"(r[1]) : "r"(address))
    } else {
        TW_MATRIX_COPY("ldmatrix", "x4", "{%0, %1, %2, %3}, [%4];", "=r"(r[0]), "=r"(r[1]),
                       "=r"(r[2]), "=r"(r[3]) : "r"(address))
    }
}

// Stores fragments to shared memory. Before sm_90, which has no such instruction, the lanes
// exchange their addresses and store words.
template <bool kTransposed = false, int kCount>
__device__ __forceinline__ void stmatrix(unsigned address, const unsigned (&r)[kCount]) {
    static_assert(kCount == 1 || kCount == 2 || kCount == 4, "stmatrix stores 1, 2 or 4 matrices");
#if __CUDA_ARCH__ >= 900
    if constexpr (kCount == 1) {
        TW_MATRIX_COPY("stmatrix", "x1", "[%0], {%1};", : "r"(address), "r"(r[0]))
    } else if constexpr (kCount == 2) {
        TW_MATRIX_COPY("stmatrix", "x2", "[%0], {%1, %2};", : "r"(address), "r"(r[0]), "r"(r[1]))
    } else {
        TW_MATRIX_COPY("stmatrix", "x4", "[%0], {%1, %2, %3, %4};", : "r"(address), "r"(r[0]),
                       "r"(r[1]), "r"(r[2]), "r"(r[3]))
    }
#else
    unsigned lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
        unsigned word = r[i];
        if constexpr (kTransposed) {
            asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(word));
        }
        const unsigned row = __shfl_sync(~0u, address, 8 * i + lane / 4);
        asm volatile("st.shared.b32 [%0], %1;" ::"r"(row + 4 * (lane % 4)), "r"(word) : "memory");
    }
#endif
}

#undef TW_MATRIX_COPY

}  // namespace tw
