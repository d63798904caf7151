template <class D, class Bound>
__device__ D make(const Bound& bound) {
    if constexpr (__is_empty(D)) {
        return {};
    } else {
        return {bound};
    }
}

// Gives each point's offset, or the least long long if it has none.
__device__ void locate(const Locate& p) {
    const Map map = make<Map>(p.bound);
    const unsigned i = blockIdx.x * kThreads + threadIdx.x;
    const Map::Index row = p.points[2 * i], column = p.points[2 * i + 1];
    const long long none = -0x7fffffffffffffff - 1, offset = map.offset(row, column);
    p.offsets[i] = map.contains(row, column) ? offset : none;
}
