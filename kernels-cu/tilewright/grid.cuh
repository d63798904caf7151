// Dependent launch: overlapping a kernel's start with the end of the stream's previous one.
// Before sm_90 kernels never overlap, and the first two calls do nothing.
#pragma once

namespace tw {

// Returns once the previous kernel has finished and its writes are visible. A kernel declared with
// `dependent_launch` calls this before it touches global memory.
__device__ __forceinline__ void wait_for_previous_grid() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Lets the next kernel start, once every block has called this or ended. It affects timing only.
__device__ __forceinline__ void allow_next_grid() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Asks the L2 cache for the bytes at a global address. It is only a hint, so it may come before the
// previous kernel has finished.
__device__ __forceinline__ void prefetch_to_l2(const void* address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

}  // namespace tw
