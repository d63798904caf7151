// The twin of Rust's `Vector<T, N>`. Where CUDA has a type of the same lanes, such as `float4` or
// `__half2`, the two have one layout and convert to each other.
#pragma once

// Declared here, so that only kernels which use these types pay for their headers.
struct __half;
struct __half2;
struct __nv_bfloat16;
struct __nv_bfloat162;

namespace tw {

template <class T, int kLanes>
constexpr int kVectorAlignment =
    kLanes == 3 ? sizeof(T) : (sizeof(T) * kLanes < 16 ? sizeof(T) * kLanes : 16);

// CUDA's own vector of these lanes, or a stand-in of the right layout where it has none.
template <class T, int kLanes>
struct BuiltIn {
    struct alignas(kVectorAlignment<T, kLanes>) Type {
        T lanes[kLanes];
    };
};

#define TW_BUILT_IN(T, lanes, name) \
    template <>                     \
    struct BuiltIn<T, lanes> {      \
        using Type = name;          \
    };
#define TW_BUILT_INS(T, name, four) \
    TW_BUILT_IN(T, 1, name##1)      \
    TW_BUILT_IN(T, 2, name##2)      \
    TW_BUILT_IN(T, 3, name##3)      \
    TW_BUILT_IN(T, 4, name##four)

TW_BUILT_INS(signed char, char, 4)
TW_BUILT_INS(unsigned char, uchar, 4)
TW_BUILT_INS(short, short, 4)
TW_BUILT_INS(unsigned short, ushort, 4)
TW_BUILT_INS(int, int, 4)
TW_BUILT_INS(unsigned, uint, 4)
TW_BUILT_INS(float, float, 4)
#if __CUDACC_VER_MAJOR__ >= 13
TW_BUILT_INS(long long, longlong, 4_16a)
TW_BUILT_INS(unsigned long long, ulonglong, 4_16a)
TW_BUILT_INS(double, double, 4_16a)
#else
TW_BUILT_INS(long long, longlong, 4)
TW_BUILT_INS(unsigned long long, ulonglong, 4)
TW_BUILT_INS(double, double, 4)
#endif
TW_BUILT_IN(__half, 2, __half2)
TW_BUILT_IN(__nv_bfloat16, 2, __nv_bfloat162)

#undef TW_BUILT_INS
#undef TW_BUILT_IN

template <class T, int kLanes>
struct alignas(kVectorAlignment<T, kLanes>) Vector {
    using Element = T;
    using Cuda = typename BuiltIn<T, kLanes>::Type;
    static_assert(sizeof(Cuda) == sizeof(T) * kLanes &&
                      alignof(Cuda) == kVectorAlignment<T, kLanes>,
                  "this vector's layout is not CUDA's");

    T data[kLanes];

    static __host__ __device__ constexpr int size() { return kLanes; }

    __host__ __device__ constexpr T& operator[](int lane) { return data[lane]; }
    __host__ __device__ constexpr const T& operator[](int lane) const { return data[lane]; }

    template <class F>
    static __host__ __device__ Vector from_fn(F lane) {
        Vector result;
#pragma unroll
        for (int i = 0; i < kLanes; ++i) result[i] = static_cast<T>(lane(i));
        return result;
    }

    static __host__ __device__ Vector splat(T value) {
        return from_fn([&](int) { return value; });
    }

    static __host__ __device__ Vector from(const Cuda& vector) { return with_bits<Vector>(vector); }
    __host__ __device__ operator Cuda() const { return with_bits<Cuda>(*this); }

    // By C++'s rules, which unlike Rust's leave a float past an integer's range undefined.
    template <class U>
    __host__ __device__ Vector<U, kLanes> cast() const {
        return Vector<U, kLanes>::from_fn([&](int i) { return data[i]; });
    }

private:
    template <class To, class From>
    static __host__ __device__ To with_bits(const From& from) {
        // nvcc turns a memcpy from global memory into one load for each byte.
        return reinterpret_cast<const To&>(from);
    }
};

#define TW_LANEWISE(op)                                                                      \
    template <class T, int kLanes>                                                           \
    __host__ __device__ auto operator op(Vector<T, kLanes> a, Vector<T, kLanes> b) {         \
        return a.from_fn([&](int i) { return a[i] op b[i]; });                               \
    }                                                                                        \
    template <class T, int kLanes>                                                           \
    __host__ __device__ auto& operator op## = (Vector<T, kLanes> & a, Vector<T, kLanes> b) { \
        return a = a op b;                                                                   \
    }

TW_LANEWISE(+)
TW_LANEWISE(-)
TW_LANEWISE(*)
TW_LANEWISE(/)
TW_LANEWISE(%)
TW_LANEWISE(&)
TW_LANEWISE(|)
TW_LANEWISE(^)

#undef TW_LANEWISE

}  // namespace tw
