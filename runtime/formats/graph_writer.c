// Writes a graph, at any stage, as a graph file with a `plan` section.
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/formats/graph_reader.h"
#include "runtime/formats/yaml_emitter.h"
#include "runtime/ir/pins.h"

const char *graph_describe_target(weft_graph *graph) {
  const weft_machine *machine = graph->machine;
  return weft_format(graph,
                     "weft %s; %s; %d thread%s; caches %" PRId64 "K %" PRId64 "K %" PRId64 "K",
                     weft_version(), get_isa_name(machine->isa), machine->threads,
                     machine->threads == 1 ? "" : "s", machine->l1_bytes >> 10,
                     machine->l2_bytes >> 10, machine->l3_bytes >> 10);
}

// If realpath fails, uses the working directory: a missing file may exist when the dump is loaded.
static const char *get_absolute_path(weft_graph *graph, const char *path) {
  char *real_path = realpath(path, nullptr);
  const char *relative_path = real_path ? nullptr : path;
  if (!real_path && (path[0] == '/' || !(real_path = realpath(".", nullptr)))) return path;
  arena_defer(graph_get_arena(graph), free, real_path);
  return relative_path ? weft_format(graph, "%s/%s", real_path, relative_path) : real_path;
}

static const char *get_weights_path(weft_graph *graph, const char *directory) {
  const char *path = get_absolute_path(graph, graph->impl->weights_path);
  if (!directory) return path;
  directory = get_absolute_path(graph, directory);
  size_t length = strlen(directory);
  bool is_within = strncmp(path, directory, length) == 0 && path[length] == '/';
  return is_within ? path + length + 1 : path;
}

// A node named "split:1" would shadow output 1 of "split", so the index gets leading zeros until
// the reference is unambiguous.
void emit_reference(emitter *out, const char *key, const weft_value *value) {
  weft_graph *graph = value->node->graph;
  const char *name = weft_get_value_name(value);
  for (int digits = 2; value->index && name_map_find(&graph->impl->names, name); digits++)
    name = weft_format(graph, "%s:%0*d", value->node->name, digits, value->index);
  emit_string(out, key, name);
}

static void write_names(emitter *out, const char *key, const char *const *names) {
  emit_list_begin(out, key, EMIT_FLOW);
  for (; *names; names++) emit_string(out, nullptr, *names);
  emit_list_end(out);
}

// ---- Inputs and weights ----

static void write_value(emitter *out, const weft_value *value, const char *data) {
  int64_t count = weft_shape_count(&value->shape);
  size_t size = weft_dtype_size(value->dtype);
  bool is_uniform = count > 0 && memcmp(data, data + size, (count - 1) * size) == 0;
  emit_list_begin(out, "value", EMIT_FLOW);
  for (int64_t i = 0; i < (is_uniform ? 1 : count); i++) {
    if (dtype_has_class(value->dtype, EXACT_CLASSES))
      emit_int(out, nullptr, load_integer(data, value->dtype, i));
    else
      emit_float(out, nullptr, ((const float *)data)[i], true);
  }
  emit_list_end(out);
}

static void write_per_channel(emitter *out, const char *key, const float *values, int count) {
  if (!count) return;
  emit_list_begin(out, key, EMIT_FLOW);
  for (int i = 0; i < count; i++) emit_float(out, nullptr, values[i], true);
  emit_list_end(out);
}

static void write_pixels(emitter *out, const weft_pixels *pixels) {
  if (!pixels->mean_count && !pixels->std_count && !pixels->resize) return;
  emit_map_begin(out, "pixels", EMIT_FLOW);
  write_per_channel(out, "mean", pixels->mean, pixels->mean_count);
  write_per_channel(out, "std", pixels->std, pixels->std_count);
  if (pixels->resize > 0) emit_int(out, "resize", pixels->resize);
  if (pixels->resize < 0) emit_string(out, "resize", resize_names[-1 - pixels->resize]);
  emit_map_end(out);
}

