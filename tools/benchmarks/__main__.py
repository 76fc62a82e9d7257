"""Times weft beside OpenVINO, ONNX Runtime and ncnn in float32, and prints Markdown tables.

The engines alternate over several rounds, each in a process of its own. A time counts only if the
engine's output is within 1e-4 of PyTorch's, as a share of the largest. Exits 1 if one is not.

With --train it times a training step beside TensorFlow and PyTorch. The first loss is then held to
1e-4, and the loss after an update to 2%.
"""

import argparse
import os
import platform
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.accuracy import TOLERANCE
from benchmarks.engines import (
    BASELINES,
    NCNN,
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
from benchmarks.report import Column, Report, Results, format_table
from benchmarks.suite import NETWORKS, ROOT, Case, TrainingCase
from benchmarks.training import TRAINING_BASELINES, TrainingWeft

# An engine this slow and this far behind gets one round: more would take minutes and show nothing.
EARLY_STOP_MS = 2000
EARLY_STOP_RATIO = 20

EPILOG = """examples:
  tools/bench --networks resnet50 --batches 1 --rounds 9
  tools/bench --engines weft --variant='--layout plain' --variant='--layout blocked'
  tools/bench --train --networks resnet18

other jobs, each named first and with a --help of its own:
  --choices    how well the cost model chooses kernels
  --onnx       check and time imported models, or run ONNX's node tests
  --ops        single ops
  --serving    concurrent requests
  --fine-tune  ten steps of `weft train` on the pretrained ResNet-18, against PyTorch's losses

environment:
  WEFT_BENCH_PYTHON      a Python with tools/benchmarks/requirements.txt, instead of .deps/baselines
  WEFT_BENCH_TENSORFLOW  one with requirements-tensorflow.txt, instead of .deps/tensorflow"""


def count_cores() -> int:
    """The physical cores that this process may use."""
    siblings = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    paths = [Path(siblings.format(cpu)) for cpu in os.sched_getaffinity(0)]
    return len({path.read_text() if path.exists() else path for path in paths})


def get_processor_name() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return str(names[0]) if names else platform.machine()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/bench",
        description=__doc__,
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--train", action="store_true", help="time a training step, and not inference")
    engines = ["weft", *BASELINES, *TRAINING_BASELINES]
    for option, names in (("--networks", list(NETWORKS)), ("--engines", engines)):
        add(option, nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names))
    add("--batches", nargs="+", type=int, help="default 1 16; C3D stops at 4; --train has its own")
    add("--threads", type=int, default=count_cores(), help="default: one per core")
    add("--rounds", type=int, default=5, help="default 5; use 9 to judge a difference of 5%%")
    add("--seconds", type=float, default=0.5, help="of timed runs per reading; default 0.5")
    add("--avx2", action="store_true", help="cap to AVX2, and leave out baselines that cannot be")
    add("--variant", action="append", default=[], help="options of weft for one more column")
    add("--weft", type=Path, default=ROOT / "build/weft", help="another binary to time")
    add("--models", type=Path, default=ROOT / ".deps/models", help="where to keep exported models")
    add("--launcher", default="", help="a command to run each engine under, such as taskset -c 0-3")
    options = parser.parse_args()
    if min(*(options.batches or []), options.threads, options.rounds, options.seconds) <= 0:
        parser.error("batches, threads, rounds and seconds must be positive")
    if not choose_engines(options):
        parser.error("none of these engines can do this job, or be capped to AVX2")
    if not any(choose_cases(options)):
        parser.error("none of these networks has a training graph")
    return options


def choose_engines(options: argparse.Namespace) -> list[Engine]:
    variants = [""] * ("weft" in options.engines) + options.variant
    weft, competitors = (TrainingWeft, TRAINING_BASELINES) if options.train else (Weft, BASELINES)
    wefts = [weft(options.weft.resolve(), tuple(shlex.split(variant))) for variant in variants]
    baselines = [baseline for name, baseline in competitors.items() if name in options.engines]
    return [
        *wefts,
        *(baseline for baseline in baselines if baseline.can_cap_to_avx2 or not options.avx2),
    ]


def choose_cases(options: argparse.Namespace) -> list[list[Case]]:
    """A list for each table."""
    networks = [NETWORKS[name] for name in dict.fromkeys(options.networks)]
    directory = options.models.resolve()
    if options.train:
        sizes = {each: each.training_batch for each in networks if each.training_batch}
        return [
            [TrainingCase(each, batch or usual, directory) for each, usual in sizes.items()]
            for batch in options.batches or [None]
        ]
    return [
        [Case(each, min(batch, each.largest_batch or batch), directory) for each in networks]
        for batch in options.batches or [1, 16]
    ]


