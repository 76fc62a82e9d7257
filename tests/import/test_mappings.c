// What ONNX's ops come to, in numbers and in the graph that is written.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/import/onnx_text.h"

// Input x counts 1, 2, 3, ... in this shape.
static const char *counting(const char *sizes) {
  float data[256];
  weft_tensor x = {"x", .data = data};
  for (char *at = (char *)sizes; *at; at += *at == ',')
    x.shape.dims[x.shape.rank++] = strtoll(at, &at, 10);
  for (int i = 0; i < 256; i++) data[i] = (float)i + 1;
  return format_text("--inputs %s", write_temporary_tensors("inputs.safetensors", &x, 1));
}

static const char *model_of(const char *sizes, const char *body) {
  return onnx_file("model.onnx", format_text("in x %s\n%s\nout y", sizes, body));
}

static const char *imported(const char *model, const char *options) {
  const char *graph = get_temporary_path("graph.yaml");
  get_checked_output(
      run_shell("$WEFT import %s --overwrite --output %s %s", model, graph, options));
  return read_file_contents(graph, nullptr);
}

static weft_tensor run_imported(const char *sizes) {
  return output_of_run("y",
                       format_text("%s %s", get_temporary_path("graph.yaml"), counting(sizes)));
}

static void assert_ops(const char *graph, const char *expected) {
  const char *ops = "";
  for (const char *at = graph; (at = strstr(at, "op: ")); at++)
    ops = format_text("%s%s%.*s", ops, *ops ? " " : "", (int)strcspn(at + 4, ","), at + 4);
  assert_string_equal(ops, expected);
}

