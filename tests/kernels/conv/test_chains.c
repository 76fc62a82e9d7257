// Tests that a fused chain matches its stages run separately, and that each stage matches the
// reference.
#include <stdlib.h>

#include "ops/kernels/conv/fused/chain.h"
#include "tests/kernels/conv/layer.h"
#include "tests/kernels/conv/problems.h"

static void add_stage(chain_problem *chain, window window_shape, int64_t groups,
                      int64_t group_inputs, int64_t group_outputs) {
  conv_problem stage = generate_problem(window_shape, groups, group_inputs, group_outputs);
  if (chain->stage_count) {
    stage.batch = chain->stages[0].batch;
    chain->stages[chain->stage_count - 1].has_residual = false;
  }
  chain->stages[chain->stage_count++] = stage;
}

static chain_problem generate_chain() {
  enum { HEAD, MIDDLE, TAIL, NONE };
  int64_t missing = draw_random_integer(HEAD, NONE), channels = draw_random_integer(2, 90);
  chain_problem chain = {};
  window window_shape = generate_window();
  if (missing != HEAD) {
    add_stage(&chain, window_shape, 1, draw_random_integer(1, 20), channels);
    chain.stages[0].planar_input = draw_one_in(3);
    chain.stages[0].has_pool = missing == MIDDLE && draw_one_in(2);
    if (chain.stages[0].has_pool || missing != MIDDLE)
      window_shape = generate_next_window(&window_shape);
    chain.stages[0].pool = window_shape;
  }
  if (missing != MIDDLE) add_stage(&chain, window_shape, channels, 1, 1);
  for (int a = 0; a < WINDOW_AXES; a++)
    window_shape.axis[a] = make_window_axis(window_shape.axis[a].out, 1, 1, 1, 0, 0);
  if (missing != TAIL) add_stage(&chain, window_shape, 1, channels, draw_random_integer(1, 70));
  return chain;
}

typedef struct {
  const chain_algorithm *algorithm;
  chain_plan plan;
  conv_operands operands[MAX_CHAIN_STAGES];
} chain_fixture;

static void run_chain(void *context, thread_context self) {
  chain_fixture *fixture = context;
  fixture->algorithm->run(&fixture->plan, fixture->operands, self);
}

static void check_chain(const chain_problem *chain, const weft_machine *machine) {
  chain_fixture fixture = {ISA_SELECT(conv_chain, machine->isa)};
  assert_true(fixture.algorithm->propose(chain, machine, &fixture.plan));
  layer layers[MAX_CHAIN_STAGES] = {};
  for (int i = 0; i < chain->stage_count; i++) {
    layers[i] = layer_create(fixture.plan.algorithms[i], &fixture.plan.stages[i]);
    if (i)
      layers[i].operands.input = layers[i - 1].operands.output;
    else if (draw_one_in(3))
      layers[i].input[draw_random_integer(0, layers[i].input_count - 1)] = NAN;
    layer_run(&layers[i]);
    if (!chain->stages[i].has_pool) assert_true(layer_measure_error(&layers[i]) <= TOLERANCE);
    fixture.operands[i] = layers[i].operands;
    fixture.operands[i].output = fixture.operands[i].scratch = nullptr;
    if (i) fixture.operands[i].input = nullptr;
  }
  const layer *last = &layers[chain->stage_count - 1];
  float *output = fixture.operands[chain->stage_count - 1].output =
      allocate_guarded_floats(last->output_count);
  fixture.operands[0].scratch = allocate_guarded_aligned(fixture.plan.scratch_bytes);
  run_on_team(machine->threads, run_chain, &fixture);

  double *expected = calloc(last->output_count + 1, sizeof(double));
  for (int64_t i = 0; i < last->output_count; i++) expected[i] = last->operands.output[i];
  assert_true(compute_relative_error(output, expected, last->output_count) <= TOLERANCE);
  free(expected);
  free_guarded(output);
  free_guarded(fixture.operands[0].scratch);
  for (int i = 0; i < chain->stage_count; i++) layer_destroy(&layers[i]);
}

TEST(test_chain_random_stages_matches_unfused) {
  set_random_seed(1);
  for (int case_count = 0; case_count < 400;) {
    chain_problem chain = generate_chain();
    bool is_small = true;
    for (int i = 0; i < chain.stage_count; i++)
      is_small = is_small && is_small_problem(&chain.stages[i]);
    if (!is_small) continue;
    weft_machine machine = generate_machine();
    check_chain(&chain, &machine);
    case_count++;
  }
}

// With fewer rows than threads, the threads partition the intermediate channels.
TEST(test_chain_many_channels_few_rows_matches_unfused) {
  set_random_seed(2);
  for (int case_count = 0; case_count < 40; case_count++) {
    int64_t side = draw_random_integer(1, 7), channels = draw_random_integer(130, 400);
    chain_problem chain = {};
    add_stage(&chain, make_square_conv(1, 1, 1, side, 1, 1).window, 1, draw_random_integer(40, 90),
              channels);
    add_stage(&chain, make_square_conv(1, 1, 1, side, 3, 1).window, channels, 1, 1);
    add_stage(&chain, chain.stages[0].window, 1, channels, draw_random_integer(20, 130));
    weft_machine machine = generate_machine();
    machine.threads = (int)draw_random_integer(2, 6);
    check_chain(&chain, &machine);
  }
}

TEST(test_chain_unsupported_stages_returns_no_plan) {
  weft_machine machine = create_test_machine(0, 1);
  const chain_algorithm *algorithm = ISA_SELECT(conv_chain, machine.isa);
  conv_problem pointwise = make_square_conv(1, 8, 8, 9, 1, 1);
  chain_plan plan;
  chain_problem chain = {2, {pointwise, make_square_conv(1, 8, 8, 9, 3, 1)}};
  assert_false(algorithm->propose(&chain, &machine, &plan));
  chain = (chain_problem){3, {pointwise, pointwise, pointwise}};
  assert_false(algorithm->propose(&chain, &machine, &plan));
  chain.stage_count = 2;
  assert_true(algorithm->propose(&chain, &machine, &plan));
  chain.stages[0].has_residual = true;
  assert_false(algorithm->propose(&chain, &machine, &plan));
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_chain_random_stages_matches_unfused),
      cmocka_unit_test(test_chain_many_channels_few_rows_matches_unfused),
      cmocka_unit_test(test_chain_unsupported_stages_returns_no_plan),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
