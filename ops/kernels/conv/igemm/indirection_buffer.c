// Decomposes a convolution into phases, and fills the indirection buffer of one block.
#include "ops/kernels/conv/igemm/indirection_buffer.h"

// The minimum prefetch distance within a single row, enough to hide the memory latency.
enum { PREFETCH_PIXELS = 12, PREFETCH_FLOATS = 1024 };

// Border segments are used if at least one tap in MAX_TAPS_PER_PADDED_TAP is padding, and a row
// saves at least MIN_SKIPPED_FMAS vector FMAs per tap.
enum { MAX_TAPS_PER_PADDED_TAP = 24, MIN_SKIPPED_FMAS = 300 };

static int64_t count_axis_phases(const conv_problem *problem, int a) {
  const window_axis *axis = &problem->window.axis[a];
  return problem->transposed ? min64(axis->stride, axis->in) : 1;
}

int64_t count_phases(const conv_problem *problem) {
  return count_axis_phases(problem, 0) * count_axis_phases(problem, 1) *
         count_axis_phases(problem, 2);
}

// Restricts transposed axis `a` to the outputs whose index mod stride is `remainder`, and to the
// taps that contribute to those outputs.
static void transpose_axis(conv_phase *phase, int a, int64_t remainder) {
  window_axis axis = phase->window.axis[a];
  int64_t padded_index = remainder + axis.pad_before, first = 0, step = 1;
  while (first < axis.size && (padded_index - first * axis.dilation) % axis.stride) first++;
  while (step < axis.size && step * axis.dilation % axis.stride) step++;
  phase->taps[a] = (axis_slice){first, step, axis.size};
  phase->outputs[a] = (axis_slice){remainder, axis.stride, axis.in};
  phase->window.axis[a] =
      (window_axis){.in = axis.out,
                    .out = divide_round_up(axis.in - remainder, axis.stride),
                    .size = divide_round_up(axis.size - first, step),
                    .stride = 1,
                    .dilation = -step * axis.dilation / axis.stride,
                    .pad_before = (first * axis.dilation - padded_index) / axis.stride};
}

static void choose_column_segments(conv_phase *phase, int64_t columns) {
  const window_axis *width = &phase->window.axis[2];
  range interior = get_interior_outputs(width);
  int64_t padded = interior.begin + width->out - interior.end;
  if (!phase->packs_input && width->size > 1 &&
      padded * MAX_TAPS_PER_PADDED_TAP >= width->out * width->size &&
      padded * phase->run_length * columns >= (int64_t)MIN_SKIPPED_FMAS * LANES * width->size) {
    phase->segment_ends[phase->segment_count++] = min64(interior.begin, interior.end);
    phase->segment_ends[phase->segment_count++] = max64(interior.begin, interior.end);
  }
  phase->segment_ends[phase->segment_count++] = width->out;
}

conv_phase get_conv_phase(const conv_problem *problem, int64_t input_pixel_stride, int64_t index) {
  conv_phase phase = {problem->window};
  window_axis *width = &phase.window.axis[2];
  int64_t images = problem->batch;
  if (is_pointwise_conv(problem)) {  // one long row has the least overhead
    int64_t merged_images = problem->planar_input ? 1 : images;
    phase.window = (window){{UNIT_WINDOW_AXIS, UNIT_WINDOW_AXIS, UNIT_WINDOW_AXIS}};
    width->in = width->out = merged_images * count_window_inputs(&problem->window);
    images /= merged_images;
  }
  for (int a = WINDOW_AXES - 1; a >= 0; a--) {
    phase.taps[a] = (axis_slice){0, 1, phase.window.axis[a].size};
    phase.outputs[a] = (axis_slice){0, 1, phase.window.axis[a].out};
    if (!problem->transposed) continue;
    transpose_axis(&phase, a, index % count_axis_phases(problem, a));
    index /= count_axis_phases(problem, a);
  }
  int64_t group_inputs = problem->in_channels / problem->groups;
  // These bounds limit the packed input to kc floats per pixel.
  bool is_compact = width->dilation == 1 && width->stride <= width->size &&
                    width->stride * (problem->planar_input ? 1 : group_inputs) <= KC_ALIGNMENT;
  bool has_few_channels = group_inputs == input_pixel_stride &&
                          group_inputs < MIN_UNPACKED_CHANNELS &&
                          count_window_taps(&phase.window) > 1;
  phase.packs_input =
      !problem->transposed && is_compact && (problem->planar_input || has_few_channels);
  phase.pixels = images * count_window_outputs(&phase.window);
  phase.taps_per_run = phase.packs_input ? width->size : 1;
  phase.run_count = count_window_taps(&phase.window) / phase.taps_per_run *
                    (problem->planar_input ? group_inputs : 1);
  phase.run_length = phase.taps_per_run * (problem->planar_input ? 1 : group_inputs);
  choose_column_segments(&phase, problem->out_channels);
  return phase;
}

