"""Times the digit model at batch 1 through ONNX Runtime's C API, and prints the median in ms.

usage: python -m benchmarks.digits_baseline THREADS INPUTS WEFTS_OUTPUTS

The wheel has the C library but not its header. The API is a table of functions whose places never
change, so ctypes can set the session up. The timed calls are made from C.
"""

import ctypes
import importlib.util
import os
import shlex
import subprocess
import sys
import tempfile
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

from benchmarks.accuracy import TOLERANCE, Array
from benchmarks.suite import ROOT

RUNS = 30000
OUTPUTS = ("logits", "probabilities")
PLACES = {
    "GetErrorMessage": 2,
    "CreateEnv": 3,
    "DisableTelemetryEvents": 6,
    "CreateSessionFromArray": 8,
    "Run": 9,
    "CreateSessionOptions": 10,
    "SetIntraOpNumThreads": 24,
    "CreateTensorWithDataAsOrtValue": 49,
    "CreateCpuMemoryInfo": 69,
}
LOG_ERRORS = 3


def build_digits_model() -> bytes:
    """graphs/digits.yaml, channels-first throughout, so that it needs no Transpose."""
    weights = load_file(ROOT / "graphs/digits.safetensors")
    constants = {name: weights[name] for name in ("bias1", "bias2", "bias3")}
    constants |= {name: weights[name].transpose(3, 2, 0, 1) for name in ("filter1", "filter2")}
    constants["dense"] = weights["dense"].reshape(16, 32, 10).transpose(1, 0, 2).reshape(512, 10)
    constants["scale"] = np.array(0.0625, np.float32)
    node = helper.make_node
    nodes = [
        node("Mul", ["image", "scale"], ["scaled"]),
        node("Conv", ["scaled", "filter1", "bias1"], ["conv1"], pads=[1] * 4),
        node("Relu", ["conv1"], ["relu1"]),
        node("Conv", ["relu1", "filter2", "bias2"], ["conv2"], pads=[1] * 4),
        node("Relu", ["conv2"], ["relu2"]),
        node("MaxPool", ["relu2"], ["pool"], kernel_shape=[2, 2], strides=[2, 2]),
        node("Flatten", ["pool"], ["flat"]),
        node("Gemm", ["flat", "dense", "bias3"], ["logits"]),
        node("Softmax", ["logits"], ["probabilities"]),
    ]
    graph = helper.make_graph(
        nodes,
        "digits",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 1, 8, 8])],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 10]) for name in OUTPUTS],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    return bytes(model.SerializeToString())


class Api:
    def __init__(self) -> None:
        package = importlib.util.find_spec("onnxruntime")
        if not package or not package.origin:
            sys.exit("onnxruntime is not installed")
        path = next(Path(package.origin).parent.glob("capi/libonnxruntime.so*"))
        get_base = ctypes.CDLL(str(path)).OrtGetApiBase
        get_base.restype = POINTER(c_void_p)
        self.table = CFUNCTYPE(POINTER(c_void_p), ctypes.c_uint32)(get_base()[0])(1)

    def check(self, status: int | None) -> None:
        if status:
            sys.exit(CFUNCTYPE(c_char_p, c_void_p)(self.find("GetErrorMessage"))(status).decode())

    def find(self, name: str) -> int:
        return int(self.table[PLACES[name]])

    def call(self, name: str, *arguments: Any) -> None:
        self.check(CFUNCTYPE(c_void_p, *[c_void_p] * len(arguments))(self.find(name))(*arguments))

    def create(self, name: str, *arguments: Any) -> c_void_p:
        made = c_void_p()
        self.call(name, *arguments, byref(made))
        return made

    def view(self, array: Array) -> c_void_p:
        memory = self.create("CreateCpuMemoryInfo", 0, 0)
        shape = (c_int64 * array.ndim)(*array.shape)
        where = (memory, array.ctypes.data, array.nbytes)
        kind = (shape, array.ndim, TensorProto.FLOAT)
        return self.create("CreateTensorWithDataAsOrtValue", *where, *kind)


def build_timer() -> Any:
    with tempfile.TemporaryDirectory() as scratch:
        source, library = Path(__file__).with_name("timed_calls.c"), Path(scratch, "timer.so")
        compiler = shlex.split(os.environ.get("CC", "cc"))
        subprocess.run([*compiler, "-O2", "-shared", "-fPIC", source, "-o", library], check=True)
        time_calls = ctypes.CDLL(str(library)).time_calls
    time_calls.argtypes, time_calls.restype = [c_void_p, c_void_p, c_size_t, c_void_p], c_void_p
    return time_calls


def median_ms(threads: int, image: Array, expected: dict[str, Array]) -> float:
    api, model = Api(), build_digits_model()
    environment = api.create("CreateEnv", LOG_ERRORS, b"digits")
    api.call("DisableTelemetryEvents", environment)
    options = api.create("CreateSessionOptions")  # with every optimization, by default
    api.call("SetIntraOpNumThreads", options, threads)
    session = api.create("CreateSessionFromArray", environment, model, len(model), options)

    # The tensors are made once and are the caller's, as weft's are.
    results = {name: np.zeros((1, 10), np.float32) for name in OUTPUTS}
    lists: list[Any] = [
        (c_char_p * 1)(b"image"),
        (c_void_p * 1)(api.view(image)),
        (c_char_p * 2)(*(name.encode() for name in results)),
        (c_void_p * 2)(*(api.view(result) for result in results.values())),
    ]
    names, inputs, output_names, outputs = map(ctypes.addressof, lists)
    arguments = (c_void_p * 8)(session, None, names, inputs, 1, output_names, 2, outputs)
    seconds = np.zeros(RUNS)
    api.check(build_timer()(api.find("Run"), arguments, RUNS, seconds.ctypes.data))
    for name, result in results.items():
        if not np.abs(result - expected[name]).max() <= TOLERANCE * np.abs(result).max():
            sys.exit(f"ONNX Runtime and weft disagree on {name}")
    return 1000 * float(np.median(seconds))


if __name__ == "__main__":
    thread_count, inputs_file, outputs_file = sys.argv[1:]
    pixels = load_file(inputs_file)["image"].reshape(1, 1, 8, 8)
    print(median_ms(int(thread_count), pixels, load_file(outputs_file)))
