// Each block writes one row of the matrix. `Im2col` and `Patches` are generated from spec.rs.
__device__ void im2col(const Im2col& p) {
    const Patches patches{p.patches};
    const unsigned row = blockIdx.x, columns = patches.length(1);
    for (unsigned column = threadIdx.x; column < columns; column += kThreads) {
        p.matrix[size_t{row} * columns + column] =
            patches.valid(row, column) ? p.images[patches.offset(row, column)] : 0.0f;
    }
}
