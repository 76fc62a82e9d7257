"""Times every kernel that can run each of many random layers, and judges the one that `auto` picks.

The pick must be within 10% of the fastest on 90% of the layers, and never more than 10% slower than
oneDNN's direct convolution in its best layout. Exits 1 if it is not. Layers lie between
channels-last tensors, so a time includes the conversions that a blocked kernel needs; the last
figure leaves them out.
"""

import argparse
import json
import math
import random
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean, median
from typing import Any

from benchmarks.suite import ROOT

MARGIN = 1.10
SHARE_WITHIN_MARGIN = 0.9
# In multiplications, or vectors of them for depthwise layers. Larger layers would only take longer.
WORK = range(4_000_000, 60_000_000)
MOST_ELEMENTS = 2_000_000
COPIES = 8  # of a layer in one graph, at least; a smaller graph might be planned for one thread
WIDTHS = (16, 24, 32, 48, 64, 96, 128, 160, 192, 256, 384, 512, 1024)

Json = dict[str, Any]
Way = tuple[str, str]  # a kernel, and the layout of its output


@dataclass(frozen=True)
class Kind:
    name: str
    sizes: Sequence[tuple[int, ...]]
    strides: Sequence[int] = (1,)
    dilations: Sequence[int] = (1,)


KINDS = (
    Kind("1x1", [(1, 1)], (1, 1, 1, 2)),
    Kind("3x3", [(3, 3)]),
    Kind("large", [(5, 5), (7, 7), (1, 7), (7, 1)]),
    Kind("3-D", [(3, 3, 3), (1, 3, 3), (3, 1, 1)], (1, 1, 2)),
    Kind("strided", [(3, 3), (5, 5), (7, 7)], (2, 2, 3)),
    Kind("dilated", [(3, 3)], dilations=(2, 4, 6)),
    Kind("grouped", [(3, 3), (3, 3), (1, 1)], (1, 1, 2)),
    Kind("depthwise", [(3, 3), (5, 5), (7, 7)], (1, 1, 2)),
    Kind("transposed", [(2, 2), (3, 3), (4, 4)], (2, 2, 1)),
    Kind("stem", [(3, 3), (5, 5), (7, 7), (4, 4)], (1, 2, 2)),
    Kind("one pixel", [(1, 1)]),
)


