// Shared memory by 32-bit address, as PTX takes it, and the regions of a Rust `SharedPlan`.
#pragma once

namespace tw {

__device__ __forceinline__ unsigned shared_address(const void* pointer) {
    return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

template <class T>
__device__ __forceinline__ T* shared_pointer(unsigned address) {
    return static_cast<T*>(__cvta_shared_to_generic(address));
}

// The start of dynamic shared memory, aligned for any swizzle.
__device__ __forceinline__ unsigned shared_base() {
    extern __shared__ __align__(1024) unsigned char tw_dynamic_shared[];
    return shared_address(tw_dynamic_shared);
}

// `kCount` buffers of `kBytes`, `kStride` apart.
template <unsigned kOffset, unsigned kBytes, unsigned kStride, unsigned kCount, unsigned kAlignment>
struct Region {
    static constexpr unsigned offset = kOffset, bytes = kBytes, stride = kStride, count = kCount;
    static constexpr unsigned alignment = kAlignment;

    static __device__ __forceinline__ unsigned at(unsigned index = 0) {
        return shared_base() + kOffset + index * kStride;
    }
};

}  // namespace tw
