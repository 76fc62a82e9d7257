"""Times one baseline as a server would use it, and prints a JSON object of figures.

usage: python -m benchmarks.serving_baselines SETUP THREADS SECONDS KIND NETWORK BATCH DIRECTORY

SETUP is one of baselines.py's, which takes requests one at a time, or openvino:throughput.
"""

import json
import statistics
import sys
import time

from benchmarks.accuracy import TOLERANCE, Array, compute_relative_error
from benchmarks.baselines import SETUPS, WARM_UP_SHARE, read_batch, time_ms, time_runs
from benchmarks.suite import Case

PAUSE_SECONDS = 0.02
FEWEST_RUNS = 3


def check(logits: Array, case: Case) -> None:
    if (error := compute_relative_error(logits, case)) > TOLERANCE:
        sys.exit(f"its output is {error:.1e} from PyTorch's")


def time_latency(setup: str, case: Case, threads: int, seconds: float) -> dict[str, float]:
    run = SETUPS[setup](case, read_batch(case), threads)
    check(run(), case)
    time_runs(run, WARM_UP_SHARE * seconds, fewest=1)
    busy = time_runs(run, seconds, FEWEST_RUNS)
    paused: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(paused) < FEWEST_RUNS or time.perf_counter() < deadline:
        time.sleep(PAUSE_SECONDS)
        paused.append(time_ms(run))
    return {"busy_ms": statistics.median(busy), "paused_ms": statistics.median(paused)}


def time_openvino_throughput(case: Case, threads: int, seconds: float) -> dict[str, float]:
    import openvino

    core, batch = openvino.Core(), read_batch(case)
    model = core.read_model(case.model_file("openvino.xml"))
    model.reshape(list(batch.shape))
    settings = {
        "PERFORMANCE_HINT": "THROUGHPUT",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
    }
    compiled = core.compile_model(model, "CPU", settings)
    # One request more than it has streams, so that none of them waits for Python.
    jobs = compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS") + 1
    queue = openvino.AsyncInferQueue(compiled, jobs)
    for _ in range(jobs):
        queue.start_async(batch, share_inputs=True)
    queue.wait_all()
    check(queue[0].get_output_tensor().data, case)

    ends: list[float] = []
    queue.set_callback(lambda _request, _data: ends.append(time.perf_counter()))
    deadline = time.perf_counter() + seconds
    streams = jobs - 1
    while time.perf_counter() < deadline or len(ends) < (FEWEST_RUNS + 1) * streams:
        queue.start_async()
    # Whole rounds of all the streams, while the queue was full.
    runs = (len(ends) - 1) // streams * streams
    rate = runs / (ends[runs] - ends[0])
    queue.wait_all()
    return {"per_second": rate}


if __name__ == "__main__":
    setup_name, thread_count, duration, *case_arguments = sys.argv[1:]
    job = (Case.from_arguments(*case_arguments), int(thread_count), float(duration))
    is_throughput = setup_name == "openvino:throughput"
    print(
        json.dumps(
            time_openvino_throughput(*job) if is_throughput else time_latency(setup_name, *job)
        )
    )