static void write_source(emitter *out, const weft_node *node) {
  const weft_source *source = node->source;
  const weft_value *value = node->outputs[0];
  bool has_inline_value = source->numbers || source->is_literal;
  emit_map_begin(out, node->name, EMIT_FLOW);
  emit_list_begin(out, "shape", EMIT_FLOW);
  for (int axis = 0; axis < value->shape.rank; axis++) {
    if (node->kind == WEFT_INPUT && source->dim_names[axis])
      emit_string(out, nullptr, source->dim_names[axis]);
    else
      emit_int(out, nullptr, value->shape.dims[axis]);
  }
  emit_list_end(out);
  if (has_inline_value || value->dtype != WEFT_FLOAT32)
    emit_string(out, "dtype", weft_dtype_name(value->dtype));
  if (has_inline_value)
    write_value(out, value, value->constant_data ? value->constant_data : source->initial_data);
  if (source->init) emit_string(out, "init", init_names[source->init - 1]);
  // The fans come from a convolution or matmul, which may no longer consume the weight directly.
  if (source->fan_in && !has_inline_value && (source->init || !node->graph->impl->weights))
    emit_ints(out, "fans", (int64_t[]){source->fan_in, source->fan_out}, 2);
  // The plan relies on the value being constant.
  if (source->override) emit_string(out, "overridable", "false");
  emit_flag(out, "state", source->is_state);
  write_pixels(out, &source->pixels);
  emit_map_end(out);
}

static void write_sources(emitter *out, const weft_graph *graph, const char *key,
                          weft_node_kind kind) {
  emit_map_begin(out, key, EMIT_BLOCK);
  for (int i = 0; i < graph->node_count; i++)
    if (graph->nodes[i]->kind == kind) write_source(out, graph->nodes[i]);
  emit_map_end(out);
}

// ---- Nodes ----

static void write_attr(emitter *out, const weft_attr_spec *spec, const weft_attr *attr) {
  bool is_float = spec->kind == WEFT_ATTR_FLOAT;
  if (attr->count || (spec->required && spec->kind == WEFT_ATTR_INTS)) {
    emit_ints(out, spec->name, attr->ints, attr->count);
  } else if (!spec->required &&
             (is_float ? attr->real : (double)attr->value) == spec->default_value) {
    return;
  } else if (is_float) {
    emit_float(out, spec->name, attr->real, false);
  } else if (spec->kind == WEFT_ATTR_INT) {
    emit_int(out, spec->name, attr->value);
  } else if (spec->kind == WEFT_ATTR_BOOL && attr->value) {
    emit_flag(out, spec->name, true);
  } else {
    emit_string(out, spec->name, spec->enum_names ? spec->enum_names[attr->value] : "false");
  }
}

static void write_pins(emitter *out, weft_pins pins) {
  if (pins.kernel) emit_string(out, "kernel", pins.kernel);
  if (pins.layouts && pins.layouts[0] && !pins.layouts[1])
    emit_string(out, "layout", pins.layouts[0]);
  else if (pins.layouts)
    write_names(out, "layout", pins.layouts);
  if (pins.reads) write_names(out, "reads", pins.reads);
}

// Returns pins that select node->choice. Omits the input layouts if the other pins imply them,
// which makes a dump easier to edit.
static weft_pins get_minimal_pins(const weft_node *node) {
  weft_pins full_pins = get_candidate_pins(node, node->choice),
            minimal_pins = {full_pins.kernel, full_pins.layouts};
  for (int k = 0; k < node->candidate_count; k++)
    if (!score_pin_mismatch(node, &minimal_pins, node->candidates[k]) &&
        score_pin_mismatch(node, &full_pins, node->candidates[k]))
      return full_pins;
  return minimal_pins;
}

static void write_time(emitter *out, const char *key, double cycles) {
  emit_float(out, key, round(weft_microseconds(cycles) * 1e3) / 1e3, false);
}

static bool should_list_candidates(const weft_node *node) {
  return node->candidate_count && node->graph->stage <= WEFT_STAGE_CHOSEN && !node->is_constant;
}

// The reader ignores `info`; planning recomputes its fields.
static void write_info(emitter *out, const weft_node *node) {
  const weft_value *value = node->outputs[0];
  emit_map_begin(out, "info", EMIT_BLOCK);
  emit_ints(out, "shape", value->shape.dims, value->shape.rank);
  emit_flag(out, "at_load", node->is_constant);
  if (node->step >= 0) emit_int(out, "step", node->step);
  if (node->graph->stage == WEFT_STAGE_PLACED && value->alias_base)
    emit_reference(out, "within", value->alias_base);
  if (node->graph->stage == WEFT_STAGE_PLACED && weft_is_in_arena(value))
    emit_int(out, "offset", (int64_t)value->offset);
  if (should_list_candidates(node)) {
    write_time(out, "conversion_us", weft_estimate_conversion_cycles(value));
    emit_list_begin(out, "candidates", EMIT_BLOCK);
    for (int k = 0; k < node->candidate_count; k++) {
      const weft_candidate *candidate = node->candidates[k];
      if (candidate->is_excluded || isinf(candidate->cycles)) continue;
      emit_map_begin(out, nullptr, EMIT_FLOW);
      write_pins(out, get_candidate_pins(node, candidate));
      write_time(out, "us", candidate->cycles);
      emit_map_end(out);
    }
    emit_list_end(out);
  }
  emit_map_end(out);
}

