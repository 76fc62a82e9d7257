// Reads the fields of nodes and declarations: enums, numbers, shapes and inline values.
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "runtime/formats/graph_reader.h"

const char *const boolean_names[] = {"false", "true", nullptr};
const char *const init_names[] = {"zeros", "ones", "he_normal", "glorot_uniform", nullptr};
const char *const resize_names[] = {"crop", "stretch", nullptr};

bool fail_at(error_context context, const yaml *item, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *cause = arena_vformat(graph_get_arena(context.graph), format, arguments);
  va_end(arguments);
  if (!context.node) return fail(WEFT_INVALID, "%s:%d: %s", context.graph->path, item->line, cause);
  weft_node located_node = *context.node;
  located_node.line = item->line;
  return weft_node_fail(&located_node, "%s", cause);
}

const char *describe_item(error_context context, const yaml *item) {
  if (item->kind != YAML_SCALAR) return item->kind == YAML_LIST ? "a list" : "a mapping";
  return item->text[0] ? weft_format(context.graph, "'%.100s'", item->text) : "an empty value";
}

static bool check_key(error_context context, const yaml *key, const char *const *allowed_keys) {
  const weft_op *op = context.node ? context.node->op : nullptr;
  if (op && weft_attr_of(context.node, key->text)) return true;
  if (!context.node && strncmp(key->text, "x-", 2) == 0) return true;
  for (int i = 0; allowed_keys[i]; i++)
    if (strcmp(allowed_keys[i], key->text) == 0) return true;

  suggestion nearest = {.unknown_name = key->text};
  const char *name_list = "";
  for (int i = 0, attr_count = op ? op_count_attrs(op) : 0;
       i < attr_count || allowed_keys[i - attr_count]; i++) {
    const char *valid_key = i < attr_count ? op->attrs[i].name : allowed_keys[i - attr_count];
    suggestion_add_valid_name(&nearest, valid_key);
    name_list =
        weft_format(context.graph, "%s%s%s", name_list, i ? ", " : "; valid keys are  ", valid_key);
  }
  const char *hint = nearest.hint[0] ? nearest.hint : name_list;
  if (strchr(key->text, ':')) hint = "; put a space after the colon";
  if (yaml_parse_number(key, &(inline_number){}))
    hint = "; write decimals with a point, not a comma";
  return fail_at(context, key, "unknown key '%s'%s", key->text, hint);
}

bool check_keys(error_context context, const yaml *map, const char *const *allowed_keys) {
  for (int i = 0; i < map->count; i++)
    if (!check_key(context, map->keys[i], allowed_keys)) return false;
  return true;
}

bool read_enum(error_context context, const yaml *item, const char *key, const char *const *names,
               int64_t *out_index) {
  for (*out_index = 0; names[*out_index]; ++*out_index)
    if (item->kind == YAML_SCALAR && strcasecmp(names[*out_index], item->text) == 0) return true;
  const char *name_list = names[0];
  for (int i = 1; names[i]; i++)
    name_list =
        weft_format(context.graph, "%s%s %s", name_list, names[i + 1] ? "," : " or", names[i]);
  return fail_at(context, item, "%s must be %s, not %s", key, name_list,
                 describe_item(context, item));
}

// Limits the magnitude to 2^31, so that the product of two attributes fits in int64_t.
static bool read_int(error_context context, const yaml *item, const char *key, int64_t *out_value) {
  inline_number number;
  if (!yaml_parse_number(item, &number) || !number.is_integer)
    return fail_at(context, item, "%s must be an integer, not %s", key,
                   describe_item(context, item));
  *out_value = number.integer;
  return fabs(number.real) < 0x1p31 ||
         fail_at(context, item, "%s = %s is out of range (-2^31, 2^31)", key, item->text);
}

static bool read_ints(error_context context, const yaml *item, const char *key, weft_attr *attr) {
  bool is_list = item->kind == YAML_LIST;
  attr->count = is_list ? item->count : 1;
  if (attr->count > WEFT_MAX_INTS)
    return fail_at(context, item, "%s: expected at most %d integers, got %d", key, WEFT_MAX_INTS,
                   attr->count);
  for (int i = 0; i < attr->count; i++)
    if (!read_int(context, is_list ? item->items[i] : item, key, &attr->ints[i])) return false;
  return true;
}

