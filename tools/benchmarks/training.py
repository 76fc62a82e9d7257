"""Takes readings of a training step. A baseline's process lasts for all the rounds of a case."""

import csv
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file

from benchmarks.accuracy import CHECKED_STEPS, LATER_TOLERANCE, compute_loss_errors
from benchmarks.engines import Baseline, Conditions, EngineError, Reading, Weft
from benchmarks.suite import ROOT, Case

TENSORFLOW_PYTHON = os.environ.get("WEFT_BENCH_TENSORFLOW", ROOT / ".deps/tensorflow/bin/python")


def should_enable_tensorflow_onednn(case: Case, conditions: Conditions) -> bool:
    """Without AVX-512 its 3-D filter gradient is a reference kernel, and a step takes minutes."""
    has_avx512 = "avx512f" in Path("/proc/cpuinfo").read_text() and not conditions.avx2
    return case.network.is_2d or has_avx512


def compute_first_loss_error(losses: Sequence[float], case: Case) -> float:
    first, *later = compute_loss_errors(losses, load_file(case.expected)["losses"].tolist())
    if max(later) > LATER_TOLERANCE:
        raise EngineError(f"its loss after an update is {max(later):.1%} from PyTorch's")
    return first


@dataclass(frozen=True)
class TrainingWeft(Weft):
    def train(self, case: Case, conditions: Conditions, data: Path, epochs: int) -> list[float]:
        """The loss of each step."""
        with tempfile.TemporaryDirectory() as scratch:
            log, saved = Path(scratch, "losses.csv"), Path(scratch, "trained.safetensors")
            files = ["--data", data, "--log", log, "--save", saved]
            self.launch("train", case, conditions, *files, "--epochs", epochs, "--no-shuffle")
            return [float(row["loss"]) for row in csv.DictReader(log.read_text().splitlines())]

    def measure_error(self, case: Case, conditions: Conditions) -> float:
        return compute_first_loss_error(
            self.train(case, conditions, case.inputs, CHECKED_STEPS), case
        )


class Trainer:
    """A running benchmarks.trainer."""

    def __init__(self, command: Sequence[object], conditions: Conditions) -> None:
        with ExitStack() as stack:
            self.messages = stack.enter_context(tempfile.TemporaryFile("w+"))
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.messages}
            self.process = stack.enter_context(conditions.start(command, **pipes))
            stack.callback(self.process.kill)
            self.start = self.receive()
            self.close = stack.pop_all().close

    def receive(self) -> Any:
        assert self.process.stdout
        if line := self.process.stdout.readline():
            return json.loads(line)
        status = self.process.wait()
        self.messages.seek(0)
        raise EngineError(f"it ended with {status}: {self.messages.read().strip()}")

    def time_steps(self) -> Any:
        print(file=self.process.stdin, flush=True)
        return self.receive()


@dataclass(frozen=True)
class TrainingBaseline(Baseline):
    mode: str = "eager"
    python: str = sys.executable
    running: dict[Case, Trainer] = field(default_factory=dict, compare=False)
    versions: set[str] = field(default_factory=set, compare=False)

    def describe(self) -> str:
        return " ".join([self.title, *self.versions])

    def read(self, case: Case, conditions: Conditions) -> Reading:
        if case not in self.running:
            onednn = f"TF_ENABLE_ONEDNN_OPTS={should_enable_tensorflow_onednn(case, conditions):d}"
            worker = [
                "env",
                onednn,
                self.python,
                "-m",
                "benchmarks.trainer",
                self.package,
                self.mode,
            ]
            settings = [conditions.threads, conditions.seconds, *case.arguments()]
            self.running[case] = Trainer([*worker, *settings], conditions)
        trainer = self.running[case]
        self.versions.add(trainer.start["version"])
        error = compute_first_loss_error(trainer.start["losses"], case)
        return Reading(**trainer.time_steps(), load_ms=trainer.start["load_ms"], error=error)

    def finish(self) -> None:
        while self.running:
            self.running.popitem()[1].close()


TRAINING_BASELINES = {
    "tensorflow": TrainingBaseline("TensorFlow", "tensorflow", True, python=str(TENSORFLOW_PYTHON)),
    "pytorch": TrainingBaseline("PyTorch", "pytorch", True),
    "pytorch-compiled": TrainingBaseline("PyTorch compiled", "pytorch", True, mode="compiled"),
}
