// The optimizer kernel, specialized for each number of moments.
#include "ops/kernels/optimizer/update.h"

#include "ops/kernels/common/vector_math.h"

INLINE void update_weights_with_moments(int moment_count, update_rule rule,
                                        update_operands operands, int64_t count) {
  for (int64_t i = 0, remaining = count; remaining > 0; i += LANES, remaining -= LANES) {
    vec weights = vec_load_partial(operands.weights + i, remaining);
    vec gradient = vec_load_partial(operands.gradient + i, remaining) + weights * rule.weight_decay,
        step = gradient;
    if (moment_count > 0) {
      step = vec_load_partial(operands.moments[0] + i, remaining) * rule.beta[0] +
             gradient * (moment_count == 2 ? 1 - rule.beta[0] : 1);
      vec_store_partial(operands.moments[0] + i, step, remaining);
    }
    if (moment_count == 2) {
      vec second_moment = vec_load_partial(operands.moments[1] + i, remaining) * rule.beta[1] +
                          gradient * gradient * (1 - rule.beta[1]);
      vec_store_partial(operands.moments[1] + i, second_moment, remaining);
      step /= vec_sqrt(second_moment) + rule.epsilon;
    }
    weights -= step * rule.learning_rate;
    vec_store_partial(operands.weights + i, weights, remaining);
  }
}

static void update_weights(const update_rule *rule, const update_operands *operands,
                           int64_t count) {
  if (isnan(rule->learning_rate)) return;
  if (operands->moments[1]) return update_weights_with_moments(2, *rule, *operands, count);
  if (operands->moments[0]) return update_weights_with_moments(1, *rule, *operands, count);
  update_weights_with_moments(0, *rule, *operands, count);
}

const update_kernels ISA_NAME(update_kernel_table) = {update_weights};
