"""Exports the models, checks weft against ONNX Runtime, and times it beside the baselines."""

import argparse
import json
import math
import os
import subprocess
import sys
from dataclasses import dataclass

from benchmarks.__main__ import get_processor_name, measure
from benchmarks.accuracy import TOLERANCE
from benchmarks.engines import (
    NO_TELEMETRY,
    ONNX_RUNTIME,
    OPENVINO,
    Baseline,
    Conditions,
    Engine,
    EngineError,
    Reading,
    Weft,
)
from benchmarks.models.zoo import CHECKED_BATCHES, EVERY_MODEL, KERAS, MODELS, get_case
from benchmarks.report import Report, format_table
from benchmarks.suite import ROOT, Case


@dataclass(frozen=True)
class ModelBaseline(Baseline):
    def read_setup(self, setup: str, case: Case, conditions: Conditions) -> Reading:
        worker = [sys.executable, "-m", "benchmarks.models.baselines", setup, conditions.threads]
        which = [case.network.name, case.batch, case.directory]
        printed = conditions.launch(*worker, conditions.seconds, *which)
        return Reading(**json.loads(printed.splitlines()[-1]))


def export(name: str, options: argparse.Namespace) -> None:
    """The last file that this writes shows that it was finished."""
    if get_case(name, CHECKED_BATCHES[-1], options.models).expected.exists():
        return
    print(f"Exporting {name}", file=sys.stderr)
    options.models.mkdir(parents=True, exist_ok=True)
    exporter = [sys.executable, "-m", "benchmarks.models.export_torch"]
    if EVERY_MODEL[name].exporter == KERAS:
        python = os.environ.get("WEFT_BENCH_TENSORFLOW", str(ROOT / ".deps/tensorflow/bin/python"))
        exporter = [python, "-m", "benchmarks.models.export_keras"]
    for step in (exporter, [sys.executable, "-m", "benchmarks.models.expected_outputs"]):
        command = [*step, options.models, name]
        if subprocess.run(command, env=os.environ | NO_TELEMETRY, check=False).returncode:
            sys.exit(f"could not export {name}")


def compute_largest_error(
    name: str, weft: Weft, conditions: Conditions, options: argparse.Namespace
) -> float:
    cases = [get_case(name, batch, options.models) for batch in CHECKED_BATCHES]
    try:
        source = cases[0].model_file("onnx")
        conditions.launch(weft.binary, "import", source, "--output", cases[0].graph, "--overwrite")
        return max(weft.measure_error(case, conditions) for case in cases)
    except EngineError as error:
        print(error, file=sys.stderr)
        return math.inf


def compare(options: argparse.Namespace) -> bool:
    weft = Weft(options.weft.resolve())
    conditions = Conditions(options.threads, options.seconds, False, options.launcher.split())
    for name in options.names:
        export(name, options)
    errors = {
        name: compute_largest_error(name, weft, conditions, options) for name in options.names
    }
    print("| Model | Exporter | Opset | Error against ONNX Runtime |\n|---|---|---:|---:|")
    for name, error in errors.items():
        model = EVERY_MODEL[name]
        print(f"| {model.title} | {model.exporter} | {model.opset} | {error:.1e} |", flush=True)

    timed = [name for name in errors if name in MODELS and options.rounds]
    cases = [get_case(name, 1, options.models) for name in timed]
    baselines = [
        ModelBaseline(baseline.title, baseline.package) for baseline in (OPENVINO, ONNX_RUNTIME)
    ]
    engines: list[Engine] = [weft, *baselines]
    results = {case: measure(case, engines, conditions, options.rounds) for case in cases}
    if results:
        report = Report(results, engines)
        speedup = report.build_speedup_columns("median_ms", baselines, "the faster baseline")
        print(
            f"\n{get_processor_name()}; threads: {options.threads}; rounds: {options.rounds};",
            end=" ",
        )
        print(", ".join(baseline.describe() for baseline in baselines))
        rows = format_table(cases, [*report.columns("median_ms", "ms"), *speedup]).splitlines()
        print("", *(row for row in rows if "Without" not in row), sep="\n")  # that row is for ncnn
    all_ran = all(readings for row in results.values() for readings in row.values())
    return all_ran and max(errors.values()) <= TOLERANCE
