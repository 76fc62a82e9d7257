// Violates each verifier rule in a custom pass, and checks that the error names the rule and pass.
#include <string.h>

#include "runtime/support/integer_math.h"
#include "runtime/weft_pass.h"
#include "runtime/weft_train.h"
#include "tests/support/fixture.h"
#include "tests/support/graph_builder.h"

static weft_node *find_node(const weft_graph *graph, const char *name) {
  int index = 0;
  while (strcmp(graph->nodes[index]->name, name) != 0) index++;
  return graph->nodes[index];
}

static weft_value *get_output(const weft_graph *graph, const char *name) {
  return find_node(graph, name)->outputs[0];
}

static void choose_block(weft_node *node, int block) {
  int index = 0;
  while (node->candidates[index]->outputs[0].block != block ||
         node->candidates[index]->inputs[0].streamed)
    index++;
  weft_choose(node, node->candidates[index]);
}

static void make_cycle(weft_graph *graph) {
  weft_set_input(find_node(graph, "conv"), 0, get_output(graph, "lrn"));
}
static void remove_consumed_node(weft_graph *graph) { weft_remove_node(find_node(graph, "conv")); }
static void remove_output(weft_graph *graph) { weft_remove_node(find_node(graph, "soft")); }
static void bypass_set_input(weft_graph *graph) {
  find_node(graph, "soft")->inputs[0] = get_output(graph, "x");
}
static void leave_unfinished(weft_graph *graph) {
  weft_add_output(WEFT_BEGIN(find_node(graph, "conv"), "Neg", get_output(graph, "x")));
}
static void connect_wrong_shape(weft_graph *graph) {
  weft_set_input(find_node(graph, "soft"), 0, get_output(graph, "x"));
}
static void fuse_unsupported_post_op(weft_graph *graph) {
  find_node(graph, "lrn")->fused.activation = weft_op_named(graph, "Relu");
}
static void read_workspace(weft_graph *graph) {
  weft_set_input(find_node(graph, "soft"), 0, find_node(graph, "pool")->workspace);
}
static void use_other_workspace(weft_graph *graph) {
  weft_node *back = find_node(graph, "back");
  weft_set_input(back, back->input_count - 1,
                 back->workspace = find_node(graph, "other")->workspace);
}
static void add_node_after_offer(weft_graph *graph) {
  WEFT_EMIT(find_node(graph, "conv"), "Neg", get_output(graph, "x"));
}
static void clear_choice(weft_graph *graph) { find_node(graph, "lrn")->choice = nullptr; }
static void choose_other_nodes_candidate(weft_graph *graph) {
  weft_choose(find_node(graph, "lrn"), find_node(graph, "conv")->choice);
}
static void violate_pin(weft_graph *graph) { choose_block(find_node(graph, "conv"), 8); }
static void set_wrong_layout(weft_graph *graph) {
  get_output(graph, "lrn")->layout = (weft_layout){3, 8};
}
static void set_indivisible_block(weft_graph *graph) {
  get_output(graph, "lrn")->layout = (weft_layout){3, 32};
}
static void mismatch_workspace_layout(weft_graph *graph) {
  choose_block(find_node(graph, "back"), 8);
}
static void stream_shared_value(weft_graph *graph) {
  get_output(graph, "lrn")->layout.streamed = 1;
}
static void skip_conversion(weft_graph *graph) { choose_block(find_node(graph, "lrn"), 8); }
static void set_blocked_graph_output(weft_graph *graph) {
  get_output(graph, "soft")->layout = (weft_layout){3, 8};
}
static void set_pixel_stride(weft_graph *graph) { get_output(graph, "conv")->pixel_stride = 32; }
static void drop_step(weft_graph *graph) { find_node(graph, "lrn")->step = -1; }
static void run_early(weft_graph *graph) { find_node(graph, "lrn")->step = 0; }
static void shrink_arena(weft_graph *graph) { graph->arena_bytes = 64; }
static void overlap_buffers(weft_graph *graph) {
  weft_get_alias_root(get_output(graph, "soft"), nullptr)->offset =
      weft_get_alias_root(get_output(graph, "back"), nullptr)->offset = 0;
}

