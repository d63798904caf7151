// `Scale` and `kThreads` are declared before this file, and the entry point after it.
__device__ void scale(const Scale& p) {
    unsigned i = blockIdx.x * kThreads + threadIdx.x;
    if (i < p.len) p.dst[i] = p.factor * p.src[i];
}