// The coordinates of a pixel, where `outer` is the image, or of a tap, where `outer` is the channel
// of a planar input.
typedef struct {
  int64_t outer, coordinates[WINDOW_AXES];
} position;

static position unravel_index(int64_t index, int64_t depth, int64_t height, int64_t width) {
  if (index < width) return (position){0, {0, 0, index}};
  int64_t row = index / width, plane = row / height;
  return (position){plane / depth, {plane % depth, row % height, index % width}};
}

INLINE void advance_row(position *point, int64_t depth, int64_t height) {
  point->coordinates[2] = 0;
  if (++point->coordinates[1] < height) return;
  point->coordinates[1] = 0;
  if (++point->coordinates[0] < depth) return;
  point->coordinates[0] = 0;
  point->outer++;
}

INLINE int64_t get_linear_index(const axis_slice *slices, position point) {
  int64_t index = point.outer;
  UNROLL for (int a = 0; a < WINDOW_AXES; a++) index =
      index * slices[a].total + slices[a].first + point.coordinates[a] * slices[a].step;
  return index;
}

static position get_first_pixel(const m_block *block) {
  const window_axis *axis = block->phase->window.axis;
  return unravel_index(block->pixels.begin, axis[0].out, axis[1].out, axis[2].out);
}

static position get_first_tap(const conv_phase *phase, int64_t run) {
  const window_axis *axis = phase->window.axis;
  return unravel_index(run * phase->taps_per_run, axis[0].size, axis[1].size, axis[2].size);
}

static int64_t count_rows_per_tap(const conv_problem *problem) {
  return problem->planar_input ? 1 : problem->in_channels / problem->groups;
}

int64_t get_run_filter_row(const conv_problem *problem, const conv_phase *phase, int64_t run) {
  if (!phase->run_count) return 0;
  return get_linear_index(phase->taps, get_first_tap(phase, run)) * count_rows_per_tap(problem);
}

// Iterates over a block's pixels in indirection buffer order, one segment of one row at a time.
typedef struct {
  // The first pixel of the block, of the next row, and of the segment.
  position first, row, pixel;
  int64_t segment, remaining;  // `remaining` counts the block's pixels from `row` on
  int64_t entry_index, count;  // entries before the segment, and in the segment
} segment_iterator;

INLINE segment_iterator create_segment_iterator(const m_block *block, position first) {
  return (segment_iterator){first, first, .remaining = block->pixels.end - block->pixels.begin};
}

INLINE bool advance_segment(const m_block *block, segment_iterator *iterator) {
  const conv_phase *phase = block->phase;
  const window_axis *axis = phase->window.axis;
  iterator->entry_index += iterator->count;
  do {
    if (iterator->remaining <= 0) {
      if (++iterator->segment == phase->segment_count) return false;
      iterator->row = iterator->first;
      iterator->remaining = block->pixels.end - block->pixels.begin;
    }
    iterator->pixel = iterator->row;
    iterator->pixel.coordinates[2] =
        max64(iterator->row.coordinates[2],
              iterator->segment ? phase->segment_ends[iterator->segment - 1] : 0);
    iterator->count = min64(phase->segment_ends[iterator->segment],
                            iterator->row.coordinates[2] + iterator->remaining) -
                      iterator->pixel.coordinates[2];
    iterator->remaining -= axis[2].out - iterator->row.coordinates[2];
    advance_row(&iterator->row, axis[0].out, axis[1].out);
  } while (iterator->count <= 0);
  return true;
}

