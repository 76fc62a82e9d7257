// The linear regression fixture of the `weft train` tests.
#include "tests/cli/training.h"

#include <math.h>
#include <stdlib.h>

double get_sample_x(int index) { return (float)sin(index + 1); }
double get_sample_y(int index) { return (float)(3 * get_sample_x(index) + cos(7 * index)); }

const char *set_up_linear_regression(const char *settings, int sample_count) {
  const char *graph = write_temporary_text(
      "line.yaml", format_text("weft: 1\n"
                               "inputs: {x: {shape: [batch, 1]}, y: {shape: [batch, 1]}}\n"
                               "variables:\n"
                               "  w: {shape: [1, 1], init: ones}\n"
                               "  b: {shape: [1], init: zeros}\n"
                               "nodes:\n"
                               "  - {name: product, op: MatMul, inputs: [x, w]}\n"
                               "  - {name: line, op: BiasAdd, inputs: [product, b]}\n"
                               "  - {name: errors, op: SquaredDifference, inputs: [line, y]}\n"
                               "  - {name: loss, op: Mean, inputs: [errors, [0, 1]]}\n"
                               "outputs: [line]\n"
                               "train: {loss: loss, %s}\n",
                               settings));
  float *x = calloc(2, sample_count * sizeof *x), *y = x + sample_count;
  for (int i = 0; i < sample_count; i++) {
    x[i] = (float)get_sample_x(i);
    y[i] = (float)get_sample_y(i);
  }
  weft_tensor data[] = {{"x", WEFT_FLOAT32, {2, {sample_count, 1}}, x},
                        {"y", WEFT_FLOAT32, {2, {sample_count, 1}}, y}};
  const char *path = write_temporary_tensors("data.safetensors", data, 2);
  free(x);
  return format_text("$WEFT train %s --data %s", graph, path);
}

double read_saved_value(const char *path, const char *name) {
  weft_file *file = nullptr;
  weft_tensor tensor;
  assert_ok(weft_file_open(path, &file));
  assert_ok(weft_file_read(file, name, &tensor));
  double value = tensor.dtype == WEFT_INT64 ? (double)*(const int64_t *)tensor.data
                                            : *(const float *)tensor.data;
  weft_file_close(file);
  return value;
}

void assert_same_files(const char *a, const char *b) {
  get_checked_output(run_shell("cmp %s %s", a, b));
}

shell_result run_and_interrupt(const char *command, int step_count, const char *action) {
  return run_shell(
      "log=%s; rm -f $log; mkfifo $log; %s --log $log &\n"
      "exec 3<$log; head -n %d <&3 >/dev/null; %s; cat <&3 >/dev/null; wait $!",
      get_temporary_path("pipe"), command, step_count + 1, action);
}
