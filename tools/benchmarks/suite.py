"""The networks of the suite, and where the files of one measurement live."""

from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Network:
    name: str  # of its graph under graphs/
    title: str
    sample_shape: tuple[int, ...] = (3, 224, 224)  # channels-first
    input_name: str = "image"
    input_scale: float = 1.0
    largest_batch: int | None = None
    training_batch: int | None = None  # if it has a training graph
    channels_last: bool = False  # whether weft's graph takes its input so
    checkpoint: str | None = None  # on Hugging Face

    @property
    def is_2d(self) -> bool:
        return len(self.sample_shape) == 3


NETWORKS = {
    network.name: network
    for network in (
        # Pixel-sized inputs, as in Caffe. On smaller ones LRN changes too little to be checked.
        Network(
            "alexnet", "AlexNet", (3, 227, 227), input_scale=64.0, channels_last=True,
            training_batch=32,
        ),
        Network("vgg16", "VGG-16"),
        Network("resnet18", "ResNet-18", checkpoint="timm/resnet18.a1_in1k", training_batch=16),
        Network("resnet50", "ResNet-50", checkpoint="timm/resnet50.a1_in1k", training_batch=16),
        Network("googlenet", "GoogLeNet"),
        Network("mobilenet_v2", "MobileNet-v2"),
        Network("unet", "U-Net", (3, 256, 256)),
        Network(
            "c3d", "C3D", (3, 16, 112, 112), input_name="clip", largest_batch=4, training_batch=2
        ),
    )
}  # fmt: skip

# As in the `train:` of every training graph.
LEARNING_RATE = 0.001
MOMENTUM = 0.9


@dataclass(frozen=True)
class Case:
    """One network at one batch size."""

    network: Network
    batch: int
    directory: Path

    def model_file(self, suffix: str) -> Path:
        return self.directory / f"{self.network.name}.{suffix}"

    def batch_file(self, suffix: str) -> Path:
        return self.model_file(f"batch{self.batch}.{suffix}")

    @property
    def graph(self) -> Path:
        return ROOT / "graphs" / f"{self.network.name}.yaml"

    @property
    def weights(self) -> Path:
        return self.model_file("safetensors")

    @property
    def inputs(self) -> Path:
        return self.batch_file("inputs.safetensors")

    @property
    def expected(self) -> Path:
        """PyTorch's logits."""
        return self.batch_file("expected.safetensors")

    @property
    def is_exported(self) -> bool:
        """The weights and the expected logits are each written last of their group."""
        return self.weights.exists() and self.expected.exists()

    def arguments(self) -> list[str]:
        """Names this case to another process, which calls `from_arguments`."""
        return [type(self).__name__, self.network.name, str(self.batch), str(self.directory)]

    @staticmethod
    def from_arguments(kind: str, name: str, batch: str, directory: str) -> "Case":
        kinds = {each.__name__: each for each in (Case, TrainingCase)}
        return kinds[kind](NETWORKS[name], int(batch), Path(directory))


@dataclass(frozen=True)
class TrainingCase(Case):
    """Its inputs include `label`, and it expects PyTorch's `losses` in the first steps on them."""

    def batch_file(self, suffix: str) -> Path:
        return self.model_file(f"training{self.batch}.{suffix}")

    @property
    def graph(self) -> Path:
        return ROOT / "graphs" / f"{self.network.name}_train.yaml"