void fill_output_indices(const m_block *block, int64_t output_origin,
                         indirection_buffer *indirection) {
  const axis_slice *outputs = block->phase->outputs;
  indirection->pixel_count = block->pixels.end - block->pixels.begin;
  for (segment_iterator iterator = create_segment_iterator(block, get_first_pixel(block));
       advance_segment(block, &iterator);)
    fill_linear_sequence(indirection->output_indices + iterator.entry_index, iterator.count,
                         get_linear_index(outputs, iterator.pixel) - output_origin,
                         outputs[2].step);
}

INLINE int64_t get_input_index(const window_axis *axis, int64_t output, int64_t tap) {
  return output * axis->stride + tap * axis->dilation - axis->pad_before;
}

// The runs that one tap reads for `count` consecutive pixels of a row. Offsets are in floats.
typedef struct {
  const float *row;  // nullptr if the input row is padding
  int64_t row_length, first, step, count;
} row_runs;

static void fill_run_pointers(row_runs source, const float *zero_buffer,
                              const float **row_pointers) {
  fill_pointers(row_pointers, source.count, source.row ? source.row : zero_buffer,
                source.row ? source.first : 0, source.row ? source.step : 0);
  for (int64_t i = 0; i < source.count && source.first + i * source.step < 0; i++)
    row_pointers[i] = zero_buffer;
  for (int64_t i = source.count - 1; i >= 0 && source.first + i * source.step >= source.row_length;
       i--)
    row_pointers[i] = zero_buffer;
}

// Copies `count` floats from the start of the first run, with zeros for padding. May write up to
// one vector past the end.
static void pack_runs(row_runs source, int64_t count, int64_t prefetch_distance,
                      const float *zero_buffer, float *destination) {
  int64_t begin = min64(count, max64(0, -source.first));
  int64_t end = source.row ? max64(begin, min64(count, source.row_length - source.first)) : begin;
  vec zero = vec_load(zero_buffer);  // with a constant, these short loops compile to calls
  for (int64_t i = 0; i < begin; i += LANES) vec_store(destination + i, zero);
  for (int64_t i = begin; i < end; i += LANES) {
    __builtin_prefetch(source.row + (source.first + i + prefetch_distance), 0, 2);
    vec_store(destination + i, vec_load_partial(source.row + (source.first + i), end - i));
  }
  for (int64_t i = end; i < count; i += LANES) vec_store(destination + i, zero);
}

static bool has_padding(const m_block *block, position first) {
  for (int a = WINDOW_AXES - 1; a >= 0; a--) {
    const window_axis *axis = &block->phase->window.axis[a];
    range interior = get_interior_outputs(axis);
    if (interior.end - interior.begin == axis->out) continue;
    for (segment_iterator iterator = create_segment_iterator(block, first);
         advance_segment(block, &iterator);)
      if (iterator.pixel.coordinates[a] < interior.begin ||
          iterator.pixel.coordinates[a] + (a == 2 ? iterator.count : 1) > interior.end)
        return true;
  }
  return false;
}

