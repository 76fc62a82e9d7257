"""The suite in PyTorch, with the weight names that the graphs under graphs/ use."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torchvision import models


def local_response_norm(x: Tensor) -> Tensor:
    return nn.functional.local_response_norm(x, size=5, alpha=1e-4, beta=0.75, k=1.0)


class OnnxLrn(torch.autograd.Function):
    """Exports as ONNX's LRN. PyTorch would spell it out in a dozen ops, and slow the baselines."""

    @staticmethod
    def forward(_context: Any, x: Tensor) -> Tensor:
        return local_response_norm(x)

    @staticmethod
    def symbolic(graph: Any, x: Any) -> Any:
        return graph.op("LRN", x, size_i=5, alpha_f=1e-4, beta_f=0.75, bias_f=1.0)


class Lrn(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return local_response_norm(x) if self.training else OnnxLrn.apply(x)


def build_named_sequence(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


def alexnet() -> nn.Module:
    return build_named_sequence(
        conv1=nn.Conv2d(3, 96, 11, stride=4), relu1=nn.ReLU(), norm1=Lrn(),
        pool1=nn.MaxPool2d(3, 2),
        conv2=nn.Conv2d(96, 256, 5, padding=2), relu2=nn.ReLU(), norm2=Lrn(),
        pool2=nn.MaxPool2d(3, 2),
        conv3=nn.Conv2d(256, 384, 3, padding=1), relu3=nn.ReLU(),
        conv4=nn.Conv2d(384, 384, 3, padding=1), relu4=nn.ReLU(),
        conv5=nn.Conv2d(384, 256, 3, padding=1), relu5=nn.ReLU(),
        pool5=nn.MaxPool2d(3, 2), flat=nn.Flatten(),
        fc6=nn.Linear(9216, 4096), relu6=nn.ReLU(),
        fc7=nn.Linear(4096, 4096), relu7=nn.ReLU(),
        fc8=nn.Linear(4096, 1000),
    )  # fmt: skip


def vgg16() -> nn.Module:
    model = models.vgg16(init_weights=False)
    model.avgpool = nn.Identity()  # from 7x7 to 7x7: only a copy for the baselines to make
    return model


def googlenet() -> nn.Module:
    return models.googlenet(aux_logits=False, init_weights=False)


def build_unet_level(inputs: int, outputs: int) -> nn.Module:
    return build_named_sequence(
        conv1=nn.Conv2d(inputs, outputs, 3, padding=1, bias=False),
        bn1=nn.BatchNorm2d(outputs),
        relu1=nn.ReLU(),
        conv2=nn.Conv2d(outputs, outputs, 3, padding=1, bias=False),
        bn2=nn.BatchNorm2d(outputs),
        relu2=nn.ReLU(),
    )


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        widths = (32, 64, 128, 256, 512)
        rising = widths[-2::-1]
        self.down = nn.ModuleList(map(build_unet_level, (3, *widths), widths))
        self.upsample = nn.ModuleList(nn.ConvTranspose2d(2 * w, w, 2, stride=2) for w in rising)
        self.up = nn.ModuleList(build_unet_level(2 * w, w) for w in rising)
        self.head = nn.Conv2d(widths[0], 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for level in self.down:
            skips.append(level(nn.functional.max_pool2d(skips[-1], 2) if skips else x))
        x = skips.pop()
        for upsample, level in zip(self.upsample, self.up, strict=True):
            x = level(torch.cat([skips.pop(), upsample(x)], dim=1))
        return self.head(x)


def c3d() -> nn.Module:
    def conv(inputs: int, outputs: int) -> nn.Module:
        return nn.Conv3d(inputs, outputs, 3, padding=1)

    return build_named_sequence(
        conv1=conv(3, 64), relu1=nn.ReLU(), pool1=nn.MaxPool3d((1, 2, 2)),
        conv2=conv(64, 128), relu2=nn.ReLU(), pool2=nn.MaxPool3d(2),
        conv3a=conv(128, 256), relu3a=nn.ReLU(),
        conv3b=conv(256, 256), relu3b=nn.ReLU(), pool3=nn.MaxPool3d(2),
        conv4a=conv(256, 512), relu4a=nn.ReLU(),
        conv4b=conv(512, 512), relu4b=nn.ReLU(), pool4=nn.MaxPool3d(2),
        conv5a=conv(512, 512), relu5a=nn.ReLU(),
        conv5b=conv(512, 512), relu5b=nn.ReLU(),
        avgpool=nn.AdaptiveAvgPool3d(1), flat=nn.Flatten(), fc=nn.Linear(512, 101),
    )  # fmt: skip


BUILDERS: dict[str, Callable[[], nn.Module]] = {
    "alexnet": alexnet,
    "vgg16": vgg16,
    "resnet18": models.resnet18,
    "resnet50": models.resnet50,
    "googlenet": googlenet,
    "mobilenet_v2": models.mobilenet_v2,
    "unet": UNet,
    "c3d": c3d,
}


def seed_weights(model: nn.Module, samples: Tensor) -> None:
    """Gives dense random weights under which the activations neither vanish nor blow up."""
    norms = [layer for layer in model.modules() if isinstance(layer, nn.BatchNorm2d)]
    for name, weight in model.named_parameters():
        if weight.dim() > 1:
            nn.init.kaiming_normal_(weight)
        else:
            nn.init.normal_(weight, mean=0.0 if name.endswith("bias") else 1.0, std=0.1)
    for norm in norms:
        norm.train()
        norm.momentum = 1.0  # so that one pass sets the statistics
    if norms:
        model(samples)
    model.eval()
