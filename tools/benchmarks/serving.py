"""Times weft as a service uses it, beside OpenVINO and ONNX Runtime, at batch 1 in float32.

It measures a stream on every core, requests with 20 ms of idleness between them, and the digit
model through the C APIs. The engines alternate, and each one's output is checked first.
"""

import argparse
import json
import os
import shlex
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from safetensors.numpy import load_file, save_file

from benchmarks.__main__ import count_cores, export, get_processor_name
from benchmarks.accuracy import TOLERANCE
from benchmarks.engines import ONNX_RUNTIME, OPENVINO, Conditions, EngineError, Weft
from benchmarks.report import Column, format_table
from benchmarks.serving_baselines import PAUSE_SECONDS
from benchmarks.suite import NETWORKS, ROOT, Case

Figures = dict[str, float]


def bench(weft: Weft, case: Case, conditions: Conditions, *more: object) -> Figures:
    options = ["--inputs", case.inputs, "--seconds", conditions.seconds, "--json", *more]
    figures: Figures = json.loads(weft.launch("bench", case, conditions, *options))
    return figures


def time_weft_streams(weft: Weft, case: Case, conditions: Conditions) -> Figures:
    one_core = ("--cpus", max(os.sched_getaffinity(0)), "--streams", 1)
    alone = bench(weft, case, replace(conditions, threads=1), *one_core)
    together = bench(weft, case, conditions, "--streams", conditions.threads)
    return {"weft alone": alone["runs_per_second"], "weft per_second": together["runs_per_second"]}


def time_weft_latency(weft: Weft, case: Case, conditions: Conditions) -> Figures:
    busy_ms = bench(weft, case, conditions)["median_ms"]
    paused = bench(weft, case, conditions, "--rate", 1 / (busy_ms / 1000 + PAUSE_SECONDS))
    return {"weft busy_ms": busy_ms, "weft paused_ms": paused["median_ms"]}


def time_baseline(setup: str, case: Case, conditions: Conditions) -> Figures:
    worker = [sys.executable, "-m", "benchmarks.serving_baselines", setup]
    printed = conditions.launch(*worker, conditions.threads, conditions.seconds, *case.arguments())
    figures = json.loads(printed.splitlines()[-1])
    return {f"{setup.partition(':')[0]} {name}": value for name, value in figures.items()}


def medians(readers: Sequence[Callable[[], Figures]], rounds: int) -> Figures:
    readings: dict[str, list[float]] = {}
    for first in range(rounds):
        for turn in range(len(readers)):
            for name, value in readers[(first + turn) % len(readers)]().items():
                readings.setdefault(name, []).append(value)
    return {name: statistics.median(values) for name, values in readings.items()}


def measure(weft: Weft, case: Case, conditions: Conditions, rounds: int) -> Figures:
    if not case.is_exported:
        export(case)
    print(f"Timing {case.network.title}", file=sys.stderr)
    if (error := weft.measure_error(case, conditions)) > TOLERANCE:
        raise EngineError(f"weft's output is {error:.1e} from PyTorch's")
    setups = ("openvino:throughput", "openvino", "onnxruntime")
    readers = [
        partial(read, weft, case, conditions) for read in (time_weft_streams, time_weft_latency)
    ]
    readers += [partial(time_baseline, setup, case, conditions) for setup in setups]
    return medians(readers, rounds)


