// The skinny GEMM: packs `right`, reads `left` in place, and passes each block of the result to the
// caller's epilogue.
#include "ops/kernels/gemm/skinny_gemm.h"

#include "ops/kernels/common/simd.h"

enum { SKINNY_MR = 6, SKINNY_NR_VECTORS = 2, SKINNY_NR = SKINNY_NR_VECTORS * LANES };
enum { MAX_NC = 1024, MAX_BLOCK_FLOATS = 32768 };  // a block's sums stay in L2
// If `left` is strided along k, each k is a separate memory stream and needs software prefetch.
enum { CONTIGUOUS_KC = 2048, STRIDED_KC = 64, PREFETCH_DISTANCE = 32 };

typedef struct {
  int64_t mc, nc, kc;
} block_sizes;

static block_sizes choose_block_sizes(const skinny_gemm_problem *problem) {
  int64_t kc = problem->left.inner == 1 ? CONTIGUOUS_KC : STRIDED_KC;
  int64_t nc = round_up(min64(problem->columns, MAX_NC), SKINNY_NR);
  int64_t mc = kc < problem->k ? min64(problem->rows, MAX_BLOCK_FLOATS / nc) : 1;
  return (block_sizes){round_up(mc, SKINNY_MR), nc, kc};
}

// The scratch holds `right` as [panel][k][SKINNY_NR], followed by each thread's block of sums.
static size_t get_scratch_bytes(const skinny_gemm_problem *problem, int threads) {
  block_sizes block = choose_block_sizes(problem);
  return (round_up(problem->columns, SKINNY_NR) * problem->k + threads * block.mc * block.nc) *
         sizeof(float);
}

static double estimate_cycles(const skinny_gemm_problem *problem, const weft_machine *machine) {
  const double efficiency = 0.75, packing_cycles_per_float = 2;
  double padded = (double)round_up(problem->columns, SKINNY_NR), rows = (double)problem->rows;
  double fmas = rows * padded / LANES * (double)problem->k;
  return (fmas / (VECTOR_FMAS_PER_CYCLE * efficiency) +
          packing_cycles_per_float * padded * (double)problem->k) /
         machine->threads;
}

static void pack_right(const skinny_gemm_problem *problem, const float *right, float *packed,
                       thread_context self) {
  range thread_share =
      get_thread_share(self, divide_round_up(problem->columns, SKINNY_NR) * problem->k);
  for (int64_t panel_row = thread_share.begin; panel_row < thread_share.end; panel_row++) {
    int64_t first = panel_row / problem->k * SKINNY_NR,
            width = min64(SKINNY_NR, problem->columns - first);
    const float *source =
        right + first * problem->right.outer + panel_row % problem->k * problem->right.inner;
    float *destination = packed + panel_row * SKINNY_NR;
    for (int64_t i = 0; i < width; i++) destination[i] = source[i * problem->right.outer];
    for (int64_t i = width; i < SKINNY_NR; i++) destination[i] = 0;
  }
}

// Two addresses that a tile prefetches. Each iteration over k advances both by `step` floats.
typedef struct {
  const float *first, *second;
  int64_t step;
} prefetch_streams;