static const struct {
  const char *input, *body, *shape;
  double values[12];
} examples[] = {
    // Windows
    {"1,1,4",
     "floats w 1,1,2 1,10\nfloats b 1 0.5\nConv x,w,b y pads=[1,0]",
     "1,1,4",
     {10.5, 21.5, 32.5, 43.5}},
    {"1,1,4", "floats w 1,1,2 1,10\nConv x,w y auto_pad=SAME_UPPER", "1,1,4", {21, 32, 43, 4}},
    {"1,1,5",
     "floats w 1,1,2 1,10\nConv x,w y auto_pad=SAME_LOWER strides=[2]",
     "1,1,3",
     {10, 32, 54}},
    {"1,4,1,1", "floats w 2,2,1,1 1,10,100,1000\nConv x,w y group=2", "1,2,1,1", {21, 4300}},
    {"1,1,2,2,2", "floats w 1,1,2,1,1 1,10\nConv x,w y", "1,1,1,2,2", {51, 62, 73, 84}},
    {"1,1,2",
     "floats w 1,1,3 1,10,100\nConvTranspose x,w y strides=[2] pads=[1,1] output_padding=[1]",
     "1,1,4",
     {10, 102, 20, 200}},
    {"1,2,1,1",
     "floats w 2,2,1,1 1,10,100,1000\nConvTranspose x,w y group=2",
     "1,4,1,1",
     {1, 10, 200, 2000}},
    {"1,1,2",
     "floats w 1,1,1 3\nConvTranspose x,w y dilations=[2] output_padding=[1]",
     "1,1,3",
     {3, 6, 0}},
    {"1,1,5", "MaxPool x y kernel_shape=[2] strides=[2] ceil_mode=1", "1,1,3", {2, 4, 5}},
    {"1,1,3", "MaxPool x y kernel_shape=[2] strides=[2] pads=[1,1] ceil_mode=1", "1,1,2", {1, 3}},
    {"1,1,3", "AveragePool x y kernel_shape=[3] pads=[1,1]", "1,1,3", {1.5, 2, 2.5}},
    {"1,1,4",
     "AveragePool x y kernel_shape=[3] strides=[2] pads=[1,1] ceil_mode=1 count_include_pad=1",
     "1,1,3",
     {1, 3, 2}},
    {"1,2,2,2", "GlobalMaxPool x y", "1,2,1,1", {4, 8}},
    {"1,1,2",
     "floats w 1,1,1 3\nConvTranspose x,w y strides=[2] auto_pad=SAME_UPPER",
     "1,1,4",
     {3, 0, 6, 0}},
    // Normalizations
    {"1,2,2",
     "floats s 2 2,3\nfloats m 2 1\nfloats v 2 3\nBatchNormalization x,s,m,m,v y epsilon=1.0",
     "1,2,2",
     {1, 2, 4, 5.5}},
    {"1,2,2",
     "floats s 2 1,2\nfloats b 2 10,20\nInstanceNormalization x,s,b y epsilon=0.75",
     "1,2,2",
     {9.5, 10.5, 19, 21}},
    {"1,2,2",
     "floats s 2,2 1,2\nLayerNormalization x,s y axis=1 epsilon=2.75",
     "1,2,2",
     {-0.75, -0.5, 0.25, 1.5}},
    {"1,4",
     "opset 21\nfloats s 4 1,2,3,4\nGroupNormalization x,s,s y num_groups=2 epsilon=0.75",
     "1,4",
     {0.5, 3, 1.5, 6}},
    {"1,3,1,1",
     "LRN x y size=3 alpha=3.0 beta=1.0 bias=2.0",
     "1,3,1,1",
     {1.0 / 7, 2.0 / 16, 3.0 / 15}},
    {"1,2,1", "opset 11\nLog x l\nSoftmax l y axis=0", "1,2,1", {1.0 / 3, 2.0 / 3}},
    {"2,2", "Log x l\nSoftmax l y axis=0", "2,2", {0.25, 1.0 / 3, 0.75, 2.0 / 3}},
    // Products and arithmetic
    {"2,2",
     "floats w 1,2 1,10\nfloats c 1 1\nGemm x,w,c y transA=1 transB=1 alpha=2.0 beta=3.0",
     "2,1",
     {65, 87}},
    {"2,1,2", "floats w 2,2,1 1,10,100,1000\nMatMul x,w y", "2,1,1", {21, 4300}},
    {"2,2", "floats v 2 1,10\nMatMul v,x y", "2", {31, 42}},
    {"3", "floats l - 1.5\nfloats h - 2.5\nClip x,l,h y", "3", {1.5, 2, 2.5}},
    {"2", "floats p 2 0.5,0.25\nNeg x n\nPRelu n,p y", "2", {-0.5, -0.5}},
    {"3", "HardSigmoid x y", "3", {0.7, 0.9, 1}},
    // Moves
    {"5",
     "ints s 1 -1\nints e 1 -9223372036854775807\nints t 1 -2\nSlice x,s,e,,t y",
     "3",
     {5, 3, 1}},
    {"5", "ints s 2 2,3\nSplit x,s a,y", "3", {3, 4, 5}},
    {"3", "ints p 2 2,1\nPad x,p y mode=reflect", "6", {3, 2, 1, 2, 3, 2}},
    {"3", "ints p 2 -1,1\nfloats v - 9\nPad x,p,v y", "3", {2, 3, 9}},
    {"2,2", "ints i 3 -1,0,1\nGather x,i y axis=1", "2,3", {2, 1, 2, 4, 3, 4}},
    {"1,4,1,2", "DepthToSpace x y blocksize=2 mode=CRD", "1,1,2,4", {1, 3, 2, 4, 5, 7, 6, 8}},
    {"2,3", "Shape x s\nCast s y to=1", "2", {2, 3}},
    // Resizing
    {"1,1,1,2", "floats s 4 1,1,1,2\nResize x,,s y", "1,1,1,4", {1, 1, 2, 2}},
    {"1,1,1,2", "floats s 4 1,1,1,2\nResize x,,s y mode=linear", "1,1,1,4", {1, 1.25, 1.75, 2}},
    {"1,1,1,2",
     "ints s 4 1,1,1,3\nResize x,,,s y mode=linear coordinate_transformation_mode=align_corners",
     "1,1,1,3",
     {1, 1.5, 2}},
    {"4", "floats s 1 0.625\nResize x,,s y mode=linear", "2", {1.3, 2.9}},
    {"4", "ints s 1 2\nResize x,,,s y nearest_mode=round_prefer_ceil", "2", {2, 4}},
    {"1,1,1,2", "opset 7\nUpsample x y scales=[1.0,1,1,2]", "1,1,1,4", {1, 1, 2, 2}},
    {"1,1,1,2", "opset 8\nUpsample x y mode=linear scales=[1.0,1,1,2]", "1,1,1,4", {1, 1.5, 2, 2}},
    {"1,1,1,2", "opset 9\nfloats s 4 1,1,1,1.5\nUpsample x,s y", "1,1,1,3", {1, 1, 2}},
    // 10 * 0.7F is 7 in float32, and just below 7 in float64.
    {"10", "floats s 1 0.7\nResize x,,s y", "7", {1, 3, 4, 5, 7, 8, 10}},
    // 1 / 0.2F is 5 in float32, and just below 5 in float64.
    {"11",
     "floats s 1 0.2\nResize x,,s y coordinate_transformation_mode=asymmetric nearest_mode=floor",
     "2",
     {1, 6}},
    {"4", "opset 10\nfloats s 1 0.6\nResize x,s y", "2", {1, 3}},
    {"3", "floats s 1 1.3\nResize x,,s y mode=linear", "3", {1, 2, 3}},
    {"1,1,2,2", "floats s 4 1,1,1,0.25\nResize x,,s y mode=linear", "1,1,2,0"},
    // Empty tensors
    {"1,1,2", "floats w 3,1,3 1\nfloats b 3 1\nConv x,w,b y", "1,3,0"},
    {"1,1,2,2", "MaxPool x y kernel_shape=[1,4] strides=[1,2] ceil_mode=1", "1,1,2,0"},
    {"1,1,2,2", "AveragePool x y kernel_shape=[3,1]", "1,1,0,2"},
    {"0,3,4", "ints s 2 0,-1\nReshape x,s y", "0,12"},
    {"0,3,4", "ints s 3 0,-1,2\nReshape x,s y", "0,6,2"},
    {"0,3,4", "ints s 2 -1,6\nReshape x,s y", "0,6"},
};

