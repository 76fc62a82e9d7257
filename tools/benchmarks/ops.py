"""Times each op alone, and prints that as a multiple of its limit.

The limit is the time of copying as many bytes as its operands have, or of its plain algorithm's
multiplications at the rate of a large matrix product, whichever is longer. Any conversions of
layout that the op needs count in its time.
"""

import argparse
import json
import math
import re
import shlex
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from benchmarks.engines import Conditions
from benchmarks.op_graphs import Form, OpGraph, node, op_graphs
from benchmarks.suite import ROOT

SIZES = {"large": (32, 56), "small": (1, 14)}  # batch and side
VARIANTS = {
    "NHWC, 96": (96, False),
    "NCHW, 96": (96, True),
    "NHWC, 99": (99, False),
    "NCHW, 99": (99, True),
    "NHWC, denormal": (96, False),
}
DENORMAL = 1e-40


@dataclass(frozen=True)
class Timing:
    ms: float
    flops: float
    bytes: float
    is_reference: bool


@dataclass(frozen=True)
class Timer:
    weft: Path
    conditions: Conditions
    directory: Path

    def time(self, graph: OpGraph, *, denormal: bool = False) -> Timing:
        path, inputs = self.directory / "graph.json", self.directory / "inputs.safetensors"
        path.write_text(json.dumps(graph.document()))
        filled = graph.inputs if denormal else {}
        save_file({name: np.full(shape, DENORMAL, "f4") for name, shape in filled.items()}, inputs)
        options = ["--threads", self.conditions.threads, "--seconds", self.conditions.seconds]
        printed = self.conditions.launch(
            self.weft, "bench", path, "--inputs", inputs, "--json", *options
        )
        steps = [step for step in json.loads(printed)["nodes"] if "untimed" not in step["name"]]
        own = [step for step in steps if step["op"] != "Convert"]
        return Timing(
            sum(step["ms"] for step in steps),
            sum(step["flops"] for step in own),
            max(step["bytes"] for step in own),
            any("ref" in step["kernel"] for step in own),
        )


def print_table(timer: Timer, options: argparse.Namespace, size: str) -> None:
    batch, side = SIZES[size]
    forms = {name: Form(batch, VARIANTS[name][0], side, VARIANTS[name][1]) for name in VARIANTS}
    graphs = {name: op_graphs(forms[name]) for name in forms if re.search(options.forms, name)}
    shape = forms["NHWC, 96"].shape()
    copy = timer.time(OpGraph("copy", [node("Neg", "x")], {"x": shape}))
    square = {"x": [1024, 1024]}
    product = timer.time(OpGraph("product", [node("MatMul", "x", "w")], square, {"w": square["x"]}))
    print(f"\n### Tensors of {math.prod(shape) * 4 / 1e6:.3g} MB\n")
    print(f"A copy moves {copy.bytes / copy.ms / 1e6:.0f} GB/s, and a matrix product does", end=" ")
    print(f"{product.flops / product.ms / 1e6:.0f} GFLOP/s.\n")
    print("| Op |", " | ".join(graphs), "|\n| --- |" + " ---: |" * len(graphs))
    for title in op_graphs(forms["NHWC, 96"]):
        if not re.search(options.only, title):
            continue
        cells = []
        for name, by_title in graphs.items():
            timing = timer.time(by_title[title], denormal="denormal" in name)
            limit = max(
                copy.ms * timing.bytes / copy.bytes, product.ms * timing.flops / product.flops
            )
            cells.append(f"{timing.ms / limit:.1f}{' (ref)' * timing.is_reference}")
        print("|", title, "|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench --ops", description=__doc__)
    add = parser.add_argument
    add("--only", default="", help="a regular expression for the ops, such as 'Pool|LRN'")
    add("--forms", default="", help=f"a regular expression for these: {'; '.join(VARIANTS)}")
    add("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    add("--threads", type=int, default=2, help="default 2")
    add("--seconds", type=float, default=0.05, help="of timed runs per reading; default 0.05")
    add("--avx2", action="store_true", help="cap to AVX2")
    add("--weft", type=Path, default=ROOT / "build/weft", help="another binary to time")
    add("--launcher", default="", help="a command to run it under, such as taskset -c 0-3")
    options = parser.parse_args()
    launcher = shlex.split(options.launcher)
    conditions = Conditions(options.threads, options.seconds, options.avx2, launcher)
    with tempfile.TemporaryDirectory() as directory:
        for size in options.sizes:
            print_table(Timer(options.weft, conditions, Path(directory)), options, size)


if __name__ == "__main__":
    main()
