"""How far an engine's answer is from PyTorch's."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from benchmarks.suite import Case

Array = NDArray[np.float32]
Labels = NDArray[np.int64]

TOLERANCE = 1e-4
# For losses after an update. Rounding flips some ReLUs, so no two engines' gradients are as close.
LATER_TOLERANCE = 0.02
CHECKED_STEPS = 2  # the second loss shows that the gradients and the update were computed


def compute_relative_error(logits: Array, case: Case) -> float:
    """The largest difference over the largest magnitude; infinite for a NaN or a wrong shape."""
    expected = load_file(case.expected)["logits"]
    if logits.shape != expected.shape or not np.isfinite(logits).all():
        return math.inf
    return float(np.abs(logits - expected).max() / np.abs(expected).max())


def compute_loss_errors(losses: Sequence[float], expected: Sequence[float]) -> list[float]:
    """Each difference as a share of the expected loss; infinite for a NaN."""
    errors = (abs(ours / theirs - 1) for ours, theirs in zip(losses, expected, strict=True))
    return [math.inf if math.isnan(error) else error for error in errors]
