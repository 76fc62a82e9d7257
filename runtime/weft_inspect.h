// The introspection API: element types, thread pools, plans and profiles.
#ifndef WEFT_INSPECT_H
#define WEFT_INSPECT_H

#include "weft.h"

#ifdef __cplusplus
extern "C" {
#endif

// The classes are distinct bits, so that a set of them is a mask.
typedef enum {
  WEFT_CLASS_UNKNOWN = 0,
  WEFT_CLASS_FLOAT = 1,
  WEFT_CLASS_SIGNED = 2,    // integers
  WEFT_CLASS_UNSIGNED = 4,  // integers
  WEFT_CLASS_BOOL = 8,
} weft_dtype_class;

// Returns the class of `dtype`; WEFT_CLASS_UNKNOWN if it is not a weft_dtype.
WEFT_API weft_dtype_class weft_get_dtype_class(weft_dtype dtype);
// Returns element `index`, which must be in range, of an integer or bool tensor. A bool gives 0 or
// 1, and any other dtype gives 0.
WEFT_API int64_t weft_tensor_get_int(const weft_tensor *tensor, int64_t index);

typedef struct {
  int numa_node;
  int threads;
  const char *cpus;  // such as "0-7,16-23"
} weft_pool_info;

typedef struct {
  const char *isa;  // of weft's own kernels: "avx512", "avx2" or "generic"
  size_t l1_bytes, l2_bytes, l3_bytes;
  int pool_count;
  const weft_pool_info *pools;
} weft_runtime_info;

// Returns the runtime's hardware and pool configuration. `runtime` owns the pointers in the result.
WEFT_API weft_runtime_info weft_runtime_describe(const weft_runtime *runtime);

// Returns the symbolic dimension at `axis` of input number `input`, such as "batch", or NULL if the
// dimension is fixed. The model owns the string.
WEFT_API const char *weft_model_size_name(const weft_model *model, size_t input, int axis);

// The image preprocessing that a graph specifies for an input. Unspecified members are zero.
enum { WEFT_RESIZE_CROP = -1, WEFT_RESIZE_STRETCH = -2 };
typedef struct {
  int mean_count, std_count;  // 0, 1 or 3
  float mean[3], std[3];      // for pixel values in [0, 1]
  int resize;                 // a WEFT_RESIZE_ value, or the length of the shorter side
} weft_pixels;
// Returns the image preprocessing of input number `input`.
WEFT_API weft_pixels weft_model_pixels(const weft_model *model, size_t input);

// Returns the path of the weights file, even if it is unreadable, or NULL if there is none. The
// model owns the string.
WEFT_API const char *weft_model_weights_path(const weft_model *model);
// Returns whether the `random_weights` option generated any weights.
WEFT_API bool weft_model_has_random_weights(const weft_model *model);

// WEFT_PLAN_REASONS is WEFT_PLAN_TEXT plus each node's notes and alternative candidates, which
// WEFT_PLAN_JSON always includes.
typedef enum { WEFT_PLAN_TEXT, WEFT_PLAN_JSON, WEFT_PLAN_REASONS } weft_plan_format;

// Formats the graph after all passes, without needing input data or weight values. The session owns
// *out_text until it formats another plan. Returns any planning error.
WEFT_API weft_status weft_session_plan(weft_session *session, weft_plan_format format,
                                       const char **out_text);

// weft_session_observe and weft_session_probe replan the whole request, for one pool. weft_pass.h
// defines the types that their callbacks receive.
typedef struct weft_graph weft_graph;
struct weft_value;

// Calls `observer` after each pass, and once more at the end with graph->pass NULL. The observer
// returns false to stop planning, which is not an error. Returns any planning error.
typedef bool weft_observer(void *context, weft_graph *graph);
WEFT_API weft_status weft_session_observe(weft_session *session, weft_observer *observer,
                                          void *context);
// Runs the plan step by step on the calling thread, and calls `probe` with each input and stored
// result in its memory layout. A training step's variables are reported before and after the
// update. `data` is valid only during the call. Returns any planning or run error.
typedef void weft_probe(void *context, const struct weft_value *value, const void *data);
WEFT_API weft_status weft_session_probe(weft_session *session, weft_probe *probe, void *context);

typedef struct {
  const char *name, *op, *kernel;
  const char *layouts;  // such as "nchw -> nhwc"
  double flops, bytes;  // of the direct algorithm, and of the operands
  double predicted_seconds;
  int pool;               // -1 for the caller's thread
  double start, seconds;  // `start` is a CLOCK_MONOTONIC time
} weft_step_profile;

// Runs like weft_session_run and times each step, ordered by pool. With micro-batches, only the
// last one is reported. The session owns *out_steps, which is valid as long as the outputs are.
WEFT_API weft_status weft_session_profile(weft_session *session,
                                          const weft_step_profile **out_steps, size_t *out_count);

#ifdef __cplusplus
}
#endif
#endif