def export(case: Case) -> None:
    """Runs in a process of its own, so that PyTorch's threads and memory are gone afterwards."""
    print(f"Exporting {case.network.title} at batch {case.batch}", file=sys.stderr)
    command = [sys.executable, "-m", "benchmarks.export", *case.arguments()]
    if subprocess.run(command, env=os.environ | NO_TELEMETRY, check=False).returncode:
        sys.exit(f"tools/bench: could not export {case.network.title}")


def measure(
    case: Case, engines: Sequence[Engine], conditions: Conditions, rounds: int
) -> dict[Engine, list[Reading]]:
    print(f"Timing {case.network.title} at batch {case.batch}", file=sys.stderr)
    readings: dict[Engine, list[Reading]] = {engine: [] for engine in engines}
    schedule = list(readings)
    for _ in range(rounds):
        for engine in tuple(schedule):
            try:
                reading = engine.read(case, conditions)
                if reading.error > TOLERANCE:
                    raise EngineError(f"its output is {reading.error:.1e} from PyTorch's")
                readings[engine].append(reading)
            except EngineError as error:
                print(f"  {engine.title} failed: {error}", file=sys.stderr)
                readings[engine].clear()
                schedule.remove(engine)
        latest = {engine: readings[engine][-1].median_ms for engine in schedule}
        limit = max(EARLY_STOP_MS, EARLY_STOP_RATIO * min(latest.values(), default=0))
        schedule = [engine for engine in schedule if latest[engine] < limit]
        schedule = schedule[1:] + schedule[:1]  # so that no engine always goes first
    for engine in engines:
        if isinstance(engine, Baseline):
            engine.finish()
    return readings


def print_conditions(options: argparse.Namespace, report: Report) -> None:
    baselines = [engine.describe() for engine in report.engines if isinstance(engine, Baseline)]
    print(f"- {get_processor_name()}; threads: {options.threads}; float32, one request at a time.")
    print(f"- Medians over alternating rounds: {options.rounds}, of {options.seconds:g} s each.")
    if baselines:
        print(f"- Baselines: {', '.join(baselines)}. Load time and memory exclude imports.")
    if NCNN in report.engines:
        print("- ncnn takes a batch whole or sample by sample, whichever is faster.")
    if TRAINING_BASELINES["tensorflow"] in report.engines:
        print("- TensorFlow has oneDNN on, except in 3-D without AVX-512, where it is far slower.")
    if options.avx2 and options.train:
        print("- Capped to AVX2.")
    elif options.avx2:
        uncapped = " and ".join(
            baseline.title for baseline in BASELINES.values() if not baseline.can_cap_to_avx2
        )
        print(f"- Capped to AVX2. {uncapped} have no such cap, and are left out.")
    print(f"- Largest error against PyTorch: {report.format_largest_errors() or 'none measured'}.")
    print("- A speedup is the baseline's figure over weft's: above 1, weft is ahead.")


def build_training_tables(report: Report) -> dict[str, list[Column]]:
    baselines = list(TRAINING_BASELINES.values())
    return {
        title: [
            *report.columns(quantity, unit),
            *report.build_speedup_columns(quantity, baselines, best),
        ]
        for title, quantity, unit, best in (
            ("Training step", "median_ms", "ms", "the fastest"),
            ("Peak memory", "peak_rss_mb", "MB", "the leanest"),
        )
    }


def build_inference_tables(report: Report) -> dict[str, list[Column]]:
    baselines = list(BASELINES.values())
    speed = [
        *report.columns("median_ms", "ms"),
        *report.build_speedup_columns(
            "median_ms", [OPENVINO, ONNX_RUNTIME], "the faster of OpenVINO and ORT"
        ),
        *report.build_speedup_columns("median_ms", [NCNN]),
    ]
    footprint = [
        *report.columns("load_ms", "ms"),
        *report.build_speedup_columns("load_ms", baselines, "the quickest"),
        *report.columns("peak_rss_mb", "MB"),
        *report.build_speedup_columns("peak_rss_mb", baselines, "the leanest"),
    ]
    return {"Inference": speed, "Load to first result, peak memory": footprint}


def main() -> int:
    options = parse_options()
    engines = choose_engines(options)
    groups = choose_cases(options)
    cases = list(dict.fromkeys(case for group in groups for case in group))
    for case in cases:
        if not case.is_exported:
            export(case)

    launcher = shlex.split(options.launcher)
    conditions = Conditions(options.threads, options.seconds, options.avx2, launcher)
    results: Results = {case: measure(case, engines, conditions, options.rounds) for case in cases}
    report = Report(results, engines)
    print_conditions(options, report)
    for title, columns in (build_training_tables if options.train else build_inference_tables)(
        report
    ).items():
        print(f"\n### {title}")
        for group in groups:
            print(f"\n{format_table(group, columns)}")
    return int(not all(readings for row in results.values() for readings in row.values()))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
