"""Writes inputs for an exported model, ONNX Runtime's answers to them, and OpenVINO's own format.

usage: python -m benchmarks.models.expected_outputs DIRECTORY NAME...
"""

import sys
from pathlib import Path

import numpy as np
import onnxruntime
import openvino
from safetensors.numpy import save_file

from benchmarks.models.zoo import CHECKED_BATCHES, MODELS, get_case


def write_expected_outputs(name: str, directory: Path) -> None:
    cases = [get_case(name, batch, directory) for batch in CHECKED_BATCHES]
    network, path = cases[0].network, cases[0].model_file("onnx")
    if name in MODELS:
        converted = openvino.Core().read_model(path)
        openvino.save_model(converted, cases[0].model_file("openvino.xml"), compress_to_fp16=False)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    for case in cases:
        noise = np.random.default_rng(2).standard_normal((case.batch, *network.sample_shape))
        inputs = {"input": noise.astype(np.float32)}
        save_file(inputs, case.inputs)
        save_file({"logits": session.run(None, inputs)[0]}, case.expected)


if __name__ == "__main__":
    for each in sys.argv[2:]:
        write_expected_outputs(each, Path(sys.argv[1]))