TEST(ops_give_the_values_of_the_standard) {
  for (size_t i = 0; i < sizeof examples / sizeof *examples; i++) {
    const char *model = model_of(examples[i].input, examples[i].body);
    weft_tensor y = output_of_run("y", format_text("%s %s", model, counting(examples[i].input)));
    if (strcmp(shape_of(y), examples[i].shape) != 0 ||
        find_first_mismatch(y.data, examples[i].values, weft_shape_count(&y.shape)) >= 0)
      fail_msg("%s: the output, of shape %s, is wrong", examples[i].body, shape_of(y));
  }
}

static double swish(double x) { return x / (1 + exp(-x)); }
static double hard_swish(double x) { return x * fmin(fmax(x + 3, 0), 6) / 6; }
static double gelu(double x) { return x * (1 + erf(x / sqrt(2))) / 2; }
static double not_gelu(double x) { return x * (1 + erf(x / 2)) / 2; }

TEST(spelled_out_activations_become_one_op) {
  static const struct {
    const char *body, *ops;
    double (*expected)(double);
  } forms[] = {
      {"Sigmoid z g\nMul g,z y", "Sub Swish", swish},
      {"HardSigmoid z g alpha=0.16666667\nMul z,g y", "Sub HardSwish", hard_swish},
      {"Add z,3 a\nClip a,0,6 c\nMul z,c m\nDiv m,6 y", "Sub HardSwish", hard_swish},
      {"Div z,root d\nErf d e\nAdd e,1 a\nMul z,a m\nMul m,half y", "Sub Gelu", gelu},
      {"Div z,root d\nErf d e\nAdd 1,e a\nMul half,z h\nMul h,a y", "Sub Gelu", gelu},
      {"Mul z,half d\nErf d e\nAdd e,1 a\nMul z,a m\nMul m,half y", "Sub Mul Erf AddV2 Mul Mul",
       not_gelu},
  };
  const char *numbers =
      "floats 0 - 0\nfloats 1 - 1\nfloats 3 - 3\nfloats 6 - 6\nfloats half - 0.5\n"
      "floats root - 1.4142135\nSub x,6 z\n";
  for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
    assert_ops(imported(model_of("11", format_text("%s%s", numbers, forms[i].body)), ""),
               forms[i].ops);
    double expected[11];
    for (int k = 0; k < 11; k++) expected[k] = forms[i].expected(k - 5);
    assert_floats(run_imported("11"), expected, 11);
  }
}