@dataclass(frozen=True)
class Layer:
    """A transposed layer is the input gradient of the convolution that the rest describes."""

    kind: str
    batch: int
    space: tuple[int, ...]
    ins: int
    outs: int
    groups: int
    size: tuple[int, ...]
    stride: int
    dilation: int
    source: str  # the op that makes its input: half of a Relu's outputs are zeros

    def __str__(self) -> str:
        extras = {"stride": self.stride, "dilation": self.dilation, "groups": self.groups}
        return (
            f"{self.kind}: {self.batch} of {'x'.join(map(str, self.space))}, "
            f"{self.ins} to {self.outs}, {'x'.join(map(str, self.size))}"
            + "".join(f", {name} {value}" for name, value in extras.items() if value > 1)
            + (", after Relu" if self.source == "Relu" else "")
        )

    @property
    def image(self) -> list[int]:
        return [self.batch, *self.space, self.ins]

    @property
    def result(self) -> list[int]:
        return [self.batch, *(math.ceil(side / self.stride) for side in self.space), self.outs]

    def is_within_limits(self) -> bool:
        work = math.prod(self.result) * math.prod(self.size) * self.ins // self.groups
        work *= {"depthwise": 8, "one pixel": 32}.get(self.kind, 1)
        return work in WORK and math.prod(self.image) + math.prod(self.result) < MOST_ELEMENTS

    def graph(self, ways: Sequence[Way | None]) -> Json:
        """The layer once for each way, so that they alternate under the same conditions."""
        transposed = self.kind == "transposed"
        op = "Conv2DBackpropInput" if transposed else f"Conv{len(self.space)}D"
        window = {"strides": self.stride, "dilations": self.dilation, "padding": "SAME"}
        axes = list(range(len(self.space) + 1))
        nodes: list[Json] = []
        for i, way in enumerate(ways):
            pin = {"kernel": way[0], "layout": way[1]} if way else {}
            operands = [self.image, f"w{i}", f"in{i}"] if transposed else [f"in{i}", f"w{i}"]
            nodes.append({"name": f"in{i}", "op": self.source, "inputs": [f"x{i}"]})
            nodes.append({"name": f"conv{i}", "op": op, "inputs": operands, **window, **pin})
            # So that every kernel writes to the arena, as it would within a network.
            nodes.append({"name": f"out{i}", "op": "Sum", "inputs": [f"conv{i}", axes]})
        copies = range(len(ways))
        filter_shape = [*self.size, self.ins // self.groups, self.outs]
        return {
            "weft": 1,
            "inputs": {
                f"x{i}": {"shape": self.result if transposed else self.image} for i in copies
            },
            "constants": {f"w{i}": {"shape": filter_shape} for i in copies},
            "nodes": nodes,
            "outputs": [f"out{i}" for i in copies],
        }


def create_random_layer(kind: Kind, rng: random.Random) -> Layer:
    def width() -> int:
        return rng.randint(5, 200) if rng.random() < 0.25 else rng.choice(WIDTHS)

    while True:
        size, ins, outs, groups = rng.choice(kind.sizes), width(), width(), 1
        side = 1 if kind.name == "one pixel" else round(7 * 16 ** rng.random())
        if kind.name == "stem":
            ins = rng.choice((1, 3, 3, 4))
        elif kind.name == "depthwise":
            groups = outs = ins
        elif kind.name == "grouped":
            groups = rng.choice((2, 3, 4, 8, 16, 32))
            ins = outs = groups * rng.choice((4, 8, 16, 24, 32, 56))
        layer = Layer(
            kind.name,
            rng.choice((1, 1, 1, 2, 4, 8, 16)),
            (rng.randint(2, 16), side, side)[-len(size) :],
            ins,
            outs,
            groups,
            size,
            rng.choice(kind.strides),
            rng.choice(kind.dilations),
            "Neg" if kind.name == "stem" or rng.random() < 0.4 else "Relu",
        )
        if layer.is_within_limits():
            return layer


@dataclass(frozen=True)
class Timing:
    kernel: str
    layout: str
    us: float
    converting_us: float  # a part of `us`
    estimated_us: float

    def __str__(self) -> str:
        return f"{self.kernel} {self.layout} {self.us:.1f} us ({self.estimated_us:.1f} estimated)"


@dataclass(frozen=True)
class Verdict:
    layer: Layer
    pick: Timing
    timings: Sequence[Timing]  # fastest first

    @property
    def family(self) -> str:
        return self.pick.kernel.partition(":")[0]

    def ratio(self, family: str = "", free_conversions: bool = False) -> float:
        competitors = [
            timing.us - free_conversions * timing.converting_us
            for timing in self.timings
            if timing.kernel.startswith(family)
        ]
        return self.pick.us / min(competitors, default=math.inf)


def run_weft(command: Sequence[str], graph: Json, options: argparse.Namespace) -> list[Json]:
    """The nodes that the command reports for the copies of the layer."""
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        json.dump(graph, file)
        file.flush()
        threads = ["--threads", str(options.threads)] if options.threads else []
        done = subprocess.run(
            [*command, file.name, *threads], capture_output=True, text=True, check=False
        )
    if done.returncode:
        sys.exit(f"{shlex.join(command)} failed:\n{done.stderr}")
    nodes = json.loads(done.stdout)["nodes"]
    copies = [
        node for i in range(len(graph["outputs"])) for node in nodes if node["name"] == f"conv{i}"
    ]
    for node in copies:
        node["converting_ms"] = 0.0
    for node in nodes:
        if node["op"] == "Convert" and (copy := re.match(r"(?:x|in|conv)(\d+)", node["name"])):
            copies[int(copy[1])]["converting_ms"] += node.get("ms", 0.0)
    return copies


def evaluate_choice(layer: Layer, options: argparse.Namespace) -> Verdict:
    plan = [options.weft, "plan", "--format", "json"]
    planned = run_weft(plan, layer.graph([None] * COPIES), options)[0]
    ways = [(each["kernel"], each["layouts"][0]) for each in planned["candidates"]]
    # Only once it is chosen does oneDNN say that it has nothing but a reference kernel, which would
    # take a hundred times as long as the rest.
    pinned = run_weft(plan, layer.graph(ways * math.ceil(COPIES / len(ways))), options)
    ways = [way for way, node in zip(ways, pinned, strict=False) if ":ref" not in node["kernel"]]

    copies = ways * math.ceil(COPIES / len(ways))
    bench = [*shlex.split(options.launcher), options.weft, "bench", "--json"]
    bench += ["--seconds", str(options.seconds)]
    readings: dict[Way, list[Json]] = {way: [] for way in ways}
    rounds = [run_weft(bench, layer.graph(copies), options) for _ in range(options.rounds)]
    # A shared machine's pace can halve from one round to the next, so each is scaled to the best.
    paces = [geometric_mean(node["ms"] for node in nodes) for nodes in rounds]
    for nodes, pace in zip(rounds, paces, strict=True):
        for way, node in zip(copies, nodes, strict=True):
            readings[way].append(node | {"scale": min(paces) / pace})
    timings = {}
    for way, nodes in readings.items():
        us, converting_us = (
            median(node[key] * node["scale"] for node in nodes) * 1e3
            for key in ("ms", "converting_ms")
        )
        estimated_us = nodes[0]["estimated_ms"] * 1e3
        timings[way] = Timing(
            nodes[0]["kernel"], way[1], us + converting_us, converting_us, estimated_us
        )
    pick = timings[planned["kernel"], planned["layouts"][0]]
    return Verdict(layer, pick, sorted(timings.values(), key=lambda timing: timing.us))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench --choices", description=__doc__)
    add = parser.add_argument
    add("--layers", type=int, default=110, help="how many (default: %(default)s)")
    add("--kinds", default=",".join(kind.name for kind in KINDS), help="(default: %(default)s)")
    add("--seed", type=int, default=1)
    add("--seconds", type=float, default=0.03, help="for each reading (default: %(default)s)")
    add("--rounds", type=int, default=7, help="readings of each layer (default: %(default)s)")
    add("--threads", type=int, help="(default: one for each core)")
    add("--all", action="store_true", help="list every timing, and not just the misses")
    add("--weft", default=str(ROOT / "build" / "weft"), help="the binary to time")
    add("--launcher", default="", help="a command to run it under, such as taskset -c 0-3")
    options = parser.parse_args()
    if min(options.layers, options.rounds) < 1:
        parser.error("--layers and --rounds must be at least 1")
    known = {kind.name: kind for kind in KINDS}
    if unknown := set(options.kinds.split(",")) - known.keys():
        parser.error(f"no such kind of layer: {', '.join(sorted(unknown))}")
    options.kinds = [known[name] for name in options.kinds.split(",")]
    return options


def main() -> int:
    options = parse_options()
    rng = random.Random(options.seed)
    verdicts = []
    for index in range(options.layers):
        verdict = evaluate_choice(
            create_random_layer(options.kinds[index % len(options.kinds)], rng), options
        )
        verdicts.append(verdict)
        if options.all or verdict.ratio() > MARGIN:
            print(f"{verdict.layer}\n  {verdict.ratio():.2f}x with {verdict.pick}")
            for timing in verdict.timings if options.all else verdict.timings[:1]:
                print(f"    {timing}", flush=True)

    close = sum(verdict.ratio() <= MARGIN for verdict in verdicts)
    right = sum(verdict.ratio() / verdict.ratio(verdict.family) <= MARGIN for verdict in verdicts)
    worst = max(verdicts, key=lambda verdict: verdict.ratio("onednn"))
    print(f"Within 10% of the fastest: {close} of {len(verdicts)} layers.")
    print(f"With the best tile of the algorithm that it picks: {right} of {len(verdicts)}.")
    print(f"Worst ratio to the fastest: {max(verdict.ratio() for verdict in verdicts):.2f}.")
    print(f"Worst ratio to oneDNN: {worst.ratio('onednn'):.2f} ({worst.layer}).")
    alone = [verdict.ratio("onednn", free_conversions=True) for verdict in verdicts]
    behind = sum(ratio > MARGIN for ratio in alone)
    print(f"Were conversions free: {max(alone):.2f}, and over 10% slower on {behind} layers.")
    return int(close < SHARE_WITHIN_MARGIN * len(verdicts) or worst.ratio("onednn") > MARGIN)


if __name__ == "__main__":
    sys.exit(main())
