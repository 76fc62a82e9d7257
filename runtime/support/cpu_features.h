// CPU feature bits, and the table of kernel builds that require them.
#pragma once

#include <stdint.h>

// A set of CPU_* bits. Each is named after its compiler option: CPU_AVX512F is -mavx512f.
typedef uint32_t cpu_features;

enum : cpu_features {
  CPU_AVX2 = 1 << 0,
  CPU_FMA = 1 << 1,
  CPU_AVX512F = 1 << 2,
  CPU_AVX512VL = 1 << 3,
  CPU_AVX512DQ = 1 << 4,
  CPU_AVX512BW = 1 << 5,
};

// Expands ROW(name, required features, float lanes, ...) for each kernel build, in ascending order
// of preference. The first requires nothing. ops/kernels/meson.build compiles one library per row.
// clang-format off
#define GENERIC_BUILD_ROW(ROW, ...) ROW(generic, 0, 4, __VA_ARGS__)
#define ALL_KERNEL_BUILD_ROWS(ROW, ...)                                                          \
  GENERIC_BUILD_ROW(ROW, __VA_ARGS__)                                                            \
  ROW(avx2, CPU_AVX2 | CPU_FMA, 8, __VA_ARGS__)                                                  \
  ROW(avx512, CPU_AVX2 | CPU_FMA | CPU_AVX512F | CPU_AVX512VL | CPU_AVX512DQ | CPU_AVX512BW, 16, \
      __VA_ARGS__)
// clang-format on

// The rows that the target architecture can compile.
#if defined(__x86_64__)
#define KERNEL_BUILD_ROWS ALL_KERNEL_BUILD_ROWS
#else
#define KERNEL_BUILD_ROWS GENERIC_BUILD_ROW
#endif

typedef struct {
  const char *name;
  cpu_features required_features;
  int lane_count;
} kernel_build;

#define DEFINE_KERNEL_BUILD(name, features, lanes, ...) {#name, features, lanes},
static const kernel_build KERNEL_BUILDS[] = {KERNEL_BUILD_ROWS(DEFINE_KERNEL_BUILD)};
constexpr int KERNEL_BUILD_COUNT = sizeof KERNEL_BUILDS / sizeof *KERNEL_BUILDS;

// Returns whether `isa` has every feature that KERNEL_BUILDS[index] requires.
static inline bool is_build_supported(int index, cpu_features isa) {
  return !(KERNEL_BUILDS[index].required_features & ~isa);
}

// Returns the index in KERNEL_BUILDS of the most preferred build that `isa` supports.
static inline int find_build_index(cpu_features isa) {
  int index = KERNEL_BUILD_COUNT - 1;
  while (index > 0 && !is_build_supported(index, isa)) index--;
  return index;
}

// Returns the name of the build that `isa` selects, as a static string.
static inline const char *get_isa_name(cpu_features isa) {
  return KERNEL_BUILDS[find_build_index(isa)].name;
}

// Returns the number of floats in one vector register of the build that `isa` selects.
static inline int get_isa_lane_count(cpu_features isa) {
  return KERNEL_BUILDS[find_build_index(isa)].lane_count;
}

// Returns the features that the CPU has and whose registers the operating system saves, ignoring
// WEFT_MAX_ISA.
static inline cpu_features detect_cpu_features() {
  cpu_features features = 0;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) features |= CPU_AVX2;
  if (__builtin_cpu_supports("fma")) features |= CPU_FMA;
  if (__builtin_cpu_supports("avx512f")) features |= CPU_AVX512F;
  if (__builtin_cpu_supports("avx512vl")) features |= CPU_AVX512VL;
  if (__builtin_cpu_supports("avx512dq")) features |= CPU_AVX512DQ;
  if (__builtin_cpu_supports("avx512bw")) features |= CPU_AVX512BW;
#endif
  return features;
}