TEST(a_channels_last_block_loses_its_transposes) {
  const char *model = model_of(
      "batch,2,1,2",
      "floats two - 2\nfloats eps - 3\nfloats scale 2 2,4\nfloats shift 2 10,20\nfloats w 2,1 "
      "1,100\n"
      "Transpose x t perm=[0,2,3,1]\nReduceMean t m axes=[-1]\nSub t,m d\nPow d,two p\n"
      "ReduceMean p v axes=[-1]\nAdd v,eps e\nSqrt e s\nDiv d,s n\nMul n,scale a\nAdd a,shift b\n"
      "MatMul b,w c\nRelu c r\nTranspose r y perm=[0,3,1,2]");
  assert_ops(imported(model, ""), "LayerNorm Conv2D Relu");
  assert_values(run_imported("1,2,1,2"), 2209, 2209);
}

TEST(a_signal_stays_an_image_between_its_layers) {
  const char *model =
      model_of("1,1,4", "floats w 1,1,2 -1,2\nConv x,w c\nRelu c r\nMaxPool r y kernel_shape=[2]");
  assert_ops(imported(model, ""), "ExpandDims Conv2D Relu MaxPool Squeeze");
  assert_values(run_imported("1,1,4"), 4, 5);
}

TEST(arithmetic_on_an_open_batch_leaves_no_nodes) {
  const char *graph =
      imported(model_of("unk__7,6",
                        "ints zero - 0\nints one 1 1\nints two 1 2\nints rest 1 -1\nShape x s\n"
                        "Gather s,zero n\nUnsqueeze n,zero ns\nGather s,one c\nDiv c,two half\n"
                        "Concat ns,rest,half sizes axis=0\nReshape x,sizes y"),
               "");
  assert_ops(graph, "Reshape");
  assert_contains(graph, "inputs: [x, [batch, 2, 3]]");
  assert_string_equal(shape_of(run_imported("5,6")), "5,2,3");
}

TEST(a_channel_shuffle_and_its_split_become_one_gather) {
  const char *model =
      model_of("batch,6,1,1",
               "ints apart 5 0,2,3,1,1\nints whole 4 0,-1,1,1\nReshape x,apart a\n"
               "Transpose a t perm=[0,2,1,3,4]\nReshape t,whole s\nSplit s first,y axis=1");
  assert_ops(imported(model, ""), "GatherV2");
  assert_values(run_imported("2,6,1,1"), 5, 3, 6, 11, 9, 12);
}

TEST(a_gather_of_every_element_in_order_is_a_reshape) {
  const char *start =
      "ints 0 - 0\nints 1 - 1\nints 2 - 2\nints all 1 -1\nShape x s\nGather s,0 n\n"
      "Range 0,n,1 r\nMul r,2 m\nUnsqueeze m,1 u\nAdd u,within i\nRelu x z\nReshape z,all flat\n"
      "Gather flat,i y";
  assert_ops(imported(model_of("batch,2", format_text("ints within 1,2 0,1\n%s", start)), ""),
             "Relu");
  const char *swapped = model_of("batch,2", format_text("ints within 1,2 1,0\n%s", start));
  assert_exit(run_shell("$WEFT run %s %s", swapped, counting("2,2")), 1, "--dim batch=N");
  assert_values(output_of_run("y", format_text("%s --dim batch=2 %s", swapped, counting("2,2"))), 2,
                1, 4, 3);
}

TEST(a_concatenation_builds_on_the_one_before) {
  const char *graph = imported(
      model_of("1,1,1,2", "Neg x a\nConcat x,a c axis=1\nRelu c b\nConcat x,a,b y axis=1"), "");
  assert_contains(graph, "inputs: [concat, relu, 1]");
  assert_values(run_imported("1,1,1,2"), 1, 2, -1, -2, 1, 2, 0, 0);
}

