// The inference API: load a graph of neural-network ops, plan it once, and run it many times.
//
// A runtime owns the thread pools. A model is a graph with its weights. A session runs one request
// at a time. Runtimes and models are thread-safe; sessions are not. Destroy them in reverse order
// of creation; every destroy function accepts NULL. NULL or zeroed options select the defaults. A
// function that returns a weft_status other than WEFT_OK also sets weft_last_error.
//
// weft_train.h adds training, and weft_inspect.h adds plans and profiles.
#ifndef WEFT_H
#define WEFT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WEFT_API __attribute__((visibility("default")))

// Returns the library's version as a static string.
WEFT_API const char *weft_version(void);

// ---- Errors ----

typedef enum {
  WEFT_OK,
  WEFT_INVALID,    // an invalid graph, file, tensor, option or call
  WEFT_IO,         // a file could not be read or written, or was modified while open
  WEFT_NO_MEMORY,  // out of memory or threads
  WEFT_BUSY,       // the request queue is full
  WEFT_CANCELLED,
  WEFT_INTERNAL,  // a bug in weft or in a dependency
} weft_status;

// Returns the message of this thread's last error, such as "graph.yaml:11: node 'pool': cause". The
// next error on this thread overwrites it.
WEFT_API const char *weft_last_error(void);

// ---- Tensors ----

enum { WEFT_MAX_RANK = 8 };

// A WEFT_BOOL element is one byte, and is true if it is nonzero.
typedef enum { WEFT_FLOAT32, WEFT_INT32, WEFT_INT64, WEFT_UINT8, WEFT_INT8, WEFT_BOOL } weft_dtype;

typedef struct {
  int rank;
  int64_t dims[WEFT_MAX_RANK];
} weft_shape;

// A non-owning view of row-major data.
typedef struct {
  const char *name;
  weft_dtype dtype;
  weft_shape shape;
  const void *data;
} weft_tensor;

// Returns a static string, such as "float32"; "unknown" if `dtype` is not a weft_dtype.
WEFT_API const char *weft_dtype_name(weft_dtype dtype);
// Returns the size of one element in bytes; 0 if `dtype` is not a weft_dtype.
WEFT_API size_t weft_dtype_size(weft_dtype dtype);
// Returns the number of elements; 1 for rank 0.
WEFT_API int64_t weft_shape_count(const weft_shape *shape);

// ---- Runtime ----

typedef struct weft_runtime weft_runtime;

typedef struct {
  int threads;  // total over all pools; 0 for one per core within the affinity mask and CPU quota
  // 0 minimizes latency: there is one pool per NUMA node, and a request may use all of them. A
  // positive value maximizes throughput: there are this many pools, each running its own request.
  int streams;
  const char *cpus;  // such as "0-7,16-23"; restricts the affinity mask
  int queue_limit;   // maximum number of unfinished submitted requests; 0 for 64
  // Receives messages about pools, plans and slow paths, on any thread. Must not call weft.
  void (*log)(void *context, const char *message);
  void *log_context;
} weft_runtime_options;

// Creates a runtime, which the caller destroys with weft_runtime_destroy. Returns WEFT_INVALID for
// invalid options, or WEFT_NO_MEMORY. After fork(), the child must create its own runtime: calls on
// an inherited one fail.
WEFT_API weft_status weft_runtime_create(const weft_runtime_options *options,
                                         weft_runtime **out_runtime);
// Stops the threads and frees `runtime`. Its models must have been destroyed.
WEFT_API void weft_runtime_destroy(weft_runtime *runtime);

// ---- Models ----

typedef struct weft_model weft_model;

typedef enum { WEFT_LAYOUT_AUTO, WEFT_LAYOUT_PLAIN, WEFT_LAYOUT_BLOCKED } weft_layout_strategy;

typedef struct {
  const void *data;
  size_t size;
} weft_bytes;

