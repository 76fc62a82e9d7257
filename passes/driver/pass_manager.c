// Builds a model's pass pipeline from its options, and implements weft_model_load.
#include <string.h>
#include <strings.h>

#include "ops/table.h"
#include "passes/passes.h"
#include "runtime/training/trainer.h"

static const weft_pass *const default_passes[] = {
    &shapes_pass,  &gradients_pass, &update_pass,    &prune_pass,     &fold_pass,  &prune_pass,
    &fuse_pass,    &prune_pass,     &workspace_pass, &recompute_pass, &offer_pass, &layout_pass,
    &convert_pass, &schedule_pass,  &place_pass,     &memory_pass};

const weft_pass *weft_get_default_pass(size_t index) {
  return index < COUNT_OF(default_passes) ? default_passes[index] : nullptr;
}

typedef struct {
  weft_model *model;
  const weft_model_options *options;
  const char **names;  // parsed from options->passes
  int name_count, pass_count;
  bool *is_handled;  // per custom pass: needs no automatic insertion
  weft_stage stage;
} pipeline_builder;

static bool is_stage_independent(const weft_pass *pass) {
  return pass->result_stage == WEFT_STAGE_WRITTEN;
}
static bool is_stage_transition(const weft_pass *pass) {
  return pass->result_stage > pass->required_stage;
}

static bool append_pass(pipeline_builder *self, const weft_pass *pass, bool is_custom) {
  if (self->pass_count == MAX_PASSES) return fail(WEFT_INVALID, "more than %d passes", MAX_PASSES);
  self->model->compiler.is_user_pass[self->pass_count] = is_custom;
  self->model->compiler.passes[self->pass_count++] = pass;
  if (pass->result_stage > self->stage) self->stage = pass->result_stage;
  return true;
}

static bool fail_pass_order(const pipeline_builder *self, const weft_pass *pass) {
  return fail(WEFT_INVALID, "pass '%s' cannot run after '%s': expected stage %s, got %s",
              pass->name, self->model->compiler.passes[self->pass_count - 1]->name,
              weft_get_stage_name(pass->required_stage), weft_get_stage_name(self->stage));
}

// Appends the custom passes that the list does not name, at the end of their stage.
static bool add_unlisted_passes(pipeline_builder *self) {
  weft_stage stage = self->stage;
  for (int transitions = 0; stage && transitions < 2; transitions++) {
    for (size_t i = 0; i < self->options->own_pass_count; i++) {
      const weft_pass *pass = self->options->own_passes[i];
      weft_stage target_stage = pass->required_stage ? pass->required_stage : WEFT_STAGE_EXPANDED;
      if (self->is_handled[i] || target_stage > stage || is_stage_transition(pass) != transitions)
        continue;
      if (self->stage > target_stage && !is_stage_independent(pass))
        return fail_pass_order(self, pass);
      self->is_handled[i] = true;
      if (!append_pass(self, pass, true)) return false;
    }
  }
  return true;
}

// Appends the mandatory passes up to `stage`, so that a list need not name them.
static bool advance_to_stage(pipeline_builder *self, weft_stage stage) {
  for (int i = 0; i < COUNT_OF(default_passes) && self->stage < stage; i++) {
    if (!is_stage_transition(default_passes[i]) || default_passes[i]->required_stage != self->stage)
      continue;
    if (!add_unlisted_passes(self)) return false;
    if (default_passes[i]->required_stage == self->stage &&
        !append_pass(self, default_passes[i], false))
      return false;
  }
  return true;
}

static bool add_pass(pipeline_builder *self, const weft_pass *pass, bool is_custom) {
  if (!advance_to_stage(self,
                        is_stage_independent(pass) ? WEFT_STAGE_SHAPED : pass->required_stage) ||
      (is_stage_transition(pass) && !add_unlisted_passes(self)))
    return false;
  if (self->stage > pass->required_stage && !is_stage_independent(pass))
    return fail_pass_order(self, pass);
  return append_pass(self, pass, is_custom);
}

// Returns an index into default_passes followed by the custom passes, or -1 after an error.
static int find_pass(const pipeline_builder *self, const char *name) {
  suggestion nearest = {.unknown_name = name};
  for (int i = 0; i < COUNT_OF(default_passes) + (int)self->options->own_pass_count; i++) {
    const weft_pass *pass = i < COUNT_OF(default_passes)
                                ? default_passes[i]
                                : self->options->own_passes[i - COUNT_OF(default_passes)];
    if (strcasecmp(pass->name, name) == 0) return i;
    suggestion_add_valid_name(&nearest, pass->name);
  }
  error_set(WEFT_INVALID, "unknown pass '%s'%s", name, nearest.hint);
  return -1;
}

static int count_name_matches(const char *const *names, int name_count, const char *name) {
  int match_count = 0;
  for (int i = 0; i < name_count; i++) match_count += strcasecmp(names[i], name) == 0;
  return match_count;
}

// Returns whether the loaded dump is already past default pass `index`.
static bool is_pass_completed(const pipeline_builder *self, int index) {
  const weft_graph_impl *impl = self->model->source_graph->impl;
  const weft_pass *pass = default_passes[index];
  if (is_stage_independent(pass) ? self->stage > WEFT_STAGE_EXPANDED
                                 : self->stage > pass->required_stage)
    return true;
  int earlier_count = 0;
  for (int i = 0; i < index; i++) earlier_count += default_passes[i] == pass;
  return !is_stage_transition(pass) &&
         earlier_count <
             count_name_matches(impl->completed_passes, impl->completed_pass_count, pass->name);
}