static bool read_attr(error_context context, const yaml *item, const weft_attr_spec *spec,
                      weft_attr *attr) {
  inline_number number;
  bool is_number = yaml_parse_number(item, &number);
  switch (spec->kind) {
    case WEFT_ATTR_INT: return read_int(context, item, spec->name, &attr->value);
    case WEFT_ATTR_INTS: return read_ints(context, item, spec->name, attr);
    case WEFT_ATTR_BOOL: return read_enum(context, item, spec->name, boolean_names, &attr->value);
    case WEFT_ATTR_ENUM:
      return read_enum(context, item, spec->name, spec->enum_names, &attr->value);
    case WEFT_ATTR_ENUM_OR_INTS:
      if (is_number || item->count) return read_ints(context, item, spec->name, attr);
      return read_enum(context, item, spec->name, spec->enum_names, &attr->value);
    case WEFT_ATTR_FLOAT: break;
  }
  if (!is_number || !isfinite((float)number.real))
    return fail_at(context, item, "%s must be a finite float32, not %s", spec->name,
                   describe_item(context, item));
  attr->real = number.real;
  return true;
}

bool read_attrs(weft_node *node, const yaml *map) {
  error_context context = {node->graph, node};
  for (int i = 0; i < op_count_attrs(node->op); i++) {
    const weft_attr_spec *spec = &node->op->attrs[i];
    const yaml *item = yaml_get(map, spec->name);
    if (item && !read_attr(context, item, spec, &node->attrs[i])) return false;
    if (!item && spec->required)
      return fail_at(context, map, "%s requires attribute '%s'", node->op->name, spec->name);
  }
  return true;
}

static bool read_number_or_dim(error_context context, const yaml *item, inline_number *out_number) {
  if (yaml_parse_number(item, out_number)) return true;
  bool is_name = item->kind == YAML_SCALAR && !yaml_is_null(item) &&
                 !strchr("0123456789+-.", item->text[0]) && !strpbrk(item->text, " ,");
  *out_number = (inline_number){.is_integer = true, .dim_name = item->text};
  return is_name || fail_at(context, item, "expected a number or a symbolic dimension, got %s",
                            describe_item(context, item));
}

static bool read_elements(error_context context, const yaml *item, const weft_shape *shape,
                          int axis, inline_number **next) {
  if (axis == shape->rank) return read_number_or_dim(context, item, (*next)++);
  if (item->kind != YAML_LIST || item->count != shape->dims[axis])
    return fail_at(context, item,
                   "value: expected every list on axis %d to have the same length, %lld", axis,
                   (long long)shape->dims[axis]);
  for (int i = 0; i < item->count; i++)
    if (!read_elements(context, item->items[i], shape, axis + 1, next)) return false;
  return true;
}

// In a bool value, `true` and `false` are numbers and not symbolic dimensions.
static void resolve_boolean_names(inline_number *numbers, int64_t count) {
  for (int64_t i = 0; i < count; i++)
    for (int k = 0; numbers[i].dim_name && boolean_names[k]; k++)
      if (strcasecmp(numbers[i].dim_name, boolean_names[k]) == 0)
        numbers[i] = (inline_number){k, k, true};
}

bool read_value(error_context context, const yaml *item, weft_node *source) {
  weft_shape shape = {};
  for (const yaml *row = item; row->kind == YAML_LIST; row = row->items[0]) {
    if (shape.rank == WEFT_MAX_RANK)
      return fail_at(context, item, "value: the rank exceeds the limit of %d axes", WEFT_MAX_RANK);
    shape.dims[shape.rank++] = row->count;
    if (!row->count) break;
  }
  inline_number *numbers = weft_allocate(context.graph, item->expanded_size, sizeof *numbers);
  inline_number *next = numbers;
  source->source->numbers = numbers;
  if (!read_elements(context, item, &shape, 0, &next)) return false;
  source->source->number_count = weft_shape_count(&shape);
  if (source->outputs[0]->dtype == WEFT_BOOL) resolve_boolean_names(numbers, next - numbers);
  if (!source->source->has_shape) source->outputs[0]->shape = shape;
  return true;
}

static bool read_shape(error_context context, const yaml *list, weft_node *node) {
  if (list->kind != YAML_LIST || list->count > WEFT_MAX_RANK)
    return fail_at(context, list, "shape must be a list of at most %d dimensions", WEFT_MAX_RANK);
  weft_shape *shape = &node->outputs[0]->shape;
  shape->rank = list->count;
  for (int axis = 0; axis < list->count; axis++) {
    const yaml *item = list->items[axis];
    inline_number size;
    if (!read_number_or_dim(context, item, &size) || !size.is_integer || size.integer < 0) {
      return fail_at(context, item,
                     "shape[%d] must be a non-negative integer or a name such as batch, not %s",
                     axis, describe_item(context, item));
    }
    shape->dims[axis] = size.integer;
    node->source->dim_names[axis] = size.dim_name;
  }
  return node->source->has_shape = true;
}

