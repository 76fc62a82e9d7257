// Cast: converts each element to the type DstT.
#include "ops/kernels/elementwise/cast.h"

#include "ops/common/op.h"

static bool is_integer_literal(const weft_value *value) {
  const weft_source *source = value->node->source;
  bool is_integral =
      source && source->numbers && !source->has_dtype && value->dtype == WEFT_FLOAT32;
  for (int64_t i = 0; is_integral && i < source->number_count; i++)
    is_integral = source->numbers[i].is_integer;
  return is_integral;
}

static bool infer_cast(weft_node *node) {
  node->outputs[0]->dtype = (weft_dtype)get_int_attr(node, "DstT");
  // Read an integer literal as int64, because float32 would round large values.
  if (dtype_has_class(node->outputs[0]->dtype, EXACT_CLASSES) &&
      is_integer_literal(node->inputs[0])) {
    weft_value *exact = source_convert_dtype(node->inputs[0]->node, node, WEFT_INT64);
    if (!exact) return false;
    weft_set_input(node, 0, exact);
  }
  return infer_like_input(node);
}

static void lower_cast(weft_node *node, weft_value **outputs) {
  if (outputs[0]->dtype == node->inputs[0]->dtype)
    outputs[0] = WEFT_EMIT(node, "Identity", node->inputs[0]);
}

static bool run_cast(const weft_node *node, const frame *buffers, thread_context thread) {
  cast_operands operands = {node->inputs[0]->dtype, node->outputs[0]->dtype,
                            get_input_data(buffers, node, 0), get_output_data(buffers, node, 0)};
  KERNELS(cast_kernel_table, node)
      ->convert(&operands, get_thread_share(thread, count_elements(node->outputs[0])));
  return true;
}

const weft_op cast_ops[] = {
    {"Cast", "t",
     ATTRS({"DstT", WEFT_ATTR_ENUM, true, .enum_names = dtype_names}, {"Truncate", WEFT_ATTR_BOOL}),
     SCAN(run_cast), .infer = infer_cast, .lower = lower_cast},
    {0},
};
