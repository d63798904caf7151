using Lengths = tw::StaticallyIndexedArray<int, 3>;

__device__ void pick(const Pick& p) {
    Lengths lengths = p.lengths;
    lengths.pick<1, 1, 0>().assign(Lengths{7, 8, 9});
    lengths.pick<1, 1>() += p.lengths.pick<2, 0>();
    lengths.pick<2, 0, 1>().pick<0>() -= p.lengths.pick(tw::Picks<1>{}).gather();
    *p.picked = lengths;

    auto fragment = p.src[threadIdx.x];
    tw::static_for<31, 0, -1>([&](auto i) { fragment[tw::Number<i - 1>{}] += fragment[i]; });
    fragment.pick<0, 31>() -= fragment.pick<5, 6>().gather();
    p.dst[threadIdx.x] = fragment;
}
