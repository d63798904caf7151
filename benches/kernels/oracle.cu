// Random data, conversion to f64 and comparison, in plain CUDA that shares nothing with the
// library. NVRTC compiles it when the benchmark starts.

typedef long long i64;
typedef unsigned long long u64;

// In the order of `TYPES` in oracle.rs.
enum Type { kU8, kI8, kI32, kE4M3, kE5M2, kF16, kBF16, kF32, kF64 };

struct View {
    i64 rank, offset, size, lengths[16], strides[16];

    __device__ i64 at(i64 index) const {
        i64 position = offset;
        for (int d = rank - 1; d >= 0; --d) {
            position += index % lengths[d] * strides[d];
            index /= lengths[d];
        }
        return position;
    }
};

#define FOR_EACH(i, count)                                                \
    for (i64 i = blockIdx.x * (i64)blockDim.x + threadIdx.x; i < (count); \
         i += gridDim.x * blockDim.x)

// Width and exponent bits of the formats below 32 bits.
__device__ int bits_of(int type) { return type <= kE5M2 ? 8 : 16; }
__device__ int exponent_bits(int type) { return type == kE4M3 ? 4 : type == kBF16 ? 8 : 5; }

__device__ double decode(unsigned word, int type) {
    int e = exponent_bits(type), m = bits_of(type) - 1 - e, bias = (1 << (e - 1)) - 1;
    int exponent = word >> m & ((1 << e) - 1), mantissa = word & ((1 << m) - 1);
    if (exponent == (1 << e) - 1 && (type != kE4M3 || mantissa == 7)) return nan("");
    double value =
        ldexp((double)(exponent ? mantissa + (1 << m) : mantissa), max(exponent, 1) - bias - m);
    return word >> (m + e) ? -value : value;
}

// For values well inside the format's range.
__device__ unsigned encode(float value, int type) {
    int e = exponent_bits(type), m = bits_of(type) - 1 - e, bias = (1 << (e - 1)) - 1;
    int exponent = max(ilogbf(value), 1 - bias);
    unsigned steps = rintf(ldexpf(fabsf(value), m - exponent));
    return (value < 0) << (m + e) | (((exponent + bias - 1) << m) + steps);
}

__device__ double load(const void* data, int type, i64 i) {
    switch (type) {
        case kU8:
            return ((const unsigned char*)data)[i];
        case kI8:
            return ((const signed char*)data)[i];
        case kI32:
            return ((const int*)data)[i];
        case kF32:
            return ((const float*)data)[i];
        case kF64:
            return ((const double*)data)[i];
        case kE4M3:
        case kE5M2:
            return decode(((const unsigned char*)data)[i], type);
        default:
            return decode(((const unsigned short*)data)[i], type);
    }
}

// Standard normal values, or uniform ones for the integer types.
extern "C" __global__ void randomize(void* data, int type, i64 count, u64 seed) {
    FOR_EACH(i, count) {
        u64 bits = (seed << 40) + i;
        for (int round = 0; round < 3; ++round) bits = (bits ^ bits >> 31) * 0x9E3779B97F4A7C15ull;
        float radius = sqrtf(-2 * logf(((bits >> 40) + 1) * 0x1p-24f));
        float normal = radius * cospif((bits >> 16 & 0xFFFFFF) * 0x1p-23f);
        switch (type) {
            case kU8:
            case kI8:
                ((unsigned char*)data)[i] = bits >> 56;
                break;
            case kI32:
                ((int*)data)[i] = bits >> 32;
                break;
            case kF32:
                ((float*)data)[i] = normal;
                break;
            case kF64:
                ((double*)data)[i] = normal * (1 + (bits & 0xFFFFFFF) * 0x1p-52);
                break;
            case kE4M3:
            case kE5M2:
                ((unsigned char*)data)[i] = encode(normal, type);
                break;
            default:
                ((unsigned short*)data)[i] = encode(normal, type);
        }
    }
}

extern "C" __global__ void widen(double* packed, const void* data, int type, View view) {
    FOR_EACH(i, view.size) packed[i] = load(data, type, view.at(i));
}

// totals: the squared norms of the difference and of the reference, and the worst difference.
extern "C" __global__ void compare(double* totals, const double* reference, const void* data,
                                   int type, View view) {
    double differences = 0, references = 0, worst = 0;
    FOR_EACH(i, view.size) {
        double difference = fabs(load(data, type, view.at(i)) - reference[i]);
        differences += difference * difference;
        references += reference[i] * reference[i];
        worst = fmax(worst, difference);
    }
    atomicAdd(totals, differences);
    atomicAdd(totals + 1, references);
    // Doubles that are not negative are ordered as their bits are.
    atomicMax((i64*)totals + 2, __double_as_longlong(worst));
}
