// Products and epilogues on packed f64, in plain CUDA that shares nothing with the library.

typedef long long i64;

struct Shape {
    i64 batch, m, n, k;
    i64 height, width, channels, taps_across, p, q, stride, padding;
};

// Element (row, depth) of the matrix of an image's windows.
__device__ double window_element(const double* a, const Shape& s, unsigned row, unsigned depth) {
    unsigned channels = s.channels, across = s.taps_across, p = s.p, q = s.q;
    unsigned tap = depth / channels;
    i64 y = row / q % p * s.stride + tap / across - s.padding;
    i64 x = row % q * s.stride + tap % across - s.padding;
    if (y < 0 || y >= s.height || x < 0 || x >= s.width) return 0;
    return a[((row / q / p * s.height + y) * s.width + x) * channels + depth % channels];
}

// d[batch, m, n] = a[batch, m, k] * b[batch, n, k]. A block of 256 threads computes 64x64.
extern "C" __global__ void multiply(double* d, const double* a, const double* b, Shape s) {
    __shared__ double left[16][65], right[16][65];
    i64 across = (s.n + 63) / 64, down = (s.m + 63) / 64, batch = blockIdx.x / across / down;
    i64 row = blockIdx.x / across % down * 64, column = blockIdx.x % across * 64;
    int x = threadIdx.x % 16, y = threadIdx.x / 16;
    a += batch * s.m * s.k, b += batch * s.n * s.k, d += batch * s.m * s.n;
    double sums[4][4] = {};
    for (i64 depth = x; depth - x < s.k; depth += 16) {
        for (int i = y; i < 64; i += 16) {
            left[x][i] = row + i < s.m && depth < s.k ? window_element(a, s, row + i, depth) : 0;
            right[x][i] = column + i < s.n && depth < s.k ? b[(column + i) * s.k + depth] : 0;
        }
        __syncthreads();
        for (int k = 0; k < 16; ++k)
            for (int i = 0; i < 4; ++i)
                for (int j = 0; j < 4; ++j)
                    sums[i][j] += left[k][y + 16 * i] * right[k][x + 16 * j];
        __syncthreads();
    }
    for (int i = 0; i < 4; ++i)
        for (int j = 0; j < 4; ++j)
            if (row + y + 16 * i < s.m && column + x + 16 * j < s.n)
                d[(row + y + 16 * i) * s.n + column + x + 16 * j] = sums[i][j];
}

// A kernel that updates each element `x`, number `i`, of a matrix `width` wide.
#define UPDATE(name, value)                                                                   \
    extern "C" __global__ void name(double* data, const double* other, i64 size, i64 width) { \
        i64 i = blockIdx.x * (i64)blockDim.x + threadIdx.x;                                   \
        if (i >= size) return;                                                                \
        double x = data[i];                                                                   \
        data[i] = value;                                                                      \
    }

UPDATE(scale_rows, x* other[i / width * ((width + 127) / 128) + i % width / 128])
UPDATE(scale_blocks, x* other[i / width / 128 * ((width + 127) / 128) + i % width / 128])
UPDATE(add_bias, x + other[i % width])
UPDATE(add, x + other[i])
UPDATE(gelu, x / 2 * (1 + tanh(0.7978845608028654 * (x + 0.044715 * x * x * x))))
UPDATE(gate, x / (1 + exp(-x)) * other[i])
