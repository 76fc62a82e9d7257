"""A training step in PyTorch."""

from collections.abc import Callable

import torch
import torch._inductor.compile_fx  # loaded on first use otherwise, and so counted as peak memory
from safetensors.torch import load_file
from torch import Tensor, nn

from benchmarks.accuracy import Array, Labels
from benchmarks.networks import BUILDERS
from benchmarks.suite import LEARNING_RATE, MOMENTUM, Case

VERSION = torch.__version__


def load_model(case: Case) -> nn.Module:
    model = BUILDERS[case.network.name]()
    model.load_state_dict(load_file(case.weights))
    return model


def make_step(model: nn.Module, compiled: bool = False) -> Callable[[Tensor, Tensor], float]:
    """The step takes a batch and its labels, and returns the loss before its update."""
    model.train()
    for layer in model.modules():
        if isinstance(layer, nn.ReLU):
            layer.inplace = True
    optimizer = torch.optim.SGD(model.parameters(), LEARNING_RATE, MOMENTUM, fused=True)

    def compute_loss(batch: Tensor, labels: Tensor) -> Tensor:
        return nn.functional.cross_entropy(model(batch), labels)

    forward = torch.compile(compute_loss) if compiled else compute_loss

    def step(batch: Tensor, labels: Tensor) -> float:
        loss = forward(batch, labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return float(loss.detach())

    return step


def prepare(
    case: Case, batch: Array, labels: Labels, threads: int, compiled: bool
) -> Callable[[], float]:
    torch.set_flush_denormal(True)  # before any thread starts, so that they inherit it
    torch.set_num_threads(threads)
    layout = torch.channels_last if case.network.is_2d else torch.channels_last_3d
    step = make_step(load_model(case).to(memory_format=layout), compiled)
    tensors = torch.from_numpy(batch).contiguous(memory_format=layout), torch.from_numpy(labels)
    return lambda: step(*tensors)
