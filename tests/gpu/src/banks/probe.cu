// Every warp repeats one shared-memory instruction. Shared memory serves one wavefront a cycle, so
// the block's cycles count the wavefronts.

template <int kBytes>
__device__ unsigned load(unsigned address) {
    unsigned a = 0, b = 0, c = 0, d = 0;
    if (kBytes == 1) asm volatile("ld.volatile.shared.u8 %0, [%1];" : "=r"(a) : "r"(address));
    if (kBytes == 2) asm volatile("ld.volatile.shared.u16 %0, [%1];" : "=r"(a) : "r"(address));
    if (kBytes == 4) asm volatile("ld.volatile.shared.u32 %0, [%1];" : "=r"(a) : "r"(address));
    if (kBytes == 8)
        asm volatile("ld.volatile.shared.v2.u32 {%0, %1}, [%2];" : "=r"(a), "=r"(b) : "r"(address));
    if (kBytes == 16)
        asm volatile("ld.volatile.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
                     : "r"(address));
    return a ^ b ^ c ^ d;
}

template <int kBytes>
__device__ unsigned store(unsigned address) {
    unsigned value = threadIdx.x;
    if (kBytes == 1) asm volatile("st.volatile.shared.u8 [%0], %1;" ::"r"(address), "r"(value));
    if (kBytes == 2) asm volatile("st.volatile.shared.u16 [%0], %1;" ::"r"(address), "r"(value));
    if (kBytes == 4) asm volatile("st.volatile.shared.u32 [%0], %1;" ::"r"(address), "r"(value));
    if (kBytes == 8)
        asm volatile("st.volatile.shared.v2.u32 [%0], {%1, %1};" ::"r"(address), "r"(value));
    if (kBytes == 16)
        asm volatile("st.volatile.shared.v4.u32 [%0], {%1, %1, %1, %1};" ::"r"(address),
                     "r"(value));
    return 0;
}

__device__ unsigned load_matrix(unsigned address) {
    unsigned a, b, c, d;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
                 : "r"(address));
    return a ^ b ^ c ^ d;
}

template <bool kTransposed>
__device__ unsigned store_matrix(unsigned address) {
#if __CUDA_ARCH__ >= 900
    if (kTransposed)
        asm volatile(
            "stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %1, %1, %1};" ::"r"(address),
            "r"(threadIdx.x));
    else
        asm volatile(
            "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %1, %1, %1};" ::"r"(address),
            "r"(threadIdx.x));
#endif
    return 0;
}

template <unsigned (*kInstruction)(unsigned)>
__device__ void time(const Probe& p, unsigned address) {
    unsigned sum = 0;
    __syncthreads();
    unsigned start = clock();
#pragma unroll 16
    for (unsigned i = 0; i < kRepeats; ++i) {
        sum ^= kInstruction(address);
        // The compiler cannot know that the address stays, so it keeps every instruction.
        address += p.zero;
    }
    unsigned unknown = __syncthreads_or(sum) & p.zero;
    if (threadIdx.x == 0) *p.cycles = (unsigned)clock() - start + unknown;
}

template <int kBytes>
__device__ void time_width(const Probe& p, unsigned address) {
    if (p.bytes != kBytes) return;
    p.instruction == kStore ? time<store<kBytes>>(p, address) : time<load<kBytes>>(p, address);
}

__device__ void probe(const Probe& p) {
    __shared__ __align__(128) unsigned char buffer[kBufferBytes];
    unsigned address = __cvta_generic_to_shared(buffer) + p.byte_offsets[threadIdx.x % 32];
    if (p.instruction == kLoadMatrix) return time<load_matrix>(p, address);
    if (p.instruction == kStoreMatrix) return time<store_matrix<false>>(p, address);
    if (p.instruction == kStoreMatrixTransposed) return time<store_matrix<true>>(p, address);
    time_width<1>(p, address);
    time_width<2>(p, address);
    time_width<4>(p, address);
    time_width<8>(p, address);
    time_width<16>(p, address);
}
