// Each kernel reads one element through a map, or 0 for padding. The generated maps come first.

#define KERNEL(name, ...) \
    extern "C" __global__ void name(const float* in, float* out, ##__VA_ARGS__)

template <class Map>
__device__ float read(const Map& map, const float* in) {
    return map.valid(blockIdx.x, threadIdx.x) ? in[map.offset(blockIdx.x, threadIdx.x)] : 0;
}

KERNEL(generated_Im2col) { *out = read(Im2col{}, in); }

KERNEL(by_hand_Im2col) {
    const unsigned m = blockIdx.x, k = threadIdx.x;
    const unsigned h = m / 56 % 56 + k / 48 / 3 - 1, w = m % 56 + k / 48 % 3 - 1;
    *out = h < 56 && w < 56 ? in[((m / 56 / 56 * 56 + h) * 56 + w) * 48 + k % 48] : 0;
}

KERNEL(generated_Tiles) { *out = read(Tiles{}, in); }

KERNEL(by_hand_Tiles) {
    const unsigned tile = blockIdx.x, element = threadIdx.x;
    const unsigned row = tile / 8 * 128 + element / 64, column = tile % 8 * 64 + element % 64;
    *out = row < 1000 && column < 500 ? in[row * 500 + column] : 0;
}

KERNEL(generated_Xored) { *out = read(Xored{}, in); }

KERNEL(by_hand_Xored) {
    const unsigned m = blockIdx.x, k = threadIdx.x;
    *out = in[m * 64 + ((k / 8) ^ (m % 8)) * 8 + k % 8];
}

KERNEL(generated_Swizzled) { *out = read(Swizzled{}, in); }

KERNEL(by_hand_Swizzled) {
    const unsigned row = blockIdx.x, column = threadIdx.x;
    *out = in[row * 64 + (column ^ (row % 8 * 8))];
}

// A layout as a GEMM uses it: all of a thread's values, in an unrolled loop.
template <class Offset>
__device__ float sum_fragment(const float* in, Offset offset) {
    float sum = 0;
#pragma unroll
    for (unsigned v = 0; v < 64; ++v) sum += in[offset(threadIdx.x, v)];
    return sum;
}

KERNEL(generated_Fragment) {
    *out = sum_fragment(in, [](unsigned t, unsigned v) { return Fragment::offset(t, v); });
}

KERNEL(by_hand_Fragment) {
    *out = sum_fragment(in, [](unsigned t, unsigned v) {
        return t % 4 * 128 + t / 4 % 8 + t / 32 * 16 + (v % 2 * 64 + v / 2 % 2 * 8 + v / 4 * 512);
    });
}

KERNEL(generated_Im2colAtLaunch, Im2colAtLaunch map) { *out = read(map, in); }

KERNEL(by_hand_Im2colAtLaunch, tw::Divisor height, tw::Divisor width, tw::Divisor channels) {
    const auto [line, x] = width.div_rem(blockIdx.x);
    const auto [image, y] = height.div_rem(line);
    const auto [tap, c] = channels.div_rem(threadIdx.x);
    const unsigned h = y + tap / 3 - 1, w = x + tap % 3 - 1;
    const unsigned pixel = (image * height.divisor + h) * width.divisor + w;
    *out = h < height.divisor && w < width.divisor ? in[pixel * channels.divisor + c] : 0;
}
