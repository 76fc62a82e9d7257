"""Keeps one baseline ready to train on one case, since starting takes longer than a round's steps.

usage: python -m benchmarks.trainer BASELINE eager|compiled THREADS SECONDS
           KIND NETWORK BATCH DIRECTORY

Prints its first losses. Then it answers each line of input by timing some steps.
"""

import importlib
import json
import statistics
import sys
import time
from pathlib import Path

from safetensors.numpy import load_file

from benchmarks.accuracy import CHECKED_STEPS
from benchmarks.baselines import read_batch, read_memory_mb, time_runs
from benchmarks.suite import Case


def reset_peak_memory() -> None:
    Path("/proc/self/clear_refs").write_text("5")


def serve(baseline: str, compiled: bool, case: Case, threads: int, seconds: float) -> None:
    module = importlib.import_module(f"benchmarks.{baseline}_step")
    imported_mb = read_memory_mb("VmRSS")
    labels = load_file(case.inputs)["label"]
    start = time.perf_counter()
    step = module.prepare(case, read_batch(case), labels, threads, compiled)
    losses = [step()]
    load_ms = 1000 * (time.perf_counter() - start)
    losses += [step() for _ in range(CHECKED_STEPS - 1)]  # the warm-up, too
    print(json.dumps({"version": module.VERSION, "losses": losses, "load_ms": load_ms}), flush=True)
    reset_peak_memory()  # what loading and compiling took for a moment doesn't count
    for _ in sys.stdin:
        median_ms = statistics.median(time_runs(step, seconds, fewest=1))
        peak_mb = read_memory_mb("VmHWM") - imported_mb
        print(json.dumps({"median_ms": median_ms, "peak_rss_mb": peak_mb}), flush=True)


if __name__ == "__main__":
    name, mode, thread_count, duration, *case_arguments = sys.argv[1:]
    chosen = Case.from_arguments(*case_arguments)
    serve(name, mode == "compiled", chosen, int(thread_count), float(duration))
