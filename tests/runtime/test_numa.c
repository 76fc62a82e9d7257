// Queries the kernel for the NUMA node of each pool's threads and pages. This needs two NUMA nodes
// with CPUs, so it is not a default test: tools/scripts/numa runs it in an emulator.
#include <sched.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/runtime/fixtures.h"

enum { MAX_POOLS = 64 };

static const execution_plan *plan;
static atomic_int thread_counts[MAX_POOLS], remote_thread_counts[MAX_POOLS];

static bool can_run_outside_node(int numa_node) {
  cpu_set_t mask;
  bool allows_remote_cpu = sched_getaffinity(0, sizeof mask, &mask) != 0;
  for (int cpu = 0; cpu < CPU_SETSIZE && !allows_remote_cpu; cpu++) {
    if (!CPU_ISSET(cpu, &mask)) continue;
    char path[64];
    snprintf(path, sizeof path, "/sys/devices/system/node/node%d/cpu%d", numa_node, cpu);
    allows_remote_cpu = access(path, F_OK) != 0;
  }
  return allows_remote_cpu;
}

static bool record_thread(const weft_node *node, const frame *, thread_context) {
  int index = 0;
  while (plan->pool_instances[index].graph != node->graph) index++;
  int local_node = plan->model->runtime->info.pools[index].numa_node;
  unsigned cpu, current_node;
  thread_counts[index]++;
  remote_thread_counts[index] += getcpu(&cpu, &current_node) != 0 ||
                                 (int)current_node != local_node ||
                                 can_run_outside_node(local_node);
  return true;
}

typedef struct {
  int local, remote;
} page_count;

static void count_pages(const char *start, size_t bytes, int local_node, page_count *count) {
  for (size_t offset = 0; offset < bytes; offset += sysconf(_SC_PAGESIZE)) {
    const void *page = start + offset;
    int numa_node = -1;  // also the result for a page that was never touched
    assert_int_equal(syscall(SYS_move_pages, 0, 1L, &page, nullptr, &numa_node, 0), 0);
    count->local += numa_node == local_node;
    count->remote += numa_node >= 0 && numa_node != local_node;
  }
}

static void check_pool(const weft_runtime *runtime, int index) {
  const weft_pool_info *info = &runtime->info.pools[index];
  const program *compiled = plan->pool_instances[index].program;
  page_count tensor_pages = {}, weight_pages = {};
  count_pages(runtime->pools[index].tensor_arena, compiled->graph->arena_bytes, info->numa_node,
              &tensor_pages);
  for (int i = 0; i < compiled->step_count; i++) {
    const weft_node *node = compiled->steps[i].node;
    for (int k = 0; k < node->input_count; k++) {
      const weft_value *input = node->inputs[k];
      if (input->node->is_constant && !input->constant_data)
        count_pages(compiled->addresses[input->id], weft_get_value_bytes(input), info->numa_node,
                    &weight_pages);
    }
  }
  print_message(
      "pool %d, node %d, CPUs %s: local: %d of %d threads, %d of %d pages of weights, and "
      "%d of %d pages of tensors\n",
      index, info->numa_node, info->cpus, thread_counts[index] - remote_thread_counts[index],
      info->threads, weight_pages.local, weight_pages.local + weight_pages.remote,
      tensor_pages.local, tensor_pages.local + tensor_pages.remote);
  assert_true(thread_counts[index] == info->threads && remote_thread_counts[index] == 0);
  assert_true(weight_pages.local > 0 && weight_pages.remote == 0);
  assert_true(tensor_pages.local > 0 && tensor_pages.remote == 0);
  thread_counts[index] = 0;
}

static atomic_int started_count;

static bool has_every_pool_started(void *count) { return started_count >= *(int *)count; }

// Blocks until all pools have started, so that each pool gets exactly one request.
static bool block_pool(const weft_node *node, const frame *step_frame, thread_context self) {
  int pool_count = plan->model->runtime->info.pool_count;
  started_count += self.index == 0;
  return wait_until(has_every_pool_started, &pool_count) && record_thread(node, step_frame, self);
}

static void check_pools(int streams) {
  weft_runtime *runtime = create_runtime(nullptr, (weft_runtime_options){.streams = streams});
  int pool_count = runtime->info.pool_count, request_count = streams ? streams : 1;
  assert_true(pool_count >= 2 && pool_count <= MAX_POOLS);
  assert_true(runtime->info.pools[0].numa_node != runtime->info.pools[pool_count - 1].numa_node);
  weft_model *model =
      load_model_from_text(disable_small_plans(runtime),
                           "weft: 1\ninputs: {x: {shape: [batch, 1024]}}\n"
                           "constants: {w: {shape: [1024, 1024]}}\nnodes:\n"
                           "- {name: m, op: MatMul, inputs: [x, w]}\n"
                           "- {name: p, op: Pad, inputs: [m, [[0, 0], [0, 600000]]]}\n"
                           "- {name: y, op: Sum, inputs: [p, [1]]}\noutputs: [y]");
  weft_tensor input = make_random_tensor("x", (weft_shape){2, {streams ? 1 : pool_count, 1024}}, 1);
  weft_session *sessions[MAX_POOLS] = {};
  for (int i = 0; i < request_count; i++) sessions[i] = create_bound_session(model, input);
  assert_ok(weft_session_prepare(sessions[0]));
  plan = sessions[0]->request.plan;
  started_count = 0;
  for (int i = 0; i < pool_count; i++)
    replace_step(sessions[0], i, plan->pool_instances[i].program->step_count - 1, block_pool);
  for (int i = 0; i < request_count; i++)
    assert_ok(weft_session_submit(sessions[i], nullptr, nullptr));
  for (int i = 0; i < request_count; i++) assert_ok(weft_session_wait(sessions[i]));
  for (int i = 0; i < pool_count; i++) check_pool(runtime, i);
  for (int i = 0; i < request_count; i++) weft_session_destroy(sessions[i]);
  weft_model_destroy(model);
  weft_runtime_destroy(runtime);
}

TEST(test_numa_data_parallel_keeps_threads_and_pages_local) { check_pools(0); }

TEST(test_numa_four_streams_keep_threads_and_pages_local) { check_pools(4); }

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_numa_data_parallel_keeps_threads_and_pages_local),
      cmocka_unit_test(test_numa_four_streams_keep_threads_and_pages_local),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
