// The intermediate representation (IR) that passes read and rewrite: graphs, nodes, values, op
// descriptors and candidate kernels.
//
// The graph's arena owns every object and string that these functions return, until the graph is
// destroyed. No function here returns after an allocation failure: planning is aborted, and the
// enclosing API call returns WEFT_NO_MEMORY.
#ifndef WEFT_PASS_H
#define WEFT_PASS_H

#include "weft_inspect.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct weft_node weft_node;
typedef struct weft_op weft_op;
typedef struct weft_kernel weft_kernel;

#define WEFT_PRINTF(position) __attribute__((format(printf, position, (position) + 1)))

// ---- Layouts ----

// A kernel-specific packed filter format, and the kernel that packs a plain filter into it.
typedef struct {
  const char *name;  // packings with equal names produce identical bytes
  size_t bytes;
  const weft_kernel *kernel;
  void *config;
} weft_packing;

// A tensor is stored as [batch][channels / block][other axes][block]. `block` 1 is nchw, 16 is
// nChw16c, and 0, which means all channels, is nhwc. A zero-initialized layout is row-major.
typedef struct {
  int channel_axis;  // 1 or the last axis; 0 for no channel axis
  int block;         // divides the channel count, so channels are never padded
  // Nonzero if one step produces and consumes the tensor without storing it. The producer's and the
  // consumer's candidates are compatible only if their `streamed` values are equal.
  int streamed;
  // In a candidate: the kernel supports a nonzero weft_value.pixel_stride.
  bool allows_pixel_stride;
  const weft_packing *packing;
} weft_layout;

// Returns whether `a` and `b` store every element of `shape` at the same offset.
WEFT_API bool weft_layout_equal(weft_layout a, weft_layout b, const weft_shape *shape);
// Returns a static string, such as "nhwc", "nChw16c", "plain", "packed" or "streamed".
WEFT_API const char *weft_get_layout_name(weft_layout layout, const weft_shape *shape);
// Returns the axis of `shape` that varies fastest in memory.
WEFT_API int weft_get_inner_axis(weft_layout layout, const weft_shape *shape);

// ---- Values: the outputs of nodes ----

typedef struct weft_value {
  weft_node *node;
  int index;  // among the node's outputs
  int id;     // unique in the graph
  weft_dtype dtype;
  weft_shape shape;
  weft_layout layout;
  const void *constant_data;  // the elements, if available at planning time; else NULL

  weft_node **consumers;  // one entry for each input that references this value
  int consumer_count;
  int fetches;        // number of graph outputs that reference this value
  bool is_workspace;  // private to a forward op and its gradient, and never converted
  bool may_stream;    // the producer and the sole consumer may run as one step
  // The name of the tensor that this value replaced, or NULL. `weft verify` compares the two.
  const char *replaced_name;
  double conversion_cycles;  // if nonzero, overrides the estimated conversion cost

  // Set by the memory pass.
  struct weft_value *alias_base;  // the value whose buffer contains this one, or NULL
  size_t offset;                  // in bytes, from alias_base or else from the arena
  int64_t pixel_stride;           // elements between innermost rows; 0 if contiguous
} weft_value;

// ---- Attributes ----

typedef enum {
  WEFT_ATTR_INT,
  WEFT_ATTR_INTS,
  WEFT_ATTR_FLOAT,
  WEFT_ATTR_BOOL,
  WEFT_ATTR_ENUM,
  WEFT_ATTR_ENUM_OR_INTS,
} weft_attr_kind;

typedef struct {
  const char *name;
  weft_attr_kind kind;
  bool required;
  double default_value;           // for an enum, an index into enum_names
  const char *const *enum_names;  // NULL-terminated
} weft_attr_spec;

enum { WEFT_MAX_INTS = 10 };

typedef struct {
  int count;  // of `ints`; 0 if an enum name was given
  int64_t ints[WEFT_MAX_INTS];
  int64_t value;  // an integer, a boolean or an index into enum_names
  double real;
} weft_attr;

// ---- Candidates: the kernels that can run a node ----

typedef struct {
  const weft_kernel *kernel;
  const char *name;  // "family" or "family:detail"
  weft_layout *inputs, *outputs;
  double cycles;  // estimated; INFINITY if confirmation failed
  double flops;
  size_t scratch_bytes;
  // Each thread uses its own equal slice of the scratch. The memory pass may raise scratch_bytes.
  bool scratch_is_private;
  unsigned inplace_input_mask;  // bit i: output 0 may overwrite input i
  bool confirmed;               // weft_confirm_candidate has been called
  bool is_view;                 // output 0 aliases input 0
  bool is_reference;            // an unoptimised fallback
  bool is_excluded;             // violates the node's pins
  void *config;                 // kernel-specific parameters
} weft_candidate;

