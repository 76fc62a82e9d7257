// Checks that the table in docs/reference/ops.md matches the op table and the behavior of
// Gradients. On a failure, replace that table's rows with the rows that this test prints.
#include <stdio.h>
#include <string.h>

#include "ops/table.h"
#include "runtime/support/integer_math.h"
#include "tests/support/fixture.h"
#include "tests/support/graph_builder.h"
#include "tests/support/runner.h"

#define SOURCES "x [2, 4]; c [4]; labels [2] dtype: int32;"
#define NORM(op, mode) "n = " op "(x, c, c, c, c) is_training: " mode ";"
#define NORM_GRADIENT "n = FusedBatchNormGrad(x, x, c, c, c) is_training: "
#define NORM_GRADIENT_V3 "n = FusedBatchNormGradV3(x, x, c, c, c, c) is_training: "
#define LOSS "n = SparseSoftmaxCrossEntropyWithLogits(x, labels);"
#define DIVISION(op) \
  {op, {"n = Cast(x) DstT: int32; q = " op "(n, 2); y = Cast(q) DstT: float32"}, true}

// Graphs that compute y from x, for each op whose `gradient` member does not determine whether
// Gradients accepts it: lowered ops, ops with integer outputs, and ops with several outputs.
static const struct {
  const char *op, *graphs[3];
  bool has_integer_output;
} probes[] = {
    {"AddN", {"y = AddN(x, x, x)", "y = AddN(x)"}},
    {"BiasAddGrad", {"y = BiasAddGrad(x)"}},
    {"Split", {"n = Split(1, x) num_split: 2; y = Mul(n:0, n:1)"}},
    {"Concat", {"y = Concat(0, x, x)"}},
    {"Cast", {"y = Cast(x) DstT: float32", "n = Cast(x) DstT: int32; y = Cast(n) DstT: float32"}},
    {"Shape", {"n = Shape(x); y = Cast(n) DstT: float32"}, true},
    {"ArgMax", {"n = ArgMax(x, 1); y = Cast(n) DstT: float32"}, true},
    DIVISION("FloorDiv"),
    DIVISION("FloorMod"),
    DIVISION("TruncateDiv"),
    DIVISION("TruncateMod"),
    {"FusedBatchNorm",
     {NORM("FusedBatchNorm", "false") "y = Neg(n)", NORM("FusedBatchNorm", "true") "y = Neg(n)",
      NORM("FusedBatchNorm", "true") "y = Neg(n:1)"}},
    {"FusedBatchNormV3",
     {NORM("FusedBatchNormV3", "false") "y = Neg(n)", NORM("FusedBatchNormV3", "true") "y = Neg(n)",
      NORM("FusedBatchNormV3", "true") "y = Neg(n:1)"}},
    {"FusedBatchNormGrad",
     {NORM_GRADIENT "false; y = Neg(n)", NORM_GRADIENT "false; y = Neg(n:1)",
      NORM_GRADIENT "true; y = Neg(n)"}},
    {"FusedBatchNormGradV3",
     {NORM_GRADIENT_V3 "false; y = Neg(n)", NORM_GRADIENT_V3 "false; y = Neg(n:1)",
      NORM_GRADIENT_V3 "true; y = Neg(n)"}},
    {"SparseSoftmaxCrossEntropyWithLogits", {LOSS "y = Neg(n)", LOSS "y = Neg(n:1)"}},
    {"Gradients", {"n = Exp(x); y = Gradients(n, x)", "n = Tanh(x); y = Gradients(n, x)"}},
};

static bool is_differentiable(const char *statements) {
  const char *error = get_graph_error(
      build_graph_text(format_text(SOURCES "%s; d = Gradients(y, x)", statements)), nullptr);
  if (error) assert_contains(error, "derivative");
  return !error;
}

static const char *classify_derivative(const weft_op *op) {
  for (int i = 0; i < COUNT_OF(probes); i++) {
    if (strcmp(probes[i].op, op->name) != 0) continue;
    int graph_count = 0, accepted_count = 0;
    for (; graph_count < COUNT_OF(probes[i].graphs) && probes[i].graphs[graph_count]; graph_count++)
      accepted_count += is_differentiable(probes[i].graphs[graph_count]);
    if (accepted_count < graph_count) return accepted_count ? "partial" : "no";
    return probes[i].has_integer_output ? "zero" : "yes";
  }
  if (!op->gradient && !op->offer) fail_msg("%s has no kernel, so it needs a probe", op->name);
  return op->gradient ? "yes" : "no";
}

static const char *format_attribute(const weft_attr_spec *attr) {
  const char *name = format_text(attr->required ? "**%s**" : "%s", attr->name);
  if (attr->required || attr->kind == WEFT_ATTR_INTS) return name;
  if (attr->enum_names)
    return format_text("%s=%s", name, attr->enum_names[(int)attr->default_value]);
  if (attr->kind == WEFT_ATTR_BOOL)
    return format_text("%s=%s", name, attr->default_value ? "true" : "false");
  return format_text("%s=%g", name, attr->default_value);
}

static const char *format_columns(const weft_op *op) {
  const char *attributes = "";
  for (const weft_attr_spec *attr = op->attrs; attr && attr->name; attr++)
    attributes = format_text("%s%s %s", attributes, *attributes ? "," : "", format_attribute(attr));
  return format_text("| `%s` |%s | %s |\n", op->signature, attributes, classify_derivative(op));
}

// Adjacent ops of one family that differ only in name share a row.
TEST(test_manual_op_table_matches_registered_ops) {
  const char *rows = "|---|---|---|---|\n", *names = "";
  for (const weft_op *const *family = op_families; *family; family++) {
    for (const weft_op *op = *family; op->name; op++) {
      const char *columns = format_columns(op);
      names = format_text("%s%s%s", names, *names ? ", " : "", op->name);
      if (op[1].name && strcmp(columns, format_columns(op + 1)) == 0) continue;
      rows = format_text("%s| %s %s", rows, names, columns);
      names = "";
    }
  }
  bool is_current = strstr(read_file_contents("docs/reference/ops.md", nullptr), rows);
  if (!is_current) (void)fputs(rows, stdout);
  assert_true(is_current);
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(test_manual_op_table_matches_registered_ops)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
