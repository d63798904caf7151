// The portable main loop on the tensor cores.

#include "tensor_cores.cuh"
// The loop comes after its `Multiplier`.
#include "main_loop.cuh"