// ---- Nodes ----

typedef enum { WEFT_COMPUTED, WEFT_INPUT, WEFT_CONSTANT, WEFT_VARIABLE } weft_node_kind;

// A graph file's constraints on a node's kernel. `layouts` and `reads` are NULL-terminated lists of
// layout names, for the outputs and the inputs. A NULL member imposes no constraint.
typedef struct {
  const char *kernel;
  const char *const *layouts, *const *reads;
} weft_pins;

struct weft_node {
  weft_graph *graph;
  const char *name;
  int line;
  weft_node_kind kind;
  struct weft_source *source;  // describes an input or weight; NULL if computed
  const weft_op *op;           // NULL unless computed
  weft_attr *attrs;            // parallel to op->attrs
  weft_value **inputs, **outputs;
  int input_count, output_count;
  bool inferred;     // the outputs have types and shapes
  bool is_constant;  // depends on no graph input; computed once, at load
  bool is_backward;  // belongs to the backward pass

  struct {
    int bias, residual;  // indices into `inputs`; 0 for none
    const weft_op *activation;
  } fused;                // post-ops
  weft_value *workspace;  // a forward op's last output, or its gradient's last input

  weft_pins pins;
  weft_candidate **candidates;
  int candidate_count;
  weft_candidate *choice;
  const char **notes;  // explanations of the passes' decisions
  int note_count;

  int position;           // index into graph->nodes
  int step;               // equal along a streamed chain; -1 for sources and constants
  int pool;               // index of the thread pool that runs the node
  size_t scratch_offset;  // in the arena
};

// ---- Ops ----

// The semantic class of an op, which passes match on.
typedef enum {
  WEFT_ROLE_OTHER,
  WEFT_ROLE_IDENTITY,
  // Linear in input 1, the filter. Can fuse a bias, a residual and a clamp as post-ops.
  WEFT_ROLE_CONV_OR_MATMUL,
  WEFT_ROLE_FILTER_GRADIENT,  // can also reduce input 2 to the bias gradient
  WEFT_ROLE_ADD,              // of two inputs
  WEFT_ROLE_CLAMP,            // to [output_min, output_max]
  WEFT_ROLE_CLAMP_GRADIENT,   // inputs: the output gradient, and the clamp's input or output
  // Elementwise in input 0 and cheap to recompute. Can fuse a residual and a clamp.
  WEFT_ROLE_NORMALIZE,
  // Reduces the gradient that is its last input. Can fuse the clamp gradient that produces that
  // input; output 0 is then the masked gradient.
  WEFT_ROLE_GRADIENT_REDUCTION,
  WEFT_ROLE_PAD,  // with zeros
  WEFT_ROLE_MAX_POOL,
  WEFT_ROLE_CONCAT,
  WEFT_ROLE_CONVERT,
  WEFT_ROLE_GRADIENTS,
  // Writes the variables among its inputs, so it runs after their other consumers.
  WEFT_ROLE_UPDATE,
  WEFT_ROLE_CLASS_LOSS,  // inputs: logits and labels
} weft_role;

// y = x * scale + shift along one axis. Either vector may be NULL.
typedef struct {
  weft_value *scale, *shift;
} weft_affine;

struct weft_op {
  const char *name;
  // One type code per input: f float32, i integer, k integer and constant at planning time. Inputs
  // with the other codes share one type: t any, n numeric, s signed numeric, z integer. A + repeats
  // the preceding code.
  const char *signature;
  const weft_attr_spec *attrs;  // terminated by a NULL name
  const void *variant;          // distinguishes ops that share the callbacks below
  weft_role role;
  // The bounds of a clamp or of its gradient.
  float output_min, output_max;
  bool prefers_blocked_layout;  // applies under WEFT_LAYOUT_BLOCKED

