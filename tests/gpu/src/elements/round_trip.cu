// Thread t reads element t of a buffer of V, passes it through CUDA's own type, and writes
// `reversed lanes + 1`. Block b serves the b-th type, in its own 4096 bytes.
template <class V>
__device__ void one(const RoundTrip& p) {
    const unsigned start = blockIdx.x * 4096;
    const typename V::Cuda built_in = reinterpret_cast<const V*>(p.src + start)[threadIdx.x];
    const V value = V::from(built_in);
    V result = V::from_fn([&](int i) { return value[V::size() - 1 - i]; });
    result += V::splat(1);
    reinterpret_cast<V*>(p.dst + start)[threadIdx.x] = result;
}

template <class... Vectors>
__device__ void each(const RoundTrip& p) {
    unsigned block = 0;
    ((blockIdx.x == block++ ? one<Vectors>(p) : void()), ...);
}
