// The portable main loop in plain f32.

#include "f32_cores.cuh"
// The loop comes after its `Multiplier`.
#include "main_loop.cuh"