  int (*count_outputs)(const weft_node *node);  // NULL for one output
  // Validates `node` and sets its output shapes. The output types default to the shared type.
  // Returns false after weft_node_fail.
  bool (*infer)(weft_node *node);
  // If the op has no kernel for `node`, adds simpler nodes and stores their values in `outputs`.
  void (*lower)(weft_node *node, weft_value **outputs);
  // Adds nodes that compute the gradient of input `input`, and returns that value. NULL means a
  // zero gradient, both in `output_gradients` and as the result.
  weft_value *(*gradient)(weft_node *node, int input, weft_value *const *output_gradients);
  // Calls weft_add_candidate for each candidate. The producers already have their candidates.
  void (*offer)(weft_node *node);

  // Returns the axis of output 0 that a bias runs along, or the concatenation axis.
  int (*axis)(const weft_node *node);
  // If `node` is affine in `x` along `axis`, sets `out_affine` and returns true. May add nodes that
  // compute the vectors.
  bool (*as_affine)(weft_node *node, const weft_value *x, int axis, weft_affine *out_affine);
  // Returns the filter of a convolution or matmul, with output channel i multiplied by scale[i].
  weft_value *(*scale_filter)(weft_node *node, weft_value *scale);
  // Merges `pad`, the producer of input 0, into the node's padding. Returns false if it cannot.
  bool (*absorb_pad)(weft_node *node, const weft_node *pad);

  // For a gradient op that can use a workspace. `forward` names the forward op. `input` and
  // `output` index this op's inputs that are the forward op's input and output. The workspace has
  // the shape of that output, and the type that `dtype` returns.
  struct {
    const char *forward;
    int input, output;
    weft_dtype (*dtype)(const weft_node *forward);
    bool replaces_inputs;  // with a workspace, the gradient reads neither input
  } workspace_spec;
};

// ---- Graphs ----

// The planning stages, in order. Each adds an invariant to those of the previous stage.
typedef enum {
  WEFT_STAGE_WRITTEN,
  WEFT_STAGE_SHAPED,     // every value has a type and a shape
  WEFT_STAGE_DERIVED,    // derivatives are ordinary nodes
  WEFT_STAGE_EXPANDED,   // and so are updates; rewriting passes run here
  WEFT_STAGE_OFFERED,    // every node has its candidates; layout passes run here
  WEFT_STAGE_CHOSEN,     // every node has a kernel and every value a layout
  WEFT_STAGE_CONVERTED,  // every input has the layout that its consumer requires
  WEFT_STAGE_SCHEDULED,  // nodes have steps
  WEFT_STAGE_PLACED,     // values have arena offsets
} weft_stage;

// A graph output. Unnamed outputs come last; they keep a training step's results alive, and the API
// does not expose them.
typedef struct {
  const char *name;
  weft_value *value;
  // Until the update pass: the variable whose gradient or next value `value` is.
  weft_value *variable;
  bool is_gradient;
} weft_output;

typedef enum {
  WEFT_INFERENCE,   // variables are constants
  WEFT_VALIDATION,  // variables are read from the training state
  WEFT_TRAINING,    // variables are read from the training state and updated
} weft_mode;

struct weft_graph {
  const char *path, *name;
  weft_node **nodes;  // in topological order between passes
  int node_count, value_count;
  weft_output *outputs;
  int output_count;

  weft_mode mode;
  weft_layout_strategy strategy;
  const char *prefer_kernel;
  const struct weft_machine *machine;  // describes one thread pool
  int pool_count;                      // thread pools that the plan may use

  const struct weft_pass *pass;  // the current or most recent pass
  weft_stage stage;
  bool layouts_are_optimal;  // false if the solver had to use its heuristic
  int step_count;
  size_t arena_bytes;

  struct weft_graph_impl *impl;
};

// ---- Passes ----

// A graph transformation. `run` returns false after weft_node_fail. The graph is sorted and
// verified after each pass. A model is planned several times, possibly concurrently, each time with
// a separate graph.
typedef struct weft_pass {
  const char *name;
  // If result_stage is WEFT_STAGE_WRITTEN, the pass can run at any stage, and required_stage is
  // only its default position.
  weft_stage required_stage, result_stage;
  bool (*run)(weft_graph *graph);
  const char *summary;
} weft_pass;

// A plugin is a shared library that contains
// WEFT_PLUGIN({"name", required_stage, result_stage, run, "summary"}, ...).
// The types here have no stable ABI, so a plugin works only with the release it was built for.
typedef struct {
  size_t interface;
  const weft_pass *passes;  // terminated by a NULL name
} weft_plugin;