def print_tables(results: dict[Case, Figures], streams: int) -> None:
    def figure(title: str, name: str) -> Column:
        return Column(title, lambda case: results[case][name])

    def ratio(title: str, over: Sequence[str], under: str) -> Column:
        def value(case: Case) -> float:
            return min(results[case][name] for name in over) / results[case][under]

        return Column(title, value, is_ratio=True)

    def speedup(title: str, quantity: str) -> Column:
        return ratio(title, [f"openvino {quantity}", f"onnxruntime {quantity}"], f"weft {quantity}")

    throughput = [
        figure("weft, 1 stream on 1 core", "weft alone"),
        figure(f"weft, {streams} streams", "weft per_second"),
        ratio("Scaling", ["weft per_second"], "weft alone"),
        figure("OpenVINO, throughput mode", "openvino per_second"),
        ratio("Speedup", ["weft per_second"], "openvino per_second"),
    ]
    paused = [
        figure("weft, ms", "weft paused_ms"),
        figure("OpenVINO, ms", "openvino paused_ms"),
        figure("ONNX Runtime, ms", "onnxruntime paused_ms"),
        speedup("Speedup over the faster", "paused_ms"),
        speedup("The same with no pause", "busy_ms"),
    ]
    print(f"\n### Requests a second\n\n{format_table(list(results), throughput)}")
    print(f"\n### Requests after 20 ms of idleness\n\n{format_table(list(results), paused)}")


def print_digits(weft: Weft, conditions: Conditions, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        inputs, outputs = Path(scratch, "in.safetensors"), Path(scratch, "out.safetensors")
        samples = load_file(ROOT / "graphs/digits_samples.safetensors")
        save_file({"image": samples["image"][:1]}, inputs)
        job = [ROOT / "graphs/digits.yaml", "--inputs", inputs]
        conditions.launch(weft.binary, "run", *job, "--output", outputs)

        def ours() -> Figures:
            more = ["--inference", "--seconds", conditions.seconds, "--json"]
            printed = conditions.launch(weft.binary, "bench", *job, *more)
            return {"weft": json.loads(printed)["median_ms"]}

        def theirs(threads: int) -> Figures:
            worker = [sys.executable, "-m", "benchmarks.digits_baseline", threads, inputs, outputs]
            return {f"{threads} threads": float(conditions.launch(*worker))}

        times = medians([ours, partial(theirs, 1), partial(theirs, conditions.threads)], rounds)
    weft_us, baseline_us = 1000 * times.pop("weft"), 1000 * min(times.values())
    print("\n### The digit model through the C API\n")
    print("| weft, us | ONNX Runtime on one thread or all, us | Speedup |\n| ---: | ---: | ---: |")
    print(f"| {weft_us:.1f} | {baseline_us:.1f} | {baseline_us / weft_us:.2f}x |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench --serving", description=__doc__)
    add = parser.add_argument
    usual = ["resnet18", "resnet50", "googlenet", "mobilenet_v2"]
    add("--networks", nargs="*", choices=list(NETWORKS), default=usual, help="none for digits only")
    add("--rounds", type=int, default=5, help="default 5")
    add("--seconds", type=float, default=1, help="of timed runs per reading; default 1")
    add("--weft", type=Path, default=ROOT / "build/weft", help="another binary to time")
    add("--models", type=Path, default=ROOT / ".deps/models", help="where to keep exported models")
    add("--launcher", default="", help="a command to run each engine under")
    options = parser.parse_args()
    if min(options.rounds, options.seconds) <= 0:
        parser.error("rounds and seconds must be positive")
    weft = Weft(options.weft.resolve())
    conditions = Conditions(count_cores(), options.seconds, False, shlex.split(options.launcher))
    cases = [Case(NETWORKS[name], 1, options.models.resolve()) for name in options.networks]
    results = {case: measure(weft, case, conditions, options.rounds) for case in cases}
    print(f"- {get_processor_name()}; cores: {conditions.threads}; float32.")
    print(f"- Medians over alternating rounds: {options.rounds}, of {options.seconds:g} s each.")
    print(f"- Baselines: {OPENVINO.describe()}, {ONNX_RUNTIME.describe()}.")
    if results:
        print_tables(results, conditions.threads)
    print_digits(weft, conditions, options.rounds)


if __name__ == "__main__":
    try:
        main()
    except EngineError as problem:
        sys.exit(f"tools/bench: {problem}")
    except KeyboardInterrupt:
        sys.exit(130)