typedef struct {
  const char *weights;       // overrides the graph's weights path
  weft_bytes graph_bytes;    // the graph's text; `path` is then used only in messages
  weft_bytes weights_bytes;  // a safetensors file in memory, which must outlive the model
  bool random_weights;       // generate seeded values if there is no weights file
  const char *const *fetch;  // tensors to compute instead of the graph's outputs
  size_t fetch_count;
  int plan_limit;  // plan cache capacity, one plan per set of dimensions; 0 for 8

  weft_layout_strategy layout;
  const char *prefer_kernel;  // such as "winograd": selected wherever it is supported
  bool forbid_reference;      // fail a plan that would run an unoptimised `ref` kernel
  // The comma-separated passes to run, or those to omit from the default list, as "-fold,-fuse".
  const char *passes;
  // Custom passes (see weft_pass.h), which must outlive the model. A pass that `passes` does not
  // name runs at its required stage; if it ends that stage, it replaces the built-in pass.
  const struct weft_pass *const *own_passes;
  size_t own_pass_count;
  const struct weft_train_options *train;
} weft_model_options;

// Loads the graph at `path` into a model, which the caller destroys with weft_model_destroy. On
// failure, sets *out_model to NULL and returns WEFT_INVALID for an invalid graph or options,
// WEFT_IO for an unreadable file, or WEFT_NO_MEMORY.
WEFT_API weft_status weft_model_load(weft_runtime *runtime, const char *path,
                                     const weft_model_options *options, weft_model **out_model);
// Frees `model` with its plans and weights. Its sessions must have been destroyed.
WEFT_API void weft_model_destroy(weft_model *model);
// Each returns the name at `index`, which the model owns, or NULL if `index` is past the end. Only
// inputs that the outputs depend on are listed.
WEFT_API const char *weft_model_input_name(const weft_model *model, size_t index);
WEFT_API const char *weft_model_output_name(const weft_model *model, size_t index);
// Returns whether `name` is a constant with an `overridable` key. Such a constant is not listed as
// an input, but weft_session_set_input overrides it for one session, or fails if the key is false.
WEFT_API bool weft_model_has_default(const weft_model *model, const char *name);

// ---- Sessions ----

typedef struct weft_session weft_session;

// Creates a session, which the caller frees with weft_session_destroy, or returns WEFT_NO_MEMORY.
WEFT_API weft_status weft_session_create(weft_model *model, weft_session **out_session);
// Cancels any request in progress, waits for it, and frees `session`.
WEFT_API void weft_session_destroy(weft_session *session);

// Binds the input tensor->name. tensor->data is not copied, and must stay valid for every run that
// uses it. Symbolic dimensions, such as the batch size, may change between runs. Returns
// WEFT_INVALID for an unknown name, or a type or shape that does not match the graph.
WEFT_API weft_status weft_session_set_input(weft_session *session, const weft_tensor *tensor);
// Makes later runs write output `name` to the caller's buffer `data` of `size` bytes; NULL restores
// the session's buffer. `data` must not overlap an input. Returns WEFT_INVALID for an unknown name.
WEFT_API weft_status weft_session_set_output(weft_session *session, const char *name, void *data,
                                             size_t size);
// Runs the graph on the bound inputs and blocks until it finishes. Plans first if no plan is cached
// for their dimensions. Errors include WEFT_INVALID for an unbound input, invalid input data or a
// graph that cannot be planned, WEFT_NO_MEMORY and WEFT_CANCELLED.
WEFT_API weft_status weft_session_run(weft_session *session);
// Gets the type and shape of output `name` for the current inputs. After a successful run,
// out_tensor->data is valid until the next run or change of dimensions; otherwise it is NULL.
// Returns WEFT_INVALID for an unknown name.
WEFT_API weft_status weft_session_output(weft_session *session, const char *name,
                                         weft_tensor *out_tensor);