static const struct rule {
  weft_stage stage;
  void (*corrupt)(weft_graph *graph);
  const char *message;
} rules[] = {
    {WEFT_STAGE_EXPANDED, make_cycle, "dependency cycle"},
    {WEFT_STAGE_EXPANDED, remove_consumed_node, "'lrn': input 'conv' has been removed"},
    {WEFT_STAGE_EXPANDED, remove_output, "'soft': the producer of a graph output has been removed"},
    {WEFT_STAGE_EXPANDED, bypass_set_input,
     "the consumer list of output 0 does not match the graph's edges"},
    {WEFT_STAGE_EXPANDED, leave_unfinished, "'conv/Neg': output shapes have not been inferred"},
    {WEFT_STAGE_EXPANDED, connect_wrong_shape,
     "'soft' is recorded as float32 [1, 3, 3, 16], but shape inference gives float32 [1, 6, 6, "
     "16]"},
    {WEFT_STAGE_EXPANDED, fuse_unsupported_post_op, "no kernel supports the fusion LRN+Relu"},
    {WEFT_STAGE_EXPANDED, read_workspace,
     "'pool:1' is a workspace, which only its op's gradient may read"},
    {WEFT_STAGE_EXPANDED, use_other_workspace,
     "'back': a workspace must come from the forward op with the same tensors and attributes"},
    {WEFT_STAGE_OFFERED, add_node_after_offer, "'conv/Neg': no candidate kernels"},
    {WEFT_STAGE_CHOSEN, clear_choice, "'lrn': no kernel is selected"},
    {WEFT_STAGE_CHOSEN, choose_other_nodes_candidate,
     "'lrn': the selected kernel is not a candidate of this node"},
    {WEFT_STAGE_CHOSEN, violate_pin, "violates the pins {layout: nhwc}"},
    {WEFT_STAGE_CHOSEN, set_wrong_layout,
     "kernel lrn writes 'lrn' as nhwc, but the value's layout is nChw8c"},
    {WEFT_STAGE_CHOSEN, set_indivisible_block, "block size 32 does not divide the channel count"},
    {WEFT_STAGE_CHOSEN, mismatch_workspace_layout,
     "reads 'pool:1' as nChw8c, but pool writes it as nhwc; a workspace is never converted"},
    {WEFT_STAGE_CHOSEN, stream_shared_value,
     "a streamed output must be input 0 of its only consumer"},
    {WEFT_STAGE_CONVERTED, skip_conversion,
     "kernel lrn reads 'conv' as nChw8c, but direct writes it as nhwc; both ends"},
    {WEFT_STAGE_CONVERTED, set_blocked_graph_output,
     "'soft': graph output: expected a row-major layout, got nChw8c"},
    {WEFT_STAGE_SCHEDULED, drop_step, "a node must have a step if and only if"},
    {WEFT_STAGE_SCHEDULED, run_early, "input 'conv' is not computed before this node's step"},
    {WEFT_STAGE_PLACED, set_pixel_stride,
     "the selected kernel requires input 'conv' to be contiguous"},
    {WEFT_STAGE_PLACED, shrink_arena, "buffer extends past the end of the arena"},
    {WEFT_STAGE_PLACED, overlap_buffers, "buffer overlaps a live buffer of"},
};

typedef struct {
  weft_pass pass;
  void (*corrupt)(weft_graph *graph);
} corrupting_pass;

static bool run_corrupting_pass(weft_graph *graph) {
  ((const corrupting_pass *)graph->pass)->corrupt(graph);
  return true;
}

static const char *get_error_after_corruption(const char *graph, weft_stage stage,
                                              void (*corrupt)(weft_graph *),
                                              const weft_train_options *train) {
  corrupting_pass self = {{"corrupt", stage, stage, run_corrupting_pass}, corrupt};
  const weft_pass *custom_passes = &self.pass;
  return get_graph_error(graph, &(fixture_options){{.random_weights = true,
                                                    .layout = WEFT_LAYOUT_PLAIN,
                                                    .prefer_kernel = "direct",
                                                    .own_passes = &custom_passes,
                                                    .own_pass_count = 1,
                                                    .train = train}});
}

static void do_nothing(weft_graph *) {}

TEST(test_verifier_violated_rule_reports_pass) {
  const char *graph = build_graph_text(
      "x [1, 6, 6, 16]; const w [3, 3, 16, 16];"
      "conv = Conv2D(x, w) padding: SAME, layout: nhwc; lrn = LRN(conv);"
      "pool = MaxPool(lrn) ksize: 2, strides: 2, padding: VALID;"
      "back = MaxPoolGrad(lrn, pool, pool) ksize: 2, strides: 2, padding: VALID;"
      "other = MaxPool(lrn) ksize: 1, strides: 2, padding: VALID;"
      "other_back = MaxPoolGrad(lrn, other, other) ksize: 1, strides: 2, padding: VALID;"
      "soft = Softmax(pool); return soft, back, other_back");
  for (weft_stage stage = WEFT_STAGE_SHAPED; stage <= WEFT_STAGE_PLACED; stage++)
    assert_null(get_error_after_corruption(graph, stage, do_nothing, nullptr));
  for (int i = 0; i < COUNT_OF(rules); i++) {
    const char *message =
        get_error_after_corruption(graph, rules[i].stage, rules[i].corrupt, nullptr);
    assert_contains(message, rules[i].message);
    assert_contains(message, "pass 'corrupt' produced an invalid graph");
  }
}

// Moves the node 'late', which does not depend on any gradient, to the last step.
static void read_after_update(weft_graph *graph) {
  weft_node *late = find_node(graph, "late");
  for (int i = late->position; i + 1 < graph->node_count; i++)
    graph->nodes[i] = graph->nodes[i + 1];
  graph->nodes[graph->node_count - 1] = late;
  late->step = graph->step_count++;
}

static bool add_late_consumer(weft_graph *graph) {
  weft_node *late = WEFT_BEGIN(find_node(graph, "y"), "Neg", get_output(graph, "w"));
  late->name = "late";
  weft_add_graph_output((weft_output){.value = weft_node_finish(late)});
  return true;
}

TEST(test_verifier_read_after_update_is_rejected) {
  const char *graph = format_text("%s\ntrain: {loss: y, learning_rate: 1}\n",
                                  build_graph_text("x [4]; var w [4] init: ones; y = Mul(x, w)"));
  corrupting_pass late = {
      {"corrupt", WEFT_STAGE_SCHEDULED, WEFT_STAGE_SCHEDULED, run_corrupting_pass},
      read_after_update};
  const weft_pass *custom_passes[] = {
      &(weft_pass){"keep", WEFT_STAGE_DERIVED, WEFT_STAGE_DERIVED, add_late_consumer}, &late.pass};
  fixture_options options = {
      {.own_passes = custom_passes, .own_pass_count = 1, .train = &(weft_train_options){}}};
  assert_null(get_graph_error(graph, &options));
  options.model.own_pass_count = 2;
  assert_contains(get_graph_error(graph, &options),
                  "the update overwrites a variable that a later step reads");
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_verifier_violated_rule_reports_pass),
      cmocka_unit_test(test_verifier_read_after_update_is_rejected),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
