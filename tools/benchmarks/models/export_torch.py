"""Writes a torchvision model as ONNX, with seeded weights and a dynamic batch.

usage: python -m benchmarks.models.export_torch DIRECTORY NAME...
"""

import sys
import warnings
from pathlib import Path

import torch
import torchvision
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn

from benchmarks.models.zoo import DYNAMO, EVERY_MODEL, Model
from benchmarks.networks import seed_weights

BUILD_OPTIONS: dict[str, dict[str, bool | None]] = {
    "inception": {"aux_logits": False, "init_weights": False},
    "deeplab": {"weights_backbone": None},
}


def build(model: Model, samples: Tensor) -> nn.Module:
    name = model.builder or model.name
    options = next((given for key, given in BUILD_OPTIONS.items() if key in name), {})
    network = torchvision.models.get_model(name, **options).eval()
    if "deeplab" in name:
        network.register_forward_hook(lambda _module, _inputs, outputs: outputs["out"])
    seed_weights(network, samples)
    for key, weight in network.named_parameters():
        if key.endswith("layer_scale"):
            nn.init.normal_(weight, mean=1.0, std=0.1)
    if model.checkpoint:
        trained = load_file(hf_hub_download(model.checkpoint, "model.safetensors"))
        network.backbone.load_state_dict(trained, strict=False)  # it has no use for the classifier
    seeded = network.classifier if model.checkpoint else network
    for norm in seeded.modules():
        if isinstance(norm, nn.BatchNorm2d | nn.BatchNorm3d):
            norm.train().momentum = 1.0  # so that one pass sets the statistics
    network(samples)
    return network.eval()


def export(model: Model, directory: Path) -> None:
    torch.manual_seed(0)
    samples = torch.randn(4 if len(model.sample_shape) == 3 else 2, *model.sample_shape)
    if model.exporter == DYNAMO:
        style = {"dynamo": True, "verbose": False, "dynamic_shapes": ({0: "batch"},)}
    else:
        style = {"dynamo": False, "dynamic_axes": {"input": {0: "batch"}, "logits": {0: "batch"}}}
    torch.onnx.export(
        build(model, samples),
        (samples[: 2 if model.exporter == DYNAMO else 1],),  # dynamo takes a size of 1 as fixed
        directory / f"{model.name}.onnx",
        input_names=["input"],
        output_names=["logits"],
        opset_version=model.opset,
        **style,
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the tracing exporter warns of its own deprecation
    with torch.no_grad():
        for each in sys.argv[2:]:
            export(EVERY_MODEL[each], Path(sys.argv[1]))
