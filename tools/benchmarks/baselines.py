"""Times one baseline on one case, and prints what `weft bench --json` would, with its error.

usage: python -m benchmarks.baselines SETUP THREADS SECONDS KIND NETWORK BATCH DIRECTORY

Each baseline is set up for the least latency of one request at a time, in float32 throughout.
"""

import importlib
import json
import re
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from benchmarks.accuracy import Array, compute_relative_error
from benchmarks.suite import Case

Run = Callable[[], Array]

WARM_UP_SHARE = 0.2  # of the time asked for, spent first on runs that do not count
FEWEST_RUNS = 2
LONG_RUN_SECONDS = 8  # warming up makes no odds to a run this long, so the first one is the timing


def prepare_openvino(case: Case, batch: Array, threads: int) -> Run:
    import openvino

    core = openvino.Core()
    model = core.read_model(case.model_file("openvino.xml"))
    model.reshape(list(batch.shape))
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",  # the default is bfloat16 where the CPU has it
        "INFERENCE_NUM_THREADS": threads,
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda: request.infer(batch, share_inputs=True, share_outputs=True)[0]


def prepare_onnxruntime(case: Case, batch: Array, threads: int) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.add_free_dimension_override_by_name("batch", case.batch)
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    session = onnxruntime.InferenceSession(
        case.model_file("onnx"), options, providers=["CPUExecutionProvider"]
    )
    return lambda: session.run(None, {"input": batch})[0]


def load_ncnn(case: Case, threads: int) -> Any:
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads = threads
    net.opt.use_vulkan_compute = False
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    net.opt.use_bf16_packed = net.opt.use_bf16_storage = False
    param, weights = (str(case.model_file(suffix)) for suffix in ("ncnn.param", "ncnn.bin"))
    if net.load_param(param) or net.load_model(weights):
        sys.exit(f"ncnn cannot load {param}")
    return net


def prepare_ncnn(case: Case, batch: Array, threads: int, together: bool = False) -> Run:
    import ncnn

    net = load_ncnn(case, threads)
    parts = [batch] if together else np.split(batch, len(batch))
    views = [ncnn.Mat(part, batch_index=0) for part in parts]  # the caller keeps the batch alive

    def infer(view: Any) -> Array:
        with net.create_extractor() as extractor:
            extractor.input("in0", view)
            logits = extractor.extract("out0")[1]
            return np.array(logits.numpy(batch_index=0))

    return lambda: np.concatenate([infer(view) for view in views])


# A set-up's name is its package's, and then what sets it apart.
SETUPS: dict[str, Callable[[Case, Array, int], Run]] = {
    "openvino": prepare_openvino,
    "onnxruntime": prepare_onnxruntime,
    "ncnn": prepare_ncnn,
    "ncnn:together": partial(prepare_ncnn, together=True),
}


def read_memory_mb(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+) kB", status)[0]) / 1024


def read_batch(case: Case) -> Array:
    """The case's input, channels-first."""
    batch: Array = load_file(case.inputs)[case.network.input_name]
    return np.ascontiguousarray(np.moveaxis(batch, -1, 1)) if case.network.channels_last else batch


def time_ms(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return 1000 * (time.perf_counter() - start)


def time_runs(run: Callable[[], object], seconds: float, fewest: int) -> list[float]:
    deadline = time.perf_counter() + seconds
    times: list[float] = []
    while len(times) < fewest or time.perf_counter() < deadline:
        times.append(time_ms(run))
    return times


def measure(setup: str, case: Case, threads: int, seconds: float) -> dict[str, float]:
    module = importlib.import_module(setup.partition(":")[0])
    # OpenVINO loads its CPU library on first use. That counts as an import, while this core lives.
    core = module.Core() if setup == "openvino" else None
    if core:
        core.get_versions("CPU")
    imported_mb = read_memory_mb("VmRSS")
    batch = read_batch(case)

    start = time.perf_counter()
    run = SETUPS[setup](case, batch, threads)
    ready = time.perf_counter()
    logits = run()
    first_result = time.perf_counter()
    logits = logits.copy()  # the next run may write over it

    first_run = first_result - ready
    if first_run > max(LONG_RUN_SECONDS, seconds):
        times = [1000 * first_run]
    else:
        # ONNX Runtime lays its memory out anew in its second run, so that one never counts.
        time_runs(run, WARM_UP_SHARE * seconds, fewest=1)
        times = time_runs(run, seconds, FEWEST_RUNS)
    peak_mb = read_memory_mb("VmHWM")
    return {
        "median_ms": statistics.median(times),
        "load_ms": 1000 * (first_result - start),
        "peak_rss_mb": peak_mb - imported_mb,
        "error": compute_relative_error(logits, case),
    }


if __name__ == "__main__":
    setup_name, thread_count, duration, *case_arguments = sys.argv[1:]
    chosen = Case.from_arguments(*case_arguments)
    print(json.dumps(measure(setup_name, chosen, int(thread_count), float(duration))))
