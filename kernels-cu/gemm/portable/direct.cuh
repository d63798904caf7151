// What the kernels that load their fragments straight from global memory have in common.
#pragma once

// The upper half becomes zero.
__device__ __forceinline__ void load_element(unsigned& to, size_t address) {
    asm volatile("ld.global.u16 %0, [%1];" : "=r"(to) : "l"(address) : "memory");
}

template <class Wide>
__device__ __forceinline__ void load_element(Wide& to, size_t address) {
    to = __ldca(reinterpret_cast<const Wide*>(address));
}

// In PTX, as nvcc would work out the whole address again, in five instructions.
__device__ __forceinline__ size_t moved(size_t address, int steps, int stride) {
    asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(address) : "r"(steps), "r"(stride));
    return address;
}
