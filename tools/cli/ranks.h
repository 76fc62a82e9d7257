// The MPI ranks of a data-parallel training run. Without a launcher there is one rank.
#pragma once

#include "tools/cli/cli.h"

typedef struct {
  int index, count;
  bool uses_mpi;
  char *cpus;  // set by ranks_partition_cpus
} ranks;

// Initializes MPI if a launcher started several ranks. Fails if this build or MPI library cannot
// support them.
bool ranks_initialize(ranks *self);
// If several ranks on a host may use the same CPUs, restricts `runtime` to this rank's partition.
// The partitions are distributed over the NUMA nodes. `runtime` is valid until ranks_finalize.
bool ranks_partition_cpus(ranks *self, weft_runtime_options *runtime);
// Finalizes MPI. If `ok` is false, aborts all ranks, since the others would block on this one.
void ranks_finalize(const ranks *self, bool ok);
// Both replace `values` by their sums over all ranks, and return false with no message on an MPI
// error. The first is the `reduce` callback of weft_train_options.
bool ranks_sum_floats(void *self, float *values, size_t count);
bool ranks_sum(const ranks *self, double *values, int count);
