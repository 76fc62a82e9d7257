// What the importer's files share. It takes the ONNX nodes in order, and maps each to values: a
// constant where the result is known already, and otherwise nodes of the graph to be written.
// Sizes may be symbolic, so arithmetic on shapes leaves no nodes behind.
//
// All memory belongs to the importer, and a refusal jumps straight back to import_onnx.
#pragma once

#include <inttypes.h>
#include <math.h>
#include <setjmp.h>
#include <string.h>

#include "tools/import/import.h"
#include "tools/import/onnx.pb-c.h"

typedef struct value value;

// A size that is not known until the graph is planned: that of an axis of some tensor.
typedef struct {
  value *tensor;
  int axis;
  const char *name;  // if the tensor is an input
  bool is_bound;     // a node reads the elements of an input that has it, so its name has a value
} symbol;

// Stands for whatever arithmetic on symbols gives, if it is not a multiple of one.
extern const symbol unknown;

// The factor, times the symbol if there is one. A long double holds every int64 and every float.
typedef struct {
  int64_t factor;
  const symbol *symbol;
} size;
typedef struct {
  long double factor;
  const symbol *symbol;
} number;

#define FIXED(count) ((size){count})
#define UNKNOWN_SIZE ((size){1, &unknown})

typedef struct {
  int rank;
  size dims[WEFT_MAX_RANK];
} shape;

// By their numbers in ONNX. Only constants can have a type that weft lacks.
typedef enum {
  FLOAT = 1,
  UINT8,
  INT8,
  INT32 = 6,
  INT64,
  BOOL = 9,
  FLOAT16,
  DOUBLE,
} element_type;

typedef struct attribute {
  const char *key, *word;  // a list if there is no word
  const int64_t *ints;
  int count;
  struct attribute *next;
} attribute;

struct value {
  element_type type;
  shape shape;
  value *next;  // in the order of making

  // A constant: floats for FLOAT and FLOAT16, doubles for DOUBLE, and otherwise int64.
  const void *data;
  const symbol **symbols;  // by element; nullptr if it has none

  // A node.
  const char *op;
  value **inputs;
  int input_count;
  attribute *attributes;

  // Indices that go up by `step` from one sample to the next, where those of the first are known.
  struct {
    value *first;
    int64_t step;
  } ramp;

  // An initializer that is also an input. If a run can override it, it has no `data`, so nothing is
  // folded from it, and `default_value` is the constant to store.
  bool is_listed_as_input;
  const value *default_value;

  bool is_input;
  bool is_wrapper;      // it only moves the channels last, or drops the height of a 1-D signal
  int affine_steps;     // of a LayerNorm: 1 once it has its scale, 2 with its offset
  value *latest_join;   // the last concatenation that began with this value
  value *const *parts;  // of a concatenation, as the model lists them
  int part_count;

  const char *origin;  // a weight's name in the model, or a node's scope
  const char *name;    // in the graph
  bool is_live;
};

typedef struct {
  const import_request *request;
  import_result *result;
  jmp_buf refusal;
  struct block *blocks;
  size_t allowance;  // bytes that it may still take
  void *tensors, *size_names, *files, *written, *required_constants;  // tables

  const Onnx__Graph *graph;
  int64_t ir_version, opset;
  value *first, *last, **outputs;

  const Onnx__Node *node;  // being mapped
  const char *scope;
  bool *inputs_read, *attributes_read;
} importer;

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))
#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

static inline int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t most(int64_t a, int64_t b) { return a > b ? a : b; }

// ---- context.c ----

[[noreturn]] void refuse(importer *self, const char *format, ...) PRINTF_LIKE(2);
// Zeroed, and never nullptr.
void *take(importer *self, size_t count, size_t bytes);
// The same, and `release` gets to see it before it is freed.
void *take_guarded(importer *self, size_t bytes, void (*release)(void *));
char *formatted(importer *self, const char *format, ...) PRINTF_LIKE(2);
// Where one of the importer's tables keeps the item of this name, which starts as nullptr.
void **slot(importer *self, void **table, const char *name);
void release_all(importer *self);

// ---- values.c ----

static inline bool is_real(element_type type) {
  return type == FLOAT || type == FLOAT16 || type == DOUBLE;
}
static inline bool is_op(const value *x, const char *op) { return x->op && strcmp(x->op, op) == 0; }
static inline bool is_fixed_at(size s, int64_t count) { return !s.symbol && s.factor == count; }
static inline bool is_named(size s) { return s.symbol && s.symbol->is_bound && s.factor == 1; }

const char *type_name(int type);
// Refuses a type that weft's tensors don't have.
void check_type(importer *self, int type);
bool same_size(size a, size b);
bool same_shape(const shape *a, const shape *b);
// The product of the sizes from axis `first` up to but not including `end`.
size span(const shape *of, int first, int end);
// Refuses a symbolic size, and says how to fix it.
int64_t known(importer *self, size s);
void add_axis(importer *self, shape *to, size s);
void check_shape(importer *self, const shape *of);

// Integers are truncated, and their range is not checked.
long double round_to_type(long double amount, element_type type);
value *new_value(importer *self, element_type type, const shape *of);
// Of zeros, until they are set.
value *new_constant(importer *self, element_type type, const shape *of);
static inline int64_t count_of(const value *x) { return span(&x->shape, 0, x->shape.rank).factor; }
number element(const value *constant, int64_t index);
size size_element(const value *constant, int64_t index);
void set_element(importer *self, value *constant, int64_t index, number to);
value *scalar(importer *self, element_type type, long double amount);
value *int_list(importer *self, const int64_t *items, int64_t count);
value *size_list(importer *self, const shape *sizes);
// Whether it is a float constant of one element, and which.
bool is_scalar(const value *x, double *out_amount);
// Whether to work out a result of this shape here, and not leave it to a node.
bool can_fold(value *const *inputs, int count, const shape *result);

