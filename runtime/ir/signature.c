// Checks a node's inputs against its op's signature, and assigns types to untyped inline values.
#include <string.h>

#include "runtime/ir/graph.h"

// The meaning of one code of weft_op.signature.
typedef struct {
  unsigned classes;          // the allowed dtypes
  weft_dtype literal_dtype;  // of an untyped inline value, unless another input determines it
  bool is_shared;            // all such inputs of a node, and its outputs, have one dtype
} type_constraint;

static const type_constraint constraints[] = {
    ['f'] = {WEFT_CLASS_FLOAT, WEFT_FLOAT32},
    ['i'] = {INTEGER_CLASSES, WEFT_INT64},
    ['k'] = {INTEGER_CLASSES, WEFT_INT64},
    ['n'] = {NUMERIC_CLASSES, WEFT_FLOAT32, true},
    ['s'] = {WEFT_CLASS_FLOAT | WEFT_CLASS_SIGNED, WEFT_FLOAT32, true},
    ['t'] = {ALL_CLASSES, WEFT_FLOAT32, true},
    ['z'] = {INTEGER_CLASSES, WEFT_INT32, true},
};

static bool check_input_count(const weft_node *node) {
  const char *signature = node->op->signature;
  bool is_variadic = strchr(signature, '+');
  int min_count = (int)strlen(signature) - is_variadic;
  if (is_variadic ? node->input_count >= min_count : node->input_count == min_count) return true;
  return weft_node_fail(node, "%s: expected %s%d input%s, got %d", node->op->name,
                        is_variadic ? "at least " : "", min_count, min_count == 1 ? "" : "s",
                        node->input_count);
}

static unsigned char get_type_code(const weft_node *node, int index) {
  const char *signature = node->op->signature, *plus = strchr(signature, '+');
  if (!plus || index < plus - signature) return signature[index];
  int from_end = node->input_count - index;
  return from_end < (int)strlen(plus) ? signature[strlen(signature) - from_end] : plus[-1];
}

bool node_is_shape_input(const weft_node *node, int index) {
  return get_type_code(node, index) == 'k';
}

static bool is_untyped(const weft_value *value) {
  const weft_source *source = value->node->source;
  return source && source->numbers && !source->has_dtype;
}

// Returns the dtype of the first shared input that has an allowed dtype of its own. If all are
// untyped, data movement keeps a list with a symbolic dimension int32, but arithmetic does not.
static weft_dtype get_shared_dtype(const weft_node *node) {
  weft_dtype dtype = WEFT_FLOAT32;
  for (int i = 0; i < node->input_count; i++) {
    const weft_value *input = node->inputs[i];
    const type_constraint *constraint = &constraints[get_type_code(node, i)];
    if (!constraint->is_shared) continue;
    if (!is_untyped(input) && dtype_has_class(input->dtype, constraint->classes))
      return input->dtype;
    if (constraint->classes != ALL_CLASSES)
      dtype = constraint->literal_dtype;
    else if (dtype_has_class(input->dtype, INTEGER_CLASSES))
      dtype = input->dtype;
  }
  return dtype;
}

static bool check_input(weft_node *node, int index, weft_dtype shared_dtype) {
  const type_constraint *constraint = &constraints[get_type_code(node, index)];
  weft_value *input = node->inputs[index];
  weft_dtype literal_dtype = constraint->is_shared ? shared_dtype : constraint->literal_dtype;
  if (is_untyped(input) && input->dtype != literal_dtype) {
    if (!(input = source_convert_dtype(input->node, node, literal_dtype))) return false;
    weft_set_input(node, index, input);
  }
  bool is_allowed = dtype_has_class(input->dtype, constraint->classes);
  if (!is_allowed || (constraint->is_shared && input->dtype != shared_dtype)) {
    dtype_list_string allowed = format_dtypes(constraint->classes);
    return weft_node_fail(
        node, "%s input '%s': expected %s, got %s", node->op->name, weft_get_value_name(input),
        is_allowed ? weft_dtype_name(shared_dtype) : allowed.text, weft_dtype_name(input->dtype));
  }
  if (!node_is_shape_input(node, index) || input->constant_data) return true;
  return weft_node_fail(node,
                        "input '%s' determines a shape, so it must be constant at planning time; "
                        "write it as a list, which may contain symbolic dimensions",
                        weft_get_value_name(input));
}

bool node_apply_signature(weft_node *node) {
  if (!check_input_count(node)) return false;
  weft_dtype shared_dtype = get_shared_dtype(node);
  for (int i = 0; i < node->input_count; i++)
    if (!check_input(node, i, shared_dtype)) return false;
  for (int i = 0; i < node->output_count; i++) node->outputs[i]->dtype = shared_dtype;
  return true;
}
