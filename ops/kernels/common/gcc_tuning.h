// GCC tuning for the AVX-512 kernels. Include this header before any function definition.
// With its default tuning, GCC spills a loop's pointers to vector registers, and reloading one
// waits for all queued FMAs, which costs a tenth of the time of a GEMM with small k. With
// tune=haswell, GCC spills to the stack.
#pragma once

#if defined(KERNELS_AVX512) && !defined(__clang__)
#pragma GCC target("tune=haswell")
#endif