#define WEFT_INTERFACE                                                                            \
  (1 + 256 * (sizeof(weft_node) + sizeof(weft_value) + sizeof(weft_candidate) + sizeof(weft_op) + \
              sizeof(weft_graph)))
extern WEFT_API const weft_plugin weft_plugin_entry;
#define WEFT_PLUGIN(...)                                            \
  static const weft_pass weft_plugin_passes[] = {__VA_ARGS__, {0}}; \
  const weft_plugin weft_plugin_entry = {WEFT_INTERFACE, weft_plugin_passes}

// Returns pass `index` of the default pipeline, or NULL if `index` is past the end.
WEFT_API const weft_pass *weft_get_default_pass(size_t index);
// Returns a static string, such as "shaped" or "chosen".
WEFT_API const char *weft_get_stage_name(weft_stage stage);

// Serializes `graph` as loadable YAML. The weights path is absolute, unless the file is inside
// `directory`, which may be NULL.
WEFT_API const char *weft_dump(weft_graph *graph, const char *directory);
// Replaces all nodes with those of the dump in `text`, which must have the same stage, inputs and
// outputs. `name` is the file name in error messages. Returns false after recording an error.
WEFT_API bool weft_restore(weft_graph *graph, const char *name, weft_bytes text);
// Formats the plan like weft_session_plan, but at any stage.
WEFT_API const char *weft_format_plan(weft_graph *graph, weft_plan_format format);

// ---- Queries ----

// Returns the op called `name`, ignoring case, or NULL.
WEFT_API const weft_op *weft_op_named(const weft_graph *graph, const char *name);
// Returns the node's attribute `name`, or NULL if its op has no such attribute.
WEFT_API weft_attr *weft_attr_of(const weft_node *node, const char *name);
// Returns whether `b` has every attribute of `a`, with an equal value.
WEFT_API bool weft_attrs_equal(const weft_node *a, const weft_node *b);
// Returns the only consumer of `value`; NULL if it has none or several, or is a graph output.
WEFT_API weft_node *weft_sole_reader(const weft_value *value);
// Returns the size of `value` in its current layout; 0 if it is streamed.
WEFT_API size_t weft_get_value_bytes(const weft_value *value);
// Returns "node" for output 0, and "node:1" and so on for other outputs.
WEFT_API const char *weft_get_value_name(const weft_value *value);
// Returns the op name with its post-ops, such as "Conv2D+bias+add+Relu".
WEFT_API const char *weft_get_op_label(const weft_node *node);
// Returns element `index` of an integer or bool `value`, whose constant_data must not be NULL.
WEFT_API int64_t weft_get_constant_int(const weft_value *value, int64_t index);
// Returns whether the node's op has `role`; false for a source or a removed node.
WEFT_API bool weft_has_role(const weft_node *node, weft_role role);
// Returns the next node of a streamed chain, or NULL.
WEFT_API weft_node *weft_get_stream_consumer(const weft_node *node);

// Follows alias_base to the value that owns the buffer, and returns it. Stores the byte offset of
// `value` in that buffer in `out_offset`, which may be NULL.
WEFT_API weft_value *weft_get_alias_root(const weft_value *value, size_t *out_offset);
// Returns whether an alias root needs arena memory. Inputs, weights and empty values do not.
WEFT_API bool weft_is_in_arena(const weft_value *value);

typedef struct {
  int first, last;  // steps, inclusive
} weft_lifetime;
// Returns an array indexed by value id. An alias root's lifetime covers those of its aliases.
WEFT_API weft_lifetime *weft_compute_lifetimes(weft_graph *graph);

// ---- Rewriting ----

// Allocates `count` zeroed elements of `size` bytes in the graph's arena.
WEFT_API void *weft_allocate(weft_graph *graph, size_t count, size_t size);
// Formats a string like sprintf, in the graph's arena.
WEFT_API const char *weft_format(weft_graph *graph, const char *format, ...) WEFT_PRINTF(2);
// Records the WEFT_INVALID error "file:line: node 'name': ..." and returns false.
WEFT_API bool weft_node_fail(const weft_node *node, const char *format, ...) WEFT_PRINTF(2);
// Attaches an explanation to `node`, which plans print with it.
WEFT_API void weft_note(weft_node *node, const char *format, ...) WEFT_PRINTF(2);

// Adds a node of `op`, with a name derived from `origin`, its line, and the attributes that both
// ops have. Set other attributes, then call weft_node_finish. An unknown `op` aborts planning.
WEFT_API weft_node *weft_node_begin(const weft_node *origin, const char *op,
                                    weft_value *const *inputs, int input_count);