static bool read_per_channel(error_context context, const yaml *map, const char *key, float *values,
                             int *out_count) {
  const yaml *item = yaml_get(map, key);
  if (!item) return true;
  bool is_list = item->kind == YAML_LIST;
  *out_count = is_list ? item->count : 1;
  if (*out_count != 1 && *out_count != 3)
    return fail_at(context, item, "%s: expected 1 or 3 numbers, got %d", key, *out_count);
  for (int i = 0; i < *out_count; i++) {
    weft_attr number = {};
    if (!read_attr(context, is_list ? item->items[i] : item,
                   &(weft_attr_spec){key, WEFT_ATTR_FLOAT}, &number))
      return false;
    values[i] = (float)number.real;
  }
  return true;
}

static bool read_pixels(error_context context, const yaml *map, weft_pixels *pixels) {
  static const char *const keys[] = {"mean", "std", "resize", nullptr};
  if (map->kind != YAML_MAP)
    return fail_at(context, map, "pixels must be a mapping, not %s", describe_item(context, map));
  if (!check_keys(context, map, keys) ||
      !read_per_channel(context, map, "mean", pixels->mean, &pixels->mean_count) ||
      !read_per_channel(context, map, "std", pixels->std, &pixels->std_count))
    return false;
  for (int i = 0; i < pixels->std_count; i++)
    if (!(pixels->std[i] > 0))
      return fail_at(context, map, "std[%d] must be positive, not %g", i, pixels->std[i]);
  const yaml *item = yaml_get(map, "resize");
  weft_attr resize = {};
  weft_attr_spec spec = {"resize", WEFT_ATTR_ENUM_OR_INTS, .enum_names = resize_names};
  if (!item) return true;
  if (!read_attr(context, item, &spec, &resize)) return false;
  pixels->resize = (int)(resize.count ? resize.ints[0] : -1 - resize.value);
  return !resize.count || (resize.count == 1 && resize.ints[0] > 0 && resize.ints[0] <= 65536) ||
         fail_at(context, item, "resize must be crop, stretch or a length from 1 to 65536");
}

static bool read_override_policy(error_context context, const yaml *map, weft_node *node) {
  weft_source *source = node->source;
  const yaml *item = yaml_get(map, "overridable");
  bool is_allowed;
  if (!item) return true;
  if (!read_flag(context, map, "overridable", &is_allowed)) return false;
  if (node->kind != WEFT_CONSTANT)
    return fail_at(context, item, "only a constant can be overridable");
  source->override = is_allowed ? OVERRIDE_ALLOWED : OVERRIDE_REJECTED;
  if (!is_allowed) return true;
  if (context.graph->impl->dump.stage)
    return fail_at(context, item, "a constant of a stored plan can't be overridable");
  source->has_dtype = true;
  bool has_fixed_shape = source->has_shape;
  for (int axis = 0; axis < WEFT_MAX_RANK; axis++) has_fixed_shape &= !source->dim_names[axis];
  return has_fixed_shape ||
         fail_at(context, item,
                 "an overridable constant requires a shape without symbolic dimensions");
}

bool read_declaration(weft_node *node, const yaml *map) {
  static const char *const input_keys[] = {"shape", "dtype", "pixels", nullptr};
  static const char *const weight_keys[] = {"shape", "dtype",       "value",
                                            "init",  "overridable", nullptr};
  static const char *const dump_keys[] = {"shape", "dtype", "value",       "init",
                                          "fans",  "state", "overridable", nullptr};
  const char *const *keys = node->graph->impl->dump.stage ? dump_keys : weight_keys;
  error_context context = {node->graph, node};
  if (map->kind != YAML_MAP)
    return fail_at(context, map, "expected {shape: [...]}, got %s", describe_item(context, map));
  if (!check_keys(context, map, node->kind == WEFT_INPUT ? input_keys : keys)) return false;

  const yaml *shape = yaml_get(map, "shape"), *dtype = yaml_get(map, "dtype");
  const yaml *value = yaml_get(map, "value"), *init = yaml_get(map, "init");
  const yaml *pixels = yaml_get(map, "pixels");
  int64_t dtype_index = WEFT_FLOAT32, init_index = -1;
  if (!shape && node->kind == WEFT_INPUT)
    return fail_at(context, map, "missing required key 'shape'");
  if (value && init) return fail_at(context, map, "'value' and 'init' are mutually exclusive");
  if (dtype && !read_enum(context, dtype, "dtype", dtype_names, &dtype_index)) return false;
  node->outputs[0]->dtype = (weft_dtype)dtype_index;
  if ((shape && !read_shape(context, shape, node)) ||
      (value && !read_value(context, value, node)) ||
      (pixels && !read_pixels(context, pixels, &node->source->pixels)) ||
      (init && !read_enum(context, init, "init", init_names, &init_index)))
    return false;
  node->source->has_dtype = dtype || (value && node->kind == WEFT_VARIABLE);
  node->source->init = (init_kind)(init_index + 1);
  return read_override_policy(context, map, node) && read_initializer_fields(node, map);
}
