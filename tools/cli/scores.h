// Whether a model's class scores are logits or probabilities, judged by the ops that compute them.
#pragma once

#include "weft.h"

typedef enum {
  SCORES_LOGITS,
  SCORES_PROBABILITIES,  // the ops bound them to [0, 1]
  SCORES_UNDETERMINED,   // the ops may normalize them, as Exp(x) / Sum(Exp(x)) does
} score_kind;

// Classifies the first output of the session's model. Returns the status of planning.
weft_status infer_score_kind(weft_session *session, score_kind *out_kind);