// Appends the default passes except those in self->names, which must all start with '-'.
static bool add_default_passes(pipeline_builder *self) {
  for (int i = 0; i < self->name_count; i++) {
    if (self->names[i][0] != '-')
      return fail(WEFT_INVALID,
                  "a pass list must name either the passes to run or those to omit, not both");
    int index = find_pass(self, ++self->names[i]);
    if (index < 0) return false;
    if (index >= COUNT_OF(default_passes))
      self->is_handled[index - COUNT_OF(default_passes)] = true;
    else if (is_stage_transition(default_passes[index]))
      return fail(WEFT_INVALID, "pass '%s' is mandatory and cannot be omitted", self->names[i]);
  }
  for (int i = 0; i < COUNT_OF(default_passes); i++) {
    const weft_pass *pass = default_passes[i];
    if (is_pass_completed(self, i) || count_name_matches(self->names, self->name_count, pass->name))
      continue;
    if (!(is_stage_transition(pass) ? advance_to_stage(self, pass->result_stage)
                                    : add_pass(self, pass, false)))
      return false;
  }
  return true;
}

static bool add_listed_passes(pipeline_builder *self) {
  const weft_model_options *options = self->options;
  for (size_t i = 0; i < options->own_pass_count; i++)
    self->is_handled[i] =
        count_name_matches(self->names, self->name_count, options->own_passes[i]->name);
  for (int i = 0; i < self->name_count; i++) {
    if (count_name_matches((const char *[]){"none", resume_pass.name}, 2, self->names[i])) continue;
    int index = find_pass(self, self->names[i]), custom_index = index - COUNT_OF(default_passes);
    if (index < 0 ||
        !add_pass(self,
                  custom_index < 0 ? default_passes[index] : options->own_passes[custom_index],
                  custom_index >= 0))
      return false;
  }
  return true;
}

static bool check_custom_passes(const pipeline_builder *self) {
  for (size_t i = 0; i < self->options->own_pass_count; i++) {
    const weft_pass *pass = self->options->own_passes[i];
    if (!pass->name || !pass->name[0] || pass->name[0] == '-' || strpbrk(pass->name, ", /") ||
        !pass->run || (unsigned)pass->required_stage > WEFT_STAGE_PLACED ||
        (unsigned)pass->result_stage > WEFT_STAGE_PLACED ||
        (!is_stage_independent(pass) &&
         (pass->result_stage < pass->required_stage || !pass->required_stage)))
      return fail(WEFT_INVALID,
                  "invalid custom pass: expected a name without commas, spaces, slashes or a "
                  "leading '-', a run function, and valid stages in order");
    if (find_pass(self, pass->name) != COUNT_OF(default_passes) + (int)i)
      return fail(WEFT_INVALID, "duplicate pass name '%s'", pass->name);
  }
  return true;
}

static bool build_pipeline(void *context) {
  pipeline_builder *self = context;
  arena *memory = &self->model->memory;
  const char *list = self->options->passes ? self->options->passes : "";
  for (size_t length; *(list += strspn(list, ", ")); list += length) {
    length = strcspn(list, ", ");
    const char *name = arena_format(memory, "%.*s", (int)length, list);
    ARENA_PUSH(memory, self->names, self->name_count, name);
  }
  self->is_handled = arena_allocate(memory, self->options->own_pass_count, sizeof(bool));
  self->stage = self->model->source_graph->impl->dump.stage;
  bool is_listed = self->name_count ? self->names[0][0] != '-' : self->options->passes != nullptr;
  return check_custom_passes(self) && (!self->stage || append_pass(self, &resume_pass, false)) &&
         (is_listed ? add_listed_passes(self) : add_default_passes(self)) &&
         advance_to_stage(self, WEFT_STAGE_PLACED) && add_unlisted_passes(self);
}

static bool check_kernel_name(const char *name) {
  suggestion nearest = {.unknown_name = name};
  for (const char *const *family = kernel_families; *family; family++) {
    size_t length = strlen(*family);
    if (strncasecmp(name, *family, length) == 0 && (!name[length] || name[length] == ':'))
      return true;
    suggestion_add_valid_name(&nearest, *family);
  }
  return fail(WEFT_INVALID, "unknown kernel '%s'%s", name, nearest.hint);
}

weft_status weft_model_load(weft_runtime *runtime, const char *path,
                            const weft_model_options *options, weft_model **out_model) {
  *out_model = nullptr;
  static const weft_model_options default_options = {};
  pipeline_builder builder = {.options = options ? options : &default_options};
  if (!path && !builder.options->graph_bytes.data)
    return get_status(fail(
        WEFT_INVALID, "weft_model_load: expected path or options->graph_bytes, but both are NULL"));
  const char *preferred = builder.options->prefer_kernel;
  bool ok = (!preferred || check_kernel_name(preferred)) &&
            model_create(runtime, path ? path : "graph", builder.options, op_families,
                         &training_hooks, &builder.model) &&
            call_protected(build_pipeline, &builder);
  if (ok)
    *out_model = builder.model;
  else
    weft_model_destroy(builder.model);
  return get_status(ok);
}
