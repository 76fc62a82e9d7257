// Seeded random numbers (SplitMix64). Any initial `*state` is a valid seed.
#pragma once

#include <stdint.h>

static inline uint64_t generate_random_bits(uint64_t *state) {
  uint64_t bits = *state += 0x9E3779B97F4A7C15U;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
  return bits ^ bits >> 31;
}

// Returns a uniform integer in [0, limit).
static inline int generate_random_int(uint64_t *state, int64_t limit) {
  return (int)(generate_random_bits(state) % (uint64_t)limit);
}

// Returns a uniform float in [low, high].
static inline float generate_random_float(uint64_t *state, double low, double high) {
  return (float)(low + (high - low) * (double)(generate_random_bits(state) >> 11) * 0x1p-53);
}