// A node, whose type is that of its first input.
value *emit(importer *self, const char *op, const shape *of, value *const *inputs, int count);
#define EMIT(self, op, shape, ...)                \
  emit(self, op, shape, (value *[]){__VA_ARGS__}, \
       sizeof((value *[]){__VA_ARGS__}) / sizeof(value *))
void set_word(importer *self, value *node, const char *key, const char *word);
// The shortest text that reads back as this float.
const char *float_text(importer *self, float amount);
void set_ints(importer *self, value *node, const char *key, const int64_t *items, int count);

// ---- moves.c ----

value *with_shape(importer *self, value *x, const shape *to);
// With axes of size 1 before its own.
value *raised(importer *self, value *x, int rank);
value *transposed(importer *self, value *x, const int64_t *order);
value *axis_moved(importer *self, value *x, int from, int to);
// A 1-D signal as an image of one row, and back.
value *widened(importer *self, value *x);
value *narrowed(importer *self, value *x);
value *gathered(importer *self, value *x, int axis, value *indices);
// A count of -1 takes all the rest.
value *sliced(importer *self, value *x, int axis, int64_t first, int64_t count);
value *joined(importer *self, value *const *parts, int count, int axis);
value *padded_with_zeros(importer *self, value *x, const int64_t *before, const int64_t *after);
shape broadcast_shape(importer *self, const shape *a, const shape *b);
value *broadcast(importer *self, value *x, const shape *to);

// ---- arithmetic.c: ops go by weft's names ----

value *unary(importer *self, const char *op, value *x);
value *binary(importer *self, const char *op, value *a, value *b);
value *with_scalar(importer *self, const char *op, value *x, double amount);
value *cast(importer *self, value *x, element_type to);
// Bit i of `axes` is for axis i.
value *reduced(importer *self, const char *op, value *x, unsigned axes, bool keep_dims);
// Over the last axis, with neither scale nor offset as yet.
value *layer_normalized(importer *self, value *x, float epsilon);
// Does to the result what a wrapper does to its input.
value *rewrapped(importer *self, const value *wrapper, value *result);

// ---- patterns.c: each gives nullptr unless the operands complete a pattern ----

value *fused_arithmetic(importer *self, const char *op, value *a, value *b);
value *channel_shuffle(importer *self, value *x, const shape *to);

// ---- tensors.c ----

value *read_tensor(importer *self, const Onnx__Tensor *tensor);

// ---- inputs.c ----

// Defines the inputs, once the initializers are defined.
void read_inputs(importer *self);

// ---- arguments.c: the node being mapped. One that is never read is an error. ----

typedef struct {
  value *value;
  const Onnx__Tensor *weight;  // until something reads it
} binding;

void define(importer *self, const char *name, binding to);
value *look_up(importer *self, const char *name);
void begin_node(importer *self, const Onnx__Node *node);
void end_node(importer *self);

value *optional_input(importer *self, size_t index);
value *input(importer *self, size_t index);
value *float_input(importer *self, size_t index, int least_rank);
value *constant_input(importer *self, size_t index);
bool wants_output(const importer *self, size_t index);
void give(importer *self, size_t index, value *result);

typedef enum { A_FLOAT = 1, AN_INT, A_WORD, A_TENSOR, FLOATS = 6, INTS } attribute_kind;
const Onnx__Attribute *find_attribute(importer *self, const char *name, attribute_kind kind);
int64_t int_attribute(importer *self, const char *name, int64_t fallback);
float float_attribute(importer *self, const char *name, float fallback);
// nullptr if there is no such attribute.
value *read_float_list(importer *self, const char *name);
// Its index among the words, which end in nullptr. The first is the default.
int word_attribute(importer *self, const char *name, const char *const *words);
#define WORD_ATTRIBUTE(self, name, ...) \
  word_attribute(self, name, (const char *const[]){__VA_ARGS__, nullptr})
// Refuses any other value.
void expect_attribute(importer *self, const char *name, int64_t only);

// Integers from an attribute, or else from the input that took its place in a later opset. nullptr
// if there is neither.
#define NO_INPUT SIZE_MAX
value *int_argument(importer *self, const char *name, size_t index);
value *required_ints(importer *self, const char *name, size_t index);
shape shape_argument(importer *self, const char *name, size_t index);
// Leaves `out` alone, and gives false, if there are none. Each must fit 32 bits.
bool read_ints(importer *self, const char *name, size_t index, int64_t *out, int count);
int axis_among(importer *self, int64_t axis, int rank);
// Gives how many axes there are, all different. A nullptr list means every one.
int read_axes(importer *self, const value *list, int rank, int *out_axes);
// Counts a negative position from the end, and keeps it within the bounds.
int64_t position_among(int64_t position, int64_t count, int64_t lowest, int64_t highest);

// ---- map_*.c ----

typedef struct {
  const char *name;
  value *(*map)(importer *self, const char *variant);  // gives output 0
  const char *variant;
} mapping;

extern const mapping math_mappings[], move_mappings[], norm_mappings[], resize_mappings[],
    shape_mappings[], window_mappings[];

// ---- names.c and write_*.c ----

const char *scope_of(importer *self, const Onnx__Node *node);
// Letters, digits, underscores and dots, with no digit or dot first.
const char *plain_name(importer *self, const char *text);
bool is_plain(const char *text);
// Whether this input is written in place, and not in the weights file.
bool is_literal(const value *node, int index);
// Marks the values that the outputs need, and names them.
void name_values(importer *self);
void write_graph(importer *self);
void write_weights(importer *self);
