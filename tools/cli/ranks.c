// MPI initialization, CPU partitioning and all-reduce, with stubs for builds without MPI.
#include "tools/cli/ranks.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

static long get_environment_integer(const char *name, long fallback) {
  const char *text = getenv(name);
  return text && *text ? strtol(text, nullptr, 10) : fallback;
}

// The number of ranks according to the launcher's environment variables, or 0 if they do not say.
static long get_launched_rank_count() {
  long count =
      get_environment_integer("OMPI_COMM_WORLD_SIZE", get_environment_integer("PMI_SIZE", 0));
  if (count > 0) return count;
  // PMIx sets only the rank.
  return getenv("PMIX_RANK") ? get_environment_integer("SLURM_STEP_NUM_TASKS", 0) : 1;
}

#ifdef HAVE_MPI
#include <mpi.h>

bool ranks_initialize(ranks *self) {
  // MPI initialization is slow, and a single process does not need it.
  *self = (ranks){0, 1, get_launched_rank_count() != 1};
  if (!self->uses_mpi) return true;
  // The reduction runs on a pool's primary thread, while this thread waits.
  int level = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &self->index);
  MPI_Comm_size(MPI_COMM_WORLD, &self->count);
  return level >= MPI_THREAD_SERIALIZED ||
         print_diagnostic(
             "weft: expected MPI thread support level %d (MPI_THREAD_SERIALIZED), got %d",
             MPI_THREAD_SERIALIZED, level);
}

// Returns the number of ranks on this host that have this rank's affinity mask and `cpus` option.
// Sets `*out_index` to this rank's index among them.
static int count_ranks_sharing_cpus(const char *cpus, int *out_index) {
  struct {
    cpu_set_t affinity;
    char cpus[1024];
  } local_config = {}, *host_configs;
  sched_getaffinity(0, sizeof local_config.affinity, &local_config.affinity);
  snprintf(local_config.cpus, sizeof local_config.cpus, "%s", cpus ? cpus : "");
  MPI_Comm host;
  int host_rank = 0, host_size = 0, count = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_rank(host, &host_rank);
  MPI_Comm_size(host, &host_size);
  host_configs = allocate_or_exit(host_size, sizeof local_config);
  MPI_Allgather(&local_config, sizeof local_config, MPI_BYTE, host_configs, sizeof local_config,
                MPI_BYTE, host);
  MPI_Comm_free(&host);
  for (int rank = 0; rank < host_size; rank++) {
    if (rank == host_rank) *out_index = count;
    count += CPU_EQUAL(&host_configs[rank].affinity, &local_config.affinity) &&
             strcmp(host_configs[rank].cpus, local_config.cpus) == 0;
  }
  free(host_configs);
  return count;
}

// Each rank takes the CPUs that a runtime with one stream per rank would give its stream.
bool ranks_partition_cpus(ranks *self, weft_runtime_options *runtime) {
  int index = 0, count = self->uses_mpi ? count_ranks_sharing_cpus(runtime->cpus, &index) : 1;
  if (count == 1) return true;
  weft_runtime *partitioned;
  if (!check_status(weft_runtime_create(
          &(weft_runtime_options){.streams = count, .cpus = runtime->cpus}, &partitioned)))
    return false;
  const weft_pool_info *pool = &weft_runtime_describe(partitioned).pools[index];
  runtime->cpus = self->cpus = strdup(pool->cpus);
  if (!runtime->threads) runtime->threads = pool->threads;
  weft_runtime_destroy(partitioned);
  return self->cpus || print_diagnostic("weft: out of memory");
}

void ranks_finalize(const ranks *self, bool ok) {
  free(self->cpus);
  if (self->uses_mpi && !ok) MPI_Abort(MPI_COMM_WORLD, EXIT_FAILED);
  if (self->uses_mpi) MPI_Finalize();
}

bool ranks_sum_floats(void *, float *values, size_t count) {
  const size_t max_chunk_size = 1 << 28;  // MPI's counts have type int
  for (size_t offset = 0; offset < count; offset += max_chunk_size) {
    int chunk_size = (int)(count - offset < max_chunk_size ? count - offset : max_chunk_size);
    if (MPI_Allreduce(MPI_IN_PLACE, values + offset, chunk_size, MPI_FLOAT, MPI_SUM,
                      MPI_COMM_WORLD) != MPI_SUCCESS)
      return false;
  }
  return true;
}

bool ranks_sum(const ranks *self, double *values, int count) {
  return !self->uses_mpi || MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_SUM,
                                          MPI_COMM_WORLD) == MPI_SUCCESS;
}

#else

bool ranks_initialize(ranks *self) {
  *self = (ranks){0, 1};
  return (get_launched_rank_count() <= 1 && get_environment_integer("PMIX_RANK", 0) == 0) ||
         print_diagnostic(
             "weft: launched with several MPI ranks, but this build has no MPI support");
}

bool ranks_partition_cpus(ranks *, weft_runtime_options *) { return true; }
void ranks_finalize(const ranks *, bool) {}
bool ranks_sum_floats(void *, float *, size_t) { return true; }
bool ranks_sum(const ranks *, double *, int) { return true; }

#endif
