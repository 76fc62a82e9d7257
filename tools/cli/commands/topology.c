// weft topology: prints the instruction set, cache sizes and thread pools.
#include "tools/cli/commands/commands.h"

bool command_topology(job *self, const cli_options *options) {
  if (!check_status(weft_runtime_create(&options->runtime, &self->runtime))) return false;
  weft_runtime_info info = weft_runtime_describe(self->runtime);
  printf("instruction set: %s\ncaches: L1 %zu KiB, L2 %zu KiB, L3 %zu KiB\n", info.isa,
         info.l1_bytes >> 10, info.l2_bytes >> 10, info.l3_bytes >> 10);
  for (int i = 0; i < info.pool_count; i++) {
    const weft_pool_info *pool = &info.pools[i];
    printf("pool %d: NUMA node %d, %d thread%s on CPUs %s\n", i, pool->numa_node, pool->threads,
           pool->threads == 1 ? "" : "s", pool->cpus);
  }
  return true;
}
