"""Writes the files that a case needs: each engine's model, an input, and PyTorch's answer.

usage: python -m benchmarks.export KIND NETWORK BATCH DIRECTORY
"""

import shutil
import subprocess
import sys
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import ncnn
import openvino
import pnnx
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from benchmarks.accuracy import CHECKED_STEPS
from benchmarks.baselines import load_ncnn
from benchmarks.networks import BUILDERS, seed_weights
from benchmarks.pytorch_step import make_step
from benchmarks.suite import Case, Network, TrainingCase

CALIBRATION_BATCH = 4  # samples from which seeded networks take their batch-norm statistics
NCNN_SHAPE_HINTS = -23330  # their key in a .param file


def create_samples(network: Network, batch: int, seed: int) -> Tensor:
    generator = torch.Generator().manual_seed(seed)
    return network.input_scale * torch.randn(batch, *network.sample_shape, generator=generator)


def write_weights(model: nn.Module, case: Case) -> None:
    if case.network.checkpoint:
        shutil.copyfile(hf_hub_download(case.network.checkpoint, "model.safetensors"), case.weights)
        model.load_state_dict(load_file(case.weights))
    else:
        torch.manual_seed(0)
        seed_weights(model, create_samples(case.network, CALIBRATION_BATCH, seed=1))
        save_file(model.state_dict(), case.weights)


def write_onnx(model: nn.Module, case: Case) -> None:
    torch.onnx.export(
        model,
        (create_samples(case.network, 1, seed=1),),
        case.model_file("onnx"),
        input_names=["input"],
        output_names=["logits"],
        dynamic_axes={"input": {0: "batch"}, "logits": {0: "batch"}},
        dynamo=False,  # the tracing exporter can be told to keep LRN whole
    )


def write_openvino(case: Case) -> None:
    """OpenVINO can read ONNX, but loads its own format faster."""
    converted = openvino.Core().read_model(case.model_file("onnx"))
    openvino.save_model(converted, case.model_file("openvino.xml"), compress_to_fp16=False)


def write_ncnn(case: Case) -> None:
    shape = ",".join(map(str, (1, *case.network.sample_shape)))
    command = [pnnx.EXEC_PATH, "model.onnx", f"inputshape=[{shape}]", "fp16=0"]
    with tempfile.TemporaryDirectory(dir=case.directory) as scratch:  # pnnx leaves many files
        Path(scratch, "model.onnx").symlink_to(case.model_file("onnx"))
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)
        if done.returncode:
            sys.exit(f"pnnx failed:\n{done.stderr}")
        for suffix in ("ncnn.param", "ncnn.bin"):
            Path(scratch, f"model.{suffix}").rename(case.model_file(suffix))


def add_ncnn_shape_hints(case: Case) -> None:
    """Notes each layer's output shapes, by which ncnn picks its Winograd tile. pnnx omits them."""
    param = case.model_file("ncnn.param")
    magic, counts, *layers = param.read_text().splitlines()
    net = load_ncnn(case, torch.get_num_threads())
    with net.create_extractor() as extractor:
        extractor.set_light_mode(False)  # keep every layer's outputs
        sample = create_samples(case.network, 1, seed=1)[0].numpy()
        extractor.input("in0", ncnn.Mat(sample))
        for index, layer in enumerate(layers):
            _kind, _name, input_count, output_count, *rest = layer.split()
            names = rest[int(input_count) :][: int(output_count)]
            blobs = (extractor.extract(name)[1] for name in names)
            hints = [size for blob in blobs for size in (blob.dims, blob.w, blob.h, blob.c)]
            layers[index] += f" {NCNN_SHAPE_HINTS}={len(hints)},{','.join(map(str, hints))}"
    param.write_text("\n".join([magic, counts, *layers, ""]))


def write_inputs(case: Case, batch: Tensor, **others: Tensor) -> None:
    fed = batch.movedim(1, -1).contiguous() if case.network.channels_last else batch
    save_file({case.network.input_name: fed, **others}, case.inputs)


def create_labelled_samples(
    model: nn.Module, network: Network, count: int
) -> tuple[Tensor, Tensor]:
    # On pixel-sized inputs the seeded AlexNet would diverge.
    batch = create_samples(network, count, seed=2) / network.input_scale
    classes = model(batch[:1]).shape[1]
    return batch, torch.randint(classes, [count], generator=torch.Generator().manual_seed(3))


def write_training_batch(model: nn.Module, case: Case) -> None:
    batch, labels = create_labelled_samples(model, case.network, case.batch)
    write_inputs(case, batch, label=labels)
    step = make_step(model)
    with torch.enable_grad():
        losses = [step(batch, labels) for _ in range(CHECKED_STEPS)]
    save_file({"losses": torch.tensor(losses)}, case.expected)


def write_batch(model: nn.Module, case: Case) -> None:
    batch = create_samples(case.network, case.batch, seed=2)
    write_inputs(case, batch)
    save_file({"logits": torch.cat([model(sample) for sample in batch.split(1)])}, case.expected)


def export(case: Case) -> None:
    model = BUILDERS[case.network.name]().eval()
    case.directory.mkdir(parents=True, exist_ok=True)
    # Files move into place only when whole, and those that `is_exported` looks for move last.
    with torch.no_grad(), tempfile.TemporaryDirectory(dir=case.directory) as scratch:
        draft = replace(case, directory=Path(scratch))
        if case.weights.exists():
            model.load_state_dict(load_file(case.weights))
        else:
            write_weights(model, draft)
            write_onnx(model, draft)
            write_openvino(draft)
            write_ncnn(draft)
            if case.network.is_2d:  # its 3-D convolution has no choices to make
                add_ncnn_shape_hints(draft)
        (write_training_batch if isinstance(case, TrainingCase) else write_batch)(model, draft)
        last = (draft.weights, draft.expected)
        for path in sorted(draft.directory.iterdir(), key=lambda path: path in last):
            path.replace(case.directory / path.name)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the tracing exporter warns of its own deprecation
    export(Case.from_arguments(*sys.argv[1:]))