// A completion callback, called once on a pool thread. It may read the outputs and weft_last_error,
// but must not run, wait for or destroy anything.
typedef void weft_done(void *context, weft_status status);
// Starts an asynchronous run, or returns WEFT_BUSY if the queue is full. Other calls on the session
// block until the run finishes. `done` may be NULL, and is called only if this returns WEFT_OK.
WEFT_API weft_status weft_session_submit(weft_session *session, weft_done *done, void *context);
// Blocks until the last request and its callback have finished, and returns the request's status.
WEFT_API weft_status weft_session_wait(weft_session *session);
// Makes the request in progress, if any, end with WEFT_CANCELLED at its next step. Thread-safe.
WEFT_API void weft_session_cancel(weft_session *session);

// ---- Planning without input data ----

// Sets the symbolic dimension `name` to `size`. A dimension that neither this call nor an input
// sets is 1. Returns WEFT_INVALID for an unknown name or an invalid size.
WEFT_API weft_status weft_session_set_dim(weft_session *session, const char *name, int64_t size);
// Gets the type and shape that input `name` must have for the current dimensions; out_tensor->data
// is NULL. Returns WEFT_INVALID for an unknown name.
WEFT_API weft_status weft_session_input(weft_session *session, const char *name,
                                        weft_tensor *out_tensor);

typedef struct {
  size_t weights_bytes;  // per NUMA node; shared by a model's plans and sessions
  size_t arena_bytes;    // per pool; shared by all models
  size_t output_bytes;   // per session
} weft_memory;

// Gets the memory that a run with the current dimensions needs, without reserving it. Plans the
// graph, and returns any planning error.
WEFT_API weft_status weft_session_memory(weft_session *session, weft_memory *out_memory);
// Packs the weights and reserves that memory in every pool, which the first runs would otherwise
// do. Returns a planning error, WEFT_IO or WEFT_NO_MEMORY.
WEFT_API weft_status weft_session_prepare(weft_session *session);

// ---- Tensor files: .npy (one tensor, named "") and safetensors ----

typedef struct weft_file weft_file;

// Opens a tensor file, which the caller closes with weft_file_close. Returns WEFT_IO if it is
// unreadable, or WEFT_INVALID if it is malformed. Later reads return the content that the file had
// when it was opened, or fail with WEFT_IO.
WEFT_API weft_status weft_file_open(const char *path, weft_file **out_file);
// Frees `file`, its names and the data that weft_file_read returned. Accepts NULL.
WEFT_API void weft_file_close(weft_file *file);
// Returns the number of tensors.
WEFT_API size_t weft_file_count(const weft_file *file);
// Returns the name of tensor `index`, which `file` owns.
WEFT_API const char *weft_file_name(const weft_file *file, size_t index);
// Loads tensor `name` into memory that `file` owns. Other floating-point types are converted to
// float32. Returns WEFT_INVALID for an unknown name, WEFT_IO or WEFT_NO_MEMORY.
WEFT_API weft_status weft_file_read(weft_file *file, const char *name, weft_tensor *out_tensor);
// Gets the type and shape of tensor `name` without loading it, or returns WEFT_INVALID.
WEFT_API weft_status weft_file_describe(const weft_file *file, const char *name,
                                        weft_tensor *out_tensor);
// Copies elements [first, first + count) of tensor `name` to the caller's buffer `out_data`.
// Returns WEFT_INVALID for an unknown name or an invalid range, or WEFT_IO.
WEFT_API weft_status weft_file_copy(const weft_file *file, const char *name, int64_t first,
                                    int64_t count, void *out_data);
// Writes `count` tensors, as .npy if `path` has that extension and otherwise as safetensors.
// Returns WEFT_INVALID or WEFT_IO on failure, and then leaves an existing file unchanged.
WEFT_API weft_status weft_file_write(const char *path, const weft_tensor *tensors, size_t count);

#ifdef __cplusplus
}
#endif
#endif