static void write_node(emitter *out, const weft_node *node) {
  emit_map_begin(out, nullptr, should_list_candidates(node) ? EMIT_BLOCK : EMIT_FLOW);
  emit_string(out, "name", node->name);
  emit_string(out, "op", node->op->name);
  emit_list_begin(out, "inputs", EMIT_FLOW);
  for (int i = 0; i < node->input_count; i++) emit_reference(out, nullptr, node->inputs[i]);
  emit_list_end(out);
  if (node_is_fused(node)) write_names(out, "fused", node_get_post_ops(node));
  write_pins(out, node->choice ? get_minimal_pins(node) : node->pins);
  emit_flag(out, "workspace", node->workspace);
  for (int i = 0; i < op_count_attrs(node->op); i++)
    write_attr(out, &node->op->attrs[i], &node->attrs[i]);
  emit_flag(out, "may_stream", node->outputs[0]->may_stream);
  emit_flag(out, "backward", node->is_backward);
  write_info(out, node);
  emit_map_end(out);
}

// ---- Sections ----

static void write_retained_values(emitter *out, const weft_graph *graph) {
  emit_list_begin(out, "keeps", EMIT_FLOW);
  for (int i = 0; i < graph->output_count; i++) {
    const weft_output *output = &graph->outputs[i];
    if (output->name) continue;
    if (output->variable) emit_map_begin(out, nullptr, EMIT_FLOW);
    emit_reference(out,
                   !output->variable     ? nullptr
                   : output->is_gradient ? "gradient"
                                         : "next",
                   output->value);
    if (!output->variable) continue;
    emit_reference(out, "of", output->variable);
    emit_map_end(out);
  }
  emit_list_end(out);
}

static void write_plan_section(emitter *out, weft_graph *graph) {
  const weft_graph_impl *impl = graph->impl;
  bool has_foreign_pins = impl->dump.has_other_target && graph->stage < WEFT_STAGE_CHOSEN;
  emit_map_begin(out, "plan", EMIT_BLOCK);
  emit_string(out, "stage", weft_get_stage_name(graph->stage));
  emit_string(out, "mode", mode_names[graph->mode]);
  emit_map_begin(out, "sizes", EMIT_FLOW);
  for (int i = 0; i < impl->size_count; i++)
    emit_int(out, impl->sizes[i].name, impl->sizes[i].size);
  emit_map_end(out);
  emit_string(
      out, "made_for",
      has_foreign_pins && impl->dump.made_for ? impl->dump.made_for : graph_describe_target(graph));
  emit_list_begin(out, "done", EMIT_FLOW);
  for (int i = 0; i < impl->completed_pass_count; i++)
    emit_string(out, nullptr, impl->completed_passes[i]);
  emit_list_end(out);
  if (!graph->outputs[graph->output_count - 1].name) write_retained_values(out, graph);
  emit_map_end(out);
}

const char *weft_dump(weft_graph *graph, const char *directory) {
  emitter *out = emit_begin(graph_get_arena(graph));
  emit_map_begin(out, nullptr, EMIT_BLOCK);
  emit_int(out, "weft", FORMAT_VERSION);
  if (graph->name) emit_string(out, "name", graph->name);
  if (graph->impl->weights_path) emit_string(out, "weights", get_weights_path(graph, directory));
  write_plan_section(out, graph);
  write_sources(out, graph, "inputs", WEFT_INPUT);
  write_sources(out, graph, "constants", WEFT_CONSTANT);
  write_sources(out, graph, "variables", WEFT_VARIABLE);
  emit_list_begin(out, "nodes", EMIT_BLOCK);
  for (int i = 0; i < graph->node_count; i++)
    if (graph->nodes[i]->op) write_node(out, graph->nodes[i]);
  emit_list_end(out);
  emit_map_begin(out, "outputs", EMIT_FLOW);
  for (int i = 0; i < graph->output_count && graph->outputs[i].name; i++)
    emit_reference(out, graph->outputs[i].name, graph->outputs[i].value);
  emit_map_end(out);
  graph->impl->train_section->write(out, graph);
  emit_map_end(out);
  return emit_end(out);
}
