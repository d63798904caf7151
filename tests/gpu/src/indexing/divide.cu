__device__ void divide(const Divide& p) {
    const unsigned long long dividend = p.dividends[threadIdx.x];
    const auto narrow = p.narrow.div_rem(static_cast<unsigned>(dividend));
    const auto wide = p.wide.div_rem(dividend);
    unsigned long long* results = p.results + 4 * threadIdx.x;
    results[0] = narrow.quotient;
    results[1] = narrow.remainder;
    results[2] = wide.quotient;
    results[3] = wide.remainder;
}