// Stores the products over `k_range` in a tile of `sums`, or adds them if `k_range.begin` is not 0.
// Inlining this function causes register spills.
[[gnu::noinline]] static void accumulate_tile(const float *const *left, int64_t left_k_stride,
                                              const float *panel, range k_range,
                                              prefetch_streams prefetch, float *sums,
                                              int64_t sums_stride) {
  vec accumulators[SKINNY_MR][SKINNY_NR_VECTORS] = {};
  const float *row[SKINNY_MR], *end = panel + k_range.end * SKINNY_NR;
  UNROLL for (int r = 0; r < SKINNY_MR; r++) row[r] = left[r];
  panel += k_range.begin * SKINNY_NR;
  for (int64_t offset = k_range.begin * left_k_stride; panel < end;
       offset += left_k_stride, panel += SKINNY_NR) {
    __builtin_prefetch(prefetch.first += prefetch.step);
    __builtin_prefetch(prefetch.second += prefetch.step);
    UNROLL for (int r = 0; r < SKINNY_MR; r++) {
      vec value = vec_splat(row[r][offset]);
      UNROLL for (int64_t v = 0; v < SKINNY_NR_VECTORS; v++) accumulators[r][v] +=
          value * vec_load(panel + v * LANES);
    }
  }
  UNROLL for (int r = 0; r < SKINNY_MR; r++) {
    UNROLL for (int64_t v = 0; v < SKINNY_NR_VECTORS; v++) {
      float *sum = sums + r * sums_stride + v * LANES;
      vec_store(sum, k_range.begin ? vec_load(sum) + accumulators[r][v] : accumulators[r][v]);
    }
  }
}

// Successive tiles along n prefetch the hints' rows in order, each as many floats as it computes.
static prefetch_streams get_hint_streams(const skinny_gemm_problem *problem,
                                         const skinny_gemm_operands *operands, int64_t row,
                                         range columns, int64_t column) {
  int64_t visited = (column - columns.begin) * SKINNY_MR, width = columns.end - columns.begin;
  int64_t offset = (row + visited / width) * problem->columns + columns.begin + visited % width;
  return (prefetch_streams){operands->prefetch_hints[0] + offset,
                            operands->prefetch_hints[1] + offset,
                            divide_round_up((int64_t)SKINNY_NR * SKINNY_MR, problem->k)};
}

static void run_block(const skinny_gemm_problem *problem, const skinny_gemm_operands *operands,
                      range rows, range columns, float *sums) {
  block_sizes block = choose_block_sizes(problem);
  for (int64_t k_begin = 0; k_begin < problem->k; k_begin += block.kc) {
    range k_range = {k_begin, min64(k_begin + block.kc, problem->k)};
    for (int64_t row = rows.begin; row < rows.end; row += SKINNY_MR) {
      const float *left[SKINNY_MR];
      UNROLL for (int r = 0; r < SKINNY_MR; r++) left[r] =
          operands->left + min64(row + r, rows.end - 1) * problem->left.outer;
      const float *next_left = left[0] + (k_begin - 1) * problem->left.inner + PREFETCH_DISTANCE;
      prefetch_streams prefetch = {next_left, next_left, problem->left.inner};
      for (int64_t column = columns.begin; column < columns.end; column += SKINNY_NR) {
        if (operands->prefetch_hints[0])
          prefetch = get_hint_streams(problem, operands, row, columns, column);
        accumulate_tile(left, problem->left.inner,
                        (const float *)operands->scratch + column * problem->k, k_range, prefetch,
                        sums + (row - rows.begin) * block.nc + (column - columns.begin), block.nc);
      }
    }
  }
  for (int64_t row = rows.begin; row < rows.end; row++, sums += block.nc)
    operands->epilogue(operands->context, row, columns, sums);
}

static void run_skinny_gemm(const skinny_gemm_problem *problem,
                            const skinny_gemm_operands *operands, thread_context self) {
  pack_right(problem, operands->right, operands->scratch, self);
  wait_at_barrier(self);
  block_sizes block = choose_block_sizes(problem);
  float *sums = (float *)((char *)operands->scratch + get_scratch_bytes(problem, self.index));
  range thread_share = get_thread_share(self, problem->rows);
  for (int64_t row = thread_share.begin; row < thread_share.end; row += block.mc)
    for (int64_t column = 0; column < problem->columns; column += block.nc)
      run_block(problem, operands, (range){row, min64(row + block.mc, thread_share.end)},
                (range){column, min64(column + block.nc, problem->columns)}, sums);
}

const skinny_gemm_kernels ISA_NAME(gemm_skinny) = {get_scratch_bytes, estimate_cycles,
                                                   run_skinny_gemm};
