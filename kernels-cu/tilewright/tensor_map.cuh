// The twin of Rust's `TensorMap`.
#pragma once

namespace tw {

// TMA reads it by address, so it must stay in the kernel's parameters: never copy it to a local.
struct alignas(64) TensorMap {
    unsigned long long words[16];
};

}  // namespace tw
