"""Takes one reading of an engine, in a process that has ended before the next one starts."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file

from benchmarks.accuracy import compute_relative_error
from benchmarks.suite import Case

# Disables the baselines' telemetry. OpenVINO's checks the CI environment variable.
NO_TELEMETRY = {"CI": "true", "ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
AVX2_CAP = {
    "WEFT_MAX_ISA": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


class EngineError(Exception):
    pass


@dataclass(frozen=True)
class Reading:
    median_ms: float
    load_ms: float  # from opening the model to the first result
    peak_rss_mb: float
    error: float  # against PyTorch, as a share of the largest output


@dataclass(frozen=True)
class Conditions:
    """What every engine runs under."""

    threads: int
    seconds: float
    avx2: bool
    launcher: Sequence[str]

    def start(self, command: Sequence[object], **pipes: Any) -> subprocess.Popen[str]:
        words = [*self.launcher, *map(str, command)]
        environment = os.environ | NO_TELEMETRY | (AVX2_CAP if self.avx2 else {})
        try:
            return subprocess.Popen(words, env=environment, text=True, **pipes)
        except OSError as error:
            raise EngineError(str(error)) from error

    def launch(self, *command: object) -> str:
        with self.start(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            printed, messages = process.communicate()
        if process.returncode:
            words, reason = shlex.join(map(str, command)), messages.strip() or "no message"
            raise EngineError(f"{words} ended with {process.returncode}: {reason}")
        return printed


@dataclass(frozen=True)
class Baseline:
    title: str
    package: str
    can_cap_to_avx2: bool = False
    batch_setup: str | None = None  # another way to run a batch, faster on some 2-D networks
    fastest_setups: dict[Case, str] = field(default_factory=dict, compare=False)

    def describe(self) -> str:
        return f"{self.title} {version(self.package)}"

    def read_setup(self, setup: str, case: Case, conditions: Conditions) -> Reading:
        worker = [sys.executable, "-m", "benchmarks.baselines", setup]
        printed = conditions.launch(
            *worker, conditions.threads, conditions.seconds, *case.arguments()
        )
        return Reading(**json.loads(printed.splitlines()[-1]))

    def read(self, case: Case, conditions: Conditions) -> Reading:
        """The first reading of a case tries each set-up. Later ones keep to the fastest."""
        setups = [self.package]
        if case in self.fastest_setups:
            setups = [self.fastest_setups[case]]
        elif self.batch_setup and case.batch > 1 and case.network.is_2d:
            setups.append(self.batch_setup)
        readings = {setup: self.read_setup(setup, case, conditions) for setup in setups}
        self.fastest_setups[case] = min(setups, key=lambda setup: readings[setup].median_ms)
        return readings[self.fastest_setups[case]]

    def finish(self) -> None:
        """Ends what it has kept running between readings."""


@dataclass(frozen=True)
class Weft:
    binary: Path
    options: tuple[str, ...] = ()
    errors: dict[Case, float] = field(default_factory=dict, compare=False)

    @property
    def title(self) -> str:
        return shlex.join(["weft", *self.options])

    def launch(self, command: str, case: Case, conditions: Conditions, *more: object) -> str:
        files = [case.graph, "--weights", case.weights]
        sizes = ["--dim", f"batch={case.batch}", "--threads", conditions.threads]
        return conditions.launch(self.binary, command, *files, *sizes, *self.options, *more)

    def measure_error(self, case: Case, conditions: Conditions) -> float:
        with tempfile.TemporaryDirectory() as scratch:
            output = Path(scratch, "output.safetensors")
            self.launch("run", case, conditions, "--inputs", case.inputs, "--output", output)
            return compute_relative_error(load_file(output)["logits"], case)

    def read(self, case: Case, conditions: Conditions) -> Reading:
        if case not in self.errors:  # once is enough, since weft gives the same bits every time
            self.errors[case] = self.measure_error(case, conditions)
        more = ["--inputs", case.inputs, "--seconds", conditions.seconds, "--json"]
        timing = json.loads(self.launch("bench", case, conditions, *more))
        error = self.errors[case]
        return Reading(timing["median_ms"], timing["load_ms"], timing["peak_rss_mb"], error)


Engine = Baseline | Weft

OPENVINO = Baseline("OpenVINO", "openvino", can_cap_to_avx2=True)
ONNX_RUNTIME = Baseline("ONNX Runtime", "onnxruntime")
NCNN = Baseline("ncnn", "ncnn", batch_setup="ncnn:together")
BASELINES = {baseline.package: baseline for baseline in (OPENVINO, ONNX_RUNTIME, NCNN)}