void fill_row_pointers(const m_block *block, k_block k_range, indirection_buffer *indirection) {
  const conv_problem *problem = block->problem;
  const conv_phase *phase = block->phase;
  int64_t run_count = k_range.run_range.end - k_range.run_range.begin,
          length = k_range.elements.end - k_range.elements.begin;
  indirection->offsets = phase->packs_input ? indirection->packed_offsets : nullptr;
  indirection->run_count = phase->packs_input ? 1 : run_count;
  indirection->run_length = phase->packs_input ? run_count * length : length;
  indirection->filter_rows[0] = 0;
  indirection->is_contiguous = is_contiguous_phase(problem, phase);
  if (!run_count) return;

  const window_axis *axis = phase->window.axis;
  bool planar = problem->planar_input;
  int64_t pixel_stride = planar ? 1 : block->input_pixel_stride,
          planes = planar ? problem->in_channels : 1;
  int64_t channel = block->group * (problem->in_channels / problem->groups);
  int64_t offset = k_range.elements.begin + (planar ? 0 : channel),
          tap_rows = count_rows_per_tap(problem);
  row_runs source = {.row_length = axis[2].in * pixel_stride,
                     .step = axis[2].stride * pixel_stride};
  int64_t prefetch_distance = axis[1].out > 1
                                  ? axis[1].stride * source.row_length
                                  : max64(PREFETCH_FLOATS, PREFETCH_PIXELS * source.step);
  position tap = get_first_tap(phase, k_range.run_range.begin), first = get_first_pixel(block);
  // The macro-kernel prefetches only one plane, so an input of several planes is always copied.
  bool copies_input = phase->packs_input && (planes > 1 || has_padding(block, first));
  for (int64_t run = 0, packed_count = 0; run < run_count; run++) {
    indirection->filter_rows[run] =
        get_linear_index(phase->taps, tap) * tap_rows + k_range.elements.begin;
    int64_t run_offset = packed_count;
    const float **row_pointers = indirection->row_pointers + run * indirection->pointer_stride;
    for (segment_iterator iterator = create_segment_iterator(block, first);
         advance_segment(block, &iterator);) {
      position pixel = iterator.pixel;
      int64_t z = get_input_index(&axis[0], pixel.coordinates[0], tap.coordinates[0]);
      int64_t y = get_input_index(&axis[1], pixel.coordinates[1], tap.coordinates[1]);
      int64_t volume = pixel.outer * planes + (planar ? channel + tap.outer : 0);
      int64_t row = (volume * axis[0].in + z) * axis[1].in + y;
      bool is_valid_row = z >= 0 && z < axis[0].in && y >= 0 && y < axis[1].in;
      source.row = is_valid_row ? block->input + row * source.row_length : nullptr;
      source.first =
          get_input_index(&axis[2], pixel.coordinates[2], tap.coordinates[2]) * pixel_stride +
          offset;
      source.count = iterator.count;
      if (copies_input) {
        if (!run)
          fill_pointers(row_pointers + iterator.entry_index, source.count,
                        indirection->packed_input, packed_count, source.step);
        pack_runs(source, (source.count - 1) * source.step + length, prefetch_distance,
                  indirection->zero_buffer, indirection->packed_input + packed_count);
        packed_count += (source.count - 1) * source.step + length;
      } else if (phase->packs_input && run) {
        run_offset = source.row + source.first - indirection->row_pointers[0];
        break;
      } else {
        fill_run_pointers(source, indirection->zero_buffer, row_pointers + iterator.entry_index);
      }
    }
    if (phase->packs_input)
      fill_linear_sequence(indirection->packed_offsets + run * length, length, run_offset, 1);
    tap.coordinates[2] += phase->taps_per_run;
    if (tap.coordinates[2] == axis[2].size) advance_row(&tap, axis[0].size, axis[1].size);
  }
  indirection->run_pixel_stride = copies_input ? 0 : source.step;
  indirection->prefetch_distance =
      copies_input
          ? 0
          : prefetch_distance +
                (phase->packs_input ? indirection->packed_offsets[indirection->run_length - 1] : 0);
}

void shift_row_pointers(indirection_buffer *indirection, int64_t float_count) {
  for (int64_t run = 0; run < indirection->run_count; run++) {
    pointer_vec *entries =
        (pointer_vec *)(indirection->row_pointers + run * indirection->pointer_stride);
    for (int64_t i = 0; i < indirection->pixel_count; i += INDIRECTION_SLACK)
      *entries++ += float_count * sizeof(float);
  }
  indirection->zero_buffer += float_count;
}
