"""Runs ONNX's own node tests, from the installed package."""

import argparse
import subprocess
import tempfile
import warnings
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests
from safetensors.numpy import load_file, save_file

PASSED, REJECTED, WRONG = "passed", "rejected", "wrong"
FED_TYPES = (np.float32, np.int32, np.int64, np.uint8)
# The inputs that decide shapes and axes, by position. They are bound as constants.
SHAPE_INPUTS = {
    "ConstantOfShape": (0,),
    "Dropout": (2,),
    "Pad": (1, 3),
    "Range": (0, 1, 2),
    "Resize": (1, 2, 3),
    "Slice": (1, 2, 3, 4),
    **dict.fromkeys(
        ("Expand", "Reshape", "Split", "Squeeze", "Tile", "Unsqueeze", "Upsample"), (1,)
    ),
}


def as_array(given: Any) -> Any:
    if isinstance(given, onnx.TensorProto):
        return onnx.numpy_helper.to_array(given)
    return np.asarray(given) if isinstance(given, np.generic) else given


def is_runtime_input(array: Any) -> bool:
    return isinstance(array, np.ndarray) and array.dtype in FED_TYPES


def find_shape_inputs(graph: Any) -> set[str]:
    names = set()
    for node in graph.node:
        positions = (
            (1,) if node.op_type.startswith("Reduce") else SHAPE_INPUTS.get(node.op_type, ())
        )
        names |= {name for position, name in enumerate(node.input) if position in positions}
    return names


def write_case(test: Any, directory: Path) -> None:
    model = onnx.ModelProto()
    model.CopyFrom(test.model)
    graph, fed = model.graph, {}
    for port, given in zip(graph.input, map(as_array, test.data_sets[0][0]), strict=False):
        if port.name in find_shape_inputs(graph) and isinstance(given, np.ndarray):
            graph.initializer.append(onnx.numpy_helper.from_array(given, port.name))
        elif is_runtime_input(given):
            fed[port.name] = given.copy()  # contiguous, and a scalar stays one
    onnx.save(model, directory / "model.onnx")
    save_file(fed, directory / "inputs.safetensors")


def find_mismatch(got: Any, want: Any, test: Any) -> str:
    """Within the test's own tolerance, or a millionth of the largest magnitude."""
    if not is_runtime_input(want) or got.dtype != want.dtype or got.shape != want.shape:
        return f"it gave {got.dtype} {got.shape}"
    if want.dtype != np.float32:
        return "" if np.array_equal(got, want) else "its integers differ"
    slack = max(test.atol, 1e-6 * np.abs(want[np.isfinite(want)]).max(initial=0))
    is_close = np.allclose(got, want, rtol=test.rtol, atol=slack, equal_nan=True)
    return "" if is_close else f"it is off by {np.abs(got - want).max():.2g}"


def run_case(test: Any, weft: Path, directory: Path) -> tuple[str, str]:
    write_case(test, directory)
    files = ["model.onnx", "--inputs", "inputs.safetensors", "--output", "outputs.safetensors"]
    done = subprocess.run(
        [weft, "run", *files], cwd=directory, capture_output=True, text=True, check=False
    )
    if done.returncode:
        return REJECTED if done.returncode == 1 else WRONG, done.stderr.strip()
    outputs = load_file(directory / "outputs.safetensors")
    for port, want in zip(test.model.graph.output, test.data_sets[0][1], strict=True):
        if reason := find_mismatch(outputs[port.name], as_array(want), test):
            return WRONG, f"{port.name}: {reason}"
    return PASSED, ""


def is_float32(test: Any) -> bool:
    """Its data is float32, and so are its results."""
    inputs, outputs = ([as_array(each) for each in side] for side in test.data_sets[0])
    return all(is_runtime_input(each) and each.dtype == np.float32 for each in inputs[:1] + outputs)


def run_node_tests(options: argparse.Namespace) -> bool:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # some cases overflow on purpose
        tests = [test for test in load_model_tests(kind="node") if options.match in test.name]
    totals: Counter[str] = Counter()
    by_op: defaultdict[str, Counter[str]] = defaultdict(Counter)
    with tempfile.TemporaryDirectory() as scratch:
        for test in tests:
            verdict, reason = run_case(test, options.weft.resolve(), Path(scratch))
            totals[verdict] += 1
            nodes = test.model.graph.node
            is_alone = len(nodes) == 1 and not test.name.endswith("_expanded")
            counts = is_alone and is_float32(test) and "unsupported ops" not in reason
            if counts:
                by_op[nodes[0].op_type][verdict] += 1
            if verdict == WRONG or (verdict == REJECTED and counts):
                print(f"{test.name}: {verdict}: {reason}")
    tallies = (f"{op} {each[PASSED]}/{each.total()}" for op, each in sorted(by_op.items()))
    print(f"\nFloat32 tests of supported ops that passed: {', '.join(tallies)}")
    print(f"\nONNX {onnx.__version__}, {len(tests)} tests:", end=" ")
    print(", ".join(f"{totals[verdict]} {verdict}" for verdict in (PASSED, REJECTED, WRONG)))
    return not totals[WRONG]
