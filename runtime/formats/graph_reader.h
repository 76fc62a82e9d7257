// Reads a YAML document into a graph whose shapes are not yet inferred. Functions that return bool
// set the thread's error and return false on invalid input.
#pragma once

#include "runtime/formats/yaml_document.h"

enum { FORMAT_VERSION = 1 };

// Returns the path in the `weights` key of `root`, resolved against the directory of `graph_path`
// and allocated in `memory`, or nullptr if there is none.
const char *get_document_weights_path(arena *memory, const yaml *root, const char *graph_path);

// Adds the nodes and outputs of `root` to `graph`, in topological order. `root` must outlive
// `graph`. If `fetch` (null-terminated) is not nullptr, its tensors replace the outputs.
// `weights_error` is the error from opening the weights file, or nullptr; it is reported with any
// unknown tensor name. Call under `call_protected`.
bool graph_read(weft_graph *graph, const yaml *root, const char *const *fetch,
                const char *weights_error);

// The names of the format's enum values, for the reader and the writer. Each is null-terminated.
extern const char *const boolean_names[],
    *const init_names[], *const resize_names[], *const stage_names[], *const mode_names[];

// The graph, and the node or nullptr, that an error message names.
typedef struct {
  weft_graph *graph;
  const weft_node *node;
} error_context;

typedef struct graph_reader {
  weft_graph *graph;
  const yaml *root;
  const char *weights_error;
} graph_reader;

// Returns the value that `reference` ("name" or "name:index") names, or nullptr on error. Declares
// a constant for a name that only the weights file has.
weft_value *resolve_reference(const graph_reader *self, error_context context,
                              const yaml *reference);

// Sets a WEFT_INVALID error at the line of `item`, and returns false.
bool fail_at(error_context context, const yaml *item, const char *format, ...) PRINTF_LIKE(3);
// Returns a short description of `item` for an error message, allocated in the graph's arena.
const char *describe_item(error_context context, const yaml *item);
// Sets `*out_item` to the value of `key` in `map`, or to nullptr if the value is absent or null.
// Fails if the value is not of `kind`.
bool get_field(error_context context, const yaml *map, const char *key, yaml_kind kind,
               const yaml **out_item);
// Sets `*out_flag` to the boolean value of `key` in `map`, or to false if `key` is absent.
bool read_flag(error_context context, const yaml *map, const char *key, bool *out_flag);
// Fails if a key of `map` is neither in `allowed_keys` (null-terminated) nor an attribute of
// context.node. Outside a node, keys that start with "x-" are allowed too.
bool check_keys(error_context context, const yaml *map, const char *const *allowed_keys);
// Sets `*out_index` to the index of `item` in `names` (null-terminated), ignoring case. `key` names
// the field in the error message.
bool read_enum(error_context context, const yaml *item, const char *key, const char *const *names,
               int64_t *out_index);
// Reads the attributes of node->op from `map` into node->attrs. Fails if a required one is missing.
bool read_attrs(weft_node *node, const yaml *map);
// Reads `item`, a scalar or nested lists of numbers and symbolic dimensions, as the value of
// `source`. Also sets the shape of `source`, unless one is declared.
bool read_value(error_context context, const yaml *item, weft_node *source);
// Reads the declaration of an input, constant or variable from `map` into `source`.
bool read_declaration(weft_node *source, const yaml *map);

// Reads the `plan` section, except for its `keeps` key. Fails if its mode is not graph->mode.
bool read_plan_section(weft_graph *graph, const yaml *map);
// Reads the pins, post-ops and flags of `node`. Call after adding the outputs of `node`.
bool read_node_plan(weft_node *node, const yaml *map);
// If `map` has `workspace: true` and `node` does not produce a workspace, makes the last input of
// `node` its workspace. Call after connecting the inputs.
bool connect_workspace(weft_node *node, const yaml *map);
// Reads the `fans` and `state` keys, which a dump adds to the declaration of a weight.
bool read_initializer_fields(weft_node *node, const yaml *map);
