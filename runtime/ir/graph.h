// The internal part of the IR, which weft_pass.h does not expose to plugins.
#pragma once

#include "runtime/support/integer_math.h"
#include "runtime/support/machine.h"
#include "runtime/support/name_map.h"
#include "runtime/support/tensor.h"
#include "runtime/weft_pass.h"

typedef struct {
  const char *name;
  int64_t size;
} symbolic_dim;

// A plan's cache key is a symbolic_dim list: the symbolic dimensions, then one entry of this size
// for each constant that the session overrides.
enum { OVERRIDDEN = -2 };

// A constant's `overridable` key: absent, true or false.
typedef enum { OVERRIDE_UNDECLARED, OVERRIDE_ALLOWED, OVERRIDE_REJECTED } override_policy;

typedef enum { INIT_NONE, INIT_ZEROS, INIT_ONES, INIT_HE_NORMAL, INIT_GLOROT_UNIFORM } init_kind;

// A number in the graph file, or the symbolic dimension dim_name if that is not nullptr.
typedef struct {
  double real;
  int64_t integer;
  bool is_integer;
  const char *dim_name;
} inline_number;

// The declaration of a source node: an input, constant or variable.
typedef struct weft_source {
  const char *dim_names[WEFT_MAX_RANK];  // nullptr for a fixed dimension
  bool has_shape, has_dtype;             // declared in the graph file
  const inline_number *numbers;          // the inline `value`, or nullptr
  int64_t number_count;
  bool is_literal, is_state;  // created by weft_literal, or by add_state_variable
  override_policy override;
  weft_pixels pixels;
  init_kind init;
  bool starts_from_init;    // use `init` even if the weights file has the tensor
  void *initial_data;       // of a trainable variable with an inline value
  int64_t fan_in, fan_out;  // for `init`, from the consuming convolution or matmul
} weft_source;

// The contents of a dump's `plan` section.
typedef struct {
  weft_stage stage;  // WEFT_STAGE_WRITTEN if the file is not a dump
  int line;
  symbolic_dim *sizes;
  int size_count;
  const char *made_for;
  bool has_other_target;  // planned for another target, so its pins are soft constraints
} dump_header;

struct graph_reader;
struct emitter;

// Handles a top-level section of the graph file for a layer on top of the IR.
typedef struct {
  // Called once the nodes and outputs are read, even if the file lacks the section.
  bool (*read)(const struct graph_reader *reader);
  void (*write)(struct emitter *out, const weft_graph *graph);
} section_handler;

typedef struct weft_graph_impl {
  arena memory;
  name_map names;
  const weft_op *const *ops;  // nullptr-terminated op arrays, each ended by an unnamed op
  const section_handler *train_section;
  struct training_config *training;  // set by train_section; nullptr without that section
  const symbolic_dim *sizes;
  int size_count;
  weft_file *weights;  // nullptr if there is none, or it could not be opened
  const char *weights_path;
  name_map name_counts;  // numeric suffix counters for graph_make_unique_name
  dump_header dump;
  const char **completed_passes;  // pass names, in execution order
  int completed_pass_count;
  const char *selection_origin;  // what selected the kernels; nullptr for the layout pass
  void **addresses;              // by value id, for node_evaluate
  int address_count;
} weft_graph_impl;

// Returns an empty graph, which the caller frees with graph_destroy, or nullptr if out of memory.
// `path` and `ops` are not copied.
weft_graph *graph_create(const char *path, const weft_op *const *ops);
void graph_destroy(weft_graph *graph);
static inline arena *graph_get_arena(const weft_graph *graph) { return &graph->impl->memory; }

// Appends a node with default attributes and no edges. `name` must be unused, and is not copied.
weft_node *graph_add_node(weft_graph *graph, const char *name, int line, const weft_op *op);
// Appends an input, constant or variable node with one output.
weft_node *graph_add_source(weft_graph *graph, const char *name, int line, weft_node_kind kind);
// Returns `base_name` if it is unused, and otherwise `base_name` with a numeric suffix.
const char *graph_make_unique_name(weft_graph *graph, const char *base_name);
// Returns the op's name, or "Input", "Constant" or "Variable" for a source.
const char *node_get_op_name(const weft_node *node);
// Returns whether input `index`, which must not belong to a post-op, determines a shape or an axis.
bool node_is_shape_input(const weft_node *node, int index);
// Returns the number of attributes of `op`; 0 for nullptr.
int op_count_attrs(const weft_op *op);

// The bool functions below that infer, resolve, run or verify record an error when they fail.

// Sets the graph's symbolic dimensions, and turns the OVERRIDDEN constants into inputs.
void graph_bind_plan_key(weft_graph *graph, const symbolic_dim *key, int count);
// Sets a source's type, shape and any constant data, from its declaration or the weights file.
bool source_infer(weft_node *node);
// Substitutes the `count` entries of `sizes` for the symbolic dimensions in `shape`.
bool source_resolve_shape(const weft_node *node, const symbolic_dim *sizes, int count,
                          weft_shape *shape);
// Returns the inline value of `source`, which has no declared type, converted to `dtype`. Returns
// nullptr after recording an error at `consumer` if a number is not representable.
weft_value *source_convert_dtype(const weft_node *source, const weft_node *consumer,
                                 weft_dtype dtype);
// Checks the count and types of the inputs, converts untyped inline values, and gives the outputs
// the shared type of the op's signature, or float32 if it has none.
bool node_apply_signature(weft_node *node);
// Validates `node` by its op's signature and `infer` callback, and sets output types and shapes.
bool node_infer_outputs(weft_node *node);
// Like node_infer_outputs, for a node that may have post-ops or a workspace.
bool node_infer_with_post_ops(weft_node *node);
// Returns whether `node` has any post-op.
bool node_is_fused(const weft_node *node);
// Returns the nullptr-terminated post-op names. Their inputs follow the op's own, in this order.
const char *const *node_get_post_ops(const weft_node *node);
// Adds the post-op `name`. Returns false, and records no error, if it is a duplicate or unknown.
bool node_add_post_op(weft_node *node, const char *name);

// Returns a description of the release and machine that a plan's kernel selection depends on.
const char *graph_describe_target(weft_graph *graph);
// Runs a pass, then sorts and verifies the graph.
bool graph_run_pass(weft_graph *graph, const weft_pass *pass);
// Checks that the workspace that `node` consumes, if any, comes from its forward op.
bool verify_workspace_source(const weft_node *node);
// Checks that repeating shape inference changes no type or shape. Runs only after custom passes.
bool graph_verify_shapes(weft_graph *graph);
// Checks all invariants of graph->stage.
bool graph_verify(weft_graph *graph);