TEST(heights_and_widths_may_stay_open) {
  imported(
      model_of(
          "1,1,?,?",
          "MaxPool x p kernel_shape=[1,2] strides=[1,2] ceil_mode=1\nShape p s\n"
          "Resize x,,,s r mode=linear coordinate_transformation_mode=align_corners\nAdd p,r y"),
      "");
  assert_values(run_imported("1,1,1,5"), 3, 7, 10);
  assert_values(run_imported("1,1,2,4"), 3, 8, 11, 16);
}

TEST(nodes_and_weights_are_named_after_their_modules) {
  const char *graph =
      imported(model_of("1,1,1,1",
                        "floats onnx::Conv_7 1,1,1,1 2\nfloats onnx::Conv_8 1 3\n"
                        "Conv x,onnx::Conv_7,onnx::Conv_8 c @/layer1/layer1.0/conv1/Conv\n"
                        "Relu c r @/layer1/layer1.0/relu/Relu\nNeg r y"),
               "--mean 0.5 --resize stretch");
  assert_contains(graph, "{name: layer1.0.conv1, op: Conv2D, inputs: [x, layer1.0.conv1.weight]");
  assert_contains(graph, "layer1.0.conv1.bias: {shape: [1]}");
  assert_contains(graph, "{name: layer1.0.relu, op: Relu");
  assert_contains(graph, "pixels: {mean: [0.5], resize: stretch}");
  assert_values(run_imported("1,1,1,1"), -5);
}

TEST(odd_names_stay_text) {
  static const char *const names[][2] = {{"0", "0"},
                                         {"null", "null"},
                                         {"<<", "<<"},
                                         {"*a", "*a"},
                                         {"x:1", "x:1"},
                                         {"a:%20{b%2C%20\"c\"}%0A-%20#d", "a: {b, \"c\"}\n- #d"},
                                         {"\xe5\x9b\xbe", "\xe5\x9b\xbe"}};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    const char *written = names[i][0], *name = names[i][1];
    imported(
        onnx_file(
            "odd.onnx",
            format_text("in %s %s\nfloats w%s 1 7\nConcat %s,w%s %s! axis=0 @%s\nout %s!\nout %s",
                        written, format_text("s%s", written), written, written, written, written,
                        written, written, written)),
        "");
    weft_tensor x = {name, WEFT_FLOAT32, {1, {1}}, (float[]){5}};
    const char *arguments = format_text("%s --inputs %s", get_temporary_path("graph.yaml"),
                                        write_temporary_tensors("odd.safetensors", &x, 1));
    assert_values(output_of_run(format_text("%s!", name), arguments), 5, 7);
    assert_values(output_of_run(name, arguments), 5);
  }
}

TEST(other_commands_take_a_model_too) {
  const char *model = model_of("batch,2", "floats w 2,2 1,2,3,4\nMatMul x,w y");
  assert_contains(get_checked_output(run_shell("$WEFT plan %s --dim batch=3", model)), "MatMul");
  assert_contains(get_checked_output(run_shell("$WEFT bench %s --seconds 0.01", model)), "median");
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(ops_give_the_values_of_the_standard),
      cmocka_unit_test(spelled_out_activations_become_one_op),
      cmocka_unit_test(a_channels_last_block_loses_its_transposes),
      cmocka_unit_test(a_signal_stays_an_image_between_its_layers),
      cmocka_unit_test(arithmetic_on_an_open_batch_leaves_no_nodes),
      cmocka_unit_test(a_channel_shuffle_and_its_split_become_one_gather),
      cmocka_unit_test(a_gather_of_every_element_in_order_is_a_reshape),
      cmocka_unit_test(a_concatenation_builds_on_the_one_before),
      cmocka_unit_test(heights_and_widths_may_stay_open),
      cmocka_unit_test(nodes_and_weights_are_named_after_their_modules),
      cmocka_unit_test(odd_names_stay_text),
      cmocka_unit_test(other_commands_take_a_model_too),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
