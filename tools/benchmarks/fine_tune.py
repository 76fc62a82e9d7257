"""Fine-tunes the pretrained ResNet-18 with `weft train` and with PyTorch, and compares the losses.

Both take ten steps of momentum at rate 0.001, on the same seeded batches of 16. Exits 1 unless the
first losses agree within 1e-4 and the others within 2%.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import torch
from safetensors.torch import save_file

from benchmarks.accuracy import LATER_TOLERANCE, TOLERANCE, compute_loss_errors
from benchmarks.engines import Conditions, EngineError
from benchmarks.export import create_labelled_samples, export
from benchmarks.pytorch_step import load_model, make_step
from benchmarks.suite import NETWORKS, ROOT, TrainingCase
from benchmarks.training import TrainingWeft

STEPS = 10
BATCH = 16


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/bench --fine-tune", description=__doc__)
    add = parser.add_argument
    add("--weft", type=Path, default=ROOT / "build/weft", help="another binary to check")
    add("--models", type=Path, default=ROOT / ".deps/models", help="where to keep exported models")
    options = parser.parse_args()
    case = TrainingCase(NETWORKS["resnet18"], BATCH, options.models.resolve())
    if not case.is_exported:
        export(case)

    model = load_model(case)
    images, labels = create_labelled_samples(model.eval(), case.network, STEPS * BATCH)
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "data.safetensors")
        save_file({case.network.input_name: images, "label": labels}, data)
        conditions = Conditions(torch.get_num_threads(), seconds=0, avx2=False, launcher=())
        losses = TrainingWeft(options.weft.resolve()).train(case, conditions, data, epochs=1)
    expected = list(map(make_step(model), images.split(BATCH), labels.split(BATCH)))

    errors = compute_loss_errors(losses, expected)
    limits = [TOLERANCE, *[LATER_TOLERANCE] * (STEPS - 1)]
    print("| Step | weft | PyTorch | Difference | Limit |\n|---:|---:|---:|---:|---:|")
    for step, row in enumerate(zip(losses, expected, errors, limits, strict=True), start=1):
        print("| {} | {:.6f} | {:.6f} | {:.1e} | {:.0e} |".format(step, *row))
    return int(any(error > limit for error, limit in zip(errors, limits, strict=True)))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except EngineError as error:
        sys.exit(f"tools/bench: {error}")