// Adds and infers the node's outputs, and returns output 0, or its replacement if the node was
// lowered or evaluated. An invalid node aborts planning.
WEFT_API weft_value *weft_node_finish(weft_node *node);
#define WEFT_BEGIN(origin, op, ...)                          \
  weft_node_begin(origin, op, (weft_value *[]){__VA_ARGS__}, \
                  sizeof((weft_value *[]){__VA_ARGS__}) / sizeof(weft_value *))
#define WEFT_EMIT(origin, op, ...) weft_node_finish(WEFT_BEGIN(origin, op, __VA_ARGS__))

// Validates a node from the graph file, sets its output types and shapes, and lowers it if its op
// requires that. Returns false after recording an error.
WEFT_API bool weft_node_infer(weft_node *node);

// Each adds a constant named after `origin`, copies the data into it, and returns its value: a
// tensor of `dtype` and `shape`, an int64 vector, or a float32 scalar. An unknown `dtype` aborts
// planning.
WEFT_API weft_value *weft_literal(const weft_node *origin, weft_dtype dtype,
                                  const weft_shape *shape, const void *data);
WEFT_API weft_value *weft_literal_ints(const weft_node *origin, const int64_t *values, int count);
WEFT_API weft_value *weft_literal_float(const weft_node *origin, float value);

// Appends a graph output, which keeps output.value alive and row-major.
WEFT_API void weft_add_graph_output(weft_output output);
// Returns whether all other consumers of the variables that `update` writes have run, according to
// `is_done`, which is indexed by node position. True for a node that is not an update.
WEFT_API bool weft_can_run_update(const weft_node *update, const bool *is_done);

// Sets input `index` to `value` and updates the consumer lists. An `index` of input_count appends.
WEFT_API void weft_set_input(weft_node *node, int index, weft_value *value);
// Appends an output to `node` and returns it. The caller sets its type and shape.
WEFT_API weft_value *weft_add_output(weft_node *node);
// Redirects all consumers and graph outputs from `old` to `replacement`.
WEFT_API void weft_replace(weft_value *old, weft_value *replacement);
// Disconnects `node`, which must have no consumers, from its inputs. The next sort drops it.
WEFT_API void weft_remove_node(weft_node *node);
// Replaces output 0 of `node` with `replacement`, and removes `node`.
WEFT_API void weft_bypass(weft_node *node, weft_value *replacement);
// Sorts the nodes topologically, otherwise keeping their order. Records an error and returns false
// on a cycle, or on an input that was removed.
WEFT_API bool weft_sort_nodes(weft_graph *graph);
// Removes the nodes that no graph output depends on. The graph must be sorted.
WEFT_API void weft_prune_nodes(weft_graph *graph);

// Appends and returns a candidate, whose layouts are initially row-major. `name` is not copied.
WEFT_API weft_candidate *weft_add_candidate(weft_node *node, const weft_kernel *kernel,
                                            const char *name);
// Selects `candidate` for `node`, and copies its output layouts to the node's outputs.
WEFT_API void weft_choose(weft_node *node, weft_candidate *candidate);
// Calls the op's `offer` callback, which may also add candidates to a stream consumer.
WEFT_API void weft_collect_candidates(weft_node *node);
// Runs the kernel's `confirm` callback once, which may change candidate->cycles. It is too slow to
// run for every candidate. Returns false after recording an error.
WEFT_API bool weft_confirm_candidate(weft_node *node, weft_candidate *candidate);
// Confirms `candidate`, and returns whether it is selectable: not excluded, and of finite cost. An
// error aborts planning.
WEFT_API bool weft_usable(weft_node *node, weft_candidate *candidate);
// Returns the estimated cost of one layout conversion of `value`; 0 for a constant.
WEFT_API double weft_estimate_conversion_cycles(const weft_value *value);
// Returns the cost of consuming `value` in layout `to` if it is produced in layout `from`: 0, one
// conversion, or INFINITY for a workspace or stream, which cannot be converted. The cost of packing
// is part of the candidate's `cycles`.
WEFT_API double weft_edge_cycles(const weft_value *value, weft_layout from, weft_layout to);
// Converts cycles to microseconds at the cost model's nominal clock rate.
WEFT_API double weft_microseconds(double cycles);

#ifdef __cplusplus
}
#endif
#endif
